package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestAllTypesRoundTrip(t *testing.T) {
	for seed, codec := range []parquet.Codec{parquet.None, parquet.Snappy, parquet.Gzip, parquet.Zstd, parquet.LZ4, parquet.Brotli} {
		all := tabletest.AllTypes()
		b := tabletest.NewGenerator(uint64(seed)).Batch(all, 700)
		data := write(t, parquet.Options{Codec: codec, TimestampsAsInt96: seed == 0}, b.Slice(0, 0), b.Slice(0, 1), b.Slice(1, 333), b.Slice(333, 700))
		equal(t, tabletest.Rows(b), tabletest.Rows(read(t, data, all)...))
		if seed > 0 {
			equal(t, all.RowType().String(), read(t, data, nil)[0].Table.RowType().String())
		}
	}
}

func randomType(r *rand.Rand, depth int) table.Type {
	switch choice := r.IntN(5); {
	case depth == 0 || choice == 0:
		return table.Of([]table.Kind{table.Null, table.String, table.Boolean, table.Int, table.Timestamp}[r.IntN(5)])
	case choice == 1:
		precision := 1 + r.IntN(table.MaxPrecision)
		return table.DecimalOf(precision, r.IntN(precision+1))
	case choice == 2:
		return table.ArrayOf(randomType(r, depth-1))
	case choice == 3:
		return table.MapOf(table.RowOf(table.Field{Name: "k", Type: table.Of(table.Int)}), randomType(r, depth-1))
	}
	// These names mean something in older layouts of lists.
	return table.RowOf(table.Field{Name: "array", Type: randomType(r, depth-1)}, table.Field{Name: "list", Type: randomType(r, depth-1)})
}

func TestAnyNestingRoundTripsFromAnyRow(t *testing.T) {
	for seed := range uint64(200) {
		g := tabletest.NewGenerator(seed)
		typ := tableOf("Größe. (x)", randomType(g.Rand, 5))
		b := g.Batch(typ, 150).Slice(g.Rand.IntN(20), 150)
		from := g.Rand.IntN(b.Rows)
		r, err := open(t, write(t, parquet.Options{}, b)).NewReader(0, int64(from), typ)
		must(t, err)
		batches, err := drain(r, 1+g.Rand.IntN(50))
		must(t, err)
		equal(t, tabletest.Rows(b)[from:], tabletest.Rows(batches...))
	}
}

func TestNestingUpToTheLimit(t *testing.T) {
	typ := table.Of(table.Int)
	for range table.MaxNesting {
		typ = table.ArrayOf(typ)
	}
	var fill func(c *table.ColumnBuilder, row int)
	fill = func(c *table.ColumnBuilder, row int) {
		if c.Type().Kind == table.Int {
			c.AppendInt32(int32(row))
			return
		}
		fill(c.Child(0), row)
		c.EndNested()
	}
	b := batchOf(tableOf("v", typ), 2, fill)
	equal(t, tabletest.Rows(b), rowsOf(t, write(t, parquet.Options{}, b)))
	refused(t, parquet.Check(tableOf("v", table.ArrayOf(typ)), parquet.Options{}), diag.RecordTooLarge, `"v"`, "32 levels")
}

func TestDictionaryIsUsedOnlyWhileItPays(t *testing.T) {
	const rows = 80_000
	for _, c := range []struct {
		repeating int
		want      string
	}{
		{0, "[PLAIN]"},
		{rows, "[PLAIN_DICTIONARY PLAIN_DICTIONARY]"},
		{20_000, "[PLAIN PLAIN_DICTIONARY PLAIN_DICTIONARY]"},
	} {
		b := batchOf(tableOf("v", table.Of(table.String)), rows, func(col *table.ColumnBuilder, i int) {
			if i < c.repeating {
				i = i / 20 % 300
			}
			col.AppendString(fmt.Sprintf("%024d", i))
		})
		data := write(t, parquet.Options{Codec: parquet.Snappy}, b)
		equal(t, tabletest.Rows(b), rowsOf(t, data))
		equal(t, []string{"true"}, inDuckDB(t, data, fmt.Sprintf(`SELECT bool_and(v::INT = if(n < %d, n // 20 %% 300, n))
			AND max(v) = (SELECT stats_max_value FROM parquet_metadata(FILE)) FROM (SELECT v, file_row_number AS n FROM read_parquet(FILE))`, c.repeating)))

		library, err := file.NewParquetReader(bytes.NewReader(data))
		must(t, err)
		chunk, err := library.MetaData().RowGroup(0).ColumnChunk(0)
		must(t, err)
		var encodings []string
		for _, s := range chunk.EncodingStats() {
			encodings = append(encodings, s.Encoding.String())
		}
		slices.Sort(encodings)
		equal(t, c.want, fmt.Sprint(encodings))
	}
}

func TestWriterMemoryIsBoundedAndFlushFreesIt(t *testing.T) {
	random := rand.NewChaCha8([32]byte{})
	b := batchOf(tableOf("v", table.Of(table.Bytes)), 1000, func(c *table.ColumnBuilder, _ int) {
		value := make([]byte, 1000)
		_, _ = random.Read(value)
		c.AppendBytes(value)
	})
	var out bytes.Buffer
	w, err := parquet.NewWriter(&out, b.Table, parquet.Options{})
	must(t, err)
	must(t, w.Write(b))
	if w.Buffered() < b.Size() {
		t.Errorf("%d bytes buffered after writing %d", w.Buffered(), b.Size())
	}
	must(t, w.Flush())
	must(t, w.Flush())
	equal(t, 0, w.Buffered())
	for range 30 {
		if must(t, w.Write(b)); w.Buffered() > 14<<20 {
			t.Fatalf("%d bytes buffered", w.Buffered())
		}
	}
	must(t, w.Close())
	groups := open(t, out.Bytes()).RowGroups()
	equal(t, 4, len(groups))
	equal(t, []int64{1000, 30_000}, []int64{groups[0].Rows, groups[1].Rows + groups[2].Rows + groups[3].Rows})
}

func TestFileWithoutRowsHasItsColumns(t *testing.T) {
	all := tabletest.AllTypes()
	data := write(t, parquet.Options{}, table.NewBuilder(all).Finish())
	must(t, open(t, data).Check(all))
	equal(t, 0, len(open(t, data).RowGroups()))
	equal(t, []string{"0"}, inDuckDB(t, data, "SELECT count(*) FROM FILE"))
}

func TestTimeIsNeverCutInSilence(t *testing.T) {
	moment := func(text string, scale int) *table.Batch {
		v, err := time.Parse(time.DateTime, text)
		must(t, err)
		typ := tableOf("seenAt", table.Of(table.Timestamp))
		typ.Columns[0].Scale = &scale
		return batchOf(typ, 1, func(c *table.ColumnBuilder, _ int) { c.AppendDateTime(table.DateTimeOf(v)) })
	}
	clock := func(nanos int64) *table.Batch {
		return batchOf(tableOf("seenAt", table.Of(table.Time)), 1, func(c *table.ColumnBuilder, _ int) { c.AppendInt64(nanos) })
	}
	for _, c := range []struct {
		batch   *table.Batch
		unit    parquet.Unit
		refusal []string
	}{
		{moment("2025-03-01 08:30:00.123456789", 9), "", nil},
		{moment("2025-03-01 08:30:00.123456789", 0), parquet.Nanos, nil},
		{moment("0001-01-01 00:00:00.001", 9), parquet.Millis, nil},
		{moment("1677-09-21 00:12:43.145224192", 9), "", nil},
		{moment("2262-04-11 23:47:16.854775807", 9), "", nil},
		{clock(1e6), parquet.Millis, nil},
		{clock(1), parquet.Nanos, nil},
		{moment("2025-03-01 08:30:00.123456789", 6), "", []string{"2025-03-01 08:30:00.123456789", "= nanos"}},
		{moment("2025-03-01 08:30:00.123456", 6), parquet.Millis, []string{"08:30:00.123456", "= micros"}},
		{moment("1677-09-21 00:12:43.145224191", 9), "", []string{"1677 to 2262"}},
		{moment("2262-04-11 23:47:16.854775808", 9), "", []string{"2262-04-11"}},
		{clock(3600e9 + 1), "", []string{"01:00:00.000000001", "= nanos"}},
	} {
		data, err := tryWrite(parquet.Options{Unit: c.unit}, c.batch)
		if c.refusal != nil {
			refused(t, err, diag.UnwritableValue, append(c.refusal, `"seenAt"`, "parquet_timestamp_unit")...)
			continue
		}
		must(t, err)
		equal(t, tabletest.Rows(c.batch), rowsOf(t, data))
	}
}

func TestNamedBytesColumnsBecomeInt96(t *testing.T) {
	typ, opts := tableOf("rawId", table.Of(table.Bytes)), parquet.Options{Int96Columns: []string{"RAWID", "other"}}
	b := batchOf(typ, 1, func(c *table.ColumnBuilder, _ int) { c.AppendString("twelve bytes") })
	data := write(t, opts, b)
	equal(t, []string{"INT96"}, inDuckDB(t, data, "SELECT type FROM parquet_metadata(FILE)"))
	equal(t, tabletest.Rows(b), tabletest.Rows(read(t, data, typ)...))

	_, err := tryWrite(opts, batchOf(typ, 1, func(c *table.ColumnBuilder, _ int) { c.AppendString("short") }))
	refused(t, err, diag.UnwritableValue, `"rawId"`, "5 bytes")
}

func TestCheckRefusesWhatCannotBeWritten(t *testing.T) {
	all := tabletest.AllTypes()
	must(t, parquet.Check(all, parquet.Options{}))
	refused(t, parquet.Check(all, parquet.Options{Codec: "lzo"}), diag.NotSupported, "lzo")
	refused(t, parquet.Check(all, parquet.Options{Unit: "seconds"}), diag.BadOption, "seconds")
	refused(t, parquet.Check(new(table.Table), parquet.Options{}), diag.UnwritableValue, "at least one column")
	refused(t, parquet.Check(tableOf("v", table.ArrayOf(table.RowOf())), parquet.Options{}), diag.UnwritableValue, `"v"`, "no fields")
}

// smallDisk fails once its room is used.
type smallDisk struct{ room int }

func (d *smallDisk) Write(p []byte) (int, error) {
	if d.room -= len(p); d.room < 0 {
		return 0, io.ErrShortWrite
	}
	return len(p), nil
}

func TestAFailedWriteFailsTheFile(t *testing.T) {
	b := tabletest.NewGenerator(1).Batch(tabletest.AllTypes(), 10)
	disk := &smallDisk{room: 100}
	w, err := parquet.NewWriter(disk, b.Table, parquet.Options{})
	must(t, err)
	must(t, w.Write(b))
	equal(t, true, errors.Is(w.Flush(), io.ErrShortWrite))
	disk.room = 1 << 20
	equal(t, true, errors.Is(w.Close(), io.ErrShortWrite))
}

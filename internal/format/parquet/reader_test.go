package parquet_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// watched counts the bytes read, and fails if it has an error.
type watched struct {
	data  []byte
	bytes int
	err   error
}

func (w *watched) ReadAt(p []byte, at int64) (int, error) {
	if w.err != nil {
		return 0, w.err
	}
	w.bytes += len(p)
	return bytes.NewReader(w.data).ReadAt(p, at)
}

func TestResumesInsideRowsThatSpanManyPages(t *testing.T) {
	typ := tableOf("v", table.ArrayOf(table.Of(table.String)))
	b := batchOf(typ, 300, func(c *table.ColumnBuilder, row int) {
		for item := range row % 7 * 200 {
			c.Child(0).AppendString(fmt.Sprint(row, item))
		}
		c.EndNested()
	})
	f, want := open(t, write(t, parquet.Options{}, b)), tabletest.Rows(b)
	for _, from := range []int{1, 150, 299, 300} {
		r, err := f.NewReader(0, int64(from), typ)
		must(t, err)
		batches, err := drain(r, 100)
		must(t, err)
		equal(t, strings.Join(want[from:], "\n"), strings.Join(tabletest.Rows(batches...), "\n"))
	}
	_, err := f.NewReader(0, 301, typ)
	refused(t, err, diag.BadParquet, "has changed")
	_, err = f.NewReader(1, 0, typ)
	refused(t, err, diag.BadParquet, "has changed")
}

func TestReadsOnlyWhatABatchNeeds(t *testing.T) {
	batches, _ := orders()
	source := &watched{data: write(t, parquet.Options{}, batches...)}
	f, err := parquet.Open(source, int64(len(source.data)))
	must(t, err)
	r, err := f.NewReader(0, 0, tableOf("email", table.Of(table.String)))
	must(t, err)
	b, _, err := r.Next(7, table.BatchSize)
	must(t, err)
	equal(t, 7, b.Rows)
	b, _, err = r.Next(1<<20, 10_000)
	must(t, err)
	if b.Size() < 10_000 || b.Size() > 10_100 || source.bytes > 1<<20 {
		t.Errorf("a batch of %d bytes, after reading %d of %d", b.Size(), source.bytes, len(source.data))
	}

	source.err = errors.New("connection reset")
	if _, err := drain(r, 1000); !errors.Is(err, source.err) || diag.From(err, nil).Code != nil {
		t.Errorf("a failure of the storage became %v", err)
	}
}

func TestATableWithoutColumnsStillCountsRows(t *testing.T) {
	data := write(t, parquet.Options{}, tabletest.NewGenerator(1).Batch(tabletest.AllTypes(), 9))
	r, err := open(t, data).NewReader(0, 2, new(table.Table))
	must(t, err)
	b, _, err := r.Next(100, 100)
	must(t, err)
	equal(t, 7, b.Rows)
	_, _, err = r.Next(100, 100)
	equal(t, true, errors.Is(err, io.EOF))
}

func TestColumnsAreMatchedByName(t *testing.T) {
	number := table.Of(table.Int)
	b := table.NewBuilder(&table.Table{Columns: []table.Column{{Name: "ab", Type: number}, {Name: "AB", Type: number}, {Name: "Total", Type: number}}})
	for i, c := range b.Columns {
		c.AppendInt32(int32(i))
	}
	b.EndRow()
	data := write(t, parquet.Options{}, b.Finish())
	declared := &table.Table{Columns: []table.Column{{Name: "total", Type: number}, {Name: "AB", Type: number}, {Name: "ab", Type: number}}}
	equal(t, []string{"2 | 1 | 0"}, tabletest.Rows(read(t, data, declared)...))
	refused(t, open(t, data).Check(tableOf("Ab", number)), diag.ParquetMismatch, `"ab" and "AB"`)
	refused(t, open(t, data).Check(tableOf("totl", number)), diag.ParquetMismatch, `no column "totl"`, `did you mean "Total"`)
}

func TestDeclaredTypesConvertOnlyExactly(t *testing.T) {
	of := table.Of
	row := func(name string, typ table.Type) table.Type { return table.RowOf(table.Field{Name: name, Type: typ}) }
	cases := []struct {
		value    string
		declared table.Type
		want     string
		code     *diag.Code
	}{
		{"-5::TINYINT", of(table.BigInt), "-5", nil},
		{"127::BIGINT", of(table.TinyInt), "127", nil},
		{"128::BIGINT", of(table.TinyInt), "128 does not fit tinyint", diag.BadValue},
		{"NULL::BIGINT", of(table.TinyInt), "NULL", nil},
		{"16777216", of(table.Float), "1.6777216e+07", nil},
		{"16777217", of(table.Float), "16777217", diag.BadValue},
		{"9223372036854775807", of(table.Double), "does not fit double", diag.BadValue},
		{"1.5::FLOAT", of(table.Double), "1.5", nil},
		{"0.1::DOUBLE", of(table.Float), "0.1", nil},
		{"0.123456789::DOUBLE", of(table.Float), "0.123456789 does not fit float", diag.BadValue},
		{"1.5::DOUBLE", of(table.Int), "1.5 does not fit int", diag.BadValue},
		{"-12.50", table.DecimalOf(50, 4), "-125000", nil},
		{"12.50", table.DecimalOf(3, 1), "125", nil},
		{"12.55", table.DecimalOf(9, 1), "12.55 does not fit decimal(9, 1)", diag.BadValue},
		{"12.50", table.DecimalOf(2, 1), "does not fit", diag.BadValue},
		{"12.00", of(table.Int), "12", nil},
		{"7", table.DecimalOf(5, 2), "700", nil},
		{"18446744073709551615::UBIGINT", of(table.BigInt), "18446744073709551615", diag.BadValue},
		{"-0.50", of(table.String), `"-0.50"`, nil},
		{"TIMESTAMP '2025-03-01 08:30:00.12'", of(table.String), `"2025-03-01 08:30:00.12"`, nil},
		{"[7]", table.ArrayOf(of(table.String)), `["7"]`, nil},
		{"[7]", of(table.String), `"[7]"`, nil},
		{"'é'", of(table.Bytes), `"é"`, nil},
		{"'abc'::BLOB", of(table.String), `"abc"`, nil},
		{`'\xFF'::BLOB`, of(table.String), "UTF-8", diag.BadEncoding},
		{"'1'", of(table.Int), "1", nil},
		{"true", of(table.Date), "declare it as boolean", diag.ParquetMismatch},
		{"DATE '1969-12-31'", of(table.Timestamp), "1969-12-31T00:00:00Z", nil},
		{"TIMESTAMPTZ '2025-03-01 08:30:00+02'", of(table.Timestamp), "2025-03-01T06:30:00Z", nil},
		{"TIMESTAMP '2025-03-01 08:30:00'", of(table.TimestampTZ), "does not convert", diag.ParquetMismatch},
		{"TIMESTAMP '2025-03-01 08:30:00'", of(table.Date), "does not fit date", diag.BadValue},
		{"[{'a': 'x', 'B': 1}, NULL]", table.ArrayOf(row("b", of(table.BigInt))), "[[1], NULL]", nil},
		{"MAP {1: [2], 3: NULL}", table.MapOf(of(table.BigInt), table.ArrayOf(of(table.Double))), "[[1, [2]], [3, NULL]]", nil},
		{"{'a': 1}", row("b", of(table.Int)), `.b"`, diag.ParquetMismatch},
		{"[1]", of(table.Int), "array<int>", diag.ParquetMismatch},
	}
	var columns []string
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("%s AS c%d", c.value, i))
	}
	data := fromDuckDB(t, "SELECT "+strings.Join(columns, ", "), "COMPRESSION snappy")
	for i, c := range cases {
		t.Run(c.value+" as "+c.declared.String(), func(t *testing.T) {
			name := fmt.Sprintf("c%d", i)
			batches, err := tryRead(data, tableOf(name, c.declared))
			if c.code != nil {
				refused(t, err, c.code, `column "`+name, c.want)
				return
			}
			must(t, err)
			equal(t, []string{c.want}, tabletest.Rows(batches...))
			equal(t, c.declared.Arrow().String(), batches[0].Columns[0].DataType().String())
		})
	}
}

func TestAColumnOfNullsReadsAsAnyType(t *testing.T) {
	data := write(t, parquet.Options{}, batchOf(tableOf("v", table.Of(table.Null)), 2, func(c *table.ColumnBuilder, _ int) { c.AppendNull() }))
	for _, c := range tabletest.AllTypes().Columns {
		equal(t, []string{"NULL", "NULL"}, tabletest.Rows(read(t, data, tableOf("v", c.Type))...))
	}
}

func TestABadValueIsPlacedByItsRowInTheFile(t *testing.T) {
	data := fromDuckDB(t, "SELECT if(i = 2500, 999, 1) AS v FROM range(3000) t(i)", "ROW_GROUP_SIZE 2048")
	_, err := tryRead(data, tableOf("v", table.Of(table.TinyInt)))
	refused(t, err, diag.BadValue, `row 2501, column "v"`)
}

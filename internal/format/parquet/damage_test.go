package parquet_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestOtherAndUnfinishedFilesAreNamedAsSuch(t *testing.T) {
	whole := write(t, parquet.Options{}, tabletest.NewGenerator(1).Batch(tabletest.AllTypes(), 5))
	for data, want := range map[string]string{
		"":                                 "not a Parquet file",
		"id,name\n1,Ada\n":                 `it starts with "id,n"`,
		"PAR1":                             "cut short",
		string(whole[:len(whole)-1]):       "cut short",
		"PAR1abcd\xff\xff\xff\xffPAR1":     "longer than the file",
		"PAR1\xff\xff\x02\x00\x00\x00PAR1": "cannot be decoded",
	} {
		_, err := tryRead([]byte(data), nil)
		refused(t, err, diag.BadParquet, want)
	}
	_, err := tryRead([]byte("PAREabcd\x04\x00\x00\x00PARE"), nil)
	refused(t, err, diag.NotSupported, "encrypted")
}

func TestAChangedValueFailsItsChecksum(t *testing.T) {
	data := write(t, parquet.Options{}, batchOf(tableOf("v", table.Of(table.String)), 1, func(c *table.ColumnBuilder, _ int) { c.AppendString("pay 100") }))
	_, err := tryRead(bytes.Replace(data, []byte("100"), []byte("900"), 1), nil)
	refused(t, err, diag.BadParquet, `column "v"`, "checksum")
}

// readSome reads the start of any bytes, and checks that a failure has a code.
func readSome(t *testing.T, data []byte) {
	err := func() error {
		f, err := parquet.Open(bytes.NewReader(data), int64(len(data)))
		if err != nil {
			return err
		}
		columns, err := f.Columns()
		if err != nil {
			return err
		}
		for group := range f.RowGroups() {
			r, err := f.NewReader(group, 0, &table.Table{Columns: columns})
			if err != nil {
				return err
			}
			if f.RowGroups()[group].Rows == 0 {
				continue
			}
			b, _, err := r.Next(1000, table.BatchSize)
			if err != nil {
				return err
			}
			for i, c := range b.Columns {
				if c.Len() != b.Rows {
					t.Fatalf("column %d has %d of %d rows", i, c.Len(), b.Rows)
				}
			}
			tabletest.Rows(b)
		}
		return nil
	}()
	if err != nil && diag.From(err, nil).Code == nil {
		t.Fatalf("an error without a code: %v", err)
	}
}

func TestAnyChangedByteGivesRowsOrACodedError(t *testing.T) {
	// DuckDB writes no checksums, so the damage reaches the decoders.
	const query = "SELECT i, md5(i::VARCHAR)[1:3] AS s, MAP {i: [{'d': i / 3, 'n': 1.5::DECIMAL(30, 1)}, NULL]} AS m FROM range(9) t(i)"
	for _, options := range []string{"COMPRESSION uncompressed, PARQUET_VERSION v2", "COMPRESSION snappy"} {
		whole := fromDuckDB(t, query, options)
		for at := range whole {
			for _, flip := range []byte{0x01, 0x7e, 0x80} {
				data := slices.Clone(whole)
				data[at] ^= flip
				readSome(t, data)
			}
		}
	}
}

func FuzzRead(f *testing.F) {
	all := tabletest.AllTypes()
	for i, codec := range []parquet.Codec{parquet.None, parquet.Snappy, parquet.Zstd} {
		f.Add(write(f, parquet.Options{Codec: codec}, tabletest.NewGenerator(1).Batch(all.Select([]int{1 + i, len(all.Columns) - 1 - i}), 20)))
	}
	for _, layout := range olderLayouts() {
		f.Add(layout.write(f))
	}
	f.Fuzz(readSome)
}

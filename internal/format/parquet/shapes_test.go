package parquet_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestNullsAtAnyDensityRoundTripFromAnyRow(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for _, stay := range []int{2, 20, 200, 3000} { // how long runs of nulls and of values are
		null := false
		b := batchOf(tableOf("v", table.Of(table.Int)), 9000, func(c *table.ColumnBuilder, row int) {
			if null = null != (r.IntN(stay) == 0); null {
				c.AppendNull()
			} else {
				c.AppendInt32(int32(row / stay))
			}
		}).Slice(r.IntN(70), 9000)
		data := write(t, parquet.Options{}, b)
		equal(t, tabletest.Rows(b), rowsOf(t, data))
	}
}

func TestTextsThatDifferLateAreKeptApartAndBounded(t *testing.T) {
	var texts []string
	for n := range 40 {
		stem := strings.Repeat("k", n)
		texts = append(texts, stem+"\x01", stem+"\x01\x00", stem+"z")
	}
	r := rand.New(rand.NewPCG(1, 0))
	for _, rows := range []int{50, 5000} { // plain, and with a dictionary
		b := batchOf(tableOf("v", table.Of(table.String)), rows, func(c *table.ColumnBuilder, _ int) { c.AppendString(texts[r.IntN(len(texts))]) })
		data := write(t, parquet.Options{}, b)
		equal(t, tabletest.Rows(b), rowsOf(t, data))
		equal(t, []string{"true"}, inDuckDB(t, data, `SELECT (FROM FILE SELECT [min(v), max(v)]) = [stats_min_value, stats_max_value] FROM parquet_metadata(FILE)`))
	}
}

func TestManyRowGroupsOfManyColumnsAreReadByDuckDB(t *testing.T) {
	const columns, groups, rows = 20, 17, 5000
	typ := new(table.Table)
	for i := range columns {
		typ.Columns = append(typ.Columns, table.Column{Name: fmt.Sprint("c", i), Type: table.Of(table.BigInt)})
	}
	var out strings.Builder
	w, err := parquet.NewWriter(&out, typ, parquet.Options{Codec: parquet.Snappy})
	must(t, err)
	b := table.NewBuilder(typ)
	for n := range int64(groups * rows) {
		for i, c := range b.Columns {
			c.AppendInt64(n * (1 << (2 * i)))
		}
		if b.EndRow(); b.Rows() == rows {
			must(t, w.Write(b.Finish()))
			must(t, w.Flush())
		}
	}
	must(t, w.Close())
	equal(t, []string{"true"}, inDuckDB(t, []byte(out.String()), fmt.Sprintf(`SELECT count(*) = %d AND (SELECT count(*) FROM FILE WHERE c0 >= 84999) = 1
		AND bool_and(c0 = file_row_number AND c5 = c0 << 10 AND c11 = c0 << 22 AND c19 = c0 << 38) FROM read_parquet(FILE)`, groups*rows)))
}

func TestLongValuesOfADictionaryKeepBatchesSmall(t *testing.T) {
	long := strings.Repeat("x", 100<<10)
	b := batchOf(tableOf("v", table.Of(table.String)), 100, func(c *table.ColumnBuilder, _ int) { c.AppendString(long) })
	for _, data := range [][]byte{write(t, parquet.Options{}, b), fromDuckDB(t, "SELECT repeat('x', 102400) v FROM range(100)", "COMPRESSION zstd")} {
		for _, got := range read(t, data, nil) {
			if got.Size() > table.BatchSize+2*len(long) {
				t.Fatalf("a batch has %d bytes", got.Size())
			}
		}
	}
}

func TestAColumnThatBeginsToRepeatGetsADictionaryAgain(t *testing.T) {
	typ := tableOf("v", table.Of(table.BigInt))
	unique := batchOf(typ, 20_000, func(c *table.ColumnBuilder, row int) { c.AppendInt64(int64(row)) })
	repeating := batchOf(typ, 20_000, func(c *table.ColumnBuilder, row int) { c.AppendInt64(int64(row % 9)) })
	var out strings.Builder
	w, err := parquet.NewWriter(&out, typ, parquet.Options{})
	must(t, err)
	for _, b := range []*table.Batch{unique, repeating, repeating, repeating, repeating} {
		must(t, w.Write(b))
		must(t, w.Flush())
	}
	must(t, w.Close())
	equal(t, []string{"4"}, inDuckDB(t, []byte(out.String()), "SELECT row_group_id FROM parquet_metadata(FILE) WHERE dictionary_page_offset > 0"))
}

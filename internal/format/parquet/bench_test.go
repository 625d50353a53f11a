package parquet_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-sync/culvert/internal/format/parquet"
	"github.com/culvert-sync/culvert/internal/table"
)

// orders returns 300,000 rows like those of the benchmark job, and their size.
func orders() (batches []*table.Batch, size int64) {
	text := table.Of(table.String)
	b := table.NewBuilder(&table.Table{Columns: []table.Column{
		{Name: "id", Type: table.Of(table.BigInt)}, {Name: "customer_id", Type: table.Of(table.Int)},
		{Name: "status", Type: text}, {Name: "email", Type: text}, {Name: "amount", Type: table.DecimalOf(12, 2)},
		{Name: "weight", Type: table.Of(table.Double)}, {Name: "gift", Type: table.Of(table.Boolean)},
		{Name: "created_at", Type: table.Of(table.Timestamp)}, {Name: "note", Type: text},
	}})
	r, c := rand.New(rand.NewPCG(1, 0)), b.Columns
	for id := range int64(300_000) {
		customer := r.Int32N(500_000)
		c[0].AppendInt64(id)
		c[1].AppendInt32(customer)
		c[2].AppendString([]string{"new", "paid", "packed", "shipped", "returned"}[r.IntN(5)])
		c[3].AppendString(fmt.Sprintf("user%d@example.com", customer))
		c[4].AppendDecimal128(decimal128.FromI64(r.Int64N(10_000_000)))
		c[5].AppendFloat64(float64(r.IntN(100_000)) / 1000)
		c[6].AppendBool(r.IntN(4) == 0)
		c[7].AppendDateTime(table.DateTime{Seconds: 1735689600 + 7*id + r.Int64N(5)})
		if r.IntN(5) == 0 {
			c[8].AppendNull()
		} else {
			c[8].AppendString(fmt.Sprintf("ref %x", r.Uint64()))
		}
		if b.EndRow(); b.Rows() == 10_000 {
			size += int64(b.Size())
			batches = append(batches, b.Finish())
		}
	}
	return batches, size
}

func BenchmarkWrite(b *testing.B) {
	batches, size := orders()
	for _, codec := range []parquet.Codec{parquet.None, parquet.Snappy, parquet.Zstd} {
		b.Run(string(codec), func(b *testing.B) {
			b.SetBytes(size)
			b.ReportAllocs()
			for b.Loop() {
				w, err := parquet.NewWriter(io.Discard, batches[0].Table, parquet.Options{Codec: codec})
				must(b, err)
				for _, batch := range batches {
					must(b, w.Write(batch))
				}
				must(b, w.Close())
			}
		})
	}
}

func BenchmarkRead(b *testing.B) {
	batches, size := orders()
	data := write(b, parquet.Options{Codec: parquet.Snappy}, batches...)
	b.SetBytes(size)
	b.ReportAllocs()
	for b.Loop() {
		read(b, data, nil)
	}
}

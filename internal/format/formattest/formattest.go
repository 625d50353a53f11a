// Package formattest drives decoders and encoders in tests and benchmarks.
package formattest

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// Table returns a table whose columns are named a, b, c and so on.
func Table(types ...table.Type) *table.Table {
	t := &table.Table{}
	for i, typ := range types {
		t.Columns = append(t.Columns, table.Column{Name: string(rune('a' + i)), Type: typ})
	}
	return t
}

// Decode feeds data to d in blocks, and returns a line for each row as
// [tabletest.Rows] does. A bad record gives the line "!CODE" and is skipped if
// its length is known; errs has the errors behind those lines.
func Decode(d format.Decoder, t *table.Table, data string, block int) (lines []string, errs []error) {
	const maxRows = 3 // so that a decoder must stop inside a block
	b := table.NewBuilder(t)
	for pos, end := 0, min(block, len(data)); pos < len(data); {
		final := end == len(data)
		used, err := d.Decode([]byte(data[pos:end]), final, b, maxRows)
		pos += used
		full := b.Rows() == maxRows
		lines = append(lines, tabletest.Rows(b.Finish())...)
		switch bad, _ := errors.AsType[*format.RecordError](err); {
		case err != nil:
			lines, errs = append(lines, "!"+Code(err)), append(errs, err)
			if bad == nil || bad.Length == 0 {
				return lines, errs
			}
			pos += bad.Length
		case !full && final && pos < end:
			return append(lines, "!the decoder left final data unread"), errs
		case !full:
			end += min(block, len(data)-end)
		}
	}
	return lines, errs
}

// Code returns the id of an error's code, or "" if it has none.
func Code(err error) string {
	if e, ok := errors.AsType[*diag.Error](err); ok {
		return e.Code.ID
	}
	return ""
}

// Describe returns all that a user sees of an error: code, message and fix.
func Describe(err error) string {
	if e, ok := errors.AsType[*diag.Error](err); ok {
		return fmt.Sprintf("%s: %v; %s", e.Code.ID, err, e.Hint)
	}
	return fmt.Sprint(err)
}

// Workload is a batch to measure a format with.
type Workload struct {
	Name  string
	Batch *table.Batch
}

// Workloads returns a typical table, a very wide one, one of short strings that
// need quotes or escapes, and one of all types.
func Workloads() []Workload {
	wide := &table.Table{}
	for i := range 300 {
		kind := []table.Kind{table.Int, table.String, table.BigInt, table.Boolean, table.Date}[i%5]
		wide.Columns = append(wide.Columns, table.Column{Name: fmt.Sprint("column_", i), Type: table.Of(kind)})
	}
	text := table.Of(table.String)
	plain, rough := tabletest.NewGenerator(1), tabletest.NewGenerator(1)
	plain.Plain = true
	return []Workload{
		{"orders", Orders(20000)},
		{"wide", plain.Batch(wide, 1000)},
		{"quoted", rough.Batch(Table(text, text, text, text, text, text, text, text), 20000)},
		{"all types", plain.Batch(tabletest.AllTypes(), 4000)},
	}
}

// Orders returns rows like those of the benchmark jobs.
func Orders(rows int) *table.Batch {
	of := table.Of
	t := Table(of(table.BigInt), of(table.Int), of(table.String), of(table.String), of(table.String),
		table.DecimalOf(12, 2), of(table.Double), of(table.Boolean), of(table.Timestamp), of(table.String))
	for i, name := range []string{"id", "customer_id", "status", "city", "email", "amount", "weight", "gift", "created_at", "note"} {
		t.Columns[i].Name = name
	}
	r := rand.New(rand.NewPCG(1, 0))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	b := table.NewBuilder(t)
	for i := range int64(rows) {
		c, customer := b.Columns, r.Int32N(500000)
		c[0].AppendInt64(1e6 + i)
		c[1].AppendInt32(customer)
		c[2].AppendString(pick("new", "paid", "packed", "shipped", "returned"))
		c[3].AppendString(pick("Lyon", "São Paulo", "上海", "Austin", "Pune", "Lagos"))
		c[4].AppendString(fmt.Sprintf("user%d@example.com", customer))
		c[5].AppendDecimal128(decimal128.FromI64(r.Int64N(1e7)))
		c[6].AppendFloat64(float64(r.IntN(1e5)) / 1000)
		c[7].AppendBool(r.IntN(4) == 0)
		c[8].AppendDateTime(table.DateTime{Seconds: 1735689600 + 7*i})
		switch n := r.IntN(10); {
		case n < 2:
			c[9].AppendNull()
		case n == 2:
			c[9].AppendString(fmt.Sprintf(`ring twice, ask for "%06x"`, customer))
		default:
			c[9].AppendString(fmt.Sprintf("ref %016x%016x", r.Uint64(), r.Uint64())[:12+r.IntN(24)])
		}
		b.EndRow()
	}
	return b.Finish()
}

// Benchmark measures writing a batch with e and reading it back with d.
func Benchmark(b *testing.B, w Workload, e format.Encoder, d format.Decoder) {
	data, err := e.AppendBatch(nil, w.Batch)
	if err != nil {
		b.Fatal(err)
	}
	run := func(name string, step func() error) {
		b.Run(name+"/"+w.Name, func(b *testing.B) {
			b.SetBytes(int64(len(data)))
			b.ReportAllocs()
			for b.Loop() {
				if err := step(); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*w.Batch.Rows), "ns/row")
		})
	}
	into := table.NewBuilder(w.Batch.Table)
	run("decode", func() error {
		_, err := d.Decode(data, true, into, math.MaxInt)
		into.Finish()
		return err
	})
	run("encode", func() (err error) {
		data, err = e.AppendBatch(data[:0], w.Batch)
		return err
	})
}

// AllocsPerRow returns the allocations for each row of writing a batch and reading it back.
func AllocsPerRow(t *testing.T, batch *table.Batch, e format.Encoder, d format.Decoder) float64 {
	var data []byte
	into := table.NewBuilder(batch.Table)
	return testing.AllocsPerRun(3, func() {
		var err error
		if data, err = e.AppendBatch(data[:0], batch); err == nil {
			_, err = d.Decode(data, true, into, math.MaxInt)
		}
		if err != nil {
			t.Fatal(err)
		}
		into.Finish()
	}) / float64(batch.Rows)
}

// DecodeWhole is [Decode] for all of data at once, with calls that each take up to step rows.
// A bad record gives a line with its place and all that its error says.
func DecodeWhole(d format.Decoder, t *table.Table, data []byte, step int) (lines []string) {
	b := table.NewBuilder(t)
	for pos := 0; pos < len(data); {
		used, err := d.Decode(data[pos:], true, b, b.Rows()+step)
		pos += used
		if bad, ok := errors.AsType[*format.RecordError](err); ok {
			lines = append(append(lines, tabletest.Rows(b.Finish())...), fmt.Sprintf("!%d+%d %s %q", pos, bad.Length, Describe(err), bad.Values))
			if pos += bad.Length; bad.Length == 0 {
				break
			}
		}
	}
	return append(lines, tabletest.Rows(b.Finish())...)
}

// Damaged returns data with a few of its bytes replaced by some of the pieces.
func Damaged(r *rand.Rand, data []byte, pieces ...string) []byte {
	data = slices.Clone(data)
	for range r.IntN(12) {
		at := r.IntN(len(data))
		data = slices.Replace(data, at, at+r.IntN(2), []byte(pieces[r.IntN(len(pieces))])...)
	}
	return data
}

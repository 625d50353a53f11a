package fake

import (
	"math/big"
	"math/bits"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// filler appends the rows of one split, for one goroutine.
type filler struct {
	appendRow func(into *table.Builder, row int64) // counts from 0 in the split
	rowBytes  int                                  // the most that a row adds
}

// reporter is told of a problem with the named option.
type reporter func(option string, problem *diag.Error)

// filler prepares to make a split's rows. The result is of no use if an error was reported.
func (t *fakeTable) filler(spec splitSpec, report reporter) filler {
	if t.fixed() {
		return t.fixedFiller(spec.Now, report)
	}
	var row int64 // being made, counted over the whole table
	counted := t.countedColumns(spec.First+spec.Rows, report)
	columns, size := make([]draw, len(t.table.Columns)), 0.0
	for i, column := range t.table.Columns {
		var g generator
		switch given := t.schema.Default(i); {
		case slices.Contains(counted, i):
			g = integers(column.Type.Kind, func(*rng) int64 { return t.incrementStart + row })
		case given != nil:
			value := table.NewColumnBuilder(column.Type)
			if problem := appendGiven(value, column.Name, given, spec.Now); problem != nil {
				report("schema", problem)
			}
			g = pick(column.Type, value.Finish())
		default:
			g = shape{tableConfig: t.tableConfig, now: spec.Now, length: column.Length, scale: column.Scale}.generator(column.Type)
		}
		columns[i], size = g.draw, size+g.bytes
	}
	if !(size <= maxRowBytes) { // sizes that overflow may give NaN
		report("schema", diag.BadOption.Errorf("a random row of %s could be larger than the limit of %d MiB", t.table.ID, maxRowBytes>>20).
			Fix("lower string.length, bytes.length, array.size, map.size, columnLength or the vector's dimension"))
	}
	r := new(rng)
	return filler{rowBytes: max(1, int(size)), appendRow: func(into *table.Builder, n int64) {
		row = spec.First + n
		r.start(spec.Seed, row)
		for i, draw := range columns {
			draw(r, into.Columns[i])
		}
		into.EndRow()
	}}
}

// countedColumns returns the columns that count upward through this many rows.
func (t *fakeTable) countedColumns(rows int64, report reporter) []int {
	if !t.increment {
		return nil
	}
	first := big.NewInt(t.incrementStart)
	last := new(big.Int).Add(first, big.NewInt(max(0, rows-1)))
	var counted []int
	for _, name := range t.table.PrimaryKey.Names() {
		i := t.table.Index(name)
		kind := t.table.Columns[i].Type.Kind
		most, isInteger := greatest[kind]
		if !isInteger {
			continue
		}
		if t.incrementStart < -most-1 || last.Cmp(big.NewInt(most)) > 0 {
			report("auto.increment.start", diag.BadOption.Errorf("keys from %v to %v do not fit the %s column %q", first, last, kind, name).
				Fix("declare a wider integer, or lower auto.increment.start or row.num"))
		}
		counted = append(counted, i)
	}
	if counted == nil {
		report("auto.increment.enabled", diag.IgnoredOption.Warnf("auto.increment.enabled has no effect, because %s has no integer column in a primary key", t.table.ID).
			Fix("add primaryKey { name = pk, columnNames = [id] } to the schema, with id an int or a bigint"))
	}
	return counted
}

// rng is a SplitMix64 generator. Starting it costs no more than one draw, so
// each row has a sequence of its own.
type rng struct{ state uint64 }

const gamma = 0x9e3779b97f4a7c15

func (r *rng) start(seed uint64, row int64) {
	r.state = seed + uint64(row)*gamma
	r.state = r.next()
}

func (r *rng) next() uint64 {
	r.state += gamma
	z := (r.state ^ r.state>>30) * 0xbf58476d1ce4e5b9
	z = (z ^ z>>27) * 0x94d049bb133111eb
	return z ^ z>>31
}

// below returns a number under n, or 0 if n is 0.
func (r *rng) below(n uint64) uint64 {
	high, _ := bits.Mul64(r.next(), n)
	return high
}

// within returns a number in the bounds. Their width may not fit a float64.
func (r *rng) within(b bounds[float64]) float64 {
	u := float64(r.next()>>11) / (1 << 53)
	// The conversions forbid a fused multiply-add, which only some processors have.
	return min(max(float64(b.min*(1-u))+float64(b.max*u), b.min), b.max)
}

// part picks from a template, or without one from the n numbers that start at least.
func (r *rng) part(template []int32, least, n int) int {
	if len(template) > 0 {
		return int(template[r.below(uint64(len(template)))])
	}
	return least + int(r.below(uint64(n)))
}

package scalar

import (
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-sync/culvert/internal/table"
)

// numbers reads a run in two steps: the digits of all cells, and then what they mean in the type.
type numbers struct {
	// below bounds the digits of a number by how many of them follow its point,
	// so that the second step is exact and cannot fail.
	below  [shortDigits + 1]uint64
	digits []int64
	scales []uint8
	nulls  []int32 // rows
}

func numberRun(t table.Type) Run {
	switch t.Kind {
	case table.TinyInt:
		return integerRun[int8](t.Kind)
	case table.SmallInt:
		return integerRun[int16](t.Kind)
	case table.Int:
		return integerRun[int32](t.Kind)
	case table.BigInt:
		return integerRun[int64](t.Kind)
	case table.Float:
		return floatRun[float32](exactFloat, exactFloatScale)
	case table.Double:
		return floatRun[float64](exactDouble, shortDigits)
	}
	return decimalRun(t)
}

//go:noinline
func integerRun[T int8 | int16 | int32 | int64](kind table.Kind) Run {
	largest, _ := largestOf(kind)
	r := &numbers{}
	r.below[0] = largest + 1
	return func(into *table.ColumnBuilder, of *cells) int {
		digits := r.read(into, of)
		out := table.Room[T](into, len(digits))
		for i, v := range digits {
			out[i] = T(v)
		}
		into.Keep(len(out))
		return len(out)
	}
}

//go:noinline
func floatRun[T float32 | float64](largest uint64, finest int) Run {
	r := &numbers{}
	for scale := range finest + 1 {
		r.below[scale] = largest + 1
	}
	return func(into *table.ColumnBuilder, of *cells) int {
		digits := r.read(into, of)
		out := table.Room[T](into, len(digits))
		for i, v := range digits {
			out[i] = T(v) / T(int64(powersOfTen[r.scales[i]]))
		}
		into.Keep(len(out))
		return len(out)
	}
}

//go:noinline
func decimalRun(t table.Type) Run {
	if t.Wide() {
		return nil
	}
	r := &numbers{}
	var factors [shortDigits + 1]int64
	for scale := range factors {
		if pad, room := t.Scale-scale, min(t.Precision, shortDigits); 0 <= pad && pad <= room {
			r.below[scale], factors[scale] = powersOfTen[room-pad], int64(powersOfTen[pad])
		}
	}
	return func(into *table.ColumnBuilder, of *cells) int {
		digits := r.read(into, of)
		out := table.Room[decimal128.Num](into, len(digits))
		for i, v := range digits {
			v *= factors[r.scales[i]]
			out[i] = decimal128.New(v>>63, uint64(v))
		}
		into.Keep(len(out))
		return len(out)
	}
}

// read returns the digits of the cells of a run, and marks its nulls.
func (r *numbers) read(into *table.ColumnBuilder, of *cells) []int64 {
	r.reset(of.rows)
	row := r.readMany(of, 0)
	for row < of.rows && r.readOne(of, row) {
		if row++; row < of.rows {
			row = r.readMany(of, row)
		}
	}
	into.MarkNulls(r.nulls)
	return r.digits[:row]
}

func (r *numbers) reset(rows int) {
	if rows > cap(r.digits) {
		room := max(rows, 2*cap(r.digits))
		r.digits, r.scales, r.nulls = make([]int64, room), make([]uint8, room), make([]int32, room)
	}
	r.digits, r.scales, r.nulls = r.digits[:rows], r.scales[:rows], r.nulls[:0]
}

func (r *numbers) readOne(of *cells, row int) bool {
	c := &of.all[row*of.stride]
	if c.null() {
		r.digits[row], r.scales[row], r.nulls = 0, 0, append(r.nulls, int32(row))
		return true
	}
	digits, scale, negative, ok := shortNumber(of.text[c.Start:c.End])
	r.digits[row], r.scales[row] = signed(digits, negative), uint8(scale)
	return ok && !c.Escaped && digits < r.below[scale] && (digits > 0 || !negative) // an integer has no minus zero
}

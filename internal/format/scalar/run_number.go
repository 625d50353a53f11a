package scalar

import (
	"encoding/binary"
	"math/bits"
	"slices"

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
	return func(into *table.ColumnBuilder, of cells) int {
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
	return func(into *table.ColumnBuilder, of cells) int {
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
	return func(into *table.ColumnBuilder, of cells) int {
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

// read is [shortNumber] for the cells of a run, eight bytes at a time. It marks the nulls.
func (r *numbers) read(into *table.ColumnBuilder, of cells) []int64 {
	r.digits, r.scales = slices.Grow(r.digits[:0], of.rows)[:of.rows], slices.Grow(r.scales[:0], of.rows)[:of.rows]
	out, scales, text := r.digits, r.scales, of.text
	for n := range out {
		c := &of.all[n*of.stride]
		if c.null() {
			out[n], scales[n] = 0, 0
			into.MarkNull(n)
			continue
		}
		if c.Escaped || c.End+8 > len(text) {
			return out[:n]
		}
		minus := 0
		if text[c.Start] == '-' {
			minus = 1
		}
		left := c.End - c.Start - minus
		if uint(left-1) > shortDigits { // one more than those still fits a uint64
			return out[:n]
		}
		digits, scale := uint64(0), 0
		for size := (left-1)&7 + 1; left > 0; size = 8 {
			at := c.End - left
			left -= size
			w := (binary.LittleEndian.Uint64(text[at:at+8]) ^ '0'*eachByte) << (uint(64-8*size) & 63)
			other := (w | (w + (0x7f-9)*eachByte)) & highBits
			if other == 0 {
				digits = digits*1e8 + eightDigits(w)
				continue
			}
			point := other >> 7 // the lowest bit of its byte
			if scale != 0 || point&(point-1) != 0 || w&(point*0xff) != point*('.'^'0') {
				return out[:n]
			}
			if scale = left + 7 - bits.TrailingZeros64(point)>>3; scale == 0 {
				return out[:n]
			}
			digits = digits*1e7 + eightDigits(w&^(point<<8-1)|w&(point-1)<<8)
		}
		if digits >= r.below[scale] || digits < uint64(minus) { // an integer has no minus zero
			return out[:n]
		}
		out[n], scales[n] = int64(digits)^-int64(minus)+int64(minus), uint8(scale)
	}
	return out
}

// eightDigits returns the number whose digits are the bytes of w, the lowest first.
func eightDigits(w uint64) uint64 {
	w = w * (10<<8 + 1) >> 8 & 0x00ff00ff00ff00ff
	w = w * (100<<16 + 1) >> 16 & 0x0000ffff0000ffff
	return w * (10000<<32 + 1) >> 32
}

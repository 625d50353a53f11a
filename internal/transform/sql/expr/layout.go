package expr

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"github.com/culvert-sync/culvert/internal/table"
)

// A node computes with one of seven Go types:
//
//	bool     boolean
//	int64    the integers
//	float64  float and double
//	decimal  decimal
//	string   string and bytes
//	moment   date, time and the timestamps
//	cell     array, map and row
type (
	// moment is a timestamp, a date at midnight, or a time on the first day of 1970.
	moment = table.DateTime
	// cell points at a value where it lies.
	cell struct {
		in arrow.Array
		at int
	}
)

// source gives an array, and the place in it of each row.
type source func(f *Frame, rows []int32) (arrow.Array, []int32)

// layout carries values between Arrow arrays and the Go type that stands for them.
type layout interface {
	null() code
	load(t table.Type, from source) code
	store(e *Expr, f *Frame, rows []int32) arrow.Array
}

// reader copies the values at some places of an array.
type reader[T any] = func(t table.Type, a arrow.Array, places []int32, into []T)

type layoutFor[T any] struct {
	read  reader[T]
	write func(f *Frame, b *table.ColumnBuilder, kind table.Kind, wide bool, v T)
}

func layoutOf(t table.Type) layout {
	switch k := t.Kind; {
	case k == table.Boolean:
		return layoutFor[bool]{readBools, writeBool}
	case isInteger(k):
		return layoutFor[int64]{readIntegers, writeInteger}
	case isFloating(k):
		return layoutFor[float64]{readFloats, writeFloat}
	case k == table.Decimal:
		return layoutFor[decimal]{readDecimals, writeDecimal}
	case isTemporal(k):
		return layoutFor[moment]{readMoments, writeMoment}
	case k.Nested():
		return layoutFor[cell]{readCells, writeCell}
	}
	return layoutFor[string]{readStrings, writeString}
}

func isInteger(k table.Kind) bool  { return table.TinyInt <= k && k <= table.BigInt }
func isFloating(k table.Kind) bool { return k == table.Float || k == table.Double }
func isTemporal(k table.Kind) bool { return table.Date <= k && k <= table.TimestampTZ }

func (layoutFor[T]) null() code { return nullOf[T]() }

func (l layoutFor[T]) load(t table.Type, from source) code {
	return node[T](func(f *Frame, rows []int32) vector[T] {
		a, places := from(f, rows)
		if a.NullN() == a.Len() {
			return nullOf[T]()(f, rows)
		}
		out := newVector[T](len(rows))
		if l.read(t, a, places, out.values); a.NullN() > 0 {
			out.nulls = make([]bool, len(rows))
			for i, place := range places {
				out.nulls[i] = a.IsNull(int(place))
			}
		}
		return out
	})
}

func (l layoutFor[T]) store(e *Expr, f *Frame, rows []int32) arrow.Array {
	v, b := as[T](e)(f, rows), table.NewColumnBuilder(e.Type)
	b.Grow(len(rows))
	kind, wide := e.Type.Kind, e.Type.Wide()
	for i := range rows {
		if v.null(i) {
			b.AppendNull()
		} else {
			l.write(f, b, kind, wide, v.at(i))
		}
	}
	return b.FinishLast()
}

// built makes an expression of type t from a function that appends a value for each row.
func built(t table.Type, fill func(f *Frame, rows []int32, into *table.ColumnBuilder)) *Expr {
	return typed(t, layoutOf(t).load(t, func(f *Frame, rows []int32) (arrow.Array, []int32) {
		b := table.NewColumnBuilder(t)
		fill(f, rows, b)
		return b.FinishLast(), Ascending(len(rows))
	}))
}

// cells returns the values of any expression as cells.
func cells(e *Expr) node[cell] {
	if n, ok := e.code.(node[cell]); ok {
		return n
	}
	return layoutFor[cell]{read: readCells}.load(e.Type, func(f *Frame, rows []int32) (arrow.Array, []int32) {
		if e.Column >= 0 {
			return f.batch.Columns[e.Column], rows
		}
		return f.Column(e, rows), Ascending(len(rows))
	}).(node[cell])
}

// unpacked is the reverse of cells. A cell may point at a null.
func unpacked(t table.Type, n node[cell]) *Expr {
	if t.Kind.Nested() {
		return typed(t, try1(&site{}, n, func(_ *Frame, c cell) (cell, error) {
			if table.IsNull(c.in, c.at) {
				return c, errNull
			}
			return c, nil
		}))
	}
	return built(t, func(f *Frame, rows []int32, into *table.ColumnBuilder) {
		v := n(f, rows)
		for i := range rows {
			appendCell(f, into, &v, i)
		}
	})
}

func appendCell(f *Frame, into *table.ColumnBuilder, v *vector[cell], i int) {
	if v.null(i) {
		into.AppendNull()
	} else {
		writeCell(f, into, 0, false, v.at(i))
	}
}

// items returns the range that an array or a map takes in its parts.
func (c cell) items() (from, to int) {
	start, end := c.in.(array.ListLike).ValueOffsets(c.at)
	return int(start), int(end)
}

func readCells(_ table.Type, a arrow.Array, places []int32, into []cell) {
	for i, place := range places {
		into[i] = cell{a, int(place)}
	}
}

func writeCell(f *Frame, b *table.ColumnBuilder, _ table.Kind, _ bool, v cell) {
	before := b.Size()
	b.AppendFrom(v.in, v.at)
	f.spend(b.Size() - before)
}

func readBools(_ table.Type, a arrow.Array, places []int32, into []bool) {
	values := a.(*array.Boolean)
	for i, place := range places {
		into[i] = values.Value(int(place))
	}
}

func writeBool(_ *Frame, b *table.ColumnBuilder, _ table.Kind, _ bool, v bool) { b.AppendBool(v) }

type number interface {
	int8 | int16 | int32 | int64 | float32 | float64
}

func widen[From, To number](values []From, places []int32, into []To) {
	for i, place := range places {
		into[i] = To(values[place])
	}
}

func readIntegers(_ table.Type, a arrow.Array, places []int32, into []int64) {
	switch a := a.(type) {
	case *array.Int8:
		widen(a.Int8Values(), places, into)
	case *array.Int16:
		widen(a.Int16Values(), places, into)
	case *array.Int32:
		widen(a.Int32Values(), places, into)
	case *array.Int64:
		widen(a.Int64Values(), places, into)
	}
}

func writeInteger(_ *Frame, b *table.ColumnBuilder, kind table.Kind, _ bool, v int64) {
	switch kind {
	case table.TinyInt:
		b.AppendInt8(int8(v))
	case table.SmallInt:
		b.AppendInt16(int16(v))
	case table.Int:
		b.AppendInt32(int32(v))
	default:
		b.AppendInt64(v)
	}
}

func readFloats(_ table.Type, a arrow.Array, places []int32, into []float64) {
	switch a := a.(type) {
	case *array.Float32:
		widen(a.Float32Values(), places, into)
	case *array.Float64:
		widen(a.Float64Values(), places, into)
	}
}

func writeFloat(_ *Frame, b *table.ColumnBuilder, kind table.Kind, _ bool, v float64) {
	if kind == table.Float {
		b.AppendFloat32(float32(v))
	} else {
		b.AppendFloat64(v)
	}
}

func readDecimals(t table.Type, a arrow.Array, places []int32, into []decimal) {
	var room slab
	switch a := a.(type) {
	case *array.Decimal128:
		values := a.Values()
		for i, place := range places {
			if v := values[place]; v.HighBits() == int64(v.LowBits())>>63 {
				into[i] = decimalOf(int64(v.LowBits()), t.Scale)
			} else {
				sign := uint64(v.HighBits() >> 63)
				into[i] = room.decimalOf(decimal256.New(sign, sign, uint64(v.HighBits()), v.LowBits()), t.Scale)
			}
		}
	case *array.Decimal256:
		for i, place := range places {
			into[i] = room.decimalOf(a.Value(int(place)), t.Scale)
		}
	}
}

func writeDecimal(f *Frame, b *table.ColumnBuilder, _ table.Kind, wide bool, v decimal) {
	switch {
	case wide:
		b.AppendUnscaled(v.toBig(&f.big[0]))
	case v.long == nil:
		b.AppendDecimal128(decimal128.FromI64(v.short))
	default:
		words := v.long.Array()
		b.AppendDecimal128(decimal128.New(int64(words[1]), words[0]))
	}
}

func readStrings(_ table.Type, a arrow.Array, places []int32, into []string) {
	switch a := a.(type) {
	case *array.String:
		for i, place := range places {
			into[i] = a.Value(int(place))
		}
	case *array.Binary:
		for i, place := range places {
			into[i] = a.ValueString(int(place))
		}
	}
}

func writeString(f *Frame, b *table.ColumnBuilder, _ table.Kind, _ bool, v string) {
	f.spend(len(v))
	b.AppendString(v)
}

func readMoments(_ table.Type, a arrow.Array, places []int32, into []moment) {
	switch a := a.(type) {
	case *array.Date32:
		for i, place := range places {
			days := int64(a.Value(int(place)))
			if into[i].Seconds = days * secondsPerDay; max(days, -days) == table.InfiniteDays {
				into[i].Seconds = days / table.InfiniteDays * table.InfiniteSeconds
			}
		}
	case *array.Time64:
		for i, place := range places {
			nanos := int64(a.Value(int(place)))
			into[i] = moment{Seconds: floorDiv(nanos, 1e9), Nanos: int32(floorMod(nanos, 1e9))}
		}
	default:
		values := table.DateTimes(a)
		for i, place := range places {
			into[i] = values[place]
		}
	}
}

func writeMoment(_ *Frame, b *table.ColumnBuilder, kind table.Kind, _ bool, v moment) {
	switch {
	case kind == table.Date && v.Infinite():
		b.AppendInt32(int32(v.Seconds / table.InfiniteSeconds * table.InfiniteDays))
	case kind == table.Date:
		b.AppendInt32(int32(v.Seconds / secondsPerDay))
	case kind == table.Time:
		b.AppendInt64(v.Seconds*1e9 + int64(v.Nanos))
	default:
		b.AppendDateTime(v)
	}
}

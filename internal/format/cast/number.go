package cast

import (
	"bytes"
	"math"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// countable reports whether t is a number or a boolean, which counts as 0 or 1.
func countable(t table.Type) bool { return t.Kind.Numeric() || t.Kind == table.Boolean }

func floating(t table.Type) bool { return t.Kind == table.Float || t.Kind == table.Double }

func number(from, to table.Type) attempt {
	switch {
	case from.Kind == table.Decimal && floating(to):
		return decimalToFloat(from, to)
	case from.Kind == table.Decimal && to.Kind == table.Boolean:
		return decimalToBoolean(from)
	case from.Kind == table.Decimal && to.Kind == table.Decimal && !from.Wide() && !to.Wide() && to.Scale >= from.Scale:
		return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
			return appendScaled(into, a.(*array.Decimal128).Value(i), to.Precision, to.Scale-from.Scale)
		}
	case from.Kind == table.Decimal || floating(from) && to.Kind == table.Decimal:
		return byDigits(NewFormatter(from), to)
	case to.Wide():
		return byDigits(func(dst []byte, a arrow.Array, i int) []byte { return strconv.AppendInt(dst, integerAt(a, i), 10) }, to)
	case to.Kind == table.Decimal:
		return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
			return appendScaled(into, decimal128.FromI64(integerAt(a, i)), to.Precision, to.Scale)
		}
	case floating(from):
		return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
			return appendFloat(into, to.Kind, floatAt(a, i))
		}
	}
	return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
		return appendInteger(into, to.Kind, integerAt(a, i))
	}
}

// byDigits goes through a number's text, which scalar reads exactly or not at all.
func byDigits(format scalar.Formatter, to table.Type) attempt {
	parse := scalar.NewParser(to, scalar.Formats{})
	var text []byte
	return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
		text = format(text[:0], a, i)
		return parse(into, text) == nil
	}
}

// appendScaled appends v with zeros more digits.
func appendScaled(into *table.ColumnBuilder, v decimal128.Num, precision, zeros int) bool {
	if v.Sign() != 0 && (precision <= zeros || !v.FitsInPrecision(int32(precision-zeros))) {
		return false
	}
	into.AppendDecimal128(v.Mul(decimal128.GetScaleMultiplier(zeros)))
	return true
}

// decimalToFloat takes a decimal that is the shortest spelling of a float.
func decimalToFloat(from, to table.Type) attempt {
	format := scalar.NewFormatter(from, scalar.Style{TrimZeros: true})
	bits := bitsOf(to.Kind)
	var text, back []byte
	return func(into *table.ColumnBuilder, a arrow.Array, i int) bool {
		text = format(text[:0], a, i)
		v, err := strconv.ParseFloat(string(text), bits)
		back = strconv.AppendFloat(back[:0], v, 'f', -1, bits)
		return err == nil && bytes.Equal(text, back) && appendFloat(into, to.Kind, v)
	}
}

func decimalToBoolean(from table.Type) attempt {
	return byDigits(scalar.NewFormatter(from, scalar.Style{TrimZeros: true}), table.Of(table.Boolean))
}

func bitsOf(kind table.Kind) int {
	if kind == table.Float {
		return 32
	}
	return 64
}

func integerAt(a arrow.Array, i int) int64 {
	switch a := a.(type) {
	case *array.Int64:
		return a.Value(i)
	case *array.Int32:
		return int64(a.Value(i))
	case *array.Int16:
		return int64(a.Value(i))
	case *array.Int8:
		return int64(a.Value(i))
	}
	if a.(*array.Boolean).Value(i) {
		return 1
	}
	return 0
}

func floatAt(a arrow.Array, i int) float64 {
	if narrow, ok := a.(*array.Float32); ok {
		return float64(narrow.Value(i))
	}
	return a.(*array.Float64).Value(i)
}

func appendInteger(into *table.ColumnBuilder, kind table.Kind, v int64) bool {
	switch {
	case kind == table.BigInt:
		into.AppendInt64(v)
	case kind == table.Int && v == int64(int32(v)):
		into.AppendInt32(int32(v))
	case kind == table.SmallInt && v == int64(int16(v)):
		into.AppendInt16(int16(v))
	case kind == table.TinyInt && v == int64(int8(v)):
		into.AppendInt8(int8(v))
	case kind == table.Boolean && (v == 0 || v == 1):
		into.AppendBool(v == 1)
	case kind == table.Double && equals(float64(v), v):
		into.AppendFloat64(float64(v))
	case kind == table.Float && equals(float64(float32(v)), v):
		into.AppendFloat32(float32(v))
	default:
		return false
	}
	return true
}

func equals(f float64, v int64) bool { return f < 1<<63 && int64(f) == v }

func appendFloat(into *table.ColumnBuilder, kind table.Kind, v float64) bool {
	switch kind {
	case table.Double:
		into.AppendFloat64(v)
		return true
	case table.Float:
		narrow := float32(v)
		fits := float64(narrow) == v || math.IsNaN(v) || sameDigits(narrow, v)
		if fits {
			into.AppendFloat32(narrow)
		}
		return fits
	}
	return v == math.Trunc(v) && v >= -(1<<63) && v < 1<<63 && appendInteger(into, kind, int64(v))
}

// sameDigits reports whether two numbers are written alike, as the two that are nearest to 0.1 are.
func sameDigits(narrow float32, wide float64) bool {
	var a, b [32]byte
	return bytes.Equal(strconv.AppendFloat(a[:0], float64(narrow), 'e', -1, 32), strconv.AppendFloat(b[:0], wide, 'e', -1, 64))
}

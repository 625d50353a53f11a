package parquet

import (
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// converter appends cell i, which is not null, as a value of another type.
type converter func(to *table.ColumnBuilder, from arrow.Array, i int) error

// cell converts any cell. A nil converter copies it.
func (c converter) cell(to *table.ColumnBuilder, from arrow.Array, i int) error {
	if c == nil || table.IsNull(from, i) {
		to.AppendFrom(from, i)
		return nil
	}
	return c(to, from, i)
}

// newConverter returns nil if the types have no exact conversion.
func newConverter(from, to table.Type) converter {
	exact := func(t table.Type) bool { return isInteger(t) || t.Kind == table.Decimal }
	var fits func(*table.ColumnBuilder, arrow.Array, int) bool
	switch {
	case from.Kind == table.Null:
		return func(b *table.ColumnBuilder, _ arrow.Array, _ int) error { b.AppendNull(); return nil }
	case to.Kind == table.String && !from.Kind.Nested():
		return toText(from)
	case isInteger(from) && isInteger(to):
		fits = func(b *table.ColumnBuilder, a arrow.Array, i int) bool {
			return appendInteger(b, to.Kind, integerAt(a, i))
		}
	case isInteger(from) && isFloat(to):
		fits = func(b *table.ColumnBuilder, a arrow.Array, i int) bool {
			v := integerAt(a, i)
			f := float64(v)
			return f < 1<<63 && int64(f) == v && appendFloat(b, to.Kind, f)
		}
	case isFloat(from) && isFloat(to):
		fits = func(b *table.ColumnBuilder, a arrow.Array, i int) bool { return appendFloat(b, to.Kind, floatAt(a, i)) }
	case exact(from) && exact(to):
		fits = rescaler(from, to)
	case from.Kind == table.Date && to.Kind == table.Timestamp:
		fits = func(b *table.ColumnBuilder, a arrow.Array, i int) bool {
			b.AppendDateTime(table.DateTime{Seconds: int64(a.(*array.Date32).Value(i)) * secondsPerDay})
			return true
		}
	default:
		return nil
	}
	return func(b *table.ColumnBuilder, a arrow.Array, i int) error {
		if fits(b, a, i) {
			return nil
		}
		return diag.BadValue.Errorf("%s does not fit %s", scalar.AppendText(nil, from, a, i), to).Fix("declare the column as %s", from)
	}
}

func toText(from table.Type) converter {
	format := scalar.NewFormatter(from, scalar.Style{})
	var text []byte
	return func(b *table.ColumnBuilder, a arrow.Array, i int) error {
		text = format(text[:0], a, i)
		b.AppendBytes(text)
		return nil
	}
}

// rescaler converts between decimals and integers, whose scale is 0.
func rescaler(from, to table.Type) func(*table.ColumnBuilder, arrow.Array, int) bool {
	up, down, limit := pow10(max(to.Scale-from.Scale, 0)), pow10(max(from.Scale-to.Scale, 0)), pow10(to.Precision)
	var v, rest big.Int
	return func(b *table.ColumnBuilder, a arrow.Array, i int) bool {
		if from.Kind == table.Decimal {
			v.Set(table.Unscaled(a, i))
		} else {
			v.SetInt64(integerAt(a, i))
		}
		if v.QuoRem(v.Mul(&v, up), down, &rest); rest.Sign() != 0 {
			return false
		}
		if to.Kind != table.Decimal {
			return v.IsInt64() && appendInteger(b, to.Kind, v.Int64())
		}
		if v.CmpAbs(limit) >= 0 {
			return false
		}
		b.AppendUnscaled(&v)
		return true
	}
}

// convertParts converts a nested value part by part, or is nil if no part needs it.
func convertParts(parts []converter) converter {
	if !slices.ContainsFunc(parts, func(c converter) bool { return c != nil }) {
		return nil
	}
	return func(b *table.ColumnBuilder, a arrow.Array, i int) error {
		from, to := int64(i), int64(i+1)
		if list, ok := a.(array.ListLike); ok {
			from, to = list.ValueOffsets(i)
		}
		for p, convert := range parts {
			for item := from; item < to; item++ {
				if err := convert.cell(b.Child(p), partOf(a, p), int(item)); err != nil {
					return err
				}
			}
		}
		b.EndNested()
		return nil
	}
}

// partOf returns a part of a nested array, as [table.ColumnBuilder.Child] counts them.
func partOf(a arrow.Array, part int) arrow.Array {
	switch a := a.(type) {
	case *array.Map:
		if part == 0 {
			return a.Keys()
		}
		return a.Items()
	case *array.List:
		return a.ListValues()
	}
	return a.(*array.Struct).Field(part)
}

func isInteger(t table.Type) bool { return t.Kind >= table.TinyInt && t.Kind <= table.BigInt }

func isFloat(t table.Type) bool { return t.Kind == table.Float || t.Kind == table.Double }

func integerAt(a arrow.Array, i int) int64 {
	switch a := a.(type) {
	case *array.Int8:
		return int64(a.Value(i))
	case *array.Int16:
		return int64(a.Value(i))
	case *array.Int32:
		return int64(a.Value(i))
	}
	return a.(*array.Int64).Value(i)
}

func floatAt(a arrow.Array, i int) float64 {
	if narrow, ok := a.(*array.Float32); ok {
		return float64(narrow.Value(i))
	}
	return a.(*array.Float64).Value(i)
}

// appendFloat reports whether v fits the kind.
func appendFloat(b *table.ColumnBuilder, kind table.Kind, v float64) bool {
	if kind == table.Double {
		b.AppendFloat64(v)
		return true
	}
	b.AppendFloat32(float32(v))
	return float64(float32(v)) == v || math.IsNaN(v)
}

package assert

import (
	"bytes"
	"cmp"
	"math/big"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
)

// conforms returns the test that a value of type have is also of type want. It
// judges values, so nulls and empty arrays inside one fit any type, and the
// names of a row's fields do not count.
func conforms(have, want table.Type) test {
	if have.Kind != want.Kind || have.Vector != want.Vector || have.Scale != want.Scale || len(have.Fields) != len(want.Fields) {
		return never
	}
	switch have.Kind {
	case table.Decimal:
		most := new(big.Rat).SetFrac(new(big.Int).Sub(pow10(want.Precision), big.NewInt(1)), pow10(want.Scale))
		below, above := bounds(have, most, false), bounds(have, new(big.Rat).Neg(most), true)
		return func(a arrow.Array, i int) bool { return below(a, i) && above(a, i) }
	case table.Array:
		item := conforms(*have.Elem, *want.Elem)
		return func(a arrow.Array, i int) bool {
			list := a.(*array.List)
			from, to := list.ValueOffsets(i)
			return item.all(list.ListValues(), int(from), int(to))
		}
	case table.Map:
		key, value := conforms(*have.Key, *want.Key), conforms(*have.Elem, *want.Elem)
		return func(a arrow.Array, i int) bool {
			m := a.(*array.Map)
			from, to := m.ValueOffsets(i)
			return key.all(m.Keys(), int(from), int(to)) && value.all(m.Items(), int(from), int(to))
		}
	case table.Row:
		fields := make([]test, len(have.Fields))
		for f := range fields {
			fields[f] = conforms(have.Fields[f].Type, want.Fields[f].Type)
		}
		return func(a arrow.Array, i int) bool {
			for f, field := range fields {
				if !field.all(a.(*array.Struct).Field(f), i, i+1) {
					return false
				}
			}
			return true
		}
	}
	return always
}

// all reports whether each cell from from up to to passes or is null.
func (passes test) all(a arrow.Array, from, to int) bool {
	for i := from; i < to; i++ {
		if !table.IsNull(a, i) && !passes(a, i) {
			return false
		}
	}
	return true
}

// equal compares two cells of one type.
func equal(a arrow.Array, i int, b arrow.Array, j int) bool {
	if aNull, bNull := table.IsNull(a, i), table.IsNull(b, j); aNull || bNull {
		return aNull == bNull
	}
	switch a := a.(type) {
	case *array.String:
		return a.Value(i) == b.(*array.String).Value(j)
	case *array.Binary:
		return bytes.Equal(a.Value(i), b.(*array.Binary).Value(j))
	case *array.Boolean:
		return a.Value(i) == b.(*array.Boolean).Value(j)
	case *array.Float32: // unlike ==, this finds NaN equal to itself
		return cmp.Compare(a.Value(i), b.(*array.Float32).Value(j)) == 0
	case *array.Float64:
		return cmp.Compare(a.Value(i), b.(*array.Float64).Value(j)) == 0
	case *array.Map:
		return equalMaps(a, i, b.(*array.Map), j)
	case *array.List:
		return equalLists(a, i, b.(*array.List), j)
	case *array.Struct:
		for f := range a.NumField() {
			if !equal(a.Field(f), i, b.(*array.Struct).Field(f), j) {
				return false
			}
		}
		return true
	}
	return bytes.Equal(fixedBytes(a, i), fixedBytes(b, j))
}

func fixedBytes(a arrow.Array, i int) []byte {
	width := a.DataType().(arrow.FixedWidthDataType).Bytes()
	return a.Data().Buffers()[1].Bytes()[(a.Data().Offset()+i)*width:][:width]
}

func equalLists(a *array.List, i int, b *array.List, j int) bool {
	aFrom, aTo := a.ValueOffsets(i)
	bFrom, bTo := b.ValueOffsets(j)
	same := aTo-aFrom == bTo-bFrom
	for n := int64(0); same && n < aTo-aFrom; n++ {
		same = equal(a.ListValues(), int(aFrom+n), b.ListValues(), int(bFrom+n))
	}
	return same
}

func equalMaps(a *array.Map, i int, b *array.Map, j int) bool {
	aFrom, aTo := a.ValueOffsets(i)
	bFrom, bTo := b.ValueOffsets(j)
	same := aTo-aFrom == bTo-bFrom
	for y := int(bFrom); same && y < int(bTo); y++ {
		x := int(aFrom)
		for x < int(aTo) && !equal(a.Keys(), x, b.Keys(), y) {
			x++
		}
		same = x < int(aTo) && equal(a.Items(), x, b.Items(), y)
	}
	return same
}

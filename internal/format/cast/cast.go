// Package cast converts cells from one type to another. A value arrives exactly
// or is refused: nothing is rounded, cut or replaced.
package cast

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// Func appends cell i of a to into. A null stays null. If the value does not fit,
// nothing is appended and the error is a [*diag.Error] with the code
// [diag.BadValue]. A Func keeps buffers, so it is used by one goroutine.
type Func func(into *table.ColumnBuilder, a arrow.Array, i int) error

// New returns the conversion between two types. It fails only if no value of the
// one is a value of the other.
func New(from, to table.Type) (Func, error) {
	convert := choose(from, to)
	if convert == nil {
		return nil, diag.BadValue.Errorf("%s cannot be converted to %s", from, to)
	}
	return passingNulls(convert), nil
}

func passingNulls(convert Func) Func {
	return func(into *table.ColumnBuilder, a arrow.Array, i int) error {
		if table.IsNull(a, i) {
			into.AppendNull()
			return nil
		}
		return convert(into, a, i)
	}
}

// choose returns the conversion of cells that are not null, or nil if there is none.
func choose(from, to table.Type) Func {
	switch {
	case from.Kind == table.Null || from.Equal(to) || from.Kind == table.Bytes && to.Kind == table.Bytes:
		return func(into *table.ColumnBuilder, a arrow.Array, i int) error { into.AppendFrom(a, i); return nil }
	case to.Kind == table.Null:
		return refusing(from, to, func(*table.ColumnBuilder, arrow.Array, int) bool { return false })
	case to.Kind == table.String:
		return toString(from)
	case from.Kind == table.String:
		return fromString(to)
	case countable(from) && countable(to):
		return refusing(from, to, number(from, to))
	case dated(from) && dated(to):
		return refusing(from, to, moment(from.Kind, to.Kind))
	case from.Kind == to.Kind && to.Kind.Nested():
		return nested(from, to)
	}
	return nil
}

// attempt appends cell i if it fits, and reports whether it did.
type attempt func(into *table.ColumnBuilder, a arrow.Array, i int) bool

func refusing(from, to table.Type, fits attempt) Func {
	return func(into *table.ColumnBuilder, a arrow.Array, i int) error {
		if fits(into, a, i) {
			return nil
		}
		text := NewFormatter(from)(nil, a, i)
		if from.Kind == table.Bytes || from.Kind == table.String || from.Kind.Nested() {
			text = []byte(scalar.Quote(text))
		}
		return diag.BadValue.Errorf("%s does not fit %s", text, to).Fix("declare the column as %s", from)
	}
}

// part converts the items of an array, the keys or values of a map, or a field.
type part struct {
	from    int // which part of the source
	convert Func
}

func nested(from, to table.Type) Func {
	sources, targets := partsOf(from), partsOf(to)
	if len(sources) != len(targets) {
		return nil
	}
	parts := make([]part, len(targets))
	for i, at := range match(sources, targets) {
		convert := choose(sources[at].Type, targets[i].Type)
		if convert == nil {
			return nil
		}
		parts[i] = part{at, passingNulls(convert)}
	}
	return func(into *table.ColumnBuilder, a arrow.Array, i int) error {
		first, end := int64(i), int64(i+1)
		if list, ok := a.(array.ListLike); ok {
			first, end = list.ValueOffsets(i)
		}
		for n, p := range parts {
			values := table.Part(a, p.from)
			for item := first; item < end; item++ {
				if err := p.convert(into.Child(n), values, int(item)); err != nil {
					into.Truncate(into.Len())
					return err
				}
			}
		}
		into.EndNested()
		return nil
	}
}

// match gives each target its source: the one of its name, or else the one in its place.
func match(sources, targets []table.Field) []int {
	byName, byPlace := make([]int, len(targets)), make([]int, len(targets))
	for i, t := range targets {
		byName[i], byPlace[i] = slices.IndexFunc(sources, func(s table.Field) bool { return s.Name == t.Name }), i
	}
	if slices.Contains(byName, -1) {
		return byPlace
	}
	return byName
}

func partsOf(t table.Type) []table.Field {
	switch t.Kind {
	case table.Array:
		return []table.Field{{Name: "item", Type: *t.Elem}}
	case table.Map:
		return []table.Field{{Name: "key", Type: *t.Key}, {Name: "value", Type: *t.Elem}}
	}
	return t.Fields
}

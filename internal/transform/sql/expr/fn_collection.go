package expr

import (
	"errors"
	"slices"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func collectionFunctions() []function {
	return []function{
		{names: "ARRAY", params: "x any...", result: "array", nulls: true,
			help: "An array of the values. Numbers widen; values of unlike types become strings.", build: arrayOf},
		{names: "MAP", params: "x any...", result: "map", nulls: true,
			help: "A map of keys and values in turn. The keys become strings, and a null key fails. Of equal keys, the last counts.", build: mapOf},
		{names: "ARRAY_MAX", params: "a array", result: "the element type", help: "The greatest element that is not null, or null.",
			build: extreme(greater)},
		{names: "ARRAY_MIN", params: "a array", result: "the element type", help: "The least element that is not null, or null.",
			build: extreme(less)},
	}
}

// elements returns the type in which values share an array or a map, and them as that.
func (c call) elements(values []*Expr) (table.Type, []node[cell]) {
	t := table.Of(table.Null)
	for _, v := range values {
		wider, ok := widerOf(t, v.Type)
		if t = wider; !ok {
			t = table.Of(table.String)
		}
	}
	switch {
	case t.Kind == table.Null:
		t = table.Of(table.String)
	case t.Kind == table.Float:
		t = table.Of(table.Double)
	case isInteger(t.Kind):
		t = table.Of(max(t.Kind, table.Int))
	case depthOf(t) >= table.MaxNesting:
		syntax.Refuse(c.node.Offset(), mismatch("the result is nested more than %d levels deep", table.MaxNesting))
	}
	nodes := make([]node[cell], len(values))
	for i, v := range values {
		nodes[i] = cells(c.convert(v, t))
	}
	return t, nodes
}

func depthOf(t table.Type) (depth int) {
	if t.Elem != nil {
		return 1 + depthOf(*t.Elem)
	}
	for _, field := range t.Fields {
		depth = max(depth, 1+depthOf(field.Type))
	}
	return depth
}

func arrayOf(c call) *Expr {
	t, values := c.elements(c.args)
	return built(table.ArrayOf(t), func(f *Frame, rows []int32, into *table.ColumnBuilder) {
		vectors := each(values, f, rows)
		for i := range rows {
			for k := range vectors {
				appendCell(f, into.Child(0), &vectors[k], i)
			}
			into.EndNested()
		}
	})
}

var errNullKey = errors.New("a key is null")

func mapOf(c call) *Expr {
	if len(c.args)%2 != 0 {
		syntax.Refuse(c.args[len(c.args)-1].at, mismatch("this key has no value"))
	}
	var keys []node[string]
	var args []*Expr
	for entry := range slices.Chunk(c.args, 2) {
		keys, args = append(keys, c.textOf(entry[0])), append(args, entry[1])
	}
	t, values := c.elements(args)
	c.fallible = true
	return built(table.MapOf(table.Of(table.String), t), func(f *Frame, rows []int32, into *table.ColumnBuilder) {
		keys, values := each(keys, f, rows), each(values, f, rows)
		for i, row := range rows {
			for k := range keys {
				if keys[k].null(i) {
					f.fail(c.site, row, errNullKey)
				} else if key := keys[k].at(i); !slices.ContainsFunc(keys[k+1:], func(later vector[string]) bool { return later.at(i) == key }) {
					into.Child(0).AppendString(key)
					appendCell(f, into.Child(1), &values[k], i)
				}
			}
			into.EndNested()
		}
	})
}

func extreme(wanted order) func(call) *Expr {
	return func(c call) *Expr {
		if c.kind(0) == table.Null {
			return c.args[0]
		}
		t, arrays := *c.args[0].Type.Elem, cells(c.args[0])
		switch k := t.Kind; {
		case isInteger(k):
			return typed(t, best(t, arrays, readIntegers, wanted, compareIntegers))
		case isFloating(k):
			return typed(t, best(t, arrays, readFloats, wanted, compareFloats))
		case k == table.Decimal:
			return typed(t, best(t, arrays, readDecimals, wanted, compareDecimals))
		case k == table.String:
			return typed(t, best(t, arrays, readStrings, wanted, compareText))
		case isTemporal(k):
			return typed(t, best(t, arrays, readMoments, wanted, compareMoments))
		}
		syntax.Refuse(c.args[0].at, mismatch("values of type %s have no order", t))
		return nil
	}
}

// elementReader reads the elements of one array after another into one buffer.
type elementReader[T any] struct {
	t      table.Type
	read   reader[T]
	places []int32
	values []T
}

// of returns the elements that are not null.
func (r *elementReader[T]) of(c cell) []T {
	elements := table.Part(c.in, 0)
	r.places = r.places[:0]
	for i, end := c.items(); i < end; i++ {
		if !table.IsNull(elements, i) {
			r.places = append(r.places, int32(i))
		}
	}
	if r.values = slices.Grow(r.values[:0], len(r.places))[:len(r.places)]; len(r.places) > 0 {
		r.read(r.t, elements, r.places, r.values)
	}
	return r.values
}

func best[T any](t table.Type, arrays node[cell], read reader[T], wanted order, compare func(*Frame, T, T) order) node[T] {
	return func(f *Frame, rows []int32) vector[T] {
		elements := elementReader[T]{t: t, read: read}
		return attempt(&site{}, arrays, func(f *Frame, c cell) (best T, err error) {
			err = errNull
			for _, v := range elements.of(c) {
				if err != nil || compare(f, v, best) == wanted {
					best, err = v, nil
				}
			}
			return best, err
		})(f, rows)
	}
}

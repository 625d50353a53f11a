package assert

import (
	"fmt"
	"math/big"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
)

// test judges cell i of a column, which is not null.
type test func(a arrow.Array, i int) bool

func always(arrow.Array, int) bool { return true }

func never(arrow.Array, int) bool { return false }

// check is one rule, bound to one column.
type check struct {
	column     int
	rule       string // as the error names it
	pos        diag.Pos
	passes     test
	nullPasses bool
}

func (c check) run(b *table.Batch) error {
	a := b.Columns[c.column]
	for i := range b.Rows {
		if table.IsNull(a, i) {
			// An unchanged cell stands for a value that the row does not carry.
			if c.nullPasses || b.IsUnchanged(c.column, i) {
				continue
			}
		} else if c.passes(a, i) {
			continue
		}
		column := b.Table.Columns[c.column]
		return codeAssertionFailed.Errorf("table %s, field %q: the value %s breaks the rule %s",
			b.Table.ID, column.Name, shortened(string(jsonl.AppendValue(nil, column.Type, a, i))), c.rule).At(c.pos)
	}
	return nil
}

func shortened(text string) string {
	if short := fmt.Sprintf("%.200s", text); len(short) < len(text) {
		return short + "..."
	}
	return text
}

// bind returns the checks of a field, for one goroutine.
func (f *fieldRule) bind(t *table.Table) ([]check, error) {
	column := t.Index(f.name)
	if column < 0 {
		return nil, codeAssertionFailed.Errorf("table %s has no field %q", t.ID, f.name).At(f.set.Pos("field_name")).
			Fix("name one of %s", shortened(fmt.Sprintf("%q", t.Names()))).Suggest(f.name, t.Names())
	}
	typ := t.Columns[column].Type
	var checks []check
	add := func(c check, pos diag.Pos) {
		c.column, c.pos = column, pos
		checks = append(checks, c)
	}
	if f.set.Has("field_type") && !f.typ.Equal(typ) {
		rule := fmt.Sprintf("field_type %s (the field is %s)", f.typ, typ)
		add(check{rule: rule, passes: conforms(typ, f.typ), nullPasses: true}, f.set.Pos("field_type"))
	}
	for _, r := range f.values {
		if r.kind != "" && !r.kind.countsRows() {
			add(r.check(typ), r.set.Pos("rule_type"))
		}
		if r.equals != nil {
			add(equalsCheck(typ, r.equals), r.equals.Pos)
		}
	}
	return checks, nil
}

func (r *valueRule) check(t table.Type) check {
	c := check{rule: r.String()}
	switch r.kind {
	case notNull:
		c.passes = always
	case isNull:
		c.passes, c.nullPasses = never, true
	case minLength, maxLength:
		limit, _ := r.bound.Float64()
		fits := func(length int) bool { return within(r.kind == minLength, float64(length), limit) }
		var text []byte
		c.nullPasses = fits(0)
		c.passes = func(a arrow.Array, i int) bool {
			text = scalar.AppendText(text[:0], t, a, i)
			return fits(utf16Length(text))
		}
	default:
		if c.passes = bounds(t, r.bound, r.kind == minValue); c.passes == nil {
			c.passes, c.rule = never, fmt.Sprintf("%s (the field is %s, not a number)", c.rule, t)
		}
	}
	return c
}

func equalsCheck(t table.Type, literal *hocon.Value) check {
	c := check{rule: "equals_to " + shortened(literal.JSON()), nullPasses: true}
	b := table.NewColumnBuilder(t)
	if problem := schema.AppendLiteral(b, literal); problem != nil {
		c.passes, c.rule = never, fmt.Sprintf("%s (%s)", c.rule, problem.Message())
		return c
	}
	want := b.Finish()
	c.passes = func(a arrow.Array, i int) bool { return equal(a, i, want, 0) }
	return c
}

func utf16Length(text []byte) (units int) {
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		units, text = units+utf16.RuneLen(r), text[size:]
	}
	return units
}

// within reports whether v keeps to a lower or an upper limit. NaN keeps to neither.
func within[T int | float32 | float64](lower bool, v, limit T) bool {
	if lower {
		return v >= limit
	}
	return v <= limit
}

// bounds returns the test of a lower or an upper bound, or nil if t is not numeric.
func bounds(t table.Type, bound *big.Rat, lower bool) test {
	switch {
	case !t.Kind.Numeric():
		return nil
	case t.Kind == table.Float: // the bound is rounded as the value was, so 0.1 is at most 0.1
		limit, _ := bound.Float32()
		return func(a arrow.Array, i int) bool { return within(lower, a.(*array.Float32).Value(i), limit) }
	case t.Kind == table.Double:
		limit, _ := bound.Float64()
		return func(a arrow.Array, i int) bool { return within(lower, a.(*array.Float64).Value(i), limit) }
	}
	// Unscaled values are whole, so the nearest whole number inside the bound says the same.
	limit, rest := new(big.Int).DivMod(new(big.Int).Mul(bound.Num(), pow10(t.Scale)), bound.Denom(), new(big.Int))
	if lower && rest.Sign() != 0 {
		limit.Add(limit, big.NewInt(1))
	}
	if t.Wide() {
		return func(a arrow.Array, i int) bool { return within(lower, table.Unscaled(a, i).Cmp(limit), 0) }
	}
	if beyond := pow10(table.NarrowPrecision); limit.CmpAbs(beyond) > 0 {
		limit.Mul(beyond, big.NewInt(int64(limit.Sign())))
	}
	narrow := decimal128.FromBigInt(limit)
	return func(a arrow.Array, i int) bool { return within(lower, unscaled(a, i).Cmp(narrow), 0) }
}

func pow10(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }

// unscaled returns cell i of an integer column, or of a decimal one that is not wide.
func unscaled(a arrow.Array, i int) decimal128.Num {
	switch a := a.(type) {
	case *array.Int8:
		return decimal128.FromI64(int64(a.Value(i)))
	case *array.Int16:
		return decimal128.FromI64(int64(a.Value(i)))
	case *array.Int32:
		return decimal128.FromI64(int64(a.Value(i)))
	case *array.Int64:
		return decimal128.FromI64(a.Value(i))
	}
	return a.(*array.Decimal128).Value(i)
}

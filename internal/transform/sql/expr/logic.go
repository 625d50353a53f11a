package expr

import (
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

// condition returns e as something that holds or does not. A null does not.
func condition(e *Expr) node[bool] {
	if k := e.Type.Kind; k != table.Boolean && k != table.Null {
		syntax.Refuse(e.at, mismatch("expected a condition, but this is of type %s", e.Type).Fix("compare it with something"))
	}
	return as[bool](e)
}

func negatedIf(not bool, x node[bool]) node[bool] {
	if !not {
		return x
	}
	return map1(x, func(_ *Frame, v bool) bool { return !v })
}

func and(x, y node[bool]) node[bool] { return shortCircuit(x, y, false) }

func or(x, y node[bool]) node[bool] { return shortCircuit(x, y, true) }

// shortCircuit computes y only for the rows where x is not the deciding value.
func shortCircuit(x, y node[bool], deciding bool) node[bool] {
	return func(f *Frame, rows []int32) vector[bool] {
		first, out := x(f, rows), newVector[bool](len(rows))
		open := make([]int32, 0, len(rows))
		for i, row := range rows {
			if out.values[i] = isTrue(&first, i); out.values[i] != deciding {
				open = append(open, row)
			}
		}
		if len(open) == 0 {
			return out
		}
		second, j := y(f, open), 0
		for i, v := range out.values {
			if v != deciding {
				out.values[i] = isTrue(&second, j)
				j++
			}
		}
		return out
	}
}

// present holds where x is not null and test holds, or with not, where it does not.
func present(x *Expr, not bool, test node[bool]) *Expr {
	return plain(table.Boolean, and(negatedIf(true, x.code.isNull()), negatedIf(not, test)))
}

func (s *site) between(n *syntax.Between) *Expr {
	x, low, high := once(s.bind(n.X)), s.bind(n.Low), s.bind(n.High)
	if n.Not {
		return plain(table.Boolean, or(s.compare("<", x, low), s.compare(">", x, high)))
	}
	return plain(table.Boolean, and(s.compare(">=", x, low), s.compare("<=", x, high)))
}

func (s *site) in(n *syntax.In) *Expr {
	x := once(s.bind(n.X))
	texts, integers := map[string]bool{}, map[int64]bool{}
	var tests []node[bool]
	for _, item := range s.bindAll(n.List) {
		switch k := item.Type.Kind; {
		case item.constant && k == table.String && x.Type.Kind == k:
			addKnown(texts, item)
		case item.constant && isInteger(k) && isInteger(x.Type.Kind):
			addKnown(integers, item)
		default:
			tests = append(tests, s.compare("=", x, item))
		}
	}
	found := constant(false)
	if len(texts) > 0 {
		found = memberOf(x, texts)
	} else if len(integers) > 0 {
		found = memberOf(x, integers)
	}
	return present(x, n.Not, or(found, anyOf(tests)))
}

// anyOf joins conditions with OR, in a tree that is only as deep as it must be.
func anyOf(tests []node[bool]) node[bool] {
	switch half := len(tests) / 2; len(tests) {
	case 0:
		return constant(false)
	case 1:
		return tests[0]
	default:
		return or(anyOf(tests[:half]), anyOf(tests[half:]))
	}
}

func addKnown[T comparable](set map[T]bool, e *Expr) {
	if v, ok := known[T](e); ok {
		set[v] = true
	}
}

func memberOf[T comparable](x *Expr, set map[T]bool) node[bool] {
	return map1(as[T](x), func(_ *Frame, v T) bool { return set[v] })
}

func (s *site) caseOf(n *syntax.Case) *Expr {
	var subject *Expr
	if n.Subject != nil {
		subject = once(s.bind(n.Subject))
	}
	conditions := make([]node[bool], len(n.When))
	for i, when := range s.bindAll(n.When) {
		if subject != nil {
			conditions[i] = s.compare("=", subject, when)
		} else {
			conditions[i] = condition(when)
		}
	}
	values := s.bindAll(n.Then)
	if n.Else != nil {
		values = append(values, s.bind(n.Else))
	}
	return s.choose(widest(values), conditions, values)
}

// choose gives the value of the first condition that holds, as type t. Where none
// does it gives the one value more, or null if there is none.
func (s *site) choose(t table.Type, conditions []node[bool], values []*Expr) *Expr {
	codes := make([]code, len(conditions)+1)
	codes[len(conditions)] = layoutOf(t).null()
	for i, v := range values {
		codes[i] = s.convert(v, t).code
	}
	return typed(t, codes[len(conditions)].unless(conditions, codes))
}

// widest returns the type that the branches of a choice have in common.
func widest(values []*Expr) table.Type {
	t := table.Of(table.Null)
	for _, v := range values {
		wider, ok := widerOf(t, v.Type)
		if !ok {
			syntax.Refuse(v.at, mismatch("this value is of type %s, but the one before it is of type %s", v.Type, t).
				Fix("CAST them to one type"))
		}
		t = wider
	}
	return t
}

func widerOf(a, b table.Type) (table.Type, bool) {
	switch {
	case a.Kind == table.Decimal && b.Kind == table.Decimal:
		whole, scale := max(a.Precision-a.Scale, b.Precision-b.Scale), max(a.Scale, b.Scale)
		return table.DecimalOf(min(whole+scale, precisionLimit(a, b)), scale), true
	case a.Kind == table.Null, a.Kind.Numeric() && b.Kind.Numeric() && b.Kind > a.Kind:
		return b, true
	}
	return a, b.Kind == table.Null || a.Kind.Numeric() && b.Kind.Numeric() || a.Equal(b)
}

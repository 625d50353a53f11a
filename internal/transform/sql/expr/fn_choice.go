package expr

import (
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func choiceFunctions() []function {
	return []function{
		{names: "COALESCE", params: "a any, b any...", result: "type of a", nulls: true,
			help: "The first value that is not null, cast to the type of a. Later ones are not computed.", build: coalesce},
		{names: "IFNULL", params: "a any, b any", result: "type of a", nulls: true, help: "`COALESCE` of two values.", build: coalesce},
		{names: "NULLIF", params: "a any, b any", result: "type of a", nulls: true, help: "Null if `a = b`, and else a.",
			build: func(c call) *Expr {
				a := once(c.args[0])
				return c.choose(a.Type, []node[bool]{negatedIf(true, c.compare("=", a, c.args[1]))}, []*Expr{a})
			}},
		{names: "IF", params: "condition boolean, then any, else any", result: "the wider type", nulls: true,
			help: "A CASE with one condition.", build: multiIf},
		{names: "MULTI_IF", params: "condition boolean, then any, more any...", result: "the widest type", nulls: true,
			help: "A CASE, as pairs of a condition and a value, and last the value for all other rows.", build: multiIf},
	}
}

func coalesce(c call) *Expr {
	t := table.Of(table.Null)
	for _, arg := range c.args {
		if t.Kind == table.Null {
			t = arg.Type
		}
	}
	return c.coalesce(t, c.args)
}

func (s *site) coalesce(t table.Type, values []*Expr) *Expr {
	conditions := make([]node[bool], len(values)-1)
	for i := range conditions {
		values[i] = once(values[i])
		conditions[i] = negatedIf(true, values[i].code.isNull())
	}
	return s.choose(t, conditions, values)
}

func multiIf(c call) *Expr {
	last := len(c.args) - 1
	if last%2 != 0 {
		syntax.Refuse(c.node.Offset(), mismatch("the value for all other rows is missing").Fix("add it, or NULL, as the last argument"))
	}
	var conditions []node[bool]
	var values []*Expr
	for i := 0; i < last; i += 2 {
		conditions, values = append(conditions, condition(c.args[i])), append(values, c.args[i+1])
	}
	values = append(values, c.args[last])
	return c.choose(widest(values), conditions, values)
}

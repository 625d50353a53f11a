// Package expr checks the expressions of a query against a table, and evaluates
// them a column at a time.
//
// Binding turns each syntax node into a typed closure that computes a vector for a
// list of rows. A branch is given only the rows that reach it, and whatever reads
// no column is computed at once. A row that fails is noted in the [Frame] and is
// null from there on, so the other rows are not disturbed.
package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

// Expr is a checked expression. It holds no state, so lanes may share it.
type Expr struct {
	Type table.Type
	// Column is the column that the expression is nothing but, or -1.
	Column int
	// Inputs lists the columns that it reads, in ascending order.
	Inputs []int
	// Fallible is set if it may fail a row.
	Fallible bool

	code     code
	at       int          // its place in the query
	constant bool         // it has one value, which is known
	volatile bool         // it may give another value each time
	exact    *decimal     // the digits of a literal, which its double may not hold
	text     node[string] // its text form, if that is not the usual one of its type
	gained   int          // the fraction digits that arithmetic has added to a decimal's scale
	uncut    *Expr        // the number that an int result was narrowed from
}

func typed(t table.Type, c code) *Expr { return &Expr{Type: t, Column: -1, code: c} }

func plain(k table.Kind, c code) *Expr { return typed(table.Of(k), c) }

// as returns the node of an expression whose type T stands for, or which is NULL.
func as[T any](e *Expr) node[T] {
	if e.Type.Kind == table.Null {
		return nullOf[T]()
	}
	return e.code.(node[T])
}

// known returns the value of a constant that is not null.
func known[T any](e *Expr) (value T, ok bool) {
	if !e.constant {
		return value, false
	}
	v, _ := as[T](e).value()
	return v.at(0), !v.null(0)
}

// once returns e for use in several places; see [code.once].
func once(e *Expr) *Expr {
	if e.constant || e.Column >= 0 {
		return e
	}
	shared := *e
	shared.code, shared.text = e.code.once(), nil
	return &shared
}

// Scope says what the names in an expression stand for.
type Scope interface {
	// Find returns the place and the type of the column with this name.
	Find(name string) (column int, t table.Type, ok bool)
	// Unknown describes a name that Find does not know.
	Unknown(name string) *diag.Error
	// IsTable reports whether name is one by which the query may call its table.
	IsTable(name string) bool
}

// Bind checks an expression. Its error is a *[syntax.Mistake].
func Bind(n syntax.Node, scope Scope) (e *Expr, err error) {
	defer syntax.Catch(&err)
	return (&site{scope: scope}).bind(n), nil
}

// BindCondition is [Bind] for an expression that must be true or false.
func BindCondition(n syntax.Node, scope Scope) (e *Expr, err error) {
	defer syntax.Catch(&err)
	e = (&site{scope: scope}).bind(n)
	condition(e)
	return e, nil
}

// site is one syntax node while it is bound, and later the place where a row fails.
type site struct {
	scope     Scope
	node      syntax.Node
	inputs    []int
	fallible  bool
	volatile  bool
	varies    bool // an operand is not constant
	forgiving bool // a failure is a null, as in TRY_CAST
	secret    bool // the values that it reads are not to be shown
}

// bind checks an operand of s.
func (s *site) bind(n syntax.Node) *Expr {
	inner := &site{scope: s.scope, node: n}
	e := *inner.build()
	e.at, e.Inputs = n.Offset(), inner.inputs
	e.Fallible, e.volatile, e.constant = inner.fallible, inner.volatile, false
	if !inner.varies && !inner.volatile {
		// A constant that fails is left to fail the rows that reach it, if any do.
		if value, ok := e.code.folded(); ok {
			e.code, e.constant, e.Fallible = value, true, false
		}
	}
	s.inputs = append(s.inputs, e.Inputs...)
	slices.Sort(s.inputs)
	s.inputs = slices.Compact(s.inputs)
	s.fallible, s.volatile, s.varies = s.fallible || e.Fallible, s.volatile || e.volatile, s.varies || !e.constant
	s.secret = s.secret || inner.secret
	return &e
}

func (s *site) bindAll(nodes []syntax.Node) []*Expr {
	bound := make([]*Expr, len(nodes))
	for i, n := range nodes {
		bound[i] = s.bind(n)
	}
	return bound
}

func (s *site) build() *Expr {
	switch n := s.node.(type) {
	case *syntax.Literal:
		return s.literal(n)
	case *syntax.Name:
		return s.name(n)
	case *syntax.Paren:
		return s.bind(n.X)
	case *syntax.Unary:
		return s.unary(n)
	case *syntax.Binary:
		return s.binary(n)
	case *syntax.IsNull:
		return plain(table.Boolean, negatedIf(n.Not, s.bind(n.X).code.isNull()))
	case *syntax.In:
		return s.in(n)
	case *syntax.Between:
		return s.between(n)
	case *syntax.Like:
		return s.like(n)
	case *syntax.Case:
		return s.caseOf(n)
	case *syntax.Cast:
		return s.cast(n)
	case *syntax.Call:
		return s.call(n)
	case *syntax.Extract:
		return s.extract(n)
	case *syntax.AtZone:
		return s.atZone(n)
	}
	panic(fmt.Sprintf("expr: unknown node %T", s.node))
}

func (s *site) unary(n *syntax.Unary) *Expr {
	if l, ok := n.X.(*syntax.Literal); ok && n.Op == "-" && l.Kind == syntax.Integer {
		return s.literal(&syntax.Literal{At: n.At, Kind: l.Kind, Value: "-" + l.Value}) // so the least int is an int
	}
	x := s.bind(n.X)
	switch n.Op {
	case "NOT":
		return plain(table.Boolean, negatedIf(true, condition(x)))
	case "+":
		return typed(numeric(x, "+").Type, x.code)
	}
	return s.negate(numeric(x, "-"))
}

func (s *site) binary(n *syntax.Binary) *Expr {
	if n.Op == "||" {
		return s.concat(constant(""), s.bindAll(operandsOf(n)), false)
	}
	x, y := s.bind(n.X), s.bind(n.Y)
	switch n.Op {
	case "AND":
		return plain(table.Boolean, and(condition(x), condition(y)))
	case "OR":
		return plain(table.Boolean, or(condition(x), condition(y)))
	case "+", "-", "*", "/", "%":
		return s.arithmetic(n.Op[0], numeric(x, n.Op), numeric(y, n.Op))
	}
	return plain(table.Boolean, s.compare(n.Op, x, y))
}

// operandsOf returns what a chain of one operator joins.
func operandsOf(n *syntax.Binary) []syntax.Node {
	if left, ok := n.X.(*syntax.Binary); ok && left.Op == n.Op {
		return append(operandsOf(left), n.Y)
	}
	return []syntax.Node{n.X, n.Y}
}

func mismatch(format string, args ...any) *diag.Error {
	return diag.SQLMismatch.Errorf(format, args...)
}

func (s *site) literal(n *syntax.Literal) *Expr {
	switch n.Kind {
	case syntax.Null:
		return plain(table.Null, nullOf[string]())
	case syntax.Boolean:
		return plain(table.Boolean, constant(n.Value == "true"))
	case syntax.Integer:
		if v, err := strconv.ParseInt(n.Value, 10, 64); err == nil && fits(v, table.Int) {
			return plain(table.Int, constant(v))
		} else if err == nil {
			return plain(table.BigInt, constant(v))
		}
		if d, err := parseDecimal(&Frame{}, n.Value); err == nil {
			return typed(table.DecimalOf(len(strings.TrimLeft(n.Value, "-0")), 0), constant(d))
		}
	case syntax.Fraction:
		if v, err := strconv.ParseFloat(n.Value, 64); err == nil {
			e := plain(table.Double, constant(v))
			if d, err := parseDecimal(&Frame{}, n.Value); err == nil {
				e.exact = &d
			}
			return e
		}
	case syntax.Text:
		if n.Type == "" {
			return plain(table.String, constant(n.Value))
		}
		e := s.convert(plain(table.String, constant(n.Value)), table.Of(castTargets[n.Type]))
		if _, ok := e.code.folded(); !ok {
			syntax.Refuse(n.Offset(), mismatch("%s is not a %s", quote(n.Value), e.Type).Fix("write it as in '%s'", examples[e.Type.Kind]))
		}
		return e
	}
	syntax.Refuse(n.Offset(), mismatch("this number is too large for any type"))
	return nil
}

// name binds a column, and then the fields and map keys after it.
func (s *site) name(n *syntax.Name) *Expr {
	parts := n.Parts
	column, t, found := s.scope.Find(parts[0].Text)
	if len(parts) > 1 && !t.Kind.Nested() {
		// The first part is a table, and as in SeaTunnel any name will do.
		if c, ct, ok := s.scope.Find(parts[1].Text); ok || s.scope.IsTable(parts[0].Text) {
			column, t, found, parts = c, ct, ok, parts[1:]
		}
	}
	if !found {
		syntax.Refuse(parts[0].Offset(), s.scope.Unknown(parts[0].Text))
	}
	s.inputs, s.varies = []int{column}, true
	e := typed(t, layoutOf(t).load(t, func(f *Frame, rows []int32) (arrow.Array, []int32) { return f.batch.Columns[column], rows }))
	e.Column = column
	for _, part := range parts[1:] {
		e = member(e, part)
	}
	return e
}

// member returns a field of a row or the value of a map's key. It is null if they are.
func member(of *Expr, name syntax.Part) *Expr {
	switch t := of.Type; {
	case t.Kind == table.Row:
		var names []string
		for i, field := range t.Fields {
			if names = append(names, field.Name); field.Name == name.Text {
				return unpacked(field.Type, map1(cells(of), func(_ *Frame, c cell) cell { return cell{table.Part(c.in, i), c.at} }))
			}
		}
		syntax.Refuse(name.Offset(), mismatch("there is no field %q", name.Text).Fix("the fields are %s", strings.Join(names, ", ")).Suggest(name.Text, names))
	case t.Kind == table.Map && t.Key.Kind == table.String:
		return unpacked(*t.Elem, try1(&site{}, cells(of), func(_ *Frame, c cell) (cell, error) {
			keys := table.Part(c.in, 0).(*array.String)
			for from, to := c.items(); to > from; to-- {
				if keys.Value(to-1) == name.Text {
					return cell{table.Part(c.in, 1), to - 1}, nil
				}
			}
			return c, errNull
		}))
	}
	syntax.Refuse(name.Offset(), mismatch("a value of type %s has no member %q", of.Type, name.Text).
		Fix("a dot goes after a row, or after a map whose keys are strings"))
	return nil
}

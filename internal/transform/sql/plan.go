package sql

import (
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform"
	"github.com/culvert-sync/culvert/internal/transform/sql/expr"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

// plan is a query fitted to one version of a table. Between the select list and the
// last view, rows travel in a working table that has a column for each slot.
type plan struct {
	query *syntax.Query
	in    *table.Table
	where *expr.Expr // nil if every row passes
	slots []slot
	views []view
	// shown lists the slots that come out, in order.
	shown []int
	// decides lists the input columns that decide which rows come out.
	decides      []int
	working, out *table.Table
}

// slot is an item of the select list, the element of a view, or an input column that
// only a view reads.
type slot struct {
	table.Column
	origin transform.Origin
	value  *expr.Expr // set for an item that is computed
}

// view makes a row for each element of an array.
type view struct {
	array *expr.Expr // of the working table
	outer bool
	slot  int
}

func newPlan(q *syntax.Query, in *table.Table) (*plan, error) {
	p := &plan{query: q, in: in}
	for _, item := range q.Items {
		if err := p.addItem(item); err != nil {
			return nil, err
		}
	}
	if q.Where != nil {
		var err error
		if p.where, err = expr.BindCondition(q.Where, inputScope{p}); err != nil {
			return nil, err
		}
		p.decides = p.where.Inputs
	}
	for _, v := range q.Views {
		if err := p.addView(v); err != nil {
			return nil, err
		}
	}
	p.working = &table.Table{ID: in.ID}
	for _, s := range p.slots {
		p.working.Columns = append(p.working.Columns, s.Column)
	}
	return p, nil
}

func (p *plan) add(s slot) int {
	p.slots = append(p.slots, s)
	return len(p.slots) - 1
}

// pass adds a slot that is an input column.
func (p *plan) pass(column int, name string) int {
	s := slot{Column: p.in.Columns[column], origin: transform.Same(column)}
	s.Name = name
	return p.add(s)
}

func (p *plan) addItem(item syntax.Item) error {
	if item.Expr == nil {
		for i, c := range p.in.Columns {
			p.shown = append(p.shown, p.pass(i, c.Name))
		}
		return nil
	}
	e, err := expr.Bind(item.Expr, inputScope{p})
	switch {
	case err != nil:
		return err
	case e.Column >= 0:
		p.shown = append(p.shown, p.pass(e.Column, item.Name()))
	default:
		column := table.Column{Name: syntax.Masked(item.Name()), Type: e.Type}
		p.shown = append(p.shown, p.add(slot{column, transform.Origin{From: e.Inputs, Total: !e.Fallible}, e}))
	}
	return nil
}

func (p *plan) addView(v syntax.View) error {
	array, err := expr.Bind(v.Expr, viewScope{inputScope{p}})
	if err != nil {
		return err
	}
	if array.Type.Kind != table.Array {
		problem := diag.SQLMismatch.Errorf("EXPLODE takes an array, but this is of type %s", array.Type).Fix("SPLIT and ARRAY make arrays")
		return &syntax.Mistake{Offset: v.Expr.Offset(), Problem: problem}
	}
	var from []int
	for _, i := range array.Inputs {
		from = union(from, p.slots[i].origin.From)
	}
	p.decides = union(p.decides, from)
	element := p.add(slot{Column: table.Column{Name: v.Alias, Type: *array.Type.Elem}, origin: transform.Origin{From: from}})
	p.views = append(p.views, view{array: array, outer: v.Outer, slot: element})
	if place := p.placeOf(v.Alias); place >= 0 {
		p.shown[place] = element
	} else {
		p.shown = append(p.shown, element)
	}
	return nil
}

func union(a, b []int) []int {
	all := slices.Concat(a, b)
	slices.Sort(all)
	return slices.Compact(all)
}

// placeOf finds a name among the columns that come out so far, or returns -1.
func (p *plan) placeOf(name string) int {
	return slices.IndexFunc(p.shown, func(i int) bool { return p.slots[i].Name == name })
}

func (p *plan) binding() *transform.Binding {
	columns, origins := make([]table.Column, len(p.shown)), make([]transform.Origin, len(p.shown))
	for place, i := range p.shown {
		columns[place], origins[place] = p.slots[i].Column, p.slots[i].origin
	}
	b := transform.Project(p.in, columns, origins)
	if p.views != nil {
		// The rows of one array share their key, and a sink that went by it would keep only one.
		b.Out.PrimaryKey = nil
		b.Out.Constraints = slices.DeleteFunc(b.Out.Constraints, func(k table.Key) bool { return k.Kind == table.UniqueKey })
	}
	for i, s := range p.slots {
		if !s.origin.Total && !slices.Contains(p.shown, i) {
			b.Checks = union(b.Checks, s.origin.From)
		}
	}
	p.out, b.Decides, b.Open = b.Out, p.decides, p.open
	return b
}

// inputScope is what the select list and WHERE see: the input's columns.
type inputScope struct{ *plan }

func (s inputScope) Find(name string) (int, table.Type, bool) {
	if i := s.in.Index(name); i >= 0 {
		return i, s.in.Columns[i].Type, true
	}
	return 0, table.Type{}, false
}

func (s inputScope) IsTable(name string) bool { return name == s.query.Table }

func (s inputScope) Unknown(name string) *diag.Error {
	problem := diag.SQLMismatch.Errorf("the table %s has no column %s", s.in.ID, name)
	switch {
	case strings.HasPrefix(name, `"`):
		return problem.Fix("text goes in single quotes, and a name in backticks")
	case slices.ContainsFunc(s.query.Views, func(v syntax.View) bool { return v.Alias == name }):
		return problem.Fix("a view comes after the select list and WHERE, and adds its column by itself; use it in a second Sql transform")
	case diag.Nearest(name, s.in.Names()) == "" && s.placeOf(name) >= 0:
		return problem.Fix("an alias is known only to a view, or to a second Sql transform; repeat its expression")
	}
	return problem.Fix("its columns are %q", s.in.Names()).Suggest(name, s.in.Names())
}

// viewScope is what a view sees: the columns that come out so far, and else the input's.
type viewScope struct{ inputScope }

func (s viewScope) Find(name string) (int, table.Type, bool) {
	if place := s.placeOf(name); place >= 0 {
		return s.shown[place], s.slots[s.shown[place]].Type, true
	}
	column, t, ok := s.inputScope.Find(name)
	if ok {
		column = s.pass(column, name)
	}
	return column, t, ok
}

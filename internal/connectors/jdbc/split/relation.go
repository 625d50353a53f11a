// Package split cuts the rows of a table or query into ranges of a key, which
// together hold each row once.
//
// Only the database orders values. A bound is the text that it gave, and goes back
// to it as a parameter. Nulls count as lower than every value, and no bound holds one.
package split

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Querier is the part of a [dialect.Conn] that cutting needs.
type Querier interface {
	Values(ctx context.Context, q dialect.Query, columns []table.Column) ([][]*string, error)
}

// Relation is a set of rows.
type Relation struct {
	Syntax dialect.Syntax
	// From is a table, or a subquery with an alias.
	From    string
	Columns []table.Column
	Where   Condition
}

// And returns those of the rows that also meet c.
func (r Relation) And(c Condition) Relation {
	r.Where = All(r.Where, c)
	return r
}

// Select returns the statement that reads the rows.
func (r Relation) Select() dialect.Query { return r.query(r.list(r.Columns), "") }

// Count counts the rows, and stops at limit unless that is 0.
func (r Relation) Count(ctx context.Context, db Querier, limit int64) (int64, error) {
	q := r.query("COUNT(*)", "")
	if limit > 0 {
		q = r.query("1 AS one", fmt.Sprint(" LIMIT ", limit))
		q.SQL = "SELECT COUNT(*) FROM (" + q.SQL + ") counted"
	}
	rows, err := db.Values(ctx, q, []table.Column{{Name: "count", Type: table.Of(table.BigInt)}})
	if err != nil {
		return 0, err
	}
	if len(rows) != 1 || rows[0][0] == nil {
		return 0, diag.StatementFailed.Errorf("the database gave no count of the rows")
	}
	return strconv.ParseInt(*rows[0][0], 10, 64)
}

// Above reports whether a value of a key sorts after a bound, though no row need have it.
// The empty half of the union lends the value the types and collations of the columns.
func (r Relation) Above(ctx context.Context, db Querier, key []table.Column, value, bound []Value) (bool, error) {
	s := &statement{syntax: r.Syntax}
	cells := make([]string, len(key))
	for i := range key {
		s.params = append(s.params, dialect.Param{Text: string(value[i]), Of: &key[i]})
		cells[i] = r.Syntax.Bound(i+1, key[i])
	}
	fmt.Fprintf(&s.sql, "SELECT 1 AS one FROM (SELECT %s FROM %s WHERE 1 = 0 UNION ALL SELECT %s) probe WHERE ", r.list(key), r.From, strings.Join(cells, ", "))
	after(key, bound)(s)
	rows, err := db.Values(ctx, dialect.Query{SQL: s.sql.String(), Params: s.params}, []table.Column{{Name: "one", Type: table.Of(table.BigInt)}})
	return len(rows) > 0, err
}

// Lowest returns the lowest value of a column, or nil if it has none.
func (r Relation) Lowest(ctx context.Context, db Querier, c table.Column) (*Value, error) {
	return r.edge(ctx, db, c, "")
}

// Highest returns the highest value of a column, or nil if it has none.
func (r Relation) Highest(ctx context.Context, db Querier, c table.Column) (*Value, error) {
	return r.edge(ctx, db, c, " DESC")
}

// edge sorts, because MIN and MAX do not take every type that has an order.
func (r Relation) edge(ctx context.Context, db Querier, c table.Column, direction string) (*Value, error) {
	rows, err := r.ordered(ctx, db, []table.Column{c}, direction+" LIMIT 1")
	if len(rows) == 0 {
		return nil, err
	}
	return &rows[0][0], nil
}

// ordered returns values of the key in order, without those that hold a null.
func (r Relation) ordered(ctx context.Context, db Querier, key []table.Column, tail string) ([][]Value, error) {
	for _, c := range key {
		r = r.And(Test(c, "IS NOT NULL"))
	}
	list := r.list(key)
	rows, err := db.Values(ctx, r.query(list, " ORDER BY "+list+tail), key)
	if err != nil {
		return nil, err
	}
	values := make([][]Value, len(rows))
	for i, row := range rows {
		for j, cell := range row {
			if cell == nil {
				return nil, diag.BadValue.Errorf("the column %q holds a value that cannot be a bound", key[j].Name)
			}
			values[i] = append(values[i], Value(*cell))
		}
	}
	return values, nil
}

// columns finds the named columns, and reports whether there are all of them.
func (r Relation) columns(names []string) ([]table.Column, bool) {
	found := make([]table.Column, len(names))
	for i, name := range names {
		at := slices.IndexFunc(r.Columns, func(c table.Column) bool { return c.Name == name })
		if at < 0 {
			return nil, false
		}
		found[i] = r.Columns[at]
	}
	return found, true
}

func (r Relation) list(columns []table.Column) string {
	names := make([]string, len(columns))
	for i, c := range columns {
		names[i] = r.Syntax.Quote(c.Name)
	}
	return strings.Join(names, ", ")
}

func (r Relation) query(list, tail string) dialect.Query {
	s := &statement{syntax: r.Syntax}
	s.sql.WriteString("SELECT " + list + " FROM " + r.From)
	if r.Where != nil {
		s.sql.WriteString(" WHERE ")
		r.Where(s)
	}
	return dialect.Query{SQL: s.sql.String() + tail, Params: s.params}
}

// KindOf returns the kind of a column's values in its database, even if they
// travel as text.
func KindOf(c table.Column) table.Kind {
	if c.Nominal != nil {
		return c.Nominal.Kind
	}
	return c.Type.Kind
}

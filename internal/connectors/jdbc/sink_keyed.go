package jdbc

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/table"
)

func (l *load) delete(ctx context.Context, b *table.Batch) error {
	return l.session.conn.Delete(ctx, b.Select(b.Table.Select(l.binding.keys), l.binding.keys))
}

// update sets the cells that rows give, with one statement for each set of columns.
// A row that is not there stays away, since its other cells are unknown.
func (l *load) update(ctx context.Context, b *table.Batch) error {
	groups, given := map[string][]int{}, make([]byte, len(b.Columns))
	var order []string
	for row := range b.Rows {
		for i := range given {
			if given[i] = 1; b.IsUnchanged(i, row) || slices.Contains(l.binding.keys, i) {
				given[i] = 0
			}
		}
		if groups[string(given)] == nil {
			order = append(order, string(given))
		}
		groups[string(given)] = append(groups[string(given)], row)
	}
	for _, group := range order {
		var columns []int
		for i := range len(group) {
			if group[i] == 1 {
				columns = append(columns, i)
			}
		}
		if columns == nil {
			continue
		}
		rows, s := pick(b, groups[group]), newRowStatement(l.writer.server)
		sql := fmt.Sprintf("UPDATE %s SET %s WHERE %s", s.Table(b.Table.ID), s.equal(rows, columns, ", "), s.equal(rows, l.binding.keys, " AND "))
		if err := l.session.conn.Each(ctx, sql, s.params); err != nil {
			return err
		}
	}
	return l.warnOfAbsent(ctx, b)
}

// warnOfAbsent says once that an update found no row. It can tell for keys of whole
// numbers and text.
func (l *load) warnOfAbsent(ctx context.Context, b *table.Batch) error {
	const rowsPerQuery = 100
	server, keys := l.writer.server, l.binding.keys
	unspellable := func(i int) bool {
		c := b.Table.Columns[i]
		return !server.Orderable(c) || c.Type.Kind != table.String && (c.Type.Kind < table.TinyInt || c.Type.Kind > table.BigInt)
	}
	if !l.evolves || slices.ContainsFunc(keys, unspellable) {
		return nil
	}
	for from := 0; from < b.Rows && !l.missed; from += rowsPerQuery {
		var q dialect.Query
		var rows []string
		for row := from; row < min(from+rowsPerQuery, b.Rows); row++ {
			var equal []string
			for _, i := range keys {
				c := &b.Table.Columns[i]
				q.Params = append(q.Params, dialect.Param{Text: string(cast.NewFormatter(c.Type)(nil, b.Columns[i], row)), Of: c})
				equal = append(equal, server.Quote(c.Name)+" = "+server.Bound(len(q.Params), *c))
			}
			rows = append(rows, strings.Join(equal, " AND "))
		}
		q.SQL = "SELECT 1 FROM " + server.Table(b.Table.ID) + " WHERE " + strings.Join(rows, " OR ")
		found, err := l.session.conn.Values(ctx, q, []table.Column{{Name: "one", Type: table.Of(table.Int)}})
		if err != nil {
			return err
		}
		if l.missed = len(found) < len(rows); l.missed {
			diag.Log(l.writer.log, diag.ChangeSkipped.Warnf("%s lacks a row that was updated in %s, so that update was skipped", l.name(), l.from.ID).
				Fix("that is harmless if the row was deleted during the snapshot; otherwise resume the job with --resnapshot %s", l.from.ID))
		}
	}
	return nil
}

// move gives a row its new key. If a newer snapshot has put it there already, that
// one stays. A collation may take the two keys for one.
func (l *load) move(ctx context.Context, before, after int) error {
	from, to := l.converted.Slice(before, before+1), l.converted.Slice(after, after+1)
	s, name := newRowStatement(l.writer.server), l.writer.server.Table(to.Table.ID)
	is := func(b *table.Batch) string { return s.equal(b, l.binding.keys, " AND ") }
	// MySQL reads the table that it updates only through a derived one.
	sql := fmt.Sprintf("UPDATE %s SET %s WHERE %s AND NOT EXISTS (SELECT 1 FROM (SELECT 1 AS one FROM %[1]s WHERE %[4]s AND NOT (%[5]s) LIMIT 1) taken)",
		name, s.equal(to, l.binding.keys, ", "), is(from), is(to), is(from))
	if err := l.session.conn.Each(ctx, sql, s.params); err != nil {
		return err
	}
	s = newRowStatement(l.writer.server)
	sql = fmt.Sprintf("DELETE FROM %s WHERE %s AND NOT (%s)", name, is(from), is(to))
	return l.session.conn.Each(ctx, sql, s.params)
}

// rowStatement gathers the parameters of a statement that runs once for each row.
type rowStatement struct {
	dialect.Syntax
	params *table.Batch
}

func newRowStatement(syntax dialect.Syntax) *rowStatement {
	return &rowStatement{syntax, &table.Batch{Table: &table.Table{}}}
}

// equal spells "column = parameter" for some columns of b, and takes their values.
func (s *rowStatement) equal(b *table.Batch, columns []int, between string) string {
	p, parts := s.params, make([]string, len(columns))
	p.Table.ID, p.Table.Catalog, p.Rows = b.Table.ID, b.Table.Catalog, b.Rows
	for n, i := range columns {
		p.Table.Columns, p.Columns = append(p.Table.Columns, b.Table.Columns[i]), append(p.Columns, b.Columns[i])
		parts[n] = s.Quote(b.Table.Columns[i].Name) + " = " + s.Param(len(p.Columns))
	}
	return strings.Join(parts, between)
}

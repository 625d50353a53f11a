package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/stored"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// debt is a kind of work that a table can be owed. It is noted in a row of the marker
// table beside that table, where any later job will look.
type debt string

// keysDebt is that of a table that was created bare and has not been completed,
// by this job or by one that failed before it.
const keysDebt debt = "keys"

// swapDebt is that of a table that was loaded aside and has not been swapped in.
func swapDebt(job connector.Job) debt { return debt("swap/" + job.Origin().Incarnation) }

// debtsPerStatement keeps a statement within every database's limits.
const debtsPerStatement = 500

// debtors are tables whose debts of one kind are in one marker table.
type debtors struct {
	markers
	debt  debt
	names []table.ID
}

// debtors groups tables for as few statements as will do.
func (m markers) debtors(d debt, names []table.ID) (groups []*debtors) {
	filling := map[table.ID]*debtors{}
	for _, name := range names {
		home := m.beside(name)
		g := filling[home.name]
		if g == nil || len(g.names) == debtsPerStatement {
			g = &debtors{markers: home, debt: d}
			groups, filling[home.name] = append(groups, g), g
		}
		g.names = append(g.names, name)
	}
	return groups
}

// condition selects their rows.
func (g *debtors) condition() string {
	lanes := make([]string, len(g.names))
	for i, name := range g.names {
		lanes[i] = digestOf(name)
	}
	return fmt.Sprintf("job = '%s' AND lane IN ('%s')", g.debt, strings.Join(lanes, "', '"))
}

// noted returns those of the tables that have a row. A user who may not look has noted none.
func (g *debtors) noted(ctx context.Context) ([]table.ID, error) {
	var rows [][]*string
	exists, err := g.exists(ctx)
	if err == nil && exists {
		rows, err = g.conn.Values(ctx, dialect.Query{SQL: "SELECT lane, version FROM " + g.quoted + " WHERE " + g.condition()},
			[]table.Column{{Name: "lane", Type: table.Of(table.String)}, {Name: "version", Type: table.Of(table.BigInt)}})
	}
	if err != nil && diag.From(err, nil).Code != diag.AccessDenied {
		return nil, err
	}
	found := map[string]bool{}
	for _, row := range rows {
		if row[0] == nil || row[1] == nil {
			continue
		}
		version, _ := strconv.Atoi(*row[1])
		if err := stored.CheckVersion("marker", version, markerVersion); err != nil {
			return nil, err
		}
		found[*row[0]] = true
	}
	return slices.DeleteFunc(slices.Clone(g.names), func(name table.ID) bool { return !found[digestOf(name)] }), nil
}

// owed returns those of the tables for which a debt is noted.
func (m markers) owed(ctx context.Context, d debt, names ...table.ID) (map[table.ID]bool, error) {
	owed := map[table.ID]bool{}
	for _, g := range m.debtors(d, names) {
		noted, err := g.noted(ctx)
		if err != nil {
			return nil, err
		}
		for _, name := range noted {
			owed[name] = true
		}
	}
	return owed, nil
}

// owe notes debts, and returns the tables for which the user has the right to.
func (m markers) owe(ctx context.Context, d debt, names ...table.ID) (map[table.ID]bool, error) {
	owed := map[table.ID]bool{}
	for _, g := range m.debtors(d, names) {
		if err := g.provide(ctx); diag.IsTransient(err) || ctx.Err() != nil {
			return nil, cmp.Or(err, ctx.Err())
		} else if err != nil {
			continue
		}
		rows := make([]markerRow, len(g.names))
		for i, name := range g.names {
			rows[i], owed[name] = markerRow{string(d), digestOf(name)}, true
		}
		if err := m.clear(ctx, d, g.names...); err != nil {
			return nil, err
		}
		if err := g.insert(ctx, connector.Epoch{}, rows...); err != nil {
			return nil, err
		}
	}
	return owed, nil
}

// clear forgets those of the debts that are noted.
func (m markers) clear(ctx context.Context, d debt, names ...table.ID) (err error) {
	for _, g := range m.debtors(d, names) {
		if g.names, err = g.noted(ctx); len(g.names) > 0 {
			_, err = g.exec(ctx, "DELETE FROM %s WHERE %s", g.condition())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// payKeys builds the keys that any of the tables are owed.
func (m markers) payKeys(ctx context.Context, shapes []*table.Table) error {
	owed, err := m.owed(ctx, keysDebt, dialect.IDs(shapes)...)
	if err != nil || len(owed) == 0 {
		return err
	}
	var due []*table.Table
	for _, shape := range shapes {
		if owed[shape.ID] { // once, however many share it
			due, owed[shape.ID] = append(due, shape), false
		}
	}
	if err := m.conn.Complete(ctx, due...); err != nil {
		return err
	}
	return m.clear(ctx, keysDebt, dialect.IDs(due)...)
}

// standing is a target as it is.
type standing struct {
	*dialect.Description // nil if there is no such table
	// bare is set if its keys are owed.
	bare bool
}

// survey looks at tables together. There is no connection if their database does not exist.
func (m markers) survey(ctx context.Context, names []table.ID) ([]standing, error) {
	described, err := dialect.DescribeAll(ctx, m.conn, names)
	if err != nil {
		return nil, err
	}
	var present []table.ID
	for i, d := range described {
		if d != nil {
			present = append(present, names[i])
		}
	}
	owed, err := m.owed(ctx, keysDebt, present...)
	all := make([]standing, len(names))
	for i, d := range described {
		all[i] = standing{d, owed[names[i]]}
	}
	return all, err
}

package jdbc

import (
	"context"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Initialize implements [connector.Initializer]: it runs the save modes, once for
// each target however many tables share it.
func (s *sink) Initialize(ctx context.Context, job connector.Job, tables []*table.Table) error {
	fresh, taken := map[*target]bool{}, map[table.ID]bool{}
	for _, from := range tables {
		fresh[s.byID[from.ID]] = true
	}
	for _, t := range s.targets {
		taken[t.name()] = taken[t.name()] || !fresh[t]
	}
	provided := map[table.ID]bool{}
	for _, t := range s.targets {
		fresh[t] = !taken[t.name()] && t.method != executing
		taken[t.name()] = true
		if home := (table.ID{Database: t.name().Database, Schema: t.name().Schema}); fresh[t] && t.config.creates() && !provided[home] {
			provided[home] = true
			if err := s.server.Provide(ctx, t.name()); err != nil {
				return err
			}
		}
	}
	return s.eachScope(ctx, func(ctx context.Context, sc *scope, conn dialect.Conn) error {
		if conn == nil {
			return s.absent(sc.targets[0].name())
		}
		up := &setup{sink: s, job: job, conn: conn, markers: s.markers(sc, conn)}
		targets := slices.DeleteFunc(sc.tabled(), func(t *target) bool { return !fresh[t] })
		all, err := up.markers.survey(ctx, namesOf(targets))
		if err != nil {
			return err
		}
		for i, t := range targets {
			if err := up.decide(ctx, t, all[i]); err != nil {
				return err
			}
		}
		return up.apply(ctx)
	})
}

// setup decides what all of a scope's tables need before it changes any.
type setup struct {
	*sink
	job     connector.Job
	conn    dialect.Conn
	markers markers

	drop, truncate []table.ID
	// Of the tables to create, the bare ones get their keys after the load.
	keyed, bare []*table.Table
	aside       []table.ID
	complete    []*table.Table
	custom      []string
}

func (up *setup) decide(ctx context.Context, t *target, existing standing) (err error) {
	c, shape, exists := t.config, t.shape, existing.Description != nil
	switch {
	case !exists && !c.creates():
		return up.absent(t.name())
	case c.dataMode == customData:
		up.custom = append(up.custom, c.customSQL)
	}
	if exists && c.schemaMode != recreate {
		if shape, err = up.keep(ctx, t, existing); err != nil || !c.loadAside {
			return err
		}
	}
	load := *shape
	load.ID = t.loadName(up.job)
	if exists || c.loadAside {
		up.drop = append(up.drop, load.ID)
	}
	if c.loadAside {
		up.aside = append(up.aside, load.ID)
	}
	if t.distinct && shape == t.shape && (shape.PrimaryKey != nil || len(shape.Constraints) > 0) {
		up.bare = append(up.bare, &load)
	} else {
		up.keyed = append(up.keyed, &load)
	}
	return up.conn.CheckCreate(ctx, &load)
}

// keep decides about a table that stays, and returns its written part.
func (up *setup) keep(ctx context.Context, t *target, existing standing) (*table.Table, error) {
	written := t.shape
	if b, err := bind(t, existing.Description, up.conn); err == nil {
		written = existing.Select(b.places)
	} else if !t.evolves || t.config.loadAside { // or the log may start before the columns changed
		return nil, err
	}
	if existing.bare { // a job that failed left it so
		up.complete, written = append(up.complete, t.shape), t.shape
	}
	if t.config.dataMode == dropData && !t.config.loadAside {
		up.truncate = append(up.truncate, t.name())
	}
	return written, up.requireEmpty(ctx, up.conn, t)
}

// requireEmpty applies ERROR_WHEN_DATA_EXISTS to a table that exists.
func (s *sink) requireEmpty(ctx context.Context, conn dialect.Conn, t *target) error {
	if t.config.dataMode != failIfData {
		return nil
	}
	filled, err := anyRow(ctx, conn, s.server.Table(t.name()))
	if err == nil && filled {
		err = diag.TargetNotEmpty.Errorf("%s holds rows", t.name()).Fix("empty it, or change data_save_mode")
	}
	return err
}

func (up *setup) apply(ctx context.Context) error {
	// Whoever opens a writer warns of markers that cannot be had.
	switch marked := up.markers.provide(ctx); {
	case diag.IsTransient(marked):
		return marked
	case marked != nil && up.traits.Strict:
		return up.unmarked(marked)
	}
	if len(up.drop) > 0 {
		if err := up.conn.Drop(ctx, up.drop); err != nil {
			return err
		}
	}
	if len(up.truncate) > 0 {
		if err := up.conn.Truncate(ctx, up.truncate); err != nil {
			return err
		}
	}
	if err := up.adopt(ctx); err != nil {
		return err
	}
	if err := up.create(ctx); err != nil {
		return err
	}
	for _, sql := range up.custom {
		if _, err := up.conn.Exec(ctx, dialect.Query{SQL: sql}); err != nil {
			return err
		}
	}
	return nil
}

// adopt builds the keys that another job left owing. Only that job may remove
// rows to do so: by now the table could be one that someone has made anew.
func (up *setup) adopt(ctx context.Context) error {
	for _, shape := range up.complete {
		if key := shape.PrimaryKey.Names(); key != nil {
			for i, name := range key {
				key[i] = up.server.Quote(name)
			}
			repeated, err := anyRow(ctx, up.conn, up.server.Table(shape.ID)+" GROUP BY "+strings.Join(key, ", ")+" HAVING count(*) > 1")
			if err == nil && repeated {
				err = diag.TableMismatch.Errorf("an unfinished job left %s without its key, and some of its rows share one", shape.ID).
					Fix("resume or discard that job, or clear the table with data_save_mode = %s", dropData)
			}
			if err != nil {
				return err
			}
		}
		up.log.Info("building the keys that an unfinished job left out", "table", shape.ID)
	}
	return up.markers.payKeys(ctx, up.complete)
}

// create makes the tables. Debts are noted first, so that no crash leaves one unnoted.
func (up *setup) create(ctx context.Context) error {
	if len(up.keyed)+len(up.bare) == 0 {
		return nil
	}
	if err := up.markers.clear(ctx, keysDebt, dialect.IDs(up.keyed)...); err != nil {
		return err
	}
	owed, err := up.markers.owe(ctx, keysDebt, dialect.IDs(up.bare)...)
	if err == nil {
		_, err = up.markers.owe(ctx, swapDebt(up.job), up.aside...)
	}
	if err != nil {
		return err
	}
	keyed, bare := up.keyed, []*table.Table(nil)
	for _, shape := range up.bare {
		if owed[shape.ID] {
			bare = append(bare, shape)
		} else {
			keyed = append(keyed, shape)
		}
	}
	if err := up.conn.Create(ctx, true, bare...); err != nil {
		return err
	}
	if err := up.conn.Create(ctx, false, keyed...); err != nil {
		return err
	}
	return up.warnOfLostTypes(ctx, append(keyed, bare...))
}

// warnOfLostTypes tells of columns that became text because the target lacks their type.
func (up *setup) warnOfLostTypes(ctx context.Context, shapes []*table.Table) error {
	special := func(c table.Column) bool {
		return c.Type.Kind == table.String && c.Native != "" && c.SinkType == "" && !strings.HasPrefix(strings.ToLower(c.Native), "text")
	}
	shapes = slices.DeleteFunc(shapes, func(t *table.Table) bool { return t.Catalog != up.catalog || !slices.ContainsFunc(t.Columns, special) })
	made, err := dialect.DescribeAll(ctx, up.conn, dialect.IDs(shapes))
	for n, d := range made {
		if d == nil {
			return up.absent(shapes[n].ID)
		}
		for i, column := range shapes[n].Columns {
			if got := d.Columns[i].Native; special(column) && strings.HasPrefix(got, "text") {
				diag.Log(up.log, diag.TableMismatch.Warnf("the target has no type %s, so the column %q of %s is %s", column.Native, column.Name, shapes[n].ID, got).
					Fix("to keep the type, create it in the target first"))
			}
		}
	}
	return err
}

// anyRow reports whether a SELECT from what follows FROM gives a row.
func anyRow(ctx context.Context, conn dialect.Conn, from string) (bool, error) {
	rows, err := conn.Values(ctx, dialect.Query{SQL: "SELECT 1 FROM " + from + " LIMIT 1"}, []table.Column{{Name: "one", Type: table.Of(table.Int)}})
	return len(rows) > 0, err
}

func (s *sink) unmarked(cause error) *diag.Error {
	return s.weak("it cannot use the table " + markerTable + ": " + cause.Error()).Fix("let the user create that table, or GRANT SELECT, INSERT, UPDATE, DELETE on it")
}

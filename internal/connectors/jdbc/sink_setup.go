package jdbc

import (
	"context"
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
		for _, t := range sc.targets {
			if fresh[t] {
				if err := up.decide(ctx, t); err != nil {
					return err
				}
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
	create         []creation
	complete       []*table.Table
	custom         []string
}

type creation struct {
	shape *table.Table
	bare  bool
	aside bool
}

func (up *setup) decide(ctx context.Context, t *target) error {
	c, shape := t.config, t.shape
	existing, err := up.conn.Describe(ctx, t.name())
	switch {
	case err != nil:
		return err
	case existing == nil && !c.creates():
		return up.absent(t.name())
	case c.dataMode == customData:
		up.custom = append(up.custom, c.customSQL)
	}
	if kept := existing != nil && c.schemaMode != recreate; kept {
		if shape, err = up.keep(ctx, t, existing); err != nil || !c.loadAside {
			return err
		}
	}
	load := *shape
	load.ID = t.loadName(up.job)
	if existing != nil || c.loadAside {
		up.drop = append(up.drop, load.ID)
	}
	up.create = append(up.create, creation{&load, t.distinct && shape == t.shape, c.loadAside})
	return up.conn.CheckCreate(ctx, &load)
}

// keep decides about a table that stays, and returns its written part.
func (up *setup) keep(ctx context.Context, t *target, existing *dialect.Description) (*table.Table, error) {
	written := t.shape
	if b, err := bind(t, existing, up.conn); err == nil {
		written = existing.Select(b.places)
	} else if !t.evolves || t.config.loadAside { // or the log may start before the columns changed
		return nil, err
	}
	switch owed, err := up.markers.owes(ctx, keysDebt(t.name())); {
	case err != nil:
		return nil, err
	case owed: // by a job that failed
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
	for _, shape := range up.complete {
		if err := up.adopt(ctx, shape); err != nil {
			return err
		}
	}
	for _, c := range up.create {
		if err := up.make(ctx, c); err != nil {
			return err
		}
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
func (up *setup) adopt(ctx context.Context, shape *table.Table) error {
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
	return up.markers.payKeys(ctx, shape)
}

// make creates a table. Debts are noted first, so that no crash leaves one unnoted.
func (up *setup) make(ctx context.Context, c creation) (err error) {
	name := c.shape.ID
	if c.bare = c.bare && (c.shape.PrimaryKey != nil || len(c.shape.Constraints) > 0); c.bare {
		c.bare, err = up.markers.owe(ctx, keysDebt(name))
	} else {
		err = up.markers.clear(ctx, keysDebt(name))
	}
	if err == nil && c.aside {
		_, err = up.markers.owe(ctx, swapDebt(up.job, name))
	}
	if err == nil {
		err = up.conn.Create(ctx, c.shape, c.bare)
	}
	if err != nil {
		return err
	}
	made, err := up.describe(ctx, up.conn, name)
	if err != nil || made.Catalog != c.shape.Catalog {
		return err
	}
	for i, column := range c.shape.Columns {
		if got := made.Columns[i].Native; column.Type.Kind == table.String && strings.HasPrefix(got, "text") && !strings.HasPrefix(strings.ToLower(column.Native), "text") && column.Native != "" && column.SinkType == "" {
			diag.Log(up.log, diag.TableMismatch.Warnf("the target has no type %s, so the column %q of %s is %s", column.Native, column.Name, name, got).
				Fix("to keep the type, create it in the target first"))
		}
	}
	return nil
}

// anyRow reports whether a SELECT from what follows FROM gives a row.
func anyRow(ctx context.Context, conn dialect.Conn, from string) (bool, error) {
	rows, err := conn.Values(ctx, dialect.Query{SQL: "SELECT 1 FROM " + from + " LIMIT 1"}, []table.Column{{Name: "one", Type: table.Of(table.Int)}})
	return len(rows) > 0, err
}

func (s *sink) unmarked(cause error) *diag.Error {
	return s.weak("it cannot use the table " + markerTable + ": " + cause.Error()).Fix("let the user create that table, or GRANT SELECT, INSERT, UPDATE, DELETE on it")
}

// payKeys builds the keys that a table is owed, if any.
func (m markers) payKeys(ctx context.Context, shape *table.Table) error {
	owed, err := m.owes(ctx, keysDebt(shape.ID))
	if err != nil || !owed {
		return err
	}
	if err := m.conn.Complete(ctx, shape); err != nil {
		return err
	}
	return m.clear(ctx, keysDebt(shape.ID))
}

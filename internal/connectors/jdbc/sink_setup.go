package jdbc

import (
	"context"
	"slices"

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
	up.create = append(up.create, creation{&load, t.distinct && shape == t.shape})
	return up.conn.CheckCreate(ctx, &load)
}

// keep decides about a table that stays, and returns its written part.
func (up *setup) keep(ctx context.Context, t *target, existing *dialect.Description) (*table.Table, error) {
	b, err := bind(t, existing, up.conn)
	if err != nil {
		return nil, err
	}
	written := existing.Select(b.places)
	switch owed, err := up.markers.keysOwed(ctx, t.name()); {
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
	anyRow := dialect.Query{SQL: "SELECT 1 FROM " + s.server.Table(t.name()) + " LIMIT 1"}
	rows, err := conn.Values(ctx, anyRow, []table.Column{{Name: "one", Type: table.Of(table.Int)}})
	if err == nil && len(rows) > 0 {
		err = diag.TargetNotEmpty.Errorf("%s holds rows", t.name()).Fix("empty it, or change data_save_mode")
	}
	return err
}

func (up *setup) apply(ctx context.Context) error {
	// Whoever opens a writer warns of markers that cannot be had.
	marked := up.markers.provide(ctx)
	switch {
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
		if err := up.markers.payKeys(ctx, shape); err != nil {
			return err
		}
	}
	for _, c := range up.create {
		// The debt is noted first, so that no crash leaves a bare table unnoted.
		if c.bare = c.bare && marked == nil && (c.shape.PrimaryKey != nil || len(c.shape.Constraints) > 0); marked == nil {
			if err := up.markers.setKeysOwed(ctx, c.shape.ID, c.bare); err != nil {
				return err
			}
		}
		if err := up.conn.Create(ctx, c.shape, c.bare); err != nil {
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

func (s *sink) unmarked(cause error) *diag.Error {
	return s.weak("it cannot use the table " + markerTable + ": " + cause.Error()).Fix("let the user create or write that table")
}

// payKeys builds the keys that a table is owed, if any.
func (m markers) payKeys(ctx context.Context, shape *table.Table) error {
	owed, err := m.keysOwed(ctx, shape.ID)
	if err != nil || !owed {
		return err
	}
	if err := m.conn.Complete(ctx, shape); err != nil {
		return err
	}
	return m.setKeysOwed(ctx, shape.ID, false)
}

// Finish implements [connector.Finisher]: it deletes the job's markers, which
// also fences any lane that is left, builds the keys that are owed, and swaps in
// the tables that were loaded aside.
func (s *sink) Finish(ctx context.Context, job connector.Job, complete bool) error {
	return s.eachScope(ctx, func(ctx context.Context, sc *scope, conn dialect.Conn) error {
		if conn == nil {
			return nil
		}
		m := s.markers(sc, conn)
		marked, err := m.exists(ctx)
		if marked {
			_, err = m.exec(ctx, "DELETE FROM %s WHERE job = '%s'", jobKey(job, s.index))
		}
		if err != nil && diag.From(err, nil).Code != diag.AccessDenied {
			return err
		}
		end := &ending{job: job, markers: m, marked: marked && err == nil, complete: complete}
		for _, t := range sc.targets {
			if err := end.table(ctx, t); err != nil {
				return err
			}
		}
		if len(end.reloads) == 0 {
			return nil
		}
		return conn.Swap(ctx, end.reloads)
	})
}

// ending is the Finish of one scope.
type ending struct {
	job              connector.Job
	markers          markers
	marked, complete bool
	reloads          []dialect.Reload
}

func (e *ending) table(ctx context.Context, t *target) error {
	conn, load := e.markers.conn, *t.shape
	load.ID = t.loadName(e.job)
	switch {
	case t.method == executing:
		return nil
	case !t.config.loadAside:
		return e.markers.payKeys(ctx, &load)
	case !e.complete:
		if err := conn.Drop(ctx, []table.ID{load.ID}); err != nil || !e.marked {
			return err
		}
		return e.markers.setKeysOwed(ctx, load.ID, false)
	case slices.ContainsFunc(e.reloads, func(r dialect.Reload) bool { return r.Aside == load.ID }):
		return nil
	}
	aside, err := conn.Describe(ctx, load.ID)
	if err != nil || aside == nil { // swapped before a crash
		return err
	}
	if err := e.markers.payKeys(ctx, &load); err != nil {
		return err
	}
	existing, err := conn.Describe(ctx, t.name())
	reload := dialect.Reload{Target: t.name(), Aside: load.ID}
	if existing != nil && t.config.schemaMode != recreate {
		reload.Columns = aside.Names()
	}
	e.reloads = append(e.reloads, reload)
	return err
}

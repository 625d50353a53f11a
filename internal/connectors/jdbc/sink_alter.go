package jdbc

import (
	"context"
	"fmt"
	"hash/fnv"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Change implements [connector.Changer]. It works from the table as it is, in a fenced
// transaction of its own, so that a repeat finds nothing left to do.
func (w *writer) Change(ctx context.Context, c *table.Change) error {
	planned := w.byID[c.After.ID]
	truncates := c.Truncates()
	switch {
	case planned == nil:
		return diag.SchemaChangeRefused.Errorf("%s became %s, which the sink was not planned for", c.Before.ID, c.After.ID)
	case truncates && (planned.keepsLog() || planned.method == executing && c.Afresh):
		diag.Log(w.log, diag.ChangeSkipped.Warnf("%s was truncated or is read afresh, and %s keeps the rows that were written before", c.Before.ID, planned.name()))
		rest := *c
		if rest.Steps = slices.DeleteFunc(slices.Clone(c.Steps), func(s table.Step) bool { return s.Action == table.Truncate }); len(rest.Steps) == 0 {
			return nil
		}
		return w.Change(ctx, &rest)
	case truncates && planned.method == executing:
		return diag.SchemaChangeRefused.Errorf("%s was truncated, and a sink with a `query` of its own cannot follow", c.Before.ID).
			Fix("remove `query` to have statements generated, or resume the job with debezium { skipped.operations = t } in the source")
	case planned.method == executing:
		return diag.SchemaChangeRefused.Errorf("%s changed (%s), and a sink with a `query` of its own cannot follow", c.Before.ID, c).
			Fix("remove `query` to have statements generated, or turn schema changes off at the source")
	case truncates && planned.shared:
		return diag.SchemaChangeRefused.Errorf("%s was truncated, and other tables share its target %s, whose rows a truncate would remove too", c.Before.ID, planned.name()).
			Fix("delete its rows from the target yourself, and resume the job with debezium { skipped.operations = t } in the source")
	}
	t, err := planned.version(c.After, w.server)
	if err != nil {
		return err
	}
	se := w.sessions[w.server.Scope(t.name())]
	if err := w.begin(ctx, se); err != nil {
		return err
	}
	if truncates {
		err = w.truncate(ctx, se, t.loadName(w.lane.Job))
	}
	if err == nil && (!truncates || len(c.Steps) > 1) {
		err = w.alter(ctx, se, t, c)
	}
	if err != nil {
		return fmt.Errorf("%s cannot follow %s (%s): %w", t.name(), c.Before.ID, c, err)
	}
	w.unbind(t)
	w.log.Info("followed a change of the source", "table", t.name(), "change", c.String())
	return se.end(ctx, "COMMIT")
}

// unbind makes all that write to a target look at it again.
func (w *writer) unbind(t *target) {
	for _, l := range w.loads {
		if l.name() == t.name() {
			l.binding = nil
		}
	}
	delete(w.loads, t.from.ID)
}

// truncate deletes the rows of a linked table, which TRUNCATE would refuse even if
// nothing refers to them.
func (w *writer) truncate(ctx context.Context, se *session, name table.ID) error {
	switch linked, err := se.conn.Linked(ctx, name); {
	case err != nil:
		return err
	case linked:
		return se.exec(ctx, "DELETE FROM "+w.server.Table(name))
	}
	return se.conn.Truncate(ctx, []table.ID{name})
}

func (w *writer) alter(ctx context.Context, se *session, t *target, c *table.Change) error {
	existing, err := w.describe(ctx, se.conn, t.loadName(w.lane.Job))
	if err != nil {
		return err
	}
	p := newAlterPlan(t, existing.Table, w.log)
	if done, err := w.altered(ctx, se, p, c); done || err != nil {
		return err
	}
	if err := p.follow(c); err != nil {
		return err
	}
	for _, m := range p.merges {
		if err := se.exec(ctx, fmt.Sprintf("UPDATE %s SET %s = %s WHERE %[3]s IS NOT NULL", w.server.Table(existing.ID), w.server.Quote(m.to), w.server.Quote(m.from))); err != nil {
			return err
		}
	}
	for _, value := range p.fills {
		s := newRowStatement(w.server)
		sql := fmt.Sprintf("UPDATE %s SET %s WHERE %s IS NULL", s.Table(existing.ID), s.equal(value, []int{0}, ""), s.Quote(value.Table.Columns[0].Name))
		if err := se.conn.Each(ctx, sql, s.params); err != nil {
			return err
		}
	}
	return p.apply(ctx, se.conn)
}

// altered reports whether a change that passes a name from one column to another has
// been made. Any other can be planned again. The names alone may not tell, as after a
// swap, so the columns that it started from are noted beside the markers.
func (w *writer) altered(ctx context.Context, se *session, p *alterPlan, c *table.Change) (bool, error) {
	reuses := slices.ContainsFunc(c.Steps, func(s table.Step) bool {
		return s.Action == table.RenameColumn && (c.After.Index(s.From) >= 0 || c.Before.Index(s.To) >= 0)
	})
	if !reuses {
		return false, nil
	}
	if !se.fenced {
		return false, diag.SchemaChangeRefused.Errorf("a name passes from one column to another, which cannot be repeated safely without the table %s", markerTable).
			Fix("let the user create that table")
	}
	row := markerRow{w.row.job, "change/" + digestOf(p.from.ID)}
	note := connector.Epoch{Generation: fingerprint(c.Before.Names(), c.After.Names(), []string{c.String()}), Attempt: fingerprint(p.Existing.Names())}
	noted, _, err := se.markers.read(ctx, row)
	if err != nil || noted.Generation == note.Generation && noted.Attempt != note.Attempt && w.loads[p.from.ID] == nil {
		return err == nil, err
	}
	if _, err := se.markers.exec(ctx, "DELETE FROM %s WHERE %s", row); err != nil {
		return false, err
	}
	return false, se.markers.insert(ctx, note, row)
}

func fingerprint(lists ...[]string) int64 {
	hash := fnv.New64a()
	_, _ = fmt.Fprintf(hash, "%q", lists)
	return int64(hash.Sum64() >> 1)
}

// ready looks at the target before the first rows of a version of a table.
func (w *writer) ready(ctx context.Context, l *load) error {
	se, name := l.session, l.loadName(w.lane.Job)
	err := w.reconnecting(ctx, se, func() (err error) {
		l.linked, err = se.conn.Linked(ctx, name)
		return err
	})
	planned := w.byID[l.from.ID]
	if err != nil || slices.Equal(l.from.Names(), planned.from.Names()) {
		return err
	}
	existing, err := w.describe(ctx, se.conn, name)
	if err != nil {
		return err
	}
	p := newAlterPlan(l.target, existing.Table, w.log)
	if p.rewind(planned.shape); len(p.Columns) == 0 {
		return nil
	}
	// MySQL would commit the lane's transaction, and the others would hold their lock until its end.
	if se.begun {
		return w.alterAside(ctx, se, p)
	}
	if err := w.begin(ctx, se); err != nil {
		return err
	}
	if err := p.apply(ctx, se.conn); err != nil {
		return err
	}
	return se.end(ctx, "COMMIT")
}

// alterAside gives up the lane's open transaction to alter a table. The retry that
// follows writes its rows again.
func (w *writer) alterAside(ctx context.Context, se *session, p *alterPlan) error {
	for _, step := range []func() error{
		func() error { return se.end(ctx, "ROLLBACK") },
		func() error { return w.begin(ctx, se) },
		func() error { return p.apply(ctx, se.conn) },
		func() error { return se.end(ctx, "COMMIT") },
	} {
		if err := step(); err != nil {
			return err
		}
	}
	return diag.Transient(diag.DatabaseBusy.Errorf("%s had to be altered for older rows of the log, so the lane starts again", p.name()))
}

func (p *alterPlan) apply(ctx context.Context, conn dialect.Conn) error {
	if len(p.Drop)+len(p.Columns) == 0 {
		return nil
	}
	if err := conn.CheckCreate(ctx, p.Shape); err != nil {
		return err
	}
	return conn.Alter(ctx, p.Alteration)
}

package jdbc

import (
	"context"
	"errors"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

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
		if marked && !complete {
			// What a cancel would remove now belongs to the job that went on from this one.
			if gone, err := m.bequeathed(ctx, job, s.index); gone || diag.IsTransient(err) {
				return err
			}
		}
		for _, life := range job.Lives() {
			if marked && err == nil {
				_, err = m.exec(ctx, "DELETE FROM %s WHERE job = '%s'", jobKey(life.ID, life.Incarnation, s.index))
			}
		}
		if err != nil && diag.From(err, nil).Code != diag.AccessDenied {
			return err
		}
		end := &ending{job: job, markers: m, complete: complete}
		for _, t := range sc.targets {
			if err := end.table(ctx, t); err != nil {
				return err
			}
		}
		return end.swap(ctx)
	})
}

// ending is the Finish of one scope.
type ending struct {
	job      connector.Job
	markers  markers
	complete bool
	reloads  []dialect.Reload
}

func (e *ending) table(ctx context.Context, t *target) error {
	m, load := e.markers, *t.shape
	load.ID = t.loadName(e.job)
	switch {
	case t.method == executing:
		return nil
	case !t.config.loadAside:
		return m.payKeys(ctx, &load)
	case !e.complete:
		return errors.Join(m.conn.Drop(ctx, []table.ID{load.ID}), m.clear(ctx, keysDebt(load.ID)), m.clear(ctx, swapDebt(e.job, load.ID)))
	case slices.ContainsFunc(e.reloads, func(r dialect.Reload) bool { return r.Aside == load.ID }):
		return nil
	}
	aside, err := m.conn.Describe(ctx, load.ID)
	if err != nil {
		return err
	}
	if aside == nil { // swapped before a crash, unless the debt stands
		owed, err := m.owes(ctx, swapDebt(e.job, load.ID))
		if err == nil && owed {
			err = diag.NoSuchTable.Errorf("%s, which holds the job's rows, was dropped before they were swapped in", load.ID).Fix("run the job under a new id")
		}
		return err
	}
	if err := m.payKeys(ctx, &load); err != nil {
		return err
	}
	existing, err := m.conn.Describe(ctx, t.name())
	reload := dialect.Reload{Target: t.name(), Aside: load.ID}
	if existing != nil && t.config.schemaMode != recreate {
		reload.Columns = aside.Names()
	}
	e.reloads = append(e.reloads, reload)
	return err
}

// swap clears the debts before it pays them, since not every database can do both
// at once, and a debt that outlived its swap would fail the job for good.
func (e *ending) swap(ctx context.Context) error {
	if len(e.reloads) == 0 {
		return nil
	}
	for _, r := range e.reloads {
		if err := e.markers.clear(ctx, swapDebt(e.job, r.Aside)); err != nil {
			return err
		}
	}
	err := e.markers.conn.Swap(ctx, e.reloads)
	if err != nil && !diag.IsTransient(err) {
		for _, r := range e.reloads {
			if aside, _ := e.markers.conn.Describe(ctx, r.Aside); aside != nil {
				_, _ = e.markers.owe(ctx, swapDebt(e.job, r.Aside)) // the swap's error is the one to report
			}
		}
	}
	return err
}

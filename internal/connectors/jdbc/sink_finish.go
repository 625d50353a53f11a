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
	// An ancestor cannot go on, since this job has written to its tables. But a coheir may be writing to them.
	if job.CoheirWaits {
		job.Ancestors = nil
	}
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
		var inPlace, aside []*table.Table
		var reloaded []*target
		for _, t := range sc.tabled() {
			load := *t.shape
			if load.ID = t.loadName(job); t.config.loadAside {
				aside, reloaded = append(aside, &load), append(reloaded, t)
			} else {
				inPlace = append(inPlace, &load)
			}
		}
		if !complete {
			return m.abandon(ctx, job, inPlace, dialect.IDs(aside))
		}
		if err := m.payKeys(ctx, inPlace); err != nil {
			return err
		}
		reloads, err := m.planReloads(ctx, job, reloaded, aside)
		if err != nil || len(reloads) == 0 {
			return err
		}
		return m.swap(ctx, job, reloads)
	})
}

// abandon drops the tables aside of a job that will not finish, and builds the keys of the
// others. Its save modes may have stopped before they had created them all.
func (m markers) abandon(ctx context.Context, job connector.Job, inPlace []*table.Table, aside []table.ID) error {
	if len(aside) > 0 {
		if err := errors.Join(m.conn.Drop(ctx, aside), m.clear(ctx, keysDebt, aside...), m.clear(ctx, swapDebt(job), aside...)); err != nil {
			return err
		}
	}
	all, err := dialect.DescribeAll(ctx, m.conn, dialect.IDs(inPlace))
	if err != nil {
		return err
	}
	var present []*table.Table
	var absent []table.ID
	for i, shape := range inPlace {
		if all[i] != nil {
			present = append(present, shape)
		} else {
			absent = append(absent, shape.ID)
		}
	}
	return errors.Join(m.clear(ctx, keysDebt, absent...), m.payKeys(ctx, present))
}

// planReloads completes the table aside of each target, and says how it is to be swapped in.
func (m markers) planReloads(ctx context.Context, job connector.Job, targets []*target, loads []*table.Table) (reloads []dialect.Reload, err error) {
	described, err := dialect.DescribeAll(ctx, m.conn, append(dialect.IDs(loads), namesOf(targets)...))
	if err != nil {
		return nil, err
	}
	owed, err := m.owed(ctx, swapDebt(job), dialect.IDs(loads)...)
	if err != nil {
		return nil, err
	}
	var present []*table.Table
	planned := map[table.ID]bool{}
	for i, t := range targets {
		name, aside, existing := loads[i].ID, described[i], described[len(loads)+i]
		if aside == nil && owed[name] {
			return nil, diag.NoSuchTable.Errorf("%s, which holds the job's rows, was dropped before they were swapped in", name).Fix("run the job under a new id")
		}
		if aside == nil || planned[name] { // swapped before a crash, or shared
			continue
		}
		reload := dialect.Reload{Target: t.name(), Aside: name}
		if existing != nil && t.config.schemaMode != recreate {
			reload.Columns = aside.Names()
		}
		reloads, present, planned[name] = append(reloads, reload), append(present, loads[i]), true
	}
	return reloads, m.payKeys(ctx, present)
}

// swap clears the debts before it pays them, since not every database can do both
// at once, and a debt that outlived its swap would fail the job for good.
func (m markers) swap(ctx context.Context, job connector.Job, reloads []dialect.Reload) error {
	names := make([]table.ID, len(reloads))
	for i, r := range reloads {
		names[i] = r.Aside
	}
	if err := m.clear(ctx, swapDebt(job), names...); err != nil {
		return err
	}
	err := m.conn.Swap(ctx, reloads)
	if err != nil && !diag.IsTransient(err) {
		names = slices.DeleteFunc(names, func(name table.ID) bool {
			aside, _ := m.conn.Describe(ctx, name)
			return aside == nil
		})
		_, _ = m.owe(ctx, swapDebt(job), names...) // the swap's error is the one to report
	}
	return err
}

package jobs

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Discard gives up a job that has ended and could be restored, and returns it as cancelled, with
// the warnings that this gave. One that cannot be restored is left as it is.
func (m *Manager) Discard(ctx context.Context, id client.ID, how client.DiscardOptions) (client.Job, error) {
	return m.discardIf(ctx, id, how, func(*record) bool { return true })
}

// discardIf asks due while no other request can change the job.
func (m *Manager) discardIf(ctx context.Context, id client.ID, how client.DiscardOptions, due func(*record) bool) (client.Job, error) {
	if how.Retire && how.Offline {
		return client.Job{}, diag.BadUsage.Errorf("a replication slot cannot be dropped offline")
	}
	release, err := m.runner.claim(ctx, int64(id))
	if err != nil {
		return client.Job{}, err
	}
	defer release()
	r, err := m.stored(ctx, int64(id))
	switch {
	case err != nil:
		return client.Job{}, err
	case r == nil:
		return client.Job{}, unknown(id)
	case !r.report.State.Ended():
		return client.Job{}, diag.JobRunning.Errorf("job %d has not ended", id).Fix("cancel it, or stop it with a savepoint")
	case !r.report.Restorable && how.Retire:
		return client.Job{}, diag.BadUsage.Errorf("the server no longer has the text of job %d", id).Fix("`culvert retire JOB` drops its replication slot")
	case !r.report.Restorable || !due(r):
		return r.report, nil
	}
	// A caller who hangs up must not leave it half done.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(m.life, cancel)()
	if r.report.Warnings, err = m.discard(ctx, r, how); err != nil {
		return client.Job{}, err
	}
	r.report.State, r.report.Restorable, r.report.Failure, r.report.Savepoint, r.report.Ended = client.Canceled, false, nil, nil, time.Now()
	m.logger(int64(id)).Info("job discarded")
	return r.report, m.store(context.WithoutCancel(ctx), *r)
}

func (m *Manager) discard(ctx context.Context, r *record, how client.DiscardOptions) (warnings []client.Problem, err error) {
	id, state := int64(r.report.ID), m.opts.Ledger
	stored, err := state.Job(ctx, id)
	if err != nil {
		return nil, err
	}
	if how.Retire {
		if err := checkSlotUnshared(ctx, state, stored); err != nil {
			return nil, err
		}
	}
	switch heir, err := state.Heir(ctx, stored); {
	case err != nil:
		return nil, err
	case heir != 0:
		kept := diag.CleanupFailed.Warnf("what job %d has staged stays, since job %d goes on from it", id, heir)
		return []client.Problem{Describe(kept, new(diag.Secrets))}, closeInLedger(ctx, state, id, r.turn)
	case how.Offline:
		return nil, closeInLedger(ctx, state, id, r.turn)
	}
	found, err := m.runner.discard(ctx, r, how.Retire)
	if err != nil {
		return nil, err
	}
	log := m.logger(id)
	for _, line := range found.Removed {
		log.Info(line)
	}
	if !found.Valid {
		return nil, &found.Refusal
	}
	for _, w := range found.Outline.Warnings {
		log.Warn(w.Message, "code", w.Code)
	}
	ctx, cancel := context.WithTimeout(ctx, archiveLimit)
	defer cancel()
	m.forget(ctx, id, log)
	return found.Outline.Warnings, nil
}

// checkSlotUnshared refuses to retire a job while one that is related to it, or looks like it, can resume.
func checkSlotUnshared(ctx context.Context, state *ledger.Ledger, j ledger.Job) error {
	for _, find := range []func(context.Context, ledger.Job) (int64, error){state.Heir, state.Ancestor, state.Coheir, state.Namesake} {
		switch other, err := find(ctx, j); {
		case err != nil:
			return err
		case other != 0:
			return diag.JobRunning.Errorf("job %d can go on, and may need the replication slot of job %d", other, j.ID).
				Fix("discard it without retiring it; `culvert retire JOB` drops a slot that no job needs")
		}
	}
	return nil
}

// closeInLedger drops a job's state, and touches nothing else.
func closeInLedger(ctx context.Context, state *ledger.Ledger, id, turn int64) error {
	unlock, err := state.Lock(ctx, id)
	if err != nil {
		return err
	}
	defer unlock()
	run, err := state.TakeOver(ctx, id, turn)
	if err != nil || run.Generation == 0 { // it is closed already
		return err
	}
	return run.Close(ctx, ledger.Canceled)
}

// disposal is the part of an inquiry that has a job discarded.
type disposal struct {
	Job    int64 `json:"job,string"`
	Retire bool  `json:"retire,omitempty"`
	// Turn is set on a cluster, where it shuts out a worker that froze until the job was restored.
	Turn int64 `json:"turn,string"`
}

// dispose discards the job of a valid finding.
func (f *finding) dispose(ctx context.Context, d *disposal, state *ledger.Ledger) {
	if !f.Valid || d == nil {
		return
	}
	var mu sync.Mutex
	var told client.Job
	log := slog.New(warnings{historian{secrets: f.secrets, amend: func(change func(*client.Job)) {
		mu.Lock()
		defer mu.Unlock()
		change(&told)
	}}})
	e := &engine.Engine{Ledger: state, Log: log}
	err := diag.Guard(func() error { return f.discardWith(ctx, e, d) })
	if err != nil {
		f.refuse(err)
	}
	mu.Lock()
	defer mu.Unlock()
	f.Outline.Warnings = told.Warnings
}

func (f *finding) retire(ctx context.Context) error {
	for _, source := range f.plan.Sources {
		removed, err := source.Retire(ctx)
		if f.Removed = append(f.Removed, removed...); err != nil {
			return err
		}
	}
	return nil
}

func (f *finding) discardWith(ctx context.Context, e *engine.Engine, d *disposal) error {
	r := engine.Request{Plan: f.plan, ID: d.Job, Restore: true, Discard: true, Secrets: f.secrets}
	if stored, err := e.Ledger.Job(ctx, r.ID); err != nil || stored.Phase == ledger.Closed { // by a try whose answer was lost
		return err
	}
	// Retiring may be refused, so it comes before the discard, but after what would refuse that.
	if d.Retire {
		if err := e.Resumable(ctx, r); err != nil {
			return err
		}
		if err := f.retire(ctx); err != nil {
			return err
		}
	}
	if d.Turn == 0 {
		j, err := e.Admit(ctx, r)
		if err != nil {
			return err
		}
		return j.Run(ctx).Err
	}
	j, err := e.Join(ctx, r)
	if err != nil {
		return err
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	result, err := j.End(cancelled, d.Turn, context.Canceled)
	return errors.Join(err, result.Err)
}

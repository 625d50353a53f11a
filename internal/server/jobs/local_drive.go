package jobs

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/retry"
)

// longestPlanWait is what the pause grows to between tries to start a job. Noting its end is tried as often.
const longestPlanWait = 30 * time.Second

// launch gives a stored job its goroutine. The plan may be nil. If the manager has
// closed meanwhile, the job is left for the next one.
func (m *local) launch(e *entry, plan *job.Plan, t *ticket) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.life.Err() != nil {
		return
	}
	if e.ticket = t; t.waits() {
		e.report.Waiting = fmt.Sprintf("it waits for %d of the server's %d slots, and for fewer than %d jobs to be running", t.slots, m.opts.Slots, m.opts.MaxJobs)
	}
	m.active[e.id] = e
	m.routines.Go(func() {
		defer close(e.done)
		defer e.cancel()
		var result engine.Result
		if err := diag.Guard(func() (err error) { result, err = m.drive(e, plan); return err }); err != nil {
			result = m.unstarted(e, err)
		}
		t.leave()
		m.finish(e, result)
	})
}

// drive takes a job from waiting to the end of its run. An error means that it did not run.
func (m *local) drive(e *entry, plan *job.Plan) (engine.Result, error) {
	// Until it runs, the job is let go at once when the manager closes.
	waiting, stop := context.WithCancel(e.ctx)
	defer stop()
	defer context.AfterFunc(m.life, stop)()
	if e.ticket.waits() {
		e.change(e.obey) // a cancel from before a crash does not wait for room
	}
	select {
	case <-e.ticket.admitted:
		e.change(func() { e.report.Waiting = "" })
	case <-waiting.Done():
		return engine.Result{}, waiting.Err()
	}
	if plan == nil {
		// A crash may have come between the job's end and the note of it.
		state, err := m.opts.Ledger.Job(waiting, e.id)
		if err != nil || state.Phase == ledger.Closed {
			return engine.Result{State: state.State}, err
		}
	}
	var running *engine.Job
	err := e.patiently(waiting, func() (err error) {
		if plan == nil {
			if plan, err = e.plan(waiting); err != nil {
				return err
			}
		}
		running, err = e.engine().Admit(waiting, engine.Request{Plan: plan, ID: e.id, Secrets: e.secrets, Observer: e.historian})
		return err
	})
	if err != nil {
		return engine.Result{}, err
	}
	e.begin(running)
	defer context.AfterFunc(m.life, running.Savepoint)()
	return running.Run(e.ctx), nil
}

// patiently waits for what a job needs to start: room in the ledger, and its systems, which
// after a power cut may come up later than the server.
func (e *entry) patiently(ctx context.Context, try func() error) error {
	for wait := time.Second; ; wait = min(2*wait, longestPlanWait) {
		err := try()
		if err == nil {
			return nil
		}
		e.change(e.obey) // a cancel from before a crash does not wait
		if refused, ok := errors.AsType[*Refusal](err); !diag.IsTransient(err) && (!ok || !refused.Passing) || ctx.Err() != nil {
			return err
		}
		diag.Log(e.log, diag.Retrying.Warnf("the job cannot start yet, and tries again in %s: %w", wait, err))
		e.change(func() { e.report.Waiting = err.Error() })
		if err := retry.Sleep(ctx, wait); err != nil {
			return err
		}
	}
}

// begin notes that the job is about to run, and passes on a wish from before.
func (e *entry) begin(running *engine.Job) {
	var wasPending bool
	e.change(func() {
		e.running, wasPending = running, e.report.State == client.Pending
		noteStart(&e.report, running.Resumed)
		e.report.State = client.Scheduled
		e.obey()
	})
	if wasPending {
		_ = e.save(func() {}) // only lists go by it, and the job meets a broken ledger by itself
	}
	logStart(e.log, running.Resumed)
}

// unstarted is the result of a job that did not come to run.
func (m *local) unstarted(e *entry, err error) engine.Result {
	state, _ := m.opts.Ledger.Job(context.WithoutCancel(e.ctx), e.id) // on an error it is unknown
	result := engine.Result{State: ledger.Failed, Err: err, Restorable: state.State != ledger.Unknowable && state.Phase != ledger.Closed}
	switch {
	case e.ctx.Err() != nil:
		result.State, result.Err = ledger.Canceled, nil
	case m.life.Err() != nil:
		result.State, result.Err = pending, nil
	}
	return result
}

// finish stores how a run ended, and lets go of the job.
func (m *local) finish(e *entry, result engine.Result) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(e.ctx), archiveLimit)
	defer cancel()
	var r record
	var evicted *diag.Error
	e.change(func() { e.running, r, evicted = nil, e.record, e.evicted })
	stopped := atSavepoint(result)
	switch {
	case result.State == pending:
		return
	case stopped && r.request.Wish != toRun: // a cancel may have come too late
		place := m.archive(ctx, e.id, &result)
		e.change(func() { noteSavepoint(&e.report, e.asked, place, describeIf(result.Err, e.secrets)) })
	case stopped && evicted != nil:
		result.State, result.Err = ledger.Failed, evicted
	case stopped:
		e.log.Info("job stopped with the server, and resumes with it")
		_ = e.save(func() {}) // it keeps the history; the job resumes without that too
		return
	case !result.Restorable && r.report.Restored:
		m.forget(ctx, e.id, e.log)
	}
	m.conclude(ctx, e, result)
}

// conclude makes a job's end visible only once it is stored and the id is free, so
// that whoever sees it can restore the job at once.
func (m *local) conclude(ctx context.Context, e *entry, result engine.Result) {
	if result.Counts == nil {
		result.Counts, _ = m.opts.Ledger.Counts(ctx, e.id) // none, if it cannot be read
	}
	ended := endingOf(result, e.secrets)
	ended.tell(e.log)

	patience := retry.Policy{Attempts: retry.Endless, First: time.Second, Longest: longestPlanWait, Log: e.log}
	if err := patience.Do(m.life, "noting the job's end", func() error { return m.noteEnd(ctx, e, ended) }); err != nil {
		diag.Log(e.log, diag.LedgerFailed.Warnf("the job's end could not be noted, so it resumes with the server: %w", err))
		e.change(func() { ended.show(&e.report) })
	}
}

func (m *local) noteEnd(ctx context.Context, e *entry, ended ending) error {
	release, _ := m.claim(context.WithoutCancel(ctx), e.id) // it fails only when its context ends
	defer release()
	e.storing.Lock()
	defer e.storing.Unlock()
	var r record
	e.change(func() { r = e.record })
	ended.show(&r.report)
	if err := m.store(ctx, r); err != nil {
		return err
	}
	e.change(func() { e.record = r })
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.active, e.id)
	return nil
}

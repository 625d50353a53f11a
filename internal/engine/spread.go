package engine

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// This file lets a scheduler spread what [Job.Run] does over several processes: one calls
// Begin, any call Attempt for each part, and one calls End. Each makes its own [Job] for one
// call. A call may be repeated elsewhere while it still runs, so each has a number that the
// ledger checks.

// ErrInterrupted is the cause with which a context ends to leave the job as a crash would,
// for another process to go on with. Any other cause cancels it.
var ErrInterrupted = errors.New("the work is left to another process")

// Interrupted reports whether an error says nothing of the job, so that the call is simply
// to be made again.
func Interrupted(err error) bool {
	return errors.Is(err, ErrInterrupted) || errors.Is(err, ledger.ErrUnreachable) || errors.Is(err, ledger.ErrFenced)
}

// Enter is [Engine.Admit] for [Job.Begin]. It takes no lock, which a frozen process would keep.
func (e *Engine) Enter(ctx context.Context, r Request) (*Job, error) {
	j, err := e.admit(ctx, r)
	if err == nil {
		j.spread = true
	}
	return j, err
}

// Begin runs the save modes and recovers the old lanes. It returns the parts that are to run,
// and their generation.
func (j *Job) Begin(ctx context.Context, turn int64) (generation int64, parts []Part, err error) {
	if j.phase == ledger.Closed {
		return 0, nil, nil
	}
	if j.run, err = j.engine.Ledger.StartInTurn(ctx, j.ID, turn, outlineOf(j.plan)); err != nil || j.phase != ledger.Moving {
		return 0, nil, err
	}
	err = j.graciously(ctx, func(ctx context.Context, _ context.CancelCauseFunc) error { return j.prepare(ctx) })
	return j.run.Generation, j.parts(), err
}

// Join returns a job that another process has entered, for [Job.Attempt] or [Job.End].
func (e *Engine) Join(ctx context.Context, r Request) (*Job, error) {
	stored, err := e.Ledger.Job(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	if stored.State == ledger.Unknowable {
		return nil, diag.UnknownJob.Errorf("the ledger has no job %d", r.ID)
	}
	if stored.Phase != ledger.Closed {
		if err := fits(stored, r); err != nil {
			return nil, err
		}
	}
	if r.Discard {
		if err := e.checkNoHeir(ctx, stored); err != nil {
			return nil, err
		}
	}
	j := e.newJob(stored, r)
	j.spread = true
	return j, nil
}

// Attempt makes one attempt at a part, and sets progressed once that has moved anything forward.
// The plan must have the tables and lanes that the job began with. See [Retry] for what to do
// after an error.
func (j *Job) Attempt(ctx context.Context, generation int64, p Part, number int64, progressed *atomic.Bool) error {
	j.run = j.engine.Ledger.Join(j.ID, generation)
	a := &attempt{number: number, progressed: progressed}
	return j.graciously(ctx, func(ctx context.Context, cancel context.CancelCauseFunc) error {
		if p.Enumerates() {
			defer j.onSavepoint(ctx, func(context.Context) { cancel(ErrStopped) })()
		}
		return a.run(ctx, j.task(j.run, p))
	})
}

// End ends the run once no part is running. The cause is nil if they all finished, [ErrStopped]
// for a savepoint, or else why the job failed. An error means that End is to be called again.
func (j *Job) End(ctx context.Context, turn int64, cause error) (Result, error) {
	always, state := context.WithoutCancel(ctx), j.engine.Ledger
	var err error
	if j.run, err = state.TakeOver(always, j.ID, turn); err != nil {
		return Result{}, err
	}
	stored, err := state.Job(always, j.ID)
	if err != nil {
		return Result{}, err
	}
	result := Result{State: stored.State}
	if j.phase = stored.Phase; j.phase != ledger.Closed {
		result.State, result.Err = j.end(ctx, cause)
	}
	if j.left(ctx, result.Err) {
		return Result{}, cmp.Or(result.Err, ErrInterrupted)
	}
	result.Restorable = j.phase != ledger.Closed
	result.Counts, err = state.Counts(always, j.ID)
	return result, err
}

// left reports whether the job is now another process's to end.
func (j *Job) left(ctx context.Context, err error) bool {
	return j.spread && (Interrupted(err) || errors.Is(context.Cause(ctx), ErrInterrupted))
}

// Abandon is [Job.End] without a plan, and so without the sinks: it shuts out whatever still
// runs, and leaves the job restorable in the given state. A savepoint fails if a checkpoint is
// half done.
func (e *Engine) Abandon(ctx context.Context, job, turn int64, state ledger.State) (Result, error) {
	run, err := e.Ledger.TakeOver(ctx, job, turn)
	if err != nil {
		return Result{}, err
	}
	standing, err := e.Ledger.Standing(ctx, job)
	result := Result{State: state, Counts: standing.Counts}
	switch {
	case err != nil || standing.State == ledger.Unknowable:
		return result, err
	case standing.Phase == ledger.Closed:
		result.State = standing.State
		return result, nil
	}
	unsettled, err := run.Unsettled(ctx)
	if err != nil {
		return result, err
	}
	if result.Restorable = true; unsettled && state == ledger.SavepointDone {
		result.State = ledger.Failed
		result.Err = savepointFailed(errors.New("a checkpoint is half done, and its sink cannot be reached"))
	}
	return result, run.SetState(ctx, result.State, "")
}

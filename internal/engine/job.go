package engine

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// savepointGrace is how long a lane has to checkpoint before it is cancelled.
const savepointGrace = 4 * time.Second

// Job is an admitted job.
type Job struct {
	ID int64
	// Resumed is set if the ledger knew the job already.
	Resumed bool

	engine   *Engine
	plan     *job.Plan
	identity connector.Job
	secrets  *diag.Secrets
	unlock   func()
	discard  bool
	// spread is set if other processes run parts of the job.
	spread   bool
	gauges   gauges
	observer Observer
	// started is set once the ledger's state is this run's, and not the one before.
	started atomic.Bool

	// Run's goroutine owns these, and hands copies to what it starts.
	run   ledger.Run
	phase ledger.Phase

	stopOnce sync.Once
	stopping chan struct{}
}

// Result is how a run ended.
type Result struct {
	State ledger.State
	Err   error // set if State is Failed
	// Restorable is set if running the job's id again would carry on.
	Restorable bool
	// Counts are those of all runs of the job together.
	Counts []ledger.Count
}

// Savepoint asks the job to checkpoint and stop. It returns at once.
func (j *Job) Savepoint() { j.stopOnce.Do(func() { close(j.stopping) }) }

// Run runs the job to its end, to a savepoint or to a failure. Ending ctx cancels it.
func (j *Job) Run(ctx context.Context) Result {
	defer j.unlock()
	result := Result{State: ledger.Finished}
	if j.phase != ledger.Closed {
		result.State, result.Err = j.drive(ctx)
	}
	result.Restorable = j.phase != ledger.Closed
	var err error
	if result.Counts, err = j.engine.Ledger.Counts(context.WithoutCancel(ctx), j.ID); err != nil {
		diag.Log(j.engine.Log, diag.LedgerFailed.Warnf("the counts are unknown: %w", err))
	}
	return result
}

func (j *Job) drive(ctx context.Context) (ledger.State, error) {
	err := j.note(ctx, func(ctx context.Context) (err error) {
		j.run, err = j.engine.Ledger.Start(ctx, j.ID, outlineOf(j.plan))
		return err
	})
	if stopped(err) {
		err = savepointFailed(errors.New("the ledger cannot be written"))
	}
	if err != nil {
		return ledger.Failed, err
	}
	j.started.Store(true)
	if j.discard {
		return j.cancel(context.WithoutCancel(ctx))
	}
	if j.phase == ledger.Moving {
		err = j.graciously(ctx, func(ctx context.Context, cancel context.CancelCauseFunc) error {
			if err := j.prepare(ctx); err != nil {
				return err
			}
			return j.runParts(ctx, cancel)
		})
	}
	return j.end(ctx, err)
}

// end finishes the job if its parts ended without an error, and else stops it.
func (j *Job) end(ctx context.Context, err error) (ledger.State, error) {
	if err == nil {
		err = j.conclude(ctx)
	}
	if err == nil {
		err = j.note(ctx, func(ctx context.Context) error { return j.close(ctx, ledger.Finished, j.plan.Remembering()...) })
	}
	if err != nil {
		return j.stop(ctx, err)
	}
	return ledger.Finished, nil
}

func (j *Job) close(ctx context.Context, state ledger.State, remember ...int) error {
	err := j.run.Close(ctx, state, remember...)
	if err == nil {
		j.phase = ledger.Closed
	}
	return err
}

// graciously runs work. After a savepoint is asked for, it cancels whatever is still
// running at the end of the grace.
func (j *Job) graciously(ctx context.Context, work func(context.Context, context.CancelCauseFunc) error) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer j.onSavepoint(ctx, func(ctx context.Context) {
		select {
		case <-time.After(savepointGrace):
			cancel(ErrStopped)
		case <-ctx.Done():
		}
	})()

	err := work(ctx, cancel)
	if err != nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

// prepare does all that comes before the first lane.
func (j *Job) prepare(ctx context.Context) error {
	err := j.initialize(ctx)
	if err == nil {
		err = j.recoverLanes(ctx, j.supervise)
	}
	if err == nil && j.plan.Amends && j.Resumed {
		err = j.note(ctx, j.run.StartOverIfIdle)
	}
	if err != nil {
		return err
	}
	return j.note(ctx, func(context.Context) (err error) {
		j.run, err = j.run.Begin(ctx)
		return err
	})
}

// onSavepoint calls react if a savepoint is asked for before end is called.
// End cancels react and waits for it.
func (j *Job) onSavepoint(ctx context.Context, react func(context.Context)) (end func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		select {
		case <-j.stopping:
			react(ctx)
		case <-ctx.Done():
		}
	})
	return func() {
		cancel()
		watcher.Wait()
	}
}

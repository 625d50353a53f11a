package jobs

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// task is one attempt at a step of a job on this worker.
type task struct {
	*cluster.Task
	*guest
	record *record // as the attempt began
	turn   int64   // of a beginning or an end
	cancel context.CancelCauseFunc

	running  atomic.Pointer[engine.Job]
	stopping atomic.Bool                // it is to checkpoint and stop
	evicted  atomic.Pointer[diag.Error] // why, if that is for the sake of other jobs
}

// attend runs a task's body, and passes on to it whatever should stop it. A task of a job that has
// moved on gives the zero result.
func attend[T any](ctx context.Context, w *Worker, given *cluster.Task, body func(context.Context, *task) (T, error)) (result T, err error) {
	r, err := load(ctx, w.opts.Ledger, given.Job)
	if err != nil || !r.belongsTo(given.Dispatch) || r.dispatch.Ending != nil {
		return result, err
	}
	g, leave := w.host(guestKey{given.Job, given.Dispatch})
	defer leave()
	t := &task{Task: given, guest: g, record: r}
	working, cancel := context.WithCancelCause(ctx)
	t.cancel = cancel
	w.track(t, true)
	defer w.track(t, false)

	var watcher sync.WaitGroup
	watcher.Go(func() { t.watch(working) })
	result, err = body(working, t)
	cancel(nil)
	watcher.Wait()
	if errors.Is(err, ledger.ErrUnreachable) {
		diag.Log(g.log, warning(err))
	}
	if ctx.Err() == nil && w.Ready() {
		_ = g.flush(ctx, nil) // or it is tried again in a second
	}
	return result, unlessDisowned(err)
}

func (w *Worker) track(t *task, running bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if delete(w.tasks, t); running {
		w.tasks[t] = true
	}
	w.nudge()
}

func (t *task) watch(ctx context.Context) {
	for asked, draining := t.Asked, t.Draining; ; {
		select {
		case <-ctx.Done():
			return
		case <-draining:
			draining = nil
			t.stop()
		case <-asked:
			asked = nil
			if r, err := load(ctx, t.worker.opts.Ledger, t.id); err == nil && r != nil && r.request.Wish == toSavepoint {
				t.stop()
			} else {
				t.cancel(context.Canceled)
			}
		}
	}
}

// stop has the task checkpoint and stop, now or once it has something to run.
func (t *task) stop() {
	t.stopping.Store(true)
	if j := t.running.Load(); j != nil {
		j.Savepoint()
	}
}

func (t *task) run(j *engine.Job) {
	if t.running.Store(j); t.stopping.Load() {
		j.Savepoint()
	}
}

func (t *task) wasAsked() bool {
	select {
	case <-t.Asked:
		return true
	default:
		return false
	}
}

// moves reports whether an error only means that the step is to go on elsewhere.
func (t *task) moves(ctx context.Context, err error) bool {
	return ctx.Err() != nil || t.stopping.Load() || engine.Interrupted(err) || t.GivenUp(ctx)
}

// later puts the step off without counting a retry.
func (t *task) later(wait time.Duration, cause error) error {
	return &cluster.Postponed{Cause: cause, Wait: wait, Retries: t.Retries()}
}

// note changes the job's record, unless the task has a turn and a later one has been taken.
func (t *task) note(ctx context.Context, change func(*record)) error {
	return t.flush(ctx, func(r *record) {
		if t.turn == 0 || t.turn >= r.turn {
			r.turn = max(r.turn, t.turn)
			change(r)
		}
	})
}

// fail notes why the job fails. That ends it even if Temporal never hears of it; see [remote.tend].
func (t *task) fail(ctx context.Context, err error) (cluster.Outcome, error) {
	return cluster.Failed, t.note(ctx, func(r *record) {
		r.advance(client.Failing)
		if d := r.dispatch; d.Failure == nil {
			d.Failure, d.Asked = describeIf(err, t.secrets), cmp.Or(d.Asked, time.Now())
		}
	})
}

// placement describes the task if it is a lane.
func (t *task) placement() (p placement, ok bool) {
	p = placement{Job: t.id, Epoch: connector.Epoch{Generation: t.Generation, Attempt: t.Attempt}, Reading: engine.Reading{Lane: ledger.LaneID(t.Part)}}
	if j := t.running.Load(); j != nil {
		for _, p.Reading = range j.Readings() {
			p.Reading.Report.Position = t.tell(p.Reading.Report.Position)
		}
	}
	return p, t.Generation != 0 && t.Part.Index >= 0
}

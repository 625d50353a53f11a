package jobs

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/retry"
)

// How a step waits for slots or for another worker, and for a job's systems.
var (
	forWorkers = retry.Policy{First: 500 * time.Millisecond, Longest: 3 * time.Second}
	forSystems = retry.Policy{First: time.Second, Longest: longestPlanWait}
)

// Begin implements [cluster.Work].
func (w *Worker) Begin(ctx context.Context, given *cluster.Task) (cluster.Begun, error) {
	return attend(ctx, w, given, func(ctx context.Context, t *task) (begun cluster.Begun, err error) {
		if t.turn = beginTurn(t.number, t.Attempt); t.record.stopping() {
			return cluster.Begun{Outcome: cluster.Stopped}, nil
		}
		begun, err = t.begin(ctx)
		if err == nil || postponed(err) || errors.Is(err, errDisowned) {
			return begun, err
		}
		if t.wasAsked() {
			return cluster.Begun{Outcome: cluster.Stopped}, nil
		}
		if t.moves(ctx, err) {
			return begun, t.later(0, err)
		}
		begun.Outcome, err = t.fail(ctx, err)
		return begun, err
	})
}

func (t *task) begin(ctx context.Context) (begun cluster.Begun, err error) {
	w, report := t.worker, t.record.report
	if err := t.checkHomes(); err != nil {
		return begun, err
	}
	// Save modes must not clear a target long before there is room to fill it.
	others, err := readCrew(ctx, w.opts.Ledger)
	if err != nil {
		return begun, err
	}
	if lack := others.lack(report); lack != "" && !t.record.dispatch.Entered {
		return begun, t.later(forWorkers.Wait(int(t.Attempt)), diag.NoRoom.Errorf("%s", lack))
	}
	plan, err := t.planPatiently(ctx)
	if err != nil {
		return begun, err
	}
	homes, err := w.settleHomes(ctx, plan.LocalPaths(), report.Tags)
	if err != nil {
		return begun, err
	}
	j, err := t.engine().Enter(ctx, t.request(plan))
	if err != nil {
		return begun, err
	}
	t.run(j)
	logStart(t.log, j.Resumed)
	err = t.note(ctx, func(r *record) {
		d := r.dispatch
		if outline(&r.report, plan, t.secrets); !d.Begun {
			noteStart(&r.report, j.Resumed)
			r.advance(client.Scheduled)
		}
		d.Entered, d.Homes, d.Digest, d.Tables = true, homes, plan.Digest, tablesOf(plan)
		d.Measurable, d.RetryTimes, d.RetryInterval = engine.Measurable(plan), plan.Env.Retries.Times, plan.Env.Retries.Interval
	})
	if err != nil {
		return begun, err
	}
	generation, parts, err := j.Begin(ctx, t.turn)
	if err != nil {
		return begun, err
	}
	begun.Generation = generation
	for _, p := range parts {
		begun.Parts = append(begun.Parts, cluster.Part(p))
	}
	return begun, t.note(ctx, func(r *record) {
		r.dispatch.Begun = true
		r.advance(client.Running)
	})
}

// Part implements [cluster.Work].
func (w *Worker) Part(ctx context.Context, given *cluster.Task) (cluster.Outcome, error) {
	return attend(ctx, w, given, func(ctx context.Context, t *task) (cluster.Outcome, error) {
		if t.record.stopping() {
			return cluster.Stopped, nil
		}
		err := t.attempt(ctx)
		switch {
		case err == nil || postponed(err):
			return cluster.Done, err
		case t.wasAsked():
			return cluster.Stopped, nil
		case t.evicted.Load() != nil:
			return t.fail(ctx, t.evicted.Load())
		case errors.Is(err, errTablesChanged):
			diag.Log(t.log, diag.JobChanged.Warnf("%w, so all its lanes start again", err))
			return cluster.Again, nil
		case !errors.Is(err, ledger.ErrFenced) && t.moves(ctx, err):
			return 0, t.later(0, err)
		}
		// Temporal drops the result of an attempt that it has replaced. If it takes this one,
		// it and the ledger disagree, as after one was restored from a backup.
		overtaken, unknown := w.opts.Ledger.Join(t.id, t.Generation).Overtaken(ctx, ledger.LaneID(t.Part), t.Attempt)
		if unknown != nil || overtaken || errors.Is(err, ledger.ErrFenced) {
			return cluster.Again, unknown
		}
		wait, final := engine.Retry(t.record.dispatch.retries(), t.log, t.partName(), t.Retries(), err)
		if final != nil {
			return t.fail(ctx, final)
		}
		return 0, &cluster.Postponed{Cause: err, Wait: wait, Retries: t.Retries() + 1}
	})
}

func (t *task) partName() string {
	return engine.Part(t.Part).Name(t.record.report.Pipelines[t.Part.Source].Source)
}

func (t *task) attempt(ctx context.Context) error {
	j, plan, err := t.join(ctx, t.planOnce)
	if err != nil {
		return err
	}
	if tablesOf(plan) != t.record.dispatch.Tables {
		return errTablesChanged
	}
	t.run(j)
	if t.Attempt > 1 && t.Part.Index >= 0 && !t.worker.Overtaken(ctx, t.Task) {
		t.log.Info(t.partName()+" goes on here", "attempt", t.Attempt)
	}
	return j.Attempt(ctx, t.Generation, engine.Part(t.Part), t.Attempt, &t.Progressed)
}

// End implements [cluster.Work].
func (w *Worker) End(ctx context.Context, given *cluster.Task) error {
	_, err := attend(ctx, w, given, func(working context.Context, t *task) (none struct{}, err error) {
		t.turn = endTurn(t.number, t.Attempt)
		if t.Outcome != cluster.Done && !t.record.stopping() {
			return none, t.note(ctx, func(r *record) { r.dispatch.Started = false }) // a server begins it anew
		}
		result, err := t.end(working)
		if err != nil {
			return none, err
		}
		if result.Err != nil && t.GivenUp(ctx) {
			return none, engine.ErrInterrupted
		}
		ended := endingOf(result, t.secrets)
		ended.tell(t.log)
		return none, t.note(ctx, func(r *record) { r.end(ended) })
	})
	return err
}

func (t *task) end(ctx context.Context) (engine.Result, error) {
	r, state := t.record, t.worker.opts.Ledger
	cause := errorOf(r.dispatch.Failure)
	if cause == nil && t.Outcome != cluster.Done {
		cause = engine.ErrStopped
	}
	if !r.dispatch.Entered {
		return r.abandon(ctx, state, t.turn, nil)
	}
	// Only a job that is about to finish waits for its sinks, or for long for a worker that has them.
	planWith := t.planPatiently
	if r.stopping() {
		planWith = t.planOnce
	}
	j, _, err := t.join(ctx, planWith)
	switch {
	case err == nil:
	case ctx.Err() != nil || engine.Interrupted(err), postponed(err) && (!r.stopping() || time.Since(r.dispatch.Asked) < workerPatience):
		return engine.Result{}, err
	default:
		return r.abandon(ctx, state, t.turn, err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	defer watcher.Wait()
	defer cancel()
	if r.request.Wish == toCancel {
		cancel()
		cause = context.Canceled
	}
	watcher.Go(func() { // publishing may take long
		for retry.Sleep(ctx, pulseInterval) == nil {
			if now, err := load(ctx, state, t.id); err == nil && now != nil && now.request.Wish == toCancel {
				cancel()
			}
		}
	})
	return j.End(ctx, t.turn, cause)
}

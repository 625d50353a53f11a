package engine

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const (
	// tidyLimit bounds the recovery of a job that is stopping. With
	// savepointGrace and abandonAfter, a savepoint takes at most ten seconds.
	tidyLimit = 4 * time.Second
	// discardLimit leaves a discard, which nothing repeats, time to remove many objects or build a key.
	discardLimit = time.Hour
	// parallelRecoveries bounds the connections that recovering old lanes opens.
	parallelRecoveries = 8
)

// recoverLanes recovers every lane that the job has ever had, each through try.
func (j *Job) recoverLanes(ctx context.Context, try func(context.Context, string, task) error) error {
	run := j.run
	lanes, err := run.Lanes(ctx)
	if err != nil {
		return err
	}
	var recoveries errgroup.Group
	recoveries.SetLimit(parallelRecoveries)
	for _, id := range lanes {
		recoveries.Go(func() error {
			return try(ctx, j.nameOf(Part(id)), func(ctx context.Context, a *attempt) error {
				l := j.newLane(id, a)
				defer l.close()
				return l.recover(ctx, run)
			})
		})
	}
	return recoveries.Wait()
}

// stop ends a run that did not finish, because of cause or because ctx ended.
func (j *Job) stop(ctx context.Context, cause error) (ledger.State, error) {
	always := context.WithoutCancel(ctx)
	// Asking in this order never takes an interruption for a cancel.
	switch ended := ctx.Err() != nil; {
	case j.left(ctx, cause):
		return "", cause
	case ended:
		return j.cancel(always)
	case !stopped(cause):
		j.warnUntidy(j.tidy(always, ledger.Failing))
	default:
		if cause = j.savepoint(ctx); cause == nil {
			return ledger.SavepointDone, nil
		}
		if ended = ctx.Err() != nil; j.left(ctx, cause) {
			return "", cause
		}
		if ended {
			return j.cancel(always)
		}
	}
	// If this fails the job is left as a crash would leave it, which is restorable.
	_ = j.run.SetState(always, ledger.Failed, j.secrets.Redact(cause.Error()))
	return ledger.Failed, cause
}

// tidy shuts out the lanes and recovers them, so that the counts are true and
// nothing is left half done.
func (j *Job) tidy(ctx context.Context, state ledger.State) error {
	err := j.engine.step(ctx, Point{Step: Stop}, func() (err error) {
		j.run, err = j.run.Stop(ctx, state)
		return err
	})
	if err != nil || j.phase != ledger.Moving {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, tidyLimit)
	defer cancel()
	return j.recoverLanes(ctx, once)
}

func (j *Job) warnUntidy(err error) {
	if err != nil {
		diag.Log(j.engine.Log, diag.CleanupFailed.Warnf("job %d could not tidy up: %w", j.ID, err))
	}
}

// savepoint needs only that every record has settled. What could not be cleared
// away does no harm, and the restore clears it.
func (j *Job) savepoint(ctx context.Context) error {
	untidy := j.tidy(ctx, ledger.DoingSavepoint)
	unsettled, err := j.run.Unsettled(ctx)
	if err == nil && unsettled {
		err = untidy
	}
	if err == nil {
		err = j.run.SetState(ctx, ledger.SavepointDone, "")
	}
	if err != nil {
		return savepointFailed(err)
	}
	j.warnUntidy(untidy)
	return nil
}

func savepointFailed(cause error) error {
	return diag.SavepointFailed.Errorf("the savepoint failed: %w", cause).Fix("nothing is lost; restore the job once that is mended")
}

// cancel drops the job's state, unless it is to be kept or publishing has begun,
// which only a restore can complete.
func (j *Job) cancel(ctx context.Context) (ledger.State, error) {
	j.warnUntidy(j.tidy(ctx, ledger.Canceling))
	// An upstream that handed rows over has forgotten them, so only a discard may drop them.
	owing, err := j.engine.Ledger.HasParcels(ctx, j.ID)
	if err != nil {
		return ledger.Failed, err
	}
	if owing {
		diag.Log(j.engine.Log, diag.RowsUndelivered.Warnf("job %d has accepted rows that may not have reached its sinks", j.ID))
	}
	if !j.discard && (j.plan.Env.RetainOnCancel || j.phase == ledger.Drained || owing) {
		j.warnUntidy(j.run.SetState(ctx, ledger.Canceled, ""))
		return ledger.Canceled, nil
	}
	if err := j.findKin(ctx); err != nil {
		return ledger.Failed, err
	}
	// The ledger goes first, so that no restore can look for what the sinks remove.
	if err := j.close(ctx, ledger.Canceled); err != nil {
		return ledger.Failed, err
	}
	limit := tidyLimit
	if j.discard {
		limit = discardLimit
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	j.warnUntidy(j.finish(ctx, false))
	return ledger.Canceled, nil
}

// findKin tells the sinks who else counts on what the job has inherited.
func (j *Job) findKin(ctx context.Context) error {
	if len(j.identity.Ancestors) == 0 {
		return nil
	}
	stored := ledger.Job{ID: j.ID, Ancestors: j.identity.Ancestors}
	ancestor, err := j.engine.Ledger.Ancestor(ctx, stored)
	coheir, err2 := j.engine.Ledger.Coheir(ctx, stored)
	j.identity.AncestorWaits, j.identity.CoheirWaits = ancestor != 0, coheir != 0
	return errors.Join(err, err2)
}

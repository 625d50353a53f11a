package cli

import (
	"context"
	"fmt"

	"github.com/culvert-sync/culvert/internal/copyjob"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// findUnfinished returns nil if there is no earlier run that did not report its end.
func (c *copying) findUnfinished(ctx context.Context) (*copyjob.Unfinished, error) {
	note, err := copyjob.ReadPending(c.note)
	if note == nil {
		return nil, err
	}
	state, _, err := openLedger(ctx, c.args.stateDir)
	if err != nil {
		return nil, err
	}
	defer state.Close() //nolint:errcheck // nothing was written
	return note.Find(ctx, state)
}

// earlierRun returns the job to go on with, whose id is 0 if there is none, and gives up one that cannot go on.
func (c *copying) earlierRun(ctx context.Context, j *copyjob.Job, plan *job.Plan) (ledger.Job, error) {
	u, err := c.findUnfinished(ctx)
	if u == nil || err != nil {
		return ledger.Job{}, err
	}
	switch fate, err := c.planner.FateOf(ctx, u, j, plan, c.args.restart); {
	case err != nil:
		return ledger.Job{}, err
	case fate == copyjob.Resume:
		return u.Stored, nil
	case fate == copyjob.GiveUp:
		return ledger.Job{}, c.giveUp(ctx, u)
	}
	return ledger.Job{}, nil
}

// tidy leaves nothing of a run that failed with nothing to go on from.
func (c *copying) tidy(ctx context.Context) {
	if u, err := c.findUnfinished(ctx); err == nil && u != nil && u.Blank {
		_ = c.giveUp(ctx, u) // the next run tries again, and the failure is what matters now
	}
}

// giveUp cancels a run for good, and removes what it has staged and its replication slot.
func (c *copying) giveUp(ctx context.Context, u *copyjob.Unfinished) error {
	plan, _, err := c.load(ctx, u.Text, loadOptions{})
	if diag.IsTransient(err) {
		return err
	} else if err != nil {
		// Its source may be gone, which must not stand in the way of a new run.
		if !u.Blank {
			diag.Log(c.log, diag.CleanupFailed.Warnf("what an unfinished run of this copy has staged stays, since it can no longer be planned: %s", diag.From(err, diag.Internal).Message()))
		}
		return copyjob.RemovePending(c.note)
	}
	end, err := c.execute(ctx, &runArgs{restore: u.ID, discard: true, stateDir: c.args.stateDir}, plan,
		func(context.Context, *engine.Job, *job.Plan) func() { return func() {} })
	if err == nil {
		err = end.result.Err
	}
	if err == nil {
		err = c.dropSlot(ctx, plan)
	}
	if err != nil {
		return err
	}
	return copyjob.RemovePending(c.note)
}

func (c *copying) dropSlot(ctx context.Context, plan *job.Plan) error {
	removed, err := plan.Sources[0].Retire(ctx)
	for _, line := range removed {
		fmt.Fprintln(c.stderr, diag.Printable(line, ""))
	}
	return err
}

// unfollow ends a copy that follows. Its slot goes even if the state folder knows nothing of it.
func (c *copying) unfollow(ctx context.Context) error {
	u, err := c.findUnfinished(ctx)
	if u != nil && err == nil && u.Stored.Phase != ledger.Closed {
		err = c.giveUp(ctx, u)
	}
	if err != nil {
		return err
	}
	text, err := c.planner.SlotText(ctx)
	if err == nil && text != "" {
		var plan *job.Plan
		if plan, _, err = c.load(ctx, text, loadOptions{sourcesOnly: true}); err == nil {
			err = c.dropSlot(ctx, plan)
		}
	}
	if err == nil {
		from, to := c.planner.Sides()
		c.printf("%s no longer follows %s, and keeps the rows that it has.\n", diag.Printable(to, ""), diag.Printable(from, ""))
	}
	return err
}

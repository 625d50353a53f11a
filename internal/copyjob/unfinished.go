package copyjob

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Unfinished is an earlier run of the same copy that did not report its end.
type Unfinished struct {
	Pending
	Stored ledger.Job
	// Blank is set if it is certain to have left no row, written or staged.
	Blank bool
}

// Find returns the run that the note is of, or nil if it never came to the ledger.
func (n *Pending) Find(ctx context.Context, state *ledger.Ledger) (*Unfinished, error) {
	stored, err := state.Job(ctx, n.ID)
	if err != nil || stored.State == ledger.Unknowable {
		return nil, err
	}
	counts, err := state.Counts(ctx, n.ID)
	// A killed run may have committed rows that it had no time to count.
	settled := stored.State == ledger.Failed || stored.State == ledger.SavepointDone
	blank := settled && !slices.ContainsFunc(counts, func(c ledger.Count) bool {
		return c.Rows > 0 && (c.Side == ledger.Written || c.Side == ledger.Staged)
	})
	return &Unfinished{Pending: *n, Stored: stored, Blank: blank}, err
}

// Fate is what a new run does about an unfinished one.
type Fate int

// The fates.
const (
	PassOver Fate = iota // it has ended for good
	Resume
	GiveUp // it is discarded first
)

// FateOf gives up a run that cannot go on, unless starting over would then repeat its rows or be refused.
func (p *Planner) FateOf(ctx context.Context, u *Unfinished, j *Job, plan *job.Plan, restart bool) (Fate, error) {
	same, over := u.Fingerprint == j.Fingerprint(), restart || p.targetIsGone()
	switch {
	case u.Stored.State == ledger.Finished && same && !over && p.repeats():
		return Resume, nil
	case u.Stored.Phase == ledger.Closed:
		return PassOver, nil
	case over:
	case p.Follow || same && !u.Blank:
		return Resume, nil
	case !u.Blank && p.repeats():
		return PassOver, diag.JobChanged.Errorf("an unfinished run of this copy may have written rows, and FROM or the flags have changed since").
			Fix("run it again as it was; or remove its rows from TO, and add --restart")
	}
	err := probeTables(ctx, j, plan)
	if err != nil && !u.Blank {
		if problem := diag.From(err, diag.Internal); problem.Code == diag.TargetNotEmpty {
			err = diag.JobChanged.Errorf("%s, which an unfinished run of this copy may have written", problem.Message()).
				Fix("to go on, run it again as it was; to start over, add --replace")
		}
	}
	return GiveUp, err
}

// CheckSides refuses, before anything is changed, a target that is in the way or a source that is
// not ready. Earlier is the run to go on with, if it has an id.
func (p *Planner) CheckSides(ctx context.Context, j *Job, plan *job.Plan, earlier ledger.Job) error {
	if earlier.ID == 0 || earlier.Phase == ledger.Moving { // later, a file that is there is its own
		if err := p.checkFiles(ctx, j); err != nil {
			return err
		}
	}
	if earlier.ID != 0 {
		return nil
	}
	if prober, ok := plan.Sources[0].Impl.(connector.Prober); ok && p.Follow {
		if err := prober.Probe(ctx); err != nil {
			return err
		}
	}
	return probeTables(ctx, j, plan)
}

// probeTables leaves out a folder, which is probed by writing a file that a kill would leave behind.
func probeTables(ctx context.Context, j *Job, plan *job.Plan) error {
	if prober, ok := plan.Sinks[0].Impl.(connector.Prober); ok && !j.writesFiles() {
		return prober.Probe(ctx)
	}
	return nil
}

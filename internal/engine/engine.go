// Package engine runs plans. docs/architecture.md walks through one batch and
// one checkpoint, and gives the invariants that this package keeps.
//
// The goroutines of a job, each owned by the one above it:
//
//	Job.Run                  states, save modes, stopping, the committer
//	├ supervisor             one for each enumerator and lane: retries
//	│ └ attempt              an enumerator, or a lane's transforms, writers and checkpoints
//	│   └ feed               a lane's claims and bounded reads
//	│     └ read             one for each unbounded split
//
// Attempts share nothing but the ledger. One that ignores its cancellation is
// abandoned, which is safe because every write it could still make is fenced.
// On a cluster the scheduler takes the place of the supervisors; see spread.go.
package engine

import (
	"context"
	"crypto/rand"
	"encoding/binary"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// History is how long the ledger remembers a job that has ended for good.
const History = 30 * 24 * time.Hour

// Engine runs jobs against one ledger.
type Engine struct {
	Ledger *ledger.Ledger
	Log    *slog.Logger
	// Hook, if set, is called before and after each step. Tests make faults with it.
	Hook Hook
}

// Request asks for a job to be run.
type Request struct {
	Plan *job.Plan
	// ID is the job's id, or 0 for a new one. An unfinished job of that id resumes.
	ID int64
	// Restore refuses an id that the ledger does not know.
	Restore bool
	// Forget makes a new job start afresh, whatever earlier ones of its name remembered.
	Forget bool
	// Replays is the id of the job whose bad rows the plan replays, if it does.
	Replays int64
	// Discard cancels the job for good instead of running it.
	Discard bool
	// Secrets are kept out of the failure that the ledger stores.
	Secrets *diag.Secrets
	// Observer may be nil.
	Observer Observer
}

// Admit claims a job for this process and makes sure that the ledger knows it,
// so that from here on it can be restored. The caller must call [Job.Run].
func (e *Engine) Admit(ctx context.Context, r Request) (*Job, error) {
	if r.ID == 0 {
		r.ID = NewID()
	}
	unlock, err := e.Ledger.Lock(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	j, err := e.admit(ctx, r)
	if err != nil {
		unlock()
		return nil, err
	}
	j.unlock = unlock
	return j, nil
}

func (e *Engine) admit(ctx context.Context, r Request) (*Job, error) {
	if err := e.Ledger.Prune(ctx, time.Now().Add(-History)); err != nil {
		return nil, err
	}
	stored, err := e.Ledger.Job(ctx, r.ID)
	if err != nil {
		return nil, err
	}
	resumed := stored.State != ledger.Unknowable
	switch {
	case resumed:
		if err = e.checkResumable(stored, r); err == nil && r.Discard {
			err = e.checkNoHeir(ctx, stored)
		}
	case r.Restore:
		err = diag.UnknownJob.Errorf("there is no job %d to restore", r.ID).Fix("check the id and the state folder")
	default:
		stored = ledger.Job{
			ID: r.ID, Name: r.Plan.Env.Name, Incarnation: ledger.NewIncarnation(),
			Outline: outlineOf(r.Plan), State: ledger.Created, Phase: ledger.Moving,
		}
		err = e.create(ctx, stored, r)
	}
	if err != nil {
		return nil, err
	}
	j := e.newJob(stored, r)
	j.Resumed = resumed
	return j, nil
}

func (e *Engine) newJob(stored ledger.Job, r Request) *Job {
	return &Job{
		ID: r.ID, engine: e, plan: r.Plan, secrets: r.Secrets, observer: r.Observer, phase: stored.Phase, discard: r.Discard, unlock: func() {},
		identity: connector.Job{ID: r.ID, Incarnation: stored.Incarnation, Ancestors: stored.Ancestors, Log: e.Log},
		stopping: make(chan struct{}),
	}
}

// create adds a new job, after looking at the jobs that it follows.
func (e *Engine) create(ctx context.Context, j ledger.Job, r Request) error {
	if r.Replays != 0 {
		// A replay runs once, so it would miss the rows that are still to come.
		switch original, err := e.Ledger.Job(ctx, r.Replays); {
		case err != nil:
			return err
		case original.State != ledger.Unknowable && original.Phase != ledger.Closed:
			return diag.BadReplay.Errorf("job %d has not ended", r.Replays).Fix("let it finish first")
		}
	}
	if err := e.warnOfUnfinished(ctx, j, r.Plan); err != nil {
		return err
	}
	if r.Forget {
		if err := e.Ledger.Forget(ctx, j.Name); err != nil {
			return err
		}
	}
	return e.Ledger.Create(ctx, j)
}

// warnOfUnfinished speaks up if a new job looks like one that was meant to resume.
func (e *Engine) warnOfUnfinished(ctx context.Context, j ledger.Job, plan *job.Plan) error {
	remembers := len(plan.Remembering()) > 0
	follows := slices.ContainsFunc(plan.Sources, func(s *job.Source) bool { return s.Impl.Traits().Evolves || s.Impl.Traits().Single })
	if !remembers && !follows {
		return nil
	}
	id, err := e.Ledger.Unfinished(ctx, j.Name)
	if err != nil || id == 0 {
		return err
	}
	other, err := e.Ledger.Job(ctx, id)
	if remembers {
		diag.Log(e.Log, diag.UnfinishedRun.Warnf("job %d of the same name is unfinished, so its rows are read again", id))
	} else if err == nil && other.Shape == j.Shape {
		diag.Log(e.Log, diag.UnfinishedRun.Warnf("job %d of the same name is unfinished, and this new job does not go on from it", id).
			Fix("resume that one with --restore %d; a job that is always started with one --job-id resumes by itself", id))
	}
	return err
}

func outlineOf(plan *job.Plan) ledger.Outline {
	return ledger.Outline{Shape: plan.Shape(), Digest: plan.Digest, Footing: plan.Footing()}
}

// ReplayID is the id under which a job's bad rows are replayed. Being always the
// same, it makes a second replay resume the first instead of repeating it.
func ReplayID(job int64) int64 { return job ^ 1<<62 }

// Resumable returns why a job that the ledger knows could not resume with this plan, or nil.
func (e *Engine) Resumable(ctx context.Context, r Request) error {
	stored, err := e.Ledger.Job(ctx, r.ID)
	if err != nil {
		return err
	}
	quiet := Engine{Log: slog.New(slog.DiscardHandler)} // its warnings come when it is admitted
	return quiet.checkResumable(stored, r)
}

func (e *Engine) checkResumable(stored ledger.Job, r Request) error {
	ended := stored.Updated.Format(time.DateTime)
	misfit := fits(stored, r)
	switch same := stored.Digest == r.Plan.Digest; {
	case stored.State == ledger.Finished && same:
		diag.Log(e.Log, diag.JobFinished.Warnf("job %d already finished at %s, so there is nothing to do", stored.ID, ended).
			Fix("to run it anew, use another id"))
	case stored.State == ledger.Finished:
		return diag.JobFinished.Errorf("a different job with the id %d finished at %s", stored.ID, ended).Fix("use another id")
	case stored.Phase == ledger.Closed:
		return diag.JobCanceled.Errorf("job %d was cancelled at %s and cannot resume", stored.ID, ended).Fix("use another id")
	case misfit != nil:
		return misfit
	case !same && !r.Discard:
		diag.Log(e.Log, diag.JobChanged.Warnf("job %d resumes with changed options; they apply to the rows that are left", stored.ID))
	}
	return nil
}

// checkNoHeir keeps a discard from removing staged work that another job has taken over.
func (e *Engine) checkNoHeir(ctx context.Context, stored ledger.Job) error {
	heir, err := e.Ledger.Heir(ctx, stored)
	if err == nil && heir != 0 {
		err = diag.JobRunning.Errorf("job %d goes on from job %d, and counts on what that has staged", heir, stored.ID).Fix("let job %d finish, or discard it first", heir)
	}
	return err
}

// fits returns why a plan cannot go on from a job's state, or nil.
func fits(stored ledger.Job, r Request) error {
	plan, footing := r.Plan, r.Plan.Footing()
	if r.Discard { // it reads nothing more
		footing = footing.Targets()
	}
	if !plan.Fits(stored.Shape) {
		return diag.JobChanged.Errorf("job %d was started as [%s], and is now [%s]", stored.ID, stored.Shape, plan.Shape()).
			Fix("resume with the job file as it was, or use another id")
	}
	if departure := footing.Departure(stored.Footing); departure != "" {
		return diag.JobChanged.Errorf("job %d cannot resume: %s", stored.ID, departure).Fix("resume it as it was started, or use another id")
	}
	return nil
}

// NewID returns an id like SeaTunnel's: ordered by time, and some 18 digits long.
func NewID() int64 {
	const randomBits = 21
	since := time.Since(time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)).Milliseconds()
	return max(since, 1)<<randomBits | int64(binary.BigEndian.Uint32(random(4))>>(32-randomBits))
}

func random(n int) []byte {
	b := make([]byte, n)
	rand.Read(b)
	return b
}

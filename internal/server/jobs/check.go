package jobs

import (
	"context"
	"io"
	"log/slog"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// inquiry asks whether a job is in order. On a cluster a worker answers it.
type inquiry struct {
	Request    request  `json:"request"`
	Offline    bool     `json:"offline,omitempty"`
	Probe      bool     `json:"probe,omitempty"`
	Resnapshot []string `json:"resnapshot,omitempty"`
	// Resume is the id of a job whose state it must fit, or 0.
	Resume int64 `json:"resume,string"`
	// Discard, if set, has the job discarded once it is found in order.
	Discard *disposal `json:"discard,omitempty"`
}

// finding answers an inquiry.
type finding struct {
	// Refusal holds every problem, though the job may be valid.
	Refusal
	Valid bool
	// Outline has what follows from the plan, if there is one.
	Outline client.Job
	// Removed has a line for each thing that retiring the job removed.
	Removed []string `json:",omitempty"`

	// The rest stays in the process that examined it.
	plan    *job.Plan
	secrets *diag.Secrets
}

// refuse adds an error to a finding that was valid.
func (f *finding) refuse(err error) {
	f.Valid, f.Passing, f.Problems = false, diag.IsTransient(err), append(f.Problems, Describe(err, f.secrets))
}

// Check reports every problem of a job, and runs nothing. With connect it also tests
// the job's inputs and outputs.
func (m *Manager) Check(ctx context.Context, s client.Submission, connect bool) client.Verdict {
	var found finding
	if connect {
		found = m.runner.check(ctx, requestOf(s))
	} else {
		found = m.examine(ctx, inquiry{Request: requestOf(s), Offline: true}, nil)
	}
	return client.Verdict{Valid: found.Valid, Problems: append([]client.Problem{}, found.Problems...), Graph: found.Outline.Graph}
}

// examine needs the ledger only for [inquiry.Resume].
func (p *planner) examine(ctx context.Context, q inquiry, state *ledger.Ledger) (found finding) {
	in := planning{secrets: &diag.Secrets{}, log: slog.New(slog.DiscardHandler), rows: io.Discard, offline: q.Offline}
	plan, problems := p.plan(ctx, q.Request, in)
	found.plan, found.secrets = plan, in.secrets
	refuse := func(more ...*diag.Error) {
		problems, found.Valid = append(problems, more...), found.Valid && len(more) == 0
	}
	if found.Valid = plan != nil; found.Valid {
		outline(&found.Outline, plan, in.secrets)
		if problem := resnapshotAll(plan, q.Resnapshot); problem != nil {
			refuse(problem)
		}
	}
	if found.Valid && q.Probe {
		for _, more := range plan.Probe(ctx) {
			refuse(more...)
		}
	}
	if found.Valid && q.Resume != 0 {
		if err := (&engine.Engine{Ledger: state}).Resumable(ctx, engine.Request{Plan: plan, ID: q.Resume}); err != nil {
			refuse(diag.From(err, diag.LedgerFailed))
		}
	}
	found.Refusal = *refusal(in.secrets, problems...)
	return found
}

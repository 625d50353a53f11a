package jobs

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// pending is the stored state of a job that waits. Any other that is unfinished is stored as running.
const pending = ledger.State(client.Pending)

// record is a job as it is stored. The ledger's version covers its JSON.
type record struct {
	request request
	report  client.Job
}

// request is what it takes to run a job again.
type request struct {
	Name      string            `json:"name,omitempty"`
	Format    client.Format     `json:"format"`
	Text      []byte            `json:"text"` // in any encoding that a job file may have
	Variables map[string]string `json:"variables,omitempty"`
	Wish      wish              `json:"wish,omitempty"`

	Environment map[string]string `json:"environment,omitempty"`
	Includes    map[string]string `json:"includes,omitzero"`
}

// wish is how a user has asked a job to stop. It is stored, so that a crash does not undo it.
type wish string

const (
	toRun       wish = ""
	toSavepoint wish = "savepoint"
	toCancel    wish = "cancel"
)

func (m *Manager) store(ctx context.Context, r record) error {
	s := ledger.Submission{Job: int64(r.report.ID), State: ledger.State(r.report.State)}
	if !r.report.State.Ended() && s.State != pending {
		s.State = ledger.Running
	}
	if r.report.Live = nil; r.report.State.Ended() && !r.report.Restorable {
		r.request = request{} // no more use can come of its secrets
	}
	var err1, err2 error
	s.Request, err1 = json.Marshal(r.request)
	s.Report, err2 = json.Marshal(r.report)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return m.opts.Ledger.PutSubmission(context.WithoutCancel(ctx), s)
}

// stored returns a job's record, or nil.
func (m *Manager) stored(ctx context.Context, id int64) (*record, error) {
	s, err := m.opts.Ledger.Submission(ctx, id)
	if err != nil || s.State == ledger.Unknowable {
		return nil, err
	}
	var r record
	if err := errors.Join(json.Unmarshal(s.Request, &r.request), json.Unmarshal(s.Report, &r.report)); err != nil {
		return nil, damaged(id, err)
	}
	return &r, nil
}

func damaged(id int64, err error) error {
	return diag.LedgerFailed.Errorf("the record of job %d is damaged: %w", id, err)
}

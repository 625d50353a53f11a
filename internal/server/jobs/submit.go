package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Submit plans and stores a job, and returns without waiting for it to run. If the
// job's text or systems are at fault, the error is a [*Refusal].
func (m *Manager) Submit(ctx context.Context, s client.Submission) (client.Job, error) {
	if err := checkSubmission(s); err != nil {
		return client.Job{}, err
	}
	if s.ID == 0 {
		s.ID = client.ID(engine.NewID())
	}
	if err := m.awaitStop(ctx, s); err != nil {
		return client.Job{}, err
	}
	release, err := m.runner.claim(ctx, int64(s.ID))
	if err != nil {
		return client.Job{}, err
	}
	defer release()
	if j, err := m.runner.unfinished(ctx, int64(s.ID)); err != nil {
		return client.Job{}, err
	} else if j != nil {
		return *j, nil
	}
	r, err := m.recordFor(ctx, s)
	if err != nil {
		return client.Job{}, err
	}
	j, err := m.runner.start(ctx, r, s)
	if err != nil && s.From != 0 {
		m.dropCopy(context.WithoutCancel(ctx), int64(s.ID))
	}
	return j, err
}

// dropCopy closes the state that a refused submission took from another job. It would
// otherwise count for ever as a job that needs what that one has staged.
func (m *Manager) dropCopy(ctx context.Context, id int64) {
	if accepted, err := m.stored(ctx, id); err != nil || accepted != nil {
		return
	}
	if copied, err := m.opts.Ledger.Job(ctx, id); err == nil && len(copied.Ancestors) > 0 {
		_ = closeInLedger(ctx, m.opts.Ledger, id, 0) // then `culvert discard` can do it
	}
}

// awaitStop holds a restore back while the job is on its way to an end. It would
// otherwise be taken for a repeat of a job that runs, and then nothing would run.
func (m *Manager) awaitStop(ctx context.Context, s client.Submission) error {
	if !restores(s) {
		return nil
	}
	id := int64(cmp.Or(s.From, s.ID))
	j, err := m.runner.unfinished(ctx, id)
	if j != nil && (j.State == client.DoingSavepoint || j.State == client.Canceling || j.State == client.Failing) {
		return m.runner.await(ctx, id)
	}
	return err
}

func restores(s client.Submission) bool { return s.Restore || s.From != 0 }

func checkSubmission(s client.Submission) error {
	switch {
	case s.ID < 0 || s.From < 0:
		return diag.BadUsage.Errorf("a job's id is a number above 0")
	case s.Restore && s.ID == 0:
		return diag.BadUsage.Errorf("a restore needs the job's id")
	case s.Restore && s.From != 0:
		return diag.BadUsage.Errorf("a job is restored under its own id or started from another's state, not both")
	case s.Resnapshot != nil && !restores(s):
		return diag.BadUsage.Errorf("only a restore can take a snapshot again; a new job reads every table anyway")
	}
	return nil
}

// recordFor returns the record with which a submission starts.
func (m *Manager) recordFor(ctx context.Context, s client.Submission) (record, error) {
	r := record{request: requestOf(s), report: client.Job{ID: s.ID, Created: time.Now()}}
	before, err := m.stored(ctx, int64(s.ID))
	if err != nil {
		return r, err
	}
	state, err := m.opts.Ledger.Job(ctx, int64(s.ID))
	switch {
	case err != nil:
		return r, err
	case !s.Restore && (before != nil || state.State != ledger.Unknowable):
		return r, diag.JobIDTaken.Errorf("job %d has already been submitted", s.ID).Fix("restore it, or use another id")
	case state.State == ledger.Finished:
		return r, diag.JobFinished.Errorf("job %d has finished, so there is nothing to restore", s.ID).Fix("submit it under another id")
	case before != nil:
		r.report, r.request.Name, r.turn = before.report, cmp.Or(s.Name, before.request.Name), before.turn
	case s.From != 0:
		if before, err = m.stored(ctx, int64(s.From)); err != nil {
			return r, err
		}
	}
	if s.Text == "" {
		if before == nil || len(before.request.Text) == 0 {
			return r, missingText(s, state)
		}
		r.request = before.request
		r.request.Name, r.request.Wish, r.request.Defaults = cmp.Or(s.Name, r.request.Name), toRun, nil
	}
	return r, nil
}

func missingText(s client.Submission, state ledger.Job) error {
	switch {
	case state.Phase == ledger.Closed:
		return diag.JobCanceled.Errorf("job %d was cancelled and cannot resume", s.ID).Fix("submit it under another id")
	case restores(s):
		return diag.UnknownJob.Errorf("this server does not have the text of job %d", cmp.Or(s.From, s.ID)).Fix("check the id, and send the job file too")
	}
	return diag.BadUsage.Errorf("the job's text is empty")
}

// restore puts in the ledger the state that a submission goes on from.
func (m *Manager) restore(ctx context.Context, s client.Submission) error {
	from := int64(cmp.Or(s.From, s.ID))
	if j, err := m.runner.unfinished(ctx, from); err != nil {
		return err
	} else if j != nil {
		return diag.JobRunning.Errorf("job %d has not ended, so its state cannot be taken over", from).Fix("stop it with a savepoint first")
	}
	return m.opts.Archive.Restore(ctx, m.opts.Ledger, from, int64(s.ID))
}

func tooManyJobs() error {
	return diag.NoRoom.Errorf("the server already has %d unfinished jobs", MaxUnfinished).Fix("submit it later")
}

func noRoomNow() error {
	return diag.NoRoom.Errorf("the server has no room for the job now").Fix("submit it later, or set job-schedule-strategy to WAIT")
}

package jobs

import (
	"cmp"
	"context"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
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
	release, err := m.claim(ctx, int64(s.ID))
	if err != nil {
		return client.Job{}, err
	}
	defer release()
	if e := m.find(int64(s.ID)); e != nil {
		return e.view(ctx), nil
	}
	r, err := m.recordFor(ctx, s)
	if err != nil {
		return client.Job{}, err
	}
	e := m.newEntry(r)
	e.resnapshot = s.Resnapshot
	if err := m.accept(ctx, e, s); err != nil {
		if e.cancel(); r.report.Started.IsZero() {
			e.file.remove()
		}
		return client.Job{}, err
	}
	return e.view(ctx), nil
}

// awaitStop holds a restore back while the job is on its way to an end. It would
// otherwise be taken for a repeat of a job that runs, and then nothing would run.
func (m *Manager) awaitStop(ctx context.Context, s client.Submission) error {
	id := cmp.Or(s.From, s.ID)
	e := m.find(int64(id))
	if e == nil || !s.Restore && s.From == 0 {
		return nil
	}
	switch e.view(ctx).State {
	case client.DoingSavepoint, client.Canceling, client.Failing:
		_, err := m.Wait(ctx, id)
		return err
	default:
		return nil
	}
}

func checkSubmission(s client.Submission) error {
	switch {
	case s.ID < 0 || s.From < 0:
		return diag.BadUsage.Errorf("a job's id is a number above 0")
	case s.Restore && s.ID == 0:
		return diag.BadUsage.Errorf("a restore needs the job's id")
	case s.Restore && s.From != 0:
		return diag.BadUsage.Errorf("a job is restored under its own id or started from another's state, not both")
	case s.Resnapshot != nil && !s.Restore && s.From == 0:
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
		r.report, r.request.Name = before.report, cmp.Or(s.Name, before.request.Name)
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
		r.request.Name, r.request.Wish = cmp.Or(s.Name, r.request.Name), toRun
	}
	return r, nil
}

func missingText(s client.Submission, state ledger.Job) error {
	switch {
	case state.Phase == ledger.Closed:
		return diag.JobCancelled.Errorf("job %d was cancelled and cannot resume", s.ID).Fix("submit it under another id")
	case s.Restore || s.From != 0:
		return diag.UnknownJob.Errorf("this server does not have the text of job %d", cmp.Or(s.From, s.ID)).Fix("check the id, and send the job file too")
	}
	return diag.BadUsage.Errorf("the job's text is empty")
}

// accept checks that a job can start, and then stores and launches it.
func (m *Manager) accept(ctx context.Context, e *entry, s client.Submission) error {
	plan, err := e.plan(ctx)
	if err != nil {
		return err
	}
	if err := m.checkRoom(e.report.Lanes); err != nil {
		return err
	}
	if s.Restore || s.From != 0 {
		if err := m.restore(ctx, e, plan, int64(cmp.Or(s.From, s.ID))); err != nil {
			return err
		}
	}
	ticket := m.room.enter(e.report.Lanes)
	if ticket.waits() && m.opts.Reject {
		ticket.leave()
		return diag.NoRoom.Errorf("the server has no room for the job now").Fix("submit it later, or set job-schedule-strategy to WAIT")
	}
	e.report.State = client.Scheduled
	if ticket.waits() {
		// Its tables may have changed by the time that it starts.
		e.report.State, plan = client.Pending, nil
	}
	if err := m.store(ctx, e.record); err != nil {
		ticket.leave()
		return err
	}
	m.launch(e, plan, ticket)
	return nil
}

func (m *Manager) checkRoom(lanes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.life.Err() != nil:
		return context.Cause(m.life)
	case lanes > m.opts.Slots:
		return diag.NoRoom.Errorf("the job has %d lanes, and the server only %d slots", lanes, m.opts.Slots).Fix("lower its parallelism")
	case len(m.active) >= MaxUnfinished:
		return diag.NoRoom.Errorf("the server already has %d unfinished jobs", MaxUnfinished).Fix("submit it later")
	}
	return nil
}

// restore puts the state of the job from in the ledger, and checks that the plan fits it.
func (m *Manager) restore(ctx context.Context, e *entry, plan *job.Plan, from int64) error {
	if m.find(from) != nil {
		return diag.JobRunning.Errorf("job %d has not ended, so its state cannot be taken over", from).Fix("stop it with a savepoint first")
	}
	if err := m.opts.Archive.Restore(ctx, m.opts.Ledger, from, e.id); err != nil {
		return err
	}
	if err := e.engine().Resumable(ctx, engine.Request{Plan: plan, ID: e.id}); err != nil {
		return refusal(e.secrets, diag.From(err, diag.LedgerFailed))
	}
	e.report.Restored = true
	return nil
}

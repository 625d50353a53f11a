package jobs

import (
	"context"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Cancel asks a job to stop for good, and returns without waiting. One that has
// ended is left as it is.
func (m *Manager) Cancel(ctx context.Context, id client.ID) error {
	release, err := m.claim(ctx, int64(id))
	if err != nil {
		return err
	}
	defer release()
	if e := m.find(int64(id)); e != nil {
		return e.ask(toCancel)
	}
	_, err = m.Job(ctx, id)
	return err
}

// Savepoint asks a job to stop at a savepoint, and returns without waiting; see
// [Manager.Wait]. After an error the job is as it was. For a job whose savepoint file
// could not be written, it tries that again.
func (m *Manager) Savepoint(ctx context.Context, id client.ID) error {
	release, err := m.claim(ctx, int64(id))
	if err != nil {
		return err
	}
	defer release()
	e := m.find(int64(id))
	if e == nil {
		return m.archiveAgain(ctx, id)
	}
	switch state := e.view(ctx).State; state {
	case client.DoingSavepoint:
		return nil
	case client.Scheduled, client.Running:
	default:
		return notRunning(id, state)
	}
	if err := m.opts.Archive.Probe(ctx); err != nil {
		problem := diag.SavepointFailed.Errorf("the savepoint storage cannot be written, so the job runs on: %w", err).Fix("mend the storage, and ask again")
		diag.Log(e.log, problem)
		e.noteSavepoint(time.Now(), "", problem)
		return problem
	}
	return e.ask(toSavepoint)
}

func notRunning(id client.ID, state client.State) error {
	return diag.JobNotRunning.Errorf("job %d is not running: it is %s", id, state)
}

// Wait returns a job once it has ended.
func (m *Manager) Wait(ctx context.Context, id client.ID) (client.Job, error) {
	e := m.find(int64(id))
	if e == nil {
		return m.Job(ctx, id)
	}
	select {
	case <-e.done:
	case <-ctx.Done():
		return client.Job{}, context.Cause(ctx)
	}
	if j := e.view(ctx); j.State.Ended() {
		return j, nil
	}
	return client.Job{}, context.Cause(m.life)
}

// ask stores a wish, and then acts on it.
func (e *entry) ask(w wish) error {
	var before wish
	if err := e.save(func() { before, e.request.Wish = e.request.Wish, w }); err != nil {
		e.change(func() { e.request.Wish = before })
		return err
	}
	e.change(e.obey)
	return nil
}

// obey acts on the wish. The caller holds mu.
func (e *entry) obey() {
	switch {
	case e.report.State.Ended():
	case e.request.Wish == toCancel:
		e.report.State = client.Canceling
		e.cancel()
	case e.request.Wish == toSavepoint && e.running != nil:
		e.report.State, e.asked = client.DoingSavepoint, time.Now()
		e.running.Savepoint()
	}
}

// archive writes the file of a job that has stopped for a savepoint.
func (e *entry) archive(ctx context.Context, result engine.Result) engine.Result {
	var place string
	if result.Err == nil {
		place, result.Err = e.manager.write(ctx, e.id)
	}
	if result.Err != nil {
		result.State = ledger.Failed
	}
	var began time.Time
	e.change(func() { began = e.asked })
	e.noteSavepoint(began, place, result.Err)
	return result
}

func (m *Manager) write(ctx context.Context, id int64) (place string, err error) {
	if place, err = m.opts.Archive.Save(ctx, m.opts.Ledger, id); err != nil {
		return "", diag.SavepointFailed.Errorf("the job has stopped, but its savepoint file could not be written: %w", err).
			Fix("nothing is lost; ask for the savepoint again, or restore the job on this server")
	}
	return place, nil
}

func (m *Manager) archiveAgain(ctx context.Context, id client.ID) error {
	r, err := m.stored(ctx, int64(id))
	switch {
	case err != nil:
		return err
	case r == nil:
		return unknown(id)
	case r.report.State != client.Failed || r.request.Wish != toSavepoint || r.report.Failure.Code != diag.SavepointFailed.ID:
		return notRunning(id, r.report.State)
	}
	e, began := m.newEntry(*r), time.Now()
	defer e.cancel()
	place, err := m.write(ctx, e.id)
	if err != nil {
		return err
	}
	e.noteSavepoint(began, place, nil)
	return e.save(func() { e.report.State, e.report.Ended, e.report.Restorable = client.SavepointDone, time.Now(), true })
}

package jobs

import (
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
)

func TestJobsBeyondTheLimitWaitTheirTurnAlsoOverARestart(t *testing.T) {
	r := newRig(t, t.TempDir(), func(o *Options) { o.MaxJobs = 1 })
	first, dropped, last := r.submit(streaming), r.submit(batch), r.submit(batch)
	r.await(first, client.Running)
	r.Close()
	r.open()
	r.await(first, client.Running)
	if j := r.await(last, client.Pending); j.Waiting == "" {
		t.Error("the job does not say what it waits for")
	}
	r.expectCode(r.Savepoint(t.Context(), last), diag.JobNotRunning)
	r.check(r.Cancel(t.Context(), dropped))
	r.await(dropped, client.Canceled)
	r.check(r.Cancel(t.Context(), first))
	r.await(last, client.Finished)
}

func TestRejectAndOversizedJobsAreRefusedAtOnce(t *testing.T) {
	r := newRig(t, t.TempDir(), func(o *Options) { o.Slots, o.Reject = 1, true })
	_, err := r.Submit(t.Context(), client.Submission{Text: "env { parallelism = 2 }\n" + rows})
	r.expectCode(err, diag.NoRoom)
	r.submit(streaming)
	_, err = r.Submit(t.Context(), client.Submission{Text: batch})
	r.expectCode(err, diag.NoRoom)
}

func TestAWishStoredBeforeACrashIsGrantedAfterIt(t *testing.T) {
	for w, want := range map[wish]client.State{toCancel: client.Canceled, toSavepoint: client.SavepointDone} {
		t.Run(string(w), func(t *testing.T) {
			r := newRig(t, t.TempDir(), nil)
			id := r.submit(streaming)
			r.await(id, client.Running)
			r.Close()
			// This is what is left by a crash between storing the wish and acting on it.
			stored, err := r.stored(t.Context(), int64(id))
			r.check(err)
			stored.request.Wish = w
			r.check(r.store(t.Context(), *stored))
			r.open()
			if j := r.await(id, want); j.Restorable != (w == toSavepoint) {
				t.Errorf("restorable is %v", j.Restorable)
			}
		})
	}
}

func TestACancelStoredBeforeACrashNeedsNeitherRoomNorAPlan(t *testing.T) {
	r := newRig(t, t.TempDir(), func(o *Options) { o.MaxJobs = 2 })
	unplannable, _, queued := r.submit(streaming), r.submit(streaming), r.submit(batch)
	r.await(unplannable, client.Running)
	r.Close()
	for _, id := range []client.ID{unplannable, queued} {
		stored, err := r.stored(t.Context(), int64(id))
		r.check(err)
		stored.request.Wish, stored.request.Text = toCancel, []byte("source { Gone {} }")
		r.check(r.store(t.Context(), *stored))
	}
	r.open()
	r.await(unplannable, client.Canceled)
	r.await(queued, client.Canceled)
}

func TestARestoreAskedDuringTheSavepointFollowsIt(t *testing.T) {
	r := newRig(t, t.TempDir(), nil)
	id := r.submit(streaming)
	r.await(id, client.Running)
	r.storage.saving.Lock()
	time.AfterFunc(300*time.Millisecond, r.storage.saving.Unlock)
	r.check(r.Savepoint(t.Context(), id))
	_, err := r.Submit(t.Context(), client.Submission{ID: id, Restore: true})
	r.check(err)
	if j := r.await(id, client.Running); !j.Restored || j.Savepoint.Place == "" {
		t.Errorf("the job is %+v", j)
	}
}

func TestASavepointWhoseStorageFailsLosesNothingAndCanBeRetried(t *testing.T) {
	r, ctx := newRig(t, t.TempDir(), nil), t.Context()
	id := r.submit(streaming)
	r.await(id, client.Running)

	r.storage.noProbe.Store(true)
	r.expectCode(r.Savepoint(ctx, id), diag.SavepointFailed)
	if j := r.await(id, client.Running); !strings.Contains(j.Savepoint.Failure.Message, errDown.Error()) {
		t.Errorf("the failure is %+v", j.Savepoint.Failure)
	}

	r.storage.noProbe.Store(false)
	r.storage.noSave.Store(true)
	r.check(r.Savepoint(ctx, id))
	if j := r.await(id, client.Failed); !j.Restorable || j.Failure.Code != diag.SavepointFailed.ID {
		t.Errorf("the job is %+v", j)
	}
	r.expectCode(r.Savepoint(ctx, id), diag.SavepointFailed)

	r.storage.noSave.Store(false)
	r.check(r.Savepoint(ctx, id))
	_, err := os.Stat(r.await(id, client.SavepointDone).Savepoint.Place)
	r.check(err)
	_, err = r.Submit(ctx, client.Submission{ID: id, Restore: true})
	r.check(err)
	r.await(id, client.Running)
}

func TestAPanicFailsOnlyItsOwnJob(t *testing.T) {
	r := newRig(t, t.TempDir(), nil)
	other := r.submit(streaming)
	_, err := r.Submit(t.Context(), client.Submission{Text: batch + "transform { Rogue { does = panic-planning } }"})
	if err == nil || !strings.Contains(err.Error(), "boom") {
		t.Errorf("got %v", err)
	}
	if j := r.await(r.submit(batch+"transform { Rogue { does = panic } }"), client.Failed); !strings.Contains(j.Failure.Message, "boom") {
		t.Errorf("the failure is %+v", j.Failure)
	}
	r.await(other, client.Running)
	r.await(r.submit(batch), client.Finished)
}

func TestOnlyTheJobThatPassesTheMemoryLimitIsStopped(t *testing.T) {
	runtime.GC()
	r := newRig(t, t.TempDir(), func(o *Options) { o.MemoryLimit = liveHeap() + hoardBytes/2 })
	other := r.submit(streaming)
	r.await(other, client.Running)
	j := r.await(r.submit(streaming+"transform { Rogue { does = hoard } }"), client.Failed)
	if j.Failure.Code != diag.OutOfMemory.ID || !j.Restorable {
		t.Errorf("the job is %+v, with %+v", j, j.Failure)
	}
	time.Sleep(5 * memoryInterval) // the time in which a second job would be stopped
	r.await(other, client.Running)
}

func TestHistoryExpiresWithItsLogsButRestorableJobsStay(t *testing.T) {
	r := newRig(t, t.TempDir(), func(o *Options) { o.History = -time.Hour })
	finished, saved := r.submit(batch), r.submit(streaming)
	r.await(finished, client.Finished)
	r.await(saved, client.Running)
	r.check(r.Savepoint(t.Context(), saved))
	r.await(saved, client.SavepointDone)
	r.expire()
	_, err := r.Job(t.Context(), finished)
	r.expectCode(err, diag.UnknownJob)
	r.await(saved, client.SavepointDone)
	if ids, err := r.Logs(t.Context()); err != nil || len(ids) != 1 || ids[0] != int64(saved) {
		t.Errorf("the logs are those of %v: %v", ids, err)
	}
}

// saved returns a streaming job that has stopped at a savepoint.
func (r *rig) saved() client.Job {
	r.Helper()
	id := r.submit(streaming)
	r.await(id, client.Running)
	r.check(r.Savepoint(r.Context(), id))
	return r.await(id, client.SavepointDone)
}

// spoil makes a stored job one that can no longer be planned.
func (r *rig) spoil(id client.ID) {
	r.Helper()
	stored, err := r.stored(r.Context(), int64(id))
	r.check(err)
	stored.request.Text = []byte("source { Gone {} }")
	r.check(r.store(r.Context(), *stored))
}

func TestADiscardedJobLosesItsSavepointFilesAndThenExpires(t *testing.T) {
	r := newRig(t, t.TempDir(), func(o *Options) { o.History = -time.Hour })
	j := r.saved()
	_, err := r.Discard(t.Context(), j.ID, client.DiscardOptions{})
	r.check(err)
	if _, err := os.Stat(j.Savepoint.Place); err == nil {
		t.Error("the savepoint file is still there")
	}
	r.expire()
	_, err = r.Job(t.Context(), j.ID)
	r.expectCode(err, diag.UnknownJob)
}

func TestAJobThatCannotBePlannedIsDiscardedOnlyOffline(t *testing.T) {
	r := newRig(t, t.TempDir(), nil)
	j := r.saved()
	r.spoil(j.ID)
	if _, err := r.Discard(t.Context(), j.ID, client.DiscardOptions{}); err == nil || !r.await(j.ID, client.SavepointDone).Restorable {
		t.Fatalf("the job was given up: %v", err)
	}
	_, err := r.Discard(t.Context(), j.ID, client.DiscardOptions{Offline: true})
	r.check(err)
	_, err = os.Stat(j.Savepoint.Place)
	r.check(err)
	_, err = r.Submit(t.Context(), client.Submission{ID: j.ID, Restore: true})
	r.expectCode(err, diag.JobCanceled)
}

func TestDiscardingAJobSparesWhatItsHeirCountsOn(t *testing.T) {
	r := newRig(t, t.TempDir(), nil)
	j := r.saved()
	heir, err := r.Submit(t.Context(), client.Submission{From: j.ID})
	r.check(err)
	r.spoil(j.ID) // so that it fails if it turns to the sinks
	_, err = r.Discard(t.Context(), j.ID, client.DiscardOptions{Retire: true})
	r.expectCode(err, diag.JobRunning)
	j, err = r.Discard(t.Context(), j.ID, client.DiscardOptions{})
	if r.check(err); len(j.Warnings) != 1 {
		t.Errorf("the discard warned of %+v", j.Warnings)
	}
	r.await(heir.ID, client.Running)
}

func TestARefusedRestoreLeavesNoHeir(t *testing.T) {
	r := newRig(t, t.TempDir(), nil)
	id := r.submit(batch + "transform { Rogue { does = panic } }")
	r.await(id, client.Failed)
	_, err := r.Submit(t.Context(), client.Submission{From: id, Text: streaming})
	if err == nil {
		t.Fatal("a job of another shape was restored")
	}
	j, err := r.Discard(t.Context(), id, client.DiscardOptions{})
	if r.check(err); len(j.Warnings) > 0 {
		t.Errorf("the discard warned of %+v", j.Warnings)
	}
}

func TestASlotIsNotRetiredWhileTheSameJobCanResumeUnderAnotherID(t *testing.T) {
	const failing = batch + "transform { Rogue { does = panic } }"
	r := newRig(t, t.TempDir(), nil)
	first, second := r.submit(failing), r.submit(failing)
	r.await(first, client.Failed)
	r.await(second, client.Failed)
	_, err := r.Discard(t.Context(), first, client.DiscardOptions{Retire: true})
	r.expectCode(err, diag.JobRunning)
	_, err = r.Discard(t.Context(), first, client.DiscardOptions{})
	r.check(err)
	_, err = r.Discard(t.Context(), second, client.DiscardOptions{Retire: true})
	r.check(err)
}

func TestOnlyBatchJobsThatFailedLongAgoAreSweptAway(t *testing.T) {
	const failing = "transform { Rogue { does = panic } }"
	dir := t.TempDir()
	r := newRig(t, dir, func(o *Options) { o.KeepFailed = time.Hour })
	old, unplannable, stream, recent := r.submit(batch+failing), r.submit(batch+failing), r.submit(streaming+failing), r.submit(batch+failing)
	moved, rerun, saved := r.submit(batch+failing), r.submit(batch+failing), r.submit(batch+failing)
	for _, id := range []client.ID{old, unplannable, stream, moved, rerun, saved} {
		r.await(id, client.Failed)
		stored, err := r.stored(t.Context(), int64(id))
		r.check(err)
		stored.report.Ended = stored.report.Ended.Add(-2 * time.Hour)
		r.check(r.store(t.Context(), *stored))
	}
	r.await(recent, client.Failed)
	r.spoil(unplannable)
	db, err := sql.Open("sqlite", filepath.Join(dir, "ledger.db")+"?_pragma=busy_timeout(10000)")
	r.check(err)
	_, err = db.Exec(fmt.Sprintf(`UPDATE jobs SET updated_ms = updated_ms - 7200000 WHERE id NOT IN (%d, %d);
		UPDATE jobs SET ancestors = '[{"job":1,"incarnation":"0123456789"}]' WHERE id = %d;
		UPDATE jobs SET state = 'SAVEPOINT_DONE' WHERE id = %d`, recent, rerun, moved, saved))
	r.check(errors.Join(err, db.Close()))
	r.sweep()
	for id, want := range map[client.ID]client.State{
		old: client.Canceled, unplannable: client.Canceled,
		stream: client.Failed, recent: client.Failed, moved: client.Failed, rerun: client.Failed, saved: client.Failed,
	} {
		if j := r.await(id, want); j.Restorable != (want == client.Failed) {
			t.Errorf("the job is %+v", j)
		}
	}
}

// The fixture is the ledger of a server that was stopped with one streaming job.
func TestASubmissionInAVersion4LedgerResumes(t *testing.T) {
	r, dir := &rig{T: t}, t.TempDir()
	dump, err := os.ReadFile("../../ledger/testdata/v4.sql")
	r.check(err)
	db, err := sql.Open("sqlite", filepath.Join(dir, "ledger.db"))
	r.check(err)
	_, err = db.Exec(string(dump))
	r.check(err)
	r.check(db.Close())

	j := newRig(t, dir, nil).await(7, client.Running)
	if j.Name != "fixture" || !j.Restored || j.Counts[0].CommittedRows != 3 || len(j.Pipelines[0].History) == 0 {
		t.Errorf("the job is %+v", j)
	}
}

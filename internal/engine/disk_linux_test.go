package engine

import (
	"io/fs"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/ledger"
)

func TestASinkOnAFullDiskIsRetried(t *testing.T) {
	withRig(t, func(r *rig) {
		full := &fs.PathError{Op: "write", Path: "part", Err: syscall.ENOSPC}
		r.wait(r.start(jobOf("", "rows = 4", "Staged {}"), failAt(Prepare, full, func(n int64) bool { return n < 3 })), ledger.Finished)
		r.requireRows("Staged", 1, 4, false)
	})
}

// fillDisk has every write to a file fail for a second. That holds for the whole
// process, so its callers cannot be parallel tests.
func (r *rig) fillDisk() {
	var before syscall.Rlimit
	check := func(err error) {
		if err != nil {
			r.Error(err)
		}
	}
	check(syscall.Getrlimit(syscall.RLIMIT_FSIZE, &before))
	check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Max: before.Max}))
	r.processes.Go(func() {
		time.Sleep(time.Second)
		check(syscall.Setrlimit(syscall.RLIMIT_FSIZE, &before))
	})
}

func TestALedgerThatIsFullAtAnyStepOnlyDelaysTheJob(t *testing.T) {
	ownWrites := 0
	for at, reached := int64(0), true; reached; at++ {
		withRig(t, func(r *rig) {
			var steps atomic.Int64
			p := r.admit(jobOf("", "rows = 2", "Staged {}"), func(Point) error {
				if steps.Add(1) == at {
					r.fillDisk()
				}
				return nil
			})
			if at == 0 {
				r.fillDisk()
			}
			r.wait(r.launch(p), ledger.Finished)
			r.requireRows("Staged", 1, 2, false)
			ownWrites, reached = ownWrites+strings.Count(r.logs.String(), "the job: retry"), steps.Load() >= at
		})
	}
	if ownWrites < 3 {
		t.Errorf("only %d of the job's own writes met the full disk", ownWrites)
	}
}

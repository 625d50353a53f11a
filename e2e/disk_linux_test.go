package e2e

import (
	"fmt"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/culvert-sync/culvert/client"
)

func TestServerOutlastsAFullLedger(t *testing.T) {
	s := newDesk(t).serve()
	api, err := client.New(s.url, client.Options{})
	s.check(err)
	const streaming, batch = 1, 2
	for id, env := range map[client.ID]string{streaming: "job.mode = STREAMING, job.retry.interval.seconds = 0", batch: "job.retry.times = 0"} {
		_, err := api.Submit(t.Context(), client.Submission{ID: id, Text: fmt.Sprintf(`
			env { checkpoint.interval = 50, read_limit.rows_per_second = 100, %s }
			source { FakeSource { row.num = 1000000, schema { fields { id = int } } } }
			sink { Assert { rules { row_rules = [{rule_type = MIN_ROW, rule_value = 1}] } } }`, env)})
		s.check(err)
	}
	awaitJob := func(id client.ID, state client.State, moreThan int64) (rows int64) {
		s.await(func() bool {
			time.Sleep(10 * time.Millisecond)
			j, err := api.Job(t.Context(), id)
			s.check(err)
			rows = j.Counts[0].CommittedRows
			return j.State == state && rows > moreThan
		})
		return rows
	}
	// A limit on the size of files is what a write meets on a full disk, and needs no mount.
	limit := func(bytes uint64) {
		s.check(unix.Prlimit(s.cmd.Process.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: bytes, Max: unix.RLIM_INFINITY}, nil))
	}
	awaitJob(streaming, client.Running, 0)
	awaitJob(batch, client.Running, 0)

	limit(0)
	s.awaitLog("noting the job's end: retry").awaitLog("FakeSource: retry")
	stuck := awaitJob(streaming, client.Running, 0)
	limit(unix.RLIM_INFINITY)

	awaitJob(streaming, client.Running, stuck)
	failed := awaitJob(batch, client.Failed, 0)
	_, err = api.Restore(t.Context(), batch)
	s.check(err)
	awaitJob(batch, client.Running, failed)
}

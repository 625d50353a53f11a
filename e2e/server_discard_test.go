//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/client"
)

// discardStaged stops a batch job that has staged files, and discards it.
func (s *server) discardStaged() {
	s.Helper()
	id := s.submit(fmt.Sprintf(`env { read_limit.rows_per_second = 2000 }, source { %s }, sink { LocalFile { path = out, file_format_type = json } }`, numbered(1_000_000)))
	s.awaitJob(id, func(j client.Job) bool { return j.State == client.Running && len(s.files("out")) > 0 })
	s.runClient(1, "job", "discard", id.String()).says("has not ended")
	if s.savepointOf(id); len(s.files("out")) == 0 {
		s.Fatal("the job has staged nothing")
	}
	s.runClient(0, "job", "discard", id.String()).says("CANCELED").neverSays("warning", "To resume")
	if left := append(s.files("out"), s.files("state/savepoints")...); len(left) > 0 {
		s.Errorf("a discarded job left %v", left)
	}
	s.runClient(1, "job", "restore", id.String()).says("JOB_CANCELED")
}

func TestServerDiscardsAJobWithWhatItStaged(t *testing.T) {
	newDesk(t).serve().discardStaged()
}

func TestClusterDiscardsAJobWithWhatItStaged(t *testing.T) {
	c := newDesk(t).cluster()
	c.worker("w")
	c.discardStaged()
}

func TestDiscardDropsTheSlotOnlyWhenTold(t *testing.T) {
	site := newSlotSite(t)
	site.from.Exec("CREATE TABLE t (id int PRIMARY KEY)")
	site.mirror("t", "")
	s := site.serve()
	for i, c := range []struct{ flag, slots string }{{"--retire=false", "1"}, {"--retire", "0"}} {
		id := fmt.Sprint(i + 1)
		s.runClient(0, "job", "submit", "job.conf", "--job-id", id)
		site.awaitStreaming(s.process)
		s.runClient(0, "job", "savepoint", id)
		site.awaitText(s.process, site.from, site.slot("count(*)")+" AND NOT active", "1")
		s.runClient(0, "job", "discard", id, c.flag)
		site.from.Expect(site.slot("count(*)"), c.slots)
	}
}

// stopWithHeir leaves job 1 at a savepoint, and job 2, which was started from it, at another.
func (d *desk) stopWithHeir() {
	d.Helper()
	stop := func(p *process) {
		p.await(func() bool { return strings.Contains(p.stdout.String(), "Submit job") && len(d.files("out")) > 0 }).terminate()
	}
	stop(d.start("-c", "job.conf", "-m", "local", "--set-job-id", "1"))
	stop(d.start("-c", "job.conf", "-m", "local", "--set-job-id", "2", "--restore-with-checkpoint", "1"))
}

func TestDiscardIsRefusedWhileAnotherJobCountsOnWhatWasStaged(t *testing.T) {
	d := newDesk(t)
	d.job("read_limit.rows_per_second = 2000", numbered(1_000_000), "LocalFile { path = out, file_format_type = json }")
	d.stopWithHeir()
	d.run(1, "discard", "job.conf", "--job-id", "1").says("job 2 goes on from job 1")
	d.run(0, "discard", "job.conf", "--job-id", "2")
	d.run(0, "discard", "job.conf", "--job-id", "1")
	if left := d.files("out"); len(left) > 0 {
		t.Errorf("the jobs left %v", left)
	}
}

func TestDiscardingAnHeirLeavesTheSavepointWhole(t *testing.T) {
	d := newDesk(t)
	d.job("read_limit.rows_per_second = 2000", numbered(100_000), "LocalFile { path = out, file_format_type = json }")
	d.stopWithHeir()
	d.run(0, "discard", "job.conf", "--job-id", "2")
	d.job("", numbered(100_000), "LocalFile { path = out, file_format_type = json }")
	d.run(0, "-c", "job.conf", "-m", "local", "--set-job-id", "3", "--restore-with-checkpoint", "1")
	d.expect("SELECT count(*) FROM 'out/*.json'", "100000")
}

func TestWorkerStopsTheJobThatPassesItsMemoryLimitAndRunsOn(t *testing.T) {
	c := newDesk(t).cluster()
	worker := c.worker("w", "--memory-limit", "64MB")
	const stream = "env { job.mode = STREAMING, checkpoint.interval = 200, read_limit.rows_per_second = 20 }, source { FakeSource { %s, schema { fields { s = string } } } }, sink { Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 0 }] } } }"
	modest := c.submit(fmt.Sprintf(stream, "row.num = 5"))
	c.watch(modest, runningOff())
	j := c.watch(c.submit(fmt.Sprintf(stream, "row.num = 1000, string.length = 60000000")), inState(client.Failed))
	if j.Failure.Code != "OUT_OF_MEMORY" || !j.Restorable || worker.ended() {
		t.Errorf("it failed with %+v", j.Failure)
	}
	c.watch(modest, runningOff())
}

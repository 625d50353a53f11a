//go:build unix

package e2e

import (
	"fmt"
	"net/http"
	"syscall"
	"testing"

	ps "github.com/shirou/gopsutil/v4/process"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/testkit"
)

// pacedStream writes its ids to "out", at a rate that keeps it busy.
func pacedStream(rows, rate int) string {
	return fmt.Sprintf(`env { job.mode = STREAMING, checkpoint.interval = 200, read_limit.rows_per_second = %d }
		source { %s }
		sink { LocalFile { path = out, file_format_type = parquet } }`, rate, numbered(rows))
}

func committedRowsOf(j client.Job) int64 { return j.Counts[len(j.Counts)-1].CommittedRows }

func (s *server) awaitCommitted(id client.ID, rows int64) client.Job {
	s.Helper()
	return s.awaitJob(id, func(j client.Job) bool { return committedRowsOf(j) >= rows })
}

func TestServerStopsGracefullyAndItsJobsResume(t *testing.T) {
	d := newDesk(t)
	s := d.serve()
	d.run(1, "server", "--listen", "127.0.0.1:0").says("SERVER_RUNNING")
	id := s.submit(pacedStream(20_000, 10_000))
	s.awaitCommitted(id, 1)
	s.stop()
	s.says("resumes with it")
	s.restart()
	if j := s.awaitCommitted(id, 20_000); !j.Restored {
		t.Errorf("the job is %+v", j)
	}
	s.stop()
	d.expectIDs("out/*.parquet", 20_000)
}

func TestStoppingServerIsNotReadyAndASecondSignalEndsIt(t *testing.T) {
	d := newDesk(t)
	// Nobody reads the rows that the job prints, so it cannot stop in good order.
	p := d.command(binary, "server", "--listen", "127.0.0.1:0")
	p.cmd.Stdout = nil
	rows, err := p.cmd.StdoutPipe()
	d.check(err)
	p.start().await(func() bool { return listening.MatchString(p.stderr.String()) })
	s := &server{process: p, url: listening.FindStringSubmatch(p.stderr.String())[1]}
	s.submit(batchOf(numbered(1_000_000), "Console {}"))
	_, err = rows.Read(make([]byte, 1))
	d.check(err)

	s.signal(syscall.SIGTERM)
	s.await(func() bool {
		status, _ := s.request("GET", "/readyz", "")
		return status == http.StatusServiceUnavailable
	})
	s.until(func() bool { return s.cmd.Process.Signal(syscall.SIGTERM) != nil })
	s.wait(-1).neverSays("INFO  stopped")
}

func TestThousandsOfSmallJobsLeaveNothingBehindAndAStreamSurvivesAKill(t *testing.T) {
	const warmUp, smallJobs, atOnce = 400, 2000, 20
	d := newDesk(t)
	s := d.serve()
	stream := s.submit(pacedStream(1_000_000_000, 2000))
	usage := func(jobs int) (memory uint64, files int32) {
		for range jobs / atOnce {
			var ids [atOnce]client.ID
			for i := range ids {
				ids[i] = s.submit(batchOf(numbered(2), "Console {}"))
			}
			for _, id := range ids {
				s.awaitState(id, client.Finished)
			}
		}
		p := ps.Process{Pid: int32(s.cmd.Process.Pid)}
		info, err := p.MemoryInfo()
		d.check(err)
		files, _ = p.NumFDs() // not every system tells
		return info.RSS, files
	}
	memory, files := usage(warmUp)
	laterMemory, laterFiles := usage(smallJobs - warmUp)
	t.Logf("from %d MiB and %d files to %d MiB and %d files", memory>>20, files, laterMemory>>20, laterFiles)
	if laterMemory > memory+32<<20 && !testkit.Race || laterFiles > files+16 {
		t.Error("the server has grown")
	}

	before, killed := committedRowsOf(s.awaitCommitted(stream, 1)), s.cmd
	s.restart()
	t.Logf("the killed server took %s of CPU", killed.ProcessState.UserTime()+killed.ProcessState.SystemTime())
	s.awaitCommitted(stream, before+2000)
	d.expectIDs("out/*.parquet", int(committedRowsOf(s.jobAt("POST", "/api/v1/jobs/"+stream.String()+"/savepoint", ""))))
}

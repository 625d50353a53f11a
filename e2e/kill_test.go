//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

const notesSchema = `schema { fields { id = bigint, shard = int, note = string } }`

// writeNotes makes in.csv, whose quoted notes hold line breaks and text that
// looks like rows, and the same rows as in.json and in.parquet.
func (d *desk) writeNotes(rows int) {
	d.query(fmt.Sprintf(`CREATE TABLE t AS SELECT i AS id, (i %% 7)::INT AS shard,
			CASE i %% 3 WHEN 0 THEN md5(i::VARCHAR) WHEN 1 THEN E'said "no",\n' || i || E',1,"x"\n' END AS note FROM range(%d) r(i);
		COPY t TO 'in.csv' (HEADER); COPY t TO 'in.json'; COPY t TO 'in.parquet' (ROW_GROUP_SIZE 30000)`, rows))
}

func notesSource(format string) string {
	header := map[string]string{"csv": "csv_use_header_line = true"}[format]
	return fmt.Sprintf("LocalFile { path = in.%s, file_format_type = %[1]s, %s\n%s }", format, notesSchema, header)
}

// numbered is a source of the ids 1 to rows times its lanes.
func numbered(rows int) string {
	return fmt.Sprintf(`FakeSource { row.num = %d, auto.increment.enabled = true
		schema { fields { id = bigint, text = string }, primaryKey { name = pk, columnNames = [id] } } }`, rows)
}

func (d *desk) expectIDs(files string, n int) {
	d.Helper()
	d.expect(fmt.Sprintf("SELECT count(*), count(DISTINCT id), max(id) FROM '%s'", files), fmt.Sprintf("%d|%[1]d|%[1]d", n))
}

func TestKillsAtRandomMomentsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	const rows = 150_000
	for i, format := range []string{"csv", "json", "parquet"} {
		t.Run(format, func(t *testing.T) {
			d, random := newDesk(t), rand.New(rand.NewPCG(uint64(i), 0))
			d.writeNotes(rows)
			d.job(`parallelism = ${lanes}, checkpoint.interval = 40, read_limit.rows_per_second = 20000`, notesSource(format),
				`LocalFile { path = out, file_format_type = parquet, partition_by = [shard], is_partition_field_write_in_file = true }`)
			for kills := 0; ; kills++ {
				p := d.start("run", "job.conf", "--job-id", "1", "--json", "-i", fmt.Sprint("lanes=", 1+random.IntN(4)))
				// Most kills land just as a commit begins to rename its files.
				if before := len(d.visible()); random.IntN(4) > 0 {
					p.until(func() bool { return len(d.visible()) > before })
				}
				time.Sleep(time.Duration(random.ExpFloat64() * float64(time.Duration(1+60*random.IntN(2))*time.Millisecond)))
				if kills < 25 && !p.ended() {
					p.kill()
					continue
				}
				if s := p.wait(0).summary(); s.RowsRead != rows || s.RowsWritten != rows || kills < 3 {
					t.Errorf("after %d kills the summary is %+v", kills, s)
				}
				break
			}
			d.expectSame("read_parquet('out/*/*.parquet', hive_partitioning = false)", "'in.parquet'")
			if all, visible := d.files("out"), d.visible(); len(all) != len(visible) {
				t.Errorf("%d staged files were left behind", len(all)-len(visible))
			}
		})
	}
}

func TestReadersNeverSeeAPartialFileAndOtherJobsKeepTheirs(t *testing.T) {
	d := newDesk(t)
	d.job("checkpoint.interval = 300, read_limit.rows_per_second = 5000", numbered(10_000),
		"LocalFile { path = out, file_format_type = parquet, batch_size = 100 }")
	// Another job stops with work staged in the same folder.
	d.write("other.conf", fmt.Sprintf("env { read_limit.rows_per_second = ${rate} }\nsource { %s }\nsink { LocalFile { path = out, file_format_type = json } }", numbered(1500)))
	other := d.start("run", "other.conf", "--job-id", "2", "-i", "rate=50").awaitLog(" started")
	time.Sleep(500 * time.Millisecond)
	other.signal(syscall.SIGTERM)
	other.wait(3)

	for range 3 {
		before := len(d.visible())
		d.start("run", "job.conf", "--job-id", "1").await(func() bool { return len(d.visible()) > before }).kill()
		d.expect("SELECT count(*) = count(DISTINCT id) FROM 'out/*.parquet'", "true")
	}
	d.run(0, "run", "job.conf", "--restore", "1")
	d.expectIDs("out/*.parquet", 10_000)
	d.run(0, "run", "other.conf", "--restore", "2", "-i", "rate=0")
	d.expectIDs("out/*.json", 1500)
}

func TestRestoreWorksAfterAKillBeforeTheFirstCheckpoint(t *testing.T) {
	d := newDesk(t)
	d.job(`read_limit.rows_per_second = ${rate}`, numbered(5000), "LocalFile { path = out, file_format_type = json }")
	p := d.start("run", "job.conf", "-i", "rate=10").awaitLog(" started")
	id := strings.Fields(p.stderr.String())[4]
	d.run(1, "run", "job.conf", "-i", "rate=10", "--restore", id).says("JOB_RUNNING")
	p.kill()
	if shown := d.visible(); len(shown) > 0 {
		t.Errorf("an unfinished batch job shows %v", shown)
	}
	d.run(0, "run", "job.conf", "-i", "rate=0", "--restore", id).says("FINISHED")
	d.expectIDs("out/*.json", 5000)
}

func TestBatchJobResumesInTheMiddleOfAFile(t *testing.T) {
	const rows = 200_000
	d := newDesk(t)
	d.writeNotes(rows)
	d.job(`parallelism = ${lanes}, read_limit.rows_per_second = ${rate}`, notesSource("csv"), "LocalFile { path = out, file_format_type = parquet }")
	p := d.start("run", "job.conf", "--json", "-i", "lanes=2,rate=10000").await(func() bool { return len(d.files("out")) == 2 })
	p.signal(syscall.SIGINT)
	s := p.wait(3).summary()
	if s.State != "SAVEPOINT_DONE" || s.RowsRead == 0 || s.RowsRead == rows || s.RowsWritten != 0 || s.Sinks[0].Staged != s.RowsRead || len(d.visible()) > 0 {
		t.Fatalf("got %+v and the files %v", s, d.visible())
	}
	// The printed command is what resumes, here faster and with more lanes.
	d.command("sh", "-c", strings.Replace(s.Resume, "lanes=2,rate=10000", "lanes=3,rate=0", 1)).start().wait(0).says("200,000  rows written")
	d.expectSame("'out/*.parquet'", "'in.parquet'")
	if files := d.visible(); len(files) < 4 {
		t.Errorf("one file did not use all lanes: %v", files)
	}
}

func TestStreamingJobWithAFixedFileNameOverwritesNothingOverRestores(t *testing.T) {
	const rows = 6000
	d := newDesk(t)
	d.job("job.mode = STREAMING, parallelism = 2, checkpoint.interval = 100, read_limit.rows_per_second = 1000", numbered(rows/2),
		`LocalFile { path = out, file_format_type = json, custom_filename = true, file_name_expression = "day_${now}", is_enable_transaction = false }`)
	more := func(n int) func() bool {
		before := len(d.visible())
		return func() bool { return len(d.visible()) >= before+n }
	}
	p := d.start("run", "job.conf", "--job-id", "5").await(more(6))
	p.signal(syscall.SIGTERM)
	p.wait(0).says("SAVEPOINT_DONE", "--restore 5")
	d.start("run", "job.conf", "--restore", "5").await(more(4)).kill()

	p = d.start("run", "job.conf", "--restore", "5").await(func() bool {
		lines := 0
		for _, name := range d.visible() {
			content, _ := os.ReadFile(d.path("out/" + name))
			lines += strings.Count(string(content), "\n")
		}
		return lines >= rows
	})
	p.signal(syscall.SIGTERM)
	p.wait(0).says("6,000  rows written")
	d.expectIDs("out/*.json", rows)
	d.run(1, "run", "job.conf", "--restore", "6").says("UNKNOWN_JOB")
}

func TestDropDataClearsOnceAcrossSourcesCheckpointsAndAKill(t *testing.T) {
	d := newDesk(t)
	d.write("out/stale.json", `{"id":-1}`)
	source := strings.Replace(numbered(3000), "{", "{ plugin_output = %s, auto.increment.start = %d,", 1)
	d.job("checkpoint.interval = 100, read_limit.rows_per_second = 1500", fmt.Sprintf(source+"\n"+source, "a", 1, "b", 3001),
		"LocalFile { plugin_input = a, path = out, file_format_type = json, data_save_mode = DROP_DATA }\n"+
			"LocalFile { plugin_input = b, path = out, file_format_type = json, data_save_mode = DROP_DATA }")
	d.start("run", "job.conf", "--job-id", "1").await(func() bool { return len(d.visible()) >= 10 }).kill()
	d.run(0, "run", "job.conf", "--job-id", "1")
	d.expectIDs("out/*.json", 6000)

	// A scheduler that retries a finished job repeats nothing, and clears nothing.
	files := d.files("out")
	d.run(0, "run", "job.conf", "--job-id", "1").says("JOB_FINISHED")
	if !slices.Equal(files, d.files("out")) {
		t.Error("the second run changed the files")
	}
}

func TestSecondSignalCancels(t *testing.T) {
	d := newDesk(t)
	d.job("", strings.Replace(numbered(1000), "{", "{ plugin_output = n,", 1),
		"LocalFile { plugin_input = n, path = out, file_format_type = json }\nConsole { plugin_input = n, log.print.delay.ms = 60000 }")
	p := d.start("run", "job.conf", "--job-id", "1")
	p.await(func() bool { return strings.Contains(p.stdout.String(), "rowIndex=1") }).signal(syscall.SIGINT)
	p.awaitLog("a second signal").signal(syscall.SIGINT)
	p.wait(3).says("CANCELED").neverSays("--restore")
	if left := d.files("out"); len(left) > 0 {
		t.Errorf("a cancelled job left %v", left)
	}
	d.run(1, "run", "job.conf", "--job-id", "1").says("JOB_CANCELED")
}

func TestFailedJobShowsNoFileAndResumesOnceTheRowIsMended(t *testing.T) {
	d := newDesk(t)
	d.write("in/a.csv", "1\n2\n")
	d.write("in/b.csv", "3\nfour\n5\n")
	d.job("", "LocalFile { path = in, file_format_type = csv, schema { fields { id = int } } }", "LocalFile { path = out, file_format_type = parquet }")
	s := d.run(1, "run", "job.conf", "--json").says("b.csv:2", `"four"`).neverSays("RETRYING").summary()
	if s.State != "FAILED" || s.RowsWritten != 0 || s.Errors[0].Code != "BAD_VALUE" || len(d.files("out")) > 0 {
		t.Errorf("got %+v and the files %v", s, d.files("out"))
	}
	d.write("in/b.csv", "3\n4\n5\n")
	d.command("sh", "-c", s.Resume).start().wait(0)
	d.expectIDs("out/*.parquet", 5)
}

func TestOneSignalSentTwiceTakesASavepoint(t *testing.T) {
	d := newDesk(t)
	d.job("read_limit.rows_per_second = 100", numbered(100_000), "LocalFile { path = out, file_format_type = json }")
	p := d.start("run", "job.conf").awaitLog(" started")
	p.signal(syscall.SIGTERM)
	time.Sleep(time.Millisecond)
	_ = p.cmd.Process.Signal(syscall.SIGTERM) // it may have ended already
	p.wait(3).says("SAVEPOINT_DONE")
}

func TestResumeIntoAnotherTargetOrOtherColumnsIsRefused(t *testing.T) {
	d := newDesk(t)
	d.query("COPY (SELECT i AS id, i AS amount FROM range(9000) r(i)) TO 'b.parquet'; COPY (SELECT 1 AS id) TO 'a.parquet'")
	d.check(os.Mkdir(d.path("in"), 0o755))
	d.check(os.Rename(d.path("b.parquet"), d.path("in/b.parquet")))
	d.job("read_limit.rows_per_second = 100", "LocalFile { path = in, file_format_type = parquet }", `LocalFile { path = "${to}", file_format_type = json }`)
	p := d.start("run", "job.conf", "--job-id", "1", "-i", "to=out").awaitLog(" started")
	time.Sleep(500 * time.Millisecond)
	p.signal(syscall.SIGTERM)
	p.wait(3)

	d.run(1, "run", "job.conf", "--job-id", "1", "-i", "to=elsewhere").says("JOB_CHANGED", "elsewhere")
	d.check(os.Rename(d.path("a.parquet"), d.path("in/a.parquet")))
	d.run(1, "run", "job.conf", "--job-id", "1", "-i", "to=out").says("JOB_CHANGED", "the columns id, amount")
	d.run(0, "discard", "job.conf", "--job-id", "1", "-i", "to=out").says("CANCELED")
	if left := d.files("out"); len(left) > 0 {
		t.Errorf("a discarded job left %v", left)
	}
}

func TestSaveModesSpareWhatTheJobNeeds(t *testing.T) {
	d := newDesk(t)
	d.write("data/in/a.csv", "1\n")
	d.write("full/old.csv", "1\n")
	d.check(os.Symlink("data", d.path("link")))
	const source = "LocalFile { plugin_output = a, path = data/in, file_format_type = csv, schema { fields { id = int } } }"
	clearing := func(path string) string {
		return "LocalFile { plugin_input = a, data_save_mode = DROP_DATA, path = " + path + " }\n"
	}
	for _, path := range []string{"data/in", "link", "state"} {
		d.job("", source, clearing(path))
		d.run(1, "run", "job.conf").says("OVERLAPPING_PATHS")
	}
	d.write("out/kept.csv", "1\n")
	d.job("", source, clearing("out")+"LocalFile { plugin_input = a, data_save_mode = ERROR_WHEN_DATA_EXISTS, path = full }")
	if d.run(1, "run", "job.conf"); len(d.files("out")) != 1 || len(d.files("data")) != 1 {
		t.Error("a refused job deleted files")
	}

	d.job("", source, clearing("out"))
	d.run(0, "run", "job.conf", "--job-id", "3")
	d.check(os.RemoveAll(d.path("data")))
	d.run(0, "run", "job.conf", "--job-id", "3").says("JOB_FINISHED")
}

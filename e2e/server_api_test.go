//go:build unix

package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// scheduler drives a server through SeaTunnel's routes, as an existing script would.
type scheduler struct{ *server }

func newScheduler(d *desk) scheduler { return scheduler{d.serve()} }

func (s scheduler) ask(status int, method, target, body string) string {
	s.Helper()
	got, text := s.request(method, target, body)
	if got != status {
		s.Fatalf("%s %s gave %d, want %d: %s\n%s", method, target, got, status, text, &s.stderr)
	}
	return text
}

func jobOfBlocks(env, source, sink string) string {
	return fmt.Sprintf("env {\n%s\n}\nsource {\n%s\n}\nsink {\n%s\n}\n", env, source, sink)
}

// The tests have one job each, of id 1.
const (
	asNewJob  = "/submit-job?format=hocon&jobId=1"
	asRestore = asNewJob + "&isStartWithSavePoint=true"
)

func (s scheduler) send(target, text string) {
	s.Helper()
	s.ask(http.StatusOK, "POST", target, text)
}

type jobObject struct {
	JobStatus client.State
	ErrorMsg  string
	Metrics   struct{ SourceReceivedCount, SinkWriteCount, SinkCommittedCount string }

	// paused is the time between the polls for it. Unlike the clock, it leaves out
	// the time for which a loaded machine keeps the test and the server from running.
	paused time.Duration
}

// awaitEnd polls as a scheduler does.
func (s scheduler) awaitEnd(want client.State) (j jobObject) {
	s.Helper()
	s.await(func() bool {
		const pause = 20 * time.Millisecond
		time.Sleep(pause)
		j.paused += pause
		s.check(json.Unmarshal([]byte(s.ask(http.StatusOK, "GET", "/job-info/1", "")), &j))
		return j.JobStatus.Ended()
	})
	if j.JobStatus != want {
		s.Fatalf("the job ended as %+v, want %s\n%s", j, want, &s.stderr)
	}
	return j
}

func (s scheduler) awaitLive(condition func(client.Job) bool) {
	s.Helper()
	s.awaitJob(1, func(j client.Job) bool { return j.Live != nil && condition(j) })
}

// halt stops the job, which must keep the promise of ten seconds.
func (s scheduler) halt(want client.State) jobObject {
	s.Helper()
	s.send("/stop-job", fmt.Sprintf(`{"jobId": 1, "isStopWithSavePoint": %t}`, want == client.SavepointDone))
	j := s.awaitEnd(want)
	if j.paused > 10*time.Second {
		s.Errorf("%s took over %s\n%s", want, j.paused, &s.stderr)
	}
	return j
}

// expectCounted checks the job's counts against the table t.
func (s scheduler) expectCounted(j jobObject, db *dbtest.DB) {
	s.Helper()
	if m, rows := j.Metrics, db.Query("SELECT count(*) FROM t"); m.SourceReceivedCount != rows || m.SinkWriteCount != rows || m.SinkCommittedCount != rows {
		s.Errorf("the target has %s rows, and the job says %+v", rows, m)
	}
}

// lockTarget keeps writers out of the table t until it is released.
func (s scheduler) lockTarget(db *dbtest.DB) (release func()) {
	s.Helper()
	locker, err := db.SQL.Begin()
	s.check(err)
	release = func() { _ = locker.Rollback() }
	s.Cleanup(release)
	_, err = locker.Exec("LOCK t IN SHARE MODE")
	s.check(err)
	return release
}

func TestAPISavepointInOneLongQueryLeavesNoGap(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id int)")
	source, sink := pgBlock(db, `query = "SELECT i AS id FROM generate_series(1, 300000) i"`), pgBlock(db, "table = t")
	s.send(asNewJob, jobOfBlocks("checkpoint.interval = 100, checkpoint.timeout = 1000, job.retry.times = 0, read_limit.rows_per_second = 1000", source, sink))
	s.awaitLive(func(j client.Job) bool { return j.Counts[1].Rows > 0 && j.Live.CheckpointAgeSeconds > 2 })
	s.expectCounted(s.halt(client.SavepointDone), db)
	s.send(asRestore, jobOfBlocks("", source, sink))
	s.expectCounted(s.awaitEnd(client.Finished), db)
	db.Expect(pgIDs+"t", "300000|300000|300000")
}

func TestAPISavepointUnderFullBackpressure(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	db.Exec(`CREATE TABLE origin (id int PRIMARY KEY, pad text); INSERT INTO origin SELECT i, repeat('x', 2000) FROM generate_series(1, 30000) i;
		CREATE TABLE t (id int, pad text);
		CREATE FUNCTION crawl() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(0.2) WHERE NEW.id > 100; RETURN NEW; END';
		CREATE TRIGGER crawl BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION crawl()`)
	text := jobOfBlocks("checkpoint.interval = 100", pgBlock(db, fmt.Sprintf("table_path = %q", db.Path("origin"))), pgBlock(db, "table = t, primary_keys = []"))
	s.send(asNewJob, text)
	s.awaitLive(func(j client.Job) bool { return j.Live.QueueFill > 0.7 })
	s.expectCounted(s.halt(client.SavepointDone), db)
	s.await(pgGives(db, pgSessions, "0"))
	db.Exec("DROP TRIGGER crawl ON t")
	s.send(asRestore, text)
	s.expectCounted(s.awaitEnd(client.Finished), db)
	db.Expect(pgIDs+"t", "30000|30000|30000")
}

func TestAPISavepointWithASinkStuckOnALock(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id bigint, text text)")
	sink := pgBlock(db, "table = t, primary_keys = []")
	s.send(asNewJob, jobOfBlocks("parallelism = 2, checkpoint.interval = 50, read_limit.rows_per_second = 200", numbered(50000), sink))
	s.await(pgGives(db, "SELECT count(*) > 0 FROM t", "t"))
	release := s.lockTarget(db)
	s.await(pgGives(db, pgSessions+" AND wait_event = 'relation'", "2"))
	s.expectCounted(s.halt(client.SavepointDone), db)
	s.await(pgGives(db, pgSessions, "0"))
	release()
	s.send(asRestore, jobOfBlocks("parallelism = 2", numbered(50000), sink))
	s.expectCounted(s.awaitEnd(client.Finished), db)
	db.Expect(pgIDs+"t", "100000|100000|100000")
}

func TestAPIRestoredCaptureSurvivesAKillAndAnotherRestore(t *testing.T) {
	site := newSlotSite(t)
	s := newScheduler(site.desk)
	site.from.Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t VALUES (1), (2)")
	text := jobOfBlocks(slotEnv, site.source("t", ""), site.sink(""))
	if said := s.ask(http.StatusInternalServerError, "POST", asRestore, text); !strings.Contains(said, "UNKNOWN_JOB") {
		t.Errorf("a restore without state said %s", said)
	}
	site.from.Expect(site.slot("count(*)"), "0")

	committed := func(rows int64) func(client.Job) bool {
		return func(j client.Job) bool { return j.Counts[1].CommittedRows >= rows }
	}
	s.send(asNewJob, text)
	s.awaitLive(committed(2))
	s.halt(client.SavepointDone)
	s.send(asRestore, text)
	site.from.Exec("INSERT INTO t VALUES (3)")
	s.awaitLive(committed(3))
	s.kill()
	site.from.Exec("INSERT INTO t VALUES (4)")
	s.restart()
	s.send(asRestore, text) // the server has resumed it already
	s.awaitLive(committed(4))
	s.halt(client.SavepointDone)
	s.send(asRestore, text)
	site.from.Exec("INSERT INTO t VALUES (5)")
	s.awaitLive(committed(5))
	// A row that came twice would show in the counts, though not in a keyed table.
	s.expectCounted(s.halt(client.SavepointDone), site.to)
	site.to.Expect(pgIDs+"t", "5|5|5")
}

func TestAPICountsMatchTheTargetAfterRetries(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	db.Exec(`CREATE TABLE t (id bigint, text text); CREATE SEQUENCE arrivals;
		CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60) WHERE nextval(''arrivals'') IN (700, 1900); RETURN NEW; END';
		CREATE TRIGGER hang_up BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION hang_up()`)
	s.send(asNewJob, jobOfBlocks(pgQuickly+"read_limit.rows_per_second = 2000", numbered(2000), pgBlock(db, "table = t, primary_keys = []")))
	s.expectCounted(s.awaitEnd(client.Finished), db)
	db.Expect(pgIDs+"t", "2000|2000|2000")
	if log := s.ask(http.StatusOK, "GET", "/logs/job-1.log", ""); strings.Count(log, "RETRYING") != 2 {
		t.Errorf("want two retries in\n%s", log)
	}
}

func TestAPICountsLeaveOutWhatAFailedJobDidNotCommit(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id bigint CONSTRAINT small CHECK (id <> 1500), text text)")
	s.send(asNewJob, jobOfBlocks("checkpoint.interval = 50, read_limit.rows_per_second = 1000", numbered(2000), pgBlock(db, "table = t, primary_keys = []")))
	j := s.awaitEnd(client.Failed)
	if s.expectCounted(j, db); !strings.Contains(j.ErrorMsg, "small") {
		t.Errorf("the error is %s", j.ErrorMsg)
	}
}

func TestAPICancelEndsStatementsAndSessions(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id int, pad text)")
	s.lockTarget(db)
	const query = `query = "SELECT i AS id, repeat('x', 1000) AS pad FROM generate_series(1, 2000) i UNION ALL SELECT 0, '' FROM pg_sleep(600)"`
	s.send(asNewJob, jobOfBlocks("", pgBlock(db, query), pgBlock(db, "table = t")))
	s.await(pgGives(db, pgSessions+" AND wait_event IN ('PgSleep', 'relation')", "2"))
	s.expectCounted(s.halt(client.Canceled), db)
	s.await(pgGives(db, pgSessions, "0")) // while the server lives on
	db.Expect("SELECT count(*) FROM culvert_markers", "0")
}

func TestAPIShowsNoPassword(t *testing.T) {
	s, db := newScheduler(newDesk(t)), dbtest.Postgres(t)
	const secret = "Heron-4417"
	encoded, user := base64.StdEncoding.EncodeToString([]byte(secret)), db.Name+"_user"
	db.Exec(fmt.Sprintf("CREATE ROLE %s SUPERUSER LOGIN PASSWORD '%s'; CREATE TABLE t (id bigint, text text)", user, secret))
	var submissions []string
	for _, c := range []struct{ env, options string }{
		{"", fmt.Sprintf("url = %q, user = %s, password = %q", db.URL, user, secret)},
		{"", fmt.Sprintf("url = %q", db.URL+"?user="+user+"&password="+secret)},
		{"", fmt.Sprintf("url = %q", strings.Replace(db.URL, "//", "//"+user+":"+secret+"@", 1))},
		{`custom_parameters { password = "${word}" }`, fmt.Sprintf(`url = "%s?user=%s&password=${word}"`, db.URL, user)},
		{"shade.identifier = base64", fmt.Sprintf("url = %q, password = %q", db.URL+"?user="+user, encoded)},
	} {
		env := "checkpoint.interval = 100, read_limit.rows_per_second = 20, job.retry.times = 2, job.retry.interval.seconds = 1\n" + c.env
		text := jobOfBlocks(env, numbered(100000), "Jdbc { table = t, primary_keys = [], "+c.options+" }")
		body, err := json.Marshal(client.Submission{Text: text, Variables: map[string]string{"word": secret}})
		s.check(err)
		submissions = append(submissions, string(body))
	}
	look := func(status int, method, target, body, want string) {
		t.Helper()
		if reply := s.ask(status, method, target, body); strings.Contains(reply, secret) || strings.Contains(reply, encoded) || !strings.Contains(reply, want) {
			t.Errorf("%s must say %q and no password: %s", target, want, reply)
		}
	}
	var ids []client.ID
	for _, body := range submissions {
		id := s.jobAt("POST", "/api/v1/jobs", body).ID
		ids = append(ids, s.awaitJob(id, func(j client.Job) bool { return j.Counts[1].CommittedRows > 0 }).ID)
	}
	for _, target := range []string{"/running-jobs", "/api/v1/jobs", "/metrics"} {
		look(http.StatusOK, "GET", target, "", ids[0].String())
	}

	const cause = "password authentication failed"
	db.Exec("ALTER ROLE " + user + " PASSWORD 'changed'")
	db.Exec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = '" + user + "'")
	for i, id := range ids {
		s.awaitState(id, client.Failed)
		for _, target := range []string{"/api/v1/jobs/%d", "/job-info/%d", "/logs/job-%d.log"} {
			look(http.StatusOK, "GET", fmt.Sprintf(target, id), "", cause)
		}
		look(http.StatusBadRequest, "POST", "/api/v1/jobs", submissions[i], cause)
		look(http.StatusOK, "POST", "/api/v1/check?connect=true", submissions[i], cause)
	}
	look(http.StatusOK, "GET", "/finished-jobs", "", cause)
	s.says(cause).neverSays(secret, encoded)
}

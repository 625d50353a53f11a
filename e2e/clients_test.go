//go:build unix

package e2e

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/culvert-sync/culvert/client"
)

const (
	fiveFakeRows = "FakeSource { schema { fields { id = int } } }"
	neverEnding  = "job.mode = STREAMING, checkpoint.interval = 50"
	wantsNine    = "Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 9 }] } }"
)

// startWith starts culvert with more environment variables.
func (d *desk) startWith(env []string, args ...string) *process {
	p := d.command(binary, args...)
	p.cmd.Env = append(p.cmd.Env, env...)
	return p.start()
}

// startClient starts culvert as a client of the server.
func (s *server) startClient(args ...string) *process {
	return s.startWith([]string{"CULVERT_SERVER=" + s.url}, args...)
}

func (s *server) runClient(code int, args ...string) *process {
	s.Helper()
	return s.startClient(args...).wait(code)
}

func printed[T any](p *process) (value T) {
	p.Helper()
	p.check(json.Unmarshal([]byte(p.stdout.String()), &value))
	return value
}

// deadServer is an address of this test's own that drops every request.
func (d *desk) deadServer() string {
	dead := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }))
	d.Cleanup(dead.Close)
	return dead.URL
}

func TestJobCommandsTakeAJobThroughItsLife(t *testing.T) {
	s := newDesk(t).serve()
	s.job(neverEnding, fiveFakeRows, "Console {}")
	s.runClient(0, "job", "submit", "job.conf", "--job-id", "7", "--name", "red\x1b[31m\u009b").says(`Job 7 (red\x1b[31m`).neverSays("\x1b")
	s.awaitJob(7, func(j client.Job) bool { return j.Counts[1].CommittedRows >= 5 })
	follower := s.startClient("job", "logs", "7", "--follow")
	follower.await(func() bool { return follower.stdout.String() != "" })
	s.runClient(0, "job", "list").says("RUNNING", "STREAMING").neverSays("\x1b", "\u009b")
	s.runClient(0, "job", "show", "7").says("RUNNING", "Checkpoints", "rows written").neverSays("\x1b")
	s.runClient(0, "job", "savepoint", "7").says("SAVEPOINT_DONE", ".savepoint", "culvert job restore 7")
	follower.wait(0).says("job started", "job ended").neverSays("\x1b")
	s.runClient(1, "job", "savepoint", "7").says("JOB_NOT_RUNNING")
	s.runClient(1, "job", "restore", "7", "--resnapshot", "orders").says("no snapshot to take again")

	if j := printed[client.Job](s.runClient(0, "job", "restore", "7", "--json").neverSays("\u009b")); !j.Restored || j.Name != "red\x1b[31m\u009b" {
		t.Errorf("restored %+v", j)
	}
	if j := printed[client.Job](s.runClient(0, "job", "savepoint", "7", "--json")); j.State != client.SavepointDone {
		t.Errorf("stopped %+v", j)
	}
	s.runClient(0, "job", "restore", "7", "job.conf", "--job-id", "8", "--name", "heir").says("Job 8 (heir)")
	if j := printed[client.Job](s.runClient(0, "job", "cancel", "8", "--json")); j.State != client.Canceled {
		t.Errorf("cancelled %+v", j)
	}
	if list := printed[client.JobList](s.runClient(0, "job", "list", "--state", "canceled", "--json")); list.Total != 1 || list.Jobs[0].ID != 8 {
		t.Errorf("listed %+v", list)
	}
	if log := printed[struct{ Text string }](s.runClient(0, "job", "logs", "8", "--json")); !strings.Contains(log.Text, "CANCELED") {
		t.Errorf("the log is %q", log.Text)
	}
	if errs := s.runClient(1, "job", "show", "9", "--json").summary().Errors; len(errs) != 1 || errs[0].Code != "UNKNOWN_JOB" {
		t.Errorf("an unknown job gave %+v", errs)
	}
}

func TestWaitingClientExitsAsItsJobEnded(t *testing.T) {
	s := newDesk(t).serve()
	s.job("", fiveFakeRows, "Console {}")
	s.runClient(0, "job", "submit", "job.conf", "--wait").says("ended as FINISHED", "5  rows written")
	s.job("job.retry.times = 0", fiveFakeRows, wantsNine)
	s.runClient(1, "job", "submit", "job.conf", "--wait").says("ended as FAILED", "error[")

	s.job("read_limit.rows_per_second = 1", "FakeSource { row.num = 9999, schema { fields { id = int } } }", "Console {}")
	waiter := s.startClient("job", "submit", "job.conf", "--wait", "--job-id", "3").awaitLog("waiting for job 3")
	waiter.signal(syscall.SIGINT)
	waiter.wait(4).says("goes on without this client")

	waiter = s.startClient("job", "show", "3", "--wait").awaitLog("waiting for job 3")
	s.kill()
	waiter.awaitLog("waiting for it to come back")
	s = s.serve("--listen", strings.TrimPrefix(s.url, "http://"))
	s.runClient(0, "job", "cancel", "3")
	waiter.wait(3).says("ended as CANCELED")
}

func TestSubmittedJobMeansWhatItDoesOnTheClient(t *testing.T) {
	s := newDesk(t).serve()
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(
		"env { job.name = ${WHO} }\r\ninclude \"parts/source\"\r\ninclude \"absent.conf\"\r\nsink { Console { colour = 1 } }\r\n")
	s.check(err)
	s.write("jobs/wide.conf", wide)
	s.write("jobs/parts/source.conf", "source { FakeSource { row.num = ${rows}, include \"../schema.conf\" } }\n")
	s.write("jobs/schema.conf", "schema { fields { id = int } }")
	s.startWith([]string{"WHO=größe"}, "job", "submit", "--server", s.url, "jobs/wide.conf", "-i", "rows=3", "--wait").wait(0).
		says("(größe) ended as FINISHED", "3  rows read", "jobs/wide.conf:4:18: warning[UNKNOWN_OPTION]", "IGNORED_INCLUDE")

	s.job("", fiveFakeRows, "Consol {}")
	if got, want := s.runClient(1, "job", "submit", "job.conf").stderr.String(), s.run(1, "check", "job.conf").stderr.String(); got != want {
		t.Errorf("submit said\n%s\nand check\n%s", got, want)
	}
	s.write("job.sql", `CREATE TABLE a WITH ('connector' = 'FakeSource', 'type' = 'source', 'schema' = '{ fields { id = int } }');
		CREATE TABLE b WITH ('connector' = 'Console', 'type' = 'sink'); INSERT INTO b SELECT id FROM a;`)
	s.runClient(0, "job", "submit", "job.sql", "--wait")
	s.write("empty.conf", "")
	s.runClient(1, "job", "restore", "1", "empty.conf").says("is empty")
}

func TestJobCommandsExplainMistakes(t *testing.T) {
	d := newDesk(t)
	d.run(1, "job", "list", "--server", d.deadServer()).says("SERVER_UNREACHABLE", "culvert server")
	d.run(1, "job", "list", "--server", "ftp://a:hunter2@").says("not a URL").neverSays("hunter2")
	for _, args := range [][]string{{"lst"}, {"show"}, {"cancel", "x"}, {"submit"}, {"restore", "1", "-i", "a=b"}, {"submit", "a.conf", "--resnapshot", "t"}} {
		d.run(2, append([]string{"job", "--server", d.deadServer()}, args...)...).says("BAD_USAGE")
	}
}

func TestClientShowsTokenAndCertificate(t *testing.T) {
	d := newDesk(t)
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	d.check(err)
	own := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: true, BasicConstraintsValid: true}
	cert, err := x509.CreateCertificate(rand.Reader, own, own, key.Public(), key)
	d.check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	d.check(err)
	d.write("cert.pem", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert})))
	d.write("key.pem", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	d.write("token", "\ufeffopen-sesame-open-sesame\r\n")
	s := d.serve("--token-file", "token", "--tls-cert", "cert.pem", "--tls-key", "key.pem", "--tls-client-ca", "cert.pem")

	s.runClient(1, "job", "list").says("--tls-ca")
	s.runClient(1, "job", "list", "--tls-ca", "cert.pem")
	list := func(code int, env ...string) *process {
		env = append(env, "CULVERT_TLS_CA=cert.pem")
		return d.startWith(env, "job", "list", "--server", s.url, "--tls-cert", "cert.pem", "--tls-key", "key.pem").wait(code)
	}
	list(1, "CULVERT_TOKEN=wrong-sesame").says("CLIENT_CREDENTIALS").neverSays("sesame")
	list(1, "CULVERT_TOKEN_FILE=absent").says("CLIENT_CREDENTIALS", "absent")
	list(0, "CULVERT_TOKEN=open-sesame-open-sesame")
	list(0, "CULVERT_TOKEN_FILE=token")
	list(0, "CULVERT_USERNAME=anyone", "CULVERT_PASSWORD_FILE=token")
}

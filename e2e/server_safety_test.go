//go:build unix

package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func batchOf(source, sink string) string {
	return fmt.Sprintf("env { job.retry.times = 0 }\nsource {\n%s\n}\nsink {\n%s\n}\n", source, sink)
}

func textAt(path string) string {
	return fmt.Sprintf("LocalFile { path = %q, file_format_type = text }", path)
}

// refuses checks that a job is turned away or fails, and why.
func (s *server) refuses(text, why string) {
	s.Helper()
	status, answer := s.request("POST", "/api/v1/jobs", submissionOf(text))
	if status == http.StatusOK {
		var j client.Job
		s.check(json.Unmarshal([]byte(answer), &j))
		answer = fmt.Sprintf("%+v", s.awaitState(j.ID, client.Failed).Failure)
	}
	if !strings.Contains(answer, why) {
		s.Errorf("%s\ngave %d: %s\nwant %s", text, status, answer, why)
	}
}

func (s *server) finishes(text string) {
	s.Helper()
	s.awaitState(s.submit(text), client.Finished)
}

func TestServerRefusesAnOpenAddressWithoutASecretOfItsOwn(t *testing.T) {
	d := newDesk(t)
	d.run(1, "server", "--listen", ":0").says("UNPROTECTED", "--token-file")
	d.write("seatunnel.yaml", "seatunnel: {engine: {http: {enable-basic-auth: true}}}")
	d.run(1, "server", "--listen", "0.0.0.0:0", "--config", "seatunnel.yaml").says("default password")
}

func TestServerDemandsItsTokenAndAClientCertificate(t *testing.T) {
	d := newDesk(t)
	d.check(testkit.IssueCertificates("127.0.0.1", "client", func(name string, content []byte) error { return os.WriteFile(d.path(name), content, 0o600) }))
	d.write("token", "\ufeffs3cret-token\r\n")
	s := d.serve("--token-file", "token", "--tls-cert", "server.pem", "--tls-key", "server.key", "--tls-client-ca", "ca.pem", "--log-format", "json")
	own, err := tls.LoadX509KeyPair(d.path("client.pem"), d.path("client.key"))
	d.check(err)
	ca, err := os.ReadFile(d.path("ca.pem"))
	d.check(err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(ca)
	status := func(token string, certs ...tls.Certificate) int {
		r, err := http.NewRequest(http.MethodGet, s.url+"/overview", nil)
		d.check(err)
		r.Header.Set("Authorization", "Bearer "+token)
		response, err := (&http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots, Certificates: certs}, DisableKeepAlives: true}).RoundTrip(r)
		if err != nil {
			return 0
		}
		d.check(response.Body.Close())
		return response.StatusCode
	}
	if got := fmt.Sprint(status("s3cret-token", own), status("wrong", own), status("s3cret-token")); got != "200 401 0" {
		t.Errorf("got %s", got)
	}
	s.stop()
	s.says(`"msg":"request"`, `"status":401`).neverSays("s3cret-token")
}

func TestSubmittedJobsCannotReachWhatIsTheServers(t *testing.T) {
	d := newDesk(t)
	d.write("seatunnel.yaml", "seatunnel: {engine: {checkpoint: {storage: {plugin-config: {namespace: saved}}}}}")
	d.write("sink.conf", "sink { Console {} }")
	fromEnvironment := batchOf(numbered(1), "LocalFile { path = ${SERVER_ONLY}, file_format_type = json }")
	including := "env {}\nsource {" + numbered(1) + "}\ninclude \"sink.conf\""
	s := d.serveWith([]string{"SERVER_ONLY=out"}, "--config", "seatunnel.yaml")
	s.refuses(fromEnvironment, "SERVER_ONLY")
	s.refuses(including, "include is not allowed")
	for _, path := range []string{"/proc/self/environ", "state/ledger.db", "state", "seatunnel.yaml", "saved", "."} {
		s.refuses(batchOf(textAt(path), "Console {}"), "CONFINED")
	}
	s.refuses(batchOf(numbered(1), textAt("state/logs")), "CONFINED")
	s.refuses(batchOf(`Jdbc { url = "jdbc:sqlite:state/ledger.db", query = "SELECT * FROM submissions" }`, "Console {}"), "CONFINED")
	custom := func(sql string) string {
		return batchOf(numbered(1), fmt.Sprintf(`Jdbc { url = "jdbc:sqlite:own.db", generate_sink_sql = true, database = main, table = t,
			data_save_mode = CUSTOM_PROCESSING, custom_sql = %q }`, sql))
	}
	s.finishes(custom("DELETE FROM t; VACUUM"))
	for _, sql := range []string{"ATTACH 'state/ledger.db' AS l", "ATTACH 'state/' || 'ledger.db' AS l", "VACUUM INTO 'copy.db'", "PRAGMA hard_heap_limit = 1"} {
		s.refuses(custom(sql), "may not use ATTACH")
	}
	for _, name := range []string{"state", "state/ledger.db", "state/logs/culvert-server.log"} {
		if info, err := os.Stat(d.path(name)); err != nil || info.Mode()&0o077 != 0 {
			t.Errorf("%s is not its owner's alone: %v", name, err)
		}
	}

	s.args = append(s.args, "--allow-env", "--allow-include")
	s.restart()
	s.finishes(fromEnvironment)
	s.finishes(including)
	s.refuses(`include "seatunnel.yaml"`, "CONFINED")
}

func TestAllowedFoldersConfineEveryPathThatAJobNames(t *testing.T) {
	d := newDesk(t)
	d.write("data/in/a.txt", "a\n")
	d.write("data/linked/a.txt", "a\n")
	d.write("private/b.txt", "b\n")
	d.check(os.Symlink("../../private/b.txt", d.path("data/linked/b.txt")))
	d.check(os.Symlink("../private", d.path("data/kind=x")))
	s := d.serve("--allow-dir", "data")
	s.finishes(batchOf(textAt("data/in"), textAt("data/out")))
	for _, source := range []string{
		textAt("private"), textAt("data/../private"), textAt("file://" + d.path("private")), textAt("data/linked"),
		`Jdbc { url = "jdbc:sqlite:private/x.db", query = "SELECT 1" }`,
		`EdgeSocket { port = 9876, token = t, tls_cert_file = private/b.txt, tls_key_file = private/b.txt }`,
	} {
		s.refuses(batchOf(source, "Console {}"), "outside the folders")
	}
	const row = `FakeSource { schema { table = "private", fields { id = int, kind = string } }, rows = [{ kind = INSERT, fields = [1, x] }] }`
	for _, sink := range []string{
		textAt("private"), textAt("data/../${table_name}"),
		`LocalFile { path = data/out, tmp_path = private, file_format_type = text }`,
		`LocalFile { path = data, partition_by = [kind], file_format_type = text }`,
		`Jdbc { url = "jdbc:sqlite:file:private/x.db", generate_sink_sql = true, database = main, table = t }`,
	} {
		s.refuses(batchOf(row, sink), "outside the folders")
	}
	if got := d.files("private"); len(got) != 1 {
		t.Errorf("the folder now holds %v", got)
	}
}

func TestSubmittedJobsDoNotLogInWithTheServersPostgresCredentials(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	d.write("pgpass", "*:*:*:*:"+db.Password+"\n")
	d.write("data/empty", "")
	reading := func(options string) string {
		return batchOf(fmt.Sprintf("Jdbc {\nurl = %q, user = %q, query = \"SELECT 1 AS n\"\n%s\n}", db.URL, db.User, options), "Console {}")
	}
	s := d.serveWith([]string{"PGPASSWORD=" + db.Password, "PGPASSFILE=" + d.path("pgpass")}, "--allow-dir", "data")
	s.refuses(reading(""), "password")
	s.refuses(reading("properties { sslmode = verify-ca, sslrootcert = pgpass }"), "outside the folders")
	s.args = append(s.args, "--allow-env")
	s.restart()
	s.finishes(reading(""))
}

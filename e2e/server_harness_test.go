//go:build unix

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"time"

	"github.com/culvert-sync/culvert/client"
)

// server is `culvert server` on a desk, whose folder and ledger it uses.
type server struct {
	*process
	// url has the context path, and no slash at its end. It changes with each start.
	url  string
	args []string
}

var listening = regexp.MustCompile(`listening on (https?://[^\s"]+)[\s"]`)

// serve starts a server on a free loopback port, and waits until it is ready.
func (d *desk) serve(args ...string) *server {
	d.Helper()
	return d.serveWith(nil, args...)
}

// serveWith is serve with more environment variables.
func (d *desk) serveWith(env []string, args ...string) *server {
	d.Helper()
	p := d.command(binary, append([]string{"server", "--listen", "127.0.0.1:0"}, args...)...)
	p.cmd.Env = append(p.cmd.Env, env...)
	p.start().await(func() bool { return listening.MatchString(p.stderr.String()) })
	return &server{process: p, url: listening.FindStringSubmatch(p.stderr.String())[1], args: args}
}

// restart kills the server, if it still runs, and starts another like it.
func (s *server) restart() {
	s.Helper()
	s.kill()
	*s = *s.serveWith(s.cmd.Env, s.args...)
}

// stop stops the server gracefully.
func (s *server) stop() {
	s.Helper()
	s.signal(syscall.SIGTERM)
	s.wait(0)
}

func (s *server) request(method, path, body string) (status int, answer string) {
	s.Helper()
	r, err := http.NewRequestWithContext(s.Context(), method, s.url+path, strings.NewReader(body))
	s.check(err)
	response, err := (&http.Client{Timeout: patience}).Do(r)
	s.check(err)
	defer response.Body.Close() //nolint:errcheck // it is only read
	text, err := io.ReadAll(response.Body)
	s.check(err)
	return response.StatusCode, string(text)
}

// jobAt makes a request that must answer with a job.
func (s *server) jobAt(method, path, body string) (j client.Job) {
	s.Helper()
	status, answer := s.request(method, path, body)
	if status != http.StatusOK {
		s.Fatalf("%s %s gave %d: %s", method, path, status, answer)
	}
	s.check(json.Unmarshal([]byte(answer), &j))
	return j
}

func submissionOf(text string) string {
	body, _ := json.Marshal(client.Submission{Text: text}) // text always encodes
	return string(body)
}

// submit submits a job in HOCON, which must be accepted.
func (s *server) submit(text string) client.ID {
	s.Helper()
	return s.jobAt("POST", "/api/v1/jobs", submissionOf(text)).ID
}

// awaitJob returns a job once it meets a condition, which it must before it ends.
func (s *server) awaitJob(id client.ID, condition func(client.Job) bool) (j client.Job) {
	s.Helper()
	s.await(func() bool {
		if j = s.jobAt("GET", "/api/v1/jobs/"+id.String(), ""); condition(j) {
			return true
		}
		if j.State.Ended() {
			s.Fatalf("job %d ended as %s: %+v\n%s", id, j.State, j.Failure, &s.stderr)
		}
		time.Sleep(10 * time.Millisecond)
		return false
	})
	return j
}

func (s *server) awaitState(id client.ID, state client.State) client.Job {
	s.Helper()
	return s.awaitJob(id, func(j client.Job) bool { return j.State == state })
}

package rest

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

const (
	bodyLimit = 1 << 16
	batchJob  = `{"env": {"job.name": "five"},
		"source": [{"plugin_name": "FakeSource", "plugin_output": "raw", "schema": {"fields": {"id": "int"}}}],
		"sink": [{"plugin_name": "Console"}]}`
	streamJob = `{"env": {"job.mode": "STREAMING", "checkpoint.interval": 50},
		"source": [{"plugin_name": "FakeSource", "plugin_output": "raw", "schema": {"fields": {"id": "int"}}}],
		"sink": [{"plugin_name": "Console"}]}`
	hoconJob = `env { job.name = plain }, source { FakeSource { schema { fields { id = int } } } }, sink { Console {} }`
	sqlJob   = `/* config
env { job.name = query }
*/
CREATE TABLE a WITH ('connector' = 'FakeSource', 'type' = 'source', 'schema' = '{ fields { id = int } }');
CREATE TABLE b WITH ('connector' = 'Console', 'type' = 'sink');
INSERT INTO b SELECT id FROM a;`
	failingJob = `env {}, source { FakeSource { schema { fields { id = int } } } }
		sink { Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 9 }] } } }`
)

// site is the API over a real manager, ledger and savepoint storage.
type site struct {
	*testing.T
	dir     string
	url     string
	manager *jobs.Manager
	stop    func()
}

func newSite(t *testing.T, changes ...func(*jobs.Options, *Options)) *site {
	t.Parallel()
	s := &site{T: t, dir: t.TempDir()}
	store, err := ledger.Open(t.Context(), s.path("state"))
	s.check(err)
	t.Cleanup(func() { _ = store.Close() })
	archive, err := savepoint.Open(savepoint.Config{Type: "localfile", DefaultDir: s.path("savepoints")}, nil, slog.New(slog.DiscardHandler))
	s.check(err)
	running := jobs.Options{
		Ledger: store, Archive: archive, Plugins: connectors.All, LogDir: s.path("logs"), Rows: io.Discard,
		Log: func(*diag.Secrets) slog.Handler { return slog.DiscardHandler }, MaxJobs: 8, Slots: 8, History: time.Hour,
	}
	opts := Options{Plugins: connectors.All(io.Discard), Version: "1.2.3"}
	for _, change := range changes {
		change(&running, &opts)
	}
	s.manager, err = jobs.Open(t.Context(), running)
	s.check(err)
	s.stop = sync.OnceFunc(s.manager.Close)
	t.Cleanup(s.stop)
	opts.Jobs = s.manager
	server := httptest.NewServer(http.MaxBytesHandler(New(opts), bodyLimit))
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

type reply struct {
	*site
	request, body string
	header        http.Header
}

// call sends a request such as "GET /overview", and checks the reply against openapi.yaml.
func (s *site) call(status int, request, body string, contentType ...string) reply {
	s.Helper()
	method, target, _ := strings.Cut(request, " ")
	r, err := http.NewRequest(method, s.url+target, strings.NewReader(body))
	s.check(err)
	r.Header["Content-Type"] = contentType
	response, err := http.DefaultClient.Do(r)
	s.check(err)
	defer response.Body.Close() //nolint:errcheck // it is only read
	text, err := io.ReadAll(response.Body)
	s.check(err)
	if response.StatusCode != status {
		s.Fatalf("%s gave %d, want %d: %s", request, response.StatusCode, status, text)
	}
	if err := conforms(r, response, text); err != nil {
		s.Fatalf("%s: %v", request, err)
	}
	return reply{s, request, string(text), response.Header}
}

func (s *site) get(target string) reply {
	s.Helper()
	return s.call(http.StatusOK, "GET "+target, "")
}

func (s *site) post(target, body string) reply {
	s.Helper()
	return s.call(http.StatusOK, "POST "+target, body)
}

// await polls until a place in the reply has this JSON.
func (s *site) await(target, place, want string) reply {
	s.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
		if r := s.get(target); r.at(place) == want {
			return r
		} else if time.Now().After(deadline) {
			s.Fatalf("%s of %s never became %s: %s", place, target, want, r.body)
		}
	}
}

func (s *site) awaitState(id int, state string) reply {
	s.Helper()
	return s.await(fmt.Sprint("/job-info/", id), "jobStatus", strconv.Quote(state))
}

// run submits a job, and waits for a state.
func (s *site) run(id int, text, state string) reply {
	s.Helper()
	format := "hocon"
	if json.Valid([]byte(text)) {
		format = "json"
	}
	s.post(fmt.Sprintf("/submit-job?jobId=%d&format=%s", id, format), text)
	return s.awaitState(id, state)
}

// at returns the JSON at a place such as "data/0/jobId", or "" if there is none.
// The step # counts an array's items.
func (r reply) at(place string) string {
	value := json.RawMessage(strings.TrimSpace(r.body))
	for step := range strings.FieldsFuncSeq(place, func(c rune) bool { return c == '/' }) {
		var fields map[string]json.RawMessage
		var items []json.RawMessage
		if json.Unmarshal(value, &items) == nil && items != nil {
			fields = map[string]json.RawMessage{"#": []byte(strconv.Itoa(len(items)))}
			for i, item := range items {
				fields[strconv.Itoa(i)] = item
			}
		} else {
			_ = json.Unmarshal(value, &fields) // anything else has no fields
		}
		value = fields[step]
	}
	return string(value)
}

// has takes places, each followed by its JSON.
func (r reply) has(pairs ...string) reply {
	r.Helper()
	for i := 0; i < len(pairs); i += 2 {
		if got := r.at(pairs[i]); got != pairs[i+1] {
			r.Errorf("%s: %q is %s, want %s", r.request, pairs[i], cmp.Or(got, "absent"), cmp.Or(pairs[i+1], "absent"))
		}
	}
	return r
}

func (r reply) matches(patterns ...string) reply {
	r.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile("(?m)" + pattern).MatchString(r.body) {
			r.Errorf("%s: no %s in\n%s", r.request, pattern, r.body)
		}
	}
	return r
}

func (r reply) lacks(text string) reply {
	r.Helper()
	if strings.Contains(r.body, text) {
		r.Errorf("%s: %q is in\n%s", r.request, text, r.body)
	}
	return r
}

package rest

import (
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/server/jobs"
)

func submission(id client.ID, text string) string {
	body, _ := json.Marshal(client.Submission{ID: id, Text: text}) // it always encodes
	return string(body)
}

func TestJobIsSubmittedSavedRestoredAndCancelled(t *testing.T) {
	s := newSite(t)
	s.post("/api/v1/jobs", submission(1, streamJob)).has("id", `"1"`, "mode", `"STREAMING"`)
	s.await("/api/v1/jobs/1", "counts/1/committedRows", "5")
	s.post("/api/v1/jobs/1/savepoint", "").has("state", `"SAVEPOINT_DONE"`, "restorable", "true")
	s.call(409, "POST /api/v1/jobs", submission(1, streamJob)).has("problems/0/code", strconv.Quote(diag.JobIDTaken.ID))
	s.post("/api/v1/jobs", `{"id": 1, "restore": true}`).has("restored", "true")
	s.post("/api/v1/jobs/1/cancel", "").has("state", `"CANCELED"`)
	s.run(2, failingJob, "FAILED")
	s.get("/api/v1/overview").has("version", `"1.2.3"`, "jobs", `{"CANCELED":1,"FAILED":1}`)
	s.get("/api/v1/jobs?state=failed,RUNNING").has("total", "1", "jobs/0/id", `"2"`)
	s.get("/api/v1/jobs?oldest=true&offset=1&limit=1").has("total", "2", "jobs/#", "1", "jobs/0/id", `"2"`)
}

func TestOnlyAnEndedJobIsDiscarded(t *testing.T) {
	s := newSite(t)
	s.run(1, streamJob, "RUNNING")
	s.call(409, "POST /api/v1/jobs/1/discard", "").matches("has not ended")
	s.post("/api/v1/jobs/1/savepoint", "")
	s.call(400, "POST /api/v1/jobs/1/discard?retire=true&offline=true", "")
	s.post("/api/v1/jobs/1/discard?retire=true&offline=false", "").has("state", `"CANCELED"`, "restorable", "false")
	s.post("/api/v1/jobs/1/discard", "").has("state", `"CANCELED"`)
	s.call(409, "POST /api/v1/jobs", `{"id": 1, "restore": true}`).matches("cannot resume")
}

func TestOwnRoutesTellErrorsApart(t *testing.T) {
	s := newSite(t, func(o *jobs.Options, _ *Options) { o.MaxJobs, o.Reject = 1, true })
	for _, request := range []string{"GET /api/v1/jobs/9", "GET /api/v1/jobs/9/samples", "GET /api/v1/jobs/9/log", "POST /api/v1/jobs/9/savepoint", "POST /api/v1/jobs/9/cancel", "POST /api/v1/jobs/9/discard"} {
		s.call(404, request, "").matches("no job 9")
	}
	for _, target := range []string{"/x", "?state=odd", "?limit=-1", "?oldest=1"} {
		s.call(400, "GET /api/v1/jobs"+target, "")
	}
	s.call(400, "POST /api/v1/jobs", `{"text": 5}`).matches(`field \\"text\\"`)
	s.call(400, "POST /api/v1/jobs", submission(1, "env {}\nsource { Fake {} }")).has("problems/1/line", "2")
	s.run(1, streamJob, "RUNNING")
	s.call(503, "POST /api/v1/jobs", submission(2, batchJob)).matches("no room")
}

func TestCheckRunsNothing(t *testing.T) {
	s := newSite(t)
	absent := fmt.Sprintf("env {}, source { LocalFile { path = %q, file_format_type = csv, schema { fields { id = int } } } }, sink { Console {} }", s.path("absent"))
	s.post("/api/v1/check", submission(0, batchJob)).has("valid", "true", "problems", "[]", "graph/#", "2")
	s.post("/api/v1/check?connect=true", submission(0, absent)).has("valid", "false").matches("absent")
	s.get("/api/v1/jobs").has("jobs", "[]")
	s.get("/api/v1/plugins").matches(`"role":"sink","name":"Console","summary":"\w`)
}

func TestLogIsReadInParts(t *testing.T) {
	s := newSite(t)
	s.run(1, batchJob, "FINISHED")
	log := strings.Repeat("é\n", maxLogPart/2)
	s.check(os.WriteFile(s.path("logs/job-1.log"), []byte(log), 0o600))
	const first = maxLogPart / 3 * 3
	for _, c := range []struct{ from, start, end int }{
		{0, 0, first}, {first, first, len(log)}, {len(log), len(log), len(log)}, {-6, len(log) - 6, len(log)}, {len(log) + 1, 0, first},
	} {
		r := s.get(fmt.Sprint("/api/v1/jobs/1/log?from=", c.from))
		if next := r.header.Get("Culvert-Log-Offset"); r.body != log[c.start:c.end] || next != strconv.Itoa(c.end) {
			t.Errorf("from %d: got %d bytes and the offset %s", c.from, len(r.body), next)
		}
	}
}

func TestServersSecretsAreMaskedInErrors(t *testing.T) {
	secrets := &diag.Secrets{}
	secrets.Add("Heron4417")
	s := newSite(t, func(_ *jobs.Options, o *Options) { o.Secrets = secrets })
	s.call(400, "GET /job-info/Heron4417", "").lacks("Heron4417")
	s.call(500, "POST /submit-job", strings.Replace(batchJob, "Console", "Heron4417", 1)).lacks("Heron4417")
}

func TestStoppingServerIsHealthyButNotReady(t *testing.T) {
	s := newSite(t)
	s.get("/readyz").has("status", `"ok"`)
	s.stop()
	s.get("/healthz").has("status", `"ok"`)
	s.call(503, "GET /readyz", "").has("problems/0/code", strconv.Quote(diag.ServerStopping.ID))
}

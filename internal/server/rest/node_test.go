package rest

import (
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/culvert-sync/culvert/internal/server/jobs"
)

func TestTagsFilterTheOverview(t *testing.T) {
	s := newSite(t)
	s.get("/overview?zone=a").has("workers", `"0"`, "totalSlot", `"0"`)
	s.post("/update-tags", `{"zone": "a", "rack": 7}`).has("", `{"status":"success","message":"update node tags done."}`)
	s.get("/overview?zone=a&rack=7").has("workers", `"1"`, "totalSlot", `"8"`)
	s.get("/overview?zone=b").has("workers", `"0"`)
	s.post(v1Prefix+"/update-tags", `{}`)
	s.get("/resource/workers").has("workers/0/tags", "{}")
}

func TestNodeDescribesItself(t *testing.T) {
	s := newSite(t, func(_ *jobs.Options, o *Options) { o.Service = Service{HTTP: true, HTTPPort: 8080, ContextPath: "/st"} })
	s.get("/http-service/status").has("httpEnabled", "true", "httpPort", "8080", "contextPath", `"/st"`, "basicAuthEnabled", "false")
	s.get("/system-monitoring-information").has("#", "1", "0/isMaster", `"true"`, "0/host", `"127.0.0.1"`).matches(`"physical.memory.total":"[0-9.]+[MGT]"`)
	s.get("/thread-dump").has("0/threadState", `"RUNNABLE"`).matches(`rest\.threadDump`)
	s.get("/running-threads").matches(`"classLoader":"net/http.\(\*Server\).Serve"`)
}

func TestLogsAreListedAndServed(t *testing.T) {
	own := filepath.Join(t.TempDir(), "a&b.log")
	s := newSite(t, func(_ *jobs.Options, o *Options) { o.LogFile, o.Service.ContextPath = own, "/st" })
	s.check(os.WriteFile(own, []byte("<b>up</b>"), 0o600))
	s.run(1, batchJob, "FINISHED")
	s.run(12, batchJob, "FINISHED")
	s.get("/get-all-log-name").has("", `["a\u0026b.log","job-1.log","job-12.log"]`)
	s.get("/logs?format=json").has("#", "3")
	s.get("/logs/1?format=json").has("#", "1", "0/logName", `"job-1.log"`, "0/logLink", strconv.Quote(s.url+"/st/logs/job-1.log"))
	s.get("/logs/9?format=json").has("", "[]")
	s.get("/logs/12").matches(">job-12.log</a>").lacks("job-1.log")
	for _, route := range []string{"/logs", "/log"} {
		s.get(route).matches(">a&amp;b.log</a>")
		s.get(route + "/job-1.log").matches("job ended")
		if r := s.get(route + "/a&b.log"); r.body != "<b>up</b>" || r.header.Get("Content-Type") != plainText {
			t.Errorf("got %q as %s", r.body, r.header.Get("Content-Type"))
		}
	}
}

func TestLogRoutesServeNoOtherFile(t *testing.T) {
	s := newSite(t)
	s.run(1, batchJob, "FINISHED")
	s.check(os.WriteFile(s.path("logs/notes.log"), []byte("private"), 0o600))
	s.check(os.WriteFile(s.path("job-1.log"), []byte("private"), 0o600))
	for _, name := range []string{"notes.log", "job-2.log", "job-01.log", "..%2Fjob-1.log", "%2E%2E%5Cjob-1.log", "job-1.log%00"} {
		s.call(400, "GET /logs/"+name, "")
		s.call(400, "GET /log/"+name, "")
	}
	s.call(404, "GET /log/../job-1.log", "")
	s.get("/get-all-log-name").has("", `["job-1.log"]`)
}

func TestLoggersChangeTheLevel(t *testing.T) {
	level := &slog.LevelVar{}
	s := newSite(t, func(_ *jobs.Options, o *Options) { o.Level = level })
	s.get("/loggers").has("loggers/0/name", `"root"`, "loggers/0/level", `"INFO"`, "loggers/0/origin", `"file"`)
	s.post("/loggers/root?level=debug&scope=cluster", "").has("level", `"DEBUG"`, "previousLevel", `"INFO"`, "status", `"SUCCESS"`)
	s.call(400, "POST /loggers/root?level=loud", "")
	s.call(400, "POST /loggers/root?level=WARN&scope=world", "")
	if level.Level() != slog.LevelDebug {
		t.Errorf("the level is %s", level)
	}
	s.post("/loggers/root", `{"level": "OFF"}`)
	s.get("/loggers/org.apache").has("name", `"org.apache"`, "level", `"OFF"`, "origin", `"runtime-override"`, "status", "")
	s.call(200, "DELETE /loggers/root", "").has("level", `"INFO"`, "previousLevel", `"OFF"`, "origin", `"file"`)
}

func TestMetricsCoverOnlyJobsThatRun(t *testing.T) {
	s := newSite(t)
	s.run(1, batchJob, "FINISHED")
	s.post("/submit-job?jobId=2&jobName=a%22%FF", streamJob)
	s.await("/job-info/2", "metrics/SinkCommittedCount", `"5"`)
	r := s.get("/metrics").lacks(`job_id="1"`).matches(
		`^job_count\{cluster="seatunnel",type="running"\} 1$`, `^job_count\{.*"finished"\} 1$`, `^job_count\{.*"cancelling"\} 0$`,
		`^node_count\{.*\} 1$`, `^node_state\{address="127.0.0.1:\d+".* 1$`, `^cluster_info\{`, `^cluster_time\{`, `^process_cpu_seconds_total `,
		`^culvert_job_committed_rows_total\{job_id="2",job_name="a\\".",role="sink",table="raw",vertex="Sink\[0\]-Console"\} 5$`,
		`^culvert_job_rows\{.*"source".* 5$`, `^culvert_job_bytes\{.* [1-9]`, `^culvert_job_rejected_rows_total\{.* 0$`,
		`^culvert_job_lag_seconds\{`, `^culvert_job_checkpoint_age_seconds\{`, `^culvert_job_queue_fill_ratio\{`)
	if got := r.header.Get("Content-Type"); !strings.HasPrefix(got, "text/plain; version=0.0.4") {
		t.Errorf("the type is %s", got)
	}
	problems, err := promlint.New(strings.NewReader(r.body)).Lint()
	s.check(err)
	for _, p := range problems {
		if strings.HasPrefix(p.Metric, "culvert_") {
			t.Error(p)
		}
	}
	s.get("/openmetrics").matches(`^# TYPE culvert_job_committed_rows counter$`, `^# EOF\n\z`)
	s.post("/api/v1/jobs/2/cancel", "")
	s.get("/hazelcast/rest/instance/metrics").lacks("job_id").matches(`^job_count\{.*"canceled"\} 1$`)
}

func TestMetricsCanBeTurnedOff(t *testing.T) {
	s := newSite(t, func(_ *jobs.Options, o *Options) { o.NoMetrics = true })
	s.get("/metrics").has("", "")
	s.get("/openmetrics").has("", "")
}

func TestSamplesAreServedInBothForms(t *testing.T) {
	s := newSite(t)
	s.run(1, streamJob, "RUNNING")
	s.await("/metrics/realtime/jobs", "jobs/0/jobId", `"1"`)
	s.get("/metrics/realtime/jobs/1/vertices?windowMs=600000").has("vertices/#", "2").matches(`"ts":\d+`)
	s.get("/metrics/realtime/jobs/1/edges").has("edges/0/targetVertexId", "2").matches(`"queueFillRatio"`)
	s.call(400, "GET /metrics/realtime/jobs/1/edges?windowMs=0", "")
	s.get("/api/v1/jobs/1/samples").matches(`"readPerSecond"`)
}

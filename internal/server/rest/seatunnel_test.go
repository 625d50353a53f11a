package rest

import (
	"bytes"
	"fmt"
	"mime/multipart"
	"os"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/server/jobs"
)

func TestSubmitTakesEachFormat(t *testing.T) {
	s := newSite(t)
	s.post("/submit-job?jobId=81&jobName=x", batchJob).has("", `{"jobId":"81","jobName":"x"}`)
	s.post("/submit-job", "\uFEFF"+batchJob).has("jobName", `"five"`).matches(`"jobId":"\d{15,}"`)
	s.post("/submit-job?jobId=2&format=HOCON", hoconJob).has("jobName", `"plain"`)
	s.post("/submit-job?jobId=3&format=sql", sqlJob).has("jobName", `"query"`)
	for _, id := range []int{81, 2, 3} {
		s.awaitState(id, "FINISHED").has("metrics/SinkWriteCount", `"5"`)
	}
}

func (s *site) upload(status int, query, part, name, text string) reply {
	s.Helper()
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	s.check(form.WriteField("other", "ignored"))
	file, err := form.CreateFormFile(part, name)
	s.check(err)
	fmt.Fprint(file, text)
	s.check(form.Close())
	return s.call(status, "POST /submit-job/upload"+query, body.String(), form.FormDataContentType())
}

func TestUploadTakesItsFormatFromTheFileName(t *testing.T) {
	s := newSite(t)
	s.upload(200, "?jobId=1&jobName=up", "config_file", "a.JSON", batchJob).has("", `{"jobId":"1","jobName":"up"}`)
	s.upload(200, "", "config_file", "a.sql", sqlJob).has("jobName", `"query"`)
	s.upload(200, "", "config_file", "a.template", hoconJob).has("jobName", `"plain"`)
	s.awaitState(1, "FINISHED")
	s.upload(400, "", "config_file", "a.json", hoconJob)
	s.upload(400, "", "config_file", "a.conf", "")
	s.upload(400, "", "file", "a.conf", hoconJob).matches("config_file")
	s.call(400, "POST /submit-job/upload", hoconJob).matches("multipart")
}

func TestBodyOverTheLimitIsRefused(t *testing.T) {
	s, large := newSite(t), strings.Repeat(" ", bodyLimit)+batchJob
	for _, route := range []string{"/submit-job", "/submit-jobs", "/stop-job", "/encrypt-config", "/update-tags", "/api/v1/jobs", "/api/v1/check"} {
		s.call(413, "POST "+route, large).matches("limit of 65536 bytes")
	}
	s.upload(413, "", "config_file", "a.json", large)
	s.upload(413, "", "padding", "a.json", large)
}

func TestKnownMessagesAreKeptWordForWord(t *testing.T) {
	s := newSite(t)
	for _, c := range []struct{ request, body, message string }{
		{"POST /submit-job", "", "Request body is empty."},
		{"POST /submit-jobs", " ", "Request body is empty."},
		{"POST /stop-job", "", "Request body is empty."},
		{"POST /encrypt-config", "", "Request body is empty."},
		{"POST /submit-job", hoconJob, "Invalid JSON format in request body."},
		{"POST /submit-job", "[]", "Invalid JSON format in request body."},
		{"POST /submit-jobs", batchJob, "Invalid JSON format in request body."},
		{"POST /submit-jobs", "[1]", "Invalid JSON format in request body."},
		{"POST /stop-job", "{", "Invalid JSON format in request body."},
		{"POST /update-tags", "[]", "Invalid JSON format in request body."},
		{"POST /stop-job", "{}", "jobId cannot be empty."},
		{"POST /stop-jobs", `[{"jobId": null}]`, "jobId cannot be empty."},
		{"GET /job-info", "", "The jobId must not be empty."},
		{"GET /running-job/", "", "The jobId must not be empty."},
		{"POST /submit-job?isStartWithSavePoint=true", batchJob, "Please provide jobId when start with save point."},
	} {
		s.call(400, c.request, c.body).has("status", `"fail"`, "message", strconv.Quote(c.message))
	}
}

func TestOnlyBadArgumentsAreTheCallersFault(t *testing.T) {
	s := newSite(t)
	for _, query := range []string{"jobId=x", "jobId=-1", "format=yaml", "isStartWithSavePoint=yes", "restoreMode=CHECKPOINT", "restoreSourceJobId=1"} {
		s.call(400, "POST /submit-job?"+query, batchJob)
	}
	s.call(400, "POST /submit-job?format=hocon", "env {")
	s.call(400, "GET /job-info/x", "")
	s.call(400, "POST /stop-job", `{"jobId": "x"}`)
	s.call(400, "POST /stop-job", `{"jobId": 1, "isStopWithSavePoint": "yes"}`)
	s.call(500, "POST /submit-job", strings.Replace(batchJob, "Console", "Consol", 1)).matches(`job:3:\d+: there is no sink called`)
	s.call(500, "POST /submit-job?jobId=7&isStartWithSavePoint=true", batchJob).matches("job 7")
	s.get("/api/v1/jobs").has("total", "0")
	s.call(404, "GET /nothing", "").has("status", `"fail"`)
	if allowed := s.call(405, "GET /stop-job", "").has("status", `"fail"`).header.Get("Allow"); allowed != "POST" {
		t.Errorf("Allow is %q", allowed)
	}
}

func TestSubmitAnswersAfterTheSaveModes(t *testing.T) {
	s := newSite(t)
	text := strings.Replace(hoconJob, "Console {}", fmt.Sprintf("LocalFile { path = %q, file_format_type = csv, data_save_mode = ERROR_WHEN_DATA_EXISTS }", s.path("out")), 1)
	s.run(1, text, "FINISHED")
	s.call(500, "POST /submit-job?format=hocon&jobId=2", text).matches("job 2 could not start")
}

func TestAnIDIsTakenOnce(t *testing.T) {
	s := newSite(t)
	s.run(1, streamJob, "RUNNING")
	s.post("/submit-job?jobId=1&jobName=again", batchJob).has("jobName", `"SeaTunnel_Job"`)
	s.run(2, batchJob, "FINISHED")
	s.call(500, "POST /submit-job?jobId=2", batchJob).matches("already been submitted")
}

func TestSubmitJobsStopsAtTheFirstRefusal(t *testing.T) {
	s := newSite(t)
	with := func(params, text string) string { return `{"params": {` + params + `}, ` + text[1:] }
	s.post("/submit-jobs", "["+with(`"jobId": "1", "jobName": "a", "isStartWithSavePoint": "false"`, batchJob)+","+with(`"jobId": 2`, batchJob)+"]").
		has("", `[{"jobId":"1","jobName":"a"},{"jobId":"2","jobName":"five"}]`)
	s.call(500, "POST /submit-jobs", "["+with(`"jobId": "3"`, streamJob)+`, {"env": {}}, `+with(`"jobId": "4"`, batchJob)+"]").matches(`job 2 of the list .* started \(3\)`)
	s.awaitState(3, "RUNNING")
	s.get("/job-info/4").has("", `{"jobId":"4"}`)
	s.post("/submit-jobs", "[]").has("", "[]")
}

func TestJobObjectOfAnEndedJob(t *testing.T) {
	s := newSite(t)
	r := s.run(81, batchJob, "FINISHED").has(
		"jobId", `"81"`, "jobName", `"five"`, "errorMsg", "null", "pluginJarsUrls", "[]", "envOptions", "", "isStartWithSavePoint", "",
		"jobDag", `{"jobId":"81","envOptions":{"job.name":"five"},"pipelineEdges":{"1":[{"inputVertexId":"1","targetVertexId":"2"}]},"vertexInfoMap":[`+
			`{"vertexId":1,"type":"source","vertexName":"pipeline-1 [Source[0]-FakeSource]","tablePaths":["raw"]},`+
			`{"vertexId":2,"type":"sink","vertexName":"pipeline-1 [Sink[0]-Console-MultiTableSink]","tablePaths":["raw"]}]}`,
		"metrics/SourceReceivedCount", `"5"`, "metrics/SinkWriteCount", `"5"`, "metrics/SinkCommittedCount", `"5"`,
		"metrics/TableSourceReceivedCount", `{"Source[0].raw":"5"}`, "metrics/TableSinkWriteCount", `{"Sink[0].raw":"5"}`,
	).lacks(`QPS":"0.000"`).lacks(`Bytes":"0"`)
	for _, same := range []string{"/running-job/81", "/job-info/81/", v1Prefix + "/job-info/81", v1Prefix + "/running-job/81"} {
		s.get(same).has("", r.at(""))
	}
	s.run(2, failingJob, "FAILED").matches(`"errorMsg":"[^"]*MIN_ROW`)
}

func TestEachSourceHeadsAPipeline(t *testing.T) {
	newSite(t).run(1, `env {}
		source { FakeSource { plugin_output = a, schema { fields { id = int } } }, FakeSource { plugin_output = b, schema { fields { id = int } } } }
		transform { Sql { plugin_input = b, plugin_output = c, query = "select id from b" } }
		sink { Console { plugin_input = a }, Console { plugin_input = c }, Console { plugin_input = c } }`, "FINISHED").has(
		"jobDag/pipelineEdges/1", `[{"inputVertexId":"1","targetVertexId":"4"}]`, "jobDag/pipelineEdges/2/#", "3",
		"jobDag/vertexInfoMap/2/vertexName", `"pipeline-2 [Transform[0]-Sql]"`, "metrics/SourceReceivedCount", `"10"`, "metrics/SinkWriteCount", `"15"`)
}

func TestListsSelectSortAndPage(t *testing.T) {
	s := newSite(t)
	s.get("/running-jobs").has("", "[]")
	s.get("/finished-jobs?page=1").has("", `{"data":[],"total":0}`)
	s.run(3, batchJob, "FINISHED")
	s.run(1, failingJob, "FAILED")
	s.run(2, batchJob, "FINISHED")
	s.run(4, streamJob, "RUNNING").has("envOptions", `{"checkpoint.interval":"50","job.mode":"STREAMING"}`, "isStartWithSavePoint", "false", "finishTime", "", "errorMsg", "")
	s.get("/running-jobs").has("#", "1", "0/jobId", `"4"`)
	s.get("/running-jobs?page=1&rows=5").has("total", "1", "data/0/jobId", `"4"`)
	s.get("/finished-jobs/").has("#", "3", "0/jobId", `"3"`, "1/jobId", `"1"`, "2/jobId", `"2"`)
	s.get("/finished-jobs/finished").has("#", "2")
	s.get("/finished-jobs?page=2&rows=2").has("total", "3", "data/#", "1", "data/0/jobId", `"2"`)
	for _, state := range []string{"UNKNOWABLE", "RUNNING", "odd"} {
		s.get("/finished-jobs/"+state).has("", "[]")
	}
	for _, query := range []string{"page=0", "page=x", "page=3&rows=2", "page=1&rows=0"} {
		s.call(400, "GET /finished-jobs?"+query, "")
	}
	s.get("/overview").has("projectVersion", `"1.2.3"`, "runningJobs", `"1"`, "finishedJobs", `"2"`, "failedJobs", `"1"`, "cancelledJobs", `"0"`,
		"totalSlot", `"8"`, "unassignedSlot", `"7"`, "workers", `"1"`)
}

func TestStopCancels(t *testing.T) {
	s := newSite(t)
	for id := 1; id <= 3; id++ {
		s.run(id, streamJob, "RUNNING")
	}
	s.post("/stop-job", `{"jobId": "1", "isStopWithSavePoint": false}`).has("", `{"jobId":"1"}`)
	s.post("/stop-jobs", `[{"jobId": 2}, {"jobId": 3, "isStopWithSavePoint": true, "force": true}]`).has("", `[{"jobId":2},{"jobId":3}]`)
	for id := 1; id <= 3; id++ {
		s.awaitState(id, "CANCELED").has("errorMsg", "null")
	}
	s.post("/stop-job", `{"jobId": 1}`)
	s.post("/stop-job", `{"jobId": 9007199254740993}`).has("", `{"jobId":"9007199254740993"}`)
}

func TestSavepointIsRestoredUnderItsIDOrAnother(t *testing.T) {
	s := newSite(t)
	s.run(1, streamJob, "RUNNING")
	s.await("/job-info/1", "metrics/SinkCommittedCount", `"5"`)
	s.post("/stop-job", `{"jobId": 1, "isStopWithSavePoint": true}`)
	s.awaitState(1, "SAVEPOINT_DONE")
	s.get("/jobs/checkpoints/1").has("jobId", `"1"`, "pipelines/0/pipelineId", "1", "pipelines/0/latestFailed", "null",
		"pipelines/0/latestSavepoint/checkpointType", `"SAVEPOINT_TYPE"`, "pipelines/0/history/0/checkpoint/status", `"COMPLETED"`)
	s.get("/jobs/checkpoints/history/1?limit=2&pipelineId=1&status=completed").has("#", "2", "0/checkpoint/checkpointType", `"SAVEPOINT_TYPE"`, "1/pipelineId", "1")
	s.get("/jobs/checkpoints/history/1?status=FAILED").has("", "[]")
	s.get("/jobs/checkpoints/history/1?pipelineId=2").has("", "[]")
	s.call(400, "GET /jobs/checkpoints/history/1?status=odd", "")
	s.get("/jobs/checkpoints/9").has("", `{"jobId":"9","updatedAt":0,"pipelines":[]}`)

	s.post("/submit-job?jobId=1&isStartWithSavePoint=true", streamJob)
	s.awaitState(1, "RUNNING").has("isStartWithSavePoint", "true", "metrics/SinkWriteCount", `"5"`)
	s.get("/jobs/checkpoints/1").has("pipelines/0/counts/restored", "1")
	s.post("/stop-jobs", `[{"jobId": 1, "isStopWithSavePoint": "true"}]`)
	s.awaitState(1, "SAVEPOINT_DONE")
	s.post("/submit-job?jobId=2&restoreMode=CHECKPOINT&restoreSourceJobId=1", streamJob)
	s.awaitState(2, "RUNNING").has("isStartWithSavePoint", "true")
}

func TestSavepointThatFailsSaysWhyAndCanBeRetried(t *testing.T) {
	s := newSite(t)
	s.run(1, batchJob, "FINISHED")
	s.run(2, streamJob, "RUNNING")
	s.call(500, "POST /stop-job", `{"jobId": 1, "isStopWithSavePoint": true}`).matches("job 1 is not running: it is FINISHED")
	s.call(409, "POST /api/v1/jobs/1/savepoint", "")

	s.check(os.RemoveAll(s.path("savepoints")))
	s.check(os.WriteFile(s.path("savepoints"), nil, 0o600))
	s.call(500, "POST /stop-job", `{"jobId": 2, "isStopWithSavePoint": true}`).matches("storage cannot be written, so the job runs on")
	s.call(503, "POST /api/v1/jobs/2/savepoint", "")
	s.get("/job-info/2").has("jobStatus", `"RUNNING"`)
	s.get("/jobs/checkpoints/2").has("pipelines/0/counts/failed", "2", "pipelines/0/latestFailed/status", `"FAILED"`, "pipelines/0/latestFailed/stateSize", "")

	s.check(os.Remove(s.path("savepoints")))
	s.call(500, "POST /stop-jobs", `[{"jobId": 9, "isStopWithSavePoint": true}, {"jobId": 2, "isStopWithSavePoint": true}]`).matches("job 9 is not running")
	s.awaitState(2, "SAVEPOINT_DONE")
}

func TestPendingJobsSayWhatBlocksThem(t *testing.T) {
	s := newSite(t, func(o *jobs.Options, _ *Options) { o.Slots = 1 })
	s.get("/pending-jobs").has("queueSummary/size", "0", "pendingJobs", "[]")
	s.run(1, streamJob, "RUNNING")
	s.run(2, batchJob, "PENDING")
	s.run(3, batchJob, "PENDING")
	s.get("/running-jobs").has("#", "3")
	s.get("/overview").has("pendingJobs", `"2"`, "runningJobs", `"1"`)
	s.get("/pending-jobs?limit=1").has("queueSummary/size", "2", "queueSummary/scheduleStrategy", `"WAIT"`, "clusterSnapshot/freeSlots", "0",
		"pendingJobs/#", "1", "pendingJobs/0/jobId", "2", "pendingJobs/0/blockingJobIds", "[1]")
	s.get("/pending-jobs?jobId=3&pretty=true").has("pendingJobs/#", "1", "pendingJobs/0/jobId", "3").matches(`^  "queueSummary"`)
	s.get("/resource/workers").has("workers/0/usedSlots", "1", "workers/0/runningJobIds", "[1]", "workers/0/address", strconv.Quote(strings.TrimPrefix(s.url, "http://")))
	s.post("/stop-job", `{"jobId": 1}`)
	s.awaitState(3, "FINISHED")
}

func TestEncryptConfigEncodesOnlyTheShadedKeys(t *testing.T) {
	s := newSite(t)
	const job = `{"env":{"shade.identifier":"base64","shade.options":["pins"]},"source":[{"username":%q,"user":"ann","pins":[%q],"z":{"password":"x"},"n":1.50}],` +
		`"transform":[{"token":"t"}],"sink":[{"password":%q}]}`
	s.post("/encrypt-config", fmt.Sprintf(job, "ann", "1", "pw")).has("", fmt.Sprintf(job, "YW5u", "MQ==", "cHc="))
	s.call(400, "POST /encrypt-config", `{"env": {}, "sink": [{"password": "heron"}]}`).matches("shade.identifier").lacks("heron")
}

func TestOptionRulesComeFromTheDeclarations(t *testing.T) {
	s := newSite(t)
	s.get("/option-rules?type=SOURCE&plugin=fakesource").has("engineType", `"seatunnel"`, "pluginType", `"source"`, "pluginName", `"FakeSource"`).
		matches(`"key":"row.num","type":"java.lang.Long","defaultValue":5,`, `"fallbackKeys":\["result_table_name"\]`)
	s.get("/option-rules?type=sink&plugin=LocalFile").has("optionRule/requiredOptions/0/options/0/key", `"path"`).matches(`"optionValues":\[[^]]*"APPEND_DATA"`)
	plugins := s.get("/api/v1/plugins")
	for i := 0; plugins.at(fmt.Sprint(i)) != ""; i++ {
		target := "/option-rules?type=" + plugins.at(fmt.Sprint(i, "/role")) + "&plugin=" + plugins.at(fmt.Sprint(i, "/name"))
		r := s.get(strings.ReplaceAll(target, `"`, ""))
		if n := strings.Count(r.body, `"key":"plugin_output"`); n > 1 {
			t.Errorf("%s lists plugin_output %d times", target, n)
		}
	}
	for _, query := range []string{"", "type=source", "type=odd&plugin=Jdbc", "type=source&plugin=Console"} {
		s.call(400, "GET /option-rules?"+query, "")
	}
}

func TestEnvOptionsShowNoPassword(t *testing.T) {
	s := newSite(t)
	env := `env { job.name = passengers, db.pwd = heron1, spark.a = "mysql://ann:heron2@db/x", spark.b = "db;user=ann;Password=heron3" }`
	s.run(1, strings.Replace(hoconJob, "env { job.name = plain }", env, 1), "FINISHED").lacks("heron").matches(`"job.name":"passengers"`)
}

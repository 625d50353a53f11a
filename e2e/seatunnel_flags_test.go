//go:build unix

package e2e

import (
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/culvert-sync/culvert/client"
)

var statisticBlock = regexp.MustCompile(`Job \(\d+\) end with state FINISHED
\*{47}
           Job Statistic Information
\*{47}
Start Time                : \d{4}-\d\d-\d\d \d\d:\d\d:\d\d
End Time                  : .{19}
Total Time\(s\)             : [ \d]{19}
Total Read Count          :                   5
Total Write Count         :                   5
Total Failed Count        :                   0
\*{47}
`)

func (p *process) prints(pattern *regexp.Regexp) {
	p.Helper()
	if !pattern.MatchString(p.stdout.String()) {
		p.Errorf("%v printed no %s:\n%s", p.cmd.Args[1:], pattern, &p.stdout)
	}
}

func (p *process) awaitPrinted(text string) *process {
	p.Helper()
	return p.await(func() bool { return strings.Contains(p.stdout.String(), text) })
}

func TestSeaTunnelFlagsRunAJobLocally(t *testing.T) {
	d := newDesk(t)
	d.job(`job.name = "${name:own}"`, fiveFakeRows, "Console {}")
	d.run(0, "-DJvmOption=-Xmx2G", "--config", "job.conf", "-m", "LOCAL", "-n", "two words", "--set-job-id", "12", "--async", "--odd=hunter2").
		says("Submit job finished, job id: 12, job name: two words", "--async is ignored").neverSays("hunter2").prints(statisticBlock)
	d.run(0, "-e", "local", "--config=job.conf", "-n", "SeaTunnel", "-i", "name=given").says("job name: given")
	d.run(1, "-c", "job.conf", "-m", "local", "-r", "99").says("UNKNOWN_JOB")
	d.run(1, "-c", "absent.conf", "-m", "local").says("absent.conf")
	d.run(1, "-m", "local").says("--config")
	d.run(1, "-c", "job.conf", "--server", d.deadServer()).says("-m local", "culvert server")
	d.job("job.retry.times = 0", fiveFakeRows, wantsNine)
	d.run(1, "-c", "job.conf", "-m", "local").says("end with state FAILED").neverSays("Job Statistic")
}

func TestSeaTunnelFlagsThatCannotBeParsed(t *testing.T) {
	d := newDesk(t)
	for _, line := range []string{
		"-c", "-m yarn", "-j x", "--set-job-id 1.5", "-can", "-can 1 -Dx", "-i novalue", "-d quick", "--sample-limit 5",
		"-d sample --sample-limit 10001", "-r 1 --restore-with-checkpoint 2", "--async=1", "--checkpoint-history-status odd",
	} {
		d.run(234, append([]string{"--server", d.deadServer()}, strings.Fields(line)...)...).says("BAD_USAGE")
	}
	d.run(234, "-m", "local", "-h").says("--savepoint")
	d.run(0).says("Available Commands")
	d.run(0, "-h").says("Available Commands")
	d.run(0, "--version").says("culvert ")
	d.run(2, "--odd")
}

func TestSeaTunnelFlagsCheckAndEncodeWithoutRunning(t *testing.T) {
	d := newDesk(t)
	d.job("", fiveFakeRows, `LocalFile { path = out, file_format_type = csv }`)
	d.run(0, "--check", "-c", "job.conf", "--encrypt", "-l").says("The job is valid")
	d.run(0, "-c", "job.conf", "-d", "connect").prints(regexp.MustCompile(`FakeSource +SKIPPED\n.*LocalFile +VALIDATED`))
	d.run(0, "-c", "job.conf", "-m", "local", "-d", "sample", "--sample-limit", "2").says("2 rows").neverSays("──")
	d.run(0, "-c", "job.conf", "-m", "local", "-d", "sample", "--sample-print-data").says("5 rows", "──")
	if files := d.files("out"); len(files) > 0 {
		t.Errorf("a dry run wrote %v", files)
	}
	d.job("shade.identifier = base64", fiveFakeRows, "Console { password = hunter2 }")
	d.run(1, "-c", "job.conf", "--dry-run", "static").says("error[UNKNOWN_OPTION]")
	d.write("shaded.json", d.run(0, "-c", "job.conf", "--encrypt").says(`"password":"aHVudGVyMg=="`).stdout.String())
	d.run(0, "--decrypt", "-c", "shaded.json").says(`"password":"hunter2"`)
}

func TestLocalSavepointRestoresOnAnotherMachine(t *testing.T) {
	d := newDesk(t)
	d.write("seatunnel.yaml", `seatunnel:
  engine:
    print-job-metrics-info-interval: 1
    checkpoint:
      interval: 50
      storage: {type: localfile, plugin-config: {namespace: `+d.path("shelf")+`}}`)
	d.job("job.mode = STREAMING", fiveFakeRows, "Console {}")
	on := func(machine string, args ...string) *process {
		return d.startWith([]string{"SEATUNNEL_CONFIG=seatunnel.yaml", "CULVERT_STATE_DIR=" + d.path(machine)}, args...)
	}
	stop := func(p *process) *process {
		p.signal(syscall.SIGTERM)
		return p.wait(0).says("SAVEPOINT_DONE", d.path("shelf"))
	}
	stop(on("a", "-c", "job.conf", "-m", "local", "--set-job-id", "4").awaitPrinted("Write Count So Far        :                   5")).
		prints(regexp.MustCompile(`           Job Progress Information\n\*{47}\nJob Id {20}: {19}4\n(.{47}\n){2}Average Read Count {8}: +\d+/s\n(.{47}\n){3}\*{47}\n`))
	// The rows are counted, and not read again.
	stop(on("b", "-c", "job.conf", "-m", "local", "-r", "4").awaitPrinted("job id: 4")).says("Total Read Count          :                   5").neverSays("rowIndex")
	stop(on("c", "run", "job.conf", "--engine-config", "seatunnel.yaml", "--restore", "4").awaitLog("job 4 resumed")).says("--engine-config seatunnel.yaml --restore 4")
	stop(on("d", "-c", "job.conf", "-m", "local", "--restore-with-checkpoint", "4").awaitPrinted("Submit job")).neverSays("job id: 4,", "rowIndex")
}

func TestSeaTunnelFlagsDriveTheServer(t *testing.T) {
	s := newDesk(t).serve()
	s.job("", fiveFakeRows, "Console {}")
	s.runClient(0, "-c", "job.conf", "--set-job-id", "1", "-cn", "prod").prints(statisticBlock)
	s.runClient(1, "-c", "job.conf", "--set-job-id", "1").says("JOB_ID_TAKEN")
	s.job(neverEnding, fiveFakeRows, "Console {}")
	s.runClient(0, "-c", "job.conf", "--async", "--set-job-id", "2", "-n", "flow").says("Submit job finished, job id: 2, job name: flow")
	s.awaitJob(2, func(j client.Job) bool { return j.Counts[1].CommittedRows == 5 && j.Pipelines[0].Completed > 0 })

	s.runClient(0, "-can", "2", "-j", "2", "-l").prints(regexp.MustCompile(`^Job ID +Job Name +Job Status +Submit Time +Finished Time\n[- ]+\n2 +flow +RUNNING .*\n1 .*FINISHED`))
	s.runClient(0, "-s", "2", "-j", "2").says(`{"jobId":2,"jobName":"flow","jobStatus":"RUNNING","submitTime":1`, `"finishTime":null`, `"errorMessage":null`)
	s.runClient(0, "-j", "5").says(`{"err":"jobId : 5 not found"}`)
	s.runClient(0, "--metrics", "2").says(`"SinkWriteCount":[{"metric":"SinkWriteCount","value":5,`, `"SourceReceivedCount#`)
	s.runClient(0, "--get_running_job_metrics").says(`[{"jobId":2,`).neverSays(`"jobId":1`)
	s.runClient(0, "--checkpoint-overview", "2").says(`"latestCompleted":{"checkpointId"`)
	s.runClient(0, "--checkpoint-history", "2", "--checkpoint-history-status", "failed").says("[]")

	s.runClient(0, "-s", "2").says("Job (2) end with state SAVEPOINT_DONE")
	s.runClient(1, "--savepoint", "2").says("JOB_NOT_RUNNING")
	history := s.runClient(0, "--checkpoint-history", "2", "--checkpoint-history-limit", "1", "--checkpoint-history-pipeline", "1")
	if n := len(printed[[]struct{}](history)); n != 1 {
		t.Errorf("the history has %d entries", n)
	}
	s.runClient(0, "-c", "job.conf", "--restore-with-checkpoint", "2", "--set-job-id", "3", "--async")
	s.runClient(0, "-f", "3")
	s.awaitState(3, client.Canceled)
	attached := s.startClient("-r", "2", "-c", "job.conf").awaitPrinted("job id: 2")
	s.runClient(0, "-can", "1", "77", "2")
	attached.wait(0).says("Job (2) end with state CANCELED", "Job Statistic Information")
}

func TestSignalledSeaTunnelClientCancelsItsJob(t *testing.T) {
	s := newDesk(t).serve()
	s.job(neverEnding, fiveFakeRows, "Console {}")
	closing := s.startClient("-c", "job.conf").awaitPrinted("Submit job")
	closing.signal(syscall.SIGTERM)
	closing.wait(0).says("end with state CANCELED")
	leaving := s.startClient("-cj", "-c", "job.conf", "--set-job-id", "2").awaitPrinted("Submit job")
	leaving.signal(syscall.SIGTERM)
	leaving.wait(1).says("goes on without this client")
	s.awaitState(2, client.Running)
}

func TestSeaTunnelFlagsFindTheServerOfTheirSettings(t *testing.T) {
	d := newDesk(t)
	settings := "seatunnel:\n  engine:\n    http:\n      context-path: /st\n      enable-basic-auth: true\n      basic-auth-password: p@ss/word\n"
	d.write("seatunnel.yaml", settings)
	port := regexp.MustCompile(`:(\d+)`).FindStringSubmatch(d.serve("--config", "seatunnel.yaml").url)[1]
	d.write("seatunnel.yaml", settings+"      port: "+port+"\n")
	d.startWith([]string{"SEATUNNEL_CONFIG=seatunnel.yaml", "CULVERT_SERVER="}, "-l").wait(0).says("Job ID")
}

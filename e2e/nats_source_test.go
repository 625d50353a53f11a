//go:build unix

package e2e

import (
	"database/sql"
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
)

// lines counts the rows that are visible in the folder out.
func (d *natsDesk) lines() (n int) {
	time.Sleep(5 * time.Millisecond) // callers poll
	for _, name := range d.visible() {
		text, _ := os.ReadFile(d.path("out/" + name))
		n += strings.Count(string(text), "\n")
	}
	return n
}

func TestNATSSourceLosesAndRepeatsNothingAcrossKills(t *testing.T) {
	t.Parallel()
	const rows = 6000
	for name, stream := range map[string]nats.StreamConfig{"position": {}, "consumer": {}, "work queue": {Retention: nats.WorkQueuePolicy}} {
		t.Run(name, func(t *testing.T) {
			d, options := newNATSDesk(t, stream), "stream = S, "+natsIDs
			if name != "position" {
				d.addConsumer(500*time.Millisecond, 1000)
				options += ", consumer = copy"
			}
			d.publishIDs("s.a", 1, rows)
			d.job("job.mode = STREAMING, checkpoint.interval = 100, read_limit.rows_per_second = 3000, job.retry.interval.seconds = 1", d.block(options), natsFiles)
			for _, reached := range []int{300, 1500, 2500} {
				d.start("run", "job.conf", "--job-id", "1").await(func() bool { return d.lines() >= reached }).kill()
			}
			p := d.start("run", "job.conf", "--job-id", "1").await(func() bool { return d.lines() >= 3500 })
			d.restart()
			d.publishIDs("s.b", rows+1, rows+10)
			p.await(func() bool {
				return d.lines() >= rows+10 && (name == "position" || d.consumer().NumAckPending+int(d.consumer().NumPending) == 0)
			}).kill()
			d.expectIDs("out/*.json", rows+10)
		})
	}
}

func TestNATSReadersThatShareAConsumerAcknowledgeAfterTheirCheckpointsAndNeverStall(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{})
	d.addConsumer(2*time.Second, 100)
	d.job("job.mode = STREAMING, parallelism = 2, checkpoint.interval = 600000", d.block("stream = S, consumer = copy, "+natsIDs), natsFiles)
	jobs := []*process{d.start("run", "job.conf", "--job-id", "1"), d.start("run", "job.conf", "--job-id", "2")}
	jobs[0].await(func() bool { return d.consumer().NumWaiting == 2 })

	d.publishIDs("s.a", 1, 20)
	jobs[0].await(func() bool { return d.consumer().NumAckPending == 20 })
	time.Sleep(5 * time.Second)
	if c := d.consumer(); c.NumAckPending != 20 || c.Delivered.Consumer != 20 || d.lines() > 0 {
		t.Fatalf("before any checkpoint, %d rows are out and the consumer is %+v", d.lines(), c)
	}

	d.publishIDs("s.a", 21, 1000)
	jobs[0].await(func() bool { return d.consumer().NumPending == 0 })
	for _, p := range jobs {
		p.signal(syscall.SIGTERM)
		<-p.exited
	}
	if c := d.consumer(); c.NumAckPending != 1000-d.lines() {
		t.Errorf("%d rows are out, and %d messages are not acknowledged", d.lines(), c.NumAckPending)
	}
	// What was under way when they stopped is left for the next job.
	d.job("", d.block("stream = S, consumer = copy, "+natsIDs), natsFiles)
	d.run(0, "run", "job.conf")
	d.expectIDs("out/*.json", 1000)
}

func TestNATSBatchJobEndsAtTheSequenceThatItSawAndTheNextGoesOn(t *testing.T) {
	t.Parallel()
	for name, consumer := range map[string]string{"position": "", "consumer": ", consumer = copy"} {
		t.Run(name, func(t *testing.T) {
			d := newNATSDesk(t, nats.StreamConfig{})
			_, err := d.js.AddConsumer("S", &nats.ConsumerConfig{Durable: "copy", FilterSubject: "s.a", AckPolicy: nats.AckExplicitPolicy, AckWait: time.Second})
			d.check(err)
			d.publishIDs("s.a", 1, 300)
			d.publish("s.other", "not JSON")
			d.job("checkpoint.interval = 50, read_limit.rows_per_second = 300", d.block("subject = s.a, "+natsIDs+consumer), natsFiles)
			p := d.start("run", "job.conf")
			p.until(func() bool { return d.lines() > 0 })
			d.publishIDs("s.a", 301, 310)
			p.wait(0)
			d.expectIDs("out/*.json", 300)
			if consumer != "" {
				d.run(0, "preview", "job.conf")
				d.run(0, "run", "job.conf")
				d.expectIDs("out/*.json", 310)
				d.run(0, "run", "job.conf")
				d.expectIDs("out/*.json", 310)
			}
		})
	}
}

func TestNATSBatchJobShowsWhatItHasAcknowledgedThoughItFails(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{Retention: nats.WorkQueuePolicy})
	d.addConsumer(time.Minute, 20)
	d.publishIDs("s.a", 1, 100)
	d.publish("s.a", "not JSON")
	d.job("", d.block("stream = S, consumer = copy, "+natsIDs), "LocalFile { path = out, file_format_type = parquet }")
	d.run(1, "run", "job.conf").says("message 101")
	gone := 101 - d.stored()
	if gone == 0 {
		t.Fatal("nothing was acknowledged")
	}
	d.expect(fmt.Sprintf("SELECT count(DISTINCT id) FROM 'out/*.parquet' WHERE id <= %d", gone), fmt.Sprint(gone))
}

func TestNATSSourceStartsWhereItIsTold(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{})
	d.publish("s.a", "one", "two")
	time.Sleep(5 * time.Millisecond)
	between := time.Now().UnixMilli()
	d.publish("s.a", "three", "")
	for options, want := range map[string]int64{
		"": 4, "start_mode = latest": 0, "start_mode = sequence, start_mode.sequence = 2": 3, "start_mode = sequence, start_mode.sequence = 4, consumer = late": 1,
		fmt.Sprint("start_mode = timestamp, start_mode.timestamp = ", between): 2, fmt.Sprint("start_mode = timestamp, start_mode.timestamp = ", 2*between): 0,
	} {
		d.job("", d.block("stream = S\n"+options), natsFiles)
		if got := d.run(0, "run", "job.conf", "--json").summary().RowsRead; got != want {
			t.Errorf("%s read %d rows, want %d", options, got, want)
		}
	}
}

func TestNATSMessagesThatWereRemovedUnreadAreNeverPassedOverInSilence(t *testing.T) {
	t.Parallel()
	for _, how := range []string{"limit", "made anew"} {
		t.Run(how, func(t *testing.T) {
			d := newNATSDesk(t, nats.StreamConfig{MaxMsgs: 50})
			d.publishIDs("s.a", 1, 10)
			d.job("job.mode = STREAMING, checkpoint.interval = 50", d.block("stream = S, on_data_loss = ${loss}, "+natsIDs), natsFiles)
			p := d.start("run", "job.conf", "--job-id", "1", "-i", "loss=fail").await(func() bool { return d.lines() == 10 })
			p.signal(syscall.SIGTERM)
			<-p.exited
			if how == "limit" {
				d.publishIDs("s.a", 11, 50)
			} else {
				d.check(d.js.DeleteStream("S"))
				d.addStream(nats.StreamConfig{})
			}
			d.publishIDs("s.a", 51, 100)
			d.run(1, "run", "job.conf", "--job-id", "1", "-i", "loss=fail").says("STREAM_OVERTOOK")
			d.start("run", "job.conf", "--job-id", "1", "-i", "loss=warn").await(func() bool { return d.lines() == 60 }).says("STREAM_OVERTOOK")
		})
	}
}

func TestNATSPurgeAheadOfARunningJobFailsIt(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{})
	d.publishIDs("s.a", 1, 10)
	d.job("job.mode = STREAMING, checkpoint.interval = 50", d.block("subject = s.a, "+natsIDs), natsFiles)
	p := d.start("run", "job.conf").await(func() bool { return d.lines() == 10 })
	p.signal(syscall.SIGSTOP)
	d.publishIDs("s.a", 11, 20000) // more than its open request takes
	d.check(d.js.PurgeStream("S", &nats.StreamPurgeRequest{Keep: 5}))
	p.signal(syscall.SIGCONT)
	p.wait(1).says("STREAM_OVERTOOK", "to 19995")
}

func TestNATSDebeziumEventsAreAppliedByKey(t *testing.T) {
	d := newNATSDesk(t, nats.StreamConfig{})
	d.publish("s.a", `{"op":"c","after":{"id":1,"note":"gone","n":0}}`, `{"op":"c","after":{"id":2,"note":"long","n":0}}`, `{"op":"d","before":{"id":1}}`, ``,
		`{"op":"u","before":null,"after":{"id":2,"note":"__debezium_unavailable_value","n":5}}`, `{"op":"c","after":{"id":"three"}}`)
	d.job("bad_rows.limit = 1", d.block(`stream = S, format = debezium_json
		schema { fields { id = int, note = string, n = int }, primaryKey { name = pk, columnNames = [id] } }`),
		"Jdbc { url = \"jdbc:sqlite:copy.db\", table = notes }\nLocalFile { dead_letter = true, path = bad, file_format_type = json }")
	d.run(0, "run", "job.conf")
	db, err := sql.Open("sqlite", d.path("copy.db"))
	d.check(err)
	defer func() { d.check(db.Close()) }()
	var got string
	if d.check(db.QueryRow("SELECT group_concat(id || note || n) FROM notes").Scan(&got)); got != "2long5" {
		t.Errorf("the copy holds %s", got)
	}
	d.expect("SELECT place, column_name FROM 'bad/*.json'", "message 6 of stream S|id")
}

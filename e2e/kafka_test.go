//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

func kafkaBlock(k *kafkatest.Cluster, format string, args ...any) string {
	return "Kafka {\n" + k.Option() + fmt.Sprintf(format, args...) + "\n}"
}

const (
	kafkaIDs  = "schema { fields { id = bigint } }"
	jsonFiles = "LocalFile { path = out, file_format_type = json }"
)

// sendKafkaIDs spreads the ids from from up to to over so many partitions.
func sendKafkaIDs(k *kafkatest.Cluster, topic string, partitions, from, to int) {
	values := make([][]string, partitions)
	for id := from; id < to; id++ {
		values[id%partitions] = append(values[id%partitions], fmt.Sprintf(`{"id":%d}`, id))
	}
	for p := range values {
		k.Send(topic, int32(p), values[p]...)
	}
}

func (d *desk) expectKafkaIDs(files string, n int) {
	d.Helper()
	d.expect(fmt.Sprintf("SELECT count(*), count(DISTINCT id), max(id) FROM '%s'", files), fmt.Sprintf("%d|%[1]d|%d", n, n-1))
}

func TestKafkaToKafkaIsExactAcrossKillsAroundCommits(t *testing.T) {
	const rows = 30_000
	d, k, random := newDesk(t), kafkatest.New(t), rand.New(rand.NewPCG(1, 2))
	from, to := k.Topic(5), k.Topic(3)
	sendKafkaIDs(k, from, 5, 0, rows)
	d.job(`parallelism = ${lanes}, checkpoint.interval = 40, read_limit.rows_per_second = 3000`,
		kafkaBlock(k, "topic = %s, start_mode = earliest, consumer.group = %[1]s, %s", from, kafkaIDs),
		kafkaBlock(k, "topic = %s, semantics = EXACTLY_ONCE, partition_key_fields = [id]", to))
	for kills := 0; ; kills++ {
		before := k.Written(to)
		p := d.start("run", "job.conf", "--job-id", "1", "--json", "-i", fmt.Sprint("lanes=", 1+random.IntN(4)))
		if kills == 12 {
			if s := p.wait(0).summary(); s.RowsRead != rows || s.RowsWritten != rows {
				t.Errorf("the summary is %+v", s)
			}
			break
		}
		p.await(func() bool { time.Sleep(time.Millisecond); return k.Written(to) > before })
		if k.Fake == nil || kills%3 == 0 {
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			p.kill()
			continue
		}
		// The job dies with its commit on the way, which the broker then carries out or never sees.
		k.Fake.ControlKey(kmsg.EndTxn.Int16(), func(kmsg.Request) (kmsg.Response, error, bool) {
			k.Fake.DropControl()
			p.kill()
			return nil, os.ErrProcessDone, kills%3 == 1
		})
		p.wait(-1)
	}
	d.write("got.json", k.Kcat("", "-C", "-e", "-t", to, "-X", "isolation.level=read_committed"))
	d.expectKafkaIDs("got.json", rows)
	if aborted := k.Kcat("", "-C", "-e", "-t", to, "-X", "isolation.level=read_uncommitted"); k.Fake != nil && strings.Count(aborted, "\n") == rows {
		t.Error("no kill left a transaction to abort")
	}
}

func TestKafkaSavepointMovesToAnotherLedgerAndOtherLanes(t *testing.T) {
	d, k := newDesk(t), kafkatest.New(t)
	from, to := k.Topic(4), k.Topic(1)
	d.job(`job.mode = STREAMING, parallelism = ${lanes}`, kafkaBlock(k, "topic = %s, start_mode = earliest, consumer.group = %[1]s, %s", from, kafkaIDs),
		kafkaBlock(k, "topic = %s, semantics = EXACTLY_ONCE", to))
	carry := func(rows int, args ...string) {
		sendKafkaIDs(k, from, 4, rows-100, rows)
		p := d.start(append([]string{"run", "job.conf"}, args...)...).await(func() bool { return k.Committed(from) == int64(rows) })
		p.signal(syscall.SIGTERM)
		p.wait(0).neverSays("SAVEPOINT_OVERTAKEN")
	}
	d.write("shared.yaml", fmt.Sprintf("seatunnel: {engine: {checkpoint: {storage: {type: localfile, plugin-config: {namespace: %q}}}}}", d.path("savepoints")))
	carry(100, "--engine-config", "shared.yaml", "--job-id", "1", "-i", "lanes=3")
	carry(200, "--engine-config", "shared.yaml", "--restore", "1", "--state-dir", "elsewhere", "-i", "lanes=2")
	d.run(1, "run", "job.conf", "--job-id", "1", "-i", "lanes=3").says("JOB_MOVED")
	d.write("got.json", strings.Join(k.Values(to), "\n"))
	d.expectKafkaIDs("got.json", 200)
}

func TestKafkaGroupNeverPassesRowsThatAKillKeptFromTheSink(t *testing.T) {
	d, k := newDesk(t), kafkatest.New(t)
	topic := k.Topic(2)
	sendKafkaIDs(k, topic, 2, 0, 100)
	source := kafkaBlock(k, "topic = %s, consumer.group = %[1]s, kafka.config { auto.offset.reset = earliest }, %s", topic, kafkaIDs)
	d.job("job.mode = STREAMING, checkpoint.interval = 600000", source, "Console {}")
	p := d.start("run", "job.conf")
	p.await(func() bool { return strings.Count(p.stdout.String(), "INSERT") == 100 }).kill()

	// A batch job whose files are held to its end fails, with one partition read and settled.
	k.Send(topic, 1, "not json")
	d.job("", source, jsonFiles)
	d.run(1, "run", "job.conf").says(topic + "-1 at offset 50")
	d.run(0, "check", "--connect", "job.conf").says("exactly once")
	d.run(0, "preview", "job.conf")
	if n := k.Committed(topic); n != 0 || len(d.visible()) > 0 {
		t.Fatalf("the group is at %d, with the files %v", n, d.visible())
	}

	// Each run of a batch job goes on from the one before.
	d.job("", strings.Replace(source, "topic =", "format_error_handle_way = skip, topic =", 1), jsonFiles)
	d.run(0, "run", "job.conf").says("MESSAGES_PASSED_OVER")
	sendKafkaIDs(k, topic, 2, 100, 150)
	d.run(0, "run", "job.conf")
	d.expectKafkaIDs("out/*.json", 150)
}

func TestKafkaJobsOutlastARestartOfTheBroker(t *testing.T) {
	d := newDesk(t)
	options := []kfake.Opt{kfake.NumBrokers(1), kfake.DataDir(d.path("broker"))}
	k := kafkatest.Fake(t, options...)
	from, to := k.Topic(2), k.Topic(2)
	d.job("job.mode = STREAMING", kafkaBlock(k, "topic = %s, start_mode = earliest, consumer.group = g, %s", from, kafkaIDs),
		kafkaBlock(k, "topic = %s, semantics = EXACTLY_ONCE", to))
	sendKafkaIDs(k, from, 2, 0, 100)
	p := d.start("run", "job.conf").await(func() bool { return k.Committed("g") == 100 })
	k.Fake.Close()
	var port int
	_, err := fmt.Sscanf(k.Servers, "127.0.0.1:%d", &port)
	d.check(err)
	k = kafkatest.Fake(t, append(options, kfake.Ports(port))...)
	sendKafkaIDs(k, from, 2, 100, 200)
	p.await(func() bool { return k.Committed("g") == 200 })
	d.write("got.json", strings.Join(k.Values(to), "\n"))
	d.expectKafkaIDs("got.json", 200)
}

func TestKafkaExampleIsSoundAndItsPasswordsReachNoOutput(t *testing.T) {
	d := newDesk(t)
	d.check(os.CopyFS(d.path("examples"), os.DirFS("../examples")))
	d.run(0, "check", "--strict", "examples/kafka-to-postgres.conf", "-i", "password=x")
	k := kafkatest.Fake(t, kfake.EnableSASL(), kfake.Superuser("PLAIN", "me", "right"))
	for _, jaas := range []string{"username='me' password='otter-Quill';", "username='me' password='otter-Quill"} {
		d.job("", kafkaBlock(k, `topic = t, kafka.config { security.protocol = SASL_PLAINTEXT, sasl.mechanism = PLAIN, sasl.jaas.config = "M required %s" }`, jaas), "Console {}")
		p := d.start("check", "--connect", "job.conf")
		<-p.exited
		p.says("sasl.jaas.config").neverSays("Quill")
	}
}

func TestMySQLThroughKafkaToPostgresEndsEqualAfterKillsOfBothJobs(t *testing.T) {
	d, k := newDesk(t), kafkatest.New(t)
	b, to, topic := binlogged{d, dbtest.Shared(t, binlogConfig(dbtest.KindMySQL, true))}, dbtest.Postgres(t), k.Topic(4)
	b.db.Exec(`CREATE TABLE t (id int PRIMARY KEY, step int NOT NULL, v varchar(64), big bigint, small smallint, price decimal(30,10), ratio double,
			day date, clock time(6), seen datetime(6), raw varbinary(16), note text) CHARACTER SET utf8mb4;
		INSERT INTO t SELECT n, 0, CONCAT('é😀"\\', MD5(n)), 9223372036854775807 - n, -n, 12345678901234567890.0123456789 - n, n / 4e0,
			'1969-07-20' + INTERVAL n DAY, '23:59:59.999999', '2024-02-29 01:02:03.456789' + INTERVAL n SECOND, UNHEX(MD5(n)), IF(n % 3, NULL, '') FROM ` + mysqlSeries(3))
	ctx, cancel := context.WithCancel(t.Context())
	var churning sync.WaitGroup
	stop := func() { cancel(); churning.Wait() }
	defer stop()
	churning.Go(func() {
		for random := rand.New(rand.NewPCG(1, 1)); ctx.Err() == nil; time.Sleep(3 * time.Millisecond) {
			id, other := random.IntN(1000), random.IntN(2000)
			_, _ = b.db.SQL.Exec([]string{
				fmt.Sprintf("UPDATE t SET step = step + 1, v = MD5(v), price = price + 0.1, seen = seen + INTERVAL 7 MICROSECOND WHERE id BETWEEN %d AND %[1]d + 5", id),
				fmt.Sprintf("UPDATE t SET step = step + 1 WHERE id IN (%d, %d)", id%10, other),
				fmt.Sprintf("UPDATE IGNORE t SET id = %d WHERE id = %d", other, id),
				fmt.Sprintf("INSERT IGNORE INTO t (id, step) VALUES (%d, 0)", other),
				fmt.Sprintf("DELETE FROM t WHERE id = %d", id),
			}[random.IntN(5)])
		}
	})

	const env = binlogEnv + "parallelism = ${lanes}"
	d.job(env, b.capture("snapshot.split.size = 100"), kafkaBlock(k, "topic = %s, format = debezium_json, semantics = EXACTLY_ONCE", topic))
	d.check(os.Rename(d.path("job.conf"), d.path("capture.conf")))
	d.job(env, kafkaBlock(k, `topic = %s, start_mode = earliest, consumer.group = %[1]s, format = debezium_json
		schema { table = t, primaryKey { name = pk, columnNames = [id] }, fields { id = int, step = int, v = string, big = bigint, small = smallint
			price = "decimal(30,10)", ratio = double, day = date, clock = time, seen = timestamp, raw = bytes, note = string } }`, topic), binlogSink(to))
	var capture, apply *process
	for round := range 6 {
		lanes, written, applied := fmt.Sprint("lanes=", 1+round%3), k.Written(topic), k.Committed(topic)
		capture = d.start("run", "capture.conf", "--job-id", "1", "-i", lanes)
		apply = d.start("run", "job.conf", "--job-id", "2", "-i", lanes)
		if round == 5 {
			break
		}
		capture.await(func() bool { time.Sleep(time.Millisecond); return k.Written(topic) > written+150 })
		if round > 0 {
			apply.await(func() bool { time.Sleep(time.Millisecond); return k.Committed(topic) > applied })
		}
		capture.kill()
		apply.kill()
	}
	stop()
	want := b.db.Query("SELECT id, step, v, big, small, price, CAST(ratio AS decimal(9,2)), CAST(day AS char), CAST(clock AS char), CAST(seen AS char), LOWER(HEX(raw)), note FROM t ORDER BY id")
	apply.await(func() bool {
		time.Sleep(50 * time.Millisecond)
		got, _ := to.Text(`SELECT id, step, v, big, small, price, ratio::numeric(9,2), day::text, clock::text, to_char(seen, 'YYYY-MM-DD HH24:MI:SS.US'), encode(raw, 'hex'), note FROM t ORDER BY id`)
		return got == want || capture.ended()
	})
	if capture.ended() || strings.Count(want, "\n") < 500 {
		t.Errorf("the source has %d rows, and its job said:\n%s", strings.Count(want, "\n"), &capture.stderr)
	}
}

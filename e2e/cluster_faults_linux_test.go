package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// ordeal is three workers on machines of their own, with a Temporal and a ledger to kill.
type ordeal struct {
	*cluster
	machines map[string]*machine
	workers  map[string]*process
	id       client.ID
}

var ordealWorkers = []string{"a", "b", "c"}

func (d *desk) ordeal(databases ...*dbtest.DB) *ordeal {
	o := &ordeal{
		cluster:  d.clusterOn(dbtest.Temporal(d.T), dbtest.Private(d.T, dbtest.Config{Kind: dbtest.KindPostgres})),
		machines: map[string]*machine{}, workers: map[string]*process{},
	}
	addresses := []string{o.temporal.Address(), o.ledger.Server.Address()}
	for _, db := range databases {
		addresses = append(addresses, db.Server.Address())
	}
	slices.Sort(addresses)
	for _, name := range ordealWorkers {
		o.machines[name] = d.machine(slices.Compact(slices.Clone(addresses))...)
		o.boot(name)
	}
	return o
}

func (o *ordeal) boot(name string) {
	began := time.Now()
	p := o.workerCommand(name, "--host", "host-"+name, "--shared-dir", o.dir)
	o.machines[name].inside(func() { o.workers[name] = p.start() })
	o.awaitWorker(name, began)
}

// advancing waits until every lane runs away from the given workers, and more rows have settled since.
func (o *ordeal) advancing(without ...string) client.Job {
	o.Helper()
	before := committedOf(o.watch(o.id, runningOff(without...)))
	return o.watch(o.id, func(j client.Job) bool { return runningOff(without...)(j) && committedOf(j) > before })
}

// endure takes a job through every fault, each time at the worker of its first lane, and
// then restores it with the second text.
func (o *ordeal) endure(text, restored string) {
	o.id = o.submit(text)
	first := o.advancing()
	strike := func(fault string, begin, end func(worker string)) {
		victim, began := workersOf(o.advancing())[0], time.Now()
		begin(victim)
		o.watch(o.id, runningOff(victim))
		o.Logf("after %s its lanes ran elsewhere in %s", fault, time.Since(began).Round(100*time.Millisecond))
		o.advancing(victim)
		end(victim)
		o.awaitWorker(victim, time.Time{})
	}
	strike("a kill", func(w string) { o.workers[w].kill() }, o.boot)
	strike("a freeze", func(w string) { o.workers[w].signal(syscall.SIGSTOP) }, func(w string) { o.workers[w].signal(syscall.SIGCONT) })
	strike("a cut", func(w string) { o.machines[w].cut(true) }, func(w string) { o.machines[w].cut(false) })

	o.temporal.Kill()
	o.advancing() // lanes need no Temporal to go on
	o.check(o.temporal.Restart())
	o.advancing()
	o.ledger.Server.Kill()
	o.await(func() bool { return strings.Contains(o.logs.String(), "the ledger at "+o.ledger.Server.Address()) })
	o.check(o.ledger.Server.Restart())
	o.restart()
	if j := o.advancing(); !j.Started.Equal(first.Started) {
		o.Errorf("the whole job was restarted: %+v", j.Warnings)
	}

	if j := o.savepointOf(o.id); j.State != client.SavepointDone {
		o.Fatalf("the savepoint gave %+v", j)
	}
	o.restoreAs(o.id, restored)
}

// Faults must not use up retries, so these jobs have none.
func ordealJob(env string, parallelism int, source, sink string) string {
	return fmt.Sprintf("env { job.retry.times = 0, parallelism = %d\n%s }\nsource { %s }\nsink { %s }", parallelism, env, source, sink)
}

// steadily calls do with 1, 2, 3 and so on. The function returned stops that, and gives the last number.
func (d *desk) steadily(do func(n int) error) (stop func() int) {
	n, stopped := 0, make(chan struct{})
	var doing sync.WaitGroup
	doing.Go(func() {
		for {
			select {
			case <-stopped:
				return
			case <-time.After(100 * time.Millisecond):
			}
			if n++; do(n) != nil {
				d.Errorf("step %d of the load failed", n)
			}
		}
	})
	stop = sync.OnceValue(func() int {
		close(stopped)
		doing.Wait()
		return n
	})
	d.Cleanup(func() { stop() })
	return stop
}

func TestClusterCopyEndsExactThroughEveryFault(t *testing.T) {
	d, from, to := newDesk(t), dbtest.Postgres(t), dbtest.Postgres(t)
	const rows = 100_000
	from.Exec(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY, note text); INSERT INTO t SELECT n, 'n' || n FROM generate_series(1, %d) n; ANALYZE t", rows))
	to.Exec("CREATE TABLE t (id int, note text); INSERT INTO t VALUES (-1, 'to be cleared once')")
	source := fmt.Sprintf("Jdbc { %s plugin_output = rows, table_path = %q, split.size = 200 }", from.Options(), from.Path("t"))
	sinks := fmt.Sprintf(`Jdbc { %s plugin_input = rows, generate_sink_sql = true, database = %s, table = "public.t", is_exactly_once = true, enable_upsert = false, data_save_mode = DROP_DATA }
		LocalFile { plugin_input = rows, path = out, file_format_type = json }`, to.Options(), to.Name)
	o := d.ordeal(from, to)
	o.endure(ordealJob("checkpoint.interval = 500, read_limit.rows_per_second = 100", 3, source, sinks), ordealJob("checkpoint.interval = 500", 5, source, sinks))
	if j := o.watch(o.id, inState(client.Finished)); committedOf(j) != rows || j.Lanes != 5 {
		t.Errorf("it counts %d rows in %d lanes", committedOf(j), j.Lanes)
	}
	const sum, want = "SELECT count(*) || ' ' || count(DISTINCT id) FILTER (WHERE note = 'n' || id) FROM ", "100000 100000"
	to.Expect(sum+"t", want)
	d.expect(sum+"'out/*.json'", want)
}

func TestClusterCaptureEndsExactThroughEveryFault(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY, n int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t SELECT -n, 0 FROM generate_series(0, 999) n")
	text := func(parallelism int) string {
		return ordealJob("job.mode = STREAMING, checkpoint.interval = 500", parallelism, s.source("t", "plugin_output = rows, exactly_once = true"),
			s.sink("plugin_input = rows")+"\nLocalFile { plugin_input = rows, path = out, file_format_type = json }")
	}
	o := s.ordeal(s.from, s.to)
	stop := s.steadily(func(n int) error {
		_, err := s.from.SQL.Exec(fmt.Sprintf("BEGIN; INSERT INTO t VALUES (%d, 0); UPDATE t SET n = n + 1 WHERE id = 0; DELETE FROM t WHERE id = -%[1]d; COMMIT", n))
		return err
	})
	o.endure(text(2), text(3))
	o.advancing()
	last := stop()
	s.awaitCopy(o.process, "t")
	o.savepointOf(o.id)
	// In the files every change is a row, so a repeat shows too.
	s.expect("SELECT count(*) || ' ' || count(DISTINCT id) FROM 'out/*.json' WHERE id > 0", fmt.Sprint(last, " ", last))
}

func TestClusterEdgeJobEndsExactThroughEveryFault(t *testing.T) {
	d := newDesk(t)
	o := d.ordeal()
	var endpoints []string
	for _, name := range ordealWorkers {
		endpoints = append(endpoints, o.machines[name].expose("127.0.0.1:9876"))
	}
	d.write("agent.yaml", fmt.Sprintf(`input: {paths: ['%s'], read-from-beginning: true}
output:
  type: transport
  endpoints: [%s]
  token: s3cret
  max-backoff-ms: 500
  read-timeout-ms: 3000`, d.path("app.log"), strings.Join(endpoints, ", ")))
	lines := sequence(20_000)
	d.logLines("app.log", lines[0])
	agent := d.runAgent().awaitLog("BOOTSTRAP_READY")
	stop := d.steadily(func(n int) error { d.logLines("app.log", lines[n]); return nil })
	text := func(parallelism int) string {
		return ordealJob("job.mode = STREAMING, checkpoint.interval = 500", parallelism,
			"EdgeSocket { port = 9876, token = s3cret, heartbeat_interval_ms = 1000, schema { fields { payload = string } } }", "LocalFile { path = out, file_format_type = text }")
	}
	o.endure(text(1), text(2))
	j := o.watch(o.id, func(j client.Job) bool { return runningOff()(j) && len(j.Live.Readers) > 0 })
	if r := j.Live.Readers[0]; r.Address != "host-"+r.Worker+":9876" || r.Worker != workersOf(j)[0] {
		t.Errorf("it says that it listens at %+v", r)
	}
	lines = lines[:stop()+1]
	agent.awaitShipped(len(lines))
	d.expectSequence(d.socketLines(), lines)
}

//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// logPipeline is an agent on the folder logs, and a job that appends its events to the table lines.
type logPipeline struct {
	site
	link          *testkit.Relay
	agent, source *process
}

func newLogPipeline(t *testing.T, input string) *logPipeline {
	p := &logPipeline{site: site{newDesk(t), dbtest.Postgres(t)}}
	p.link = testkit.NewRelay(t, "")
	p.db.Exec("CREATE TABLE lines (arrival bigserial, _file text, _line bigint, payload text)")
	p.job("job.mode = STREAMING, checkpoint.interval = 100, parallelism = 2",
		`EdgeSocket { port = 0, bind_address = "127.0.0.1", token = s3cret, max_queued_bytes = 200000
			schema { fields { _file = string, _line = bigint, payload = string } } }`, p.jdbc("table = lines"))
	p.write("agent.yaml", fmt.Sprintf(`
agent: {idle-sleep-ms: 10}
input: {read-from-beginning: true, glob-scan-interval-ms: 100, %s}
retry: {backoff-ms: 5, backoff-max-ms: 50}
output: {type: transport, endpoint: "%s", token: s3cret, initial-backoff-ms: 5, max-backoff-ms: 50}
`, input, p.link.Address()))
	return p
}

func (p *logPipeline) startSource(flags ...string) {
	p.source = p.start(append([]string{"run", "job.conf", "--job-id", "1"}, flags...)...)
	p.source.await(func() bool { return socketAddress.MatchString(p.source.stderr.String()) })
	p.link.LeadTo(socketAddress.FindStringSubmatch(p.source.stderr.String())[1])
}

func (p *logPipeline) startAgent() {
	p.agent = p.command(agentBinary, "-c", "agent.yaml").start().awaitLog("BOOTSTRAP_READY")
}

// awaitRows waits until a query is true, with both sides running.
func (p *logPipeline) awaitRows(query string) {
	p.Helper()
	p.agent.await(func() bool {
		time.Sleep(20 * time.Millisecond)
		return p.source.ended() || p.db.Query("SELECT ("+query+")::int FROM lines") == "1"
	})
	p.source.await(func() bool { return true })
}

// stop ends both sides cleanly, so that whatever they still hold arrives.
func (p *logPipeline) stop() {
	for _, side := range []*process{p.agent, p.source} {
		side.signal(syscall.SIGTERM)
		<-side.exited
	}
}

// numberedLog writes numbered lines to a file, and rotates it as logrotate does.
type numberedLog struct {
	path         string
	copytruncate bool
	lines, old   int
}

func (l *numberedLog) append(path string, random *rand.Rand) error {
	var text strings.Builder
	for range 1 + random.IntN(60) {
		l.lines++
		fmt.Fprintf(&text, "%d %x\n", l.lines, random.Uint64())
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o644)
	if err != nil {
		return err
	}
	defer f.Close() //nolint:errcheck // a lost line fails the test
	half := random.IntN(text.Len())
	if _, err = f.WriteString(text.String()[:half]); err == nil {
		_, err = f.WriteString(text.String()[half:])
	}
	return err
}

func (l *numberedLog) rotate(random *rand.Rand) error {
	generation := func(n int) string { return fmt.Sprint(l.path, ".", n) }
	for n := l.old; n > 0; n-- {
		if err := os.Rename(generation(n), generation(n+1)); err != nil {
			return err
		}
	}
	l.old++
	if !l.copytruncate {
		if err := os.Rename(l.path, generation(1)); err != nil {
			return err
		}
		return l.append(generation(1), random) // the writer has not reopened its file yet
	}
	text, err := os.ReadFile(l.path)
	if err == nil {
		err = os.WriteFile(generation(1), text, 0o644)
	}
	if err != nil {
		return err
	}
	return os.Truncate(l.path, 0)
}

// run writes until stop is closed.
func (l *numberedLog) run(random *rand.Rand, stop <-chan struct{}) error {
	for sinceRotation := 0; ; sinceRotation++ {
		if err := l.append(l.path, random); err != nil {
			return err
		}
		select {
		case <-stop:
			return nil
		case <-time.After(10 * time.Millisecond):
		}
		if sinceRotation > 3 && l.old < 60 && random.IntN(15) == 0 {
			if err := l.rotate(random); err != nil {
				return err
			}
			sinceRotation = 0
		}
	}
}

func TestEveryLogLineArrivesOnceAndInOrderThroughChaos(t *testing.T) {
	t.Parallel()
	for seed := range uint64(2) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { shipThroughChaos(t, seed) })
	}
}

func shipThroughChaos(t *testing.T, seed uint64) {
	// The rotated names are outside the glob, or inside it. No pause in a write may pass for a line's end.
	p := newLogPipeline(t, "partial-line-timeout-ms: 600000, path: "+[]string{"logs/*.log", "logs/*"}[seed%2])
	logs := []*numberedLog{{path: p.path("logs/renamed.log")}, {path: p.path("logs/truncated.log"), copytruncate: true}}
	for _, l := range logs {
		p.write("logs/"+filepath.Base(l.path), "")
	}
	p.startAgent()
	p.startSource()

	var writers sync.WaitGroup
	stop := make(chan struct{})
	stopWriters := sync.OnceFunc(func() {
		close(stop)
		writers.Wait()
	})
	defer stopWriters()
	for i, l := range logs {
		writers.Go(func() {
			if err := l.run(rand.New(rand.NewPCG(seed, uint64(i))), stop); err != nil {
				t.Error(err)
			}
		})
	}

	random := rand.New(rand.NewPCG(seed, 99))
	pause := func() { time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond) }
	outage := func(side *process, start func()) {
		side.await(func() bool { return true }).kill()
		pause()
		start()
	}
	faults := []func(){
		func() { outage(p.agent, p.startAgent) },
		func() { outage(p.source, func() { p.startSource() }) },
		func() { outage(p.source, func() { outage(p.agent, p.startAgent); p.startSource() }) },
		func() { p.link.Limit(1, 1+random.Int64N(5000)); p.link.Cut() },
		func() { p.db.Exec("BEGIN; LOCK TABLE lines; SELECT pg_sleep(0.5); COMMIT") },
		func() {
			// The source dies while its sink is stalled, with events that it took and has not settled.
			stall, err := p.db.SQL.Begin()
			p.check(err)
			_, err = stall.Exec("LOCK TABLE lines IN SHARE MODE")
			p.check(err)
			pause()
			outage(p.source, func() { p.check(stall.Commit()); p.startSource() })
		},
	}
	for range 3 {
		for _, i := range random.Perm(len(faults)) {
			pause()
			faults[i]()
		}
		p.awaitRows("count(*) > " + p.db.Query("SELECT count(*) FROM lines"))
	}
	stopWriters()

	for _, l := range logs {
		p.awaitRows(fmt.Sprintf("count(*) FILTER (WHERE _file LIKE '%%%s%%' AND payload LIKE '%d %%') > 0", filepath.Base(l.path), l.lines))
	}
	p.stop()
	p.db.Expect(`SELECT * FROM (
		SELECT _file, payload, row_number() OVER (PARTITION BY substring(_file FROM '\w+\.log') ORDER BY arrival) AS place FROM lines
	) l WHERE payload !~ ('^' || place || ' [0-9a-f]+$') ORDER BY place LIMIT 3`, "")
	p.db.Expect("SELECT count(*) FROM lines", fmt.Sprint(logs[0].lines+logs[1].lines))
}

func TestPublicLogsArriveWhole(t *testing.T) {
	samples := testkit.Samples(t, "logs")
	paths, _ := filepath.Glob(filepath.Join(samples, "*.log"))
	if len(paths) == 0 {
		t.Fatalf("no logs in %s", samples)
	}
	p := newLogPipeline(t, fmt.Sprintf("partial-line-timeout-ms: 100, path: %q", filepath.Join(samples, "*.log")))
	p.startAgent()
	p.startSource()
	want, total := map[string]string{}, 0
	for _, path := range paths {
		text, err := os.ReadFile(path)
		p.check(err)
		var lines []string
		for line := range strings.Lines(string(text)) {
			lines = append(lines, strings.TrimSuffix(strings.TrimSuffix(line, "\n"), "\r"))
		}
		want[path], total = fmt.Sprintf("%x", strings.Join(lines, "\n")), total+len(lines)
	}
	p.awaitRows(fmt.Sprint("count(*) >= ", total))
	p.stop()
	for path, text := range want {
		query := `SELECT encode(convert_to(string_agg(payload, E'\n' ORDER BY arrival), 'UTF8'), 'hex') FROM lines WHERE _file = '` + path + "'"
		if p.db.Query(query) != text {
			t.Errorf("%s did not arrive as it is", path)
		}
	}
}

func TestEdgeExampleTakesALogToPostgres(t *testing.T) {
	p := &logPipeline{site: site{newDesk(t), dbtest.Postgres(t)}}
	p.link = testkit.NewRelay(t, "")
	p.write("app.log", "service started\nuser 7 logged in\n")
	for _, name := range []string{"job.conf", "agent.yaml"} {
		text, err := os.ReadFile("../examples/edge/" + name)
		p.check(err)
		onLoopback := strings.NewReplacer("localhost:9876", p.link.Address(), "EdgeSocket {", `EdgeSocket { bind_address = "127.0.0.1"`)
		p.write(name, onLoopback.Replace(string(text)))
	}
	p.startAgent()
	p.startSource("-i", "port=0", "-i", "url="+p.db.URL, "-i", "username="+p.db.User, "-i", "password="+p.db.Password)
	p.source.await(func() bool {
		time.Sleep(20 * time.Millisecond)
		rows, _ := p.db.Text("SELECT string_agg(_line || ' ' || payload, ', ' ORDER BY _line) FROM log_lines WHERE host <> ''")
		return rows == "1 service started, 2 user 7 logged in"
	}).neverSays("WARN", "warning")

	p.logLines("app.log", "a NUL \x00 and Latin-1 \xe9", "the job goes on")
	p.source.await(func() bool {
		time.Sleep(20 * time.Millisecond)
		rows, _ := p.db.Text("SELECT string_agg(payload, ', ' ORDER BY _line) FROM log_lines WHERE _line > 2")
		return rows == "a NUL \ufffd and Latin-1 \ufffd, the job goes on"
	})
}

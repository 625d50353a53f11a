//go:build unix

package e2e

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
)

func TestAgentIsSmallAndLinksNoEngine(t *testing.T) {
	d := newDesk(t)
	packages, err := exec.Command("go", "list", "-deps", "../cmd/culvert-agent").Output()
	d.check(err)
	if heavy := regexp.MustCompile(`(?m)^.*(arrow|temporal|culvert/internal/(table|option|connector|format|engine|ledger|job)).*$`).FindAll(packages, -1); heavy != nil {
		t.Errorf("the agent links %s", heavy)
	}
	build := exec.Command("go", "build", "-o", d.dir, "../cmd/culvert-agent") // with its debug tables, as `go install` leaves it
	d.check(build.Run())
	info, err := os.Stat(d.path("culvert-agent"))
	if d.check(err); info.Size() > 20_000_000 && !testkit.Race {
		t.Errorf("the agent takes %d bytes", info.Size())
	}
}

func TestAgentHasOneLockedStateWhereverItStarts(t *testing.T) {
	d := newDesk(t)
	d.write("config/agent.yaml", "input: {path: '"+d.path("app.log")+"', read-from-beginning: true}")
	d.logLines("app.log", "first")
	first := d.runAgent()
	first.await(func() bool {
		return strings.Contains(first.stdout.String(), `EDGE_CONSOLE_OUTPUT batchId=1 payload={"_index":0,`)
	})
	ids, err := os.ReadFile(d.path("edge-agent.id"))
	d.check(err)
	elsewhere := func() *process {
		p := d.command(agentBinary, d.path("config/agent.yaml"))
		p.cmd.Dir = t.TempDir()
		return p.start()
	}
	elsewhere().wait(1).says("WAL_IN_USE", "BOOTSTRAP_FAILED")
	first.terminate()

	d.logLines("app.log", "second")
	second := elsewhere()
	second.await(func() bool { return strings.Contains(second.stdout.String(), "second") }).terminate().
		says("batchId=2", "agent="+strings.Fields(string(ids))[0][len("agent.id="):]).neverSays("first")
}

func TestAgentWithoutAGuaranteeWritesNoWAL(t *testing.T) {
	d := newDesk(t)
	source, lines := d.classicSource(false), sequence(50)
	d.shipTo(source.address, "agent: {delivery-guarantee: non}")
	d.logLines("app.log", lines...)
	d.runAgent().await(func() bool { return len(source.received()) == len(lines) }).terminate()
	if files := d.files("data"); len(files) > 0 {
		t.Errorf("it wrote %s", files)
	}
	d.expectSequence(source.received(), lines)
}

func TestAgentChecksItsSettingsAndItsCommandLine(t *testing.T) {
	d := newDesk(t)
	d.runAgent().wait(1).says("AGENT_CONFIG_UNREADABLE", "BOOTSTRAP_FAILED")
	d.write("agent.yaml", "input:\n  paths: ['*.log']\n  encodng: GBK\n")
	d.logLines("app.log", "a")
	d.runAgent("check").wait(0).says(`agent.yaml:3:3: warning`, `did you mean "encoding"`, d.path("app.log"), "is valid")
	d.runAgent("check", "--strict", "-c", "agent.yaml").wait(1)
	d.runAgent("status").wait(0).says("stopped", "does not exist yet")
	d.runAgent("db", "wal-summary").wait(1).says("there is no WAL")
	if files := d.files("data"); len(files) > 0 {
		t.Errorf("looking made %s", files)
	}
	for _, args := range []string{"start", "--nope", "db nope", "db wal-show", "db wal-list --limit 0", "db wal-list --status GONE", "db wal-purge-acked --yes"} {
		d.runAgent(strings.Fields(args)...).wait(2).says("BAD_USAGE")
	}
	d.write("agent.yaml", "input:\n  paths: []\n")
	d.runAgent("check").wait(1).says("agent.yaml:2:3: error", "input.paths", "fix:")
}

func TestAgentKeepsAckedBatchesUntilTheyArePurged(t *testing.T) {
	d := newDesk(t)
	d.shipTo(d.classicSource(false).address, "queue: {acked-retention-ms: 3600000}")
	d.logLines("app.log", "a", "b")
	agent := d.runAgent()
	agent.awaitReport(func(r agentReport) bool { return r.events("ACKED") == 2 })
	agent.terminate()
	d.runAgent("db", "wal-purge-acked", "--older-than-ms", "3600000", "--yes").wait(0).says("0 ACKED")
	d.runAgent("db", "wal-purge-acked", "--older-than-ms", "1", "--yes").wait(0).says("1 ACKED")
	if r := d.askAgent(); r.events("ACKED") > 0 {
		t.Errorf("%+v", r)
	}
}

func (p *process) scrapeAgent() string {
	p.Helper()
	response, err := http.Get(regexp.MustCompile(`http://\S+`).FindString(p.stderr.String()))
	p.check(err)
	defer response.Body.Close() //nolint:errcheck // only read
	page, err := io.ReadAll(response.Body)
	p.check(err)
	return string(page)
}

func TestAgentStopsReadingAtItsCapAndLosesNothing(t *testing.T) {
	d := newDesk(t)
	const maxSize = 256 << 10
	source, lines := d.classicSource(false), sequence(3000)
	source.down.Store(true)
	d.shipTo(source.address, "queue: {max-size: 256KB}\nmetrics: {listen: '127.0.0.1:0'}")
	d.logLines("old.log", lines[:100]...)
	agent := d.runAgent()
	agent.awaitReport(func(r agentReport) bool { return r.Backlog.Events == 100 })
	d.check(os.Remove(d.path("old.log")))
	agent.await(func() bool { return strings.Contains(agent.scrapeAgent(), "\nculvert_agent_open_files 0\n") })

	d.logLines("new.log", lines[100:]...)
	page := agent.awaitLog("WAL_FULL").scrapeAgent()
	for _, want := range []string{"wal_full 1\n", "connected 0\n", "dropped_events_total 0\n", `file_lag_bytes{path="` + d.path("new.log")} {
		if !strings.Contains(page, "\nculvert_agent_"+want) {
			t.Errorf("the metrics lack %q:\n%s", want, page)
		}
	}
	agent.terminate()
	agent = d.runAgent().awaitLog("WAL_FULL")
	if r := d.askAgent(); r.WALBytes > maxSize || r.Backlog.Events >= len(lines) || r.Files[0].Lag == 0 {
		t.Errorf("%+v", r)
	}
	source.down.Store(false)
	agent.awaitShipped(len(lines) - 100)
	d.expectSequence(source.received(), lines)
}

func TestAgentCountsEveryEventThatItDrops(t *testing.T) {
	t.Parallel()
	for _, policy := range []string{"drop-newest", "drop-oldest"} {
		t.Run(policy, func(t *testing.T) {
			d := newDesk(t)
			relay, lines := testkit.NewRelay(d, ""), sequence(5000)
			d.shipTo(relay.Address(), "queue: {max-size: 256KB, when-full: "+policy+"}")
			d.logLines("app.log", lines...)
			agent := d.runAgent()
			agent.awaitReport(func(r agentReport) bool { return r.linesRead() == len(lines) })
			agent.says("WAL_FULL").kill()
			d.collect(relay, 50, "")
			dropped, got := d.runAgent().awaitShipped(len(lines)).Dropped, d.socketLines()
			kept := map[string]string{"drop-newest": lines[0], "drop-oldest": lines[len(lines)-1]}[policy]
			if dropped == 0 || dropped+len(got) != len(lines) || !slices.Contains(got, kept) {
				t.Errorf("%d events were dropped, and %d arrived", dropped, len(got))
			}
		})
	}
}

func TestAgentOnAFullDiskWaitsAndStillSends(t *testing.T) {
	d := newDesk(t)
	relay, lines := testkit.NewRelay(d, ""), sequence(30_000)
	d.shipTo(relay.Address(), "")
	d.logLines("app.log", lines...)
	// No file may pass 1 MB, which a write meets as it would a full disk.
	agent := d.command("sh", "-c", "ulimit -f 2000; exec culvert-agent").start().awaitLog("free some space")
	d.collect(relay, 50, "")
	if r := agent.awaitShipped(len(lines)); r.Dropped+r.Lost > 0 {
		t.Errorf("%+v", r)
	}
	agent.neverSays("WAL_DAMAGED")
	d.expectSequence(d.socketLines(), lines)
}

func TestAgentKilledWhileWritingStoresEachLineOnce(t *testing.T) {
	d := newDesk(t)
	relay, lines := testkit.NewRelay(d, ""), sequence(60_000)
	d.shipTo(relay.Address(), "")
	random := rand.New(rand.NewPCG(3, 3))
	for part := range slices.Chunk(lines, 6000) {
		d.logLines("app.log", part...)
		agent := d.runAgent().awaitLog("BOOTSTRAP_READY")
		time.Sleep(time.Duration(random.IntN(15_000)) * time.Microsecond)
		agent.neverSays("WAL_DAMAGED").kill()
	}
	d.collect(relay, 50, "")
	d.runAgent().awaitShipped(len(lines))
	d.expectSequence(d.socketLines(), lines)
}

func TestAgentStartsOnADamagedWALAndSaysWhatWasLost(t *testing.T) {
	d := newDesk(t)
	relay, lines := testkit.NewRelay(d, ""), sequence(20_000)
	d.shipTo(relay.Address(), "")
	d.logLines("app.log", lines...)
	agent := d.runAgent()
	agent.awaitReport(func(r agentReport) bool { return r.Backlog.Events == len(lines) })
	agent.kill()
	// spoil changes a line in place, with the copies of it that moved rows have left behind.
	spoil := func(line string, cut int) {
		file, err := os.ReadFile(d.path("data/wal.db"))
		d.check(err)
		file[24]++ // SQLite's change counter, so that no cache hides it
		f, err := os.OpenFile(d.path("data/wal.db"), os.O_WRONLY, 0)
		d.check(err)
		_, err = f.Write(bytes.ReplaceAll(file, []byte(line[20:40]), make([]byte, 20)))
		d.check(errors.Join(err, f.Truncate(int64(len(file)-cut)), f.Close()))
	}
	spoil(lines[5000], 20_000)
	d.runAgent().awaitLog("WAL_DAMAGED").terminate().says("events in 2 batches")

	// Damage that comes while it runs is repaired too.
	agent = d.runAgent()
	agent.awaitReport(func(r agentReport) bool { return strings.HasPrefix(r.Link, "not connected") })
	agent.awaitLog("cannot send").neverSays("WAL_DAMAGED")
	time.Sleep(time.Second) // a commit under way would put SQLite's counter back, and its cache would hide the damage
	spoil(lines[10], 0)
	d.collect(relay, 50, "")
	lost, got := agent.awaitLog("events in 1 batches").awaitShipped(len(lines)).Lost, d.socketLines()
	if lost == 0 || lost+len(slices.Compact(got)) != len(lines) || lost+len(got) != len(lines) {
		t.Errorf("%d events are counted as lost, and %d arrived", lost, len(got))
	}
	if _, err := os.Stat(d.path("data/wal.db.damaged")); err != nil {
		t.Error(err)
	}
}

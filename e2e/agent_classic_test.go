//go:build unix

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
)

func TestAgentFallsBackToEveryClassicMode(t *testing.T) {
	modes := map[string]string{`{"_index":0,`: ""}
	for _, compression := range []string{"none", "gzip", "zlib", "deflate"} {
		for _, encryption := range []string{"none", "aes_gcm"} {
			modes[fmt.Sprintf(`"compression":%q,"encryption":%q`, compression, encryption)] = fmt.Sprintf(
				"  packet-mode: PACKET\n  compression: %s\n  encryption: %s\n  aes-secret-key-base64: %s", compression, encryption, agentKey)
		}
	}
	d := newDesk(t)
	id := 1
	for onTheWire, settings := range modes {
		source, lines := d.classicSource(settings != ""), []string{"größe <&>", "", "a:b"}
		d.shipTo(source.address, settings)
		d.logLines("app.log", lines...)
		d.runAgent().await(func() bool { return len(source.received()) >= len(lines) }).terminate().neverSays("s3cret", agentKey)
		d.expectSequence(source.received(), lines)
		// Ids count events, across restarts.
		if first := source.requests[0]; !strings.HasPrefix(first, fmt.Sprintf("__BATCH__:%d:", id)) || !strings.Contains(first, onTheWire) {
			t.Errorf("it sent %s, want id %d and %s", first, id, onTheWire)
		}
		id += len(lines)
	}
}

func TestAgentResendsInOrderWhateverInterruptsIt(t *testing.T) {
	d := newDesk(t)
	source, lines := d.classicSource(false), sequence(200)
	const pause = 150 * time.Millisecond
	mishaps := map[int][]string{
		10: {hangUp, hangUp, hangUp}, 50: {staySilent}, 90: {"RETRY", "RETRY", "RETRY"}, 120: {"what?"},
		150: {"QUEUE_FULL:150", "QUEUE_FULL:150", "QUEUE_FULL:150"},
	}
	var notBefore time.Time
	source.answerWith(func(id int, _ string) (reply string) {
		if time.Now().Before(notBefore) {
			t.Errorf("event %d came before the pause was over", id)
		}
		if len(mishaps[id]) > 0 {
			reply, mishaps[id] = mishaps[id][0], mishaps[id][1:]
		}
		if strings.HasPrefix(reply, "QUEUE_FULL") {
			notBefore = time.Now().Add(pause)
		}
		return reply
	})
	d.shipTo(source.address, "  read-timeout-ms: 2000\nretry: {max-attempts: 1}")
	d.logLines("app.log", lines...)
	if r := d.runAgent().awaitShipped(len(lines)); r.Dead > 0 {
		t.Errorf("%d events are DEAD", r.Dead)
	}
	// A reply that a loaded machine delays past the timeout makes a repeat.
	d.expectSequence(slices.Compact(source.received()), lines)
}

func TestAgentReadsOnThroughAnOutageThatMakesNothingDead(t *testing.T) {
	d := newDesk(t)
	source, lines := d.classicSource(false), sequence(300)
	source.down.Store(true)
	d.shipTo(source.address, "  max-reconnect-cycles: 1\nretry: {max-attempts: 1}\nqueue: {resurrect-interval-ms: 1500}")
	d.logLines("app.log", lines[:100]...)
	agent := d.runAgent().awaitLog("SOURCE_UNREACHABLE").await(func() bool { return source.logins.Load() > 20 })
	agent.awaitReport(func(r agentReport) bool {
		return r.events("PENDING") == 100 && strings.HasPrefix(r.Link, "not connected")
	})

	source.answerWith(func(int, string) string { return hangUp })
	source.down.Store(false)
	agent.awaitReport(func(r agentReport) bool { return r.events("SENDING") == 100 })
	source.down.Store(true)
	agent.awaitReport(func(r agentReport) bool { return r.events("PENDING") == 100 })

	source.answerWith(func(int, string) string { return "QUEUE_FULL:5" })
	source.down.Store(false)
	d.logLines("app.log", lines[100:]...)
	agent.awaitReport(func(r agentReport) bool { return r.Backlog.Events == 300 && r.events("SENDING") == 100 })
	agent.kill()
	d.runAgent("db", "wal-unstick-sending", "--yes").wait(0).says("1 SENDING batches, of 100 events")
	if r := d.askAgent(); r.Running || r.events("PENDING") != 300 {
		t.Errorf("%+v", r)
	}

	source.answerWith(nil)
	d.runAgent().awaitShipped(len(lines))
	d.expectSequence(source.received(), lines)
}

func TestAgentSetsAsideOnlyTheEventThatIsRefused(t *testing.T) {
	d := newDesk(t)
	source := d.classicSource(false)
	var refusals atomic.Int64
	source.answerWith(func(_ int, payload string) string {
		if strings.HasPrefix(payload, "poison") {
			refusals.Add(1)
			return "DECODE_FAILED"
		}
		return ""
	})
	d.shipTo(source.address, "retry: {max-attempts: 3, backoff-ms: 1}")
	d.logLines("app.log", "a", "poison", "b")
	agent := d.runAgent()
	if r := agent.awaitShipped(3); r.Dead != 1 || refusals.Load() != 3 {
		t.Errorf("%d events are DEAD after %d refusals", r.Dead, refusals.Load())
	}
	agent.says("BATCH_REFUSED", "wal-show --id 2")
	d.runAgent("db", "wal-list", "--status", "DEAD").wait(0).says("\n2   DEAD")
	d.runAgent("db", "wal-show", "--id", "2").wait(0).says(`"payload":"poison"`, "7b225f696e646578")
	d.runAgent("db", "wal-summary").wait(0).says("DEAD     1")
	d.runAgent("db", "info").wait(0).says("running", d.path("data/wal.db"))
	d.runAgent("db", "positions").wait(0).says(d.path("app.log") + "  11 ")
	d.runAgent("db", "wal-purge-dead", "--dry-run").wait(0).says("would delete 1 DEAD")
	d.runAgent("db", "wal-purge-dead", "--yes").wait(1).says("WAL_IN_USE")
	agent.terminate()
	d.runAgent("db", "wal-purge-dead").wait(1).says("--yes")
	d.runAgent("db", "wal-retry-dead", "--yes").wait(0)

	d.logLines("app.log", "c")
	d.runAgent().awaitLog("is DEAD").await(func() bool { return len(source.received()) == 3 }).terminate()
	d.runAgent("db", "wal-purge-dead", "--yes", "--sqlite-path", "data/wal.db").wait(0)
	if r := d.askAgent(); r.Dead != 0 || refusals.Load() != 6 {
		t.Errorf("%d events are DEAD after %d refusals", r.Dead, refusals.Load())
	}
	d.expectSequence(source.received(), []string{"a", "b", "c"})
}

func TestAgentStoppedInMidBatchRepeatsNothing(t *testing.T) {
	d := newDesk(t)
	source, lines := d.classicSource(false), sequence(2000)
	source.answerWith(func(int, string) string {
		time.Sleep(5 * time.Millisecond)
		return ""
	})
	d.shipTo(source.address, "")
	d.logLines("app.log", lines...)
	agent := d.runAgent().await(func() bool { return len(source.received()) > 0 })
	agent.signal(syscall.SIGTERM)
	agent.terminate().says("stopped")

	// What is left of the batch goes to a source that speaks the extension.
	sent, relay := len(source.received()), testkit.NewRelay(d, "")
	d.collect(relay, 50, "")
	d.shipTo(relay.Address(), "")
	d.runAgent().awaitShipped(len(lines))
	d.expectSequence(source.received(), lines[:sent])
	d.expectSequence(d.socketLines(), lines[sent:])
}

func TestAgentWithAWrongSecretExitsNamingItAndKeepsItsEvents(t *testing.T) {
	d := newDesk(t)
	classic, relay := d.classicSource(true), testkit.NewRelay(d, "")
	d.collect(relay, 50, `packet_mode = PACKET, require_encryption = true, secret_key = "`+agentKey+`"`)
	d.logLines("app.log", "kept")
	const encrypted = "  packet-mode: PACKET\n  encryption: aes_gcm\n  aes-secret-key-base64: "
	wrongKey := "B" + agentKey[1:]
	for _, address := range []string{classic.address, relay.Address()} {
		d.shipTo(address, "  token: mistaken")
		d.runAgent().wait(1).says("AUTH_FAILED", "output.token").neverSays("mistaken")
		d.shipTo(address, encrypted+wrongKey)
		d.runAgent().wait(1).says("DECRYPT_FAILED", "output.aes-secret-key-base64").neverSays(wrongKey)
	}
	d.shipTo(relay.Address(), encrypted+agentKey)
	d.runAgent().awaitShipped(1)
	d.expectSequence(d.socketLines(), []string{"kept"})
}

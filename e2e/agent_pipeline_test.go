//go:build unix

package e2e

import (
	"fmt"
	"net"
	"os"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
)

const noCheckpoint = 3_600_000

func TestAgentKeepsWhatNoCheckpointHoldsAndSendsAhead(t *testing.T) {
	d := newDesk(t)
	relay, lines := testkit.NewRelay(d, ""), sequence(20_000)
	job := d.collect(relay, noCheckpoint, "")
	d.shipTo(relay.Address(), "")
	d.logLines("app.log", lines...)
	agent := d.runAgent()
	agent.awaitReport(func(r agentReport) bool { return r.events("SENDING")+len(d.socketLines()) >= len(lines) })
	relay.LeadTo("")
	job.kill()
	if r := agent.awaitLog("SOURCE_UNREACHABLE").askAgent(); r.Backlog.Events == 0 {
		t.Errorf("the WAL is empty: %+v", r)
	}
	d.collect(relay, 50, "")
	agent.awaitShipped(len(lines))
	d.expectSequence(d.socketLines(), lines)
}

func TestAgentLeavesASilentSourceAndLostRepliesRepeatNothing(t *testing.T) {
	d := newDesk(t)
	relay, lines := testkit.NewRelay(d, ""), sequence(300)
	d.collect(relay, 50, "heartbeat_interval_ms = 300")
	d.shipTo(relay.Address(), "  read-timeout-ms: 1000")
	d.logLines("app.log", lines[:100]...)
	agent := d.runAgent()
	agent.awaitShipped(100)

	relay.Mute(true)
	dials, _ := relay.Connections()
	d.logLines("app.log", lines[100:200]...)
	agent.await(func() bool { now, _ := relay.Connections(); return now > dials }).awaitReport(func(r agentReport) bool { return r.Backlog.Events == 100 })
	agent.kill()
	relay.Mute(false)
	d.logLines("app.log", lines[200:]...)
	agent = d.runAgent()
	agent.awaitShipped(len(lines))
	agent.neverSays("new id")
	d.expectSequence(d.socketLines(), lines)
}

func TestAgentOnARolledBackHostTakesANewIDAndLosesNothing(t *testing.T) {
	d := newDesk(t)
	relay := testkit.NewRelay(d, "")
	d.collect(relay, 50, "")
	d.shipTo(relay.Address(), "")
	ship := func(line string, lines int) *process {
		d.logLines("app.log", line)
		agent := d.runAgent()
		agent.awaitShipped(lines)
		return agent.terminate()
	}
	ship("a", 1)
	image, err := os.ReadFile(d.path("data/wal.db"))
	d.check(err)
	ship("b", 2)
	d.write("data/wal.db", string(image))
	d.check(os.Truncate(d.path("app.log"), 2))
	ship("c", 2).says("taking a new id")
	d.expectSequence(d.socketLines(), []string{"a", "b", "c"})
}

func TestAgentRetriesEventsThatDidNotFitTheSchema(t *testing.T) {
	d := newDesk(t)
	relay := testkit.NewRelay(d, "")
	job := d.collect(relay, 50, "max_inflated_bytes = 2000, schema { fields { payload = int } }")
	d.shipTo(relay.Address(), "")
	d.logLines("app.log", "1", "two", fmt.Sprintf("%03000d", 3), "4")
	agent := d.runAgent()
	if r := agent.awaitShipped(4); r.Dead != 2 {
		t.Errorf("%d events are DEAD", r.Dead)
	}
	agent.terminate()
	d.expectSequence(d.socketLines(), []string{"1", "4"})

	relay.LeadTo("")
	job.kill()
	d.check(os.RemoveAll(d.path("state")))
	d.check(os.RemoveAll(d.path("out")))
	d.collect(relay, 50, "")
	d.runAgent("db", "wal-retry-dead", "--yes").wait(0)
	d.runAgent().awaitShipped(4)
	d.expectSequence(d.socketLines(), []string{fmt.Sprintf("%03000d", 3), "two"})
}

func TestAgentWithASmallWALAsksForCheckpoints(t *testing.T) {
	d := newDesk(t)
	relay, lines := testkit.NewRelay(d, ""), sequence(6000)
	d.collect(relay, noCheckpoint, "")
	d.shipTo(relay.Address(), "queue: {max-size: 256KB, when-full: block}")
	d.logLines("app.log", lines...)
	d.runAgent().awaitReport(func(r agentReport) bool { return r.linesRead() == len(lines) })
	got := d.socketLines()
	d.expectSequence(got, lines[:max(len(got), len(lines)/2)])
}

func TestAgentFindsTheEndpointThatListensAndProvesItselfOverTLS(t *testing.T) {
	d := newDesk(t)
	d.check(testkit.IssueCertificates("127.0.0.1", "agent", func(name string, content []byte) error { return os.WriteFile(d.path(name), content, 0o600) }))
	relay := testkit.NewRelay(d, "")
	d.collect(relay, 50, "tls_cert_file = server.pem, tls_key_file = server.key, tls_client_ca_file = ca.pem")
	d.logLines("app.log", "private")
	for tls, says := range map[string]string{"ca-file: other-ca.pem": "unknown authority", "ca-file: ca.pem": "cannot send", "enabled: false": "cannot send"} {
		d.shipTo(relay.Address(), "  tls: {"+tls+"}")
		d.runAgent().awaitLog(says).terminate().neverSays("connected")
	}
	gone := d.acceptAll(func(net.Conn) {})
	d.shipTo(gone, "  endpoints: ['"+relay.Address()+"']\n  tls: {ca-file: ca.pem, cert-file: client.pem, key-file: client.key}")
	d.runAgent().awaitShipped(1)
	d.expectSequence(d.socketLines(), []string{"private"})
}

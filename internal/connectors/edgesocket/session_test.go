package edgesocket

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

func TestBatchIsSettledOnlyByACheckpointAndRepeatsAreDropped(t *testing.T) {
	r := newRig(t, "")
	a := r.agent("a")
	first := a.ship(1, "one", "two")
	a.awaitProgress(first, wire.Mark{})
	r.settle(2)
	a.awaitProgress(first, first)
	second := a.ship(2, "three")
	a.awaitProgress(second, first)

	a = r.agent("a")
	equal(t, a.welcome, wire.Welcome{Accepted: second, Settled: first, MaxBytes: 16 << 20, HeartbeatMillis: 10_000})
	a.ship(2, "three")
	a.awaitProgress(a.ship(3, "four"), first)
	r.expect(`"one"`, `"two"`, `"three"`, `"four"`)

	r.crash()
	a = r.agent("a")
	equal(t, a.welcome.Accepted, first)
	a.ship(1, "one", "two")
	a.ship(2, "three")
	a.ship(7, "after a gap")
	r.expect(`"one"`, `"two"`, `"three"`, `"after a gap"`)
}

func TestCheckpointInsideABatchRepeatsNoneOfIt(t *testing.T) {
	r := newRig(t, "", func(env *connector.ReaderEnv) { env.BatchRows = 2 })
	r.stop()
	blob := blobOf("1", "2", "3", "4", "5")
	info, _ := blob.Check()
	at, _ := parsePosition(nil)
	at.passEvents("wal-a", wire.Mark{Number: 1, Checksum: info.Checksum}, 2, false)
	r.settled.position = at.encode()
	r.start()

	a := r.agent("a")
	equal(t, a.welcome.Accepted, wire.Mark{})
	whole := a.ship(1, "1", "2", "3", "4", "5")
	r.settle(3)
	a.awaitProgress(whole, whole)
	r.expect(`"3"`, `"4"`, `"5"`)
}

func TestNewConnectionReplacesOneThatVanished(t *testing.T) {
	r := newRig(t, "")
	old := r.agent("a")
	r.agent("a").ship(1, "new")
	equal(t, next[wire.Failed](old).Code, wire.Retry)
	r.expect(`"new"`)
}

func TestSilentAgentGetsHeartbeatsAndIsThenDropped(t *testing.T) {
	t.Parallel()
	r := newRig(t, "heartbeat_interval_ms = 1000")
	next[wire.Progress](r.agent("a"))
	r.awaitLog("i/o timeout")
	r.await("it leave", func() bool { return len(r.peers) == 0 })
}

func TestStalledLaneHoldsAgentsBackAndLosesNothing(t *testing.T) {
	r := newRig(t, "max_queued_bytes = 8")
	r.lane.Lock()
	a := r.agent("a")
	a.ship(1, "one")
	second := a.ship(2, "two")
	third := a.ship(3, "more than the whole queue")
	a.awaitProgress(second, wire.Mark{})
	equal(t, r.agent("b").welcome.Accepted, wire.Mark{})
	r.lane.Unlock()
	a.awaitProgress(third, wire.Mark{})
	r.expect(`"one"`, `"two"`, `"more than the whole queue"`)
}

func TestHurryReachesTheLaneAfterItsBatches(t *testing.T) {
	r := newRig(t, "")
	a := r.agent("a")
	a.ship(1, "one")
	check(t, a.Send(wire.Hurry{}))
	r.await("the request", func() bool { return r.hurried && len(r.rows) == 1 })
}

func TestBadEventsAreRefusedToTheirSenderAlone(t *testing.T) {
	r := newRig(t, "schema { fields { n = int } }")
	a := r.agent("a")
	a.ship(1, `{"n":1}`, `{"n":"many"}`, `{"n":2}`, `{`)
	a.ship(2, `{"n":3}`)
	if got := next[wire.Refused](a); got.Number != 1 || !slices.Equal(got.Events, []int{1, 3}) || !strings.Contains(got.Reason, `column "n"`) {
		t.Errorf("got %+v", got)
	}
	r.agent("b").ship(1, `{"n":10}`)
	r.expect("10")
	r.client().ask(`__BATCH__:1:{"n":"many"}`, wire.DecodeFailed).ask(`__BATCH__:2:{"n":20}`, wire.Received)
	r.expect("10", "20")

	a = r.agent("a")
	equal(t, a.welcome.Accepted, wire.Mark{})
	a.ship(1, `{"n":1}`, `{"n":2}`)
	a.ship(2, `{"n":3}`)
	r.expect("10", "20", "1", "2", "3")
	equal(t, len(r.bad), 0)
}

func TestWithADeadLetterSinkBadEventsAreSetAside(t *testing.T) {
	r := newRig(t, "schema { fields { n = int } }, agent_id_column = who", func(env *connector.ReaderEnv) { env.Downstream.SetsAside = true })
	r.agent("a").ship(4, `{"n":"many"}`, `{"n":1}`)
	r.expect(`1 "a"`)
	r.client().ask(`__BATCH__:9:oops`, wire.Received).ask(`__BATCH__:10:{"n":2}`, wire.Received)
	r.expect(`1 "a"`, "2 NULL")
	var got []string
	for _, row := range r.bad {
		got = append(got, row.Where+": "+row.Row)
	}
	equal(t, strings.Join(got, "\n"), `event 0 of batch 4 from the agent a on a.example: {"n":"many","who":"a"}`+"\nbatch 9 from the client at 127.0.0.1: oops")
}

func TestDamagedAndOversizedBatchesAreRefused(t *testing.T) {
	r := newRig(t, "max_inflated_bytes = 1000000")
	flipped := blobOf("event")
	flipped[len(flipped)-1]++
	for reason, data := range map[string][]byte{
		"checksum": flipped, "cut short": {}, "inflates to": blobOf(strings.Repeat("0", 1000000)),
		"has 2000000 bytes": make([]byte, 2000000), "events": blobOf(strings.Repeat("\n", maxBatchEvents)),
	} {
		a := r.agent(reason)
		check(t, a.Send(wire.Batch{Number: 1, Data: data}))
		if got := next[wire.Refused](a); !strings.Contains(got.Reason, reason) {
			t.Errorf("got %+v, want %q", got, reason)
		}
	}
	r.expect()
}

func TestEncryptionCanBeRequired(t *testing.T) {
	r := newRig(t, keyed+"require_encryption = true")
	r.client().ask("__BATCH__:1:"+packet(t, wire.None, "", "plain"), wire.DecryptFailed)
	sealed := func(text string, number int64) wire.Batch {
		key, err := wire.ParseKey(text)
		check(t, err)
		return wire.Batch{Number: 1, Encrypted: true, Data: key.SealBatch(nil, "wal-a", number, blobOf("secret"))}
	}
	for _, b := range []wire.Batch{{Number: 1, Data: blobOf("plain")}, sealed(otherKey, 1), sealed(testKey, 2)} {
		a := r.agent("a")
		check(t, a.Send(b))
		equal(t, next[wire.Failed](a).Code, wire.DecryptFailed)
	}
	check(t, r.agent("a").Send(sealed(testKey, 1)))
	r.expect(`"secret"`)
}

func TestBadHelloEndsTheConnection(t *testing.T) {
	r := newRig(t, "")
	for _, m := range []wire.Message{wire.Hello{}, wire.Heartbeat{}, wire.Batch{Number: 1}, wire.Hello{WAL: "w", Host: "a\x00"}, wire.Hello{WAL: strings.Repeat("w", 256)}} {
		c := r.client().ask("__CULVERT__:1", "CULVERT:1")
		check(t, c.Send(m))
		equal(t, next[wire.Failed](c).Code, wire.BadRequest)
		c.isClosed()
	}
}

func TestAgentAheadOfARestoredJobIsReported(t *testing.T) {
	r := newRig(t, "")
	r.agent("a").ship(1, "one")
	r.settle(1)
	c := r.client().ask("__CULVERT__:1", "CULVERT:1")
	check(t, c.Send(wire.Hello{WAL: "wal-a", Settled: wire.Mark{Number: 5}}))
	r.awaitLog("AGENT_AHEAD")
}

func TestFiveHundredAgentsAtOnceEachKeepTheirOrder(t *testing.T) {
	const fleet, batches = 500, 4
	r := newRig(t, "agent_id_column = agent, host_column = host")
	agents, last := make([]*peer, fleet), make([]wire.Mark, fleet)
	for i := range agents {
		agents[i] = r.agent(fmt.Sprint("a", i))
	}
	for n := range int64(batches) {
		for i, a := range agents {
			last[i] = a.ship(n+1, fmt.Sprint(n))
		}
	}
	r.settle(fleet * batches)
	for i, a := range agents {
		a.awaitProgress(last[i], last[i])
	}
	counts := map[string]int{}
	for _, row := range r.rows {
		agent := strings.Trim(strings.Fields(row)[1], `"`)
		equal(t, row, fmt.Sprintf(`"%d" "%s" "%[2]s.example"`, counts[agent], agent))
		counts[agent]++
	}
	equal(t, len(r.rows), fleet*batches)
}

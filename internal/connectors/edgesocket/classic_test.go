package edgesocket

import (
	"errors"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

func packet(t *testing.T, c wire.Compression, key, event string) string {
	parsed, _ := wire.ParseKey(key)
	p, err := wire.NewPacker(c, parsed)
	check(t, err)
	return string(p.Append(nil, []byte(event)))
}

func TestEachRequestGetsItsReplyInOrder(t *testing.T) {
	r := newRig(t, "")
	exchange := []string{
		"", "BAD_REQUEST", "__AUTH__:s3:cret", "BAD_REQUEST", "__batch__:1:a", "BAD_REQUEST", "__BATCH__:7", "BAD_REQUEST",
		"__BATCH__:0:a", "INVALID_PARAM", "__BATCH__: 1:a", "INVALID_PARAM", "__BATCH__::a", "INVALID_PARAM",
		"__COMMIT__:7:x", "INVALID_PARAM", "__COMMIT__:9223372036854775808", "INVALID_PARAM", "__COMMIT__:7", "RETRY",
		"__BATCH__:+7: a:b ", "RECEIVED", "__BATCH__:007:", "RECEIVED", "__COMMIT__:7", "PENDING", "__BATCH__:3:caf\xe9\xff!", "RECEIVED",
	}
	var requests string
	var replies []wire.Reply
	for i := 0; i < len(exchange); i += 2 {
		requests, replies = requests+exchange[i]+[]string{"\n", "\r\n", "\r"}[i%3], append(replies, wire.Reply(exchange[i+1]))
	}
	r.client().write(requests).hears(replies...)
	r.expect(`" a:b "`, `""`, "\"caf\ufffd\ufffd!\"")
}

func TestLineMayPauseMidwayButAFragmentIsNoRow(t *testing.T) {
	r := newRig(t, "accept_timeout_ms = 10, heartbeat_interval_ms = 10")
	cut := r.client().write("__BATCH__:1:cut sho")
	check(t, cut.Conn.Conn.(*net.TCPConn).CloseWrite())
	cut.isClosed()
	slow := r.client().write("__BATCH__:1:slow")
	time.Sleep(100 * time.Millisecond) // past both timeouts
	slow.ask("ly", wire.Received)
	r.expect(`"slowly"`)
}

func TestPacketsAreValidatedBeforeTheyAreAccepted(t *testing.T) {
	r := newRig(t, keyed+"max_inflated_bytes = 100000")
	r.client().
		ask("__BATCH__:1:"+packet(t, wire.Zlib, testKey, "two\nlines"), wire.Received).
		ask("__BATCH__:2:"+packet(t, wire.Gzip, otherKey, "a"), wire.DecryptFailed).
		ask(`__BATCH__:3:{"payload":"aGk=","compression":"gzip"}`, wire.DecodeFailed).
		ask("__BATCH__:4:"+packet(t, wire.Deflate, "", strings.Repeat("0", 10<<20)), wire.DecodeFailed).
		ask("__BATCH__:5:"+packet(t, wire.None, "", "plain"), wire.Received)
	r.expect(`"two\nlines"`, `"plain"`)
}

func TestEnvelopeInRawModeIsARowAndAWarning(t *testing.T) {
	r := newRig(t, "")
	envelope := packet(t, wire.Gzip, "", "a")
	c := r.client().ask(`__BATCH__:1:{"version":1,"payload":"mine"}`, wire.Received)
	equal(t, r.logged("PACKET_MODE_MISMATCH"), 0)
	c.ask("__BATCH__:2:"+envelope, wire.Received)
	equal(t, r.logged("PACKET_MODE_MISMATCH"), 1)
	r.expect(`"{\"version\":1,\"payload\":\"mine\"}"`, fmt.Sprintf("%q", envelope))
}

func TestLineOverTheLimitIsRefusedBeforeItEndsAndTheNextIsServed(t *testing.T) {
	r := newRig(t, "max_line_bytes = 200000")
	longest := strings.Repeat("x", 200000-len("__BATCH__:1:"))
	r.client().ask("__BATCH__:1:"+longest, wire.Received).
		write("__BATCH__:2:"+longest+"x").hears(wire.BadRequest).
		write(strings.Repeat("__BATCH__:9:", 100_000)+"\r\n").ask("__BATCH__:3:next", wire.Received)
	r.expect(`"`+longest+`"`, `"next"`)
}

func TestAtTheWatermarkNothingIsDecodedAndEveryHundredthTimeIsLogged(t *testing.T) {
	r := newRig(t, "packet-mode = PACKET, local-queue-capacity = 10, queue-backpressure-watermark-ratio = 0.25, queue-full-retry-after-ms = 70")
	r.lane.Lock()
	c, good := r.client(), "__BATCH__:1:"+packet(t, wire.None, "", "a")
	c.ask(good, wire.Received).ask(good, wire.Received).ask(good, wire.Received)
	for times := 1; times <= 200; times++ {
		c.ask("__BATCH__:4:not a packet", "QUEUE_FULL:70")
		equal(t, r.logged("QUEUE_FULL"), 1+times/100)
	}
	c.ask("__BATCH__:x:", wire.InvalidParam).ask("__COMMIT__:1", wire.Pending)
	r.lane.Unlock()
	r.await("room", func() bool { return !r.reader.(*reader).inbox.isFull() })
	c.ask(good, wire.Received)
	r.expect(`"a"`, `"a"`, `"a"`, `"a"`)
}

func TestQueueIsAlsoFullByBytes(t *testing.T) {
	r := newRig(t, "max_queued_bytes = 10")
	r.lane.Lock()
	defer r.lane.Unlock()
	r.client().ask("__BATCH__:1:more than ten bytes", wire.Received).ask("__BATCH__:2:a", "QUEUE_FULL:500")
}

func TestReceivedWaitsForTheDiskAndClientsShareASync(t *testing.T) {
	const clients = 50
	r := newRig(t, "")
	r.disk.Lock()
	var waiting []*peer
	for range clients {
		waiting = append(waiting, r.client().write("__BATCH__:1:a\n"))
	}
	in := r.reader.(*reader).inbox
	r.await("every record", func() bool { in.mu.Lock(); defer in.mu.Unlock(); return in.records == clients })
	waiting[0].SetIdleTimeout(50 * time.Millisecond)
	if reply, err := waiting[0].ReadReply(); err == nil {
		t.Errorf("%s came before the sync", reply)
	}
	waiting[0].SetIdleTimeout(patience)
	r.disk.Unlock()
	for _, c := range waiting {
		c.hears(wire.Received)
	}
	if r.settle(clients); r.appends > clients/2 || len(r.parcels) > 0 {
		t.Errorf("%d syncs, and %d parcels are left", r.appends, len(r.parcels))
	}
}

func TestFailedDiskGivesNoReplyAndFailsTheReader(t *testing.T) {
	r, full := newRig(t, ""), errors.New("disk full")
	r.locked(func() { r.failAppend = full })
	r.client().write("__BATCH__:1:a\n").isClosed()
	r.await("the error", func() bool { return errors.Is(r.ended, full) })
}

func TestCommitConfirmsOnlyWhatACheckpointHolds(t *testing.T) {
	r := newRig(t, "")
	c := r.client().ask("__BATCH__:500:a", wire.Received).ask("__BATCH__:501:b", wire.Received)
	c.ask("__COMMIT__:499", wire.Resend).ask("__COMMIT__:500", wire.Pending).ask("__COMMIT__:502", wire.Retry)
	r.settle(2)
	c.ask("__COMMIT__:499", wire.Resend).ask("__COMMIT__:500", "ACK:501").ask("__COMMIT__:501", "ACK:501")

	// An id that is used again is a new record.
	c.ask("__BATCH__:501:c", wire.Received).ask("__COMMIT__:501", wire.Pending).ask("__COMMIT__:500", "ACK:500")
}

func TestClientThatStartsItsIdsOverIsNotToldOfEarlierOnes(t *testing.T) {
	r := newRig(t, "")
	r.client().ask("__BATCH__:1:a", wire.Received).ask("__BATCH__:2:b", wire.Received)
	c := r.client().ask("__BATCH__:1:c", wire.Received)
	r.settle(3)
	c.ask("__COMMIT__:1", "ACK:1")
}

func TestGapInIdsHoldsUpNoLaterOne(t *testing.T) {
	r := newRig(t, "")
	c := r.client().ask("__BATCH__:1:a", wire.Received).ask("__BATCH__:3:c", wire.Received)
	r.settle(2)
	c.ask("__COMMIT__:1", "ACK:1").ask("__COMMIT__:2", wire.Resend).ask("__COMMIT__:3", "ACK:3").ask("__BATCH__:2:b", wire.Received)
	r.settle(3)
	c.ask("__COMMIT__:1", "ACK:3")
}

func TestReceivedRecordsAndTheTruthAboutThemSurviveARestart(t *testing.T) {
	r := newRig(t, "")
	c := r.client().ask("__BATCH__:1:a", wire.Received)
	r.settle(1)
	c.ask("__BATCH__:2:b", wire.Received).write("__BATCH__:3:lo")
	r.crash()
	c = r.client().ask("__COMMIT__:1", "ACK:1").ask("__COMMIT__:2", wire.Pending).ask("__COMMIT__:3", wire.Resend)
	c.ask("__BATCH__:3:lost", wire.Received).ask("__COMMIT__:4", wire.Retry)
	r.settle(3)
	r.crash()
	r.client().ask("__COMMIT__:2", "ACK:3").ask("__BATCH__:4:d", wire.Received)
	r.expect(`"a"`, `"b"`, `"lost"`, `"d"`)
}

func TestPreviewShowsRowsAndConfirmsNone(t *testing.T) {
	r := newRig(t, "", func(env *connector.ReaderEnv) { env.Inbox = nil })
	r.client().ask("__BATCH__:1:a", "QUEUE_FULL:500").ask("__BATCH__:1:a", "QUEUE_FULL:500").ask("__COMMIT__:1", wire.Retry)
	a := r.agent("a")
	a.awaitProgress(a.ship(1, "b"), wire.Mark{})
	r.expect(`"a"`, `"b"`)
}

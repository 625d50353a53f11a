package edgesocket

import (
	"context"
	"errors"
	"fmt"

	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// shortLine is the length up to which a line needs no share of max_queued_bytes.
const shortLine = 64 << 10

// classic serves the protocol of lines on one connection. Requests that have arrived
// together are stored together, and then answered together.
type classic struct {
	*reader
	conn *wire.Conn
	from sender

	records []record // admitted to the queue, and not yet stored
	replies []byte   // owed once they are
	highest int64    // id that this connection has had taken
}

// run serves until the connection ends, or goes on in the extension.
func (c *classic) run(ctx context.Context) (extended bool) {
	defer func() { c.inbox.release(c.records...) }()
	for ctx.Err() == nil && !extended {
		line, err := c.conn.ReadLine(nil, min(shortLine, c.maxLine))
		switch {
		case err == nil:
			extended, err = c.answer(ctx, line)
		case errors.Is(err, wire.ErrLineTooLong):
			extended, err = c.answerLong(ctx, line)
		}
		// A burst alone should not bring the queue to its watermark.
		if err == nil && (extended || !c.conn.HasLine() || len(c.records) >= c.watermark()/4) {
			err = c.flush(ctx)
		}
		if err != nil {
			return false
		}
	}
	return extended
}

// flush makes the records durable, and only then sends the replies.
func (c *classic) flush(ctx context.Context) error {
	records, replies := c.records, c.replies
	c.records, c.replies = nil, replies[:0]
	if err := c.inbox.store(ctx, records); err != nil || len(replies) == 0 {
		return err
	}
	return writeLines(c.conn, replies)
}

func (c *classic) reply(r wire.Reply) { c.replies = append(append(c.replies, r...), '\n') }

// answerLong reads the rest of a long line, while it holds room for the longest.
func (c *classic) answerLong(ctx context.Context, line []byte) (extended bool, err error) {
	weight := c.weigh(int64(c.maxLine))
	if err := c.longLines.Acquire(ctx, weight); err != nil {
		return false, err
	}
	// Others may be waiting for the room, so this line must keep coming.
	c.conn.SetIdleTimeout(wire.Silence * c.heartbeat)
	defer c.conn.SetIdleTimeout(0)
	if line, err = c.conn.ReadLine(line, c.maxLine-len(line)); err == nil {
		if extended, err = c.answer(ctx, line); err == nil {
			err = c.flush(ctx)
		}
	}
	c.longLines.Release(weight)
	if errors.Is(err, wire.ErrLineTooLong) {
		return false, c.refuseLine(ctx)
	}
	return extended, err
}

// refuseLine answers a line at once, since it may have no end, and then reads past it.
func (c *classic) refuseLine(ctx context.Context) error {
	c.warn(&c.refusedData, codeEdgeDataRefused.Warnf("%s sent a line of more than %d bytes", c.from, c.maxLine).Fix("raise max_line_bytes"))
	c.reply(wire.BadRequest)
	err := c.flush(ctx)
	for scrap := make([]byte, 0, shortLine); err == nil; err = ctx.Err() {
		if _, err = c.conn.ReadLine(scrap, shortLine); !errors.Is(err, wire.ErrLineTooLong) {
			break
		}
	}
	return err
}

func (c *classic) answer(ctx context.Context, line []byte) (extended bool, err error) {
	request, reply := wire.ParseRequest(line)
	switch request.Verb {
	case wire.VerbBatch:
		reply, err = c.take(ctx, request)
	case wire.VerbCommit:
		err = c.flush(ctx) // it may ask about the line before
		reply = c.inbox.status(c.from.host, request.ID, c.highest)
	case wire.VerbOffer:
		reply, extended = wire.Extended(request.ID), true
	}
	c.reply(reply)
	return extended, err
}

// take validates a record and admits it to the queue.
func (c *classic) take(ctx context.Context, request wire.Request) (wire.Reply, error) {
	if c.inbox.isFull() {
		return c.queueFull(), nil
	}
	event, err := c.open(request.Payload)
	if err != nil {
		c.warn(&c.refusedData, codeEdgeDataRefused.Warnf("batch %d from %s: %w", request.ID, c.from, err))
		if errors.Is(err, wire.ErrDecrypt) {
			return wire.DecryptFailed, nil
		}
		return wire.DecodeFailed, nil
	}
	r := record{client: c.from.host, id: request.ID, event: event}
	if c.previewing() {
		// This is the one reply that makes a client keep a record and count no failure.
		return wire.QueueFull(c.retryAfter), c.show(ctx, r)
	}
	if !c.inbox.admit(r) {
		return c.queueFull(), nil
	}
	c.records, c.highest = append(c.records, r), max(c.highest, r.id)
	return wire.Received, nil
}

func (c *classic) queueFull() wire.Reply {
	c.warn(&c.full, codeEdgeQueueFull.Warnf("the queue is at its watermark of %d records or %d bytes, so %s must wait", c.watermark(), c.maxQueued, c.from))
	return wire.QueueFull(c.retryAfter)
}

// open returns the event in a payload, if the job can take it.
func (c *classic) open(payload []byte) (event []byte, err error) {
	d := <-c.decoders
	defer func() { c.decoders <- d }()
	if event = payload; c.mode == envelopeMode {
		if event, err = d.unpacker.Open(payload); errors.Is(err, wire.ErrTooLarge) {
			return nil, fmt.Errorf("%w, which is max_inflated_bytes", err)
		} else if err != nil {
			return nil, err
		}
	} else if wire.IsPacket(payload) {
		c.warn(&c.mismatches, codePacketModeMismatch.Warnf("%s sends PACKET envelopes, and packet_mode is RAW", c.from).Fix("set packet_mode = PACKET"))
	}
	if event = validText(event); c.plain || c.env.Downstream.SetsAside {
		return event, nil
	}
	if bad := d.try(event); bad != nil {
		return nil, explain(bad)
	}
	return event, nil
}

// show gives a preview a record that its client will go on sending.
func (c *classic) show(ctx context.Context, r record) error {
	if r.id <= c.highest {
		return nil
	}
	c.highest = r.id
	d := <-c.decoders
	if bad := d.add(c.from, r.event); bad != nil {
		d.setAside(c.from, fmt.Sprintf("batch %d", r.id), r.event, bad)
	}
	chunk := d.finish()
	c.decoders <- d
	return c.enqueue(ctx, delivery{pieces: []piece{{Chunk: chunk}}})
}

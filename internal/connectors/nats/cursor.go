package nats

import (
	"context"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	// idleWait is how long a request waits for a first message.
	idleWait = time.Second
	// maxPull bounds the messages of one request.
	maxPull = 8192
)

// cursor moves through a stream, a request at a time. Each request gives one chunk.
type cursor struct {
	*reader
	spec    spec
	bounded bool
	send    connector.Send
	rows    *rows
	puller  *puller
	debts   *debts // nil without a durable consumer

	at   position
	last delivery // the one before
	// refreshed is when the position last learnt what the consumer knows to be acknowledged.
	refreshed time.Time
}

func (c *cursor) run(ctx context.Context) error {
	// A durable consumer may still owe messages before the position.
	for done := c.bounded && c.debts == nil && c.at.Next > c.spec.End; !done; {
		most, err := c.room(ctx)
		if err != nil {
			return err
		}
		wait, before := idleWait, c.seen.State
		if c.debts != nil {
			wait = min(wait, c.debts.pause)
		} else if c.bounded {
			wait = 0
		}
		got, err := c.puller.pull(ctx, most, c.env.BatchBytes, wait)
		switch {
		case err != nil:
		case len(got) > 0:
			done, err = c.take(ctx, got)
		default:
			done, err = c.idle(ctx, before)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// room returns how many messages to ask for, once a durable consumer will give any.
func (c *cursor) room(ctx context.Context) (int, error) {
	most := min(c.env.BatchRows, maxPull)
	if c.bounded && c.at.Next <= c.spec.End {
		most = int(min(uint64(most), c.spec.End-c.at.Next+1))
	}
	if c.debts == nil {
		return most, nil
	}
	for {
		if left := c.debts.limit - c.debts.count(); left > 0 {
			return min(most, left), nil
		}
		select {
		case <-c.debts.paid:
		case <-c.link.lost.Done():
			return 0, c.link.failure(ctx, "read stream "+c.spec.Stream, nil)
		case <-ctx.Done():
			return 0, context.Cause(ctx)
		case <-time.After(time.Minute):
			c.env.Log.Warn("the consumer's max_ack_pending is used up, and no checkpoint comes; check the sinks, or read without a consumer", "consumer", c.consumer)
		}
	}
}

// take sends the rows of some messages, and reports whether a batch job is done.
func (c *cursor) take(ctx context.Context, got []delivery) (done bool, err error) {
	checked := false
	for _, m := range got {
		sequence := m.Sequence.Stream
		if c.debts == nil && m.Sequence.Consumer != c.delivered()+1 {
			return false, c.lostOnTheWay()
		}
		if sequence > c.at.Next && !checked {
			if checked = true; !c.bounded || c.at.Next <= c.spec.End {
				if err := c.checkRetention(ctx); err != nil {
					return false, err
				}
			}
		}
		if done = done || c.bounded && sequence >= c.spec.End; c.bounded && sequence > c.spec.End {
			c.last = m
			continue // a durable consumer offers it to the next job
		}
		c.note(m)
	}
	if c.debts != nil && (done || time.Since(c.refreshed) > idleWait) {
		info, err := c.refresh(ctx)
		if err != nil {
			return false, err
		}
		// Earlier messages may yet come again, unless this request brought none.
		done = done && (info.NumAckPending <= c.debts.count() || got[0].Sequence.Stream > c.spec.End)
	}
	var lag time.Duration
	if c.last.NumPending > 0 {
		lag = max(time.Since(c.last.Timestamp), 0)
	}
	return done, c.emit(lag, c.debts != nil && 2*c.debts.count() >= c.debts.limit)
}

func (c *cursor) delivered() uint64 {
	if c.last.Msg == nil {
		return 0
	}
	return c.last.Sequence.Consumer
}

func (c *cursor) lostOnTheWay() error {
	return diag.Transient(diag.ConnectFailed.Errorf("messages of stream %s were lost between the servers; they will be read again", c.spec.Stream))
}

// note makes a row of a message that is new, and moves the position.
func (c *cursor) note(m delivery) {
	sequence := m.Sequence.Stream
	if c.debts == nil || !c.at.Taken.has(sequence) {
		c.rows.add(m)
	}
	if c.debts != nil {
		first := sequence
		// Between two first deliveries in a row, the consumer has nothing to give.
		if before := c.last; before.Msg != nil && before.NumDelivered == 1 && m.NumDelivered == 1 &&
			m.Sequence.Consumer == before.Sequence.Consumer+1 && before.Sequence.Stream < sequence {
			first = before.Sequence.Stream
		}
		c.at.Taken = c.at.Taken.with(first, sequence)
		c.debts.add(m)
	}
	c.at.Next, c.at.Time, c.last = max(c.at.Next, sequence+1), max(c.at.Time, nanos(m.Timestamp)), m
}

// refresh asks after the consumer. What it has had acknowledged keeps the position short.
func (c *cursor) refresh(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	info, err := c.link.consumerInfo(ctx, c.spec.Stream, c.puller.consumer.Name)
	if c.refreshed = time.Now(); err == nil && c.debts != nil && info.AckFloor.Stream > 0 {
		c.at.Taken = c.at.Taken.with(0, info.AckFloor.Stream)
	}
	return info, err
}

// idle follows a request that brought nothing. Before is how the stream stood before that request.
func (c *cursor) idle(ctx context.Context, before jetstream.StreamState) (done bool, err error) {
	info, err := c.refresh(ctx)
	switch {
	case err != nil:
		return false, err
	case c.debts == nil && info.Delivered.Consumer != c.delivered():
		return false, c.lostOnTheWay()
	case c.debts != nil && info.NumPending > 0: // it waits for acknowledgements, ours or another reader's
		if c.debts.count() > 0 {
			err = c.emit(0, true)
		}
		return c.bounded && info.Delivered.Stream >= c.spec.End, err
	}
	was := c.at.Next
	if !c.bounded || was <= c.spec.End {
		if err := c.checkRetention(ctx); err != nil {
			return false, err
		}
	}
	// Passing the messages of other subjects keeps their expiry from looking like a loss.
	if before.LastSeq >= was && (c.debts == nil || info.NumAckPending <= c.debts.count()) {
		c.at.Next, c.at.Time = before.LastSeq+1, max(c.at.Time, nanos(before.LastTime))
	}
	if c.report(0); c.at.Next == was {
		return c.bounded, nil
	}
	return c.bounded, c.emit(0, false)
}

func (c *cursor) report(lag time.Duration) {
	c.env.Report(connector.Report{Phase: "streaming", Position: fmt.Sprintf("%s:%d", c.spec.Stream, c.at.Next-1), Lag: lag})
}

func (c *cursor) emit(lag time.Duration, hurry bool) error {
	chunk := c.rows.Chunk(storedPosition.Encode(c.at))
	chunk.Hurry = hurry
	if start := c.spec.Start.Next; !c.bounded {
		c.report(lag)
	} else if reached := min(c.at.Next, c.spec.End+1); reached > start {
		chunk.Progress = int64(reached - start)
	}
	return c.send(chunk)
}

// checkRetention makes sure that the stream is the one of the position, and has removed nothing after it.
func (c *cursor) checkRetention(ctx context.Context) (err error) {
	if c.seen, err = c.link.streamInfo(ctx, c.spec.Stream); err != nil {
		return err
	}
	var problem *diag.Error
	state, name, next := c.seen.State, c.spec.Stream, c.at.Next
	switch {
	case state.LastSeq+1 < next, state.Msgs > 0 && state.FirstSeq < next && nanos(state.FirstTime) > c.at.Time:
		problem = codeStreamOvertook.Errorf("stream %s was made anew, or restored, after the job had read it up to sequence %d", name, next-1)
		c.at = position{}
	case state.FirstSeq <= next || c.seen.Config.Retention != jetstream.LimitsPolicy:
		return nil
	default:
		problem = codeStreamOvertook.Errorf("stream %s has removed the sequences %d to %d, which the job has not read", name, next, state.FirstSeq-1)
	}
	if c.onLoss == "fail" {
		return problem
	}
	problem.Warning = true
	diag.Log(c.env.Log, problem.Fix("raise the stream's limits; the job goes on with what is left"))
	// While reading, the messages in hand may be among those removed.
	if c.puller == nil {
		c.at.Next = max(state.FirstSeq, 1)
	} else if c.at.Next == 0 {
		return diag.Transient(diag.ConnectFailed.Errorf("stream %s is opened again", name))
	}
	return nil
}

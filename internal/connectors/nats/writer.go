package nats

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// How much may await its acknowledgement.
const (
	windowMessages = 1024
	windowBytes    = 8 << 20
)

// JetStream's codes for a message that is larger than its stream takes.
const (
	messageTooLarge jetstream.ErrorCode = 10054
	headersTooLarge jetstream.ErrorCode = 10097
)

// writer publishes on one connection, which keeps the order. It never sends a message
// again, since that would then come after later ones; the lane's replay does.
type writer struct {
	*sink
	lane  connector.Lane
	link  *link // nil until the first row, so that recovery needs no server
	bound connector.PerTable[*binding]
	ids   *ids // nil if messages get none

	// flights is a ring of what has not been acknowledged.
	flights              [windowMessages]flight
	oldest, count, bytes int
	repeats              int
}

type flight struct {
	ack     jetstream.PubAckFuture
	subject string
	size    int
	batch   *table.Batch
	row     int
}

func (w *writer) Write(ctx context.Context, b *table.Batch) (err error) {
	if w.link == nil {
		if w.link, err = w.first.connect(ctx, w.log); err != nil {
			return err
		}
	}
	rows, err := w.bound.Get(b.Table, w.configs[b.Table.ID].bind)
	if err != nil {
		return err
	}
	name, number := b.Table.ID.String(), uint64(0)
	if w.ids != nil {
		number = w.ids.reserve(name, b.Rows)
	}
	// The library has copied a message by the time that it returns.
	m := &nats.Msg{Header: nats.Header{}}
	for row := range b.Rows {
		if err = rows.fill(m, b, row); err != nil {
			err = w.lane.Reject(connector.Unwritable(b, row, err))
		} else {
			if w.ids != nil && m.Header.Get(jetstream.MsgIDHeader) == "" {
				m.Header.Set(jetstream.MsgIDHeader, w.ids.of(name, number+uint64(row), m))
			}
			err = w.publish(ctx, m, b, row)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

var noRetries = []jetstream.PublishOpt{jetstream.WithRetryAttempts(0)}

func (w *writer) publish(ctx context.Context, m *nats.Msg, b *table.Batch, row int) error {
	for w.count == windowMessages || w.bytes >= windowBytes {
		if err := w.land(ctx); err != nil {
			return err
		}
	}
	ack, err := w.link.js.PublishMsgAsync(m, noRetries...)
	switch {
	case errors.Is(err, nats.ErrMaxPayload):
		return w.lane.Reject(connector.BadRowOf(b, row, "", diag.RowRefused.
			Errorf("%s: its %d bytes and headers exceed the server's max_payload of %d", w.doing(m.Subject), len(m.Data), w.link.conn.MaxPayload()).
			Fix("raise max_payload in the server's settings, or leave large columns out")))
	case err != nil:
		return w.link.failure(ctx, w.doing(m.Subject), err)
	}
	w.flights[(w.oldest+w.count)%windowMessages] = flight{ack, m.Subject, len(m.Data), b, row}
	w.count, w.bytes = w.count+1, w.bytes+len(m.Data)
	return nil
}

func (w *writer) doing(subject string) string {
	return fmt.Sprintf("publish to subject %q in lane %d", subject, w.lane.Index)
}

// land waits for the answer to the oldest message.
func (w *writer) land(ctx context.Context) error {
	f := w.flights[w.oldest]
	w.flights[w.oldest] = flight{}
	w.oldest, w.count, w.bytes = (w.oldest+1)%windowMessages, w.count-1, w.bytes-f.size
	ack, err := w.await(ctx, f.ack)
	refusal, refused := errors.AsType[*jetstream.APIError](err)
	switch {
	case err == nil:
		if ack.Duplicate {
			w.repeats++
		}
		return nil
	case refused && (refusal.ErrorCode == messageTooLarge || refusal.ErrorCode == headersTooLarge):
		return w.lane.Reject(connector.BadRowOf(f.batch, f.row, "", diag.RowRefused.Errorf("%s: %s", w.doing(f.subject), refusal.Description).
			Fix("raise the stream's max_msg_size above the message's %d bytes and headers, or leave large columns out", f.size)))
	case errors.Is(err, jetstream.ErrNoStreamResponse), errors.Is(err, context.DeadlineExceeded):
		// A stream that is there may only lack a leader.
		if _, found := w.link.streamOf(ctx, f.subject); errors.Is(found, jetstream.ErrStreamNotFound) {
			return codeNoSuchStream.Errorf("%s: no stream covers that subject", w.doing(f.subject))
		}
	}
	return w.link.failure(ctx, w.doing(f.subject), err)
}

func (w *writer) await(ctx context.Context, answer jetstream.PubAckFuture) (*jetstream.PubAck, error) {
	select {
	case ack := <-answer.Ok():
		return ack, nil
	default:
	}
	select {
	case ack := <-answer.Ok():
		return ack, nil
	case err := <-answer.Err():
		return nil, err
	case <-w.link.lost.Done():
		return nil, context.Cause(w.link.lost)
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(patience):
		return nil, context.DeadlineExceeded
	}
}

func (w *writer) Prepare(ctx context.Context, _ int64) (connector.Token, error) {
	for w.count > 0 {
		if err := w.land(ctx); err != nil {
			return nil, err
		}
	}
	if w.repeats > 0 {
		w.log.Info("the stream dropped messages whose ids it already had", "lane", w.lane.Index, "messages", w.repeats)
		w.repeats = 0
	}
	return w.ids.token(), nil
}

// Change implements [connector.Changer]. Messages have the columns of their rows.
func (w *writer) Change(_ context.Context, c *table.Change) error {
	return connector.KeepRows(w.log, c)
}

func (w *writer) Close() error {
	if w.link != nil {
		w.link.conn.Close()
	}
	return nil
}

package edgesocket

import (
	"bytes"
	"context"
	"fmt"

	"github.com/culvert-sync/culvert/internal/edge/wire"
)

const (
	// maxBatchEvents bounds the rows, and the bad rows, that tiny events can make.
	maxBatchEvents = 1 << 18
	// keptBuffer is the most that a decoder holds on to between batches.
	keptBuffer = 4 * wire.BlobTarget
)

// unfitEvents is why a batch is refused by a job that has no dead-letter sink.
type unfitEvents struct {
	events []int
	first  error
}

func (u *unfitEvents) Error() string {
	if len(u.events) == 1 {
		return fmt.Sprintf("event %d: %v", u.events[0], u.first)
	}
	return fmt.Sprintf("%d events are bad, and the first is event %d: %v", len(u.events), u.events[0], u.first)
}

// take accepts a batch or refuses it. An error ends the session.
func (s *session) take(ctx context.Context, b wire.Batch) (err error) {
	blob := wire.Blob(b.Data)
	if b.Encrypted {
		if blob, err = s.key.OpenBatch(s.wal, b.Number, b.Data); err != nil {
			return err
		}
	} else if s.requireEncryption {
		return fmt.Errorf("%w: the batch is not encrypted, and the source sets require_encryption", wire.ErrDecrypt)
	}
	info, err := blob.Check()
	if err != nil {
		return s.refuse(b.Number, err)
	}
	if info.Events > maxBatchEvents {
		return s.refuse(b.Number, fmt.Errorf("the batch has more than %d events", maxBatchEvents))
	}
	d := delivery{wal: s.wal, batch: wire.Mark{Number: b.Number, Checksum: info.Checksum}, weight: s.weigh(int64(min(info.Bytes, s.maxInflated)))}
	if err := s.queued.Acquire(ctx, d.weight); err != nil {
		return err
	}
	if d.pieces, err = s.decode(d.batch, blob); err != nil {
		s.queued.Release(d.weight)
		return s.refuse(b.Number, err)
	}
	if err := s.enqueue(ctx, d); err != nil {
		return err
	}
	s.agents.accept(s.state, d.batch)
	nudge(s.wake)
	return nil
}

// decode returns the rows of a batch, in one piece at least, without any that have settled.
func (s *session) decode(batch wire.Mark, blob wire.Blob) (pieces []piece, err error) {
	d := <-s.decoders
	defer func() { s.decoders <- d }()
	events, err := blob.Events(d.inflated, s.maxInflated)
	if err != nil {
		return nil, err
	}
	if cap(events) <= keptBuffer {
		d.inflated = events
	}
	settled := 0
	if s.state.part.Of == batch {
		settled = s.state.part.Events
	}

	var unfit unfitEvents
	var n, count, size int
	for line := range bytes.Lines(validText(events)) {
		if n++; n <= settled {
			continue
		}
		if count >= s.env.BatchRows || size >= s.env.BatchBytes {
			pieces, count, size = append(pieces, piece{Chunk: d.finish(), through: n - 1}), 0, 0
		}
		event := line[:len(line)-1]
		count, size = count+1, size+len(event)
		switch bad := d.add(s.from, event); {
		case bad == nil:
		case s.env.Downstream.SetsAside:
			d.setAside(s.from, fmt.Sprintf("event %d of batch %d", n-1, batch.Number), event, bad)
		default:
			if unfit.events = append(unfit.events, n-1); unfit.first == nil {
				unfit.first = explain(bad)
			}
		}
	}
	if pieces = append(pieces, piece{Chunk: d.finish(), through: n}); unfit.first != nil {
		return nil, &unfit
	}
	return pieces, nil
}

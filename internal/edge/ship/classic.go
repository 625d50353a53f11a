package ship

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/culvert-sync/culvert/internal/edge/wal"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// errChanged says that the current batch was rewritten, and must be read again.
var errChanged = errors.New("the batch has changed")

// eachBatch gives send the unsettled batches with their events, as they come. A batch
// settles when send returns nil.
func (s *Shipper) eachBatch(ctx context.Context, send func(b wal.Batch, lines []byte) error) error {
	var lines []byte
	for ctx.Err() == nil {
		last := s.draining()
		next, err := s.WAL.Next(s.WAL.State().Settled.Number)
		if err != nil {
			return err
		}
		for _, b := range next {
			if lines, err = b.Lines(lines); err != nil {
				return err
			}
			s.WAL.Send(b.Number)
			if err := send(b, lines); errors.Is(err, errChanged) {
				break
			} else if err != nil {
				return err
			}
			s.WAL.Settle(b.Mark())
		}
		if len(next) > 0 {
			continue
		}
		if last {
			break
		}
		select {
		case <-s.WAL.Stored():
		case <-s.Drain:
		case <-ctx.Done():
		}
	}
	return errDone
}

// print is the output to the console.
func (s *Shipper) print(ctx context.Context) error {
	s.WAL.Describe("printing to the console")
	out := bufio.NewWriter(s.Console)
	err := s.eachBatch(ctx, func(b wal.Batch, lines []byte) error {
		id, delivered := b.FirstEvent, s.WAL.State().Delivered
		for line := range bytes.Lines(lines) {
			if id > delivered {
				fmt.Fprintf(out, "EDGE_CONSOLE_OUTPUT batchId=%d payload=%s", id, line)
				s.Counters.SentEvents.Add(1)
			}
			id++
		}
		return out.Flush()
	})
	if errors.Is(err, errDone) {
		return nil
	}
	return err
}

// classicLink is a connection to a source that knows only SeaTunnel's protocol.
type classicLink struct {
	*Shipper
	conn            *wire.Conn
	endpoint        string
	packer          *wire.Packer // nil in RAW mode
	packet, request []byte
	drainStart      time.Time
}

// classic sends one event at a time. To send ahead would reorder events, since the
// source may turn one away as QUEUE_FULL and take the next.
func (s *Shipper) classic(ctx context.Context, conn *wire.Conn, endpoint string) (err error) {
	link := &classicLink{Shipper: s, conn: conn, endpoint: endpoint}
	if output := s.Config.Output; output.Packet {
		if link.packer, err = wire.NewPacker(output.Compression, output.Key); err != nil {
			return fatal{err}
		}
	}
	s.connected(endpoint, "classic protocol, at least once")
	return s.eachBatch(ctx, func(b wal.Batch, lines []byte) error {
		id, delivered := b.FirstEvent, s.WAL.State().Delivered
		for line := range bytes.Lines(lines) {
			if id > delivered {
				if err := link.deliver(ctx, b, id, line[:len(line)-1]); err != nil {
					return err
				}
			}
			id++
		}
		return nil
	})
}

// deliver sends an event until the source takes it, or it is DEAD.
func (l *classicLink) deliver(ctx context.Context, b wal.Batch, id int64, event []byte) error {
	if l.packer != nil {
		l.packet = l.packer.Append(l.packet[:0], event)
		event = l.packet
	}
	l.request = wire.AppendBatchLine(l.request[:0], id, event)
	for retries := 0; ; {
		// A stop comes between two events, so that none is sent twice.
		if l.drainedLongEnough() {
			return errDone
		}
		reply, err := l.exchange()
		if err != nil {
			return err
		}
		pause, full := reply.Pause()
		switch {
		case reply == wire.Received:
			l.healthy = true
			l.WAL.Deliver(id)
			return nil
		case full:
			l.Counters.QueueFull.Add(1)
		case reply == wire.Retry:
			pause = backoff(retries, l.Config.Output.Backoff, l.Config.Output.MaxBackoff)
			retries++
		case reply == wire.DecryptFailed:
			return cannotDecrypt(l.endpoint, "its secret_key is not output.aes-secret-key-base64")
		case reply == wire.DecodeFailed || reply == wire.BadRequest || reply == wire.InvalidParam:
			message := fmt.Sprintf("%s answered %s to event %d", l.endpoint, reply, id)
			if l.packer == nil && reply == wire.DecodeFailed {
				message += ", perhaps because output.packet-mode is not PACKET"
			}
			dead, err := l.refuse(ctx, refusal{
				batch: b, id: -id, attempts: l.Config.Retry.MaxAttempts, message: message,
				bad: func(index int) bool { return b.FirstEvent+int64(index) == id },
			})
			if dead {
				return errChanged
			} else if err != nil {
				return err
			}
			continue
		default:
			return fmt.Errorf("it answered an event with %.40q", reply)
		}
		if !l.pause(ctx, pause) {
			return errDone
		}
	}
}

func (l *classicLink) exchange() (wire.Reply, error) {
	// A slow line may take long over a large event; a stalled one must not hold it for ever.
	const chunk = 64 << 10
	for rest := l.request; len(rest) > 0; rest = rest[min(chunk, len(rest)):] {
		if err := l.conn.SetWriteDeadline(time.Now().Add(l.Config.Output.ReadTimeout)); err != nil {
			return "", err
		}
		if _, err := l.conn.Write(rest[:min(chunk, len(rest))]); err != nil {
			return "", err
		}
	}
	l.Counters.SentEvents.Add(1)
	l.Counters.SentBytes.Add(int64(len(l.request)))
	return l.conn.ReadReply()
}

// drainedLongEnough reports whether half of [DrainTime] has passed. The other half is left for a reply.
func (l *classicLink) drainedLongEnough() bool {
	if l.drainStart.IsZero() && l.draining() {
		l.drainStart = time.Now()
	}
	return !l.drainStart.IsZero() && time.Since(l.drainStart) > DrainTime/2
}

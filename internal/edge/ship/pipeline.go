package ship

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/edge/wal"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// pipe is a connection that speaks the extension. One goroutine sends, and another receives.
type pipe struct {
	*Shipper
	conn     *wire.Conn
	endpoint string
	walID    string
	welcome  wire.Welcome

	sent, accepted atomic.Int64
	progress       chan struct{}
}

// refused ends a connection, after which the batch is dealt with.
type refused wire.Refused

func (r refused) Error() string { return r.Reason }

// pipeline sends batches without waiting for answers.
func (s *Shipper) pipeline(ctx context.Context, conn *wire.Conn, endpoint string) error {
	p := &pipe{Shipper: s, conn: conn, endpoint: endpoint, progress: make(chan struct{}, 1)}
	if err := p.greet(); err != nil {
		return err
	}
	s.connected(endpoint, "Culvert protocol, exactly once")

	live, end := context.WithCancel(ctx)
	defer end()
	received := make(chan error, 1)
	go func() {
		received <- p.receive()
		end()
		_ = conn.Close() // frees a sender that is blocked
	}()
	err := p.send(live)
	if _, broken := errors.AsType[writeError](err); !broken {
		_ = conn.Close()
	}
	// A source says why before it closes, so what was received explains a failed write.
	cause := <-received
	if r, ok := errors.AsType[refused](cause); ok {
		return p.giveUpOrRetry(ctx, wire.Refused(r))
	}
	if _, broken := errors.AsType[writeError](err); broken || err == nil {
		return cause
	}
	return err
}

// greet agrees with the source on where to resume.
func (p *pipe) greet() error {
	state := p.WAL.State()
	p.walID = state.ID
	if err := p.conn.Send(wire.Hello{Agent: state.Agent, Host: p.Host, WAL: state.ID, Settled: state.Settled}); err != nil {
		return err
	}
	m, err := p.conn.Receive()
	if err != nil {
		return err
	}
	var ok bool
	if p.welcome, ok = m.(wire.Welcome); !ok {
		return p.unexpected(m)
	}
	if same, err := p.WAL.Continues(p.welcome); err != nil {
		return err
	} else if !same {
		p.Log.Warn("the source knows other batches under this WAL's id, so the host was cloned or rolled back; taking a new id", "endpoint", p.endpoint)
		return cmp.Or(p.WAL.Rename(), errAgain)
	}
	p.WAL.Settle(p.welcome.Settled)
	resume := max(p.welcome.Accepted.Number, p.WAL.State().Settled.Number)
	p.sent.Store(resume)
	p.accepted.Store(resume)
	p.WAL.Send(resume)
	p.conn.SetIdleTimeout(wire.Silence * p.welcome.Heartbeat())

	// A classic source may have taken the first events of the next batch.
	next, err := p.WAL.Next(resume)
	if len(next) > 0 && next[0].FirstEvent <= state.Delivered {
		_, err = p.WAL.SetAside(next[0], 0, func(int) bool { return false })
	}
	return err
}

func (p *pipe) unexpected(m wire.Message) error {
	failed, ok := m.(wire.Failed)
	switch {
	case !ok:
		return fmt.Errorf("%w: it sent %T out of turn", wire.ErrProtocol, m)
	case failed.Code == wire.DecryptFailed:
		return cannotDecrypt(p.endpoint, failed.Reason)
	}
	return fmt.Errorf("it answered %.40s: %.200s", failed.Code, failed.Reason)
}

func (p *pipe) receive() error {
	for started := time.Now(); ; {
		m, err := p.conn.Receive()
		if err != nil {
			return err
		}
		switch m := m.(type) {
		case wire.Progress:
			if m.Settled.Number > p.sent.Load() {
				return fmt.Errorf("%w: it settled batch %d, which was not sent", wire.ErrProtocol, m.Settled.Number)
			}
			if m.Accepted.Number > p.accepted.Load() || time.Since(started) > p.welcome.Heartbeat() {
				p.healthy = true
			}
			p.accepted.Store(max(p.accepted.Load(), m.Accepted.Number))
			p.WAL.Settle(m.Settled)
			select {
			case p.progress <- struct{}{}:
			default:
			}
		case wire.Refused:
			return refused(m)
		default:
			return p.unexpected(m)
		}
	}
}

// writeError marks a failure of the connection, as against one of the WAL.
type writeError struct{ error }

// burst notices the end of a backlog, whose rows are late enough without waiting
// for the next checkpoint. A batch is short only when the files had no more.
type burst struct {
	full int // batches in a row
	over bool
}

func (b *burst) add(bytes int) {
	const backlog = 16
	if bytes >= wire.BlobTarget {
		b.full++
		return
	}
	b.full, b.over = 0, b.over || b.full >= backlog
}

// send returns nil when ctx ends.
func (p *pipe) send(ctx context.Context) error {
	// Twice as often as asked, so that a busy machine is not taken for a dead one.
	heartbeat := time.NewTicker(p.welcome.Heartbeat() / 2)
	defer heartbeat.Stop()
	var sealed []byte
	var hurried int64 // the last batch that a checkpoint was asked for
	var backlog burst
	for drain := p.Drain; ctx.Err() == nil; {
		next, err := p.WAL.Next(p.sent.Load())
		if err != nil {
			return err
		}
		for _, b := range next {
			frame := wire.Batch{Number: b.Number, Data: b.Blob}
			if key := p.Config.Output.Key; key != nil {
				sealed = key.SealBatch(sealed[:0], p.walID, b.Number, b.Blob)
				frame.Encrypted, frame.Data = true, sealed
			}
			p.sent.Store(b.Number)
			p.WAL.Send(b.Number)
			if err := p.conn.Send(frame); err != nil {
				return writeError{err}
			}
			backlog.add(b.Info.Bytes)
			p.Counters.SentEvents.Add(b.Events)
			p.Counters.SentBytes.Add(int64(len(frame.Data)))
		}
		if len(next) > 0 {
			continue
		}

		sent, settled := p.sent.Load(), p.WAL.State().Settled.Number
		if sent > settled && (backlog.over || hurried <= settled && p.WAL.Crowded()) {
			if err := p.conn.Send(wire.Hurry{}); err != nil {
				return writeError{err}
			}
			hurried, backlog.over = sent, false
		}
		if drain == nil && p.accepted.Load() >= sent {
			return errDone
		}
		select {
		case <-p.WAL.Stored():
		case <-p.progress:
		case <-drain:
			drain = nil
		case <-ctx.Done():
		case <-heartbeat.C:
			if err := p.conn.Send(wire.Heartbeat{}); err != nil {
				return writeError{err}
			}
		}
	}
	return nil
}

// giveUpOrRetry handles a refusal, and returns [errAgain] unless that fails.
func (p *pipe) giveUpOrRetry(ctx context.Context, verdict wire.Refused) error {
	next, err := p.WAL.Next(verdict.Number - 1)
	if err != nil {
		return err
	}
	if len(next) == 0 || next[0].Number != verdict.Number || verdict.Number > p.sent.Load() {
		return fmt.Errorf("it refused batch %d, which is not on its way", verdict.Number)
	}
	b, events := next[0], verdict.Events
	if len(events) == 0 && b.Info.Bytes > p.welcome.MaxBytes && p.welcome.MaxBytes > 0 {
		if events, err = largest(b, p.welcome.MaxBytes); err != nil {
			return err
		}
	}
	events = slices.DeleteFunc(events, func(index int) bool { return index < 0 || index >= b.Info.Events })
	slices.Sort(events)
	r := refusal{
		batch: b, id: b.Number, attempts: p.Config.Retry.MaxAttempts, bad: func(int) bool { return true },
		message: fmt.Sprintf("%s refused batch %d: %.300s", p.endpoint, b.Number, verdict.Reason),
	}
	if len(events) > 0 {
		// A verdict on named events does not change, and the good ones are waiting.
		r.attempts = min(r.attempts, 2)
		r.bad = func(index int) bool {
			_, found := slices.BinarySearch(events, index)
			return found
		}
	}
	_, err = p.refuse(ctx, r)
	return cmp.Or(err, errAgain)
}

// largest returns the fewest events without which a batch fits a limit.
func largest(b wal.Batch, limit int) ([]int, error) {
	text, err := b.Lines(nil)
	lines := slices.Collect(bytes.Lines(text))
	bySize := make([]int, len(lines))
	for i := range bySize {
		bySize[i] = i
	}
	slices.SortStableFunc(bySize, func(i, j int) int { return len(lines[j]) - len(lines[i]) })
	n := 0
	for size := len(text); size > limit; n++ {
		size -= len(lines[bySize[n]])
	}
	return bySize[:n], err
}

package edgesocket

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// session serves the extension on one connection. One goroutine takes the batches, and
// another tells the agent of their progress, also while the first waits for the queue.
type session struct {
	*reader
	conn    *wire.Conn
	from    sender
	named   func(sender) // tells the server who the agent says it is
	wal     string
	state   *walState
	hangUp  context.CancelCauseFunc
	fail    context.CancelCauseFunc // ends the whole reader
	wake    chan struct{}           // there is progress to tell
	writing sync.Mutex
	refused bool // so no later batch may be taken
}

func (s *session) run(ctx context.Context) {
	s.conn.SetIdleTimeout(wire.Silence * s.heartbeat)
	hello, err := s.readHello()
	if err == nil {
		err = s.serve(ctx, hello)
	}
	code := wire.BadRequest
	switch {
	case errors.Is(err, errReplaced):
		_ = s.send(wire.Failed{Code: wire.Retry, Reason: err.Error()})
		return
	case errors.Is(err, wire.ErrDecrypt):
		code = wire.DecryptFailed
	case !errors.Is(err, wire.ErrProtocol):
		return
	}
	s.warn(&s.refusedClients, codeEdgeClientRefused.Warnf("%s: %w", s.from, err))
	if s.send(wire.Failed{Code: code, Reason: err.Error()}) == nil {
		linger(s.conn)
	}
}

func (s *session) readHello() (wire.Hello, error) {
	message, err := s.conn.Receive()
	if err != nil {
		return wire.Hello{}, err
	}
	hello, _ := message.(wire.Hello)
	if hello.WAL == "" {
		return hello, fmt.Errorf("%w: the first frame is not a hello with a WAL id", wire.ErrProtocol)
	}
	for _, name := range []string{hello.Agent, hello.Host, hello.WAL} {
		if len(name) > wire.MaxNameBytes || strings.ContainsFunc(name, unicode.IsControl) {
			return hello, fmt.Errorf("%w: the name %.40q has a control character or more than %d bytes", wire.ErrProtocol, name, wire.MaxNameBytes)
		}
	}
	return hello, nil
}

// serve returns why the session ended.
func (s *session) serve(ctx context.Context, hello wire.Hello) (err error) {
	s.wal, s.from = hello.WAL, sender{agent: hello.Agent, host: cmp.Or(hello.Host, s.from.host)}
	s.named(s.from)
	if s.state, err = s.agents.attach(ctx, s.wal, s); err != nil {
		return err
	}
	defer s.agents.detach(s.wal, s.state)

	at := s.agents.progress(s.state)
	if at.Accepted.Number > 0 && hello.Settled.Number > at.Accepted.Number {
		diag.Log(s.env.Log, codeAgentAhead.Warnf("%s has dropped its batches up to %d, and this job has them only up to %d", s.from, hello.Settled.Number, at.Accepted.Number))
	}
	if err := s.send(wire.Welcome{Accepted: at.Accepted, Settled: at.Settled, MaxBytes: s.maxInflated, HeartbeatMillis: s.heartbeat.Milliseconds()}); err != nil {
		return err
	}
	log := s.env.Log.With("agent", s.from.agent, "host", s.from.host, "address", s.conn.RemoteAddr().String())
	log.Info("an agent has connected", "after_batch", at.Accepted.Number)

	var telling sync.WaitGroup
	over := make(chan struct{})
	telling.Go(func() {
		if err := diag.Guard(func() error { s.tell(over); return nil }); err != nil {
			s.fail(err)
		}
	})
	for err == nil && ctx.Err() == nil {
		err = s.receive(ctx)
	}
	close(over)
	telling.Wait()
	err = cmp.Or(context.Cause(ctx), err)
	log.Info("an agent has left", "reason", err.Error())
	return err
}

// tell sends progress until the session is over, and once more then, since a job that
// stops has just settled everything.
func (s *session) tell(over <-chan struct{}) {
	beat := time.NewTicker(s.heartbeat)
	defer beat.Stop()
	for last := false; !last; {
		select {
		case <-s.wake:
		case <-beat.C:
		case <-over:
			last = true
			defer time.AfterFunc(farewell, func() { _ = s.conn.Close() }).Stop()
		}
		if err := s.send(s.agents.progress(s.state)); err != nil {
			if !last {
				s.hangUp(err)
			}
			return
		}
	}
}

func (s *session) send(m wire.Message) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	return s.conn.Send(m)
}

// receive handles one frame.
func (s *session) receive(ctx context.Context) error {
	var held int64
	var unread error // why a batch is read past, unless it is only unwanted
	defer func() { s.arriving.Release(held) }()
	message, err := s.conn.ReceiveBatches(func(number, size int64) []byte {
		switch {
		case s.refused || number <= s.agents.progress(s.state).Accepted.Number:
		case size > int64(wire.MaxBatchBytes(s.maxInflated)):
			unread = fmt.Errorf("%w: the batch has %d bytes, and the limit is %d", wire.ErrTooLarge, size, s.maxInflated)
		case s.arriving.Acquire(ctx, s.weigh(size)) == nil:
			held = s.weigh(size)
			return make([]byte, size)
		}
		return nil
	})
	switch m := message.(type) {
	case wire.Hurry:
		return s.enqueue(ctx, delivery{})
	case wire.Batch:
		if unread != nil {
			return s.refuse(m.Number, unread)
		}
		if m.Data != nil {
			return s.take(ctx, m)
		}
	}
	return err
}

func (s *session) refuse(number int64, why error) error {
	s.refused = true
	if errors.Is(why, wire.ErrTooLarge) {
		why = fmt.Errorf("%w; see max_inflated_bytes", why)
	}
	s.warn(&s.refusedData, codeEdgeDataRefused.Warnf("batch %d from %s: %w", number, s.from, why))
	refusal := wire.Refused{Number: number, Reason: fmt.Sprintf("%.1000s", why.Error())}
	if unfit, ok := errors.AsType[*unfitEvents](why); ok && len(unfit.events) <= wire.MaxRefusedEvents {
		refusal.Events = unfit.events
	}
	return s.send(refusal)
}

package postgres

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// flowingBytes is the length from which a reply is paced.
	flowingBytes = 64 << 10
	// gatheredBytes is more than a server sends in one pause.
	gatheredBytes = 512 << 10
	replyPause    = time.Millisecond
	logPause      = 2 * time.Millisecond
)

func (s *server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	paced := &pacedSocket{Conn: socket, wakeAt: wakeThreshold(socket), endless: s.replication}
	if !s.replication && s.SocketTimeout > 0 {
		paced.Conn = &timedSocket{Conn: socket, timeout: s.SocketTimeout}
	}
	return paced, nil
}

// pacedSocket takes a long reply in large pieces. The server sends rows 8 KiB at a time, and
// each change of its log by itself, and waking for each would cost more than decoding it.
type pacedSocket struct {
	net.Conn
	// wakeAt sets how many bytes must wait before the system tells of them. A pause alone
	// would not do, since the runtime's poller wakes even if no one is reading.
	wakeAt  func(bytes int)
	endless bool         // it carries a log
	reply   atomic.Int64 // the bytes read since the last write

	muted, emptied bool
}

func (s *pacedSocket) Read(p []byte) (int, error) {
	if s.muted {
		switch {
		case s.emptied && s.endless:
			time.Sleep(logPause)
		case s.emptied && s.reply.Load() >= flowingBytes:
			time.Sleep(replyPause)
		}
		s.wakeAt(1)
	}
	n, err := s.Conn.Read(p)
	s.emptied = n < len(p)
	if s.muted = s.endless || s.reply.Add(int64(n)) >= flowingBytes; s.muted {
		s.wakeAt(gatheredBytes)
	}
	return n, err
}

func (s *pacedSocket) Write(p []byte) (int, error) {
	s.reply.Store(0)
	return s.Conn.Write(p)
}

// timedSocket limits each read and write, within the deadline that the driver sets.
type timedSocket struct {
	net.Conn
	timeout  time.Duration
	mu       sync.Mutex
	deadline time.Time
}

func (s *timedSocket) SetDeadline(t time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.deadline = t
	return s.Conn.SetDeadline(t)
}

// extend moves both deadlines, since a COPY waits for its reply while it writes.
func (s *timedSocket) extend() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := time.Now().Add(s.timeout); s.deadline.IsZero() || t.Before(s.deadline) {
		_ = s.Conn.SetDeadline(t) // fails only if closed, which the next call reports
	}
}

func (s *timedSocket) Read(p []byte) (int, error) {
	s.extend()
	return s.Conn.Read(p)
}

func (s *timedSocket) Write(p []byte) (int, error) {
	s.extend()
	return s.Conn.Write(p)
}

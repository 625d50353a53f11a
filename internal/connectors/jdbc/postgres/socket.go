package postgres

import (
	"context"
	"net"
	"sync"
	"sync/atomic"
	"time"
)

// The server sends rows 8 KiB at a time, and each change of its log by itself. To wake for
// each would cost more than decoding it, so reads pause once they have emptied the socket.

func (s *server) dial(ctx context.Context, network, address string) (net.Conn, error) {
	socket, err := new(net.Dialer).DialContext(ctx, network, address)
	switch {
	case err != nil:
		return nil, err
	case s.replication:
		return &logSocket{Conn: socket}, nil
	}
	paced := &replySocket{Conn: socket, wakeAt: wakeThreshold(socket)}
	if s.SocketTimeout > 0 {
		paced.Conn = &timedSocket{Conn: socket, timeout: s.SocketTimeout}
	}
	return paced, nil
}

const (
	// longReply is the length from which a reply is paced.
	longReply  = 64 << 10
	replyPause = time.Millisecond
	// replyPiece is more than a server sends in one pause.
	replyPiece = 512 << 10
)

// replySocket takes a long reply in large pieces.
type replySocket struct {
	net.Conn
	// wakeAt sets how many bytes must wait before the system tells of them. A pause alone
	// would not do, since the runtime's poller wakes even if no one is reading.
	wakeAt func(bytes int)
	reply  atomic.Int64 // the bytes read since the last write

	muted, emptied bool
}

func (s *replySocket) Read(p []byte) (int, error) {
	if s.muted {
		if s.emptied && s.reply.Load() >= longReply {
			time.Sleep(replyPause)
		}
		s.wakeAt(1)
	}
	n, err := s.Conn.Read(p)
	s.emptied = n < len(p)
	if s.muted = s.reply.Add(int64(n)) >= longReply; s.muted {
		s.wakeAt(replyPiece)
	}
	return n, err
}

func (s *replySocket) Write(p []byte) (int, error) {
	s.reply.Store(0)
	return s.Conn.Write(p)
}

// logSocket reads a log. While small changes come thick and fast it pauses for long. Its
// acknowledgements then lag, and the server's system joins many changes into one packet,
// which halves the server's work. A low-water mark would have each acknowledged at once.
type logSocket struct {
	net.Conn
	burst   int // the bytes read since the last pause
	emptied bool
}

// logPause is short after a trickle, which should not wait, and after a flood, which a long
// one would slow down by filling the buffers.
func logPause(burst int) time.Duration {
	const trickle, flood = 8 << 10, 2 << 20
	if trickle < burst && burst < flood {
		return 20 * time.Millisecond
	}
	return 2 * time.Millisecond
}

func (s *logSocket) Read(p []byte) (int, error) {
	if s.emptied {
		time.Sleep(logPause(s.burst))
		s.burst = 0
	}
	n, err := s.Conn.Read(p)
	s.burst, s.emptied = s.burst+n, n < len(p)
	return n, err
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

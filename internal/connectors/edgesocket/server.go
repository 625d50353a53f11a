package edgesocket

import (
	"bytes"
	"container/list"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
	"github.com/culvert-sync/culvert/internal/retry"
)

const (
	maxLoginBytes = 8 << 10
	// farewell is how long a connection that is ending has for its last words.
	farewell = time.Second
	// writeTimeout ends a connection whose peer has stopped reading.
	writeTimeout = time.Minute
	acceptPause  = 100 * time.Millisecond
)

// tally counts one kind of trouble, which a peer could repeat without end.
type tally struct{ atomic.Int64 }

// warn logs the first problem of a kind, and every hundredth.
func (r *reader) warn(kind *tally, problem *diag.Error) {
	if times := kind.Add(1); times == 1 || times%100 == 0 {
		diag.Log(r.env.Log.With("times", times), problem)
	}
}

func (r *reader) listen(ctx context.Context) (net.Listener, error) {
	for tries := 0; ; tries++ {
		listener, err := r.bind(ctx)
		if err == nil || tries == r.bindRetries {
			return listener, err
		}
		if tries%100 == 0 {
			diag.Log(r.env.Log, codeListenFailed.Warnf("%w; trying again", err))
		}
		if err := retry.Sleep(ctx, max(r.bindPause, time.Millisecond)); err != nil {
			return nil, err
		}
	}
}

// server accepts connections, and gives each a goroutine.
type server struct {
	*reader
	listener net.Listener

	mu        sync.Mutex
	strangers list.List // the guests that have not logged in, oldest first
	members   []*guest  // those that have
}

// guest is a connection's place in the server.
type guest struct {
	socket   net.Conn
	stranger *list.Element // nil once it has logged in or been turned out
	peer     connector.Peer
}

func newServer(r *reader, listener net.Listener) *server {
	return &server{reader: r, listener: listener}
}

// run returns once ctx has ended and every connection is closed.
func (s *server) run(ctx context.Context) error {
	var serving sync.WaitGroup
	defer serving.Wait()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	closeListener := sync.OnceFunc(func() { _ = s.listener.Close() })
	defer closeListener()
	defer context.AfterFunc(ctx, closeListener)()

	details := []any{"address", s.listener.Addr().String(), "tls", s.tls != nil}
	if s.endpoint != "" {
		details = append(details, "endpoint", s.endpoint)
	}
	s.report()
	s.env.Log.Info("listening for agents", details...)
	for ctx.Err() == nil {
		socket, err := s.listener.Accept()
		if err != nil {
			if retry.Sleep(ctx, acceptPause) == nil { // out of file handles, most likely
				s.warn(&s.refusedClients, codeEdgeClientRefused.Warnf("%w", err))
			}
		} else if g := s.admit(socket); g != nil {
			serving.Go(func() {
				if err := diag.Guard(func() error { s.serve(ctx, g, fail); return nil }); err != nil {
					fail(err)
				}
			})
		}
	}
	return context.Cause(ctx)
}

func (s *server) report() {
	report := connector.Report{Phase: "listening", Listens: s.listener.Addr().String(), Position: fmt.Sprintf("%s, %d connected", s.listener.Addr(), len(s.members))}
	report.Peers = make([]connector.Peer, len(s.members))
	for i, g := range s.members {
		report.Peers[i] = g.peer
	}
	s.env.Report(report)
}

// admit finds room for a connection. At the limit it turns out the oldest stranger, so
// that those without a token cannot keep agents away. Neither gets a reply, since
// agents take REJECTED as fatal.
func (s *server) admit(socket net.Conn) *guest {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.members)+s.strangers.Len() >= s.maxConnections {
		s.warn(&s.refusedClients, codeEdgeClientRefused.Warnf("there are already %d connections", s.maxConnections).Fix("raise max_connections"))
		if s.strangers.Len() == 0 {
			_ = socket.Close()
			return nil
		}
		oldest := s.strangers.Remove(s.strangers.Front()).(*guest)
		oldest.stranger = nil
		_ = oldest.socket.Close()
	}
	g := &guest{socket: socket, peer: connector.Peer{Address: socket.RemoteAddr().String(), Since: time.Now()}}
	g.stranger = s.strangers.PushBack(g)
	return g
}

// introduce notes that a guest has logged in, and again when it has given its name.
func (s *server) introduce(g *guest, who sender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.stranger != nil {
		s.strangers.Remove(g.stranger)
		g.stranger, s.members = nil, append(s.members, g)
	}
	g.peer.ID, g.peer.Host = who.agent, who.host
	s.report()
}

func (s *server) leave(g *guest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if g.stranger != nil {
		s.strangers.Remove(g.stranger)
	} else if i := slices.Index(s.members, g); i >= 0 {
		s.members = slices.Delete(s.members, i, i+1)
		s.report()
	}
}

func (s *server) serve(ctx context.Context, g *guest, fail context.CancelCauseFunc) {
	ctx, hangUp := context.WithCancelCause(ctx)
	defer hangUp(nil)
	defer func() { _ = g.socket.Close() }()
	defer s.leave(g)
	// Reads end at once, but a reply that is owed may still be written.
	defer context.AfterFunc(ctx, func() {
		_ = g.socket.(*net.TCPConn).CloseRead()
		time.AfterFunc(farewell, func() { _ = g.socket.Close() })
	})()

	conn := wire.NewConn(g.socket)
	if s.tls != nil {
		conn = wire.NewConn(tls.Server(g.socket, s.tls))
	}
	host, _, _ := net.SplitHostPort(g.peer.Address)
	from := sender{host: host}
	if err := s.login(conn); err != nil {
		// Health checks connect and leave.
		if ctx.Err() == nil && !errors.Is(err, io.EOF) && !errors.Is(err, net.ErrClosed) {
			s.warn(&s.refusedClients, codeEdgeClientRefused.Warnf("%s: %w", from, err))
		}
		return
	}
	s.introduce(g, from)
	if writeLines(conn, []byte(wire.Ack+"\n")) != nil {
		return
	}
	if extended := (&classic{reader: s.reader, conn: conn, from: from}).run(ctx); extended {
		named := func(who sender) { s.introduce(g, who) }
		(&session{reader: s.reader, conn: conn, from: from, named: named, hangUp: hangUp, fail: fail, wake: make(chan struct{}, 1)}).run(ctx)
	}
}

func (s *server) login(conn *wire.Conn) error {
	limit := max(s.loginTimeout, s.acceptTimeout)
	_ = conn.SetDeadline(time.Now().Add(limit))
	line, err := conn.ReadLine(nil, maxLoginBytes)
	switch {
	case err == nil && (s.admits(bytes.TrimPrefix(line, []byte(wire.AuthPrefix))) || s.admits(line)):
		return conn.SetDeadline(time.Time{})
	case errors.Is(err, os.ErrDeadlineExceeded):
		// AUTH_FAILED would make an agent exit, over what may be a slow network.
		return fmt.Errorf("no login within %s", limit)
	case bytes.HasPrefix(line, []byte("\x16\x03")):
		err = errors.New("it speaks TLS, and the source has no tls_cert_file")
	case err == nil:
		err = errors.New("the token is wrong")
	case !errors.Is(err, io.EOF) && !errors.Is(err, wire.ErrLineTooLong):
		return err
	}
	if writeLines(conn, []byte(wire.AuthFailed+"\n")) == nil {
		linger(conn)
	}
	return err
}

func writeLines(conn *wire.Conn, lines []byte) error {
	_ = conn.SetWriteDeadline(time.Now().Add(writeTimeout))
	_, err := conn.Write(lines)
	return err
}

// linger lets the peer read the last reply. Closing with input unread would reset the
// connection, which can destroy that reply.
func linger(conn *wire.Conn) {
	_ = conn.SetDeadline(time.Now().Add(farewell))
	_ = conn.Conn.(interface{ CloseWrite() error }).CloseWrite()
	_, _ = io.Copy(io.Discard, conn.Conn)
}

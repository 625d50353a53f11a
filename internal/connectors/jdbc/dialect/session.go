package dialect

import (
	"context"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Session is at most one connection, opened when it is needed.
type Session struct {
	Server Server
	scope  string
	conn   Conn
}

// Do runs work that is safe to repeat.
func (s *Session) Do(ctx context.Context, scope string, work func(Conn) error) error {
	return s.Try(ctx, scope, work, func() bool { return true })
}

// Try runs work. A connection may have died while it was idle, so if an old one
// fails and repeatable agrees, a new one gets the work at once.
func (s *Session) Try(ctx context.Context, scope string, work func(Conn) error, repeatable func() bool) error {
	if s.scope != scope {
		s.Close()
	}
	for {
		old := s.conn != nil
		if !old {
			conn, err := s.Server.Connect(ctx, scope)
			if err != nil {
				return err
			}
			s.conn, s.scope = conn, scope
		}
		err := work(s.conn)
		if err == nil {
			return nil
		}
		s.Close()
		if !old || !diag.IsTransient(err) || ctx.Err() != nil || !repeatable() {
			return err
		}
	}
}

// Close ends the connection, if there is one. It must have written nothing.
func (s *Session) Close() {
	if s.conn != nil {
		_ = s.conn.Close() // it wrote nothing
		s.conn = nil
	}
}

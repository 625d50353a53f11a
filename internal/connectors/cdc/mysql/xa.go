package mysql

import (
	"bytes"
	"context"
	"slices"
	"strings"

	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
)

// An XA transaction is logged when it is prepared, and takes effect when a later
// statement commits it. Its rows are passed on there.

// maxHeld bounds the bytes of events that wait in memory. Others are read a second time.
const maxHeld = 16 << 20

// prepared holds the XA transactions that wait for their second phase.
type prepared struct {
	waiting map[string]*firstPhase // by xid
	open    *firstPhase
	size    int
}

type firstPhase struct {
	xid    string
	start  binlog.Position
	events []binlog.Event
	size   int
	reread bool // its events were too large to hold
}

func (p *prepared) begin() { p.open = nil }

// current returns the first phase that is being read.
func (f *follower) current() *firstPhase {
	if f.xa.open == nil {
		f.xa.open = &firstPhase{start: f.stream.Tx.Start}
	}
	return f.xa.open
}

// hold takes an event of a first phase.
func (f *follower) hold(ctx context.Context, e *binlog.Event) error {
	phase := f.current()
	switch e.Kind {
	case binlog.CommitXA:
		return f.replay(ctx, phase)
	case binlog.Prepare:
		if f.xa.waiting == nil {
			f.xa.waiting = map[string]*firstPhase{}
		}
		f.xa.waiting[phase.xid], f.xa.size = phase, f.xa.size+phase.size
		return nil
	case binlog.Map:
		if err := f.takeRows(e, phase.start.File); err != nil {
			return err
		}
	}
	if e.Kind != binlog.Map && e.Kind != binlog.Changes || f.mapped[e.TableID()] == nil || phase.reread {
		return nil
	}
	held := *e
	held.Body = bytes.Clone(e.Body)
	if phase.events, phase.size = append(phase.events, held), phase.size+len(e.Body); f.xa.size+phase.size > maxHeld {
		phase.events, phase.size, phase.reread = nil, 0, true
	}
	return nil
}

// xaStatement takes what follows "XA ".
func (f *follower) xaStatement(ctx context.Context, text string) (err error) {
	verb, xid, _ := strings.Cut(text, " ")
	if verb == "END" {
		f.current().xid = xid
		return nil
	}
	phase := f.xa.waiting[xid]
	if phase != nil {
		delete(f.xa.waiting, xid)
		f.xa.size -= phase.size
	}
	if verb != "COMMIT" {
		return nil
	}
	if phase == nil {
		if phase, err = f.lookBack(ctx, xid); err != nil {
			return err
		}
	}
	return f.replay(ctx, phase)
}

func (f *follower) replay(ctx context.Context, phase *firstPhase) error {
	for i := range phase.events {
		if err := f.takeRows(&phase.events[i], phase.start.File); err != nil {
			return err
		}
	}
	if !phase.reread {
		return nil
	}
	_, err := f.server.scan(ctx, phase.start, func(_ *binlog.Stream, e *binlog.Event) (bool, error) {
		return e.Kind == binlog.Prepare || e.Kind == binlog.CommitXA, f.takeRows(e, phase.start.File)
	})
	return err
}

// lookBack finds a first phase from before this connection's start.
func (f *follower) lookBack(ctx context.Context, xid string) (phase *firstPhase, err error) {
	var starts []binlog.Position
	err = f.d.inSession(ctx, func(session jdbc.Session) (err error) {
		starts, err = files(ctx, session)
		return err
	})
	commit := f.stream.Tx.Start
	for _, start := range slices.Backward(starts) {
		if err != nil || phase != nil || start.Place() > commit.Place() {
			continue
		}
		_, err = f.server.scan(ctx, start, func(stream *binlog.Stream, e *binlog.Event) (bool, error) {
			if e.Kind == binlog.Statement && string(e.Query.Text) == "XA END "+xid {
				phase = &firstPhase{start: stream.Tx.Start, reread: true}
			}
			return stream.At.File != start.File || stream.At.Place() >= commit.Place(), nil
		})
	}
	if err == nil && phase == nil {
		err = diag.ChangesLost.Errorf("the XA transaction that commits at %s was prepared in a binlog file that has been purged", commit).Fix(startOver)
	}
	return phase, err
}

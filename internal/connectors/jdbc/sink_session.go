package jdbc

import (
	"context"
	"errors"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// session is a writer's connection to one scope.
type session struct {
	scope   *scope
	conn    dialect.Conn
	markers markers
	fenced  bool // the marker table can be used
	begun   bool
	// unsynced is set while a crash of the server could undo a commit.
	unsynced bool
}

// connect opens a session and raises the lane's fence in it.
func (w *writer) connect(ctx context.Context, se *session) error {
	conn, err := w.server.Connect(ctx, se.scope.name)
	if err != nil {
		return err
	}
	se.conn, se.markers = conn, w.markers(se.scope, conn)
	if err := se.markers.provide(ctx); err != nil {
		problem := w.unmarked(err)
		switch {
		case diag.IsTransient(err) || ctx.Err() != nil || se.fenced || len(w.lane.Pending) > 0:
			return err
		case !problem.Warning:
			return problem
		case w.lane.Index == 0:
			diag.Log(w.log, problem)
		}
		w.holdsOpen = false
		return nil
	}
	se.fenced = true
	settled, err := storedToken.Decode(w.lane.Settled)
	if err == nil {
		err = w.inherit(ctx, se.markers, settled)
	}
	if err != nil {
		return err
	}
	committed, err := se.markers.raiseFence(ctx, w.row, w.lane.Epoch)
	if err != nil {
		return err
	}
	if inherited(w.lane.Job, settled) { // it is in an ancestor's row
		settled = mark{}
	}
	if known := max(settled.Checkpoint, w.committed.Checkpoint); committed.Checkpoint < known {
		return w.errBehind(committed.Checkpoint, known)
	}
	w.committed = committed
	return nil
}

func (w *writer) errBehind(found, known int64) error {
	return diag.TargetBehind.Errorf("%s has this lane's checkpoint %d, but %d was committed", w.server, found, known)
}

// begin starts a transaction unless one is open.
func (w *writer) begin(ctx context.Context, se *session) error {
	if se.begun {
		return nil
	}
	err := w.reconnecting(ctx, se, func() error { return w.beginFenced(ctx, se) })
	se.begun = err == nil
	return err
}

// reconnecting runs do, and if it finds an idle connection dead, runs it on a new
// one. Between two transactions that are durable nothing is at stake, so that takes no retry.
func (w *writer) reconnecting(ctx context.Context, se *session, do func() error) error {
	err := do()
	if !se.begun && !se.unsynced && diag.IsTransient(err) && diag.From(err, nil).Code == diag.ConnectFailed {
		_ = se.conn.Close() // it is dead
		se.conn = nil
		if err = w.connect(ctx, se); err == nil {
			err = do()
		}
	}
	return err
}

func (w *writer) beginFenced(ctx context.Context, se *session) error {
	if err := se.conn.Begin(ctx); err != nil || !se.fenced {
		return err
	}
	return se.markers.hold(ctx, w.row, w.lane.Epoch, 0)
}

func (se *session) exec(ctx context.Context, sql string) error {
	_, err := se.conn.Exec(ctx, dialect.Query{SQL: sql})
	return err
}

func (se *session) end(ctx context.Context, how string) error {
	se.begun = false
	err := se.exec(ctx, how)
	se.unsynced = se.unsynced && (err != nil || how != "COMMIT")
	return err
}

// commitLazily leaves the wait for the disk to the checkpoint, if the database can. That takes
// the markers, by which every transaction writes something.
func (se *session) commitLazily(ctx context.Context) error {
	lazy, ok := se.conn.(dialect.LazyCommitter)
	if !ok || !se.fenced {
		return se.end(ctx, "COMMIT")
	}
	se.begun, se.unsynced = false, true
	return lazy.CommitLazily(ctx)
}

// sync makes lazy commits durable, by one that is not.
func (w *writer) sync(ctx context.Context, se *session) error {
	if !se.unsynced {
		return nil
	}
	if err := w.begin(ctx, se); err != nil {
		return err
	}
	return se.end(ctx, "COMMIT")
}

// try writes under a savepoint. If a row is refused, it takes all of it back.
func (se *session) try(ctx context.Context, write func() error) (*dialect.RowError, error) {
	if err := se.exec(ctx, "SAVEPOINT culvert_rows"); err != nil {
		return nil, err
	}
	err := write()
	refusal, refused := errors.AsType[*dialect.RowError](err)
	if refused {
		if err = se.exec(ctx, "ROLLBACK TO SAVEPOINT culvert_rows"); err != nil {
			return nil, errors.Join(err, refusal.Err)
		}
	}
	if err == nil {
		err = se.exec(ctx, "RELEASE SAVEPOINT culvert_rows")
	}
	if err != nil {
		return nil, err
	}
	return refusal, nil
}

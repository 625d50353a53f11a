package mysql

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"slices"
	"strconv"

	"github.com/go-mysql-org/go-mysql/replication"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
	"github.com/culvert-sync/culvert/internal/connectors/cdc/mysql/binlog"
	jdbc "github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// follower passes one connection's events to a feed.
type follower struct {
	d      *database
	server *server
	feed   cdc.Feed
	log    *slog.Logger
	stream *binlog.Stream

	memory memory
	packed string // the memory, encoded; empty after it changes

	tables map[table.ID]*followed // by folded name
	byName map[string]map[string]*followed
	mapped map[uint64]*followed // by the numbers of this transaction; nil if not captured
	row    cdc.Row

	// rows counts the captured rows of this transaction, and savepoints has the count at each.
	rows       int
	savepoints map[string]int
	xa         prepared
}

func (d *database) Follow(ctx context.Context, r cdc.Range, feed cdc.Feed) error {
	from, err := decodePosition(r.From)
	if err != nil {
		return err
	}
	f := &follower{d: d, feed: feed, log: d.Log, server: d.surveyed.Load(), packed: from.memory, mapped: map[uint64]*followed{}, savepoints: map[string]int{}}
	if f.memory, err = decodeMemory(from.memory); err != nil {
		return err
	}
	if r.Aside {
		f.log = slog.New(slog.DiscardHandler) // the job's own reading says it all
	}
	if !r.Aside || f.server == nil || f.server.identity != from.server {
		if err := d.inSession(ctx, func(session jdbc.Session) error { return f.arrive(ctx, session, from) }); err != nil {
			return err
		}
	}
	until, err := f.end(r.Until)
	if err != nil {
		return err
	}
	f.index()
	if err := f.connect(ctx, from.Position, r.Aside); err != nil {
		return err
	}
	defer f.stream.Close()
	for {
		e, err := f.stream.Next()
		if err != nil {
			return f.server.explain(ctx, err, f.stream.At)
		}
		if e.Kind == binlog.Begin && f.stream.Tx.Start.Place() >= until {
			return f.reach()
		}
		if err := f.take(ctx, e); err != nil {
			return err
		}
		if !f.stream.Between() {
			continue
		}
		// A dump by GTID begins at the start of a file, which is behind the job.
		ended := f.stream.At.Place() >= until
		if ended || f.stream.Tx.Start.File != "" || e.Kind == binlog.Heartbeat || e.Type != replication.ROTATE_EVENT && f.stream.At.Place() > from.Place() {
			if err := f.reach(); err != nil || ended {
				return err
			}
		}
		if e.Kind == binlog.Heartbeat {
			feed.CaughtUp()
		}
	}
}

// arrive finds out which server the URL leads to now.
func (f *follower) arrive(ctx context.Context, session jdbc.Session, from position) (err error) {
	if f.server, err = f.d.survey(ctx, session); err != nil {
		return err
	}
	if err := f.server.admit(ctx, session, from); err != nil {
		return err
	}
	if f.server.identity != from.server {
		f.log.Info("following another server by GTID", "server", f.server.identity, "was", from.server)
		f.memory.Early, f.packed = nil, ""
	}
	f.d.followed.Store(f.server)
	return nil
}

// end returns the place before which transactions are read.
func (f *follower) end(until cdc.Position) (uint64, error) {
	if until == "" {
		return math.MaxUint64, nil
	}
	at, err := decodePosition(until)
	if err == nil && at.server != f.server.identity {
		err = diag.ChangesLost.Errorf("the job is to stop at %s in the binlog of the server %s, and the URL now leads to %s", at.Position, at.server, f.server.identity).
			Fix("lead it back to that server, or %s", startOver)
	}
	return at.Place(), err
}

func (f *follower) connect(ctx context.Context, from binlog.Position, aside bool) error {
	conn, err := binlog.Dial(ctx, f.server.login)
	if err != nil {
		return f.server.explain(ctx, err, from)
	}
	request, free := f.server.request(from), true
	if !aside {
		request.ReplicaID = cmp.Or(f.d.replicaID, f.memory.Job)
		free, err = f.claim(conn, request.ReplicaID)
	}
	if err == nil && free {
		if f.stream, err = conn.Dump(request); err == nil {
			return nil
		}
	}
	if conn.Close(); err != nil {
		return f.server.explain(ctx, err, from)
	}
	return errSameID("another job or replica is reading %s with the server-id %d", f.server.login.Address, request.ReplicaID)
}

// claim reports whether no one else reads under an id. The server would throw the other
// out, and the two would take turns at that. Two named locks tell another job from a
// session of this one that the server has not yet seen die.
func (f *follower) claim(conn *binlog.Conn, id uint32) (bool, error) {
	// A job that has stopped keeps its lock until a heartbeat or two have failed.
	const tries = 5
	ours, anyones := fmt.Sprintf("'culvert:job:%d:%d'", id, f.memory.Job), fmt.Sprintf("'culvert:replica:%d'", id)
	holder, err := conn.Numbers("SELECT IS_USED_LOCK(" + ours + ")")
	if err != nil {
		return true, brokenOnly(err) // a Galera cluster has no such locks
	}
	if holder[0] != 0 {
		_, _ = conn.Numbers("KILL " + strconv.FormatUint(holder[0], 10)) // it may have just ended
	}
	for range tries {
		got, err := conn.Numbers("SELECT GET_LOCK(" + anyones + ", 1) AND GET_LOCK(" + ours + ", 1)")
		if err != nil {
			return true, brokenOnly(err)
		}
		if got[0] == 0 {
			continue
		}
		replicas, err := conn.Numbers(f.server.replicas) // on MariaDB it takes a right that the job need not have
		return !slices.Contains(replicas, uint64(id)), brokenOnly(err)
	}
	if holder[0] != 0 {
		return false, io.EOF // its own session is slow to end
	}
	return false, nil
}

func brokenOnly(err error) error {
	if errors.Is(err, binlog.ErrBroken) {
		return err
	}
	return nil
}

func (f *follower) reach() error {
	at := f.stream.At
	if done := func(e early) bool { return e.Table == nil && e.Place <= at.Place() }; slices.ContainsFunc(f.memory.Early, done) {
		f.memory.Early, f.packed = slices.DeleteFunc(f.memory.Early, done), ""
	}
	if f.packed == "" && f.memory.Job != 0 {
		f.packed = f.memory.encode()
	}
	f.rows = 0
	return f.feed.Reach(position{at, f.server.identity, f.packed}.encode())
}

func (f *follower) take(ctx context.Context, e *binlog.Event) error {
	switch tx := &f.stream.Tx; {
	case e.Kind == binlog.Begin:
		if f.rows > 0 {
			return f.errRolledBack("ends without a commit")
		}
		clear(f.mapped)
		clear(f.savepoints)
		f.xa.begin()
		id := tx.GTID
		if id == "" {
			id = tx.Start.String()
		}
		f.feed.Begin(cdc.Tx{ID: id, Place: tx.Start.Place(), Number: uint64(tx.ServerID), Gtid: tx.GTID, Time: tx.Time})
	case e.Kind == binlog.Statement && !tx.Tentative:
		return f.statement(ctx, e.Query)
	case tx.XA:
		return f.hold(ctx, e)
	default:
		return f.takeRows(e, tx.Start.File)
	}
	return nil
}

func (f *follower) errRolledBack(how string) error {
	return diag.CapturedTableChanged.Errorf("the transaction at %s changed captured rows and %s; the server logs that when one also writes to a table without transactions", f.stream.Tx.Start, how).
		Fix("make all tables of such transactions InnoDB, and resume the job with --resnapshot for the tables that it changed")
}

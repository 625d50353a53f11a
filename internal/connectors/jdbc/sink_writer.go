package jdbc

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	// flushSize is how many bytes a writer gathers, over all tables, before it writes.
	flushSize = table.BatchSize * 3 / 4
	// logFlushSize is the same for a log of changes, where more rows hold more that cancel out.
	logFlushSize = 4 * table.BatchSize
	// flushTables bounds the tables, and so the locks, of a flush that commits by itself.
	flushTables = 100
	// deadlockTries bounds the attempts at one flush while lanes upsert the same keys.
	deadlockTries = 20
	deadlockLimit = dialect.LockTimeout
)

// writer is one lane's connections, one for each scope.
//
// With the lane's transaction, it begins one at its first write and commits it when
// the engine says. Without, each flush is a transaction of its own, and Prepare makes them durable.
// Either kind first locks the lane's marker row, which fails once the fence has been raised.
type writer struct {
	*sink
	lane      connector.Lane
	row       markerRow
	sessions  map[string]*session
	holdsOpen bool
	committed mark // the lane's last commit, as Open found it or Commit made it
	prepared  mark

	waiting []*load // in the order of their first rows
	loads   map[table.ID]*load
	size    int
	// lastLinked is the linked load that was last given rows.
	lastLinked *load
}

// Open implements [connector.Sink].
func (s *sink) Open(ctx context.Context, lane connector.Lane) (connector.Writer, error) {
	w := &writer{
		sink: s, lane: lane, row: markerRow{jobKey(lane.Job.ID, lane.Job.Incarnation, s.index), fmt.Sprint(lane.Source, "/", lane.Index)},
		sessions: map[string]*session{}, loads: map[table.ID]*load{}, holdsOpen: lane.Transaction,
	}
	for _, sc := range s.scopes {
		w.sessions[sc.name] = &session{scope: sc}
		if err := w.connect(ctx, w.sessions[sc.name]); err != nil {
			return nil, errors.Join(err, w.Close())
		}
	}
	return w, nil
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	l, err := w.loadOf(ctx, b.Table)
	if err != nil || b.Rows == 0 {
		return err
	}
	if l.linked {
		// Joining its earlier rows would take these past those of another table.
		if len(l.batches) > 0 && w.lastLinked != l {
			if err := w.flushPairs(ctx); err != nil {
				return err
			}
		}
		w.lastLinked = l
	}
	w.queue(l, b)
	roomy := w.size < flushSize || w.evolves && b.Kinds != nil && w.size < logFlushSize
	if roomy && (w.holdsOpen || len(w.waiting) < flushTables) {
		return nil
	}
	return w.flushPairs(ctx)
}

// flushPairs flushes before a checkpoint. The first half of an update waits for the
// second, or it would be taken for a delete.
func (w *writer) flushPairs(ctx context.Context) error {
	halves := map[*load]*table.Batch{}
	for _, l := range w.waiting {
		if last := l.batches[len(l.batches)-1]; last.Kind(last.Rows-1) == table.UpdateBefore {
			l.batches[len(l.batches)-1], halves[l] = last.Slice(0, last.Rows-1), last.Take([]int32{int32(last.Rows - 1)})
		}
	}
	err := w.flush(ctx)
	for l, half := range halves {
		w.queue(l, half)
	}
	return err
}

func (w *writer) queue(l *load, b *table.Batch) {
	if len(l.batches) == 0 {
		w.waiting = append(w.waiting, l)
	}
	l.batches, w.size = append(l.batches, b), w.size+b.Size()
}

// loadOf returns the load for this version of a table. The rows of the version
// before are written first.
func (w *writer) loadOf(ctx context.Context, from *table.Table) (*load, error) {
	l, t := w.loads[from.ID], w.byID[from.ID]
	switch {
	case t == nil:
		return nil, diag.NotSupported.Errorf("the Jdbc sink cannot write %s, which it was not planned for", from.ID)
	case l == nil:
	case l.from == from || slices.EqualFunc(l.from.Columns, from.Columns, sameColumn) && slices.Equal(ownKey(l.from), ownKey(from)):
		return l, nil
	default:
		if err := w.flush(ctx); err != nil {
			return nil, err
		}
	}
	var err error
	if from != t.from {
		if t, err = t.version(from, w.server); err != nil {
			return nil, err
		}
	}
	l = &load{target: t, writer: w, session: w.sessions[w.server.Scope(t.name())]}
	if t.evolves && t.method != executing {
		err = w.ready(ctx, l)
	}
	w.loads[from.ID] = l
	return l, err
}

func (w *writer) flush(ctx context.Context) error {
	bySession := map[*session][]*load{}
	for _, l := range w.waiting {
		bySession[l.session] = append(bySession[l.session], l)
	}
	for se, loads := range bySession {
		if err := w.flushSession(ctx, se, loads); err != nil {
			return err
		}
	}
	for _, l := range w.waiting {
		l.reset()
	}
	w.waiting, w.size = nil, 0
	return nil
}

// flushSession writes loads. A transaction of their own that loses a deadlock
// is tried again here, since that is routine when lanes upsert the same keys.
func (w *writer) flushSession(ctx context.Context, se *session, loads []*load) error {
	for try, began := 1, time.Now(); ; try++ {
		err := w.begin(ctx, se)
		if err == nil {
			err = se.write(ctx, loads)
		}
		if w.holdsOpen {
			return err
		}
		if err == nil {
			return se.commitLazily(ctx)
		}
		if diag.From(err, nil).Code != diag.DatabaseBusy || try == deadlockTries || time.Since(began) > deadlockLimit || w.weakness != "" {
			return err
		}
		if se.end(ctx, "ROLLBACK") != nil {
			return err
		}
		time.Sleep(rand.N(time.Duration(try) * 5 * time.Millisecond))
	}
}

// open returns the session that holds the lane's transaction, if one is open.
func (w *writer) open() *session {
	for _, se := range w.sessions {
		if se.begun {
			return se
		}
	}
	return nil
}

func (w *writer) Prepare(ctx context.Context, checkpoint int64) (connector.Token, error) {
	if err := w.flush(ctx); err != nil {
		return nil, err
	}
	for _, se := range w.sessions {
		if err := w.sync(ctx, se); err != nil {
			return nil, err
		}
	}
	if w.open() == nil {
		return nil, nil
	}
	w.prepared = mark{w.lane.Epoch.Generation, w.lane.Epoch.Attempt, checkpoint}
	return storedToken.Encode(w.prepared), w.open().markers.hold(ctx, w.row, w.lane.Epoch, checkpoint)
}

// Commit implements [connector.Transactor]. The fate of an earlier attempt's
// transaction was sealed when Open raised the fence, and the marker tells it.
func (w *writer) Commit(ctx context.Context, token connector.Token) error {
	m, err := storedToken.Decode(token)
	switch {
	case err != nil || m == w.committed:
		return err
	case m != w.prepared || w.open() == nil:
		return connector.ErrRolledBack
	}
	if err := w.open().end(ctx, "COMMIT"); err != nil {
		return err
	}
	w.committed = m
	return nil
}

func (w *writer) Close() (err error) {
	for _, se := range w.sessions {
		if se.conn != nil {
			err = errors.Join(err, se.conn.Close())
		}
	}
	return err
}

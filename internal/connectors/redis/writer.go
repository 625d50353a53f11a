package redis

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// keepAlive is how often a writer pings, since servers close connections that idle.
const keepAlive = 20 * time.Second

// writer sends each batch before Write returns. It never sends a command again whose
// reply it has not seen: the lane goes back to its checkpoint, and replays in order.
type writer struct {
	sink    *sink
	lane    connector.Lane
	layouts connector.PerTable[*layout]
	stage   *stage // nil if rows go straight to their keys

	rows, expiries pipeline
	rejected       map[int]bool // rows of the current batch

	mu      sync.Mutex // guards the session against the pings
	session *session
	stop    context.CancelFunc
	pings   sync.WaitGroup
}

func newWriter(s *sink, lane connector.Lane, session *session) *writer {
	ctx, stop := context.WithCancel(context.Background())
	w := &writer{sink: s, lane: lane, session: session, stop: stop, rejected: map[int]bool{}}
	// A link that fails a ping fails the next write too.
	w.pings.Go(func() { _ = diag.Guard(func() error { return w.ping(ctx) }) })
	return w
}

func (w *writer) ping(ctx context.Context) (err error) {
	for ticks := time.Tick(keepAlive); err == nil; {
		select {
		case <-ctx.Done():
			return nil
		case <-ticks:
			w.mu.Lock()
			err = w.session.ping(ctx)
			w.mu.Unlock()
		}
	}
	return err
}

func (w *writer) layoutOf(t *table.Table) (*layout, error) {
	return w.layouts.Get(t, w.sink.targets[t.ID].bind)
}

func (w *writer) Write(ctx context.Context, b *table.Batch) error {
	l, err := w.layoutOf(b.Table)
	if err != nil {
		return err
	}
	if err := requireCells(b, l.target); err != nil {
		return err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.rejected)
	for from := 0; from < b.Rows; from += l.pipeline {
		w.rows.reset()
		for row := from; row < min(from+l.pipeline, b.Rows); row++ {
			if err := l.add(&w.rows, b, row); err != nil {
				if err := w.reject(b, row, err); err != nil {
					return err
				}
			}
		}
		if w.stage != nil {
			err = w.stage.add(ctx, &w.rows, l.seconds)
		} else {
			err = w.apply(ctx, b, l)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// requireCells refuses a change that lacks what is stored of it, or where that is.
func requireCells(b *table.Batch, t *target) error {
	identity := t.identity()
	for column, unchanged := range b.Unchanged {
		name := b.Table.Columns[column].Name
		locates := slices.Contains(identity, name)
		stored := t.stored == nil || t.stored.column == name
		for row, lacking := range unchanged {
			if lacking && (locates || stored && !removes(b.Kind(row))) {
				return diag.PartialRow.Errorf("a change to %s came without its column %q", b.Table.ID, name).
					Fix("set REPLICA IDENTITY FULL on the table, and restore the job with --resnapshot")
			}
		}
	}
	return nil
}

func (w *writer) reject(b *table.Batch, row int, err error) error {
	if w.rejected[row] {
		return nil
	}
	w.rejected[row] = true
	return w.lane.Reject(connector.Unwritable(b, row, err))
}

// apply runs the gathered commands. Expiries follow in a pipeline of their own, so that a
// key which refused its row does not get one.
func (w *writer) apply(ctx context.Context, b *table.Batch, l *layout) error {
	requests := w.rows.build(ctx)
	if err := w.session.run(ctx, requests); err != nil {
		return err
	}
	w.expiries.reset()
	var failure error
	for i, c := range w.rows.commands {
		switch r := requests[i]; {
		case r.Err() == nil:
			if c.grows && l.seconds != nil {
				w.expiries.add(0, expireVerb, w.rows.word(c.first), l.seconds)
			}
		case failure != nil:
		case replied(r.Err(), "WRONGTYPE") && !l.fixedKey():
			refusal := diag.RowRefused.Errorf("the key %s holds something other than a %s", scalar.Quote([]byte(r.key)), l.kind).
				Fix("delete that key, or choose other keys")
			for row := c.firstRow; row <= c.lastRow && failure == nil; row++ {
				failure = w.reject(b, row, refusal)
			}
		default:
			failure = r.failure()
		}
	}
	if err := w.session.call(ctx, w.expiries.build(ctx)...); failure == nil {
		return err
	}
	return failure
}

// Change implements [connector.Changer]. The next batch brings the new columns.
func (w *writer) Change(_ context.Context, c *table.Change) error {
	if err := connector.KeepRows(w.lane.Job.Log, c); err != nil {
		return err
	}
	_, err := w.layoutOf(c.After)
	return err
}

func (w *writer) Prepare(ctx context.Context, _ int64) (connector.Token, error) {
	if w.stage == nil {
		return nil, nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stage.seal(ctx)
}

func (w *writer) Close() error {
	w.stop()
	w.pings.Wait()
	w.session.close()
	return nil
}

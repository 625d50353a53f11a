package cdc

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// feed implements [Feed]. The dialect's goroutine fills it, and either that or a
// timer's flushes it, under mu. Only the dialect's changes tables and the transaction.
type feed struct {
	*reader
	ctx     context.Context //nolint:containedctx // it lives for one Read
	send    connector.Send
	session dialect.Session // for comparing keys
	aside   bool            // it patches a chunk
	tables  []*Captured
	byID    map[table.ID]*Captured
	scratch []byte
	gauge   gauge

	mu       sync.Mutex
	position logPosition // before the open transaction
	tx       Tx
	open     bool
	touched  []*Captured // by the open transaction

	filling     []*Captured // those whose builders hold rows
	ready       connector.Chunk
	rows, bytes int
	echo        bool // the rows are echoes
	// due is set if the next position is to be sent at once.
	due    bool
	moved  bool // the position is newer than the last one sent
	sentAt time.Time
}

// Captured is a table that the job follows.
type Captured struct {
	// Version is the table at this point of the log. Only the feed sets it.
	Version *Version

	in     *input
	shape  shape
	filter *filter // nil once no change can be in its snapshot
	rowWriter

	// count is how many of its changes the open transaction has had, of which the first
	// few may have been passed on before.
	count, passed int
	touched       bool
}

func (r *reader) newFeed(ctx context.Context, from logPosition, send connector.Send) *feed {
	return &feed{reader: r, ctx: ctx, send: send, session: dialect.Session{Server: r.server}, position: from, byID: map[table.ID]*Captured{}}
}

func (f *feed) capture(in *input, s shape, seen *filter) {
	t := &Captured{in: in, filter: seen}
	t.take(s)
	f.tables, f.byID[in.id] = append(f.tables, t), t
}

func (f *feed) Tables() []*Captured { return f.tables }

func (f *feed) Table(id table.ID) *Captured { return f.byID[id] }

func (f *feed) Settled() Position {
	if at := f.settled.Load(); at != nil {
		return *at
	}
	return ""
}

func (f *feed) Begin(tx Tx) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.untouch()
	f.tx, f.open = tx, true
	f.gauge.hear(tx.Time)
}

func (f *feed) untouch() {
	for _, t := range f.touched {
		t.touched = false
	}
	f.touched = f.touched[:0]
}

func (f *feed) Wants(t *Captured) bool {
	if !t.touched {
		t.touched, t.count, t.passed, f.touched = true, 0, 0, append(f.touched, t)
		if f.position.Tx == f.tx.ID {
			t.passed = f.position.Passed[t.in.name]
		}
		if t.filter != nil && t.filter.open(&f.tx) {
			t.filter = nil
		}
	}
	if t.count < t.passed || t.filter != nil && t.filter.seenByAll() {
		t.count++
		return false
	}
	return true
}

func (f *feed) Reach(at Position) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.open && f.position.Tx == f.tx.ID {
		f.position.Tx, f.position.Passed = "", nil
	}
	f.moved = f.moved || f.open || at != f.position.At
	f.position.At, f.open = at, false
	f.gauge.cut.Store(false)
	if f.due {
		return f.flush(true)
	}
	return nil
}

func (f *feed) CaughtUp() {
	if !f.open {
		f.gauge.hear(time.Time{})
	}
}

func (f *feed) flushLingering() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.rows == 0 && (!f.moved || time.Since(f.sentAt) < idlePace):
		return nil
	case f.open:
		f.due = true
		return nil
	}
	return f.flush(true)
}

// finish sends all that is left.
func (f *feed) finish() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.flush(true)
}

// interrupt gets ready for the log to be read again from the last position, if the
// cause may pass. What it has of an open transaction is then skipped.
func (f *feed) interrupt(cause error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !diag.IsTransient(cause) {
		return cause
	}
	f.position, f.open = f.here(), false
	f.gauge.cut.Store(true)
	return f.flush(true)
}

// here returns the position after the last change, which may be inside a transaction.
func (f *feed) here() logPosition {
	at := f.position
	if !f.open || len(f.touched) == 0 {
		return at
	}
	at.Tx, at.Passed = f.tx.ID, map[string]int{}
	if f.position.Tx == f.tx.ID {
		maps.Copy(at.Passed, f.position.Passed)
	}
	for _, t := range f.touched {
		at.Passed[t.in.name] = max(t.count, t.passed)
	}
	return at
}

// seal turns the builders' rows into batches.
func (f *feed) seal() {
	for _, t := range f.filling {
		f.queue(t, t.builder.Finish())
		t.filling = false
	}
	f.filling = f.filling[:0]
}

func (f *feed) queue(t *Captured, b *table.Batch) {
	if b.Rows > 0 {
		if !f.aside {
			b = f.dress(t.in, b, t.origins[:min(len(t.origins), b.Rows)])
		}
		f.ready.Events = append(f.ready.Events, b)
	}
	t.origins, t.size = t.origins[:0], 0
}

// flush sends what is gathered. Without a position the lane takes no checkpoint
// before the next, which is then due.
func (f *feed) flush(withPosition bool) error {
	f.seal()
	chunk := f.ready
	chunk.Echo = f.echo
	f.ready, f.rows, f.bytes, f.due = connector.Chunk{}, 0, 0, !withPosition
	if withPosition {
		chunk.Position, f.moved, f.sentAt = storedLogPosition.Encode(f.here()), false, time.Now()
	}
	f.gauge.at.Store(new(f.position.At))
	return f.send(chunk)
}

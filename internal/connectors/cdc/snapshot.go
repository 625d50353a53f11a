package cdc

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// reader reads one lane's chunks, and then perhaps the log.
type reader struct {
	*source
	lane    connector.ReaderEnv
	session dialect.Session
	settled atomic.Pointer[Position]
	warned  map[string]bool // the columns whose values a policy has replaced
}

func (s *source) Open(_ context.Context, env connector.ReaderEnv) (connector.Reader, error) {
	return &reader{source: s, lane: env, session: dialect.Session{Server: s.server}, warned: map[string]bool{}}, nil
}

func (r *reader) Close() error {
	r.session.Close()
	return nil
}

func (r *reader) Read(ctx context.Context, part connector.Split, send connector.Send) error {
	if part.Unbounded {
		return r.follow(ctx, part, send)
	}
	spec, err := decodeChunk(part.Spec)
	if err != nil || len(part.Position) > 0 {
		return err
	}
	in := r.byName[spec.Table.ID.String()]
	switch {
	case in == nil || in.resnapshot && spec.Clear == nil && spec.Generation < r.lane.Epoch.Generation:
		return send(connector.Chunk{Position: storedChunkEnd.Encode(chunkEnd{Unread: true})})
	case spec.Clear != nil:
		return send(connector.Chunk{Events: r.clearing(in, spec), Position: storedChunkEnd.Encode(chunkEnd{})})
	}
	report := connector.Report{Phase: "snapshot", Position: part.ID}
	r.lane.Report(report)
	spec.Table = in.intern(spec.Table)
	c := &chunkReader{reader: r, in: in, spec: spec, send: func(chunk connector.Chunk) error {
		r.lane.Report(report)
		return send(chunk)
	}}
	end, err := c.read(ctx)
	if err != nil {
		return err
	}
	// An earlier attempt may have left rows of this chunk in a sink, and only the log can
	// remove those that have been deleted since. So all of it is replayed for them.
	if r.lane.Downstream.KeepsUnsettled && (r.lane.Epoch.Attempt > 1 || r.lane.Epoch.Generation != spec.Generation) && keyOf(spec.Table) != nil {
		if end.Echoes = r.exactlyOnce; !end.Echoes {
			end.View = ""
		}
	}
	return send(connector.Chunk{Position: storedChunkEnd.Encode(end), Progress: part.Size})
}

// clearing makes a table's targets ready for a new snapshot. A job that skips truncates
// skips this one too, unless this very run asked for it: that is the way past a sink
// which refuses it.
func (r *reader) clearing(in *input, spec chunkSpec) []table.Event {
	change := &table.Change{Before: in.intern(spec.Clear), After: in.intern(spec.Table), Afresh: true}
	if r.skips(truncate) && !in.resnapshot {
		diag.Log(r.lane.Log, diag.ChangeSkipped.Warnf("%s is read afresh, and the job's settings skip truncates, so the target keeps its earlier rows", in.name))
	} else {
		change.Steps = []table.Step{{Action: table.Truncate}}
	}
	if change.Steps = append(change.Steps, stepsByName(change.Before, change.After)...); change.Steps == nil {
		return nil
	}
	return []table.Event{change}
}

// chunkReader reads one chunk.
type chunkReader struct {
	*reader
	in   *input
	spec chunkSpec
	send connector.Send

	// held are the rows so far, which are kept back while they are few, so that the
	// read can start over if the connection breaks.
	held      []connector.Chunk
	heldBytes int
	sent      bool
	failed    error // of send, which is no fault of the database
}

// holdBytes is the most that is kept back of a chunk that need not be patched.
const holdBytes = 4 << 20

// errStartOver stops [source.persist] from repeating a read whose rows have been sent.
var errStartOver = errors.New("rows were sent")

func (c *chunkReader) read(ctx context.Context) (end chunkEnd, err error) {
	var broken error
	err = c.persist(ctx, &c.session, func(conn dialect.Conn) (err error) {
		c.held, c.heldBytes = nil, 0
		if end, err = c.try(ctx, conn); err != nil && c.sent {
			broken, err = err, errStartOver
		}
		return err
	})
	switch {
	case c.failed != nil:
		return end, c.failed
	case broken != nil:
		return end, c.in.blame(broken)
	case err != nil:
		return end, c.in.blame(err)
	}
	return end, c.release()
}

func (c *chunkReader) try(ctx context.Context, conn dialect.Conn) (chunkEnd, error) {
	rows, err := c.relation(c.spec.Table).In(c.spec.Range)
	if err != nil {
		return chunkEnd{}, err
	}
	read := func() error {
		into := dialect.NewReceiver(c.spec.Table, c.lane.BatchRows, c.lane.BatchBytes, c.take)
		into.Replaced = c.replaced
		if err := conn.Read(ctx, rows.Select(), into); err != nil {
			return err
		}
		return into.Flush()
	}
	if !c.follows {
		return chunkEnd{}, read()
	}
	sight, err := c.db.Within(ctx, conn, read)
	if diag.IsTransient(err) || c.failed != nil || ctx.Err() != nil {
		return chunkEnd{}, err
	}
	now, failure := c.db.Describe(ctx, conn, c.in.id, func(*diag.Error) {})
	switch {
	case failure != nil:
		return chunkEnd{}, errors.Join(err, failure)
	case now != nil && !readable(c.spec.Table, now.Table):
		c.held = nil
		return chunkEnd{Unread: true}, nil
	case err != nil:
		return chunkEnd{}, err
	case now == nil || len(now.Table.Columns) != len(c.spec.Table.Columns):
		return chunkEnd{}, nil // only the log has the values of a column that was added
	case sight.Doubt == nil || !c.exactlyOnce || c.sent:
		return chunkEnd{View: sight.View}, nil
	}
	return chunkEnd{View: sight.Patched}, c.patch(ctx, c.in.keyed(now), *sight.Doubt)
}

func (c *chunkReader) take(b *table.Batch, bad []connector.BadRow) error {
	chunk := connector.Chunk{Bad: bad}
	if b.Rows > 0 {
		chunk.Events = []table.Event{b}
	}
	c.held, c.heldBytes = append(c.held, chunk), c.heldBytes+b.Size()
	for _, row := range bad {
		c.heldBytes += len(row.Row)
	}
	limit := holdBytes
	if c.exactlyOnce && c.dialect.Doubts {
		limit = patchBytes
	}
	if c.follows && !c.sent && c.heldBytes < limit {
		return nil
	}
	if c.follows && !c.sent && limit == patchBytes {
		return diag.BadOption.Errorf("exactly_once holds each chunk in memory, and one is larger than %d MiB", patchBytes>>20).
			Fix("give the table a key, and lower snapshot.split.size; then resume with --resnapshot %s", c.in.name)
	}
	return c.release()
}

func (c *chunkReader) release() error {
	read := origin{time: time.Now().UnixMilli(), op: snapshotRead}
	for i, chunk := range c.held {
		for j, e := range chunk.Events {
			b := e.(*table.Batch)
			var origins []origin
			if c.tracesRows(c.in) {
				origins = slices.Repeat([]origin{read}, b.Rows)
			}
			chunk.Events[j] = c.dress(c.in, b, origins)
		}
		c.sent, c.held[i] = true, connector.Chunk{}
		if c.failed = c.send(chunk); c.failed != nil {
			return c.failed
		}
	}
	c.held = nil
	return nil
}

func (c *chunkReader) replaced(column int, why string) {
	if name := c.spec.Table.Columns[column].Name; !c.warned[c.in.name+"."+name] {
		c.warned[c.in.name+"."+name] = true
		diag.Log(c.lane.Log, diag.ValuesReplaced.Warnf("the table %s, column %q: %s", c.in.name, name, why))
	}
}

package cdc

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// enumerator is one attempt to bring every table of the job to the log.
type enumerator struct {
	*source
	pool     connector.Pool
	session  dialect.Session
	state    state
	spec     logSpec
	position logPosition
	splits   []connector.Split // not yet added
	added    int
}

// Enumerate fixes where the log begins, has the tables that are new read in chunks, and
// then lets the log be read with what those chunks saw.
func (s *source) Enumerate(ctx context.Context, pool connector.Pool) (err error) {
	e := &enumerator{source: s, pool: pool, session: dialect.Session{Server: s.server}}
	defer e.session.Close()
	if e.state, err = storedState.Decode(pool.State()); err != nil {
		return err
	}
	if e.state.Pending == nil {
		e.state.Pending = map[string]*snapshot{}
	}
	for _, p := range e.state.Pending {
		if p == nil || p.Version == nil || p.Version.Table == nil {
			return storedState.Damaged()
		}
	}
	if !s.follows {
		return e.readOnce(ctx)
	}
	for _, stage := range []func(context.Context) error{e.load, e.begin, e.clear, e.cutAll, e.join} {
		if err := stage(ctx); err != nil {
			return err
		}
	}
	return nil
}

// readOnce cuts a snapshot that no log follows.
func (e *enumerator) readOnce(ctx context.Context) error {
	for _, in := range e.inputs {
		if e.state.Pending[in.name] == nil {
			e.state.Pending[in.name] = e.newSnapshot(in)
		}
	}
	return e.cutAll(ctx)
}

func (e *enumerator) newSnapshot(in *input) *snapshot {
	e.state.Rounds++
	return &snapshot{Round: e.state.Rounds, Generation: e.pool.Generation(), Version: in.planned}
}

// load reads the log's split, and notes which tables have left the job.
func (e *enumerator) load(ctx context.Context) error {
	log, err := e.pool.Find(ctx, logSplit)
	if err != nil {
		return err
	}
	if log == nil {
		log = &connector.Split{ID: logSplit, Spec: storedLog.Encode(logSpec{}), Unbounded: true}
		if err := e.pool.Add(ctx, storedState.Encode(e.state), *log); err != nil {
			return err
		}
	}
	e.spec, e.position, err = decodeLog(log.Spec, log.Position)
	e.position.Shapes = nil
	if err != nil {
		return err
	}
	if e.state.Left == nil {
		e.state.Left = map[string]*table.Table{}
	}
	for name, t := range e.spec.Tables {
		if e.byName[name] == nil {
			e.state.Left[name] = t.out()
			delete(e.spec.Tables, name)
		}
	}
	for name, p := range e.state.Pending {
		if e.byName[name] == nil {
			e.state.Left[name] = cmp.Or(p.Clear, p.Version.Table)
			delete(e.state.Pending, name)
		}
	}
	return nil
}

func (e *enumerator) store(ctx context.Context) error {
	return e.pool.Amend(ctx, storedState.Encode(e.state), connector.Split{ID: logSplit, Spec: storedLog.Encode(e.spec), Position: storedLogPosition.Encode(e.position), Unbounded: true})
}

// begin prepares the server, and enters a snapshot for each table that needs one.
func (e *enumerator) begin(ctx context.Context) error {
	resumed := e.position.At != ""
	var kept []*Version
	var fresh []*input
	for _, in := range e.inputs {
		// A table that is read afresh gets that once in a run, however often this is retried.
		var version *Version
		var generation int64
		known := e.state.Left[in.name]
		if t := e.spec.Tables[in.name]; t != nil {
			version, known, generation = t.Version, t.out(), t.Generation
		} else if p := e.state.Pending[in.name]; p != nil {
			version, known, generation = p.Version, cmp.Or(p.Clear, p.Version.Table), p.Generation
		}
		if version != nil && (!in.resnapshot || generation == e.pool.Generation()) {
			kept = append(kept, version)
			continue
		}
		p := e.newSnapshot(in)
		switch {
		case !in.resnapshot && e.startup != Initial:
			if p.Cut = true; known != nil {
				diag.Log(e.env.Log, diag.ChangeSkipped.Warnf("%s is back in the job, and its target lacks the changes since it left", in.name).
					Fix("resume the job with --resnapshot %s", in.name))
			}
		case e.envelope == nil && (in.resnapshot || known != nil):
			p.Clear = cmp.Or(known, in.planned.Table)
		}
		delete(e.state.Left, in.name)
		delete(e.spec.Tables, in.name)
		delete(e.position.Passed, in.name)
		e.state.Pending[in.name], fresh = p, append(fresh, in)
	}
	preparation := Preparation{From: e.position.At, Kept: kept, Fresh: versionsOf(fresh)}
	if resumed && kept == nil {
		preparation.From, preparation.Again, e.position = "", true, logPosition{}
	}
	var since Sight
	err := e.persist(ctx, &e.session, func(conn dialect.Conn) (err error) {
		if problems := e.db.Check(ctx, conn, versionsOf(e.inputs)); len(problems) > 0 {
			return problems[0]
		}
		if e.position.At, err = e.db.Prepare(ctx, conn, preparation); err != nil || fresh == nil {
			return err
		}
		since, err = e.db.Within(ctx, conn, func() error { return nil })
		return err
	})
	if err != nil {
		return err
	}
	for _, in := range fresh {
		// A new job without a snapshot takes every change from where it was told to begin.
		if p := e.state.Pending[in.name]; resumed || !p.Cut {
			p.Since = since.View
		}
	}
	return e.store(ctx)
}

// clear empties the targets of the tables that are read afresh. Chunks that an earlier
// run left over are out of the way first.
func (e *enumerator) clear(ctx context.Context) error {
	for _, in := range e.inputs {
		if p := e.state.Pending[in.name]; p != nil && p.Clear != nil {
			e.emit(in, p, chunkSpec{Clear: p.Clear}, 0)
			p.Clear, p.Clearing = nil, true
		}
	}
	if e.splits == nil {
		return nil
	}
	if _, err := e.pool.Drain(ctx); err != nil {
		return err
	}
	return e.flush(ctx)
}

func (e *enumerator) cutAll(ctx context.Context) error {
	if slices.ContainsFunc(slices.Collect(maps.Values(e.state.Pending)), func(p *snapshot) bool { return p.Clearing }) {
		if _, err := e.pool.Drain(ctx); err != nil {
			return err
		}
		for _, p := range e.state.Pending {
			p.Clearing = false
		}
	}
	for _, in := range e.inputs {
		for p := e.state.Pending[in.name]; p != nil && !p.Cut; {
			if err := e.persist(ctx, &e.session, func(conn dialect.Conn) error { return e.cut(ctx, conn, in, p) }); err != nil {
				return in.blame(err)
			}
			// The first splits go at once. Later ones share a disk sync while lanes are busy.
			if len(e.splits) > e.added/4 {
				if err := e.flush(ctx); err != nil {
					return err
				}
			}
		}
	}
	e.session.Close()
	return e.flush(ctx)
}

// cut makes the next chunk of a table. After an error nothing has changed.
func (e *enumerator) cut(ctx context.Context, conn dialect.Conn, in *input, p *snapshot) (err error) {
	if !readable(p.Version.Table, in.planned.Table) {
		return changedInSnapshot(in)
	}
	rows := e.relation(p.Version.Table)
	if p.Cutter == nil {
		extent := split.Extent{Rows: in.planned.Rows}
		if in.splitKey.Columns != nil {
			goal := split.Goal{Rows: int64(e.splitSize), Pace: int64(e.env.RowsPerSecond), Lanes: (e.env.Lanes + len(e.inputs) - 1) / len(e.inputs)}
			if extent, err = split.Measure(ctx, conn, rows, goal, in.planned.Rows); err != nil {
				return err
			}
		}
		if in.splitKey.Columns == nil || extent.Small() {
			e.emit(in, p, chunkSpec{}, max(extent.Rows, 0))
			p.Cut = true
			return nil
		}
		if p.Cutter, err = split.NewCutter(ctx, conn, rows, in.splitKey, extent); err != nil {
			return err
		}
	}
	next, err := p.Cutter.Next(ctx, conn, rows)
	if err != nil {
		return err
	}
	e.emit(in, p, chunkSpec{Range: next}, p.Cutter.Size)
	if next.UpTo == nil {
		p.Cutter, p.Cut = nil, true
	}
	return nil
}

func (e *enumerator) emit(in *input, p *snapshot, spec chunkSpec, rows int64) {
	spec.Round, spec.Generation, spec.Table = p.Round, e.pool.Generation(), p.Version.Table
	p.Chunks++
	e.splits = append(e.splits, connector.Split{ID: fmt.Sprint(in.name, "#", p.Round, ".", p.Chunks), Spec: storedChunk.Encode(spec), Size: rows})
}

func (e *enumerator) flush(ctx context.Context) error {
	splits := e.splits
	if len(splits) == 0 {
		return nil
	}
	e.splits, e.added = nil, e.added+len(splits)
	return e.pool.Add(ctx, storedState.Encode(e.state), splits...)
}

// join waits for the snapshots, and hands their tables to the log's split.
func (e *enumerator) join(ctx context.Context) error {
	if len(e.state.Pending) == 0 {
		return nil
	}
	chunks, err := e.pool.Drain(ctx)
	if err != nil {
		return err
	}
	for name, p := range e.state.Pending {
		e.spec.Tables[name] = &followed{shape: shape{Version: p.Version}, Generation: p.Generation}
	}
	for _, chunk := range chunks {
		if err := e.note(chunk); err != nil {
			return err
		}
	}
	for name, p := range e.state.Pending {
		if t := e.spec.Tables[name]; t.Parts == nil && p.Since != "" {
			t.Parts = []part{{View: p.Since}}
		}
	}
	if e.stop != Never && e.spec.Until == "" {
		err := e.persist(ctx, &e.session, func(conn dialect.Conn) (err error) {
			e.spec.Until, err = e.db.End(ctx, conn)
			return err
		})
		if err != nil {
			return err
		}
	}
	e.state.Pending = nil
	return e.store(ctx)
}

// note adds what a chunk saw to its table. Chunks come in the order of their ranges.
func (e *enumerator) note(chunk connector.Split) error {
	spec, err := decodeChunk(chunk.Spec)
	if err != nil {
		return err
	}
	name := spec.Table.ID.String()
	p, t := e.state.Pending[name], e.spec.Tables[name]
	if p == nil || p.Round != spec.Round || spec.Clear != nil {
		return nil
	}
	end, err := storedChunkEnd.Decode(chunk.Position)
	switch {
	case err != nil:
		return err
	case end.Unread:
		return e.byName[name].blame(changedInSnapshot(e.byName[name]))
	case end.View == "":
		end.View = p.Since
	}
	next := part{UpTo: spec.Range.UpTo, View: end.View}
	if end.Echoes {
		next.Since = p.Since
	}
	if n := len(t.Parts); n > 0 && t.Parts[n-1].View == next.View && t.Parts[n-1].Since == next.Since {
		t.Parts = t.Parts[:n-1]
	}
	t.Key, t.Parts = spec.Range.Key, append(t.Parts, next)
	return nil
}

func changedInSnapshot(in *input) error {
	return diag.CapturedTableChanged.Errorf("a column was dropped, renamed or retyped while its snapshot was being read").
		Fix("resume the job with --resnapshot %s", in.name)
}

// readable reports whether a table still has all the columns that it had.
func readable(was, now *table.Table) bool {
	return !slices.ContainsFunc(was.Columns, func(c table.Column) bool {
		at := now.Index(c.Name)
		return at < 0 || !sameType(c, now.Columns[at])
	})
}

func sameType(a, b table.Column) bool { return a.Native == b.Native }

package jdbc

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
)

// sourceEnumerator is one attempt to cut a source's inputs.
type sourceEnumerator struct {
	*source
	pool    connector.Pool
	session dialect.Session
	views   map[string]sourceView // by scope
	state   sourceState
	pending []sourceSplit
	added   int
}

// sourceSplit is a split that is not stored yet.
type sourceSplit struct {
	id   string
	spec sourceSpec
	rows int64
	// open is set while more small inputs may join it.
	open bool
}

// A split costs a disk sync, which takes longer than reading a small table. So a job of many
// tables puts several in one, but leaves each lane enough splits that all end together.
// A preview does not: it leaves a split once it has seen enough of one table.
const (
	smallRows     = 1000
	packedTables  = 32
	splitsForLane = 8
)

// sourceView is a view of the data that lasts as long as its connection.
type sourceView struct {
	name   string
	holder dialect.Conn
}

func (s *source) Enumerate(ctx context.Context, pool connector.Pool) error {
	e := &sourceEnumerator{source: s, pool: pool, session: dialect.Session{Server: s.server}, views: map[string]sourceView{}}
	defer e.close()
	if err := e.resume(ctx); err != nil {
		return err
	}
	for _, in := range s.inputs {
		for progress := e.state.Tables[in.id()]; !progress.Done; {
			if err := e.session.Do(ctx, in.scope, func(conn dialect.Conn) error { return e.cut(ctx, conn, in, progress) }); err != nil {
				return in.blame(err)
			}
			// The first splits go at once. Later ones share a disk sync while lanes are busy.
			if n := len(e.pending); n > e.added/4 && !e.pending[n-1].open {
				if err := e.flush(ctx); err != nil {
					return err
				}
			}
		}
	}
	e.session.Close()
	if err := e.flush(ctx); err != nil || len(e.views) == 0 {
		return err
	}
	_, err := pool.Drain(ctx)
	return err
}

func (e *sourceEnumerator) close() {
	e.session.Close()
	for _, view := range e.views {
		_ = view.holder.Close() // it wrote nothing
	}
}

// resume loads the state, and enters the inputs that are new to it.
func (e *sourceEnumerator) resume(ctx context.Context) (err error) {
	if e.state, err = storedState.Decode(e.pool.State()); err != nil {
		return err
	}
	if e.state.Tables == nil {
		e.state.Tables = map[string]*sourceProgress{}
		if e.Traits().Remembers {
			previous, err := storedState.Decode(e.pool.Previous())
			if err != nil {
				return err
			}
			e.state.Cursors = previous.Cursors
		}
	}
	for _, id := range slices.Sorted(maps.Keys(e.state.Tables)) {
		if e.state.Tables[id] == nil {
			return storedState.Damaged()
		}
		if _, err := e.storedInput(id, e.state.Tables[id].Shape); err != nil {
			return err
		}
	}
	remembered := maps.Clone(e.state.Cursors)
	for _, in := range e.inputs {
		progress := e.state.Tables[in.id()]
		if progress == nil {
			progress = &sourceProgress{Shape: in.shape()}
			if in.cursor != nil {
				if progress.Window, err = e.fixWindow(ctx, in, remembered); err != nil {
					return in.blame(err)
				}
			}
			e.state.Tables[in.id()] = progress
		}
		if w := progress.Window; w != nil && in.cursor != nil {
			e.log.Info(fmt.Sprintf("reading %s: %s", in.label(), w.describe(in.cursor.column.Name)))
		}
	}
	return nil
}

// cut makes the next split of an input, or all its slices. After an error nothing has changed.
func (e *sourceEnumerator) cut(ctx context.Context, conn dialect.Conn, in *sourceInput, progress *sourceProgress) error {
	rows := in.within(in.rows(e.server, ""), progress.Window)
	if progress.Cutter == nil {
		if err := e.begin(ctx, conn, in, rows, progress); err != nil || progress.Done {
			return err
		}
	}
	part, err := progress.Cutter.Next(ctx, conn, rows)
	if err != nil {
		return err
	}
	e.emit(in, progress, sourceSpec{Range: part}, progress.Cutter.Size)
	if part.UpTo == nil {
		progress.Cutter, progress.Done = nil, true
	}
	return nil
}

// begin gives an input a cutter, or else makes all its splits.
func (e *sourceEnumerator) begin(ctx context.Context, conn dialect.Conn, in *sourceInput, rows split.Relation, progress *sourceProgress) error {
	estimate := in.estimate
	if in.filter != "" || progress.Window != nil {
		estimate = -1
	}
	slicer, _ := conn.(dialect.Slicer)
	if !in.slice {
		slicer = nil
	}
	if slicer != nil || in.key.Columns != nil {
		goal := in.goal
		goal.Pace = int64(e.pace)
		goal.Lanes = (e.lanes + len(e.inputs) - 1) / len(e.inputs) // other tables keep lanes busy too
		extent, err := split.Measure(ctx, conn, rows, goal, estimate)
		if err == nil && slicer != nil && extent.Rows < 0 {
			extent.Rows, err = rows.Count(ctx, conn, 0)
		}
		if err == nil && slicer != nil && !extent.Small() {
			err = e.slices(ctx, slicer, in, extent, progress)
		}
		if err != nil || progress.Done {
			return err
		}
		if extent.Small() && extent.Rows <= smallRows && e.pace == 0 && e.pool.Generation() > 0 {
			e.pack(in, progress, extent.Rows)
			return nil
		}
		if estimate = extent.Rows; !extent.Small() && in.key.Columns != nil {
			progress.Cutter, err = split.NewCutter(ctx, conn, rows, in.key, extent)
			return err
		}
	}
	e.emit(in, progress, sourceSpec{}, max(estimate, 0))
	progress.Done = true
	return nil
}

// slices divides a table by storage, if the database can. An update moves a row
// from one slice to another, so they are all read in one view.
func (e *sourceEnumerator) slices(ctx context.Context, slicer dialect.Slicer, in *sourceInput, extent split.Extent, progress *sourceProgress) error {
	conditions, layout, err := slicer.Slices(ctx, in.name, int(extent.Parts()))
	if err != nil || len(conditions) < 2 {
		return err
	}
	if _, shares := slicer.(dialect.Snapshotter); shares && e.views[in.scope].holder == nil {
		holder, err := e.server.Connect(ctx, in.scope)
		if err != nil {
			return err
		}
		name, err := holder.(dialect.Snapshotter).Export(ctx)
		if err != nil {
			_ = holder.Close()
			return err
		}
		e.views[in.scope] = sourceView{name, holder}
	}
	for _, condition := range conditions {
		slice := sourceSlice{Condition: condition, Layout: layout, View: e.views[in.scope].name}
		e.emit(in, progress, sourceSpec{Slice: slice}, max(extent.Rows/int64(len(conditions)), 1))
	}
	progress.Done = true
	return nil
}

func (e *sourceEnumerator) emit(in *sourceInput, progress *sourceProgress, spec sourceSpec, rows int64) {
	spec.Table, spec.Shape, spec.Window = in.id(), progress.Shape, progress.Window
	progress.Splits++
	e.pending = append(e.pending, sourceSplit{id: fmt.Sprint(in.id(), "#", progress.Splits), spec: spec, rows: rows})
}

// pack makes a small input a split, or a part of the one before.
func (e *sourceEnumerator) pack(in *sourceInput, progress *sourceProgress, rows int64) {
	e.emit(in, progress, sourceSpec{}, rows)
	progress.Done = true
	n := len(e.pending) - 1
	if n > 0 && e.pending[n-1].open {
		host := &e.pending[n-1]
		host.spec.Then, host.rows = append(host.spec.Then, e.pending[n].spec), host.rows+rows
		e.pending, n = e.pending[:n], n-1
	}
	most := min(packedTables, len(e.inputs)/(splitsForLane*max(e.lanes, 1)))
	e.pending[n].open = 1+len(e.pending[n].spec.Then) < most
}

// flush stores the pending splits. The state changes only together with some split.
func (e *sourceEnumerator) flush(ctx context.Context) error {
	if len(e.pending) == 0 {
		return nil
	}
	splits := make([]connector.Split, len(e.pending))
	for i, s := range e.pending {
		splits[i] = connector.Split{ID: s.id, Spec: storedSpec.Encode(s.spec), Size: s.rows}
	}
	e.pending, e.added = nil, e.added+len(splits)
	return e.pool.Add(ctx, storedState.Encode(e.state), splits...)
}

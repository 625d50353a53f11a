package sql

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform"
	"github.com/culvert-sync/culvert/internal/transform/sql/expr"
)

// expand takes rows of the working table through the views, and emits what is shown.
func (r *run) expand(in piece, emit transform.Emit) error {
	if len(r.views) > 1 && slices.ContainsFunc(r.views[1:], func(v view) bool { return v.array.Fallible }) {
		// A row is rejected whole or not at all, and a later view may fail on it when
		// some of its output has already gone. So a rehearsal finds such rows first.
		if err := r.explode(in, r.views, func(piece) error { return nil }); err != nil {
			return err
		}
	}
	return r.explode(in, r.views, func(out piece) error { return emit(out.Select(r.out, r.shown)) })
}

// explode applies the views in turn. However long the arrays are, each passes on
// pieces of about the size of a batch.
func (r *run) explode(in piece, views []view, next func(piece) error) error {
	if len(views) == 0 {
		return next(in)
	}
	v := views[0]
	var arrays *array.List
	var failures map[int32]expr.Failure
	evaluate := func(f *expr.Frame) {
		arrays = f.Column(v.array, expr.Ascending(in.Rows)).(*array.List)
		failures = f.Failures()
	}
	if v.array.Column >= 0 {
		arrays = in.Columns[v.array.Column].(*array.List)
	} else if in.Rows > mostRows || !expr.Evaluate(in.Batch, evaluate) {
		return in.inHalves(func(half piece) error { return r.explode(half, views, next) })
	}
	if err := r.report(in, failures); err != nil {
		return err
	}
	out := &expansion{
		from: r.stillNeeded(in, views[1:]), slot: v.slot, elements: table.NewColumnBuilder(*v.array.Type.Elem),
		next: func(p piece) error { return r.explode(p, views[1:], next) },
	}
	for row, source := range in.sources {
		if r.rejected[source] {
			continue
		}
		if err := out.addArray(arrays, row, v.outer); err != nil {
			return err
		}
	}
	return out.flush()
}

// stillNeeded empties the slots that neither come out nor are read by a later view, so
// that they are not repeated for each element.
func (r *run) stillNeeded(in piece, later []view) piece {
	lean := *in.Batch
	lean.Columns = slices.Clone(in.Columns)
	for i := range lean.Columns {
		if !slices.Contains(r.shown, i) && !slices.ContainsFunc(later, func(v view) bool { return slices.Contains(v.array.Inputs, i) }) {
			lean.Columns[i] = array.NewNull(in.Rows)
		}
	}
	return piece{&lean, in.sources}
}

// expansion gathers the rows that one view makes.
type expansion struct {
	from     piece
	slot     int
	next     func(piece) error
	rows     []int32 // of from
	elements *table.ColumnBuilder
	size     int // of the rows, without their elements
}

func (e *expansion) addArray(arrays *array.List, row int, outer bool) error {
	var start, end int64
	if !table.IsNull(arrays, row) {
		start, end = arrays.ValueOffsets(row)
	}
	size := e.from.SizeOf(row, row+1)
	if start == end && outer {
		e.elements.AppendNull()
		return e.endRow(row, size)
	}
	for i := int(start); i < int(end); i++ {
		if !outer && table.IsNull(arrays.ListValues(), i) {
			continue
		}
		e.elements.AppendFrom(arrays.ListValues(), i)
		if err := e.endRow(row, size); err != nil {
			return err
		}
	}
	return nil
}

func (e *expansion) endRow(row, size int) error {
	e.rows = append(e.rows, int32(row))
	if e.size += size; e.size+e.elements.Size() < table.BatchSize {
		return nil
	}
	return e.flush()
}

func (e *expansion) flush() error {
	if len(e.rows) == 0 {
		return nil
	}
	out := piece{e.from.Take(e.rows), pick(e.from.sources, e.rows)}
	out.Columns[e.slot] = e.elements.Finish()
	e.rows, e.size = e.rows[:0], 0
	return e.next(out)
}

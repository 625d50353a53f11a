package sql

import (
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform"
	"github.com/culvert-sync/culvert/internal/transform/sql/expr"
)

// mostRows bounds what is evaluated at once, since every operator makes a value for each row.
const mostRows = 1 << 15

// run is the passage of one input batch through a plan.
type run struct {
	*plan
	input    *table.Batch
	reject   transform.Reject
	rejected map[int32]bool // by input row
}

// piece is some rows on their way, with the input row that each comes from.
type piece struct {
	*table.Batch
	sources []int32
}

func (p piece) take(rows []int32) piece {
	if len(rows) == p.Rows {
		return p
	}
	return piece{p.Take(rows), pick(p.sources, rows)}
}

func pick(values, places []int32) []int32 {
	picked := make([]int32, len(places))
	for i, place := range places {
		picked[i] = values[place]
	}
	return picked
}

// inHalves passes a piece that is too much for one frame to step, half by half.
func (p piece) inHalves(step func(piece) error) error {
	half := p.Rows / 2
	if err := step(piece{p.Slice(0, half), p.sources[:half]}); err != nil {
		return err
	}
	return step(piece{p.Slice(half, p.Rows), p.sources[half:]})
}

func (p *plan) open(reject transform.Reject) transform.Apply {
	return func(in *table.Batch, emit transform.Emit) error {
		r := &run{plan: p, input: in, reject: reject, rejected: map[int32]bool{}}
		whole, err := r.decidable(piece{in, expr.Ascending(in.Rows)})
		if err != nil {
			return err
		}
		return r.project(whole, func(selected piece) error { return r.expand(selected, emit) })
	}
}

// decidable rejects the rows that lack a cell which WHERE or a view needs. A source
// that has agreed to the query's needs sends none.
func (r *run) decidable(in piece) (piece, error) {
	for _, column := range r.decides {
		for row, lacking := range transform.Unchanged(in.Batch, []int{column}) {
			if !lacking {
				continue
			}
			problem := diag.SQLValue.Errorf("the query cannot tell what becomes of this change, because the source's log left out the column's value").
				Fix("have the source log whole rows, as with REPLICA IDENTITY FULL")
			if err := r.setAside(int32(row), r.in.Columns[column].Name, problem); err != nil {
				return in, err
			}
		}
	}
	return r.survivors(in), nil
}

// project applies WHERE and the select list, which give rows of the working table.
func (r *run) project(in piece, next func(piece) error) error {
	var rows []int32
	var failures map[int32]expr.Failure
	computed := make([]arrow.Array, len(r.slots))
	evaluate := func(f *expr.Frame) {
		if rows = expr.Ascending(in.Rows); r.where != nil {
			rows = f.Filter(r.where, rows)
		}
		for i, s := range r.slots {
			if s.value != nil && len(rows) > 0 {
				computed[i] = compute(f, s.value, rows, transform.Unchanged(in.Batch, s.origin.From))
			}
		}
		failures = f.Failures()
	}
	if in.Rows > mostRows || !expr.Evaluate(in.Batch, evaluate) {
		return in.inHalves(func(half piece) error { return r.project(half, next) })
	}
	if err := r.report(in, failures); err != nil || len(rows) == 0 {
		return err
	}
	out := r.passing(in).take(rows)
	for i, values := range computed {
		if values != nil {
			out.Columns[i] = values
		}
	}
	return next(r.survivors(out))
}

// passing returns the working table with the slots that need no computing. It copies nothing.
func (r *run) passing(in piece) piece {
	out := &table.Batch{Table: r.working, Rows: in.Rows, Kinds: in.Kinds, Meta: in.Meta, Columns: make([]arrow.Array, len(r.slots))}
	for i, s := range r.slots {
		if out.Columns[i] = array.NewNull(in.Rows); s.origin.Same {
			out.Columns[i] = in.Columns[s.origin.From[0]]
		}
		if in.Unchanged != nil {
			out.Unchanged = append(out.Unchanged, transform.Unchanged(in.Batch, s.origin.From))
		}
	}
	return piece{out, in.sources}
}

// compute returns the value of e for the rows. Where one is marked as unchanged, it is
// not evaluated, and null.
func compute(f *expr.Frame, e *expr.Expr, rows []int32, unchanged []bool) arrow.Array {
	if unchanged == nil {
		return f.Column(e, rows)
	}
	known := f.Column(e, slices.DeleteFunc(slices.Clone(rows), func(row int32) bool { return unchanged[row] }))
	spread, next := table.NewColumnBuilder(e.Type), 0
	for _, row := range rows {
		if unchanged[row] {
			spread.AppendNull()
		} else {
			spread.AppendFrom(known, next)
			next++
		}
	}
	return spread.FinishLast()
}

// report rejects the input rows behind the rows of a piece that failed.
func (r *run) report(in piece, failures map[int32]expr.Failure) error {
	for _, row := range slices.Sorted(maps.Keys(failures)) {
		if err := r.setAside(in.sources[row], failures[row].Column(), failures[row].Err()); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) setAside(row int32, column string, problem error) error {
	if r.rejected[row] {
		return nil
	}
	r.rejected[row] = true
	return r.reject(connector.BadRowOf(r.input, int(row), column, problem))
}

// survivors leaves out what comes from a rejected row.
func (r *run) survivors(in piece) piece {
	if len(r.rejected) == 0 {
		return in
	}
	return in.take(slices.DeleteFunc(expr.Ascending(in.Rows), func(row int32) bool { return r.rejected[in.sources[row]] }))
}

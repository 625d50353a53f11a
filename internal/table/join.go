package table

import (
	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Join returns the rows of batches with the same column types as one, without their Meta.
func Join(batches []*Batch) *Batch {
	if len(batches) == 1 {
		return batches[0]
	}
	out := &Batch{Table: batches[0].Table}
	for _, b := range batches {
		if b.Kinds != nil {
			out.Kinds = append(padded(out.Kinds, out.Rows), b.Kinds...)
		}
		for i, marks := range b.Unchanged {
			if marks != nil {
				out.Unchanged = padded(out.Unchanged, len(b.Columns))
				out.Unchanged[i] = append(padded(out.Unchanged[i], out.Rows), marks...)
			}
		}
		out.Rows += b.Rows
	}
	if out.Kinds != nil {
		out.Kinds = padded(out.Kinds, out.Rows)
	}
	for i, marks := range out.Unchanged {
		if marks != nil {
			out.Unchanged[i] = padded(marks, out.Rows)
		}
	}
	parts := make([]arrow.Array, len(batches))
	for i, c := range out.Table.Columns {
		for n, b := range batches {
			parts[n] = b.Columns[i]
		}
		out.Columns = append(out.Columns, joinColumn(c.Type, parts))
	}
	return out
}

func joinColumn(t Type, parts []arrow.Array) arrow.Array {
	if t.Kind != Null && !t.Kind.Nested() {
		if all, err := array.Concatenate(parts, memory.DefaultAllocator); err == nil {
			return all
		}
	}
	all := NewColumnBuilder(t)
	for _, part := range parts {
		for row := range part.Len() {
			all.AppendFrom(part, row)
		}
	}
	return all.FinishLast()
}

package table

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// Event is what travels from a reader to the writers: a [*Batch] or a [*Change].
type Event interface{ event() }

// RowKind says what a row does to its table. An update travels as two rows.
type RowKind uint8

// The row kinds.
const (
	Insert RowKind = iota
	UpdateBefore
	UpdateAfter
	Delete
)

func (k RowKind) String() string {
	return [...]string{"INSERT", "UPDATE_BEFORE", "UPDATE_AFTER", "DELETE"}[k]
}

// Batch holds rows of one table. It may be shared between sinks, so nothing
// changes it once it is built.
type Batch struct {
	Table   *Table
	Rows    int
	Columns []arrow.Array
	// Kinds has one entry for each row, or is nil if all are inserts.
	Kinds []RowKind
	// Unchanged marks, by column and then row, the null cells of change rows whose
	// value the source's log left out. In an UPDATE_AFTER they stand for "keep the old
	// value". It is nil if there are none, and so is the entry of each column that has none.
	Unchanged [][]bool
	// Meta is nil unless something downstream uses it.
	Meta Meta
}

func (*Batch) event() {}

// Kind returns the kind of a row.
func (b *Batch) Kind(row int) RowKind {
	if b.Kinds == nil {
		return Insert
	}
	return b.Kinds[row]
}

// IsUnchanged reports whether a cell stands for "keep the old value".
func (b *Batch) IsUnchanged(column, row int) bool {
	return b.Unchanged != nil && b.Unchanged[column] != nil && b.Unchanged[column][row]
}

// Lacking returns the name of a column that has an unchanged cell, or "".
func (b *Batch) Lacking() string {
	for i, marks := range b.Unchanged {
		if slices.Contains(marks, true) {
			return b.Table.Columns[i].Name
		}
	}
	return ""
}

// WithOldNulls returns the batch with plain nulls for the cells that its UPDATE_BEFORE and
// DELETE rows lack, unless other rows lack some too.
func (b *Batch) WithOldNulls() *Batch {
	out := *b
	out.Unchanged = make([][]bool, len(b.Unchanged))
	lacks := false
	for i, marks := range b.Unchanged {
		for row, marked := range marks {
			if kind := b.Kind(row); marked && kind != UpdateBefore && kind != Delete {
				out.Unchanged[i], lacks = marks, true
			}
		}
	}
	if !lacks {
		out.Unchanged = nil
	}
	return &out
}

// Size estimates the bytes of the batch's values.
func (b *Batch) Size() int { return b.SizeOf(0, b.Rows) }

// SizeOf is [Batch.Size] for the rows from from up to to.
func (b *Batch) SizeOf(from, to int) int {
	size := 0
	for _, c := range b.Columns {
		size += sizeOf(c, from, to)
	}
	return size
}

// Slice returns the rows from from up to to, without copying them.
func (b *Batch) Slice(from, to int) *Batch {
	if from == 0 && to == b.Rows {
		return b
	}
	out := &Batch{Table: b.Table, Rows: to - from, Columns: make([]arrow.Array, len(b.Columns))}
	for i, c := range b.Columns {
		out.Columns[i] = array.NewSlice(c, int64(from), int64(to))
	}
	out.Meta = b.Meta.mapped(func(_ MetaKey, c arrow.Array) arrow.Array { return array.NewSlice(c, int64(from), int64(to)) })
	if b.Kinds != nil {
		out.Kinds = b.Kinds[from:to]
	}
	for _, marks := range b.Unchanged {
		if marks != nil {
			marks = marks[from:to]
		}
		out.Unchanged = append(out.Unchanged, marks)
	}
	return out
}

// Select returns the given columns as a batch of t, without copying them.
func (b *Batch) Select(t *Table, columns []int) *Batch {
	out := &Batch{Table: t, Rows: b.Rows, Kinds: b.Kinds, Meta: b.Meta, Columns: make([]arrow.Array, len(columns))}
	for i, c := range columns {
		out.Columns[i] = b.Columns[c]
		if b.Unchanged != nil {
			out.Unchanged = append(out.Unchanged, b.Unchanged[c])
		}
	}
	return out
}

package table

import "github.com/apache/arrow-go/v18/arrow"

// BatchSize is the size in bytes at which a reader ends a batch.
const BatchSize = 1 << 20

// Builder makes batches of one table, a row at a time: append one value to each
// of Columns, then call EndRow.
type Builder struct {
	Table   *Table
	Columns []*ColumnBuilder

	rows      int
	kinds     []RowKind // up to the last row that is not an insert
	unchanged [][2]int  // column and row, in row order
}

// NewBuilder returns an empty builder for t.
func NewBuilder(t *Table) *Builder {
	b := &Builder{Table: t, Columns: make([]*ColumnBuilder, len(t.Columns))}
	for i, c := range t.Columns {
		b.Columns[i] = NewColumnBuilder(c.Type)
	}
	return b
}

// EndRow ends a row that is an insert.
func (b *Builder) EndRow() { b.rows++ }

// EndRows ends n inserts that were appended a column at a time.
func (b *Builder) EndRows(n int) { b.rows += n }

// EndRowAs ends a row of any kind.
func (b *Builder) EndRowAs(kind RowKind) {
	if kind != Insert {
		b.kinds = append(padded(b.kinds, b.rows), kind)
	}
	b.rows++
}

// AppendUnchanged gives a column of the current row the value "keep the old one".
func (b *Builder) AppendUnchanged(column int) {
	b.Columns[column].AppendNull()
	b.unchanged = append(b.unchanged, [2]int{column, b.rows})
}

// AppendRow copies a whole row of a batch with the same column types.
func (b *Builder) AppendRow(from *Batch, row int) {
	for i, c := range b.Columns {
		if from.IsUnchanged(i, row) {
			b.AppendUnchanged(i)
		} else {
			c.AppendFrom(from.Columns[i], row)
		}
	}
	b.EndRowAs(from.Kind(row))
}

// DropRow takes back the values of a row that was not ended.
func (b *Builder) DropRow() { b.Truncate(b.rows) }

// Truncate keeps the first rows, and takes back all that came after them.
func (b *Builder) Truncate(rows int) {
	for _, c := range b.Columns {
		c.Truncate(rows)
	}
	for n := len(b.unchanged); n > 0 && b.unchanged[n-1][1] >= rows; n-- {
		b.unchanged = b.unchanged[:n-1]
	}
	for n := len(b.kinds); n > rows || n > 0 && b.kinds[n-1] == Insert; n-- {
		b.kinds = b.kinds[:n-1]
	}
	b.rows = rows
}

// Rows returns the number of rows ended.
func (b *Builder) Rows() int { return b.rows }

// Size returns the bytes of the values appended. It visits every column, so ask
// once in a while, not for each row.
func (b *Builder) Size() int {
	size := 0
	for _, c := range b.Columns {
		size += c.Size()
	}
	return size
}

// Finish returns the rows as a batch and leaves the builder empty.
func (b *Builder) Finish() *Batch {
	out := &Batch{Table: b.Table, Rows: b.rows, Columns: make([]arrow.Array, len(b.Columns))}
	for i, c := range b.Columns {
		out.Columns[i] = c.Finish()
	}
	if len(b.kinds) > 0 {
		out.Kinds = padded(b.kinds, b.rows)
	}
	for _, cell := range b.unchanged {
		column, row := cell[0], cell[1]
		out.Unchanged = padded(out.Unchanged, len(b.Columns))
		out.Unchanged[column] = padded(out.Unchanged[column], b.rows)
		out.Unchanged[column][row] = true
	}
	b.rows, b.kinds, b.unchanged = 0, nil, nil
	return out
}

// padded extends s with zero values to length n.
func padded[T any](s []T, n int) []T { return append(s, make([]T, n-len(s))...) }

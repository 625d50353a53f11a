package file

import "github.com/culvert-sync/culvert/internal/table"

const (
	columnOverhead = 256 // estimates what an array costs besides its values
	rowOverhead    = 32  // and what a rowRef does, in a slice that grows
)

// backlog holds the batches whose rows wait for their files. A waiting row is
// only a reference, so a partition costs next to nothing until it is written.
type backlog struct {
	memory  int
	builder *table.Builder
}

type heldBatch struct {
	*table.Batch
	memory  int
	rowSize int
	waiting int // rows
}

type rowRef struct {
	batch *heldBatch
	row   int
}

// hold counts a batch until each of its rows has been taken.
func (l *backlog) hold(b *table.Batch) *heldBatch {
	size := b.Size()
	held := &heldBatch{Batch: b, waiting: b.Rows, rowSize: 1 + size/b.Rows, memory: size + columnOverhead*len(b.Columns) + rowOverhead*b.Rows}
	l.memory += held.memory
	return held
}

// take gathers rows of one table into a batch.
func (l *backlog) take(t *table.Table, rows []rowRef) *table.Batch {
	if l.builder == nil || l.builder.Table != t {
		l.builder = table.NewBuilder(t)
	}
	for c, column := range l.builder.Columns {
		for _, r := range rows {
			column.AppendFrom(r.batch.Columns[c], r.row)
		}
	}
	for _, r := range rows {
		l.builder.EndRow()
		if r.batch.waiting--; r.batch.waiting == 0 {
			l.memory -= r.batch.memory
		}
	}
	return l.builder.Finish()
}

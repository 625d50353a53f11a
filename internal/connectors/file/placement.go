package file

import (
	"context"
	"path"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// placement decides which file a row goes into, and what the files are called.
type placement interface {
	// suit clears the options that it does not heed.
	suit(c *sinkConfig)
	write(ctx context.Context, w *writer, t *tableWriter, b *table.Batch) error
	// name adds the table's ended files to d, under names that are not yet taken at this checkpoint.
	name(w *writer, t *tableWriter, d *delivery, transaction string, taken map[string]bool) error
}

func (c *sinkConfig) placement() placement {
	if c.spec.placement != nil {
		return c.spec.placement
	}
	return byPartition{}
}

// byPartition cuts a table into parts of batch_size rows, with a file for each partition of a part.
type byPartition struct{}

func (byPartition) suit(*sinkConfig) {}

func (byPartition) write(ctx context.Context, w *writer, t *tableWriter, b *table.Batch) error {
	b = t.unpair(b)
	for from, to := 0, 0; from < b.Rows; from = to {
		to = from + min(b.Rows-from, max(1, t.batchSize-t.rows))
		err := w.screen(ctx, t, b.Slice(from, to))
		midUpdate := t.config.merge && b.Kind(to-1) == table.UpdateBefore
		if t.rows += to - from; t.rows >= t.batchSize && !midUpdate && err == nil {
			err = w.endPart(ctx, t)
		}
		if err != nil {
			return err
		}
	}
	return w.relieve(ctx)
}

func (byPartition) name(w *writer, t *tableWriter, d *delivery, transaction string, taken map[string]bool) error {
	nextName := func() string {
		w.next[t.series]++
		return t.naming.name(transaction, laneTag(w.lane, w.lanes), w.next[t.series]-1)
	}
	for _, part := range t.ended {
		shared := nextName()
		if long := overlong(shared); long != "" {
			return diag.BadOption.Errorf("the file name %.60q... is longer than %d bytes", long, maxName).Fix("shorten file_name_expression")
		}
		for _, f := range part {
			name := path.Join(f.partition, shared)
			// Partitions that differ only in case share a directory on some systems.
			for taken[folded(t.dir+"/"+name)] {
				name = path.Join(f.partition, nextName())
			}
			taken[folded(t.dir+"/"+name)] = true
			d.Files = append(d.Files, f.staged(name))
		}
	}
	return nil
}

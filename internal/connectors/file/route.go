package file

import (
	"cmp"
	"context"
	"maps"
	"path"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	// writerMemory is how many bytes of rows one lane holds for all its files.
	writerMemory = 32 << 20
	// encodeSize is how many bytes of rows are worth encoding and writing at once.
	encodeSize = 128 << 10
	// maxBuffering is how many columnar files one lane has begun at a time.
	maxBuffering = 32
)

// screen routes the rows that a columnar format can hold and rejects the others.
// Other formats refuse rows as they encode them.
func (w *writer) screen(ctx context.Context, t *tableWriter, b *table.Batch) error {
	if t.screen == nil {
		return w.route(ctx, t, b)
	}
	return sift(b, 0, b.Rows, func(rows *table.Batch) error {
		if err := t.screen(rows.Select(t.output, t.columns)); err != nil {
			return err
		}
		return w.route(ctx, t, rows)
	}, func(row int, bad *format.RecordError) error {
		return w.lane.Reject(connector.BadRowOf(b, row, bad.Column, bad.Err))
	})
}

// route gives each row to the file of its partition.
func (w *writer) route(ctx context.Context, t *tableWriter, b *table.Batch) error {
	data := b.Select(t.output, t.columns)
	if len(t.partitions.columns) == 0 && data.Size() >= encodeSize {
		if f := w.fileOf(t, ""); w.admit(t, f) {
			if err := f.encode(ctx); err != nil {
				return err
			}
			return f.write(data, func(row int) (*table.Batch, int) { return b, row })
		}
	}
	var key []byte
	held, byKey := w.backlog.hold(b, data), map[string]*outFile{}
	for row := range b.Rows {
		key = t.partitions.appendKey(key[:0], b, row)
		f := byKey[string(key)]
		if f == nil {
			dir, bad := t.partitions.dir(b, row)
			if bad != nil {
				w.backlog.release(held)
				if err := w.lane.Reject(connector.BadRowOf(b, row, bad.Column, bad.Err)); err != nil {
					return err
				}
				continue
			}
			f = w.fileOf(t, dir)
			byKey[string(key)] = f
		}
		f.addRow(held, row)
	}
	for _, f := range byKey {
		if f.waitingSize >= encodeSize && w.admit(t, f) {
			if err := f.encode(ctx); err != nil {
				return err
			}
		}
	}
	return nil
}

func (w *writer) fileOf(t *tableWriter, partition string) *outFile {
	f := t.files[partition]
	if f == nil {
		f = &outFile{store: w.store, table: t.output, open: t.open, reject: w.lane.Reject, backlog: &w.backlog, path: w.newPath(t), partition: partition}
		t.files[partition] = f
	}
	return f
}

func (w *writer) newPath(t *tableWriter) string {
	w.staged++
	return path.Join(w.staging(w.lane.Job.Life(), t.tmp), stagedName(w.lane, w.staged))
}

// admit reports whether a file may be begun before its end.
func (w *writer) admit(t *tableWriter, f *outFile) bool {
	if t.buffers() && len(w.buffering) < maxBuffering {
		w.buffering[f] = true
	}
	return !t.buffers() || w.buffering[f]
}

func (w *writer) memory() int {
	size := w.backlog.memory
	for f := range w.buffering {
		size += f.format.Buffered()
	}
	return size
}

// relieve keeps the lane within its memory: it empties a large backlog, and
// then ends the row groups of the fattest columnar files.
func (w *writer) relieve(ctx context.Context) error {
	if w.memory() <= w.maxMemory {
		return nil
	}
	if w.backlog.memory > w.maxMemory/4 {
		for _, t := range w.tables {
			if err := w.drain(ctx, t); err != nil {
				return err
			}
		}
	}
	fattest := func(a, b *outFile) int { return cmp.Compare(b.format.Buffered(), a.format.Buffered()) }
	for _, f := range slices.SortedFunc(maps.Keys(w.buffering), fattest) {
		if w.memory() <= w.maxMemory*3/4 {
			break
		}
		if err := f.format.Flush(); err != nil {
			return err
		}
	}
	return nil
}

// drain takes a table's rows out of the backlog.
func (w *writer) drain(ctx context.Context, t *tableWriter) error {
	var unbegun []*outFile
	for _, f := range t.files {
		switch {
		case f.waiting == nil:
		case t.buffers() && !w.buffering[f]:
			unbegun = append(unbegun, f)
		default:
			if err := f.encode(ctx); err != nil {
				return err
			}
		}
	}
	if unbegun == nil {
		return nil
	}
	spilled := w.newPath(t)
	t.spills = append(t.spills, spilled)
	return spillWaiting(ctx, unbegun, spilled)
}

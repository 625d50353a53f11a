package file

import (
	"context"
	"hash"

	"github.com/culvert-sync/culvert/internal/connectors/file/store"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	// encodeSize is how many bytes of rows are worth encoding and writing at once.
	encodeSize = 256 << 10
	// columnOverhead estimates what a builder costs for a column without values.
	columnOverhead = 384
)

// outFile is one file while it is staged. Rows that come a few at a time wait in
// columns, which is far cheaper than a format's writer for each small partition.
type outFile struct {
	store     store.Store
	table     *table.Table
	open      openFormat
	path      string
	partition string

	waiting *table.Builder // nil if no rows wait
	format  formatWriter   // nil until the file is begun, and once it has ended
	out     store.Output
	size    int64
	sum     hash.Hash32
	charged int // the memory that the lane has counted for it
}

func (f *outFile) addRow(b *table.Batch, row int) {
	if f.waiting == nil {
		f.waiting = table.NewBuilder(f.table)
	}
	f.waiting.AppendRow(b, row)
}

func (f *outFile) addBatch(ctx context.Context, b *table.Batch) error {
	if b.Size() < encodeSize/4 {
		for row := range b.Rows {
			f.addRow(b, row)
		}
		return nil
	}
	if err := f.encodeWaiting(ctx); err != nil {
		return err
	}
	return f.format.Write(b)
}

func (f *outFile) waitingSize() int {
	if f.waiting == nil {
		return 0
	}
	return f.waiting.Size() + f.waiting.Rows()
}

func (f *outFile) memory() int {
	size := 0
	if f.waiting != nil {
		size = f.waitingSize()*3/2 + columnOverhead*len(f.table.Columns) // slices grow ahead of their contents
	}
	if f.format != nil {
		size += f.format.Buffered()
	}
	return size
}

// encodeWaiting begins the file if need be, and hands it the rows that wait.
func (f *outFile) encodeWaiting(ctx context.Context) (err error) {
	if f.out == nil {
		if f.out, err = f.store.Create(ctx, f.path); err != nil {
			return err
		}
		f.sum = newChecksum()
		if f.format, err = f.open(f); err != nil {
			return err
		}
	}
	if f.waiting == nil {
		return nil
	}
	rows := f.waiting.Finish()
	f.waiting = nil
	return f.format.Write(rows)
}

// Write takes the format's bytes.
func (f *outFile) Write(p []byte) (int, error) {
	n, err := f.out.Write(p)
	f.size += int64(n)
	f.sum.Write(p[:n])
	return n, storeError(err)
}

// flush frees the file's memory.
func (f *outFile) flush(ctx context.Context) error {
	if err := f.encodeWaiting(ctx); err != nil {
		return err
	}
	return f.format.Flush()
}

// end writes the last of the file. It remains to finish f.out.
func (f *outFile) end(ctx context.Context) error {
	if err := f.encodeWaiting(ctx); err != nil {
		return err
	}
	format := f.format
	f.format = nil
	return format.Close()
}

func (f *outFile) abandon() error {
	if f.out == nil {
		return nil
	}
	return f.out.Close()
}

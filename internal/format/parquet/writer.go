package parquet

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"sync"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"github.com/culvert-sync/culvert/internal/table"
)

// Sizes of what is written.
const (
	// groupSize is the memory at which a row group ends. All of it is held, since
	// a file keeps the pages of each column together.
	groupSize = 20 << 20
	groupRows = 1 << 20
	pageSize  = 256 << 10 // before compression
	stepRows  = 2048      // rows shredded at once, so that their levels stay in the cache
)

// Options says how a file is written. The zero value is valid.
type Options struct {
	Codec Codec
	// Unit applies to all times and timestamps. If it is empty they get [Micros],
	// or [Nanos] in a column whose Scale is above 6.
	Unit Unit
	// TimestampsAsInt96 stores timestamp columns, though not timestamps nested in
	// other values, in the old type that some engines need. It holds nanoseconds.
	TimestampsAsInt96 bool
	// Int96Columns names, in any case, bytes columns whose values are 12 bytes to
	// store as INT96. It has no effect on columns of other types.
	Int96Columns []string
}

// Check reports whether t can be written with these options.
func Check(t *table.Table, opts Options) error {
	_, err := newLayout(t, opts)
	return err
}

// Writer writes one file. It is used by one goroutine. After an error the file
// is of no use, and every call returns that error.
type Writer struct {
	*layout
	out    output
	footer *metadata.FileMetaDataBuilder
	groups int
	rows   int // in the open group
	err    error
}

// output counts the bytes of a file.
type output struct {
	w    io.Writer
	size int64
}

func (o *output) write(data []byte) error {
	n, err := o.w.Write(data)
	o.size += int64(n)
	return err
}

// workspace is memory that is needed only during a call. Writers share it, as a
// job may have hundreds open.
type workspace struct {
	compressor
	slots   [maxSchemaDepth]slots // by depth in the shredder
	zeros   [stepRows]uint8
	rows    [stepRows]int32
	page    []byte
	indexes []uint32
}

var workspaces = sync.Pool{New: func() any { return new(workspace) }}

// NewWriter starts a file of t's rows. Writes to w are mostly whole pages.
func NewWriter(w io.Writer, t *table.Table, opts Options) (*Writer, error) {
	l, err := newLayout(t, opts)
	if err != nil {
		return nil, err
	}
	properties := pq.NewWriterProperties(pq.WithVersion(pq.V1_0), pq.WithCompression(l.codec), pq.WithCreatedBy("culvert"))
	writer := &Writer{layout: l, out: output{w: w}, footer: metadata.NewFileMetadataBuilder(l.schema, properties, nil)}
	if err := writer.out.write([]byte(magic)); err != nil {
		return nil, err
	}
	return writer, nil
}

// Write adds the rows of a batch, whatever their kinds, and keeps no part of it.
// It ends a row group by itself when about 20 MiB are buffered.
func (w *Writer) Write(b *table.Batch) error {
	return w.do(func(ws *workspace) error {
		step := int(min(1+int64(b.Rows)*pageSize/int64(1+b.Size()), stepRows))
		for from := 0; from < b.Rows; from += step {
			if err := w.writeRows(ws, b, from, min(step, b.Rows-from)); err != nil {
				return err
			}
			if w.rows >= groupRows || w.Buffered() >= groupSize {
				if err := w.endGroup(ws); err != nil {
					return err
				}
			}
		}
		return nil
	})
}

// Buffered returns the bytes of memory that Flush would free.
func (w *Writer) Buffered() int {
	size := 0
	for _, c := range w.chunks {
		size += c.memory()
	}
	return size
}

// Flush ends the row group, if it has rows.
func (w *Writer) Flush() error { return w.do(w.endGroup) }

// Close ends the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	w.err = errors.New("the Parquet file is already closed")
	meta, err := w.footer.Finish()
	if err != nil {
		return err
	}
	footer, err := meta.Serialize(context.Background())
	if err != nil {
		return err
	}
	return w.out.write(append(binary.LittleEndian.AppendUint32(footer, uint32(len(footer))), magic...))
}

func (w *Writer) do(work func(*workspace) error) error {
	if w.err == nil {
		ws := workspaces.Get().(*workspace)
		w.err = work(ws)
		workspaces.Put(ws)
	}
	return w.err
}

func (w *Writer) writeRows(ws *workspace, b *table.Batch, from, n int) error {
	rows := slots{defs: ws.zeros[:n], reps: ws.zeros[:n], cells: ws.rows[:n]}
	for i := range rows.cells {
		rows.cells[i] = int32(from + i)
	}
	for i, s := range w.columns {
		if err := s.shred(ws, b.Columns[i], rows, 0); err != nil {
			return fmt.Errorf("column %q: %w", b.Table.Columns[i].Name, err)
		}
	}
	w.rows += n
	return nil
}

func (w *Writer) endGroup(ws *workspace) error {
	if w.rows == 0 {
		return nil
	}
	group := w.footer.AppendRowGroup()
	group.SetNumRows(w.rows)
	for _, c := range w.chunks {
		if err := c.flush(ws, &w.out, group.NextColumnChunk()); err != nil {
			return err
		}
	}
	w.rows = 0
	w.groups++
	return group.Finish(0, int16(w.groups-1))
}

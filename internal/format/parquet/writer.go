package parquet

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/table"
)

// Sizes of what is written.
const (
	// A row group is all held, since a file keeps the pages of each column together. It ends
	// at a memory between these, which is the more the more open pages there are.
	smallestGroup, largestGroup = 12 << 20, 20 << 20
	groupRows                   = 1 << 20
	// The open pages of all columns share pagesSize, within these limits. All are before compression.
	pagesSize    = 3 << 20
	largestPage  = 128 << 10
	smallestPage = 16 << 10
	sliceSize    = 2 << 20 // of a batch, between looks at the memory
	stepRows     = 2048    // rows shredded at once, so that their levels stay in the cache
	writeSize    = 256 << 10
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
	w      io.Writer
	size   int64 // of the file so far
	footer footer
	rows   int // in the open group
	err    error
}

// output gathers pieces of a file into large writes, and counts them. A failure shows at Flush.
type output struct {
	*bufio.Writer
	size int64
}

func (o *output) write(pieces ...[]byte) {
	for _, piece := range pieces {
		n, _ := o.Write(piece)
		o.size += int64(n)
	}
}

// workspace is memory that is needed only during a call. Writers share it, as a
// job may have hundreds open.
type workspace struct {
	compressor
	slots        [maxSchemaDepth]slots // by depth in the shredder
	zeros        [stepRows]uint8
	numbers      []int32 // see cells
	header, page []byte
	indexes      []uint32
	buffer       *bufio.Writer
}

var workspaces = sync.Pool{New: func() any { return &workspace{buffer: bufio.NewWriterSize(nil, writeSize)} }}

// cells returns the numbers from from up to to, which must not be changed.
func (ws *workspace) cells(from, to int) []int32 {
	for n := len(ws.numbers); n < to; n++ {
		ws.numbers = append(ws.numbers, int32(n))
	}
	return ws.numbers[from:to]
}

// NewWriter starts a file of t's rows.
func NewWriter(w io.Writer, t *table.Table, opts Options) (*Writer, error) {
	l, err := newLayout(t, opts)
	if err != nil {
		return nil, err
	}
	return &Writer{layout: l, w: w}, nil
}

// Write adds the rows of a batch, whatever their kinds, and keeps no part of it.
// It ends a row group by itself when 12 to 20 MiB are buffered.
func (w *Writer) Write(b *table.Batch) error {
	return w.do(func(ws *workspace) error {
		step := rowsIn(sliceSize, b.Rows, b.Size())
		for from := 0; from < b.Rows; from += step {
			to := min(from+step, b.Rows)
			for i, s := range w.columns {
				if err := w.writeCells(ws, s, b.Columns[i], from, to); err != nil {
					return fmt.Errorf("column %q: %w", b.Table.Columns[i].Name, err)
				}
			}
			if w.rows += to - from; w.rows < groupRows && w.Buffered() < w.groupSize {
				continue
			}
			if err := w.endGroup(ws); err != nil {
				return err
			}
			if w.Buffered() > w.groupSize/2 { // it would leave the next one little room
				w.dropPages()
			}
		}
		return nil
	})
}

// rowsIn returns how many rows take about room bytes, if rows of them take size.
func rowsIn(room, rows, size int) int { return 1 + int(int64(rows)*int64(room)/int64(1+size)) }

func (w *Writer) writeCells(ws *workspace, s *shredder, a arrow.Array, from, to int) error {
	column := table.Batch{Columns: []arrow.Array{a}}
	step := min(rowsIn(w.pageSize/4, to-from, column.SizeOf(from, to)), stepRows)
	for ; from < to; from += step {
		n := min(step, to-from)
		if err := s.shred(ws, a, slots{defs: ws.zeros[:n], reps: ws.zeros[:n], cells: ws.cells(from, from+n)}, 0); err != nil {
			return err
		}
	}
	return nil
}

// Buffered returns the bytes of memory that Flush would free.
func (w *Writer) Buffered() int {
	size := w.shelf.memory()
	for _, c := range w.chunks {
		size += c.memory()
	}
	return size
}

// Flush ends the row group, if it has rows.
func (w *Writer) Flush() error {
	defer w.dropPages()
	return w.do(w.endGroup)
}

// dropPages frees the memory of the open pages, between row groups.
func (w *Writer) dropPages() {
	for _, c := range w.chunks {
		c.openPage = openPage{}
	}
}

// Close ends the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if err := w.Flush(); err != nil {
		return err
	}
	err := w.do(func(ws *workspace) error {
		return w.extend(ws, func(out *output) error { return w.footer.write(out, w.schema) })
	})
	if err == nil {
		w.err = errors.New("the Parquet file is already closed")
	}
	return err
}

func (w *Writer) do(work func(*workspace) error) error {
	if w.err == nil {
		ws := workspaces.Get().(*workspace)
		w.err = work(ws)
		workspaces.Put(ws)
	}
	return w.err
}

// extend has fill add to the file.
func (w *Writer) extend(ws *workspace, fill func(*output) error) error {
	out := &output{ws.buffer, w.size}
	out.Reset(w.w)
	defer out.Reset(nil)
	if out.size == 0 {
		out.write([]byte(magic))
	}
	if err := fill(out); err != nil {
		return err
	}
	w.size = out.size
	return out.Flush()
}

func (w *Writer) endGroup(ws *workspace) error {
	if w.rows == 0 {
		return nil
	}
	return w.extend(ws, func(out *output) error {
		start := out.size
		for _, c := range w.chunks {
			if err := c.flush(ws, out); err != nil {
				return err
			}
		}
		w.footer.addGroup(ws, w.chunks, w.rows, start)
		for _, c := range w.chunks {
			c.restart()
		}
		w.shelf.clear()
		w.rows = 0
		return nil
	})
}

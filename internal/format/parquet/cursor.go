package parquet

import (
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"

	"github.com/culvert-sync/culvert/internal/table"
)

// cursorSize is the number of slots decoded at once.
const cursorSize = 512

// cursor steps through the slots of a stored column. Each slot has two levels,
// and a value unless it stands for something null or empty.
type cursor struct {
	defs, reps [cursorSize]int16
	slot, end  int
	value      int // the next one
	maxDef     int16
	varies     bool // in the length of its values
	longest    int  // of those that are decoded, if it does

	pages  *pages
	decode func() (slots int64, values int, err error)
	put    putFunc
	text   func(value int) []byte // as it is stored, for one that put refuses
	err    error
}

func (f *File) openCursor(group int, leaf *field) (*cursor, error) {
	pages, err := f.openPages(group, leaf.column)
	if err != nil {
		return nil, err
	}
	c := &cursor{pages: pages, maxDef: leaf.at.def}
	// Nothing else joins the library's decoders to our pages. They do not use the pool.
	decoder := file.NewColumnReader(pages.column, pages, memory.DefaultAllocator, nil) //nolint:staticcheck // deprecated with no successor
	switch r := decoder.(type) {
	case *file.BooleanColumnChunkReader:
		c.put = putFixed(attach(c, r.ReadBatchInPage), (*table.ColumnBuilder).AppendBool)
	case *file.Int32ColumnChunkReader:
		c.put = putIntegers(attach(c, r.ReadBatchInPage), leaf)
	case *file.Int64ColumnChunkReader:
		c.put = putIntegers(attach(c, r.ReadBatchInPage), leaf)
	case *file.Float32ColumnChunkReader:
		c.put = putFixed(attach(c, r.ReadBatchInPage), (*table.ColumnBuilder).AppendFloat32)
	case *file.Float64ColumnChunkReader:
		c.put = putFixed(attach(c, r.ReadBatchInPage), (*table.ColumnBuilder).AppendFloat64)
	case *file.Int96ColumnChunkReader:
		values, put := attach[pq.Int96](c, r.ReadBatchInPage), binaryPutter(leaf)
		c.put = func(b *table.ColumnBuilder, i int) (int, error) { return int96Size, put(b, values[i][:]) }
	case *file.ByteArrayColumnChunkReader:
		c.put = putBinaries(attachBinaries(c, r.ReadBatchInPage), leaf)
	case *file.FixedLenByteArrayColumnChunkReader:
		c.put = putBinaries(attachBinaries(c, r.ReadBatchInPage), leaf)
	default:
		return nil, damaged("the column has an unknown physical type")
	}
	if leaf.typ.Kind == table.Null {
		c.put = func(b *table.ColumnBuilder, _ int) (int, error) { b.AppendNull(); return 1, nil }
	}
	return c, nil
}

// attach makes c decode with read, and returns where the values will be. Binary
// ones point into the page, so they last only until the next refill.
func attach[T any](c *cursor, read func(int64, []T, []int16, []int16) (int64, int, error)) []T {
	values := make([]T, cursorSize)
	c.decode = func() (int64, int, error) { return read(cursorSize, values, c.defs[:], c.reps[:]) }
	c.text = func(i int) []byte {
		if text, ok := any(values[i]).(pq.ByteArray); ok {
			return slices.Clone(text)
		}
		return fmt.Append(nil, values[i])
	}
	return values
}

func attachBinaries[T ~[]byte](c *cursor, read func(int64, []T, []int16, []int16) (int64, int, error)) []T {
	c.varies = true
	return attach(c, func(size int64, values []T, defs, reps []int16) (int64, int, error) {
		slots, n, err := read(size, values, defs, reps)
		longest := 0
		for _, v := range values[:n] {
			longest = max(longest, len(v))
		}
		c.longest = 4 + longest
		return slots, n, err
	})
}

// more reports whether the cursor is on a slot. If not, it has ended or has err.
func (c *cursor) more() bool { return c.slot < c.end || c.refill() }

func (c *cursor) refill() bool {
	if c.err != nil {
		return false
	}
	slots, values, err := c.decode()
	if err != nil {
		c.err = c.pages.explain(err)
		return false
	}
	for _, def := range c.defs[:slots] {
		if def == c.maxDef {
			values--
		}
	}
	if values != 0 {
		c.err = damaged("a page has too few values")
		return false
	}
	c.slot, c.end, c.value = 0, int(slots), 0
	return slots > 0
}

// missing explains why there is no slot where one is needed.
func (c *cursor) missing() error {
	if c.err != nil {
		return c.err
	}
	return damaged("the column ends before its row group does")
}

// skipRows passes over whole rows, each of which starts at repetition level 0.
func (c *cursor) skipRows(rows int64) error {
	for ; c.more(); c.slot++ {
		if c.reps[c.slot] == 0 {
			if rows == 0 {
				return nil
			}
			rows--
		}
		if c.defs[c.slot] == c.maxDef {
			c.value++
		}
	}
	return c.missing()
}

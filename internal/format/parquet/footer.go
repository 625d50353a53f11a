package parquet

import (
	"context"
	"encoding/binary"

	pq "github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"
	"github.com/apache/thrift/lib/go/thrift"
)

// footer gathers the end of a file. It encodes each row group at once: the library's
// structs for them take ten times the memory, which a long and wide file would feel.
// The ids of fields are those of parquet.thrift.
type footer struct {
	encoded [][]byte // for each row group
	rows    int64
}

// addGroup describes chunks that have just been written, one after another from start.
func (f *footer) addGroup(ws *workspace, chunks []*chunk, rows int, start int64) {
	r := record{data: ws.page[:0]}
	at, size := start, int64(0)
	r.list(1, thrift.COMPACT_STRUCT, len(chunks))
	for _, c := range chunks {
		r.item(func() {
			r.long(2, at)
			r.part(3, func() { c.describe(&r, at) })
		})
		at, size = at+int64(c.stored), size+int64(c.size)
	}
	r.long(2, size)
	r.long(3, int64(rows))
	r.long(5, start)
	r.long(6, at-start)
	r.data = append(r.data, thrift.STOP)
	ws.page = r.data
	f.encoded, f.rows = append(f.encoded, append([]byte(nil), ws.page...)), f.rows+int64(rows)
}

// describe appends the ColumnMetaData of a chunk that is stored at start.
func (c *chunk) describe(r *record, start int64) {
	type pageCount struct {
		kind     int32
		encoding pq.Encoding
		pages    int32
	}
	counts, encodings := make([]pageCount, 0, 3), []pq.Encoding{pq.Encodings.Plain, pq.Encodings.RLE}
	if c.indexed > 0 {
		counts = append(counts, pageCount{dictionaryPage, pq.Encodings.PlainDict, 1}, pageCount{dataPage, pq.Encodings.PlainDict, c.indexed})
		// Readers take this list without PLAIN to mean that the dictionary has every value.
		if encodings = append(encodings, pq.Encodings.PlainDict); c.plainPages == 0 {
			encodings = encodings[1:]
		}
	}
	if c.plainPages > 0 {
		counts = append(counts, pageCount{dataPage, pq.Encodings.Plain, c.plainPages})
	}
	r.int(1, int32(c.physical))
	r.list(2, thrift.COMPACT_I32, len(encodings))
	for _, e := range encodings {
		r.data = binary.AppendVarint(r.data, int64(e))
	}
	r.list(3, thrift.COMPACT_BINARY, len(c.path))
	for _, name := range c.path {
		r.data = appendSized(r.data, name)
	}
	r.int(4, int32(c.codec))
	r.long(5, int64(c.slots))
	r.long(6, int64(c.size))
	r.long(7, int64(c.stored))
	r.long(9, start+int64(c.dictionaryPage))
	if c.indexed > 0 {
		r.long(11, start)
	}
	r.part(12, func() { c.bounds.describe(r, c.form, c.nulls) })
	r.list(13, thrift.COMPACT_STRUCT, len(counts))
	for _, count := range counts {
		r.item(func() {
			r.int(1, count.kind)
			r.int(2, int32(count.encoding))
			r.int(3, count.pages)
		})
	}
}

// describe appends the Statistics of a chunk.
func (b *bounds) describe(r *record, f form, nulls int) {
	known := b.set && !b.unordered && max(len(b.least), len(b.greatest)) <= maxBound
	// The older pair of fields is right only for numbers.
	if known && f.physical != pq.Types.ByteArray && f.physical != pq.Types.FixedLenByteArray {
		r.bytes(1, b.greatest)
		r.bytes(2, b.least)
	}
	r.long(3, int64(nulls))
	if known {
		r.bytes(5, b.greatest)
		r.bytes(6, b.least)
	}
}

// write ends a file with its FileMetaData.
func (f *footer) write(out *output, s *schema.Schema) error {
	ctx, elements, encoded := context.Background(), schema.ToThrift(s.Root()), thrift.NewTMemoryBuffer()
	protocol := compact(encoded)
	for _, e := range elements {
		if err := e.Write(ctx, protocol); err != nil {
			return err
		}
	}
	var r record
	r.int(1, 1) // the version
	r.list(2, thrift.COMPACT_STRUCT, len(elements))
	r.data = append(r.data, encoded.Bytes()...)
	r.long(3, f.rows)
	r.list(4, thrift.COMPACT_STRUCT, len(f.encoded))
	start := out.size
	out.write(r.data)
	out.write(f.encoded...)

	r.data = r.data[:0]
	r.bytes(6, []byte("culvert"))
	r.list(7, thrift.COMPACT_STRUCT, s.NumColumns())
	for range s.NumColumns() {
		r.item(func() { r.part(1, func() {}) }) // each sorts as its type does
	}
	out.write(append(r.data, thrift.STOP))
	out.write(append(binary.LittleEndian.AppendUint32(nil, uint32(out.size-start)), magic...))
	return nil
}

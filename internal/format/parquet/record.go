package parquet

import (
	"encoding/binary"

	"github.com/apache/thrift/lib/go/thrift"
)

// record encodes the fields of a Thrift struct, in the order of their ids. In the
// compact protocol, a field starts with the step from the last id and its type.
type record struct {
	data []byte
	last byte
}

func (r *record) field(id, typ byte) { r.data, r.last = append(r.data, (id-r.last)<<4|typ), id }

func (r *record) int(id byte, v int32) {
	r.field(id, thrift.COMPACT_I32)
	r.data = binary.AppendVarint(r.data, int64(v))
}

func (r *record) long(id byte, v int64) {
	r.field(id, thrift.COMPACT_I64)
	r.data = binary.AppendVarint(r.data, v)
}

func (r *record) bytes(id byte, v []byte) {
	r.field(id, thrift.COMPACT_BINARY)
	r.data = appendSized(r.data, v)
}

// list begins a field of n items, which the caller appends.
func (r *record) list(id, typ byte, n int) {
	const long = 15
	r.field(id, thrift.COMPACT_LIST)
	if r.data = append(r.data, byte(min(n, long))<<4|typ); n >= long {
		r.data = binary.AppendUvarint(r.data, uint64(n))
	}
}

// part appends a field that is a struct, whose own fields fill appends.
func (r *record) part(id byte, fill func()) {
	r.field(id, thrift.COMPACT_STRUCT)
	r.item(fill)
}

// item appends a struct in a list.
func (r *record) item(fill func()) {
	outer := r.last
	r.last = 0
	fill()
	r.data, r.last = append(r.data, thrift.STOP), outer
}

func appendSized[T string | []byte](dst []byte, v T) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(v))), v...)
}

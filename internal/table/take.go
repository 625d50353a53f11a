package table

import (
	"encoding/binary"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Take returns a copy of the given rows, in that order. A row may come twice.
func (b *Batch) Take(rows []int32) *Batch {
	out := &Batch{Table: b.Table, Rows: len(rows), Columns: make([]arrow.Array, len(b.Columns)), Kinds: pick(b.Kinds, rows)}
	for i, c := range b.Columns {
		out.Columns[i] = Take(b.Table.Columns[i].Type, c, rows)
	}
	for _, marks := range b.Unchanged {
		out.Unchanged = append(out.Unchanged, pick(marks, rows))
	}
	out.Meta = b.Meta.mapped(func(key MetaKey, c arrow.Array) arrow.Array { return Take(key.Type(), c, rows) })
	return out
}

func pick[T any](values []T, rows []int32) []T {
	if values == nil {
		return nil
	}
	out := make([]T, len(rows))
	for i, row := range rows {
		out[i] = values[row]
	}
	return out
}

// Take returns a copy of the given cells of a column of type t.
func Take(t Type, a arrow.Array, rows []int32) arrow.Array {
	if a.NullN() == a.Len() {
		return Nulls(t, len(rows))
	}
	b := NewColumnBuilder(t)
	switch {
	case t.Kind == String:
		b.takeStrings(a.(*array.String), rows)
	case b.offsets == nil && b.children == nil && t.Kind != Boolean:
		b.takeFixed(a.Data().Buffers()[1].Bytes()[a.Data().Offset()*b.width:], rows)
	default:
		for _, row := range rows {
			b.AppendFrom(a, int(row))
		}
		return b.FinishLast()
	}
	if b.rows = len(rows); a.NullN() > 0 {
		for i, row := range rows {
			if a.IsNull(int(row)) {
				b.nulls = append(b.nulls, int32(i))
			}
		}
	}
	return b.FinishLast()
}

func (b *ColumnBuilder) takeStrings(a *array.String, rows []int32) {
	offsets := a.ValueOffsets()
	b.offsets = make([]int32, len(rows)+1)
	for i, row := range rows {
		b.offsets[i+1] = b.offsets[i] + offsets[row+1] - offsets[row]
	}
	b.data = make([]byte, b.offsets[len(rows)])
	for i, row := range rows {
		copy(b.data[b.offsets[i]:], a.Value(int(row)))
	}
}

func (b *ColumnBuilder) takeFixed(from []byte, rows []int32) {
	width := b.width
	b.data = make([]byte, len(rows)*width, (len(rows)*width+15)&^15)
	switch width {
	case 4:
		for i, row := range rows {
			binary.NativeEndian.PutUint32(b.data[i*4:], binary.NativeEndian.Uint32(from[int(row)*4:]))
		}
	case 8:
		for i, row := range rows {
			binary.NativeEndian.PutUint64(b.data[i*8:], binary.NativeEndian.Uint64(from[int(row)*8:]))
		}
	default:
		for i, row := range rows {
			copy(b.data[i*width:(i+1)*width], from[int(row)*width:])
		}
	}
}

// Arrange returns a batch of inserts into t whose column i is from[places[i]], or
// null where that place is negative.
func Arrange(t *Table, rows int, from []arrow.Array, places []int) *Batch {
	b := &Batch{Table: t, Rows: rows, Columns: make([]arrow.Array, len(places))}
	for i, place := range places {
		if place < 0 {
			b.Columns[i] = Nulls(t.Columns[i].Type, rows)
		} else {
			b.Columns[i] = from[place]
		}
	}
	return b
}

// zeros is never written. It backs the buffers of null columns, which so cost no memory.
var zeros [1 << 17]uint64

// Nulls returns a column of n nulls of type t.
func Nulls(t Type, n int) arrow.Array {
	b, shared := NewColumnBuilder(t), arrow.Uint64Traits.CastToBytes(zeros[:])
	size := max(4, b.width) * (n + 1)
	if b.children != nil || t.Kind == Null || size > len(shared) {
		for range n {
			b.AppendNull()
		}
		return b.FinishLast()
	}
	buffers := []*memory.Buffer{memory.NewBufferBytes(shared[:(n+7)/8]), memory.NewBufferBytes(shared[:size])}
	if b.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(shared[:0]))
	}
	return array.MakeFromData(array.NewData(b.arrow, n, buffers, nil, n, 0))
}

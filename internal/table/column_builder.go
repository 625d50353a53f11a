package table

import (
	"encoding/binary"
	"math"
	"math/big"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/decimal256"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// ColumnBuilder appends values straight into the buffers of an Arrow array.
// Unlike Arrow's own builders, its appends inline, cost nothing for validity,
// and can be taken back. The caller must use the append that matches the type.
type ColumnBuilder struct {
	data     []byte  // fixed-width values, or the bytes of strings
	offsets  []int32 // for strings, bytes, arrays and maps: one more than rows
	nulls    []int32 // the null rows, ascending
	rows     int
	width    int
	children []*ColumnBuilder
	typ      Type
	arrow    arrow.DataType
}

// NewColumnBuilder returns an empty builder for values of type t.
func NewColumnBuilder(t Type) *ColumnBuilder {
	b := &ColumnBuilder{typ: t, arrow: t.Arrow()}
	b.width = widthOf(b.arrow)
	switch t.Kind {
	case String, Bytes:
		b.offsets = []int32{0}
	case Array:
		b.offsets = []int32{0}
		b.children = []*ColumnBuilder{NewColumnBuilder(*t.Elem)}
	case Map:
		b.offsets = []int32{0}
		b.children = []*ColumnBuilder{NewColumnBuilder(*t.Key), NewColumnBuilder(*t.Elem)}
	case Row:
		for _, f := range t.Fields {
			b.children = append(b.children, NewColumnBuilder(f.Type))
		}
	}
	return b
}

// Type returns the type of the values.
func (b *ColumnBuilder) Type() Type { return b.typ }

// Len returns the number of values appended.
func (b *ColumnBuilder) Len() int { return b.rows }

// Grow makes room for n more values, though not for the bytes of strings.
func (b *ColumnBuilder) Grow(n int) {
	b.data = slices.Grow(b.data, (n*b.width+15)&^15)
	if b.offsets != nil {
		b.offsets = slices.Grow(b.offsets, n)
	}
}

// AppendBool appends to a [Boolean] column.
func (b *ColumnBuilder) AppendBool(v bool) {
	var bit int8
	if v {
		bit = 1
	}
	b.AppendInt8(bit)
}

// AppendInt8 appends to a [TinyInt] column.
func (b *ColumnBuilder) AppendInt8(v int8) {
	b.data = append(b.data, byte(v))
	b.rows++
}

// AppendInt16 appends to a [SmallInt] column.
func (b *ColumnBuilder) AppendInt16(v int16) {
	b.data = binary.NativeEndian.AppendUint16(b.data, uint16(v))
	b.rows++
}

// AppendInt32 appends to an [Int] or [Date] column.
func (b *ColumnBuilder) AppendInt32(v int32) {
	b.data = binary.NativeEndian.AppendUint32(b.data, uint32(v))
	b.rows++
}

// AppendInt64 appends to a [BigInt] or [Time] column.
func (b *ColumnBuilder) AppendInt64(v int64) {
	b.data = binary.NativeEndian.AppendUint64(b.data, uint64(v))
	b.rows++
}

// AppendFloat32 appends to a [Float] column.
func (b *ColumnBuilder) AppendFloat32(v float32) { b.AppendInt32(int32(math.Float32bits(v))) }

// AppendFloat64 appends to a [Double] column.
func (b *ColumnBuilder) AppendFloat64(v float64) { b.AppendInt64(int64(math.Float64bits(v))) }

// AppendDecimal128 appends an unscaled value to a [Decimal] column that is not wide.
func (b *ColumnBuilder) AppendDecimal128(v decimal128.Num) {
	b.data = binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(b.data, v.LowBits()), uint64(v.HighBits()))
	b.rows++
}

// AppendUnscaled appends to a [Decimal] column of either width. The value must
// fit the column's precision.
func (b *ColumnBuilder) AppendUnscaled(v *big.Int) {
	if !b.typ.Wide() {
		b.AppendDecimal128(decimal128.FromBigInt(v))
		return
	}
	for _, word := range decimal256.FromBigInt(v).Array() {
		b.data = binary.NativeEndian.AppendUint64(b.data, word)
	}
	b.rows++
}

// AppendDateTime appends to a [Timestamp] or [TimestampTZ] column.
func (b *ColumnBuilder) AppendDateTime(v DateTime) {
	data := binary.NativeEndian.AppendUint64(b.data, uint64(v.Seconds))
	data = binary.NativeEndian.AppendUint32(data, uint32(v.Nanos))
	b.data = binary.NativeEndian.AppendUint32(data, uint32(v.Offset))
	b.rows++
}

// AppendBytes copies v into a [String] or [Bytes] column.
func (b *ColumnBuilder) AppendBytes(v []byte) {
	b.data = append(b.data, v...)
	b.offsets = append(b.offsets, int32(len(b.data)))
	b.rows++
}

// AppendString copies v into a [String] or [Bytes] column.
func (b *ColumnBuilder) AppendString(v string) {
	b.data = append(b.data, v...)
	b.offsets = append(b.offsets, int32(len(b.data)))
	b.rows++
}

// Child returns the builder of a part of a nested value: the items of an array
// (0), the keys and values of a map (0 and 1), or a field of a row.
func (b *ColumnBuilder) Child(i int) *ColumnBuilder { return b.children[i] }

// EndNested ends the array, map or row whose parts were appended to the children.
func (b *ColumnBuilder) EndNested() {
	if b.offsets != nil {
		b.offsets = append(b.offsets, int32(b.children[0].rows))
	}
	b.rows++
}

// AppendNull appends a null to a column of any type.
func (b *ColumnBuilder) AppendNull() {
	b.nulls = append(b.nulls, int32(b.rows))
	switch {
	case b.offsets != nil:
		b.offsets = append(b.offsets, b.offsets[b.rows])
	case b.children != nil:
		for _, c := range b.children {
			c.AppendNull()
		}
	default:
		b.data = append(b.data, make([]byte, b.width)...)
	}
	b.rows++
}

// AppendFrom copies cell i of an array of the same type.
func (b *ColumnBuilder) AppendFrom(a arrow.Array, i int) {
	if IsNull(a, i) {
		b.AppendNull()
		return
	}
	switch a := a.(type) {
	case *array.String:
		b.AppendString(a.Value(i))
	case *array.Binary:
		b.AppendBytes(a.Value(i))
	case *array.Boolean:
		b.AppendBool(a.Value(i))
	case *array.Map:
		b.appendItems(a, i, a.Keys(), a.Items())
	case *array.List:
		b.appendItems(a, i, a.ListValues())
	case *array.Struct:
		for f, c := range b.children {
			c.AppendFrom(a.Field(f), i)
		}
		b.EndNested()
	default:
		at := (a.Data().Offset() + i) * b.width
		b.data = append(b.data, a.Data().Buffers()[1].Bytes()[at:at+b.width]...)
		b.rows++
	}
}

func (b *ColumnBuilder) appendItems(a array.ListLike, i int, parts ...arrow.Array) {
	from, to := a.ValueOffsets(i)
	for p, part := range parts {
		for item := int(from); item < int(to); item++ {
			b.children[p].AppendFrom(part, item)
		}
	}
	b.EndNested()
}

// Truncate keeps the first n values and takes back the rest, along with the
// parts of a nested value that was not ended.
func (b *ColumnBuilder) Truncate(n int) {
	b.rows = n
	for len(b.nulls) > 0 && int(b.nulls[len(b.nulls)-1]) >= n {
		b.nulls = b.nulls[:len(b.nulls)-1]
	}
	end := n
	if b.offsets != nil {
		b.offsets = b.offsets[:n+1]
		end = int(b.offsets[n])
	}
	for _, c := range b.children {
		c.Truncate(end)
	}
	if b.children == nil && b.offsets != nil {
		b.data = b.data[:end]
	} else {
		b.data = b.data[:end*b.width]
	}
}

// Size returns the bytes of the values appended.
func (b *ColumnBuilder) Size() int {
	size := len(b.data) + 4*len(b.offsets)
	for _, c := range b.children {
		size += c.Size()
	}
	return size
}

// Finish hands the buffers to a new array and leaves the builder empty.
func (b *ColumnBuilder) Finish() arrow.Array { return array.MakeFromData(b.finish(roomFor)) }

// FinishLast is [ColumnBuilder.Finish] for a builder that is not used again, and
// so needs no room for a next batch.
func (b *ColumnBuilder) FinishLast() arrow.Array {
	return array.MakeFromData(b.finish(func(int) int { return 16 }))
}

func (b *ColumnBuilder) finish(roomFor func(last int) int) arrow.ArrayData {
	buffers := []*memory.Buffer{b.validity()}
	if b.offsets != nil {
		buffers = append(buffers, memory.NewBufferBytes(arrow.Int32Traits.CastToBytes(b.offsets)))
		b.offsets = make([]int32, 1, roomFor(len(b.offsets)))
	}
	var children []arrow.ArrayData
	for _, c := range b.children {
		children = append(children, c.finish(roomFor))
	}
	switch b.typ.Kind {
	case Null, Array, Row:
	case Map:
		entry := b.arrow.(*arrow.MapType).Elem()
		children = []arrow.ArrayData{array.NewData(entry, children[0].Len(), []*memory.Buffer{nil}, children, 0, 0)}
	case Boolean:
		bits := make([]byte, (b.rows+7)/8)
		b.data = padded(b.data, 8*len(bits))
		for i := range bits {
			const gather = 0x0102040810204080 // moves the low bits of all bytes into the top byte
			bits[i] = byte(binary.LittleEndian.Uint64(b.data[8*i:]) * gather >> 56)
		}
		buffers = append(buffers, memory.NewBufferBytes(bits))
		b.data = b.data[:0]
	default:
		if b.rows == 0 {
			b.data = nil // Arrow would point at a first value, though there may be no room for one
		}
		buffers = append(buffers, memory.NewBufferBytes(b.data))
		b.data = make([]byte, 0, roomFor(len(b.data)))
	}
	data := array.NewData(b.arrow, b.rows, buffers, children, len(b.nulls), 0)
	b.rows, b.nulls = 0, b.nulls[:0]
	return data
}

func (b *ColumnBuilder) validity() *memory.Buffer {
	if len(b.nulls) == 0 || b.typ.Kind == Null {
		return nil
	}
	bits := make([]byte, (b.rows+63)/64*8)
	for at, nulls := 0, b.nulls; at < b.rows; at += 64 {
		word, end := uint64(math.MaxUint64)>>max(0, at+64-b.rows), int32(at+64)
		for ; len(nulls) > 0 && nulls[0] < end; nulls = nulls[1:] {
			word &^= 1 << (nulls[0] & 63)
		}
		binary.LittleEndian.PutUint64(bits[at/8:], word)
	}
	return memory.NewBufferBytes(bits[:(b.rows+7)/8])
}

// roomFor sizes a buffer from the one before it, since batches of one stream
// are much alike. A multiple of 16 keeps it aligned for every type.
func roomFor(last int) int { return (last + last/16 + 16) &^ 15 }

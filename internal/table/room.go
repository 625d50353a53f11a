package table

import (
	"slices"
	"unsafe"
)

// Room returns the place of the next n values of a column whose values are as wide as T.
// Writing there and then calling [ColumnBuilder.Keep] is faster than appending each.
func Room[T any](b *ColumnBuilder, n int) []T {
	b.Grow(n)
	room := b.data[len(b.data) : len(b.data)+n*int(unsafe.Sizeof(*new(T)))]
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(room))), n)
}

// Keep appends the first n values of the [Room].
func (b *ColumnBuilder) Keep(n int) {
	b.data = b.data[:len(b.data)+n*b.width]
	b.rows += n
}

// TextRoom is [Room] for a [String] or [Bytes] column. The next values are to be
// appended to text, and ends is the place for the length of text after each.
func (b *ColumnBuilder) TextRoom(n int) (text []byte, ends []int32) {
	b.offsets = slices.Grow(b.offsets, n)
	return b.data, b.offsets[len(b.offsets) : len(b.offsets)+n]
}

// KeepText appends the first n values of the [ColumnBuilder.TextRoom].
func (b *ColumnBuilder) KeepText(text []byte, n int) {
	b.data, b.offsets = text, b.offsets[:len(b.offsets)+n]
	b.rows += n
}

// MarkNull makes value i of the room null. It must be zero or empty, come after
// those already marked, and be kept.
func (b *ColumnBuilder) MarkNull(i int) { b.nulls = append(b.nulls, int32(b.rows+i)) }

// MarkNulls is [ColumnBuilder.MarkNull] for each of rows.
func (b *ColumnBuilder) MarkNulls(rows []int32) {
	first, known := int32(b.rows), len(b.nulls)
	b.nulls = slices.Grow(b.nulls, len(rows))[:known+len(rows)]
	added := b.nulls[known:]
	for i, row := range rows {
		added[i] = first + row
	}
}

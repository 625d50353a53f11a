package table

import (
	"math"
	"math/big"
	"time"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// DateTime is a timestamp. No int64 covers the years 1 to 9999 to the
// nanosecond, and Arrow's own timestamp has no offset per value, so this is
// stored as 16 fixed bytes.
type DateTime struct {
	// Seconds counts from 1970-01-01: to the instant for [TimestampTZ], and to
	// the wall-clock reading, as though it were UTC, for [Timestamp].
	Seconds int64
	Nanos   int32 // 0 to 999,999,999
	Offset  int32 // seconds east of UTC; 0 for [Timestamp]
}

// The values that stand for "infinity" in a [Date] column and in the Seconds of
// a [DateTime]. Their negations stand for "-infinity".
const (
	InfiniteDays    = math.MaxInt32
	InfiniteSeconds = math.MaxInt64
)

const dateTimeSize = int(unsafe.Sizeof(DateTime{}))

// DateTimeOf returns t with its offset. For a zone-less value, pass a time in UTC.
func DateTimeOf(t time.Time) DateTime {
	_, offset := t.Zone()
	return DateTime{Seconds: t.Unix(), Nanos: int32(t.Nanosecond()), Offset: int32(offset)}
}

// Infinite reports whether d stands for "infinity" or "-infinity".
func (d DateTime) Infinite() bool {
	return d.Seconds == InfiniteSeconds || d.Seconds == -InfiniteSeconds
}

// Time returns d at its own offset.
func (d DateTime) Time() time.Time {
	t := time.Unix(d.Seconds, int64(d.Nanos))
	if d.Offset == 0 {
		return t.UTC()
	}
	return t.In(time.FixedZone("", int(d.Offset)))
}

// DateTimes returns the values of a timestamp column without copying them.
func DateTimes(a arrow.Array) []DateTime {
	if a.Len() == 0 {
		return nil
	}
	data := a.Data()
	raw := data.Buffers()[1].Bytes()[data.Offset()*dateTimeSize:]
	return unsafe.Slice((*DateTime)(unsafe.Pointer(&raw[0])), a.Len())
}

// Unscaled returns cell i of a decimal column of either width, times ten to the
// power of its scale. It allocates, so hot paths read *array.Decimal128 directly.
func Unscaled(a arrow.Array, i int) *big.Int {
	if wide, ok := a.(*array.Decimal256); ok {
		return wide.Value(i).BigInt()
	}
	return a.(*array.Decimal128).Value(i).BigInt()
}

// IsNull reports whether cell i is null, also in a column of the [Null] kind.
func IsNull(a arrow.Array, i int) bool {
	return a.NullN() == a.Len() || a.IsNull(i)
}

// sizeOf estimates the bytes that cells from to to of a occupy.
func sizeOf(a arrow.Array, from, to int) int {
	if from == to {
		return 0
	}
	offsets := 4 * (to - from)
	switch a := a.(type) {
	case *array.String:
		return offsets + a.ValueOffset(to-1) + len(a.Value(to-1)) - a.ValueOffset(from)
	case *array.Binary:
		return offsets + a.ValueOffset(to-1) + len(a.Value(to-1)) - a.ValueOffset(from)
	case array.ListLike:
		first, _ := a.ValueOffsets(from)
		_, last := a.ValueOffsets(to - 1)
		return offsets + sizeOf(a.ListValues(), int(first), int(last))
	case *array.Struct:
		size := 0
		for i := range a.NumField() {
			size += sizeOf(a.Field(i), from, to)
		}
		return size
	}
	return max(1, widthOf(a.DataType())) * (to - from)
}

// widthOf returns the bytes that a builder keeps for one value of a fixed-width
// type, and 0 for other types.
func widthOf(t arrow.DataType) int {
	if fixed, ok := t.(arrow.FixedWidthDataType); ok {
		return (fixed.BitWidth() + 7) / 8
	}
	return 0
}

// Part returns a part of a nested array, as [ColumnBuilder.Child] counts them.
func Part(a arrow.Array, n int) arrow.Array {
	switch a := a.(type) {
	case *array.Map:
		if n == 0 {
			return a.Keys()
		}
		return a.Items()
	case *array.List:
		return a.ListValues()
	}
	return a.(*array.Struct).Field(n)
}

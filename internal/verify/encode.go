package verify

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
)

// Every encoded value starts with one of these. No encoding is a prefix of
// another of its type, and their bytes sort as the values do.
const (
	endTag byte = iota // of an array or a map
	nullTag
	valueTag
	foreignTag // the text of a value that the compared type cannot hold
)

// appendCell appends bytes that only equal values share.
func appendCell(dst []byte, a arrow.Array, i int) []byte {
	if table.IsNull(a, i) {
		return append(dst, nullTag)
	}
	dst = append(dst, valueTag)
	switch a := a.(type) {
	case *array.String:
		return appendText(dst, a.Value(i))
	case *array.Binary:
		return appendText(dst, a.ValueString(i))
	case *array.Boolean:
		if a.Value(i) {
			return append(dst, 1)
		}
		return append(dst, 0)
	case *array.Int8:
		return appendInt32(dst, int32(a.Value(i)))
	case *array.Int16:
		return appendInt32(dst, int32(a.Value(i)))
	case *array.Int32:
		return appendInt32(dst, a.Value(i))
	case *array.Date32:
		return appendInt32(dst, int32(a.Value(i)))
	case *array.Int64:
		return appendInt64(dst, a.Value(i))
	case *array.Time64:
		return appendInt64(dst, int64(a.Value(i)))
	case *array.Float32:
		return appendFloat(dst, float64(a.Value(i)))
	case *array.Float64:
		return appendFloat(dst, a.Value(i))
	case *array.Decimal128:
		return binary.BigEndian.AppendUint64(appendInt64(dst, a.Value(i).HighBits()), a.Value(i).LowBits())
	case *array.Decimal256:
		words := a.Value(i).Array()
		dst = appendInt64(dst, int64(words[3]))
		for _, word := range slices.Backward(words[:3]) {
			dst = binary.BigEndian.AppendUint64(dst, word)
		}
		return dst
	case *array.FixedSizeBinary:
		v := table.DateTimes(a)[i] // without its offset, which few targets keep
		return appendInt32(appendInt64(dst, v.Seconds), v.Nanos)
	}
	return appendNested(dst, a, i)
}

func appendNested(dst []byte, a arrow.Array, i int) []byte {
	switch a := a.(type) {
	case *array.Struct:
		for f := range a.NumField() {
			dst = appendCell(dst, a.Field(f), i)
		}
	case *array.List:
		for item, end := a.ValueOffsets(i); item < end; item++ {
			dst = appendCell(dst, a.ListValues(), int(item))
		}
	case *array.Map:
		var entries [][]byte
		for entry, end := a.ValueOffsets(i); entry < end; entry++ {
			entries = append(entries, appendCell(appendCell(nil, a.Keys(), int(entry)), a.Items(), int(entry)))
		}
		slices.SortFunc(entries, bytes.Compare)
		dst = append(dst, bytes.Join(entries, nil)...)
	}
	return append(dst, endTag)
}

func appendInt32(dst []byte, v int32) []byte {
	return binary.BigEndian.AppendUint32(dst, uint32(v)^1<<31)
}

func appendInt64(dst []byte, v int64) []byte {
	return binary.BigEndian.AppendUint64(dst, uint64(v)^1<<63)
}

// appendFloat takes all NaNs as one, and the two zeros as one.
func appendFloat(dst []byte, v float64) []byte {
	if math.IsNaN(v) {
		v = math.NaN()
	}
	size := int64(math.Float64bits(math.Abs(v)))
	if v < 0 {
		size = -size
	}
	return appendInt64(dst, size)
}

// appendText ends text with two zeros, and follows each zero inside it with 0xff.
func appendText(dst []byte, text string) []byte {
	for {
		at := strings.IndexByte(text, 0)
		if at < 0 {
			return append(append(dst, text...), 0, 0)
		}
		dst, text = append(append(dst, text[:at]...), 0, 0xff), text[at+1:]
	}
}

package scalar

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
)

// AppendText appends cell i in the form that SeaTunnel gives a value when it
// becomes a string: 1.0E7, 2025-03-01T09:05, null. Arrays, rows and bytes are
// written as [a, b], and maps as {k=v}. Nothing is quoted or escaped.
func AppendText(dst []byte, t table.Type, a arrow.Array, i int) []byte {
	if table.IsNull(a, i) {
		return append(dst, "null"...)
	}
	switch t.Kind {
	case table.Decimal:
		return appendDecimal(dst, a, i, t.Scale, javaDecimal)
	case table.Date:
		return dateFormatter(nil)(dst, a, i)
	case table.Time:
		nanos := int64(a.(*array.Time64).Value(i))
		if nanos < 0 || nanos >= nanosPerDay {
			return appendSpan(dst, nanos)
		}
		r := readingOfTime(nanos)
		return r.appendShortClock(dst)
	case table.Timestamp, table.TimestampTZ:
		v := table.DateTimes(a)[i]
		if v.Infinite() {
			return appendInfinity(dst, v.Seconds < 0)
		}
		r := readingOfDateTime(v)
		if dst = r.appendShortClock(append(r.appendDate(dst), 'T')); t.Kind == table.TimestampTZ {
			dst = r.appendISOOffset(dst)
		}
		return dst
	case table.Bytes:
		value := a.(*array.Binary).Value(i)
		return appendList(dst, "[]", len(value), func(dst []byte, n int) []byte {
			return strconv.AppendInt(dst, int64(int8(value[n])), 10)
		})
	case table.Array:
		list := a.(*array.List)
		from, to := list.ValueOffsets(i)
		return appendList(dst, "[]", int(to-from), func(dst []byte, n int) []byte {
			return AppendText(dst, *t.Elem, list.ListValues(), int(from)+n)
		})
	case table.Map:
		entries := a.(*array.Map)
		from, to := entries.ValueOffsets(i)
		return appendList(dst, "{}", int(to-from), func(dst []byte, n int) []byte {
			dst = AppendText(dst, *t.Key, entries.Keys(), int(from)+n)
			return AppendText(append(dst, '='), *t.Elem, entries.Items(), int(from)+n)
		})
	case table.Row:
		return appendList(dst, "[]", len(t.Fields), func(dst []byte, n int) []byte {
			return AppendText(dst, t.Fields[n].Type, a.(*array.Struct).Field(n), i)
		})
	}
	return plainFormatters[t.Kind](dst, a, i)
}

func appendList(dst []byte, brackets string, count int, item func(dst []byte, n int) []byte) []byte {
	dst = append(dst, brackets[0])
	for n := range count {
		if n > 0 {
			dst = append(dst, ", "...)
		}
		dst = item(dst, n)
	}
	return append(dst, brackets[1])
}

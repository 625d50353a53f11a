package scalar

import (
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/table"
)

// Formatter appends the text of cell i, which must not be null.
type Formatter func(dst []byte, a arrow.Array, i int) []byte

// Style holds what formats do differently when they write a value.
//
// Without a pattern, dates and times are ISO 8601 with whatever fraction of a
// second they have. A timestamp_tz follows the pattern only if that has an offset.
type Style struct {
	Formats
	T         bool // a timestamp has T between date and time, not a space
	SQL       bool // a timestamp_tz has that space too, and +00:00 for Z
	TrimZeros bool // a decimal's fraction has no trailing zeros
}

// NewFormatter returns the formatter of a type that is not nested. Strings and
// bytes are written as they are.
func NewFormatter(t table.Type, style Style) Formatter {
	switch t.Kind {
	case table.Decimal:
		scale, layout := t.Scale, plainDecimal
		if style.TrimZeros {
			layout = trimmedDecimal
		}
		return func(dst []byte, a arrow.Array, i int) []byte { return appendDecimal(dst, a, i, scale, layout) }
	case table.Date:
		return dateFormatter(style.Date)
	case table.Time:
		return timeFormatter(style.Time)
	case table.Timestamp, table.TimestampTZ:
		return timestampFormatter(t.Kind == table.TimestampTZ, style)
	}
	return plainFormatters[t.Kind]
}

// plainFormatters has the kinds that every style writes alike.
var plainFormatters = [...]Formatter{
	table.Null: func(dst []byte, _ arrow.Array, _ int) []byte { return dst },
	table.String: func(dst []byte, a arrow.Array, i int) []byte {
		return append(dst, a.(*array.String).Value(i)...)
	},
	table.Bytes: func(dst []byte, a arrow.Array, i int) []byte {
		return append(dst, a.(*array.Binary).Value(i)...)
	},
	table.Boolean: func(dst []byte, a arrow.Array, i int) []byte {
		return strconv.AppendBool(dst, a.(*array.Boolean).Value(i))
	},
	table.TinyInt: func(dst []byte, a arrow.Array, i int) []byte {
		return appendInt(dst, int64(a.(*array.Int8).Value(i)))
	},
	table.SmallInt: func(dst []byte, a arrow.Array, i int) []byte {
		return appendInt(dst, int64(a.(*array.Int16).Value(i)))
	},
	table.Int: func(dst []byte, a arrow.Array, i int) []byte {
		return appendInt(dst, int64(a.(*array.Int32).Value(i)))
	},
	table.BigInt: func(dst []byte, a arrow.Array, i int) []byte {
		return appendInt(dst, a.(*array.Int64).Value(i))
	},
	table.Float: func(dst []byte, a arrow.Array, i int) []byte {
		return appendFloat(dst, float64(a.(*array.Float32).Value(i)), 32)
	},
	table.Double: func(dst []byte, a arrow.Array, i int) []byte {
		return appendFloat(dst, a.(*array.Float64).Value(i), 64)
	},
}

func dateFormatter(p *Pattern) Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		days := int32(a.(*array.Date32).Value(i))
		if days == table.InfiniteDays || days == -table.InfiniteDays {
			return appendInfinity(dst, days < 0)
		}
		r := readingOfDate(days)
		if p != nil && r.ordinaryYear() {
			return p.append(dst, &r)
		}
		return r.appendDate(dst)
	}
}

func timeFormatter(p *Pattern) Formatter {
	return func(dst []byte, a arrow.Array, i int) []byte {
		nanos := int64(a.(*array.Time64).Value(i))
		if nanos < 0 || nanos >= nanosPerDay {
			return appendSpan(dst, nanos)
		}
		r := readingOfTime(nanos)
		if p != nil {
			return p.append(dst, &r)
		}
		return r.appendClock(dst)
	}
}

func timestampFormatter(zoned bool, style Style) Formatter {
	p, between := style.DateTime, byte(' ')
	if zoned && p.find(offsetLetters) == 0 {
		p = nil
	}
	if zoned && !style.SQL || style.T {
		between = 'T'
	}
	return func(dst []byte, a arrow.Array, i int) []byte {
		v := table.DateTimes(a)[i]
		if v.Infinite() {
			return appendInfinity(dst, v.Seconds < 0)
		}
		var r reading
		r.set(v)
		if r.zoned = zoned; p != nil && r.ordinaryYear() {
			return p.append(dst, &r)
		}
		switch dst = r.appendClock(append(r.appendDate(dst), between)); {
		case !zoned:
			return dst
		case style.SQL:
			return appendOffset(dst, r.offset, 5)
		}
		return r.appendISOOffset(dst)
	}
}

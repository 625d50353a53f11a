package cast

import (
	"bytes"
	"math"
	"strconv"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// NewFormatter returns the text that a value of t has as a string, which is one
// that databases read: 12.50, 2025-03-01 08:30:00.12+02:00, and JSON for a nested
// value. Bytes are written as they are.
func NewFormatter(t table.Type) scalar.Formatter {
	if t.Kind.Nested() {
		return jsonl.NewFormatter(t)
	}
	format := scalar.NewFormatter(t, scalar.Style{SQL: true})
	if !floating(t) {
		return format
	}
	return func(dst []byte, a arrow.Array, i int) []byte {
		if v := floatAt(a, i); v == 0 || 1e-7 <= math.Abs(v) && math.Abs(v) < 1e21 {
			if dst = strconv.AppendFloat(dst, v, 'f', -1, bitsOf(t.Kind)); v == math.Trunc(v) {
				dst = append(dst, ".0"...)
			}
			return dst
		}
		return format(dst, a, i)
	}
}

func toString(from table.Type) Func {
	format := NewFormatter(from)
	var text []byte
	return func(into *table.ColumnBuilder, a arrow.Array, i int) error {
		if text = format(text[:0], a, i); from.Kind == table.Bytes && !utf8.Valid(text) {
			return diag.BadValue.Errorf("%s is not text in UTF-8", scalar.Quote(text)).Fix("declare the column as bytes")
		}
		into.AppendBytes(text)
		return nil
	}
}

func fromString(to table.Type) Func {
	var parse scalar.Parser
	switch {
	case to.Kind.Nested():
		parse = jsonl.NewParser(to)
	case dated(to):
		parse = momentParser(to)
	default:
		parse = scalar.NewParser(to, scalar.Formats{})
	}
	var text []byte
	return func(into *table.ColumnBuilder, a arrow.Array, i int) error {
		text = append(text[:0], a.(*array.String).Value(i)...)
		err := parse(into, text)
		if err == nil {
			return nil
		}
		problem := diag.From(err, diag.BadValue)
		if !to.Kind.Nested() && problem.Code == diag.BadValue {
			return problem
		}
		return diag.BadValue.Errorf("%s does not fit %s: %s", scalar.Quote(text), to, problem.Message()).
			Fix("correct the value, or declare the column as string")
	}
}

// momentParser also takes the text of the other dated types, as [moment] takes their values.
func momentParser(to table.Type) scalar.Parser {
	own := scalar.NewParser(to, scalar.Formats{})
	otherType := table.Of(table.TimestampTZ)
	if to.Kind == table.TimestampTZ {
		otherType = table.Of(table.Timestamp)
	}
	other, scratch := scalar.NewParser(otherType, scalar.Formats{}), table.NewColumnBuilder(otherType)
	return func(into *table.ColumnBuilder, text []byte) error {
		// The parser of dates would drop the time of day of an instant in UTC.
		instant := to.Kind == table.Date && bytes.HasSuffix(bytes.TrimSpace(text), []byte("Z"))
		var err error
		if !instant {
			if err = own(into, text); err == nil {
				return nil
			}
		}
		if other(scratch, text) == nil && appendMoment(into, to.Kind, table.DateTimes(scratch.Finish())[0]) {
			return nil
		}
		if instant {
			return diag.BadValue.Errorf("%s does not fit date", scalar.Quote(text)).Fix("declare the column as timestamp_tz")
		}
		return err
	}
}

package mysql

import (
	"math/big"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// literal appends one row's value of a column as SQL.
type literal func(dst []byte, row int) []byte

func (c *conn) literals(b *table.Batch) []literal {
	literals := make([]literal, len(b.Columns))
	for i, a := range b.Columns {
		value := c.literal(b.Table.Columns[i], a)
		if literals[i] = value; a.NullN() > 0 {
			literals[i] = func(dst []byte, row int) []byte {
				if table.IsNull(a, row) {
					return append(dst, "NULL"...)
				}
				return value(dst, row)
			}
		}
	}
	return literals
}

// literal spells the values of a column that are not null.
func (c *conn) literal(column table.Column, a arrow.Array) literal {
	switch t := column.Type; t.Kind {
	case table.String:
		texts := a.(*array.String)
		return func(dst []byte, row int) []byte { return appendQuoted(dst, texts.Value(row), c.escapes) }
	case table.Bytes:
		values := a.(*array.Binary)
		if parseType(column.Native).is("bit") { // which equals a number, and never a string
			var n big.Int
			return func(dst []byte, row int) []byte { return n.SetBytes(values.Value(row)).Append(dst, 10) }
		}
		return func(dst []byte, row int) []byte {
			return appendQuoted(append(dst, "_binary"...), values.Value(row), c.escapes)
		}
	case table.Boolean:
		values := a.(*array.Boolean)
		return func(dst []byte, row int) []byte {
			if values.Value(row) {
				return append(dst, '1')
			}
			return append(dst, '0')
		}
	case table.Float, table.Double:
		// The exponent makes it a double. A float's shortest digits, read as one, would
		// not equal the stored float.
		return func(dst []byte, row int) []byte { return strconv.AppendFloat(dst, floatAt(a, row), 'e', -1, 64) }
	case table.Date:
		days := a.(*array.Date32)
		return func(dst []byte, row int) []byte {
			return append(appendDate(append(dst, '\''), int64(days.Value(row))*secondsPerDay), '\'')
		}
	case table.Time:
		times := a.(*array.Time64)
		return func(dst []byte, row int) []byte {
			return append(appendClock(append(dst, '\''), time.Duration(times.Value(row))), '\'')
		}
	case table.Timestamp, table.TimestampTZ:
		values, offset, local := table.DateTimes(a), int64(0), adapted(column)
		if zoned(column) {
			offset = c.offset
		}
		return func(dst []byte, row int) []byte {
			seconds := values[row].Seconds
			if local {
				seconds, _ = instantOf(seconds, c.server.zone) // Guard has refused a skipped time
			}
			seconds += offset
			ofDay := time.Duration((seconds%secondsPerDay+secondsPerDay)%secondsPerDay)*time.Second + time.Duration(values[row].Nanos)
			return append(appendClock(append(appendDate(append(dst, '\''), seconds), ' '), ofDay), '\'')
		}
	case table.Array, table.Map, table.Row:
		var json []byte
		return func(dst []byte, row int) []byte {
			json = jsonl.AppendValue(json[:0], t, a, row)
			return appendQuoted(dst, json, c.escapes)
		}
	}
	format := scalar.NewFormatter(column.Type, scalar.Style{})
	return func(dst []byte, row int) []byte { return format(dst, a, row) }
}

func floatAt(a arrow.Array, row int) float64 {
	if narrow, ok := a.(*array.Float32); ok {
		return float64(narrow.Value(row))
	}
	return a.(*array.Float64).Value(row)
}

func appendPair(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

func appendDate(dst []byte, seconds int64) []byte {
	t := time.Unix(seconds, 0).UTC()
	year, month, day := t.Date()
	if year < 0 || year > 9999 { // which the server refuses
		return t.AppendFormat(dst, time.DateOnly)
	}
	dst = appendPair(appendPair(dst, year/100), year%100)
	return appendPair(append(appendPair(append(dst, '-'), int(month)), '-'), day)
}

func appendClock(dst []byte, ofDay time.Duration) []byte {
	seconds, micros := int(ofDay/time.Second), int(ofDay%time.Second/time.Microsecond)
	dst = appendPair(append(appendPair(append(appendPair(dst, seconds/3600), ':'), seconds/60%60), ':'), seconds%60)
	if micros == 0 {
		return dst
	}
	return appendPair(appendPair(appendPair(append(dst, '.'), micros/10000), micros/100%100), micros%100)
}

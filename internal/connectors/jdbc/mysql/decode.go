package mysql

import (
	"cmp"
	"database/sql/driver"
	"errors"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

const secondsPerDay = 24 * 60 * 60

// decoder appends a value that is not null to its column, or says why it cannot.
type decoder func(driver.Value) error

// decoder takes the usual form of a column's values directly, and any other by its
// text: the server may give an expression another type once it is split or filtered.
func (c *conn) decoder(r *dialect.Receiver, i int) decoder {
	column, into := r.Table.Columns[i], r.Columns[i]
	native, parse := parseType(column.Native), c.textParser(r, i)
	var scratch []byte
	byText := func(value driver.Value) error {
		text, ok := value.([]byte)
		if !ok {
			scratch = appendValue(scratch[:0], value)
			text = scratch
		}
		return parse(into, text)
	}
	switch kind := column.Type.Kind; {
	case kind == table.TinyInt:
		return integerDecoder(into.AppendInt8, byText)
	case kind == table.SmallInt:
		return integerDecoder(into.AppendInt16, byText)
	case kind == table.Int:
		return integerDecoder(into.AppendInt32, byText)
	case kind == table.BigInt:
		return integerDecoder(into.AppendInt64, byText)
	case kind == table.Float:
		return floatDecoder(into.AppendFloat32, byText)
	case kind == table.Double && len(native.args) == 2:
		// The server's rounding to D digits can miss the nearest double: 1.1400000000000001.
		return floatDecoder(func(v float64) { into.AppendFloat64(roundTo(v, native.arg(1), 64)) }, byText)
	case kind == table.Double:
		return floatDecoder(into.AppendFloat64, byText)
	}
	return byText
}

func integerDecoder[T int8 | int16 | int32 | int64](add func(T), otherwise decoder) decoder {
	return func(value driver.Value) error {
		if n, ok := value.(int64); ok && int64(T(n)) == n {
			add(T(n))
			return nil
		}
		return otherwise(value)
	}
}

func floatDecoder[T float32 | float64](add func(T), otherwise decoder) decoder {
	return func(value driver.Value) error {
		if f, ok := value.(T); ok {
			add(f)
			return nil
		}
		return otherwise(value)
	}
}

// roundTo rounds a float of so many bits to a number of decimal places.
func roundTo(v float64, places, bits int) float64 {
	var buffer [32]byte
	v, _ = strconv.ParseFloat(string(strconv.AppendFloat(buffer[:0], v, 'f', places, bits)), bits)
	return v
}

func (c *conn) textParser(r *dialect.Receiver, i int) scalar.Parser {
	column := r.Table.Columns[i]
	switch column.Type.Kind {
	case table.String:
		return parseString
	case table.Boolean:
		return parseBoolean
	case table.Time:
		return parseTime
	case table.Date, table.Timestamp, table.TimestampTZ:
		return c.dateParser(column, func(why string) { r.Replaced(i, why) })
	}
	return scalar.NewParser(column.Type, scalar.Formats{})
}

func parseString(into *table.ColumnBuilder, text []byte) error {
	if !utf8.Valid(text) {
		return diag.BadEncoding.Errorf("%s is not valid UTF-8", scalar.Quote(text)).Fix("mend the value, or cast the column to binary in `query`")
	}
	into.AppendBytes(text)
	return nil
}

// parseBoolean takes the digit of a tinyint(1) or the byte of a bit(1).
func parseBoolean(into *table.ColumnBuilder, text []byte) error {
	switch string(text) {
	case "0", "\x00":
		into.AppendBool(false)
	case "1", "\x01":
		into.AppendBool(true)
	default:
		return diag.BadValue.Errorf("%s is neither 0 nor 1, and tinyint(1) is read as boolean", text).Fix("set int_type_narrowing = false to read it as a number")
	}
	return nil
}

// digits reads a number that the server wrote, or gives -1.
func digits(text []byte) int {
	n := 0
	for _, c := range text {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}

// readClock reads hh:mm:ss[.ffffff] within a day.
func readClock(text []byte) (seconds, nanos int, ok bool) {
	const whole, finest = len("15:04:05"), len("15:04:05.999999999")
	if len(text) < whole || len(text) > finest || text[2] != ':' || text[5] != ':' || len(text) > whole && text[whole] != '.' {
		return 0, 0, false
	}
	hour, minute, second := digits(text[:2]), digits(text[3:5]), digits(text[6:whole])
	if len(text) > whole {
		nanos = digits(text[whole+1:])
		for range finest - len(text) {
			nanos *= 10
		}
	}
	return hour*3600 + minute*60 + second, nanos, min(hour, minute, second, nanos) >= 0 && hour < 24 && max(minute, second) < 60
}

func parseTime(into *table.ColumnBuilder, text []byte) error {
	seconds, nanos, ok := readClock(text)
	if !ok {
		return diag.BadValue.Errorf("%s is not a time of day", scalar.Quote(text)).Fix("read a length of time with TIME_TO_SEC(column) or CAST(column AS char) in `query`")
	}
	into.AppendInt64(int64(seconds)*int64(time.Second) + int64(nanos))
	return nil
}

var (
	errNoDate   = errors.New("not a date")
	errZeroDate = errors.New("no such day")
)

// readDate reads yyyy-mm-dd with an optional time. It gives errZeroDate for what
// only MySQL takes as a date, together with the day that raising each zero gives.
func readDate(text []byte) (table.DateTime, error) {
	const length = len(time.DateOnly)
	if len(text) < length || text[4] != '-' || text[7] != '-' {
		return table.DateTime{}, errNoDate
	}
	year, month, day := digits(text[:4]), digits(text[5:7]), digits(text[8:length])
	seconds, nanos, ok := 0, 0, true
	if len(text) > length {
		seconds, nanos, ok = readClock(text[length+1:])
	}
	if !ok || min(year, month, day) < 0 || month > 12 {
		return table.DateTime{}, errNoDate
	}
	midnight := time.Date(max(year, 1), time.Month(max(month, 1)), max(day, 1), 0, 0, 0, 0, time.UTC)
	value := table.DateTime{Seconds: midnight.Unix() + int64(seconds), Nanos: int32(nanos)}
	if min(year, month, day) == 0 || day > 28 && midnight.Day() != day {
		return value, errZeroDate
	}
	return value, nil
}

func (c *conn) dateParser(column table.Column, replaced func(why string)) scalar.Parser {
	kind, local := column.Type.Kind, adapted(column)
	policy, zone := c.server.zeroDates, cmp.Or(c.server.zone, time.UTC)
	return func(into *table.ColumnBuilder, text []byte) error {
		value, err := readDate(text)
		switch {
		case err == nil && kind == table.TimestampTZ:
			value.Seconds -= c.offset
			value.Offset = int32(offsetAt(value.Seconds, zone))
		case err == nil && local:
			value.Seconds += offsetAt(value.Seconds-c.offset, zone) - c.offset
		case err == nil:
		case errors.Is(err, errNoDate):
			return diag.BadValue.Errorf("%s is not a %s", scalar.Quote(text), kind)
		case policy == nullZeroDates:
			into.AppendNull()
			replaced("a zero date became null, as zeroDateTimeBehavior says")
			return nil
		case policy == roundZeroDates:
			replaced("a zero date became the next real one, as zeroDateTimeBehavior says")
		default:
			return diag.BadValue.Errorf("%s is not a date of the calendar", scalar.Quote(text)).
				Fix("add zeroDateTimeBehavior=CONVERT_TO_NULL to the URL to read such dates as null")
		}
		if kind == table.Date {
			into.AppendInt32(int32(value.Seconds / secondsPerDay))
		} else {
			into.AppendDateTime(value)
		}
		return nil
	}
}

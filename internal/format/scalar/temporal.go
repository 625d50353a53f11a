package scalar

import (
	"bytes"
	"fmt"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Formats holds the options date_format, time_format and datetime_format. Each
// is nil unless the job states it.
//
// Reading takes the pattern, and detects the year-first layouts value by value.
// A pattern in another order, such as dd/MM/yyyy, is the only layout read.
type Formats struct {
	Date     *Pattern
	Time     *Pattern
	DateTime *Pattern

	Spelling Spelling // what else is read
	// Survey, if set, is shown each value in place of its being read.
	Survey *Survey
}

// Plain returns the patterns alone, for values that only programs write.
func (f Formats) Plain() Formats { return Formats{Date: f.Date, Time: f.Time, DateTime: f.DateTime} }

// Check refuses a pattern that asks for a part which its type lacks.
func (f Formats) Check() error {
	if letter := f.Date.find(clockLetters + offsetLetters); letter != 0 {
		return diag.BadOption.Errorf("date_format %q has the letter %c, but a date has no time of day", f.Date, letter).
			Fix("months are MM and days dd; the pattern of timestamps goes in datetime_format")
	}
	if letter := f.Time.find(dateLetters + offsetLetters); letter != 0 {
		return diag.BadOption.Errorf("time_format %q has the letter %c, but a time has no date or offset", f.Time, letter).
			Fix("minutes are mm; the pattern of timestamps goes in datetime_format")
	}
	return nil
}

// layouts reads the values of one column that the quick paths leave.
type layouts struct {
	kind    table.Kind
	pattern *Pattern
	detects bool
	lenient bool
	order   DateOrder
}

func newLayouts(kind table.Kind, p *Pattern, s Spelling) layouts {
	return layouts{kind: kind, pattern: p, detects: p == nil || p.detectable(kind), lenient: s.Lenient && p == nil, order: s.Order}
}

func (l layouts) read(text []byte) (reading, table.DateTime, error) {
	var r reading
	var ok bool
	if l.pattern != nil {
		r, ok = l.pattern.parse(trim(text))
	}
	switch {
	case ok || !l.detects:
	case l.kind == table.Time:
		r, ok = detectTime(trim(text))
	default:
		r, ok = detectDateTime(trim(text))
	}
	if !ok && l.lenient {
		var err error
		if r, ok, err = l.written(text); err != nil {
			return r, table.DateTime{}, err
		}
	}
	if !ok {
		if r, v, ok := farDateTime(trim(text)); ok && l.kind != table.Time {
			return r, v, nil
		}
		return r, table.DateTime{}, l.unknown(text)
	}
	if l.kind == table.Time {
		r.year, r.month, r.day = 1970, 1, 1
	}
	v, exists := r.dateTime()
	if !exists {
		return r, v, badValue(text, "is not a "+l.kind.String()+" that exists", "correct the value, or declare the column as string")
	}
	return r, v, nil
}

func (l layouts) unknown(text []byte) error {
	option, example, clock := "datetime_format", "2025-03-01 08:30:00", " HH:mm:ss"
	switch l.kind {
	case table.Date:
		option, example, clock = "date_format", "2025-03-01", ""
	case table.Time:
		option, example = "time_format", "08:30:00"
	case table.TimestampTZ:
		example = "2025-03-01T08:30:00+02:00"
	}
	switch digits, rest := cutDigits(trim(text)); {
	case l.pattern != nil:
		return badValue(text, fmt.Sprintf("does not match %s %q", option, l.pattern), "correct the value or the pattern")
	case l.kind != table.Time && yearLast(trim(text)):
		return badValue(text, "could start with the day or with the month",
			fmt.Sprintf("set %s, for example to \"dd/MM/yyyy%s\" or \"MM/dd/yyyy%s\"", option, clock, clock))
	case len(digits) > 0 && len(rest) == 0:
		return badValue(text, "is a number, not a "+l.kind.String(), "declare a count of days or seconds as bigint, or set "+option)
	}
	return badValue(text, "is not a "+l.kind.String()+" such as "+example, "set "+option+" to its pattern, or declare the column as string")
}

func dateParser(p *Pattern, s Spelling) Parser {
	l := newLayouts(table.Date, p, s)
	return func(into *table.ColumnBuilder, text []byte) error {
		if l.detects && len(text) == len("yyyy-MM-dd") {
			if days, ok := isoDate(text); ok {
				into.AppendInt32(int32(days))
				return nil
			}
		}
		if sign := infinity(text); sign != 0 {
			into.AppendInt32(int32(sign) * table.InfiniteDays)
			return nil
		}
		r, _, err := l.read(text)
		if err != nil {
			return err
		}
		// An instant in UTC is how JavaScript spells a date, whatever its hour.
		if instant := r.zoned && bytes.HasSuffix(trim(text), []byte("Z")); !instant && r.hour|r.minute|r.second|r.nanos != 0 {
			return badValue(text, "has a time of day, which a date cannot hold", "declare the column as timestamp")
		}
		days := r.date().Unix() / secondsPerDay
		if max(days, -days) >= table.InfiniteDays {
			return badValue(text, "is out of range for date", "declare the column as timestamp or string")
		}
		into.AppendInt32(int32(days))
		return nil
	}
}

func timeParser(p *Pattern, s Spelling) Parser {
	l := newLayouts(table.Time, p, s)
	return func(into *table.ColumnBuilder, text []byte) error {
		if l.detects && len(text) >= len("HH:mm:ss") {
			if seconds, nanos, ok := isoClock(text); ok {
				into.AppendInt64(int64(seconds)*1e9 + int64(nanos))
				return nil
			}
		}
		r, v, err := l.read(text)
		switch {
		case err != nil:
			nanos, ok := span(text)
			if !ok {
				return err
			}
			into.AppendInt64(nanos)
			return nil
		case r.zoned:
			return badValue(text, "has an offset, which a time cannot hold", "declare the column as string")
		}
		into.AppendInt64(v.Seconds*1e9 + int64(v.Nanos))
		return nil
	}
}

func timestampLayouts(kind table.Kind, p *Pattern, s Spelling) layouts {
	if kind == table.TimestampTZ && p.find(offsetLetters) == 0 {
		p = nil // it describes the zone-less columns
	}
	return newLayouts(kind, p, s)
}

func timestampParser(kind table.Kind, p *Pattern, s Spelling) Parser {
	l, zoned := timestampLayouts(kind, p, s), kind == table.TimestampTZ
	iso := &isoReader{zoned: zoned}
	return func(into *table.ColumnBuilder, text []byte) error {
		if v := (table.DateTime{}); l.detects && iso.read(&v, text) {
			into.AppendDateTime(v)
			return nil
		}
		if sign := infinity(text); sign != 0 {
			into.AppendDateTime(table.DateTime{Seconds: sign * table.InfiniteSeconds})
			return nil
		}
		r, v, err := l.read(text)
		switch {
		case err != nil:
			return err
		case r.zoned && !zoned:
			return badValue(text, "has an offset, which a timestamp cannot hold", "declare the column as timestamp_tz")
		case zoned && !r.zoned:
			return badValue(text, "has no offset, which a timestamp_tz needs", "declare the column as timestamp")
		}
		into.AppendDateTime(v)
		return nil
	}
}

package expr

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func calendarFunctions() []function {
	part := func(names, class, name, help string) function {
		return function{names: names, params: "t " + class, result: "int", help: help,
			build: func(c call) *Expr { return c.field(fields[name], c.args[0]) }}
	}
	return []function{
		{names: "CURRENT_DATE", result: "date", help: "Today, in the process's zone. The parentheses are optional.", build: current(table.Date)},
		{names: "CURRENT_TIME", result: "time", help: "The time of day, likewise.", build: current(table.Time)},
		{names: "CURRENT_TIMESTAMP NOW", result: "timestamp", help: "The date and time, likewise.", build: current(table.Timestamp)},
		part("YEAR", "date", "YEAR", "The year."),
		part("QUARTER", "date", "QUARTER", "1 to 4."),
		part("MONTH", "date", "MONTH", "1 to 12."),
		part("WEEK", "date", "WEEK", "The ISO week, 1 to 53."),
		part("DAY_OF_MONTH", "date", "DAY", "1 to 31."),
		part("DAY_OF_YEAR", "date", "DOY", "1 to 366."),
		part("DAY_OF_WEEK", "date", "ISODOW", "1 for Monday to 7 for Sunday."),
		part("HOUR", "time", "HOUR", "0 to 23."),
		part("MINUTE", "time", "MINUTE", "0 to 59."),
		part("SECOND", "time", "SECOND", "0 to 59."),
		{names: "DAYNAME", params: "t date", result: "string", help: "The weekday in English, such as `Monday`.",
			build: nameOf(func(t time.Time) string { return t.Weekday().String() })},
		{names: "MONTHNAME", params: "t date", result: "string", help: "The month in English, such as `March`.",
			build: nameOf(func(t time.Time) string { return t.Month().String() })},
	}
}

func current(kind table.Kind) func(call) *Expr {
	return func(c call) *Expr {
		c.volatile = true
		return plain(kind, node[moment](func(*Frame, []int32) vector[moment] {
			v := recast(now(), table.TimestampTZ, kind)
			v.Nanos -= v.Nanos % 1000 // most targets hold microseconds, and refuse to round
			return vector[moment]{values: []moment{v}}
		}))
	}
}

func nameOf(name func(time.Time) string) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.String, map1(c.finite(c.args[0]), func(_ *Frame, v moment) string { return name(wall(v)) }))
	}
}

// field is something that EXTRACT takes out of a date or a time.
type field struct {
	lackedBy table.Kind
	of       func(t time.Time) int // given the wall clock; nil for the epoch
}

var fields = map[string]field{
	"MILLENNIUM":   {table.Time, func(t time.Time) int { return (t.Year() + 999) / 1000 }},
	"CENTURY":      {table.Time, func(t time.Time) int { return (t.Year() + 99) / 100 }},
	"DECADE":       {table.Time, func(t time.Time) int { return t.Year() / 10 }},
	"YEAR":         {table.Time, time.Time.Year},
	"ISOYEAR":      {table.Time, func(t time.Time) int { year, _ := t.ISOWeek(); return year }},
	"QUARTER":      {table.Time, func(t time.Time) int { return (int(t.Month()) + 2) / 3 }},
	"MONTH":        {table.Time, func(t time.Time) int { return int(t.Month()) }},
	"WEEK":         {table.Time, func(t time.Time) int { _, week := t.ISOWeek(); return week }},
	"DAY":          {table.Time, time.Time.Day},
	"DOY":          {table.Time, time.Time.YearDay},
	"DAYOFYEAR":    {table.Time, time.Time.YearDay},
	"DOW":          {table.Time, func(t time.Time) int { return int(t.Weekday()) }},
	"DAYOFWEEK":    {table.Time, func(t time.Time) int { return int(t.Weekday()) }},
	"ISODOW":       {table.Time, func(t time.Time) int { return (int(t.Weekday())+6)%7 + 1 }},
	"HOUR":         {table.Date, time.Time.Hour},
	"MINUTE":       {table.Date, time.Time.Minute},
	"SECOND":       {table.Date, time.Time.Second},
	"MILLISECOND":  {table.Date, func(t time.Time) int { return t.Nanosecond() / 1e6 }},
	"MILLISECONDS": {table.Date, func(t time.Time) int { return t.Second()*1e3 + t.Nanosecond()/1e6 }},
	"MICROSECONDS": {table.Date, func(t time.Time) int { return t.Second()*1e6 + t.Nanosecond()/1e3 }},
	"EPOCH":        {},
}

func (s *site) extract(n *syntax.Extract) *Expr {
	name := strings.ToUpper(n.Field.Text)
	part, ok := fields[name]
	if !ok {
		names := slices.Sorted(maps.Keys(fields))
		syntax.Refuse(n.Field.Offset(), mismatch("there is no field %s", n.Field).Fix("the fields are %s", strings.Join(names, ", ")).Suggest(name, names))
	}
	c := call{s, []*Expr{s.bind(n.X)}}
	c.check("EXTRACT(YEAR FROM date)", []parameter{{name: "after FROM", class: "temporal"}})
	return s.field(part, c.args[0])
}

func (s *site) field(part field, x *Expr) *Expr {
	switch {
	case x.Type.Kind == part.lackedBy:
		return plain(table.Int, nullOf[int64]())
	case part.of == nil:
		seconds := map1(s.finite(x), func(_ *Frame, v moment) int64 { return v.Seconds })
		return s.asInt(plain(table.BigInt, seconds))
	}
	return plain(table.Int, map1(s.finite(x), func(_ *Frame, v moment) int64 { return int64(part.of(wall(v))) }))
}

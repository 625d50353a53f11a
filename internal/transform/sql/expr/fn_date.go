package expr

import (
	"time"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func dateFunctions() []function {
	return []function{
		{names: "DATEADD TIMESTAMPADD", params: "t temporal, n integer, unit string?", result: "type of t",
			help: "Adds n times `'YEAR'`, `'MONTH'`, `'WEEK'`, `'DAY'` (the default), `'HOUR'`, `'MINUTE'`, `'SECOND'` or `'MILLISECOND'`. " +
				"A day past the month's end becomes its last, and a time wraps around. A unit that the type lacks changes nothing.",
			build: dateAdd},
		{names: "DATEDIFF", params: "a temporal, b temporal, unit string?", result: "bigint", nulls: true,
			help:  "b minus a, in whole units of `DATEADD`. Years, months and days go by the calendar; `'DAYTIME'` counts days of 24 hours.",
			build: dateDiff},
		{names: "DATE_TRUNC", params: "t timestamp, unit string?", result: "type of t",
			help: "The start of its `'YEAR'`, `'MONTH'`, `'DAY'` (the default), `'HOUR'`, `'MINUTE'` or `'SECOND'`.", build: dateTrunc},
	}
}

// unit is a number of months, or else a length of time.
type unit struct {
	months, millis int64
	calendar       bool // a difference counts the dates that it spans
}

const millisPerDay = secondsPerDay * 1000

var timeUnits = map[string]unit{
	"YEAR": {months: 12, calendar: true}, "MONTH": {months: 1, calendar: true}, "WEEK": {millis: 7 * millisPerDay},
	"DAY": {millis: millisPerDay, calendar: true}, "DAYTIME": {millis: millisPerDay},
	"HOUR": {millis: 3600_000}, "MINUTE": {millis: 60_000}, "SECOND": {millis: 1000}, "MILLISECOND": {millis: 1},
}

func (u unit) ofClock() bool { return u.months == 0 && u.millis < millisPerDay }

func dateAdd(c call) *Expr {
	kind := c.kind(0)
	if kind == table.Null {
		return c.args[0]
	}
	return plain(kind, try3(c.site, c.moment(0), c.integer(1), named(c, 2, "unit", "DAY", timeUnits), func(_ *Frame, v moment, n int64, u unit) (moment, error) {
		const farBeyond = 1 << 50 // milliseconds, or months
		switch {
		case v.Infinite(), kind == table.Date && u.ofClock(), kind == table.Time && !u.ofClock():
			return v, nil
		case kind == table.Time:
			return recast(addMillis(v, n%millisPerDay*u.millis), table.Timestamp, table.Time), nil
		case magnitude(n) > uint64(farBeyond/(u.millis+u.months*millisPerDay)):
			return v, errOutOfCalendar
		case u.months != 0:
			return inCalendar(atOffset(addMonths(wall(v), int(n*u.months)), v.Offset))
		}
		return inCalendar(addMillis(v, n*u.millis))
	}))
}

func addMillis(v moment, millis int64) moment {
	nanos := int64(v.Nanos) + floorMod(millis, 1000)*1e6
	return moment{Seconds: v.Seconds + floorDiv(millis, 1000) + nanos/1e9, Nanos: int32(nanos % 1e9), Offset: v.Offset}
}

func addMonths(t time.Time, months int) time.Time {
	moved := t.AddDate(0, months, 0)
	if moved.Day() != t.Day() { // it ran over into the next month
		return moved.AddDate(0, 0, -moved.Day())
	}
	return moved
}

var errTimesHaveNoDate = &advice{"a time has no date", "give a unit such as 'HOUR'"}

func dateDiff(c call) *Expr {
	a, b := c.args[0], c.args[1]
	times := c.kind(0) == table.Time || c.kind(1) == table.Time
	switch kind := max(c.kind(0), c.kind(1)); {
	case times && c.kind(0) != c.kind(1) && min(c.kind(0), c.kind(1)) != table.Null:
		syntax.Refuse(b.at, mismatch("a %s and a %s have no difference", a.Type, b.Type).Fix("CAST them to one type"))
	case kind == table.TimestampTZ:
		a, b = c.convert(a, table.Of(kind)), c.convert(b, table.Of(kind))
	}
	return plain(table.BigInt, try3(c.site, c.finite(a), c.finite(b), named(c, 2, "unit", "DAY", timeUnits), func(_ *Frame, a, b moment, u unit) (int64, error) {
		switch {
		case times && u.calendar:
			return 0, errTimesHaveNoDate
		case u.months != 0:
			return monthsBetween(wall(a), wall(b)) / u.months, nil
		case u.calendar:
			a, b = recast(a, table.Timestamp, table.Date), recast(b, table.Timestamp, table.Date)
		}
		seconds, nanos := b.Seconds-a.Seconds, int64(b.Nanos-a.Nanos)
		millis := seconds*1000 + floorDiv(nanos, 1e6)
		if millis < 0 && nanos%1e6 != 0 {
			millis++ // toward zero
		}
		return millis / u.millis, nil
	}))
}

// monthsBetween counts whole months between two dates.
func monthsBetween(a, b time.Time) int64 {
	packed := func(t time.Time) int64 { return (int64(t.Year())*12+int64(t.Month()))*32 + int64(t.Day()) }
	return (packed(b) - packed(a)) / 32
}

var truncations = map[string]func(time.Time) time.Time{
	"YEAR":   func(t time.Time) time.Time { return time.Date(t.Year(), 1, 1, 0, 0, 0, 0, time.UTC) },
	"MONTH":  func(t time.Time) time.Time { return time.Date(t.Year(), t.Month(), 1, 0, 0, 0, 0, time.UTC) },
	"DAY":    func(t time.Time) time.Time { return t.Truncate(24 * time.Hour) },
	"HOUR":   func(t time.Time) time.Time { return t.Truncate(time.Hour) },
	"MINUTE": func(t time.Time) time.Time { return t.Truncate(time.Minute) },
	"SECOND": func(t time.Time) time.Time { return t.Truncate(time.Second) },
}

func dateTrunc(c call) *Expr {
	truncated := map2(c.moment(0), named(c, 1, "unit", "DAY", truncations), func(_ *Frame, v moment, truncate func(time.Time) time.Time) moment {
		if v.Infinite() {
			return v
		}
		return atOffset(truncate(wall(v)), v.Offset)
	})
	return plain(max(c.kind(0), table.Timestamp), truncated)
}

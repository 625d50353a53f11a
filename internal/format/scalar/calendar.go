package scalar

import (
	"time"

	"github.com/culvert-sync/culvert/internal/table"
)

const (
	secondsPerDay = 24 * 60 * 60
	maxOffset     = 18 * 60 * 60
)

// reading is a date and a time of day as they are written.
type reading struct {
	year, month, day            int
	hour, minute, second, nanos int
	offset                      int // seconds east of UTC
	zoned                       bool
}

func readingOfDate(days int32) reading {
	return readingOfDateTime(table.DateTime{Seconds: int64(days) * secondsPerDay})
}

func readingOfTime(nanos int64) reading {
	return readingOfDateTime(table.DateTime{Seconds: nanos / 1e9, Nanos: int32(nanos % 1e9)})
}

func readingOfDateTime(v table.DateTime) (r reading) {
	r.set(v)
	return r
}

func (r *reading) set(v table.DateTime) {
	t := time.Unix(v.Seconds+int64(v.Offset), int64(v.Nanos)).UTC()
	year, month, day := t.Date()
	r.year, r.month, r.day, r.nanos, r.offset = year, int(month), day, t.Nanosecond(), int(v.Offset)
	r.hour, r.minute, r.second = t.Clock()
}

var daysBeforeMonth = [13]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// epochDays counts from 1970-01-01, if the date exists in the years 1 to 9999.
func epochDays(year, month, day int) (int, bool) {
	if year < 1 || year > 9999 || month < 1 || month > 12 {
		return 0, false
	}
	first, next := daysBeforeMonth[month-1], daysBeforeMonth[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) && month >= 2 {
		if next++; month > 2 {
			first++
		}
	}
	const daysBefore1970 = 719162
	past := uint32(year - 1)
	return int(past*365+past/4-past/100+past/400) + first + day - 1 - daysBefore1970, day >= 1 && day <= next-first
}

func daySeconds(hour, minute, second int) (int, bool) {
	return hour*3600 + minute*60 + second, hour < 24 && minute < 60 && second < 60
}

// dateTime returns r as a timestamp, if there is such a day and time.
func (r *reading) dateTime() (table.DateTime, bool) {
	days, dayExists := epochDays(r.year, r.month, r.day)
	seconds, timeExists := daySeconds(r.hour, r.minute, r.second)
	return table.DateTime{
		Seconds: int64(days)*secondsPerDay + int64(seconds-r.offset),
		Nanos:   int32(r.nanos),
		Offset:  int32(r.offset),
	}, dayExists && timeExists
}

func (r *reading) date() time.Time {
	return time.Date(r.year, time.Month(r.month), r.day, 0, 0, 0, 0, time.UTC)
}

func appendTwo(dst []byte, v int) []byte {
	return append(dst, '0'+byte(v)/10, '0'+byte(v)%10)
}

func appendYear(dst []byte, year, width int) []byte {
	switch {
	case year < 0:
		dst, year = append(dst, '-'), -year
	case year <= 9999 && width == 4:
		return appendTwo(appendTwo(dst, year/100), year%100)
	}
	return appendPadded(dst, uint64(year), width)
}

func (r *reading) appendDate(dst []byte) []byte {
	if r.year == 0 || r.year > 9999 {
		dst = append(dst, '+')
	}
	dst = appendYear(dst, r.year, 4)
	return appendTwo(append(appendTwo(append(dst, '-'), r.month), '-'), r.day)
}

// appendClock writes the seconds always, and a fraction without trailing zeros.
func (r *reading) appendClock(dst []byte) []byte {
	dst = appendTwo(append(appendTwo(dst, r.hour), ':'), r.minute)
	return r.appendFraction(appendTwo(append(dst, ':'), r.second), 1)
}

// appendShortClock leaves out zero seconds, and writes a fraction in threes.
func (r *reading) appendShortClock(dst []byte) []byte {
	dst = appendTwo(append(appendTwo(dst, r.hour), ':'), r.minute)
	if r.second == 0 && r.nanos == 0 {
		return dst
	}
	return r.appendFraction(appendTwo(append(dst, ':'), r.second), 3)
}

// appendFraction writes a fraction that is not zero, in as few groups of digits as hold it.
func (r *reading) appendFraction(dst []byte, group int) []byte {
	if r.nanos == 0 {
		return dst
	}
	dst = appendPadded(append(dst, '.'), uint64(r.nanos), 9)
	for string(dst[len(dst)-group:]) == "000"[:group] {
		dst = dst[:len(dst)-group]
	}
	return dst
}

// appendOffset writes an offset as Java's pattern of count letters x does.
func appendOffset(dst []byte, offset, count int) []byte {
	sign := byte('+')
	if offset < 0 {
		sign, offset = '-', -offset
	}
	dst = appendTwo(append(dst, sign), offset/3600)
	colon := ""
	if count == 3 || count == 5 {
		colon = ":"
	}
	if minutes := offset / 60 % 60; count > 1 || minutes != 0 {
		dst = appendTwo(append(dst, colon...), minutes)
	}
	if seconds := offset % 60; count > 3 && seconds != 0 {
		dst = appendTwo(append(dst, colon...), seconds)
	}
	return dst
}

func (r *reading) appendISOOffset(dst []byte) []byte {
	if r.offset == 0 {
		return append(dst, 'Z')
	}
	return appendOffset(dst, r.offset, 5)
}

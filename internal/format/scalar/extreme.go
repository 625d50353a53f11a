package scalar

import (
	"bytes"
	"math"
	"time"

	"github.com/culvert-sync/culvert/internal/table"
)

// Databases hold values that no pattern can spell: infinity, years outside 1 to
// 9999, and times that are spans rather than readings of a clock. Each has one
// spelling, which is written and read whatever the pattern is. Such a year carries
// a sign, as in ISO 8601, so that a slip like 20250-03-01 is still refused.

const nanosPerDay = secondsPerDay * int64(time.Second)

func appendInfinity(dst []byte, negative bool) []byte {
	if negative {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// infinity returns 1 or -1 if text spells infinity, and otherwise 0.
func infinity(text []byte) int64 {
	negative, word := cutSign(trim(text))
	if !bytes.EqualFold(word, []byte("infinity")) {
		return 0
	}
	return signed(1, negative)
}

func (r *reading) ordinaryYear() bool { return 1 <= r.year && r.year <= 9999 }

// farDateTime reads a date with a signed year, and a time and an offset if they follow.
func farDateTime(text []byte) (r reading, v table.DateTime, ok bool) {
	negative, rest := cutSign(text)
	c := cursor{rest: rest, failed: len(rest) == len(text)}
	r.year = int(signed(uint64(c.number(4, 9)), negative))
	c.require(c.skip("-"))
	r.month = c.number(2, 2)
	c.require(c.skip("-"))
	if r.day = c.number(2, 2); c.skip(" ") || c.skip("T") {
		c.clockAndOffset(&r)
	}
	if !c.done() {
		return r, v, false
	}
	day := r.date()
	seconds, timeExists := daySeconds(r.hour, r.minute, r.second)
	v = table.DateTime{Seconds: day.Unix() + int64(seconds-r.offset), Nanos: int32(r.nanos), Offset: int32(r.offset)}
	return r, v, timeExists && day.Day() == r.day && int(day.Month()) == r.month
}

// appendSpan writes a time that is negative or a day or more: -01:30:00, 838:59:59.
func appendSpan(dst []byte, nanos int64) []byte {
	size := uint64(nanos)
	if nanos < 0 {
		dst, size = append(dst, '-'), -size
	}
	r := readingOfTime(int64(size % uint64(time.Hour)))
	dst = appendTwo(append(appendPadded(dst, size/uint64(time.Hour), 2), ':'), r.minute)
	return r.appendFraction(appendTwo(append(dst, ':'), r.second), 1)
}

// span reads what appendSpan writes, and no time of day.
func span(text []byte) (nanos int64, ok bool) {
	c := cursor{rest: trim(text)}
	negative := c.skip("-")
	hours := c.number(2, 7)
	c.require(c.skip(":"))
	minutes := c.number(2, 2)
	c.require(c.skip(":"))
	seconds, fraction := c.number(2, 2), 0
	if c.skip(".") {
		fraction = c.fraction(1, 9)
	}
	rest, exists := daySeconds(0, minutes, seconds)
	whole := uint64(hours)*3600 + uint64(rest)
	size := whole*1e9 + uint64(fraction)
	fits := whole <= math.MaxInt64/uint64(time.Second) && size <= math.MaxInt64
	return signed(size, negative), c.done() && exists && fits && (negative || hours >= 24)
}

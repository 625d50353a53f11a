package scalar

import (
	"bytes"
	"time"
)

// parsed is a reading, and the parts that only make sense once all are known.
type parsed struct {
	reading
	yearDay int // -1 if not given, as are the next two
	weekday int
	half    int // 0 before noon, 1 after
}

// parse reads text, which must match the whole pattern. The month and day that
// a pattern lacks are the first, and the time that it lacks is zero.
func (p *Pattern) parse(text []byte) (reading, bool) {
	c := cursor{rest: text}
	v := parsed{reading: reading{month: 1, day: 1}, yearDay: -1, weekday: -1, half: -1}
	var cursorBefore cursor
	var valueBefore parsed
	for i := range p.parts {
		switch part := &p.parts[i]; part.letter {
		case '[':
			cursorBefore, valueBefore = c, v
		case ']':
			if c.failed {
				c, v = cursorBefore, valueBefore
			}
		default:
			// Numbers that touch can only be told apart by their widths.
			packed := p.strict || i > 0 && p.parts[i-1].numeric() || i+1 < len(p.parts) && p.parts[i+1].numeric()
			c.require(!p.strict || len(c.rest) > 0)
			part.parse(&c, &v, packed)
		}
	}
	if v.half >= 0 {
		c.require(v.hour <= 12 || v.hour < 24 && v.half == 1)
		v.hour = v.hour%12 + 12*v.half
	}
	if v.yearDay >= 0 {
		year, month, day := time.Date(v.year, 1, v.yearDay, 0, 0, 0, 0, time.UTC).Date()
		c.require(year == v.year)
		v.month, v.day = int(month), day
	}
	if v.weekday >= 0 {
		c.require(int(v.date().Weekday()) == v.weekday)
	}
	return v.reading, c.done()
}

func (p *part) parse(c *cursor, v *parsed, packed bool) {
	fewest := 1
	if packed {
		fewest = p.count
	}
	switch p.letter {
	case 'y':
		if p.count == 2 {
			v.year = 2000 + c.number(2, 2)
		} else {
			v.year = c.number(4, max(4, p.count))
		}
	case 'M':
		if p.count > 2 {
			v.month = 1 + c.oneOf(12, func(i int) string { return p.name(time.Month(i + 1).String()) })
		} else {
			v.month = c.number(fewest, 2)
		}
	case 'd':
		v.day = c.number(fewest, 2)
	case 'D':
		v.yearDay = c.number(fewest, 3)
	case 'E':
		v.weekday = c.oneOf(7, func(i int) string { return p.name(time.Weekday(i).String()) })
	case 'H', 'h', 'K':
		v.hour = c.number(fewest, 2)
	case 'k':
		if v.hour = c.number(fewest, 2); v.hour == 24 {
			v.hour = 0
		}
	case 'm':
		v.minute = c.number(p.count, 2)
	case 's':
		v.second = c.number(p.count, 2)
	case 'S':
		if packed {
			v.nanos = c.fraction(p.count, p.count)
		} else {
			v.nanos = c.fraction(1, 9)
		}
	case 'a':
		v.half = c.oneOf(2, func(i int) string { return [...]string{"AM", "PM"}[i] })
	case 'X', 'x', 'Z':
		if len(c.rest) > 0 { // a zone-less value is written without one
			c.offset(&v.reading)
		}
	default:
		c.require(c.skip(p.text) || len(c.rest) == 0 && p.text == " ") // the text was trimmed
	}
}

// oneOf reads one of n names in any case, and returns its number.
func (c *cursor) oneOf(n int, name func(int) string) int {
	for i := range n {
		if word := name(i); len(c.rest) >= len(word) && bytes.EqualFold(c.rest[:len(word)], []byte(word)) {
			c.rest = c.rest[len(word):]
			return i
		}
	}
	c.failed = true
	return 0
}

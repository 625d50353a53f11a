package scalar

// cursor reads the parts of a date or time from the front of a text. After a
// part is found wanting, the rest are read to no purpose and done says so.
type cursor struct {
	rest   []byte
	failed bool
}

func (c *cursor) done() bool { return !c.failed && len(c.rest) == 0 }

func (c *cursor) require(ok bool) {
	if !ok {
		c.failed = true
	}
}

// skip passes over word if it comes next.
func (c *cursor) skip(word string) bool {
	if len(c.rest) < len(word) || string(c.rest[:len(word)]) != word {
		return false
	}
	c.rest = c.rest[len(word):]
	return true
}

// digitsAhead counts the digits that come next.
func (c *cursor) digitsAhead() int {
	digits, _ := cutDigits(c.rest)
	return len(digits)
}

func (c *cursor) number(fewest, most int) int {
	v, n := 0, 0
	for ; n < most && n < len(c.rest) && isDigit(c.rest[n]); n++ {
		v = v*10 + int(c.rest[n]-'0')
	}
	c.require(n >= fewest)
	c.rest = c.rest[n:]
	return v
}

// fraction reads digits after the point of a second, as nanoseconds.
func (c *cursor) fraction(fewest, most int) int {
	before := len(c.rest)
	v := c.number(fewest, most)
	return v * int(powersOfTen[9-(before-len(c.rest))])
}

// date reads a date that starts with its year.
func (c *cursor) date(r *reading) {
	if c.digitsAhead() >= 8 {
		r.year, r.month, r.day = c.number(4, 4), c.number(2, 2), c.number(2, 2)
		return
	}
	r.year = c.number(4, 4)
	for _, marks := range dateMarks {
		if c.skip(marks.year) {
			r.month = c.number(1, 2)
			c.require(c.skip(marks.month))
			r.day = c.number(1, 2)
			c.require(c.skip(marks.day))
			return
		}
	}
	c.failed = true
}

// dateMarks lists what follows each part of a date.
var dateMarks = []struct{ year, month, day string }{{"-", "-", ""}, {"/", "/", ""}, {".", ".", ""}, {"年", "月", "日"}}

func (c *cursor) clock(r *reading) {
	if c.digitsAhead() == 6 {
		r.hour, r.minute, r.second = c.number(2, 2), c.number(2, 2), c.number(2, 2)
	} else {
		r.hour = c.number(1, 2)
		if c.skip("时") {
			r.minute = c.number(1, 2)
			c.require(c.skip("分"))
			r.second = c.number(1, 2)
			c.require(c.skip("秒"))
			return
		}
		c.require(c.skip(":"))
		if r.minute = c.number(2, 2); !c.skip(":") {
			return
		}
		r.second = c.number(2, 2)
	}
	if c.skip(".") || c.skip(",") {
		r.nanos = c.fraction(1, 9)
		for c.skip("0") { // zeros past the nanosecond change nothing
			continue
		}
	}
}

// offset reads Z, UTC, or a signed hour with optional minutes and seconds.
func (c *cursor) offset(r *reading) {
	r.zoned = true
	if c.skip("Z") || c.skip("z") || c.skip("UTC") {
		return
	}
	negative := c.skip("-")
	c.require(negative || c.skip("+"))
	r.offset = c.number(2, 2) * 3600
	for unit := 60; unit > 0 && (c.skip(":") || c.digitsAhead() > 0); unit /= 60 {
		part := c.number(2, 2)
		c.require(part < 60)
		r.offset += part * unit
	}
	c.require(r.offset <= maxOffset)
	if negative {
		r.offset = -r.offset
	}
}

func (c *cursor) clockAndOffset(r *reading) {
	if c.clock(r); len(c.rest) > 0 {
		c.skip(" ")
		c.offset(r)
	}
}

// detectDateTime reads a year-first date, and a time and an offset if they follow.
func detectDateTime(text []byte) (r reading, ok bool) {
	c := cursor{rest: text}
	if c.date(&r); len(c.rest) > 0 {
		// Only the all-digit layout runs date and time together.
		c.require(c.skip(" ") || c.skip("T") || c.skip("t") || c.digitsAhead() == 6 && len(text)-len(c.rest) == 8 && isDigit(text[4]))
		c.clockAndOffset(&r)
	}
	return r, c.done()
}

func detectTime(text []byte) (r reading, ok bool) {
	c := cursor{rest: text}
	c.require(c.digitsAhead() <= 2) // a bare number could as well count seconds
	c.clockAndOffset(&r)
	return r, c.done()
}

// yearLast reports whether text starts like 31/12/2025 or 12-31-25.
func yearLast(text []byte) bool {
	for _, mark := range []string{"/", "-", "."} {
		c := cursor{rest: text}
		for range 2 {
			c.number(1, 2)
			c.require(c.skip(mark))
		}
		if c.number(2, 4); !c.failed {
			return true
		}
	}
	return false
}

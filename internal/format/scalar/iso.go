package scalar

import (
	"encoding/binary"

	"github.com/culvert-sync/culvert/internal/table"
)

// digitPairs checks eight bytes against a shape, in which '0' stands for any
// digit; slack has 0x76 at each digit and 0x7f elsewhere. Byte i of the result
// is the number that the digits at i and i+1 make.
func digitPairs(text []byte, shape, slack uint64) (uint64, bool) {
	w := binary.LittleEndian.Uint64(text) ^ shape
	return w*10 + w>>8, (w|(w+slack))&highBits == 0
}

// isoDate reads yyyy-MM-dd from the first ten bytes of text.
func isoDate(text []byte) (days int, ok bool) {
	pairs, ok := digitPairs(text, 0x2d30302d30303030, 0x7f76767f76767676)
	if !ok || !isDigit(text[8]) || !isDigit(text[9]) {
		return 0, false
	}
	return epochDays(int(byte(pairs))*100+int(byte(pairs>>16)), int(byte(pairs>>40)), int(text[8]-'0')*10+int(text[9]-'0'))
}

// isoClock reads HH:mm:ss and a fraction, which must be all of text.
func isoClock(text []byte) (seconds, nanos int, ok bool) {
	pairs, shaped := digitPairs(text, 0x30303a30303a3030, 0x76767f76767f7676)
	seconds, exists := daySeconds(int(byte(pairs)), int(byte(pairs>>24)), int(byte(pairs>>48)))
	if len(text) > 8 {
		c := cursor{rest: text[9:]}
		nanos = c.fraction(1, 9)
		shaped = shaped && text[8] == '.' && c.done()
	}
	return seconds, nanos, shaped && exists
}

// isoReader is the quick path of timestamps: a date, a space or a T, a clock, and if they
// are zoned Z or an offset of hours and minutes.
type isoReader struct {
	zoned bool
	// Neighbours are often of one day, so it keeps the last.
	date     [10]byte
	midnight int64
}

func (r *isoReader) read(v *table.DateTime, text []byte) bool {
	offset := 0
	if r.zoned {
		text, offset = cutOffset(text)
	}
	if len(text) < len("yyyy-MM-dd HH:mm:ss") || text[10] != ' ' && text[10] != 'T' {
		return false
	}
	if date := (*[10]byte)(text); *date != r.date || date[0] == 0 {
		days, ok := isoDate(text)
		if !ok {
			return false
		}
		r.date, r.midnight = *date, int64(days)*secondsPerDay
	}
	seconds, nanos, ok := isoClock(text[11:])
	v.Seconds, v.Nanos, v.Offset = r.midnight+int64(seconds-offset), int32(nanos), int32(offset)
	return ok
}

// cutOffset takes Z or the like of +02:00 off the end of text. Without one, nothing is left.
func cutOffset(text []byte) (rest []byte, offset int) {
	n := len(text)
	switch {
	case n < len("+02:00"):
		return nil, 0
	case text[n-1] == 'Z':
		return text[:n-1], 0
	}
	sign, c := text[n-6], cursor{rest: text[n-5:]}
	hours := c.number(2, 2)
	c.require(c.skip(":"))
	minutes := c.number(2, 2)
	if offset = hours*3600 + minutes*60; !c.done() || minutes >= 60 || offset > maxOffset || sign != '+' && sign != '-' {
		return nil, 0
	}
	return text[:n-6], int(signed(uint64(offset), sign == '-'))
}

package delimited

import (
	"bytes"
	"encoding/binary"
	"math/bits"
)

// field is where one field lies in the data, without its quotes.
type field struct {
	start, end int
	quoted     bool
	escaped    bool // it has doubled quotes or escapes
}

// outcome is how a record ends.
type outcome uint8

const (
	terminated outcome = iota
	goesOn             // with another field
	lastRecord         // the final data ends it
	needsMore
	unclosed // the final data ends inside quotes
)

// splitter finds records and their fields. It alone knows the grammar:
//
//   - A quote opens only as the first byte of a field. Inside, two stand for one.
//   - The escape takes the meaning from the byte after it, in or out of quotes.
//   - What follows a closing quote runs to the next delimiter. Unless it is blank it is junk.
type splitter struct {
	*Dialect
	separator string // the literal field delimiter, if there is one
	comma     int    // the separator if it is one byte that starts no row delimiter, else none

	data  []byte
	final bool
	// marks has a bit for each of the 64 bytes from base that may start a
	// delimiter or be an escape. Bytes that do neither may be marked too.
	base  int
	marks uint64

	// Of the last record:
	slots  []field // its first fields; there is a fixed number, so that memory is bounded
	spare  field   // takes each of the others in turn
	count  int     // of all its fields, kept or not
	junk   int     // where junk follows a closing quote, or -1
	opened int     // where its unclosed quote is
}

// newSplitter returns a splitter that keeps the first keep fields of each record.
func newSplitter(d *Dialect, keep int) splitter {
	s := splitter{Dialect: d, comma: none, slots: make([]field, keep)}
	if d.pattern == nil {
		s.separator = d.field
	}
	if len(s.separator) == 1 && s.separator[0] != d.row[0] {
		s.comma = int(s.separator[0])
	}
	return s
}

func (s *splitter) reset(data []byte, final bool) {
	s.data, s.final, s.base, s.marks = data, final, -64, 0
}

// split reads the record at start, which must not precede the last one read,
// and returns where the next one starts.
func (s *splitter) split(start int) (next int, _ outcome) {
	s.count, s.junk = 0, -1
	data := s.data
	for pos := start; ; pos = next {
		var end int
		pos, end = s.bareFields(pos)
		f := s.nextField()
		f.start, f.quoted, f.escaped = pos, false, false
		if pos < len(data) && int(data[pos]) == s.quote {
			f.start, f.quoted = pos+1, true
			if f.end, f.escaped = s.closingQuote(pos + 1); f.end < 0 {
				if s.opened = pos; s.final {
					return len(data), unclosed
				}
				return start, needsMore
			}
			if pos = f.end + 1; pos < len(data) && int(data[pos]) == s.comma {
				next = pos + 1
				continue
			}
			end = pos
		} else if end < len(data) && data[end] == '\n' && s.anyLine && s.pattern == nil {
			f.end = end
			return end + 1, terminated
		}
		var result outcome
		end, next, result = s.fieldEnd(pos, end, f)
		if !f.quoted {
			f.end = end
		} else if end > pos && s.junk < 0 && len(bytes.TrimLeft(data[pos:end], " \t")) > 0 {
			s.junk = pos
		}
		if result != goesOn {
			if s.pattern != nil && result != needsMore {
				s.splitByPattern(*f)
			}
			return next, result
		}
	}
}

// bareFields is the quick path. It takes fields from pos for as long as each is
// unquoted, and has a delimiter of one byte at its first mark. It returns the
// start of the field that is not so, and a place before which that has no mark.
func (s *splitter) bareFields(pos int) (start, unmarked int) {
	data, fields, n, quote, comma := s.data, s.slots, s.count, s.quote, s.comma
	base, marks := pos, s.marks>>uint(pos-s.base)
	for uint(n) < uint(len(fields)) && uint(pos) < uint(len(data)) && int(data[pos]) != quote {
		if marks == 0 {
			base = s.nextMark(pos)
			marks = s.marks>>uint(base-s.base) | 1
		}
		end := base + bits.TrailingZeros64(marks)
		marks &= marks - 1
		if uint(end) >= uint(len(data)) || int(data[end]) != comma {
			s.count = n
			return pos, end
		}
		f := &fields[n]
		f.start, f.end, f.quoted, f.escaped = pos, end, false, false
		pos, n = end+1, n+1
	}
	s.count = n
	return pos, pos
}

// nextField counts one more field and returns where to note it.
func (s *splitter) nextField() *field {
	if s.count++; s.count > len(s.slots) {
		return &s.spare
	}
	return &s.slots[s.count-1]
}

// fields returns those of the last record that were kept.
func (s *splitter) fields() []field { return s.slots[:min(s.count, len(s.slots))] }

// fieldEnd looks from from for the end of f, whose unquoted part begins at
// start, and for the start of the field or record after it.
func (s *splitter) fieldEnd(start, from int, f *field) (end, next int, _ outcome) {
	data := s.data
	for pos := s.nextMark(from); pos < len(data); pos = s.nextMark(pos + 1) {
		c, rest := data[pos], data[pos:]
		switch {
		case s.anyLine && c == '\n':
			return pos, pos + 1, terminated
		case s.anyLine && c == '\r':
			if len(rest) > 1 && rest[1] == '\n' {
				return pos, pos + 2, terminated
			} else if len(rest) > 1 || s.final {
				return pos, pos + 1, terminated
			}
			return pos, pos, needsMore
		case hasPrefix(rest, s.row):
			return pos, pos + len(s.row), terminated
		case !s.final && (startsPrefix(rest, s.row) || startsPrefix(rest, s.separator)):
			return pos, pos, needsMore
		case s.separator != "" && hasPrefix(rest, s.separator):
			return pos, pos + len(s.separator), goesOn
		case int(c) == s.escape:
			f.escaped = true
			pos++
		}
	}
	if !s.final {
		return len(data), len(data), needsMore
	}
	end = len(data)
	if !s.anyLine { // editors end a file with a line break, whatever its rows end with
		end = start + len(bytes.TrimRight(data[start:], "\r\n"))
	}
	return end, len(data), lastRecord
}

func hasPrefix(data []byte, prefix string) bool {
	return len(data) >= len(prefix) && string(data[:len(prefix)]) == prefix
}

// startsPrefix reports whether data ends part of the way through delimiter.
func startsPrefix(data []byte, delimiter string) bool {
	return len(data) < len(delimiter) && string(data) == delimiter[:len(data)]
}

// closingQuote returns where the quoted text from pos ends, or -1.
func (s *splitter) closingQuote(pos int) (at int, escaped bool) {
	data := s.data
	for at = -1; pos < len(data); escaped = true {
		if at < pos {
			ahead := bytes.IndexByte(data[pos:], byte(s.quote))
			if ahead < 0 {
				break
			}
			at = pos + ahead
		}
		if s.escape != none {
			if ahead := bytes.IndexByte(data[pos:at], byte(s.escape)); ahead >= 0 {
				pos += ahead + 2
				continue
			}
		}
		if at+1 == len(data) || data[at+1] != data[at] {
			return at, escaped
		}
		pos = at + 2
	}
	return -1, escaped
}

func (s *splitter) splitByPattern(line field) {
	s.count = 0
	start := line.start
	for _, match := range s.pattern.FindAllIndex(s.data[line.start:line.end], len(s.slots)) {
		*s.nextField() = field{start: start, end: line.start + match[0]}
		start = line.start + match[1]
	}
	*s.nextField() = field{start: start, end: line.end}
}

// nextMark returns the first marked place from pos on, or one past the data.
func (s *splitter) nextMark(pos int) int {
	for pos < len(s.data) {
		if ahead := s.marks >> uint(pos-s.base); ahead != 0 {
			return pos + bits.TrailingZeros64(ahead)
		}
		if pos = max(pos, s.base+64); pos < len(s.data) {
			s.base, s.marks = pos, s.marksAt(pos)
		}
	}
	return pos
}

func (s *splitter) marksAt(pos int) uint64 {
	var chunk *[64]byte
	if rest := s.data[pos:]; len(rest) >= 64 {
		chunk = (*[64]byte)(rest)
	} else {
		chunk = new([64]byte)
		copy(chunk[:], rest)
	}
	first := s.row[0]
	if s.separator != "" {
		first = s.separator[0]
	}
	marks := mark(chunk, first)
	if !s.anyLine {
		marks |= mark(chunk, s.row[0])
	}
	if s.escape != none {
		marks |= mark(chunk, byte(s.escape))
	}
	return marks
}

// mark returns a bit for each byte that is c, or CR or below. It tests eight
// bytes at once. If c is not ASCII, it marks some others too.
func mark(chunk *[64]byte, c byte) uint64 {
	const (
		eachByte = 0x0101010101010101
		gather   = 0x0002040810204081 // moves the high bits of all bytes into the top byte
	)
	wanted, nonASCII := uint64(c&0x7f)*eachByte, uint64(^c&0x80)*eachByte
	word := func(i int) uint64 {
		// Each sum sets the high bit of the bytes that are not what it tests for.
		w := binary.LittleEndian.Uint64(chunk[i:])
		low := w & (0x7f * eachByte)
		other := ((low^wanted)+0x7f*eachByte)&(low+(0x7f-'\r')*eachByte) | w&nonASCII
		return other & (0x80 * eachByte) * gather >> 56 << i
	}
	return ^(word(0) | word(8) | word(16) | word(24) | word(32) | word(40) | word(48) | word(56))
}

// appendText appends a field's value, with doubled quotes and escapes undone. An
// escape before an ordinary character stays, so \N and C:\temp are unchanged.
func (s *splitter) appendText(dst []byte, f field) []byte {
	start, quote, escape := len(dst), s.quote, s.escape
	dst = append(dst, s.data[f.start:f.end]...)
	text, n := dst[start:], 0
	for i := 0; i < len(text); i++ {
		if c := int(text[i]); i+1 < len(text) && (c == quote && f.quoted || c == escape && s.special(text[i+1])) {
			i++
		}
		text[n] = text[i]
		n++
	}
	return dst[:start+n]
}

// special reports whether c has a meaning in csv.
func (d *Dialect) special(c byte) bool {
	return int(c) == d.quote || int(c) == d.escape || c == d.field[0] || c == d.row[0] || c == '\r' || c == '\n'
}

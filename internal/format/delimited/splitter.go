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
	keep      int    // how many fields of a record to keep, so that memory is bounded

	data  []byte
	final bool
	// marks has a bit for each of the 64 bytes from base that may start a
	// delimiter or be an escape. Bytes that do neither may be marked too.
	base  int
	marks uint64

	// Of the last record:
	fields []field
	count  int // of all its fields, kept or not
	junk   int // where junk follows a closing quote, or -1
	opened int // where its unclosed quote is
}

func newSplitter(d *Dialect, keep int) splitter {
	s := splitter{Dialect: d, keep: keep}
	if d.pattern == nil {
		s.separator = d.field
	}
	return s
}

func (s *splitter) reset(data []byte, final bool) {
	s.data, s.final, s.base, s.marks = data, final, -64, 0
}

// split reads the record at start, which must not precede the last one read,
// and returns where the next one starts.
func (s *splitter) split(start int) (next int, _ outcome) {
	s.fields, s.count, s.junk = s.fields[:0], 0, -1
	data, comma := s.data, none
	if len(s.separator) == 1 && s.separator[0] != s.row[0] {
		comma = int(s.separator[0])
	}
	for pos := start; ; {
		f := field{start: pos}
		if pos < len(data) && int(data[pos]) == s.quote {
			s.opened, f.start, f.quoted = pos, pos+1, true
			if f.end, f.escaped = s.closingQuote(pos + 1); f.end < 0 {
				if s.final {
					return len(data), unclosed
				}
				return start, needsMore
			}
			pos = f.end + 1
		}

		// Most fields end at the next mark, with a delimiter of one byte.
		end, result, more := pos, terminated, true
		if ahead := s.marks >> uint(pos-s.base); ahead != 0 {
			end += bits.TrailingZeros64(ahead)
		}
		if end < len(data) && int(data[end]) == comma {
			next = end + 1
		} else {
			var escaped bool
			end, next, result, more, escaped = s.fieldEnd(end, pos)
			f.escaped = f.escaped || escaped
		}

		if !f.quoted {
			f.end = end
		} else if end > pos && s.junk < 0 && len(bytes.TrimLeft(data[pos:end], " \t")) > 0 {
			s.junk = pos
		}
		if s.count++; s.count <= s.keep {
			s.fields = append(s.fields, f)
		}
		if !more {
			if s.pattern != nil && result != needsMore {
				s.splitByPattern(f)
			}
			return next, result
		}
		pos = next
	}
}

// fieldEnd looks from pos for the end of a field whose unquoted part begins at
// start. more says that another field follows at next; else result is the record's.
func (s *splitter) fieldEnd(pos, start int) (end, next int, result outcome, more, escaped bool) {
	data := s.data
	for ; ; pos++ {
		if pos = s.nextMark(pos); pos >= len(data) {
			break
		}
		c, rest := data[pos], data[pos:]
		switch {
		case s.anyLine && c == '\n':
			return pos, pos + 1, terminated, false, escaped
		case s.anyLine && c == '\r':
			if len(rest) > 1 && rest[1] == '\n' {
				return pos, pos + 2, terminated, false, escaped
			} else if len(rest) > 1 || s.final {
				return pos, pos + 1, terminated, false, escaped
			}
			return pos, pos, needsMore, false, escaped
		case hasPrefix(rest, s.row):
			return pos, pos + len(s.row), terminated, false, escaped
		case !s.final && (startsPrefix(rest, s.row) || startsPrefix(rest, s.separator)):
			return pos, pos, needsMore, false, escaped
		case s.separator != "" && hasPrefix(rest, s.separator):
			return pos, pos + len(s.separator), terminated, true, escaped
		case int(c) == s.escape:
			escaped = true
			pos++
		}
	}
	if !s.final {
		return len(data), len(data), needsMore, false, escaped
	}
	end = len(data)
	if !s.anyLine { // editors end a file with a line break, whatever its rows end with
		end = start + len(bytes.TrimRight(data[start:], "\r\n"))
	}
	return end, len(data), lastRecord, false, escaped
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
	s.fields = s.fields[:0]
	start := line.start
	for _, match := range s.pattern.FindAllIndex(s.data[line.start:line.end], s.keep) {
		s.fields = append(s.fields, field{start: start, end: line.start + match[0]})
		start = line.start + match[1]
	}
	s.fields = append(s.fields, field{start: start, end: line.end})
	s.count = len(s.fields)
	s.fields = s.fields[:min(s.count, s.keep)]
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
// bytes at once, and a borrow between them may mark the byte after a true one.
func mark(chunk *[64]byte, c byte) (marks uint64) {
	const (
		eachByte = 0x0101010101010101
		gather   = 0x0002040810204081 // moves the high bits of all bytes into the top byte
	)
	wanted := uint64(c) * eachByte
	for i := 0; i < 64; i += 8 {
		w := binary.LittleEndian.Uint64(chunk[i:])
		x := w ^ wanted
		found := ((x-eachByte)&^x | (w-('\r'+1)*eachByte)&^w) & (0x80 * eachByte)
		marks = marks>>8 | (found*gather)&(0xff<<56)
	}
	return marks
}

// appendText appends the value of a field that has doubled quotes or escapes. An
// escape before an ordinary character stays, so \N and C:\temp are unchanged.
func (s *splitter) appendText(dst []byte, f field) []byte {
	raw := s.data[f.start:f.end]
	for i := 0; i < len(raw); i++ {
		if c := int(raw[i]); i+1 < len(raw) && (c == s.quote && f.quoted || c == s.escape && s.special(raw[i+1])) {
			i++
		}
		dst = append(dst, raw[i])
	}
	return dst
}

// special reports whether c has a meaning in csv.
func (d *Dialect) special(c byte) bool {
	return int(c) == d.quote || int(c) == d.escape || c == d.field[0] || c == d.row[0] || c == '\r' || c == '\n'
}

package delimited

import (
	"bytes"
	"math/bits"

	"github.com/culvert-sync/culvert/internal/format/marks"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// field is where one field lies in the data. It is escaped if it has doubled quotes or escapes.
type field = scalar.Cell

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
	// The bytes that may have a meaning outside quotes, and inside them.
	outside, inside *marks.Index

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
	outside, inside := []byte{d.row[0]}, []byte{byte(d.quote)}
	if s.separator != "" {
		outside = append(outside, s.separator[0])
	}
	if d.anyLine {
		outside = append(outside, '\r')
	}
	if d.escape != none {
		inside = append(inside, byte(d.escape))
	}
	if d.quote != none {
		outside = append(outside, inside...)
	}
	s.outside, s.inside = marks.NewIndex(marks.SetOf(outside...)), marks.NewIndex(marks.SetOf(inside...))
	return s
}

func (s *splitter) reset(data []byte, final bool) {
	s.data, s.final = data, final
	s.outside.Reset(data)
	s.inside.Reset(data)
}

// split reads the record at start, and returns where the next one starts.
func (s *splitter) split(start int) (next int, _ outcome) {
	s.count, s.junk = 0, -1
	data := s.data
	for pos := start; ; pos = next {
		var end int
		pos, end = s.plainFields(pos)
		f := s.nextField()
		f.Start, f.Quoted, f.Escaped = pos, false, false
		if pos < len(data) && int(data[pos]) == s.quote {
			f.Start, f.Quoted = pos+1, true
			if f.End, f.Escaped = s.closingQuote(pos + 1); f.End < 0 {
				if s.opened = pos; s.final {
					return len(data), unclosed
				}
				return start, needsMore
			}
			if pos = f.End + 1; pos < len(data) && int(data[pos]) == s.comma {
				next = pos + 1
				continue
			}
			end = pos
		} else if end < len(data) && data[end] == '\n' && s.anyLine && s.pattern == nil {
			f.End = end
			return end + 1, terminated
		}
		var result outcome
		end, next, result = s.fieldEnd(pos, end, f)
		if !f.Quoted {
			f.End = end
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

// plainFields is the quick path. It takes fields from pos for as long as a delimiter of
// one byte is the first mark of each, or follows a closing quote that is. It returns the
// start of the field that is not so, and a place before which that has no mark.
func (s *splitter) plainFields(pos int) (start, unmarked int) {
	data, fields, n := s.data, s.slots, s.count
	base, near := pos, s.outside.Near(pos)
	for ; uint(n) < uint(len(fields)); n++ {
		if near == 0 {
			if base, near = pos, s.outside.Near(pos); near == 0 {
				break
			}
		}
		f, end := &fields[n], base+bits.TrailingZeros64(near)
		if near &= near - 1; int(data[end]) == s.comma {
			f.Start, f.End, f.Quoted, f.Escaped = pos, end, false, false
			pos = end + 1
			continue
		}
		if int(data[pos]) != s.quote {
			s.count = n
			return pos, end
		}
		ahead := s.inside.Near(pos + 1)
		end = pos + 1 + bits.TrailingZeros64(ahead)
		if ahead == 0 || end+1 >= len(data) || int(data[end]) != s.quote || int(data[end+1]) != s.comma {
			break
		}
		f.Start, f.End, f.Quoted, f.Escaped = pos+1, end, true, false
		pos, near = end+2, 0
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
	for pos := s.outside.Next(from); pos < len(data); pos = s.outside.Next(pos + 1) {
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
			f.Escaped = true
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
	for at = s.inside.Next(pos); at < len(data); at, escaped = s.inside.Next(at+2), true {
		if int(data[at]) == s.quote && (at+1 == len(data) || data[at+1] != data[at]) {
			return at, escaped
		}
	}
	return -1, escaped
}

func (s *splitter) splitByPattern(line field) {
	s.count = 0
	start := line.Start
	for _, match := range s.pattern.FindAllIndex(s.data[line.Start:line.End], len(s.slots)) {
		*s.nextField() = field{Start: start, End: line.Start + match[0]}
		start = line.Start + match[1]
	}
	*s.nextField() = field{Start: start, End: line.End}
}

// appendText appends a field's value, with doubled quotes and escapes undone. An
// escape before an ordinary character stays, so \N and C:\temp are unchanged.
func (s *splitter) appendText(dst []byte, f field) []byte {
	text := s.data[f.Start:f.End]
	for f.Escaped && s.escape == none {
		at := bytes.IndexByte(text, byte(s.quote))
		if at < 0 {
			break
		}
		dst, text = append(dst, text[:at+1]...), text[at+2:]
	}
	start, quote, escape := len(dst), s.quote, s.escape
	if dst = append(dst, text...); escape == none {
		return dst
	}
	text, n := dst[start:], 0
	for i := 0; i < len(text); i++ {
		if c := int(text[i]); i+1 < len(text) && (c == quote && f.Quoted || c == escape && s.special(text[i+1])) {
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

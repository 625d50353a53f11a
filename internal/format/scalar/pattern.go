package scalar

import (
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Pattern is a compiled pattern of Java's DateTimeFormatter, with English names
// of months and days. It is safe for concurrent use.
type Pattern struct {
	source string
	parts  []part
	strict bool // see [CompileStrictPattern]
}

// part is literal text, a run of one letter, or the [ or ] of an optional section.
type part struct {
	letter byte // 0 for literal text
	count  int
	text   string
}

const (
	dateLetters   = "yMdDEYwQ"
	clockLetters  = "HhmsSakK"
	offsetLetters = "XxZ"
)

// longestRun gives the letters that are known, and how often each may repeat.
var longestRun = map[byte]int{
	'y': 9, 'u': 9, 'M': 4, 'd': 2, 'D': 3, 'E': 4, 'H': 2, 'h': 2, 'm': 2, 's': 2, 'S': 9, 'a': 1, 'X': 5, 'x': 5, 'Z': 3,
}

// CompilePattern reads a pattern with the letters y u M d D E H h m s S a X x Z,
// text in single quotes, and optional sections in square brackets.
func CompilePattern(pattern string) (*Pattern, error) { return compilePattern(pattern, false) }

func compilePattern(pattern string, strict bool) (*Pattern, error) {
	p := &Pattern{source: pattern, strict: strict}
	bad := func(problem string) *diag.Error { return diag.BadOption.Errorf("the pattern %q %s", pattern, problem) }
	if pattern == "" {
		return nil, bad("is empty").Fix("write one such as \"yyyy-MM-dd\"")
	}
	optional := false
	for rest := pattern; rest != ""; {
		switch c := rest[0]; {
		case c == '\'':
			text, after, closed := cutQuoted(rest)
			if !closed {
				return nil, bad("has a quote that is never closed").Fix("write '' for a single quote")
			}
			p.parts, rest = append(p.parts, part{text: text}), after
		case c == '[' || c == ']':
			if optional == (c == '[') {
				return nil, bad("has square brackets that nest or do not pair").Fix("put literal brackets in single quotes")
			}
			optional = !optional
			p.parts, rest = append(p.parts, part{letter: c}), rest[1:]
		case 'a' <= lower(c) && lower(c) <= 'z':
			after := strings.TrimLeft(rest, rest[:1])
			run := rest[:len(rest)-len(after)]
			if len(run) > longestRun[c] && (!strict || len(run) > longestStrictRun[c]) {
				return nil, bad("has "+run+", which is not supported").Fix("%s", letterFix(c))
			}
			if c == 'u' {
				c = 'y' // they differ only before the year 1
			}
			p.parts, rest = append(p.parts, part{letter: c, count: len(run)}), after
		default:
			p.parts, rest = append(p.parts, part{text: rest[:1]}), rest[1:]
		}
	}
	if optional {
		p.parts = append(p.parts, part{letter: ']'})
	}
	return p, nil
}

func letterFix(letter byte) string {
	switch {
	case letter == 'Y':
		return "Y is the year that a week belongs to; write yyyy for the year, and dd for the day"
	case longestRun[letter] > 0:
		return "the longest form is " + strings.Repeat(string(letter), longestRun[letter])
	}
	return "the letters are y u M d D E H h m s S a X x Z; put other text in single quotes, as in 'T'"
}

// cutQuoted takes quoted text from the front of s. Two quotes stand for one.
func cutQuoted(s string) (text, rest string, closed bool) {
	if rest, ok := strings.CutPrefix(s, "''"); ok {
		return "'", rest, true
	}
	for rest = s; ; text += "'" {
		var piece string
		piece, rest, closed = strings.Cut(rest[1:], "'")
		if text += piece; !closed || !strings.HasPrefix(rest, "'") {
			return text, rest, closed
		}
	}
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.source }

// find returns the first of the pattern's letters that is among letters, or 0.
func (p *Pattern) find(letters string) byte {
	if p == nil {
		return 0
	}
	for _, part := range p.parts {
		if strings.IndexByte(letters, part.letter) >= 0 {
			return part.letter
		}
	}
	return 0
}

// detectable reports whether the pattern has its numbers in the order that
// detection assumes, so that the two cannot read one text differently.
func (p *Pattern) detectable(kind table.Kind) bool {
	order := "yMdHmsS"
	if kind == table.Time {
		order = "HmsS"
	}
	for _, part := range p.parts {
		if !part.numeric() {
			continue
		}
		if order == "" || part.letter != order[0] || part.letter == 'y' && part.count == 2 {
			return false
		}
		order = order[1:]
	}
	return true
}

func (p part) numeric() bool {
	return strings.IndexByte("ydDHhmsSkK", p.letter) >= 0 || p.letter == 'M' && p.count <= 2
}

// Append writes t, at its own offset.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	r := readingOfDateTime(table.DateTimeOf(t))
	r.zoned = true
	return p.append(dst, &r)
}

func (p *Pattern) append(dst []byte, r *reading) []byte {
	for i := range p.parts {
		dst = p.parts[i].append(dst, r)
	}
	return dst
}

func (p *part) append(dst []byte, r *reading) []byte {
	var v int
	switch p.letter {
	case 'y':
		if p.count != 2 {
			return appendYear(dst, r.year, p.count)
		}
		v = max(r.year, -r.year) % 100
	case 'M':
		if p.count > 2 {
			return append(dst, p.name(time.Month(r.month).String())...)
		}
		v = r.month
	case 'd':
		v = r.day
	case 'D':
		v = r.date().YearDay()
	case 'E':
		return append(dst, p.name(r.date().Weekday().String())...)
	case 'H':
		v = r.hour
	case 'h':
		v = (r.hour+11)%12 + 1
	case 'k':
		v = (r.hour+23)%24 + 1
	case 'K':
		v = r.hour % 12
	case 'Q':
		v = (r.month + 2) / 3
	case 'w':
		v = (r.endOfWeek().YearDay() + 6) / 7
	case 'Y':
		if v = r.endOfWeek().Year(); p.count != 2 {
			return appendYear(dst, v, p.count)
		}
		v = max(v, -v) % 100
	case 'm':
		v = r.minute
	case 's':
		v = r.second
	case 'S':
		v = r.nanos / int(powersOfTen[9-p.count])
	case 'a':
		return append(dst, "AP"[r.hour/12], 'M')
	case 'X', 'x', 'Z':
		return p.appendOffset(dst, r)
	default:
		return append(dst, p.text...)
	}
	if p.count == 2 && v < 100 {
		return appendTwo(dst, v)
	}
	return appendPadded(dst, uint64(v), p.count)
}

// name shortens the name of a month or a day, unless the part asks for all of it.
func (p *part) name(full string) string {
	if p.count < 4 {
		return full[:3]
	}
	return full
}

// appendOffset writes nothing for a zone-less value, rather than invent a zone.
func (p *part) appendOffset(dst []byte, r *reading) []byte {
	switch {
	case !r.zoned:
		return dst
	case p.letter == 'Z':
		return appendOffset(dst, r.offset, 2)
	case p.letter == 'X' && r.offset == 0:
		return append(dst, 'Z')
	}
	return appendOffset(dst, r.offset, p.count)
}

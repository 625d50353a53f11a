package scalar

import (
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// longestStrictRun gives the letters that only a strict pattern has.
var longestStrictRun = map[byte]int{'Y': 9, 'w': 2, 'Q': 2, 'k': 2, 'K': 2}

// CompileStrictPattern is [CompilePattern] for the functions of a query, which follow
// Java to the letter. It adds Y w Q k K, and reads exactly two digits for a doubled letter.
func CompileStrictPattern(pattern string) (*Pattern, error) { return compilePattern(pattern, true) }

// endOfWeek returns the Saturday of r's week. In English, Java's weeks start on
// Sunday, and the first of a year is the one with January 1.
func (r *reading) endOfWeek() time.Time {
	day := r.date()
	return day.AddDate(0, 0, int(time.Saturday-day.Weekday()))
}

// Writing returns the pattern for values of a kind. It leaves out each optional section
// that asks for something which they lack, and fails if another part does.
func (p *Pattern) Writing(kind table.Kind) (*Pattern, error) {
	lacking := map[table.Kind]string{
		table.Date: clockLetters + offsetLetters, table.Time: dateLetters + offsetLetters, table.Timestamp: offsetLetters,
	}[kind]
	out := &Pattern{source: p.source, strict: p.strict}
	for rest := p.parts; len(rest) > 0; {
		n := 1
		if rest[0].letter == '[' {
			n += slices.IndexFunc(rest, func(p part) bool { return p.letter == ']' })
		}
		switch letter := (&Pattern{parts: rest[:n]}).find(lacking); {
		case letter == 0:
			out.parts = append(out.parts, rest[:n]...)
		case n == 1:
			return nil, diag.BadOption.Errorf("the pattern %q has the letter %c, which a %s has no value for", p, letter, kind).
				Fix("months are MM and minutes mm; or CAST the value to another type first")
		}
		rest = rest[n:]
	}
	return out, nil
}

// AppendDateTime writes v, which is not infinite, at its own offset.
func (p *Pattern) AppendDateTime(dst []byte, v table.DateTime) []byte {
	r := readingOfDateTime(v)
	r.zoned = true
	return p.append(dst, &r)
}

// Readable refuses a pattern that only writes.
func (p *Pattern) Readable() error {
	if letter := p.find("YwQ"); letter != 0 {
		return diag.BadOption.Errorf("the pattern %q has the letter %c, which cannot be read", p, letter).
			Fix("write yyyy for the year, MM for the month and dd for the day")
	}
	return nil
}

// Read returns the wall-clock reading that text spells, as a zone-less timestamp. As in
// Java, a day from 29 to 31 that its month lacks is the month's last.
func (p *Pattern) Read(text []byte) (table.DateTime, bool) {
	r, ok := p.parse(text)
	if r.offset = 0; p.find("y") == 0 {
		r.year = 1970
	}
	v, exists := r.dateTime()
	for ok && !exists && 28 < r.day && r.day <= 31 {
		r.day--
		v, exists = r.dateTime()
	}
	return v, ok && exists
}

package javaregex

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"
)

// Limits of an expression.
const (
	maxNesting    = 200
	maxTranslated = 4 << 20 // bytes; one \p{L} takes about 12 KiB
)

// traits is what running an expression needs to know of it.
type traits struct {
	groups int
	names  map[string]int
	// literal is the text that it stands for, if it is nothing but text.
	literal string
	empty   bool // it can match no characters
	// These say which anchors it has that Go reads otherwise in some texts.
	lines, finalLine, words bool
}

// flags are the letters of (?idmsuxU) that are in force.
type flags string

func (f flags) has(letter rune) bool { return strings.ContainsRune(string(f), letter) }

// translator rewrites an expression for each of the two engines.
type translator struct {
	traits
	rest          string
	flags         flags
	depth         int
	err           error
	linear, exact []byte
	backtracks    bool // only exact is of use
	text          []byte
	fancy         bool // it is more than text
}

func translate(source string) (*translator, error) {
	if !utf8.ValidString(source) {
		return nil, errors.New("it is not valid UTF-8")
	}
	t := &translator{rest: unquote(source)}
	if t.empty = t.alternatives(); t.rest != "" {
		t.fail("a ) closes nothing")
	}
	if !t.fancy {
		t.literal = string(t.text)
	}
	return t, t.err
}

// unquote replaces each \Q...\E by escapes of its characters.
func unquote(source string) string {
	var b strings.Builder
	for {
		i := strings.IndexByte(source, '\\')
		if i < 0 || i == len(source)-1 {
			return b.String() + source
		}
		if source[i+1] != 'Q' {
			b.WriteString(source[:i+2])
			source = source[i+2:]
			continue
		}
		b.WriteString(source[:i])
		var quoted string
		quoted, source, _ = strings.Cut(source[i+2:], `\E`)
		for _, c := range quoted {
			fmt.Fprintf(&b, `\x{%x}`, c)
		}
	}
}

// fail notes the first error, and ends the input so that every loop ends.
func (t *translator) fail(format string, args ...any) {
	if t.rest = ""; t.err == nil {
		t.err = fmt.Errorf(format, args...)
	}
}

func (t *translator) take(prefix string) bool {
	var found bool
	t.rest, found = strings.CutPrefix(t.rest, prefix)
	return found
}

func (t *translator) next() rune {
	c, size := utf8.DecodeRuneInString(t.rest)
	t.rest = t.rest[size:]
	return c
}

// skipComments passes over what the flag x lets stand between the parts.
func (t *translator) skipComments() {
	for t.flags.has('x') {
		if t.rest = strings.TrimLeft(t.rest, " \t\n\v\f\r"); !t.take("#") {
			return
		}
		_, t.rest, _ = strings.Cut(t.rest, "\n")
	}
}

func (t *translator) write(linear, exact string) {
	t.linear, t.exact = append(t.linear, linear...), append(t.exact, exact...)
	if len(t.exact) > maxTranslated {
		t.fail("it is too large")
	}
}

// syntax writes something other than a plain character.
func (t *translator) syntax(text string) {
	t.fancy = true
	t.write(text, text)
}

func (t *translator) exactOnly(text string) {
	t.backtracks = true
	t.syntax(text)
}

// alternatives reads up to a ) or the end. Like the methods below it, it reports
// whether what it read can match no characters.
func (t *translator) alternatives() (empty bool) {
	for sequence := true; ; {
		switch t.skipComments(); {
		case t.rest == "" || t.rest[0] == ')':
			return empty || sequence
		case t.take("|"):
			t.syntax("|")
			empty, sequence = empty || sequence, true
		default:
			sequence = t.repeated() && sequence
		}
	}
}

var (
	counts     = regexp.MustCompile(`^(?:[?*+]|\{(\d{1,9})(?:,(\d{0,9}))?\})`)
	flagChange = regexp.MustCompile(`^\(\?([idmsuxU]*)(?:-([idmsuxU]*))?([:)])`)
	groupName  = regexp.MustCompile(`^<([a-zA-Z][a-zA-Z0-9]*)>`)
)

func (t *translator) repeated() (empty bool) {
	if m := flagChange.FindStringSubmatch(t.rest); m != nil && m[3] == ")" {
		t.changeFlags(m)
		return true
	}
	linearStart, exactStart := len(t.linear), len(t.exact)
	enclose := func(open string) {
		t.linear = append(t.linear[:linearStart], open+string(t.linear[linearStart:])+")"...)
		t.exact = append(t.exact[:exactStart], open+string(t.exact[exactStart:])+")"...)
	}
	empty = t.atom()
	t.skipComments()
	m := counts.FindStringSubmatch(t.rest)
	if m == nil {
		return empty
	}
	t.take(m[0])
	count := m[0]
	least, _ := strconv.Atoi(m[1])
	if most, err := strconv.Atoi(m[2]); err == nil && most < least {
		t.fail("the counts of %s are the wrong way round", count)
	} else if m[1] != "" {
		// Go takes a count with a leading zero for text.
		count = leadingZeros.ReplaceAllString(count, "$1")
	}
	// The engines disagree on what a group holds after a round that matched nothing.
	t.backtracks = t.backtracks || empty && count != "?"
	enclose("(?:")
	t.syntax(count)
	if t.take("?") {
		t.syntax("?")
	} else if t.take("+") {
		t.backtracks = true
		enclose("(?>")
	}
	return empty || count != "+" && least == 0
}

var leadingZeros = regexp.MustCompile(`\b0+(\d)`)

func (t *translator) changeFlags(m []string) {
	t.take(m[0])
	on := strings.ReplaceAll(m[1], "U", "Uu")
	var now []rune
	for _, letter := range "idmsuxU" {
		if (t.flags + flags(on)).has(letter) && !flags(m[2]).has(letter) {
			now = append(now, letter)
		}
	}
	t.flags = flags(now)
}

func (t *translator) atom() (empty bool) {
	if t.rest[0] == '(' {
		return t.group()
	}
	switch c := t.next(); c {
	case '[':
		t.syntax(t.class().String())
	case '.':
		if t.flags.has('s') {
			t.syntax(everything.String())
		} else {
			t.syntax(t.lineEnds().not().String())
		}
	case '^':
		t.lineStart()
		return true
	case '$':
		t.lineEnd(t.flags.has('m'))
		return true
	case '\\':
		return t.escaped()
	case '*', '+', '?', '{':
		t.fail("%c has nothing to repeat; put a backslash before a plain one", c)
	default:
		t.character(c)
	}
	return false
}

func (t *translator) character(c rune) {
	s := t.cased(set{{c, c}})
	t.fancy = t.fancy || len(s) > 1 || s[0].low != s[0].high || !utf8.ValidRune(c)
	t.text = utf8.AppendRune(t.text, c)
	t.write(s.String(), s.String())
}

func (t *translator) cased(s set) set {
	if t.flags.has('i') {
		return s.folded(t.flags.has('u'))
	}
	return s
}

func (t *translator) nest() (leave func()) {
	if t.depth++; t.depth > maxNesting {
		t.fail("it nests more than %d levels deep", maxNesting)
	}
	return func() { t.depth-- }
}

func (t *translator) group() (empty bool) {
	defer t.nest()()
	outer := t.flags
	if m := flagChange.FindStringSubmatch(t.rest); m != nil {
		t.changeFlags(m)
		t.syntax("(?:")
	} else if open := t.takeAny("(?=", "(?!", "(?<=", "(?<!", "(?>"); open != "" {
		t.exactOnly(open)
		empty = open != "(?>"
	} else {
		t.groups++
		if t.take("("); t.take("?") {
			t.nameGroup()
		}
		t.syntax("(")
	}
	empty = t.alternatives() || empty
	if !t.take(")") {
		t.fail("a ( is never closed")
	}
	t.flags = outer
	t.syntax(")")
	return empty
}

func (t *translator) takeAny(prefixes ...string) string {
	for _, prefix := range prefixes {
		if t.take(prefix) {
			return prefix
		}
	}
	return ""
}

func (t *translator) nameGroup() {
	switch m := groupName.FindStringSubmatch(t.rest); {
	case m == nil:
		t.fail("(?%.8s starts no known kind of group; a name is (?<letters>...)", t.rest)
	case t.names[m[1]] > 0:
		t.fail("two groups are called %s", m[1])
	default:
		if t.take(m[0]); t.names == nil {
			t.names = map[string]int{}
		}
		t.names[m[1]] = t.groups
	}
}

func (t *translator) lineEnds() set {
	if t.flags.has('d') {
		return spans("\n\n")
	}
	return lineEnds
}

// outsideCRLF holds everywhere but between the two halves of a line end.
const outsideCRLF = `(?!(?<=\r)\n)`

func (t *translator) lineStart() {
	if !t.flags.has('m') {
		t.syntax(`\A`)
		return
	}
	exact := `(?<!` + t.lineEnds().not().String() + `)(?!\z)`
	if !t.flags.has('d') {
		exact += outsideCRLF
	}
	t.lines, t.fancy = true, true
	t.write(`\A`, exact)
}

func (t *translator) lineEnd(ofAnyLine bool) {
	exact := `(?=(?:\r\n|` + lineEnds.String() + `)?\z)` + outsideCRLF
	switch unix := t.flags.has('d'); {
	case ofAnyLine && unix:
		exact = `(?![^\n])`
	case ofAnyLine:
		exact = `(?!` + lineEnds.not().String() + `)` + outsideCRLF
	case unix:
		exact = `(?=\n?\z)`
	}
	t.lines, t.finalLine, t.fancy = t.lines || ofAnyLine, true, true
	t.write(`\z`, exact)
}

package javaregex

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf16"
)

// escaped reads what follows a backslash outside a class.
func (t *translator) escaped() (empty bool) {
	switch letter := t.takeAny("A", "z", "Z", "G", "b", "B", "R", "X", "k"); letter {
	case "A", "z":
		t.syntax(`\` + letter)
	case "Z":
		t.lineEnd(false)
	case "G":
		t.exactOnly(`\G`)
	case "b", "B":
		t.words = true
		t.syntax(`\` + letter)
	case "R":
		t.syntax(`(?:\r\n|` + vertical.String() + `)`)
		return false
	case "X":
		t.exactOnly(`\X`)
		return false
	case "k":
		if m := groupName.FindStringSubmatch(t.rest); m != nil && t.names[m[1]] > 0 {
			t.take(m[0])
			t.backReference(t.names[m[1]])
		} else {
			t.fail(`\k names no group before it`)
		}
	default:
		return t.numberOrCharacters()
	}
	return true
}

func (t *translator) numberOrCharacters() (empty bool) {
	if t.rest != "" && t.rest[0] >= '1' && t.rest[0] <= '9' {
		group := int(t.next() - '0')
		for t.rest != "" && digits.has(rune(t.rest[0])) && group*10+int(t.rest[0]-'0') <= t.groups {
			group = group*10 + int(t.next()-'0')
		}
		t.backReference(group)
		return true
	}
	if s := t.namedClass(); s != nil {
		t.syntax(s.String())
	} else {
		t.character(t.escapedCharacter())
	}
	return false
}

func (t *translator) backReference(group int) {
	open := "(?:"
	if t.flags.has('i') {
		open = "(?i:"
	}
	t.exactOnly(fmt.Sprintf(`%s\k<%d>)`, open, group))
}

var propertyName = regexp.MustCompile(`^(?:\{([^}]*)\}|[A-Z])`)

// namedClass reads the d of \d and its like, or returns nil.
func (t *translator) namedClass() set {
	letter := t.takeAny("d", "D", "w", "W", "s", "S", "h", "H", "v", "V", "p", "P")
	lower := strings.ToLower(letter)
	s := map[string]set{"d": digits, "w": wordChars, "s": spaces, "h": horizontal, "v": vertical}[lower]
	switch name := map[string]string{"d": "digit", "w": "word", "s": "space"}[lower]; {
	case name != "" && t.flags.has('U'):
		s = binaryProperty(name)
	case lower == "p":
		name = propertyName.FindString(t.rest)
		t.take(name)
		if s = property(strings.Trim(name, "{}"), t.flags.has('U')); len(s) == 0 {
			t.fail(`\%s%s is no class of characters that Culvert knows`, letter, name)
		}
		s = t.cased(s)
	}
	if letter != lower {
		return s.not()
	}
	return s
}

var codePoint = regexp.MustCompile(`^(?:0([0-3][0-7]{2}|[0-7]{1,2})|x([[:xdigit:]]{2})|x\{0*([[:xdigit:]]{1,6})\}|u([[:xdigit:]]{4}))`)

// escapedCharacter reads what follows a backslash and stands for one character.
func (t *translator) escapedCharacter() rune {
	if m := codePoint.FindStringSubmatch(t.rest); m != nil {
		t.take(m[0])
		return t.numbered(m)
	}
	if t.rest == "" {
		t.fail("it ends in a backslash")
		return 0
	}
	c := t.next()
	switch i := strings.IndexRune("tnrfae", c); {
	case i >= 0:
		return rune("\t\n\r\f\a\x1b"[i])
	case c == 'c' && t.rest != "":
		return t.next() ^ 64
	case c != '_' && wordChars.has(c):
		t.fail(`\%c means nothing here`, c)
	}
	return c
}

func (t *translator) numbered(m []string) rune {
	if m[1] != "" {
		n, _ := strconv.ParseInt(m[1], 8, 32)
		return rune(n)
	}
	n, _ := strconv.ParseInt(m[2]+m[3]+m[4], 16, 32)
	if n > unicode.MaxRune {
		t.fail(`\%s is beyond Unicode`, m[0])
		return 0
	}
	if rest, ok := strings.CutPrefix(t.rest, `\u`); ok && len(rest) >= 4 {
		low, _ := strconv.ParseInt(rest[:4], 16, 32)
		if c := utf16.DecodeRune(rune(n), rune(low)); c != unicode.ReplacementChar {
			t.rest = rest[4:]
			return c
		}
	}
	return rune(n)
}

// class reads what follows a [, through its ].
func (t *translator) class() set {
	defer t.nest()()
	negated := t.take("^")
	all, operand, members := everything, set(nil), 0
	for first := true; ; first = false {
		switch t.skipComments(); {
		case t.rest == "":
			t.fail("a [ is never closed")
			return nil
		case !first && t.take("]"):
			if members > 0 {
				all = all.and(union(operand))
			}
			if negated {
				return all.not()
			}
			return all
		case t.take("&&"):
			if members > 0 {
				all = all.and(union(operand))
			}
			operand, members = nil, 0
		default:
			if operand, members = append(operand, t.member()...), members+1; len(operand) > maxTranslated/16 {
				t.fail("it is too large")
			}
		}
	}
}

// member reads one character, range or class inside a class.
func (t *translator) member() set {
	if t.take("[") {
		return t.class()
	}
	low := t.next()
	if low == '\\' {
		if s := t.namedClass(); s != nil {
			return s
		}
		low = t.escapedCharacter()
	}
	high := low
	if len(t.rest) > 1 && t.rest[1] != ']' && t.rest[1] != '[' && t.take("-") {
		if high = t.next(); high == '\\' {
			high = t.escapedCharacter()
		}
		if high < low {
			t.fail("the range %c-%c is the wrong way round", low, high)
			return nil
		}
	}
	return t.cased(set{{low, high}})
}

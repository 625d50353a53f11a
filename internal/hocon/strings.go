package hocon

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// rawString reads """text""". Quotes beyond three at its end belong to the text.
func (l *lexer) rawString(t *token) {
	l.take(3)
	rest := l.rest()
	n := strings.Index(rest, `"""`)
	if n < 0 {
		l.take(len(rest))
		t.spoil(t.at, `this """ is never closed`, `add """ where the text ends`)
		return
	}
	for strings.HasPrefix(rest[n+1:], `"""`) {
		n++
	}
	t.kind, t.text = quoted, rest[:n]
	end := l.offset + n
	for {
		i := strings.Index(l.text[l.offset:end], "${")
		if i < 0 {
			break
		}
		l.take(i)
		t.marks = append(t.marks, l.spot())
		l.take(2)
	}
	l.take(end + 3 - l.offset)
}

const fixBackslash = `write \\ for each backslash, or / in a Windows path`

// escapedDrive matches the start of a Windows path that reads as valid escapes, such as C:\temp.
var escapedDrive = regexp.MustCompile(`^[A-Za-z]:\\[bfnrt]\w`)

func (l *lexer) quotedString(t *token) {
	l.take(1)
	t.kind = quoted
	if rest := l.rest(); len(rest) > 2 && rest[2] == '\\' && escapedDrive.MatchString(rest) {
		t.flaw = &flaw{t.at, `this looks like a Windows path, but in quotes \t, \n, \r, \b and \f stand for control characters`, fixBackslash}
	}
	var text []byte
	var previous spot
	for {
		at, rest := l.spot(), l.rest()
		if rest == "" || rest[0] == '\n' {
			l.unclosedString(t)
			return
		}
		c, size := utf8.DecodeRuneInString(rest)
		switch {
		case c == '"':
			l.take(1)
			t.text = string(text)
			return
		case c == '\\':
			if c, size = unescape(rest); utf16.IsSurrogate(c) {
				t.spoil(at, `this \u escape is half of a surrogate pair`, "add the other half, or write the character itself")
			} else if size == 1 {
				t.spoil(at, "this backslash does not start an escape", fixBackslash)
			}
		case c < ' ' && l.json:
			t.spoil(at, "a JSON string cannot hold a tab or another control character", `write it as an escape, such as \t`)
		case c == utf8.RuneError && size == 1:
			t.spoil(at, "the text is not valid UTF-8", "")
		}
		if c == '{' && len(text) > 0 && text[len(text)-1] == '$' {
			t.marks = append(t.marks, previous)
		}
		text, previous = utf8.AppendRune(text, c), at
		l.take(size)
	}
}

// unclosedString ends a string that has run into the end of its line. If the
// next quote ends a later line, the string was meant to reach it.
func (l *lexer) unclosedString(t *token) {
	body, after, found := strings.Cut(l.rest(), `"`)
	after = strings.TrimLeft(after, " \t,}]")
	if !found || after != "" && after[0] != '\n' {
		t.spoil(t.at, "this string is never closed", `add " where it ends; a quote inside it is written \", and a backslash \\`)
		return
	}
	l.take(len(body) + 1)
	fix := `put """ at both ends of text that has several lines`
	if l.json {
		fix = `write \n for each line break`
	}
	t.spoil(t.at, "this string runs past the end of its line", fix)
}

// unescape reads the escape at the start of text. A size of 1 means that there is none.
func unescape(text string) (c rune, size int) {
	if len(text) > 1 {
		if i := strings.IndexByte(`"\/bfnrt`, text[1]); i >= 0 {
			return rune("\"\\/\b\f\n\r\t"[i]), 2
		}
	}
	c, ok := codeUnit(text)
	if !ok {
		return '\\', 1
	}
	if low, ok := codeUnit(text[6:]); ok {
		if pair := utf16.DecodeRune(c, low); pair != utf8.RuneError {
			return pair, 12
		}
	}
	return c, 6
}

func codeUnit(text string) (rune, bool) {
	if len(text) < 6 || !strings.HasPrefix(text, `\u`) {
		return 0, false
	}
	n, err := strconv.ParseUint(text[2:6], 16, 16)
	return rune(n), err == nil
}

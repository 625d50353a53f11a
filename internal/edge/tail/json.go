package tail

import (
	"strconv"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/jsonquote"
)

// maxDepth is the nesting beyond which a line is sent as a string.
const maxDepth = 500

// appendValue appends line as the JSON value that it is, compact and with its
// numbers as written; a blank line is null. Any other line becomes a string.
func appendValue(dst, line []byte) []byte {
	c := compactor{dst: dst, src: line}
	i := c.space(0)
	if i == len(line) {
		return append(dst, "null"...)
	}
	if i = c.value(i, 0); i < 0 || c.space(i) != len(line) {
		return jsonquote.Append(dst, line)
	}
	return append(c.dst, line[c.copied:]...)
}

// compactor checks JSON, and copies it in runs as long as need no change. Its
// methods take the index where something starts, and return the one after it or -1.
type compactor struct {
	dst, src []byte
	copied   int // src before this is dealt with
}

// drop leaves src[from:to] out of the copy.
func (c *compactor) drop(from, to int) {
	c.dst, c.copied = append(c.dst, c.src[c.copied:from]...), to
}

func (c *compactor) space(i int) int {
	if i < len(c.src) && c.src[i] > ' ' {
		return i
	}
	return c.dropSpace(i)
}

func (c *compactor) dropSpace(from int) int {
	i := from
	for c.is(i, ' ') || c.is(i, '\t') || c.is(i, '\r') || c.is(i, '\n') {
		i++
	}
	c.drop(from, i)
	return i
}

func (c *compactor) is(i int, b byte) bool { return i < len(c.src) && c.src[i] == b }

func (c *compactor) value(i, depth int) int {
	if i == len(c.src) {
		return -1
	}
	switch c.src[i] {
	case '"':
		return c.text(i)
	case '{':
		return c.members(i, depth+1, '}')
	case '[':
		return c.members(i, depth+1, ']')
	case 't':
		return c.word(i, "true")
	case 'f':
		return c.word(i, "false")
	case 'n':
		return c.word(i, "null")
	}
	return c.number(i)
}

func (c *compactor) members(i, depth int, closer byte) int {
	if depth > maxDepth {
		return -1
	}
	if i = c.space(i + 1); c.is(i, closer) {
		return i + 1
	}
	for {
		if closer == '}' {
			if !c.is(i, '"') {
				return -1
			}
			if i = c.text(i); i < 0 {
				return -1
			}
			if i = c.space(i); !c.is(i, ':') {
				return -1
			}
			i = c.space(i + 1)
		}
		if i = c.value(i, depth); i < 0 {
			return -1
		}
		switch i = c.space(i); {
		case c.is(i, ','):
			i = c.space(i + 1)
		case c.is(i, closer):
			return i + 1
		default:
			return -1
		}
	}
}

func (c *compactor) word(i int, word string) int {
	if end := i + len(word); end <= len(c.src) && string(c.src[i:end]) == word {
		return end
	}
	return -1
}

func (c *compactor) text(i int) int {
	for i++; i >= 0; i = c.escape(i) {
		if i = jsonquote.PlainRun(c.src, i); c.is(i, '"') {
			return i + 1
		}
	}
	return -1
}

// escape respells an escape as [jsonquote.Append] would write its character.
func (c *compactor) escape(i int) int {
	if !c.is(i, '\\') || i+1 == len(c.src) {
		return -1
	}
	switch c.src[i+1] {
	case '"', '\\', 'b', 't', 'n', 'f', 'r':
		return i + 2
	case '/':
		c.drop(i, i+1)
		return i + 2
	}
	r, end := c.codeUnit(i), i+6
	if r < 0 {
		return -1
	}
	if utf16.IsSurrogate(r) {
		// Half a pair is no text, and becomes U+FFFD.
		if r = utf16.DecodeRune(r, c.codeUnit(end)); r != utf8.RuneError {
			end += 6
		}
	}
	c.drop(i, end)
	c.dst = jsonquote.AppendRune(c.dst, r)
	return end
}

// codeUnit returns the value of the \uXXXX at i, or -1.
func (c *compactor) codeUnit(i int) rune {
	if i+6 > len(c.src) || c.src[i] != '\\' || c.src[i+1] != 'u' {
		return -1
	}
	n, err := strconv.ParseUint(string(c.src[i+2:i+6]), 16, 16)
	if err != nil {
		return -1
	}
	return rune(n)
}

func (c *compactor) number(i int) int {
	if c.is(i, '-') {
		i++
	}
	if c.is(i, '0') {
		i++
	} else if i = c.digits(i); i < 0 {
		return -1
	}
	if c.is(i, '.') {
		if i = c.digits(i + 1); i < 0 {
			return -1
		}
	}
	if c.is(i, 'e') || c.is(i, 'E') {
		if i++; c.is(i, '+') || c.is(i, '-') {
			i++
		}
		return c.digits(i)
	}
	return i
}

func (c *compactor) digits(from int) int {
	i, src := from, c.src
	for i < len(src) && src[i]-'0' <= 9 {
		i++
	}
	if i == from {
		return -1
	}
	return i
}

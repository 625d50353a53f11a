package jsonl

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// Multiplying a byte by eachByte repeats it through a word.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// quoteOrBackslash sets the high bit of the first such byte in w, and of none before it.
func quoteOrBackslash(w uint64) uint64 {
	return (((w ^ '"'*eachByte) - eachByte) | ((w ^ '\\'*eachByte) - eachByte)) &^ w & highBits
}

// The letters that may follow a backslash, and what they stand for.
const (
	escapeLetters = `"\/bfnrt`
	escapeValues  = "\"\\/\b\f\n\r\t"
)

// unescaped maps each of escapeLetters to its value.
var unescaped = func() (values [256]byte) {
	for i := range len(escapeLetters) {
		values[escapeLetters[i]] = escapeValues[i]
	}
	return values
}()

// scanString passes over the string whose opening quote is at pos.
func scanString(doc []byte, pos int) (end int, escaped bool, err error) {
	for pos++; pos < len(doc); {
		if pos+8 <= len(doc) {
			found := quoteOrBackslash(binary.LittleEndian.Uint64(doc[pos : pos+8]))
			if found == 0 {
				pos += 8
				continue
			}
			pos += bits.TrailingZeros64(found) / 8
		}
		switch doc[pos] {
		case '"':
			return pos + 1, escaped, nil
		case '\\':
			if unescaped[peek(doc, pos+1)] == 0 {
				if _, isCode := codeUnit(doc[pos:]); !isCode {
					return pos, false, &syntaxError{pos, `an escape such as \\, \n or \u00e9`}
				}
			}
			escaped = true
			pos++
		}
		pos++
	}
	return len(doc), false, &syntaxError{len(doc), "a closing quote"}
}

// plainWords returns the place of the first quote or backslash from pos on, or
// of the last few bytes of doc, which it does not look at.
func plainWords(doc []byte, pos int) int {
	for ; pos+8 <= len(doc); pos += 8 {
		if found := quoteOrBackslash(binary.LittleEndian.Uint64(doc[pos : pos+8])); found != 0 {
			return pos + bits.TrailingZeros64(found)/8
		}
	}
	return pos
}

// zeroBytes sets the high bit of each byte of w that is 0, and no other bit.
func zeroBytes(w uint64) uint64 { return ^((w&^highBits + ^uint64(highBits)) | w) & highBits }

// dropByte takes the first marked byte, if there is one, out of w and its marks.
func dropByte(w, marks uint64) (uint64, uint64) {
	before := (marks&-marks)>>7 - 1
	return w&before | w>>8&^before, marks & (marks - 1) >> 8
}

// appendUnquoted unescapes a string from pos on, a word at a time, while its only escapes
// are of quotes, as in a string that holds JSON. It starts at no quote and after no backslash,
// and does not stop inside an escape.
func appendUnquoted(dst, doc []byte, pos int) ([]byte, int) {
	for ; pos+9 <= len(doc); pos += 8 {
		w, next := binary.LittleEndian.Uint64(doc[pos:pos+8]), binary.LittleEndian.Uint64(doc[pos+1:pos+9])
		backslashes := zeroBytes(w ^ '\\'*eachByte)
		if backslashes != zeroBytes(next^'"'*eachByte) {
			break
		}
		size := len(dst) + 8 - int(backslashes>>7*eachByte>>56)
		w, backslashes = dropByte(dropByte(w, backslashes))
		for backslashes != 0 {
			w, backslashes = dropByte(w, backslashes)
		}
		dst = binary.LittleEndian.AppendUint64(dst, w)[:size]
	}
	if doc[pos-1] == '\\' {
		return append(dst, '"'), pos + 1
	}
	return dst, pos
}

// codeUnit reads \uXXXX from the front of text.
func codeUnit(text []byte) (r rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	for _, c := range text[2:6] {
		switch {
		case c-'0' <= 9:
			r = r<<4 | rune(c-'0')
		case (c|0x20)-'a' <= 5:
			r = r<<4 | rune((c|0x20)-'a'+10)
		default:
			return 0, false
		}
	}
	return r, true
}

// appendUnescaped appends the text of a string that scanString has passed.
func appendUnescaped(dst, raw []byte) ([]byte, error) {
	for rest := raw; ; {
		at := bytes.IndexByte(rest, '\\')
		if at < 0 {
			return append(dst, rest...), nil
		}
		dst, rest = append(dst, rest[:at]...), rest[at:]
		if rest[1] != 'u' {
			dst, rest = appendCrowd(dst, rest)
			continue
		}
		r, _ := codeUnit(rest)
		if rest = rest[6:]; utf16.IsSurrogate(r) {
			low, _ := codeUnit(rest)
			if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
				return dst, diag.BadValue.Errorf("%s has half of a surrogate pair, which is no character", scalar.Quote(raw)).
					Fix("correct the value; it was probably cut in the middle of an emoji")
			}
			rest = rest[6:]
		}
		dst = utf8.AppendRune(dst, r)
	}
}

// appendCrowd unescapes the next bytes of raw, as far as a \u. In a string that
// itself holds JSON, escapes are too close together to be worth searching for.
func appendCrowd(dst, raw []byte) (_, rest []byte) {
	size := min(len(raw), 128)
	dst = slices.Grow(dst, size)
	out, read, written := dst[len(dst):][:size], 0, 0
	for ; read < size; read++ {
		c := raw[read]
		if c == '\\' {
			if c = unescaped[raw[read+1]]; c == 0 {
				break
			}
			read++
		}
		out[written] = c
		written++
	}
	return dst[:len(dst)+written], raw[read:]
}

// plainPrefix returns how many bytes at the front of text need no escape.
func plainPrefix(text []byte) int {
	n := 0
	for ; n+8 <= len(text); n += 8 {
		w := binary.LittleEndian.Uint64(text[n : n+8])
		if found := quoteOrBackslash(w) | (w-' '*eachByte)&^w&highBits; found != 0 {
			return n + bits.TrailingZeros64(found)/8
		}
	}
	for n < len(text) && text[n] >= ' ' && text[n] != '"' && text[n] != '\\' {
		n++
	}
	return n
}

// appendQuoted writes text as a JSON string, escaping only what it must.
func appendQuoted(dst []byte, text string) []byte {
	start := len(dst) + 1
	dst = append(append(dst, '"'), text...)
	plain := plainPrefix(dst[start:])
	if plain == len(text) {
		return append(dst, '"')
	}
	const hex = "0123456789ABCDEF"
	dst = dst[:start+plain]
	for _, c := range []byte(text[plain:]) {
		if c >= ' ' && c != '"' && c != '\\' {
			dst = append(dst, c)
		} else if short := strings.IndexByte(escapeValues, c); short >= 0 {
			dst = append(dst, '\\', escapeLetters[short])
		} else {
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
		}
	}
	return append(dst, '"')
}

package jsonl

import (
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
			size := escapeSize(doc, pos)
			if size == 0 {
				return pos, false, &syntaxError{pos, `an escape such as \\, \n or \u00e9`}
			}
			escaped = true
			pos += size - 1
		}
		pos++
	}
	return len(doc), false, &syntaxError{len(doc), "a closing quote"}
}

// escapeSize returns the length of one or more escapes from pos on, or 0 if there is none.
func escapeSize(doc []byte, pos int) int {
	if unescaped[peek(doc, pos+1)] != 0 {
		return len(`\n`)
	}
	end := pos // the codes of a word follow one another
	for end+6 <= len(doc) {
		if escape := (*[6]byte)(doc[end : end+6]); escape[0] != '\\' || escape[1] != 'u' || hexUnit(escape) < 0 {
			break
		}
		end += 6
	}
	return end - pos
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

// hexValues has the value of each hexadecimal digit, and -1 for other bytes.
var hexValues = func() (values [256]int8) {
	for c := range values {
		values[c] = int8(max(strings.IndexByte("0123456789abcdef", byte(c)), strings.IndexByte("0123456789ABCDEF", byte(c))))
	}
	return values
}()

// codeUnit reads \uXXXX from the front of text.
func codeUnit(text []byte) (r rune, ok bool) {
	if len(text) < 6 || text[0] != '\\' || text[1] != 'u' {
		return 0, false
	}
	r = hexUnit((*[6]byte)(text))
	return r, r >= 0
}

// hexUnit returns the value of the digits of a \u escape, which is negative if they are not all digits.
func hexUnit(escape *[6]byte) rune {
	return rune(hexValues[escape[2]])<<12 | rune(hexValues[escape[3]])<<8 | rune(hexValues[escape[4]])<<4 | rune(hexValues[escape[5]])
}

// appendUnescaped appends the text of a string that scanString has passed.
func appendUnescaped(dst, raw []byte) ([]byte, error) {
	dst = slices.Grow(dst, len(raw))
	out, n := dst[:len(dst)+len(raw)], len(dst)
	for pos := 0; pos < len(raw); {
		switch c := raw[pos]; {
		case c != '\\' && pos+8 <= len(raw): // copies a word, and keeps what precedes its first escape
			w := binary.LittleEndian.Uint64(raw[pos : pos+8])
			binary.LittleEndian.PutUint64(out[n:n+8], w)
			if found := zeroBytes(w ^ '\\'*eachByte); found != 0 {
				plain := bits.TrailingZeros64(found) / 8
				pos, n = pos+plain, n+plain
			} else {
				pos, n = pos+8, n+8
			}
		case c != '\\':
			out[n] = c
			pos, n = pos+1, n+1
		case raw[pos+1] != 'u':
			out[n] = unescaped[raw[pos+1]]
			pos, n = pos+2, n+1
		default:
			r := hexUnit((*[6]byte)(raw[pos : pos+6]))
			switch pos += 6; {
			case 0x80 <= r && r < 0x800:
				out[n], out[n+1] = 0xc0|byte(r>>6), 0x80|byte(r)&0x3f
				n += 2
				continue
			case utf16.IsSurrogate(r):
				low, _ := codeUnit(raw[pos:])
				if r = utf16.DecodeRune(r, low); r == utf8.RuneError {
					return dst, diag.BadValue.Errorf("%s has half of a surrogate pair, which is no character", scalar.Quote(raw)).
						Fix("correct the value; it was probably cut in the middle of an emoji")
				}
				pos += 6
			}
			n += utf8.EncodeRune(out[n:], r)
		}
	}
	return out[:n], nil
}

// Package jsonquote writes text as JSON strings, escaping only what it must. It stands
// apart from jsonl so that the agent can use it without Arrow.
package jsonquote

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unicode/utf8"
	"unsafe"
)

// Multiplying a byte by ones repeats it through a word.
const ones, highs uint64 = 0x0101010101010101, 0x8080808080808080

// needsEscape sets the high bit of the first byte of w that does, and of none before it.
func needsEscape(w uint64) uint64 {
	return ((w - ones*' ') | (w ^ ones*'"' - ones) | (w ^ ones*'\\' - ones)) &^ w & highs
}

// PlainRun returns the index of the first byte of s from i on that needs an escape, or len(s).
func PlainRun(s []byte, i int) int {
	for ; i+8 <= len(s); i += 8 {
		if found := needsEscape(binary.LittleEndian.Uint64(s[i:])); found != 0 {
			return i + bits.TrailingZeros64(found)/8
		}
	}
	for i < len(s) && s[i] >= ' ' && s[i] != '"' && s[i] != '\\' {
		i++
	}
	return i
}

// AppendString is [Append] for a string.
func AppendString(dst []byte, text string) []byte {
	return Append(dst, unsafe.Slice(unsafe.StringData(text), len(text)))
}

// Append appends text in quotes. Bytes that are not UTF-8 pass as they are. It copies a
// word at a time, and keeps what precedes the first byte of it that needs an escape.
func Append(dst, text []byte) []byte {
	const leastCrowd = 32
	rest := text
	dst = append(slices.Grow(dst, len(rest)+10), '"')
	for len(rest) > 0 {
		var w uint64
		size := min(len(rest), 8)
		switch {
		case size == 8:
			w = binary.LittleEndian.Uint64(rest)
		case size >= 4: // the halves overlap
			w = uint64(binary.LittleEndian.Uint32(rest)) | uint64(binary.LittleEndian.Uint32(rest[size-4:]))<<(8*(size-4)&63)
		default:
			w = uint64(rest[0]) | uint64(rest[size/2])<<(8*(size/2)&63) | uint64(rest[size-1])<<(8*(size-1)&63)
		}
		found := needsEscape(w)
		if found == 0 {
			dst, rest = binary.LittleEndian.AppendUint64(dst, w), rest[8:]
			continue
		}
		// The zeros that fill a last word count as needing one.
		plain := bits.TrailingZeros64(found) / 8
		if dst = binary.LittleEndian.AppendUint64(dst, w)[:len(dst)+plain]; plain == size {
			break
		}
		if dst, rest = AppendRune(dst, rune(rest[plain])), rest[plain+1:]; len(rest) >= leastCrowd {
			dst, rest = appendCrowd(dst, rest)
		}
	}
	return append(dst, '"')
}

// appendCrowd escapes the next words of text, as far as a control character. Quotes come
// in crowds, which a loop with few branches on them passes fastest.
func appendCrowd(dst, text []byte) (_, rest []byte) {
	const crowd = 256
	size := min(len(text), crowd)
	dst = slices.Grow(dst, 2*size+32)
	out, written, read := dst[:cap(dst)], len(dst), 0
	for ; read+8 <= size; read += 8 {
		w := binary.LittleEndian.Uint64(text[read : read+8])
		if (w-ones*' ')&^w&highs != 0 {
			break
		}
		low := w &^ highs
		marks := ^(((low^ones*'"')+^highs)&((low^ones*'\\')+^highs) | w) & highs
		to := (*[32]byte)(out[written:])
		written += 8 + int(marks>>7*ones>>56)
		binary.LittleEndian.PutUint64(to[:], w)
		// Each mark moves the rest of the word on by a backslash. A round with no mark writes past its end.
		for n := 0; n < 2 || marks != 0; n, marks = n+1, marks&(marks-1) {
			at := bits.TrailingZeros64(marks) / 8
			to[(at+n)&15] = '\\'
			binary.LittleEndian.PutUint64(to[(at+n)&15+1:], w>>(8*at&63))
		}
	}
	return out[:written], text[read:]
}

var shortEscapes = [...]byte{'"': '"', '\\': '\\', '\b': 'b', '\t': 't', '\n': 'n', '\f': 'f', '\r': 'r'}

// AppendRune appends one character of a string.
func AppendRune(dst []byte, r rune) []byte {
	const hex = "0123456789ABCDEF"
	switch {
	case int(r) < len(shortEscapes) && shortEscapes[r] != 0:
		return append(dst, '\\', shortEscapes[r])
	case r < ' ':
		return append(dst, '\\', 'u', '0', '0', hex[r>>4], hex[r&15])
	}
	return utf8.AppendRune(dst, r)
}

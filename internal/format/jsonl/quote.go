package jsonl

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"strings"
	"unsafe"
)

// needsEscape sets the high bit of the first byte of w that does, and of none before it.
func needsEscape(w uint64) uint64 { return quoteOrBackslash(w) | (w-' '*eachByte)&^w&highBits }

// appendQuoted writes text as a JSON string, escaping only what it must. It copies a word
// at a time, and keeps what precedes the first byte of it that needs an escape.
func appendQuoted(dst []byte, text string) []byte {
	rest := unsafe.Slice(unsafe.StringData(text), len(text))
	dst = append(slices.Grow(dst, len(text)+10), '"')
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
		dst, rest = appendEscape(dst, rest[plain]), rest[plain+1:]
	}
	return append(dst, '"')
}

func appendEscape(dst []byte, c byte) []byte {
	const hex = "0123456789ABCDEF"
	if short := strings.IndexByte(escapeValues, c); short >= 0 {
		return append(dst, '\\', escapeLetters[short])
	}
	return append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&0xf])
}

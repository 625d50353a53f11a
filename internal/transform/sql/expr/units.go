package expr

import (
	"unicode/utf16"
	"unicode/utf8"
)

// Lengths and positions count UTF-16 units, as in SeaTunnel. A character of two units
// is never cut in half: it goes with its first unit.

func units(s string) (n int64) {
	for i := range len(s) {
		if c := s[i]; c >= 0xF0 {
			n += 2
		} else if utf8.RuneStart(c) {
			n++
		}
	}
	return n
}

// offsetOf returns the byte at which unit n of s starts, counting from 0, or its length.
func offsetOf(s string, n int64) int {
	for i, r := range s {
		if n <= 0 {
			return i
		}
		n -= int64(utf16.RuneLen(r))
	}
	return len(s)
}

// between returns the units of s from from up to to.
func between(s string, from, to int64) string {
	return s[offsetOf(s, from):offsetOf(s, max(from, to))]
}

// bound keeps a position or a length so small that sums of them cannot overflow.
func bound(n int64) int64 { return max(-1<<40, min(n, 1<<40)) }

// firstCharacter returns the first character of s, or a space if it has none.
func firstCharacter(s string) string {
	if s == "" {
		return " "
	}
	_, size := utf8.DecodeRuneInString(s)
	return s[:size]
}

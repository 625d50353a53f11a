package scalar

import (
	"encoding/binary"
	"unicode/utf8"
)

// Multiplying a byte by eachByte repeats it through a word.
const (
	eachByte = 0x0101010101010101
	highBits = 0x80 * eachByte
)

// The states of reading UTF-8. Each is the place of six bits in an entry of utf8Steps.
const (
	utf8Broken = 6 * iota
	utf8Whole
	utf8Lacks1
	utf8Lacks2
	utf8Lacks3
	utf8AfterE0
	utf8AfterED
	utf8AfterF0
	utf8AfterF4
)

// utf8Steps has, for each byte, the state that it leads to from each state.
var utf8Steps = func() (steps [256]uint64) {
	for _, s := range []struct{ from, first, last, to uint64 }{
		{utf8Whole, 0x00, 0x7f, utf8Whole},
		{utf8Whole, 0xc2, 0xdf, utf8Lacks1},
		{utf8Whole, 0xe0, 0xe0, utf8AfterE0},
		{utf8Whole, 0xe1, 0xec, utf8Lacks2},
		{utf8Whole, 0xed, 0xed, utf8AfterED},
		{utf8Whole, 0xee, 0xef, utf8Lacks2},
		{utf8Whole, 0xf0, 0xf0, utf8AfterF0},
		{utf8Whole, 0xf1, 0xf3, utf8Lacks3},
		{utf8Whole, 0xf4, 0xf4, utf8AfterF4},
		{utf8Lacks1, 0x80, 0xbf, utf8Whole},
		{utf8Lacks2, 0x80, 0xbf, utf8Lacks1},
		{utf8Lacks3, 0x80, 0xbf, utf8Lacks2},
		{utf8AfterE0, 0xa0, 0xbf, utf8Lacks1},
		{utf8AfterED, 0x80, 0x9f, utf8Lacks1},
		{utf8AfterF0, 0x90, 0xbf, utf8Lacks2},
		{utf8AfterF4, 0x80, 0x8f, utf8Lacks2},
	} {
		for c := s.first; c <= s.last; c++ {
			steps[c] |= s.to << s.from
		}
	}
	return steps
}()

// validUTF8 is utf8.Valid without a branch for each character, which makes it
// several times faster where characters of different lengths are mixed.
func validUTF8(text []byte) bool {
	state := uint64(utf8Whole)
	step := func(c byte) { state = utf8Steps[c] >> (state & 63) }
	for len(text) >= stretch {
		if plain := asciiStretches(text); plain > 0 {
			step(0)
			text = text[plain:]
			continue
		}
		for i := 0; i < stretch; i += 8 {
			w := (*[8]byte)(text[i : i+8])
			step(w[0])
			step(w[1])
			step(w[2])
			step(w[3])
			step(w[4])
			step(w[5])
			step(w[6])
			step(w[7])
		}
		text = text[stretch:]
	}
	for _, c := range text {
		step(c)
	}
	return state&63 == utf8Whole
}

// stretch is how many bytes are tested at once for being ASCII.
const stretch = 32

// asciiStretches returns the length of the whole stretches of ASCII that text starts with.
func asciiStretches(text []byte) (n int) {
	for ; n+stretch <= len(text); n += stretch {
		s, le := (*[stretch]byte)(text[n:n+stretch]), binary.LittleEndian
		if (le.Uint64(s[:])|le.Uint64(s[8:])|le.Uint64(s[16:])|le.Uint64(s[24:]))&highBits != 0 {
			break
		}
	}
	return n
}

// validPrefix counts the values before the first that is not UTF-8. They lie in text from start to its end.
func validPrefix(text []byte, start int, ends []int32) int {
	rest := text[start:]
	if rest = rest[asciiStretches(rest):]; shortASCII(rest) {
		return len(ends)
	}
	// If together they are UTF-8, and none starts inside a character, then each is.
	whole := validUTF8(rest)
	for _, end := range ends {
		whole = whole && (int(end) == len(text) || utf8.RuneStart(text[end]))
	}
	if whole {
		return len(ends)
	}
	good := 0
	for ; validUTF8(text[start:ends[good]]); good++ {
		start = int(ends[good])
	}
	return good
}

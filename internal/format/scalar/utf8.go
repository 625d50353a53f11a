package scalar

import "encoding/binary"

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
	word := func(at int) uint64 { return binary.LittleEndian.Uint64(text[at:]) }
	for ; len(text) >= 32; text = text[32:] {
		if (word(0)|word(8)|word(16)|word(24))&highBits == 0 {
			step(0)
			continue
		}
		for part := text[:32]; len(part) >= 4; part = part[4:] {
			step(part[0])
			step(part[1])
			step(part[2])
			step(part[3])
		}
	}
	for _, c := range text {
		step(c)
	}
	return state&63 == utf8Whole
}

// Package marks finds the bytes that give a text its structure, such as delimiters
// and quotes. It looks at many bytes at a time, and notes each as a bit, so that the
// next one is found without a loop over those between.
package marks

import (
	"encoding/binary"
	"math/bits"
)

const (
	chunk  = 64   // bytes that are marked together
	window = 4096 // the most that are marked ahead of need
)

// Set holds the bytes to look for. One may be repeated.
type Set [5]byte

// SetOf returns the set of one to five bytes.
func SetOf(members ...byte) (set Set) {
	for i := range set {
		set[i] = members[min(i, len(members)-1)]
	}
	return set
}

// Index finds the bytes of a set in one text after another. Places may be asked
// about in any order, though ascending is fastest. It is used by one goroutine.
type Index struct {
	set        Set
	text       []byte
	base, size int                // the part of text that is marked
	bits       [window/8 + 8]byte // for that part, and then a word of zeros
}

// NewIndex returns an index of no text.
func NewIndex(set Set) *Index { return &Index{set: set} }

// Reset starts on another text.
func (x *Index) Reset(text []byte) { x.text, x.size = text, 0 }

// Near has bit i set if the byte at pos+i is in the set. It leaves out those from
// some place on, and perhaps all; [Index.Next] then finds the first. It inlines.
func (x *Index) Near(pos int) uint64 {
	if i := uint(pos - x.base); i < uint(x.size) {
		return binary.LittleEndian.Uint64(x.bits[i%window/8:]) >> (i % 8)
	}
	return 0
}

// Next returns the place of the first byte of the set from pos on, or the length of the text.
func (x *Index) Next(pos int) int {
	for pos < len(x.text) {
		if uint(pos-x.base) >= uint(x.size) {
			x.markFrom(pos)
		}
		if near := x.Near(pos); near != 0 {
			return pos + bits.TrailingZeros64(near)
		}
		pos = min(pos+64-7, x.base+x.size)
	}
	return len(x.text)
}

func (x *Index) markFrom(pos int) {
	// Where marks are needed only here and there, few bytes are marked at each place.
	size := 2 * chunk
	if uint(pos-x.base-x.size) < chunk {
		size = min(max(size, 4*x.size), window)
	}
	x.base, x.size = pos, min(size, len(x.text)-pos)
	whole := x.size &^ (chunk - 1)
	mark(x.bits[:], x.text[pos:pos+whole], &x.set)
	clear(x.bits[whole/8 : min(whole/8+16, len(x.bits))])
	if rest := x.size - whole; rest > 0 {
		var last [chunk]byte
		copy(last[:], x.text[pos+whole:])
		word := x.bits[whole/8:]
		mark(word, last[:], &x.set)
		binary.LittleEndian.PutUint64(word, binary.LittleEndian.Uint64(word)&(1<<rest-1))
	}
}

// markPortably sets a bit of dst for each byte of text, which is whole chunks, that is in the set.
func markPortably(dst, text []byte, set *Set) {
	const (
		eachByte = 0x0101010101010101
		lowBits  = 0x7f * eachByte
		gather   = 0x0002040810204081 // moves the high bits of all bytes into the top byte
	)
	repeated := func(i int) uint64 { return uint64(set[i]) * eachByte }
	a, b, c, d, e := repeated(0), repeated(1), repeated(2), repeated(3), repeated(4)
	nonZero := func(w uint64) uint64 { return (w&lowBits + lowBits) | w }
	for i := range dst[:len(text)/8] {
		w := binary.LittleEndian.Uint64(text[8*i : 8*i+8])
		others := nonZero(w^a) & nonZero(w^b) & nonZero(w^c) & nonZero(w^d) & nonZero(w^e)
		dst[i] = byte(^(others | lowBits) * gather >> 56)
	}
}

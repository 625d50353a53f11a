package marks

import (
	"bytes"
	"math/bits"
	"math/rand/v2"
	"slices"
	"testing"
)

func check(t *testing.T, set Set, text []byte, from int) {
	t.Helper()
	whole := text[:len(text)&^(chunk-1)]
	quick, portable := make([]byte, len(whole)/8), make([]byte, len(whole)/8)
	mark(quick, whole, &set)
	if markPortably(portable, whole, &set); !bytes.Equal(quick, portable) {
		t.Fatalf("%q in %q: marks %x, portably %x", set, whole, quick, portable)
	}

	x := NewIndex(set)
	x.Reset(bytes.Repeat(set[:1], 2*window))
	x.Next(0) // leaves marks that must not show
	x.Reset(text)
	next := make([]int, len(text)+1)
	for pos := len(text); pos >= 0; pos-- {
		if next[pos] = pos; pos < len(text) && !slices.Contains(set[:], text[pos]) {
			next[pos] = next[pos+1]
		}
	}
	for i := range next {
		pos := (from + i) % len(next)
		for near, at := x.Near(pos), pos; near != 0; near, at = near&(near-1), next[at]+1 {
			if got := pos + bits.TrailingZeros64(near); got >= len(text) || got != next[at] {
				t.Fatalf("%q in %q: near %d is %d, want %d", set, text, pos, got, next[at])
			}
		}
		if got := x.Next(pos); got != next[pos] {
			t.Fatalf("%q in %q: the next from %d is %d, want %d", set, text, pos, got, next[pos])
		}
	}
}

func TestEveryMarkIsFoundAndNoOther(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for i := range 512 {
		set := Set{byte(i), byte(r.Uint32()), '\n', '"', '\r'}
		text, rarity := make([]byte, r.IntN(1+r.IntN(3*window))), 1+r.IntN(200)
		for pos := range text {
			if text[pos] = 'a'; r.IntN(rarity) == 0 {
				text[pos] = set[r.IntN(len(set))] ^ []byte{0, 0, 1, 0x80}[r.IntN(4)]
			}
		}
		check(t, set, text, r.IntN(1+len(text)))
	}
}

func FuzzIndex(f *testing.F) {
	f.Add(bytes.Repeat([]byte("a,\"b\xac\"\r\n\x00"), 20), byte(','), byte(0), uint16(3))
	f.Fuzz(func(t *testing.T, text []byte, a, b byte, from uint16) {
		check(t, SetOf(a, '\n', b, '"'), text, int(from))
	})
}

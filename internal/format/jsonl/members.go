package jsonl

import (
	"encoding/binary"
	"math/bits"

	"github.com/culvert-sync/culvert/internal/format/scalar"
)

const (
	vector = 32 // the bytes that are looked at together
	// reach is how far from its start a member is looked at, unless its value is a long string.
	reach = 2*vector + 8
)

// plainMembersPortably notes the cells of the members of an object, from the one at pos on, for
// as long as they are plain. It returns the start of the next and the key before it, or else
// the end of the object and nil. It passes no line break.
//
// A plain member has the key that is predicted, for the first time in its object. Its value is
// a string without escapes, a short number without an exponent, true, false or null. Then comes
// a brace, or a comma and perhaps a space.
func plainMembersPortably(text []byte, pos int, previous *key, cells []scalar.Cell) (int, *key) {
	for {
		k := previous.next
		if k == nil || k.plainBytes == 0 || pos+reach > len(text) || !k.standsAt(text, pos) {
			return pos, previous
		}
		start := pos + len(k.spelling)
		cell, end := scalar.Cell{Start: start}, start
		switch c := text[start]; {
		case c == '"':
			cell = scalar.Cell{Start: start + 1, End: plainString(text, start+1), Quoted: true}
			if end = cell.End + 1; cell.End < 0 {
				return pos, previous
			}
		case c <= '9':
			end += plainNumber((*[vector]byte)(text[start:]))
			cell.End = end
		case hasWord(text, start, "null"):
			cell.End, end = start, start+len("null")
		case hasWord(text, start, "true"):
			cell.End, end = start+len("true"), start+len("true")
		case hasWord(text, start, "false"):
			cell.End, end = start+len("false"), start+len("false")
		}
		if end == start || text[end] != ',' && text[end] != '}' || !k.note(cells, cell) {
			return pos, previous
		}
		if pos, previous = end+1, k; text[end] == '}' {
			return pos, nil
		}
		if text[pos] == ' ' {
			pos++
		}
	}
}

// note keeps the cell of a key, unless it has one already.
func (k *key) note(cells []scalar.Cell, cell scalar.Cell) bool {
	if k.column < 0 {
		return true
	}
	if cells[k.column].Start != 0 {
		return false
	}
	cell.Escaped = cell.Escaped || cell.Quoted && k.value.quotesMatter
	cells[k.column] = cell
	return true
}

// plainString returns the place of the quote that ends the string from pos, or -1 if
// a backslash, a line break or the last few bytes of text come first.
func plainString(text []byte, pos int) int {
	for ; pos+vector+2 <= len(text); pos += vector {
		for at := pos; at < pos+vector; at += 8 {
			w := binary.LittleEndian.Uint64(text[at : at+8])
			if found := quoteOrBackslash(w) | ((w^'\n'*eachByte)-eachByte)&^w&highBits; found != 0 {
				if at += bits.TrailingZeros64(found) / 8; text[at] != '"' {
					return -1
				}
				return at
			}
		}
	}
	return -1
}

// plainNumber returns the length of the number that text starts with, up to its exponent, or 0.
func plainNumber(text *[vector]byte) int {
	first := 0
	if text[0] == '-' {
		first++
	}
	end := skipDigits(text[:], first)
	if end == first || end > first+1 && text[first] == '0' {
		return 0
	}
	if point := end; peek(text[:], point) == '.' {
		if end = skipDigits(text[:], point+1); end == point+1 {
			return 0
		}
	}
	return end % vector
}

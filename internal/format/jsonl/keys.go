package jsonl

import (
	"bytes"
	"encoding/binary"
	"math/bits"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/format/scalar"
)

// Unknown keys are remembered too, within these limits, so that they do not
// break the chain of predictions.
const (
	maxUnknownKeys = 2048
	maxUnknownKey  = 128 // bytes
)

// key is a name that objects have.
type key struct {
	spelling string // with its quotes and colon, as it was first met
	field    int    // -1 if the row has no such field
	column   int    // -1 if its value is skipped
	nested   bool   // so is its column
	value    *valueReader
	next     *key
	head     [vector]byte // of spelling
	mask     [2]uint64    // which of the first 16 bytes spelling has
	// plainBytes has a bit for each byte of spelling, or none if its members are never plain.
	plainBytes uint32
}

func (r *rowReader) newKey(field int) *key {
	column, value := r.places[field], r.values[field]
	return &key{field: field, column: column, nested: column >= 0 && value.parse == nil, value: value}
}

func (k *key) spell(spelling []byte) {
	k.spelling = string(spelling)
	size := copy(k.head[:], spelling)
	k.mask = [2]uint64{1<<(8*size) - 1, 1<<(8*max(0, size-8)) - 1}
	if size == len(spelling) && !k.nested && bytes.IndexByte(spelling, '\n') < 0 {
		k.plainBytes = 1<<size - 1
	}
}

func (k *key) standsAt(doc []byte, pos int) bool {
	if len(k.spelling) > 16 || len(doc)-pos < 16 {
		return hasWord(doc, pos, k.spelling)
	}
	head, le := (*[16]byte)(doc[pos:pos+16]), binary.LittleEndian
	return (le.Uint64(head[:])^le.Uint64(k.head[:]))&k.mask[0]|(le.Uint64(head[8:])^le.Uint64(k.head[8:]))&k.mask[1] == 0
}

// keyAt reads the key at pos, and returns where its value starts.
func (r *rowReader) keyAt(doc []byte, pos int, previous *key) (*key, int, error) {
	if k := previous.next; k != nil && k.standsAt(doc, pos) {
		return k, skipSpace(doc, pos+len(k.spelling)), nil
	}
	return r.lookUp(doc, pos, previous)
}

// lookUp reads a key that was not predicted, and predicts it after previous from now on.
func (r *rowReader) lookUp(doc []byte, pos int, previous *key) (k *key, next int, err error) {
	recent := r.recentAt(doc, pos)
	if k = *recent; k != nil && k.standsAt(doc, pos) {
		next = skipSpace(doc, pos+len(k.spelling))
	} else if k, next, err = r.search(doc, pos); err != nil || k == &r.other {
		return k, next, err
	}
	previous.next, *recent = k, k
	return k, next, nil
}

// recentAt returns the place in a cache for the key at pos, by a hash of its start and end.
func (r *rowReader) recentAt(doc []byte, pos int) **key {
	if r.recent == nil {
		r.recent = make([]*key, 16<<bits.Len(uint(min(len(r.names), maxUnknownKeys))))
	}
	var hash uint64
	if end := plainWords(doc, pos+1); end-pos >= 8 {
		hash = binary.LittleEndian.Uint64(doc[pos:])*31 + binary.LittleEndian.Uint64(doc[end-8:])
	} else if pos+8 <= len(doc) {
		hash = binary.LittleEndian.Uint64(doc[pos:]) << (64 - 8*(end-pos))
	}
	const golden = 0x9e3779b97f4a7c15
	place, _ := bits.Mul64((hash^hash>>32)*golden, uint64(len(r.recent)))
	return &r.recent[place]
}

// search finds a key by its name, however that is spelled.
func (r *rowReader) search(doc []byte, pos int) (*key, int, error) {
	name, escaped, next, err := scanKey(doc, pos)
	if err != nil {
		return nil, pos, err
	}
	if escaped {
		if r.scratch, err = appendUnescaped(r.scratch[:0], name); err != nil {
			return nil, pos, err
		}
		name = r.scratch
	}
	k := r.keys[string(name)]
	if k == nil {
		// In another encoding a column's name would pass for an unknown one.
		if !utf8.Valid(name) {
			return nil, pos, scalar.EncodingError(name)
		}
		if len(r.keys) >= len(r.names)+maxUnknownKeys || next-pos > maxUnknownKey {
			return &r.other, next, nil
		}
		k = &key{field: -1, column: -1}
		r.keys[string(name)] = k
	}
	if k.spelling == "" {
		k.spell(doc[pos:next])
	}
	return k, next, nil
}

package parquet

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"math"
	"math/bits"

	pq "github.com/apache/arrow-go/v18/parquet"
)

// maxBound is the length of the longest least or greatest value that a footer gets.
const maxBound = 1024

// bounds holds the least and the greatest value of a chunk, by which readers
// skip row groups.
type bounds struct {
	least, greatest []byte
	set             bool
	// unordered is set by NaN, which readers sort differently, and by INT96.
	unordered bool
}

// include widens the bounds to values in the plain encoding, which have room for a head after them.
func (b *bounds) include(f form, values []byte) {
	if len(values) == 0 || b.unordered {
		return
	}
	switch f.physical {
	case pq.Types.Int96:
		b.unordered = true
	case pq.Types.Boolean:
		for _, v := range [][]byte{{0}, {1}} {
			if bytes.Contains(values, v) {
				b.widen(v, v, bytes.Compare)
			}
		}
	case pq.Types.ByteArray:
		b.includeBinaries(values)
	case pq.Types.FixedLenByteArray:
		for ; len(values) > 0; values = values[f.width:] {
			b.widen(values[:f.width], values[:f.width], compareDecimals)
		}
	default:
		b.includeNumbers(f, values)
	}
}

func (b *bounds) widen(least, greatest []byte, compare func(a, b []byte) int) {
	if !b.set || compare(least, b.least) < 0 {
		b.least = append(b.least[:0], least...)
	}
	if !b.set || compare(greatest, b.greatest) > 0 {
		b.greatest = append(b.greatest[:0], greatest...)
	}
	b.set = true
}

func (b *bounds) includeBinaries(values []byte) {
	least := values[4 : 4+binary.LittleEndian.Uint32(values)]
	greatest := least
	// Most values are seen to lie between the two by their first eight bytes.
	low, high := prefixOf(least), prefixOf(greatest)
	for at := 0; at < len(values); {
		v := values[at+4 : at+4+int(binary.LittleEndian.Uint32(values[at:]))]
		switch prefix := prefixOf(v); {
		case prefix <= low && bytes.Compare(v, least) < 0:
			least, low = v, prefix
		case prefix >= high && bytes.Compare(v, greatest) > 0:
			greatest, high = v, prefix
		}
		at += 4 + len(v)
	}
	// One byte more than is written still tells that a value is too long.
	clip := func(v []byte) []byte { return v[:min(len(v), maxBound+1)] }
	b.widen(clip(least), clip(greatest), bytes.Compare)
}

// prefixOf sorts as v does, where it differs. It reads into the room after v.
func prefixOf(v []byte) uint64 {
	return bits.ReverseBytes64(binary.LittleEndian.Uint64(v[:8]) & headMasks[min(len(v), 8)].low)
}

func compareDecimals(a, b []byte) int {
	return cmp.Or(cmp.Compare(int8(a[0]), int8(b[0])), bytes.Compare(a, b))
}

func (b *bounds) includeNumbers(f form, values []byte) {
	// Floats are ordered as integers once the negative ones have their other bits flipped.
	var flip int64
	if f.physical == pq.Types.Float || f.physical == pq.Types.Double {
		flip = math.MaxInt64 >> (64 - 8*f.width)
	}
	rank := func(v int64) int64 { return v ^ v>>63&flip }
	load := func(v []byte) int64 {
		if f.width == 4 {
			return rank(int64(int32(binary.LittleEndian.Uint32(v))))
		}
		return rank(int64(binary.LittleEndian.Uint64(v)))
	}
	least, greatest := int64(math.MaxInt64), int64(math.MinInt64)
	for ; f.width == 8 && len(values) >= 8; values = values[8:] {
		v := rank(int64(binary.LittleEndian.Uint64(values)))
		least, greatest = min(least, v), max(greatest, v)
	}
	for ; len(values) >= 4; values = values[4:] {
		v := rank(int64(int32(binary.LittleEndian.Uint32(values))))
		least, greatest = min(least, v), max(greatest, v)
	}
	if flip != 0 {
		infinity := int64(math.Float64bits(math.Inf(1)))
		if f.width == 4 {
			infinity = int64(math.Float32bits(float32(math.Inf(1))))
		}
		b.unordered = greatest > infinity || least < ^infinity
		// The specification wants a bound at zero to cover both zeros, which rank -1 and 0.
		if least == 0 {
			least = -1
		}
		if greatest == -1 {
			greatest = 0
		}
	}
	store := func(v int64) []byte { return binary.LittleEndian.AppendUint64(nil, uint64(rank(v)))[:f.width] }
	b.widen(store(least), store(greatest), func(a, b []byte) int { return cmp.Compare(load(a), load(b)) })
}

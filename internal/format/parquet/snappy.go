package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// trialEvery is after how many plain pages of 64-bit integers both compressors are tried again.
const trialEvery = 24

// integerPages chooses how Snappy's format is written for a column of 64-bit integers. Ids,
// amounts and times mostly share their high bytes with a recent value. Looking for only that
// is several times faster than the general search, and is done while it is about as small.
type integerPages struct {
	pages int
	pays  bool
}

// compress is [compressor.compress] for a page that ends with count integers.
func (p *integerPages) compress(c *compressor, page []byte, count int) ([]byte, error) {
	trial := p.pages%trialEvery == 0
	if p.pages++; trial || p.pays {
		c.integers = appendSnappyIntegers(c.integers[:0], page, count)
	}
	if !trial && p.pays {
		return c.integers, nil
	}
	general, err := c.compress(codecs[Snappy], page)
	if trial {
		p.pays = len(c.integers) <= len(general)+len(general)/32
	}
	return general, err
}

// appendSnappyIntegers appends a Snappy block of a page that has levels and then count integers.
// An integer is a literal of its low bytes, and a copy of the four to seven others if it can be.
func appendSnappyIntegers(dst, page []byte, count int) []byte {
	const (
		longLiteral = 63 << 2 // its length, less one, follows in four bytes
		shortCopy   = 1       // of 4 to 11 bytes, from up to reach bytes back
		reach       = 2047
	)
	levels := len(page) - 8*count
	dst = append(binary.AppendUvarint(dst, uint64(len(page))), longLiteral)
	dst = append(binary.LittleEndian.AppendUint32(dst, uint32(levels-1)), page[:levels]...)
	values, end := page[levels:], len(dst)
	if count == 0 {
		return dst
	}
	dst = slices.Grow(dst, 9*count+2)
	dst = dst[:cap(dst)]

	var recent [1024]int32 // where the six high bytes were last seen, by their hash
	last := ^binary.LittleEndian.Uint64(values)
	for at := 0; at+8 <= len(values); at += 8 {
		v := binary.LittleEndian.Uint64(values[at:])
		slot := &recent[v>>16*0x9e3779b97f4a7c15>>54]
		from := int(*slot)
		*slot = int32(at)
		differs, back := v^binary.LittleEndian.Uint64(values[from:]), at-from
		if uint(back-1) >= reach {
			differs = ^uint64(0)
		}
		if v^last < differs {
			back = 8
		}
		shared := bits.LeadingZeros64(min(differs, v^last)|1) / 8
		own, size := 8-shared, 11-shared
		if shared < 4 {
			own, size = 8, 9
		}
		out := (*[11]byte)(dst[end:])
		out[0] = byte(own-1) << 2
		binary.LittleEndian.PutUint64(out[1:], v)
		out[own+1], out[own+2] = byte(back>>8<<5|(shared-4)<<2|shortCopy), byte(back)
		last, end = v, end+size
	}
	return dst[:end]
}

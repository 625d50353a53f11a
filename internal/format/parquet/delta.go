package parquet

import (
	"encoding/binary"
	"errors"
	"math/bits"

	pq "github.com/apache/arrow-go/v18/parquet"
)

// The library refuses the 32-bit delta pages that DuckDB writes, whose numbers
// may take 33 bits, and allocates whatever a delta header asks for. So pages of
// integers reach it in the plain encoding, and other delta pages once checked.

var errDeltas = errors.New("a page's delta encoding is not valid")

// deltaLists holds how many lists of numbers the values of a page start with.
var deltaLists = map[pq.Encoding]int{
	pq.Encodings.DeltaBinaryPacked:    1,
	pq.Encodings.DeltaLengthByteArray: 1,
	pq.Encodings.DeltaByteArray:       2,
}

// undelta returns a data page, and its encoding, in a form that the library reads.
func (p *pages) undelta(h *pageHeader, page []byte) (_ []byte, _ pq.Encoding, err error) {
	encoding := pq.Encoding(h.encoding)
	lists := deltaLists[encoding]
	if lists == 0 {
		return page, encoding, nil
	}
	levels, limit := p.levelsSize(h, page), min(int(h.values), maxPage/8)
	if levels > int64(len(page)) {
		return nil, 0, errDeltas
	}
	physical, rest := p.column.PhysicalType(), page[levels:]
	if encoding != pq.Encodings.DeltaBinaryPacked || physical != pq.Types.Int32 && physical != pq.Types.Int64 {
		for ; lists > 0 && err == nil; lists-- {
			rest, err = readDeltas(rest, limit, func(int64) {})
		}
		return page, encoding, err
	}
	p.integers = append(p.integers[:0], page[:levels]...)
	if len(rest) > 0 { // a page of nulls may have no header
		unused := 8 - physical.ByteSize()
		_, err = readDeltas(rest, limit, func(v int64) {
			longer := binary.LittleEndian.AppendUint64(p.integers, uint64(v))
			p.integers = longer[:len(longer)-unused]
		})
	}
	return p.integers, pq.Encodings.Plain, err
}

// levelsSize returns where the values of a data page start, which in a damaged
// page may be past its end.
func (p *pages) levelsSize(h *pageHeader, page []byte) int64 {
	if h.kind == dataPageV2 {
		return int64(h.defSize + h.repSize)
	}
	var size int64
	pass := func(highest int16, encoding int32) {
		switch {
		case highest == 0:
		case pq.Encoding(encoding) == pq.Encodings.BitPacked:
			size += (int64(h.values)*int64(bits.Len(uint(highest))) + 7) / 8
		default:
			if size += 4; size <= int64(len(page)) {
				size += int64(binary.LittleEndian.Uint32(page[size-4:]))
			}
		}
	}
	pass(p.column.MaxRepetitionLevel(), h.repEncoding)
	pass(p.column.MaxDefinitionLevel(), h.defEncoding)
	return size
}

// readDeltas passes each of at most limit numbers in the encoding
// DELTA_BINARY_PACKED to each, and returns the bytes after them.
//
// After a header with the first number come blocks: the least step, the width
// in bits of each part, and the parts, which hold what each step adds to the least.
func readDeltas(src []byte, limit int, each func(int64)) ([]byte, error) {
	const maxBlock = 1 << 20 // writers use 128 to 2048
	ok := true
	unsigned := func() uint64 {
		v, n := binary.Uvarint(src)
		ok, src = ok && n > 0, src[max(n, 0):]
		return v
	}
	signed := func() int64 { v := unsigned(); return int64(v>>1) ^ -int64(v&1) }

	block, parts, left, value := unsigned(), unsigned(), unsigned(), signed()
	if !ok || block == 0 || block > maxBlock || parts == 0 || parts > block || block%(8*parts) != 0 || left > uint64(limit) {
		return nil, errDeltas
	}
	if left > 0 {
		each(value)
		left--
	}
	for left > 0 {
		least := signed()
		if !ok || uint64(len(src)) < parts {
			return nil, errDeltas
		}
		widths := src[:parts]
		for src = src[parts:]; left > 0 && len(widths) > 0; widths = widths[1:] {
			width, n := uint64(widths[0]), min(left, block/parts)
			if width > 64 || n*width > 8*uint64(len(src)) {
				return nil, errDeltas
			}
			for i := range n {
				value += least + int64(bitsAt(src, i*width, width))
				each(value)
			}
			src, left = src[min(block/parts*width/8, uint64(len(src))):], left-n
		}
	}
	return src, nil
}

// bitsAt returns a number of up to 64 bits, stored the lowest first.
func bitsAt(src []byte, at, width uint64) uint64 {
	window := src[at/8:]
	if len(window) < 9 {
		window = append(make([]byte, 0, 9), window...)[:9]
	}
	shift := at % 8
	return (binary.LittleEndian.Uint64(window)>>shift | uint64(window[8])<<(64-shift)) & (1<<width - 1)
}

package parquet

import (
	"encoding/binary"
	"errors"
	"math/bits"

	pq "github.com/apache/arrow-go/v18/parquet"
)

// The library refuses the 32-bit delta pages that DuckDB writes, whose numbers
// may take 33 bits. It lacks deltas of fixed-length values, which is how version
// 2 files may hold decimals. And it allocates whatever a delta header asks for.
// So delta pages of fixed width reach it as plain ones, and the rest once checked.

var errDeltas = errors.New("a page's delta encoding is not valid")

// undelta returns a data page, and its encoding, in a form that the library reads.
func (p *pages) undelta(h *pageHeader, page []byte) (_ []byte, _ pq.Encoding, err error) {
	encoding := pq.Encoding(h.encoding)
	numbers, prefixed := encoding == pq.Encodings.DeltaBinaryPacked, encoding == pq.Encodings.DeltaByteArray
	if !numbers && !prefixed && encoding != pq.Encodings.DeltaLengthByteArray {
		return page, encoding, nil
	}
	levels, limit := p.levelsSize(h, page), min(int(h.values), maxPage/8)
	if levels > int64(len(page)) {
		return nil, 0, errDeltas
	}
	p.expanded = append(p.expanded[:0], page[:levels]...)
	switch physical, values := p.column.PhysicalType(), page[levels:]; {
	case len(values) == 0: // a page of nulls may have no header
	case numbers && (physical == pq.Types.Int32 || physical == pq.Types.Int64):
		unused := 8 - physical.ByteSize()
		_, err = readDeltas(values, limit, func(v int64) {
			longer := binary.LittleEndian.AppendUint64(p.expanded, uint64(v))
			p.expanded = longer[:len(longer)-unused]
		})
	case prefixed && physical == pq.Types.FixedLenByteArray:
		p.expanded, err = appendPrefixed(p.expanded, values, limit, p.column.TypeLength())
	default:
		if values, err = readDeltas(values, limit, func(int64) {}); err == nil && prefixed {
			_, err = readDeltas(values, limit, func(int64) {})
		}
		return page, encoding, err
	}
	return p.expanded, pq.Encodings.Plain, err
}

// appendPrefixed expands values of one width from the encoding DELTA_BYTE_ARRAY:
// how much each shares with the one before, the lengths of the rests, the rests.
func appendPrefixed(dst, src []byte, limit, width int) ([]byte, error) {
	var shared []int64
	limit = min(limit, maxPage/width)
	src, err := readDeltas(src, limit, func(n int64) { shared = append(shared, n) })
	if err == nil {
		src, err = readDeltas(src, limit, func(int64) {}) // the width implies these
	}
	if err != nil {
		return nil, err
	}
	var last []byte
	for _, n := range shared {
		rest := int64(width) - n
		if n < 0 || n > int64(len(last)) || rest > int64(len(src)) {
			return nil, errDeltas
		}
		dst, src = append(append(dst, last[:n]...), src[:rest]...), src[rest:]
		last = dst[len(dst)-width:]
	}
	return dst, nil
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

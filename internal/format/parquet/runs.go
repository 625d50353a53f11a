package parquet

import (
	"encoding/binary"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
)

const runGroup = 8

// appendLevels appends levels after their length, as a version 1 page has them.
func appendLevels(dst []byte, levels []uint8, highest int16) []byte {
	start := len(dst)
	dst = appendRuns(append(dst, 0, 0, 0, 0), levels, bits.Len(uint(highest)), packBytes)
	binary.LittleEndian.PutUint32(dst[start:], uint32(len(dst)-start-4))
	return dst
}

// appendRuns appends small numbers in Parquet's hybrid encoding: runs of one
// number, and between them groups of eight packed into width bits each.
func appendRuns[T uint8 | uint32](dst []byte, values []T, width int, pack func([]byte, []T, int) []byte) []byte {
	packed := func(dst []byte, values []T) []byte {
		if len(values) == 0 {
			return dst
		}
		groups := (len(values) + runGroup - 1) / runGroup
		dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
		end := len(dst) + groups*width
		dst = pack(dst, values, width)
		return append(dst, make([]byte, end-len(dst))...)
	}
	// A run of fewer bits than this saves no more than its headers cost.
	shortest := (64/width + runGroup - 1) / runGroup * runGroup
	done := 0
	for at := 0; at+shortest <= len(values); {
		end := at + shortest
		if v := values[at]; values[end-1] != v || !allEqual(values[at:end]) {
			at = end
			continue
		}
		end += sameAsFirst(values[end-1:]) - 1
		dst = binary.AppendUvarint(packed(dst, values[done:at]), uint64(end-at)<<1)
		for shift := 0; shift < width; shift += 8 {
			dst = append(dst, byte(uint32(values[at])>>shift))
		}
		done, at = end, end
	}
	return packed(dst, values[done:])
}

// allEqual compares values with themselves one place on, which takes many at a time.
func allEqual[T uint8 | uint32](values []T) bool {
	return string(arrow.GetBytes(values[1:])) == string(arrow.GetBytes(values[:len(values)-1]))
}

// sameAsFirst returns the length of the run that values start with.
func sameAsFirst[T uint8 | uint32](values []T) int {
	n := 1
	for _, step := range [...]int{1024, 32} {
		for n+step <= len(values) && allEqual(values[n-1:n+step]) {
			n += step
		}
	}
	for n < len(values) && values[n] == values[0] {
		n++
	}
	return n
}

// packBytes is [pack] for bytes, eight at a time.
func packBytes(dst []byte, values []uint8, width int) []byte {
	whole := len(values) / runGroup
	dst, out := extend(dst, whole*width+8)
	one, two, four := uint(8-width)&63, uint(16-2*width)&63, uint(32-4*width)&63
	for i := range whole {
		v := binary.LittleEndian.Uint64(values[runGroup*i:])
		v = v&0x00ff00ff00ff00ff | v&0xff00ff00ff00ff00>>one
		v = v&0x0000ffff0000ffff | v&0xffff0000ffff0000>>two
		binary.LittleEndian.PutUint64(out[i*width:], v&0x00000000ffffffff|v&0xffffffff00000000>>four)
	}
	return pack(dst[:len(dst)-8], values[whole*runGroup:], width)
}

// pack appends width bits of each value, the lowest first, and fills the last byte.
func pack[T uint8 | uint32](dst []byte, values []T, width int) []byte {
	var word uint64
	used := 0
	for _, v := range values {
		word |= uint64(v) << (used & 63)
		if used += width; used >= 32 {
			dst = binary.LittleEndian.AppendUint32(dst, uint32(word))
			word, used = word>>32, used-32
		}
	}
	for ; used > 0; used -= 8 {
		dst = append(dst, byte(word))
		word >>= 8
	}
	return dst
}

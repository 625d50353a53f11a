package parquet

import "encoding/binary"

// appendRuns appends small numbers in Parquet's hybrid encoding: runs of one
// number, and between them groups of eight packed into width bits each.
func appendRuns[T uint8 | uint32](dst []byte, values []T, width int) []byte {
	const group = 8
	packed := func(dst []byte, values []T) []byte {
		if len(values) == 0 {
			return dst
		}
		groups := (len(values) + group - 1) / group
		dst = binary.AppendUvarint(dst, uint64(groups)<<1|1)
		end := len(dst) + groups*width
		dst = appendPacked(dst, values, width)
		return append(dst, make([]byte, end-len(dst))...)
	}
	done := 0
	for at := 0; at+group <= len(values); {
		v, end := values[at], at+group
		if [group]T(values[at:]) != [group]T{v, v, v, v, v, v, v, v} {
			at = end
			continue
		}
		for run := [group]T(values[at:]); end+group <= len(values) && [group]T(values[end:]) == run; {
			end += group
		}
		for end < len(values) && values[end] == v {
			end++
		}
		dst = binary.AppendUvarint(packed(dst, values[done:at]), uint64(end-at)<<1)
		for shift := 0; shift < width; shift += 8 {
			dst = append(dst, byte(uint32(v)>>shift))
		}
		done, at = end, end
	}
	return packed(dst, values[done:])
}

// appendPacked appends width bits of each value, the lowest first, and fills the last byte.
func appendPacked[T uint8 | uint32](dst []byte, values []T, width int) []byte {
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

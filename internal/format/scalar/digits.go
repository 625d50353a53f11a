package scalar

import (
	"encoding/binary"
	"math/bits"
)

// These write eight digits at a time, and so may change up to seven bytes of dst's spare capacity.

// eightDigits returns those of v, which is below 1e8, as the bytes of a word, the first lowest.
// It divides both halves of a word at once, by multiplying, and then all quarters.
func eightDigits(v uint64) uint64 {
	fours := v/1e4 | v%1e4<<32
	hundreds := fours * 10486 >> 20 & 0x0000007f0000007f
	pairs := hundreds | (fours-hundreds*100)<<16
	tens := pairs * 103 >> 10 & 0x000f000f000f000f
	return tens | (pairs-tens*10)<<8
}

// appendPadded writes v with zeros in front, to at least width digits.
func appendPadded(dst []byte, v uint64, width int) []byte {
	if v >= 1e8 || width > 8 {
		dst, v, width = appendPadded(dst, v/1e8, width-8), v%1e8, 8
	}
	digits := eightDigits(v)
	zeros := min(bits.TrailingZeros64(digits|1<<56)/8, 8-width)
	return binary.LittleEndian.AppendUint64(dst, (digits|'0'*eachByte)>>(8*zeros&63))[:len(dst)+8-zeros]
}

func appendInt(dst []byte, v int64) []byte {
	if v < 0 {
		return appendPadded(append(dst, '-'), -uint64(v), 1)
	}
	return appendPadded(dst, uint64(v), 1)
}

package binlog

import "time"

// appendDigits appends n with leading zeros, in exactly so many digits.
func appendDigits(dst []byte, n uint64, width int) []byte {
	dst = append(dst, "000000000"[:width]...)
	for i := len(dst) - 1; n > 0 && width > 0; i, width, n = i-1, width-1, n/10 {
		dst[i] += byte(n % 10)
	}
	return dst
}

// A decimal is stored in groups of nine digits that run outward from the point,
// each in as few bytes as hold it. The first bit is flipped, and a negative number
// has all bits flipped.
const groupDigits = 9

var groupSizes = [groupDigits + 1]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}

func decimalSize(precision, scale int) int {
	whole := precision - scale
	return whole/groupDigits*4 + groupSizes[whole%groupDigits] + scale/groupDigits*4 + groupSizes[scale%groupDigits]
}

// appendDecimal spells a cell of [decimalSize] bytes.
func appendDecimal(dst, cell []byte, precision, scale int) []byte {
	var mask byte
	if len(cell) > 0 && cell[0]&0x80 == 0 {
		dst, mask = append(dst, '-'), 0xff
	}
	sign := byte(0x80)
	group := func(digits int) {
		var n uint64
		for _, b := range cell[:groupSizes[digits]] {
			n, sign = n<<8|uint64(b^mask^sign), 0
		}
		dst, cell = appendDigits(dst, n, digits), cell[groupSizes[digits]:]
	}
	start, whole := len(dst), precision-scale
	dst = append(dst, '0')
	group(whole % groupDigits)
	for range whole / groupDigits {
		group(groupDigits)
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	if dst = append(dst[:start], dst[first:]...); scale > 0 {
		dst = append(dst, '.')
	}
	for ; scale > 0; scale -= groupDigits {
		group(min(scale, groupDigits))
	}
	return dst
}

// microsPerUnit is the unit of a fraction by the bytes that it takes.
var microsPerUnit = [...]uint64{0, 10000, 100, 1}

// packedTime turns a stored TIME or DATETIME, whose whole seconds take so many
// bytes, into the server's own form: a sign, the fields, and 24 bits of microseconds.
func packedTime(cell []byte, whole int) int64 {
	n := int64(bigEndian(cell) - 1<<(8*len(cell)-1))
	size, fraction := uint64(max(n, -n)), len(cell)-whole
	packed := int64(size>>(8*fraction)<<24 | size&(1<<(8*fraction)-1)*microsPerUnit[fraction])
	if n < 0 {
		return -packed
	}
	return packed
}

func appendDay(dst []byte, year, month, day uint64) []byte {
	dst = append(appendDigits(dst, year, 4), '-')
	dst = append(appendDigits(dst, month, 2), '-')
	return appendDigits(dst, day, 2)
}

func appendClock(dst []byte, hour, minute, second, micros uint64, scale int) []byte {
	dst = append(appendDigits(dst, hour, 2+int(min(hour/100, 1))), ':')
	dst = append(appendDigits(dst, minute, 2), ':')
	if dst = appendDigits(dst, second, 2); scale == 0 {
		return dst
	}
	dst = appendDigits(append(dst, '.'), micros, 6)
	return dst[:len(dst)-6+scale]
}

func appendDate(dst, cell []byte) []byte {
	n := littleEndian(cell)
	return appendDay(dst, n>>9, n>>5&15, n&31)
}

func appendTime(dst []byte, packed int64, scale int) []byte {
	if packed < 0 {
		dst, packed = append(dst, '-'), -packed
	}
	n := uint64(packed)
	return appendClock(dst, n>>36&1023, n>>30&63, n>>24&63, n&(1<<24-1), scale)
}

func appendPackedDay(dst []byte, packed int64) []byte {
	n := uint64(packed) >> 41
	return appendDay(dst, n>>5/13, n>>5%13, n&31)
}

func appendDateTime(dst []byte, packed int64, scale int) []byte {
	return appendTime(append(appendPackedDay(dst, packed), ' '), packed&(1<<41-1), scale)
}

func appendTimestamp(dst, cell []byte, scale int) []byte {
	seconds, micros := bigEndian(cell[:4]), bigEndian(cell[4:])*microsPerUnit[len(cell)-4]
	if seconds == 0 && micros == 0 {
		return appendDateTime(dst, 0, scale)
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	dst = append(appendDay(dst, uint64(year), uint64(month), uint64(day)), ' ')
	return appendClock(dst, seconds/3600%24, seconds/60%60, seconds%60, micros, scale)
}

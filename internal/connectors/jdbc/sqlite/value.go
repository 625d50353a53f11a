package sqlite

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"math"
	"regexp"
	"strconv"

	lib "modernc.org/sqlite/lib"
)

// class is a storage class.
type class uint8

const (
	integerClass class = lib.SQLITE_INTEGER
	realClass    class = lib.SQLITE_FLOAT
	textClass    class = lib.SQLITE_TEXT
	blobClass    class = lib.SQLITE_BLOB
	nullClass    class = lib.SQLITE_NULL
)

func (c class) String() string { return [...]string{"", "integer", "real", "text", "blob", "null"}[c] }

// value is a cell as SQLite stores it.
type value struct {
	class   class
	integer int64
	real    float64
	bytes   []byte
}

func integerValue(n int64) value { return value{class: integerClass, integer: n} }

func realValue(f float64) value { return value{class: realClass, real: f} }

func textValue(text []byte) value { return value{class: textClass, bytes: text} }

// appendText appends text as it is, a blob as X'00FF', and a number in the
// shortest form that reads back the same. A real never looks like an integer.
func (v value) appendText(dst []byte) []byte {
	switch size := math.Abs(v.real); {
	case v.class == integerClass:
		return strconv.AppendInt(dst, v.integer, 10)
	case v.class == blobClass:
		return fmt.Appendf(dst, "X'%X'", v.bytes)
	case v.class != realClass:
		return append(dst, v.bytes...)
	case math.IsInf(v.real, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v.real, -1):
		return append(dst, "-Infinity"...)
	case size >= 1e21 || size < 1e-7 && size != 0:
		return strconv.AppendFloat(dst, v.real, 'e', -1, 64)
	case v.real == math.Trunc(v.real):
		return append(strconv.AppendFloat(dst, v.real, 'f', -1, 64), ".0"...)
	}
	return strconv.AppendFloat(dst, v.real, 'f', -1, 64)
}

// appendMixed is appendText, but puts text in single quotes if it would otherwise
// be taken for something else. [parseMixed] undoes it.
func (v value) appendMixed(dst []byte) []byte {
	if v.class == textClass && ambiguous(v.bytes) {
		return append(append(append(dst, '\''), v.bytes...), '\'')
	}
	return v.appendText(dst)
}

// ambiguous reports whether text spells a number or a blob, within any quotes.
func ambiguous(text []byte) bool {
	for quoted(text) {
		text = text[1 : len(text)-1]
	}
	return parseText(text).class != textClass
}

func quoted(text []byte) bool { return len(text) >= 2 && text[0] == '\'' && text[len(text)-1] == '\'' }

func parseMixed(text []byte) value {
	if quoted(text) && ambiguous(text) {
		return textValue(text[1 : len(text)-1])
	}
	return parseText(text)
}

// parseText returns the number or blob that appendText spells as exactly this
// text, or else the text.
func parseText(text []byte) value {
	v := textValue(text)
	if digits, ok := bytes.CutPrefix(text, []byte("X")); ok && quoted(digits) {
		if raw, err := hex.AppendDecode(nil, digits[1:len(digits)-1]); err == nil {
			v = value{class: blobClass, bytes: raw}
		}
	} else if len(text) > 32 || bytes.IndexAny(text, "-0123456789I") != 0 {
		return v
	} else if n, err := strconv.ParseInt(string(text), 10, 64); err == nil {
		v = integerValue(n)
	} else if f, err := strconv.ParseFloat(string(text), 64); err == nil {
		v = realValue(f)
	}
	var buffer [32]byte
	if !bytes.Equal(v.appendText(buffer[:0]), text) {
		return textValue(text)
	}
	return v
}

// parseDecimal returns the number whose shortest digits are those of a plain
// decimal, apart from zeros that end its fraction. If there is none, it returns the text.
func parseDecimal(text []byte) value {
	var buffer [48]byte
	digits := text
	if bytes.IndexByte(text, '.') >= 0 {
		digits = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	} else if n, err := strconv.ParseInt(string(digits), 10, 64); err == nil && bytes.Equal(strconv.AppendInt(buffer[:0], n, 10), digits) {
		return integerValue(n)
	}
	if len(digits) < len(text) && bytes.IndexByte(digits, '.') < 0 {
		if whole := parseDecimal(digits); whole.class != textClass {
			return whole
		}
	} else if f, err := strconv.ParseFloat(string(digits), 64); err == nil && !math.IsNaN(f) && !math.IsInf(f, 0) &&
		bytes.Equal(strconv.AppendFloat(buffer[:0], f, 'f', -1, 64), digits) {
		return realValue(f)
	}
	return textValue(text)
}

// whole reports whether a real is also a 64-bit integer.
func whole(f float64) bool { return f == math.Trunc(f) && f >= -(1<<63) && f < 1<<63 }

var numberPattern = regexp.MustCompile(`^[\s\v]*[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?[\s\v]*(\x00|$)`)

// looksNumeric reports whether a column of numeric affinity turns text into a number.
func looksNumeric(text []byte) bool {
	// Dates and times are the usual texts in such a column, and worth a short cut.
	if len(text) > 4 && (text[2] == ':' && text[1] != 0 || text[4] == '-' && '0' <= text[3] && text[3] <= '9' && bytes.IndexByte(text[:4], 0) < 0) {
		return false
	}
	return numberPattern.Match(text)
}

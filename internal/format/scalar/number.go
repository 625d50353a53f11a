package scalar

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"math/bits"
	"strconv"

	"github.com/culvert-sync/culvert/internal/table"
)

// shortDigits is the most digits that always fit an int64.
const shortDigits = 18

var powersOfTen = [shortDigits + 1]uint64{
	1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17, 1e18,
}

// shortNumber reads the usual spelling of a number: perhaps a minus, then at
// most shortDigits digits, of which scale follow a point.
func shortNumber(text []byte) (digits uint64, scale int, negative, ok bool) {
	if len(text) > 0 && text[0] == '-' {
		negative, text = true, text[1:]
	}
	if len(text) == 0 || len(text) > shortDigits {
		return 0, 0, false, false
	}
	for i, c := range text {
		switch {
		case isDigit(c):
			digits = digits*10 + uint64(c-'0')
		case c == '.' && scale == 0 && i < len(text)-1:
			scale = len(text) - 1 - i
		default:
			return 0, 0, false, false
		}
	}
	return digits, scale, negative, true
}

func signed(magnitude uint64, negative bool) int64 {
	if negative {
		return -int64(magnitude)
	}
	return int64(magnitude)
}

// numberParser reads the usual spelling by a quick path, and leaves the rest to
// a parser that takes its time.
func numberParser(t table.Type, s Spelling) Parser {
	plain := quickNumber(t, slowNumber(t))
	switch {
	case !s.Lenient:
		return plain
	case !s.takesUsual(t.Kind):
		return s.respelling(t.Kind, plain)
	}
	return quickNumber(t, s.respelling(t.Kind, plain))
}

// takesUsual reports whether the usual spelling of a number is sure to mean what it usually does.
func (s Spelling) takesUsual(kind table.Kind) bool {
	_, isInteger := largestOf(kind)
	return !s.Lenient || isInteger || s.Decimal != DecimalComma && s.Decimal != UnknownMark
}

// largestOf gives the largest value of each kind of integer.
func largestOf(kind table.Kind) (largest uint64, isInteger bool) {
	switch kind {
	case table.TinyInt:
		return math.MaxInt8, true
	case table.SmallInt:
		return math.MaxInt16, true
	case table.Int:
		return math.MaxInt32, true
	case table.BigInt:
		return math.MaxInt64, true
	}
	return 0, false
}

func appendInteger(into *table.ColumnBuilder, kind table.Kind, v int64) {
	switch kind {
	case table.TinyInt:
		into.AppendInt8(int8(v))
	case table.SmallInt:
		into.AppendInt16(int16(v))
	case table.Int:
		into.AppendInt32(int32(v))
	default:
		into.AppendInt64(v)
	}
}

func quickNumber(t table.Type, rest Parser) Parser {
	switch t.Kind {
	case table.Float:
		return quickFloat(rest)
	case table.Double:
		return quickDouble(rest)
	case table.Decimal:
		return quickDecimal(t, rest)
	}
	kind := t.Kind
	largest, _ := largestOf(kind)
	return func(into *table.ColumnBuilder, text []byte) error {
		digits, scale, negative, ok := shortNumber(text)
		switch {
		case !ok || scale != 0 || digits > largest:
			return rest(into, text)
		case kind == table.BigInt:
			into.AppendInt64(signed(digits, negative))
		default:
			appendInteger(into, kind, signed(digits, negative))
		}
		return nil
	}
}

func slowNumber(t table.Type) Parser {
	switch t.Kind {
	case table.Float:
		return parseFloat
	case table.Double:
		return parseDouble
	case table.Decimal:
		return decimalParser(t)
	}
	return func(into *table.ColumnBuilder, text []byte) error {
		v, err := integer(text, t.Kind)
		if err == nil {
			appendInteger(into, t.Kind, v)
		}
		return err
	}
}

func integer(text []byte, kind table.Kind) (int64, error) {
	largest, _ := largestOf(kind)
	v, negative, fault := exact(trim(text), shortDigits+1, 0)
	if negative {
		largest++
	}
	switch {
	case fault == notANumber:
		return 0, badValue(text, "is not a number of type "+kind.String(), notANumberFix)
	case fault == tooFine:
		return 0, badValue(text, "has a fraction, which "+kind.String()+" cannot hold", "declare the column as decimal or double")
	case fault == tooLarge || v[0] > largest:
		wider := "bigint"
		if kind == table.BigInt {
			wider = `"decimal(38, 0)"`
		}
		return 0, badValue(text, "is out of range for "+kind.String(), "declare the column as "+wider+" or string")
	}
	return signed(v[0], negative), nil
}

const notANumberFix = "correct the value, or declare the column as string"

// Up to these, the digits of a number and the power of ten that divides them are held exactly.
const (
	exactFloat      = 1 << 24
	exactFloatScale = 10
	exactDouble     = 1 << 53
)

// The quick paths divide one exactly held number by another, which IEEE 754
// rounds correctly. Their makers are not inlined, since calls inside the copy of
// a closure would then not be.

//go:noinline
func quickFloat(rest Parser) Parser {
	return func(into *table.ColumnBuilder, text []byte) error {
		digits, scale, negative, ok := shortNumber(text)
		if !ok || digits > exactFloat || scale > exactFloatScale {
			return rest(into, text)
		}
		v := float32(int64(digits)) / float32(int64(powersOfTen[scale]))
		if negative {
			v = -v
		}
		into.AppendFloat32(v)
		return nil
	}
}

//go:noinline
func quickDouble(rest Parser) Parser {
	return func(into *table.ColumnBuilder, text []byte) error {
		digits, scale, negative, ok := shortNumber(text)
		if !ok || digits > exactDouble {
			return rest(into, text)
		}
		v := float64(int64(digits)) / float64(int64(powersOfTen[scale]))
		if negative {
			v = -v
		}
		into.AppendFloat64(v)
		return nil
	}
}

func parseFloat(into *table.ColumnBuilder, text []byte) error {
	v, err := floating(text, table.Float, 32)
	if err == nil {
		into.AppendFloat32(float32(v))
	}
	return err
}

func parseDouble(into *table.ColumnBuilder, text []byte) error {
	v, err := floating(text, table.Double, 64)
	if err == nil {
		into.AppendFloat64(v)
	}
	return err
}

func floating(text []byte, kind table.Kind, width int) (float64, error) {
	number := trim(text)
	if n := len(number); n > 1 && isDigit(number[n-2]) && (lower(number[n-1]) == 'f' || lower(number[n-1]) == 'd') {
		number = number[:n-1] // Java's type suffix
	}
	v, err := strconv.ParseFloat(string(number), width)
	switch {
	case errors.Is(err, strconv.ErrSyntax) || bytes.IndexByte(number, '_') >= 0:
		return 0, badValue(text, "is not a number of type "+kind.String(), notANumberFix)
	case err != nil || v == 0 && underflows(number):
		wider := "double or string"
		if kind == table.Double {
			wider = "string"
		}
		return 0, badValue(text, "is out of range for "+kind.String(), "declare the column as "+wider)
	}
	return v, nil
}

// underflows reports whether a number that was read as zero is not zero.
func underflows(number []byte) bool {
	_, _, fault := exact(number, 1, 0)
	return fault == tooFine
}

// appendFloat writes the shortest digits that read back as v, laid out as Java does.
func appendFloat(dst []byte, v float64, width int) []byte {
	switch size := math.Abs(v); {
	case math.IsNaN(v):
		return append(dst, "NaN"...)
	case math.IsInf(v, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(v, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || 1e-3 <= size && size < 1e7:
		// No two decimals of up to 15 digits are the same double, so one that fits is the shortest.
		if millionths := uint64(size*1e6 + 0.5); width == 64 && float64(millionths)/1e6 == size {
			return appendMillionths(dst, math.Signbit(v), millionths)
		}
		dst = strconv.AppendFloat(dst, v, 'f', -1, width)
		if v == math.Trunc(v) {
			dst = append(dst, ".0"...)
		}
		return dst
	}
	var buf [32]byte
	mantissa, exponent, _ := bytes.Cut(strconv.AppendFloat(buf[:0], v, 'e', -1, width), []byte("e"))
	dst = append(dst, mantissa...)
	if bytes.IndexByte(mantissa, '.') < 0 {
		dst = append(dst, ".0"...)
	}
	dst = append(dst, 'E')
	if exponent[0] == '-' {
		dst = append(dst, '-')
	}
	return append(dst, bytes.TrimLeft(exponent[1:], "0")...)
}

// appendMillionths writes at least one digit after the point, and no zeros beyond that.
func appendMillionths(dst []byte, negative bool, n uint64) []byte {
	if negative {
		dst = append(dst, '-')
	}
	dst = append(appendPadded(dst, n/1e6, 1), '.')
	digits := eightDigits(n % 1e6 * 100)
	return binary.LittleEndian.AppendUint64(dst, digits|'0'*eachByte)[:len(dst)+(bits.Len64(digits|1)+7)/8]
}

package scalar

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math/big"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/culvert-sync/culvert/internal/table"
)

// uint256 holds the magnitude of any decimal, lowest word first.
type uint256 [4]uint64

func (u *uint256) mulAdd(factor, carry uint64) {
	for i, word := range u {
		high, low := bits.Mul64(word, factor)
		u[i], carry = bits.Add64(low, carry, 0)
		carry += high
	}
}

// divide divides u in place and returns the remainder.
func (u *uint256) divide(by uint64) (rest uint64) {
	for i := len(u) - 1; i >= 0; i-- {
		u[i], rest = bits.Div64(rest, u[i], by)
	}
	return rest
}

// fault says why a number cannot be held exactly.
type fault uint8

const (
	noFault fault = iota
	notANumber
	tooFine
	tooLarge
)

// exact reads any decimal spelling of a number, with a sign, a point and an
// exponent, and returns its magnitude times ten to the power of scale.
func exact(text []byte, precision, scale int) (v uint256, negative bool, _ fault) {
	negative, text = cutSign(text)
	whole, text := cutDigits(text)
	var fraction []byte
	if len(text) > 0 && text[0] == '.' {
		fraction, text = cutDigits(text[1:])
	}
	exponent, ok := exponentOf(text)
	if !ok || len(whole)+len(fraction) == 0 {
		return v, negative, notANumber
	}

	// Keep the significant digits; the result is those, followed by zeros more.
	fraction = bytes.TrimRight(fraction, "0")
	zeros := scale + exponent - len(fraction)
	if len(fraction) == 0 {
		kept := bytes.TrimRight(whole, "0")
		whole, zeros = kept, zeros+len(whole)-len(kept)
	}
	if whole = bytes.TrimLeft(whole, "0"); len(whole) == 0 {
		fraction = bytes.TrimLeft(fraction, "0")
	}
	switch digits := len(whole) + len(fraction); {
	case digits == 0:
		return v, negative, noFault
	case digits+zeros > precision:
		return v, negative, tooLarge
	case zeros < 0:
		return v, negative, tooFine
	}

	for _, part := range [...][]byte{whole, fraction} {
		for len(part) > 0 {
			n := min(len(part), shortDigits)
			digits, _, _, _ := shortNumber(part[:n])
			v.mulAdd(powersOfTen[n], digits)
			part = part[n:]
		}
	}
	for ; zeros > 0; zeros -= shortDigits {
		v.mulAdd(powersOfTen[min(zeros, shortDigits)], 0)
	}
	return v, negative, noFault
}

func cutSign(text []byte) (negative bool, rest []byte) {
	if len(text) > 0 && (text[0] == '-' || text[0] == '+') {
		return text[0] == '-', text[1:]
	}
	return false, text
}

func cutDigits(text []byte) (digits, rest []byte) {
	n := 0
	for n < len(text) && isDigit(text[n]) {
		n++
	}
	return text[:n], text[n:]
}

// exponentOf reads what follows a number's digits: nothing, or an exponent.
func exponentOf(text []byte) (int, bool) {
	const beyondAnyRecord = 1 << 27 // so that the digits cannot make up for a capped exponent
	if len(text) == 0 || lower(text[0]) != 'e' {
		return 0, len(text) == 0
	}
	negative, text := cutSign(text[1:])
	digits, rest := cutDigits(text)
	exponent := 0
	for _, c := range digits {
		exponent = min(exponent*10+int(c-'0'), beyondAnyRecord)
	}
	if negative {
		exponent = -exponent
	}
	return exponent, len(digits) > 0 && len(rest) == 0
}

//go:noinline
func quickDecimal(t table.Type, rest Parser) Parser {
	if t.Wide() {
		return rest
	}
	scale, limit := t.Scale, powersOfTen[min(t.Precision, shortDigits)]
	return func(into *table.ColumnBuilder, text []byte) error {
		digits, given, negative, ok := shortNumber(text)
		if pad := scale - given; ok && 0 <= pad && pad <= shortDigits {
			if high, low := bits.Mul64(digits, powersOfTen[pad]); high == 0 && low < limit {
				into.AppendDecimal128(decimal128.FromI64(signed(low, negative)))
				return nil
			}
		}
		return rest(into, text)
	}
}

func decimalParser(t table.Type) Parser {
	precision, scale, wide := t.Precision, t.Scale, t.Wide()
	var scratch big.Int
	return func(into *table.ColumnBuilder, text []byte) error {
		v, negative, fault := exact(trim(text), precision, scale)
		switch {
		case fault != noFault:
			return decimalError(text, t, fault)
		case wide:
			into.AppendUnscaled(v.toBig(&scratch, negative))
		case negative:
			into.AppendDecimal128(decimal128.New(int64(v[1]), v[0]).Negate())
		default:
			into.AppendDecimal128(decimal128.New(int64(v[1]), v[0]))
		}
		return nil
	}
}

func (u *uint256) toBig(z *big.Int, negative bool) *big.Int {
	var buf [32]byte
	for i, word := range u {
		binary.BigEndian.PutUint64(buf[24-8*i:], word)
	}
	if z.SetBytes(buf[:]); negative {
		z.Neg(z)
	}
	return z
}

func decimalError(text []byte, t table.Type, f fault) error {
	switch f {
	case tooFine:
		return badValue(text, fmt.Sprintf("has more than the %d fraction digits of %s", t.Scale, t),
			"declare a larger scale, or double if rounding is wanted")
	case tooLarge:
		return badValue(text, fmt.Sprintf("has more than the %d whole digits of %s", t.Precision-t.Scale, t),
			fmt.Sprintf("declare a larger precision, up to %d", table.MaxPrecision))
	}
	return badValue(text, "is not a number of type "+t.String(), notANumberFix)
}

// magnitudeOf returns cell i of a decimal column of either width.
func magnitudeOf(a arrow.Array, i int) (v uint256, negative bool) {
	if narrow, ok := a.(*array.Decimal128); ok {
		n := narrow.Value(i)
		if negative = n.HighBits() < 0; negative {
			n = n.Negate()
		}
		return uint256{n.LowBits(), uint64(n.HighBits())}, negative
	}
	n := a.(*array.Decimal256).Value(i)
	if negative = n.Sign() < 0; negative {
		n = n.Negate()
	}
	return n.Array(), negative
}

func appendMagnitude(dst []byte, v uint256) []byte {
	var groups [4]uint64
	n := 0
	for ; v[1]|v[2]|v[3] != 0; n++ {
		groups[n] = v.divide(powersOfTen[shortDigits])
	}
	dst = appendPadded(dst, v[0], 1)
	for n--; n >= 0; n-- {
		dst = appendPadded(dst, groups[n], shortDigits)
	}
	return dst
}

func appendZeros(dst []byte, n int) []byte {
	for range n {
		dst = append(dst, '0')
	}
	return dst
}

// decimalLayout is a way to write a decimal.
type decimalLayout uint8

const (
	plainDecimal   decimalLayout = iota // 12.50
	trimmedDecimal                      // 12.5
	javaDecimal                         // 12.50, but 1.2E-7
)

func appendDecimal(dst []byte, a arrow.Array, i, scale int, layout decimalLayout) []byte {
	if v, ok := shortDecimal(a, i); ok && 0 < scale && scale <= shortDigits && layout != javaDecimal {
		size, unit := uint64(v), powersOfTen[scale]
		if v < 0 {
			dst, size = append(dst, '-'), -size
		}
		dst = appendPadded(append(appendPadded(dst, size/unit, 1), '.'), size%unit, scale)
	} else {
		dst = appendAnyDecimal(dst, a, i, scale, layout)
	}
	if layout == trimmedDecimal && scale > 0 {
		dst = bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
	}
	return dst
}

// shortDecimal returns cell i of a decimal column, if it fits an int64.
func shortDecimal(a arrow.Array, i int) (int64, bool) {
	narrow, ok := a.(*array.Decimal128)
	if !ok {
		return 0, false
	}
	v := narrow.Value(i)
	return int64(v.LowBits()), v.HighBits() == int64(v.LowBits())>>63
}

func appendAnyDecimal(dst []byte, a arrow.Array, i, scale int, layout decimalLayout) []byte {
	v, negative := magnitudeOf(a, i)
	if negative {
		dst = append(dst, '-')
	}
	var buf [88]byte
	digits := appendMagnitude(buf[:0], v)
	whole := len(digits) - scale
	switch {
	case scale == 0:
		return append(dst, digits...)
	case whole > 0:
		return append(append(append(dst, digits[:whole]...), '.'), digits[whole:]...)
	case layout == javaDecimal && whole-1 < -6:
		if dst = append(dst, digits[0]); len(digits) > 1 {
			dst = append(append(dst, '.'), digits[1:]...)
		}
		return appendInt(append(dst, 'E'), int64(whole-1))
	}
	return append(appendZeros(append(dst, "0."...), -whole), digits...)
}

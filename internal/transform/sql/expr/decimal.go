package expr

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"
	"math/big"
	"math/bits"
	"strconv"
	"strings"
	"unsafe"

	"github.com/apache/arrow-go/v18/arrow/decimal256"

	"github.com/culvert-sync/culvert/internal/table"
)

// decimal is an unscaled integer divided by ten to the power of scale. The value of an
// expression has the scale of its type; an operand on its way may have any.
//
// Each operation tries 64 bits first, and else uses the big integers of the frame.
type decimal struct {
	short int64           // the integer, if its magnitude fits 63 bits
	long  *decimal256.Num // or else
	scale int
}

// rounding says which way a value goes that lies between two results.
type rounding uint8

const (
	halfUp rounding = iota // to the nearer, and a tie away from zero
	awayFromZero
	towardZero
	ceiling
	floor
)

// grows reports whether a magnitude that was cut short is to be raised by one.
func (r rounding) grows(negative, halfOrMore bool) bool {
	return r == halfUp && halfOrMore || r == awayFromZero || r == ceiling && !negative || r == floor && negative
}

const (
	smallDigits = 18  // these always fit an int64
	maxExponent = 400 // beyond any double or decimal
)

var (
	errOverflow   = errors.New("overflow")
	errNotANumber = errors.New("not a number")

	smallPowers, bigPowers = powersOfTen()
)

func powersOfTen() (small [smallDigits + 1]int64, large [2*table.MaxPrecision + 1]big.Int) {
	large[0].SetInt64(1)
	for i := range large {
		if i > 0 {
			large[i].Mul(&large[i-1], big.NewInt(10))
		}
		if i < len(small) {
			small[i] = large[i].Int64()
		}
	}
	return small, large
}

// bigPower returns ten to the power of n, which must not be changed.
func bigPower(n int) *big.Int {
	if n < len(bigPowers) {
		return &bigPowers[n]
	}
	return new(big.Int).Exp(&bigPowers[1], big.NewInt(int64(n)), nil)
}

var leastInt64 = decimal256.FromI64(math.MinInt64)

func decimalOf(unscaled int64, scale int) decimal {
	if unscaled == math.MinInt64 {
		return decimal{long: &leastInt64, scale: scale}
	}
	return decimal{short: unscaled, scale: scale}
}

// slab hands out room for long integers, so that they are not allocated one by one.
type slab []decimal256.Num

func (s *slab) decimalOf(unscaled decimal256.Num, scale int) decimal {
	words := unscaled.Array()
	if sign := uint64(int64(words[0]) >> 63); words[1] == sign && words[2] == sign && words[3] == sign {
		return decimalOf(int64(words[0]), scale)
	}
	if len(*s) == cap(*s) {
		*s = make(slab, 0, min(2*cap(*s)+1, 1024))
	}
	*s = append(*s, unscaled)
	return decimal{long: &(*s)[len(*s)-1], scale: scale}
}

// small returns the unscaled value at a scale no less than d's own, if it fits 63 bits.
func (d decimal) small(scale int) (int64, bool) {
	if d.long != nil || scale-d.scale > smallDigits {
		return 0, false
	}
	return multiply(d.short, smallPowers[scale-d.scale])
}

// multiply reports whether the product's magnitude fits 63 bits.
func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

func magnitude(v int64) uint64 { return uint64(max(v, -v)) }

func (d decimal) isZero() bool { return d.long == nil && d.short == 0 }

func (d decimal) negated(f *Frame) decimal {
	if d.long != nil {
		return f.slab.decimalOf(d.long.Negate(), d.scale)
	}
	return decimal{short: -d.short, scale: d.scale}
}

func (d decimal) toBig(z *big.Int) *big.Int {
	if d.long == nil {
		return z.SetInt64(d.short)
	}
	var buf [32]byte
	for i, word := range d.long.Abs().Array() {
		binary.BigEndian.PutUint64(buf[24-8*i:], word)
	}
	if z.SetBytes(buf[:]); d.long.Sign() < 0 {
		z.Neg(z)
	}
	return z
}

// bigAt is small without a limit. It uses the frame's integers n and 3.
func (d decimal) bigAt(f *Frame, n, scale int) *big.Int {
	return f.big[n].Mul(d.toBig(&f.big[3]), bigPower(scale-d.scale))
}

func decimalOfBig(f *Frame, z *big.Int, scale, precision int) (decimal, error) {
	if z.CmpAbs(bigPower(precision)) >= 0 {
		return decimal{}, errOverflow
	}
	var buf [32]byte
	z.FillBytes(buf[:])
	word := func(i int) uint64 { return binary.BigEndian.Uint64(buf[8*i:]) }
	unscaled := decimal256.New(word(0), word(1), word(2), word(3))
	if z.Sign() < 0 {
		unscaled = unscaled.Negate()
	}
	return f.slab.decimalOf(unscaled, scale), nil
}

func (d decimal) compare(f *Frame, o decimal) int {
	scale := max(d.scale, o.scale)
	a, aFits := d.small(scale)
	if b, bFits := o.small(scale); aFits && bFits {
		return cmp.Compare(a, b)
	}
	return d.bigAt(f, 0, scale).Cmp(o.bigAt(f, 1, scale))
}

// rounded keeps a number of digits after the point, which may be negative.
func (d decimal) rounded(f *Frame, digits int64, r rounding) (decimal, error) {
	if digits >= int64(d.scale) {
		return d, nil
	}
	return target{table.MaxPrecision, int(max(digits, -maxExponent)), r}.fit(f, d)
}

// integer returns d without its fraction, and whether it had none.
func (d decimal) integer(f *Frame) (v int64, exact bool, err error) {
	whole, err := target{table.MaxPrecision, 0, towardZero}.fit(f, d)
	z := whole.toBig(&f.big[0])
	if err != nil || !z.IsInt64() {
		return 0, false, errOverflow
	}
	v = z.Int64()
	return v, whole.compare(f, d) == 0, nil
}

// float returns the nearest number of 32 or 64 bits, or an infinity.
func (d decimal) float(f *Frame, size int) float64 {
	var buf [100]byte
	text := buf[:0]
	switch v, ok := d.small(d.scale); {
	case ok && size == 64 && magnitude(v) <= 1<<53 && 0 <= d.scale && d.scale <= smallDigits:
		return float64(v) / float64(smallPowers[d.scale]) // both are exact, so this rounds once
	case ok:
		text = strconv.AppendInt(text, v, 10)
	default:
		text = d.toBig(&f.big[0]).Append(text, 10)
	}
	v, _ := strconv.ParseFloat(string(strconv.AppendInt(append(text, 'e'), int64(-d.scale), 10)), size)
	return v
}

// decimalOfFloat returns the shortest digits that stand for a number of 32 or 64 bits.
func decimalOfFloat(f *Frame, v float64, size int) (decimal, error) {
	text := strconv.AppendFloat(f.room(), v, 'e', -1, size)
	return parseDecimal(f, unsafe.String(&text[0], len(text)))
}

// parseDecimal reads digits with a sign, a point and an exponent, each of which may be absent.
func parseDecimal(f *Frame, text string) (decimal, error) {
	exponent := 0
	if i := strings.IndexAny(text, "eE"); i >= 0 {
		var err error
		if exponent, err = strconv.Atoi(text[i+1:]); err != nil {
			return decimal{}, errNotANumber
		}
		text = text[:i]
	}
	text, negative := strings.CutPrefix(text, "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	whole, fraction, _ := strings.Cut(text, ".")
	if len(whole)+len(fraction) == 0 || !allDigits(whole) || !allDigits(fraction) {
		return decimal{}, errNotANumber
	}
	whole, fraction = strings.TrimLeft(whole, "0"), strings.TrimRight(fraction, "0")
	if len(whole)+len(fraction) > maxExponent || exponent > maxExponent || exponent < -maxExponent {
		return decimal{}, errOverflow
	}
	z := f.big[0].SetInt64(0)
	for _, digits := range [...]string{whole, fraction} {
		for digits != "" {
			n := min(len(digits), smallDigits)
			group, _ := strconv.ParseInt(digits[:n], 10, 64)
			z.Add(f.big[1].Mul(z, bigPower(n)), f.big[2].SetInt64(group))
			digits = digits[n:]
		}
	}
	if negative {
		z.Neg(z)
	}
	return decimalOfBig(f, z, len(fraction)-exponent, table.MaxPrecision)
}

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

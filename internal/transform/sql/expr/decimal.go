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

// decimal is unscaled divided by ten to the power of scale. The value of an
// expression has the scale of its type; an operand on its way may have any.
//
// Each operation tries 64 bits first, and else uses the big integers of the frame.
type decimal struct {
	unscaled decimal256.Num
	scale    int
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

func decimalOf(unscaled int64, scale int) decimal {
	sign := uint64(unscaled >> 63)
	return decimal{decimal256.New(sign, sign, sign, uint64(unscaled)), scale}
}

// small returns the unscaled value at a scale no less than d's own, if it fits 63 bits.
func (d decimal) small(scale int) (int64, bool) {
	words := d.unscaled.Array()
	v := int64(words[0])
	if sign := uint64(v >> 63); words[1] != sign || words[2] != sign || words[3] != sign || v == math.MinInt64 {
		return 0, false
	}
	if scale == d.scale {
		return v, true
	}
	if scale-d.scale > smallDigits {
		return 0, false
	}
	return multiply(v, smallPowers[scale-d.scale])
}

// multiply reports whether the product's magnitude fits 63 bits.
func multiply(a, b int64) (int64, bool) {
	high, low := bits.Mul64(magnitude(a), magnitude(b))
	return a * b, high == 0 && low <= math.MaxInt64
}

func magnitude(v int64) uint64 { return uint64(max(v, -v)) }

func (d decimal) sign() int { return d.unscaled.Sign() }

func (d decimal) negated() decimal { return decimal{d.unscaled.Negate(), d.scale} }

func (d decimal) toBig(z *big.Int) *big.Int {
	var buf [32]byte
	for i, word := range d.unscaled.Abs().Array() {
		binary.BigEndian.PutUint64(buf[24-8*i:], word)
	}
	if z.SetBytes(buf[:]); d.sign() < 0 {
		z.Neg(z)
	}
	return z
}

// bigAt is small without a limit. It uses the frame's integers n and 3.
func (d decimal) bigAt(f *Frame, n, scale int) *big.Int {
	return f.big[n].Mul(d.toBig(&f.big[3]), bigPower(scale-d.scale))
}

func decimalOfBig(z *big.Int, scale, precision int) (decimal, error) {
	if z.CmpAbs(bigPower(precision)) >= 0 {
		return decimal{}, errOverflow
	}
	var buf [32]byte
	z.FillBytes(buf[:])
	word := func(i int) uint64 { return binary.BigEndian.Uint64(buf[8*i:]) }
	d := decimal{decimal256.New(word(0), word(1), word(2), word(3)), scale}
	if z.Sign() < 0 {
		d = d.negated()
	}
	return d, nil
}

// target is the form that a result is brought into.
type target struct {
	precision, scale int
	rounding         rounding
}

func targetOf(t table.Type, r rounding) target { return target{t.Precision, t.Scale, r} }

// ratio returns n/d, which is unscaled at the given scale.
func (t target) ratio(n, d int64, scale int) (_ decimal, ok bool) {
	switch shift := t.scale - scale; {
	case max(shift, -shift) > smallDigits:
	case shift == 0:
		ok = true
	case shift > 0:
		n, ok = multiply(n, smallPowers[shift])
	default:
		d, ok = multiply(d, smallPowers[-shift])
	}
	if ok && d != 1 {
		negative, rest := (n < 0) != (d < 0), magnitude(n%d)
		if n /= d; rest != 0 && t.rounding.grows(negative, 2*rest >= magnitude(d)) {
			if n++; negative {
				n -= 2
			}
		}
	}
	return decimalOf(n, t.scale), ok && (t.precision > smallDigits || magnitude(n) < uint64(smallPowers[t.precision]))
}

// bigRatio is ratio for n and d in the frame's integers 0 and 1.
func (t target) bigRatio(f *Frame, scale int) (decimal, error) {
	n, d, spare, rest := &f.big[0], &f.big[1], &f.big[2], &f.big[3]
	if shift := t.scale - scale; shift > 0 {
		n, spare = spare.Mul(n, bigPower(shift)), n
	} else if shift < 0 {
		d, spare = spare.Mul(d, bigPower(-shift)), d
	}
	negative := n.Sign()*d.Sign() < 0
	q, _ := spare.QuoRem(n, d, rest)
	if rest.Sign() != 0 && t.rounding.grows(negative, rest.Lsh(rest, 1).CmpAbs(d) >= 0) {
		if negative {
			q.Sub(q, bigPower(0))
		} else {
			q.Add(q, bigPower(0))
		}
	}
	return decimalOfBig(q, t.scale, t.precision)
}

// whole brings the frame's integer 0, which is unscaled at the given scale, into the form.
func (t target) whole(f *Frame, scale int) (decimal, error) {
	f.big[1].SetInt64(1)
	return t.bigRatio(f, scale)
}

func (t target) fit(f *Frame, x decimal) (decimal, error) {
	if a, ok := x.small(x.scale); ok {
		if d, ok := t.ratio(a, 1, x.scale); ok {
			return d, nil
		}
	}
	x.toBig(&f.big[0])
	return t.whole(f, x.scale)
}

func (t target) add(f *Frame, x, y decimal) (decimal, error) {
	scale := max(x.scale, y.scale)
	a, aFits := x.small(scale)
	if b, bFits := y.small(scale); aFits && bFits && magnitude(a)+magnitude(b) <= math.MaxInt64 {
		if d, ok := t.ratio(a+b, 1, scale); ok {
			return d, nil
		}
	}
	f.big[0].Add(x.bigAt(f, 1, scale), y.bigAt(f, 2, scale))
	return t.whole(f, scale)
}

func (t target) subtract(f *Frame, x, y decimal) (decimal, error) { return t.add(f, x, y.negated()) }

func (t target) multiply(f *Frame, x, y decimal) (decimal, error) {
	a, aFits := x.small(x.scale)
	b, bFits := y.small(y.scale)
	if product, fits := multiply(a, b); aFits && bFits && fits {
		if d, ok := t.ratio(product, 1, x.scale+y.scale); ok {
			return d, nil
		}
	}
	f.big[0].Mul(x.toBig(&f.big[1]), y.toBig(&f.big[2]))
	return t.whole(f, x.scale+y.scale)
}

func (t target) divide(f *Frame, x, y decimal) (decimal, error) {
	if y.sign() == 0 {
		return decimal{}, errZeroDivisor
	}
	a, aFits := x.small(x.scale)
	if b, bFits := y.small(y.scale); aFits && bFits {
		if d, ok := t.ratio(a, b, x.scale-y.scale); ok {
			return d, nil
		}
	}
	x.toBig(&f.big[0])
	y.toBig(&f.big[1])
	return t.bigRatio(f, x.scale-y.scale)
}

func (t target) remainder(f *Frame, x, y decimal) (decimal, error) {
	if y.sign() == 0 {
		return decimal{}, errZeroDivisor
	}
	scale := max(x.scale, y.scale)
	a, aFits := x.small(scale)
	if b, bFits := y.small(scale); aFits && bFits {
		return t.fit(f, decimalOf(a%b, scale))
	}
	f.big[3].QuoRem(x.bigAt(f, 1, scale), y.bigAt(f, 2, scale), &f.big[0])
	return t.whole(f, scale)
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
	return decimalOfBig(z, len(fraction)-exponent, table.MaxPrecision)
}

func allDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

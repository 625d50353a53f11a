package expr

import (
	"math"

	"github.com/culvert-sync/culvert/internal/table"
)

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
	return decimalOfBig(f, q, t.scale, t.precision)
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

func (t target) subtract(f *Frame, x, y decimal) (decimal, error) { return t.add(f, x, y.negated(f)) }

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
	if y.isZero() {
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
	if y.isZero() {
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

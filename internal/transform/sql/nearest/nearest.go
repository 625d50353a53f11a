// Package nearest has elementary functions that give the double nearest to the true value.
//
// Those of package math are often one or more in the last digit away from it, and so
// from what Java and the databases give. A query that moves here should keep its results.
// For extreme arguments, and those outside a function's domain, package math answers.
package nearest

import "math"

const (
	tiny         = 1e-9 // below this, the first term of a series is all of it
	largestAngle = 1e9
	largestPower = 700 // e to this power, or its inverse, is still an ordinary double
)

var (
	ln2    = wide{math.Ln2, 2.3190468138462996e-17}
	ln10   = wide{math.Ln10, -2.1707562233822494e-16}
	halfPi = [...]float64{math.Pi / 2, 6.123233995736766e-17, -1.4973849048591698e-33}
)

// within reports whether x is neither tiny nor past a limit, nor NaN.
func within(x, limit float64) bool { return tiny < math.Abs(x) && math.Abs(x) < limit }

func positive(x float64) bool { return 1e-300 < x && x < 1e300 }

// exp returns e to the power of x as a fraction and a power of two.
func exp(x wide) (wide, int) {
	n := math.Round(x.high / math.Ln2)
	return series(x.minus(ln2.times(of(n))), 0, 1), int(n)
}

// log improves an estimate by one step of Newton's method, as the inverse angles do.
func log(x float64) wide {
	estimate := math.Log(x)
	fraction, n := exp(of(-estimate))
	return of(estimate).plus(fraction.times(of(math.Ldexp(x, n))).minus(of(1)))
}

// Exp returns e to the power of x.
func Exp(x float64) float64 {
	if !within(x, largestPower) {
		return math.Exp(x)
	}
	fraction, n := exp(of(x))
	return math.Ldexp(fraction.high, n)
}

// Log returns the natural logarithm.
func Log(x float64) float64 {
	if !positive(x) {
		return math.Log(x)
	}
	return log(x).high
}

// Log10 returns the decimal logarithm.
func Log10(x float64) float64 {
	if !positive(x) {
		return math.Log10(x)
	}
	return log(x).over(ln10).high
}

// Pow returns x to the power of y.
func Pow(x, y float64) float64 {
	estimate := math.Pow(x, y)
	if y == 2 || !positive(math.Abs(x)) || !positive(math.Abs(estimate)) || !within(y, 1e15) {
		return estimate
	}
	fraction, n := exp(log(math.Abs(x)).times(of(y)))
	return math.Copysign(math.Ldexp(fraction.high, n), estimate)
}

func sinCos(x float64) (sin, cos wide) {
	quarters, rest := math.Round(x/halfPi[0]), of(x)
	for _, part := range halfPi {
		rest = rest.minus(product(quarters, part))
	}
	square := rest.times(rest).negated()
	sin, cos = series(square, 1, 2).times(rest), series(square, 0, 2)
	for range int64(quarters) & 3 {
		sin, cos = cos, sin.negated()
	}
	return sin, cos
}

func sinhCosh(x float64) (sinh, cosh wide) {
	fraction, n := exp(of(x))
	half, inverse := fraction.scaled(n-1), of(1).over(fraction).scaled(-n-1)
	return half.minus(inverse), half.plus(inverse)
}

// fromPair makes a function of the sine and the cosine, or of their hyperbolic kin.
func fromPair(pair func(float64) (sin, cos wide), limit float64, rough func(float64) float64, result func(sin, cos wide) wide) func(float64) float64 {
	return func(x float64) float64 {
		if !within(x, limit) {
			return rough(x)
		}
		return result(pair(x)).high
	}
}

func first(sin, _ wide) wide  { return sin }
func second(_, cos wide) wide { return cos }

// The circular and hyperbolic functions.
var (
	Sin  = fromPair(sinCos, largestAngle, math.Sin, first)
	Cos  = fromPair(sinCos, largestAngle, math.Cos, second)
	Tan  = fromPair(sinCos, largestAngle, math.Tan, wide.over)
	Sinh = fromPair(sinhCosh, largestPower, math.Sinh, first)
	Cosh = fromPair(sinhCosh, largestPower, math.Cosh, second)
	Tanh = fromPair(sinhCosh, largestPower, math.Tanh, wide.over)
)

// angle returns that of the point (x, y).
func angle(y, x wide) float64 {
	estimate := math.Atan2(y.high, x.high)
	sin, cos := sinCos(estimate)
	return estimate + y.times(cos).minus(x.times(sin)).high/(x.high*cos.high+y.high*sin.high)
}

// Atan2 returns the angle of the point (x, y).
func Atan2(y, x float64) float64 {
	if !within(x, 1e100) || !within(y, 1e100) {
		return math.Atan2(y, x)
	}
	return angle(of(y), of(x))
}

// Atan returns the arctangent.
func Atan(x float64) float64 { return Atan2(x, 1) }

// otherLeg returns the root of 1 - x².
func otherLeg(x float64) wide {
	square := of(1).minus(product(x, x))
	root := math.Sqrt(square.high)
	return sum(root, square.minus(product(root, root)).high/(2*root))
}

// Asin returns the arcsine.
func Asin(x float64) float64 {
	if !within(x, 1) {
		return math.Asin(x)
	}
	return angle(of(x), otherLeg(x))
}

// Acos returns the arccosine.
func Acos(x float64) float64 {
	if !within(x, 1) {
		return math.Acos(x)
	}
	return angle(otherLeg(x), of(x))
}

package nearest

import "math"

// wide is the sum of two doubles, of which low is far the smaller. It holds about 31 digits.
type wide struct{ high, low float64 }

func of(x float64) wide { return wide{high: x} }

// sum returns a + b exactly.
func sum(a, b float64) wide {
	s := a + b
	share := s - a
	return wide{s, (a - (s - share)) + (b - share)}
}

// product returns a * b exactly.
func product(a, b float64) wide {
	p := float64(a * b) // the conversion keeps the compiler from fusing it
	return wide{p, math.FMA(a, b, -p)}
}

func (a wide) negated() wide { return wide{-a.high, -a.low} }

func (a wide) plus(b wide) wide {
	s := sum(a.high, b.high)
	return sum(s.high, s.low+a.low+b.low)
}

func (a wide) minus(b wide) wide { return a.plus(b.negated()) }

func (a wide) times(b wide) wide {
	p := product(a.high, b.high)
	return sum(p.high, p.low+a.high*b.low+a.low*b.high)
}

func (a wide) over(b wide) wide {
	q := a.high / b.high
	return sum(q, a.minus(b.times(of(q))).high/b.high)
}

// scaled returns a times two to the power of n.
func (a wide) scaled(n int) wide { return wide{math.Ldexp(a.high, n), math.Ldexp(a.low, n)} }

var inverseFactorials = func() (all [22]wide) {
	all[0] = of(1)
	for n := 1; n < len(all); n++ {
		all[n] = all[n-1].over(of(float64(n)))
	}
	return all
}()

// series returns 1/first! + x/(first+step)! + x²/(first+2·step)! and so on.
func series(x wide, first, step int) (total wide) {
	for n := len(inverseFactorials) - step + first; n >= 0; n -= step {
		total = total.times(x).plus(inverseFactorials[n])
	}
	return total
}

package expr

import (
	"errors"
	"math"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

var errZeroDivisor = &advice{"the divisor is zero", "divide by NULLIF(divisor, 0), or guard the division with CASE"}

func outOfRange(t table.Type) error {
	return &advice{"the result is out of range for " + t.String(), "CAST to a wider type first, such as BIGINT or a DECIMAL of up to 76 digits"}
}

// numeric refuses an operand that is no number.
func numeric(e *Expr, op string) *Expr {
	k := e.Type.Kind
	if k.Numeric() || k == table.Null {
		return e
	}
	problem := mismatch("%s takes numbers, but this is of type %s", op, e.Type).Fix("convert it with CAST, or join text with ||")
	if isTemporal(k) {
		problem.Fix("use DATEADD or DATEDIFF")
	}
	syntax.Refuse(e.at, problem)
	return nil
}

// fits reports whether a kind of integer holds v.
func fits(v int64, k table.Kind) bool {
	spare := 64 - 8<<(k-table.TinyInt)
	return v<<spare>>spare == v
}

func bitsOf(k table.Kind) int {
	if k == table.Float {
		return 32
	}
	return 64
}

// floats returns a number of any type as the nearest double.
func floats(e *Expr) node[float64] {
	switch k := e.Type.Kind; {
	case isInteger(k):
		return simplified(e, map1(as[int64](e), func(_ *Frame, v int64) float64 { return float64(v) }))
	case k == table.Decimal:
		return simplified(e, map1(as[decimal](e), func(f *Frame, v decimal) float64 { return v.float(f, 64) }))
	}
	return as[float64](e)
}

// decimals returns a number of any type exactly. NaN and the infinities fail.
func decimals(s *site, e *Expr) node[decimal] {
	switch k := e.Type.Kind; {
	case e.exact != nil:
		return constant(*e.exact)
	case isInteger(k):
		return simplified(e, map1(as[int64](e), func(_ *Frame, v int64) decimal { return decimalOf(v, 0) }))
	case isFloating(k):
		return simplified(e, try1(s, as[float64](e), func(f *Frame, v float64) (decimal, error) { return decimalOfFloat(f, v, bitsOf(k)) }))
	}
	return as[decimal](e)
}

// simplified keeps n, which is derived from e, a constant if e is one.
func simplified[T any](e *Expr, n node[T]) node[T] {
	if e.constant {
		if v, ok := n.value(); ok {
			return fixed(v)
		}
	}
	return n
}

// bounded words the overflow of a function of decimals for the type of its result.
func bounded[A, B, R any](t table.Type, fn func(*Frame, A, B) (R, error)) func(*Frame, A, B) (R, error) {
	overflow := outOfRange(t)
	return func(f *Frame, a A, b B) (R, error) {
		v, err := fn(f, a, b)
		if err != nil && errors.Is(err, errOverflow) {
			err = overflow
		}
		return v, err
	}
}

func (s *site) arithmetic(op byte, x, y *Expr) *Expr {
	t, _ := widerOf(x.Type, y.Type)
	switch {
	case t.Kind == table.Decimal:
		t, gained := s.decimalResult(op, x, y)
		e := typed(t, try2(s, decimals(s, x), decimals(s, y), bounded(t, decimalOperator(op, t))))
		e.gained = gained
		return e
	case isFloating(t.Kind):
		return plain(table.Double, map2(floats(x), floats(y), floatOperators[op]))
	}
	kind, operator := max(t.Kind, table.Int), integerOperators[op]
	overflow := outOfRange(table.Of(kind))
	return plain(kind, try2(s, as[int64](x), as[int64](y), func(_ *Frame, a, b int64) (int64, error) {
		if b == 0 && (op == '/' || op == '%') {
			return 0, errZeroDivisor
		}
		v, ok := operator(a, b)
		if !ok || !fits(v, kind) {
			return 0, overflow
		}
		return v, nil
	}))
}

// integerOperators report whether their result fits 64 bits.
var integerOperators = map[byte]func(a, b int64) (int64, bool){
	'+': func(a, b int64) (int64, bool) { return a + b, a+b > a == (b > 0) },
	'-': func(a, b int64) (int64, bool) { return a - b, a-b < a == (b > 0) },
	'*': func(a, b int64) (int64, bool) {
		v, ok := multiply(a, b)
		return v, ok || v == math.MinInt64 && (a < 0) != (b < 0) && v/b == a
	},
	'/': func(a, b int64) (int64, bool) { return a / b, a != math.MinInt64 || b != -1 },
	'%': func(a, b int64) (int64, bool) { return a % b, true },
}

var floatOperators = map[byte]func(_ *Frame, a, b float64) float64{
	'+': func(_ *Frame, a, b float64) float64 { return a + b },
	'-': func(_ *Frame, a, b float64) float64 { return a - b },
	'*': func(_ *Frame, a, b float64) float64 { return a * b },
	'/': func(_ *Frame, a, b float64) float64 { return a / b },
	'%': func(_ *Frame, a, b float64) float64 { return math.Mod(a, b) },
}

func decimalOperator(op byte, t table.Type) func(*Frame, decimal, decimal) (decimal, error) {
	switch result := targetOf(t, halfUp); op {
	case '+':
		return result.add
	case '-':
		return result.subtract
	case '*':
		return result.multiply
	case '%':
		return result.remainder
	}
	return targetOf(t, awayFromZero).divide // as SeaTunnel does
}

func (s *site) negate(x *Expr) *Expr {
	switch k := x.Type.Kind; {
	case isInteger(k):
		overflow := outOfRange(x.Type)
		return typed(x.Type, try1(s, as[int64](x), func(_ *Frame, v int64) (int64, error) {
			if v == math.MinInt64 || !fits(-v, k) {
				return 0, overflow
			}
			return -v, nil
		}))
	case isFloating(k):
		e := typed(x.Type, map1(as[float64](x), func(_ *Frame, v float64) float64 { return -v }))
		if x.exact != nil {
			e.exact = new(x.exact.negated(&Frame{}))
		}
		return e
	case k == table.Decimal:
		return typed(x.Type, map1(as[decimal](x), func(f *Frame, v decimal) decimal { return v.negated(f) }))
	}
	return x
}

func floorDiv(a, b int64) int64 { return (a - floorMod(a, b)) / b }

func floorMod(a, b int64) int64 { return (a%b + b) % b }

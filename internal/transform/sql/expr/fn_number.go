package expr

import (
	"cmp"
	"errors"
	"math"
	"math/rand/v2"
	"strings"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/nearest"
)

func numberFunctions() []function {
	return []function{
		{names: "ABS", params: "x number", result: "type of x", help: "x without its sign.", build: abs},
		{names: "SIGN", params: "x number", result: "int", help: "-1, 0 or 1. Null and NaN give 0.",
			build: func(c call) *Expr {
				return plain(table.Int, orElse(map1(c.float(0), func(_ *Frame, x float64) int64 {
					if math.IsNaN(x) {
						return 0
					}
					return int64(cmp.Compare(x, 0))
				}), 0))
			}},
		{names: "CEIL CEILING", params: "x number, digits integer?", result: "int",
			help: "Rounds up. With digits to keep after the point, the result has the type of x.", build: roundToInt(ceiling)},
		{names: "FLOOR", params: "x number, digits integer?", result: "int", help: "`CEIL` that rounds down.", build: roundToInt(floor)},
		{names: "ROUND", params: "x number, digits integer?", result: "type of x",
			help:  "Rounds half away from zero, by the digits that x prints as. Negative digits round to tens, hundreds and so on. A decimal loses the scale it no longer needs.",
			build: func(c call) *Expr { return c.round(halfUp, c.args[0].Type) }},
		{names: "TRUNC TRUNCATE", params: "x number, digits integer?", result: "type of x", help: "`ROUND` toward zero. A float gives a double.",
			build: func(c call) *Expr {
				if isFloating(c.kind(0)) {
					return c.round(towardZero, table.Of(table.Double))
				}
				return c.round(towardZero, c.args[0].Type)
			}},
		{names: "MOD", params: "a number, b number", result: "type of b", nulls: true,
			help: "The remainder, with the sign of a, cut to the type of b. A zero b fails.", build: mod},
		{names: "TRIM_SCALE", params: "x number", result: "type of x",
			help: "The same number, whose text, as in CAST or `CONCAT`, has no zeros at the end of its fraction.", build: trimScale},
		{names: "POWER", params: "a number, b number", result: "double", help: "a to the power of b.", nulls: true, build: ofFloats(nearest.Pow)},
		{names: "SQRT", params: "x number", result: "double", help: "The square root, or NaN.", build: ofFloat(math.Sqrt)},
		{names: "EXP", params: "x number", result: "double", help: "e to the power of x.", build: ofFloat(nearest.Exp)},
		{names: "LN", params: "x number", result: "double", help: "The natural logarithm. It fails unless x is positive.", build: logarithm(nearest.Log)},
		{names: "LOG10", params: "x number", result: "double", help: "`LN` to base 10.", build: logarithm(nearest.Log10)},
		{names: "LOG", params: "base number, x number", result: "double", help: "`LN` to any base.", nulls: true,
			build: func(c call) *Expr { return plain(table.Double, try2(c.site, c.float(0), c.float(1), logToBase)) }},
		{names: "PI", result: "double", help: "The number π.", build: func(call) *Expr { return plain(table.Double, constant(math.Pi)) }},
		{names: "RADIANS", params: "x number", result: "double", help: "Degrees as radians.",
			build: ofFloat(func(x float64) float64 { return x * (math.Pi / 180) })},
		{names: "SIN", params: "x number", result: "double", help: "The sine of an angle in radians.", build: ofFloat(nearest.Sin)},
		{names: "COS", params: "x number", result: "double", help: "The cosine.", build: ofFloat(nearest.Cos)},
		{names: "TAN", params: "x number", result: "double", help: "The tangent.", build: ofFloat(nearest.Tan)},
		{names: "COT", params: "x number", result: "double", help: "The cotangent. It fails where the tangent is 0.",
			build: func(c call) *Expr { return plain(table.Double, try1(c.site, c.float(0), cotangent)) }},
		{names: "ASIN", params: "x number", result: "double", help: "The arcsine, or NaN.", build: ofFloat(nearest.Asin)},
		{names: "ACOS", params: "x number", result: "double", help: "The arccosine, or NaN.", build: ofFloat(nearest.Acos)},
		{names: "ATAN", params: "x number", result: "double", help: "The arctangent.", build: ofFloat(nearest.Atan)},
		{names: "ATAN2", params: "y number, x number", result: "double", help: "The angle of the point (x, y).", nulls: true, build: ofFloats(nearest.Atan2)},
		{names: "SINH", params: "x number", result: "double", help: "The hyperbolic sine.", build: ofFloat(nearest.Sinh)},
		{names: "COSH", params: "x number", result: "double", help: "The hyperbolic cosine.", build: ofFloat(nearest.Cosh)},
		{names: "TANH", params: "x number", result: "double", help: "The hyperbolic tangent.", build: ofFloat(nearest.Tanh)},
		{names: "RAND RANDOM", params: "seed integer?", result: "double",
			help: "A random number from 0 up to 1. One seed always gives the same number.", build: random},
	}
}

func ofFloat(fn func(float64) float64) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.Double, map1(c.float(0), func(_ *Frame, x float64) float64 { return fn(x) }))
	}
}

func ofFloats(fn func(a, b float64) float64) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.Double, map2(c.float(0), c.float(1), func(_ *Frame, a, b float64) float64 { return fn(a, b) }))
	}
}

func abs(c call) *Expr {
	x := once(c.args[0])
	if isFloating(x.Type.Kind) {
		return typed(x.Type, map1(as[float64](x), func(_ *Frame, v float64) float64 { return math.Abs(v) }))
	}
	negative := c.compare("<", x, plain(table.Int, constant[int64](0)))
	return c.choose(x.Type, []node[bool]{negative}, []*Expr{c.negate(x), x})
}

// round rounds the first argument to the digits of the second. The result is of type t.
func (c call) round(r rounding, t table.Type) *Expr {
	x, digits := c.args[0], orElse(c.integer(1), 0)
	switch {
	case t.Kind == table.Null:
		return x
	case isFloating(t.Kind):
		return typed(t, map2(as[float64](x), digits, func(f *Frame, v float64, digits int64) float64 {
			if digits == 0 {
				return wholeRoundings[r](v) + 0 // adding zero turns -0 into 0
			}
			d, err := decimalOfFloat(f, v, bitsOf(x.Type.Kind))
			if err == nil {
				d, err = d.rounded(f, digits, r)
			}
			if err != nil {
				return v // NaN or an infinity
			}
			return d.float(f, bitsOf(t.Kind))
		}))
	}
	if t.Kind == table.Decimal {
		t.Scale = c.keptScale(t.Scale)
	}
	result := target{max(t.Precision, 1), t.Scale, r}
	if isInteger(t.Kind) {
		result.precision = table.MaxPrecision
	}
	rounded := try2(c.site, decimals(c.site, x), digits, bounded(t, func(f *Frame, d decimal, digits int64) (decimal, error) {
		d, err := d.rounded(f, digits, r)
		if err != nil {
			return d, err
		}
		return result.fit(f, d)
	}))
	return c.convert(typed(table.DecimalOf(result.precision, result.scale), rounded), t)
}

// keptScale returns the scale that is left when a decimal is rounded to the digits of the second argument.
func (c call) keptScale(scale int) int {
	if len(c.args) == 1 {
		return 0
	}
	if isInteger(c.kind(1)) {
		if digits, ok := known[int64](c.args[1]); ok {
			return int(min(max(digits, 0), int64(scale)))
		}
	}
	return scale
}

var wholeRoundings = [...]func(float64) float64{halfUp: math.Round, towardZero: math.Trunc, ceiling: math.Ceil, floor: math.Floor}

func roundToInt(r rounding) func(call) *Expr {
	return func(c call) *Expr {
		t := c.args[0].Type
		if len(c.args) > 1 {
			if !isInteger(c.kind(1)) {
				return c.round(r, t)
			}
			if digits, ok := known[int64](c.args[1]); !ok || digits > 0 {
				return c.round(r, t)
			}
		}
		return c.asInt(c.round(r, t))
	}
}

func mod(c call) *Expr {
	a, b := c.args[0], c.args[1]
	t := b.Type
	switch {
	case t.Kind == table.Null:
		return c.convert(b, a.Type)
	case isInteger(a.Type.Kind) && isInteger(t.Kind):
		return typed(t, c.arithmetic('%', a, b).code)
	}
	result := targetOf(t, towardZero)
	if t.Kind != table.Decimal {
		result.precision = table.MaxPrecision
	}
	if !isFloating(t.Kind) {
		return c.convert(typed(table.DecimalOf(result.precision, result.scale), try2(c.site, decimals(c.site, a), decimals(c.site, b), result.remainder)), t)
	}
	return typed(t, try2(c.site, decimals(c.site, a), decimals(c.site, b), func(f *Frame, a, b decimal) (float64, error) {
		rest, err := target{table.MaxPrecision, max(a.scale, b.scale), towardZero}.remainder(f, a, b)
		return rest.float(f, bitsOf(t.Kind)), err
	}))
}

func trimScale(c call) *Expr {
	x := c.args[0]
	e := typed(x.Type, x.code)
	if isFloating(x.Type.Kind) || x.Type.Scale > 0 {
		format := scalar.NewFormatter(x.Type, scalar.Style{TrimZeros: true})
		e.text = map1(cells(x), func(f *Frame, c cell) string {
			return strings.TrimSuffix(f.keep(format(f.room(), c.in, c.at)), ".0")
		})
	}
	return e
}

var (
	errNoLogarithm = errors.New("only a positive number has a logarithm")
	errNoCotangent = errors.New("the tangent is zero")
)

func logarithm(fn func(float64) float64) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.Double, try1(c.site, c.float(0), func(_ *Frame, x float64) (float64, error) {
			if x <= 0 {
				return 0, errNoLogarithm
			}
			return fn(x), nil
		}))
	}
}

func logToBase(_ *Frame, base, x float64) (float64, error) {
	switch {
	case base <= 0 || x <= 0:
		return 0, errNoLogarithm
	case base == 10:
		return nearest.Log10(x), nil
	}
	return nearest.Log(x) / nearest.Log(base), nil
}

func cotangent(_ *Frame, x float64) (float64, error) {
	tangent := nearest.Tan(x)
	if tangent == 0 {
		return 0, errNoCotangent
	}
	return 1 / tangent, nil
}

func random(c call) *Expr {
	c.volatile = true
	seeded := map1(c.integer(0), func(_ *Frame, seed int64) float64 {
		// The first double of java.util.Random, by the formula in its documentation.
		const factor, mask = 0x5DEECE66D, 1<<48 - 1
		first := ((seed^factor)*factor + 11) & mask
		second := (first*factor + 11) & mask
		return float64(first>>22<<27+second>>21) / (1 << 53)
	})
	fresh := map1(constant(0), func(*Frame, int) float64 { return rand.Float64() })
	return c.coalesce(table.Of(table.Double), []*Expr{plain(table.Double, seeded), plain(table.Double, fresh)})
}

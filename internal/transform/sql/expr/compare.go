package expr

import (
	"cmp"
	"math"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

// order is how two values compare, as a bit. An operator is the set that satisfies it.
type order uint8

const (
	less order = 1 << iota
	equal
	greater
	unlike // NaN, values of different kinds, or one null
)

// Comparisons are never null, and as in SeaTunnel a null is unequal to any value.
var operators = map[string]order{
	"=": equal, "!=": less | greater | unlike, "<>": less | greater | unlike,
	"<": less, "<=": less | equal, ">": greater, ">=": greater | equal,
}

func orderOf(sign int) order { return 1 << (sign + 1) }

func (s *site) compare(op string, x, y *Expr) node[bool] {
	holds, a, b := operators[op], x.Type.Kind, y.Type.Kind
	equality := holds == equal || holds&unlike != 0
	switch {
	case isInteger(a) && isInteger(b):
		return comparison(holds, as[int64](x), as[int64](y), compareIntegers)
	case a.Numeric() && b.Numeric():
		return compareNumbers(holds, x, y)
	case a == b && equality && (a == table.String || a == table.Bytes):
		return comparison(holds, as[string](x), as[string](y), sameness[string])
	case a == b && equality && a == table.Boolean:
		return comparison(holds, as[bool](x), as[bool](y), sameness[bool])
	case a == table.String && b == table.String:
		return comparison(holds, as[string](x), as[string](y), compareText)
	case a == b && isTemporal(a):
		return comparison(holds, as[moment](x), as[moment](y), compareMoments)
	case a == table.Null || b == table.Null || equality && a != b:
		return map2(x.code.isNull(), y.code.isNull(), func(_ *Frame, x, y bool) bool { return holds&unlike != 0 && (!x || !y) })
	}
	problem := mismatch("%s cannot compare %s with %s", op, x.Type, y.Type).Fix("CAST one side to the type of the other")
	if isTemporal(a) && b == table.String {
		problem.Fix("write the value as in CAST('%s' AS %s)", examples[a], strings.ToUpper(a.String()))
	}
	syntax.Refuse(s.node.Offset(), problem)
	return nil
}

func comparison[A, B any](holds order, a node[A], b node[B], compare func(*Frame, A, B) order) node[bool] {
	return func(f *Frame, rows []int32) vector[bool] {
		x, y, out := a(f, rows), b(f, rows), newVector[bool](len(rows))
		for i := range out.values {
			if xNull, yNull := x.null(i), y.null(i); xNull || yNull {
				out.values[i] = xNull != yNull && holds&unlike != 0
			} else {
				out.values[i] = holds&compare(f, x.at(i), y.at(i)) != 0
			}
		}
		return out
	}
}

func sameness[T comparable](_ *Frame, x, y T) order {
	if x == y {
		return equal
	}
	return unlike
}

// compareNumbers is exact. Beside a decimal, a double counts as the digits that it prints as.
func compareNumbers(holds order, x, y *Expr) node[bool] {
	exact := func(e *Expr) bool { return !isFloating(e.Type.Kind) || e.exact != nil }
	switch a, b := x.Type.Kind, y.Type.Kind; {
	case a != table.Decimal && b != table.Decimal && a != table.BigInt && b != table.BigInt:
		return comparison(holds, floats(x), floats(y), compareFloats)
	case exact(x) && exact(y):
		return comparison(holds, decimals(&site{}, x), decimals(&site{}, y), compareDecimals)
	case exact(y):
		mirrored := holds&^(less|greater) | holds&less<<2 | holds&greater>>2
		return compareNumbers(mirrored, y, x)
	}
	if x.Type.Kind == table.BigInt {
		return comparison(holds, as[int64](x), floats(y), compareIntegerWithFloat)
	}
	bits := bitsOf(y.Type.Kind)
	return comparison(holds, decimals(&site{}, x), floats(y), func(f *Frame, x decimal, y float64) order {
		d, err := decimalOfFloat(f, y, bits)
		if err != nil {
			return compareFloats(f, 0, y)
		}
		return orderOf(x.compare(f, d))
	})
}

func compareIntegers(_ *Frame, x, y int64) order { return orderOf(cmp.Compare(x, y)) }

func compareDecimals(f *Frame, x, y decimal) order { return orderOf(x.compare(f, y)) }

func compareFloats(_ *Frame, x, y float64) order {
	if math.IsNaN(x) || math.IsNaN(y) {
		return unlike
	}
	return orderOf(cmp.Compare(x, y))
}

func compareIntegerWithFloat(f *Frame, x int64, y float64) order {
	switch rough := compareFloats(f, float64(x), y); {
	case rough != equal:
		return rough
	case y >= 1<<63:
		return less
	}
	return orderOf(cmp.Compare(x, int64(y)))
}

func compareMoments(_ *Frame, x, y moment) order {
	return orderOf(cmp.Or(cmp.Compare(x.Seconds, y.Seconds), cmp.Compare(x.Nanos, y.Nanos)))
}

// compareText orders by UTF-16 units. That is the order of the bytes, except that
// the characters of four bytes come before those from U+E000 up.
func compareText(_ *Frame, x, y string) order {
	for i := range min(len(x), len(y)) {
		if a, b := x[i], y[i]; a != b {
			if min(a, b) >= 0xEE && (a >= 0xF0) != (b >= 0xF0) {
				a, b = b, a
			}
			return orderOf(cmp.Compare(a, b))
		}
	}
	return orderOf(cmp.Compare(len(x), len(y)))
}

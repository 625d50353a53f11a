package expr

import (
	"math/big"

	"github.com/culvert-sync/culvert/internal/table"
)

// extent is how many digits a number may have before and after its point.
type extent struct{ whole, fraction int }

var integerDigits = map[table.Kind]int{table.TinyInt: 3, table.SmallInt: 5, table.Int: 10, table.BigInt: 19}

// extentOf measures an operand of decimal arithmetic. A float or a double that varies
// has no scale, and so adds no fraction digits.
func extentOf(s *site, e *Expr) extent {
	k := e.Type.Kind
	if k == table.Decimal {
		return extent{e.Type.Precision - e.Type.Scale, e.Type.Scale}
	}
	if e.constant {
		if v, ok := decimals(s, e).value(); ok && !v.null(0) {
			d := v.at(0)
			digits := len(new(big.Int).Abs(d.toBig(new(big.Int))).String())
			return extent{max(digits-d.scale, 0), max(d.scale, 0)}
		}
	}
	if isFloating(k) {
		return extent{whole: table.MaxPrecision}
	}
	return extent{whole: integerDigits[k]}
}

// precisionLimit keeps a result within the 38 digits that most targets take, unless an
// operand has more.
func precisionLimit(a, b table.Type) int {
	return max(table.NarrowPrecision, a.Precision, b.Precision)
}

// decimalResult returns a type that holds the result of an operator exactly, as far as
// the limit of precision allows. A quotient has the scale of the decimals it comes from.
// Gained is how many fraction digits the type has beyond those.
func (s *site) decimalResult(op byte, x, y *Expr) (t table.Type, gained int) {
	const keptWhole = 20 // digits that do not give way to a longer fraction
	a, b := extentOf(s, x), extentOf(s, y)
	base := max(x.Type.Scale-x.gained, y.Type.Scale-y.gained)
	need := extent{max(a.whole, b.whole), max(a.fraction, b.fraction)}
	limit := precisionLimit(x.Type, y.Type)
	room := max(limit-min(need.whole, keptWhole), x.Type.Scale, y.Type.Scale)
	switch op {
	case '+', '-':
		need.whole++
	case '*':
		need = extent{a.whole + b.whole, a.fraction + b.fraction}
	case '/':
		if need = (extent{a.whole + b.fraction + x.gained, base}); isFloating(y.Type.Kind) && !y.constant {
			need.whole = limit
		}
	}
	scale := min(need.fraction, room)
	return table.DecimalOf(min(max(need.whole+scale, 1), limit), scale), scale - base
}

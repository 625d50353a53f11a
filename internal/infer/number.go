package infer

import (
	"bytes"
	"strconv"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// exactDigits is how many decimal digits any double gives back.
const exactDigits = 15

// numbers is what a column's values show when they are read with one decimal mark.
type numbers struct {
	ruledOut     bool
	whole, scale int  // the most digits before and after the mark
	huge         bool // a whole number is beyond bigint
	marked       bool // a value has a point or a comma, so the mark matters
	grouped      bool // a value has separators of thousands, or its sign in an odd place
	floating     bool // a value has an exponent, or is NaN or infinite
	unbounded    bool // a value is NaN or infinite
	long         bool // a value has more than exactDigits
	inexact      bool // a double would not give a value back
}

// plain takes in the usual spelling of a number, and reports whether text has it.
// It is the quick path of [numbers.see].
func (n *numbers) plain(text []byte, mark byte) bool {
	if text[0] == '-' {
		text = text[1:]
	}
	whole := len(text)
	for i, c := range text {
		if c-'0' <= 9 {
			continue
		}
		if c != mark || whole < i {
			return false
		}
		whole = i
	}
	scale := len(text) - whole - 1
	if whole == 0 || scale == 0 || whole > 18 || text[0] == '0' && whole > 1 {
		return false
	}
	n.whole, n.scale = max(n.whole, whole), max(n.scale, scale)
	n.marked, n.long = n.marked || scale > 0, n.long || len(text) > exactDigits
	return true
}

func (n *numbers) see(text []byte, mark byte, r *reading) {
	if (len(text) <= exactDigits || !r.careful) && n.plain(text, mark) {
		return
	}
	fit := r.fitters[commaIndex(mark)].Fit(text)
	switch {
	case fit.Double && !fit.Decimal && isUnbounded(text):
		n.floating, n.unbounded = true, true
		return
	case !fit.Decimal || fit.Code:
		n.ruledOut = true
		return
	}
	n.whole, n.scale = max(n.whole, fit.Whole), max(n.scale, fit.Scale)
	n.huge = n.huge || fit.Scale == 0 && !fit.BigInt
	n.marked = n.marked || bytes.ContainsAny(text, ".,")
	n.floating = n.floating || bytes.ContainsAny(text, "eE")
	n.grouped = n.grouped || len(bytes.Trim(text, "0123456789+-eE"+string(mark))) > 0 || text[len(text)-1] == '-'
	n.inexact = n.inexact || !fit.Double
	if len(text) > exactDigits {
		n.long, n.inexact = true, n.inexact || r.careful && !survivesDouble(text, mark)
	}
}

// isUnbounded leaves out Inf and INF without a sign, which are as likely words.
func isUnbounded(text []byte) bool {
	word := string(bytes.ToLower(bytes.TrimLeft(text, "+-")))
	return word == "nan" || word == "infinity" || word == "inf" && (len(text) > len(word) || text[0] == 'i')
}

// survivesDouble reports whether the nearest double, printed to as many digits, is the same number.
func survivesDouble(text []byte, mark byte) bool {
	text = bytes.ReplaceAll(text, []byte{mark}, []byte("."))
	v, err := strconv.ParseFloat(string(text), 64)
	digits := significant(text)
	return err == nil && bytes.Equal(digits, significant(strconv.AppendFloat(nil, v, 'e', max(len(digits)-1, 0), 64)))
}

func significant(number []byte) []byte {
	if at := bytes.IndexAny(number, "eE"); at >= 0 {
		number = number[:at]
	}
	return bytes.Trim(bytes.ReplaceAll(number, []byte("."), nil), "+-0")
}

func (n *numbers) merge(o numbers) {
	*n = numbers{
		ruledOut: n.ruledOut || o.ruledOut, whole: max(n.whole, o.whole), scale: max(n.scale, o.scale), huge: n.huge || o.huge,
		marked: n.marked || o.marked, grouped: n.grouped || o.grouped, floating: n.floating || o.floating,
		unbounded: n.unbounded || o.unbounded, long: n.long || o.long, inexact: n.inexact || o.inexact,
	}
}

// needsCare reports whether its type hangs on whether long values survive as doubles.
func (n *numbers) needsCare() bool { return !n.ruledOut && n.floating && n.long && !n.inexact }

// precisions leave room for later rows. SQLite holds 15 digits as a number, and Parquet 18 in a long.
var precisions = [...]int{15, 18, table.NarrowPrecision}

// typeOf returns the type that holds every value exactly, if there is one.
func (n *numbers) typeOf() (table.Type, bool) {
	switch {
	case n.unbounded && n.whole+n.scale == 0: // Nan may be a name
	case n.floating && !n.inexact:
		return table.Of(table.Double), true
	case n.unbounded:
	case n.scale == 0:
		return table.Of(table.BigInt), !n.huge
	default:
		for _, precision := range precisions {
			if n.whole+n.scale <= precision {
				return table.DecimalOf(precision, n.scale), true
			}
		}
	}
	return table.Type{}, false
}

func commaIndex(mark byte) int {
	if mark == ',' {
		return 1
	}
	return 0
}

// markOf has the decimal marks, in the order in which readings are kept.
var markOf = [2]scalar.DecimalMark{scalar.DecimalPoint, scalar.DecimalComma}

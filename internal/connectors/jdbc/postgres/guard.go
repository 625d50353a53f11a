package postgres

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func (c *conn) Guard(column table.Column) func(a arrow.Array, i int) error {
	fits := fitsType(column.Native)
	switch kind := column.Type.Kind; {
	case kind == table.String && fits == nil && !isArray(column):
		return func(a arrow.Array, i int) error {
			if text := a.(*array.String).Value(i); strings.IndexByte(text, 0) >= 0 {
				return nulError([]byte(text))
			}
			return nil
		}
	case kind == table.Decimal && strings.Contains(column.Native, ",-"):
	case kind != table.String && kind != table.Array:
		return nil
	}
	encode, ofArray := textEncoder(column, currency{}), isArray(column)
	var text, scratch []byte
	return func(a arrow.Array, i int) error {
		if table.IsNull(a, i) {
			return nil
		}
		if text = encode(text[:0], a, i); bytes.IndexByte(text, 0) >= 0 {
			return nulError(text)
		}
		if scratch = append(scratch[:0], text...); fits == nil || ofArray && allFit(scratch, fits) || !ofArray && fits(text) {
			return nil
		}
		return diag.RowRefused.Errorf("%s would be rounded or cut to fit %s", scalar.Quote(text), column.Native).
			Fix("widen the column, or round the value in the source's `query`")
	}
}

// Screen implements [dialect.Screener] for text, which only a NUL can spoil.
func (c *conn) Screen(column table.Column) func(a arrow.Array) bool {
	if column.Type.Kind != table.String || fitsType(column.Native) != nil || isArray(column) {
		return nil
	}
	return func(a arrow.Array) bool { return a.Len() > 0 && bytes.IndexByte(a.(*array.String).ValueBytes(), 0) < 0 }
}

func nulError(text []byte) error {
	return diag.RowRefused.Errorf("%s holds a NUL character, which PostgreSQL cannot store in text", scalar.Quote(text)).
		Fix("remove it in the source's `query`, as with REPLACE(column, CHAR(0), ''), or make the column bytea")
}

var arrayItem = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|[^{},"\s]+(?:\s+[^{},"\s]+)*`)

// allFit tests the items of an array with any dimensions. It overwrites text.
func allFit(text []byte, fits func([]byte) bool) bool {
	for _, item := range arrayItem.FindAll(text[max(0, bytes.IndexByte(text, '{')):], -1) {
		if item[0] == '"' {
			item, _ = cutQuoted(item)
		} else if bytes.EqualFold(item, []byte("null")) {
			continue
		}
		if !fits(item) {
			return false
		}
	}
	return true
}

// fitsType returns a test of text for a type, or the items of an array type, that
// rounds or cuts its input in silence. It is nil for the others.
func fitsType(native string) func(text []byte) bool {
	native, ofArray := strings.CutSuffix(native, "[]")
	first, second, modified := 0, 0, false
	if m := modifiers.FindStringSubmatch(native); m != nil {
		first, _ = strconv.Atoi(m[1])
		second, _ = strconv.Atoi(m[2])
		modified = true
	}
	digits := microDigits
	if modified {
		digits = first
	}
	switch name := unmodified(native); {
	case name == "name":
		return func(text []byte) bool { return len(text) <= longestName }
	case name == `"char"`:
		return func(text []byte) bool { return len(text) <= 1 || len(text) == len(`\377`) && text[0] == '\\' }
	case (name == "character" || name == "character varying") && modified && ofArray:
		return func(text []byte) bool { return utf8.RuneCount(text) <= first }
	case name == "numeric" && modified:
		return func(text []byte) bool { return scaleOf(text) <= second }
	case name == "date":
		return func(text []byte) bool { return finestUnit(text) <= slices.Index(units, "day") }
	case strings.HasPrefix(name, "time ") || strings.HasPrefix(name, "timestamp "):
		return func(text []byte) bool { return fractionDigits(text) <= digits }
	case name == "interval" || strings.HasPrefix(name, "interval "):
		finest := len(units)
		if name != "interval" {
			finest = slices.Index(units, name[strings.LastIndexByte(name, ' ')+1:][:3])
		}
		return func(text []byte) bool {
			return fractionDigits(text) <= digits && (finest == len(units) || finestUnit(text) <= finest)
		}
	}
	return nil
}

// fractionDigits counts the digits after the last point, less the zeros at their end.
func fractionDigits(text []byte) (n int) {
	point := bytes.LastIndexByte(text, '.')
	for i := point + 1; point >= 0 && i < len(text) && text[i]-'0' <= 9; i++ {
		if text[i] != '0' {
			n = i - point
		}
	}
	return n
}

// scaleOf returns the least scale that holds a number, which is negative for 500.
func scaleOf(text []byte) int {
	const anyScale = -1 << 20
	mantissa, exponent := bytes.TrimSpace(text), 0
	if e := bytes.IndexAny(mantissa, "eE"); e >= 0 {
		exponent, _ = strconv.Atoi(string(mantissa[e+1:]))
		mantissa = mantissa[:e]
	}
	last := bytes.LastIndexAny(mantissa, "123456789")
	if last < 0 {
		return anyScale
	}
	point := bytes.IndexByte(mantissa, '.')
	if point < 0 {
		point = len(mantissa)
	}
	if last < point {
		point--
	}
	return last - point - exponent
}

var (
	units = []string{"yea", "mon", "day", "hou", "min", "sec"}
	// unitUsed matches a count other than zero of each unit after the first: in words, on a clock, or in ISO 8601.
	unitUsed = func() (patterns []*regexp.Regexp) {
		const count = `[1-9][\d.]*\s*`
		for _, forms := range []string{
			`%smon|^P[^T]*%[1]sM`, `%s(d|w)`, `%sh|%[1]s:\d\d:|%[1]s:\d\d$`, `%smin|T.*%[1]sM|(^|[^:\d])\d+:0?%[1]s`, `%s(s|ms|us|mi[lc])|:\d\d:[0.]*%[1]s`,
		} {
			patterns = append(patterns, regexp.MustCompile("(?i)"+fmt.Sprintf(forms, count)))
		}
		return patterns
	}()
)

// finestUnit returns the place in units of the smallest that text uses.
func finestUnit(text []byte) int {
	for unit := len(unitUsed); unit > 0; unit-- {
		if unitUsed[unit-1].Match(text) {
			return unit
		}
	}
	return 0
}

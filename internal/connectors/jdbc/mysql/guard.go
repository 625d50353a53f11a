package mysql

import (
	"fmt"
	"math"
	"math/big"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// guard says what is wrong with a value that is not null, or nothing.
type guard func(a arrow.Array, i int) (problem string)

func (g guard) apply(c table.Column, a arrow.Array, i int) error {
	if problem := g(a, i); problem != "" {
		return refuse(c, a, i, problem)
	}
	return nil
}

func refuse(c table.Column, a arrow.Array, i int, problem string) error {
	return diag.RowRefused.Errorf("%s %s", scalar.Quote(scalar.AppendText(nil, c.Type, a, i)), problem)
}

// unless makes a guard of a test that good values pass.
func unless(good func(a arrow.Array, i int) bool, format string, args ...any) guard {
	problem := fmt.Sprintf(format, args...)
	return func(a arrow.Array, i int) string {
		if good(a, i) {
			return ""
		}
		return problem
	}
}

func (c *conn) Guard(column table.Column) func(a arrow.Array, i int) error {
	g := guardColumn(column, c.server.zone)
	if g == nil {
		return nil
	}
	return func(a arrow.Array, i int) error {
		if table.IsNull(a, i) {
			return nil
		}
		return g.apply(column, a, i)
	}
}

var (
	firstSecond = time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC).Unix()
	lastSecond  = time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC).Unix()
)

// guardKind guards against the values of a kind that no type of MySQL holds.
func guardKind(kind table.Kind) guard {
	const outside = "is outside the years 1 to 9999"
	inYears := func(seconds int64) bool { return firstSecond <= seconds && seconds <= lastSecond }
	switch kind {
	case table.Float, table.Double:
		return unless(func(a arrow.Array, i int) bool { return math.Abs(floatAt(a, i)) <= math.MaxFloat64 }, "is not a number that MySQL holds")
	case table.Date:
		return unless(func(a arrow.Array, i int) bool { return inYears(int64(a.(*array.Date32).Value(i)) * secondsPerDay) }, outside)
	case table.Timestamp, table.TimestampTZ:
		return unless(func(a arrow.Array, i int) bool { return inYears(table.DateTimes(a)[i].Seconds) }, outside)
	}
	return nil
}

func guardColumn(c table.Column, zone *time.Location) guard {
	t := parseType(c.Native)
	text := func(a arrow.Array, i int) string { return a.(*array.String).Value(i) }
	switch {
	case t.is("float", "double") && len(t.args) == 2:
		return guardPlaces(t)
	case t.is("year"):
		// The server would read 1 to 99 as years near 2000.
		return unless(func(a arrow.Array, i int) bool {
			year := a.(*array.Int32).Value(i)
			return year == 0 || 1901 <= year && year <= 2155
		}, "is not a year from 1901 to 2155")
	case t.is("timestamp"):
		return guardInstants(c, zone)
	case t.is("char"):
		return unless(func(a arrow.Array, i int) bool { return !strings.HasSuffix(text(a, i), " ") }, "ends in a space, which char(%d) drops and varchar keeps", t.arg(0))
	case t.is("binary"):
		return unless(func(a arrow.Array, i int) bool { return a.(*array.Binary).ValueLen(i) == t.arg(0) }, "would be padded to binary(%d)", t.arg(0))
	case t.is("bit") && c.Type.Kind == table.Bytes:
		return unless(func(a arrow.Array, i int) bool {
			return new(big.Int).SetBytes(a.(*array.Binary).Value(i)).BitLen() <= t.arg(0)
		}, "does not fit %s", t)
	case t.labelled() && t.labelsKnown():
		return guardLabels(t)
	case t.is("json") && t.charset == "": // MySQL's, which is not kept as text
		return unless(func(a arrow.Array, i int) bool { return keepsNumbers(text(a, i)) }, "has a number that MySQL's json would round; a text column keeps it")
	case t.is("time") && c.Type.Kind == table.String:
		return unless(func(a arrow.Array, i int) bool {
			parts := span.FindStringSubmatch(text(a, i))
			return parts != nil && len(strings.TrimRight(parts[1], "0")) <= t.arg(0)
		}, "does not fit %s", t)
	}
	return guardKind(c.Type.Kind)
}

var span = regexp.MustCompile(`^-?\d+:\d\d:\d\d(?:\.(\d+))?$`)

// guardPlaces is for FLOAT(M,D) and DOUBLE(M,D), which round to D places.
func guardPlaces(t columnType) guard {
	places, bits := t.arg(1), 64
	if t.is("float") {
		bits = 32
	}
	scale := math.Pow10(places)
	return unless(func(a arrow.Array, i int) bool {
		v := floatAt(a, i)
		// The second is the server's own rounding, which a value read by a query has had.
		return math.Abs(v) <= math.MaxFloat64 && (roundTo(v, places, bits) == v || math.Floor(v)+math.RoundToEven((v-math.Floor(v))*scale)/scale == v)
	}, "would be rounded to fit %s", t)
}

// guardLabels demands the exact label. The server would also take one in another
// case, or a number for the label in that place.
func guardLabels(t columnType) guard {
	known := map[string]bool{}
	for _, label := range t.labels {
		known[label] = true
	}
	return unless(func(a arrow.Array, i int) bool {
		value := a.(*array.String).Value(i)
		if t.is("enum") || value == "" {
			return known[value] || t.is("set")
		}
		for label := range strings.SplitSeq(value, ",") {
			if !known[label] {
				return false
			}
		}
		return true
	}, "is not among the labels of the %s", t.name)
}

// keepsNumbers reports whether each number of a JSON text is a 64-bit integer or
// survives as a double.
func keepsNumbers(json string) bool {
	const safeDigits = 15
	for i := 0; i < len(json); i++ {
		switch c := json[i]; {
		case c == '"':
			for i++; i < len(json) && json[i] != '"'; i++ {
				if json[i] == '\\' {
					i++
				}
			}
		case c == '-' || '0' <= c && c <= '9':
			rest := strings.TrimLeft(json[i:], "+-.0123456789eE")
			number := json[i : len(json)-len(rest)]
			if i += len(number) - 1; len(number) > safeDigits && !keepsNumber(number) {
				return false
			}
		}
	}
	return true
}

func keepsNumber(number string) bool {
	if _, err := strconv.ParseInt(number, 10, 64); err == nil {
		return true
	}
	if _, err := strconv.ParseUint(number, 10, 64); err == nil {
		return true
	}
	significant := func(text string) string {
		mantissa, _, _ := strings.Cut(strings.ToLower(text), "e")
		return strings.Trim(strings.Replace(mantissa, ".", "", 1), "-0")
	}
	f, _ := strconv.ParseFloat(number, 64)
	return significant(strconv.FormatFloat(f, 'e', -1, 64)) == significant(number)
}

package expr

import (
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

var castTargets = map[string]table.Kind{
	"STRING": table.String, "VARCHAR": table.String, "BOOLEAN": table.Boolean,
	"TINYINT": table.TinyInt, "BYTE": table.TinyInt, "SMALLINT": table.SmallInt,
	"INT": table.Int, "INTEGER": table.Int, "BIGINT": table.BigInt, "LONG": table.BigInt,
	"FLOAT": table.Float, "DOUBLE": table.Double, "DECIMAL": table.Decimal,
	"BYTES": table.Bytes, "BINARY": table.Bytes, "DATE": table.Date, "TIME": table.Time,
	"TIMESTAMP": table.Timestamp, "DATETIME": table.Timestamp, "TIMESTAMP_TZ": table.TimestampTZ, "TIMESTAMPTZ": table.TimestampTZ,
}

var examples = map[table.Kind]string{
	table.Date: "2025-03-01", table.Time: "08:30:00", table.Timestamp: "2025-03-01 08:30:00", table.TimestampTZ: "2025-03-01T08:30:00+02:00",
}

const tryCastFix = "use TRY_CAST to get null for such values"

func (s *site) cast(n *syntax.Cast) *Expr {
	x, t := s.bind(n.X), castTarget(n)
	switch {
	case x.uncut != nil && t.Kind.Numeric():
		x = x.uncut
	case isFloating(x.Type.Kind) && isInteger(t.Kind):
		syntax.Refuse(n.Offset(), mismatch("a %s cannot be cast to %s, since that would have to round", x.Type, t).
			Fix("say which way, as in CAST(FLOOR(x) AS %[1]s) or CAST(FLOOR(ROUND(x)) AS %[1]s)", n.Type))
	case x.Type.Kind == table.Decimal && x.Type.Scale > 0 && isInteger(t.Kind):
		x = plain(table.String, s.textOf(x)) // so that any fraction fails, even one of zeros
	}
	fallible := s.fallible
	e := s.convert(x, t)
	if n.Try {
		s.forgiving, s.fallible = true, fallible
	}
	return typed(t, e.code)
}

// asInt returns a whole number as the int that SeaTunnel declares for some functions.
// A CAST around the function gets the number itself, however large.
func (s *site) asInt(whole *Expr) *Expr {
	e := *s.convert(whole, table.Of(table.Int))
	e.uncut = whole
	return &e
}

func castTarget(n *syntax.Cast) table.Type {
	name := strings.ToUpper(n.Type.Text)
	kind, ok := castTargets[name]
	switch {
	case !ok:
		names := slices.Sorted(maps.Keys(castTargets))
		syntax.Refuse(n.Type.Offset(), mismatch("there is no type %s", n.Type).Fix("the types are %s", strings.Join(names, ", ")).Suggest(name, names))
	case kind != table.Decimal:
		return table.Of(kind)
	case len(n.Sizes) != 2 || n.Sizes[0] < 1 || n.Sizes[0] > table.MaxPrecision || n.Sizes[1] > n.Sizes[0]:
		syntax.Refuse(n.Type.Offset(), mismatch("DECIMAL needs a precision from 1 to %d, and a scale that is no larger", table.MaxPrecision).
			Fix("write it as in DECIMAL(12, 2)"))
	}
	return table.DecimalOf(n.Sizes[0], n.Sizes[1])
}

// convert returns x as type t, or refuses it if no value of its type could be.
func (s *site) convert(x *Expr, t table.Type) *Expr {
	var c code
	switch from, to := x.Type.Kind, t.Kind; {
	case x.Type.Equal(t):
		return x
	case from == table.Null:
		c = layoutOf(t).null()
	case to == table.String, to == table.Bytes && t.Vector == "":
		c = s.textOf(x)
	case isTemporal(to):
		c = s.toMoment(x, to)
	case to == table.Boolean && (from == table.String || from.Numeric()):
		c = try1(s, s.textOf(x), parseBool)
	case !from.Numeric() && from != table.String:
	case isInteger(to):
		c = s.toInteger(x, to)
	case isFloating(to):
		c = s.toFloat(x, to)
	case to == table.Decimal:
		c = s.toDecimal(x, t)
	}
	if c == nil {
		syntax.Refuse(x.at, mismatch("a value of type %s cannot become one of type %s", x.Type, t))
	}
	if x.constant && !s.volatile {
		if value, ok := c.folded(); ok {
			c = value
		}
	}
	return typed(t, c)
}

var errNotText = &advice{"the bytes are not UTF-8", "use TO_BASE64 or RAWTOHEX"}

// textOf returns the text form of a value of any type.
func (s *site) textOf(x *Expr) node[string] {
	switch k := x.Type.Kind; {
	case x.text != nil:
		return x.text
	case k == table.String || k == table.Null:
		return as[string](x)
	case k == table.Bytes:
		return try1(s, as[string](x), func(_ *Frame, v string) (string, error) { return validText(v) })
	case isInteger(k):
		return simplified(x, map1(as[int64](x), func(f *Frame, v int64) string { return f.keep(strconv.AppendInt(f.room(), v, 10)) }))
	}
	return simplified(x, map1(cells(x), func(f *Frame, c cell) string { return f.keep(scalar.AppendText(f.room(), x.Type, c.in, c.at)) }))
}

func validText(v string) (string, error) {
	if !utf8.ValidString(v) {
		return "", errNotText
	}
	return v, nil
}

var errNotABoolean = &advice{"the value is not true, false, 1 or 0", tryCastFix}

func parseBool(_ *Frame, text string) (bool, error) {
	switch {
	case text == "1" || strings.EqualFold(text, "true"):
		return true, nil
	case text == "0" || strings.EqualFold(text, "false"):
		return false, nil
	}
	return false, errNotABoolean
}

func (s *site) toInteger(x *Expr, to table.Kind) node[int64] {
	notWhole := &advice{"the value is not a whole number of type " + to.String(), tryCastFix}
	tooLarge := &advice{"the value is out of range for " + to.String(), "CAST it to a wider type, such as BIGINT, or " + tryCastFix}
	checked := func(_ *Frame, v int64) (int64, error) {
		if !fits(v, to) {
			return 0, tooLarge
		}
		return v, nil
	}
	switch from := x.Type.Kind; {
	case from == table.Null || isInteger(from) && from <= to:
		return as[int64](x)
	case isInteger(from):
		return try1(s, as[int64](x), checked)
	case from == table.String:
		return try1(s, as[string](x), func(f *Frame, text string) (int64, error) {
			switch v, err := strconv.ParseInt(text, 10, 64); {
			case err == nil:
				return checked(f, v)
			case errors.Is(err, strconv.ErrRange):
				return 0, tooLarge
			}
			return 0, notWhole
		})
	}
	return try1(s, decimals(s, x), func(f *Frame, d decimal) (int64, error) {
		switch v, exact, err := d.integer(f); {
		case err != nil:
			return 0, tooLarge
		case exact:
			return checked(f, v)
		}
		return 0, notWhole
	})
}

var errNotNumeric = &advice{"the value is not a number", tryCastFix}

func (s *site) toFloat(x *Expr, to table.Kind) node[float64] {
	from, size := x.Type.Kind, bitsOf(to)
	if to == table.Double && from != table.Float && from != table.String {
		return floats(x)
	}
	// By way of its text, the float 1.23 becomes the double 1.23.
	tooLarge := &advice{"the value is out of range for " + to.String(), tryCastFix}
	return try1(s, s.textOf(x), func(_ *Frame, text string) (float64, error) {
		text = strings.TrimSpace(text)
		if n := len(text) - 1; n > 0 && strings.IndexByte("fFdD", text[n]) >= 0 && allDigits(text[n-1:n]) {
			text = text[:n] // Java's type suffix
		}
		v, err := strconv.ParseFloat(text, size)
		switch special := math.IsNaN(v) || math.IsInf(v, 0); {
		case errors.Is(err, strconv.ErrRange):
			return 0, tooLarge
		case err != nil, strings.Contains(text, "_"), special && text != "NaN" && !strings.HasSuffix(text, "Infinity"):
			return 0, errNotNumeric
		}
		return v, nil
	})
}

// toDecimal rounds toward positive infinity, as SeaTunnel does.
func (s *site) toDecimal(x *Expr, t table.Type) node[decimal] {
	result := targetOf(t, ceiling)
	tooLarge := &advice{"the value is out of range for " + t.String(), "use a larger precision, or " + tryCastFix}
	fit := func(f *Frame, d decimal) (decimal, error) {
		d, err := result.fit(f, d)
		if err != nil {
			return d, tooLarge
		}
		return d, nil
	}
	if x.Type.Kind != table.String {
		return try1(s, decimals(s, x), fit)
	}
	return try1(s, as[string](x), func(f *Frame, text string) (decimal, error) {
		switch d, err := parseDecimal(f, text); {
		case err == nil:
			return fit(f, d)
		case errors.Is(err, errOverflow):
			return d, tooLarge
		}
		return decimal{}, errNotNumeric
	})
}

// toMoment returns nil if x has no such conversion.
func (s *site) toMoment(x *Expr, to table.Kind) code {
	switch from := x.Type.Kind; {
	case from == table.String:
		return s.parseMoment(x, to)
	case from == table.Time && to >= table.Timestamp:
		s.volatile = true
		return map1(as[moment](x), func(_ *Frame, v moment) moment {
			v.Seconds += recast(now(), table.TimestampTZ, table.Date).Seconds
			return recast(v, table.Timestamp, to)
		})
	case isTemporal(from) && from != table.Time:
		return try1(s, as[moment](x), func(_ *Frame, v moment) (moment, error) {
			switch {
			case !v.Infinite():
				return recast(v, from, to), nil
			case to == table.Time:
				return v, errInfinite
			}
			return v, nil
		})
	case isInteger(from) && to >= table.Timestamp:
		return try1(s, as[int64](x), func(_ *Frame, millis int64) (moment, error) {
			return inCalendar(recast(table.DateTimeOf(time.UnixMilli(millis)), table.TimestampTZ, to))
		})
	case isInteger(from) && to == table.Date:
		return try1(s, as[int64](x), dateOfDigits)
	case isInteger(from):
		return try1(s, as[int64](x), timeOfDigits)
	}
	return nil
}

var (
	errNotADate = &advice{"the number is not a date as yyyyMMdd", tryCastFix}
	errNotATime = &advice{"the number is not a time as HHmmss", tryCastFix}
)

func dateOfDigits(_ *Frame, v int64) (moment, error) {
	month, day := time.Month(v/100%100), int(v%100)
	t := time.Date(int(v/10000), month, day, 0, 0, 0, 0, time.UTC)
	if v < 10101 || v > 99991231 || t.Month() != month || t.Day() != day {
		return moment{}, errNotADate
	}
	return table.DateTimeOf(t), nil
}

func timeOfDigits(_ *Frame, v int64) (moment, error) {
	hour, minute, second := v/10000, v/100%100, v%100
	if v < 0 || hour > 23 || minute > 59 || second > 59 {
		return moment{}, errNotATime
	}
	return moment{Seconds: hour*3600 + minute*60 + second}, nil
}

// parseMoment reads text as the file formats do when they are given no pattern.
func (s *site) parseMoment(x *Expr, to table.Kind) code {
	s.fallible = true
	t, texts := table.Of(to), as[string](x)
	wrong := &advice{"the value is not a " + to.String() + " such as " + examples[to], "use TO_DATE with a pattern, or " + tryCastFix}
	return built(t, func(f *Frame, rows []int32, into *table.ColumnBuilder) {
		v, parse := texts(f, rows), scalar.NewParser(t, scalar.Formats{})
		for i, row := range rows {
			if v.null(i) {
				into.AppendNull()
			} else if parse(into, bytesOf(v.at(i))) != nil {
				into.AppendNull()
				f.fail(s, row, wrong)
			}
		}
	}).code
}

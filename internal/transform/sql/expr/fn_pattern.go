package expr

import (
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/transform/sql/syntax"
)

func patternFunctions() []function {
	return []function{
		{names: "FORMATDATETIME", params: "t temporal, pattern string", result: "string", help: "Writes t in a Java pattern, such as `'yyyy-MM-dd HH:mm'`.",
			build: formatMoment},
		{names: "TO_CHAR", params: "x any, pattern string?", result: "string",
			help: "`FORMATDATETIME` for a date or a time with a pattern, and else the text of x.",
			build: func(c call) *Expr {
				if isTemporal(c.kind(0)) && len(c.args) > 1 {
					return formatMoment(c)
				}
				return plain(table.String, c.textOf(c.args[0]))
			}},
		{names: "PARSEDATETIME TO_DATE", params: "s string, pattern string", result: "by the pattern",
			help:  "Reads all of s. A pattern with `yy` and `mm` gives a timestamp, with only `yy` a date, and with only `mm` a time.",
			build: parseByPattern},
		{names: "IS_DATE", params: "s string, pattern string", result: "boolean", help: "Whether `PARSEDATETIME` can read s. Null gives false.",
			build: func(c call) *Expr {
				return plain(table.Boolean, orElse(map2(c.string(0), c.readingPattern(1), func(_ *Frame, s string, p *scalar.Pattern) bool {
					_, ok := p.Read(bytesOf(s))
					return ok
				}), false))
			}},
		{names: "FROM_UNIXTIME", params: "seconds integer, pattern string, zone string?", result: "string",
			help:  "Writes seconds since 1970 in a zone such as `'Europe/Oslo'` or `'UTC+8'`, by default the process's.",
			build: fromUnixTime},
	}
}

func (c call) writingPattern(i int, kind table.Kind) node[*scalar.Pattern] {
	return prepared(c.site, c.string(i), c.args[i], func(source string) (*scalar.Pattern, error) {
		p, err := scalar.CompileStrictPattern(source)
		if err != nil {
			return nil, err
		}
		return p.Writing(kind)
	})
}

func (c call) readingPattern(i int) node[*scalar.Pattern] {
	return prepared(c.site, c.string(i), c.args[i], func(source string) (*scalar.Pattern, error) {
		p, err := scalar.CompileStrictPattern(source)
		if err != nil {
			return nil, err
		}
		return p, p.Readable()
	})
}

func formatMoment(c call) *Expr {
	return plain(table.String, map2(c.finite(c.args[0]), c.writingPattern(1, c.kind(0)), func(f *Frame, v moment, p *scalar.Pattern) string {
		return f.keep(p.AppendDateTime(f.room(), v))
	}))
}

var errOffPattern = &advice{"the text does not match the pattern, or is no date that exists", "guard it with CASE WHEN IS_DATE(...)"}

func parseByPattern(c call) *Expr {
	patterns := c.readingPattern(1)
	var kind table.Kind
	source, _ := known[string](c.args[1])
	switch date, clock := strings.Contains(source, "yy") || strings.Contains(source, "uu"), strings.Contains(source, "mm"); {
	case date && clock:
		kind = table.Timestamp
	case date:
		kind = table.Date
	case clock:
		kind = table.Time
	default:
		syntax.Refuse(c.args[1].at, mismatch("the pattern must be text in quotes with yy or mm in it, since that decides the type").
			Fix("write one such as 'yyyy-MM-dd'"))
	}
	return plain(kind, try2(c.site, c.string(0), patterns, func(_ *Frame, s string, p *scalar.Pattern) (moment, error) {
		v, ok := p.Read(bytesOf(s))
		if !ok {
			return v, errOffPattern
		}
		return recast(v, table.Timestamp, kind), nil
	}))
}

var errNotSeconds = &advice{errOutOfCalendar.Error(), "if the number counts milliseconds, divide it by 1000"}

func fromUnixTime(c call) *Expr {
	zones := prepared(c.site, orElse(c.string(2), ""), c.arg(2), loadZone)
	return plain(table.String, try3(c.site, c.integer(0), c.writingPattern(1, table.TimestampTZ), zones,
		func(f *Frame, seconds int64, p *scalar.Pattern, zone *time.Location) (string, error) {
			if seconds < firstSecond || seconds > lastSecond {
				return "", errNotSeconds
			}
			return f.keep(p.Append(f.room(), time.Unix(seconds, 0).In(zone))), nil
		}))
}

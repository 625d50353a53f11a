package jdbc

import (
	"math/big"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const sourceDay = 24 * 60 * 60

// sourceCursor is the column by which each run goes on from the last. Its values are
// reckoned with as exact numbers: dates and timestamps as seconds since 1970.
type sourceCursor struct {
	column table.Column
	// kind is Decimal for any number, Date, Timestamp or TimestampTZ.
	kind     table.Kind
	lookback *big.Rat
	start    *big.Rat // nil if the job gives none
}

func (c *sourceCursor) overlaps() bool { return c.lookback.Sign() > 0 }

// checkCursor tests what can be tested without the column.
func (e *sourceEntry) checkCursor(named bool) {
	if e.cursorColumn == "" {
		return
	}
	if !named {
		e.set.Report("cursor_column", diag.MissingOption.Errorf("cursor_column needs job.name, under which the cursor is remembered").
			Fix(`add job.name = "..." to env`))
	}
	if amount, _ := sourceParseLookback(e.lookback); e.lookback != "" && amount == nil {
		e.set.Report("cursor_lookback", diag.BadOption.Errorf("cursor_lookback: %.40q is neither a length of time nor a number from 0 up", e.lookback).
			Fix("write it as 90s, 5m, 1h, 2d or 1000"))
		e.cursorColumn = "" // so that it is reported once
	}
}

// planCursor returns nil if it has reported what is wrong.
func (e *sourceEntry) planCursor(syntax dialect.Syntax, in *sourceInput) *sourceCursor {
	column, ok := e.column(in, "cursor_column", e.cursorColumn)
	if !ok {
		return nil
	}
	c := &sourceCursor{column: column, kind: sourceCursorKind(column)}
	if c.kind == table.Null || !syntax.Orderable(column) {
		e.set.Report("cursor_column", diag.BadOption.Errorf("cursor_column: %q of %s has the type %s", column.Name, in.label(), column.Type).
			Fix("name an integer, decimal, date or timestamp column"))
		return nil
	}
	amount, timed := sourceParseLookback(e.lookback)
	switch c.lookback = amount; {
	case amount == nil && c.kind == table.Decimal:
		c.lookback = new(big.Rat)
	case amount == nil:
		c.lookback = big.NewRat(60, 1)
	case timed && c.kind == table.Decimal:
		e.set.Report("cursor_lookback", diag.BadOption.Errorf("cursor_lookback is a length of time, and %q is a number", column.Name).Fix("leave out the unit"))
		return nil
	case !timed && c.kind == table.Date:
		amount.Mul(amount, big.NewRat(sourceDay, 1))
	}
	if e.start != "" {
		if c.start = c.parseStart(strings.TrimSpace(e.start)); c.start == nil {
			example := map[table.Kind]string{table.Decimal: "1000", table.Date: "2025-01-31", table.Timestamp: "2025-01-31 08:00:00", table.TimestampTZ: "2025-01-31 08:00:00+01:00"}
			e.set.Report("cursor_start", diag.BadOption.Errorf("cursor_start: %.40q is not a value of %q", e.start, column.Name).Fix("write it as %q", example[c.kind]))
			return nil
		}
	}
	return c
}

// sourceCursorKind returns Null for a column that cannot be a cursor.
func sourceCursorKind(c table.Column) table.Kind {
	switch kind, native := split.KindOf(c), strings.ToLower(c.Native); {
	case kind >= table.TinyInt && kind <= table.BigInt, kind == table.Decimal:
		return table.Decimal
	// A database without types for time keeps it as ISO text, which sorts by its
	// digits whatever zone follows them.
	case kind == table.String && native == "date":
		return table.Date
	case kind == table.String && (strings.Contains(native, "datetime") || strings.HasPrefix(native, "timestamp")),
		kind == table.TimestampTZ && c.Type.Kind == table.String:
		return table.Timestamp
	case kind == table.Date, kind == table.Timestamp, kind == table.TimestampTZ:
		return kind
	}
	return table.Null
}

var sourceLookback = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?i)^\s*(\d{1,30}(?:\.\d{1,30})?)\s*(ms|s|m|h|d|(?:millisecond|second|minute|hour|day)s?)?\s*$`)
})

// sourceParseLookback returns a bare number, or with timed set a number of seconds,
// or nil.
func sourceParseLookback(text string) (amount *big.Rat, timed bool) {
	parts := sourceLookback().FindStringSubmatch(strings.ToLower(text))
	if parts == nil {
		return nil, false
	}
	amount, unit := sourceParseNumber(parts[1]), parts[2]
	switch {
	case unit == "":
		return amount, false
	case unit == "ms" || strings.HasPrefix(unit, "milli"):
		return amount.Quo(amount, big.NewRat(1000, 1)), true
	}
	seconds := map[byte]int64{'s': 1, 'm': 60, 'h': 3600, 'd': sourceDay}[unit[0]]
	return amount.Mul(amount, big.NewRat(seconds, 1)), true
}

var sourceMoment = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:([ T])(\d\d:\d\d)(:\d\d)?(\.\d{1,9})?(Z|[-+]\d\d(?::?\d\d)?)?)?$`)

// parse returns nil for a value that is no point on the cursor's line, such as infinity.
func (c *sourceCursor) parse(text string) *big.Rat {
	if c.kind == table.Decimal {
		return sourceParseNumber(text)
	}
	parts := sourceMoment.FindStringSubmatch(text)
	if parts == nil {
		return nil
	}
	clock := parts[3] + parts[4]
	t, err := time.Parse(time.DateTime, parts[1]+" "+clock+"00:00:00"[len(clock):])
	if err != nil {
		return nil
	}
	if zone := strings.ReplaceAll(parts[6], ":", ""); c.kind == table.TimestampTZ && len(zone) > 1 {
		offset, err := time.ParseDuration(zone[:3] + "h0" + zone[3:] + "m")
		if err != nil {
			return nil
		}
		t = t.Add(-offset)
	}
	seconds := sourceParseNumber("0" + parts[5])
	return seconds.Add(seconds, big.NewRat(t.Unix(), 1))
}

// parseStart refuses what the column could not hold: a time of day, or a zone.
func (c *sourceCursor) parseStart(text string) *big.Rat {
	if parts := sourceMoment.FindStringSubmatch(text); parts != nil && (c.kind == table.Date && parts[3] != "" || c.kind == table.Timestamp && parts[6] != "") {
		return nil
	}
	return c.parse(text)
}

// spell writes a lower bound in the manner of a value that the database gave. It
// returns nil for one before all dates.
func (c *sourceCursor) spell(n *big.Rat, like split.Value) *split.Value {
	if c.kind == table.Decimal {
		return new(split.Value(sourceSpellNumber(n)))
	}
	if n.Cmp(big.NewRat(time.Time{}.Unix(), 1)) <= 0 {
		return nil
	}
	micros := new(big.Int).Mul(n.Num(), big.NewInt(1e6))
	t := time.UnixMicro(micros.Div(micros, n.Denom()).Int64()).UTC()
	if c.kind == table.Date {
		// Up to a whole day, so that a look-back of less reads the cursor's own day.
		return new(split.Value(t.Add(sourceDay*time.Second - time.Microsecond).Format(time.DateOnly)))
	}
	text := t.Format("2006-01-02 15:04:05.999999")
	if parts := sourceMoment.FindStringSubmatch(string(like)); parts != nil {
		if parts[2] == "T" {
			text = strings.Replace(text, " ", "T", 1)
		}
		if c.kind == table.TimestampTZ && parts[6] != "" {
			text += "+00:00"
		}
	}
	return new(split.Value(text))
}

package sqlite

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// affinity is what a column does to the values that it is given.
type affinity uint8

const (
	noAffinity      affinity = iota
	textAffinity             // turns numbers into text
	numericAffinity          // turns text into numbers where it can, and whole reals into integers
	realAffinity
)

// A column's Native type is its declared one, with these notes.
const (
	untypedNote = "/* untyped */"
	// mixedNote marks a column that is carried in the text of [value.appendMixed].
	mixedNote = "/* mixed */"
)

// declaration is what a column's declared type tells.
type declaration struct {
	text     string // without notes
	affinity affinity
	// of is the type that values are read as. Its kind is Null if the values decide.
	of table.Type
	// moment is the kind of date or time that the name speaks of, or Null.
	moment table.Kind
	number bool // it is NUMERIC or the like
	mixed  bool
}

var (
	sizePattern    = regexp.MustCompile(`\(\s*([0-9]+)\s*(?:,\s*([0-9]+)\s*)?\)`)
	integerPattern = regexp.MustCompile(`\b(TINY|SMALL|MEDIUM|BIG|U)?INT(EGER|[0-9]+)?\b`)
	moments        = map[string]table.Kind{"DATE": table.Date, "TIME": table.Time, "DATETIME": table.Timestamp, "DATETIME2": table.Timestamp,
		"SMALLDATETIME": table.Timestamp, "TIMESTAMP": table.Timestamp, "TIMESTAMPTZ": table.TimestampTZ, "DATETIMEOFFSET": table.TimestampTZ}
)

// wideDecimal is the type of a decimal that is stored as text, since SQLite's
// numbers would round it. The name's ending gives it that affinity.
const wideDecimal = "DECIMAL_TEXT"

func declare(native string) declaration {
	var d declaration
	native, d.mixed = strings.CutSuffix(native, mixedNote)
	d.text = strings.TrimSpace(strings.TrimPrefix(native, untypedNote))
	upper := strings.ToUpper(d.text)
	has := func(parts ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(upper, part) })
	}
	name := upper[:strings.IndexAny(upper+" ", " (")]
	// The order is SQLite's own.
	switch {
	case has("INT"):
		if d.affinity = numericAffinity; integerPattern.MatchString(upper) {
			d.of = table.Of(table.BigInt)
		}
		return d
	case has("CHAR", "CLOB", "TEXT"):
		d.affinity, d.of = textAffinity, table.Of(table.String)
	case has("BLOB"):
		d.of = table.Of(table.Bytes)
	case upper == "":
	case has("REAL", "FLOA", "DOUB"): //nolint:misspell // SQLite looks for these very letters
		d.affinity, d.of = realAffinity, table.Of(table.Double)
	default:
		d.affinity, d.moment = numericAffinity, moments[name]
	}
	precision, scale := d.size()
	switch name {
	case "NUMERIC", "DECIMAL", "DEC", "NUMBER", wideDecimal:
		if d.number = true; 0 < precision && precision <= table.MaxPrecision && scale <= precision && d.affinity != realAffinity {
			d.of = table.DecimalOf(precision, scale)
		}
	case "BOOLEAN", "BOOL", "BIT":
		if precision <= 1 {
			d.of = table.Of(table.Boolean)
		}
	case "BINARY", "VARBINARY", "BYTEA":
		d.of = table.Of(table.Bytes)
	case "JSON", "STRING":
		d.of = table.Of(table.String)
	}
	if d.moment == table.Timestamp && has("WITH TIME ZONE") {
		d.moment = table.TimestampTZ
	}
	if d.moment != table.Null {
		d.of = table.Of(table.String)
	}
	return d
}

// size returns the numbers in brackets, or zeros.
func (d declaration) size() (first, second int) {
	if found := sizePattern.FindStringSubmatch(d.text); found != nil {
		first, _ = strconv.Atoi(found[1])
		second, _ = strconv.Atoi(found[2])
	}
	return first, second
}

// Adapt lets a column that has no type of its own keep that of the values.
func (c *conn) Adapt(target, source table.Column) table.Column {
	d := declare(target.Native)
	mixed := strings.HasSuffix(source.Native, mixedNote) && (d.affinity == noAffinity || d.affinity == numericAffinity)
	if !mixed && d.of.Kind != table.Null && d.of.Kind != table.Bytes {
		return target
	}
	target.Type, target.Nominal, target.Native = source.Type, nil, d.text
	switch {
	case mixed:
		target.Native += mixedNote
	case source.Type.Kind.Nested() || source.Type.Kind == table.Null:
		target.Type = table.Of(table.String)
	case source.Nominal != nil && source.Nominal.Kind.Numeric():
		target.Type = *source.Nominal
	}
	return target
}

var plainType = regexp.MustCompile(`^(\w+( +\w+)*\s*(\([0-9,\s+-]+\))?)?$`)

// typeOf returns the declared type of a column to be created.
func typeOf(t *table.Table, c table.Column) string {
	if c.SinkType != "" {
		return c.SinkType
	}
	if t.Catalog == catalog && c.Native != "" {
		text := declare(c.Native).text
		if !plainType.MatchString(text) {
			return quote(text)
		}
		// Only this very word makes a key the rowid, which cannot be null.
		if strings.EqualFold(text, "INTEGER") && !c.NotNull && slices.Equal(t.PrimaryKey.Names(), []string{c.Name}) {
			return "INT"
		}
		return text
	}
	of := c.Type
	if c.Nominal != nil {
		of = *c.Nominal
	}
	switch of.Kind {
	case table.Boolean:
		return "BOOLEAN"
	case table.TinyInt, table.SmallInt, table.Int, table.BigInt:
		return "INTEGER"
	case table.Float, table.Double:
		return "REAL"
	case table.Decimal:
		// A real holds any 15 digits, and an integer any 18.
		name := wideDecimal
		if of.Precision <= 15 || of.Scale == 0 && of.Precision <= 18 {
			name = "DECIMAL"
		}
		return fmt.Sprintf("%s(%d,%d)", name, of.Precision, of.Scale)
	case table.Bytes:
		return "BLOB"
	case table.Date:
		return "DATE"
	case table.Time:
		return "TIME"
	case table.Timestamp:
		return "DATETIME"
	case table.TimestampTZ:
		return "TIMESTAMPTZ"
	}
	return "TEXT"
}

package mysql

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// columnType is a column's type, as the server spells it in COLUMN_TYPE followed
// by any character set, collation and SRID. That text is [table.Column.Native].
type columnType struct {
	name     string   // in lower case, such as "varchar"
	args     []int    // the numbers in brackets
	labels   []string // of an enum or a set
	unsigned bool
	zerofill bool
	// charset and collation are empty in the columns of a query, where the server
	// does not tell them.
	charset, collation string
	srid               string
}

var versionComment = regexp.MustCompile(`/\*.*?\*/`)

// parseType reads a type's text. It skips what it does not know.
func parseType(text string) columnType {
	end := strings.IndexAny(text+" ", "( ")
	t, rest := columnType{name: strings.ToLower(text[:end])}, text[end:]
	if inside, ok := strings.CutPrefix(rest, "("); ok && t.labelled() {
		t.labels, rest = parseLabels(inside)
	} else if ok {
		inside, rest, _ = strings.Cut(inside, ")")
		for arg := range strings.SplitSeq(inside, ",") {
			if n, err := strconv.ParseUint(strings.TrimSpace(arg), 10, 31); err == nil {
				t.args = append(t.args, int(n))
			}
		}
	}
	previous := ""
	for word := range strings.FieldsSeq(strings.ToLower(versionComment.ReplaceAllString(rest, " "))) {
		switch {
		case previous == "set":
			t.charset = word
		case previous == "collate":
			t.collation = word
		case previous == "srid":
			t.srid = word
		case word == "unsigned":
			t.unsigned = true
		case word == "zerofill":
			t.zerofill = true
		}
		previous = word
	}
	if t.name == "geomcollection" { // MySQL's name, which MariaDB lacks
		t.name = "geometrycollection"
	}
	return t
}

// parseLabels reads 'a','b') and returns what follows.
func parseLabels(text string) (labels []string, rest string) {
	for strings.HasPrefix(text, "'") {
		var label []byte
		i := 1
		for ; i < len(text); i++ {
			c := text[i]
			if c == '\'' && !strings.HasPrefix(text[i+1:], "'") {
				break
			}
			if (c == '\'' || c == '\\') && i+1 < len(text) {
				i++
				if at := strings.IndexByte("0nr", text[i]); at >= 0 {
					c = "\x00\n\r"[at]
				} else {
					c = text[i]
				}
			}
			label = append(label, c)
		}
		labels, text = append(labels, string(label)), strings.TrimPrefix(text[min(i+1, len(text)):], ",")
	}
	return labels, strings.TrimPrefix(text, ")")
}

// spell is the reverse of parseType, with the labels written by quote.
func (t columnType) spell(quote func(string) string) string {
	var inside []string
	for _, arg := range t.args {
		inside = append(inside, strconv.Itoa(arg))
	}
	for _, label := range t.labels {
		inside = append(inside, quote(label))
	}
	text := t.name
	if inside != nil {
		text += "(" + strings.Join(inside, ",") + ")"
	}
	if t.unsigned {
		text += " unsigned"
	}
	if t.zerofill {
		text += " zerofill"
	}
	if t.charset != "" {
		text += " character set " + t.charset + " collate " + t.collation
	}
	if t.srid != "" {
		text += " srid " + t.srid
	}
	return text
}

func (t columnType) String() string { return t.spell(escapes(true).quote) }

// arg returns the ith number in brackets, or 0.
func (t columnType) arg(i int) int {
	if i < len(t.args) {
		return t.args[i]
	}
	return 0
}

func (t columnType) is(names ...string) bool { return slices.Contains(names, t.name) }

func (t columnType) labelled() bool { return t.is("enum", "set") }

// labelsKnown is false if a label may hold a character beyond U+FFFF, which the
// server's catalog shows as a question mark.
func (t columnType) labelsKnown() bool {
	wide := slices.Contains([]string{"utf8mb4", "utf16", "utf16le", "utf32", "gb18030"}, t.charset)
	return t.labels != nil && (!wide || !slices.ContainsFunc(t.labels, func(l string) bool { return strings.Contains(l, "?") }))
}

func (t columnType) text() bool { return t.is("tinytext", "text", "mediumtext", "longtext") }

func (t columnType) blob() bool { return t.is("tinyblob", "blob", "mediumblob", "longblob") }

func (t columnType) spatial() bool {
	return t.is("geometry", "point", "linestring", "polygon", "multipoint", "multilinestring", "multipolygon", "geometrycollection")
}

// integers gives each integer type its bits, and its kinds when signed and unsigned.
var integers = map[string]struct {
	bits             int
	signed, unsigned table.Type
}{
	"tinyint":   {8, table.Of(table.TinyInt), table.Of(table.SmallInt)},
	"smallint":  {16, table.Of(table.SmallInt), table.Of(table.Int)},
	"mediumint": {24, table.Of(table.Int), table.Of(table.Int)},
	"int":       {32, table.Of(table.Int), table.Of(table.BigInt)},
	"bigint":    {64, table.Of(table.BigInt), table.DecimalOf(20, 0)},
}

// addressLengths has the longest text of each of MariaDB's own types.
var addressLengths = map[string]int64{"uuid": 36, "inet4": 15, "inet6": 45}

// zeroDates is what becomes of a date such as 0000-00-00 when it is read.
type zeroDates uint8

const (
	refuseZeroDates zeroDates = iota
	nullZeroDates
	roundZeroDates
)

// mapping turns the server's types into Culvert's.
type mapping struct {
	narrowInts bool
	native     bool
	writing    bool
	zeroDates  zeroDates
}

// column describes a column of type t, or reports false if the type is unknown.
// Length is the server's figure in characters, where the type's text has none.
func (m mapping) column(name string, t columnType, length int64, notNull bool) (table.Column, bool) {
	c := table.Column{Name: name, Native: t.String(), NotNull: notNull}
	// orText is for a kind that holds only some of the type's values.
	orText := func(kind table.Kind) {
		if c.Type = table.Of(kind); m.native {
			c.Type, c.Nominal = table.Of(table.String), new(c.Type)
		}
	}
	integer, isInteger := integers[t.name]
	switch {
	case t.is("tinyint") && t.arg(0) == 1 && !t.unsigned && m.narrowInts:
		orText(table.Boolean)
	case isInteger && t.unsigned:
		c.Type = integer.unsigned
	case isInteger:
		c.Type = integer.signed
	case t.is("year"):
		c.Type = table.Of(table.Int)
	case t.is("float", "double"):
		if c.Type = table.Of(table.Double); t.is("float") {
			c.Type = table.Of(table.Float)
		}
		if len(t.args) == 2 {
			c.Scale = new(t.arg(1))
		}
	case t.is("decimal"):
		digits := max(t.arg(0), t.arg(1), 1)
		if t.unsigned && !m.writing && digits != table.NarrowPrecision {
			digits++ // as SeaTunnel has it
		}
		c.Type = table.DecimalOf(min(digits, table.MaxPrecision), min(t.arg(1), table.MaxPrecision))
	case t.is("bit") && t.arg(0) == 1:
		c.Type = table.Of(table.Boolean)
	case t.is("bit"):
		c.Type, c.Length = table.Of(table.Bytes), int64(t.arg(0)+7)/8
	case t.is("char", "varchar"):
		c.Type, c.Length = table.Of(table.String), int64(t.arg(0))
	case t.labelled():
		c.Type, c.Length = table.Of(table.String), length
	case t.text(), t.is("json", "null", "uuid", "inet4", "inet6"):
		c.Type, c.Length = table.Of(table.String), addressLengths[t.name]
	case t.is("binary", "varbinary"):
		c.Type, c.Length = table.Of(table.Bytes), int64(t.arg(0))
	case t.blob(), t.spatial(), t.is("vector"):
		c.Type = table.Of(table.Bytes)
	case t.is("date"):
		c.Type = table.Of(table.Date)
	case t.is("time"):
		orText(table.Time)
		c.Scale = new(t.arg(0))
	case t.is("datetime"):
		c.Type, c.Scale = table.Of(table.Timestamp), new(t.arg(0))
	case t.is("timestamp"):
		c.Type, c.Scale = table.Of(table.TimestampTZ), new(t.arg(0))
	default:
		return c, false
	}
	if t.is("date", "datetime", "timestamp") && m.zeroDates == nullZeroDates && !m.writing {
		c.NotNull = false
	}
	return c, true
}

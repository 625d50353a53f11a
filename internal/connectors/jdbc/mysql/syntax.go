package mysql

import (
	"fmt"
	"strings"

	"github.com/culvert-sync/culvert/internal/table"
)

// syntax is how MySQL spells things, whatever its sql_mode.
type syntax struct{}

func (syntax) Quote(name string) string { return quoteName(name) }

func (syntax) Table(name table.ID) string { return quoteTable(name) }

func (syntax) Param(int) string { return "?" }

// Bound casts, since MySQL compares a number with a string as two doubles.
func (syntax) Bound(_ int, of table.Column) string {
	switch kind := of.Type.Kind; {
	case kind == table.Decimal:
		return fmt.Sprintf("CAST(? AS DECIMAL(%d,%d))", maxDecimalDigits, of.Type.Scale)
	case kind == table.Float || kind == table.Double:
		return "(? + 0e0)"
	case kind.Numeric() || parseType(of.Native).is("tinyint"):
		return fmt.Sprintf("CAST(? AS DECIMAL(%d,0))", maxDecimalDigits)
	case kind == table.Date || kind == table.Timestamp || kind == table.TimestampTZ:
		return "CAST(? AS DATETIME(6))"
	case parseType(of.Native).is("time"):
		return "CAST(CONCAT(?) AS TIME(6))" // MySQL misreads a bare parameter here
	case kind == table.Bytes:
		return "UNHEX(?)"
	}
	return "?"
}

// Orderable leaves out enums and sets, which sort by number and compare as text;
// texts and blobs, which sort by a prefix; years, which take 50 for 2050; and
// floats, which compare by their rounded value.
func (syntax) Orderable(c table.Column) bool {
	t := parseType(c.Native)
	_, isInteger := integers[t.name]
	return isInteger && c.Type.Kind != table.Boolean && c.Nominal == nil || t.is("double") && t.args == nil ||
		t.is("decimal", "char", "varchar", "binary", "varbinary", "date", "time", "datetime", "timestamp", "uuid", "inet4", "inet6")
}

func quoteName(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func quoteNames(names []string) string { return joinMapped(names, quoteName) }

func quoteTable(name table.ID) string {
	if name.Database == "" {
		return quoteName(name.Name)
	}
	return quoteName(name.Database) + "." + quoteName(name.Name)
}

// joinMapped spells each item, with commas between.
func joinMapped[T any](items []T, spell func(T) string) string {
	parts := make([]string, len(items))
	for i, item := range items {
		parts[i] = spell(item)
	}
	return strings.Join(parts, ", ")
}

// escapes says whether a backslash escapes in a session's strings. The server's
// NO_BACKSLASH_ESCAPES is left as it is, since users' own statements rely on it.
type escapes bool

func (e escapes) quote(text string) string { return string(appendQuoted(nil, text, e)) }

// appendQuoted appends a string literal. No other byte needs escaping, and in
// UTF-8 neither of these two can be part of a longer character.
func appendQuoted[T string | []byte](dst []byte, text T, backslashes escapes) []byte {
	dst = append(dst, '\'')
	from := 0
	for i := range len(text) {
		if c := text[i]; c == '\'' || c == '\\' && backslashes {
			dst, from = append(dst, text[from:i+1]...), i
		}
	}
	return append(append(dst, text[from:]...), '\'')
}

// mask returns a statement with its comments turned to blanks and its strings and
// quoted names to underscores, so that what is left is SQL at the same offsets.
func mask(sql string, backslashes escapes, ansiQuotes bool) string {
	masked := []byte(sql)
	for i := 0; i < len(sql); {
		rest, n, fill := sql[i:], 0, byte(' ')
		through := func(end string, from int) int {
			if at := strings.Index(rest[from:], end); at >= 0 {
				return from + at + len(end)
			}
			return len(rest)
		}
		switch c := rest[0]; {
		case c == '#', strings.HasPrefix(rest, "--") && (len(rest) == 2 || rest[2] <= ' '):
			n = through("\n", 1)
		case strings.HasPrefix(rest, "/*"):
			n = through("*/", 2)
		case c == '\'' || c == '"' || c == '`':
			isString := c == '\'' || c == '"' && !ansiQuotes
			for n = 1; n < len(rest) && rest[n] != c; n++ {
				if rest[n] == '\\' && isString && bool(backslashes) {
					n++
				}
			}
			n, fill = min(n+1, len(rest)), '_'
		default:
			i++
		}
		for ; n > 0; n, i = n-1, i+1 {
			masked[i] = fill
		}
	}
	return string(masked)
}

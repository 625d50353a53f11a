package jdbc

import (
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
)

// statement is a user's query in the database's own spelling of parameters.
type statement struct {
	sql     string
	columns []int // the column that each parameter takes
}

// parseStatement binds `?` by position or `:name` by name. Neither counts inside
// quotes or comments, and `::` is a cast.
func parseStatement(query string, columns []string, syntax dialect.Syntax) (*statement, error) {
	query = strings.TrimRight(query, "; \t\r\n")
	backslashes := syntax.Quote("x") == "`x`" // MySQL's strings have escapes
	var out strings.Builder
	st, positional := &statement{}, 0
	for rest := query; rest != ""; {
		column, length := -1, opaquePrefix(rest, backslashes)
		switch {
		case length > 0:
		case strings.HasPrefix(rest, "??"): // how JDBC spells an operator that is a question mark
			rest, length = rest[1:], 1
		case rest[0] == '?':
			column, length = positional, 1
			positional++
		case rest[0] == ':':
			var unknown string
			if column, length, unknown = namedColumn(rest[1:], columns); unknown != "" {
				return nil, diag.BadOption.Errorf("query: there is no column %q", unknown).
					Fix("the columns are %s", strings.Join(columns, ", ")).Suggest(unknown, columns)
			}
			length++
		default:
			length = 1
		}
		if column < 0 {
			out.WriteString(rest[:length])
		} else {
			st.columns = append(st.columns, column)
			out.WriteString(syntax.Param(len(st.columns)))
		}
		rest = rest[length:]
	}
	switch {
	case positional > 0 && positional < len(st.columns):
		return nil, diag.BadOption.Errorf("query has both ? and :name parameters").Fix("use one kind")
	case positional > 0 && positional != len(columns):
		return nil, diag.BadOption.Errorf("query has %d parameters for the %d columns %s", positional, len(columns), strings.Join(columns, ", ")).
			Fix("give each column a ?, or pick columns with :name")
	}
	st.sql = out.String()
	return st, nil
}

var dollarQuote = regexp.MustCompile(`^\$[A-Za-z_]*\$`)

// opaquePrefix returns the length of the quoted text, comment or cast that sql
// starts with, or 0.
func opaquePrefix(sql string, backslashes bool) int {
	through := func(open int, end string) int {
		if i := strings.Index(sql[open:], end); i >= 0 {
			return open + i + len(end)
		}
		return len(sql)
	}
	switch first := sql[0]; {
	case first == '\'' || first == '"' || first == '`':
		for i := 1; i < len(sql); i++ {
			if sql[i] == first {
				return i + 1
			}
			if sql[i] == '\\' && backslashes && first != '`' {
				i++
			}
		}
		return len(sql)
	case strings.HasPrefix(sql, "::"):
		return 2
	case strings.HasPrefix(sql, "--"):
		return through(2, "\n")
	case strings.HasPrefix(sql, "/*"):
		return through(2, "*/")
	case first == '$' && dollarQuote.MatchString(sql):
		tag := dollarQuote.FindString(sql)
		return through(len(tag), tag)
	}
	return 0
}

// namedColumn finds the longest column name that text starts with. If there is
// none, column is -1, and unknown is the word there if it looks like a name.
func namedColumn(text string, columns []string) (column, length int, unknown string) {
	inWord := func(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
	column = -1
	for i, name := range columns {
		rest, ok := strings.CutPrefix(text, name)
		if next, _ := utf8.DecodeRuneInString(rest); ok && !inWord(next) && len(name) > length {
			column, length = i, len(name)
		}
	}
	if first, _ := utf8.DecodeRuneInString(text); column < 0 && inWord(first) && !unicode.IsDigit(first) {
		unknown = strings.FieldsFunc(text, func(r rune) bool { return !inWord(r) })[0]
	}
	return column, length, unknown
}

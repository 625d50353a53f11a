package ddl

import (
	"slices"
	"strings"
)

// Mode is the sql_mode that a statement ran in, as the log has it.
type Mode uint64

const (
	realAsFloat        Mode = 1 << 0
	ansiQuotes         Mode = 1 << 2
	noBackslashEscapes Mode = 1 << 20
)

type tokenKind uint8

const (
	word   tokenKind = iota + 1 // a keyword, a bare name or digits
	quoted                      // a quoted name
	text                        // a string
	symbol
)

type token struct {
	kind  tokenKind
	value string
}

func inWord(c byte) bool {
	return c >= 0x80 || c == '_' || c == '$' || c >= '0' && c <= '9' || c|0x20 >= 'a' && c|0x20 <= 'z'
}

// scan splits a statement into at most limit tokens.
func scan(sql string, mode Mode, limit int) (out tokens) {
	after := func(end string) string {
		_, rest, _ := strings.Cut(sql, end)
		return rest
	}
	executable := false // inside a comment whose content counts
	for sql != "" && len(out) < limit {
		switch c := sql[0]; {
		case c <= ' ':
			sql = sql[1:]
		case c == '#', strings.HasPrefix(sql, "--") && (len(sql) == 2 || sql[2] <= ' '):
			sql = after("\n")
		case strings.HasPrefix(sql, "/*!"), strings.HasPrefix(sql, "/*M!"):
			// The server blanks the mark of those that were not for its version.
			sql, executable = strings.TrimLeft(after("!"), "0123456789"), true
		case strings.HasPrefix(sql, "/*"):
			sql = sql[2:]
			sql = after("*/")
		case executable && strings.HasPrefix(sql, "*/"):
			sql, executable = sql[2:], false
		case c == '`', c == '"' && mode&ansiQuotes != 0:
			out = append(out, token{quoted, unquote(&sql, false)})
		case c == '\'', c == '"':
			out = append(out, token{text, unquote(&sql, mode&noBackslashEscapes == 0)})
		case inWord(c):
			n := 1
			for n < len(sql) && inWord(sql[n]) {
				n++
			}
			out, sql = append(out, token{word, sql[:n]}), sql[n:]
		default:
			out, sql = append(out, token{symbol, sql[:1]}), sql[1:]
		}
	}
	return out
}

// unquote takes what is quoted off the front of sql.
func unquote(sql *string, backslashes bool) string {
	s, i := *sql, 1
	var value []byte
	for ; i < len(s); i++ {
		c, more := s[i], i+1 < len(s)
		if c == s[0] {
			if !more || s[i+1] != c {
				break
			}
			i++
		} else if c == '\\' && backslashes && more {
			i++
			if c = s[i]; c == '%' || c == '_' {
				value = append(value, '\\')
			} else if at := strings.IndexByte("0bnrtZ", c); at >= 0 {
				c = "\x00\b\n\r\t\x1a"[at]
			}
		}
		value = append(value, c)
	}
	*sql = s[min(i+1, len(s)):]
	return string(value)
}

// tokens is what is left to read of a statement.
type tokens []token

// at reports whether the next tokens are one of the phrases, whose words and symbols have spaces between them.
func (t tokens) at(phrases ...string) bool { return t.take(phrases...) }

// take is at, and moves past the phrase.
func (t *tokens) take(phrases ...string) bool {
	return slices.ContainsFunc(phrases, func(phrase string) bool {
		rest := *t
		for want := range strings.SplitSeq(phrase, " ") {
			if got := rest.next(); got.kind != word && got.kind != symbol || !strings.EqualFold(got.value, want) {
				return false
			}
		}
		*t = rest
		return true
	})
}

func (t *tokens) next() (first token) {
	if len(*t) > 0 {
		first, *t = (*t)[0], (*t)[1:]
	}
	return first
}

// setting reads the value of an option in lower case.
func (t *tokens) setting() string {
	t.take("=")
	return strings.ToLower(t.next().value)
}

// skip moves past one token, or past brackets and what they hold, which it returns.
func (t *tokens) skip() (inside tokens) {
	if !t.take("(") {
		t.next()
		return nil
	}
	inside = *t
	for depth := 1; len(*t) > 0; {
		switch t.next() {
		case token{symbol, "("}:
			depth++
		case token{symbol, ")"}:
			if depth--; depth == 0 {
				return inside[:len(inside)-len(*t)-1]
			}
		}
	}
	return inside
}

// until takes the tokens before the first of the phrases that is outside brackets.
func (t *tokens) until(phrases ...string) tokens {
	start := *t
	for len(*t) > 0 && !t.at(phrases...) {
		t.skip()
	}
	return start[:len(start)-len(*t)]
}

// list splits at the commas outside brackets.
func (t tokens) list() (items []tokens) {
	for ; len(t) > 0; t.next() {
		items = append(items, t.until(","))
	}
	return items
}

package jdbc

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

var (
	sourceTokens        = sourceTokenPattern(`'[^']*'|"[^"]*"`)
	sourceEscapedTokens = sourceTokenPattern(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"`)
)

func sourceTokenPattern(quoted string) *regexp.Regexp {
	return regexp.MustCompile(`(?s)` + quoted + "|`[^`]*`" + `|\$\$.*?\$\$|--[^\n]*|/\*.*?\*/|;\s*#[^\n]*|\w+|\S`)
}

// sourceTrim removes a final semicolon and what comments on it, so that the text
// can stand inside another statement. Whoever uses it ends the line.
func sourceTrim(sql string) string {
	sql = strings.TrimRight(strings.TrimSpace(sql), "; \t\r\n")
	// A backslash escapes a quote in some databases; the right reading closes every quote.
	for _, pattern := range []*regexp.Regexp{sourceTokens, sourceEscapedTokens} {
		end, closed := len(sql), true
		for _, at := range pattern.FindAllStringIndex(sql, -1) {
			switch token := sql[at[0]:at[1]]; {
			case token[0] == ';':
				end = min(end, at[0])
			case !strings.HasPrefix(token, "--") && !strings.HasPrefix(token, "/*"):
				end, closed = len(sql), closed && token != "'" && token != `"`
			}
		}
		if closed {
			return strings.TrimSpace(sql[:end])
		}
	}
	return sql
}

// These look inside quotes and comments too: at worst, a query is not split.
var (
	sourceUnstableWords = regexp.MustCompile(`(?i)\b(limit|offset|fetch|tablesample|distinct\s+on)\b|\b(rand|random\w*|uuid\w*|gen_random_uuid|nextval|row_number)\s*\(`)
	sourceCostlyWords   = regexp.MustCompile(`(?i)\b(with|join|group|order|distinct|union|intersect|except|current_\w+|localtime\w*|utc_\w+)\b|@|'(now|today)'`)
	sourceCalls         = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile("([\\pL\\pN_\"`]+)\\s*\\(")
	})
)

// sourceUnstable returns a word by which the text may give other rows each time it
// runs, or "".
func sourceUnstable(sql string) string {
	return strings.ToUpper(strings.TrimRight(sourceUnstableWords.FindString(sql), "( \t\r\n"))
}

// sourcePlain reports whether a query only picks rows and columns, so that ranges of
// it are cheap and add up to the whole. Any function might be volatile.
func sourcePlain(sql string) bool {
	harmless := []string{"select", "where", "and", "or", "not", "in", "cast", "coalesce"}
	for _, call := range sourceCalls().FindAllStringSubmatch(sql, -1) {
		if !slices.Contains(harmless, strings.ToLower(call[1])) {
			return false
		}
	}
	return sourceUnstable(sql) == "" && !sourceCostlyWords.MatchString(sql)
}

// sourcePattern is one reading of a table_path that ends in a regular expression.
type sourcePattern struct {
	place string // the database and schema, with a final dot; empty for the URL's
	names *regexp.Regexp
}

// sourcePatterns returns the readings of a path, the longest place first, since a dot
// may end a place or stand for any character.
func sourcePatterns(path string) (patterns []sourcePattern, err error) {
	read := func(place, pattern string) {
		// Compiled alone first, so that an error quotes only the user's text.
		_, problem := regexp.Compile(pattern)
		var names *regexp.Regexp
		if problem == nil {
			names, problem = regexp.Compile("^(?:" + pattern + ")$")
		}
		if problem == nil {
			patterns = append(patterns, sourcePattern{place, names})
		}
		err = problem
	}
	const mostDots = 8
	plain := len(path)
	if at := strings.IndexAny(strings.ReplaceAll(path, `\.`, ".."), `\*+?()[]{}|^`); at >= 0 {
		plain = at
	}
	for at := plain - 1; at > 0 && len(patterns) < mostDots; at-- {
		if path[at] == '.' && at < len(path)-1 && path[at+1] != '{' {
			read(strings.ReplaceAll(path[:at+1], `\.`, "."), path[at+1:])
		}
	}
	if read("", path); patterns == nil {
		return nil, err
	}
	return patterns, nil
}

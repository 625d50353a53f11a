package expr

import (
	"cmp"
	"errors"
	"strings"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/javaregex"
	"github.com/culvert-sync/culvert/internal/table"
)

func searchFunctions() []function {
	return []function{
		{names: "LOCATE POSITION", params: "find string, s string, start integer?", result: "int", nulls: true,
			help:  "Where find first occurs in s, or 0, also for a null. A negative start searches backwards from that far before the end.",
			build: locate(1, 0)},
		{names: "INSTR", params: "s string, find string, start integer?", result: "int", nulls: true,
			help: "`LOCATE` with the first two arguments swapped.", build: locate(0, 1)},
		{names: "REPLACE", params: "s string, find string, with string?", result: "string",
			help: "Replaces every occurrence of find, or deletes it.",
			build: func(c call) *Expr {
				return plain(table.String, try3(c.site, c.string(0), c.string(1), orElse(c.string(2), ""), replace))
			}},
		{names: "TRANSLATE", params: "s string, from string, to string", result: "string",
			help: "Replaces each character of from with the one at its place in to, if there is one.",
			build: func(c call) *Expr {
				return plain(table.String, map2(c.string(0), zip(c.string(1), c.string(2)), translate))
			}},
		{names: "SPLIT", params: "s string, regex string", result: "array of string",
			help: "The pieces between the matches, without empty ones at the end. An empty s gives null.", build: split},
		{names: "REGEXP_LIKE", params: "s string, regex string, flags string?", result: "boolean",
			help: "Whether the expression matches anywhere. The flags are `i` (ignore case), `c` (respect case), `n` (a dot matches a newline) and `m` (multi-line).",
			build: func(c call) *Expr {
				return plain(table.Boolean, try2(c.site, c.string(0), c.regex(1, 2), func(_ *Frame, s string, re *javaregex.Regexp) (bool, error) {
					return re.Find(s)
				}))
			}},
		{names: "REGEXP_REPLACE", params: "s string, regex string, with string, flags string?", result: "string",
			help: "Replaces every match. In with, `$1` is a group.", build: regexpReplace},
		{names: "REGEXP_SUBSTR", params: "s string, regex string, start integer?, nth integer?, flags string?, group integer?", result: "string",
			help: "The nth match from start, or one of its groups. Null if there is none.", build: regexpSubstr},
	}
}

func locate(text, find int) func(call) *Expr {
	return func(c call) *Expr {
		found := map2(zip(c.string(text), c.string(find)), orElse(c.integer(2), 1), func(_ *Frame, in pair[string, string], start int64) int64 {
			s, find, at := in.first, in.second, -1
			if start >= 0 {
				from := offsetOf(s, start-1)
				if i := strings.Index(s[from:], find); i >= 0 {
					at = from + i
				}
			} else if last := units(s) + bound(start); last >= 0 {
				at = strings.LastIndex(s[:min(len(s), offsetOf(s, last)+len(find))], find)
			}
			if at < 0 {
				return 0
			}
			return units(s[:at]) + 1
		})
		return plain(table.Int, orElse(found, 0))
	}
}

func replace(f *Frame, s, find, with string) (string, error) {
	if find == "" || !strings.Contains(s, find) {
		return s, nil
	}
	text, limit := f.room(), max(maxText, len(s))
	for len(text) <= limit {
		before, after, found := strings.Cut(s, find)
		if text = append(text, before...); !found {
			return f.keep(text), nil
		}
		text, s = append(text, with...), after
	}
	return "", errTooLong
}

func translate(f *Frame, s string, sets pair[string, string]) string {
	text := f.room()
	for _, r := range s {
		if at := strings.IndexRune(sets.first, r); at >= 0 {
			skip := utf8.RuneCountInString(sets.first[:at])
			for _, counterpart := range sets.second {
				if skip--; skip < 0 {
					r = counterpart
					break
				}
			}
		}
		text = utf8.AppendRune(text, r)
	}
	return f.keep(text)
}

// compileRegex reads an expression and its flags.
func compileRegex(source pair[string, string]) (*javaregex.Regexp, error) {
	prefix := ""
	for _, flag := range source.second {
		switch flag {
		case 'i':
			prefix += "(?iu)"
		case 'c':
			prefix = strings.ReplaceAll(prefix, "(?iu)", "")
		case 'n':
			prefix += "(?s)"
		case 'm':
			prefix += "(?m)"
		default:
			return nil, &advice{"there is no flag " + quote(string(flag)), "the flags are i, c, n and m"}
		}
	}
	return javaregex.Compile(prefix + source.first)
}

// regex prepares the arguments that hold an expression and its flags.
func (c call) regex(source, flags int) node[*javaregex.Regexp] {
	return prepared(c.site, zip(c.string(source), orElse(c.string(flags), "")), c.jointly(source, flags), compileRegex)
}

func split(c call) *Expr {
	c.fallible = true
	in := zip(c.string(0), c.regex(1, 2))
	return built(table.ArrayOf(table.Of(table.String)), func(f *Frame, rows []int32, into *table.ColumnBuilder) {
		v := in(f, rows)
		var pieces []string
		for i, row := range rows {
			err := errNull
			if !v.null(i) && v.at(i).first != "" {
				pieces, err = v.at(i).second.Split(pieces[:0], v.at(i).first, 0)
			}
			if err != nil {
				into.AppendNull()
				f.fail(c.site, row, err)
				continue
			}
			for _, piece := range pieces {
				into.Child(0).AppendString(piece)
			}
			into.EndNested()
		}
	})
}

func regexpReplace(c call) *Expr {
	type source = pair[pair[string, string], string]
	sources := zip(zip(c.string(1), orElse(c.string(3), "")), c.string(2))
	replacer := prepared(c.site, sources, c.jointly(1, 2, 3), func(s source) (*javaregex.Replacer, error) {
		re, err := compileRegex(s.first)
		if err != nil {
			return nil, err
		}
		return re.Replacer(s.second)
	})
	return plain(table.String, try2(c.site, c.string(0), replacer, func(f *Frame, s string, r *javaregex.Replacer) (string, error) {
		text, err := r.Append(f.room(), s, -1)
		if len(text) > max(maxText, len(s)) {
			return "", errTooLong
		}
		return f.keep(text), err
	}))
}

var (
	errNoSuchGroup = errors.New("the expression has no such group")
	errNotPositive = errors.New("start and nth count from 1")
)

func regexpSubstr(c call) *Expr {
	which := zip(orElse(c.integer(2), 1), zip(orElse(c.integer(3), 1), orElse(c.integer(5), 0)))
	return plain(table.String, try3(c.site, c.string(0), c.regex(1, 4), which,
		func(_ *Frame, s string, re *javaregex.Regexp, which pair[int64, pair[int64, int64]]) (string, error) {
			start, nth, group := which.first, which.second.first, which.second.second
			switch {
			case start < 1 || nth < 1:
				return "", errNotPositive
			case group < 0 || group > int64(re.Groups()):
				return "", errNoSuchGroup
			}
			s = s[offsetOf(s, start-1):]
			from, to := -1, -1
			err := re.Each(s, int(min(nth, int64(len(s))+1)), func(at []int) {
				if nth--; nth == 0 {
					from, to = at[2*group], at[2*group+1]
				}
			})
			if err != nil || from < 0 {
				return "", cmp.Or(err, errNull)
			}
			return s[from:to], nil
		}))
}

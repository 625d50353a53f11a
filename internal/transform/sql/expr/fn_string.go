package expr

import (
	"errors"
	"math"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func stringFunctions() []function {
	return []function{
		{names: "ASCII", params: "s string", result: "int", help: "The first UTF-16 unit. An empty string fails.",
			build: tryOfString(table.Int, firstUnit)},
		{names: "CHAR CHR", params: "n integer", result: "string", help: "The character with this code.",
			build: func(c call) *Expr { return plain(table.String, try1(c.site, c.integer(0), character)) }},
		{names: "LENGTH CHAR_LENGTH", params: "s string", result: "bigint", help: "The number of UTF-16 units.",
			build: ofString(table.BigInt, func(_ *Frame, s string) int64 { return units(s) })},
		{names: "OCTET_LENGTH", params: "s binary", result: "bigint", help: "The number of bytes, in UTF-8.",
			build: ofString(table.BigInt, func(_ *Frame, s string) int64 { return int64(len(s)) })},
		{names: "BIT_LENGTH", params: "s binary", result: "bigint", help: "Eight times `OCTET_LENGTH`.",
			build: ofString(table.BigInt, func(_ *Frame, s string) int64 { return 8 * int64(len(s)) })},
		{names: "CONCAT", params: "x any...", result: "string", help: "Joins the text of the values, and skips nulls. Never null.", nulls: true,
			build: func(c call) *Expr { return c.concat(constant(""), c.args, false) }},
		{names: "CONCAT_WS", params: "separator any, x any...", result: "string", nulls: true,
			help:  "`CONCAT` with a separator, which is empty if null. An array stands for its elements.",
			build: func(c call) *Expr { return c.concat(orElse(c.textOf(c.args[0]), ""), c.args[1:], true) }},
		{names: "LOWER LCASE", params: "s string", result: "string", help: "In lower case, by Unicode's full rules.",
			build: ofString(table.String, lowerCase.apply)},
		{names: "UPPER UCASE", params: "s string", result: "string", help: "In upper case, by Unicode's full rules.",
			build: ofString(table.String, upperCase.apply)},
		{names: "LEFT", params: "s string, n integer", result: "string", help: "The first n characters. A negative n fails.",
			build: end(func(s string, n int64) string { return s[:offsetOf(s, n)] })},
		{names: "RIGHT", params: "s string, n integer", result: "string", help: "The last n characters. A negative n fails.",
			build: end(func(s string, n int64) string { return s[offsetOf(s, units(s)-n):] })},
		{names: "SUBSTRING SUBSTR", params: "s string, start integer, length integer?", result: "string",
			help: "A part of s. A start of 0 is 1, and a negative one counts from the end. An empty result is null.",
			build: func(c call) *Expr {
				return plain(table.String, try3(c.site, c.string(0), c.integer(1), orElse(c.integer(2), math.MaxInt64), substring))
			}},
		{names: "INSERT", params: "s string, start integer, length integer, t string", result: "string", nulls: true,
			help:  "Puts t in the place of a part of s. It gives t if s is null, and s if t is empty or the part lies outside s.",
			build: insert},
		{names: "LPAD", params: "s string, n integer, pad string?", result: "string",
			help:  "Cuts s to n characters, or fills it on the left with the first character of pad, or with spaces.",
			build: pad(true)},
		{names: "RPAD", params: "s string, n integer, pad string?", result: "string", help: "`LPAD` that fills on the right.",
			build: pad(false)},
		{names: "LTRIM", params: "s string, c string?", result: "string", help: "Strips the first character of c, or spaces, from the start.",
			build: trim(strings.TrimLeft)},
		{names: "RTRIM", params: "s string, c string?", result: "string", help: "`LTRIM` at the end.", build: trim(strings.TrimRight)},
		{names: "TRIM", params: "s string, c string?", result: "string", help: "`LTRIM` at both ends.", build: trim(strings.Trim)},
		{names: "REPEAT", params: "s string, n integer", result: "string", help: "s, n times.",
			build: func(c call) *Expr { return plain(table.String, try2(c.site, c.string(0), c.integer(1), repeat)) }},
		{names: "SPACE", params: "n integer", result: "string", help: "n spaces.",
			build: func(c call) *Expr { return plain(table.String, try2(c.site, constant(" "), c.integer(0), repeat)) }},
		{names: "SOUNDEX", params: "s string", result: "string", help: "The American Soundex code, or `0000` without letters.",
			build: ofString(table.String, soundex)},
	}
}

var (
	errEmpty        = errors.New("the string is empty")
	errNoCharacter  = errors.New("no character has this code")
	errNegativeSize = errors.New("the length is negative")
)

func firstUnit(_ *Frame, s string) (int64, error) {
	r, size := utf8.DecodeRuneInString(s)
	if size == 0 {
		return 0, errEmpty
	}
	if utf16.RuneLen(r) == 2 {
		r, _ = utf16.EncodeRune(r)
	}
	return int64(r), nil
}

func character(f *Frame, n int64) (string, error) {
	if n < 0 || n > utf8.MaxRune || !utf8.ValidRune(rune(n)) {
		return "", errNoCharacter
	}
	return f.keep(utf8.AppendRune(f.room(), rune(n))), nil
}

// concat joins the values that are not null. With flatten, an array stands for its elements.
func (s *site) concat(separator node[string], values []*Expr, flatten bool) *Expr {
	separator = separator.once().(node[string])
	parts := make([]node[string], len(values))
	for i, v := range values {
		if flatten && v.Type.Kind == table.Array {
			parts[i] = try2(&site{}, cells(v), separator, joinElements(*v.Type.Elem))
		} else {
			parts[i] = s.textOf(v)
		}
	}
	return plain(table.String, node[string](func(f *Frame, rows []int32) vector[string] {
		between, vectors, out := separator(f, rows), each(parts, f, rows), newVector[string](len(rows))
		for i := range rows {
			text, first := f.room(), true
			for k := range vectors {
				if part := &vectors[k]; !part.null(i) {
					if !first {
						text = append(text, between.at(i)...)
					}
					text, first = append(text, part.at(i)...), false
				}
			}
			out.values[i] = f.keep(text)
		}
		return out
	}))
}

// joinElements gives null for an array that has only nulls.
func joinElements(t table.Type) func(*Frame, cell, string) (string, error) {
	return func(f *Frame, c cell, separator string) (string, error) {
		text, elements, err := f.room(), table.Part(c.in, 0), errNull
		for i, end := c.items(); i < end; i++ {
			if table.IsNull(elements, i) {
				continue
			}
			if err == nil {
				text = append(text, separator...)
			}
			text, err = scalar.AppendText(text, t, elements, i), nil
		}
		return f.keep(text), err
	}
}

func end(cut func(s string, n int64) string) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.String, try2(c.site, c.string(0), c.integer(1), func(_ *Frame, s string, n int64) (string, error) {
			if n < 0 {
				return "", errNegativeSize
			}
			return cut(s, n), nil
		}))
	}
}

func substring(_ *Frame, s string, start, length int64) (string, error) {
	if start = bound(start); start < 0 {
		start += units(s) + 1
	} else {
		start = max(start, 1)
	}
	if s = between(s, start-1, start-1+bound(length)); s == "" {
		return "", errNull
	}
	return s, nil
}

func insert(c call) *Expr {
	s, t := once(c.args[0]), once(c.args[3])
	place := zip(orElse(c.integer(1), 0), orElse(c.integer(2), 0))
	edited := try3(&site{}, as[string](s), place, orElse(as[string](t), ""), func(f *Frame, s string, at pair[int64, int64], t string) (string, error) {
		start, length := at.first, bound(at.second)
		if t == "" || length <= 0 || start < 1 || start > units(s)+1 {
			return s, nil
		}
		text := append(append(f.room(), s[:offsetOf(s, start-1)]...), t...)
		return f.keep(append(text, s[offsetOf(s, start-1+length):]...)), nil
	})
	return c.coalesce(table.Of(table.String), []*Expr{plain(table.String, edited), t})
}

func pad(left bool) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.String, try3(c.site, c.string(0), c.integer(1), orElse(c.string(2), ""), func(f *Frame, s string, n int64, with string) (string, error) {
			lacking := bound(n) - units(s)
			if lacking <= 0 {
				return s[:offsetOf(s, n)], nil
			}
			with = firstCharacter(with)
			filling, err := repeat(f, with, lacking/units(with))
			if left {
				s, filling = filling, s
			}
			return f.keep(append(append(f.room(), s...), filling...)), err
		}))
	}
}

func trim(strip func(s, cutset string) string) func(call) *Expr {
	return func(c call) *Expr {
		return plain(table.String, map2(c.string(0), orElse(c.string(1), ""), func(_ *Frame, s, of string) string {
			return strip(s, firstCharacter(of))
		}))
	}
}

func repeat(f *Frame, s string, n int64) (string, error) {
	if s == "" {
		return "", nil
	}
	if n > maxText/int64(len(s)) {
		return "", errTooLong
	}
	text := f.room()
	for range n {
		text = append(text, s...)
	}
	return f.keep(text), nil
}

func soundex(f *Frame, s string) string {
	// The code of each letter. A vowel (0) parts equal codes, and H and W (-) do not.
	const codes, length = "0123012-02245501262301-202", 4
	text, last := f.room(), byte(0)
	for i := 0; i < len(s) && len(text) < length; i++ {
		letter := s[i] &^ ('a' - 'A')
		if letter < 'A' || letter > 'Z' {
			continue
		}
		code := codes[letter-'A']
		switch {
		case len(text) == 0:
			text = append(text, letter)
		case code == '-':
			continue
		case code != '0' && code != last:
			text = append(text, code)
		}
		last = code
	}
	return f.keep(append(text, "0000"[len(text):]...))
}

package javaregex

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// set is a set of characters, as ascending ranges that do not touch.
type set []span

type span struct{ low, high rune }

// spans makes a set of the ranges that each two characters of pairs bound.
func spans(pairs string) set {
	var s set
	for bounds := range slices.Chunk([]rune(pairs), 2) {
		s = append(s, span{bounds[0], bounds[1]})
	}
	return union(s)
}

var (
	digits     = spans("09")
	wordChars  = spans("09AZ__az")
	spaces     = spans("\t\r  ")
	lineEnds   = spans("\n\n\r\r\u0085\u0085\u2028\u2029")
	horizontal = spans("\t\t  \u00a0\u00a0\u1680\u1680\u180e\u180e\u2000\u200a\u202f\u202f\u205f\u205f\u3000\u3000")
	vertical   = spans("\n\r\u0085\u0085\u2028\u2029")
	everything = set{{0, unicode.MaxRune}}
)

func union(sets ...set) set {
	all := slices.Concat(sets...)
	slices.SortFunc(all, func(a, b span) int { return cmp.Compare(a.low, b.low) })
	out := all[:0]
	for _, s := range all {
		if last := len(out) - 1; last >= 0 && s.low <= out[last].high+1 {
			out[last].high = max(out[last].high, s.high)
		} else {
			out = append(out, s)
		}
	}
	return out
}

func (s set) has(c rune) bool {
	for _, r := range s {
		if c <= r.high {
			return c >= r.low
		}
	}
	return false
}

func (s set) not() set {
	var out set
	next := rune(0)
	for _, r := range s {
		if r.low > next {
			out = append(out, span{next, r.low - 1})
		}
		next = r.high + 1
	}
	if next <= unicode.MaxRune {
		out = append(out, span{next, unicode.MaxRune})
	}
	return out
}

func (s set) and(o set) set { return union(s.not(), o.not()).not() }

// folded adds the other cases of its letters: of all, or only of those in ASCII.
func (s set) folded(all bool) set {
	last := rune(unicode.MaxASCII)
	if all {
		last = rune(unicode.CaseRanges[len(unicode.CaseRanges)-1].Hi)
	}
	var more set
	for _, r := range s {
		for c := r.low; c <= min(r.high, last); c++ {
			for other := unicode.SimpleFold(c); other != c; other = unicode.SimpleFold(other) {
				if other <= last {
					more = append(more, span{other, other})
				}
			}
		}
	}
	return union(s, more)
}

// String spells the set in a way that both engines read.
func (s set) String() string {
	if len(s) == 1 && s[0].low == s[0].high {
		return spell(s[0].low)
	}
	var b strings.Builder
	b.WriteByte('[')
	if len(s) == 0 {
		b.WriteByte('^')
		s = everything
	}
	for _, r := range s {
		if b.WriteString(spell(r.low)); r.high > r.low {
			b.WriteString("-" + spell(r.high))
		}
	}
	return b.String() + "]"
}

func spell(c rune) string {
	if c < utf8.RuneSelf && wordChars.has(c) {
		return string(c)
	}
	return fmt.Sprintf(`\x{%x}`, c)
}

func tables(list ...*unicode.RangeTable) set {
	var s set
	add := func(low, high, stride rune) {
		if stride == 1 {
			s = append(s, span{low, high})
			return
		}
		for c := low; c <= high; c += stride {
			s = append(s, span{c, c})
		}
	}
	for _, t := range list {
		for _, r := range t.R16 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
		for _, r := range t.R32 {
			add(rune(r.Lo), rune(r.Hi), rune(r.Stride))
		}
	}
	return union(s)
}

// posix holds the classes that cover only ASCII, unless the flag U is set.
var posix = map[string]string{
	"Lower": "az", "Upper": "AZ", "ASCII": "\x00\x7f", "Alpha": "AZaz", "Digit": "09", "Alnum": "09AZaz", "Punct": "!/:@[`{~",
	"Graph": "!~", "Print": " ~", "Blank": "\t\t  ", "Cntrl": "\x00\x1f\x7f\x7f", "XDigit": "09AFaf", "Space": "\t\r  ",
}

// blocks holds the Unicode blocks that job files are known to name. Go has no table of them.
var blocks = map[string]string{
	"basiclatin": "\x00\x7f", "latin1supplement": "\u0080\u00ff", "combiningdiacriticalmarks": "\u0300\u036f",
	"greek": "\u0370\u03ff", "cyrillic": "\u0400\u04ff", "hebrew": "\u0590\u05ff", "arabic": "\u0600\u06ff", "thai": "\u0e00\u0e7f",
	"generalpunctuation": "\u2000\u206f", "cjksymbolsandpunctuation": "\u3000\u303f", "hiragana": "\u3040\u309f", "katakana": "\u30a0\u30ff",
	"cjkunifiedideographs": "\u4e00\u9fff", "hangulsyllables": "\uac00\ud7af", "halfwidthandfullwidthforms": "\uff00\uffef",
	"emoticons": "\U0001f600\U0001f64f",
}

var looseName = strings.NewReplacer("_", "", " ", "", "-", "")

func loose(name string) string { return looseName.Replace(strings.ToLower(name)) }

// property returns the set that \p{name} stands for, or nil.
func property(name string, unicodeClasses bool) set {
	if key, value, ok := strings.Cut(name, "="); ok {
		prefix := map[string]string{"sc": "Is", "script": "Is", "gc": "Is", "generalcategory": "Is", "blk": "In", "block": "In"}[loose(key)]
		if prefix == "" {
			return nil
		}
		name = prefix + value
	}
	if pairs, ok := posix[name]; ok {
		if s := binaryProperty(loose(name)); unicodeClasses && s != nil {
			return s
		}
		return spans(pairs)
	}
	if block, ok := strings.CutPrefix(name, "In"); ok {
		return spans(blocks[loose(block)])
	}
	if method, ok := strings.CutPrefix(name, "java"); ok {
		return binaryProperty(loose(method))
	}
	name, is := strings.CutPrefix(name, "Is")
	if t := unicode.Categories[name]; t != nil {
		return tables(t)
	}
	if !is {
		return nil
	}
	for script, t := range unicode.Scripts {
		if loose(script) == loose(name) {
			return tables(t)
		}
	}
	return binaryProperty(loose(name))
}

func binaryProperty(name string) set {
	switch name {
	case "alphabetic", "alpha":
		return tables(unicode.L, unicode.Nl, unicode.Other_Alphabetic)
	case "letter":
		return tables(unicode.L)
	case "letterordigit":
		return tables(unicode.L, unicode.Nd)
	case "lowercase", "lower":
		return tables(unicode.Ll, unicode.Other_Lowercase)
	case "uppercase", "upper":
		return tables(unicode.Lu, unicode.Other_Uppercase)
	case "titlecase":
		return tables(unicode.Lt)
	case "digit":
		return tables(unicode.Nd)
	case "alnum":
		return union(binaryProperty("alpha"), tables(unicode.Nd))
	case "word":
		return union(binaryProperty("alnum"), tables(unicode.M, unicode.Pc, unicode.Join_Control))
	case "punctuation", "punct":
		return tables(unicode.P)
	case "control", "cntrl", "isocontrol":
		return tables(unicode.Cc)
	case "whitespace", "space":
		return tables(unicode.White_Space)
	case "spacechar":
		return tables(unicode.Z)
	case "hexdigit", "xdigit":
		return tables(unicode.Nd, unicode.Hex_Digit)
	case "ideographic":
		return tables(unicode.Ideographic)
	}
	return nil
}

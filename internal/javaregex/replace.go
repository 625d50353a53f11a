package javaregex

import (
	"strings"

	"github.com/culvert-sync/culvert/internal/diag"
)

// Replacer replaces the matches of one expression. Goroutines may share it.
type Replacer struct {
	re     *Regexp
	texts  []string // around the groups, so one more than them
	groups []int
}

// Replacer reads a replacement in Java's syntax: $1 and ${name} are groups, and a
// backslash makes the next character plain.
func (r *Regexp) Replacer(replacement string) (*Replacer, error) {
	p := &Replacer{re: r}
	var text []byte
	for rest := replacement; rest != ""; {
		c := rest[0]
		switch rest = rest[1:]; {
		case c == '\\' && rest == "":
			return nil, diag.BadRegex.Errorf("the replacement %.200q ends in a backslash", replacement).Fix("double it to get a backslash")
		case c == '\\':
			text, rest = append(text, rest[0]), rest[1:]
		case c == '$':
			group, length := r.reference(rest)
			if length == 0 {
				return nil, diag.BadRegex.Errorf("the replacement %.200q has a $ that names no group of %.200q", replacement, r.source).
					Fix("write $1 or ${name} for a group, and put a backslash before a plain $")
			}
			p.texts, p.groups = append(p.texts, string(text)), append(p.groups, group)
			text, rest = nil, rest[length:]
		default:
			text = append(text, c)
		}
	}
	p.texts = append(p.texts, string(text))
	return p, nil
}

// PlainReplacer takes a replacement as the text that it is.
func (r *Regexp) PlainReplacer(replacement string) *Replacer {
	return &Replacer{re: r, texts: []string{replacement}}
}

// reference reads the group that s starts with. The length is 0 if there is none. A
// number takes as many digits as still name a group.
func (r *Regexp) reference(s string) (group, length int) {
	if inner, ok := strings.CutPrefix(s, "{"); ok {
		if name, _, closed := strings.Cut(inner, "}"); closed && r.names[name] > 0 {
			return r.names[name], len(name) + 2
		}
		return 0, 0
	}
	for length < len(s) && digits.has(rune(s[length])) && group*10+int(s[length]-'0') <= r.groups {
		group = group*10 + int(s[length]-'0')
		length++
	}
	return group, length
}

// Append appends s to dst with its first n matches replaced, or all if n is negative.
func (p *Replacer) Append(dst []byte, s string, n int) ([]byte, error) {
	done := 0
	if p.re.literal != "" && p.groups == nil {
		p.re.eachSpan(s, n, func(from, to int) {
			dst, done = append(append(dst, s[done:from]...), p.texts[0]...), to
		})
		return append(dst, s[done:]...), nil
	}
	err := p.re.Each(s, n, func(at []int) {
		dst, done = append(append(dst, s[done:at[0]]...), p.texts[0]...), at[1]
		for i, g := range p.groups {
			if at[2*g] >= 0 {
				dst = append(dst, s[at[2*g]:at[2*g+1]]...)
			}
			dst = append(dst, p.texts[i+1]...)
		}
	})
	return append(dst, s[done:]...), err
}

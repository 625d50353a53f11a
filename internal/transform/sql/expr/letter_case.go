package expr

import (
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// letterCase changes text into upper or lower case. It maps letter to letter, which
// is many times faster than the full rules, unless the text needs those.
type letterCase struct {
	first byte // the first ASCII letter that changes
	to    int  // unicode.UpperCase or unicode.LowerCase
	// special reports whether a character may become several, or depend on its neighbours.
	special func(r rune) bool
	full    func(language.Tag, ...cases.Option) cases.Caser
}

var (
	lowerCase = &letterCase{'A', unicode.LowerCase, func(r rune) bool { return r == 'İ' || r == 'Σ' }, cases.Lower}
	upperCase = &letterCase{'a', unicode.UpperCase, func(r rune) bool {
		return r == 'ß' || r == 0x149 || r == 0x1F0 || r == 0x390 || r == 0x3B0 || r == 0x587 ||
			0x1E96 <= r && r <= 0x1E9A || 0x1F50 <= r && r <= 0x1FFC || 0xFB00 <= r && r <= 0xFB17
	}, cases.Upper}
)

func (c *letterCase) apply(f *Frame, s string) string {
	text := f.room()
	for _, r := range s {
		switch {
		case r < utf8.RuneSelf:
			if byte(r)-c.first <= 'z'-'a' {
				r ^= 'a' - 'A'
			}
			text = append(text, byte(r))
		case c.special(r):
			return c.full(language.Und).String(s)
		default:
			text = utf8.AppendRune(text, unicode.To(c.to, r))
		}
	}
	return f.keep(text)
}

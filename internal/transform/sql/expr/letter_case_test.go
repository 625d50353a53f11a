package expr

import (
	"testing"
	"unicode/utf8"

	"golang.org/x/text/language"
)

func TestCaseFollowsTheFullRulesForEveryCharacter(t *testing.T) {
	for _, c := range []*letterCase{lowerCase, upperCase} {
		full := c.full(language.Und)
		for r := range rune(0x20000) { // no later character has a case
			if s := "aB" + string(r); utf8.ValidRune(r) && c.apply(&Frame{}, s) != full.String(s) {
				t.Errorf("%U: got %q, want %q", r, c.apply(&Frame{}, s), full.String(s))
			}
		}
	}
}

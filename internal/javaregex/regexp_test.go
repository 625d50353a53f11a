package javaregex

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
)

func TestReplacesAsJavaDoes(t *testing.T) {
	for _, c := range [][4]string{
		{`b*`, "abc", "-", "-a--c-"},
		{``, "aé", "-", "-a-é-"},
		{`\.`, "a.b.c", `\$`, "a$b$c"},
		{`ab`, "xabab", `[$0]`, "x[ab][ab]"},
		{`(a)(b)?`, "a ab", "$2$1x$11", "axa1 baxa1"},
		{`(?<y>\d{4})-(\d\d)`, "2025-03", "$2/${y}", "03/2025"},
		{`.+`, "a\r\nb\u2028c", "x", "x\r\nx\u2028x"},
		{`(?s).+`, "a\r\nb", "x", "x"},
		{`a$`, "a\r\n", "x", "x\r\n"},
		{`a$`, "a\na", "x", "a\nx"},
		{`$`, "a\r\n", "x", "ax\r\nx"},
		{`(?m)^`, "a\r\nb\n", ">", ">a\r\n>b\n"},
		{`(?m)a$`, "a\r\na", "x", "x\r\nx"},
		{`\bé\b`, "é aé", "x", "x aé"},
		{`\w+|\d`, "é٣a", "x", "é٣x"},
		{`(?U)\w+`, "é٣a", "x", "x"},
		{`\s`, "a\v\u00a0", "_", "a_\u00a0"},
		{`(?i)é|k`, "éÉK\u212a", "x", "xÉx\u212a"},
		{`(?iu)é`, "éÉ", "x", "xx"},
		{`a(?i:b)c|(?i)[^d]`, "aBcD", "x", "xD"},
		{`[a-z&&[^aeiou]]`, "hello", "_", "_e__o"},
		{`[]a-]|[\d[x-y]]`, "]-a1yz", "_", "_____z"},
		{`\p{Punct}\p{IsHan}\p{Lu}\PL`, "!漢É1", "x", "x"},
		{`\Qa.b\E+`, "a.bb acb", "x", "x acb"},
		{`(?x) a \  b # note`, "a b", "x", "x"},
		{`\uD83D\uDE00\x41\0101\cA`, "😀AA\x01", "x", "x"},
		{`(?<=\d{3})\d(?=\d{2})`, "é1234567", "*", "é123**67"},
		{`(\w)\1`, "aabcc", "$1", "abc"},
		{`(?<c>\w)\k<c>`, "aab", "", "b"},
		{`a++a`, "aaa", "x", "aaa"},
		{`a{02}`, "aaa", "x", "xa"},
		{`a{1001}`, strings.Repeat("a", 1002), "x", "xa"},
		{`\R`, "a\r\nb\r", "|", "a|b|"},
	} {
		p, err := MustCompile(c[0]).Replacer(c[2])
		if err != nil {
			t.Fatal(err)
		}
		if got, err := p.Append(nil, c[1], -1); err != nil || string(got) != c[3] {
			t.Errorf("%s in %q: got %q, %v; want %q", c[0], c[1], got, err, c[3])
		}
	}
}

func TestSplitsAsJavaDoes(t *testing.T) {
	for _, c := range []struct {
		pattern, text string
		limit         int
		want          string
	}{
		{",", "a,,b,,", 0, `["a" "" "b"]`},
		{",", "a,,b,,", -1, `["a" "" "b" "" ""]`},
		{",", ",a,b,c", 3, `["" "a" "b,c"]`},
		{",", "a,b", 1, `["a,b"]`},
		{",", "", 0, `[""]`},
		{",", ",", 0, `[]`},
		{"", "abc", 0, `["a" "b" "c"]`},
		{"|", "abc", 2, `["a" "bc"]`},
		{`\s+`, " a  b", 5, `["" "a" "b"]`},
		{`(?=[A-Z])`, "AbCd", 0, `["Ab" "Cd"]`},
	} {
		pieces, err := MustCompile(c.pattern).Split(nil, c.text, c.limit)
		if got := fmt.Sprintf("%q", pieces); err != nil || got != c.want {
			t.Errorf("%+v: got %s, %v", c, got, err)
		}
	}
}

func TestMatchesNeedsTheWholeTextAndFindDoesNot(t *testing.T) {
	for _, pattern := range []string{`a|ab`, `ab`, `(?=a)(a|ab)`} {
		re := MustCompile(pattern)
		whole, _ := re.MatchesBytes([]byte("ab"))
		longer, _ := re.Matches("ab\n")
		found, _ := re.FindBytes([]byte("cab"))
		if !whole || longer || !found {
			t.Errorf("%s: %v %v %v", pattern, whole, longer, found)
		}
	}
}

func TestRefusesWhatJavaRefuses(t *testing.T) {
	for _, pattern := range []string{
		`*`, `a**`, `(`, `)`, `[a`, `[]`, `\`, `\y`, `a{`, `a{2,1}`, `[z-a]`, `(?P<a>x)`, `(?<a>x)(?<a>y)`, `\k<a>`, `\p{Nope}`, `\x{110000}`,
		strings.Repeat("(", 100000), strings.Repeat("[", 100000), strings.Repeat(`\pL`, 10000),
	} {
		if _, err := Compile(pattern); err == nil || diag.From(err, nil).Code != diag.BadRegex {
			t.Errorf("%.20s: %v", pattern, err)
		}
	}
	for _, replacement := range []string{`$`, `$2`, `${b}`, `$x`, `a\`} {
		if _, err := MustCompile(`(?<a>x)`).Replacer(replacement); err == nil {
			t.Errorf("%s was accepted", replacement)
		}
	}
}

func TestRunawayBacktrackingEndsInAnError(t *testing.T) {
	re := MustCompile(`^(a|aa)+\1(?=b)`)
	engine, _ := re.part.backtracking()
	engine.MatchTimeout = timeLimit / 100
	if _, err := re.Find(strings.Repeat("a", 200) + "cb"); err == nil || diag.From(err, nil).Code != diag.SlowRegex {
		t.Fatalf("got %v", err)
	}
}

func FuzzBothEnginesFindTheSame(f *testing.F) {
	f.Add(`(a|ab)(c|bcd)?$`, "xabcd")
	f.Add(`(?im)^[^\W\d]+?\b.{1,2}`, "Ab c")
	f.Add(`\Q.\E|[a-c&&[^b]]*`, "a.c")
	f.Fuzz(func(t *testing.T, pattern, text string) {
		re, err := Compile(pattern)
		if err != nil || len(text) > 16 || strings.ContainsRune(text, '\ufffd') {
			return
		}
		var chosen, exact []int
		if re.Each(text, -1, func(at []int) { chosen = append(chosen, at[:2]...) }) != nil ||
			re.eachBacktracking(text, -1, func(at []int) { exact = append(exact, at[:2]...) }) != nil {
			return
		}
		if !slices.Equal(chosen, exact) {
			t.Fatalf("%q in %q: %v, and backtracking %v", pattern, text, chosen, exact)
		}
	})
}

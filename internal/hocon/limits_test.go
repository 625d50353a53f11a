package hocon_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// lines repeats a format n times, with i for THIS and i+1 for NEXT.
func lines(n int, format string) string {
	var out strings.Builder
	for i := range n {
		line := strings.ReplaceAll(format, "THIS", strconv.Itoa(i))
		out.WriteString(strings.ReplaceAll(line, "NEXT", strconv.Itoa(i+1)) + "\n")
	}
	return out.String()
}

func nested(n int) string { return "a = " + strings.Repeat("[", n) + strings.Repeat("]", n) }

func TestInputPastALimitIsRefused(t *testing.T) {
	files := func(path string) ([]byte, error) {
		switch path {
		case "half.conf":
			return []byte(strings.Repeat(" ", hocon.MaxFileSize/2)), nil
		case "empty.conf":
			return nil, nil
		}
		return []byte(`include "deeper/more.conf"`), nil
	}
	for name, c := range map[string]struct{ text, want string }{
		"size":               {strings.Repeat(" ", hocon.MaxFileSize+1), "larger than 8 MiB"},
		"size with includes": {lines(2, `include "half.conf"`), "larger than 8 MiB"},
		"values":             {"a = [" + strings.Repeat("1,", hocon.MaxValues) + "]", "values"},
		"lists":              {nested(hocon.MaxDepth), "nested"},
		"unclosed braces":    {strings.Repeat("a {", 1_000_000), "nested"},
		"arrows":             {strings.Repeat("a->", 1_000_000) + "a = 1", "nested"},
		"substituted depth":  {"a0 = 1\n" + lines(hocon.MaxDepth, "aNEXT = [${aTHIS}]"), "nested"},
		"include depth":      {`include "more.conf"`, "includes are nested"},
		"includes":           {lines(hocon.MaxIncludes+1, `include "empty.conf"`), "includes"},
		"doubled text":       {"a0 = ha\n" + lines(60, "aNEXT = ${aTHIS}${aTHIS}"), "substitution makes"},
		"doubled lists":      {"a = [1]\n" + lines(60, "a = ${a} ${a}"), "substitution makes"},
		"doubled nesting":    {"a0 = 1\n" + lines(50, "aNEXT = [${aTHIS}, ${aTHIS}]"), "substitution makes"},
		"doubled objects":    {"a0 {}\n" + lines(50, "aNEXT { l = ${aTHIS}, r = ${aTHIS} }"), "substitution makes"},
		"repeated variable":  {`a = "` + strings.Repeat("${big}", 1000) + `"`, "substitution makes"},
		"chain":              {lines(hocon.MaxSubstitutionChain+1, "aTHIS = ${aNEXT}") + "a501 = 1", "wait on one another"},
		"long cycle":         {lines(50_000, "aTHIS = ${aNEXT}") + "a50000 = ${a0}", "wait on one another"},
	} {
		t.Run(name, func(t *testing.T) {
			doc, problems := parse(c.text, hocon.Options{ReadFile: files, Variables: map[string]string{"big": strings.Repeat("x", 100_000)}})
			if doc.Root != nil || len(problems) != 1 || problems[0].Code != diag.JobTooLarge || !strings.Contains(problems[0].Message(), c.want) {
				t.Errorf("got %v", problems)
			}
		})
	}
}

func TestLargeInputWithinTheLimitsLoads(t *testing.T) {
	const n = 100_000
	for name, c := range map[string]struct {
		text   string
		values int
	}{
		"keys":          {lines(n, "kTHIS = 1"), 1 + n},
		"merged keys":   {lines(n, "a { kTHIS = 1 }"), 2 + n},
		"additions":     {lines(n, "a += THIS"), 2 + n},
		"substitutions": {"v = 1\n" + lines(n, `kTHIS = ${v}"${w:2}"`), 2 + n},
		"open defaults": {`a = "` + strings.Repeat("${a:", n) + `"`, 2},
		"nesting":       {nested(hocon.MaxDepth - 1), hocon.MaxDepth},
		"chain":         {lines(hocon.MaxSubstitutionChain, "aTHIS = ${aNEXT}") + "a500 = 1", 502},
	} {
		t.Run(name, func(t *testing.T) {
			doc, problems := parse(c.text, hocon.Options{})
			if len(problems) > 0 {
				t.Fatal(problems)
			}
			values := 0
			if walk(doc.Root, func(*hocon.Value) { values++ }); values != c.values {
				t.Errorf("got %d values, want %d", values, c.values)
			}
		})
	}
}

func TestAFloodOfMistakesIsCutShort(t *testing.T) {
	for _, text := range []string{lines(50_000, "a = *"), lines(50_000, "}"), lines(50_000, "kTHIS = ${mTHIS}")} {
		if _, problems := parse(text, hocon.Options{}); len(problems) == 0 || len(problems) > diag.MaxProblems {
			t.Errorf("%.10q: got %d problems", text, len(problems))
		}
	}
}

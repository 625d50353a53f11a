package hocon_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

// randomFields returns the lines of a tidily indented object, and its JSON.
func randomFields(rng *rand.Rand, indent string) (text []string, asJSON string) {
	scalars := [][2]string{{"1.0", "1.0"}, {"two words", `"two words"`}, {`"}\"#"`, `"}\"#"`}, {`"""{\"""`, `"{\\"`}, {"null", "null"}}
	var fields []string
	for i := range 1 + rng.IntN(4) {
		key := fmt.Sprintf("k.%d", 9-i)
		start, scalar := indent+key+[]string{" = ", ": ", "="}[rng.IntN(3)], scalars[rng.IntN(len(scalars))]
		value := scalar[1]
		switch shape := rng.IntN(5); {
		case shape == 0 && len(indent) < 8:
			inner, innerJSON := randomFields(rng, indent+"  ")
			text, value = slices.Concat(text, []string{indent + key + " {"}, inner, []string{indent + "}"}), innerJSON
		case shape == 1 && len(indent) < 8:
			inner, innerJSON := randomFields(rng, indent+"    ")
			text, value = slices.Concat(text, []string{start + "[", indent + "  {"}, inner, []string{indent + "  }", indent + "]"}), "["+innerJSON+"]"
		default:
			text = append(text, start+scalar[0]+[]string{"", ",", " # {"}[rng.IntN(3)])
		}
		fields = append(fields, fmt.Sprintf("%q:%s", key, value))
	}
	return text, "{" + strings.Join(fields, ",") + "}"
}

func TestRandomDocumentsReadBack(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		text, want := randomFields(rng, "")
		if got := outcome("job.conf", strings.Join(text, "\n"), hocon.Options{}); got != want {
			t.Fatalf("%s\ngot %s\nwant %s", strings.Join(text, "\n"), got, want)
		}
	}
}

func TestALostCloserIsOneErrorAtItsOpener(t *testing.T) {
	rng := rand.New(rand.NewPCG(2, 2))
	indent := func(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }
	for range 100 {
		text, _ := randomFields(rng, "")
		for i, line := range text {
			if closer := strings.TrimSpace(line); closer != "}" && closer != "]" {
				continue
			}
			opener := i - 1
			for indent(text[opener]) != indent(line) {
				opener--
			}
			broken := strings.Join(slices.Concat(text[:i], text[i+1:]), "\n")
			if _, problems := parse(broken, hocon.Options{}); len(problems) != 1 || problems[0].Pos.Line != opener+1 {
				t.Fatalf("%s\ngot %v, want one error on line %d", broken, problems, opener+1)
			}
		}
	}
}

func seed(f *testing.F) {
	f.Helper()
	for _, path := range caseFiles(f) {
		for _, c := range readCases(f, path) {
			_, text := c.job()
			f.Add(text)
		}
	}
}

func FuzzParse(f *testing.F) {
	seed(f)
	opts := testCase{parts: map[string]string{"-i": "v=1,l=[a,b]", "env": "e=2", "a.conf": "a = ${?a} x, b { c += 1 }"}}.options(f)
	f.Fuzz(func(t *testing.T, text string) {
		for _, name := range []string{"job.conf", "job.json"} {
			var problems diag.List
			root := hocon.Parse(name, []byte(text), opts, &problems).Root
			if root == nil && problems.Errors() == 0 {
				t.Fatalf("%s: no result and no error", name)
			}
			if problems.Errors() > 0 {
				continue
			}
			again, err := hocon.ParseObject(root.JSON(), diag.Pos{})
			if err != nil || again.JSON() != root.JSON() {
				t.Fatalf("%s: %s does not read back: %v", name, root.JSON(), err)
			}
		}
	})
}

func FuzzParseObject(f *testing.F) {
	seed(f)
	f.Fuzz(func(t *testing.T, text string) {
		if v, err := hocon.ParseObject(text, diag.Pos{}); err == nil && (v.Kind != hocon.Object || !json.Valid([]byte(v.JSON()))) {
			t.Fatalf("got %s", v.JSON())
		}
	})
}

func FuzzParseJSONAgreesWithTheStandardLibrary(f *testing.F) {
	seed(f)
	f.Add(`[-0.5e+3, 1E5, "\u00e9\ud83d\ude00", {"": []}, true]`)
	decode := func(text string) (v any) {
		d := json.NewDecoder(strings.NewReader(text))
		d.UseNumber()
		if err := d.Decode(&v); err != nil {
			return err.Error()
		}
		return v
	}
	f.Fuzz(func(t *testing.T, text string) {
		v, err := hocon.ParseJSON(text, diag.Pos{})
		valid := json.Valid([]byte(text)) && utf8.ValidString(text)
		if err != nil {
			stricter := func(reason string) bool { return strings.Contains(err.Error(), reason) }
			if valid && !slices.ContainsFunc([]string{"repeated", "surrogate", "nested"}, stricter) {
				t.Fatal(err)
			}
			return
		}
		if diff := cmp.Diff(decode(text), decode(v.JSON())); !valid || diff != "" {
			t.Fatalf("valid: %v\n%s", valid, diff)
		}
	})
}

func FuzzParseVariables(f *testing.F) {
	f.Add(`a="1,b=2",c=[3,d=4],e=5`)
	f.Fuzz(func(t *testing.T, arg string) {
		variables, _ := hocon.ParseVariables([]string{arg}, reserved)
		for name, value := range variables {
			if !strings.Contains(arg, name) || !strings.Contains(arg, value) {
				t.Fatalf("%q = %q is not in the argument", name, value)
			}
		}
	})
}

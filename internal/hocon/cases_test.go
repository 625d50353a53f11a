package hocon_test

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
)

var update = flag.Bool("update", false, "rewrite the expected results in testdata")

var reserved = []string{"table_name", "primary_key"}

// A testCase is one entry of a file in testdata:
//
//	=== what it shows
//	the job file
//	--- other.conf
//	a file to include; job.json stands in for the job file
//	--- -i
//	one argument a line
//	--- env
//	NAME=value
//	--- want
//	the problems, and then the result as JSON
type testCase struct {
	name, input, want string
	parts             map[string]string
}

func readCases(t testing.TB, path string) []testCase {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var cases []testCase
	for _, text := range strings.Split("\n"+strings.ReplaceAll(string(data), "\r\n", "\n"), "\n=== ")[1:] {
		input, want, _ := strings.Cut(text, "\n--- want\n")
		c := testCase{input: strings.TrimRight(input, "\n"), want: strings.TrimSpace(want), parts: map[string]string{}}
		for i, part := range strings.Split(c.input, "\n--- ") {
			name, body, _ := strings.Cut(part, "\n")
			if i == 0 {
				c.name, name = name, "job.conf"
			}
			c.parts[name] = body
		}
		cases = append(cases, c)
	}
	return cases
}

func caseFiles(t testing.TB) []string {
	t.Helper()
	paths, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no cases: %v", err)
	}
	return paths
}

func (c testCase) job() (name, text string) {
	if text, ok := c.parts["job.json"]; ok {
		return "job.json", text
	}
	return "job.conf", c.parts["job.conf"]
}

func (c testCase) options(t testing.TB) hocon.Options {
	t.Helper()
	lines := func(part string) []string {
		return strings.FieldsFunc(c.parts[part], func(c rune) bool { return c == '\n' })
	}
	variables, err := hocon.ParseVariables(lines("-i"), reserved)
	if err != nil {
		t.Fatal(err)
	}
	return hocon.Options{
		Variables: variables,
		Reserved:  reserved,
		LookupEnv: func(name string) (string, bool) {
			for _, line := range lines("env") {
				if value, ok := strings.CutPrefix(line, name+"="); ok {
					return value, true
				}
			}
			return "", false
		},
		ReadFile: func(path string) ([]byte, error) {
			if text, ok := c.parts[filepath.ToSlash(path)]; ok {
				return []byte(text), nil
			}
			return nil, fs.ErrNotExist
		},
	}
}

// outcome parses a job, and describes all that comes of it.
func outcome(name, text string, opts hocon.Options) string {
	var problems diag.List
	doc := hocon.Parse(name, []byte(text), opts, &problems)
	var out strings.Builder
	for _, p := range problems.All() {
		severity := map[bool]string{false: "error", true: "warning"}[p.Warning]
		fmt.Fprintf(&out, "%s %s %s\n", severity, p.Code.ID, p)
		if p.Hint != "" {
			fmt.Fprintf(&out, "  %s\n", p.Hint)
		}
	}
	if doc.Root != nil {
		walk(doc.Root, func(v *hocon.Value) {
			for _, ref := range v.Unset {
				fmt.Fprintf(&out, "unset %s %s\n", ref.Pos, ref.Name)
			}
		})
		out.WriteString(doc.Root.JSON())
	}
	return strings.TrimSpace(out.String())
}

func walk(v *hocon.Value, visit func(*hocon.Value)) {
	visit(v)
	for _, item := range v.Items {
		walk(item, visit)
	}
	for _, f := range v.Fields {
		walk(f.Value, visit)
	}
}

func TestCases(t *testing.T) {
	for _, path := range caseFiles(t) {
		var rewritten []string
		for _, c := range readCases(t, path) {
			name, text := c.job()
			got := outcome(name, text, c.options(t))
			rewritten = append(rewritten, fmt.Sprintf("=== %s\n--- want\n%s\n", c.input, got))
			t.Run(strings.TrimSuffix(filepath.Base(path), ".txt")+"/"+c.name, func(t *testing.T) {
				if diff := cmp.Diff(c.want, got); diff != "" && !*update {
					t.Errorf("(-want +got):\n%s", diff)
				}
			})
		}
		if *update {
			if err := os.WriteFile(path, []byte(strings.Join(rewritten, "\n")), 0o644); err != nil {
				t.Fatal(err)
			}
		}
	}
}

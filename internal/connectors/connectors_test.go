package connectors

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
)

func TestEveryPluginAndOptionExplainsItself(t *testing.T) {
	seen := map[string]bool{}
	for _, p := range job.Plugins(All(io.Discard)) {
		name := strings.ToLower(p.Name) + " " + string(p.Role)
		if seen[name] || !strings.HasSuffix(p.Summary, ".") || p.Notes == "" {
			t.Errorf("%s is listed twice, or lacks a summary or notes", name)
		}
		seen[name] = true
		for _, o := range option.Describe(p.Options()) {
			if o.Help == "" && !o.Unsupported {
				t.Errorf("%s does not explain its option %s", name, o.Name)
			}
		}
	}
}

// Only here are the codes of all connectors linked.
func TestEveryCodeIsDistinctAndExplained(t *testing.T) {
	for _, c := range diag.Codes() {
		if !regexp.MustCompile(`^[A-Z]+(_[A-Z]+)*$`).MatchString(c.ID) || diag.Lookup(strings.ToLower(c.ID)) != c {
			t.Errorf("the id %q is malformed or taken", c.ID)
		}
		if !strings.HasSuffix(c.Meaning, ".") || !strings.HasSuffix(c.Remedy, ".") {
			t.Errorf("%s lacks a meaning or a remedy", c.ID)
		}
	}
}

func TestEveryStoredFormatIsHeldToAFixture(t *testing.T) {
	declared := regexp.MustCompile(`(\w+) += stored\.Format\[\w+\]`)
	code, tests := map[string][]byte{}, map[string][]byte{} // by package
	err := filepath.WalkDir(".", func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		into := code
		if strings.HasSuffix(path, "_test.go") {
			into = tests
		}
		text, err := os.ReadFile(path)
		into[filepath.Dir(path)] = append(into[filepath.Dir(path)], text...)
		return err
	})
	if err != nil || !declared.Match(code["file"]) {
		t.Fatalf("the formats were not found: %v", err)
	}
	for dir, text := range code {
		for _, format := range declared.FindAllSubmatch(text, -1) {
			if call := fmt.Sprintf("connectortest.Stored(t, %s)", format[1]); !bytes.Contains(tests[dir], []byte(call)) {
				t.Errorf("no test in %s calls %s", dir, call)
			}
		}
	}
}

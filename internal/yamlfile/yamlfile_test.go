package yamlfile

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
)

// read returns the values of out.a, and the problems as text.
func read(text string) (values, said string) {
	kind := Kind{Unreadable: diag.ServerConfigUnreadable, Bad: diag.BadServerSetting, Ignored: diag.IgnoredServerSetting}
	_, problems := Read(kind, "f.yaml", []byte(text), &diag.Secrets{}, func(root *Section) *string {
		values = strings.Join(root.Section("out").List("a"), " | ")
		return &values
	})
	return values, fmt.Sprint(problems)
}

func TestAColonInsideAPlainValueBelongsToIt(t *testing.T) {
	for text, want := range map[string]string{
		"out:\n  a: host:9876":                    "host:9876",
		"out: {a: host:9876}":                     "host:9876",
		"out: {a: 10.0.0.1:9876}":                 "10.0.0.1:9876",
		"out: {a: [one:1, 10.0.0.2:2]}":           "one:1 | 10.0.0.2:2",
		"{out: {a: [https://h:1/x, C:\\a.log]}}":  `https://h:1/x | C:\a.log`,
		"out: {a: &x one:1:2}":                    "one:1:2",
		"out: {a: !!str one:1}":                   "one:1",
		"out: {a: ['é:1', \"[::1]:2\"]} # see:it": "é:1 | [::1]:2",
		`{"out":{"a":"one:1"}}`:                   "one:1",
		"out:\n  a: |-\n    one:1":                "one:1",
	} {
		if got, said := read(text); got != want || said != "[]" {
			t.Errorf("%s\ngave %q, %s", text, got, said)
		}
	}
}

func TestAKeyWithoutItsSpaceIsReportedWithoutItsValue(t *testing.T) {
	if _, said := read("out: {b: x:1, a:hunter2}"); !strings.Contains(said, "f.yaml:1:15: out.a needs a space") || strings.Contains(said, "hunter2") {
		t.Error(said)
	}
}

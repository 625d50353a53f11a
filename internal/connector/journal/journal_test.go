package journal

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/jobtest"
)

var plugins = connector.NewRegistry(Source(), Sink())

func TestJournalPassesTheSuite(t *testing.T) {
	connectortest.Run(t, connectortest.Subject{Nanos: true, New: func(t *testing.T, of *table.Table) connectortest.Fixture {
		dir := t.TempDir()
		return connectortest.Fixture{
			Registry: plugins,
			Sink:     fmt.Sprintf("Journal { path = %q }", dir),
			Source:   fmt.Sprintf("Journal { path = %q, %s }", dir, connectortest.Schema(of)),
		}
	}})
}

func TestStoredFormatsKeepOpening(t *testing.T) {
	connectortest.Stored(t, storedPosition)
}

func TestACutLineIsPassedOverAndABadOneIsNamed(t *testing.T) {
	run := func(lines string) *jobtest.Result {
		dir := t.TempDir()
		if err := os.WriteFile(filepath.Join(dir, "a.jsonl"), []byte(lines), 0o600); err != nil {
			t.Fatal(err)
		}
		return jobtest.New(t, plugins).Run("", fmt.Sprintf("Journal { path = %q, schema { fields { n = int } } }", dir), "Rows {}")
	}
	run("{\"n\":1}\n{\"n\":2").Succeeds().Gives(`{"n":1}`)
	run("{\"n\":1}\n{\"n\":\"two\"}\n").Fails("a.jsonl at byte 8", "two")
}

func TestTheGuideQuotesThisPackage(t *testing.T) {
	read := func(path string) string {
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		return strings.ReplaceAll(string(text), "\r\n", "\n")
	}
	code := read("journal.go") + read("source.go") + read("sink.go") + read("journal_test.go")
	quotes := regexp.MustCompile("(?s)```go\n(.*?)```").FindAllStringSubmatch(read("../../../docs/connectors.md"), -1)
	if len(quotes) == 0 {
		t.Error("the guide quotes no code")
	}
	for _, quote := range quotes {
		if !strings.Contains(code, quote[1]) {
			t.Errorf("the guide has code that this package has not:\n%s", quote[1])
		}
	}
}

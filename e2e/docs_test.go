//go:build unix

package e2e

import (
	"flag"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/reference"
)

var update = flag.Bool("update", false, "rewrite the generated pages")

func TestGeneratedPagesAreCurrent(t *testing.T) {
	d := newDesk(t)
	pages := reference.Pages(connectors.All(io.Discard))
	for name, want := range pages {
		path := filepath.Join("../docs", name)
		if *update {
			d.check(os.MkdirAll(filepath.Dir(path), 0o755))
			d.check(os.WriteFile(path, []byte(want), 0o644))
		}
		if got, _ := os.ReadFile(path); string(got) != want {
			t.Errorf("docs/%s is out of date; run `make docs`", name)
		}
	}
	present, _ := filepath.Glob("../docs/reference/*")
	for _, path := range present {
		if pages[strings.TrimPrefix(path, "../docs/")] == "" {
			t.Errorf("%s describes nothing; remove it", path)
		}
	}
}

var (
	fenced      = regexp.MustCompile("(?s)```(\\w*)\n(.*?)```")
	link        = regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.*)$`)
	notInAnchor = regexp.MustCompile(`[^\w -]`)
)

// manualPages returns their paths from the project's root.
func manualPages() []string {
	pages := []string{"README.md", "examples/README.md"}
	for _, name := range (&desk{dir: ".."}).files("docs") {
		if filepath.Ext(name) == ".md" {
			pages = append(pages, "docs/"+name)
		}
	}
	return pages
}

func (d *desk) page(name string) string {
	d.Helper()
	text, err := os.ReadFile(filepath.Join("..", name))
	d.check(err)
	return string(text)
}

func TestManualWorksAsWritten(t *testing.T) {
	t.Parallel()
	for _, name := range manualPages() {
		if name != installPage {
			t.Run(name, func(t *testing.T) { newDesk(t).followPage(name) })
		}
	}
}

func TestManualsLinksLeadSomewhereAndTheReadmeListsEveryPage(t *testing.T) {
	d := newDesk(t)
	prose := func(name string) string { return fenced.ReplaceAllString(d.page(name), "") }
	for _, name := range manualPages() {
		if filepath.Dir(name) == "docs" && !strings.Contains(d.page("README.md"), "]("+name+")") {
			t.Errorf("the README does not list %s", name)
		}
		for _, l := range link.FindAllStringSubmatch(prose(name), -1) {
			target, anchor := name, l[2]
			if l[1] != "" {
				target = filepath.Join(filepath.Dir(name), l[1])
			}
			isAnchor := func(h []string) bool {
				return strings.ReplaceAll(notInAnchor.ReplaceAllString(strings.ToLower(h[1]), ""), " ", "-") == anchor
			}
			if _, err := os.Stat(filepath.Join("..", target)); err != nil {
				t.Errorf("%s: a link leads nowhere: %v", name, err)
			} else if anchor != "" && !slices.ContainsFunc(heading.FindAllStringSubmatch(prose(target), -1), isAnchor) {
				t.Errorf("%s: %s has no heading #%s", name, target, anchor)
			}
		}
	}
}

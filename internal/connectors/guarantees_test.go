package connectors

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
)

func guaranteesPage(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(testkit.Root(t), "docs", "guarantees.md"))
	if err != nil {
		t.Fatal(err)
	}
	return string(page)
}

func TestGuaranteesPageListsEveryConnectorWithATest(t *testing.T) {
	registered, registry := map[string][]string{}, All(io.Discard)
	for _, plugin := range registry.Sources {
		registered["Sources"] = append(registered["Sources"], plugin.Name)
	}
	for _, plugin := range registry.Sinks {
		registered["Sinks"] = append(registered["Sinks"], plugin.Name)
	}
	for heading, want := range registered {
		_, section, _ := strings.Cut(guaranteesPage(t), "\n## "+heading+"\n")
		section, _, _ = strings.Cut(section, "\n## ")
		var listed []string
		for _, row := range regexp.MustCompile("(?m)^\\| ([^|]+) \\|.*\\| `Test[^|]+\\|$").FindAllStringSubmatch(section, -1) {
			listed = append(listed, strings.Split(row[1], ", ")...)
		}
		slices.Sort(listed)
		slices.Sort(want)
		if listed = slices.Compact(listed); !slices.Equal(listed, want) {
			t.Errorf("under %s, docs/guarantees.md has\n%v, want\n%v", heading, listed, want)
		}
	}
}

func TestGuaranteesPageNamesOnlyTestsThatExist(t *testing.T) {
	var tests strings.Builder
	root := os.DirFS(testkit.Root(t))
	for _, dir := range []string{"e2e", "internal", "soak"} {
		err := fs.WalkDir(root, dir, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || !strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := fs.ReadFile(root, path)
			tests.Write(text)
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
	for _, name := range regexp.MustCompile(`\bTest[A-Z]\w+`).FindAllString(guaranteesPage(t), -1) {
		if !strings.Contains(tests.String(), "\nfunc "+name+"(") {
			t.Errorf("docs/guarantees.md names %s, and there is no such test", name)
		}
	}
}

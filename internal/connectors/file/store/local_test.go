package store

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

func TestTheRootIsProtected(t *testing.T) {
	if why := new(Local).Protected("/"); !strings.Contains(why, "root") {
		t.Errorf("got %q", why)
	}
}

func TestAFileURIIsAPath(t *testing.T) {
	dir := filepath.ToSlash(t.TempDir())
	for _, prefix := range []string{"file:/", "file:///"} {
		if got, err := new(Local).Abs(prefix + strings.TrimPrefix(dir, "/")); got != dir || err != nil {
			t.Errorf("%s gave %q, %v", prefix, got, err)
		}
	}
}

func TestManyOutputsHoldFewDescriptors(t *testing.T) {
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	dir, local := t.TempDir(), new(Local)
	name := func(i int) string { return filepath.Join(dir, "new", strconv.Itoa(i)) }
	var outputs []*localOutput
	for i := range 2 * maxHeld {
		out, err := local.Create(t.Context(), name(i))
		check(err)
		outputs = append(outputs, out.(*localOutput))
	}
	for _, text := range []string{"a", "b"} {
		open := 0
		for _, out := range outputs {
			_, err := out.Write([]byte(text))
			if check(err); out.file != nil {
				open++
			}
		}
		if open != maxHeld {
			t.Errorf("%d files are open", open)
		}
	}
	for i, out := range outputs {
		check(out.Finish())
		check(out.Close())
		if data, err := os.ReadFile(name(i)); string(data) != "ab" {
			t.Errorf("file %d holds %q, %v", i, data, err)
		}
	}
	if held := local.held.Load(); held != 0 {
		t.Errorf("%d descriptors are still counted", held)
	}
}

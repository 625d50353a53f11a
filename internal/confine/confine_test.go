//go:build unix

package confine

import (
	"os"
	"path/filepath"
	"testing"
)

func TestPathsAreJudgedByWhereTheyLead(t *testing.T) {
	t.Chdir(t.TempDir())
	for _, dir := range []string{"data/state", "data2", "outside/deep"} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	absent, _ := filepath.Abs("outside/absent")
	for link, target := range map[string]string{
		"data/out": "../outside/deep", "data/dangling": absent, "data/alias": "state", "data/loop": "loop", "way-in": "data", "data/process": "/proc/self",
	} {
		if err := os.Symlink(target, link); err != nil {
			t.Fatal(err)
		}
	}
	confined, open := New("way-in"), New()
	confined.Close("data/state", "the state")
	open.Close("data/state", "the state")
	for path, want := range map[string][2]bool{
		"data": {true, true}, "data/new/file": {true, true}, "way-in/file": {true, true}, "data/statement": {true, true}, "data/loop": {true, true},
		"data2/file": {false, true}, "data/../outside": {false, true}, "data/out/file": {false, true}, "data/out/../file": {false, true},
		"data/dangling": {false, true}, "data/new/../out/file": {false, true},
		"data/state": {}, "data/alias/ledger.db": {}, "/proc/self/environ": {}, "data/process/environ": {}, "/dev/fd/3": {},
	} {
		if got := [2]bool{confined.Check(path) == nil, open.Check(path) == nil}; got != want {
			t.Errorf("%s: with and without a list of folders it is allowed %v, want %v", path, got, want)
		}
	}
	if confined.CheckEntry("data/out") != nil || confined.CheckEntry("data/out/file") == nil {
		t.Error("a link may be removed, and nothing behind it")
	}
	if none := (*Limits)(nil); none.Check("/proc/self/environ") != nil || none.HidesEnvironment() {
		t.Error("no limits still limit")
	}
}

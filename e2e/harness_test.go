//go:build unix

// Package e2e tests the built binary as its users meet it: through files,
// signals, exit codes and real kills.
package e2e

import (
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

var binary, agentBinary string

func TestMain(m *testing.M) {
	// These tests wait about as long as they work. A -parallel on the command line still wins.
	if err := flag.Set("test.parallel", strconv.Itoa(2*runtime.GOMAXPROCS(0))); err != nil {
		panic(err)
	}
	dir, err := os.MkdirTemp("", "culvert-e2e")
	if err != nil {
		panic(err)
	}
	binary, agentBinary = filepath.Join(dir, "culvert"), filepath.Join(dir, "culvert-agent")
	code := 1
	if out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", dir, "../cmd/...").CombinedOutput(); err != nil {
		fmt.Printf("%v\n%s", err, out)
	} else {
		code = m.Run()
		dbtest.StopAll()
	}
	_ = os.RemoveAll(dir)
	os.Exit(code)
}

// desk is a working folder with a ledger of its own.
type desk struct {
	*testing.T
	dir string
}

func newDesk(t *testing.T) *desk {
	t.Parallel()
	return &desk{t, t.TempDir()}
}

func (d *desk) path(name string) string { return filepath.Join(d.dir, name) }

func (d *desk) check(err error) {
	d.Helper()
	if err != nil {
		d.Fatal(err)
	}
}

func (d *desk) write(name, content string) {
	d.Helper()
	d.check(os.MkdirAll(filepath.Dir(d.path(name)), 0o755))
	d.check(os.WriteFile(d.path(name), []byte(content), 0o644))
}

// job writes job.conf.
func (d *desk) job(env, source, sink string) {
	d.Helper()
	d.write("job.conf", fmt.Sprintf("env {\n%s\n}\nsource {\n%s\n}\nsink {\n%s\n}\n", env, source, sink))
}

// files lists all that a folder holds, hidden files too, and nothing if it is absent.
func (d *desk) files(folder string) (names []string) {
	_ = filepath.WalkDir(d.path(folder), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			names = append(names, strings.TrimPrefix(path, d.path(folder)+"/"))
		}
		return nil
	})
	return names
}

// visible lists the files that a reader of the folder "out" would see.
func (d *desk) visible() (names []string) {
	for _, name := range d.files("out") {
		if !strings.Contains("/"+name, "/.") {
			names = append(names, name)
		}
	}
	return names
}

// query asks DuckDB, in the desk's folder.
func (d *desk) query(sql string) string {
	d.Helper()
	return testkit.DuckDB(d, fmt.Sprintf(".cd '%s'\n%s", d.dir, sql))
}

func (d *desk) expect(sql, want string) {
	d.Helper()
	if got := d.query(sql); got != want {
		d.Errorf("%s\ngave %s\nwant %s", sql, got, want)
	}
}

// expectSame checks that two relations hold the same rows, equally often.
func (d *desk) expectSame(got, want string) {
	d.Helper()
	d.expect(fmt.Sprintf("(FROM %[1]s EXCEPT ALL FROM %[2]s) UNION ALL (FROM %[2]s EXCEPT ALL FROM %[1]s) LIMIT 3", got, want), "")
}

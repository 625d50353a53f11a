//go:build unix

// Package e2e tests the built binary as its users meet it: through files,
// signals, exit codes and real kills.
package e2e

import (
	"bytes"
	"encoding/json"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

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

// output collects what a process prints, and may be read meanwhile.
type output struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (o *output) Write(p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.Write(p)
}

func (o *output) String() string {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.buf.String()
}

type process struct {
	*desk
	cmd            *exec.Cmd
	stdout, stderr output
	exited         chan struct{}
}

func (d *desk) command(program string, args ...string) *process {
	p := &process{desk: d, cmd: exec.Command(program, args...), exited: make(chan struct{})}
	p.cmd.Dir, p.cmd.Stdout, p.cmd.Stderr = d.dir, &p.stdout, &p.stderr
	p.cmd.Env = append(os.Environ(), "AWS_EC2_METADATA_DISABLED=true", "CULVERT_STATE_DIR="+d.path("state"), "PATH="+filepath.Dir(binary)+":"+os.Getenv("PATH"))
	return p
}

func (p *process) start() *process {
	p.Helper()
	p.check(p.cmd.Start())
	go func() {
		_ = p.cmd.Wait()
		close(p.exited)
	}()
	p.Cleanup(p.kill)
	return p
}

func (d *desk) start(args ...string) *process { return d.command(binary, args...).start() }

// run runs culvert to its end, which must have the given exit code.
func (d *desk) run(code int, args ...string) *process {
	d.Helper()
	return d.start(args...).wait(code)
}

const patience = 2 * time.Minute

func (p *process) wait(code int) *process {
	p.Helper()
	select {
	case <-p.exited:
	case <-time.After(patience):
		p.Fatalf("%v did not end:\n%s", p.cmd.Args, &p.stderr)
	}
	if got := p.cmd.ProcessState.ExitCode(); got != code {
		p.Fatalf("%v exited with %d, want %d:\n%s%s", p.cmd.Args, got, code, &p.stdout, &p.stderr)
	}
	return p
}

func (p *process) ended() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

func (p *process) kill() {
	_ = p.cmd.Process.Kill()
	<-p.exited
}

func (p *process) signal(s syscall.Signal) {
	p.Helper()
	p.check(p.cmd.Process.Signal(s))
}

// until waits for a condition, and reports whether the process is still running.
func (p *process) until(condition func() bool) bool {
	p.Helper()
	for began := time.Now(); !condition() && !p.ended(); {
		waited := time.Since(began)
		if waited > patience {
			p.Fatalf("%v never got there:\n%s", p.cmd.Args, &p.stderr)
		}
		// A short wait is for a moment to kill at. A long one must not take the processor from what it waits for.
		time.Sleep(min(200*time.Microsecond+waited/100, 20*time.Millisecond))
	}
	return !p.ended()
}

// await is until for a process that must not end first.
func (p *process) await(condition func() bool) *process {
	p.Helper()
	if !p.until(condition) {
		p.Fatalf("%v ended early:\n%s%s", p.cmd.Args, &p.stdout, &p.stderr)
	}
	return p
}

func (p *process) awaitLog(text string) *process {
	p.Helper()
	return p.await(func() bool { return strings.Contains(p.stderr.String(), text) })
}

// says checks that the process printed each text, on either stream.
func (p *process) says(texts ...string) *process {
	p.Helper()
	for _, text := range texts {
		if all := p.stdout.String() + p.stderr.String(); !strings.Contains(all, text) {
			p.Errorf("%v did not say %q:\n%s", p.cmd.Args[1:], text, all)
		}
	}
	return p
}

func (p *process) neverSays(texts ...string) *process {
	p.Helper()
	for _, text := range texts {
		if all := p.stdout.String() + p.stderr.String(); strings.Contains(all, text) {
			p.Errorf("%v said %q:\n%s", p.cmd.Args[1:], text, all)
		}
	}
	return p
}

// summary is the output of `run --json`.
type summary struct {
	JobID, State, Resume  string
	Restored              bool
	RowsRead, RowsWritten int64
	Sources, Sinks        []struct {
		Vertex, Table string
		Rows, Staged  int64
	}
	Errors []struct {
		Code, Message string
		Line          int
	}
}

func (p *process) summary() (s summary) {
	p.Helper()
	p.check(json.Unmarshal([]byte(p.stdout.String()), &s))
	return s
}

//go:build unix

package e2e

import (
	"bytes"
	"encoding/json"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/creack/pty"

	"github.com/culvert-sync/culvert/internal/testkit"
)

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

// resume starts job.conf under one id, or goes on with it.
func (d *desk) resume(args ...string) *process {
	return d.start(append([]string{"run", "job.conf", "--job-id", "1"}, args...)...)
}

// startOnTerminal starts culvert with a wide terminal as its standard error.
func (d *desk) startOnTerminal(args ...string) *process {
	d.Helper()
	terminal, tty, err := pty.Open()
	d.check(err)
	d.Cleanup(func() { _ = terminal.Close() })
	d.check(pty.Setsize(terminal, &pty.Winsize{Rows: 24, Cols: 250}))
	p := d.command(binary, args...)
	p.cmd.Stderr, p.cmd.Env = tty, append(p.cmd.Env, "TERM=xterm")
	p.start()
	d.check(tty.Close())
	go func() { _, _ = io.Copy(&p.stderr, terminal) }() // it ends with an error when the process does
	return p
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

func (p *process) terminate() *process {
	p.Helper()
	p.signal(syscall.SIGTERM)
	return p.wait(0)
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

// awaitShown waits until what the process logs from now on matches a pattern.
func (p *process) awaitShown(pattern string) {
	p.Helper()
	from, form := len(p.stderr.String()), regexp.MustCompile(pattern)
	p.await(func() bool { return form.MatchString(p.stderr.String()[from:]) })
}

// tookAtMost checks the peak memory of a process that has ended.
func (p *process) tookAtMost(bytes int64) {
	p.Helper()
	if peak := p.cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss << 10; runtime.GOOS == "linux" && !testkit.Race && peak > bytes {
		p.Errorf("it took %d MiB", peak>>20)
	}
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

//go:build unix

package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"

	"github.com/cespare/xxhash/v2"
)

const edgeLines = 1_000_000

// relay is the work of the edge benchmark: a sender ships a log to a receiver, which writes it to files.
type relay struct {
	input, work, out string
	port             string
	want             lineDigest
}

// edge times culvert-agent and an EdgeSocket job beside two rsyslogs. The memory is the sender's.
func (s *setting) edge() (result, error) {
	work := filepath.Join(s.scratch, "edge")
	r := &relay{input: filepath.Join(s.scratch, "app.log"), work: work, out: filepath.Join(work, "out")}
	_, err := output("sh", "-c", `head -n "$1" "$2" >"$3"`, "head", strconv.Itoa(edgeLines), filepath.Join(s.data, "orders.json"), r.input)
	if err != nil {
		return result{}, err
	}
	if r.want, err = digestLines(r.input); err != nil {
		return result{}, err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return result{}, err
	}
	r.port = strconv.Itoa(listener.Addr().(*net.TCPAddr).Port)
	if err := listener.Close(); err != nil {
		return result{}, err
	}
	rsyslogd, err := exec.LookPath("rsyslogd")
	if err != nil {
		rsyslogd = "/usr/sbin/rsyslogd"
	}
	rsyslog := func(role string) []string {
		return []string{rsyslogd, "-n", "-iNONE", "-f", filepath.Join(work, "edge-rsyslog-"+role+".conf")}
	}
	return contest{
		peerName: "rsyslog over RELP",
		culvert: r.side([]string{s.culvert + "-agent", "-c", filepath.Join(work, "edge-agent.yaml")},
			[]string{s.culvert, "run", "bench/edge.conf", "-i", "port=" + r.port, "-i", "out=" + r.out}),
		peer: r.side(rsyslog("sender"), rsyslog("receiver")),
		note: fmt.Sprintf("the same %d lines", r.want.lines),
	}.measure(s.runs)
}

// reset empties the working folder, and writes the settings there.
func (r *relay) reset() error {
	if err := errors.Join(os.RemoveAll(r.work), os.MkdirAll(r.out, 0o755)); err != nil {
		return err
	}
	values := map[string]string{"input": r.input, "work": r.work, "out": r.out, "port": r.port}
	for _, name := range []string{"edge-agent.yaml", "edge-rsyslog-sender.conf", "edge-rsyslog-receiver.conf"} {
		text, err := os.ReadFile(filepath.Join("bench", name))
		if err != nil {
			return err
		}
		filled := os.Expand(string(text), func(key string) string { return values[key] })
		if err := os.WriteFile(filepath.Join(r.work, name), []byte(filled), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// side takes the time from the receiver's start until its visible files hold every line.
func (r *relay) side(sender, receiver []string) side {
	return side{
		reset: r.reset, command: sender, check: r.check,
		serve: func() (func(), error) { return r.serve(receiver) },
		until: func() (bool, error) {
			size, err := sizeOf(r.outputs())
			return size >= r.want.bytes, err
		},
	}
}

// serve starts a receiver, and waits until it listens.
func (r *relay) serve(command []string) (stop func(), err error) {
	var log bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdout, cmd.Stderr = &log, &log
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	stop = func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		_ = cmd.Wait()                          // its output is checked instead
	}
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		if conn, err := net.Dial("tcp", "127.0.0.1:"+r.port); err == nil {
			return stop, conn.Close()
		}
	}
	stop()
	return nil, fmt.Errorf("%s does not listen:\n%s", command[0], &log)
}

func (r *relay) outputs() string { return filepath.Join(r.out, "*.txt") }

func (r *relay) check() error {
	got, err := digestLines(r.outputs())
	if err == nil && got != r.want {
		err = fmt.Errorf("the output's %d lines are not the input's %d", got.lines, r.want.lines)
	}
	return err
}

// lineDigest tells sets of lines apart. It ignores their order, which rsyslog's queue does not keep.
type lineDigest struct {
	lines, bytes int64
	sum          uint64
}

func digestLines(glob string) (d lineDigest, err error) {
	paths, err := filepath.Glob(glob)
	for _, path := range paths {
		f, err := os.Open(path)
		if err != nil {
			return d, err
		}
		lines := bufio.NewScanner(f)
		for lines.Scan() {
			d = lineDigest{d.lines + 1, d.bytes + int64(len(lines.Bytes())) + 1, d.sum + xxhash.Sum64(lines.Bytes())}
		}
		if err := errors.Join(lines.Err(), f.Close()); err != nil {
			return d, err
		}
	}
	return d, err
}

//go:build unix

package main

import (
	"bytes"
	"fmt"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

// contest is one piece of work, done by culvert and perhaps by a peer.
type contest struct {
	culvert  side
	peer     side
	peerName string
	// warm is set if the caches need no round to warm them.
	warm bool
	// compare, if set, runs at the end, and fails unless both sides left the same rows.
	compare func() (sizes, error)
	note    string // for the result
}

// sizes are the bytes that each side wrote, or zero if they cannot be compared.
type sizes struct{ culvert, peer int64 }

// side is one way of doing the work.
type side struct {
	reset   func() error // clears the output, untimed
	command []string
	check   func() error // if set, runs after each run, untimed
	// until, if set, is asked again and again whether the work is done, in place of
	// waiting for the command, which is then stopped.
	until func() (bool, error)
	// serve, if set, starts a server for the command. Its start is timed too.
	serve func() (stop func(), err error)
}

// trials are the runs of one side.
type trials struct {
	times []time.Duration
	peak  int64 // bytes resident
}

func (t *trials) figures(size int64) figures {
	if len(t.times) == 0 {
		return figures{}
	}
	return figures{time: slices.Sorted(slices.Values(t.times))[len(t.times)/2], peak: t.peak, size: size}
}

func (t *trials) add(s side) error {
	if err := s.reset(); err != nil {
		return err
	}
	syscall.Sync() // so that no run pays for the writes of the one before
	cmd := exec.Command(s.command[0], s.command[1:]...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	took, err := s.time(cmd)
	if err != nil {
		return fmt.Errorf("%s: %w\n%s", s.command[0], err, &out)
	}
	t.times = append(t.times, took)
	resident := int64(cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss) //nolint:unconvert // int32 on some systems
	if runtime.GOOS != "darwin" {
		resident *= 1024
	}
	t.peak = max(t.peak, resident)
	if s.check != nil {
		return s.check()
	}
	return nil
}

func (s side) time(cmd *exec.Cmd) (time.Duration, error) {
	const pause, patience = 10 * time.Millisecond, 10 * time.Minute
	began := time.Now()
	if s.serve != nil {
		stop, err := s.serve()
		if err != nil {
			return 0, err
		}
		defer stop()
	}
	if s.until == nil {
		err := cmd.Run()
		return time.Since(began), err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	failed, ended := make(chan error, 1), make(chan struct{})
	go func() {
		defer close(ended)
		if err := cmd.Wait(); err != nil {
			failed <- err
		}
	}()
	defer func() {
		_ = cmd.Process.Signal(syscall.SIGTERM) // it may have ended
		<-ended
	}()
	for time.Since(began) < patience {
		if done, err := s.until(); done || err != nil {
			return time.Since(began), err
		}
		select {
		case err := <-failed:
			return 0, err
		case <-time.After(pause):
		}
	}
	return 0, fmt.Errorf("the work was not done in %s", patience)
}

// measure runs the sides in turns, after one round to warm the caches. Each goes first in every other round.
func (c contest) measure(runs int) (result, error) {
	sides := []side{c.culvert}
	if c.peer.command != nil {
		sides = append(sides, c.peer)
	}
	var all [2]trials
	for round := range runs + 1 {
		if round == 0 && c.warm {
			continue
		}
		if round == 1 {
			all = [2]trials{}
		}
		for turn := range sides {
			i := (round + turn) % len(sides)
			if err := all[i].add(sides[i]); err != nil {
				return result{}, err
			}
		}
	}
	var written sizes
	var err error
	if c.compare != nil {
		written, err = c.compare()
	}
	return result{culvert: all[0].figures(written.culvert), peer: all[1].figures(written.peer), peerName: c.peerName, note: c.note}, err
}

// output runs a command and returns what it printed.
func output(command ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%s", command[0], err, &stderr)
	}
	return strings.TrimSpace(string(out)), nil
}

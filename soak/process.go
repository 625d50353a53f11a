//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// service is the server or the agent, through all its lives.
type service struct {
	name    string
	dir     string
	command []string
	address string // of its /metrics

	cmd    *exec.Cmd
	exited chan struct{}
}

func (p *service) start() error {
	log, err := os.OpenFile(filepath.Join(p.dir, p.name+".log"), os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return err
	}
	defer log.Close() //nolint:errcheck // only the child writes it
	cmd, exited := exec.Command(p.command[0], p.command[1:]...), make(chan struct{})
	cmd.Dir, cmd.Stdout, cmd.Stderr = p.dir, log, log
	cmd.Env = []string{"HOME=" + p.dir} // no setting of the user's reaches it
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd, p.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	return nil
}

// died returns an error if the process has ended.
func (p *service) died() error {
	select {
	case <-p.exited:
		return fmt.Errorf("the %s has ended: %s", p.name, p.cmd.ProcessState)
	default:
		return nil
	}
}

func (p *service) kill() {
	if p.cmd != nil {
		_ = p.cmd.Process.Kill()
		<-p.exited
	}
}

// stop sends SIGTERM, which must lead to a clean exit.
func (p *service) stop(ctx context.Context) error {
	if err := p.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		return err
	}
	select {
	case <-p.exited:
	case <-ctx.Done():
		return fmt.Errorf("the %s did not stop: %w", p.name, context.Cause(ctx))
	}
	if !p.cmd.ProcessState.Success() {
		return p.died()
	}
	return nil
}

var web = &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

// metric returns a series of its /metrics that has no labels.
func (p *service) metric(name string) (int64, error) {
	response, err := web.Get("http://" + p.address + "/metrics")
	if err != nil {
		return 0, err
	}
	defer response.Body.Close() //nolint:errcheck // only read
	page, err := io.ReadAll(response.Body)
	if err != nil {
		return 0, err
	}
	return numberAfter(string(page), name+" ")
}

// resident returns its memory in KiB, without the pages of the binary, which come and go with the system's cache.
func (p *service) resident() (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	if err != nil {
		return 0, err
	}
	return numberAfter(string(status), "RssAnon:")
}

func (p *service) openFiles() (int64, error) {
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.cmd.Process.Pid))
	return int64(len(files)), err
}

func numberAfter(text, start string) (int64, error) {
	_, rest, _ := strings.Cut(text, "\n"+start)
	line, _, _ := strings.Cut(rest, "\n")
	n, err := strconv.ParseFloat(strings.Trim(line, " \tkB"), 64)
	if err != nil {
		return 0, fmt.Errorf("no %q in %.80q", start, text)
	}
	return int64(n), nil
}

// lastingAddress returns a free loopback address below the ports that the system hands
// out, so that nothing takes it while its listener is down.
func lastingAddress() (string, error) {
	for range 100 {
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", 20000+rand.IntN(10000))); err == nil {
			return listener.Addr().String(), listener.Close()
		}
	}
	return "", errors.New("no free port")
}

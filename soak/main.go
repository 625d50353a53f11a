//go:build linux

// Command soak runs an edge job, CDC jobs and batch jobs under seeded faults, and then
// compares every row. docs/guarantees.md gives the method. `make soak` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// folderVariable names the working folder to the copy of this program that does the work.
const folderVariable = "CULVERT_SOAK_FOLDER"

// errNoNamespace is wrapped by the error of a system on which no disk can be mounted.
var errNoNamespace = errors.New("the soak mounts small disks in a mount namespace, which takes root or unprivileged user namespaces")

type setting struct {
	culvert  string
	seed     uint64
	faults   int
	only     string
	mysql    bool
	longest  time.Duration // of one fault
	patience time.Duration
	limit    time.Duration
}

func main() {
	var s setting
	flag.StringVar(&s.culvert, "culvert", "bin/culvert", "the binary to test, with culvert-agent beside it")
	flag.Uint64Var(&s.seed, "seed", 1, "decides the faults, their order and length, and the rows")
	flag.IntVar(&s.faults, "faults", 500, "how many faults; 0 is each kind once")
	flag.StringVar(&s.only, "only", "", "draw only the faults whose names match this regular expression")
	flag.BoolVar(&s.mysql, "mysql", true, "also follow a MySQL server")
	flag.DurationVar(&s.longest, "longest", 2*time.Second, "the longest that a fault lasts")
	flag.DurationVar(&s.patience, "patience", 3*time.Minute, "the longest that a recovery may take")
	flag.DurationVar(&s.limit, "limit", 2*time.Hour, "fail if the whole takes longer")
	flag.Parse()
	log.SetFlags(log.Ltime)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	var err error
	if dir := os.Getenv(folderVariable); dir == "" {
		err = isolate(ctx)
	} else if s.culvert, err = filepath.Abs(s.culvert); err == nil {
		err = s.run(ctx, dir)
	}
	if stop(); err != nil {
		log.Fatal(err)
	}
}

// isolate runs this program again in a mount namespace, so that its disks go with it however it ends.
func isolate(ctx context.Context) error {
	dir, err := os.MkdirTemp("", "culvert-soak")
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, "/proc/self/exe", os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), folderVariable+"="+dir), os.Stdout, os.Stderr
	cmd.Cancel = func() error { return cmd.Process.Signal(syscall.SIGTERM) }
	cmd.SysProcAttr = &syscall.SysProcAttr{Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if uid, gid := os.Geteuid(), os.Getegid(); uid != 0 {
		// The user stays who they are, since PostgreSQL does not run as root.
		cmd.SysProcAttr.Cloneflags, cmd.SysProcAttr.AmbientCaps = syscall.CLONE_NEWUSER, []uintptr{unix.CAP_SYS_ADMIN}
		cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{ContainerID: uid, HostID: uid, Size: 1}}
		cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{ContainerID: gid, HostID: gid, Size: 1}}
	}
	if err := cmd.Start(); err != nil {
		return errors.Join(fmt.Errorf("%w: %w", errNoNamespace, err), os.Remove(dir))
	}
	if err = cmd.Wait(); err != nil && ctx.Err() == nil {
		return fmt.Errorf("the soak failed; its logs are in %s", dir)
	}
	return errors.Join(err, os.RemoveAll(dir))
}

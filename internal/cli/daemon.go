package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/release"
	"github.com/culvert-sync/culvert/internal/server"
	"github.com/culvert-sync/culvert/internal/yamlfile"
)

const leastMemory = 64 << 20

// daemonArgs are what a server and a worker have in common.
type daemonArgs struct {
	server.Options
	stateDir, memory, logFormat string
	cluster                     clusterArgs
}

func (args *daemonArgs) declare(flags *pflag.FlagSet) {
	flags.StringArrayVar(&args.Folders, "allow-dir", nil, "confine the local files of jobs to this `folder`; may be repeated")
	flags.BoolVar(&args.Environment, "allow-env", false, "let jobs use this process's environment variables and its user's database credentials")
	flags.BoolVar(&args.Include, "allow-include", false, "let jobs include this machine's files")
	flags.StringVar(&args.logFormat, "log-format", "text", "log in this `format`: text or json")
	args.cluster.declare(flags)
}

// check judges the command line by itself.
func (args *daemonArgs) check() error {
	if args.memory != "" {
		size, ok := yamlfile.ParseSize(args.memory)
		if !ok || size < leastMemory || size > math.MaxInt64/2 {
			return fmt.Errorf("--memory-limit is a size from 64MB up, such as 4GB, not %.40q", args.memory)
		}
		args.Capacity.Memory = int64(size)
	}
	switch {
	case args.logFormat != "text" && args.logFormat != "json":
		return fmt.Errorf("--log-format is text or json, not %.40q", args.logFormat)
	case args.Capacity.Jobs < 0 || args.Capacity.Slots < 0:
		return errors.New("--max-jobs and --slots cannot be negative")
	}
	return args.cluster.check()
}

// openDaemon sets up the log, and returns how problems are told in its format.
func (a *app) openDaemon(args *daemonArgs) (tell func(*diag.Error)) {
	args.Log, args.Plugins, args.Rows, args.Version = server.NewLog(a.stderr, args.logFormat == "json", a.secrets), a.plugins, a.stdout, release.Version()
	if args.logFormat == "json" {
		return func(p *diag.Error) { diag.Log(args.Log.Logger(), p) }
	}
	return func(p *diag.Error) { a.printProblem(p, nil) }
}

// readFiles completes the options from the files and folders that the flags name.
func (args *daemonArgs) readFiles(secrets *diag.Secrets) error {
	for _, folder := range args.Folders {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			return diag.BadServerSetting.Errorf("--allow-dir: %q is not a folder", folder).Fix("create it first")
		}
	}
	return args.cluster.read(&args.Options, secrets)
}

// untilSignal ends at the first signal. The second ends the process, which is as safe as any kill.
func untilSignal(ctx context.Context) context.Context {
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, func() { time.AfterFunc(echoWindow, release) })
	signal.Ignore(syscall.SIGPIPE) // jobs outlive whatever reads the log
	return ctx
}

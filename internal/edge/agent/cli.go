package agent

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/config"
	"github.com/culvert-sync/culvert/internal/localpath"
	"github.com/culvert-sync/culvert/internal/release"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// stopLimit is how long a stop may hang, on a dead disk or a blocked console. To
	// exit then is as safe as any kill.
	stopLimit = 20 * time.Second
)

// errReported ends a command whose problems have been printed.
var errReported = errors.New("failed")

// app is one run of the command.
type app struct {
	stdout, stderr io.Writer
	secrets        *diag.Secrets

	configPath, stateDir, sqlitePath string // the flags
}

// Main runs a command line, without the program's name, and returns the exit code.
// Results go to stdout; logs and problems to stderr.
func Main(args []string, stdout, stderr io.Writer) int {
	a := &app{stdout: stdout, stderr: stderr, secrets: &diag.Secrets{}}
	root := a.root()
	root.SetArgs(args)
	root.SetOut(stdout)
	command, err := root.ExecuteC()
	switch {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return exitFailed
	}
	a.print(diag.BadUsage.Errorf("%w", err).Fix("see `%s --help`", command.CommandPath()))
	return exitUsage
}

// action makes the errors of a command its own, as against those of the command line.
func (a *app) action(do func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		err := do(command.Context(), args)
		if err == nil || errors.Is(err, errReported) {
			return err
		}
		a.print(diag.From(err, diag.AgentFailed))
		return errReported
	}
}

func (a *app) print(p *diag.Error) {
	text := "error"
	if p.Warning {
		text = "warning"
	}
	if p.Pos.File != "" {
		text = p.Pos.String() + ": " + text
	}
	text += fmt.Sprintf("[%s]: %s\n  fix: %s\n", p.Code.ID, a.secrets.Redact(p.Message()), cmp.Or(p.Hint, p.Code.Remedy))
	fmt.Fprint(a.stderr, diag.Printable(text, "\n"))
}

func (a *app) root() *cobra.Command {
	var metrics string
	root := &cobra.Command{
		Use:           "culvert-agent [-c] [agent.yaml]",
		Short:         "Tail log files and ship their lines to an EdgeSocket source, through a WAL on disk.",
		Version:       release.Describe(),
		SilenceErrors: true,
		SilenceUsage:  true,
		Args: func(command *cobra.Command, args []string) error {
			// A word that is no file and looks like none was meant as a command.
			if len(args) > 0 && args[0] == filepath.Base(args[0]) && filepath.Ext(args[0]) == "" && fileSize(args[0]) == 0 {
				return fmt.Errorf("%q is neither a command nor a file; the agent runs in the foreground until it gets SIGTERM", args[0])
			}
			return cobra.MaximumNArgs(1)(command, args)
		},
		RunE: a.action(func(ctx context.Context, args []string) error {
			a.nameConfig(args)
			return a.run(ctx, metrics)
		}),
	}
	root.CompletionOptions.DisableDefaultCmd = true
	root.Flags().StringVar(&metrics, "metrics-listen", "", "serve Prometheus metrics at this `host:port`, instead of metrics.listen")
	flags := root.PersistentFlags()
	flags.StringVarP(&a.configPath, "config", "c", "", "the settings `file` (default $EDGE_AGENT_CONFIG, config/agent.yaml or agent.yaml)")
	flags.StringVar(&a.stateDir, "state-dir", "", "the `folder` in which a relative queue.sqlite-path lies (default that of the settings file)")
	flags.StringVar(&a.sqlitePath, "sqlite-path", "", "the WAL `file`, instead of queue.sqlite-path")
	root.AddCommand(a.checkCommand(), a.statusCommand(), a.dbCommand(), &cobra.Command{
		Use:   "version",
		Short: "Print the version",
		Args:  cobra.NoArgs,
		Run:   func(*cobra.Command, []string) { fmt.Fprintln(a.stdout, "culvert-agent version", release.Describe()) },
	})
	return root
}

// nameConfig takes a bare argument as the settings file.
func (a *app) nameConfig(args []string) {
	if len(args) > 0 {
		a.configPath = cmp.Or(a.configPath, args[0])
	}
}

func (a *app) configFile() string { return cmp.Or(a.configPath, config.Find()) }

// load reads the settings and prints their problems.
func (a *app) load() (_ *config.Config, warnings int, _ error) {
	c, problems := config.Load(a.configFile(), a.secrets)
	for _, p := range problems {
		a.print(p)
	}
	if c == nil {
		return nil, 0, errReported
	}
	return c, len(problems), nil
}

func (a *app) home() string { return cmp.Or(a.stateDir, config.Home(a.configFile())) }

// walPath places a relative path in the agent's home, so that the working directory
// does not matter.
func (a *app) walPath(configured string) string {
	path := cmp.Or(a.sqlitePath, configured)
	if a.sqlitePath == "" && !filepath.IsAbs(path) {
		path = filepath.Join(a.home(), path)
	}
	// The journal and the lock lie beside the file itself.
	if _, err := os.Readlink(path); err == nil {
		return filepath.FromSlash(localpath.Real(path))
	}
	path, _ = filepath.Abs(path) // fails only without a working directory
	return path
}

func (a *app) run(ctx context.Context, metrics string) error {
	// Signals stay caught: timeout(1), for one, sends two.
	ctx, release := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer release()
	log := diag.NewLogger(a.stderr, a.secrets)
	defer context.AfterFunc(ctx, func() {
		log.Info("stopping")
		time.AfterFunc(stopLimit, func() { os.Exit(exitFailed) })
	})()

	c, _, err := a.load()
	if err == nil {
		c.MetricsListen = cmp.Or(metrics, c.MetricsListen)
		agent := &Agent{Config: c, Home: a.home(), WALPath: a.walPath(c.Queue.Path), Console: a.stdout, Log: log}
		if err = agent.Run(ctx); agent.started {
			return err
		}
	}
	if err != nil {
		log.Error("BOOTSTRAP_FAILED")
	}
	return err
}

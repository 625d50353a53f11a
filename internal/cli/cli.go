// Package cli is the culvert command.
//
// Results go to standard output; logs, problems and progress to standard error.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/release"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// exitCode ends the program. Whatever caused it has been printed.
type exitCode int

const (
	exitFailed     exitCode = 1 // a bad or failed job
	exitUsage      exitCode = 2
	exitUnfinished exitCode = 3 // a batch job that was stopped
	exitDetached   exitCode = 4 // a wait that ended before its job
)

func (c exitCode) Error() string { return fmt.Sprintf("exit code %d", int(c)) }

// Plugins makes the registry. Plugins that print rows print them to out.
type Plugins func(out io.Writer) connector.Registry

type app struct {
	program string
	plugins Plugins
	screen  *terminal.Screen
	stdout  io.Writer
	stderr  io.Writer
	secrets *diag.Secrets
	log     *slog.Logger
}

// Main runs a command line, the program's name first, and returns the exit code.
func Main(args []string, plugins Plugins) int {
	a := &app{program: args[0], plugins: plugins, screen: terminal.NewScreen(os.Stderr), secrets: &diag.Secrets{}}
	a.stdout, a.stderr = a.screen.Share(os.Stdout), a.screen.Share(os.Stderr)
	a.log = diag.NewLogger(a.stderr, a.secrets)

	root := a.root()
	command, err := root, error(nil)
	if forScript(args[1:], commandNames(root)) {
		err = a.runScript(context.Background(), args[1:])
	} else {
		root.SetArgs(args[1:])
		command, err = root.ExecuteC()
	}
	if err == nil {
		return 0
	}
	if code, ok := errors.AsType[exitCode](err); ok {
		return int(code)
	}
	a.printProblem(diag.BadUsage.Errorf("%w", err).Fix("see `%s --help`", command.CommandPath()), nil)
	return int(exitUsage)
}

func commandNames(root *cobra.Command) (names []string) {
	for _, command := range root.Commands() {
		names = append(names, command.Name())
	}
	return names
}

func (a *app) root() *cobra.Command {
	root := &cobra.Command{
		Use:   "culvert",
		Short: "Culvert runs Apache SeaTunnel job files, and loses no row when killed.",
		Example: `  culvert copy orders.csv orders.parquet
  culvert run orders.conf
  culvert --config orders.conf -m local   # seatunnel.sh's flags; add --help to list them`,
		Version:       release.Describe(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("culvert {{.Version}}\n")
	root.AddCommand(a.copyCommand(), a.runCommand(), a.replayCommand(), a.discardCommand(), a.retireCommand(), a.checkCommand(), a.previewCommand(),
		a.verifyCommand(), a.serverCommand(), a.workerCommand(), a.jobCommand(), a.pluginsCommand(), a.explainCommand(), a.versionCommand())
	return root
}

// fail prints an error that is not the command line's fault.
func (a *app) fail(err error) error {
	a.printProblem(diag.From(err, diag.PluginFailed), nil)
	return exitFailed
}

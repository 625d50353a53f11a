package agent

import (
	"context"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/config"
)

func (a *app) checkCommand() *cobra.Command {
	var strict bool
	command := &cobra.Command{
		Use:   "check [agent.yaml]",
		Short: "Check the settings, and show what the agent would read and where it would send it",
		Args:  cobra.MaximumNArgs(1),
		RunE: a.action(func(_ context.Context, args []string) error {
			a.nameConfig(args)
			c, warnings, err := a.load()
			if err != nil {
				return err
			}
			if warnings += a.describe(c); strict && warnings > 0 {
				return errReported
			}
			fmt.Fprintf(a.stdout, "%s is valid\n", a.configFile())
			return nil
		}),
	}
	command.Flags().BoolVar(&strict, "strict", false, "fail on a warning too")
	return command
}

// describe changes nothing on disk and makes no connection.
func (a *app) describe(c *config.Config) (warnings int) {
	const mostFiles = 20
	warn := func(format string, args ...any) {
		warnings++
		a.print(diag.BadAgentSetting.Warnf(format, args...).Fix("check input.paths, and that the agent's user may read them"))
	}
	files, err := c.Input.Match()
	if err != nil {
		warn("%v", err)
	} else if len(files) == 0 {
		warn("no file matches input.paths yet")
	}
	out := a.table()
	defer out.flush()
	out.row("input", fmt.Sprintf("%s; files that match: %d", strings.Join(c.Input.Paths, ", "), len(files)))
	for i, path := range files {
		if f, err := os.Open(path); err != nil {
			warn("%v", err)
		} else {
			_ = f.Close()
		}
		if i < mostFiles {
			out.row("", path)
		} else if i == mostFiles {
			out.row("", "...")
		}
	}
	if c.Queue.InMemory {
		out.row("WAL", "none: events wait in memory, and are lost if the agent stops")
	} else {
		out.row("WAL", fmt.Sprintf("%s, at most %s; when full: %s", a.walPath(c.Queue.Path), size(c.Queue.MaxSize), c.Queue.WhenFull))
	}
	output := "the console"
	if !c.Output.Console {
		output = strings.Join(c.Output.Endpoints, ", ")
		if c.Output.TLS != nil {
			output += ", over TLS"
		}
		if c.Output.Key != nil {
			output += ", encrypted with AES-GCM"
		}
	}
	out.row("output", output)
	return warnings
}

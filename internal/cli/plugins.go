package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/reference"
	"github.com/culvert-sync/culvert/internal/terminal"
)

func (a *app) pluginsCommand() *cobra.Command {
	plugins := job.Plugins(a.plugins(io.Discard))
	names := []string{"env"}
	for _, p := range plugins {
		if !slices.Contains(names, p.Name) {
			names = append(names, p.Name)
		}
	}
	return &cobra.Command{
		Use:       "plugins [NAME]",
		Short:     "List the plugins, or show the options of one or of env",
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: names,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				var rows [][]string
				for _, p := range plugins {
					rows = append(rows, []string{string(p.Role), p.Name, p.Summary})
				}
				terminal.Grid(a.stdout, "", rows)
				return nil
			}
			return a.printPlugins(plugins, args[0], names)
		},
	}
}

func (a *app) printPlugins(plugins []job.Plugin, name string, names []string) error {
	if strings.EqualFold(name, "env") {
		a.printOptions(&job.Env{})
		return nil
	}
	plugins = slices.DeleteFunc(plugins, func(p job.Plugin) bool { return !strings.EqualFold(p.Name, name) })
	if len(plugins) == 0 {
		return a.unknownName(diag.UnknownPlugin.Errorf("there is no plugin called %q", name).Suggest(name, names))
	}
	for _, p := range plugins {
		fmt.Fprintf(a.stdout, "# %s %s\n\n%s\n\n%s\n\nOptions:\n\n", p.Name, p.Role, p.Summary, strings.TrimSpace(p.Notes))
		a.printOptions(p.Options())
		a.printOptions(&job.Common{Role: p.Role})
		fmt.Fprintln(a.stdout)
	}
	return nil
}

func (a *app) printOptions(d option.Declarer) {
	accepted, refused := reference.Options(d)
	for _, o := range accepted {
		facts := o.Type
		if o.Default == "required" {
			facts += ", required"
		} else if o.Default != "" {
			facts += ", default " + o.Default
		}
		fmt.Fprintf(a.stdout, "  %s\n%s\n", strings.TrimSuffix(o.Name+" ("+facts+")", " ()"), terminal.Wrap(o.Help, "      "))
	}
	if len(refused) > 0 {
		fmt.Fprintln(a.stdout, terminal.Wrap("Not supported yet: "+strings.Join(refused, ", "), "  "))
	}
}

package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/terminal"
)

func (a *app) explainCommand() *cobra.Command {
	var ids []string
	for _, c := range diag.Codes() {
		ids = append(ids, c.ID)
	}
	return &cobra.Command{
		Use:       "explain [CODE]",
		Short:     "Explain an error or warning code, or list them all",
		Example:   "  culvert explain " + diag.UnknownOption.ID,
		Args:      cobra.MaximumNArgs(1),
		ValidArgs: ids,
		RunE: func(_ *cobra.Command, args []string) error {
			if len(args) == 0 {
				fmt.Fprintln(a.stdout, strings.Join(ids, "\n"))
				return nil
			}
			c := diag.Lookup(args[0])
			if c == nil {
				return a.unknownName(diag.BadUsage.Errorf("there is no code %q", args[0]).Fix("`culvert explain` lists them").Suggest(args[0], ids))
			}
			fmt.Fprintf(a.stdout, "%s\n\n%s\n\nWhat to do:\n\n%s\n", c.ID, terminal.Wrap(c.Meaning, "  "), terminal.Wrap(c.Remedy, "  "))
			return nil
		},
	}
}

func (a *app) unknownName(problem *diag.Error) error {
	a.printProblem(problem, nil)
	return exitUsage
}

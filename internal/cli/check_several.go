package cli

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// acceptSeveral lets a command that is bound to one job file take many. A word
// with an equals sign is still refused, as a variable that lacks its -i.
func acceptSeveral(cmd *cobra.Command) {
	one := cmd.Args
	cmd.Args = func(cmd *cobra.Command, paths []string) error {
		if len(paths) > 1 && !slices.ContainsFunc(paths[1:], func(path string) bool { return strings.Contains(path, "=") }) {
			paths = paths[:1]
		}
		return one(cmd, paths)
	}
}

// checkSeveral gives each job's problems and a verdict, without its graph.
func (a *app) checkSeveral(ctx context.Context, args jobArgs, paths []string, strict, connect bool) error {
	// The variables are those of all the jobs, so no one job need use each.
	opts := loadOptions{offline: !connect, strict: strict, overlook: diag.UnusedVariable, rows: io.Discard}
	valid := 0
	for _, args.path = range paths {
		plan, problems := a.load(ctx, &args, opts)
		switch {
		case plan == nil || connect && !a.probe(ctx, plan):
			a.printf("%s: not valid\n", args.path)
			continue
		case len(problems) > 0:
			a.printf("%s: valid, with %s\n", args.path, terminal.Plural(len(problems), "warning"))
		default:
			a.printf("%s: valid\n", args.path)
		}
		valid++
	}
	a.printf("\nValid: %d of %d jobs.\n", valid, len(paths))
	if valid < len(paths) {
		return exitFailed
	}
	return nil
}

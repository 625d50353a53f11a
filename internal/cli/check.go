package cli

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/terminal"
)

func (a *app) checkCommand() *cobra.Command {
	var args jobArgs
	var strict, connect bool
	cmd := &cobra.Command{
		Use:   "check JOB...",
		Short: "Check a job file, and show its graph, schemas and guarantees",
		RunE: func(cmd *cobra.Command, paths []string) error {
			if len(paths) > 1 {
				return a.checkSeveral(cmd.Context(), args, paths, strict, connect)
			}
			plan, problems := a.load(cmd.Context(), &args, loadOptions{offline: !connect, strict: strict, rows: io.Discard})
			if plan == nil {
				return exitFailed
			}
			a.printPlan(plan)
			if connect && !a.probe(cmd.Context(), plan) {
				return exitFailed
			}
			a.printValid(len(problems))
			return nil
		},
	}
	args.bind(cmd)
	acceptSeveral(cmd)
	cmd.Flags().BoolVar(&strict, "strict", false, "treat warnings about the job file as errors")
	cmd.Flags().BoolVar(&connect, "connect", false, "also test that inputs and outputs can be reached")
	return cmd
}

func (a *app) printValid(warnings int) {
	verdict := "The job is valid"
	if warnings > 0 {
		verdict += ", with " + terminal.Plural(warnings, "warning")
	}
	fmt.Fprintf(a.stdout, "\n%s.\n", verdict)
}

func (a *app) printPlan(plan *job.Plan) {
	env := plan.Env
	publishing := "staged output is published at the end"
	if env.Periodic {
		publishing = "each publishes"
	}
	a.printf("%s: %s, a checkpoint every %s; %s\n", env.Name, env.Mode, env.CheckpointInterval, publishing)
	for _, source := range plan.Sources {
		a.printf("\n%s, %s%s\n", source.Vertex, terminal.Plural(source.Lanes, "lane"), outputOf(source.Out))
		a.printTables(source.Out.Tables)
	}
	for _, transform := range plan.Transforms {
		a.printf("\n%s <- %s%s\n", transform.Vertex, inputsOf(transform.In), outputOf(transform.Out))
		a.printTables(transform.Out.Tables)
	}
	for _, sink := range plan.Sinks {
		input := inputsOf(sink.In)
		if sink.DeadLetter {
			input = "bad rows"
		}
		a.printf("\n%s <- %s\n", sink.Vertex, input)
		if sink.Tables == nil {
			a.printf("  guarantee: not known without --connect\n")
			continue
		}
		ids := make([]string, len(sink.Tables))
		for i, t := range sink.Tables {
			ids[i] = t.ID.String()
		}
		a.printf("  tables: %s\n  guarantee: %s\n", strings.Join(ids, ", "), sink.Promise())
	}
}

// printf prints text from a job file.
func (a *app) printf(format string, args ...any) {
	fmt.Fprint(a.stdout, diag.Printable(fmt.Sprintf(format, args...), "\n"))
}

func outputOf(s *job.Stream) string {
	if s.Name == "" {
		return ""
	}
	return fmt.Sprintf(", output %q", s.Name)
}

func inputsOf(streams []*job.Stream) string {
	names := make([]string, len(streams))
	for i, s := range streams {
		names[i] = s.From.String()
	}
	return strings.Join(names, " + ")
}

func (a *app) printTables(tables []*table.Table) {
	if tables == nil {
		a.printf("  tables: not known without --connect\n")
	}
	for _, t := range tables {
		a.printf("  table %s\n", t.ID)
		key := t.PrimaryKey.Names()
		rows := make([][]string, len(t.Columns))
		for i, c := range t.Columns {
			typ := c.Type.String()
			if c.NotNull {
				typ += ", not null"
			}
			if slices.Contains(key, c.Name) {
				typ += ", primary key"
			}
			rows[i] = []string{c.Name, typ}
		}
		terminal.Grid(a.stdout, "    ", rows)
	}
}

// probe tests every plugin that can be tested, and reports whether all passed.
func (a *app) probe(ctx context.Context, plan *job.Plan) bool {
	passed := true
	fmt.Fprintln(a.stdout)
	for v, problems := range plan.Probe(ctx) {
		for _, problem := range problems {
			a.printProblem(problem, nil)
		}
		if passed = passed && problems == nil; problems == nil {
			a.printf("%s is reachable\n", v)
		}
	}
	return passed
}

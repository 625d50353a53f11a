package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/terminal"
	"github.com/culvert-sync/culvert/internal/verify"
)

const maxVerifyLimit = 1_000_000

// verdict is what `verify --json` prints.
type verdict struct {
	verify.Report
	Errors []client.Problem `json:"errors,omitempty"`
}

func (a *app) verifyCommand() *cobra.Command {
	var args jobArgs
	var limit int
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "verify JOB",
		Short: "Compare a job's sources with its targets, and list the keys that differ",
		Long: `Read a job's sources and its targets, and compare them by count and checksum.
Nothing is written. The exit code is 0 if they hold the same rows, and otherwise 1.`,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 0 || limit > maxVerifyLimit {
				return fmt.Errorf("--limit is from 0 to %d", maxVerifyLimit)
			}
			v := a.verify(cmd.Context(), &args, limit, asJSON)
			if asJSON {
				if err := a.printJSON(v); err != nil {
					return a.fail(err)
				}
			}
			if !v.Equal {
				return exitFailed
			}
			return nil
		},
	}
	args.bind(cmd)
	cmd.Flags().IntVarP(&limit, "limit", "n", 20, "differing keys and ranges to list for each table")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the result as JSON, and nothing else on standard output")
	return cmd
}

// verify prints the problems, and unless quiet is set the report before them.
func (a *app) verify(ctx context.Context, args *jobArgs, limit int, quiet bool) (v verdict) {
	plan, problems := a.load(ctx, args, loadOptions{rows: io.Discard})
	if plan == nil {
		return verdict{Errors: a.report(problems)}
	}
	report, err := verify.Run(ctx, plan, verify.Options{Limit: limit, Log: a.log})
	if err == nil {
		for i, row := range report.Unreadable {
			report.Unreadable[i].Reason = a.secrets.Redact(row.Reason)
		}
		if v.Report = *report; !quiet {
			a.printReport(report)
		}
		err = differences(report)
	}
	if err != nil {
		problem := diag.From(err, diag.PluginFailed)
		a.printProblem(problem, nil)
		v.Errors = a.report([]*diag.Error{problem})
	}
	return v
}

// differences sums up a report that found any.
func differences(r *verify.Report) error {
	if r.Equal {
		return nil
	}
	var missing, extra, changed int64
	for _, t := range r.Tables {
		missing, extra, changed = missing+t.Missing, extra+t.Extra, changed+t.Changed
	}
	counts := fmt.Sprintf("%s missing, %s extra, %s changed", terminal.Plural(missing, "row"), terminal.Grouped(extra), terminal.Grouped(changed))
	if r.UnreadableRows > 0 {
		counts += ", " + terminal.Grouped(r.UnreadableRows) + " unreadable"
	}
	return diag.TargetDiffers.Errorf("the target differs from the source: %s", counts)
}

func (a *app) printReport(r *verify.Report) {
	grid := [][]string{{"Sink", "Table", "Source rows", "Target rows", "Result"}}
	for _, t := range r.Tables {
		result := "equal"
		if !t.Equal {
			result = fmt.Sprintf("%s missing, %s extra, %s changed", terminal.Grouped(t.Missing), terminal.Grouped(t.Extra), terminal.Grouped(t.Changed))
		}
		grid = append(grid, []string{t.Sink, t.Table, terminal.Grouped(t.SourceRows), terminal.Grouped(t.TargetRows), result})
	}
	for _, s := range r.Skipped {
		grid = append(grid, []string{s.Sink, "", "", "", "not verified: " + s.Reason})
	}
	terminal.Grid(a.stdout, "", grid, 2, 3)
	for _, t := range r.Tables {
		if len(t.Differences) > 0 {
			a.printDifferences(t)
		}
	}
	if len(r.Unreadable) > 0 {
		a.printf("\nRows that cannot be read:\n")
		for _, row := range r.Unreadable {
			place := fmt.Sprintf("%s table %s, row at %s", row.Side, row.Table, row.Where)
			if row.Column != "" {
				place += fmt.Sprintf(", column %q", row.Column)
			}
			a.printf("  %s: %s\n", place, row.Reason)
		}
		a.printRest(r.UnreadableRows-int64(len(r.Unreadable)), "row")
	}
}

func (a *app) printDifferences(t *verify.Table) {
	by := "by key"
	if t.Key == nil {
		by = "which has no key, by first values"
	}
	a.printf("\n%s, table %s, %s:\n", t.Sink, t.Table, by)
	var grid [][]string
	rest := t.Missing + t.Extra + t.Changed
	for _, d := range t.Differences {
		row := []string{string(d.Kind), d.Key}
		if rest -= d.Rows; d.Rows > 1 {
			row = append(row, "("+terminal.Plural(d.Rows, "row")+")")
		}
		grid = append(grid, row)
	}
	terminal.Grid(a.stdout, "  ", grid)
	if a.printRest(rest, "row"); t.Ranges[0].From+t.Ranges[0].Before == "" {
		return // the whole table is one range
	}
	grid = [][]string{{"Range from", "Before", "Source rows", "Target rows"}}
	for _, r := range t.Ranges {
		grid = append(grid, []string{cmp.Or(r.From, "the start"), cmp.Or(r.Before, "the end"), terminal.Grouped(r.SourceRows), terminal.Grouped(r.TargetRows)})
	}
	fmt.Fprintln(a.stdout)
	terminal.Grid(a.stdout, "  ", grid, 2, 3)
	a.printRest(int64(t.DifferingRanges-len(t.Ranges)), "range")
}

func (a *app) printRest(count int64, noun string) {
	if count > 0 {
		a.printf("  and %s; raise --limit to list them\n", terminal.Plural(count, "more "+noun))
	}
}

package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/copyjob"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// printFindings shows briefly what goes where, and what was inferred.
func (c *copying) printFindings(j *copyjob.Job) {
	from, to := c.planner.Sides()
	if len(j.Tables) == 1 {
		terminal.Grid(c.stderr, "", [][]string{{"From", from + ": " + j.Origins[0]}, {"To", to + ": " + j.Targets[0]}})
		if j.Inferred {
			c.printColumns(j.Tables[0])
		}
	} else {
		terminal.Grid(c.stderr, "", [][]string{{"From", from + ": " + terminal.Plural(len(j.Tables), "table")}, {"To", to}})
		for i, t := range j.Tables {
			fmt.Fprintln(c.stderr, diag.Printable(j.Origins[i]+" → "+j.Targets[i], ""))
			if j.Inferred {
				c.printColumns(t)
			}
		}
	}
	for _, note := range j.Notes {
		fmt.Fprintln(c.stderr, diag.Printable(strings.TrimSuffix("Note  "+note.Message()+"; "+note.Hint, "; "), ""))
	}
}

// printColumns fills lines with names and types.
func (c *copying) printColumns(t *table.Table) {
	const mostColumns, longestType, width, indent = 60, 60, 100, "     "
	line := indent
	for i, column := range t.Columns[:min(len(t.Columns), mostColumns+1)] {
		name := column.Name
		if strings.ContainsAny(name, " ,") {
			name = `"` + name + `"`
		}
		entry := " " + diag.Printable(name+" "+terminal.Clip(column.Type.String(), longestType), "") + ","
		if i == mostColumns {
			entry = fmt.Sprintf(" and %d more, which --print-job shows", len(t.Columns)-i)
		}
		if line != indent && terminal.Width(line+entry) > width {
			fmt.Fprintln(c.stderr, line)
			line = indent
		}
		line += entry
	}
	fmt.Fprintln(c.stderr, strings.TrimSuffix(line, ","))
}

func (c *copying) printJob(ctx context.Context) error {
	j, err := c.inspect(ctx)
	if err != nil {
		return err
	}
	text := j.Text()
	if names := slices.Sorted(maps.Keys(c.planner.Variables())); len(names) > 0 {
		text = "# Set " + strings.Join(names, " and ") + " in the environment.\n" + text
	}
	if _, err := io.WriteString(c.stdout, text); err != nil {
		return diag.PrintFailed.Errorf("the job could not be printed: %w", err)
	}
	return nil
}

func (c *copying) printStart(resumed bool) {
	if resumed {
		fmt.Fprintln(c.stderr, "Going on with an unfinished run of this copy; --restart would start over.")
	}
	if c.args.Follow {
		fmt.Fprintln(c.stderr, "Following changes until stopped. Ctrl-C is safe, and the same command goes on.")
	}
}

func (c *copying) printEnd(s *summary) error {
	if c.args.json {
		return c.printJSON(s)
	}
	took := time.Duration(s.Seconds * float64(time.Second)).Round(10 * time.Millisecond)
	_, to := c.planner.Sides()
	switch rows := terminal.Plural(s.RowsWritten, "row"); {
	case s.JobID == "":
	case s.State == ledger.Finished:
		if len(s.Sinks) > 1 {
			var counts [][]string
			for _, count := range s.Sinks {
				counts = append(counts, []string{count.Table, terminal.Grouped(count.Rows)})
			}
			terminal.Grid(c.stdout, "  ", counts, 1)
		}
		c.printf("Copied %s to %s in %s.\n", rows, diag.Printable(to, ""), took)
	case s.mode == job.Streaming:
		c.printf("Stopped after %s in all. The same command goes on from here.\n", terminal.Plural(s.RowsWritten, "written row"))
		if slot := c.planner.Slot(); slot != "" {
			c.printf("Until then the slot %s makes PostgreSQL keep its log; to end the copy for good, add --unfollow.\n", slot)
		}
	case s.State != ledger.Failed:
		c.printf("Stopped before the end. The same command finishes the copy, and repeats no row.\n")
	case c.planner.LoadsAside() && slices.ContainsFunc(s.Sinks, func(n tableCount) bool { return n.Staged > 0 }):
		c.printf("The new rows are not in place. They wait in a table with _culvert_ in its name, and the same command goes on from there.\n")
	case s.RowsWritten > 0:
		c.printf("TO has got %s so far. The same command goes on from there.\n", rows)
	}
	return nil
}

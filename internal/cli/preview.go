package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/terminal"
)

const (
	previewRows    = 10
	previewWait    = 3 * time.Second
	maxPreviewRows = 10_000
	previewCell    = 48 // columns of text
)

func (a *app) previewCommand() *cobra.Command {
	var args jobArgs
	var limit int
	var wait time.Duration
	cmd := &cobra.Command{
		Use:   "preview JOB",
		Short: "Show the first rows that each sink would get, writing nothing",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if limit < 1 || limit > maxPreviewRows {
				return fmt.Errorf("--limit is from 1 to %d", maxPreviewRows)
			}
			if wait <= 0 {
				return errors.New("--wait is a time such as 30s")
			}
			plan, _ := a.load(cmd.Context(), &args, loadOptions{rows: io.Discard})
			if plan == nil {
				return exitFailed
			}
			if plan.Env.Mode == job.Batch {
				wait = 0
			}
			return a.preview(cmd.Context(), plan, limit, wait)
		},
	}
	args.bind(cmd)
	cmd.Flags().IntVarP(&limit, "limit", "n", previewRows, "rows to show of each table")
	cmd.Flags().DurationVar(&wait, "wait", previewWait, "how long each source of a streaming job is given")
	return cmd
}

func (a *app) preview(ctx context.Context, plan *job.Plan, limit int, wait time.Duration) error {
	samples, err := engine.Preview(ctx, plan, limit, wait, a.log)
	for i, s := range samples {
		if i > 0 {
			fmt.Fprintln(a.stdout)
		}
		a.printSample(s)
	}
	if err != nil {
		return a.fail(err)
	}
	return nil
}

func (a *app) printSample(s *engine.Sample) {
	columns := s.Table.Columns
	grid := [][]string{{""}, {""}, {""}} // names, types, a rule; each row starts with its kind
	var numeric []int
	for i, c := range columns {
		grid[0], grid[1] = append(grid[0], c.Name), append(grid[1], terminal.Clip(c.Type.String(), previewCell))
		if c.Type.Kind.Numeric() {
			numeric = append(numeric, i+1)
		}
	}
	for _, b := range s.Batches {
		for row := range b.Rows {
			cells := []string{""}
			if b.Kind(row) != table.Insert {
				cells[0] = b.Kind(row).String()
			}
			for i := range b.Columns {
				cells = append(cells, previewText(b, i, row))
			}
			grid = append(grid, cells)
		}
	}
	for i := range columns {
		widest := 0
		for r, row := range grid {
			if r != 2 {
				widest = max(widest, terminal.Width(row[i+1]))
			}
		}
		grid[2] = append(grid[2], strings.Repeat("─", widest))
	}
	a.printSampleSize(s)
	terminal.Grid(a.stdout, "", grid, numeric...)
}

func (a *app) printSampleSize(s *engine.Sample) {
	rows := 0
	for _, b := range s.Batches {
		rows += b.Rows
	}
	a.printf("%s, table %s: %s\n", s.Sink.Vertex, s.Table.ID, terminal.Plural(rows, "row"))
}

func previewText(b *table.Batch, column, row int) string {
	switch {
	case b.IsUnchanged(column, row):
		return "UNCHANGED"
	case table.IsNull(b.Columns[column], row):
		return "NULL"
	}
	text := scalar.AppendText(nil, b.Table.Columns[column].Type, b.Columns[column], row)
	return terminal.Clip(diag.Printable(string(text), ""), previewCell)
}

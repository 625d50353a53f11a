package cli

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/server/config"
)

func (s *script) printLogLine(format string, args ...any) {
	diag.NewLogger(s.stdout, &diag.Secrets{}).Info(fmt.Sprintf(format, args...))
}

func (s *script) printSubmitted(id int64, name string) {
	s.printLogLine("Submit job finished, job id: %d, job name: %s", id, name)
}

// printBlock prints labels and their values, in the shape that scripts cut them from.
func (s *script) printBlock(title string, lines [][2]string) {
	rule := strings.Repeat("*", 47) + "\n"
	var block strings.Builder
	fmt.Fprintf(&block, "%s%11s%s\n%s", rule, "", title, rule)
	for _, line := range lines {
		fmt.Fprintf(&block, "%-26s: %19s\n", line[0], line[1])
	}
	fmt.Fprint(s.stdout, block.String()+rule)
}

func decimal(n int64) string { return strconv.FormatInt(n, 10) }

func (s *script) printStatistics(end *summary, began, ended time.Time) {
	var written int64
	for _, c := range end.Sinks {
		written += c.Staged // they are safe, and not failed
	}
	written += end.RowsWritten
	s.printBlock("Job Statistic Information", [][2]string{
		{"Start Time", localTime(began)},
		{"End Time", localTime(ended)},
		{"Total Time(s)", decimal(int64(ended.Sub(began).Seconds()))},
		{"Total Read Count", decimal(end.RowsRead)},
		{"Total Write Count", decimal(written)},
		{"Total Failed Count", decimal(end.RowsRead - written)},
	})
}

// showBlocks prints a job's progress at the interval of the settings, which may be nil.
func (s *script) showBlocks(ctx context.Context, id int64, status statusFunc, settings *config.Config) (end func()) {
	interval := config.DefaultProgressInterval
	if settings != nil {
		interval = settings.ProgressInterval
	}
	var last sample
	return watch(ctx, interval, status, func(now sample) {
		if !last.at.IsZero() {
			rate := func(from, to int64) string {
				return decimal(int64(max(0, float64(to-from)/now.at.Sub(last.at).Seconds()))) + "/s"
			}
			s.printBlock("Job Progress Information", [][2]string{
				{"Job Id", decimal(id)},
				{"Read Count So Far", decimal(now.Rows)},
				{"Write Count So Far", decimal(writtenOf(now.Status))},
				{"Average Read Count", rate(last.Rows, now.Rows)},
				{"Average Write Count", rate(writtenOf(last.Status), writtenOf(now.Status))},
				{"Last Statistic Time", localTime(last.at)},
				{"Current Statistic Time", localTime(now.at)},
			})
		}
		last = now
	})
}

// writtenOf counts the rows that have been handed to the sinks.
func writtenOf(status engine.Status) (rows int64) {
	for _, c := range slices.Concat(status.Settled, status.Open) {
		if c.Side == ledger.Written || c.Side == ledger.Staged {
			rows += c.Rows
		}
	}
	return rows
}

package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/terminal"
)

func (c *jobCommands) listCommand() *cobra.Command {
	var filter client.Filter
	var states []string
	cmd := &cobra.Command{
		Use:   "list",
		Short: "List the jobs, newest first",
		Args:  cobra.NoArgs,
		RunE: c.connected(func(ctx context.Context) error {
			for _, state := range states {
				filter.States = append(filter.States, client.State(strings.ToUpper(state)))
			}
			list, err := c.client.Jobs(ctx, filter)
			if err != nil {
				return err
			}
			if c.json {
				return c.printJSON(list)
			}
			c.printList(list)
			return nil
		}),
	}
	cmd.Flags().StringSliceVar(&states, "state", nil, "list only jobs in these `states`: pending, running, finished, failed, canceled, savepoint_done")
	cmd.Flags().IntVarP(&filter.Limit, "limit", "n", 0, "list at most `n` jobs")
	return cmd
}

func (c *jobCommands) printList(list client.JobList) {
	grid := [][]string{{"ID", "Name", "State", "Mode", "Read", "Written", "Submitted", "Ended"}}
	for _, j := range list.Jobs {
		s := summaryOf(j)
		grid = append(grid, []string{
			s.JobID, terminal.Clip(j.Name, previewCell), string(j.State), string(j.Mode), terminal.Grouped(s.RowsRead), terminal.Grouped(s.RowsWritten), localTime(j.Created), localTime(j.Ended),
		})
	}
	terminal.Grid(c.stdout, "", grid, 4, 5)
	c.printRest(int64(list.Total-len(list.Jobs)), "job")
}

// localTime is empty for what has not happened.
func localTime(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Local().Format(time.DateTime)
}

func (c *jobCommands) showCommand() *cobra.Command {
	var id client.ID
	var wait bool
	cmd := &cobra.Command{
		Use:   "show ID",
		Short: "Show a job's state, counts and checkpoints",
		Long:  "Show a job's state, counts and checkpoints.\n\n" + waitHelp,
		Args:  oneID(&id),
		RunE: c.connected(func(ctx context.Context) error {
			j, err := c.client.Job(ctx, id)
			switch {
			case err != nil:
				return err
			case wait:
				return c.await(ctx, j)
			case c.json:
				return c.printJSON(j)
			}
			c.printJob(j)
			return nil
		}),
	}
	cmd.Flags().BoolVarP(&wait, "wait", "w", false, "wait for the job's end, and show its progress")
	return cmd
}

func (c *jobCommands) printJob(j client.Job) {
	var facts [][]string
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, []string{name, value})
		}
	}
	add("Job", j.ID.String())
	add("Name", j.Name)
	add("State", string(j.State))
	add("Waiting", j.Waiting)
	add("Mode", string(j.Mode)+", "+terminal.Plural(j.Lanes, "lane"))
	add("Submitted", localTime(j.Created))
	add("Started", localTime(j.Started))
	add("Ended", localTime(j.Ended))
	if j.Live != nil {
		add("Progress", reading{Status: statusOf(j), rate: j.Live.ReadPerSecond, left: -1}.String())
	}
	for _, fact := range placesOf(j.Live) {
		add(fact[0], fact[1])
	}
	for _, p := range j.Pipelines {
		text := fmt.Sprintf("%s: %s completed, %s failed", p.Source, terminal.Grouped(p.Completed), terminal.Grouped(p.Failed))
		if len(p.History) > 0 {
			text += ", the last at " + localTime(p.History[0].Ended)
		}
		add("Checkpoints", text)
	}
	if j.Savepoint != nil {
		add("Savepoint", j.Savepoint.Place)
	}
	if j.Savepoint != nil && j.Savepoint.Failure != nil {
		add("Savepoint", "failed: "+j.Savepoint.Failure.Message)
	}
	if len(j.Warnings) > 0 {
		add("Last warning", j.Warnings[0].Code+": "+j.Warnings[0].Message)
	}
	if j.State == client.Failed && j.Failure != nil {
		add("Failure", j.Failure.Code+": "+j.Failure.Message)
		add("Fix", j.Failure.Fix)
	}
	s := summaryOf(j)
	add("To resume", s.Resume)
	terminal.Grid(c.stdout, "", facts)
	fmt.Fprintln(c.stdout)
	c.printCounts(s)
}

// placesOf says where a job's lanes run on a cluster, and where its sources listen.
func placesOf(live *client.Live) (facts [][2]string) {
	if live == nil {
		return nil
	}
	for _, lane := range live.Lanes {
		place := "on " + lane.Worker
		if lane.Done {
			place = "done"
		} else if lane.Worker == "" {
			place = "waiting for a worker"
		}
		facts = append(facts, [2]string{"Lane", fmt.Sprintf("%d of %s: %s", lane.Index, lane.Vertex, place)})
	}
	for _, r := range live.Readers {
		facts = append(facts, [2]string{"Listening", r.Address})
	}
	return facts
}

// logPart is what `logs --json` prints: once, or with --follow for each part.
type logPart struct {
	ID   client.ID `json:"id"`
	Text string    `json:"text"`
}

// writerFunc is an [io.Writer] of text.
type writerFunc func(string) error

func (f writerFunc) Write(p []byte) (int, error) { return len(p), f(string(p)) }

func (c *jobCommands) logsCommand() *cobra.Command {
	var id client.ID
	var follow bool
	var tail int64
	cmd := &cobra.Command{
		Use:   "logs ID",
		Short: "Print a job's log, with the rows that it printed",
		Args:  oneID(&id),
		PreRunE: func(*cobra.Command, []string) error {
			if tail < 0 {
				return errors.New("--tail-bytes cannot be negative")
			}
			return nil
		},
		RunE: c.connected(func(ctx context.Context) error {
			out := writerFunc(func(text string) error {
				if c.json {
					return c.printJSON(logPart{id, text})
				}
				if _, err := io.WriteString(c.stdout, diag.Printable(text, "\n\t")); err != nil {
					return diag.PrintFailed.Errorf("the log could not be printed: %w", err)
				}
				return nil
			})
			switch {
			case follow:
				return c.client.FollowLog(ctx, out, id, tail)
			case !c.json:
				return c.client.CopyLog(ctx, out, id, tail)
			}
			var whole strings.Builder
			if err := c.client.CopyLog(ctx, &whole, id, tail); err != nil {
				return err
			}
			return out(whole.String())
		}),
	}
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "go on until the job has ended")
	cmd.Flags().Int64Var(&tail, "tail-bytes", 0, "begin with the lines in the last `n` bytes")
	return cmd
}

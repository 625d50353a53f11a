package agent

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/config"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wal"
)

// locate finds the WAL for the commands that look at it: by --sqlite-path, the
// environment, the settings, or with no settings at its default place.
func (a *app) locate() (string, error) {
	if a.configPath == "" {
		a.sqlitePath = cmp.Or(a.sqlitePath, os.Getenv("EDGE_AGENT_SQLITE_PATH"))
	}
	if _, err := os.Stat(a.configFile()); a.sqlitePath != "" || err != nil && a.configPath == "" {
		return a.walPath(config.DefaultWAL), nil
	}
	c, _, err := a.load()
	if err != nil {
		return "", err
	}
	if c.Queue.InMemory {
		return "", diag.WALFailed.Errorf("this agent has no WAL, as agent.delivery-guarantee is NON").Fix("watch it through metrics.listen")
	}
	return a.walPath(c.Queue.Path), nil
}

// report is the output of `status --json`.
type report struct {
	Running       bool          `json:"running"`
	Link          string        `json:"link,omitempty"`
	AgentID       string        `json:"agentId"`
	WAL           string        `json:"wal"`
	WALBytes      int64         `json:"walBytes"`
	Backlog       wal.Tally     `json:"backlog"`
	BacklogSince  time.Time     `json:"backlogSince,omitzero"`
	Statuses      []wal.Summary `json:"statuses"`
	DeadEvents    int64         `json:"deadEvents"`
	DroppedEvents int64         `json:"droppedEvents"`
	LostEvents    int64         `json:"lostEvents"`
	Repairs       int64         `json:"repairs"`
	Files         []fileReport  `json:"files"`
}

type fileReport struct {
	Path   string `json:"path"`
	Offset int64  `json:"offset"`
	Line   int64  `json:"line"`
	Lag    int64  `json:"lagBytes"`
	Gone   bool   `json:"gone"`
}

func (a *app) statusCommand() *cobra.Command {
	var asJSON bool
	command := &cobra.Command{
		Use:   "status [agent.yaml]",
		Short: "Show whether the agent runs, its backlog, and the lag of each file",
		Args:  cobra.MaximumNArgs(1),
		RunE: a.action(func(ctx context.Context, args []string) error {
			a.nameConfig(args)
			path, err := a.locate()
			if err != nil {
				return err
			}
			r, err := survey(ctx, path)
			if err != nil {
				return err
			}
			if asJSON {
				out := json.NewEncoder(a.stdout)
				out.SetIndent("", "  ")
				return out.Encode(r)
			}
			a.printStatus(r)
			return nil
		}),
	}
	command.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return command
}

func survey(ctx context.Context, path string) (report, error) {
	r := report{Running: wal.Running(path), WAL: path, WALBytes: diskUse(path), Statuses: []wal.Summary{}, Files: []fileReport{}}
	if _, err := os.Stat(path); os.IsNotExist(err) {
		return r, nil // it has never run
	}
	in, err := wal.Inspect(ctx, path, false)
	if err != nil {
		return r, err
	}
	defer in.Close()
	state := in.State
	r.AgentID, r.DeadEvents, r.DroppedEvents, r.LostEvents, r.Repairs = state.Agent, state.Dead.Events, state.Dropped, state.Lost, state.Repairs
	if r.Running {
		r.Link = state.Link
	}
	// Positions come first: events move from the files to the WAL, and must not slip past both looks.
	if r.Files, err = fileReports(ctx, in); err != nil {
		return r, err
	}
	for _, status := range wal.Statuses {
		s, err := in.Summarize(ctx, status, 0)
		if err != nil {
			return r, err
		}
		r.Statuses = append(r.Statuses, s)
		if (status == wal.Pending || status == wal.Sending) && s.Batches > 0 {
			r.Backlog.Add(s.Tally, 1)
			r.BacklogSince = s.Oldest // SENDING comes last, and is the older
		}
	}
	return r, nil
}

func fileReports(ctx context.Context, in *wal.Inspector) ([]fileReport, error) {
	stored, err := in.Positions(ctx)
	if err != nil {
		return nil, err
	}
	files, err := tail.Status(stored)
	reports := make([]fileReport, len(files))
	for i, f := range files {
		reports[i] = fileReport{f.Path, f.Offset, f.Line, f.Lag, f.Gone}
	}
	return reports, err
}

func (a *app) printStatus(r report) {
	out := a.table()
	out.row("agent", runningText(r.Running))
	if r.Link != "" {
		out.row("output", r.Link)
	}
	if r.WALBytes == 0 {
		out.row("WAL", r.WAL+" does not exist yet")
		out.flush()
		return
	}
	out.row("WAL", fmt.Sprintf("%s, %s", r.WAL, size(r.WALBytes)))
	backlog := fmt.Sprintf("%d events in %d batches, %s", r.Backlog.Events, r.Backlog.Batches, size(r.Backlog.Bytes))
	if r.Backlog.Batches > 0 {
		backlog += fmt.Sprintf(", the oldest %s old", time.Since(r.BacklogSince).Round(time.Second))
	}
	out.row("backlog", backlog)
	out.row("dead", fmt.Sprintf("%d events", r.DeadEvents))
	out.row("dropped", fmt.Sprintf("%d events", r.DroppedEvents))
	if r.Repairs > 0 {
		out.row("lost", fmt.Sprintf("%d events, in %d repairs of the WAL", r.LostEvents, r.Repairs))
	}
	out.flush()
	fmt.Fprintln(a.stdout)
	a.printFiles(r.Files)
}

func runningText(running bool) string {
	if running {
		return "running"
	}
	return "stopped"
}

func (a *app) printFiles(files []fileReport) {
	out := a.table()
	defer out.flush()
	out.row("file", "offset", "line", "lag (bytes)")
	for _, f := range files {
		if f.Gone {
			f.Path += " (gone)"
		}
		out.row(f.Path, f.Offset, f.Line, f.Lag)
	}
}

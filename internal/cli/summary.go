package cli

import (
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/terminal"
)

// summary is how a run ended. Its JSON form is what `run --json` promises.
type summary struct {
	// JobID is a string because a JSON number would lose its last digits.
	JobID        string           `json:"jobId,omitempty"`
	JobName      string           `json:"jobName,omitempty"`
	State        ledger.State     `json:"state"`
	Restored     bool             `json:"restored"`
	Seconds      float64          `json:"seconds"`
	RowsRead     int64            `json:"rowsRead"`
	RowsWritten  int64            `json:"rowsWritten"`
	RowsRejected int64            `json:"rowsRejected"`
	Sources      []tableCount     `json:"sources"`
	Transforms   []tableCount     `json:"transforms,omitempty"` // only those that set rows aside
	Sinks        []tableCount     `json:"sinks"`
	Errors       []client.Problem `json:"errors,omitempty"`
	Resume       string           `json:"resume,omitempty"`
	Replay       string           `json:"replay,omitempty"`
	Savepoint    string           `json:"savepoint,omitempty"` // the place of its file

	mode job.Mode
}

type tableCount struct {
	Vertex string `json:"vertex"`
	Table  string `json:"table"`
	Rows   int64  `json:"rows"`
	Bytes  int64  `json:"bytes"`
	// Staged rows are safe, and become visible when the job finishes.
	Staged int64 `json:"staged,omitempty"`
	// Rejected rows went to the dead-letter sink, and are not among Rows.
	Rejected int64 `json:"rejected,omitempty"`
}

func summarize(plan *job.Plan, j *engine.Job, result engine.Result, took time.Duration) *summary {
	s := &summary{
		JobID: strconv.FormatInt(j.ID, 10), JobName: plan.Env.Name, State: result.State, Restored: j.Resumed,
		Seconds: float64(took.Milliseconds()) / 1000, Sources: []tableCount{}, Sinks: []tableCount{}, mode: plan.Env.Mode,
	}
	for _, source := range plan.Sources {
		for _, c := range countsAt(source.Vertex, source.Out.Tables, result.Counts) {
			s.Sources, s.RowsRead, s.RowsRejected = append(s.Sources, c), s.RowsRead+c.Rows, s.RowsRejected+c.Rejected
		}
	}
	for _, t := range plan.Transforms {
		for _, c := range countsAt(t.Vertex, nil, result.Counts) {
			s.Transforms, s.RowsRejected = append(s.Transforms, c), s.RowsRejected+c.Rejected
		}
	}
	for _, sink := range plan.Sinks {
		for _, c := range countsAt(sink.Vertex, sink.Tables, result.Counts) {
			if s.Sinks, s.RowsRejected = append(s.Sinks, c), s.RowsRejected+c.Rejected; !sink.DeadLetter {
				s.RowsWritten += c.Rows
			}
		}
	}
	return s
}

// countsAt lists a vertex's tables, those without rows too, and then any that
// only an earlier run had.
func countsAt(v job.Vertex, tables []*table.Table, counts []ledger.Count) []tableCount {
	var list []tableCount
	index := map[string]int{}
	entry := func(id string) *tableCount {
		if _, ok := index[id]; !ok {
			index[id], list = len(list), append(list, tableCount{Vertex: v.String(), Table: id})
		}
		return &list[index[id]]
	}
	for _, t := range tables {
		entry(t.ID.String())
	}
	for _, c := range counts {
		switch {
		case c.Vertex != v.Index || engine.RoleOf(c.Side) != v.Role:
		case c.Side.Bad():
			entry(c.Table).Rejected = c.Rows
		case c.Side == ledger.Staged:
			entry(c.Table).Staged = c.Rows
		default:
			e := entry(c.Table)
			e.Rows, e.Bytes = c.Rows, c.Bytes
		}
	}
	return list
}

func (a *app) printSummary(s *summary, asJSON bool) error {
	if asJSON {
		return writeJSON(a.stdout, s)
	}
	a.printf("Job %s (%s) ended as %s after %s.\n", s.JobID, diag.Printable(s.JobName, ""), s.State,
		time.Duration(s.Seconds*float64(time.Second)).Round(time.Millisecond))
	a.printCounts(s)
	a.printNextSteps(s)
	return nil
}

func (a *app) printCounts(s *summary) {
	var rows [][]string
	for i, c := range slices.Concat(s.Sources, s.Sinks) {
		row := []string{c.Vertex, c.Table, terminal.Grouped(c.Rows), "rows written"}
		if i < len(s.Sources) {
			row[3] = "rows read"
		}
		if c.Staged > 0 {
			row[3] += fmt.Sprintf(", %s staged until the job finishes", terminal.Grouped(c.Staged))
		}
		if c.Rejected > 0 {
			row[3] += fmt.Sprintf(", %s set aside as bad", terminal.Grouped(c.Rejected))
		}
		rows = append(rows, row)
	}
	for i, c := range s.Transforms {
		rows = slices.Insert(rows, len(s.Sources)+i, []string{c.Vertex, c.Table, terminal.Grouped(c.Rejected), "rows set aside as bad"})
	}
	terminal.Grid(a.stdout, "  ", rows, 2)
	if s.Restored {
		fmt.Fprintln(a.stdout, "The counts include the job's earlier runs.")
	}
}

func (a *app) printNextSteps(s *summary) {
	if s.Savepoint != "" {
		fmt.Fprintf(a.stdout, "The savepoint is in %s\n", diag.Printable(s.Savepoint, ""))
	}
	if s.Replay != "" {
		fmt.Fprintf(a.stdout, "Once the bad rows or their target are mended, to write them:\n  %s\n", diag.Printable(s.Replay, ""))
	}
	if s.Resume != "" {
		fmt.Fprintf(a.stdout, "To resume:\n  %s\n", diag.Printable(s.Resume, ""))
	}
}

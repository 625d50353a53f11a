package jobs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
)

// How much of its past a job's report holds.
const (
	keptCheckpoints = 32
	keptWarnings    = 20
	keptBadRows     = 20
	keptRunes       = 2000 // of each text
)

// historian writes what happens in a job's lanes into a report. Lists in a report are never
// changed in place, since those that were handed out share them.
type historian struct {
	secrets *diag.Secrets
	amend   func(change func(*client.Job))
}

// newest returns a new list with item first.
func newest[T any](list []T, item T, most int) []T {
	return append([]T{item}, list[:min(len(list), most-1)]...)
}

// tell makes text fit for a report.
func (h historian) tell(text string) string {
	runes := []rune(h.secrets.Redact(text[:min(len(text), 8*keptRunes)]))
	if len(runes) > keptRunes {
		runes = append(runes[:keptRunes], '…')
	}
	return string(runes)
}

func changePipelines(report *client.Job, alter func(*client.Pipeline)) {
	report.Pipelines = slices.Clone(report.Pipelines)
	for i := range report.Pipelines {
		alter(&report.Pipelines[i])
	}
}

func notePending(report *client.Job) {
	report.State, report.Ended, report.Failure, report.Restorable, report.Waiting = client.Pending, time.Time{}, nil, false, ""
}

func noteStart(report *client.Job, resumed bool) {
	if report.Waiting, report.Started, report.Restored = "", time.Now(), resumed; resumed {
		changePipelines(report, func(p *client.Pipeline) { p.Restored++ })
	}
}

func logStart(log *slog.Logger, resumed bool) {
	if resumed {
		log.Info("job resumed")
	} else {
		log.Info("job started")
	}
}

func addCheckpoint(p *client.Pipeline, c client.Checkpoint) {
	if c.Failure == "" {
		p.Completed++
	} else {
		p.Failed++
	}
	c.Number = p.Completed + p.Failed
	p.History = newest(p.History, c, keptCheckpoints)
}

// Checkpointed implements [engine.Observer].
func (h historian) Checkpointed(c engine.Checkpoint) {
	if errors.Is(c.Err, context.Canceled) {
		return
	}
	told := client.Checkpoint{Kind: client.RoutineCheckpoint, Lane: c.Lane.Index, Began: c.Began, Ended: c.Ended, Rows: c.Rows, Bytes: c.Bytes}
	if c.Last {
		told.Kind = client.LastCheckpoint
	}
	if c.Err != nil {
		told.Failure = h.tell(c.Err.Error())
	}
	h.amend(func(report *client.Job) {
		report.Pipelines = append(slices.Clone(report.Pipelines), make([]client.Pipeline, max(0, c.Lane.Source+1-len(report.Pipelines)))...)
		addCheckpoint(&report.Pipelines[c.Lane.Source], told)
	})
}

func noteSavepoint(report *client.Job, began time.Time, place string, failure *client.Problem) {
	report.Savepoint = &client.Savepoint{At: time.Now(), Place: place, Failure: failure}
	told := client.Checkpoint{Kind: client.SavepointCheckpoint, Began: began, Ended: report.Savepoint.At}
	if failure != nil {
		told.Failure = failure.Message
	}
	changePipelines(report, func(p *client.Pipeline) { addCheckpoint(p, told) })
}

// SetAside implements [engine.Observer].
func (h historian) SetAside(d job.DeadLetter) {
	row := client.BadRow{
		At: d.At, Vertex: d.Plugin.String(), Table: d.Row.Table.ID.String(), Where: h.tell(d.Row.Where),
		Column: d.Row.Column, Code: d.Code, Reason: h.tell(d.Reason), Row: h.tell(d.Row.Row),
	}
	h.amend(func(report *client.Job) { report.BadRows = newest(report.BadRows, row, keptBadRows) })
}

// warnings is a log handler that puts a job's warnings in its report.
type warnings struct{ historian }

func (w warnings) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler               { return w }
func (w warnings) WithGroup(string) slog.Handler                    { return w }

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	h := w.historian
	p := client.Problem{Message: h.tell(r.Message), Warning: true, At: r.Time}
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "fix" {
			p.Fix = h.tell(a.Value.String())
		} else if code := diag.Lookup(a.Value.String()); a.Key == "code" && code != nil {
			p.Code, p.Meaning, p.Remedy = code.ID, code.Meaning, code.Remedy
		}
		return true
	})
	h.amend(func(report *client.Job) { addWarning(report, p) })
	return nil
}

func addWarning(report *client.Job, p client.Problem) {
	others := slices.DeleteFunc(slices.Clone(report.Warnings), func(other client.Problem) bool { return other.Message == p.Message })
	report.Warnings = newest(others, p, keptWarnings)
}

// addHistory adds to a report what a historian has written since into an empty one.
func addHistory(report *client.Job, later client.Job) {
	report.Pipelines = append(slices.Clone(report.Pipelines), make([]client.Pipeline, max(0, len(later.Pipelines)-len(report.Pipelines)))...)
	for i, more := range later.Pipelines {
		p := &report.Pipelines[i]
		for _, c := range slices.Backward(more.History) {
			c.Number += p.Completed + p.Failed
			p.History = newest(p.History, c, keptCheckpoints)
		}
		p.Completed, p.Failed = p.Completed+more.Completed, p.Failed+more.Failed
	}
	for _, p := range slices.Backward(later.Warnings) {
		addWarning(report, p)
	}
	for _, row := range slices.Backward(later.BadRows) {
		report.BadRows = newest(report.BadRows, row, keptBadRows)
	}
}

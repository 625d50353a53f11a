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

// newest returns a new list with item first. Reports that were handed out share the old one.
func newest[T any](list []T, item T, most int) []T {
	return append([]T{item}, list[:min(len(list), most-1)]...)
}

// tell makes text fit for a report.
func (e *entry) tell(text string) string {
	runes := []rune(e.secrets.Redact(text[:min(len(text), 8*keptRunes)]))
	if len(runes) > keptRunes {
		runes = append(runes[:keptRunes], '…')
	}
	return string(runes)
}

// changePipelines alters a copy of each. The caller holds mu.
func (e *entry) changePipelines(alter func(*client.Pipeline)) {
	e.report.Pipelines = slices.Clone(e.report.Pipelines)
	for i := range e.report.Pipelines {
		alter(&e.report.Pipelines[i])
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
func (e *entry) Checkpointed(c engine.Checkpoint) {
	if errors.Is(c.Err, context.Canceled) {
		return
	}
	told := client.Checkpoint{Kind: client.Routine, Lane: c.Lane.Index, Began: c.Began, Ended: c.Ended, Rows: c.Rows, Bytes: c.Bytes}
	if c.Last {
		told.Kind = client.Last
	}
	if c.Err != nil {
		told.Failure = e.tell(c.Err.Error())
	}
	e.change(func() {
		e.report.Pipelines = slices.Clone(e.report.Pipelines)
		addCheckpoint(&e.report.Pipelines[c.Lane.Source], told)
	})
}

func (e *entry) noteSavepoint(began time.Time, place string, err error) {
	savepoint := &client.Savepoint{At: time.Now(), Place: place}
	told := client.Checkpoint{Kind: client.ToSavepoint, Began: began, Ended: savepoint.At}
	if err != nil {
		savepoint.Failure = new(Describe(err, e.secrets))
		told.Failure = savepoint.Failure.Message
	}
	e.change(func() {
		e.report.Savepoint = savepoint
		e.changePipelines(func(p *client.Pipeline) { addCheckpoint(p, told) })
	})
}

// SetAside implements [engine.Observer].
func (e *entry) SetAside(d job.DeadLetter) {
	row := client.BadRow{
		At: d.At, Vertex: d.Plugin.String(), Table: d.Row.Table.ID.String(), Where: e.tell(d.Row.Where),
		Column: d.Row.Column, Code: d.Code, Reason: e.tell(d.Reason), Row: e.tell(d.Row.Row),
	}
	e.change(func() { e.report.BadRows = newest(e.report.BadRows, row, keptBadRows) })
}

// warnings is a log handler that puts a job's warnings in its report.
type warnings struct{ entry *entry }

func (w warnings) Enabled(_ context.Context, level slog.Level) bool { return level == slog.LevelWarn }
func (w warnings) WithAttrs([]slog.Attr) slog.Handler               { return w }
func (w warnings) WithGroup(string) slog.Handler                    { return w }

func (w warnings) Handle(_ context.Context, r slog.Record) error {
	e := w.entry
	p := client.Problem{Message: e.tell(r.Message), Warning: true, At: r.Time}
	r.Attrs(func(a slog.Attr) bool {
		if a.Key == "fix" {
			p.Fix = e.tell(a.Value.String())
		} else if code := diag.Lookup(a.Value.String()); a.Key == "code" && code != nil {
			p.Code, p.Meaning, p.Remedy = code.ID, code.Meaning, code.Remedy
		}
		return true
	})
	e.change(func() {
		others := slices.DeleteFunc(slices.Clone(e.report.Warnings), func(other client.Problem) bool { return other.Message == p.Message })
		e.report.Warnings = newest(others, p, keptWarnings)
	})
	return nil
}

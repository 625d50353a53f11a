package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
)

// Sample is the first rows of one table as a sink would get them.
type Sample struct {
	Sink    *job.Sink
	Table   *table.Table
	Batches []*table.Batch
	rows    int
}

var errEnough = errors.New("the preview has its rows")

// Preview reads each source until every table that it gives a sink has limit
// rows, it ends, or wait has passed, if that is not 0. It opens no sink and no
// ledger, and acknowledges nothing upstream. With an error come the rows before it.
func Preview(ctx context.Context, plan *job.Plan, limit int, wait time.Duration, log *slog.Logger) ([]*Sample, error) {
	var samples []*Sample
	for _, sink := range plan.Sinks {
		if sink.DeadLetter {
			continue
		}
		for _, t := range sink.Tables {
			samples = append(samples, &Sample{Sink: sink, Table: t})
		}
	}
	for _, source := range plan.Sources {
		p := &preview{source: source, limit: limit, log: log, tolerant: plan.DeadLetter != nil}
		p.samples = slices.DeleteFunc(slices.Clone(samples), func(s *Sample) bool { return !slices.Contains(source.Sinks, s.Sink) })
		if err := p.run(ctx, wait); err != nil {
			return samples, blame(source.Vertex, err)
		}
	}
	return samples, nil
}

// preview samples one source.
type preview struct {
	source   *job.Source
	samples  []*Sample
	fed      []*Sample // those that the current split has reached
	limit    int
	tolerant bool // of bad rows
	log      *slog.Logger
}

func (p *preview) run(ctx context.Context, wait time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if wait > 0 {
		defer time.AfterFunc(wait, func() { cancel(errEnough) }).Stop()
	}
	route := newRoute(p.source.Out, p.deliver, func(at job.Vertex, row connector.BadRow) error { return p.reject(row) })
	env := connector.ReaderEnv{BatchRows: p.limit, BatchBytes: table.BatchSize, Log: p.log, Report: func(connector.Report) {}}
	env.Downstream.SetsAside = p.tolerant
	err := eachSplit(ctx, p.source.Sample(), env, func(read func(connector.Send) error) error {
		p.fed = nil
		if err := read(func(c connector.Chunk) error { return p.take(route, c) }); err != nil && !errors.Is(err, errEnough) {
			return err
		}
		if p.full(p.samples) {
			return errEnough
		}
		return nil
	})
	if errors.Is(err, errEnough) || errors.Is(context.Cause(ctx), errEnough) {
		return nil
	}
	return err
}

func (p *preview) take(route route, c connector.Chunk) error {
	for _, e := range c.Events {
		if err := route(e); err != nil {
			return err
		}
	}
	if len(p.fed) > 0 && p.full(p.fed) {
		return errEnough
	}
	for _, row := range c.Bad {
		if err := p.reject(row); err != nil {
			return err
		}
	}
	return nil
}

func (p *preview) reject(row connector.BadRow) error {
	problem := describeBadRow(row)
	if !p.tolerant {
		return problem
	}
	problem.Warning = true
	diag.Log(p.log, problem)
	return nil
}

func (p *preview) deliver(sink *job.Sink, e table.Event) error {
	b, ok := e.(*table.Batch)
	for _, s := range p.samples {
		if ok && s.Sink == sink && s.Table.ID == b.Table.ID {
			if n := min(b.Rows, p.limit-s.rows); n > 0 {
				s.Batches, s.rows = append(s.Batches, b.Slice(0, n)), s.rows+n
			}
			if !slices.Contains(p.fed, s) {
				p.fed = append(p.fed, s)
			}
		}
	}
	return nil
}

func (p *preview) full(samples []*Sample) bool {
	return !slices.ContainsFunc(samples, func(s *Sample) bool { return s.rows < p.limit })
}

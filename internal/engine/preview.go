package engine

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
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
		for _, t := range sink.Tables {
			samples = append(samples, &Sample{Sink: sink, Table: t})
		}
	}
	for _, source := range plan.Sources {
		p := &preview{source: source, limit: limit, log: log, splits: make(chan connector.Split)}
		for _, s := range samples {
			if slices.Contains(source.Sinks, s.Sink) {
				p.samples = append(p.samples, s)
			}
		}
		if err := p.run(ctx, wait); err != nil {
			return samples, err
		}
	}
	return samples, nil
}

// preview runs one source. It is that source's [connector.Pool].
type preview struct {
	source  *job.Source
	samples []*Sample
	limit   int
	log     *slog.Logger
	splits  chan connector.Split
}

func (p *preview) run(ctx context.Context, wait time.Duration) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	if wait > 0 {
		defer time.AfterFunc(wait, func() { cancel(errEnough) }).Stop()
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(p.splits)
		if err := guard(func() error { return p.source.Impl.Enumerate(ctx, p) }); !errors.Is(err, errEnough) {
			return blame(p.source.Vertex, err)
		}
		return nil
	})
	group.Go(func() error { return guard(func() error { return p.read(ctx) }) })
	if err := group.Wait(); err != nil && !errors.Is(context.Cause(ctx), errEnough) {
		return err
	}
	return nil
}

func (p *preview) read(ctx context.Context) error {
	reader, err := p.source.Impl.Open(ctx, connector.ReaderEnv{BatchRows: p.limit, BatchBytes: table.BatchSize, Log: p.log})
	if err != nil {
		return blame(p.source.Vertex, err)
	}
	defer reader.Close() //nolint:errcheck // nothing depends on it
	var fed []*Sample    // those that the current split has reached
	route := newRoute(p.source.Out, func(sink *job.Sink, e table.Event) error {
		b, ok := e.(*table.Batch)
		for _, s := range p.samples {
			if ok && s.Sink == sink && s.Table.ID == b.Table.ID {
				if n := min(b.Rows, p.limit-s.rows); n > 0 {
					s.Batches, s.rows = append(s.Batches, b.Slice(0, n)), s.rows+n
				}
				if !slices.Contains(fed, s) {
					fed = append(fed, s)
				}
			}
		}
		return nil
	})
	for split := range p.splits {
		fed = fed[:0]
		err := reader.Read(ctx, split, func(c connector.Chunk) error {
			for _, e := range c.Events {
				if err := route(e); err != nil {
					return err
				}
			}
			if len(fed) > 0 && p.full(fed) {
				return errEnough
			}
			return ctx.Err()
		})
		if err != nil && !errors.Is(err, errEnough) {
			return blame(p.source.Vertex, err)
		}
		if p.full(p.samples) {
			return errEnough
		}
	}
	return nil
}

func (p *preview) full(samples []*Sample) bool {
	return !slices.ContainsFunc(samples, func(s *Sample) bool { return s.rows < p.limit })
}

func (p *preview) State() []byte { return nil }

func (p *preview) Previous() []byte { return nil }

func (p *preview) Add(ctx context.Context, _ []byte, splits ...connector.Split) error {
	for _, split := range splits {
		select {
		case p.splits <- split:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// Drain ends the enumeration: nothing settles in a preview, so nothing that
// waits for that may start.
func (p *preview) Drain(context.Context) ([]connector.Split, error) { return nil, errEnough }

package engine

import (
	"context"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// pollInterval is how often a waiter looks for what another process wrote.
const pollInterval = time.Second

// enumerate runs one attempt of a source's enumerator.
func (j *Job) enumerate(ctx context.Context, run ledger.Run, source *job.Source, a *attempt) error {
	entry, err := run.RegisterEnumerator(ctx, source.Index, a.number)
	if err != nil {
		return err
	}
	if err := source.Impl.Enumerate(ctx, &pool{engine: j.engine, entry: entry, attempt: a}); err != nil {
		return blame(source.Vertex, err)
	}
	// A cancelled enumerator may return nil with splits left; step refuses to seal then.
	return j.engine.step(ctx, Point{Step: Seal}, func() error { return entry.Seal(ctx) })
}

// pool implements [connector.Pool] on the ledger.
type pool struct {
	engine  *Engine
	entry   *ledger.Enumerator
	attempt *attempt
}

func (p *pool) State() []byte { return p.entry.State }

func (p *pool) Previous() []byte { return p.entry.Previous }

func (p *pool) Add(ctx context.Context, state []byte, splits ...connector.Split) error {
	return p.engine.step(ctx, Point{Step: AddSplits}, func() error {
		added, err := p.entry.Add(ctx, state, splits)
		if added > 0 {
			p.attempt.progressed.Store(true)
		}
		return err
	})
}

func (p *pool) Drain(ctx context.Context) ([]connector.Split, error) {
	for {
		changed := p.engine.Ledger.Changed()
		splits, drained, err := p.entry.Drained(ctx)
		if err != nil || drained {
			return splits, err
		}
		await(ctx, changed)
	}
}

// await waits until the ledger may have changed, or ctx ends.
func await(ctx context.Context, changed <-chan struct{}) {
	select {
	case <-changed:
	case <-time.After(pollInterval):
	case <-ctx.Done():
	}
}

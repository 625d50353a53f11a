package engine

import (
	"context"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/retry"
)

// polling paces a waiter that looks for what another process wrote.
var polling = retry.Policy{First: 50 * time.Millisecond, Longest: time.Second}

// enumerate runs one attempt of a source's enumerator.
func (j *Job) enumerate(ctx context.Context, run ledger.Run, source *job.Source, a *attempt) error {
	entry, err := run.RegisterEnumerator(ctx, source.Index, a.number)
	if err != nil {
		return err
	}
	atEnd := j.plan.SettlesAtEnd(source)
	if entry.Sealed && !atEnd {
		return nil // only the news of that was lost, and the lanes rely on the pool as it is
	}
	if err := source.Impl.Enumerate(ctx, &pool{engine: j.engine, entry: entry, attempt: a, settlesAtEnd: atEnd}); err != nil {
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
	// settlesAtEnd is set if the lanes checkpoint only once no more splits can come,
	// so that Drain has to seal the pool.
	settlesAtEnd, sealed bool
}

func (p *pool) State() []byte { return p.entry.State }

func (p *pool) Previous() []byte { return p.entry.Previous }

func (p *pool) Generation() int64 { return p.entry.Generation() }

func (p *pool) Find(ctx context.Context, id string) (*connector.Split, error) {
	return p.entry.Find(ctx, id)
}

func (p *pool) IDs(ctx context.Context) ([]string, error) { return p.entry.IDs(ctx) }

func (p *pool) Remove(ctx context.Context, ids ...string) error { return p.entry.Remove(ctx, ids) }

func (p *pool) Amend(ctx context.Context, state []byte, split connector.Split) error {
	return p.engine.step(ctx, Point{Step: AddSplits}, func() error { return p.entry.Amend(ctx, state, split) })
}

func (p *pool) Add(ctx context.Context, state []byte, splits ...connector.Split) error {
	if p.sealed && len(splits) > 0 {
		return diag.NotSupported.Errorf("it reads in stages, and a sink that writes one file takes no checkpoint between them").
			Fix("turn single_file_mode off")
	}
	return p.engine.step(ctx, Point{Step: AddSplits}, func() error {
		added, err := p.entry.Add(ctx, state, splits)
		if added > 0 {
			p.attempt.progressed.Store(true)
		}
		return err
	})
}

func (p *pool) Drain(ctx context.Context) ([]connector.Split, error) {
	if p.settlesAtEnd {
		if err := p.engine.step(ctx, Point{Step: Seal}, func() error { return p.entry.Seal(ctx) }); err != nil {
			return nil, err
		}
		p.sealed = true
	}
	for looks := 1; ; looks++ {
		changed := p.engine.Ledger.Changed()
		splits, drained, err := p.entry.Drained(ctx)
		if err != nil || drained {
			return splits, err
		}
		await(ctx, changed, looks)
	}
}

// await waits until the ledger may have changed, or ctx ends. The more
// looks have been in vain, the longer it waits.
func await(ctx context.Context, changed <-chan struct{}, looks int) {
	select {
	case <-changed:
	case <-time.After(polling.Wait(looks)):
	case <-ctx.Done():
	}
}

package engine

import (
	"context"
	"log/slog"
	"math"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
)

// ReadAll reads a bounded source to its end, with no ledger and without
// acknowledging anything. One goroutine calls deliver and bad.
func ReadAll(ctx context.Context, source connector.Source, log *slog.Logger, deliver func(*table.Batch) error, bad func(connector.BadRow) error) error {
	env := connector.ReaderEnv{BatchRows: math.MaxUint16, BatchBytes: table.BatchSize, Log: log, Report: func(connector.Report) {}}
	return eachSplit(ctx, source, env, func(read func(connector.Send) error) error {
		return read(func(c connector.Chunk) error {
			for _, e := range c.Events {
				if b, ok := e.(*table.Batch); ok && b.Rows > 0 {
					if err := deliver(b); err != nil {
						return err
					}
				}
			}
			for _, row := range c.Bad {
				if err := bad(row); err != nil {
					return err
				}
			}
			return ctx.Err()
		})
	})
}

// Scan is [ReadAll] through a source's transforms: deliver gets what each sink would.
func Scan(ctx context.Context, source *job.Source, log *slog.Logger, deliver func(*job.Sink, *table.Batch) error, bad func(connector.BadRow) error) error {
	route := newRoute(source.Out, func(sink *job.Sink, e table.Event) error { return deliver(sink, e.(*table.Batch)) },
		func(_ job.Vertex, row connector.BadRow) error { return bad(row) })
	return blame(source.Vertex, ReadAll(ctx, source.Sample(), log, func(b *table.Batch) error { return route(b) }, bad))
}

// eachSplit runs a source's enumerator, and calls visit for each split in turn
// with the means to read it.
func eachSplit(ctx context.Context, source connector.Source, env connector.ReaderEnv, visit func(read func(connector.Send) error) error) error {
	pool := &handPool{splits: make(chan *connector.Split), staged: source.Traits().Staged, known: map[string]*connector.Split{}}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		defer close(pool.splits)
		if err := diag.Guard(func() error { return source.Enumerate(ctx, pool) }); err != nil {
			return err
		}
		return pool.release(ctx)
	})
	group.Go(func() error {
		return diag.Guard(func() error {
			reader, err := source.Open(ctx, env)
			if err != nil {
				return err
			}
			defer reader.Close() //nolint:errcheck // nothing depends on it
			for split := range pool.splits {
				if split == nil {
					continue
				}
				read := func(send connector.Send) error {
					return reader.Read(ctx, *split, func(c connector.Chunk) error {
						if len(c.Position) > 0 {
							split.Position = c.Position
						}
						return send(c)
					})
				}
				if err := visit(read); err != nil {
					return err
				}
			}
			return nil
		})
	})
	return group.Wait()
}

// handPool is a [connector.Pool] that hands each split straight to one reader.
type handPool struct {
	splits chan *connector.Split // the reader takes a nil only once it is idle
	staged bool
	known  map[string]*connector.Split
	added  []*connector.Split
	state  []byte
}

func (p *handPool) State() []byte     { return p.state }
func (p *handPool) Previous() []byte  { return nil }
func (p *handPool) Generation() int64 { return 0 }

func (p *handPool) Add(ctx context.Context, state []byte, splits ...connector.Split) error {
	p.state = state
	for _, split := range splits {
		if p.known[split.ID] != nil {
			continue
		}
		p.known[split.ID], p.added = &split, append(p.added, &split)
		if p.withholds(&split) {
			continue
		}
		if err := p.hand(ctx, &split); err != nil {
			return err
		}
	}
	return nil
}

func (p *handPool) withholds(split *connector.Split) bool { return p.staged && split.Unbounded }

func (p *handPool) Drain(ctx context.Context) (bounded []connector.Split, err error) {
	if err := p.hand(ctx, nil); err != nil {
		return nil, err
	}
	for _, split := range p.added {
		if !split.Unbounded {
			bounded = append(bounded, *split)
		}
	}
	return bounded, nil
}

func (p *handPool) Find(_ context.Context, id string) (*connector.Split, error) {
	return p.known[id], nil
}

func (p *handPool) IDs(context.Context) (ids []string, _ error) {
	for _, split := range p.added {
		ids = append(ids, split.ID)
	}
	return ids, nil
}

func (p *handPool) Remove(_ context.Context, ids ...string) error {
	for _, id := range ids {
		delete(p.known, id)
	}
	p.added = slices.DeleteFunc(p.added, func(split *connector.Split) bool { return p.known[split.ID] == nil })
	return nil
}

func (p *handPool) Amend(_ context.Context, state []byte, split connector.Split) error {
	p.state, *p.known[split.ID] = state, split
	return nil
}

// release hands out the splits that waited for the enumerator's end.
func (p *handPool) release(ctx context.Context) error {
	for _, split := range p.added {
		if p.withholds(split) {
			if err := p.hand(ctx, split); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *handPool) hand(ctx context.Context, split *connector.Split) error {
	select {
	case p.splits <- split:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

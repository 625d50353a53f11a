package engine

import (
	"context"
	"math"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
)

// Bounds of the queue between a lane's reader and its writers.
const (
	queueBytes = 4 * table.BatchSize
	queueItems = 256
)

// limitedBatches is how many batches a second a read limit is spread over.
const limitedBatches = 10

type signal uint8

const (
	chunk    signal = iota
	splitEnd        // the split has been read to its end
	starved         // no split is free, though more may come
	feedEnd         // every split has ended, and no more will come
)

// item is what passes from a lane's feed to its writers.
type item struct {
	signal signal
	split  *ledger.Split // as claimed; the feed never changes it
	connector.Chunk
	weight int64
}

// feed is the reading half of a lane: it claims splits and queues their chunks.
type feed struct {
	lane   *lane
	reader connector.Reader
	items  chan item
	room   *semaphore.Weighted
	rows   *rate.Limiter // nil without a limit
	bytes  *rate.Limiter
	reads  sync.WaitGroup
}

func (l *lane) openFeed(ctx context.Context) (*feed, error) {
	f := &feed{lane: l, items: make(chan item, queueItems), room: semaphore.NewWeighted(queueBytes)}
	env := connector.ReaderEnv{
		Lane: l.id.Index, Log: l.job.engine.Log.With("plugin", l.source.String()), Job: l.job.identity, Inbox: l.entry.Inbox(),
		Epoch: l.entry.Epoch, Report: l.gauge.say,
		Downstream: connector.Downstream{
			SetsAside:      l.job.plan.DeadLetter != nil,
			RefusesNUL:     slices.ContainsFunc(l.writers, func(w *writer) bool { return w.sink.Impl.Traits().RefusesNUL }),
			KeepsUnsettled: slices.ContainsFunc(l.writers, func(w *writer) bool { return w.next == "" && !w.sink.DeadLetter }),
		},
	}
	f.rows, env.BatchRows = newLimit(l.job.plan.Env.RowsPerSecond, math.MaxUint16)
	f.bytes, env.BatchBytes = newLimit(l.job.plan.Env.BytesPerSecond, table.BatchSize)
	var err error
	f.reader, err = l.source.Impl.Open(ctx, env)
	return f, blame(l.source.Vertex, err)
}

// newLimit returns a limiter and the batch size that suits it, at most largest.
func newLimit(perSecond, largest int) (*rate.Limiter, int) {
	if perSecond <= 0 {
		return nil, largest
	}
	burst := max(1, perSecond/limitedBatches)
	return rate.NewLimiter(rate.Limit(perSecond), burst), min(burst, largest)
}

// spawn runs work beside the lane. Its error fails the attempt.
func (f *feed) spawn(group *sync.WaitGroup, work func() error) {
	group.Go(func() {
		if err := diag.Guard(work); err != nil {
			f.lane.attempt.fail(err)
		}
	})
}

// run reads the splits that the lane already owns, and then those it can claim.
func (f *feed) run(ctx context.Context) error {
	l := f.lane
	owned, err := l.entry.Owned(ctx)
	if err != nil {
		return err
	}
	for i := range owned {
		if err := f.start(ctx, &owned[i]); err != nil {
			return err
		}
	}
	for looks := 1; ; looks++ {
		changed := l.job.engine.Ledger.Changed()
		var split *ledger.Split
		var more bool
		err := l.step(ctx, Claim, func() (err error) {
			split, more, err = l.entry.Claim(ctx, l.source.Lanes, l.source.Impl.Traits().Staged)
			return err
		})
		switch {
		case err != nil:
		case split != nil:
			looks, err = 0, f.start(ctx, split)
		default:
			if err = f.put(ctx, item{signal: starved}); err == nil && !more {
				f.reads.Wait()
				return f.put(ctx, item{signal: feedEnd})
			}
			await(ctx, changed, looks)
		}
		if err != nil {
			return err
		}
	}
}

func (f *feed) start(ctx context.Context, split *ledger.Split) error {
	if split.Unbounded {
		f.spawn(&f.reads, func() error { return f.read(ctx, split) })
		return nil
	}
	return f.read(ctx, split)
}

func (f *feed) read(ctx context.Context, split *ledger.Split) error {
	err := f.reader.Read(ctx, split.Split, func(c connector.Chunk) error {
		rows, bytes := 0, 0
		for _, e := range c.Events {
			if b, ok := e.(*table.Batch); ok {
				rows, bytes = rows+b.Rows, bytes+b.Size()
			}
		}
		for _, row := range c.Bad {
			rows, bytes = rows+1, bytes+len(row.Row)
		}
		throttle(ctx, f.rows, rows)
		throttle(ctx, f.bytes, bytes)
		return f.put(ctx, item{split: split, Chunk: c, weight: int64(min(bytes, queueBytes))})
	})
	if err != nil {
		return blame(f.lane.source.Vertex, err)
	}
	return f.put(ctx, item{signal: splitEnd, split: split})
}

// throttle waits until the limiter allows n more, or ctx ends.
func throttle(ctx context.Context, limiter *rate.Limiter, n int) {
	for limiter != nil && n > 0 && limiter.WaitN(ctx, min(n, limiter.Burst())) == nil {
		n -= limiter.Burst()
	}
}

// put queues an item. It refuses once ctx has ended, so a read that was cut
// short can never pass for the end of its split.
func (f *feed) put(ctx context.Context, it item) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	g := f.lane.gauge
	if !f.room.TryAcquire(it.weight) {
		g.waiting.Add(1)
		defer g.waiting.Add(-1)
		if f.room.Acquire(ctx, it.weight) != nil {
			return context.Cause(ctx)
		}
	}
	g.queued.Add(it.weight)
	g.queue.Add(1)
	select {
	case f.items <- it:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// release gives back the room of an item that has been written.
func (f *feed) release(it item) {
	f.lane.gauge.queued.Add(-it.weight)
	f.lane.gauge.queue.Add(-1)
	f.room.Release(it.weight)
}

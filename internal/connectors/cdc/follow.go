package cdc

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

const (
	// linger is the longest that a change waits for others to share its batch.
	linger = 50 * time.Millisecond
	// idlePace is how often the position moves while no captured table changes.
	idlePace   = time.Second
	reportPace = 100 * time.Millisecond
)

// follow reads the log, and connects again whenever it must.
func (r *reader) follow(ctx context.Context, log connector.Split, send connector.Send) error {
	r.session.Close() // the snapshot is over
	spec, position, err := decodeLog(log.Spec, log.Position)
	if err != nil {
		return err
	}
	r.settled.Store(new(position.At))
	ctx, stop := context.WithCancelCause(ctx)
	f := r.newFeed(ctx, position, send)
	var ticking sync.WaitGroup
	defer func() {
		stop(nil)
		ticking.Wait()
		f.session.Close()
	}()
	for _, in := range r.inputs {
		if t := spec.Tables[in.name]; t != nil {
			seen, err := newFilter(r.db, t)
			if err != nil {
				return err
			}
			f.capture(in, t.shape, seen)
		}
	}
	f.gauge.at.Store(new(position.At))
	ticking.Go(func() { stop(every(ctx, linger, f.flushLingering)) })
	ticking.Go(func() { stop(every(ctx, reportPace, f.report)) })

	var o outage
	for contested := r.lane.Epoch.Attempt > 1; ; {
		err := r.db.Follow(ctx, Range{From: f.position.At, Until: spec.Until, Lane: r.lane.Lane, Incarnation: r.lane.Job.Incarnation, Epoch: r.lane.Epoch}, f)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			return f.finish()
		}
		// An earlier attempt that wakes may take the log for a moment, before it learns that it is over.
		if contested && diag.From(err, nil).Code == diag.LogInUse {
			contested, err = false, diag.Transient(err)
		}
		if !f.gauge.cut.Load() {
			o = outage{}
		}
		if err := f.interrupt(err); err != nil {
			return err
		}
		if err := r.sitOut(ctx, &o, err); err != nil {
			return err
		}
	}
}

// every does some work now and then again and again, until it fails or ctx ends.
func every(ctx context.Context, period time.Duration, work func() error) error {
	ticker := time.NewTicker(period)
	defer ticker.Stop()
	for {
		if err := diag.Guard(work); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-ticker.C:
		}
	}
}

// gauge is what is reported of a feed. It needs no lock, so the lag goes on rising
// while the feed waits for a slow sink.
type gauge struct {
	at atomic.Pointer[Position]
	// newest is when the last transaction committed, in milliseconds, or 0 once caught up.
	newest atomic.Int64
	cut    atomic.Bool // the connection broke, and nothing has come since
}

func (g *gauge) hear(committed time.Time) {
	g.cut.Store(false)
	g.newest.Store(max(committed.UnixMilli(), 0))
}

func (f *feed) report() error {
	r := connector.Report{Phase: "streaming", Position: f.db.Show(*f.gauge.at.Load())}
	if f.gauge.cut.Load() {
		r.Phase = "reconnecting"
	}
	if newest := f.gauge.newest.Load(); newest != 0 {
		r.Lag = max(time.Since(time.UnixMilli(newest)), 0)
	}
	f.lane.Report(r)
	return nil
}

// Acknowledge implements [connector.Acknowledger].
func (r *reader) Acknowledge(_ context.Context, settled connector.Split) error {
	if !settled.Unbounded {
		return nil
	}
	position, err := storedLogPlace.Decode(settled.Position)
	if err == nil {
		r.settled.Store(&position.At)
	}
	return err
}

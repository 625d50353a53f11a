package cdc

import (
	"context"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
)

const (
	// linger is the longest that a change waits for others to share its batch.
	linger = 50 * time.Millisecond
	// idlePace is how often the position moves while no captured table changes.
	idlePace = time.Second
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
	f.report(streaming)
	ticking.Go(func() { stop(f.tick(ctx)) })

	var o outage
	for {
		err := r.db.Follow(ctx, Range{From: f.position.At, Until: spec.Until, Lane: r.lane.Lane}, f)
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		if err == nil {
			return f.finish()
		}
		if f.heard {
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

// Acknowledge implements [connector.Acknowledger].
func (r *reader) Acknowledge(_ context.Context, settled connector.Split) error {
	if !settled.Unbounded {
		return nil
	}
	position, err := decode[struct {
		At Position `json:"at"`
	}]("position", settled.Position)
	if err == nil {
		r.settled.Store(&position.At)
	}
	return err
}

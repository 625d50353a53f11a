// Package verify compares what a job's sources hold with what its targets hold.
//
// Both sides are read once, at the same time, and each row leaves only its key
// and a hash in a temporary file. Counts and checksums then show which tables
// differ, and which key ranges in them. Only those ranges are sorted, to find
// the keys. Keys are in an order of our own, so no collation matters.
package verify

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/table"
)

// Options say how a job is verified.
type Options struct {
	// Limit is the most keys and ranges that are listed for each table, and the
	// most unreadable rows. All are counted.
	Limit int
	Log   *slog.Logger
}

// comparison is one call of [Run].
type comparison struct {
	Options
	sortMemory int
	targets    []*target
	pairs      []*pair
	sides      [2]*tape
	report     Report
}

// target is a sink that can be read back.
type target struct {
	sink   *job.Sink
	source connector.Source
	// readers has, for each side, what takes the rows of each table.
	readers [2]map[table.ID]*reader
}

// Run reads a job's sources and targets, and changes neither.
func Run(ctx context.Context, plan *job.Plan, opts Options) (*Report, error) {
	return (&comparison{Options: opts, sortMemory: sortMemory}).run(ctx, plan)
}

func (c *comparison) run(ctx context.Context, plan *job.Plan) (_ *Report, err error) {
	if err := c.prepare(ctx, plan); err != nil {
		return nil, err
	}
	for side := range c.sides {
		if c.sides[side], err = newTape(); err != nil {
			return nil, err
		}
		defer c.sides[side].file.remove()
	}
	var unreadable [2]unreadableRows
	group, reading := errgroup.WithContext(ctx)
	group.Go(func() error { return c.readSources(reading, plan, unreadable[sourceSide].note(sourceSide, c.Limit)) })
	group.Go(func() error { return c.readTargets(reading, unreadable[targetSide].note(targetSide, c.Limit)) })
	if err := group.Wait(); err != nil {
		return nil, err
	}
	if err := c.findDifferences(ctx); err != nil {
		return nil, err
	}
	c.finish(unreadable)
	return &c.report, nil
}

// prepare opens the targets and pairs their tables with those of the sources.
func (c *comparison) prepare(ctx context.Context, plan *job.Plan) error {
	for _, source := range plan.Sources {
		if source.Sample().Traits().Unbounded {
			return diag.CannotVerify.Errorf("%s never ends, so there is nothing fixed to compare with", source.Vertex).At(source.Pos).
				Fix("verify a batch job that reads the same tables")
		}
	}
	for _, sink := range plan.Sinks {
		rereader, ok := sink.Impl.(connector.Rereader)
		if sink.DeadLetter {
			continue
		}
		var err error = diag.NotSupported.Errorf("what it wrote cannot be read back")
		if ok {
			err = c.addTarget(ctx, sink, rereader)
		}
		if problem, ok := errors.AsType[*diag.Error](err); ok && problem.Code == diag.NotSupported {
			c.report.Skipped = append(c.report.Skipped, Skipped{Sink: sink.String(), Reason: problem.Message()})
		} else if err != nil {
			return fmt.Errorf("%s: %w", sink.Vertex, err)
		}
	}
	if c.targets == nil {
		first := c.report.Skipped[0]
		return diag.CannotVerify.Errorf("no sink of the job can be verified; of %s, %s", first.Sink, first.Reason).
			Fix("verify a job that writes to files or to a database table")
	}
	return nil
}

func (c *comparison) addTarget(ctx context.Context, sink *job.Sink, rereader connector.Rereader) error {
	source, as, err := rereader.Reread(ctx)
	if err != nil {
		return err
	}
	feeding := map[table.ID][]*table.Table{}
	for _, t := range sink.Tables {
		feeding[as[t.ID]] = append(feeding[as[t.ID]], t)
	}
	t := &target{sink: sink, source: source, readers: [2]map[table.ID]*reader{{}, {}}}
	for _, held := range source.Tables() {
		p := newPair(len(c.pairs), sink.String(), held, feeding[held.ID])
		c.pairs, t.readers[targetSide][held.ID] = append(c.pairs, p), p.newReader(targetSide, held)
		for _, from := range feeding[held.ID] {
			t.readers[sourceSide][from.ID] = p.newReader(sourceSide, from)
		}
	}
	c.targets = append(c.targets, t)
	return nil
}

func (c *comparison) readSources(ctx context.Context, plan *job.Plan, bad func(connector.BadRow) error) error {
	targets := map[*job.Sink]*target{}
	for _, t := range c.targets {
		targets[t.sink] = t
	}
	for _, source := range plan.Sources {
		if !slices.ContainsFunc(source.Sinks, func(sink *job.Sink) bool { return targets[sink] != nil }) {
			continue
		}
		err := engine.Scan(ctx, source, c.Log, func(sink *job.Sink, b *table.Batch) error {
			if t := targets[sink]; t != nil {
				return c.take(t, sourceSide, b)
			}
			return nil
		}, bad)
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *comparison) readTargets(ctx context.Context, bad func(connector.BadRow) error) error {
	for _, t := range c.targets {
		if err := engine.ReadAll(ctx, t.source, c.Log, func(b *table.Batch) error { return c.take(t, targetSide, b) }, bad); err != nil {
			return fmt.Errorf("%s: %w", t.sink.Vertex, err)
		}
	}
	return nil
}

func (c *comparison) take(t *target, side side, b *table.Batch) error {
	r := t.readers[side][b.Table.ID]
	if r == nil {
		return diag.PluginFailed.Errorf("%s does not say where it holds the table %q", t.sink.Vertex, b.Table.ID)
	}
	return r.read(b, c.sides[side])
}

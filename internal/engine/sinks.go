package engine

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
)

// eachSink does something, with retries, for each sink that implements T.
func eachSink[T any](ctx context.Context, j *Job, do func(context.Context, *job.Sink, T) error) error {
	for _, sink := range j.plan.Sinks {
		if impl, ok := sink.Impl.(T); ok {
			if err := j.supervise(ctx, sink.String(), func(ctx context.Context, _ *attempt) error { return do(ctx, sink, impl) }); err != nil {
				return err
			}
		}
	}
	return nil
}

// initialize runs the save modes for the tables that have not had them yet.
func (j *Job) initialize(ctx context.Context) error {
	if j.plan.Amends {
		return nil
	}
	run := j.run
	// No sink clears its target before another has had the chance to refuse the job.
	if len(j.plan.Sinks) > 1 && !j.Resumed {
		err := eachSink(ctx, j, func(ctx context.Context, sink *job.Sink, impl connector.Prober) error {
			return blame(sink.Vertex, impl.Probe(ctx))
		})
		if err != nil {
			return err
		}
	}
	return eachSink(ctx, j, func(ctx context.Context, sink *job.Sink, impl connector.Initializer) error {
		done, err := run.Initialized(ctx, sink.Index)
		if err != nil {
			return err
		}
		slices.Sort(done)
		var fresh []*table.Table
		var ids []string
		for _, t := range sink.Tables {
			if _, found := slices.BinarySearch(done, t.ID.String()); !found {
				fresh, ids = append(fresh, t), append(ids, t.ID.String())
			}
		}
		if len(fresh) == 0 {
			return nil
		}
		unlock, err := j.lockSaveModes(ctx, run)
		if err != nil {
			return err
		}
		defer unlock()
		if err := j.engine.step(ctx, Point{Step: Initialize}, func() error { return impl.Initialize(ctx, j.identity, fresh) }); err != nil {
			return blame(sink.Vertex, err)
		}
		return run.NoteInitialized(ctx, sink.Index, ids)
	})
}

// lockSaveModes keeps a job from starting while an earlier attempt is still in its save
// modes, which no sink can fence: frozen there, it would wake and clear the target again.
func (j *Job) lockSaveModes(ctx context.Context, run ledger.Run) (unlock func(), err error) {
	if !j.spread {
		return func() {}, nil // it has had the lock all along
	}
	for told := false; ; told = true {
		unlock, err = j.engine.Ledger.Lock(ctx, j.ID)
		if err == nil {
			if err = run.Check(ctx); err != nil {
				unlock()
			}
		}
		if err == nil || diag.From(err, nil).Code != diag.JobRunning {
			return unlock, err
		}
		if !told {
			diag.Log(j.engine.Log, diag.JobRunning.Warnf("the job waits for a worker that fell silent in its save modes").Fix("wake that worker, or end it"))
		}
	}
}

// conclude does what is left when all lanes have ended: the sinks judge the
// totals, the committer publishes what was held, and the sinks finish.
func (j *Job) conclude(ctx context.Context) error {
	run := j.run
	if j.phase == ledger.Moving {
		if err := j.checkBadRows(ctx); err != nil {
			return err
		}
		if err := eachSink(ctx, j, j.verify); err != nil {
			return err
		}
		err := j.engine.step(ctx, Point{Step: Drain}, func() error {
			err := j.note(ctx, func(context.Context) error { return run.Drain(ctx) })
			if err == nil {
				j.phase = ledger.Drained
			}
			return err
		})
		if err != nil {
			return err
		}
	}
	err := eachSink(ctx, j, func(ctx context.Context, sink *job.Sink, _ connector.Sink) error {
		tokens, err := run.Held(ctx, sink.Index)
		if err != nil || len(tokens) == 0 {
			return err
		}
		if err := j.engine.step(ctx, Point{Step: PublishHeld}, func() error { return j.publish(ctx, sink, tokens) }); err != nil {
			return err
		}
		return run.NotePublished(ctx, sink.Index)
	})
	if err != nil {
		return err
	}
	if err := j.finish(ctx, true); err != nil {
		return err
	}
	return j.tellSources(ctx, run)
}

// tellSources lets upstreams know how far the job has read, now that all of it is visible.
func (j *Job) tellSources(ctx context.Context, run ledger.Run) error {
	for _, source := range j.plan.Sources {
		impl, ok := source.Impl.(connector.Concluder)
		if !ok {
			continue
		}
		err := j.supervise(ctx, source.String(), func(ctx context.Context, _ *attempt) error {
			splits, _, err := run.BoundedSplits(ctx, source.Index)
			if err != nil {
				return err
			}
			return blame(source.Vertex, impl.Conclude(ctx, splits))
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (j *Job) verify(ctx context.Context, sink *job.Sink, impl connector.Verifier) error {
	counts, err := j.engine.Ledger.Counts(ctx, j.ID)
	if err != nil || j.plan.Amends {
		return err
	}
	rows := map[string]int64{}
	for _, c := range counts {
		if (c.Side == ledger.Written || c.Side == ledger.Staged) && c.Vertex == sink.Index {
			rows[c.Table] += c.Rows
		}
	}
	return blame(sink.Vertex, impl.Verify(ctx, rows))
}

func (j *Job) publish(ctx context.Context, sink *job.Sink, tokens []connector.Token) error {
	publisher, ok := sink.Impl.(connector.Publisher)
	if !ok {
		return changedKind(sink)
	}
	return blame(sink.Vertex, publisher.Publish(ctx, j.identity, tokens))
}

func (j *Job) finish(ctx context.Context, complete bool) error {
	run := j.run
	return eachSink(ctx, j, func(ctx context.Context, sink *job.Sink, impl connector.Finisher) error {
		err := j.engine.step(ctx, Point{Step: Finish}, func() error { return impl.Finish(ctx, j.identity, complete) })
		if err == nil && complete && sink.Impl.Traits().AtEnd {
			return run.NotePublished(ctx, sink.Index)
		}
		return blame(sink.Vertex, err)
	})
}

func changedKind(sink *job.Sink) error {
	return diag.JobChanged.Errorf("%s has work from before that its present options cannot commit", sink).
		Fix("resume with its options as they were")
}

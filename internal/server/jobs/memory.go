package jobs

import (
	"context"
	"runtime"
	"runtime/metrics"
	"slices"
	"time"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/retry"
)

// A server and a worker each stop the job that holds the most rows once the heap is over their
// limit. Go cannot say whose memory is whose, so of equals they take the one that began last.

const memoryInterval = 100 * time.Millisecond

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64())
}

// overLimit returns the error for the job to be stopped, or nil if none need be.
func overLimit(process string, limit int64) *diag.Error {
	if liveHeap() <= limit {
		return nil
	}
	runtime.GC() // the figure is as old as the last collection
	held := liveHeap()
	if held <= limit {
		return nil
	}
	return diag.OutOfMemory.Errorf("%s held %d MiB, over its limit of %d MiB, and this job held the most", process, held>>20, limit>>20).
		Fix("lower its parallelism or raise the limit, and restore it")
}

// awaitRelief gives a stopped job's goroutines and pools a moment to let go of its memory,
// which would otherwise be held against the next job.
func awaitRelief(ctx context.Context, limit int64) {
	const looks, pause = 20, 250 * time.Millisecond
	for range looks {
		if overLimit("", limit) == nil || retry.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// hunger ranks running jobs.
type hunger struct {
	bytes int64
	since time.Time
}

// exceeds goes by whole MiB. A job that is still building its first batch shows no bytes, and
// one with a few small rows must not be stopped in its place.
func (h hunger) exceeds(other hunger) bool {
	mine, others := h.bytes>>20, other.bytes>>20
	return mine > others || mine == others && h.since.After(other.since)
}

func (m *local) relieve() {
	problem := overLimit("the server", m.opts.MemoryLimit)
	if problem == nil {
		return
	}
	var chosen *entry
	var most hunger
	for _, e := range m.entries() {
		e.change(func() {
			if e.running == nil {
				return
			}
			if h := (hunger{e.running.Appetite(), e.report.Started}); chosen == nil || h.exceeds(most) {
				chosen, most = e, h
			}
		})
	}
	if chosen == nil {
		return
	}
	chosen.change(func() {
		if chosen.running != nil {
			chosen.evicted = problem
			chosen.running.Savepoint()
		}
	})
	<-chosen.done // its memory counts until then
	awaitRelief(m.life, m.opts.MemoryLimit)
}

// relieve fails the job. Moving its lanes would only take the trouble to the next worker.
func (w *Worker) relieve(ctx context.Context) {
	problem := overLimit("the worker "+w.self.Name, w.opts.MemoryLimit)
	if problem == nil {
		return
	}
	tasks, held := w.running(), map[*guest]int64{}
	var chosen *guest
	var most hunger
	for _, t := range tasks {
		if j := t.running.Load(); j != nil && t.Generation != 0 {
			held[t.guest] += j.Appetite()
			if h := (hunger{held[t.guest], t.record.report.Started}); chosen == nil || h.exceeds(most) {
				chosen, most = t.guest, h
			}
		}
	}
	tasks = slices.DeleteFunc(tasks, func(t *task) bool { return t.guest != chosen || t.Generation == 0 })
	for _, t := range tasks {
		t.evicted.Store(problem)
		t.stop()
	}
	// Their memory counts until they have ended.
	for slices.ContainsFunc(w.running(), func(t *task) bool { return slices.Contains(tasks, t) }) {
		if retry.Sleep(ctx, memoryInterval) != nil {
			return
		}
	}
	awaitRelief(ctx, w.opts.MemoryLimit)
}

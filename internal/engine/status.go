package engine

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Status is how far a running job has come, unsettled work included.
type Status struct {
	Rows int64 // read, over all runs
	// Done is the share of the input that has been read, or -1 while the size of
	// the input is unknown.
	Done float64
	// Reports holds what the readers that follow something last said, in lane order.
	Reports []connector.Report
}

// Status may be called from any goroutine while the job runs.
func (j *Job) Status(ctx context.Context) (Status, error) {
	counts, err := j.engine.Ledger.Counts(ctx, j.ID)
	if err != nil {
		return Status{}, err
	}
	sources, err := j.engine.Ledger.Progress(ctx, j.ID)
	if err != nil {
		return Status{}, err
	}
	rows, unsettled := j.gauges.sum()
	status := Status{Rows: rows, Reports: j.reports.all()}
	for _, c := range counts {
		if c.Side == ledger.Read {
			status.Rows += c.Rows
		}
	}
	// Sources measure in different units, so each weighs the same.
	known := len(sources) == len(j.plan.Sources)
	for _, s := range sources {
		if known = known && s.Sealed && s.Size > 0 && !j.plan.Sources[s.Source].Impl.Traits().Staged; known {
			status.Done += min(1, float64(s.Done+unsettled[s.Source])/float64(s.Size)) / float64(len(sources))
		}
	}
	if !known {
		status.Done = -1
	}
	return status, nil
}

// gauge shows what one lane has read since its last checkpoint settled.
type gauge struct {
	rows     atomic.Int64
	progress atomic.Int64
}

func (g *gauge) reset() {
	g.rows.Store(0)
	g.progress.Store(0)
}

// gauges holds those of a job's running lanes, each with its source.
type gauges struct {
	mu   sync.Mutex
	open map[*gauge]int
}

func (gs *gauges) watch(source int) *gauge {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	if gs.open == nil {
		gs.open = map[*gauge]int{}
	}
	g := &gauge{}
	gs.open[g] = source
	return g
}

func (gs *gauges) forget(g *gauge) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	delete(gs.open, g)
}

func (gs *gauges) sum() (rows int64, progress map[int]int64) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	progress = map[int]int64{}
	for g, source := range gs.open {
		rows += g.rows.Load()
		progress[source] += g.progress.Load()
	}
	return rows, progress
}

// reports holds the last report of each running lane that has made one.
type reports struct {
	mu   sync.Mutex
	last map[ledger.LaneID]connector.Report
}

func (rs *reports) set(lane ledger.LaneID, r connector.Report) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	if rs.last == nil {
		rs.last = map[ledger.LaneID]connector.Report{}
	}
	rs.last[lane] = r
}

func (rs *reports) forget(lane ledger.LaneID) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	delete(rs.last, lane)
}

func (rs *reports) all() (all []connector.Report) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	byLane := func(a, b ledger.LaneID) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Index, b.Index))
	}
	for _, lane := range slices.SortedFunc(maps.Keys(rs.last), byLane) {
		all = append(all, rs.last[lane])
	}
	return all
}

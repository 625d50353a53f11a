package engine

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// gauge shows other goroutines what one attempt of a lane has done since its last
// checkpoint settled.
type gauge struct {
	progress atomic.Int64
	queued   atomic.Int64 // bytes
	queue    atomic.Int64 // items
	waiting  atomic.Int64 // reads that wait for room in the queue
	largest  atomic.Int64 // the bytes of its largest batch
	current  atomic.Int64 // when it last checkpointed, in Unix nanoseconds
	ended    atomic.Bool  // the attempt is over

	mu     sync.Mutex
	counts map[countKey]*ledger.Count
	report *connector.Report
}

func (g *gauge) add(key countKey, rows, bytes int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.counts[key] == nil {
		g.counts[key] = &ledger.Count{Side: key.side, Vertex: key.vertex, Table: key.table.String()}
	}
	g.counts[key].Rows += rows
	g.counts[key].Bytes += bytes
	g.largest.Store(max(g.largest.Load(), bytes))
}

// open returns the counts in one order, so that lanes lock the ledger's rows alike.
func (g *gauge) open() (counts []ledger.Count) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range g.counts {
		counts = append(counts, *c)
	}
	slices.SortFunc(counts, func(a, b ledger.Count) int {
		return cmp.Or(cmp.Compare(a.Side, b.Side), cmp.Compare(a.Vertex, b.Vertex), cmp.Compare(a.Table, b.Table))
	})
	return counts
}

func (g *gauge) reset() {
	g.mu.Lock()
	defer g.mu.Unlock()
	clear(g.counts)
	g.progress.Store(0)
}

func (g *gauge) say(r connector.Report) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.report = &r
}

func (g *gauge) said() *connector.Report {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.report
}

func (g *gauge) fill() float64 {
	if g.waiting.Load() > 0 {
		return 1
	}
	return min(1, max(float64(g.queued.Load())/queueBytes, float64(g.queue.Load())/queueItems))
}

// gauges holds those of a job's unfinished lanes.
type gauges struct {
	// settling is held shared while counts move from a gauge to the ledger, so that
	// whoever holds it alone sees each row once.
	settling sync.RWMutex

	mu    sync.Mutex
	lanes map[ledger.LaneID]*gauge
}

// renew gives a lane an empty gauge. Its age goes on from that of the one before,
// so that a lane which keeps failing does not look fresh.
func (gs *gauges) renew(lane ledger.LaneID) *gauge {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := newGauge()
	if g.current.Store(time.Now().UnixNano()); gs.lanes[lane] != nil {
		g.current.Store(gs.lanes[lane].current.Load())
	}
	if gs.lanes == nil {
		gs.lanes = map[ledger.LaneID]*gauge{}
	}
	gs.lanes[lane] = g
	return g
}

func newGauge() *gauge { return &gauge{counts: map[countKey]*ledger.Count{}} }

func (gs *gauges) forget(lane ledger.LaneID) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	delete(gs.lanes, lane)
}

// addTo fills in a status, and returns each source's unsettled progress.
func (gs *gauges) addTo(s *Status, plan *job.Plan) (progress map[int]int64) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	progress = map[int]int64{}
	byLane := func(a, b ledger.LaneID) int {
		return cmp.Or(cmp.Compare(a.Source, b.Source), cmp.Compare(a.Index, b.Index))
	}
	for _, lane := range slices.SortedFunc(maps.Keys(gs.lanes), byLane) {
		g := gs.lanes[lane]
		if s.CheckpointAge = max(s.CheckpointAge, time.Since(time.Unix(0, g.current.Load()))); g.ended.Load() {
			continue
		}
		progress[lane.Source] += g.progress.Load()
		s.Open = append(s.Open, g.open()...)
		s.QueuedBytes += g.queued.Load()
		s.QueueFill += g.fill() / float64(len(gs.lanes))
		if report := g.said(); report != nil && report.Phase != "" {
			s.Reports = append(s.Reports, Report{plan.Sources[lane.Source].Vertex, *report})
		}
	}
	return progress
}

func (gs *gauges) appetite() (bytes int64) {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	for _, g := range gs.lanes {
		bytes += g.queued.Load() + g.largest.Load()
	}
	return bytes
}

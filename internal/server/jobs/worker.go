package jobs

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// ledgerPatience is how long a worker keeps its tasks without the ledger. An idle lane would
// not notice, and would hold on to its port or its replication slot.
const ledgerPatience = 5 * time.Second

// WorkerOptions set up a [Worker].
type WorkerOptions struct {
	Ledger  *ledger.Ledger
	Cluster *cluster.Cluster
	// Plugins, Loader, Log and Rows are as in [Options].
	Plugins func(out io.Writer) connector.Registry
	Loader  job.Loader
	Log     func(*diag.Secrets) slog.Handler
	Rows    io.Writer
	// Self gives the name, the host, the version, the tags and the slots.
	Self client.Worker
	// Shared are folders that other machines have mounted at the same paths.
	Shared []string
	// MemoryLimit is the live heap above which a job is stopped, or 0.
	MemoryLimit int64
}

// Worker runs the parts of jobs that a cluster hands it. It implements [cluster.Work].
type Worker struct {
	*planner
	opts WorkerOptions
	log  *slog.Logger
	self pulse // without what changes
	// heard is when the ledger last took its pulse, in Unix nanoseconds, and cutOff is set
	// if it has refused one since.
	heard  atomic.Int64
	cutOff atomic.Bool
	// changed asks for a pulse ahead of time.
	changed chan struct{}

	mu     sync.Mutex
	guests map[guestKey]*guest
	tasks  map[*task]bool
}

// Work runs a worker until ctx ends, and then hands its lanes to the others.
func Work(ctx context.Context, opts WorkerOptions) error {
	w := &Worker{
		planner: newPlanner(opts.Loader, opts.Plugins), opts: opts, log: slog.New(opts.Log(&diag.Secrets{})), self: pulse{Worker: opts.Self},
		changed: make(chan struct{}, 1), guests: map[guestKey]*guest{}, tasks: map[*task]bool{},
	}
	var err error
	if w.self.Shared, err = identifyShared(opts.Shared); err != nil {
		return err
	}
	w.self.Started = time.Now()
	w.heard.Store(time.Now().UnixNano())

	life, end := context.WithCancel(context.WithoutCancel(ctx))
	var routines sync.WaitGroup
	every := func(interval time.Duration, sooner <-chan struct{}, do func(context.Context)) {
		routines.Go(func() {
			for ticks := time.Tick(interval); life.Err() == nil; {
				do(life)
				select {
				case <-ticks:
				case <-sooner:
				case <-life.Done():
				}
			}
		})
	}
	every(pulseInterval, w.changed, func(life context.Context) { w.beat(life, ctx.Err() != nil) })
	every(pulseInterval, nil, w.tendGuests)
	every(pulseInterval, nil, w.letGoIfCutOff)
	if opts.MemoryLimit > 0 {
		every(memoryInterval, nil, w.relieve)
	}
	err = opts.Cluster.Serve(ctx, w, opts.Self.Tags, opts.Self.Slots)

	end()
	leaving := make(chan struct{})
	go func() {
		defer close(leaving)
		routines.Wait()
		_ = opts.Ledger.Board(pulseBoard).Remove(context.WithoutCancel(ctx), w.self.Name) // or it fades in seconds
	}()
	select {
	case <-leaving:
	case <-time.After(pulseInterval):
	}
	return err
}

// Ready implements [cluster.Work].
func (w *Worker) Ready() bool { return !w.cutOff.Load() && w.silence() < ledgerPatience }

func (w *Worker) silence() time.Duration { return time.Since(time.Unix(0, w.heard.Load())) }

func (w *Worker) nudge() {
	select {
	case w.changed <- struct{}{}:
	default:
	}
}

// beat posts the worker's pulse.
func (w *Worker) beat(ctx context.Context, draining bool) {
	p := w.self
	p.Draining, p.Jobs = draining, []client.ID{}
	for _, t := range w.running() {
		if lane, ok := t.placement(); ok {
			p.Lanes, p.Jobs = append(p.Lanes, lane), append(p.Jobs, client.ID(lane.Job))
		}
	}
	slices.Sort(p.Jobs)
	p.Jobs, p.FreeSlots = slices.Compact(p.Jobs), max(0, p.Slots-len(p.Lanes))
	// What the system does not tell is 0.
	if percents, _ := cpu.Percent(0, false); len(percents) > 0 {
		p.CPU = percents[0] / 100
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		p.Memory = memory.UsedPercent / 100
	}
	body, err := json.Marshal(p)
	if err == nil {
		err = w.opts.Ledger.Board(pulseBoard).Post(ctx, p.Name, body)
	}
	if err == nil {
		w.heard.Store(time.Now().UnixNano())
	}
	switch was := w.cutOff.Swap(err != nil); {
	case ctx.Err() != nil:
	case err != nil && !was:
		diag.Log(w.log, warning(err))
	case err == nil && was:
		w.log.Info("the ledger answers again")
	}
}

func (w *Worker) letGoIfCutOff(context.Context) {
	if w.silence() > ledgerPatience {
		for _, t := range w.running() {
			t.cancel(engine.ErrInterrupted)
		}
	}
}

func (w *Worker) running() []*task {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Keys(w.tasks))
}

// Overtaken implements [cluster.Work].
func (w *Worker) Overtaken(ctx context.Context, t *cluster.Task) bool {
	if t.Generation == 0 {
		return false // only parts run for long
	}
	overtaken, _ := w.opts.Ledger.Join(t.Job, t.Generation).Overtaken(ctx, ledger.LaneID(t.Part), t.Attempt) // see ledgerPatience
	return overtaken
}

// Inquire implements [cluster.Work].
func (w *Worker) Inquire(ctx context.Context, name string) error {
	body, err := w.opts.Ledger.Board(inquiryBoard).Read(ctx, name)
	if err != nil || body == nil {
		return err
	}
	var q inquiry
	if err := json.Unmarshal(body, &q); err != nil {
		return err
	}
	found := w.examine(ctx, q, w.opts.Ledger)
	if found.Valid {
		if _, err := w.settleHomes(ctx, found.plan.LocalPaths(), found.Outline.Tags); err != nil {
			found.refuse(err)
		}
	}
	found.dispose(ctx, q.Discard, w.opts.Ledger)
	w.sign(found.Problems)
	body, err = json.Marshal(found)
	return cmp.Or(err, w.opts.Ledger.Board(findingBoard).Post(ctx, name, body))
}

// sign says in each error of planning which worker met it, since another may see other files.
func (w *Worker) sign(problems []client.Problem) {
	for i, p := range problems {
		if !p.Warning && p.Code != diag.PathNotShared.ID {
			problems[i].Message += " (on the worker " + w.self.Name + ")"
		}
	}
}

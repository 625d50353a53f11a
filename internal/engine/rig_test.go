package engine

import (
	"bytes"
	"context"
	"log/slog"
	"sync"
	"testing"
	"testing/synctest"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const testJob = 7

// rig is a world, a real ledger, and a fake clock.
type rig struct {
	*testing.T
	*world
	ledger    *ledger.Ledger
	logs      lockedBuffer
	processes sync.WaitGroup
}

type lockedBuffer struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (b *lockedBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.Write(p)
}

func (b *lockedBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.buf.String()
}

func withRig(t *testing.T, body func(*rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		state, err := ledger.Open(t.Context(), t.TempDir())
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{T: t, world: newWorld(), ledger: state}
		defer func() {
			_ = state.Close()
			if t.Failed() {
				t.Log(r.logs.String())
			}
		}()
		body(r)
		r.processes.Wait()
		for _, fault := range r.faults {
			t.Error(fault)
		}
	})
}

func (r *rig) plan(text string) *job.Plan {
	r.Helper()
	loader := job.Loader{Registry: r.registry(), Secrets: &diag.Secrets{}, Log: slog.New(slog.DiscardHandler)}
	plan, problems := loader.Load(r.Context(), "job.conf", []byte(text))
	if plan == nil {
		r.Fatalf("%v in\n%s", problems.All(), text)
	}
	return plan
}

func (r *rig) engine(hook Hook) *Engine {
	return &Engine{Ledger: r.ledger, Log: slog.New(slog.NewTextHandler(&r.logs, nil)), Hook: hook}
}

// process is a job running in the background.
type process struct {
	*Job
	cancel func()
	result chan Result
}

// admit takes no lock, so that a frozen process can be overtaken as in a cluster.
func (r *rig) admit(text string, hook Hook) *process {
	r.Helper()
	j, err := r.engine(hook).admit(r.Context(), Request{Plan: r.plan(text), ID: testJob, Secrets: &diag.Secrets{}})
	if err != nil {
		r.Fatal(err)
	}
	return &process{Job: j, result: make(chan Result, 1)}
}

func (r *rig) launch(p *process) *process {
	ctx, cancel := context.WithCancel(r.Context())
	p.cancel = cancel
	r.processes.Go(func() { p.result <- p.Run(ctx) })
	return p
}

func (r *rig) start(text string, hook Hook) *process { return r.launch(r.admit(text, hook)) }

// wait returns the result, which must be in the given state.
func (r *rig) wait(p *process, want ledger.State) Result {
	r.Helper()
	result := <-p.result
	if result.State != want {
		r.Fatalf("the job ended as %s (%v), want %s", result.State, result.Err, want)
	}
	if stored, err := r.ledger.Job(r.Context(), testJob); err != nil || stored.State != want {
		r.Fatalf("the ledger says %s (%v), want %s", stored.State, err, want)
	}
	return result
}

func (r *rig) finish(text string) {
	r.Helper()
	r.wait(r.start(text, nil), ledger.Finished)
}

// look returns a target once all goroutines are at rest.
func (r *rig) look(name string) *target {
	synctest.Wait()
	return r.target(name)
}

// change alters a target while the job runs.
func (r *rig) change(name string, alter func(*target)) {
	t := r.target(name)
	r.mu.Lock()
	defer r.mu.Unlock()
	alter(t)
}

// requireRows checks that a target holds the given splits and nothing else, each
// row once unless repeats are allowed.
func (r *rig) requireRows(name string, splits, rows int64, repeats bool) {
	r.Helper()
	t := r.look(name)
	for split := range splits {
		for n := split * splitSpan; n < split*splitSpan+rows; n++ {
			if t.rows[n] == 0 || t.rows[n] > 1 && !repeats {
				r.Fatalf("%s has row %d %d times", name, n, t.rows[n])
			}
		}
	}
	if len(t.rows) != int(splits*rows) {
		r.Fatalf("%s has %d rows, want %d", name, len(t.rows), splits*rows)
	}
}

func total(counts []ledger.Count, side ledger.Side) (rows int64) {
	for _, c := range counts {
		if c.Side == side {
			rows += c.Rows
		}
	}
	return rows
}

func codeOf(err error) *diag.Code { return diag.From(err, nil).Code }

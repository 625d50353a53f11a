package connectortest

import (
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/table"
)

// bench is a fixture with a ledger, between a source and a sink in memory.
type bench struct {
	*testing.T
	Fixture
	data      *table.Batch
	collected *collector
	ledger    *ledger.Ledger
	log       *slog.Logger
}

func (s *suite) newBench(t *testing.T) *bench {
	b := &bench{T: t, Fixture: s.New(t, s.data.Table), data: s.data, collected: &collector{spell: s.spell}, log: slog.New(slog.NewTextHandler(t.Output(), nil))}
	b.Registry.Sources = append(slices.Clone(b.Registry.Sources), memorySource(s.data))
	b.Registry.Sinks = append(slices.Clone(b.Registry.Sinks), b.collected.plugin())
	var err error
	if b.ledger, err = ledger.Open(t.Context(), t.TempDir()); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = b.ledger.Close() })
	return b
}

// writing returns a job that writes the data to the fixture.
func (b *bench) writing(env string) string {
	return fmt.Sprintf("env {\n%s\n}\nsource { Memory {} }\nsink {\n%s\n}", env, b.Sink)
}

// reading returns a job that collects what the fixture holds.
func (b *bench) reading(env string) string {
	return fmt.Sprintf("env {\n%s\n}\nsource {\n%s\n}\nsink { Collect {} }", env, b.Source)
}

func (b *bench) plan(text string) *job.Plan {
	b.Helper()
	loader := job.Loader{Registry: b.Registry, Secrets: &diag.Secrets{}, Log: b.log}
	plan, problems := loader.Load(b.Context(), "job.conf", []byte(text))
	if all := problems.All(); len(all) > 0 {
		b.Fatalf("%v in\n%s", all, text)
	}
	return plan
}

// run runs a job, or resumes it, as a new process would.
func (b *bench) run(id int64, text string, hook engine.Hook) engine.Result {
	b.Helper()
	runner := &engine.Engine{Ledger: b.ledger, Log: b.log, Hook: hook}
	j, err := runner.Admit(b.Context(), engine.Request{Plan: b.plan(text), ID: id, Secrets: &diag.Secrets{}})
	if err != nil {
		b.Fatal(err)
	}
	result := j.Run(b.Context())
	if result.Err != nil && !errors.Is(result.Err, errCrashed) {
		b.Fatalf("the job failed: %v", result.Err)
	}
	return result
}

func (b *bench) finish(id int64, text string) engine.Result {
	b.Helper()
	return b.run(id, text, nil)
}

// crashAndResume runs first until the crash, and then second under the same id.
// If the crash never comes, the first finishes.
func (b *bench) crashAndResume(id int64, c *crash, first, second string) engine.Result {
	b.Helper()
	if result := b.run(id, first, c.hook); result.State == ledger.Finished {
		return result
	}
	return b.finish(id, second)
}

func (b *bench) readBack(lanes int) []string {
	b.Helper()
	b.finish(2, b.reading(fmt.Sprint("parallelism = ", lanes)))
	return b.collected.rows()
}

// source plans the fixture's source by itself.
func (b *bench) source() connector.Source {
	b.Helper()
	lanes := 1
	if b.takesData() {
		lanes = 3
	}
	return b.plan(b.reading(fmt.Sprint("parallelism = ", lanes))).Sources[0].Impl
}

var errCrashed = errors.New("crashed")

// crash lets no step happen from one moment on, as if the process had died.
// With no step, it only notes which were taken.
type crash struct {
	step  engine.Step
	after bool

	mu    sync.Mutex
	taken map[engine.Step]bool
	seen  int
	dead  bool
}

func (c *crash) hook(p engine.Point) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.taken == nil {
		c.taken = map[engine.Step]bool{}
	}
	if c.taken[p.Step] = true; p.Step == c.step && p.After == c.after {
		// A lane's step strikes the second time, when there is a first to fall back on.
		c.seen++
		c.dead = c.dead || c.seen == 2 || p.Epoch == connector.Epoch{}
	}
	if c.dead {
		return errCrashed
	}
	return nil
}

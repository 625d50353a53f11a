//go:build unix

package savepoint

import (
	"bytes"
	"context"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	os.Exit(code)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// must unwraps a result; an error panics, which fails the test.
func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func expectError(t *testing.T, err error, code *diag.Code, words ...string) {
	t.Helper()
	if err == nil || diag.From(err, nil).Code != code {
		t.Fatalf("got %v, want %s", err, code.ID)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Errorf("%q does not say %q", err, word)
		}
	}
}

// machine has a ledger and a log of its own, and a storage that it may share.
type machine struct {
	*Storage
	t      *testing.T
	ledger *ledger.Ledger

	mu   sync.Mutex
	said bytes.Buffer
}

func onDisk(t *testing.T) Config { return Config{DefaultDir: filepath.Join(t.TempDir(), "savepoints")} }

func newMachine(t *testing.T, c Config) *machine {
	m := &machine{t: t, ledger: must(ledger.Open(t.Context(), t.TempDir()))}
	m.Storage = must(Open(c, nil, slog.New(slog.NewTextHandler(m, nil))))
	t.Cleanup(func() { _ = m.ledger.Close() })
	return m
}

func (m *machine) Write(p []byte) (int, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.said.Write(p)
}

func (m *machine) logged(words string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return strings.Contains(m.said.String(), words)
}

func (m *machine) save(id int64) string {
	m.t.Helper()
	place, err := m.Save(m.t.Context(), m.ledger, id)
	check(m.t, err)
	return place
}

func (m *machine) restore(from, as int64) error { return m.Restore(m.t.Context(), m.ledger, from, as) }

// advance runs a job by hand for one checkpoint that leaves its split at a position.
func (m *machine) advance(id int64, position string) {
	ctx := m.t.Context()
	if must(m.ledger.Stamp(ctx, id)) == nil {
		check(m.t, m.ledger.Create(ctx, ledger.Job{ID: id, Name: "orders", Incarnation: ledger.NewIncarnation()}))
	}
	run := must(must(m.ledger.Start(ctx, id, ledger.Outline{})).Begin(ctx))
	must(must(run.RegisterEnumerator(ctx, 0, 1)).Add(ctx, nil, []connector.Split{{ID: "all"}}))
	lane := must(run.RegisterLane(ctx, ledger.LaneID{}, 1))
	_, _, err := lane.Claim(ctx, 1, false)
	check(m.t, err)
	check(m.t, lane.Record(ctx, &ledger.Record{Checkpoint: lane.Checkpoint + 1, Positions: []ledger.Position{{Split: "all", At: []byte(position)}}}))
	check(m.t, lane.Settle(ctx))
	must(run.Stop(ctx, ledger.SavepointDone))
}

func (m *machine) expectRestored(from, as int64, position string) {
	m.t.Helper()
	check(m.t, m.restore(from, as))
	if got := string(must(m.ledger.Export(m.t.Context(), as)).Splits[0].Position); got != position {
		m.t.Errorf("job %d stands at %q, want %q", as, got, position)
	}
}

// run runs a job file in the engine. It asks for a savepoint once a step has been
// done for which stop, if it is set, is true.
func (m *machine) run(r engine.Request, text string, stop func(engine.Step) bool) engine.Result {
	m.t.Helper()
	r.Secrets = &diag.Secrets{}
	plan, problems := job.Loader{Registry: connectors.All(io.Discard), Secrets: r.Secrets, Log: m.log}.Load(m.t.Context(), "job.conf", []byte(text))
	if plan == nil {
		m.t.Fatal(problems.All())
	}
	r.Plan = plan
	var j *engine.Job
	e := &engine.Engine{Ledger: m.ledger, Log: m.log, Hook: func(p engine.Point) error {
		if p.After && stop != nil && stop(p.Step) {
			j.Savepoint()
		}
		return nil
	}}
	j, err := e.Admit(m.t.Context(), r)
	check(m.t, err)
	return j.Run(context.WithoutCancel(m.t.Context()))
}

func atFirstWrite(step engine.Step) bool { return step == engine.Write }

func (m *machine) expectEnd(result engine.Result, state ledger.State) {
	m.t.Helper()
	if result.State != state {
		m.t.Fatalf("the job ended as %s (%v), want %s\n%s", result.State, result.Err, state, m.said.String())
	}
}

// runSome runs job 1 until it has written something, and saves it.
func (m *machine) runSome(text string) (place string) {
	m.t.Helper()
	m.expectEnd(m.run(engine.Request{ID: 1}, text, atFirstWrite), ledger.SavepointDone)
	return m.save(1)
}

func (m *machine) resume(id int64, text string) engine.Result {
	m.t.Helper()
	return m.run(engine.Request{ID: id, Restore: true}, text, nil)
}

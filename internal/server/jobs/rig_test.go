package jobs

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/console"
	"github.com/culvert-sync/culvert/internal/connectors/fake"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/savepoint"
	"github.com/culvert-sync/culvert/internal/table"
)

const (
	rows      = "source { FakeSource { row.num = 3, schema { fields { id = int } } } }\nsink { Console {} }\n"
	batch     = "env {}\n" + rows
	streaming = "env { job.mode = STREAMING, checkpoint.interval = 20 }\n" + rows
)

// rig is a manager that can be closed and opened again on the same ledger.
type rig struct {
	*testing.T
	*Manager
	options Options
	storage *flakyArchive
}

func newRig(t *testing.T, dir string, adjust func(*Options)) *rig {
	r := &rig{T: t}
	state, err := ledger.Open(t.Context(), dir)
	r.check(err)
	t.Cleanup(func() { r.check(state.Close()) })
	storage, err := savepoint.Open(savepoint.Config{DefaultDir: filepath.Join(dir, "savepoints")}, nil, nil)
	r.check(err)
	r.storage = &flakyArchive{Archive: storage}
	r.options = Options{
		Ledger: state, Archive: r.storage, Plugins: plugins, LogDir: filepath.Join(dir, "logs"), Rows: io.Discard,
		Log: func(*diag.Secrets) slog.Handler { return slog.DiscardHandler }, MaxJobs: 8, Slots: 8, History: time.Hour,
	}
	if adjust != nil {
		adjust(&r.options)
	}
	r.open()
	t.Cleanup(func() { r.Close() })
	return r
}

func (r *rig) open() {
	var err error
	r.Manager, err = Open(r.Context(), r.options)
	r.check(err)
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) expectCode(err error, want *diag.Code) {
	r.Helper()
	if err == nil || diag.From(err, diag.Internal).Code != want {
		r.Fatalf("got %v, want %s", err, want.ID)
	}
}

func (r *rig) submit(text string) client.ID {
	r.Helper()
	j, err := r.Submit(r.Context(), client.Submission{Text: text})
	r.check(err)
	return j.ID
}

func (r *rig) await(id client.ID, want client.State) client.Job {
	r.Helper()
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(2 * time.Millisecond) {
		j, err := r.Job(r.Context(), id)
		if r.check(err); j.State == want {
			return j
		}
		if j.State.Ended() || time.Now().After(deadline) {
			r.Fatalf("job %d is %s, want %s: %+v", id, j.State, want, j.Failure)
		}
	}
}

// flakyArchive fails when it is told to.
type flakyArchive struct {
	Archive
	noProbe, noSave atomic.Bool
	saving          sync.Mutex // a test holds it to keep a save waiting
}

var errDown = errors.New("the storage is down")

func (a *flakyArchive) Probe(ctx context.Context) error {
	if a.noProbe.Load() {
		return errDown
	}
	return a.Archive.Probe(ctx)
}

func (a *flakyArchive) Save(ctx context.Context, l *ledger.Ledger, job int64) (string, error) {
	a.saving.Lock()
	defer a.saving.Unlock()
	if a.noSave.Load() {
		return "", errDown
	}
	return a.Archive.Save(ctx, l, job)
}

func plugins(out io.Writer) connector.Registry {
	return connector.Registry{
		Sources: []connector.SourcePlugin{fake.Source()},
		Sinks:   []connector.SinkPlugin{console.Sink(out)},
		Transforms: []connector.TransformPlugin{
			{Info: connector.Info{Name: "Rogue"}, New: func() connector.TransformConfig { return &rogue{} }},
		},
	}
}

// rogue is a transform that panics, or keeps memory for each event.
type rogue struct {
	does   string
	tables []*table.Table
}

const hoardBytes = 256 << 20

func (r *rogue) Declare(s *option.Set)                  { s.String(&r.does, "does", "What it does wrong.") }
func (r *rogue) Tables() []*table.Table                 { return r.tables }
func (r *rogue) Uses(out connector.Uses) connector.Uses { return out }

func (r *rogue) Plan(input []*table.Table) (connector.Transform, error) {
	if r.tables = input; r.does == "panic-planning" {
		panic("boom")
	}
	return r, nil
}

func (r *rogue) Open(func(connector.BadRow) error) connector.Operator {
	var hoard [][]byte
	return func(in table.Event, emit func(table.Event) error) error {
		if r.does == "panic" {
			panic("boom")
		}
		hoard = append(hoard, make([]byte, hoardBytes))
		return emit(in)
	}
}

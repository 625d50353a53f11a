package jobs

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/job"
)

// entry is an unfinished job.
type entry struct {
	manager    *Manager
	id         int64
	secrets    *diag.Secrets
	file       *logFile
	log        *slog.Logger
	resnapshot []string // not stored, or every start of the server would do it again
	ticket     *ticket  // set when it is launched
	ctx        context.Context
	cancel     context.CancelFunc
	done       chan struct{} // closes once its end is stored

	// storing puts the writes of its record in order. It is taken before mu.
	storing sync.Mutex

	mu sync.Mutex
	record
	running *engine.Job // nil until it is admitted, and again once it has returned
	evicted *diag.Error // why it was stopped for the sake of the others
	asked   time.Time   // for a savepoint
	series  series
}

func (m *Manager) newEntry(r record) *entry {
	e := &entry{manager: m, id: int64(r.report.ID), secrets: &diag.Secrets{}, record: r, done: make(chan struct{})}
	e.report.State, e.report.Ended, e.report.Failure, e.report.Restorable = client.Pending, time.Time{}, nil, false
	e.report.Waiting = ""
	e.ctx, e.cancel = context.WithCancel(context.WithoutCancel(m.life))
	e.file = m.logOf(e.id)
	shared := m.opts.Log(e.secrets).WithAttrs([]slog.Attr{slog.String("job", r.report.ID.String())})
	e.log = slog.New(slog.NewMultiHandler(diag.NewLogger(e.file, e.secrets).Handler(), shared, warnings{e}))
	return e
}

func (e *entry) engine() *engine.Engine {
	return &engine.Engine{Ledger: e.manager.opts.Ledger, Log: e.log}
}

// change alters the entry in memory.
func (e *entry) change(alter func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	alter()
}

// save alters the entry, and stores its record.
func (e *entry) save(alter func()) error {
	e.storing.Lock()
	defer e.storing.Unlock()
	var r record
	e.change(func() {
		alter()
		r = e.record
	})
	return e.manager.store(e.ctx, r)
}

// plan plans the job and notes its outline. The error is a [*Refusal].
func (e *entry) plan(ctx context.Context) (*job.Plan, error) {
	var r request
	e.change(func() { r = e.request })
	plan, problems := e.manager.plan(ctx, r, planning{secrets: e.secrets, log: e.log, rows: io.MultiWriter(e.file, e.manager.opts.Rows)})
	if plan == nil {
		return nil, refusal(e.secrets, problems...)
	}
	for _, name := range e.resnapshot {
		if err := plan.Resnapshot(name); err != nil {
			return nil, refusal(e.secrets, diag.From(err, diag.PluginFailed))
		}
	}
	for _, warning := range problems {
		diag.Log(e.log, warning)
	}
	e.change(func() { outline(&e.report, plan, e.secrets) })
	return plan, nil
}

// view returns the job as it stands.
func (e *entry) view(ctx context.Context) client.Job {
	e.refresh(ctx)
	e.mu.Lock()
	defer e.mu.Unlock()
	return e.report
}

// refresh brings the report of a running job up to date.
func (e *entry) refresh(ctx context.Context) {
	var running *engine.Job
	if e.change(func() { running = e.running }); running == nil {
		return
	}
	// A ledger that cannot be read is the job's to report.
	if status, err := running.Status(ctx); err == nil {
		e.change(func() {
			if e.running != nil {
				e.show(status)
			}
		})
	}
}

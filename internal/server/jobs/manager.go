// Package jobs runs the jobs of a server.
//
// A submission is stored in the ledger before it is answered, and stays there as
// unfinished until its job has ended, so a server that starts again resumes it.
// Only unfinished jobs are held in memory, each by one goroutine; see [Manager.drive].
package jobs

import (
	"context"
	"errors"
	"io"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const (
	// MaxUnfinished is the most jobs that may be running or pending.
	MaxUnfinished = 10_000
	// parallelPlans bounds the memory and connections that planning takes.
	parallelPlans = 16
	// serverLock is the id, which no job has, that a server locks.
	serverLock     = 0
	sampleInterval = time.Second
	expiryInterval = time.Minute
)

// Archive keeps savepoint files.
type Archive interface {
	// Probe tests that it can be written.
	Probe(ctx context.Context) error
	// Save writes a stopped job's state, and says where.
	Save(ctx context.Context, l *ledger.Ledger, job int64) (place string, err error)
	// Restore makes the ledger hold the newest state of one job, under the id as.
	Restore(ctx context.Context, l *ledger.Ledger, from, as int64) error
	// Forget removes the files of a job that has ended for good.
	Forget(ctx context.Context, job int64) error
}

// Options set up a [Manager].
type Options struct {
	Ledger  *ledger.Ledger
	Archive Archive
	// Plugins makes a job's registry. Plugins that print rows print them to out.
	Plugins func(out io.Writer) connector.Registry
	// Loader says what jobs may read, and their defaults. The rest is set for each job.
	Loader job.Loader

	// LogDir gets a file for each job.
	LogDir string
	// Log returns a handler of the server's own log that masks these secrets.
	Log func(*diag.Secrets) slog.Handler
	// Rows gets a copy of the rows that jobs print.
	Rows io.Writer

	// MaxJobs and Slots bound the jobs, and their lanes, that run at once.
	MaxJobs, Slots int
	// Reject refuses a job that would have to wait.
	Reject bool
	// MemoryLimit is the live heap above which a job is stopped, or 0.
	MemoryLimit int64
	// History is how long a job that cannot resume stays listed.
	History time.Duration
	// KeepLogs leaves a job's log when the job is forgotten.
	KeepLogs bool
}

// Manager runs jobs. It is safe for concurrent use.
type Manager struct {
	opts     Options
	log      *slog.Logger
	room     *room
	planning *semaphore.Weighted
	unlock   func()

	// life ends when the manager closes. Running jobs outlive it, to take their savepoints.
	life    context.Context
	end     context.CancelCauseFunc
	workers sync.WaitGroup

	mu     sync.Mutex
	active map[int64]*entry
	claims map[int64]chan struct{} // the ids that a request is working on
}

// Open returns a manager that has begun to resume the unfinished jobs.
func Open(ctx context.Context, opts Options) (*Manager, error) {
	unlock, err := opts.Ledger.Lock(ctx, serverLock)
	if problem, ok := errors.AsType[*diag.Error](err); ok && problem.Code == diag.JobRunning {
		err = diag.ServerRunning.Errorf("another server is using this state folder").Fix("stop it, or set --state-dir")
	}
	if err != nil {
		return nil, err
	}
	m := &Manager{
		opts: opts, log: slog.New(opts.Log(&diag.Secrets{})), unlock: unlock,
		room: &room{jobs: opts.MaxJobs, slots: opts.Slots}, planning: semaphore.NewWeighted(parallelPlans),
		active: map[int64]*entry{}, claims: map[int64]chan struct{}{},
	}
	m.life, m.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if err := m.resume(ctx); err != nil {
		m.Close()
		return nil, err
	}
	m.every(sampleInterval, m.sample)
	m.every(expiryInterval, m.expire)
	if opts.MemoryLimit > 0 {
		m.every(memoryInterval, m.relieve)
	}
	return m, nil
}

// resume takes up the jobs that were running, and then those that were waiting.
func (m *Manager) resume(ctx context.Context) error {
	for _, state := range []ledger.State{ledger.Running, pending} {
		page, err := m.opts.Ledger.Submissions(ctx, ledger.Page{States: []ledger.State{state}, Oldest: true})
		if err != nil {
			return err
		}
		for _, listed := range page {
			stored, err := m.stored(ctx, listed.Job)
			if err != nil {
				return err
			}
			e := m.newEntry(*stored)
			m.launch(e, nil, m.room.enter(min(e.report.Lanes, m.opts.Slots)))
		}
	}
	return nil
}

// Close checkpoints and stops the running jobs, within ten seconds. They resume
// when a manager is next opened.
func (m *Manager) Close() {
	m.mu.Lock()
	m.end(diag.ServerStopping.Errorf("the server is shutting down"))
	m.mu.Unlock()
	m.workers.Wait()
	m.unlock()
}

// Ready returns why the manager cannot take a job now, or nil.
func (m *Manager) Ready(ctx context.Context) error {
	if err := context.Cause(m.life); err != nil {
		return err
	}
	_, err := m.opts.Ledger.Job(ctx, serverLock)
	return err
}

func (m *Manager) every(interval time.Duration, do func()) {
	m.workers.Go(func() {
		for ticks := time.Tick(interval); ; {
			select {
			case <-ticks:
				do()
			case <-m.life.Done():
				return
			}
		}
	})
}

func (m *Manager) expire() {
	expired, err := m.opts.Ledger.ExpireSubmissions(m.life, time.Now().Add(-m.opts.History))
	if err != nil && m.life.Err() == nil {
		diag.Log(m.log, diag.LedgerFailed.Warnf("old jobs could not be forgotten: %w", err))
	}
	for _, id := range expired {
		if !m.opts.KeepLogs {
			m.logOf(id).remove()
		}
	}
}

// claim waits until no other request is working on an id.
func (m *Manager) claim(ctx context.Context, id int64) (release func(), err error) {
	for {
		m.mu.Lock()
		other, mine := m.claims[id], make(chan struct{})
		if other == nil {
			m.claims[id] = mine
		}
		m.mu.Unlock()
		if other == nil {
			return func() {
				m.mu.Lock()
				defer m.mu.Unlock()
				delete(m.claims, id)
				close(mine)
			}, nil
		}
		select {
		case <-other:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

// find returns an unfinished job, or nil.
func (m *Manager) find(id int64) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.active[id]
}

func (m *Manager) unfinished() (all []*entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.active {
		all = append(all, e)
	}
	return all
}

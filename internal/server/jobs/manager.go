// Package jobs runs the jobs of a server.
//
// A submission is stored in the ledger before it is answered, and stays there as
// unfinished until its job has ended. A [Manager] accepts and lists jobs, and leaves the
// running to one of two runners:
//
//   - local*.go runs them in this process, and resumes them when it starts again;
//   - remote*.go hands them to a cluster, whose [Worker]s (worker*.go) run them.
package jobs

import (
	"context"
	"io"
	"log/slog"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/cluster"
	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const (
	// MaxUnfinished is the most jobs that may be running or pending.
	MaxUnfinished = 10_000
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
	// Cluster, if set, runs the jobs. LogDir, Rows and the limits are then not used.
	Cluster *cluster.Cluster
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
	// KeepFailed is how long a failed batch job can be restored before it is discarded, or 0 for ever.
	KeepFailed time.Duration
	// KeepLogs leaves a job's log when the job is forgotten.
	KeepLogs bool
}

// Manager runs jobs. It is safe for concurrent use.
type Manager struct {
	*planner
	opts   Options
	log    *slog.Logger
	runner runner

	// life ends when the manager closes. Running jobs outlive it, to take their savepoints.
	life     context.Context
	end      context.CancelCauseFunc
	routines sync.WaitGroup
}

// runner is what differs between one machine and a cluster.
type runner interface {
	// open takes up the unfinished jobs, and close lets go of them once life has ended.
	open(ctx context.Context) error
	close()
	// claim waits until no other request is working on an id.
	claim(ctx context.Context, id int64) (release func(), err error)
	// unfinished returns such a job as it stands, or nil.
	unfinished(ctx context.Context, id int64) (*client.Job, error)
	// start checks that a job can run, and then stores it and sets it going.
	start(ctx context.Context, r record, s client.Submission) (client.Job, error)
	// ask stores a wish for an unfinished job, and acts on it.
	ask(ctx context.Context, id int64, w wish) error
	// amend changes an unfinished job's report.
	amend(ctx context.Context, id int64, change func(*client.Job))
	// await returns once the job is not unfinished.
	await(ctx context.Context, id int64) error
	// check plans a job where it would run, and tests its inputs and outputs.
	check(ctx context.Context, r request) finding
	// discard has an ended job discarded where it would run.
	discard(ctx context.Context, r *record, retire bool) (finding, error)
	// queued reports whether a job waits for room.
	queued(ctx context.Context, j client.Job) bool
	capacity(ctx context.Context, o *client.Overview) error
	samples(id int64) []client.Sample
	logbook
}

// Open returns a manager that has begun to resume the unfinished jobs.
func Open(ctx context.Context, opts Options) (*Manager, error) {
	m := &Manager{opts: opts, log: slog.New(opts.Log(&diag.Secrets{})), planner: newPlanner(opts.Loader, opts.Plugins)}
	m.life, m.end = context.WithCancelCause(context.WithoutCancel(ctx))
	if m.runner = newLocal(m); opts.Cluster != nil {
		m.runner = newRemote(m)
	}
	if err := m.runner.open(ctx); err != nil {
		m.Close()
		return nil, err
	}
	m.every(expiryInterval, m.expire)
	if opts.KeepFailed > 0 {
		m.every(min(opts.KeepFailed, sweepInterval), m.sweep)
	}
	return m, nil
}

// Close checkpoints and stops the jobs that run in this process, within ten seconds.
// They resume when a manager is next opened.
func (m *Manager) Close() {
	m.end(diag.ServerStopping.Errorf("the server is shutting down"))
	m.runner.close()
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
	m.routines.Go(func() {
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
			m.runner.removeLog(m.life, id)
		}
	}
}

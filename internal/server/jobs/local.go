package jobs

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/engine"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// local runs jobs in this process. Only unfinished jobs are held in memory, each by one
// goroutine; see [local.drive].
type local struct {
	*Manager
	logFolder
	room   *room
	unlock func()

	mu     sync.Mutex
	active map[int64]*entry
	claims map[int64]chan struct{} // the ids that a request is working on
}

func newLocal(m *Manager) *local {
	return &local{
		Manager: m, logFolder: logFolder(m.opts.LogDir), room: &room{jobs: m.opts.MaxJobs, slots: m.opts.Slots}, unlock: func() {},
		active: map[int64]*entry{}, claims: map[int64]chan struct{}{},
	}
}

func (m *local) open(ctx context.Context) error {
	unlock, err := m.opts.Ledger.Lock(ctx, serverLock)
	if problem, ok := errors.AsType[*diag.Error](err); ok && problem.Code == diag.JobRunning {
		err = diag.ServerRunning.Errorf("another server is using this state folder").Fix("stop it, or set --state-dir")
	}
	if err != nil {
		return err
	}
	m.unlock = unlock
	m.every(sampleInterval, m.sample)
	if m.opts.MemoryLimit > 0 {
		m.every(memoryInterval, m.relieve)
	}
	return m.resume(ctx)
}

func (m *local) close() {
	m.entries() // taking the lock waits for a launch that came before life ended
	m.routines.Wait()
	m.unlock()
}

// resume takes up the jobs that were running, and then those that were waiting.
func (m *local) resume(ctx context.Context) error {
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

func (m *local) start(ctx context.Context, r record, s client.Submission) (client.Job, error) {
	e := m.newEntry(r)
	e.resnapshot = s.Resnapshot
	if err := m.accept(ctx, e, s); err != nil {
		if e.cancel(); r.report.Started.IsZero() {
			m.removeLog(ctx, e.id)
		}
		return client.Job{}, err
	}
	return e.view(ctx), nil
}

// accept checks that a job can start, and then stores and launches it.
func (m *local) accept(ctx context.Context, e *entry, s client.Submission) error {
	plan, err := e.plan(ctx)
	if err != nil {
		return err
	}
	if err := m.checkRoom(e.report.Lanes); err != nil {
		return err
	}
	if restores(s) {
		if err := m.restore(ctx, s); err != nil {
			return err
		}
		if err := e.engine().Resumable(ctx, engine.Request{Plan: plan, ID: e.id}); err != nil {
			return refusal(e.secrets, diag.From(err, diag.LedgerFailed))
		}
		e.report.Restored = true
	}
	ticket := m.room.enter(e.report.Lanes)
	if ticket.waits() && m.opts.Reject {
		ticket.leave()
		return noRoomNow()
	}
	e.report.State = client.Scheduled
	if ticket.waits() {
		// Its tables may have changed by the time that it starts.
		e.report.State, plan = client.Pending, nil
	}
	if err := m.store(ctx, e.record); err != nil {
		ticket.leave()
		return err
	}
	m.launch(e, plan, ticket)
	return nil
}

func (m *local) checkRoom(lanes int) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	switch {
	case m.life.Err() != nil:
		return context.Cause(m.life)
	case lanes > m.opts.Slots:
		return diag.NoRoom.Errorf("the job has %d lanes, and the server only %d slots", lanes, m.opts.Slots).Fix("lower its parallelism")
	case len(m.active) >= MaxUnfinished:
		return tooManyJobs()
	}
	return nil
}

// claim waits until no other request is working on an id.
func (m *local) claim(ctx context.Context, id int64) (release func(), err error) {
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
func (m *local) find(id int64) *entry {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.active[id]
}

func (m *local) entries() (all []*entry) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, e := range m.active {
		all = append(all, e)
	}
	return all
}

func (m *local) unfinished(ctx context.Context, id int64) (*client.Job, error) {
	if e := m.find(id); e != nil {
		return new(e.view(ctx)), nil
	}
	return nil, nil
}

func (m *local) ask(_ context.Context, id int64, w wish) error { return m.find(id).ask(w) }

func (m *local) amend(_ context.Context, id int64, change func(*client.Job)) {
	m.find(id).amend(change)
}

func (m *local) await(ctx context.Context, id int64) error {
	e := m.find(id)
	if e == nil {
		return nil
	}
	select {
	case <-e.done:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if e.view(ctx).State.Ended() {
		return nil
	}
	return context.Cause(m.life)
}

func (m *local) check(ctx context.Context, r request) finding {
	return m.examine(ctx, inquiry{Request: r, Probe: true}, nil)
}

func (m *local) discard(ctx context.Context, r *record, retire bool) (finding, error) {
	found := m.examine(ctx, inquiry{Request: r.request}, nil)
	found.dispose(ctx, &disposal{Job: int64(r.report.ID), Retire: retire}, m.opts.Ledger)
	return found, nil
}

func (m *local) queued(_ context.Context, j client.Job) bool {
	e := m.find(int64(j.ID))
	return e != nil && e.ticket.waits()
}

func (m *local) capacity(_ context.Context, o *client.Overview) error {
	o.Slots, o.FreeSlots = m.opts.Slots, m.room.freeSlots()
	return nil
}

func (m *local) sample() {
	for _, e := range m.entries() {
		e.refresh(m.life)
		e.change(func() {
			if e.running != nil {
				e.series.add(e.report)
			}
		})
	}
}

func (m *local) samples(id int64) (samples []client.Sample) {
	if e := m.find(id); e != nil {
		e.change(func() { samples = slices.Clone(e.series.samples) })
	}
	return samples
}

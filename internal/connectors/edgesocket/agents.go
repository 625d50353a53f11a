package edgesocket

import (
	"context"
	"errors"
	"sync"

	"github.com/culvert-sync/culvert/internal/edge/wire"
)

var errReplaced = errors.New("another connection has come for the same WAL")

// agents holds how far each WAL has come.
type agents struct {
	mu   sync.Mutex
	wals map[string]*walState
}

type walState struct {
	wire.Progress
	part    part     // of a batch that an earlier attempt left half settled
	session *session // nil while the agent is away
	left    chan struct{}
}

func newAgents() *agents { return &agents{wals: map[string]*walState{}} }

// attach makes s the one session of a WAL. An older one is ended first, so that it
// accepts nothing that the newer has not been told of.
func (a *agents) attach(ctx context.Context, wal string, s *session) (*walState, error) {
	for {
		a.mu.Lock()
		state := a.wals[wal]
		if state == nil {
			state = new(walState)
			a.wals[wal] = state
		}
		older, left := state.session, state.left
		if older == nil {
			state.session, state.left = s, make(chan struct{})
		}
		a.mu.Unlock()
		if older == nil {
			return state, nil
		}
		older.hangUp(errReplaced)
		select {
		case <-left:
		case <-ctx.Done():
			return nil, context.Cause(ctx)
		}
	}
}

func (a *agents) detach(wal string, state *walState) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state.session = nil
	close(state.left)
	if state.Accepted.Number == 0 && state.part.Events == 0 {
		delete(a.wals, wal)
	}
}

func (a *agents) progress(state *walState) wire.Progress {
	a.mu.Lock()
	defer a.mu.Unlock()
	return state.Progress
}

func (a *agents) accept(state *walState, batch wire.Mark) {
	a.mu.Lock()
	defer a.mu.Unlock()
	state.Accepted = batch
}

// settle tells the agents what a checkpoint holds, and forgets those that it has forgotten.
func (a *agents) settle(settled map[string]walPosition) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for wal, at := range settled {
		state := a.wals[wal]
		if state == nil {
			a.wals[wal] = &walState{Progress: wire.Progress{Accepted: at.Last, Settled: at.Last}, part: at.Part}
		} else if at.Last.Number > state.Settled.Number {
			if at.Last.Number > state.Accepted.Number { // its session is about to note it
				state.Accepted = at.Last
			}
			if state.Settled = at.Last; state.session != nil {
				nudge(state.session.wake)
			}
		}
	}
	for wal, state := range a.wals {
		if _, kept := settled[wal]; !kept && state.session == nil && state.Accepted == state.Settled {
			delete(a.wals, wal)
		}
	}
}

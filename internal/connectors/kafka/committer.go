package kafka

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
)

// commitPatience is how long one commit may take, and so hold up a lane's end.
const commitPatience = 10 * time.Second

// renewEvery is how often all offsets are committed again. In a group without members the
// brokers drop each one offsets.retention.minutes after its last commit, however idle its partition.
const renewEvery = time.Hour

// committer mirrors settled positions to the consumer group. It works beside the lane, so
// that many partitions share a request and a slow coordinator delays no checkpoint.
type committer struct {
	commit func(context.Context, string, map[partition]int64) error
	group  string
	log    *slog.Logger
	wake   chan struct{}
	done   chan struct{}

	mu      sync.Mutex
	waiting map[partition]int64
	closed  bool
}

func newCommitter(commit func(context.Context, string, map[partition]int64) error, group string, log *slog.Logger) *committer {
	m := &committer{commit: commit, group: group, log: log, wake: make(chan struct{}, 1), done: make(chan struct{}), waiting: map[partition]int64{}}
	go func() {
		defer close(m.done)
		if err := diag.Guard(m.run); err != nil {
			diag.Log(log, codeGroupNotUpdated.Warnf("%w", err))
		}
	}()
	return m
}

// note asks for a commit of a split's position, which must have settled.
func (m *committer) note(split connector.Split) error {
	s, at, err := place(split)
	if err != nil {
		return err
	}
	m.update(func() { m.waiting[s.partition] = at.Next })
	return nil
}

func (m *committer) update(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	select {
	case m.wake <- struct{}{}:
	default:
	}
}

func (m *committer) run() error {
	all, unsent, failing := map[partition]int64{}, map[partition]int64{}, false
	renew := time.NewTicker(renewEvery)
	defer renew.Stop()
	for closed := false; !closed; {
		select {
		case <-m.wake:
		case <-renew.C:
			maps.Copy(unsent, all)
		}
		m.mu.Lock()
		maps.Copy(all, m.waiting)
		maps.Copy(unsent, m.waiting)
		clear(m.waiting)
		closed = m.closed
		m.mu.Unlock()
		if len(unsent) == 0 {
			continue
		}
		ctx, cancel := context.WithTimeout(context.Background(), commitPatience)
		err := m.commit(ctx, m.group, unsent)
		cancel()
		if err == nil {
			clear(unsent)
		} else if !failing {
			diag.Log(m.log, codeGroupNotUpdated.Warnf("the offsets of group %s are behind: %v", m.group, err))
		}
		failing = err != nil
	}
	return nil
}

// close commits what is waiting.
func (m *committer) close() {
	m.update(func() { m.closed = true })
	<-m.done
}

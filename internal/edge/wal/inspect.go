package wal

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/gofrs/flock"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/tail"
)

// Inspector is an operator's view of a WAL, which an agent may be using.
type Inspector struct {
	Path  string
	db    *sql.DB
	lock  *flock.Flock
	State State // as of Inspect
}

// Inspect opens a WAL that exists. To change it, exclusive must be set, which fails while an agent runs.
func Inspect(ctx context.Context, path string, exclusive bool) (*Inspector, error) {
	in := &Inspector{Path: path}
	err := identify(ctx, path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, diag.WALFailed.Errorf("there is no WAL at %s", path).Fix("name the agent's settings with -c, or the WAL with --sqlite-path")
	}
	if err == nil && exclusive {
		in.lock, err = lock(ctx, path)
	}
	if err == nil {
		in.db, err = connect(path, durable...)
	}
	if err == nil {
		in.State, err = readState(ctx, in.db)
	}
	if err != nil {
		in.Close()
		return nil, explain(path, err)
	}
	return in, nil
}

// Close ends the inspection. Every change has been synced by then.
func (in *Inspector) Close() { _ = release(in.db, in.lock) }

// Status gives the status of a batch.
func (s State) Status(b Batch) Status {
	switch {
	case b.Refusals > 0:
		return Dead
	case b.Number <= s.Settled.Number:
		return Acked
	case b.Number <= s.Sent:
		return Sending
	}
	return Pending
}

// where is the condition for the batches of a status, or for all.
func (s State) where(status Status) string {
	switch status {
	case Dead:
		return "refusals > 0"
	case Acked:
		return fmt.Sprintf("refusals = 0 AND number <= %d", s.Settled.Number)
	case Sending:
		return fmt.Sprintf("refusals = 0 AND number > %d AND number <= %d", s.Settled.Number, s.Sent)
	case Pending:
		return fmt.Sprintf("refusals = 0 AND number > %d", max(s.Settled.Number, s.Sent))
	}
	return "true"
}

// Summary describes the batches of one status.
type Summary struct {
	Status Status `json:"status"`
	Tally
	Oldest time.Time `json:"oldest,omitzero"`
}

// Summarize describes the batches of a status that have not changed for some time.
func (in *Inspector) Summarize(ctx context.Context, status Status, unchanged time.Duration) (Summary, error) {
	s := Summary{Status: status}
	var oldest int64
	// Of a batch that is partly delivered, only the rest is waiting.
	events := "events"
	if status == Pending || status == Sending {
		events = fmt.Sprintf("max(0, min(events, first_event + events - 1 - %d))", in.State.Delivered)
	}
	err := in.db.QueryRowContext(ctx, `SELECT count(*), coalesce(sum(`+events+`), 0), coalesce(sum(length(payload)), 0), coalesce(min(updated_at), 0)
		FROM agent_batch WHERE `+in.State.where(status)+age(unchanged)).Scan(&s.Batches, &s.Events, &s.Bytes, &oldest)
	if s.Batches > 0 {
		s.Oldest = time.UnixMilli(oldest)
	}
	return s, explain(in.Path, err)
}

func age(unchanged time.Duration) string {
	if unchanged == 0 {
		return ""
	}
	return fmt.Sprintf(" AND updated_at < %d", time.Now().Add(-unchanged).UnixMilli())
}

// Batch returns the first batch after a number that has a status, or any if that is empty.
// Each call is a query of its own, so that a slow reader never holds up the agent.
func (in *Inspector) Batch(ctx context.Context, status Status, after int64) (_ Batch, found bool, _ error) {
	for b, err := range batches(ctx, in.db, "WHERE number > ? AND "+in.State.where(status)+" ORDER BY number LIMIT 1", after) {
		return b, err == nil, explain(in.Path, err)
	}
	return Batch{}, false, nil
}

// Positions returns the tailer's stored state.
func (in *Inspector) Positions(ctx context.Context) ([]tail.Position, error) {
	held, err := positions(ctx, in.db)
	return held, explain(in.Path, err)
}

func (in *Inspector) update(do func(*change) error) error {
	state, err := transact(in.db, in.State, do)
	if err == nil {
		in.State = state
	}
	return explain(in.Path, err)
}

// Purge deletes the batches of a status that have not changed for some time.
func (in *Inspector) Purge(status Status, unchanged time.Duration) error {
	return in.update(func(c *change) error {
		_, err := c.remove(c.where(status) + age(unchanged))
		return err
	})
}

// Unstick makes every SENDING batch PENDING.
func (in *Inspector) Unstick() error {
	return in.update(func(c *change) error {
		c.Sent = 0
		return nil
	})
}

// RetryDead makes every DEAD batch PENDING. Each gets a new number, since a source
// would drop its old one as a repeat.
func (in *Inspector) RetryDead(ctx context.Context) error {
	for {
		b, found, err := in.Batch(ctx, Dead, 0)
		if !found {
			return err
		}
		err = in.update(func(c *change) error {
			if _, err := c.remove("number = ?", b.Number); err != nil {
				return err
			}
			return c.enqueue(b)
		})
		if err != nil {
			return err
		}
	}
}

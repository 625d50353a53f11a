package wal

import (
	"context"
	"fmt"
	"math"
	"time"
)

// step is how many large batches one transaction deletes, which keeps the journal small.
const step = 64

// oldest is the condition for the first few batches that meet another.
func oldest(where string) string {
	return "number IN (SELECT number FROM agent_batch WHERE " + where + " ORDER BY number LIMIT ?)"
}

// Sync stores the cursors, deletes the ACKED batches that are past their retention,
// and gives the disk back what the WAL no longer needs.
func (w *WAL) Sync(ctx context.Context) error { return w.sweep(ctx, w.options.Retention) }

// Reclaim is Sync, but keeps no ACKED batch.
func (w *WAL) Reclaim(ctx context.Context) error { return w.sweep(ctx, 0) }

func (w *WAL) sweep(ctx context.Context, retention time.Duration) error {
	for more := true; more; more = more && ctx.Err() == nil {
		var gone Tally
		err := w.update(func(c *change) (err error) {
			expired := time.Now().Add(-retention).UnixMilli()
			if retention == 0 {
				expired = math.MaxInt64
			} else if err := c.stampAcked(); err != nil {
				return err
			}
			// Small batches share pages, so that more of them make as small a transaction.
			limit := max(step, min(w.journalSize()/4*c.Live.Batches/max(c.Live.Bytes, 1), 16*step))
			if gone, err = c.remove(oldest("number <= ? AND refusals = 0")+" AND updated_at <= ?", c.Settled.Number, limit, expired); err != nil {
				return err
			}
			if more = gone.Batches == limit; !more {
				more, err = w.shrink(c)
			}
			return err
		})
		if err != nil {
			return err
		}
		if gone.Batches > 0 {
			signal(w.freed)
		}
	}
	return nil
}

// stampAcked starts the retention of the batches that have settled since it last ran.
func (c *change) stampAcked() error {
	_, err := c.tx.Exec("UPDATE agent_batch SET updated_at = ? WHERE number > ? AND number <= ? AND refusals = 0",
		time.Now().UnixMilli(), c.Stamped, c.Settled.Number)
	c.Stamped = c.Settled.Number
	return err
}

// shrink cuts some free pages off the file, when so little is stored that few must move.
func (w *WAL) shrink(c *change) (more bool, _ error) {
	spare := min(w.options.MaxSize/2, 16<<20) / pageSize
	_, free, err := c.pages()
	if err != nil || free <= spare || c.Live.Bytes > w.journalSize()/4 {
		return false, err
	}
	atOnce := int64(4096)
	if c.Dead.Batches > 0 { // which may all have to move, through the journal
		atOnce = w.journalSize() / pageSize / 4
	}
	_, err = c.tx.Exec(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", min(free-spare, atOnce)))
	return free-spare > atOnce, err
}

// DropOldest deletes the oldest batch that has not settled, and returns how many events it had.
func (w *WAL) DropOldest() (events int64, _ error) {
	err := w.update(func(c *change) error {
		// A batch that is on its way may yet arrive, so it goes last, and the count stays exact.
		for _, after := range []int64{max(c.Sent, c.Settled.Number), c.Settled.Number} {
			gone, err := c.remove(oldest("number > ? AND refusals = 0"), after, 1)
			if events = gone.Events; err != nil || events > 0 {
				c.Dropped += events
				return err
			}
		}
		return nil
	})
	return events, err
}

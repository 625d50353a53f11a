package wal

import (
	"context"
	"fmt"
	"math"
	"time"
)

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
			// Deleting a batch changes one page, which small batches share.
			limit := w.pagesAtOnce() * max(1, pageSize*c.Live.Batches/(c.Live.Bytes+64*c.Live.Batches+1))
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

// pagesAtOnce is how many pages a sweep may touch in one transaction, so that with their
// neighbours they fit the journal's own disk space.
func (w *WAL) pagesAtOnce() int64 { return w.journalAllocation() / pageSize / 4 }

// shrink cuts free pages off a file that a backlog has made large, once so little is
// stored that few must move.
func (w *WAL) shrink(c *change) (more bool, _ error) {
	keep := min(w.options.MaxSize-w.journalSize(), 64<<20) / pageSize
	total, free, err := c.pages()
	excess := min(free, total-keep)
	if err != nil || excess <= 0 || c.Live.Bytes > w.journalSize() {
		return false, err
	}
	_, err = c.tx.Exec(fmt.Sprintf("PRAGMA incremental_vacuum(%d)", min(excess, w.pagesAtOnce())))
	return excess > w.pagesAtOnce(), err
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

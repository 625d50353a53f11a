package wal

import (
	"bytes"
	"context"
	"database/sql"
	"errors"
	"sync"
	"time"

	"github.com/gofrs/flock"
	"github.com/google/uuid"

	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

// WAL is an open, locked WAL. Its methods may be called from any goroutine, and each
// of its channels by one.
type WAL struct {
	options              Options
	lock                 *flock.Flock
	stored, freed, moved chan struct{}

	writing sync.Mutex // held through a transaction; taken before mu
	db      *sql.DB

	mu      sync.Mutex // never held during I/O
	state   State      // as stored; changed only under both locks
	cursors Cursors    // perhaps ahead of the stored ones
	stuck   bool       // the last append found no room
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Stored signals that there are new batches, or that one found no room.
func (w *WAL) Stored() <-chan struct{} { return w.stored }

// Freed signals that batches were deleted.
func (w *WAL) Freed() <-chan struct{} { return w.freed }

// Moved signals that a cursor has moved, so that [WAL.Sync] has work.
func (w *WAL) Moved() <-chan struct{} { return w.moved }

// State returns the state, with the latest cursors.
func (w *WAL) State() State {
	w.mu.Lock()
	defer w.mu.Unlock()
	s := w.state
	s.Cursors = w.cursors
	return s
}

// update runs a transaction, which also stores the cursors.
func (w *WAL) update(do func(*change) error) error {
	w.writing.Lock()
	defer w.writing.Unlock()
	state, err := transact(w.db, w.State(), do)
	if err == nil {
		w.mu.Lock()
		w.state = state
		w.mu.Unlock()
	}
	return err
}

// Identify stores the ids. Positions belong to the input's id, and go if that changes.
func (w *WAL) Identify(ids Identity) error {
	if w.State().Identity == ids {
		return nil
	}
	return w.update(func(c *change) (err error) {
		if c.Input != "" && c.Input != ids.Input {
			c.Positions = 0
			_, err = c.tx.Exec("DELETE FROM agent_position")
		}
		c.Identity = ids
		return err
	})
}

// Positions returns the tailer's stored state.
func (w *WAL) Positions() ([]tail.Position, error) { return positions(context.Background(), w.db) }

// Append stores batches together with the positions that they lead to. Dropped counts
// events that those positions pass over. If it fails, with [ErrFull] for one, nothing is stored.
func (w *WAL) Append(blobs []wire.Blob, reached []tail.Position, dropped int64) error {
	err := w.update(func(c *change) error {
		if err := w.checkRoom(c, blobs); err != nil {
			return err
		}
		for _, blob := range blobs {
			if err := c.enqueue(Batch{Blob: blob}); err != nil {
				return err
			}
		}
		c.Dropped += dropped
		c.Reread = c.Reread && len(reached) == 0
		return c.place(reached)
	})
	if len(blobs) > 0 {
		w.mu.Lock()
		w.stuck = err != nil
		w.mu.Unlock()
		signal(w.stored)
	}
	return err
}

func (w *WAL) checkRoom(c *change, blobs []wire.Blob) error {
	// One batch goes into an empty WAL whatever its size, or it would wait for ever.
	if len(blobs) == 0 || len(blobs) == 1 && c.Live.Batches+c.Dead.Batches == 0 {
		return nil
	}
	total, free, err := c.pages()
	pages := total - free + 2 // the trees may grow too
	for _, blob := range blobs {
		pages += int64(len(blob))/(pageSize-4) + 1
	}
	if err == nil && pages*pageSize > w.options.MaxSize-w.journalSize() {
		return ErrFull
	}
	return err
}

func (c *change) pages() (total, free int64, err error) {
	err = errors.Join(c.tx.QueryRow("PRAGMA page_count").Scan(&total), c.tx.QueryRow("PRAGMA freelist_count").Scan(&free))
	return total, free, err
}

// Crowded reports whether the WAL is out of room, or more than half full of batches
// that have not settled. Where ACKED ones are retained, only the first is known.
func (w *WAL) Crowded() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stuck || w.options.Retention == 0 && w.state.Live.Bytes > w.options.MaxSize/2
}

// Next returns some of the batches that follow a number and are not DEAD, oldest first.
func (w *WAL) Next(after int64) (next []Batch, _ error) {
	const enoughBytes = 512 << 10
	if after >= w.State().LastBatch {
		return nil, nil
	}
	size := 0
	for b, err := range batches(context.Background(), w.db, "WHERE number > ? AND refusals = 0 ORDER BY number LIMIT 256", after) {
		if err != nil {
			return nil, err
		}
		next = append(next, b)
		if size += len(b.Blob); size >= enoughBytes {
			break
		}
	}
	return next, nil
}

// Continues reports whether the history that a source has under this WAL's id is this WAL's own.
func (w *WAL) Continues(welcome wire.Welcome) (bool, error) {
	state, sums := w.State(), map[int64]uint32{}
	for _, mark := range []wire.Mark{welcome.Settled, welcome.Accepted} {
		if mark.Number <= state.LastBatch {
			sums[mark.Number] = mark.Checksum // taken on trust if the batch was dropped or lost since
		}
	}
	for b, err := range batches(context.Background(), w.db, "WHERE number IN (?, ?)", welcome.Settled.Number, welcome.Accepted.Number) {
		if err != nil {
			return false, err
		}
		sums[b.Number] = b.Info.Checksum
	}
	return welcome.Continues(state.Settled, func(number int64) (uint32, bool) {
		sum, ok := sums[number]
		return sum, ok
	}), nil
}

// Rename gives the WAL a new id, under which no source knows any of its batches.
func (w *WAL) Rename() error {
	return w.update(func(c *change) error {
		c.ID = uuid.NewString()
		return nil
	})
}

func (w *WAL) move(do func(*Cursors)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	before := w.cursors
	if do(&w.cursors); w.cursors != before {
		signal(w.moved)
	}
}

// Send makes the unsettled batches up to a number SENDING, and all later ones PENDING.
func (w *WAL) Send(number int64) { w.move(func(c *Cursors) { c.Sent = number }) }

// Resurrect makes every SENDING batch PENDING.
func (w *WAL) Resurrect() { w.Send(0) }

// Deliver notes that the events up to an id need not be sent again.
func (w *WAL) Deliver(event int64) { w.move(func(c *Cursors) { c.Delivered = event }) }

// Settle makes the batches up to a mark ACKED.
func (w *WAL) Settle(mark wire.Mark) {
	w.move(func(c *Cursors) {
		if mark.Number > c.Settled.Number {
			c.Settled = mark
		}
	})
}

// Describe stores a line about the connection.
func (w *WAL) Describe(link string) { w.move(func(c *Cursors) { c.Link = link }) }

// SetAside makes some events of a batch DEAD, as a batch of their own whose number it
// returns. The rest keep their place, less any that have been delivered.
func (w *WAL) SetAside(b Batch, refusals int, bad func(index int) bool) (number int64, _ error) {
	lines, err := b.Lines(nil)
	if err != nil {
		return 0, err
	}
	var kept, refused []byte
	var keptEvents int64
	dead := Batch{Refusals: int64(refusals), Created: b.Created}
	id, delivered := b.FirstEvent, w.State().Delivered
	for line := range bytes.Lines(lines) {
		switch {
		case id <= delivered:
		case !bad(int(id - b.FirstEvent)):
			kept, keptEvents = append(kept, line...), keptEvents+1
		case refused == nil:
			dead.FirstEvent = id
			fallthrough
		default:
			refused = append(refused, line...)
		}
		id++
	}
	err = w.update(func(c *change) error {
		gone, err := c.remove("number = ?", b.Number)
		if err != nil || gone.Batches == 0 { // dropped meanwhile
			return err
		}
		if kept != nil {
			b.FirstEvent, b.Blob = id-keptEvents, wire.AppendBlob(nil, kept)
			err = c.put(b)
		}
		if err == nil && refused != nil {
			dead.Number, dead.Blob = c.LastBatch+1, wire.AppendBlob(nil, refused)
			err = c.put(dead)
		}
		return err
	})
	signal(w.freed)
	return dead.Number, err
}

// Backlog tallies the batches that are PENDING or SENDING, and gives the time of the oldest.
func (w *WAL) Backlog() (backlog Tally, since time.Time, err error) {
	w.writing.Lock()
	defer w.writing.Unlock()
	s := w.State()
	var acked Tally
	var created int64
	err = w.db.QueryRow(`SELECT count(*), coalesce(sum(events), 0), coalesce(sum(length(payload)), 0),
		coalesce((SELECT created_at FROM agent_batch WHERE number > ?1 AND refusals = 0 ORDER BY number LIMIT 1), ?2)
		FROM agent_batch WHERE number <= ?1 AND refusals = 0`, s.Settled.Number, time.Now().UnixMilli()).
		Scan(&acked.Batches, &acked.Events, &acked.Bytes, &created)
	s.Live.Add(acked, -1)
	return s.Live, time.UnixMilli(created), classify(err)
}

// Close closes and unlocks the WAL. Cursors that moved since the last [WAL.Sync] are not stored.
func (w *WAL) Close() error { return release(w.db, w.lock) }

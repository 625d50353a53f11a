package agent

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/config"
	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wal"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

const (
	// Reading goes on during a sync, until this much is waiting to be stored.
	queuedBytes, queuedParcels = 3 << 20, 32
	// gatherTime is how long a batch of a backlog waits for others to share its sync.
	gatherTime = 20 * time.Millisecond
	// sweepPause is the least time between two sweeps, each of which costs a sync.
	sweepPause = 100 * time.Millisecond
	// diskPause is the time between attempts to write to a full disk.
	diskPause = time.Second
	// dropGrace is how long a connected source gets to make room before events are dropped.
	dropGrace = 5 * time.Second
)

// spool is an agent with its WAL and its files open.
type spool struct {
	*Agent
	wal        *wal.WAL
	tailer     *tail.Tailer
	unstored   tail.Batch // the first positions, if there was no room for them
	batchBytes int
	parcels    chan parcel         // from read to write
	memory     *semaphore.Weighted // of the parcels that are not yet stored

	full   atomic.Bool
	warned time.Time // that the WAL is full
	since  time.Time // when it became full, not counting the room that dropping made
}

// parcel is a batch, perhaps of no events, with the positions that it leads to.
type parcel struct {
	blob      wire.Blob
	events    int64
	positions []tail.Position
	more      bool // the files had more to read
}

// weight is a parcel's share of queuedBytes. The least is such that the channel never fills.
func (p parcel) weight() int64 {
	return min(max(int64(len(p.blob)), queuedBytes/queuedParcels), queuedBytes)
}

// storeStart stores where reading begins, so that a kill just after the start does
// not make the next one skip to the files' new ends.
func (s *spool) storeStart() error {
	if err := s.tailer.Read(&s.unstored, 0); err != nil || s.unstored.Empty() {
		return err
	}
	err := s.append(parcel{positions: s.unstored.Positions})
	if noRoom(err) {
		return nil
	}
	s.unstored.Reset()
	return err
}

// read hands on a batch as soon as it is full or the files have no more, so that
// batches are large under a backlog and a lone line does not wait.
func (s *spool) read(ctx context.Context) error {
	batch := s.unstored
	var scratch []byte
	for ctx.Err() == nil {
		err := s.tailer.Read(&batch, s.batchBytes)
		caughtUp := len(batch.Events) < s.batchBytes
		if !batch.Empty() {
			p := parcel{events: int64(batch.Count), positions: slices.Clone(batch.Positions), more: !caughtUp}
			if batch.Count > 0 {
				scratch = wire.AppendBlob(scratch[:0], batch.Events)
				p.blob = bytes.Clone(scratch)
			}
			batch.Reset()
			if err := s.handOver(ctx, p, &batch); err != nil {
				return err
			}
		}
		if err != nil {
			return err
		}
		if caughtUp {
			s.tailer.Wait(ctx)
		}
	}
	return nil
}

// handOver waits for the writer, and meanwhile lets the tailer keep track of rotations.
func (s *spool) handOver(ctx context.Context, p parcel, next *tail.Batch) error {
	for !s.memory.TryAcquire(p.weight()) {
		wait, cancel := context.WithTimeout(ctx, s.Config.Input.PollInterval)
		err := s.memory.Acquire(wait, p.weight())
		if cancel(); err == nil {
			break
		}
		if ctx.Err() != nil {
			return nil //nolint:nilerr // its positions are not stored either, so it is read again
		}
		if err := s.tailer.Read(next, 0); err != nil {
			return err
		}
	}
	s.parcels <- p
	return nil
}

// write stores parcels until there are no more. Once ctx has ended it does not wait for room.
func (s *spool) write(ctx context.Context) error {
	for first := range s.parcels {
		group, weight := s.gather(first)
		if len(group) > 1 && !s.full.Load() {
			if err := s.append(group...); err == nil {
				s.memory.Release(weight)
				continue
			} else if !noRoom(err) {
				return err
			}
		}
		for _, p := range group {
			if stored, err := s.store(ctx, p); !stored {
				return err
			}
			s.memory.Release(p.weight())
		}
	}
	return nil
}

// gather returns a parcel with those that are waiting behind it, or about to.
func (s *spool) gather(first parcel) (group []parcel, weight int64) {
	group, weight = []parcel{first}, first.weight()
	late := time.After(gatherTime)
	// The other half is the reader's, during the sync.
	for weight < queuedBytes/2 && (len(s.parcels) > 0 || group[len(group)-1].more) {
		select {
		case p, open := <-s.parcels:
			if !open {
				return group, weight
			}
			group, weight = append(group, p), weight+p.weight()
		case <-late:
			return group, weight
		}
	}
	return group, weight
}

func noRoom(err error) bool { return errors.Is(err, wal.ErrFull) || errors.Is(err, wal.ErrDisk) }

func (s *spool) append(group ...parcel) error {
	var blobs []wire.Blob
	var positions []tail.Position
	for _, p := range group {
		if positions = append(positions, p.positions...); p.events > 0 {
			blobs = append(blobs, p.blob)
		}
	}
	return s.wal.Append(blobs, positions, 0)
}

// store appends one parcel, and does as queue.when-full says while there is no room.
func (s *spool) store(ctx context.Context, p parcel) (stored bool, _ error) {
	for reclaimed, dropped := false, false; ; {
		cause := s.append(p)
		if !noRoom(cause) {
			s.full.Store(dropped || p.events == 0 && s.full.Load())
			return cause == nil, cause
		}
		if ctx.Err() != nil {
			return false, nil //nolint:nilerr // the parcel is read again at the next start
		}
		if !reclaimed {
			if err := s.wal.Reclaim(ctx); err != nil && !noRoom(err) {
				return false, err
			}
			reclaimed = true
			continue
		}
		if !s.full.Swap(true) {
			s.since = time.Now()
		}
		s.warnOfFull(cause)

		var err error
		switch policy := s.Config.Queue.WhenFull; {
		case s.shipped.Connected.Load() && time.Since(s.since) < dropGrace:
		case policy == config.DropNewest:
			if err = s.wal.Append(nil, p.positions, p.events); err == nil {
				return true, nil
			}
		case policy == config.DropOldest:
			var events int64
			if events, err = s.wal.DropOldest(); events > 0 && err == nil {
				dropped = true
				continue
			}
		}
		if err != nil && !noRoom(err) {
			return false, err
		}
		select {
		case <-s.wal.Freed():
		case <-time.After(diskPause):
		case <-ctx.Done():
		}
		reclaimed = s.Config.Queue.AckedRetention == 0 // otherwise the sweeper does it
	}
}

func (s *spool) warnOfFull(cause error) {
	if time.Since(s.warned) < time.Minute {
		return
	}
	s.warned = time.Now()
	state := s.wal.State()
	problem := diag.WALFull.Warnf("%v; reading waits until there is room", cause)
	if policy := s.Config.Queue.WhenFull; policy != config.Block {
		problem = diag.WALFull.Warnf("%v; dropping events, as queue.when-full is %s; %d were dropped before", cause, policy, state.Dropped)
	}
	switch {
	case errors.Is(cause, wal.ErrDisk):
		problem.Fix("free some space on the disk of %s", s.WALPath)
	case state.Dead.Bytes > state.Live.Bytes:
		problem.Fix("DEAD batches fill it; stop the agent, and run `culvert-agent db wal-retry-dead` or `wal-purge-dead`")
	default:
		problem.Fix("check the source, or raise queue.max-size")
	}
	diag.Log(s.Log, problem)
}

// sweep runs whenever a cursor has moved, and while ACKED batches are being kept.
func (s *spool) sweep(ctx context.Context) error {
	for {
		var again <-chan time.Time
		switch err := s.wal.Sync(ctx); {
		case noRoom(err):
			again = time.After(diskPause)
		case err != nil:
			return err
		case s.Config.Queue.AckedRetention > 0 && s.wal.State().Live.Batches > 0:
			again = time.After(min(s.Config.Queue.AckedRetention, time.Minute))
		}
		// When the writer is waiting for room, so is everything else.
		if s.full.Load() {
			time.Sleep(sweepPause / 10)
		} else {
			time.Sleep(sweepPause)
		}
		select {
		case <-s.wal.Moved():
		case <-again:
		case <-ctx.Done():
			return nil
		}
	}
}

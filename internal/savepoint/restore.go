package savepoint

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Restore makes the ledger hold the newest state of the job from, be it the
// ledger's own or a file's, under the id as. Neither job may be running, and an id
// other than from must be free.
func (s *Storage) Restore(ctx context.Context, l *ledger.Ledger, from, as int64) error {
	for _, job := range slices.Compact([]int64{from, as}) {
		unlock, err := l.Lock(ctx, job)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if from != as {
		if err := checkFree(ctx, l, from, as); err != nil {
			return err
		}
	}
	own, err := l.Stamp(ctx, from)
	if err != nil {
		return err
	}
	snapshot, place, err := s.newer(ctx, from, own)
	switch {
	case err != nil:
		return err
	case snapshot != nil:
		s.log.Info("restoring from a savepoint file", "job", as, "file", place)
	case own == nil:
		return diag.UnknownJob.Errorf("there is no job %d to restore: the ledger does not know it, and %s holds no savepoint", from, s.shelf.place(nameIn(from, ""))).
			Fix("check the id, the state folder and checkpoint.storage; SeaTunnel's own .ser files cannot be restored")
	case from == as:
		return nil
	default:
		if snapshot, err = l.Export(ctx, from); err != nil {
			return err
		}
	}
	return l.Import(ctx, snapshot, as)
}

// checkFree refuses an id that is taken, unless by a copy of from that has done
// nothing yet, so that a restore which then failed to start can be asked for again.
func checkFree(ctx context.Context, l *ledger.Ledger, from, as int64) error {
	taken, err := l.Stamp(ctx, as)
	if err != nil || taken == nil {
		return err
	}
	if n := len(taken.Ancestors); n > 0 && taken.Ancestors[n-1].ID == from && taken.Generation == taken.Ancestors[n-1].Generation+1 {
		return nil
	}
	return diag.JobIDTaken.Errorf("job %d cannot be restored as %d, since there is a job with that id", from, as).Fix("use another id")
}

// newer returns the job's newest file if it is later than own, which may be nil.
func (s *Storage) newer(ctx context.Context, job int64, own *ledger.Stamp) (*ledger.Snapshot, string, error) {
	files, _, err := s.list(ctx, job)
	switch {
	case err != nil && own != nil && ctx.Err() == nil:
		diag.Log(s.log, diag.StorageFailed.Warnf("job %d goes on from the ledger, without a look for a later savepoint: %w", job, err))
		return nil, "", nil
	case err != nil || len(files) == 0:
		return nil, "", err
	case own != nil && files[0].incarnation == own.Incarnation && files[0].generation <= own.Generation:
		return nil, "", nil // this ledger wrote it
	}
	name := nameIn(job, files[0].name)
	data, err := call(ctx, s, "read", name, fetchLimit, func(ctx context.Context) ([]byte, error) { return s.shelf.get(ctx, name) })
	if err != nil {
		return nil, "", err
	}
	place := s.shelf.place(name)
	snapshot, err := decode(data, job, place)
	if err != nil || own != nil && !snapshot.After(*own) {
		return nil, "", err
	}
	return snapshot, place, nil
}

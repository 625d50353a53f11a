package ledger

import (
	"context"
	"fmt"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Enumerator is the right of one attempt to add a source's splits.
type Enumerator struct {
	run     Run
	source  int
	attempt int64
	// State is what the last Add stored, in this attempt or an earlier one.
	State []byte
	// Previous is what the last finished job of this name remembered of the source.
	Previous []byte
	// Sealed is set if an earlier attempt of this generation called [Enumerator.Seal].
	Sealed bool
}

// RegisterEnumerator admits an attempt that is newer than any before it.
func (r Run) RegisterEnumerator(ctx context.Context, source int, attempt int64) (*Enumerator, error) {
	e := &Enumerator{run: r, source: source, attempt: attempt}
	return e, r.write(ctx, func(tx *tx) error {
		if !tx.row(`INSERT INTO enumerators (job, source, generation, attempt) VALUES ($1, $2, $3, $4)
			ON CONFLICT (job, source) DO UPDATE SET attempt = excluded.attempt WHERE enumerators.attempt < excluded.attempt
			RETURNING state, sealed`, r.Job, source, r.Generation, attempt).into(&e.State, &e.Sealed) {
			return fenced(r.Job)
		}
		tx.row(`SELECT m.state FROM memories m, jobs j WHERE j.id = $1 AND m.name = j.name AND m.source = $2`, r.Job, source).into(&e.Previous)
		return nil
	})
}

// write gives body the number of splits that the source has.
func (e *Enumerator) write(ctx context.Context, body func(tx *tx, splits int64)) error {
	defer e.run.ledger.notify()
	return e.run.ledger.write(ctx, func(tx *tx) error {
		var splits int64
		if !tx.row(`UPDATE enumerators SET attempt = $4 WHERE job = $1 AND source = $2 AND generation = $3 AND attempt = $4 RETURNING splits`,
			e.run.Job, e.source, e.run.Generation, e.attempt).into(&splits) {
			return fenced(e.run.Job)
		}
		body(tx, splits)
		return nil
	})
}

// Add stores the state and those of the splits whose ids are new, and returns
// how many those are.
func (e *Enumerator) Add(ctx context.Context, state []byte, splits []connector.Split) (added int64, err error) {
	err = e.write(ctx, func(tx *tx, before int64) {
		for _, s := range splits {
			added += tx.exec(`INSERT INTO splits (job, source, id, seq, spec, unbounded, size, resume_at)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8) ON CONFLICT DO NOTHING`,
				e.run.Job, e.source, s.ID, before+added, s.Spec, s.Unbounded, s.Size, s.Position)
		}
		tx.exec(`UPDATE enumerators SET state = $3, splits = $4 WHERE job = $1 AND source = $2`, e.run.Job, e.source, state, before+added)
	})
	if err != nil {
		return 0, err
	}
	e.State = state
	return added, nil
}

// Generation returns that of the run.
func (e *Enumerator) Generation() int64 { return e.run.Generation }

// Find returns a split at its settled position, or nil.
func (e *Enumerator) Find(ctx context.Context, id string) (split *connector.Split, err error) {
	err = e.run.ledger.read(ctx, func(tx *tx) error {
		for _, s := range collect(tx, splitOf, `SELECT `+splitColumns+` FROM splits WHERE job = $1 AND source = $2 AND id = $3`, e.run.Job, e.source, id) {
			split = &s.Split
		}
		return nil
	})
	return split, err
}

// IDs returns the ids of the splits, in the order added.
func (e *Enumerator) IDs(ctx context.Context) (ids []string, err error) {
	err = e.run.ledger.read(ctx, func(tx *tx) error {
		ids = collect(tx, single[string], `SELECT id FROM splits WHERE job = $1 AND source = $2 ORDER BY seq`, e.run.Job, e.source)
		return nil
	})
	return ids, err
}

// Remove deletes bounded splits. A lane that has one may still settle it, to no effect.
func (e *Enumerator) Remove(ctx context.Context, ids []string) error {
	return e.write(ctx, func(tx *tx, _ int64) {
		for _, id := range ids {
			tx.exec(`DELETE FROM splits WHERE job = $1 AND source = $2 AND id = $3 AND NOT unbounded`, e.run.Job, e.source, id)
		}
	})
}

// Amend stores the state, with a new spec and position for an unbounded split.
// No lane may have claimed it in this generation.
func (e *Enumerator) Amend(ctx context.Context, state []byte, split connector.Split) error {
	err := e.write(ctx, func(tx *tx, _ int64) {
		if tx.exec(`UPDATE splits SET spec = $4, resume_at = $5 WHERE job = $1 AND source = $2 AND id = $3 AND unbounded AND lane IS NULL`,
			e.run.Job, e.source, split.ID, split.Spec, split.Position) == 0 && tx.err == nil {
			tx.err = fmt.Errorf("the split %s is unknown, bounded or being read", split.ID)
		}
		tx.exec(`UPDATE enumerators SET state = $3 WHERE job = $1 AND source = $2`, e.run.Job, e.source, state)
	})
	if err == nil {
		e.State = state
	}
	return err
}

// Seal notes that no more splits will come in this generation.
func (e *Enumerator) Seal(ctx context.Context) error {
	return e.write(ctx, func(tx *tx, _ int64) {
		tx.exec(`UPDATE enumerators SET sealed = TRUE WHERE job = $1 AND source = $2`, e.run.Job, e.source)
	})
}

// Drained reports whether all bounded splits have finished and settled, and if
// so returns them.
func (e *Enumerator) Drained(ctx context.Context) (splits []connector.Split, drained bool, err error) {
	return e.run.BoundedSplits(ctx, e.source)
}

// BoundedSplits is [Enumerator.Drained] for any source of the run.
func (r Run) BoundedSplits(ctx context.Context, source int) (splits []connector.Split, drained bool, err error) {
	err = r.ledger.read(ctx, func(tx *tx) error {
		const bounded = ` FROM splits WHERE job = $1 AND source = $2 AND NOT unbounded`
		if drained = !tx.row(`SELECT seq`+bounded+` AND NOT finished LIMIT 1`, r.Job, source).into(new(int64)); drained {
			for _, s := range collect(tx, splitOf, `SELECT `+splitColumns+bounded+` ORDER BY seq`, r.Job, source) {
				splits = append(splits, s.Split)
			}
		}
		return nil
	})
	return splits, drained, err
}

// Split is a split with how much of it has settled.
type Split struct {
	connector.Split
	Progress int64
}

const splitColumns = `id, spec, unbounded, size, resume_at, progress`

func splitOf(row cursor) (s Split) {
	row.into(&s.ID, &s.Spec, &s.Unbounded, &s.Size, &s.Position, &s.Progress)
	return s
}

package ledger

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Heir returns the id of a job that was started from j's state and can still resume, or 0.
// It counts on what j has staged.
func (l *Ledger) Heir(ctx context.Context, j Job) (int64, error) {
	return l.another(ctx, j, func(o Job) bool { return o.descendsFrom(j.Incarnation) })
}

// Ancestor returns the id of a job that j was started from and that can still resume, or 0.
func (l *Ledger) Ancestor(ctx context.Context, j Job) (int64, error) {
	return l.another(ctx, j, func(o Job) bool { return j.descendsFrom(o.Incarnation) })
}

// Coheir returns the id of a job that has an ancestor in common with j and can still resume, or 0.
func (l *Ledger) Coheir(ctx context.Context, j Job) (int64, error) {
	return l.another(ctx, j, func(o Job) bool { return len(j.Ancestors) > 0 && o.descendsFrom(j.Ancestors[0].Incarnation) })
}

// Namesake returns the id of a job with j's name and plugins that can still resume, or 0.
func (l *Ledger) Namesake(ctx context.Context, j Job) (int64, error) {
	return l.another(ctx, j, func(o Job) bool { return o.Name == j.Name && o.Shape == j.Shape })
}

func (j Job) descendsFrom(incarnation string) bool {
	return slices.ContainsFunc(j.Ancestors, func(a connector.Life) bool { return a.Incarnation == incarnation })
}

// another returns the id of a job other than j that can resume and matches, or 0.
func (l *Ledger) another(ctx context.Context, j Job, matches func(Job) bool) (found int64, err error) {
	err = l.read(ctx, func(tx *tx) error {
		found = 0
		ids := collect(tx, single[int64], `SELECT id FROM jobs WHERE phase <> $1 AND id <> $2`, Closed, j.ID)
		if at := slices.IndexFunc(ids, func(id int64) bool { return matches(jobOf(tx, id)) }); at >= 0 {
			found = ids[at]
		}
		return nil
	})
	return found, err
}

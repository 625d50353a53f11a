package ledger

import (
	"context"
	"slices"

	"github.com/culvert-sync/culvert/internal/connector"
)

// Heir returns the id of a job that was started from j's state and can still resume, or 0.
// It counts on what j has staged.
func (l *Ledger) Heir(ctx context.Context, j Job) (heir int64, err error) {
	err = l.read(ctx, func(tx *tx) error {
		heir = 0
		for _, id := range collect(tx, single[int64], `SELECT id FROM jobs WHERE phase <> $1 AND ancestors <> '[]' AND id <> $2`, Closed, j.ID) {
			if slices.ContainsFunc(jobOf(tx, id).Ancestors, func(a connector.Life) bool { return a.ID == j.ID && a.Incarnation == j.Incarnation }) {
				heir = id
			}
		}
		return nil
	})
	return heir, err
}

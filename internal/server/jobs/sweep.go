package jobs

import (
	"errors"
	"time"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// sweepInterval is the longest time between two looks for failed jobs that are due.
const sweepInterval = time.Hour

// sweep discards the batch jobs that failed long ago, as those of a scheduler pile up.
func (m *Manager) sweep() {
	page, err := m.opts.Ledger.Submissions(m.life, ledger.Page{States: []ledger.State{ledger.Failed}, Oldest: true})
	if err != nil {
		return // there is a next time
	}
	for _, s := range page {
		if r, err := decode(s); err != nil || !m.overdue(r) {
			continue
		}
		_, err := m.discardIf(m.life, client.ID(s.Job), client.DiscardOptions{}, m.overdue)
		if refused, ok := errors.AsType[*Refusal](err); ok && !refused.Passing {
			diag.Log(m.logger(s.Job), diag.CleanupFailed.Warnf("what the job has staged stays, since it can no longer be planned: %w", err))
			_, _ = m.discardIf(m.life, client.ID(s.Job), client.DiscardOptions{Offline: true}, m.overdue) // likewise
		}
	}
}

// overdue spares a job whose state is worth more than a new run: it follows a log, was once saved
// on purpose, has begun to publish, or holds rows that their sender has forgotten.
func (m *Manager) overdue(r *record) bool {
	j, id := r.report, int64(r.report.ID)
	if j.State != client.Failed || !j.Restorable || j.Mode != client.Batch || j.Savepoint != nil || time.Since(j.Ended) < m.opts.KeepFailed {
		return false
	}
	// The ledger also knows of a savepoint taken elsewhere, and of what `culvert run` has done since.
	stored, err := m.opts.Ledger.Job(m.life, id)
	if err != nil || stored.Phase == ledger.Drained || len(stored.Ancestors) > 0 ||
		stored.State == ledger.SavepointDone || stored.State == ledger.Finished || time.Since(stored.Updated) < m.opts.KeepFailed {
		return false
	}
	owing, err := m.opts.Ledger.HasParcels(m.life, id)
	return err == nil && !owing
}

package jobs

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/culvert-sync/culvert/client"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

// Job returns a job as it stands. For one that the server does not know, the error
// has the code [diag.UnknownJob].
func (m *Manager) Job(ctx context.Context, id client.ID) (client.Job, error) {
	if e := m.find(int64(id)); e != nil {
		return e.view(ctx), nil
	}
	r, err := m.stored(ctx, int64(id))
	switch {
	case err != nil:
		return client.Job{}, err
	case r == nil:
		return client.Job{}, unknown(id)
	}
	return r.report, nil
}

func unknown(id client.ID) error {
	return diag.UnknownJob.Errorf("the server has no job %d", id).Fix("check the id")
}

// Jobs lists jobs, without their histories.
func (m *Manager) Jobs(ctx context.Context, f client.Filter) (client.JobList, error) {
	page := ledger.Page{Oldest: f.Oldest, Offset: f.Offset, Limit: f.Limit}
	for _, state := range f.States {
		page.States = append(page.States, ledger.State(state))
	}
	stored, err := m.opts.Ledger.Submissions(ctx, page)
	if err != nil {
		return client.JobList{}, err
	}
	list := client.JobList{Jobs: make([]client.Job, len(stored))}
	for i, s := range stored {
		j := &list.Jobs[i]
		if e := m.find(s.Job); e != nil && (s.State == pending || s.State == ledger.Running) {
			*j = e.view(ctx)
		} else if err := json.Unmarshal(s.Report, j); err != nil {
			return list, diag.LedgerFailed.Errorf("the record of job %d is damaged: %w", s.Job, err)
		}
		j.Pipelines, j.Warnings, j.BadRows = nil, nil, nil
	}
	overview, err := m.Overview(ctx)
	for state, count := range overview.Jobs {
		if len(f.States) == 0 || slices.Contains(f.States, state) {
			list.Total += count
		}
	}
	return list, err
}

// Overview counts the jobs and the slots. It leaves the version out.
func (m *Manager) Overview(ctx context.Context) (client.Overview, error) {
	o := client.Overview{Jobs: map[client.State]int{}, Slots: m.opts.Slots, FreeSlots: m.room.freeSlots()}
	counts, err := m.opts.Ledger.CountSubmissions(ctx)
	for state, count := range counts {
		o.Jobs[client.State(state)] = count
	}
	return o, err
}

package file

import (
	"context"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Change implements [connector.Changer]. The next batch brings the new columns.
func (w *writer) Change(_ context.Context, c *table.Change) error {
	return connector.KeepRows(w.lane.Job.Log, c)
}

// follow starts new files if a batch has other columns than the table's last.
func (w *writer) follow(ctx context.Context, t *tableWriter, now *table.Table) error {
	if t.input == now || t.input.RowType().Equal(now.RowType()) {
		return nil
	}
	var problems diag.List
	config := *t.config
	config.set = config.set.ReportingTo(&problems)
	next := config.target(now, w.store)
	for _, problem := range problems.All() {
		if !problem.Warning {
			return diag.SchemaChangeRefused.Errorf("the columns of %s changed: %w", now.ID, problem)
		}
	}
	if err := w.endPart(ctx, t); err != nil {
		return err
	}
	w.lane.Job.Log.Info("the next files have other columns", "table", now.ID, "columns", next.output.Names())
	t.target = next
	return w.openFormat(t)
}

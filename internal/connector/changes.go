package connector

import (
	"log/slog"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

// Changes says whether the rows of a table can be the updates and deletes of a log, and
// what tells them apart. Where tables merge, the highest counts.
type Changes uint8

// The values, from the least to the most that they ask of a sink.
const (
	OnlyInserts     Changes = iota
	LabelledChanges         // a column says what kind each row is, so appending them gives a log
	KeylessChanges          // the source has no key for them
	KeyedChanges            // the source has one, which a transform may have dropped
)

// ChangeTracer is a [Transform] that says what becomes of change rows. Any other is
// taken to give only inserts.
type ChangeTracer interface {
	Changes(in map[table.ID]Changes) map[table.ID]Changes
}

// KeepRows is [Changer.Change] for a sink whose rows name their own columns, and which
// cannot clear its target. It refuses a truncate, unless the table is only read afresh.
func KeepRows(log *slog.Logger, c *table.Change) error {
	switch {
	case c.Truncates() && c.Afresh:
		diag.Log(log, diag.ChangeSkipped.Warnf("%s is read afresh, and the sink keeps its earlier rows", c.Before.ID))
	case c.Truncates():
		return diag.SchemaChangeRefused.Errorf("%s was truncated, and the sink cannot take back its rows", c.Before.ID).
			Fix("resume the job with debezium { skipped.operations = t } in the source")
	}
	return nil
}

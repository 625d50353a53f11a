//go:build unix

package jdbc_test

import (
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// A lost session may be a crashed server, which has undone the commits that were not synced.
func TestNoCheckpointPassesUpsertsThatACrashCouldHaveUndone(t *testing.T) {
	t.Parallel()
	db := dbtest.Postgres(t)
	items := &table.Table{
		ID: table.ID{Database: "shop", Name: "items"}, PrimaryKey: &table.Key{Columns: []table.KeyColumn{{Name: "id"}}},
		Columns: []table.Column{{Name: "id", Type: table.Of(table.Int)}, {Name: "text", Type: table.Of(table.String)}},
	}
	m := newMirror(t, db, "", items)
	m.lane.Transaction = false
	m.reopen()
	cut := func() {
		db.Exec("SELECT pg_terminate_backend(pid, 60000) FROM pg_locks WHERE locktype = 'advisory' AND database = (SELECT oid FROM pg_database WHERE datname = current_database())")
	}
	flushed := strings.Repeat("x", table.BatchSize)
	m.write(items, "+I 1 "+flushed)
	m.commit()
	cut()
	m.write(items, "+I 2 "+flushed) // nothing was at stake, so it has reconnected
	db.Expect("SELECT count(*) FROM items", "2")
	cut()
	if err := m.tryCommit(); !diag.IsTransient(err) {
		t.Errorf("the checkpoint gave %v, and should have the lane write its rows again", err)
	}
}

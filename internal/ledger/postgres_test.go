package ledger

import (
	"context"
	"database/sql"
	"os"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	os.Exit(code)
}

// plainStore is just enough of a store to run the ledger's SQL on PostgreSQL.
type plainStore struct{ store }

func (plainStore) begin(ctx context.Context, db *sql.DB, _ bool) (*sql.Tx, error) {
	return db.BeginTx(ctx, nil)
}

func (plainStore) explain(err error) error { return err }

// onBoth runs a test on SQLite and on PostgreSQL. Each call of fresh gives an empty ledger.
func onBoth(t *testing.T, test func(t *testing.T, fresh func() *Ledger)) {
	t.Run("SQLite", func(t *testing.T) { test(t, func() *Ledger { return open(t, t.TempDir()) }) })
	t.Run("PostgreSQL", func(t *testing.T) {
		test(t, func() *Ledger {
			l := &Ledger{db: dbtest.Postgres(t).SQL, store: plainStore{}}
			check(t, l.write(t.Context(), migrate))
			return l
		})
	})
}

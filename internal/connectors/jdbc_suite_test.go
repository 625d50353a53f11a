//go:build unix

package connectors

import (
	"fmt"
	"io"
	"sync/atomic"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestMain(m *testing.M) {
	defer dbtest.StopAll()
	m.Run()
}

func TestJdbcPassesTheSuite(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, shared *dbtest.DB) {
		var tables atomic.Int64
		place := func(t *testing.T, _ *table.Table) connectortest.Fixture {
			db, name := shared, fmt.Sprint("t", tables.Add(1))
			if db.Kind == dbtest.KindSQLite { // where jobs that share a file take turns
				db = dbtest.SQLite(t)
			}
			return connectortest.Fixture{
				Registry: All(io.Discard),
				Sink:     fmt.Sprintf("Jdbc { %s table = %s }", db.Options(), name),
				Source:   fmt.Sprintf("Jdbc { %s table_path = %q, split.size = 50 }", db.Options(), db.Path(name)),
			}
		}
		subject := connectortest.Subject{New: place, Retyped: true, Nanos: shared.Kind == dbtest.KindSQLite}
		if shared.Kind == dbtest.KindPostgres {
			subject.Without = []string{"c_map", "c_deep"} // jsonb puts keys in an order of its own
		}
		for name, keyed := range map[string]bool{"keyed": true, "unkeyed": false} {
			subject.Keyed = keyed
			t.Run(name, func(t *testing.T) { connectortest.Run(t, subject) })
		}
	})
}

//go:build unix

package postgres

import (
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	os.Exit(code)
}

// rig is a session of the dialect, beside an independent client of its database.
type rig struct {
	*testing.T
	*conn
	db *dbtest.DB
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return open(t, dbtest.Postgres(t), "", dialect.Settings{Native: true, Writing: true})
}

func serverAt(t *testing.T, url string, s dialect.Settings) dialect.Server {
	t.Helper()
	if s.User == "" {
		s.User, s.Password = dbtest.User, dbtest.Password
	}
	s.Secret, s.Warn = func(string) {}, func(*diag.Error) {}
	server, err := parse(url, s)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func open(t *testing.T, db *dbtest.DB, params string, s dialect.Settings) *rig {
	t.Helper()
	c, err := serverAt(t, db.URL+params, s).Connect(t.Context(), db.Name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return &rig{t, c.(*conn), db}
}

func (r *rig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) do(sql string) {
	r.Helper()
	r.check(r.run(r.Context(), sql))
}

func (r *rig) value(sql string) string {
	r.Helper()
	rows, err := r.query(r.Context(), sql)
	r.check(err)
	return strings.Join(rows[0], "|")
}

func (r *rig) id(name string) table.ID {
	return table.ID{Database: r.db.Name, Schema: "public", Name: name}
}

func (r *rig) table(name string) *table.Table {
	r.Helper()
	d, err := r.Describe(r.Context(), r.id(name))
	if r.check(err); d == nil {
		r.Fatalf("there is no table %s", name)
	}
	return d.Table
}

// read returns the rows of a query as a batch of t, and those that were refused.
func (r *rig) read(t *table.Table, sql string) (*table.Batch, []connector.BadRow) {
	r.Helper()
	all := table.NewBuilder(t)
	var refused []connector.BadRow
	into := dialect.NewReceiver(t, 100, table.BatchSize, func(b *table.Batch, bad []connector.BadRow) error {
		for row := range b.Rows {
			all.AppendRow(b, row)
		}
		refused = append(refused, bad...)
		return nil
	})
	r.check(r.Read(r.Context(), dialect.Query{SQL: sql}, into))
	r.check(into.Flush())
	return all.Finish(), refused
}

// rows makes a batch for a table out of a query.
func (r *rig) rows(name, sql string) *table.Batch {
	r.Helper()
	b, refused := r.read(r.table(name), sql)
	if refused != nil {
		r.Fatal(refused)
	}
	return b
}

func expectCode(t *testing.T, err error, code *diag.Code, transient bool) {
	t.Helper()
	if err == nil || diag.From(err, nil).Code != code || diag.IsTransient(err) != transient {
		t.Errorf("got %v (transient: %t), want %s (transient: %t)", err, diag.IsTransient(err), code.ID, transient)
	}
}

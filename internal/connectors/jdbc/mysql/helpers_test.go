package mysql

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestMain(m *testing.M) {
	code := m.Run()
	dbtest.StopAll()
	os.Exit(code)
}

var kinds = []dbtest.Kind{dbtest.KindMySQL, dbtest.KindMariaDB}

var (
	reading = dialect.Settings{NarrowInts: true}
	copying = dialect.Settings{NarrowInts: true, Native: true}
	writing = dialect.Settings{Writing: true, Native: true}
)

// bench is a test with a fresh database.
type bench struct {
	*testing.T
	*dbtest.DB
}

func onBoth(t *testing.T, test func(bench)) {
	t.Parallel()
	for _, kind := range kinds {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			test(bench{t, dbtest.New(t, kind)})
		})
	}
}

func (b bench) check(err error) {
	b.Helper()
	if err != nil {
		b.Fatal(err)
	}
}

func (b bench) id(name string) table.ID { return table.ID{Database: b.Name, Name: name} }

func (b bench) server(url string, s dialect.Settings) dialect.Server {
	b.Helper()
	if s.User == "" {
		s.User, s.Password = b.User, b.Password
	}
	s.Secret, s.Warn = func(string) {}, func(e *diag.Error) { b.Error(e) }
	server, err := parse(strings.Replace(url, "mariadb", "mysql", 1), s)
	b.check(err)
	return server
}

func (b bench) connect(params string, s dialect.Settings) dialect.Conn {
	b.Helper()
	c, err := b.server(b.URL+"?"+params, s).Connect(b.Context(), "")
	b.check(err)
	b.Cleanup(func() { _ = c.Close() })
	return c
}

func (b bench) describe(c dialect.Conn, name string) *table.Table {
	b.Helper()
	d, err := c.Describe(b.Context(), b.id(name))
	if b.check(err); d == nil {
		b.Fatalf("there is no table %s", name)
	}
	return d.Table
}

func (b bench) describeQuery(c dialect.Conn, sql string) *table.Table {
	b.Helper()
	columns, err := c.DescribeQuery(b.Context(), sql)
	b.check(err)
	return &table.Table{Catalog: catalogName, Columns: columns}
}

type result struct {
	batches  []*table.Batch
	bad      []connector.BadRow
	replaced int
}

// String gives a line for each row, with its values as JSON.
func (r result) String() string {
	var text []byte
	for _, b := range r.batches {
		for row := range b.Rows {
			for i, c := range b.Table.Columns {
				text = append(jsonl.AppendValue(text, c.Type, b.Columns[i], row), ' ')
			}
			text[len(text)-1] = '\n'
		}
	}
	return strings.TrimSpace(string(text))
}

func (b bench) read(c dialect.Conn, t *table.Table, sql string) (r result) {
	b.Helper()
	into := dialect.NewReceiver(t, 1000, table.BatchSize, func(batch *table.Batch, bad []connector.BadRow) error {
		r.batches, r.bad = append(r.batches, batch), append(r.bad, bad...)
		return nil
	})
	into.Replaced = func(int, string) { r.replaced++ }
	b.check(c.Read(b.Context(), dialect.Query{SQL: sql}, into))
	b.check(into.Flush())
	return r
}

// batch makes rows of a table, each from its values as JSON.
func (b bench) batch(t *table.Table, rows ...[]string) *table.Batch {
	b.Helper()
	builder := table.NewBuilder(t)
	for _, row := range rows {
		for i, value := range row {
			b.check(jsonl.AppendLiteral(builder.Columns[i], []byte(value)))
		}
		builder.EndRow()
	}
	return builder.Finish()
}

func row(values ...string) []string { return values }

func (b bench) same(got any, want string) {
	b.Helper()
	if text := fmt.Sprint(got); text != want {
		b.Errorf("got\n%s\nwant\n%s", text, want)
	}
}

func (b bench) fails(err error, code *diag.Code, transient bool, text string) {
	b.Helper()
	if err == nil {
		b.Fatalf("no error; want %s", code.ID)
	}
	e := diag.From(err, diag.Internal)
	if e.Code != code || diag.IsTransient(err) != transient || !strings.Contains(e.Error()+" "+e.Hint, text) {
		b.Errorf("got %s (transient: %v) %v; %s\nwant %s (%v) with %q", e.Code.ID, diag.IsTransient(err), e, e.Hint, code.ID, transient, text)
	}
}

func (b bench) refusesRow(err error, column, text string) {
	b.Helper()
	if e, ok := errors.AsType[*dialect.RowError](err); !ok || e.Column != column || !strings.Contains(e.Error(), text) {
		b.Errorf("got %#v (%[1]v), want a row refused for %q with %q", err, column, text)
	}
}

// await waits until a query gives a result.
func (b bench) await(query, want string) {
	b.Helper()
	for deadline := time.Now().Add(time.Minute); b.Query(query) != want; time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("%s never gave %s", query, want)
		}
	}
}

func (b bench) exec(c dialect.Conn, sql string) error {
	_, err := c.Exec(b.Context(), dialect.Query{SQL: sql})
	return err
}

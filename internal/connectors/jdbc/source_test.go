package jdbc

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/mysql"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/postgres"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/sqlite"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// sourceRig stands in for the engine, and counts the connections to a database.
type sourceRig struct {
	*testing.T
	db       *dbtest.DB
	env      connector.SourceEnv
	logged   bytes.Buffer
	connects int
}

func newSourceRig(t *testing.T, db *dbtest.DB) *sourceRig {
	r := &sourceRig{T: t, db: db}
	r.env = connector.SourceEnv{Env: connector.Env{Lanes: 1, Log: slog.New(slog.NewTextHandler(&r.logged, nil)), Secret: func(string) {}}, Named: true}
	return r
}

func eachSourceRig(t *testing.T, test func(*sourceRig)) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) { test(newSourceRig(t, db)) })
}

func (r *sourceRig) check(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *sourceRig) refused(err error, code *diag.Code) {
	r.Helper()
	if err == nil || diag.From(err, nil).Code != code {
		r.Fatalf("got %v, want %s", err, code.ID)
	}
}

type countedServer struct {
	dialect.Server
	connects *int
}

func (s countedServer) Connect(ctx context.Context, scope string) (dialect.Conn, error) {
	*s.connects++
	return s.Server.Connect(ctx, scope)
}

// try plans a source. Its error is the first that the job's author would see.
func (r *sourceRig) try(options string) (connector.Source, error) {
	dialects := []dialect.Dialect{postgres.Dialect, mysql.Dialect, sqlite.Dialect}
	for i, d := range dialects {
		dialects[i].Parse = func(url string, s dialect.Settings) (dialect.Server, error) {
			server, err := d.Parse(url, s)
			return countedServer{server, &r.connects}, err
		}
	}
	var problems diag.List
	var planned connector.Source
	var err error
	doc := hocon.Parse("job.conf", []byte("block {\n"+r.db.Options()+options+"\n}"), hocon.Options{}, &problems)
	if config := Source(dialects...).New(); option.Decode(doc.Root.Get("block"), option.Scope{Problems: &problems}, config) {
		planned, err = config.Plan(r.Context(), r.env)
	}
	for _, problem := range problems.All() {
		if !problem.Warning {
			return nil, problem
		}
		diag.Log(r.env.Log, problem)
	}
	return planned, err
}

func (r *sourceRig) plan(options string) connector.Source {
	r.Helper()
	planned, err := r.try(options)
	r.check(err)
	return planned
}

func (r *sourceRig) table(name string) string {
	return fmt.Sprintf("table_path = %q\n", r.db.Path(name))
}

// numbers makes a table whose column id holds 1 to n.
func (r *sourceRig) numbers(name, columns string, n int) {
	values := make([]string, n)
	for i := range values {
		values[i] = fmt.Sprintf("(%d)", i+1)
	}
	r.db.Exec(fmt.Sprintf("CREATE TABLE %s (%s); INSERT INTO %[1]s (id) VALUES %[3]s", name, columns, strings.Join(values, ", ")))
}

// sourcePool keeps how it stood after each Add.
type sourcePool struct {
	connector.Pool // for the methods that only a staged source calls

	state   []byte
	splits  []connector.Split
	history []sourcePool
	drain   func()
}

func (p *sourcePool) State() []byte     { return p.state }
func (p *sourcePool) Previous() []byte  { return nil }
func (p *sourcePool) Generation() int64 { return 1 }

func (p *sourcePool) Add(_ context.Context, state []byte, splits ...connector.Split) error {
	p.state, p.splits = state, slices.Concat(p.splits, splits)
	p.history = append(p.history, sourcePool{state: state, splits: p.splits})
	return nil
}

func (p *sourcePool) Drain(context.Context) ([]connector.Split, error) {
	if p.drain != nil {
		p.drain()
	}
	return p.splits, nil
}

func (r *sourceRig) enumerate(s connector.Source, from sourcePool) *sourcePool {
	r.Helper()
	r.check(s.Enumerate(r.Context(), &from))
	return &from
}

func (r *sourceRig) open(s connector.Source) connector.Reader {
	reader, err := s.Open(r.Context(), connector.ReaderEnv{BatchRows: 100, BatchBytes: table.BatchSize, Log: r.env.Log})
	r.check(err)
	r.Cleanup(func() { r.check(reader.Close()) })
	return reader
}

func (r *sourceRig) tryRead(reader connector.Reader, splits ...connector.Split) (rows []string, err error) {
	for _, part := range splits {
		err = errors.Join(err, reader.Read(r.Context(), part, func(c connector.Chunk) error {
			for _, e := range c.Events {
				rows = append(rows, tabletest.Rows(e.(*table.Batch))...)
			}
			for _, bad := range c.Bad {
				rows = append(rows, "bad "+bad.Column)
			}
			return nil
		}))
	}
	return rows, err
}

func (r *sourceRig) read(reader connector.Reader, splits ...connector.Split) []string {
	r.Helper()
	rows, err := r.tryRead(reader, splits...)
	r.check(err)
	return rows
}

func (r *sourceRig) expectDistinct(rows []string, n int) {
	r.Helper()
	if distinct := slices.Compact(slices.Sorted(slices.Values(rows))); len(rows) != n || len(distinct) != n {
		r.Errorf("read %d rows of which %d differ, want %d", len(rows), len(distinct), n)
	}
}

func (r *sourceRig) expectLog(text string, times int) {
	r.Helper()
	if got := strings.Count(r.logged.String(), text); got != times {
		r.Errorf("%q was logged %d times, want %d:\n%s", text, got, times, &r.logged)
	}
}

func TestPlanningStreamsAndResumesFromEveryState(t *testing.T) {
	eachSourceRig(t, func(r *sourceRig) {
		r.numbers("dense", "id INT PRIMARY KEY", 40)
		r.numbers("words", "id VARCHAR(9) PRIMARY KEY", 40)
		s := r.plan(r.table(".*") + `use_regex = true, split.size = 2, where_condition = "where 'hush' <> ''"`)
		whole, reader := r.enumerate(s, sourcePool{}), r.open(s)
		if len(whole.splits) != 40 || len(whole.history[0].splits) != 1 || len(whole.history) > 20 {
			r.Errorf("%d splits came in %d steps", len(whole.splits), len(whole.history))
		}
		for _, then := range whole.history {
			resumed := r.enumerate(s, then)
			if !slices.EqualFunc(resumed.splits, whole.splits, func(a, b connector.Split) bool { return a.ID == b.ID && bytes.Equal(a.Spec, b.Spec) }) {
				r.Errorf("resuming from %s gave other splits", then.state)
			}
		}
		if rows := r.read(reader, whole.splits...); len(rows) != 80 || whole.splits[0].Size != 2 {
			r.Errorf("read %d rows, and the first split weighs %d", len(rows), whole.splits[0].Size)
		}
		for _, secret := range []string{"hush", dbtest.Password, "jdbc:"} {
			if strings.Contains(string(whole.state)+string(whole.splits[0].Spec), secret) {
				r.Errorf("%q is stored", secret)
			}
		}
	})
}

func TestStoredSplitsAreRefusedForOtherRowsOrColumns(t *testing.T) {
	r := newSourceRig(t, dbtest.SQLite(t))
	r.numbers("t", "id INT PRIMARY KEY", 3)
	r.numbers("u", "id INT PRIMARY KEY", 3)
	pool := r.enumerate(r.plan(r.table("t")), sourcePool{})
	if more := r.enumerate(r.plan(r.table("t|u")+"use_regex = true, split.size = 2"), *pool); len(more.splits) != 3 {
		t.Errorf("with another table and size there are %d splits", len(more.splits))
	}
	refused := func(options string) {
		s := r.plan(options)
		r.refused(s.Enumerate(t.Context(), pool), diag.JobChanged)
		_, err := r.tryRead(r.open(s), pool.splits...)
		r.refused(err, diag.JobChanged)
	}
	refused(r.table("u"))
	refused(r.table("t") + `query = "select id from u"`)
	refused(r.table("t") + `where_condition = "where id > 1"`)
	refused(r.table("t") + "cursor_column = id")
	r.db.Exec("ALTER TABLE t ADD COLUMN note TEXT")
	refused(r.table("t"))
}

func TestAResumedRunKeepsItsCursorRange(t *testing.T) {
	eachSourceRig(t, func(r *sourceRig) {
		r.numbers("t", "id INT PRIMARY KEY", 6)
		s := r.plan(r.table("t") + "cursor_column = id, split.size = 2")
		first := r.enumerate(s, sourcePool{}).history[0]
		r.db.Exec("INSERT INTO t VALUES (7)")
		r.expectDistinct(r.read(r.open(s), r.enumerate(s, first).splits...), 6)
		r.expectLog("id up to 6", 2)
		if traits := s.Traits(); !traits.Remembers || traits.Overlaps || !r.plan(r.table("t")+"cursor_column = id, cursor_lookback = 5").Traits().Overlaps {
			r.Errorf("the traits are %+v", traits)
		}
	})
}

func TestAThousandTablesShareConnectionsAndDiskSyncs(t *testing.T) {
	r := newSourceRig(t, dbtest.SQLite(t))
	var script strings.Builder
	for i := range 1000 {
		fmt.Fprintf(&script, "CREATE TABLE t%d (id INT PRIMARY KEY); INSERT INTO t%[1]d VALUES (%[1]d);", i)
	}
	r.db.Exec("BEGIN;" + script.String() + "COMMIT")
	s := r.plan(r.table("t.*") + "use_regex = true")
	pool := r.enumerate(s, sourcePool{})
	r.expectDistinct(r.read(r.open(s), pool.splits...), 1000)
	if r.connects != 3 || len(pool.history) > 40 {
		t.Errorf("it took %d connections and %d syncs", r.connects, len(pool.history))
	}
}

func TestAReaderReplacesAConnectionThatDiedWhileIdle(t *testing.T) {
	for _, kind := range []dbtest.Kind{dbtest.KindPostgres, dbtest.KindMariaDB} {
		t.Run(string(kind), func(t *testing.T) {
			r := newSourceRig(t, dbtest.Private(t, dbtest.Config{Kind: kind, Unsynced: kind == dbtest.KindPostgres}))
			s := r.plan(`query = "select 1 as id"`)
			splits, reader := r.enumerate(s, sourcePool{}).splits, r.open(s)
			r.expectDistinct(r.read(reader, splits...), 1)
			r.check(r.db.Server.Restart())
			r.expectDistinct(r.read(reader, splits...), 1)
		})
	}
}

func TestSlicesShareAViewAndNoticeWhenItOrTheLayoutIsGone(t *testing.T) {
	r := newSourceRig(t, dbtest.Postgres(t))
	r.numbers("t", "id INT", 2000)
	s := r.plan(r.table("t") + "split.size = 500")
	reader, pool := r.open(s), &sourcePool{}
	var rows []string
	pool.drain = func() {
		for _, part := range pool.splits {
			rows = append(rows, r.read(reader, part)...)
			r.db.Exec("UPDATE t SET id = id") // moves every row
		}
	}
	r.check(s.Enumerate(t.Context(), pool))
	r.expectDistinct(rows, 2000)
	r.expectLog("SNAPSHOT_LOST", 0)

	for r.db.Query("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state = 'idle in transaction'") != "0" {
		t.Log("the view's session has not ended yet")
	}
	r.expectDistinct(r.read(reader, pool.splits...), 2000)
	r.expectLog("SNAPSHOT_LOST", 1)
	r.db.Exec("VACUUM FULL t")
	_, err := r.tryRead(reader, pool.splits[0])
	r.refused(err, diag.TableRewritten)
}

func TestAKeyThatCannotBeABoundIsOnlyABadRow(t *testing.T) {
	r := newSourceRig(t, dbtest.SQLite(t))
	r.db.Exec("CREATE TABLE t (id TEXT PRIMARY KEY); INSERT INTO t VALUES ('a'), ('b'), (CAST(x'63ff' AS TEXT)), ('d'), ('e'), (NULL)")
	s := r.plan(r.table("t") + "split.size = 1")
	rows := r.read(r.open(s), r.enumerate(s, sourcePool{}).splits...)
	if r.expectDistinct(rows, 6); !slices.Contains(rows, "bad id") {
		t.Errorf("got %q", rows)
	}
}

func TestReplacedValuesAreCountedAndLogged(t *testing.T) {
	r := newSourceRig(t, dbtest.MariaDB(t))
	r.db.Exec("CREATE TABLE t (id INT PRIMARY KEY, due DATE NOT NULL); INSERT IGNORE INTO t VALUES (1, '0000-00-00'), (2, '2025-01-01'), (3, '0000-00-00'), (4, '2025-01-02')")
	const policy = "properties { zeroDateTimeBehavior = convertToNull }\n"
	s := r.plan(r.table("t") + policy + "split.size = 1")
	reader := r.open(s)
	r.expectDistinct(r.read(reader, r.enumerate(s, sourcePool{}).splits...), 4)
	r.check(reader.Close())
	r.expectLog("VALUES_REPLACED", 2)
	r.expectLog("replaced 2 in all", 1)

	// To MySQL, a zero date IS NULL and is also below other dates.
	s = r.plan(r.table("t") + policy + "split.size = 1, partition_column = due")
	r.expectDistinct(r.read(r.open(s), r.enumerate(s, sourcePool{}).splits...), 4)
}

func TestAQueryTakesTheNameAndUnenforcedKeysOfItsTable(t *testing.T) {
	eachSourceRig(t, func(r *sourceRig) {
		r.numbers("t", "id INT PRIMARY KEY, code INT UNIQUE", 1)
		plain, both := r.plan(r.table("t")).Tables()[0], r.plan(r.table("t") + `query = "select id, 1 as one from t"`).Tables()[0]
		if both.ID != plain.ID || !plain.PrimaryKey.Enforced || both.PrimaryKey.Enforced || len(both.Constraints) > 0 || !slices.Equal(both.Names(), []string{"id", "one"}) {
			r.Errorf("got %+v", both)
		}
		if bare := r.plan(`query = "select id from t"`).Tables()[0]; bare.ID != table.DefaultID || bare.PrimaryKey != nil || bare.Catalog != plain.Catalog {
			r.Errorf("got %+v", bare)
		}
	})
}

func TestTargetsAreReadBackUnderOtherNames(t *testing.T) {
	eachSourceRig(t, func(r *sourceRig) {
		r.db.Exec("CREATE TABLE t (a INT, b INT, c INT); INSERT INTO t VALUES (1, 2, 3)")
		planned := r.plan(r.table("t")).(*source)
		target := planned.Tables()[0]
		as := target.Select([]int{2, 0})
		as.ID, as.Columns[0].Name = table.ID{Name: "upstream"}, "other"
		s := tableSource(planned.server, r.env.Log, []targetRead{{target.ID, []string{"c", "a"}, as}})
		r.check(s.(connector.Prober).Probe(r.Context()))
		got := r.read(r.open(s), r.enumerate(s, sourcePool{}).splits...)
		want := r.plan(`query = "select c, a from t"`)
		if !slices.Equal(got, r.read(r.open(want), r.enumerate(want, sourcePool{}).splits...)) || len(got) != 1 || s.Tables()[0] != as {
			r.Errorf("got %q", got)
		}
		r.db.Exec("DROP TABLE t")
		if s.(connector.Prober).Probe(r.Context()) == nil {
			r.Error("the probe missed that the table is gone")
		}
	})
}

func TestSourceOptionsAreCheckedWithoutConnecting(t *testing.T) {
	r := newSourceRig(t, dbtest.SQLite(t))
	r.env.Offline = true
	for options, code := range map[string]*diag.Code{
		"":                           diag.MissingOption,
		`table_list = [{}]`:          diag.MissingOption,
		`query = " ; "`:              diag.MissingOption,
		`query = q, use_regex = yes`: diag.BadOption,
		`table_path = t, table_list = [{ table_path = u }]`:         diag.BadOption,
		`table_path = "t(", use_regex = true`:                       diag.BadOption,
		`table_path = t, query = q, use_regex = true`:               diag.BadOption,
		`table_path = t, where_condition = "id > 1"`:                diag.BadOption,
		`table_path = t, cursor_column = id, cursor_lookback = -1m`: diag.BadOption,
		`table_path = t, split.size = 0`:                            diag.BadOption,
	} {
		_, err := r.try(options)
		r.refused(err, code)
	}
	_, err := r.try("table_path = t, driver = any, fetch_size = 9, split.allow-sampling = false, split.even-distribution.factor.upper-bound = 9, skip_analyze = true")
	if !errors.Is(err, connector.ErrOffline) || r.connects > 0 || r.logged.Len() > 0 {
		t.Errorf("got %v after %d connections\n%s", err, r.connects, &r.logged)
	}
}

func TestCursorOptionsMustSuitTheirColumn(t *testing.T) {
	r := newSourceRig(t, dbtest.Postgres(t))
	r.db.Exec("CREATE TABLE t (id INT, note TEXT, due DATE, at TIMESTAMP, instant TIMESTAMPTZ); INSERT INTO t VALUES (1, '', 'infinity', '2999-01-01', '2025-01-01 10:00+00')")
	for _, options := range []string{
		"note", "id, cursor_lookback = 5m", "id, cursor_start = 2025-01-01", `due, cursor_start = "2025-01-01 10:00"`, `at, cursor_start = "2025-01-01 10:00Z"`,
	} {
		_, err := r.try(r.table("t") + "cursor_column = " + options)
		r.refused(err, diag.BadOption)
	}
	r.refused(r.plan(r.table("t")+"cursor_column = due").Enumerate(t.Context(), &sourcePool{}), diag.BadValue)
	r.enumerate(r.plan(r.table("t")+"cursor_column = at"), sourcePool{})
	r.expectLog("CURSOR_GAP", 1)
	for start, rows := range map[string]int{"11:00+01:00": 1, "11:00:00.000001+01": 0} {
		s := r.plan(fmt.Sprintf(`table_list = [{ %s }], cursor_column = instant, cursor_start = "2025-01-01 %s"`, r.table("t"), start))
		r.expectDistinct(r.read(r.open(s), r.enumerate(s, sourcePool{}).splits...), rows)
	}
}

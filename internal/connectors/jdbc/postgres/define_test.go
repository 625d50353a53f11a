//go:build unix

package postgres

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

const indexNames = "SELECT string_agg(indexname, ' ' ORDER BY indexname) FROM pg_indexes WHERE schemaname = 'public'"

func TestDescribeGivesKeysCommentsAndComputedColumns(t *testing.T) {
	r := newRig(t)
	r.do(`CREATE TABLE t (a serial, gone int, b text NOT NULL, c int GENERATED ALWAYS AS (a * 2) STORED, j jsonb, PRIMARY KEY (b, a));
		ALTER TABLE t DROP gone; CREATE UNIQUE INDEX u ON t (c DESC, a) INCLUDE (b); CREATE INDEX v ON t (c);
		CREATE INDEX ON t (lower(b)); CREATE UNIQUE INDEX ON t (a) WHERE a > 0; CREATE INDEX ON t USING gin (j);
		COMMENT ON TABLE t IS 'it''s'; COMMENT ON COLUMN t.b IS 'a \ b'; INSERT INTO t (b) VALUES ('x'), ('y'); ANALYZE t`)
	d, err := r.Describe(t.Context(), table.ID{Name: "t"})
	r.check(err)
	got := fmt.Sprint(d.ID, d.Names(), *d.PrimaryKey, d.Constraints, d.Generated, d.Filled, d.Rows, d.Comment, d.Columns[1].Comment)
	if want := r.db.Name + `.public.t [a b c j] {t_pkey  [{b false} {a false}] true} [{u UNIQUE_KEY [{c true} {a false}] true} {v INDEX_KEY [{c false}] false}] [c] [a c] 2it'sa \ b`; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, bare := range []bool{false, true} {
		shape := *d.Table
		shape.ID.Schema = fmt.Sprint("Bare ", bare)
		r.check(r.server.Provide(t.Context(), shape.ID))
		r.check(r.Create(t.Context(), bare, &shape))
		made, err := r.Describe(t.Context(), shape.ID)
		if r.check(err); bare != (made.PrimaryKey == nil) || bare != (made.Constraints == nil) {
			t.Errorf("bare is %t, and the keys are %v and %v", bare, made.PrimaryKey, made.Constraints)
		}
		r.check(errors.Join(r.Complete(t.Context(), &shape), r.Complete(t.Context(), &shape)))
		made, err = r.Describe(t.Context(), shape.ID)
		if r.check(err); !cmp.Equal(made.Table, &shape) {
			t.Error(cmp.Diff(&shape, made.Table))
		}
	}
}

func TestTablesLeavesOutPartitions(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE p (a int) PARTITION BY LIST (a); CREATE TABLE p1 PARTITION OF p DEFAULT; CREATE VIEW v AS SELECT 1; CREATE SEQUENCE s")
	if got, err := r.Tables(t.Context(), table.ID{}); err != nil || !cmp.Equal(got, []table.ID{r.id("p"), r.id("v")}) {
		t.Errorf("gave %v, %v", got, err)
	}
}

func (r *rig) foreign(name string, columns ...string) *table.Table {
	t := &table.Table{ID: r.id(name), Catalog: "MySQL"}
	for _, c := range columns {
		t.Columns = append(t.Columns, table.Column{Name: c, Type: table.Of(table.Int), Native: "mediumint"})
	}
	first := []table.KeyColumn{{Name: columns[0]}}
	t.PrimaryKey, t.Constraints = &table.Key{Name: "PRIMARY", Columns: first}, []table.Key{{Name: "by_day", Kind: table.IndexKey, Columns: first}}
	return t
}

func TestIndexNamesAreMadeUnique(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE b_by_day ()")
	long := strings.Repeat("é", 31)
	for _, name := range []string{"a", "b", "by_day", long + "1", long + "2"} {
		r.check(r.Create(t.Context(), false, r.foreign(name, "id")))
	}
	r.db.Expect("SELECT count(*) FROM pg_indexes WHERE schemaname = 'public'", "10")
	r.db.Expect(indexNames+" AND tablename < 'c'", "a_by_day a_pkey b_by_day_2 b_pkey by_day_by_day by_day_pkey")
}

func TestNamesThatWouldBeAlteredAreReported(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 63)
	r.check(r.Create(t.Context(), false, r.foreign(long, long)))
	for want, shape := range map[string]*table.Table{
		"same name": r.foreign("t", long+"a", long+"b"), "column name": r.foreign("t", long+"a"),
		"table name": r.foreign(long+"a", "id"), "does not allow": r.foreign("t", "xmin"),
	} {
		if err := r.CheckCreate(t.Context(), shape); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	r.check(r.Drop(t.Context(), []table.ID{r.id(long + "a")}))
	r.table(long)
}

func TestCompleteKeepsTheLastOfRowsWithOneKey(t *testing.T) {
	r := newRig(t)
	shape := r.foreign("t", "n", "v")
	r.check(r.Create(t.Context(), true, shape))
	r.do("INSERT INTO t VALUES (1, 1), (2, 1), (1, 2), (1, 3)")
	r.check(r.Complete(t.Context(), shape))
	r.db.Expect("SELECT * FROM t ORDER BY n", "1|3\n2|1")
	r.db.Expect(indexNames, "t_by_day t_pkey")
}

func TestNothingCascadesToATableThatIsNotListed(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (a int REFERENCES a ON DELETE CASCADE); INSERT INTO a VALUES (1); INSERT INTO b VALUES (1)")
	for _, err := range []error{r.Truncate(t.Context(), []table.ID{r.id("a")}), r.Drop(t.Context(), []table.ID{r.id("a")})} {
		if expectCode(t, err, diag.StatementFailed, false); strings.Contains(diag.From(err, nil).Hint, "CASCADE") {
			t.Errorf("%v advises to cascade", err)
		}
	}
	both := []table.ID{r.id("a"), r.id("absent"), r.id("b")}
	r.check(errors.Join(r.Truncate(t.Context(), both), r.Drop(t.Context(), both)))
	r.db.Expect("SELECT to_regclass('a'), to_regclass('b')", "NULL|NULL")
}

func TestSwapReplacesAllTablesOrNone(t *testing.T) {
	r := newRig(t)
	r.do(`CREATE TABLE a (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY); CREATE TABLE b (a int REFERENCES a); CREATE VIEW v AS SELECT * FROM b;
		INSERT INTO a DEFAULT VALUES; INSERT INTO b VALUES (1); CREATE TABLE a2 AS SELECT 5 id; CREATE TABLE b2 AS SELECT 6 a`)
	r.check(errors.Join(r.Create(t.Context(), false, r.foreign("c", "old")), r.Create(t.Context(), false, r.foreign("c2", "id"))))
	reloads := []dialect.Reload{
		{Target: r.id("c"), Aside: r.id("c2")},
		{Target: r.id("b"), Aside: r.id("b2"), Columns: []string{"a"}},
		{Target: r.id("a"), Aside: r.id("a2"), Columns: []string{"id"}},
	}
	expectCode(t, r.Swap(t.Context(), reloads), diag.StatementFailed, false)
	r.db.Expect("SELECT a, (SELECT count(old) FROM c) FROM v", "1|0")
	r.do("UPDATE b2 SET a = 5")
	r.check(errors.Join(r.Swap(t.Context(), reloads), r.Swap(t.Context(), reloads)))
	r.db.Expect("SELECT a, (SELECT count(id) FROM c), to_regclass('a2') FROM v", "5|0|NULL")
	r.db.Expect(indexNames, "a_pkey c_by_day c_pkey")
}

func TestProvideCreatesDatabaseAndSchema(t *testing.T) {
	r := newRig(t)
	name := table.ID{Database: r.db.Name + "_2.1 'x'", Schema: "Stage", Name: "t"}
	if _, err := r.server.Connect(t.Context(), name.Database); !errors.Is(err, dialect.ErrNoDatabase) {
		t.Fatalf("gave %v", err)
	}
	r.check(errors.Join(r.server.Provide(t.Context(), name), r.server.Provide(t.Context(), name)))
	c, err := r.server.connect(t.Context(), name.Database)
	r.check(err)
	r.check(errors.Join(c.run(t.Context(), "CREATE TABLE "+qualified(name)+" ()"), c.Close()))
}

func TestSlicesInOneViewCoverEachRowOnce(t *testing.T) {
	r := newRig(t)
	r.do(`CREATE TABLE t AS SELECT generate_series(1, 5000) id; CREATE VIEW v AS SELECT * FROM t;
		CREATE TABLE p (a int) PARTITION BY LIST (a); CREATE TABLE parent (a int); CREATE TABLE child () INHERITS (parent)`)
	for _, name := range []string{"v", "p", "parent"} {
		if conditions, _, err := r.Slices(t.Context(), r.id(name), 4); conditions != nil || err != nil {
			t.Errorf("%s gave %q, %v", name, conditions, err)
		}
	}
	conditions, layout, err := r.Slices(t.Context(), r.id("t"), 4)
	r.check(err)
	holder := open(t, r.db, "", dialect.Settings{})
	view, err := holder.Export(t.Context())
	r.check(err)
	rows := 0
	for _, condition := range conditions {
		r.db.Exec("UPDATE t SET id = id")
		_, err := r.Within(t.Context(), view, func() error {
			rows += r.rows("t", "SELECT * FROM t WHERE "+condition).Rows
			return nil
		})
		r.check(err)
	}
	if len(conditions) != 4 || rows != 5000 {
		t.Errorf("%q gave %d rows", conditions, rows)
	}
	holder.do("ROLLBACK")
	if ran, err := r.Within(t.Context(), view, func() error { return errors.New("ran") }); ran || err != nil {
		t.Errorf("a view that is gone gave %t, %v", ran, err)
	}
	r.do("VACUUM FULL t")
	if _, now, _ := r.Slices(t.Context(), r.id("t"), 4); now == layout {
		t.Error("a rewrite kept the layout")
	}
}

//go:build unix

package postgres

import (
	"errors"
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

var sizes = []int{3, stagedRows + 1}

func TestUpsertSuitsEveryKindOfTable(t *testing.T) {
	r := newRig(t)
	for _, c := range []struct{ create, columns, changed string }{
		{"(id int PRIMARY KEY, v int)", "i, %d", "v = 2"},
		{"(id int, v int, PRIMARY KEY (v, id))", "i, 2 + 0 * %d", "true"},
		{"(id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, v int)", "i, %d", "v = 2"},
		{"(id int PRIMARY KEY, n int GENERATED ALWAYS AS IDENTITY, v int)", "i, -i, %d", "v = 2 AND n = -id"},
		{`(id int PRIMARY KEY, "net-weight ""x""" int)`, "i, %d", `"net-weight ""x""" = 2`},
		{"(id numeric PRIMARY KEY)", "round(i, %d)", "scale(id) = 2"},
		{"(id int PRIMARY KEY, v int) PARTITION BY HASH (id); CREATE TABLE p0 PARTITION OF target FOR VALUES WITH (MODULUS 2, REMAINDER 0);" +
			"CREATE TABLE p1 PARTITION OF target FOR VALUES WITH (MODULUS 2, REMAINDER 1)", "i, %d", "v = 2"},
	} {
		for _, n := range sizes {
			r.check(r.Drop(t.Context(), []table.ID{r.id("target")}))
			r.do("CREATE TABLE target " + c.create)
			for round := 1; round <= 2; round++ {
				r.check(r.Upsert(t.Context(), r.rows("target", fmt.Sprintf("SELECT "+c.columns+" FROM generate_series(%[1]d - %[1]d + 1, %d) i", round, n))))
			}
			r.db.Expect("SELECT count(*), bool_and("+c.changed+") FROM target", fmt.Sprint(n, "|t"))
		}
	}
}

func TestUpsertSurvivesRollbacksOfItsStage(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE t (id int PRIMARY KEY CHECK (id <> 0))")
	series := func(from int) *table.Batch {
		return r.rows("t", fmt.Sprintf("SELECT generate_series(%d, %d)", from, from+stagedRows-1))
	}
	r.check(r.Begin(t.Context()))
	for _, from := range []int{1000, 2000} {
		r.do("SAVEPOINT s")
		r.check(r.Upsert(t.Context(), series(5000)))
		expectCode(t, r.Upsert(t.Context(), series(-1)), diag.RowRefused, false)
		r.do("ROLLBACK TO s")
		r.check(r.Upsert(t.Context(), series(from)))
	}
	r.do("COMMIT")
	r.db.Expect("SELECT count(*), min(id) FROM t", fmt.Sprint(2*stagedRows, "|1000"))
}

func TestManyTablesShareFewStages(t *testing.T) {
	r := newRig(t)
	r.check(r.Begin(t.Context()))
	for i := range 2 * maxStages {
		r.do(fmt.Sprintf("CREATE TABLE t%d (id%[1]d int PRIMARY KEY)", i))
		r.check(r.Upsert(t.Context(), r.rows(fmt.Sprint("t", i), fmt.Sprintf("SELECT generate_series(1, %d)", stagedRows))))
	}
	got := r.value(fmt.Sprintf("SELECT count(*), (SELECT count(*) FROM t%d) FROM pg_class WHERE relpersistence = 't'", 2*maxStages-1))
	if got != fmt.Sprint(maxStages, "|", stagedRows) {
		t.Errorf("stages and rows: %s", got)
	}
}

func TestARefusedRowNamesItsColumn(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE t (id int PRIMARY KEY, u uuid, j jsonb, v tsvector, n int NOT NULL, g int GENERATED ALWAYS AS IDENTITY); INSERT INTO t (id, n) VALUES (1, 1)")
	for column, values := range map[string]string{
		"u": "'nope', NULL, NULL, 1", "j": "NULL, '{', NULL, 1", "v": "NULL, NULL, '''', 1", "n": "NULL, NULL, NULL, NULL",
	} {
		for _, n := range sizes {
			shape := r.table("t").Select([]int{0, 1, 2, 3, 4})
			b, _ := r.read(shape, fmt.Sprintf("SELECT i, %s FROM generate_series(2, %d + 1) i", values, n))
			for _, err := range []error{r.Insert(t.Context(), b), r.Upsert(t.Context(), b)} {
				if refusal, ok := errors.AsType[*dialect.RowError](err); !ok || refusal.Column != column {
					t.Errorf("%s in %d rows gave %#v: %[3]v", column, n, err)
				}
			}
		}
	}
	c := open(t, r.db, "", dialect.Settings{})
	err := c.Upsert(t.Context(), c.rows("t", "SELECT 1, NULL, NULL, NULL, 1, 99"))
	if refusal, ok := errors.AsType[*dialect.RowError](err); !ok || refusal.Column != "g" {
		t.Errorf("changing an identity gave %v", err)
	}
}

func TestWritesNeedNeitherCopyNorTemporaryTables(t *testing.T) {
	r := newRig(t)
	user := r.db.Name + "_writer"
	r.db.Exec(fmt.Sprintf(`CREATE USER %s PASSWORD 'x'; REVOKE TEMPORARY ON DATABASE %s FROM PUBLIC;
		CREATE TABLE t (id int PRIMARY KEY); CREATE VIEW v AS SELECT * FROM t; CREATE TABLE closed (id int); GRANT ALL ON t, v TO %[1]s;
		ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY everyone ON t USING (true)`, user, r.db.Name))
	c := open(t, r.db, "", dialect.Settings{User: user, Password: "x"})
	c.check(c.Insert(t.Context(), c.rows("t", "SELECT -1")))
	c.check(c.Insert(t.Context(), c.rows("v", "SELECT -2")))
	c.check(c.Upsert(t.Context(), c.rows("t", "SELECT generate_series(1, 1000)")))
	r.db.Expect("SELECT count(*) FROM t", "1002")
	expectCode(t, c.Insert(t.Context(), c.rows("closed", "SELECT 1")), diag.AccessDenied, false)
	c.check(c.server.Provide(t.Context(), c.id("t")))
}

func TestOwnStatementTakesValuesWhereverTheyStand(t *testing.T) {
	t.Parallel()
	r := open(t, dbtest.Postgres(t), "", dialect.Settings{})
	r.do("CREATE TABLE t (a text, b bigint, c uuid, d jsonb, e int[], f text)")
	const sql = "SELECT 'x' a, 5000000000 b, 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' c, ARRAY[1] d, ARRAY[2] e, ARRAY[3] f FROM generate_series(1, 2)"
	columns, err := r.DescribeQuery(t.Context(), sql)
	r.check(err)
	b, _ := r.read(&table.Table{Columns: columns}, sql)
	r.check(r.Begin(t.Context()))
	for range 2 {
		r.check(r.Each(t.Context(), "INSERT INTO t VALUES (concat($1, '!'), $2 / 1000, $3, $4, $5, $6)", b))
	}
	r.do("COMMIT")
	r.db.Expect("SELECT t, count(*) FROM t GROUP BY t", "(x!,5000000,a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,[1],{2},[3])|4")
}

func TestDeleteRemovesOnlyItsRows(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE t AS SELECT generate_series(1, 1000) id UNION ALL SELECT NULL")
	r.check(r.Delete(t.Context(), r.rows("t", "SELECT generate_series(2, 999) UNION ALL SELECT NULL")))
	r.db.Expect("SELECT id FROM t ORDER BY id", "1\n1000")
}

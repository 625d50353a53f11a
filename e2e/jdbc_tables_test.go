//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestSourceNeverChangesItsDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		s.db.Exec("CREATE TABLE items (id int PRIMARY KEY, name text)")
		s.db.Exec("INSERT INTO items VALUES (1, 'a'), (2, 'delete')")
		refused := map[string]string{`query = "DELETE FROM items RETURNING id"`: "a source only reads"}
		switch s.db.Kind {
		case dbtest.KindPostgres:
			s.db.Exec("CREATE FUNCTION taken() RETURNS int LANGUAGE sql AS 'DELETE FROM items; SELECT 1'")
			refused[`query = "WITH gone AS (DELETE FROM items RETURNING id) SELECT * FROM gone"`] = "a source only reads"
			refused[fmt.Sprintf(`table_path = %q, where_condition = "where id >= taken()"`, s.db.Path("items"))] = "a source only reads"
		case dbtest.KindSQLite:
		default:
			s.db.Exec("CREATE FUNCTION taken() RETURNS int DETERMINISTIC BEGIN DELETE FROM items; RETURN 1; END")
			refused[`query = "DELETE FROM items RETURNING id"`] = "syntax"
		}
		if s.db.Kind != dbtest.KindSQLite {
			refused[`query = "SELECT taken() AS id"`] = "a source only reads"
		}
		for options, says := range refused {
			s.job("job.retry.times = 0", s.jdbc(options), "Console {}")
			s.run(1, "run", "job.conf").says(says)
			s.expectItems("1|a 2|delete")
		}
		s.job("", s.jdbc(`query = "SELECT id FROM items WHERE name = 'delete'"`), s.jdbc("table = picked"))
		s.run(0, "run", "job.conf")
		s.db.Expect("SELECT id FROM picked", "2")
	})
}

func TestMoreTablesThanOneStatementTakesAreCopiedWithTheirKeys(t *testing.T) {
	const tables = 520
	d, from, to := newDesk(t), dbtest.Postgres(t), dbtest.Postgres(t)
	var create strings.Builder
	for n := range tables {
		fmt.Fprintf(&create, "CREATE TABLE t%d (id int PRIMARY KEY, c%[1]d int); INSERT INTO t%[1]d VALUES (%[1]d, 1);", n)
	}
	from.Exec(create.String())
	copyAll := func(code int) *process {
		d.job("parallelism = 2", fmt.Sprintf("Jdbc { table_path = %q, use_regex = true, %s }", from.Path(`t\d+`), from.Options()),
			fmt.Sprintf("Jdbc { schema_save_mode = RECREATE_SCHEMA, %s }", to.Options()))
		return d.run(code, "run", "job.conf")
	}
	expectAll := func() {
		t.Helper()
		to.Expect(`SELECT count(*) FROM pg_index JOIN pg_class c ON c.oid = indrelid WHERE indisprimary AND relname ~ '^t\d+$'
			AND query_to_xml(format('SELECT c%s AS n FROM %s WHERE id = %1$s', substr(relname, 2), relname), false, true, '')::text LIKE '%<n>1</n>%'`, fmt.Sprint(tables))
		to.Expect("SELECT count(*) FROM culvert_markers", "0")
	}
	copyAll(0)
	expectAll()
	to.Exec("CREATE VIEW last AS TABLE t99") // which comes last by name
	copyAll(1).says("view last depends")
	expectAll()
	to.Exec("DROP VIEW last; ALTER TABLE t99 ADD FOREIGN KEY (id) REFERENCES t0 NOT VALID")
	copyAll(0)
	expectAll()
}

func TestPreviewShowsEachOfManySmallTables(t *testing.T) {
	d, db := newDesk(t), dbtest.SQLite(t)
	var create strings.Builder
	var want []string
	for n := range 40 {
		fmt.Fprintf(&create, "CREATE TABLE t%d (id int PRIMARY KEY, word text); INSERT INTO t%[1]d VALUES (1, 'in-%[1]d-only'), (2, 'unseen');", n)
		want = append(want, fmt.Sprintf("in-%d-only", n))
	}
	db.Exec(create.String())
	d.job("", fmt.Sprintf("Jdbc { table_path = %q, use_regex = true, %s }", db.Path(`t\d+`), db.Options()), "Console {}")
	d.run(0, "preview", "job.conf", "-n", "1").says(want...).neverSays("unseen")
}

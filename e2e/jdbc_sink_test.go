//go:build unix

package e2e

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// hasRows is a condition that holds once a table exists and has a row.
func hasRows(db *dbtest.DB, table string) func() bool {
	return func() bool {
		count, err := db.Text("SELECT count(*) FROM " + table)
		return err == nil && count != "0"
	}
}

func TestKeysThatAKilledJobOwedAreBuiltByTheNext(t *testing.T) {
	t.Parallel()
	for name, next := range map[string]string{"its restore": "1", "another job": "2"} {
		t.Run(name, func(t *testing.T) {
			d, from, to := newDesk(t), dbtest.Postgres(t), dbtest.Postgres(t)
			from.Exec(`CREATE TABLE parts (id INT PRIMARY KEY, name TEXT); CREATE INDEX by_name ON parts (name);
				INSERT INTO parts SELECT i, repeat(md5(i::text), 8) FROM generate_series(1, 20000) i`)
			d.job("read_limit.rows_per_second = ${rate}", fmt.Sprintf("Jdbc { table_path = %q, %s }", from.Path("parts"), from.Options()), fmt.Sprintf("Jdbc { %s }", to.Options()))
			d.start("run", "job.conf", "--job-id", "1", "-i", "rate=5000").await(hasRows(to, "parts")).kill()
			to.Expect("SELECT count(*) FROM pg_indexes WHERE tablename = 'parts'", "0")

			d.run(0, "run", "job.conf", "--job-id", next, "-i", "rate=0")
			to.Expect("SELECT count(*), count(DISTINCT id) FROM parts", "20000|20000")
			to.Expect("SELECT count(*) FROM pg_indexes WHERE tablename = 'parts'", "2")
			if next != "1" {
				d.run(0, "discard", "job.conf", "--job-id", "1", "-i", "rate=0")
			}
			to.Expect("SELECT count(*) FROM culvert_markers", "0")
		})
	}
}

func TestTargetThatLostACommitIsRefused(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		d.job("checkpoint.interval = 50, read_limit.rows_per_second = 500", numbered(100_000), fmt.Sprintf("Jdbc { table = t, primary_keys = [], %s }", db.Options()))
		p := d.start("run", "job.conf", "--job-id", "1").await(hasRows(db, "t"))
		p.signal(syscall.SIGTERM)
		p.wait(3)
		db.Exec("UPDATE culvert_markers SET commit_checkpoint = commit_checkpoint - 1") // as a backup would have it
		d.run(1, "run", "job.conf", "--job-id", "1").says("TARGET_BEHIND")
	})
}

func TestLanesThatUpsertTheSameKeysAllGetThrough(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		d.job("parallelism = 3, job.retry.times = 0", "FakeSource { row.num = 6000, int.max = 300, string.length = 200, schema { fields { id = int, text = string } } }",
			fmt.Sprintf("Jdbc { table = t, primary_keys = [id], %s }", db.Options()))
		d.run(0, "run", "job.conf")
		db.Expect("SELECT count(*) FROM t", "300")
	})
}

func TestEachWayOfWritingByKeyEndsWithTheSameRows(t *testing.T) {
	t.Parallel()
	var rows []string
	for _, row := range strings.Split("+I 1 a,+I 2 b,-U 1 a,+U 1 c,-D 2 b,+I 2 d,-U 1 c,+U 3 c,+I 1 e,-U 2 d,+U 2 f,+I 4 g,-D 4 g", ",") {
		f := strings.Fields(row)
		kind := map[string]string{"+I": "INSERT", "-U": "UPDATE_BEFORE", "+U": "UPDATE_AFTER", "-D": "DELETE"}[f[0]]
		rows = append(rows, fmt.Sprintf("{ kind = %s, fields = [%s, %s] }", kind, f[1], f[2]))
	}
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		for i, options := range []string{"enable_upsert = true", "enable_upsert = false", "create_index = false", "is_exactly_once = true"} {
			d.job("", fmt.Sprintf("FakeSource { schema { fields { id = int, v = string } }, rows = [%s] }", strings.Join(rows, ", ")),
				fmt.Sprintf("Jdbc { table = t%d, primary_keys = [id], %s, %s }", i, options, db.Options()))
			d.run(0, "run", "job.conf")
			db.Expect(fmt.Sprintf("SELECT id, v FROM t%d ORDER BY id", i), "1|e\n2|f\n3|c")
		}
	})
}

func TestValuesThatATargetWouldAlterAreRefusedByColumn(t *testing.T) {
	d := newDesk(t)
	for _, db := range []*dbtest.DB{dbtest.Postgres(t), dbtest.MySQL(t)} {
		for i, c := range []struct{ from, value, to string }{
			{`"decimal(9,3)"`, "1.239", "DECIMAL(9,2)"}, {"bigint", "70000", "SMALLINT"}, {"double", "0.5", "INT"},
			{"timestamp", `"2026-03-01 08:30:00.25"`, "TIMESTAMP(0)"}, {"timestamp", `"2026-03-01 08:30:00"`, "DATE"},
			{"string", `"abc   "`, "VARCHAR(4)"}, {"string", "null", "TEXT NOT NULL"},
		} {
			db.Exec(fmt.Sprintf("CREATE TABLE t%d (id INT, v %s)", i, c.to))
			d.job("", fmt.Sprintf("FakeSource { schema { fields { id = int, v = %s } }, rows = [{ kind = INSERT, fields = [7, %s] }] }", c.from, c.value),
				fmt.Sprintf("Jdbc { table = t%d, %s }", i, db.Options()))
			d.run(1, "run", "job.conf").says(`column "v"`, "id = 7")
			db.Expect(fmt.Sprintf("SELECT count(*) FROM t%d", i), "0")
		}
	}
}

func TestTargetWithoutTheSourcesKeyIsAppendedTo(t *testing.T) {
	d, db := newDesk(t), dbtest.MariaDB(t)
	db.Exec("CREATE TABLE history (ID BIGINT, TEXT TEXT)")
	d.job("", numbered(3), fmt.Sprintf("Jdbc { table = history, %s }", db.Options()))
	for range 2 {
		d.run(0, "run", "job.conf").says("rows are appended")
	}
	db.Expect("SELECT count(*) FROM history", "6")
}

func TestSaveModeNeverClearsTheSourceTable(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		db.Exec("CREATE TABLE t (id INT); INSERT INTO t VALUES (1)")
		d.job("", fmt.Sprintf("Jdbc { table_path = %q, %s }", db.Path("t"), db.Options()), fmt.Sprintf("Jdbc { data_save_mode = DROP_DATA, %s }", db.Options()))
		d.run(1, "run", "job.conf").says("OVERLAPPING_PATHS")
		db.Expect("SELECT count(*) FROM t", "1")
	})
}

func TestAnotherJobsDebtNeverCostsRows(t *testing.T) {
	d, from, to := newDesk(t), dbtest.Postgres(t), dbtest.Postgres(t)
	from.Exec(`CREATE TYPE mood AS ENUM ('ok'); CREATE TABLE t (id INT PRIMARY KEY, m mood); INSERT INTO t SELECT i, 'ok' FROM generate_series(1, 999) i`)
	d.job("read_limit.rows_per_second = 1", fmt.Sprintf("Jdbc { table_path = %q, %s }", from.Path("t"), from.Options()), fmt.Sprintf("Jdbc { %s }", to.Options()))
	d.start("run", "job.conf").awaitLog("the target has no type").kill()
	to.Exec("DROP TABLE t; CREATE TABLE t (id INT, m TEXT); INSERT INTO t VALUES (5000, 'a'), (5000, 'b')")
	d.run(1, "run", "job.conf").says("some of its rows share one")
	to.Expect("SELECT count(*) FROM t", "2")
}

func TestSwapIsNeverReportedWithoutItsRows(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id BIGINT PRIMARY KEY CHECK (id < 3), text TEXT); INSERT INTO t VALUES (0, 'old')")
	d.job("", numbered(5), fmt.Sprintf("Jdbc { table = t, load_aside = true, %s }", db.Options()))
	d.run(1, "run", "job.conf", "--job-id", "1")
	db.Exec("DROP TABLE " + db.Query(`SELECT tablename FROM pg_tables WHERE tablename LIKE 't\_culvert%'`))
	d.run(1, "run", "job.conf", "--job-id", "1").says("was dropped before")
	db.Expect("SELECT text FROM t", "old")
}

func TestCursorIntoASinkThatClearsIsRefused(t *testing.T) {
	d, from, to := newDesk(t), dbtest.SQLite(t), dbtest.SQLite(t)
	from.Exec("CREATE TABLE t (id INTEGER PRIMARY KEY)")
	for _, clearing := range []string{"load_aside = true", "data_save_mode = DROP_DATA"} {
		d.job("job.name = n", fmt.Sprintf("Jdbc { table_path = t, cursor_column = id, %s }", from.Options()), fmt.Sprintf("Jdbc { %s, %s }", clearing, to.Options()))
		d.run(1, "run", "job.conf").says("rows of earlier runs")
	}
}

func TestTablesThatMergeKeysOrCannotRollBackSaySo(t *testing.T) {
	d, db := newDesk(t), dbtest.MariaDB(t)
	db.Exec(`CREATE TABLE loose (id BIGINT, text VARCHAR(9) COLLATE utf8mb4_general_ci PRIMARY KEY) CHARACTER SET utf8mb4;
		CREATE TABLE old (id BIGINT CHECK (id <> 7)) ENGINE = MyISAM`)
	d.job("", numbered(1), fmt.Sprintf("Jdbc { table = loose, primary_keys = [text], %s }", db.Options()))
	d.run(0, "run", "job.conf").says("differ only in case")

	d.job("bad_rows.limit = 9", numbered(10), fmt.Sprintf("Jdbc { query = \"INSERT INTO old VALUES (:id)\", %s }\nConsole { dead_letter = true }", db.Options()))
	d.run(1, "run", "job.conf").says("be rolled back")
	db.Expect("SELECT count(*) - count(DISTINCT id) FROM old", "0")
}

// The manual's definition is also the fixture of the table's first version.
func TestMarkerTableAsTheManualDefinesItIsUsed(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../docs/databases.md")
	if err != nil {
		t.Fatal(err)
	}
	definition := regexp.MustCompile("(?s)```sql\n(.*?)```").FindSubmatch(page)[1]
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		db.Exec(string(definition))
		db.Exec("INSERT INTO culvert_markers VALUES ('9-0a1b2c3d4e/0', '0/0', 1, 2, 1, 2, 1, 5)")
		d.job("", numbered(3), fmt.Sprintf("Jdbc { table = t, is_exactly_once = true, %s }", db.Options()))
		d.run(0, "run", "job.conf")
		db.Expect("SELECT (SELECT count(*) FROM t), count(*) FROM culvert_markers", "3|1")
	})
}

func TestThrottledCopyCommitsAsItGoes(t *testing.T) {
	d, from, to := newDesk(t), dbtest.Postgres(t), dbtest.Postgres(t)
	from.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 20000)")
	d.job("checkpoint.interval = 100, read_limit.rows_per_second = ${rate}", fmt.Sprintf("Jdbc { table_path = %q, %s }", from.Path("t"), from.Options()),
		fmt.Sprintf("Jdbc { primary_keys = [], %s }", to.Options()))
	d.start("run", "job.conf", "--job-id", "1", "-i", "rate=1000").await(hasRows(to, "t")).kill()
	to.Expect("SELECT count(*) < 20000 FROM t", "t")
	d.run(0, "run", "job.conf", "--job-id", "1", "-i", "rate=0")
	to.Expect("SELECT count(*), count(DISTINCT id) FROM t", "20000|20000")
}

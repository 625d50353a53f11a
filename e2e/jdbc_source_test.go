//go:build unix

package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// origin is a desk with a database to read.
type origin struct {
	*desk
	db *dbtest.DB
}

func eachOrigin(t *testing.T, test func(o *origin)) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) { test(&origin{newDesk(t), db}) })
}

// spell chooses among the words of PostgreSQL, of MySQL and MariaDB, and of SQLite.
func (o *origin) spell(postgres, mysql, sqlite string) string {
	switch o.db.Kind {
	case dbtest.KindPostgres:
		return postgres
	case dbtest.KindSQLite:
		return sqlite
	}
	return mysql
}

// fill inserts a row of expressions for each i from 1 to n.
func (o *origin) fill(table, expressions string, n int) {
	o.Helper()
	const ten = "(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3 UNION ALL SELECT 4 " +
		"UNION ALL SELECT 5 UNION ALL SELECT 6 UNION ALL SELECT 7 UNION ALL SELECT 8 UNION ALL SELECT 9)"
	sum, from := "1", []string{}
	for power := 1; power <= n; power *= 10 {
		sum, from = sum+fmt.Sprintf(" + d%d.d * %[1]d", power), append(from, fmt.Sprint(ten, " d", power))
	}
	o.db.Exec(fmt.Sprintf("INSERT INTO %s SELECT %s FROM (SELECT %s AS i FROM %s) s WHERE i <= %d", table, expressions, sum, strings.Join(from, ", "), n))
}

func (o *origin) table(name string) string { return fmt.Sprintf("table_path = %q\n", o.db.Path(name)) }

func (o *origin) source(options string) string { return "Jdbc {\n" + o.db.Options() + options + "\n}" }

const originSink = `LocalFile { path = "out/${table_name}", file_format_type = json }`

// lines returns the rows in the folder "out" in order, each after its table's name.
func (o *origin) lines() (rows []string) {
	for _, name := range o.visible() {
		content, err := os.ReadFile(o.path("out/" + name))
		o.check(err)
		table, _, _ := strings.Cut(name, "/")
		for line := range strings.Lines(string(content)) {
			rows = append(rows, table+" "+strings.TrimSpace(line))
		}
	}
	slices.Sort(rows)
	return rows
}

// read runs a job into an empty folder, and returns its rows.
func (o *origin) read(options string, args ...string) ([]string, *process) {
	o.Helper()
	o.check(os.RemoveAll(o.path("out")))
	o.job("parallelism = 3, job.name = reading", o.source(options), originSink)
	p := o.run(0, append([]string{"run", "job.conf"}, args...)...)
	return o.lines(), p
}

// readIDs checks the values of the first column, which is named id.
func (o *origin) readIDs(options, want string, args ...string) *process {
	o.Helper()
	rows, p := o.read(options, args...)
	ids := make([]int, len(rows))
	for i, row := range rows {
		_, rest, _ := strings.Cut(row, `{"id":`)
		_, err := fmt.Sscanf(rest, "%d", &ids[i])
		o.check(err)
	}
	slices.Sort(ids)
	if got := strings.Trim(fmt.Sprint(ids), "[]"); got != want {
		o.Errorf("%s\nread %s\nwant %s\n%s", options, got, want, &p.stderr)
	}
	return p
}

// readAsUnsplit checks that splitting changes nothing, and that there are n rows.
func (o *origin) readAsUnsplit(options string, n int) {
	o.Helper()
	want, _ := o.read(options + "\nenable_concurrent_read = false")
	got, _ := o.read(options)
	if diff := cmp.Diff(want, got); diff != "" || len(want) != n {
		o.Errorf("%s\nhas %d rows, want %d; split, it differs by:\n%.3000s", options, len(want), n, diff)
	}
}

func (o *origin) refuse(options string, texts ...string) {
	o.Helper()
	o.job("job.name = reading", o.source(options), originSink)
	o.run(1, "run", "job.conf").says(texts...)
}

// splits returns how many a source makes. The job fails at its end, so the ledger keeps them.
func (o *origin) splits(options string) int {
	o.Helper()
	o.job("parallelism = 3", o.source(options), "Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 1000000000 }] } }")
	id := o.run(1, "run", "job.conf", "--json").says("ASSERTION_FAILED").summary().JobID
	return o.ledger("SELECT count(*) FROM splits WHERE job = " + id)
}

func (o *origin) ledger(count string) int {
	o.Helper()
	ledger, err := dbtest.OpenSQLite(o.path("state/ledger.db"))
	o.check(err)
	defer ledger.SQL.Close() //nolint:errcheck // it only reads
	text, err := ledger.Text(count)
	o.check(err)
	n, err := strconv.Atoi(text)
	o.check(err)
	return n
}

func (o *origin) expectSplits(options string, fewest, most int) {
	o.Helper()
	if n := o.splits(options); n < fewest || n > most {
		o.Errorf("%s\nmade %d splits, want %d to %d", options, n, fewest, most)
	}
}

func TestSplitsMeetAtTheirEdges(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (id INT PRIMARY KEY, side INT)")
		o.fill("t", "i, i % 2", 10)
		const all, query = "1 2 3 4 5 6 7 8 9 10", `query = "select * from t; -- all of it", `
		for _, options := range []string{"partition_column = id, partition_num = 2", "partition_column = ID, partition_num = 3", "partition_column = side, partition_num = 8"} {
			o.readIDs(query+options, all)
		}
		o.expectSplits(query+"partition_column = id, partition_num = 3", 3, 3)
		o.readIDs(o.table("t")+"split.size = 3", all)
		o.readIDs(`query = "select * from t where id < 0 -- none", partition_column = id`, "")
	})
}

func TestPartitionBoundsLeaveRowsOutOnlyWhereSeaTunnelDoes(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (id INT PRIMARY KEY, n SMALLINT); INSERT INTO t VALUES (1, 1), (2, 2), (3, 3), (4, 4), (5, NULL)")
		const query, by = "query = \"select * from t\"\n", "partition_column = n, partition_lower_bound = 2"
		o.readIDs(query+by+", partition_upper_bound = 3", "2 3 5").says("ROWS_LEFT_OUT")
		o.readIDs(query+by+", partition_upper_bound = 99999999999999999999", "2 3 4 5")
		o.readIDs(query+by, "1 2 3 4 5").says("IGNORED_OPTION")
		o.readIDs(o.table("t")+by+", partition_upper_bound = 3", "1 2 3 4 5").says("IGNORED_OPTION")
		o.refuse(query+by+", partition_upper_bound = 1", "BAD_OPTION")
	})
}

func TestRowsWithANullSplitColumnAreRead(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE parcels (id INT PRIMARY KEY, route_no INT, depot VARCHAR(9), due DATE)")
		for i := 1; i <= 20; i++ {
			o.db.Exec(fmt.Sprintf("INSERT INTO parcels VALUES (%d, %d, 'd%d', '2025-01-%02d')", i, i%7, i%9, i))
		}
		o.db.Exec("UPDATE parcels SET route_no = NULL, depot = NULL, due = NULL WHERE id IN (1, 9, 20)")
		for _, column := range []string{"route_no", "depot", "due"} {
			o.readAsUnsplit(o.table("parcels")+"split.size = 3, partition_column = "+column, 20)
			o.readAsUnsplit(`query = "select * from parcels", partition_num = 4, partition_column = `+column, 20)
		}
	})
}

func TestTextKeysSplitInTheOrderOfTheirCollation(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (k " + o.spell(`TEXT COLLATE "und-x-icu"`, "VARCHAR(9) COLLATE utf8mb4_general_ci", "TEXT COLLATE NOCASE") + ` PRIMARY KEY);
			INSERT INTO t VALUES ('07x'), ('apple'), ('Berry'), ('cherry'), ('o''neil'), ('ZEBRA')`)
		o.readAsUnsplit(o.table("t")+"split.size = 2", 6)
		o.readAsUnsplit(o.table("t")+"split.size = 1", 6)
		o.expectSplits(o.table("t")+"split.size = 2", 3, 3)
	})
}

func TestHugeSparseAndFractionalKeysMakeAHandfulOfSplits(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec(fmt.Sprintf(`CREATE TABLE t (k %s PRIMARY KEY, low BIGINT, price DECIMAL(12, 4), due DATE);
			INSERT INTO t VALUES (1, -9223372036854775808, 0.0001, '1000-01-01'), (2, 0, 0.0002, '2025-01-01'), (%s, 9223372036854775807, 99999999.9999, '9999-12-31')`,
			o.spell("NUMERIC(20)", "BIGINT UNSIGNED", "BIGINT"), o.spell("18446744073709551615", "18446744073709551615", "9223372036854775807")))
		o.readAsUnsplit(o.table("t")+"split.size = 1", 3)
		o.expectSplits(o.table("t")+"split.size = 1", 3, 3)
		for _, column := range []string{"k", "low", "price", "due"} {
			options := `query = "select * from t", partition_column = ` + column
			o.readAsUnsplit(options, 3)
			o.expectSplits(options, 2, 10)
		}
	})
}

func TestTheFilterAppliesToPlanningToo(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (k VARCHAR(20) PRIMARY KEY, lot INT); CREATE INDEX by_lot ON t (lot)")
		o.fill("t", o.spell("'k' || i", "CONCAT('k', i)", "'k' || i")+", i % 200", 20_000)
		o.db.Exec(o.spell("ANALYZE t", "ANALYZE TABLE t", "ANALYZE"))
		options := o.table("t") + "where_condition = \"WHERE lot = 7 or tmp.lot < 0 -- one lot\"\n"
		o.expectSplits(options, 1, 1)
		o.expectSplits(options+"split.size = 50", 2, 2)
		o.readAsUnsplit(options+"split.size = 50", 100)
	})
}

func TestSplitReadsEqualUnsplitOnesForEveryKeyType(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		random := rand.New(rand.NewPCG(3, 0))
		of := func(values ...string) func() string {
			return func() string { return values[random.IntN(len(values))] }
		}
		formatted := func(format string, below int) func() string {
			return func() string { return fmt.Sprintf(format, random.IntN(below), random.IntN(10)) }
		}
		words := of("''", "' '", "'a'", "'A'", "'a '", "'ä'", "'b'", "'ß'", "'ss'", "'o''n'", "'?'", "'$1'", "'10'", "'9'", "'😀'", "'日本'")
		kinds := []struct {
			sql   string
			value func() string
		}{
			{"SMALLINT", formatted("%d - %d", 9)},
			{"BIGINT", formatted("90071992547409%02d + %d", 20)},
			{"DECIMAL(14, 6)", formatted("-%d.00000%d", 3)},
			{"DOUBLE PRECISION", formatted("0.%de-%d0", 99)},
			{"FLOAT", formatted("%d.%d", 3)},
			{"BOOLEAN", of("TRUE", "FALSE")},
			{"VARCHAR(8)", words},
			{"CHAR(4)", words},
			{"DATE", formatted("'19%02d-01-1%d'", 99)},
			{o.spell("TIME", "TIME(6)", "TIME"), formatted("'10:00:%02d.00000%d'", 3)},
			{o.spell("TIMESTAMP", "DATETIME(6)", "DATETIME"), formatted("'2025-03-30 02:30:%02d.00000%d'", 3)},
			{o.spell("TIMESTAMPTZ", "TIMESTAMP(6) NULL", "TIMESTAMP"), formatted("'2025-10-26 %02d:30:00.00000%d'", 3)},
			{o.spell("BYTEA", "VARBINARY(4)", "BLOB"), formatted(o.spell(`'\x%02x0%d'`, "x'%02x0%d'", "x'%02x0%d'"), 256)},
			{o.spell("UUID", "CHAR(36)", "UUID"), formatted("'%08x-0000-4000-8000-00000000000%d'", 1<<31-1)},
			{o.spell("mood", "ENUM('z', 'm', 'a')", "TEXT"), of("'z'", "'m'", "'a'")},
		}
		o.db.Exec(o.spell("CREATE TYPE mood AS ENUM ('z', 'm', 'a')", "SELECT 1", "SELECT 1"))
		const rows = 24
		var byColumn []string
		for i, kind := range kinds {
			// The index on a and b has repeats and nulls; the primary key has neither.
			other := kinds[random.IntN(len(kinds))]
			var values []string
			for n := range rows {
				values = append(values, fmt.Sprintf("(%s, %s, %d)", of("NULL", kind.value(), kind.value(), kind.value())(), of("NULL", other.value(), other.value())(), n))
			}
			o.db.Exec(fmt.Sprintf(`CREATE TABLE loose%d (a %s, b %s, n INT); CREATE INDEX by%[1]d ON loose%[1]d (a, b); INSERT INTO loose%[1]d VALUES %[4]s;
				CREATE TABLE keyed%[1]d (a %[5]s NOT NULL, n INT NOT NULL, PRIMARY KEY (a, n))`,
				i, kind.sql, other.sql, strings.Join(values, ", "), strings.TrimSuffix(kind.sql, " NULL")))
			for n := range values {
				values[n] = fmt.Sprintf("(%s, %d)", kind.value(), n)
			}
			o.db.Exec(fmt.Sprintf("INSERT INTO keyed%d VALUES %s", i, strings.Join(values, ", ")))
			byColumn = append(byColumn, fmt.Sprintf("{ %s partition_column = a }", o.table(fmt.Sprint("loose", i))))
		}
		o.readAsUnsplit(o.table("(loose|keyed).*")+"use_regex = true, split.size = 3", 2*rows*len(kinds))
		o.readAsUnsplit("table_list = ["+strings.Join(byColumn, ", ")+"], split.size = 2", rows*len(kinds))
		o.expectSplits(o.table("keyed.*")+"use_regex = true, split.size = 5", 3*len(kinds), 5*len(kinds))
	})
}

func TestTablesWithoutAKeyAreSplitToo(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE bare (n INT); CREATE TABLE indexed_only (n INT); CREATE INDEX by_n ON indexed_only (n); CREATE VIEW seen AS SELECT n FROM bare")
		for _, name := range []string{"bare", "indexed_only"} {
			o.fill(name, "NULLIF(i % 500, 0)", 3000)
			o.readAsUnsplit(o.table(name)+"split.size = 400", 3000)
		}
		o.readAsUnsplit(o.table("bare")+`split.size = 400, where_condition = "where n > 99"`, 2400)
		o.readAsUnsplit(o.table("seen")+"split.size = 400", 3000)
		o.expectSplits(o.table("indexed_only")+"split.size = 400", 4, 9)
		if o.spell("slices", "", "slices") != "" {
			o.expectSplits(o.table("bare")+"split.size = 400", 4, 9)
		}
		// Such a sink takes no checkpoint before its end, while planning waits for the slices.
		o.job("", o.source(o.table("bare")+"split.size = 400"), "LocalFile { path = single, file_format_type = json, single_file_mode = true }")
		o.run(0, "run", "job.conf").neverSays("SNAPSHOT_LOST")
		o.expect("SELECT count(*) FROM 'single/*.json'", "3000")
	})
}

func TestQueriesAreSplitOnlyIfThatIsSafeOrAskedFor(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (id INT PRIMARY KEY, n INT)")
		o.fill("t", "i, 9 - i", 8)
		keyed := o.table("t") + "split.size = 2\n"
		o.expectSplits(keyed+`query = "select id from t where n > 0"`, 4, 4)
		o.expectSplits(keyed+`query = "select id from t limit 6"`, 1, 1)
		o.readIDs(keyed+`where_condition = "where id > 1 order by n limit 3"`, "6 7 8")
		o.readIDs(`query = "select * from t order by n limit 3", partition_column = id`, "6 7 8").says("UNSTABLE_QUERY")
		o.refuse(`query = "select a.id, b.id from t a, t b"`, o.spell(`two columns named "id"`, "Duplicate column name 'id'", `two columns named "id"`))
		o.refuse(keyed+`where_condition = "where missing > 1"`, "missing")
		o.refuse(keyed+"partition_column = idd", `did you mean "id"`)
	})
}

func TestPatternsMatchWholeNamesButNotCulvertsOwn(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		for i, name := range []string{"orders_1", "orders_22", "orders_old", "my_orders_3", "culvert_markers", "orders_culvert_ab12"} {
			o.db.Exec(fmt.Sprintf("CREATE TABLE %s (id INT PRIMARY KEY); INSERT INTO %[1]s VALUES (%d)", name, i+1))
		}
		o.readIDs(o.table(`orders_\d+`)+"use_regex = true", "1 2")
		o.readIDs(o.table(".*")+"use_regex = true", "1 2 3 4")
		o.readIDs(fmt.Sprintf(`table_list = [{ %s use_regex = true }, { %s query = "select id + 10 as id from orders_1" }]`, o.table("orders_.*"), o.table("orders_1")), "2 3 11")
		o.refuse(o.table("sales.*")+"use_regex = true", "NO_SUCH_TABLE")
		o.refuse(o.table("order_old"), "NO_SUCH_TABLE", `did you mean "orders_old"`)
		o.refuse(fmt.Sprintf("table_list = [{ %s }, { %[1]s }]", o.table("orders_1")), "both the table")
	})
}

func TestAKillInMidTableReadsNoFinishedSplitAgain(t *testing.T) {
	t.Parallel()
	const rows = 3000
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (id INT PRIMARY KEY, run INT)")
		o.fill("t", "i, 1", rows)
		job := func(filter string) {
			o.job("parallelism = ${lanes}, checkpoint.interval = 20, read_limit.rows_per_second = ${rate}", o.source(o.table("t")+"split.size = 50\n"+filter), originSink)
		}
		job("")
		o.start("run", "job.conf", "--job-id", "1", "-i", "lanes=1,rate=200").await(func() bool { return len(o.visible()) >= 3 }).kill()
		before := len(o.lines())
		o.db.Exec("UPDATE t SET run = 2")

		job(`where_condition = "where id > 0"`)
		o.run(1, "run", "job.conf", "--restore", "1", "-i", "lanes=2,rate=0").says("JOB_CHANGED", "filter")
		job("")
		if s := o.run(0, "run", "job.conf", "--restore", "1", "--json", "-i", "lanes=2,rate=0").summary(); s.RowsRead != rows {
			o.Errorf("the summary is %+v", s)
		}
		o.expectIDs("out/t/*.json", rows)
		o.expect(fmt.Sprintf("SELECT count(*) >= %d, count(*) < %d FROM 'out/t/*.json' WHERE run = 1", before, rows), "true|true")
	})
}

func TestIncrementalRunsPickUpRowsThatCommitLate(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (id INT PRIMARY KEY, changed_at " + o.spell("TIMESTAMPTZ", "DATETIME(6)", "DATETIME") + `);
			INSERT INTO t VALUES (1, '2025-05-05 09:00:00'), (2, '2025-05-05 10:00:00.123456'), (3, NULL)`)
		target := dbtest.SQLite(o.T)
		options := o.table("t") + "split.size = 1, cursor_column = changed_at\n"
		o.job("job.name = nightly, parallelism = 2", o.source(options), "Jdbc {\n"+target.Options()+"generate_sink_sql = true, database = main, table = t }")
		o.run(0, "run", "job.conf").says("CURSOR_GAP", "up to 2025-05-05 10:00:00.123456")
		o.db.Exec("INSERT INTO t VALUES (4, '2025-05-05 10:00:00.123456'), (5, '2025-05-05 09:59:58')")
		if s := o.run(0, "run", "job.conf", "--json").says("from 2025-05-05 09:59:00.123456").summary(); s.RowsRead != 3 {
			o.Errorf("the second run read %d rows, want 3", s.RowsRead)
		}
		target.Expect("SELECT id FROM t ORDER BY id", "1\n2\n3\n4\n5")

		// Without a look-back, one microsecond decides.
		options += "cursor_lookback = 0, cursor_start = \"2025-05-05T09:30\""
		o.readIDs(options, "2 3 4 5")
		o.db.Exec("INSERT INTO t VALUES (6, '2025-05-05 10:00:00.123456'), (7, '2025-05-05 10:00:00.123457')")
		o.readIDs(options, "7")
	})
}

func TestCursorsAreKeptOverEmptyRunsAndNeverUsedForSomethingElse(t *testing.T) {
	t.Parallel()
	eachOrigin(t, func(o *origin) {
		o.db.Exec("CREATE TABLE t (id " + o.spell("SMALLINT", "BIGINT UNSIGNED", "INTEGER") + " PRIMARY KEY, due DATE NOT NULL); CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
		byID := o.table("t") + "cursor_column = id\n"
		o.readIDs(byID, "")
		o.db.Exec("INSERT INTO t VALUES (1, '2025-01-01'), (2, '2025-01-02')")
		o.readIDs(byID, "1 2")
		o.readIDs(byID, "")
		o.readIDs(byID+"cursor_lookback = 100000", "1 2")
		o.readIDs(o.table("u")+"cursor_column = id", "1").says("CURSOR_MISMATCH")
		o.db.Exec("DELETE FROM t WHERE id = 2")
		o.readIDs(byID, "").says("CURSOR_GAP")
		o.db.Exec("INSERT INTO t VALUES (2, '2025-01-02'), (3, '2025-01-03')")
		o.readIDs(byID, "3").says("after 2 up to 3")

		byDay := o.table("t") + "cursor_column = due"
		o.job("job.name = reading", o.source(byDay), originSink)
		o.run(1, "run", "job.conf").says("CURSOR_MISMATCH", "another column", "--forget")
		o.readIDs(byDay, "1 2 3", "--forget")
		o.db.Exec("INSERT INTO t VALUES (4, '2025-01-03')")
		o.readIDs(byDay, "3 4")

		other := &origin{o.desk, dbtest.New(o.T, o.db.Kind)}
		other.db.Exec("CREATE TABLE u (id INT PRIMARY KEY); INSERT INTO u VALUES (1)")
		const query = `query = "select id from u", cursor_column = id`
		o.readIDs(query, "1", "--forget")
		o.job("job.name = reading", other.source(query), originSink)
		o.run(1, "run", "job.conf").says("CURSOR_MISMATCH", "another server")

		o.job("", o.source(byID), originSink)
		o.run(1, "check", "job.conf").says("job.name")
	})
}

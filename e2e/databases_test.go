//go:build unix

package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// site is a desk with a database.
type site struct {
	*desk
	db *dbtest.DB
}

// atEachSite runs a test on each kind of database.
func atEachSite(t *testing.T, test func(s site)) {
	t.Parallel()
	for _, kind := range dbtest.Kinds {
		t.Run(string(kind), func(t *testing.T) { test(site{newDesk(t), dbtest.New(t, kind)}) })
	}
}

func (s site) jdbc(options string) string { return "Jdbc {\n" + s.db.Options() + options + "\n}" }

// sql respells double-quoted names for the database.
func (s site) sql(text string) string { return strings.ReplaceAll(text, `"`, s.db.Quote("")[:1]) }

// load runs a job that writes changes, such as "INSERT 1 a", to the table items.
func (s site) load(code int, env, options string, changes ...string) *process {
	s.Helper()
	var rows strings.Builder
	for _, change := range changes {
		parts := strings.Fields(change)
		fmt.Fprintf(&rows, "{ kind = %s, fields = [%s, %s] }\n", parts[0], parts[1], parts[2])
	}
	s.job(env, fmt.Sprintf(`FakeSource {
		schema { table = "shop.items", fields { id = int, name = string }, primaryKey { name = pk, columnNames = [id] } }
		rows = [%s] }`, &rows), s.jdbc(options))
	return s.run(code, "run", "job.conf")
}

func (s site) expectItems(want string) {
	s.Helper()
	s.db.Expect("SELECT * FROM items ORDER BY id", strings.ReplaceAll(want, " ", "\n"))
}

func (s site) expectTables(want string) {
	s.Helper()
	list := "SELECT table_name AS name FROM information_schema.tables WHERE table_schema IN ('public', '" + s.db.Name + "')"
	if s.db.Kind == dbtest.KindSQLite {
		list = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"
	}
	s.db.Expect("SELECT name FROM ("+list+") t WHERE name <> 'culvert_markers' ORDER BY name", strings.ReplaceAll(want, " ", "\n"))
}

func TestSchemaSaveModesOnEveryDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		for _, mode := range []string{"ERROR_WHEN_SCHEMA_NOT_EXIST", "IGNORE"} {
			s.load(1, "", "schema_save_mode = "+mode, "INSERT 1 a").says("NO_SUCH_TABLE", "items")
			s.expectTables("")
		}
		s.load(0, "", "schema_save_mode = CREATE_SCHEMA_WHEN_NOT_EXIST", "INSERT 1 a")
		s.db.Exec("ALTER TABLE items ADD COLUMN note varchar(9) DEFAULT 'kept'")
		s.load(0, "", "", "INSERT 2 b")
		s.load(0, "", "schema_save_mode = ERROR_WHEN_SCHEMA_NOT_EXIST", "INSERT 3 c")
		s.load(0, "", "schema_save_mode = IGNORE", "INSERT 1 d")
		s.expectItems("1|d|kept 2|b|kept 3|c|kept")
		s.load(0, "", "schema_save_mode = RECREATE_SCHEMA", "INSERT 4 e")
		s.expectItems("4|e")
	})
}

func TestDataSaveModesOnEveryDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		s.db.Exec("CREATE TABLE items (id int PRIMARY KEY, name text)")
		s.load(0, "", "data_save_mode = ERROR_WHEN_DATA_EXISTS", "INSERT 1 a")
		s.load(1, "", "data_save_mode = ERROR_WHEN_DATA_EXISTS", "INSERT 9 z").says("TARGET_NOT_EMPTY", "items")
		s.load(0, "", "data_save_mode = APPEND_DATA", "INSERT 2 b")
		s.expectItems("1|a 2|b")
		s.load(0, "", `data_save_mode = CUSTOM_PROCESSING, custom_sql = "DELETE FROM items WHERE id <> 2; UPDATE items SET name = 'x';"`, "INSERT 3 c")
		s.expectItems("2|x 3|c")
		s.load(0, "parallelism = 3", "data_save_mode = DROP_DATA", "INSERT 4 d")
		s.expectItems("4|d")
	})
}

func TestOwnStatementOnEveryDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		s.db.Exec("CREATE TABLE items (id int PRIMARY KEY, name text, again int, note text)")
		s.load(0, "", `query = "INSERT INTO items (id, name) VALUES (?, ?)"`, "INSERT 1 a", "INSERT 2 null")
		s.load(0, "", `query = "INSERT INTO items (name, id, again, note) VALUES (:name, :id, :id, '10:30?:id');"`, `INSERT 3 "o'neil"`)
		s.load(0, "", `query = "DELETE FROM items WHERE id = :id"`, "INSERT 1 ignored")
		s.load(1, "", `query = "INSERT INTO items (id) VALUES (:di)"`, "INSERT 4 d").says("di")
		s.load(1, "", `query = "INSERT INTO items (id, name) VALUES (?, ?)"`, "INSERT 5 e", "INSERT 3 twice").says("ROW_REFUSED", "id = 3")
		s.expectItems("2|NULL|NULL|NULL 3|o'neil|3|10:30?:id")
	})
}

func TestChangesInOneBatchKeepTheirOrderOnEveryDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		changes := []string{
			"DELETE 4 d", "INSERT 4 again",
			"UPDATE_BEFORE 6 f", "UPDATE_AFTER 6 once", "UPDATE_BEFORE 6 once", "UPDATE_AFTER 6 twice",
			"UPDATE_BEFORE 7 g", "UPDATE_AFTER 8 g", "INSERT 7 new",
			"UPDATE_BEFORE 9 i", "UPDATE_AFTER 10 i", "INSERT 11 brief", "DELETE 11 brief",
		}
		for _, options := range []string{"", "parallelism = 3", "is_exactly_once = true", "enable_upsert = false"} {
			s.load(0, "", "schema_save_mode = RECREATE_SCHEMA", "INSERT 4 d", "INSERT 5 e", "INSERT 6 f", "INSERT 7 g", "INSERT 9 i")
			s.load(0, "", options, changes...)
			s.expectItems("4|again 5|e 6|twice 7|new 8|g 10|i")
		}
	})
}

func TestAwkwardNamesOnEveryDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		// The job creates the database, which SQLite takes for another name of its file.
		database, path := s.db.Name+"_depot_2.1", ".%s"
		if s.db.Kind == dbtest.KindPostgres {
			path = ".public.%s"
		}
		read := func(name string) string {
			return s.jdbc(fmt.Sprintf("table_path = %q, split.size = 1", database+fmt.Sprintf(path, name)))
		}
		copyTo := func(source, sink string) {
			s.job("parallelism = 2", source, s.jdbc(sink))
			s.run(0, "run", "job.conf")
		}
		s.db.Exec(s.sql(`CREATE TABLE stock ("order" int PRIMARY KEY, "net-weight" decimal(6,2), "/ext/code" varchar(9), "unit price" int, "a?:b%s" int);
			CREATE INDEX "by code" ON stock ("/ext/code");
			INSERT INTO stock VALUES (1, 1.25, 'x', 10, 0), (2, 2.75, 'y', 20, 0)`))
		for _, change := range []string{"SELECT 1", `UPDATE stock SET "unit price" = 11, "/ext/code" = 'z' WHERE "order" = 1`} {
			s.db.Exec(s.sql(change))
			copyTo(s.jdbc(fmt.Sprintf("table_path = %q", s.db.Path("stock"))), fmt.Sprintf(`database = %q, table = "select from"`, database))
		}
		s.run(0, "verify", "job.conf")
		copyTo(read("select from"), "table = back")
		s.db.Expect(s.sql(`SELECT "order", "net-weight", "/ext/code", "unit price" FROM back ORDER BY 1`), "1|1.25|z|11\n2|2.75|y|20")
	})
}

func TestReloadAsideIsAllOrNothingOnEveryDatabase(t *testing.T) {
	atEachSite(t, func(s site) {
		s.load(0, "", "load_aside = true", "INSERT 1 old", "INSERT 2 old")
		s.db.Exec("CREATE VIEW names AS SELECT name FROM items")

		// Checkpoints commit rows long before the bad one comes.
		var rows strings.Builder
		for id := range 300 {
			fmt.Fprintf(&rows, "%d,new\n", id)
		}
		reload := func(code int, last string) *process {
			s.write("in/items.csv", rows.String()+last)
			s.job("checkpoint.interval = 20, read_limit.rows_per_second = 1000",
				`LocalFile { path = in, file_format_type = csv, schema { fields { id = int, name = string } } }`,
				s.jdbc("table = items, primary_keys = [id], load_aside = true"))
			return s.run(code, "run", "job.conf")
		}
		reload(1, "oops,new\n").says("oops")
		s.expectItems("1|old 2|old")
		reload(0, "300,new\n")
		s.db.Expect("SELECT name, count(*) FROM names GROUP BY name", "new|301")

		s.db.Exec("DROP VIEW names")
		s.load(0, "", "load_aside = true, schema_save_mode = RECREATE_SCHEMA", "INSERT 3 c")
		s.load(0, "", "", "INSERT 3 upserted")
		s.expectItems("3|upserted")
	})
}

func TestSQLiteFileIsReadAndWrittenByOneJob(t *testing.T) {
	t.Parallel()
	for _, journal := range []string{"delete", "wal"} {
		t.Run(journal, func(t *testing.T) {
			s := site{newDesk(t), dbtest.SQLite(t)}
			// More than the queues and SQLite's own cache hold.
			s.db.Exec("PRAGMA journal_mode = " + journal + `; CREATE TABLE a (id INTEGER, body TEXT);
				WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000) INSERT INTO a SELECT i, hex(zeroblob(300)) FROM n`)
			for name, sink := range map[string]string{"appended": "", "upserted": "primary_keys = [id]"} {
				s.job("checkpoint.interval = 50", s.jdbc("table_path = main.a, split.size = 12000"), s.jdbc("properties.cache_size = 10, table = "+name+"\n"+sink))
				s.run(0, "run", "job.conf").neverSays("RETRYING")
				s.db.Expect("SELECT count(*), sum(id), sum(length(body)) FROM "+name, "20000|200010000|12000000")
			}
			s.db.Expect("PRAGMA journal_mode", journal)
		})
	}
}

func TestSQLiteFileTakesSeveralSinks(t *testing.T) {
	s := site{newDesk(t), dbtest.SQLite(t)}
	s.job("", "FakeSource { plugin_output = rows, row.num = 100, schema { fields { id = int } } }",
		s.jdbc("plugin_input = rows, table = a")+"\n"+s.jdbc("plugin_input = rows, table = b"))
	s.run(0, "run", "job.conf").neverSays("RETRYING")
	s.db.Expect("SELECT count(*) FROM a UNION ALL SELECT count(*) FROM b", "100\n100")
}

func TestSQLiteToSQLiteKeepsTypesAndStorageClasses(t *testing.T) {
	s, target := site{newDesk(t), dbtest.SQLite(t)}, dbtest.SQLite(t)
	s.db.Exec(`CREATE TABLE t (id INTEGER PRIMARY KEY, loose, counts, "at" DATETIME, n NUMERIC, price DECIMAL(10,2), data BLOB, code NVARCHAR(2), flag BOOLEAN, odd UUID);
		INSERT INTO t VALUES
			(1, 1,      7,    '2024-01-02T03:04:05.600Z', 9007199254740993, 0.99, x'00ff', '007',    1,    'ab-cd'),
			(2, '1',    -8,   1700000000,                 0.1,              3,    'text',  'longer', 0,    x'01'),
			(3, 1.0,    NULL, 2460000.5,                  'n/a',            NULL, x'',     '',       NULL, 12),
			(4, x'31',  0,    '2024-01-02',               1e300,            -1.5, 5,       NULL,     1,    NULL),
			(5, '''1''', 9,   'never',                    -2,               0,    NULL,    'é',      0,    1.5)`)
	s.job("", s.jdbc("table_path = main.t"), "Jdbc {\n"+target.Options()+"}")
	for range 2 { // into a new table, and over its rows
		s.run(0, "run", "job.conf")
		for _, query := range []string{
			"SELECT name, type, pk FROM pragma_table_info('t')",
			`SELECT id, quote(loose), quote(counts), quote("at"), quote(n), quote(price), quote(data), quote(code), quote(flag), quote(odd) FROM t`,
		} {
			target.Expect(query, s.db.Query(query))
		}
	}
	s.run(0, "verify", "job.conf")
}

// chinook loads the sample's script for this kind of database, without its own choice of database.
func chinook(t *testing.T, kind dbtest.Kind) *dbtest.DB {
	file := map[dbtest.Kind]string{dbtest.KindPostgres: "PostgreSql", dbtest.KindMySQL: "MySql", dbtest.KindSQLite: "Sqlite"}[kind]
	script, err := os.ReadFile(filepath.Join(testkit.Samples(t, "chinook"), "Chinook_"+file+".sql"))
	if err != nil {
		t.Fatal(err)
	}
	db := dbtest.New(t, kind)
	db.Exec(regexp.MustCompile(`(?m)^((DROP|CREATE) DATABASE|USE|\\c) .*$`).ReplaceAllString(strings.TrimPrefix(string(script), "\uFEFF"), ""))
	return db
}

func TestChinookGoesBetweenDatabasesAndVerifies(t *testing.T) {
	t.Parallel()
	kinds := []dbtest.Kind{dbtest.KindPostgres, dbtest.KindMySQL, dbtest.KindSQLite}
	for _, from := range kinds {
		t.Run(string(from), func(t *testing.T) {
			t.Parallel()
			source := chinook(t, from)
			for _, to := range kinds {
				if to != from {
					t.Run("to "+string(to), func(t *testing.T) { copyChinook(site{newDesk(t), dbtest.New(t, to)}, source) })
				}
			}
		})
	}
}

func copyChinook(s site, source *dbtest.DB) {
	// PostgreSQL's script has its names in snake case.
	named := func(db *dbtest.DB, sql string) string {
		return regexp.MustCompile(`\[\w+\]`).ReplaceAllStringFunc(sql, func(name string) string {
			if name = strings.Trim(name, "[]"); source.Kind == dbtest.KindPostgres {
				name = strings.ToLower(regexp.MustCompile(`\B[A-Z]`).ReplaceAllString(name, "_$0"))
			}
			return db.Quote(name)
		})
	}
	s.job("parallelism = 2", fmt.Sprintf("Jdbc {\n%stable_path = %q, use_regex = true\n}", source.Options(), source.Path(".*")), s.jdbc(""))
	if rows := s.run(0, "run", "--json", "job.conf").summary().RowsWritten; rows != 15607 {
		s.Errorf("%d rows were written, want 15607", rows)
	}
	for _, query := range []string{
		"SELECT * FROM [Track] ORDER BY 1", "SELECT * FROM [Invoice] ORDER BY 1", "SELECT * FROM [Employee] ORDER BY 1", "SELECT * FROM [PlaylistTrack] ORDER BY 1, 2",
	} {
		// Where the source states no precision, MySQL gets all six fraction digits.
		if strings.ReplaceAll(s.db.Query(named(s.db, query)), ":00.000000", ":00") != source.Query(named(source, query)) {
			s.Errorf("the target differs in %s", query)
		}
	}
	if _, err := s.db.SQL.Exec(named(s.db, "INSERT INTO [PlaylistTrack] VALUES (1, 1)")); err == nil {
		s.Error("the key of two columns was not created")
	}
	s.run(0, "verify", "job.conf")
	s.db.Exec(named(s.db, "UPDATE [Track] SET [UnitPrice] = 0.98 WHERE [TrackId] = 2718"))
	s.run(1, "verify", "job.conf").says("TARGET_DIFFERS", "1 changed", "= 2718")
}

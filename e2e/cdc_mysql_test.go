//go:build unix

package e2e

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// binlogged is a desk with a database whose server keeps a binlog.
type binlogged struct {
	*desk
	db *dbtest.DB
}

// binlogConfig is a server that is ready for capture. MySQL has GTIDs only if asked.
func binlogConfig(kind dbtest.Kind, gtids bool, settings ...string) dbtest.Config {
	base := []string{"log-bin=binlog", "server-id=1", "binlog-format=ROW", "default-time-zone=+08:00", "performance-schema=OFF"}
	if gtids && kind == dbtest.KindMySQL {
		base = append(base, "gtid-mode=ON", "enforce-gtid-consistency=ON")
	}
	return dbtest.Config{Kind: kind, Unsynced: true, Settings: append(base, settings...)}
}

// onBinlogs runs a test on MySQL with GTIDs and on MariaDB, both shared with other tests.
func onBinlogs(t *testing.T, test func(binlogged)) {
	t.Parallel()
	for _, kind := range mysqlKinds {
		t.Run(string(kind), func(t *testing.T) { test(binlogged{newDesk(t), dbtest.Shared(t, binlogConfig(kind, true))}) })
	}
}

func (b binlogged) mariaDB() bool { return b.db.Kind == dbtest.KindMariaDB }

// capture is a source block. In its options $db stands for the database.
func (b binlogged) capture(options string) string {
	if !strings.Contains(options, "table-names =") && !strings.Contains(options, "table-pattern") {
		options += "\ntable-names = [\"$db.t\"]"
	}
	return "MySQL-CDC {\n" + b.db.Options() + strings.ReplaceAll(options, "$db", b.db.Name) + "\n}"
}

const binlogEnv = "job.mode = STREAMING\ncheckpoint.interval = 100\n"

func binlogSink(to *dbtest.DB) string {
	return fmt.Sprintf("Jdbc {\n%sgenerate_sink_sql = true\ndatabase = %s\ntable = \"${table_name}\"\n}", to.Options(), to.Name)
}

// mirror writes a job into a new database of the same kind, and returns that.
func (b binlogged) mirror(options string) *dbtest.DB {
	to := dbtest.New(b, b.db.Kind)
	b.job(binlogEnv, b.capture(options), binlogSink(to))
	return to
}

func (b binlogged) print(options string) { b.job(binlogEnv, b.capture(options), "Console {}") }

// awaitCopy waits until a query gives the same on the target as on the source.
func (b binlogged) awaitCopy(p *process, to *dbtest.DB, query string) *process {
	b.Helper()
	want, got := b.db.Query(query), ""
	defer func() {
		if got != want {
			b.Logf("%s\ngave %.3000s\nwant %.3000s", query, got, want)
		}
	}()
	return p.await(func() bool {
		time.Sleep(25 * time.Millisecond)
		got, _ = to.Text(query)
		return got == want
	})
}

var printedChange = regexp.MustCompile(`(?m)(?:SeaTunnelRow#kind=| changed: )(.*)$`)

// printed returns the rows and changes on the console.
func (binlogged) printed(p *process) (lines []string) {
	for _, match := range printedChange.FindAllStringSubmatch(p.stdout.String(), -1) {
		lines = append(lines, match[1])
	}
	return lines
}

func (b binlogged) expectPrinted(p *process, want ...string) *process {
	b.Helper()
	p.until(func() bool { time.Sleep(5 * time.Millisecond); return len(b.printed(p)) >= len(want) })
	if got := b.printed(p); !slices.Equal(got, want) {
		b.Fatalf("printed %q\nwant    %q\n%s", got, want, &p.stderr)
	}
	return p
}

// head returns the end of the binlog.
func (b binlogged) head() (file, pos string) {
	status, err := b.db.Text("SHOW MASTER STATUS")
	if err != nil {
		status = b.db.Query("SHOW BINARY LOG STATUS")
	}
	fields := strings.Split(status, "|")
	return fields[0], fields[1]
}

// here returns the options that start or stop at the end of the binlog.
func (b binlogged) here(which string) string {
	file, pos := b.head()
	return fmt.Sprintf("%[1]s.mode = specific\n%[1]s.specific-offset.file = %[2]q\n%[1]s.specific-offset.pos = %[3]s\n", which, file, pos)
}

const (
	simpleTable = "CREATE TABLE t (id int PRIMARY KEY, v varchar(20)); INSERT INTO t VALUES (1, 'a');"
	allOfT      = "SELECT * FROM t ORDER BY id"
)

// binlogColumns adds values whose stored form is unlike their text.
var binlogColumns = [][3]string{
	{"time", "'-00:00:01'", "'23:59:59'"}, {"time(1)", "'-00:00:00.1'", "'-12:00:01.9'"}, {"time(4)", "'-838:59:58.0001'", "'00:00:00.5'"},
	{"datetime(2)", "'2024-03-10 02:30:00.25'", "'2024-11-03 01:30:00'"}, {"timestamp(6) NULL", "'2024-03-10 07:30:00.000001'", "'2024-11-03 06:30:00'"},
	{"decimal(18,9)", "-123456789.000000001", "0"}, {"decimal(3,3)", "-0.001", "0.999"}, {"decimal(20,0)", "-1000000000", "99999999999999999999"},
	{"char(200)", "'x  '", "REPEAT('😀', 200)"}, {"char(4) CHARACTER SET utf32", "'a'", "'😀 '"}, {"varchar(9) CHARACTER SET cp1251", "'Ёж'", "''"},
	{"varchar(9) CHARACTER SET latin1", "'€œ'", "x'9d'"}, {"text CHARACTER SET sjis", "'東京'", "''"}, {"enum('ä','ö') CHARACTER SET latin1", "'ö'", "'ä'"},
	{"set('a','b','c','d','e','f','g','h','i')", "'i,a'", "'h'"}, {"bit(9)", "256", "3"}, {"bool", "1", "0"},
	{"json", `'{"zz": {}, "b": [[], -1, 70000, -5000000000, 18446744073709551615, true, false], "é\\t\\u0001": "\\"/\\\\"}'`, `'[1e15, 1e14, 1.5e-15, 1e-16, 123456789012345.6, 1234567890123456.5, -0.0, 1e300, 3.0]'`},
	{"json", "JSON_ARRAY(REPEAT('x', 70000), 100000, JSON_OBJECT('k', -3))", "JSON_ARRAY(1.25, -0.05, DATE '2020-01-02', TIME '-10:00:00.5', TIMESTAMP '2020-01-02 03:04:05')"},
}

func TestBinlogRowsLookAsTheyDoInTheSnapshot(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		columns := slices.Concat(mysqlColumns, binlogColumns, [][3]string{{"json", "JSON_ARRAY(CAST(REPEAT('ab', 60) AS binary))", "'\"\"'"}})
		if b.mariaDB() {
			columns = append(columns[:len(columns)-1], [][3]string{
				{"uuid", "'123e4567-e89b-12d3-a456-426655440000'", "'f81d4fae-7dec-41d0-a765-00a0c91e6bf6'"}, {"inet4", "'1.2.0.0'", "'0.0.0.0'"},
				{"inet6", "'::1'", "'::ffff:1.2.3.4'"}, {"inet6", "'1:0:2:3:4:5:6:7'", "'2001:db8::'"}, {"inet6", "'::'", "'::1.2.3.4'"},
				{"text COMPRESSED", "REPEAT('ab', 500)", "'a'"}, {"varchar(300) COMPRESSED", "REPEAT('é', 300)", "''"}, {"text UNIQUE", "NULL", "NULL"},
			}...)
		}
		var declared, first, second, shown string
		for i, c := range columns {
			declared, first, second = declared+fmt.Sprintf(", c%d %s", i, c[0]), first+", "+c[1], second+", "+c[2]
			shown += fmt.Sprintf(", LEFT(MD5(CONCAT(c%d)), 6)", i)
		}
		insert := fmt.Sprintf("INSERT INTO t VALUES (1%s), (2%s); INSERT INTO t (id) VALUES (3);", first, second)
		b.db.Exec("CREATE TABLE t (id int PRIMARY KEY" + declared + ");" + insert)
		rows := func(p *process, n int) (cells [][]string) {
			p.await(func() bool { time.Sleep(10 * time.Millisecond); return len(b.printed(p)) >= n })
			for _, line := range b.printed(p) {
				_, row, _ := strings.Cut(line, " : ")
				cells = append(cells, strings.Split(row, ", "))
			}
			return cells
		}

		// The console takes the plain types, in which a length of time is no time of day.
		inPlain := regexp.MustCompile(`'-?(?:838|100):[\d:.]+'|'-\d\d:[\d:.]+'\b|, '-\d\d:[\d:.]+'`)
		plain := inPlain.ReplaceAllStringFunc(insert, func(time string) string { return time[:strings.IndexByte(time, '\'')] + "'01:02:03.4'" })
		b.db.Exec("DELETE FROM t;" + plain)
		b.print("int_type_narrowing = false\nserver-time-zone = Asia/Kolkata")
		p := b.command(binary, "run", "job.conf")
		p.cmd.Env = append(p.cmd.Env, "TZ=America/New_York")
		rows(p.start(), 3)
		// The second time, the columns are known from the statement that creates them.
		b.db.Exec("DELETE FROM t; CREATE TABLE new (id int PRIMARY KEY" + declared + "); RENAME TABLE t TO old, new TO t;" + plain)
		got := rows(p, 9)
		for i, row := range got[3:] {
			if want := got[i%3]; !slices.Equal(row, want) {
				for at := range min(len(row), len(want)) {
					if row[at] != want[at] {
						b.Errorf("row %d has %.80q in the binlog and %.80q in the snapshot", i, row[at], want[at])
					}
				}
			}
		}
		p.terminate().says("2024-03-10T13:00:00.000001+05:30", "1955-03-04T05:06:07.654321", "cold,fragile").neverSays("skipped the schema change")

		b.db.Exec("DELETE FROM t; INSERT INTO t (id) VALUES (9)")
		to := b.mirror("")
		p = b.awaitCopy(b.resume(), to, "SELECT id FROM t")
		b.db.Exec(insert)
		b.awaitCopy(p, to, "SELECT id"+shown+" FROM t ORDER BY id")
		b.run(0, "verify", "job.conf")
	})
}

func TestBinlogDatesOfZeroFollowTheURL(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec("CREATE TABLE t (id int PRIMARY KEY, d date, s timestamp NULL)")
		options := b.here("startup") + "stop.mode = latest"
		b.db.Exec("SET sql_mode = ''; INSERT INTO t VALUES (1, '2020-00-01', 0)")
		b.print(options)
		b.run(1, "run", "job.conf").says("2020-00-01", "zeroDateTimeBehavior")
		b.job("", strings.Replace(b.capture(options), b.db.URL, b.db.URL+"?zeroDateTimeBehavior=convertToNull", 1), "Console {}")
		b.expectPrinted(b.run(0, "run", "job.conf"), "INSERT : 1, , ").says("VALUES_REPLACED")
	})
}

func TestBinlogColumnChangesArriveInOrderAfterAStop(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		to := b.mirror("schema-changes.enabled = true")
		b.awaitCopy(b.resume(), to, allOfT).terminate()
		b.db.Exec(`INSERT INTO t VALUES (2, 'b');
			ALTER TABLE t ADD zone VARCHAR(8) NOT NULL DEFAULT 'north' AFTER id, ADD n INT UNSIGNED NOT NULL, ADD INDEX (v);
			INSERT INTO t VALUES (3, 'south', 'c', 4000000000);
			ALTER TABLE t RENAME COLUMN v TO label; INSERT INTO t VALUES (4, 'west', 'd', 1);
			/* by hand */ alter table t change n amount decimal(12, 2), add e enum('x', 'y') default 'y', add f bool not null default true, add b bit(3) default b'101';
			INSERT INTO t VALUES (5, 'east', 'e', 1.25, 'x', 0, 1);
			SET time_zone = '-03:00'; ALTER TABLE t ADD made datetime(3) NOT NULL DEFAULT CURRENT_TIMESTAMP(3), ADD seen timestamp NULL DEFAULT NOW() ON UPDATE NOW();
			ALTER TABLE t ADD due timestamp NULL DEFAULT '2030-01-02 03:04:05';
			ALTER TABLE t ADD gone int FIRST; UPDATE t SET gone = id, id = id + 10 WHERE id = 2; ALTER TABLE t DROP gone; DELETE FROM t WHERE id = 3`)
		const named = "SELECT id, zone, label, amount, e, f, b + 0, made, seen, due FROM t ORDER BY id"
		p := b.awaitCopy(b.resume(), to, named)
		b.db.Exec("TRUNCATE t; INSERT INTO t (id) VALUES (6)")
		b.awaitCopy(p, to, named)
		b.run(0, "verify", "job.conf")
	})
}

func TestBinlogSaysWhichColumnChangesItSkips(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		b.print("")
		p := b.expectPrinted(b.resume(), "INSERT : 1, a")
		b.db.Exec("ALTER TABLE t ADD zone varchar(8) AFTER id; INSERT INTO t VALUES (2, 'north', 'b')")
		b.expectPrinted(p, "INSERT : 1, a", "INSERT : 2, b").says("CHANGE_SKIPPED", "add column zone")
		b.db.Exec("SET sql_log_bin = 0; ALTER TABLE t ADD hidden int FIRST; SET sql_log_bin = 1; INSERT INTO t (id) VALUES (3)")
		p.wait(1).says("4 columns", "--resnapshot "+b.db.Path("t"))
	})
}

func TestBinlogFollowsTablesThatAreSwappedIn(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable + "CREATE TABLE early (id int PRIMARY KEY, v varchar(20), w int)")
		to := b.mirror("schema-changes.enabled = true")
		p := b.awaitCopy(b.resume(), to, allOfT)
		b.db.Exec("INSERT INTO early SELECT *, NULL FROM t; RENAME TABLE t TO old, early TO t; DROP TABLE old; INSERT INTO t VALUES (2, 'b', 7)")
		b.awaitCopy(p, to, allOfT)
		b.db.Exec("CREATE TABLE _t_gho LIKE t; ALTER TABLE _t_gho CHANGE v label varchar(30), ADD zone char(5) DEFAULT 'north'; UPDATE t SET w = 8")
		b.awaitCopy(p, to, allOfT).terminate()
		b.db.Exec(`INSERT INTO _t_gho (id, label, w) SELECT * FROM t; INSERT INTO _t_gho (id) VALUES (99); DELETE FROM _t_gho WHERE id = 99;
			RENAME /* gh-ost */ TABLE t TO _t_del, _t_gho TO t; DROP TABLE _t_del; INSERT INTO t VALUES (3, 'c', 1, 'south');
			CREATE TABLE _t_new (id int NOT NULL, label varchar(30), w int, zone char(5), PRIMARY KEY (id)) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
			ALTER TABLE _t_new DROP w; INSERT INTO _t_new SELECT id, label, zone FROM t;
			RENAME TABLE t TO _t_old, _t_new TO t; INSERT INTO t VALUES (4, 'd', 'west'); INSERT INTO _t_old (id) VALUES (98)`)
		p = b.awaitCopy(b.resume(), to, allOfT)
		b.db.Exec("DROP TABLE t; CREATE TABLE t (id int PRIMARY KEY, other date); INSERT INTO t VALUES (5, '2020-01-02')")
		b.awaitCopy(p, to, allOfT)
	})
}

func TestBinlogPassesOverStatementsAboutOtherThings(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec("CREATE TABLE sales_q1 (id int PRIMARY KEY); INSERT INTO sales_q1 VALUES (1)")
		b.print(`table-pattern = "$db\\.sales_.*"` + "\ndatabase-pattern = \"db.*\"")
		p := b.expectPrinted(b.resume(), "INSERT : 1")
		b.db.Exec(strings.ReplaceAll(`FLUSH TABLE sales_q1; ANALYZE TABLE sales_q1; OPTIMIZE TABLE sales_q1;
			CREATE USER $db IDENTIFIED BY 'first-Secret-1'; ALTER USER $db IDENTIFIED BY 'second-Secret-2'; GRANT SELECT ON sales_q1 TO $db;
			CREATE TABLE other (id binary(16) DEFAULT (UNHEX(REPLACE(UUID(), '-', ''))), j json DEFAULT ('{}'), n int AS (1 + 1), CHECK (n > 0));
			CREATE TRIGGER noted AFTER INSERT ON sales_q1 FOR EACH ROW INSERT INTO other () VALUES (); CREATE INDEX again ON sales_q1 (id);
			CREATE TABLE IF NOT EXISTS sales_q1 (wrong text); CREATE TABLE sales_q3 LIKE sales_q1; INSERT INTO sales_q3 VALUES (3); INSERT INTO sales_q1 VALUES (2)`, "$db", b.db.Name))
		b.expectPrinted(p, "INSERT : 1", "INSERT : 2").terminate().says(b.db.Path("sales_q3"), "not captured").neverSays("Secret", "IDENTIFIED")
		b.expectPrinted(b.resume(), "INSERT : 3")
	})
}

func TestBinlogRestoreTakesAnEditedListOfTables(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		for i, name := range []string{"orders", "bins", "pallets", "docks"} {
			b.db.Exec(fmt.Sprintf("CREATE TABLE %s (id int PRIMARY KEY); INSERT INTO %[1]s VALUES (%d)", name, i))
		}
		b.print(`table-names = ["$db.orders", "$db.bins"]`)
		b.expectPrinted(b.resume(), "INSERT : 0", "INSERT : 1").terminate()
		b.db.Exec("INSERT INTO orders VALUES (10); INSERT INTO bins VALUES (11); UPDATE pallets SET id = 12; ALTER TABLE docks ADD v int DEFAULT 4")
		b.print(`table-names = ["$db.orders", "$db.pallets", "$db.docks"]`)
		p := b.expectPrinted(b.resume(), "INSERT : 12", "INSERT : 3, 4", "INSERT : 10")
		b.db.Exec("DELETE FROM docks")
		b.expectPrinted(p, "INSERT : 12", "INSERT : 3, 4", "INSERT : 10", "DELETE : 3, 4")
	})
}

func TestBinlogStartsAndStopsWhereItIsTold(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		afterFirst := b.here("startup")
		executed := "SELECT @@global.gtid_executed"
		if b.mariaDB() {
			executed = "SELECT @@global.gtid_binlog_pos"
		}
		gtids := b.db.Query(executed)
		b.db.Exec("INSERT INTO t VALUES (2, 'b'); FLUSH BINARY LOGS")
		afterSecond, second := b.here("stop"), time.Now().Truncate(time.Second).Add(time.Second)
		time.Sleep(time.Until(second) + 20*time.Millisecond)
		b.db.Exec("ALTER TABLE t RENAME COLUMN v TO w, ADD n int; INSERT INTO t VALUES (3, 'c', 4)")
		const end, steps = "\nstop.mode = latest", "rename column v to w, add column n"
		for options, want := range map[string][]string{
			"startup.mode = initial" + end:  {"INSERT : 1, a, ", "INSERT : 2, b, ", "INSERT : 3, c, 4"},
			"startup.mode = earliest" + end: {"INSERT : 1, a", "INSERT : 2, b", steps, "INSERT : 3, c, 4"},
			"startup.mode = latest" + end:   nil,
			afterFirst + end:                {"INSERT : 2, b", steps, "INSERT : 3, c, 4"},
			afterFirst + afterSecond:        {"INSERT : 2, b"},
			fmt.Sprintf("startup.mode = specific\nstartup.specific-offset.gtid-set = %q\n", gtids) + afterSecond: {"INSERT : 2, b"},
			fmt.Sprint("startup.mode = timestamp\nstartup.timestamp = ", second.UnixMilli(), end):                {"INSERT : 3, c, 4"},
		} {
			b.job("", b.capture("schema-changes.enabled = true\n"+options), "Console {}")
			if got := b.printed(b.run(0, "run", "job.conf")); !slices.Equal(got, want) {
				b.Errorf("%s\nprinted %q\nwant    %q", options, got, want)
			}
		}
		for _, evolves := range []string{"true", "false"} {
			to := b.mirror("schema-changes.enabled = " + evolves + "\nstartup.mode = earliest" + end)
			b.run(0, "run", "job.conf")
			to.Expect("SELECT id, w, n FROM t ORDER BY id", "1|a|NULL\n2|b|NULL\n3|c|4")
		}
		b.db.Exec("ALTER TABLE t DROP w")
		for options, problem := range map[string]string{
			afterFirst:                "nothing tells what its columns were",
			"startup.mode = specific": "needs startup.specific-offset.file",
			"server-id = 9-3":         "server-id cannot be",
			"server-id = 1":           "that of the server itself",
			"startup.mode = specific\nstartup.specific-offset.file = x.000009\nstartup.specific-offset.pos = 4": "has no binlog file",
		} {
			b.print(options)
			b.run(1, "run", "job.conf").says(problem)
		}
	})
}

func TestBinlogFillsItsMetadata(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		b.write("job.conf", "env {"+binlogEnv+"}\nsource {"+b.capture("")+`}
			transform { Metadata { metadata_fields { BinlogFile = file, BinlogPos = pos, BinlogRow = row, Gtid = gtid } } }
			sink { Console {} }`)
		p := b.expectPrinted(b.resume(), "INSERT : 1, a, , , , ")
		b.db.Exec("INSERT INTO t VALUES (2, 'b'), (3, 'c')")
		p.await(func() bool { return len(b.printed(p)) == 3 })
		cells := strings.Split(b.printed(p)[2], ", ")
		event := b.db.Query(fmt.Sprintf("SHOW BINLOG EVENTS IN '%s' FROM %s LIMIT 1", cells[2], cells[3]))
		if !strings.Contains(event, "Write_rows") || cells[4] != "1" || !regexp.MustCompile(`^(0-1-|[-\da-f]{36}:)\d+$`).MatchString(cells[5]) {
			b.Errorf("the row is %q, and its event %s", cells, event)
		}
	})
}

func TestBinlogStopsAtRowsThatASessionHid(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int, j json); INSERT INTO t VALUES (1, 0, JSON_OBJECT('a', 1, 'b', REPEAT('x', 99))); CREATE TABLE other LIKE t")
		settings := map[string]string{"binlog_row_image": "MINIMAL", "binlog_format": "STATEMENT"}
		if !b.mariaDB() {
			settings["binlog_row_value_options"] = "PARTIAL_JSON"
		}
		for name, value := range settings {
			b.print(b.here("startup") + "stop.mode = latest")
			set := fmt.Sprintf("SET SESSION %s = '%s';", name, value)
			b.db.Exec(set + "REPLACE INTO other SELECT * FROM t; UPDATE other SET v = v + 1, j = JSON_SET(j, '$.a', v)")
			b.run(0, "run", "job.conf")
			b.db.Exec(set + "UPDATE t SET v = v + 1, j = JSON_SET(j, '$.a', v + 5)")
			b.run(1, "run", "job.conf").says("CELLS_NOT_LOGGED", name, "--resnapshot")
		}
	})
}

func TestBinlogPassesOnXATransactionsWhenTheyCommit(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		xa := func(statements string) {
			// Another session can end it only once the server has seen this one go.
			text := strings.ReplaceAll(statements, "'x", "'"+b.db.Name)
			for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
				if _, err := b.db.SQL.Exec(text); err == nil || !strings.Contains(err.Error(), "XAER_NOTA") || time.Now().After(deadline) {
					b.check(err)
					return
				}
			}
		}
		xa("XA START 'x1'; INSERT INTO t VALUES (2, 'before the job'); XA END 'x1'; XA PREPARE 'x1'")
		b.print("")
		p := b.expectPrinted(b.resume(), "INSERT : 1, a")
		xa("XA START 'x2'; INSERT INTO t VALUES (3, 'rolled back'); XA END 'x2'; XA PREPARE 'x2'; XA ROLLBACK 'x2'")
		xa("XA START 'x3'; INSERT INTO t VALUES (4, 'late'); XA END 'x3'; XA PREPARE 'x3'")
		xa("XA START 'x4'; INSERT INTO t VALUES (5, 'at once'); XA END 'x4'; XA COMMIT 'x4' ONE PHASE")
		xa("XA COMMIT 'x3'")
		xa("XA COMMIT 'x1'")
		b.db.Exec("BEGIN; INSERT INTO t VALUES (6, 'kept'); SAVEPOINT s; INSERT INTO t VALUES (7, 'undone'); ROLLBACK TO s; COMMIT")
		b.expectPrinted(p, "INSERT : 1, a", "INSERT : 5, at once", "INSERT : 4, late", "INSERT : 2, before the job", "INSERT : 6, kept")
	})
}

func TestBinlogReadersNeedAnIDEach(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		b.print("")
		one, two := b.start("run", "job.conf"), b.start("run", "job.conf", "--state-dir", "second")
		b.write("fixed.conf", "env {"+binlogEnv+"}\nsource {"+b.capture(`server-id = "5400-5408"`)+"}\nsink { Console {} }")
		fixed := b.start("run", "fixed.conf", "--state-dir", "third")
		all := []*process{one, two, fixed}
		for _, p := range all {
			b.expectPrinted(p, "INSERT : 1, a")
		}
		b.db.Exec("INSERT INTO t VALUES (2, 'b')")
		b.expectPrinted(fixed, "INSERT : 1, a", "INSERT : 2, b")
		b.run(1, "run", "fixed.conf", "--state-dir", "fourth").says("LOG_IN_USE", "server-id 5400").neverSays("RETRYING")
		b.db.Exec("INSERT INTO t VALUES (3, 'c')")
		for _, p := range all {
			b.expectPrinted(p, "INSERT : 1, a", "INSERT : 2, b", "INSERT : 3, c").neverSays("lost")
		}
	})
}

func TestBinlogStopsAtARollbackThatItLogged(t *testing.T) {
	b := binlogged{newDesk(t), dbtest.Shared(t, binlogConfig(dbtest.KindMariaDB, true))} // GTIDs keep MySQL from doing this
	b.db.Exec(simpleTable + "CREATE TABLE plain (n int) ENGINE=MyISAM")
	b.print(b.here("startup") + "stop.mode = latest")
	b.db.Exec("BEGIN; INSERT INTO t VALUES (2, 'b'); SAVEPOINT s; INSERT INTO t VALUES (3, 'c'); INSERT INTO plain VALUES (1); ROLLBACK TO s; COMMIT")
	b.run(1, "run", "job.conf").says("rolled that back", "InnoDB")
}

func TestBinlogServesHundredsOfTables(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		const tables = 200
		var create, change string
		for i := range tables {
			create += fmt.Sprintf("CREATE TABLE t%d (id int PRIMARY KEY); INSERT INTO t%[1]d VALUES (%[1]d);", i)
			change += fmt.Sprintf("DELETE FROM t%d;", i)
		}
		b.db.Exec(create)
		b.print(`table-pattern = "$db\\..*"`)
		p := b.resume()
		p.await(func() bool { time.Sleep(10 * time.Millisecond); return len(b.printed(p)) == tables })
		b.db.Exec("BEGIN;" + change + "COMMIT")
		p.await(func() bool { time.Sleep(10 * time.Millisecond); return len(b.printed(p)) == 2*tables }).says("INSERT : 199", "DELETE : 199")
	})
}

func TestBinlogGivesDebeziumMessages(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		b.print(b.here("startup") + "stop.mode = latest\nformat = compatible_debezium_json\ndebezium { value.converter.schemas.enable = false }")
		b.db.Exec("UPDATE t SET v = 'b'")
		b.run(0, "run", "job.conf").says("mysql_binlog_source."+b.db.Path("t"), `"before":{"id":1,"v":"a"},"after":{"id":1,"v":"b"}`, `"op":"u"`, `"server_id":1`, `"file":"binlog.`)
	})
}

func TestBinlogProgressShowsPhasePositionAndLag(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT n, 0 FROM " + mysqlSeries(3))
		b.job(binlogEnv+"read_limit.rows_per_second = 700", b.capture(""), "Console {}")
		p := b.startOnTerminal("run", "job.conf").awaitLog("snapshot")
		b.db.Exec("UPDATE t SET v = 1")
		p.awaitShown(`streaming at binlog\.\d+:\d+ \([^)]+\), lag \d+\.\d+s`)
		p.awaitShown(`streaming at binlog\.\d+:\d+ \([^)]+\), lag 0s`)
	})
}

//go:build unix

package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

var mysqlKinds = []dbtest.Kind{dbtest.KindMySQL, dbtest.KindMariaDB}

// onMySQLs runs a test with a fresh database of MySQL, and with one of MariaDB.
func onMySQLs(t *testing.T, test func(*desk, *dbtest.DB)) {
	t.Parallel()
	for _, kind := range mysqlKinds {
		t.Run(string(kind), func(t *testing.T) { test(newDesk(t), dbtest.New(t, kind)) })
	}
}

// onOwnMySQLs is onMySQLs with servers that no other test uses.
func onOwnMySQLs(t *testing.T, config dbtest.Config, test func(*desk, *dbtest.DB)) {
	t.Parallel()
	for _, kind := range mysqlKinds {
		t.Run(string(kind), func(t *testing.T) {
			own := config
			own.Kind = kind
			test(newDesk(t), dbtest.Private(t, own))
		})
	}
}

// mysqlBlock is a Jdbc block whose URL has these parameters.
func mysqlBlock(db *dbtest.DB, params, options string) string {
	if params != "" {
		params = "?" + params
	}
	return fmt.Sprintf("Jdbc {\n%s%s\n}", strings.Replace(db.Options(), db.URL, db.URL+params, 1), options)
}

// mysqlSeries selects the numbers n from 1 to ten to the power of digits.
func mysqlSeries(digits int) string {
	sum, from := "1", make([]string, digits)
	for i := range from {
		sum += fmt.Sprintf(" + d%d.d * 1%s", i, strings.Repeat("0", i))
		from[i] = fmt.Sprintf("(SELECT 0 AS d UNION SELECT 1 UNION SELECT 2 UNION SELECT 3 UNION SELECT 4 UNION SELECT 5 UNION SELECT 6 UNION SELECT 7 UNION SELECT 8 UNION SELECT 9) d%d", i)
	}
	return fmt.Sprintf("(SELECT %s AS n FROM %s) series", sum, strings.Join(from, ", "))
}

// mysqlColumns has a type, and two values of it, for each type of both servers.
var mysqlColumns = [][3]string{
	{"tinyint(1)", "5", "-3"}, {"tinyint", "-128", "127"}, {"tinyint unsigned", "0", "255"}, {"smallint", "-32768", "32767"},
	{"smallint unsigned", "0", "65535"}, {"mediumint", "-8388608", "8388607"}, {"mediumint unsigned", "0", "16777215"},
	{"int", "-2147483648", "2147483647"}, {"int(7) unsigned zerofill", "12", "4294967295"}, {"bigint", "-9223372036854775808", "9223372036854775807"},
	{"bigint unsigned", "1", "18446744073709551615"}, {"bit(1)", "0", "1"}, {"bit(12)", "1", "4095"}, {"bit(64)", "0", "18446744073709551615"},
	{"year", "0", "2155"}, {"float", "16777215", "-3.4028234e38"}, {"float(7,3)", "1.001", "-9999.999"}, {"double", "5e-324", "1.7976931348623157e308"},
	{"double(10,2)", "1.14", "-0.07"}, {"decimal(65,30)", "-0." + strings.Repeat("0", 29) + "1", strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)},
	{"decimal(6,2) unsigned zerofill", "1.5", "9999.99"}, {"char(3)", "''", "' 😀'"}, {"varchar(9) CHARACTER SET latin1", "'Köln  '", "x'81'"},
	{"varchar(9) CHARACTER SET gbk", "'上海'", `'\\'`}, {"varchar(9) CHARACTER SET utf16", "'😀'", "''''"}, {"tinytext", `'a\0b'`, `'\r\n\Z'`},
	{"text", "'NULL'", `'\\N'`}, {"mediumtext", "''", "REPEAT('é', 70000)"}, {"longtext", "'?'", "'-- ;'"}, {"binary(3)", "x'00'", "x'ff5c27'"},
	{"varbinary(9)", "''", "x'f0275c00'"}, {"tinyblob", "x'80'", "''"}, {"blob", "x'c3'", "x'5c'"}, {"mediumblob", "REPEAT(x'ff27', 70000)", "''"},
	{"longblob", "x'00'", "x'1a'"}, {`enum('2','1','it''s','a\\b','')`, "'1'", `'a\\b'`}, {"set('cold','fragile')", "''", "'fragile,cold'"},
	{"json", `'{"a": [1, 2.5, null], "b": "é\\n"}'`, "'null'"}, {"date", "'0001-01-01'", "'9999-12-31'"}, {"time(6)", "'-838:59:59'", "'100:00:00.000001'"},
	{"datetime", "'1000-01-01 00:00:00'", "'1582-10-10 12:00:00'"}, {"datetime(6)", "'1955-03-04 05:06:07.654321'", "'9999-12-31 23:59:59.999999'"},
	{"timestamp(3) NULL", "'1970-01-01 00:00:01'", "'2038-01-19 03:14:07.999'"}, {"point", "POINT(1.5, -2)", "ST_GeomFromText('POINT(1 2)', 4326)"},
	{"geometry", "ST_GeomFromText('LINESTRING(0 0,1 1)')", "POINT(0, 0)"},
}

func TestMySQLTypesSurviveWithinAndAcrossTheFamily(t *testing.T) {
	onMySQLs(t, func(d *desk, from *dbtest.DB) {
		columns := mysqlColumns
		if from.Kind == dbtest.KindMariaDB {
			columns = append([][3]string{{"uuid", "'123e4567-e89b-12d3-a456-426655440000'", "NULL"}, {"inet6", "'::1'", "'::ffff:1.2.3.4'"}, {"inet4", "'1.2.3.4'", "NULL"}}, columns...)
		}
		var declared, first, second, shown string
		for i, c := range columns {
			declared, first, second = declared+fmt.Sprintf(", c%d %s", i, c[0]), first+", "+c[1], second+", "+c[2]
			if c[0] == "float" || c[0] == "double" {
				shown += fmt.Sprintf(", c%d + 0e0", i)
			} else {
				shown += fmt.Sprintf(", MD5(CONCAT(c%d))", i)
			}
		}
		from.Exec(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY%s); INSERT INTO t VALUES (1%s), (2%s); INSERT INTO t (id) VALUES (3)", declared, first, second))
		values := "SELECT id" + shown + " FROM t ORDER BY id"
		types := `SELECT COLUMN_NAME, COLUMN_TYPE, COLLATION_NAME, IS_NULLABLE FROM information_schema.COLUMNS
			WHERE TABLE_SCHEMA = DATABASE() AND TABLE_NAME = 't' ORDER BY ORDINAL_POSITION`
		for _, kind := range mysqlKinds {
			to := dbtest.New(d, kind)
			d.job("", mysqlBlock(from, "", "table_path = "+from.Path("t")), mysqlBlock(to, "", "table = t"))
			for range 2 { // the second run updates
				d.run(0, "run", "job.conf")
				to.Expect(values, from.Query(values))
			}
			if d.run(0, "verify", "job.conf"); kind == from.Kind {
				to.Expect(types, from.Query(types))
			}
		}
	})
}

func TestMySQLIsWrittenInBulkWithABareURL(t *testing.T) {
	onOwnMySQLs(t, dbtest.Config{Unsynced: true, Settings: []string{"max-allowed-packet=1M"}}, func(d *desk, db *dbtest.DB) {
		db.Exec("CREATE TABLE t (id int PRIMARY KEY, v varchar(32)); CREATE TABLE own LIKE t; INSERT INTO t SELECT n, MD5(n) FROM " + mysqlSeries(5))
		inserts := func() int {
			n, err := strconv.Atoi(strings.TrimPrefix(db.Query("SHOW GLOBAL STATUS LIKE 'Com_insert'"), "Com_insert|"))
			d.check(err)
			return n
		}
		for name, sink := range map[string]string{"made": "table = made", "own": `query = "insert into own values (?, ?)"`} {
			before := inserts()
			d.job("", mysqlBlock(db, "", "table_path = "+db.Path("t")), mysqlBlock(db, "", sink))
			d.run(0, "run", "job.conf")
			db.Expect("SELECT COUNT(*) FROM t NATURAL JOIN "+name, "100000")
			if n := inserts() - before; n > 200 {
				d.Errorf("%s took %d statements", sink, n)
			}
		}
	})
}

func TestMySQLIntegersAreNeverNarrowedInSilence(t *testing.T) {
	onMySQLs(t, func(d *desk, db *dbtest.DB) {
		db.Exec(`CREATE TABLE t (n tinyint(1), big bigint unsigned zerofill, one bit(1), twelve bit(12), y year);
			INSERT INTO t VALUES (0, 18446744073709551615, 1, 2748, 1901), (1, 1, 0, 0, 0), (5, 2, 0, 0, 2155), (-3, 3, 0, 0, 2000)`)
		for _, read := range []string{"table_path = " + db.Path("t"), `query = "select * from t"`} {
			pg := dbtest.Postgres(d)
			for _, sink := range []string{"Console {}", mysqlBlock(pg, "", "table = narrow")} {
				d.job("", mysqlBlock(db, "", read), sink)
				d.run(1, "run", "job.conf").says("int_type_narrowing", "5")
			}
			d.job("", mysqlBlock(db, "", read+"\nint_type_narrowing = false"), mysqlBlock(pg, "", "table = t"))
			d.run(0, "run", "job.conf")
			pg.Expect("SELECT n, big, one::int, encode(twelve, 'hex'), y FROM t ORDER BY n", "-3|3|0|0000|2000\n0|18446744073709551615|1|0abc|1901\n1|1|0|0000|0\n5|2|0|0000|2155")
		}
	})
}

func TestMySQLZeroDatesAndNULsFollowAStatedPolicy(t *testing.T) {
	onMySQLs(t, func(d *desk, db *dbtest.DB) {
		db.Exec(`CREATE TABLE t (id int PRIMARY KEY, at datetime NOT NULL, memo text); SET sql_mode = '';
			INSERT INTO t VALUES (1, 20240101, 'fine'), (2, 0, 'zero'), (3, 20240103, 'be\0fore'); SET sql_mode = DEFAULT`)
		pg, read := dbtest.Postgres(d), "table_path = "+db.Path("t")
		d.job("", mysqlBlock(db, "", read), mysqlBlock(pg, "", "table = failed"))
		d.run(1, "run", "job.conf").says("id = 2", "0000-00-00", "zeroDateTimeBehavior=CONVERT_TO_NULL")

		deadLetters := "\n" + mysqlBlock(pg, "", "dead_letter = true, table = bad, data_save_mode = DROP_DATA")
		d.job("bad_rows.limit = 2", mysqlBlock(db, "", read), mysqlBlock(pg, "", "table = rejected")+deadLetters)
		d.run(0, "run", "job.conf")
		pg.Expect("SELECT id FROM rejected", "1")
		pg.Expect(`SELECT place, column_name, strpos(row_data, 'be\u0000fore') > 0 FROM bad ORDER BY 1`, "id = 2|at|f\nid = 3|memo|t")

		d.job("bad_rows.limit = 1", mysqlBlock(db, "zeroDateTimeBehavior=CONVERT_TO_NULL", read), mysqlBlock(pg, "", "table = nulled")+deadLetters)
		d.run(0, "run", "job.conf").says("zero date became null")
		pg.Expect("SELECT id, at::text FROM nulled ORDER BY id", "1|2024-01-01 00:00:00\n2|NULL")
	})
}

func TestMySQLKeysAndCommentsReachPostgres(t *testing.T) {
	onMySQLs(t, func(d *desk, db *dbtest.DB) {
		stem := strings.Repeat("x", 63)
		for _, name := range []string{"a", "b"} {
			db.Exec("CREATE TABLE " + name + " (shop int, id int, day date COMMENT 'the day''s', PRIMARY KEY (shop, id), KEY by_day (day)) COMMENT 'Ann''s'; INSERT INTO " + name + " VALUES (1, 2, 20240101)")
		}
		db.Exec(fmt.Sprintf("CREATE TABLE c (%s1 int, %[1]s2 int)", stem))
		pg := dbtest.Postgres(d)
		copyTables := func(pattern string) {
			d.job("", mysqlBlock(db, "", fmt.Sprintf("table_path = %q, use_regex = true", db.Name+"."+pattern)), mysqlBlock(pg, "", `table = "${table_name}"`))
		}
		copyTables("[abc]")
		d.run(1, "run", "job.conf").says(stem+"1", stem+"2")
		pg.Expect("SELECT tablename FROM pg_tables WHERE tablename IN ('a', 'b', 'c')", "")

		copyTables("[ab]")
		d.run(0, "run", "job.conf")
		pg.Expect(`SELECT tablename, substring(indexdef FROM '\(.*') FROM pg_indexes WHERE tablename IN ('a', 'b') ORDER BY 1, 2`, "a|(day)\na|(shop, id)\nb|(day)\nb|(shop, id)")
		pg.Expect("SELECT obj_description('b'::regclass), col_description('b'::regclass, 3)", "Ann's|the day's")
	})
}

func TestMySQLTimeZonesKeepInstantsAndDigits(t *testing.T) {
	onOwnMySQLs(t, dbtest.Config{Unsynced: true, Settings: []string{"default-time-zone=+08:00"}}, func(d *desk, db *dbtest.DB) {
		// New York's clocks show 01:30 at both instants, and never showed that 02:30.
		db.Exec(`CREATE TABLE t (id int PRIMARY KEY, at timestamp(6) NULL, wall datetime(6)); CREATE TABLE zoned (id int PRIMARY KEY, wall timestamp NULL);
			INSERT INTO t VALUES (1, '2024-11-03 05:30:00.5', '2024-03-10 02:30:00'), (2, '2024-11-03 06:30:00.5', '1955-03-04 05:06:07.654321')`)
		const newYork = "serverTimezone=America/New_York"
		pg, read := dbtest.Postgres(d), "table_path = "+db.Path("t")
		run := func(code int, command, source, sink string) *process {
			d.job("", source, sink)
			p := d.command(binary, command, "job.conf")
			p.cmd.Env = append(p.cmd.Env, "TZ=Europe/Berlin")
			return p.start().wait(code)
		}
		run(0, "run", mysqlBlock(db, newYork, read), "Console {}").says("01:30:00.500-04:00", "01:30:00.500-05:00")
		run(0, "run", mysqlBlock(db, "serverTimezone=GMT%2b8", read), mysqlBlock(pg, "", "table = t"))
		pg.Expect("SELECT at::text, wall::text FROM t ORDER BY id", "2024-11-03 05:30:00.5+00|2024-03-10 02:30:00\n2024-11-03 06:30:00.5+00|1955-03-04 05:06:07.654321")
		run(0, "run", mysqlBlock(db, "", read), mysqlBlock(db, newYork, "table = copied"))
		run(0, "run", mysqlBlock(pg, "", "table_path = public.t"), mysqlBlock(db, newYork, "table = returned"))
		db.Expect("SELECT * FROM copied", db.Query("SELECT * FROM t"))
		db.Expect("SELECT * FROM returned", db.Query("SELECT * FROM t"))

		pg.Exec("CREATE TABLE clocks (id int PRIMARY KEY, wall timestamp); INSERT INTO clocks VALUES (1, '2024-01-01 12:00'), (2, '2024-07-01 12:00')")
		source, sink := mysqlBlock(pg, "", "table_path = public.clocks"), mysqlBlock(db, newYork, "table = zoned")
		run(0, "run", source, sink)
		db.Expect("SELECT wall FROM zoned ORDER BY id", "2024-01-01 17:00:00\n2024-07-01 16:00:00")
		run(0, "verify", source, sink)
		pg.Exec("INSERT INTO clocks VALUES (3, '2024-03-10 02:30')")
		run(1, "run", source, sink).says("skipped in America/New_York")
	})
}

func TestMySQLFollowsTheURLsTLSParameters(t *testing.T) {
	onOwnMySQLs(t, dbtest.Config{Unsynced: true, TLS: true}, func(d *desk, db *dbtest.DB) {
		certs := db.Server.Certs
		db.Exec(fmt.Sprintf("CREATE TABLE t SELECT 'arrived' AS v; CREATE USER encrypted IDENTIFIED BY '%s' REQUIRE SSL; CREATE USER certified IDENTIFIED BY '%[1]s' REQUIRE X509;"+
			"GRANT SELECT ON t TO encrypted, certified", db.Password))
		for _, test := range []struct{ user, host, params, says string }{
			{"encrypted", "", "", "arrived"},
			{"encrypted", "", "useSSL=false&allowPublicKeyRetrieval=true", "Access denied"},
			{"encrypted", "", "useSSL=true&requireSSL=true&verifyServerCertificate=false", "arrived"},
			{"encrypted", "", "useSSL=true&verifyServerCertificate=true", "unknown authority"},
			{"encrypted", "", "sslMode=VERIFY_CA&serverSslCert=" + certs.OtherCA, "unknown authority"},
			{"encrypted", "", "sslMode=verify-full&serverSslCert=" + certs.CA, "arrived"},
			{"encrypted", "localhost", "sslMode=VERIFY_CA&trustCertificateKeyStoreUrl=file:" + certs.CA, "arrived"},
			{"encrypted", "localhost", "sslMode=VERIFY_IDENTITY&serverSslCert=" + certs.CA, "match localhost"},
			{"certified", "", "sslMode=REQUIRED", "Access denied"},
			{"certified", "", "sslMode=REQUIRED&sslCert=" + certs.ClientCert + "&sslKey=" + certs.ClientKey, "arrived"},
		} {
			as, code := *db, 1
			if as.User = test.user; test.host != "" {
				as.URL = strings.Replace(db.URL, db.Server.Host, test.host, 1)
			}
			if test.says == "arrived" {
				code = 0
			}
			d.job("", mysqlBlock(&as, test.params, "table_path = "+db.Path("t")), "Console {}")
			d.run(code, "run", "job.conf").says(test.says).neverSays(db.Password)
		}
	})
}

func TestMySQLCancelLeavesNoStatementOrConnection(t *testing.T) {
	onMySQLs(t, func(d *desk, db *dbtest.DB) {
		user := "u" + db.Name
		db.Exec(fmt.Sprintf("CREATE TABLE t (id int PRIMARY KEY); CREATE USER %s IDENTIFIED BY '%s'; GRANT ALL ON %s.* TO %[1]s; INSERT INTO t SELECT n FROM %[4]s",
			user, db.Password, db.Name, mysqlSeries(3)))
		holder, err := db.SQL.Begin()
		d.check(err)
		defer holder.Rollback() //nolint:errcheck // it changed nothing
		_, err = holder.Exec("SELECT * FROM t FOR UPDATE")
		d.check(err)

		// Neither statement would notice for hours that its client has gone.
		as, sessions := *db, "SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE USER = '"+user+"'"
		as.User = user
		d.job("", mysqlBlock(&as, "", `query = "SELECT MAX(a.id ^ b.id ^ c.id ^ e.id) AS id FROM t a, t b, t c, t e", plugin_output = slow`)+
			"\n"+mysqlBlock(&as, "", `query = "SELECT 1 AS id", plugin_output = quick`),
			mysqlBlock(&as, "sessionVariables=innodb_lock_wait_timeout=9999", "table = t, plugin_input = quick")+"\nConsole { plugin_input = slow }")
		p := d.start("run", "job.conf").await(func() bool {
			return db.Query(sessions+" AND (INFO LIKE '%MAX(a.id%' AND INFO NOT LIKE '%LIMIT 0' OR INFO LIKE 'INSERT INTO %`t`%')") == "2"
		})
		p.signal(syscall.SIGINT)
		p.wait(3)
		d.command("sleep", "30").start().await(func() bool { return db.Query(sessions) == "0" })
	})
}

func TestMySQLAppendsAreExactAcrossKills(t *testing.T) {
	onOwnMySQLs(t, dbtest.Config{}, func(d *desk, db *dbtest.DB) {
		const rows = 60_000
		var csv strings.Builder
		for i := 1; i <= rows; i++ {
			fmt.Fprintln(&csv, i)
		}
		d.write("in/a.csv", csv.String())
		d.write("in/b.csv", csv.String())
		db.Exec("CREATE TABLE t (n int)")
		d.job("parallelism = 2, checkpoint.interval = 50, read_limit.rows_per_second = 10000, job.retry.times = 100, job.retry.interval.seconds = 1",
			"LocalFile { path = in, file_format_type = csv, schema { fields { n = int } } }", mysqlBlock(db, "", "table = t"))
		var p *process
		grows := func() {
			before := db.Query("SELECT COUNT(*) FROM t")
			p.await(func() bool { return db.Query("SELECT COUNT(*) FROM t") != before })
		}
		// holdCommit returns while a lane is in COMMIT, after its checkpoint was recorded.
		holdCommit := func() (release func()) {
			hold, free := "BACKUP STAGE START; BACKUP STAGE BLOCK_COMMIT", "BACKUP STAGE END"
			if db.Kind == dbtest.KindMySQL {
				hold, free = "SET GLOBAL binlog_group_commit_sync_delay = 1000000", "SET GLOBAL binlog_group_commit_sync_delay = 0"
			}
			grows()
			holder, err := db.SQL.Conn(d.Context())
			d.check(err)
			_, err = holder.ExecContext(d.Context(), hold)
			d.check(err)
			p.await(func() bool {
				return db.Query("SELECT COUNT(*) FROM information_schema.PROCESSLIST WHERE INFO = 'COMMIT'") != "0"
			})
			return func() {
				_, _ = holder.ExecContext(d.Context(), free) // which fails if the server was killed
				_ = holder.Close()
			}
		}
		p = d.start("run", "job.conf", "--job-id", "7")
		grows()
		p.kill()

		p = d.start("run", "job.conf", "--job-id", "7")
		release := holdCommit()
		p.kill()
		release()

		p = d.start("run", "job.conf", "--job-id", "7", "--json")
		release = holdCommit()
		db.Server.Kill()
		release()
		d.check(db.Server.Restart())
		// The commit that was held may be a checkpoint's, or that of a lane which is still starting.
		if s := p.wait(0).says("retry 1 of").summary(); s.RowsWritten != 2*rows {
			d.Errorf("%d rows were reported", s.RowsWritten)
		}
		db.Expect("SELECT COUNT(*), MIN(times), MAX(times) FROM (SELECT COUNT(*) AS times FROM t GROUP BY n) counts", fmt.Sprint(rows, "|2|2"))
		db.Expect("SELECT COUNT(*) FROM culvert_markers", "0")
	})
}

//go:build unix

package e2e

import (
	"encoding/base64"
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func pgBlock(db *dbtest.DB, options string) string {
	return "Jdbc {\n" + db.Options() + options + "\n}"
}

// pgGives is a condition that holds when a query has this result.
func pgGives(db *dbtest.DB, query, want string) func() bool {
	return func() bool {
		got, err := db.Text(query)
		return err == nil && got == want
	}
}

const (
	pgSessions = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND application_name = 'culvert'"
	pgIDs      = "SELECT count(*), count(DISTINCT id), max(id) FROM "
	pgQuickly  = "job.retry.times = 200, job.retry.interval.seconds = 1, checkpoint.interval = 50, "
)

// awaitNoSessions waits for the server to notice that culvert has gone.
func (d *desk) awaitNoSessions(db *dbtest.DB) {
	d.Helper()
	idle := d.command("sleep", "600").start()
	idle.await(pgGives(db, pgSessions, "0")).kill()
}

func TestEveryPostgresTypeIsCopiedWithoutCastsOrFlags(t *testing.T) {
	d, from, to := newDesk(t), dbtest.Postgres(t), dbtest.Postgres(t)
	const types = `CREATE EXTENSION hstore; CREATE EXTENSION citext; CREATE TYPE mood AS ENUM ('calm'); CREATE TYPE pair AS (n int, s text);
		CREATE DOMAIN positive AS int CHECK (VALUE > 0);`
	to.Exec(types)
	var columns, values []string
	for i, sample := range [][2]string{
		{"uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"}, {"jsonb", `{"a": [1.50, null]}`}, {"json", `{"b":1,  "a":2}`}, {"text[]", `{a,NULL,"b,\"c"}`},
		{"timestamptz", "2025-03-30 02:30:00.123456+02"}, {"numeric(17,2)", "88888888888888.99"}, {"numeric", "1e100"}, {"numeric", "NaN"},
		{"numeric(100,50)", "1e-50"}, {"money", "-12.34"}, {"int[]", "[0:1][1:1]={{1},{2}}"}, {"float8[]", "{NaN,0.1}"}, {"uuid[]", "{}"},
		{"date", "infinity"}, {"date", "0044-03-15 BC"}, {"timestamp(0)", "-infinity"}, {"time", "24:00"}, {"timetz", "01:02:03+04"},
		{"interval", "1 mon -2 days 00:00:03.4"}, {"bytea", `\x005c`}, {"char(3)", "a"}, {"varchar(2)", "上海"}, {"bool", "t"}, {"int2", "-1"},
		{"int8", "9223372036854775807"}, {"float4", "-0"}, {"float8", "5e-324"}, {"inet", "::1/64"}, {"bit(2)", "01"}, {"daterange", "[2025-01-01,)"},
		{"point", "(1,0.1)"}, {"xml", "<a/>"}, {"tsvector", "a:1"}, {"mood", "calm"}, {"pair", `(1,"a b")`}, {"positive", "1"}, {"hstore", "a=>NULL"}, {"citext", "Ab"},
	} {
		columns, values = append(columns, fmt.Sprint("c", i, " ", sample[0])), append(values, "'"+sample[1]+"'")
	}
	from.Exec(fmt.Sprintf(`%s CREATE TABLE t (id int PRIMARY KEY, %s);
		INSERT INTO t SELECT i, %s FROM generate_series(1, 600) i; INSERT INTO t (id) VALUES (0)`, types, strings.Join(columns, ", "), strings.Join(values, ", ")))
	d.job("", pgBlock(from, "table_path = public.t"), pgBlock(to, ""))
	for range 2 { // into a new table, and then over its rows
		d.run(0, "run", "job.conf")
		for _, query := range []string{
			"SELECT attname, format_type(atttypid, atttypmod), attnotnull FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0 ORDER BY attnum",
			"SELECT t FROM t WHERE id < 2 ORDER BY id", "SELECT count(*), md5(string_agg(t::text, '' ORDER BY id)) FROM t",
		} {
			to.Expect(query, from.Query(query))
		}
		d.run(0, "verify", "job.conf")
		to.Exec("UPDATE t SET c0 = NULL, c10 = '{1}'")
	}
}

func TestPostgresURLDecidesHowFarTheServerIsTrusted(t *testing.T) {
	d := newDesk(t)
	db := dbtest.Private(t, dbtest.Config{Kind: dbtest.KindPostgres, TLS: true, Unsynced: true})
	run := func(code int, params string) *process {
		d.job("", fmt.Sprintf(`Jdbc { url = %q, user = %q, password = %q
			query = "SELECT 'encrypted: ' || ssl AS how FROM pg_stat_ssl WHERE pid = pg_backend_pid()" }`, db.URL+params, db.User, db.Password), "Console {}")
		return d.run(code, "run", "job.conf")
	}
	run(0, "").says("encrypted: true")
	run(0, "?sslmode=disable").says("encrypted: false")
	run(0, "?ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory").says("encrypted: true")
	run(0, "?sslmode=verify-full&sslrootcert="+db.Server.Certs.CA).says("encrypted: true")
	run(1, "?sslmode=verify-ca&sslrootcert="+db.Server.Certs.OtherCA).says("CONNECT_FAILED", "unknown authority")
	run(1, "?ssl=true").says("CONNECT_FAILED", "sslrootcert")
}

func TestPositionNeverPassesRowsThatPostgresRefused(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	d.job("checkpoint.interval = 50, read_limit.rows_per_second = ${rate}", numbered(20_000), pgBlock(db, "table = t, primary_keys = []"))
	p := d.start("run", "job.conf", "--job-id", "1", "--json", "-i", "rate=500").await(hasRows(db, "t"))
	db.Exec("ALTER TABLE t DROP text")
	s := p.wait(1).says(`\"text\"`).summary()
	db.Expect("SELECT count(*) FROM t", fmt.Sprint(s.RowsWritten))

	db.Exec("ALTER TABLE t ADD text text")
	if s := d.run(0, "run", "job.conf", "--restore", "1", "--json", "-i", "rate=0").summary(); s.RowsWritten != 20_000 {
		t.Errorf("the summary is %+v", s)
	}
	db.Expect(pgIDs+"t", "20000|20000|20000")
}

// pgCommits can hold the commits to the tables a, b and c, on either side of the
// moment at which they become durable.
type pgCommits struct{ *dbtest.DB }

func newPGCommits(t *testing.T) pgCommits {
	db := dbtest.Private(t, dbtest.Config{Kind: dbtest.KindPostgres})
	db.Exec(`CREATE TABLE a (id bigint); CREATE TABLE b (id bigint); CREATE TABLE c (id bigint); CREATE TABLE gate ();
		CREATE FUNCTION defer() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN SET CONSTRAINTS ALL DEFERRED; RETURN NULL; END';
		CREATE FUNCTION hold() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM pg_sleep(600) FROM gate; RETURN NULL; END'`)
	for _, name := range []string{"a", "b", "c"} {
		db.Exec(fmt.Sprintf(`CREATE TRIGGER defer BEFORE INSERT ON %s EXECUTE FUNCTION defer();
			CREATE CONSTRAINT TRIGGER hold AFTER INSERT ON %[1]s DEFERRABLE FOR EACH ROW EXECUTE FUNCTION hold()`, name))
	}
	return pgCommits{db}
}

// hold returns once a commit of p hangs. Later commits pass after a reload or a restart.
func (db pgCommits) hold(p *process, durable bool) {
	p.Helper()
	hold, event, release := []string{"INSERT INTO gate DEFAULT VALUES"}, "PgSleep", "DELETE FROM gate"
	if durable { // it waits for a standby that there is not
		hold, event, release = []string{"ALTER SYSTEM SET synchronous_standby_names = absent", "SELECT pg_reload_conf()"}, "SyncRep", "ALTER SYSTEM RESET ALL"
	}
	for _, statement := range hold {
		db.Exec(statement)
	}
	p.await(pgGives(db.DB, "SELECT count(*) > 0 FROM pg_stat_activity WHERE query = 'COMMIT' AND wait_event = '"+event+"'", "t"))
	db.Exec(release)
}

// progress returns once p has committed more rows.
func (db pgCommits) progress(p *process) *process {
	p.Helper()
	const total = "(SELECT count(*) FROM (TABLE a UNION ALL TABLE b UNION ALL TABLE c) t)"
	return p.await(pgGives(db.DB, "SELECT "+total+" > "+db.Query("SELECT "+total), "t"))
}

func (db pgCommits) job(d *desk, options string) {
	var tables string
	for _, name := range []string{"a", "b", "c"} {
		tables += fmt.Sprintf("{ row.num = 1000, auto.increment.enabled = true, schema { table = %s, fields { id = bigint }, primaryKey { name = pk, columnNames = [id] } } }\n", name)
	}
	d.job(pgQuickly+"parallelism = 2, read_limit.rows_per_second = ${rate}", "FakeSource { split.num = 20, tables_configs = ["+tables+"] }", pgBlock(db.DB, "primary_keys = []\n"+options))
}

func (db pgCommits) expectExact(p *process) {
	p.Helper()
	if s := p.wait(0).summary(); s.RowsRead != 6000 || s.RowsWritten != 6000 {
		p.Errorf("the summary is %+v", s)
	}
	for _, name := range []string{"a", "b", "c"} {
		db.Expect(pgIDs+name, "2000|2000|2000")
	}
	p.awaitNoSessions(db.DB)
	db.Expect("SELECT (SELECT count(*) FROM culvert_markers), (SELECT count(*) FROM pg_prepared_xacts), count(*) FROM pg_locks WHERE locktype IN ('advisory', 'transactionid')", "0|0|0")
}

func TestKillsAroundPostgresCommitsLoseAndRepeatNothing(t *testing.T) {
	d := newDesk(t)
	db := newPGCommits(t)
	db.job(d, "is_exactly_once = true, xa_data_source_class_name = org.postgresql.xa.PGXADataSource")
	for _, durable := range []bool{false, true, false, true} {
		p := db.progress(d.start("run", "job.conf", "--job-id", "1", "-i", "rate=100"))
		db.hold(p, durable)
		p.kill()
		db.Exec("SELECT pg_reload_conf()")
	}
	db.expectExact(d.start("run", "job.conf", "--job-id", "1", "--json", "-i", "rate=0"))
}

func TestKillsOfPostgresInMidCommitLoseAndRepeatNothing(t *testing.T) {
	d := newDesk(t)
	db := newPGCommits(t)
	db.job(d, "")
	p := d.start("run", "job.conf", "--job-id", "1", "-i", "rate=50")
	for _, durable := range []bool{false, true} {
		db.hold(db.progress(p), durable)
		d.check(db.Server.Restart())
	}
	db.progress(p).signal(syscall.SIGTERM)
	p.wait(3).says("RETRYING", "SAVEPOINT_DONE")
	db.expectExact(d.start("run", "job.conf", "--job-id", "1", "--json", "-i", "rate=0"))
}

func TestCountsMatchPostgresAfterRetries(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec(`CREATE TABLE t (id bigint, text text); CREATE SEQUENCE arrivals;
		CREATE FUNCTION hang_up() RETURNS trigger LANGUAGE plpgsql AS
			'BEGIN PERFORM pg_terminate_backend(pg_backend_pid()), pg_sleep(60) WHERE nextval(''arrivals'') IN (700, 1900); RETURN NEW; END';
		CREATE TRIGGER hang_up BEFORE INSERT ON t FOR EACH ROW EXECUTE FUNCTION hang_up()`)
	d.job(pgQuickly+"read_limit.rows_per_second = 2000", numbered(2000), pgBlock(db, "table = t, primary_keys = []"))
	p := d.run(0, "run", "job.conf", "--json")
	if s := p.summary(); s.RowsRead != 2000 || s.RowsWritten != 2000 || strings.Count(p.stderr.String(), "RETRYING") != 2 {
		t.Errorf("the summary is %+v after\n%s", s, &p.stderr)
	}
	db.Expect(pgIDs+"t", "2000|2000|2000")
}

func TestCancelEndsPostgresStatementsAndSessions(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id int, pad text)")
	locker, err := db.SQL.Begin()
	d.check(err)
	defer locker.Rollback() //nolint:errcheck // it only holds a lock
	_, err = locker.Exec("LOCK t IN SHARE MODE")
	d.check(err)
	d.job("", pgBlock(db, `query = "SELECT i AS id, repeat('x', 1000) AS pad FROM generate_series(1, 2000) i UNION ALL SELECT 0, '' FROM pg_sleep(600)"`), pgBlock(db, "table = t"))
	p := d.start("run", "job.conf").await(pgGives(db, pgSessions+" AND wait_event IN ('PgSleep', 'relation')", "2"))
	p.signal(syscall.SIGINT)
	p.awaitLog("a second signal").signal(syscall.SIGINT)
	p.wait(3).says("CANCELED")
	d.awaitNoSessions(db)
	db.Expect("SELECT (SELECT count(*) FROM t), count(*) FROM culvert_markers", "0|0")
}

func TestQuietStreamOutlastsThePostgresIdleTimeout(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec("ALTER DATABASE " + db.Name + " SET idle_session_timeout = '1s'")
	d.job("job.mode = STREAMING, checkpoint.interval = 3600000, job.retry.times = 0",
		strings.Replace(numbered(2), "{", "{ split.num = 2, split.read-interval = 4000,", 1), pgBlock(db, "table = t, batch_size = 1000"))
	p := d.start("run", "job.conf").await(pgGives(db, "SELECT count(*), ("+pgSessions+") FROM t", "1|0")).await(pgGives(db, pgIDs+"t", "2|2|2"))
	p.signal(syscall.SIGTERM)
	p.wait(0).neverSays("RETRYING")
}

func TestPostgresPasswordsReachNoOutput(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	const secret = "wrong-Heron-4417"
	encoded := base64.StdEncoding.EncodeToString([]byte(secret))
	for _, c := range []struct{ env, options string }{
		{"", fmt.Sprintf("url = %q, user = culvert, password = %q", db.URL, secret)},
		{"", fmt.Sprintf("url = %q", db.URL+"?user=culvert&password="+secret)},
		{"", fmt.Sprintf("url = %q", db.URL+"?password="+secret+"&sslmode=sure")},
		{"", fmt.Sprintf("url = %q", strings.Replace(db.URL, "//", "//culvert:"+secret+"@", 1))},
		{"", fmt.Sprintf("url = %q, properties { user = culvert, password = %q }", db.URL, secret)},
		{"", fmt.Sprintf(`url = "%s?user=culvert&password=${word}"`, db.URL)},
		{"shade.identifier = base64", fmt.Sprintf("url = %q, password = %q", db.URL+"?user=culvert", encoded)},
	} {
		for _, blocks := range [][2]string{{"Jdbc { table_path = t, " + c.options + " }", "Console {}"}, {numbered(1), "Jdbc { table = t, " + c.options + " }"}} {
			d.job(c.env, blocks[0], blocks[1])
			for _, args := range [][]string{{"run", "--json"}, {"check", "--connect"}} {
				p := d.run(1, args[0], "job.conf", args[1], "-i", "word="+secret).neverSays(secret, encoded)
				if !strings.Contains(c.options, "sure") {
					p.says("CONNECT_FAILED", "password authentication failed")
				}
			}
		}
	}
}

func TestPostgresUserWhoMayNotCreateTheMarkers(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	limited := *db
	limited.User = db.Name + "_loader"
	db.Exec(fmt.Sprintf(`CREATE USER %s PASSWORD '%s'; REVOKE CREATE ON SCHEMA public FROM PUBLIC;
		CREATE TABLE t (id bigint, text text); GRANT INSERT ON t TO %[1]s`, limited.User, db.Password))
	d.job("", numbered(100), pgBlock(&limited, "table = t, primary_keys = [], is_exactly_once = true"))
	d.run(1, "run", "job.conf").says("WEAK_GUARANTEE", "culvert_markers")
	db.Expect("SELECT count(*) FROM t", "0")
	d.job("", numbered(100), pgBlock(&limited, "table = t, primary_keys = []"))
	d.run(0, "run", "job.conf").says("WEAK_GUARANTEE")
	db.Expect(pgIDs+"t", "100|100|100")
}

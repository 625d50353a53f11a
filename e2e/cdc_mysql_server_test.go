//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// onOwnBinlogs runs a test on servers of its own. Its MySQL has no GTIDs.
func onOwnBinlogs(t *testing.T, test func(binlogged)) {
	t.Parallel()
	for _, kind := range mysqlKinds {
		t.Run(string(kind), func(t *testing.T) { test(binlogged{newDesk(t), dbtest.Private(t, binlogConfig(kind, false))}) })
	}
}

// settle waits until the job's stored position is in the newest file.
func (b binlogged) settle(p *process) {
	b.Helper()
	file, _ := b.head()
	ledger, err := dbtest.OpenSQLite(b.path("state/ledger.db"))
	b.check(err)
	defer func() { _ = ledger.SQL.Close() }()
	p.await(func() bool {
		time.Sleep(20 * time.Millisecond)
		positions, err := ledger.Text("SELECT resume_at FROM splits")
		b.check(err)
		return strings.Contains(positions, file)
	})
}

// purge starts a new file, and deletes all others.
func (b binlogged) purge(between func()) {
	b.db.Exec("FLUSH BINARY LOGS")
	between()
	// A server keeps a file for as long as it, or a reader, may need it.
	for deadline := time.Now().Add(patience); strings.Contains(b.db.Query("SHOW BINARY LOGS"), "\n") && time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		file, _ := b.head()
		b.db.Exec("PURGE BINARY LOGS TO '" + file + "'")
	}
}

func TestBinlogPurgeStopsOnlyAJobThatIsBehind(t *testing.T) {
	onOwnBinlogs(t, func(b binlogged) {
		b.db.Exec("CREATE TABLE t (id int PRIMARY KEY); CREATE TABLE busy (n int)")
		to := b.mirror(b.here("startup"))
		b.db.Exec("INSERT INTO t VALUES (1), (2)")
		p := b.awaitCopy(b.resume(), to, allOfT)
		b.db.Exec("INSERT INTO busy VALUES (1); FLUSH BINARY LOGS; INSERT INTO busy VALUES (2)")
		b.purge(func() { b.settle(p); p.kill() })
		b.db.Exec("INSERT INTO t VALUES (3)")
		b.awaitCopy(b.resume(), to, allOfT).terminate()

		b.db.Exec("DELETE FROM t WHERE id = 1")
		b.purge(func() {})
		b.db.Exec("INSERT INTO t VALUES (4)")
		b.resume().wait(1).says("CHANGES_LOST", "purged", "--resnapshot")
		to.Expect(allOfT, "1\n2\n3")
		p = b.awaitCopy(b.resume("--resnapshot", b.db.Path("t")), to, allOfT)
		b.db.Exec("INSERT INTO t VALUES (5)")
		b.awaitCopy(p, to, allOfT)
	})
}

func TestBinlogCheckPrintsEachFix(t *testing.T) {
	onOwnMySQLs(t, dbtest.Config{TLS: true, Settings: []string{"skip-log-bin", "binlog-format=MIXED", "binlog-row-image=MINIMAL", "performance-schema=OFF"}}, func(d *desk, db *dbtest.DB) {
		b := binlogged{d, db}
		db.Exec(`CREATE TABLE t (id int PRIMARY KEY, mood enum('😀', 'plain'), parent int, FOREIGN KEY (parent) REFERENCES t (id) ON DELETE CASCADE);
			CREATE USER reader IDENTIFIED BY '` + db.Password + `' REQUIRE SSL; GRANT SELECT ON t TO reader; INSERT INTO t (id) VALUES (1)`)
		db.User = "reader"
		b.print("")
		d.run(1, "check", "--connect", "job.conf").says("log_bin", "binlog_format = 'ROW'", "binlog_row_image = 'FULL'", "binlog_row_metadata = 'FULL'", "cascades",
			"GRANT REPLICATION SLAVE ON *.* TO 'reader'@'%'", "GRANT REPLICATION CLIENT ON *.* TO 'reader'@'%'")

		db.Server.Settings = binlogConfig(db.Kind, false, "binlog-row-metadata=FULL").Settings
		d.check(db.Server.Restart())
		db.Exec("GRANT REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO reader")
		d.run(0, "check", "--connect", "job.conf")
		p := b.expectPrinted(b.resume(), "INSERT : 1, , ")
		db.Exec("INSERT INTO t VALUES (2, '😀', 1)")
		b.expectPrinted(p, "INSERT : 1, , ", "INSERT : 2, 😀, 1")
	})
}

func TestBinlogHugeCompressedTransactionPassesInFlatMemory(t *testing.T) {
	onOwnBinlogs(t, func(b binlogged) {
		const rows, rowBytes = 100_000, 4000
		if b.mariaDB() {
			b.db.Exec("INSTALL SONAME 'ha_blackhole'")
		}
		b.db.Exec("CREATE TABLE t (id int PRIMARY KEY, pad text) ENGINE=BLACKHOLE") // it logs rows and stores none
		b.job("", b.capture(b.here("startup")+"stop.mode = latest\nschema-changes.enabled = true"), "Assert { rules { row_rules = [{ rule_type = MIN_ROW, rule_value = 100001 }] } }")
		compress := "SET SESSION binlog_transaction_compression = ON"
		if b.mariaDB() {
			compress = "SET GLOBAL log_bin_compress = ON, GLOBAL log_bin_compress_min_len = 10, SESSION binlog_alter_two_phase = ON"
		}
		b.db.Exec(fmt.Sprintf(`%s; INSERT INTO t SELECT n, REPEAT('x', %d) FROM %s; ALTER TABLE t ADD n int; INSERT INTO t VALUES (0, '', 1)`, compress, rowBytes, mysqlSeries(5)))
		p := b.run(0, "run", "job.conf", "--json")
		if got := p.summary().RowsRead; got != rows+1 {
			b.Errorf("read %d rows", got)
		}
		p.tookAtMost(rows * rowBytes / 2)
	})
}

// relay has jobs reach the database through a relay.
func (b binlogged) relay() *testkit.Relay {
	r := testkit.NewRelay(b, b.db.Server.Address())
	b.db.URL = strings.Replace(b.db.URL, b.db.Server.Address(), r.Address(), 1)
	return r
}

func TestBinlogComesBackFromADeadConnection(t *testing.T) {
	onBinlogs(t, func(b binlogged) {
		b.db.Exec(simpleTable)
		r := b.relay()
		b.print("connect.timeout.ms = 3000\nserver-id = 6100")
		p := b.expectPrinted(b.resume(), "INSERT : 1, a")
		b.db.Exec("INSERT INTO t VALUES (2, 'b')")
		b.expectPrinted(p, "INSERT : 1, a", "INSERT : 2, b")
		r.Swallow()
		b.db.Exec("INSERT INTO t VALUES (3, 'c')")
		b.expectPrinted(p, "INSERT : 1, a", "INSERT : 2, b", "INSERT : 3, c").says("timeout")
	})
}

func TestBinlogFollowsAPromotedReplicaOnlyByGTID(t *testing.T) {
	t.Parallel()
	for _, kind := range mysqlKinds {
		t.Run(string(kind), func(t *testing.T) {
			b := binlogged{newDesk(t), dbtest.Private(t, binlogConfig(kind, true, "innodb-flush-log-at-trx-commit=2"))}
			replica := dbtest.Private(t, binlogConfig(kind, true, "server-id=2", "log-slave-updates", "log-bin=other", "slave-skip-errors=1007"))
			source := fmt.Sprintf("SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = '%s', SOURCE_PASSWORD = '%s'", b.db.Server.Port, dbtest.User, dbtest.Password)
			if b.mariaDB() {
				replica.Exec("RESET MASTER; CHANGE MASTER TO MASTER_USE_GTID = slave_pos, " + strings.ReplaceAll(source, "SOURCE", "MASTER") + "; START SLAVE")
			} else {
				replica.Exec("CHANGE REPLICATION SOURCE TO SOURCE_AUTO_POSITION = 1, GET_SOURCE_PUBLIC_KEY = 1, " + source + "; START REPLICA")
			}
			b.db.Exec(simpleTable)
			r := b.relay()
			b.print("")
			p := b.expectPrinted(b.resume(), "INSERT : 1, a")
			b.db.Exec("INSERT INTO t VALUES (2, 'b')")
			b.awaitCopy(b.expectPrinted(p, "INSERT : 1, a", "INSERT : 2, b"), replica, allOfT)
			b.db.Server.Kill()
			replica.Exec("STOP REPLICA; INSERT INTO t VALUES (3, 'c')")
			r.LeadTo(replica.Server.Address())
			b.expectPrinted(p, "INSERT : 1, a", "INSERT : 2, b", "INSERT : 3, c").terminate()

			// The old primary lacks the last row.
			b.check(b.db.Server.Restart())
			r.LeadTo(b.db.Server.Address())
			if b.resume().wait(1).says("CHANGES_LOST"); b.mariaDB() {
				return
			}
			b.db.Exec("SET GLOBAL gtid_mode = ON_PERMISSIVE; SET GLOBAL gtid_mode = OFF_PERMISSIVE; SET GLOBAL gtid_mode = OFF")
			b.expectPrinted(b.start("run", "job.conf", "--job-id", "2"), "INSERT : 1, a", "INSERT : 2, b").terminate()
			r.LeadTo(replica.Server.Address())
			b.run(1, "run", "job.conf", "--job-id", "2").says("CHANGES_LOST", "without GTIDs")
		})
	}
}

const churnRows = 10_000

// churn changes t at random from several sessions, through outages, until stop is called.
// Each update raises a row's step by one.
func (b binlogged) churn() (stop func()) {
	b.db.Exec("CREATE TABLE t (id int PRIMARY KEY, step int NOT NULL, v varchar(32)); INSERT INTO t SELECT n, 0, MD5(n) FROM " + mysqlSeries(4))
	b.db.SQL.SetMaxIdleConns(4)
	ctx, cancel := context.WithCancel(b.Context())
	var writers sync.WaitGroup
	for seed := range uint64(3) {
		writers.Go(func() {
			for random := rand.New(rand.NewPCG(seed, 1)); ctx.Err() == nil; time.Sleep(2 * time.Millisecond) {
				id, other := random.IntN(churnRows), random.IntN(2*churnRows)
				_, _ = b.db.SQL.Exec([]string{
					fmt.Sprintf("UPDATE t SET step = step + 1, v = MD5(v) WHERE id BETWEEN %d AND %[1]d + 5", id),
					fmt.Sprintf("UPDATE t SET step = step + 1 WHERE id IN (%d, %d)", id, other),
					fmt.Sprintf("UPDATE IGNORE t SET id = %d WHERE id = %d", other, id),
					fmt.Sprintf("INSERT IGNORE INTO t VALUES (%d, 0, NULL)", other),
					fmt.Sprintf("DELETE FROM t WHERE id = %d", id),
				}[random.IntN(5)])
			}
		})
	}
	stop = func() { cancel(); writers.Wait() }
	b.Cleanup(stop)
	return stop
}

func (binlogged) count(db *dbtest.DB, query string) int {
	time.Sleep(10 * time.Millisecond)
	text, _ := db.Text(query)
	n, _ := strconv.Atoi(text)
	return n
}

func TestBinlogMirrorSurvivesKillsAndRestarts(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		from, to dbtest.Kind
		gtids    bool
	}{{dbtest.KindMySQL, dbtest.KindMySQL, false}, {dbtest.KindMySQL, dbtest.KindPostgres, true}, {dbtest.KindMariaDB, dbtest.KindMariaDB, true}} {
		t.Run(fmt.Sprint(c.from, " to ", c.to), func(t *testing.T) {
			d := newDesk(t)
			config := binlogConfig(c.from, c.gtids, "max-binlog-size=100K")
			config.Unsynced = false
			b, to := binlogged{d, dbtest.Private(t, config)}, dbtest.Private(t, dbtest.Config{Kind: c.to})
			stop := b.churn()
			job := func(env string) { b.job(binlogEnv+env, b.capture("snapshot.split.size = 500"), binlogSink(to)) }
			const rows, steps = "SELECT COUNT(*) FROM t", "SELECT SUM(step) FROM t"
			moving := func(p *process) *process {
				from := b.count(b.db, steps)
				return p.await(func() bool { return b.count(to, steps) > from+50 && b.count(to, rows) > churnRows/2 })
			}

			job("parallelism = 2\nread_limit.rows_per_second = 1000")
			b.resume().await(func() bool { return b.count(to, rows) > churnRows/4 }).kill()
			job("parallelism = 3\njob.retry.times = 100\njob.retry.interval.seconds = 1")
			moving(b.resume()).kill()
			p := moving(b.resume())
			b.check(b.db.Server.Restart())
			moving(p)
			b.check(to.Server.Restart())
			moving(p).kill()
			p = moving(b.resume())
			stop()
			b.awaitCopy(p, to, allOfT)
			b.run(0, "verify", "job.conf")
		})
	}
}

func TestBinlogExactlyOnceGivesATrueChangeLog(t *testing.T) {
	t.Parallel()
	// The delay keeps each transaction in the binlog for a while before it can be seen.
	const delay = "binlog-group-commit-sync-delay=20000"
	for name, config := range map[string]dbtest.Config{
		"mysql":      binlogConfig(dbtest.KindMySQL, false, delay),
		"mysql gtid": binlogConfig(dbtest.KindMySQL, true, delay),
		"mariadb":    binlogConfig(dbtest.KindMariaDB, true),
	} {
		t.Run(name, func(t *testing.T) {
			b := binlogged{newDesk(t), dbtest.Private(t, config)}
			stop := b.churn()
			job := func(env, options string) {
				b.write("job.conf", "env {"+binlogEnv+env+"}\nsource {"+b.capture("exactly_once = true\nsnapshot.split.size = 250\n"+options)+`}
					transform { RowKindExtractor { custom_field_name = kind, transform_type = FULL } }
					sink { LocalFile { path = out, file_format_type = json } }`)
			}
			job("parallelism = 2\nread_limit.rows_per_second = 1000", "")
			b.resume().await(func() bool { time.Sleep(10 * time.Millisecond); return len(b.visible()) >= 6 }).kill()
			job("parallelism = 2", "")
			logged := func(id int) func() bool {
				b.db.Exec(fmt.Sprintf("INSERT INTO t VALUES (%d, 0, 'mark')", id))
				return func() bool {
					time.Sleep(200 * time.Millisecond)
					return b.query(fmt.Sprintf("SELECT bool_or(id = %d) AND bool_or(kind = 'UPDATE_AFTER') FROM 'out/*.json'", id)) == "true"
				}
			}
			b.resume().await(logged(-1)).kill()
			p := b.resume().await(logged(-2))
			stop()
			p.await(logged(-3)).terminate()

			// Each row that was taken away had been added, and what is left is the table.
			const net = `(SELECT id, step, v, sum(if(kind IN ('INSERT', 'UPDATE_AFTER'), 1, -1)) AS n FROM 'out/*.json' GROUP BY ALL HAVING n <> 0)`
			b.expect("FROM "+net+" WHERE n <> 1 LIMIT 5", "")
			b.expect("SELECT count(*) || ' ' || sum(id * (step + 1)) FROM "+net, b.db.Query("SELECT CONCAT(COUNT(*), ' ', SUM(id * (step + 1))) FROM t"))
		})
	}
}

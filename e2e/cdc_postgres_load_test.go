//go:build unix

package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const accountRows = 4000

// accounts makes two tables whose rows count their updates. One has a key that only the
// server can order.
func (s *slotSite) accounts() {
	s.from.Exec(fmt.Sprintf(`CREATE TABLE numbered (id int PRIMARY KEY, step int NOT NULL); CREATE TABLE named (id text COLLATE "und-x-icu" PRIMARY KEY, step int NOT NULL);
		CREATE FUNCTION name_of(n int) RETURNS text LANGUAGE sql AS $$ SELECT substr('aBcDéF', n %% 6 + 1, 1) || n $$;
		INSERT INTO numbered SELECT i, 0 FROM generate_series(-%[1]d, %[1]d, 2) i; INSERT INTO named SELECT name_of(i), 0 FROM generate_series(0, 2 * %[1]d, 2) i; ANALYZE`, accountRows))
}

// churn writes at random until the returned function is called. Some writes fail, as
// when a key is taken or the server is down.
func (s *slotSite) churn() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var writers sync.WaitGroup
	s.from.SQL.SetMaxIdleConns(2)
	for seed, name := range []string{"numbered", "named"} {
		writers.Go(func() {
			random := rand.New(rand.NewPCG(uint64(seed), 1))
			key := func() string {
				if name == "named" {
					return fmt.Sprintf("name_of(%d)", random.IntN(2*accountRows))
				}
				return strconv.Itoa(random.IntN(2*accountRows) - accountRows)
			}
			for ; ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
				_, _ = s.from.SQL.Exec(fmt.Sprintf(`UPDATE %[1]s SET step = step + 1 WHERE id IN (%[2]s, %[3]s); DELETE FROM %[1]s WHERE id = %[4]s;
					INSERT INTO %[1]s VALUES (%[5]s, 0) ON CONFLICT DO NOTHING; UPDATE %[1]s SET id = %[6]s WHERE id = %[7]s AND NOT EXISTS (SELECT FROM %[1]s WHERE id = %[6]s)`,
					name, key(), key(), key(), key(), key(), key()))
			}
		})
	}
	stop = func() {
		cancel()
		writers.Wait()
		s.from.SQL.SetMaxIdleConns(0)
	}
	s.Cleanup(stop)
	return stop
}

func (s *slotSite) awaitRows(p *process, table string, least int) {
	s.Helper()
	s.awaitText(p, s.to, fmt.Sprintf("SELECT (count(*) >= %d)::int FROM %s", least, table), "1")
}

func TestPostgresCDCEndsEqualAfterKillsAndServerRestarts(t *testing.T) {
	s := newPrivateSlotSite(t, "wal_sender_timeout=2s")
	s.to = dbtest.Private(t, dbtest.Config{Kind: dbtest.KindPostgres})
	s.accounts()
	stop := s.churn()
	// The limit makes the snapshot last longer than the sender's timeout.
	s.job(slotEnv+"parallelism = 2, read_limit.rows_per_second = ${pace}, job.retry.interval.seconds = 1", s.source("numbered named", "snapshot.split.size = 500"), s.sink(""))
	p := s.resume("-i", "pace=800")
	s.awaitRows(p, "numbered", 1700)
	p.kill()
	p = s.resume("-i", "pace=800")
	s.awaitRows(p, "named", 500)
	s.check(s.to.Server.Restart())
	s.check(s.from.Server.Restart())
	s.awaitStreaming(p).kill()
	for range 2 {
		p = s.resume("-i", "pace=100000")
		s.awaitSettled(p)
		p.kill()
	}
	p = s.resume("-i", "pace=100000")
	s.awaitSettled(p)
	s.check(s.from.Server.Restart())
	s.awaitSettled(p)
	s.check(s.to.Server.Restart())
	s.awaitSettled(p)
	stop()
	s.awaitCopy(p, "numbered named")
	s.run(0, "verify", "job.conf", "-i", "pace=1000000")
}

func TestPostgresCDCReadsNoFinishedChunkAgain(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY, v int); INSERT INTO t SELECT i, 0 FROM generate_series(1, 800) i; ANALYZE")
	s.job(slotEnv+"read_limit.rows_per_second = ${pace}", s.source("t", "snapshot.split.size = 100, exactly_once = true"), s.sink(""))
	p := s.resume("-i", "pace=150")
	s.awaitRows(p, "t", 320)
	p.kill()
	// The target has rows of a chunk that was not finished, and some of them now go.
	s.from.Exec("DELETE FROM t WHERE id % 7 = 0; UPDATE t SET v = 1 WHERE id % 5 = 0")
	s.to.Exec("UPDATE t SET v = -1 WHERE id = 1")
	p = s.resume("-i", "pace=100000")
	const rest = "SELECT count(*), sum(id), sum(v) FROM t WHERE id > 1"
	s.awaitText(p, s.to, rest, s.from.Query(rest))
	s.to.Expect("SELECT v FROM t WHERE id = 1", "-1")
}

// Each row of a true log either adds a row that is not there or takes away one that is.
func TestPostgresCDCGivesAnAppendOnlySinkATrueChangeLog(t *testing.T) {
	s := newSlotSite(t)
	s.accounts()
	s.from.Exec("ALTER TABLE numbered REPLICA IDENTITY FULL; ALTER TABLE named REPLICA IDENTITY FULL")
	stop := s.churn()
	s.write("job.conf", fmt.Sprintf(`env { %s parallelism = 2, read_limit.rows_per_second = ${pace} }
		source { %s }
		transform { Metadata { metadata_fields { RowKind = kind, SourceTimestamp = made } } }
		sink { LocalFile { path = "out/${table_name}", file_format_type = parquet } }`,
		slotEnv, s.source("numbered named", "snapshot.split.size = 300, exactly_once = true")))
	for _, files := range []int{3, 10} {
		s.resume("-i", "pace=1500").await(func() bool { return len(s.visible()) > files }).kill()
	}
	p := s.resume("-i", "pace=3000")
	s.awaitStreaming(p).kill()
	p = s.resume("-i", "pace=100000")
	s.awaitSettled(p)
	stop()
	s.awaitSettled(p)
	for _, name := range []string{"numbered", "named"} {
		net := fmt.Sprintf("(SELECT id, step, sum(CASE WHEN kind LIKE '+%%' THEN 1 ELSE -1 END) AS n, min(made) AS made FROM 'out/%s/*.parquet' GROUP BY ALL)", name)
		s.expect("FROM "+net+" WHERE n NOT IN (0, 1) OR made IS NULL LIMIT 3", "")
		s.expect("SELECT md5(string_agg(id || ':' || step, ',' ORDER BY id::text)) FROM "+net+" WHERE n = 1",
			s.from.Query(`SELECT md5(string_agg(id || ':' || step, ',' ORDER BY id::text COLLATE "C")) FROM `+name))
	}
}

func TestPostgresCDCShowsPhasePositionAndLag(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 3000)")
	s.job(slotEnv+"read_limit.rows_per_second = 1000", s.source("t", ""), s.sink(""))
	p := s.startOnTerminal("run", "job.conf")
	p.awaitShown("snapshot at " + s.from.Path("t"))
	p.awaitShown(`streaming at \w+/\w+, lag 0s`)
	s.from.Exec("INSERT INTO t SELECT generate_series(3001, 6000)")
	p.awaitShown(`streaming at \S+ lag [1-9][\d.]*s`)
	p.awaitShown(`streaming at \S+ lag 0s`)
}

func TestPostgresCDCGoesOnInsideATransactionThatWasCutOff(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY, pad text); ALTER TABLE t REPLICA IDENTITY FULL")
	s.job(slotEnv+"read_limit.rows_per_second = 20000, job.retry.times = 0", s.source("t", ""), "LocalFile { path = out, file_format_type = parquet }")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("INSERT INTO t SELECT i, repeat('x', 1000) FROM generate_series(1, 40000) i")
	p.await(func() bool { return len(s.files("out")) > 0 })
	s.from.Exec(s.slot("pg_terminate_backend(active_pid)"))
	// What had come by then is stored under a position inside the transaction.
	p.await(func() bool { return len(s.visible()) > 0 }).kill()
	s.awaitSettled(s.resume())
	s.expect("SELECT count(*), count(DISTINCT id) FROM 'out/*.parquet'", "40000|40000")
}

func TestPostgresCDCLetsTheServerShutDown(t *testing.T) {
	s := newPrivateSlotSite(t)
	s.from.Exec(slotOrders)
	s.job("job.mode = STREAMING, checkpoint.interval = 3600000, job.retry.times = 0", s.source("orders", ""), s.sink(""))
	p := s.awaitStreaming(s.resume())
	pid, err := strconv.Atoi(s.from.Query("SELECT split_part(pg_read_file('postmaster.pid'), E'\\n', 1)"))
	s.check(err)
	s.check(syscall.Kill(pid, syscall.SIGINT))
	p.await(func() bool { return strings.Contains(s.from.Server.Log(), "database system is shut down") })
	s.check(s.from.Server.Restart())
	s.from.Exec("DELETE FROM orders WHERE id = 1")
	s.awaitCopy(p, "orders")
}

func TestPostgresCDCMirrorsAHugeTransactionInFlatMemory(t *testing.T) {
	const rows, rowBytes = 100_000, 4000
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY, pad text)")
	s.job("", s.source("t", "startup.mode = latest, stop.mode = latest"), s.sink(""))
	s.run(0, "run", "job.conf")
	s.from.Exec(fmt.Sprintf("INSERT INTO t SELECT i, repeat('x', %d) FROM generate_series(1, %d) i", rowBytes, rows))
	s.job("", s.source("t", "startup.mode = committed-offset, stop.mode = latest"), s.sink(""))
	p := s.run(0, "run", "job.conf")
	s.to.Expect("SELECT count(*) FROM t", strconv.Itoa(rows))
	p.tookAtMost(rows * rowBytes / 2)
}

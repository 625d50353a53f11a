//go:build unix

package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const (
	slotOrders = "CREATE TABLE orders (id int PRIMARY KEY, item text NOT NULL, n int NOT NULL); INSERT INTO orders VALUES (1, 'bolt', 1), (2, 'nut', 2), (3, 'cog', 3);"
	// incompressible is 200 kB of text that is stored out of line.
	incompressible = "(SELECT string_agg(md5(random()::text), '') FROM generate_series(1, 6400))"
)

func TestPostgresCDCMirrorsByTheDefaultReplicaIdentity(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	s.mirror("orders", "")
	s.run(0, "check", "--connect", "job.conf")
	s.from.Expect(s.slot("count(*)"), "0")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE orders SET n = 9 WHERE id = 1; DELETE FROM orders WHERE id = 2; UPDATE orders SET id = 7 WHERE id = 3; INSERT INTO orders VALUES (3, 'new', 0)")
	s.awaitCopy(p, "orders")
	s.run(0, "verify", "job.conf")
	s.run(1, "retire", "job.conf").says("LOG_IN_USE")
	s.savepoint(p)
	s.run(0, "retire", "job.conf").says("slot "+s.from.Name, "publication culvert_"+s.from.Name)
	s.run(0, "verify", "job.conf")
	s.from.Expect(s.slot("count(*) + (SELECT count(*) FROM pg_publication)"), "0")
}

func TestPostgresCDCRefusesWhatTheReplicaIdentityCannotGive(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "CREATE TABLE notes (body text)")
	s.mirror("notes", "")
	s.resume().wait(1).says("ALTER TABLE public.notes REPLICA IDENTITY FULL")
	s.from.Exec("UPDATE notes SET body = 'still allowed'")

	s.write("job.conf", fmt.Sprintf("env { %s }\nsource { %s }\ntransform { Sql { query = \"select * from t where n > 1\" } }\nsink { %s }", slotEnv, s.source("orders", ""), s.sink("")))
	s.run(1, "run", "job.conf").says("CELLS_NOT_LOGGED", "ALTER TABLE public.orders REPLICA IDENTITY FULL")
	s.from.Expect(s.slot("count(*)"), "0")
	s.from.Exec("ALTER TABLE orders REPLICA IDENTITY FULL")
	p := s.awaitStreaming(s.start("run", "job.conf"))
	s.from.Exec("DELETE FROM orders WHERE id = 2; UPDATE orders SET n = 5 WHERE id = 1")
	s.awaitText(p, s.to, "SELECT id FROM orders ORDER BY id", "1\n3")
	s.from.Exec("ALTER TABLE orders REPLICA IDENTITY DEFAULT; DELETE FROM orders")
	p.wait(1).says("CELLS_NOT_LOGGED")
}

func TestPostgresCDCKeepsLargeValuesThatAnUpdateLeavesOut(t *testing.T) {
	s := newSlotSite(t)
	for _, name := range []string{"manuals", "whole"} {
		s.from.Exec("CREATE TABLE " + name + " (id int PRIMARY KEY, title text, body text NOT NULL); INSERT INTO " + name + " SELECT i, 'old', " + incompressible + " FROM generate_series(1, 2) i")
	}
	s.from.Exec("ALTER TABLE whole REPLICA IDENTITY FULL")
	s.mirror("manuals whole", "")
	p := s.awaitStreaming(s.resume())
	for _, name := range []string{"manuals", "whole"} {
		s.from.Exec(fmt.Sprintf(`UPDATE %[1]s SET title = 'new' WHERE id = 1; UPDATE %[1]s SET id = 20 WHERE id = 2;
			INSERT INTO %[1]s VALUES (3, 'a', %[2]s); UPDATE %[1]s SET title = 'b' WHERE id = 3`, name, incompressible))
		s.from.Exec(fmt.Sprintf("UPDATE %[1]s SET id = 10 WHERE id = 1; UPDATE %[1]s SET id = 11 WHERE id = 10", name))
	}
	s.awaitCopy(p, "manuals whole")
}

func TestPostgresCDCGivesTheSameValuesFromSnapshotAndLog(t *testing.T) {
	s := newSlotSite(t)
	const types = "CREATE TYPE mood AS ENUM ('calm'); CREATE DOMAIN price AS numeric(8,2);"
	s.to.Exec(types)
	s.from.Exec(types + `CREATE TABLE things (id int PRIMARY KEY, b bool, s int2, l int8, f float4, d float8, n numeric(20,4), wide numeric(50,10), free numeric, m money,
			c char(3), raw bytea, day date, at time, zoned timetz, ts timestamp, tz timestamptz, span interval, u uuid, j jsonb, ints int[], words text[], e mood, p price);
		INSERT INTO things VALUES
		(1, true, -32768, 9223372036854775807, 1.1, 1e-300, -12.3456, 1e39, 0.1234, -1234.56, 'é', '\x00ff', '0044-03-15 BC', '24:00', '10:00+02', '12345-01-02 03:04:05.000006',
			'1955-03-04 05:06:07.654321+08', '1 year 2 s', md5('a')::uuid, '{"a": [1]}', '{1,NULL}', '{"a,b","c\"d"}', 'calm', 9.99),
		(2, false, 0, 0, 'NaN', '-Infinity', 0, 0, 1e10, 0, '', '', 'infinity', '00:00:00.5', NULL, '-infinity', 'infinity', NULL, NULL, 'null', '{}', '{}', NULL, NULL);
		INSERT INTO things (id) VALUES (3); ALTER TABLE things REPLICA IDENTITY FULL`)
	s.mirror("things", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE things SET id = id + 10")
	s.awaitCopy(p, "things")
	s.savepoint(p)

	// In Culvert's own types too, which a sink of another kind gets.
	s.from.Exec("DELETE FROM things WHERE id = 12; UPDATE things SET day = '1969-12-31', ts = '0001-01-01', at = '23:59:59.999999' WHERE id = 11")
	s.job(slotEnv, s.source("things", ""), "Console {}")
	p = s.awaitStreaming(s.start("run", "job.conf"))
	s.from.Exec("DELETE FROM things")
	p.await(func() bool { return strings.Count(p.stdout.String(), "1955-03-0") == 2 })
	var rows []string
	for line := range strings.Lines(p.stdout.String()) {
		if _, values, found := strings.Cut(line, "-32768"); found {
			rows = append(rows, values)
		}
	}
	if len(rows) != 2 || rows[0] != rows[1] {
		t.Errorf("the snapshot and the log differ: %q", rows)
	}
}

func TestPostgresCDCAdvancesTheSlotWhileItsTablesAreIdle(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "CREATE TABLE busy (body text)")
	s.mirror("orders", "")
	p := s.awaitStreaming(s.resume())
	for range 2 {
		s.from.Exec("INSERT INTO busy SELECT md5(i::text) FROM generate_series(1, 20000) i")
		s.awaitSettled(p)
	}
}

func TestPostgresCDCNeverConfirmsWhatHasNotSettled(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "ALTER TABLE orders REPLICA IDENTITY FULL")
	files := func(interval int) {
		s.job(fmt.Sprint("job.mode = STREAMING, checkpoint.interval = ", interval), s.source("orders", ""), "LocalFile { path = out, file_format_type = json }")
	}
	files(3_600_000)
	p := s.awaitStreaming(s.resume())
	before := s.from.Query("SELECT pg_current_wal_insert_lsn()")
	s.from.Exec("INSERT INTO orders VALUES (4, 'pin', 4)")
	after := s.from.Query("SELECT pg_current_wal_flush_lsn()")
	s.awaitText(p, s.from, s.slot("count(*)")+" AND active_pid IN (SELECT pid FROM pg_stat_replication WHERE write_lsn >= '"+after+"')", "1")
	s.from.Expect(s.slot("count(*)")+" AND confirmed_flush_lsn <= '"+before+"'", "1")
	p.kill()
	files(100)
	s.awaitSettled(s.resume())
	s.expect("SELECT list(id ORDER BY id) FROM 'out/*.json'", "[1, 2, 3, 4]")
}

func TestPostgresCDCStopsAtAReplacedSlotAndRecoversByResnapshot(t *testing.T) {
	s := newSlotSite(t)
	create := "SELECT pg_create_logical_replication_slot('" + s.from.Name + "', 'pgoutput')"
	s.from.Exec(create) // in advance, and with changes from before any publication
	s.from.Exec(slotOrders)
	s.mirror("orders", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE orders SET n = 0")
	s.awaitCopy(p, "orders")
	s.savepoint(p)

	s.awaitText(&process{exited: make(chan struct{})}, s.from, s.slot("count(*)")+" AND NOT active", "1")
	s.from.Exec("SELECT pg_drop_replication_slot('" + s.from.Name + "'); DELETE FROM orders WHERE id = 1")
	s.resume().wait(1).says("CHANGES_LOST", "no longer exists")
	s.from.Exec(create)
	s.resume().wait(1).says("changes were lost", "--resnapshot")
	p = s.awaitStreaming(s.resume("--resnapshot", "orders"))
	s.from.Exec("INSERT INTO orders VALUES (9, 'pin', 4)")
	s.awaitCopy(p, "orders")
}

func TestPostgresCDCStopsAtATableThatWasReplaced(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	s.mirror("orders", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("DROP TABLE orders;" + slotOrders + "DELETE FROM orders WHERE id = 1")
	p.wait(1).says("CHANGES_LOST", "--resnapshot")
	s.resume().wait(1).says("CHANGES_LOST")
	s.awaitCopy(s.resume("--resnapshot", "orders"), "orders")
}

func TestPostgresCDCFollowsAPartitionedTableAsOne(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(`CREATE TABLE readings (id int, day int, v text, PRIMARY KEY (id, day)) PARTITION BY RANGE (day);
		CREATE TABLE readings_1 PARTITION OF readings FOR VALUES FROM (0) TO (10); INSERT INTO readings SELECT i, i % 10, 'old' FROM generate_series(1, 50) i`)
	s.mirror("", `table-pattern = ".*\\.public\\.readings.*"`)
	p := s.awaitStreaming(s.resume())
	s.from.Exec(`CREATE TABLE readings_2 (v text, day int NOT NULL, id int NOT NULL); ALTER TABLE readings ATTACH PARTITION readings_2 FOR VALUES FROM (10) TO (20);
		INSERT INTO readings VALUES (1, 15, 'new'); UPDATE readings SET day = 12 WHERE id = 2; DELETE FROM readings WHERE id = 3`)
	s.awaitCopy(p, "readings")
	s.to.Expect("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'readings%'", "1")
}

func TestPostgresCDCPassesOnATruncateUnlessToldToSkipIt(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	s.mirror("orders", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("INSERT INTO orders VALUES (4, 'a', 0), (5, 'b', 0), (6, 'c', 0); TRUNCATE orders; INSERT INTO orders VALUES (7, 'd', 0)")
	s.awaitCopy(p, "orders")
	s.savepoint(p)
	s.mirror("orders", "debezium { skipped.operations = t }")
	s.from.Exec("TRUNCATE orders; INSERT INTO orders VALUES (8, 'e', 0)")
	p = s.resume()
	s.awaitText(p, s.to, "SELECT id FROM orders ORDER BY id", "7\n8")
	p.says("was truncated")
}

func TestPostgresCDCReportsAGeneratedColumnAtTheStart(t *testing.T) {
	s := newSlotSite(t)
	const lines = "CREATE TABLE lines (id int PRIMARY KEY, n int, total int GENERATED ALWAYS AS (n * 2) STORED, valid_to timestamptz);"
	s.to.Exec(lines)
	s.from.Exec(lines + "INSERT INTO lines (id, n, valid_to) VALUES (1, 1, 'infinity'), (2, 2, now())")
	s.mirror("lines", "")
	p := s.awaitStreaming(s.resume()).says(`generated column "total"`)
	s.from.Exec("UPDATE lines SET n = n + 5")
	s.awaitCopy(p, "lines")
}

func TestPostgresCDCCatchesUpThroughSchemaChanges(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	s.mirror("orders", "schema-changes.enabled = true")
	s.savepoint(s.awaitStreaming(s.resume()))
	for _, statements := range []string{
		"INSERT INTO orders VALUES (4, 'a', 4); ALTER TABLE orders ADD zone varchar(8) NOT NULL DEFAULT 'north'; INSERT INTO orders VALUES (5, 'b', 5, 'south')",
		"ALTER TABLE orders RENAME zone TO area; INSERT INTO orders VALUES (6, 'c', 6, 'east')",
		"ALTER TABLE orders DROP item; UPDATE orders SET n = 0 WHERE id = 1",
		"ALTER TABLE orders ADD note text; UPDATE orders SET note = 'gone' WHERE id = 2",
		"ALTER TABLE orders DROP note; ALTER TABLE orders ADD remark text; UPDATE orders SET remark = 'x' WHERE id = 3",
	} {
		s.from.Exec(statements)
	}
	p := s.resume()
	s.awaitCopy(p, "orders")
	s.from.Exec("ALTER TABLE orders ALTER n TYPE bigint; INSERT INTO orders VALUES (7, 5000000000, 'west')")
	s.awaitCopy(p, "orders")
	p.kill()
	s.from.Exec("UPDATE orders SET n = n + 1")
	s.awaitCopy(s.resume(), "orders")
	s.run(0, "verify", "job.conf")
}

func TestPostgresCDCSaysWhichSchemaChangesItSkips(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	s.mirror("orders", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("ALTER TABLE orders ADD zone text; ALTER TABLE orders RENAME item TO part; INSERT INTO orders VALUES (4, 'pin', 4, 'north')")
	s.awaitText(p, s.to, "SELECT id, item, n FROM orders WHERE id = 4", "4|pin|4")
	p.says("add column zone", "rename column item to part")
	s.from.Exec("ALTER TABLE orders ALTER n TYPE numeric(5,1); UPDATE orders SET n = 1.5")
	p.wait(1).says("CAPTURED_TABLE_CHANGED", "schema-changes.enabled")
	s.mirror("orders", "schema-changes.enabled = true")
	p = s.resume("--resnapshot", "orders")
	s.awaitText(p, s.to, "SELECT id, part, n, zone FROM orders WHERE id = 4", "4|pin|1.5|north")
}

func TestPostgresCDCRestoresWithOtherTables(t *testing.T) {
	s := newSlotSite(t)
	for _, name := range []string{"orders", "bins", "pallets", "docks"} {
		s.from.Exec(strings.ReplaceAll(slotOrders, "orders", name))
	}
	s.mirror("orders bins", "")
	s.savepoint(s.awaitStreaming(s.resume()))
	s.from.Exec("UPDATE orders SET n = 7 WHERE id = 1; DELETE FROM bins; DELETE FROM docks WHERE id = 1")
	s.to.Exec("UPDATE orders SET item = 'not read again' WHERE id = 3")
	s.mirror("orders pallets docks", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE pallets SET n = 0")
	s.awaitCopy(p, "pallets docks")
	s.awaitText(p, s.to, "SELECT * FROM orders ORDER BY id", "1|bolt|7\n2|nut|2\n3|not read again|3")
	s.to.Expect("SELECT count(*) FROM bins", "3")
	s.from.Expect("SELECT tablename FROM pg_publication_tables ORDER BY 1", "docks\norders\npallets")
	s.savepoint(p)

	s.from.Exec("DELETE FROM orders WHERE id = 2; DELETE FROM docks WHERE id = 2")
	s.awaitCopy(s.resume("--resnapshot", "orders"), "orders docks")
}

func TestPostgresCDCFollowsHundredsOfTablesOnOneSlot(t *testing.T) {
	s := newSlotSite(t)
	each := func(statement string) {
		s.from.Exec("DO $$ BEGIN FOR i IN 1..200 LOOP EXECUTE format('" + statement + "', i); END LOOP; END $$")
	}
	each("CREATE TABLE part_%1$s (id int PRIMARY KEY); INSERT INTO part_%1$s VALUES (1)")
	s.mirror("", `table-pattern = ".*part_\\d+"`)
	s.awaitStreaming(s.resume()).kill()
	each("INSERT INTO part_%1$s VALUES (2), (3); DELETE FROM part_%1$s WHERE id = 1")
	s.awaitSettled(s.resume())
	s.run(0, "verify", "job.conf")
}

func TestPostgresCDCKeepsStrictOrderForForeignKeys(t *testing.T) {
	s := newSlotSite(t)
	const tables = "CREATE TABLE parents (id int PRIMARY KEY); CREATE TABLE children (id int PRIMARY KEY, parent int REFERENCES parents)"
	s.from.Exec(tables)
	s.to.Exec(tables)
	s.mirror("children parents", "strict_order = true")
	p := s.awaitStreaming(s.resume())
	s.from.Exec(`INSERT INTO children VALUES (1, NULL); INSERT INTO parents VALUES (1), (2); INSERT INTO children VALUES (2, 1), (3, 2);
		DELETE FROM children WHERE id = 2; DELETE FROM parents WHERE id = 1`)
	s.awaitCopy(p, "parents children")
}

func TestPostgresCDCStartsAndStopsAsItsModesSay(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	once := func(options, want string) {
		t.Helper()
		s.job("job.mode = BATCH", s.source("orders", options), s.sink("data_save_mode = DROP_DATA"))
		s.run(0, "run", "job.conf")
		s.to.Expect("SELECT coalesce(string_agg(id::text, ',' ORDER BY id), '') FROM orders", want)
	}
	once("startup.mode = snapshot-only", "1,2,3")
	s.from.Expect(s.slot("count(*)"), "0")
	once("startup.mode = latest, stop.mode = latest", "")
	s.from.Exec("INSERT INTO orders VALUES (4, 'a', 0)")
	once("startup.mode = committed-offset, stop.mode = latest", "4")
	once("stop.mode = latest", "1,2,3,4")
}

func TestPostgresCDCStopsAtChangesOlderThanItsPublication(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("SELECT pg_create_logical_replication_slot('" + s.from.Name + "', 'pgoutput')")
	s.from.Exec(slotOrders)
	s.mirror("orders", "startup.mode = earliest")
	s.resume().wait(1).says("CHANGES_LOST", "publication.name")
}

func TestPostgresCDCCheckGivesTheFixForEachPrerequisite(t *testing.T) {
	s := &slotSite{desk: newDesk(t), from: dbtest.Postgres(t), to: dbtest.Postgres(t)}
	user := s.from.Name + "_reader"
	s.from.Exec(slotOrders + fmt.Sprintf("CREATE ROLE %s LOGIN PASSWORD '%s'", user, s.from.Password))
	s.mirror("orders", "username = "+user)
	s.run(1, "check", "--connect", "job.conf").says("ALTER SYSTEM SET wal_level = logical", "ALTER ROLE "+user+" REPLICATION",
		"GRANT SELECT ON public.orders TO "+user, "CREATE PUBLICATION").neverSays(s.from.Password)
}

func TestPostgresCDCRunsAsAPlainUserWithAPublicationMadeForIt(t *testing.T) {
	s := newSlotSite(t)
	user := s.from.Name + "_reader"
	s.from.Exec(slotOrders + fmt.Sprintf("CREATE ROLE %s LOGIN REPLICATION PASSWORD '%s'; GRANT SELECT ON orders TO %[1]s; CREATE PUBLICATION dbz_publication FOR ALL TABLES", user, s.from.Password))
	s.mirror("orders", "username = "+user)
	p := s.awaitStreaming(s.resume())
	s.from.Exec("CREATE TABLE other (id int); INSERT INTO other VALUES (1); DELETE FROM orders WHERE id = 1")
	s.awaitCopy(p, "orders")
	s.savepoint(p)
	s.run(0, "retire", "job.conf").neverSays("dbz_publication")
}

func TestPostgresCDCWritesDebeziumMessages(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(`CREATE TABLE t (id int PRIMARY KEY, price numeric(6,2), day date, at timestamp, raw bytea); ALTER TABLE t REPLICA IDENTITY FULL;
		INSERT INTO t VALUES (1, 1.50, '1970-01-11', '1970-01-01 00:00:01', 'hi')`)
	s.job(slotEnv, s.source("t", "format = compatible_debezium_json, debezium { database.server.name = shop, key.converter.schemas.enable = false }"),
		"LocalFile { path = out, file_format_type = parquet }")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE t SET price = 2; DELETE FROM t; INSERT INTO t (id) VALUES (2)")
	s.awaitSettled(p)
	s.expect(`SELECT topic, key, value ->> '$.payload.op' AS op, value ->> '$.payload.before.price', value ->> '$.payload.after',
		value ->> '$.payload.source.table', value ->> '$.schema.name' FROM 'out/*.parquet' ORDER BY op`,
		`shop.public.t|{"id":2}|c|NULL|{"id":2,"price":null,"day":null,"at":null,"raw":null}|t|shop.public.t.Envelope
shop.public.t|{"id":1}|d|2.0|NULL|t|shop.public.t.Envelope
shop.public.t|{"id":1}|r|NULL|{"id":1,"price":1.5,"day":10,"at":1000000,"raw":"aGk="}|t|shop.public.t.Envelope
shop.public.t|{"id":1}|u|1.5|{"id":1,"price":2.0,"day":10,"at":1000000,"raw":"aGk="}|t|shop.public.t.Envelope`)
}

func TestPostgresCDCNamesAChangeThatDoesNotFit(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY, price numeric(6,2)); INSERT INTO t VALUES (1, 1)")
	s.mirror("t", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE t SET price = 'NaN'")
	p.wait(1).says("BAD_VALUE", "id = 1", "NaN")
	s.to.Expect("SELECT * FROM t", "1|1.00")
}

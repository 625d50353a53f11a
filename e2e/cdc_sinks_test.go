//go:build unix

package e2e

import (
	"fmt"
	"testing"
)

func TestChangesThatLostTheirKeyAreRefusedUnlessTheyMakeALog(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "ALTER TABLE orders REPLICA IDENTITY FULL")
	const keyless = `Sql { plugin_input = raw, plugin_output = %s, query = "select item, n from raw" }` + "\n"
	job := func(then, sink string) {
		transforms := fmt.Sprintf(keyless, "out")
		if then != "" {
			transforms = fmt.Sprintf(keyless, "cut") + then + ", plugin_input = cut, plugin_output = out }"
		}
		s.transformJob(slotEnv, s.source("orders", "plugin_output = raw"), transforms, s.sink("plugin_input = out, table = history\n"+sink))
	}
	for _, then := range []string{"", "FilterRowKind { exclude_kinds = [DELETE]"} {
		job(then, "")
		s.resume().wait(1).says("CHANGES_NEED_KEY", "primary_keys", "RowKindExtractor")
	}
	s.from.Expect(s.slot("count(*)"), "0")
	for _, sound := range [][2]string{
		{"", "primary_keys = [item]"},
		{"", "primary_keys = []"},
		{"FilterRowKind { include_kinds = [INSERT]", ""},
		{"RowKindExtractor { custom_field_name = kind", ""},
		{"Metadata { metadata_fields { RowKind = kind }", ""},
	} {
		job(sound[0], sound[1])
		s.run(0, "check", "--connect", "job.conf").neverSays("CHANGES_NEED_KEY")
	}
	p := s.awaitStreaming(s.resume())
	s.from.Exec("DELETE FROM orders WHERE id = 1; TRUNCATE orders; INSERT INTO orders VALUES (4, 'pin', 4)")
	s.awaitText(p, s.to, "SELECT kind, item FROM history WHERE n IN (1, 4) ORDER BY 2, 1", "+I|bolt\n-D|bolt\n+I|pin")
}

func TestHistoryTableWithoutAConstraintKeepsEveryChange(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "ALTER TABLE orders REPLICA IDENTITY FULL")
	s.to.Exec("CREATE TABLE orders (seq serial PRIMARY KEY, id int, item text, n int, row_kind text)")
	s.transformJob(slotEnv, s.source("orders", ""), "RowKindExtractor { }", s.sink(""))
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE orders SET n = 5 WHERE id = 1; DELETE FROM orders WHERE id = 1")
	s.awaitText(p, s.to, "SELECT row_kind, n FROM orders WHERE id = 1 ORDER BY seq", "+I|1\n-U|1\n+U|5\n-D|5")
}

// The mirror cannot have the lane's transaction, so it keeps rows of the chunk that was cut off.
func TestLogStaysTrueBesideAMirrorAfterAKillInTheSnapshot(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec("CREATE TABLE t (id int PRIMARY KEY, v int); ALTER TABLE t REPLICA IDENTITY FULL; INSERT INTO t SELECT i, 0 FROM generate_series(1, 3000) i; ANALYZE")
	s.transformJob(slotEnv+"read_limit.rows_per_second = ${pace}", s.source("t", "plugin_output = raw, snapshot.split.size = 500, exactly_once = true"),
		"RowKindExtractor { plugin_input = raw, plugin_output = log }",
		s.sink("plugin_input = raw")+"\n"+s.sink("plugin_input = log, table = history, primary_keys = []")+"\nLocalFile { plugin_input = log, path = out, file_format_type = parquet }")
	p := s.resume("-i", "pace=500")
	s.awaitRows(p, "t", 1000)
	p.kill()
	s.to.Exec("INSERT INTO t SELECT i, 0 FROM generate_series(1, 3000) i ON CONFLICT DO NOTHING") // the most that it could have kept
	s.from.Exec("DELETE FROM t WHERE id % 7 = 0; UPDATE t SET v = 1 WHERE id % 5 = 0; UPDATE t SET id = 7 WHERE id = 2999; UPDATE t SET id = 2996 WHERE id = 1")
	p = s.awaitStreaming(s.resume("-i", "pace=100000"))
	s.awaitSettled(p)
	s.awaitCopy(p, "t")
	const net = "SELECT count(*), sum(id), sum(v), min(n), max(n) FROM (SELECT id, v, sum(CASE WHEN row_kind LIKE '+%%' THEN 1 ELSE -1 END) AS n FROM %s GROUP BY id, v) t WHERE n <> 0"
	want := s.from.Query("SELECT count(*), sum(id), sum(v), 1, 1 FROM t")
	s.to.Expect(fmt.Sprintf(net, "history"), want)
	s.expect(fmt.Sprintf(net, "'out/*.parquet'"), want)
}

func TestTableThatComesBackToAJobKeepsNoStaleRows(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "CREATE TABLE bins AS TABLE orders; ALTER TABLE bins ADD PRIMARY KEY (id)")
	for _, tables := range []string{"orders bins", "orders"} {
		s.mirror(tables, "")
		s.savepoint(s.awaitStreaming(s.resume()))
	}
	s.from.Exec("DELETE FROM bins WHERE id = 1; ALTER TABLE bins ADD zone int DEFAULT 4")
	s.mirror("orders bins", "")
	s.awaitCopy(s.resume(), "bins")
}

func TestSharedTargetIsNeverEmptiedForOneTable(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "CREATE TABLE more (LIKE orders INCLUDING ALL); INSERT INTO more VALUES (9, 'pin', 9)")
	job := func(options string) { s.job(slotEnv, s.source("orders more", options), s.sink("table = merged")) }
	job("")
	s.savepoint(s.awaitStreaming(s.resume()))
	s.resume("--resnapshot", "more").wait(1).says("other tables share", "skipped.operations = t")
	s.to.Exec("DELETE FROM merged WHERE id = 9")
	job("debezium { skipped.operations = t }")
	s.awaitText(s.resume(), s.to, "SELECT id FROM merged ORDER BY id", "1\n2\n3\n9")
}

func TestNewSnapshotFollowsTheFilesThatArePublished(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "ALTER TABLE orders REPLICA IDENTITY FULL")
	s.job(slotEnv, s.source("orders", ""), "LocalFile { path = out, file_format_type = json }")
	s.savepoint(s.awaitStreaming(s.resume()))
	s.resume("--resnapshot", "orders").await(func() bool { return len(s.visible()) == 2 }).says("the sink keeps its earlier rows")
	s.expect("SELECT count(*) FROM 'out/*.json'", "6")
}

func TestSinksGetIncompleteOldRowsIfTheJobAcceptsThem(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders)
	const accept, files = "require-replica-identity-full = false", "LocalFile { path = out, file_format_type = parquet }"
	s.job(slotEnv, s.source("orders", ""), files)
	s.resume().wait(1).says("CELLS_NOT_LOGGED")
	s.transformJob(slotEnv, s.source("orders", accept), `Sql { query = "select * from t where n > 1" }`, files)
	s.resume().wait(1).says("CELLS_NOT_LOGGED", "REPLICA IDENTITY FULL")

	s.transformJob(slotEnv, s.source("orders", accept), "Metadata { metadata_fields { RowKind = kind } }", files)
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE orders SET n = 5 WHERE id = 1; DELETE FROM orders WHERE id = 2")
	s.awaitSettled(p)
	s.expect("SELECT kind, id, item, n FROM 'out/*.parquet' WHERE kind <> '+I' ORDER BY 1", "+U|1|bolt|5\n-D|2|NULL|NULL\n-U|1|NULL|NULL")

	// A null in a new row would be a wrong value.
	s.from.Exec("UPDATE orders SET item = " + incompressible + "; UPDATE orders SET n = 6")
	p.wait(1).says(`without its column "item"`)
}

func TestUpdateOfARowThatTheTargetLacksIsReported(t *testing.T) {
	s := newSlotSite(t)
	s.from.Exec(slotOrders + "UPDATE orders SET item = " + incompressible)
	s.mirror("orders", "")
	p := s.awaitStreaming(s.resume())
	s.from.Exec("UPDATE orders SET n = 0")
	s.awaitCopy(p, "orders")
	p.neverSays("lacks a row")
	s.to.Exec("DELETE FROM orders WHERE id = 2")
	s.from.Exec("UPDATE orders SET n = 1")
	p.awaitLog("lacks a row that was updated")
}

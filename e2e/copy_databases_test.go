//go:build unix

package e2e

import (
	"fmt"
	"net/url"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

// copy runs `culvert copy`, which must never show a password or speak of a job file.
func (d *desk) copy(code int, args ...string) *process {
	d.Helper()
	return d.run(code, append([]string{"copy"}, args...)...).neverSays(dbtest.Password, "<copy>", "Source[", "Sink[", "save_mode")
}

func (d *desk) textOf(name string) string {
	d.Helper()
	content, err := os.ReadFile(d.path(name))
	d.check(err)
	return string(content)
}

func (d *desk) expectText(name, want string) {
	d.Helper()
	if got := d.textOf(name); got != want {
		d.Errorf("%s holds\n%s\nwant\n%s", name, got, want)
	}
}

// copyURL spells a database as a user of `culvert copy` would.
func copyURL(db *dbtest.DB) string {
	if db.Server == nil {
		return db.File
	}
	return (&url.URL{Scheme: string(db.Kind), User: url.UserPassword(db.User, db.Password), Host: db.Server.Address(), Path: db.Name}).String()
}

const copyShop = `CREATE TABLE orders (id INT PRIMARY KEY, amount DECIMAL(10, 2), note VARCHAR(20));
	INSERT INTO orders VALUES (1, 1.25, 'a'), (2, 20.75, NULL), (3, NULL, '');
	CREATE TABLE order_notes (note VARCHAR(20)); INSERT INTO order_notes VALUES ('x'), ('x');
	CREATE TABLE people (name VARCHAR(20))`

func TestCopyTakesTablesAndQueriesFromEachDatabase(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, from *dbtest.DB) {
		d, to := newDesk(t), dbtest.Postgres(t)
		from.Exec(copyShop)
		source := copyURL(from)
		d.copy(2, source, "all.csv").says("has 3 tables", "order_notes", "--table '*'")
		d.copy(1, source, "all.csv", "--table", "ordres").says(`did you mean "orders"`)
		d.copy(2, source, "all.csv", "--table", "order*").says("2 tables cannot all go to the one file")

		d.copy(0, source, "out/*.csv", "--table", "*")
		d.expectText("out/orders.csv", "id,amount,note\n1,1.25,a\n2,20.75,\n3,,\"\"\n")
		d.expectText("out/people.csv", "name\n")
		d.copy(0, source, "big.tsv", "--query", "SELECT id, '${x}' AS odd FROM orders WHERE amount > 2")
		d.expectText("big.tsv", "id\todd\n2\t${x}\n")

		d.copy(0, source, copyURL(to), "--table", "order*", "--to-table", "stage.*").says("Copied 5 rows")
		to.Expect("SELECT * FROM stage.orders ORDER BY id", "1|1.25|a\n2|20.75|NULL\n3|NULL|")
		to.Expect("SELECT count(*) FROM stage.order_notes", "2")
		to.Expect("SELECT count(*) FROM pg_indexes WHERE tablename = 'orders'", "1")
		d.copy(2, source, copyURL(to), "--query", "SELECT 1 AS n").says("--to-table")
		d.copy(2, source, "gone.csv", "--query", "DELETE FROM orders RETURNING *").says("only reads")
		d.copy(1, source, source, "--table", "orders", "--append").says("the same table")
	})
}

func TestCopyChangesATableThatHoldsRowsOnlyAsItIsTold(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d, to := newDesk(t), copyURL(db)
		const rows = "SELECT id, name FROM stock ORDER BY id, name"
		d.write("stock.csv", "id,name\n1,bolt\n2,nut\n")
		d.write("new.csv", "id,name\n2,washer\n3,pin\n")
		d.write("twice.csv", "id,name\n7,a\n7,b\n")
		d.copy(0, "stock.csv", to, "--key", "id").says("new table stock")
		d.copy(1, "stock.csv", to).says("table stock, which exists", "holds rows", "--replace", "--append", "--upsert")
		d.copy(1, "new.csv", to, "--table", "stock", "--append").says("--upsert")
		d.copy(1, "twice.csv", to, "--table", "stock", "--replace")
		db.Expect(rows, "1|bolt\n2|nut")

		d.copy(0, "new.csv", to, "--table", "stock", "--upsert")
		db.Expect(rows, "1|bolt\n2|washer\n3|pin")
		d.copy(0, "stock.csv", to, "--replace")
		d.copy(0, "stock.csv", to, "--table", "log")
		d.copy(0, "stock.csv", to, "--table", "log", "--append")
		d.copy(0, "stock.csv", to, "--table", "log", "--append")
		db.Expect(rows, "1|bolt\n2|nut")
		db.Expect("SELECT count(*) FROM log", "6")
		d.copy(2, "stock.csv", to, "--table", "log", "--upsert").says("--key")

		d.write("stock.csv", "sku,price\nb1,0.25\n")
		d.copy(1, "stock.csv", to, "--replace").says("--recreate")
		d.copy(0, "stock.csv", to, "--recreate")
		db.Expect("SELECT sku, price FROM stock", "b1|0.25")
	})
}

func TestCopyMindsATableOfTheSameNameInAnotherCase(t *testing.T) {
	d, pg, lite := newDesk(t), dbtest.Postgres(t), dbtest.SQLite(t)
	d.write("Orders.csv", "id\n2\n")
	for _, db := range []*dbtest.DB{pg, lite} {
		db.Exec("CREATE TABLE orders (id INT); INSERT INTO orders VALUES (1)")
	}
	d.copy(1, "Orders.csv", copyURL(lite)).says("table orders, which exists", "holds rows")
	d.copy(1, "Orders.csv", copyURL(pg), "--append").says("give --table orders")
	d.copy(0, "Orders.csv", copyURL(pg)).says("new table Orders", "only in case")
	d.copy(0, "Orders.csv", copyURL(pg), "--replace").says("table Orders, which exists")
	pg.Expect(`SELECT * FROM orders, "Orders"`, "1|2")
}

func TestCopyThatCannotSwapItsRowsInKeepsTheOldOnes(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec("CREATE TABLE stock (id INT PRIMARY KEY); CREATE TABLE parts (id INT REFERENCES stock); INSERT INTO stock VALUES (1)")
	d.write("stock.csv", "id\n2\n")
	d.copy(1, "stock.csv", copyURL(db), "--replace").says("not in place")
	db.Expect("SELECT * FROM stock", "1")
	db.Exec("DROP TABLE parts")
	d.copy(0, "stock.csv", copyURL(db), "--replace")
	db.Expect("SELECT * FROM stock", "2")
	db.Expect("SELECT count(*) FROM pg_tables WHERE tablename LIKE 'stock%'", "1")
}

func TestCopyGivesFilesTheTypesThatTheyHold(t *testing.T) {
	d, pg, lite := newDesk(t), dbtest.Postgres(t), dbtest.SQLite(t)
	pg.Exec(`CREATE TABLE t AS SELECT '{1,2}'::int[] AS a, '{"b c",NULL}'::text[] AS s, 1 / 3.0 AS n`)
	d.copy(0, copyURL(pg), "t.csv")
	d.expectText("t.csv", "a,s,n\n"+`"[1,2]","[""b c"",null]",0.33333333333333333333`+"\n")

	lite.Exec(`CREATE TABLE t (day DATE PRIMARY KEY, at DATETIME, wider DATE, words DATE, epoch DATETIME, fine DATETIME, zones DATETIME) WITHOUT ROWID;
		INSERT INTO t VALUES ('2025-03-01', '2025-03-01 08:30:00', '2025-03-01', '2025-03-01', 20250301, '2025-03-01 08:30:00.123456789', '2025-03-01 08:30:00'),
		('2025-03-02', NULL, '2025-03-01 08:30:00', 'soon', NULL, NULL, '2025-03-01T08:30:00Z')`)
	d.copy(0, copyURL(lite), "t.parquet")
	d.expect("SELECT string_agg(column_type, ' ') FROM (DESCRIBE FROM 't.parquet')", "DATE TIMESTAMP TIMESTAMP VARCHAR VARCHAR VARCHAR VARCHAR")
	d.copy(0, copyURL(lite), "days.csv", "--query", "SELECT day FROM t", "--date-format", "dd/MM/yyyy")
	d.expectText("days.csv", "day\n01/03/2025\n02/03/2025\n")

	lite.Exec(`CREATE TABLE late (day DATE); WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) INSERT INTO late SELECT '2025-03-01' FROM n;
		INSERT INTO late VALUES ('2025-03-01T08:30:00Z')`)
	d.copy(1, copyURL(lite), "late.parquet", "--table", "late").says("does not fit date", "CAST")
}

func TestCopyKeepsPasswordsOutOfAllThatItWrites(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec(copyShop)
	const wrong = "p@ss/w?rd-9"
	for _, source := range []string{
		fmt.Sprintf("postgres://%s:%s@%s/%s", db.User, wrong, db.Server.Address(), db.Name),
		db.URL + "?user=" + db.User + "&password=" + url.QueryEscape(wrong),
	} {
		d.copy(1, source, "x.csv", "--table", "orders").says("password").neverSays("rd-9")
	}
	d.copy(2, "oracle://me:"+dbtest.Password+"@127.0.0.1/x", "x.csv").says("oracle")

	printed := d.copy(0, copyURL(db), "orders.json", "--table", "orders", "--print-job").says("${CULVERT_FROM_PASSWORD}")
	d.write("job.conf", printed.stdout.String())
	for _, args := range [][]string{{"run", "job.conf"}, {"copy", db.URL + "?user=" + db.User, "again.json", "--table", "orders"}} {
		p := d.command(binary, args...)
		p.cmd.Env = append(p.cmd.Env, "CULVERT_FROM_PASSWORD="+db.Password)
		p.start().wait(0)
	}
	d.expectText("orders.json", d.textOf("again.json"))
	d.expect("SELECT count(*) FROM 'orders.json'", "3")
}

// writeIDs writes a file of ids that takes a slow copy several checkpoints.
func (d *desk) writeIDs(count int) {
	var text strings.Builder
	text.WriteString("id\n")
	for id := range count {
		fmt.Fprintln(&text, id)
	}
	d.write("ids.csv", text.String())
}

func hasAnyRow(db *dbtest.DB, table string) func() bool {
	return func() bool {
		found, err := db.Text("SELECT 1 FROM " + table + " LIMIT 1")
		return err == nil && found != ""
	}
}

func TestKilledCopyRunAgainRepeatsNoRow(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	d.writeIDs(100_000)
	args := []string{"ids.csv", copyURL(db), "--append"}
	slowly := append([]string{"copy", "--rows-per-second", "400"}, args...)
	d.start(slowly...).await(hasAnyRow(db, "ids")).kill()
	stopped := d.start(slowly...).awaitLog("Going on")
	stopped.signal(syscall.SIGINT)
	stopped.wait(3).says("The same command")
	for _, name := range d.files("state") {
		if strings.Contains(d.textOf("state/"+name), dbtest.Password) {
			t.Errorf("%s holds the password", name)
		}
	}
	d.copy(0, args...).says("Copied 100,000 rows")
	db.Expect("SELECT count(*), count(DISTINCT id) FROM ids", "100000|100000")
}

func TestCopyOfAFileThatChangedAfterAKillNeverGoesOn(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	d.writeIDs(100_000)
	d.start("copy", "ids.csv", copyURL(db), "--append", "--rows-per-second", "400").await(hasAnyRow(db, "ids")).kill()
	d.writeIDs(10)
	d.copy(1, "ids.csv", copyURL(db), "--append").says("may have written rows", "--restart")
	// A command that is refused gives nothing up.
	d.copy(1, "ids.csv", copyURL(db), "--restart").says("holds rows", "unfinished run", "--replace")
	d.copy(1, "ids.csv", copyURL(db), "--append").says("may have written rows")
	db.Exec("DELETE FROM ids")
	d.copy(0, "ids.csv", copyURL(db), "--append", "--restart").neverSays("Going on")
	db.Expect("SELECT count(*) FROM ids", "10")
	db.Expect("SELECT count(*) FROM culvert_markers", "0")
}

func TestCopyRefusesAFileThatChangedAfterItsTypesWereInferred(t *testing.T) {
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec("CREATE TABLE codes (id BIGINT)")
	d.write("codes.csv", "id\n123\n")
	// The lock holds the copy between its two readings.
	lock, err := db.SQL.Begin()
	d.check(err)
	_, err = lock.Exec("LOCK TABLE codes")
	d.check(err)
	p := d.start("copy", "codes.csv", copyURL(db)).await(func() bool {
		return db.Query("SELECT count(*) FROM pg_locks WHERE NOT granted AND relation = 'codes'::regclass") != "0"
	})
	d.write("codes.csv", "id\n0123\n")
	d.check(lock.Rollback())
	p.wait(1).says("after the types were inferred")
	db.Expect("SELECT count(*) FROM codes", "0")
}

func TestKilledCopyToAFileLeavesTheOldFileWhole(t *testing.T) {
	d := newDesk(t)
	d.writeIDs(100_000)
	d.write("out/ids.csv", "old\n")
	staged := func() bool { return len(d.files("out")) > 1 }
	d.start("copy", "ids.csv", "out/ids.csv", "--replace", "--rows-per-second", "400").await(staged).kill()
	d.expectText("out/ids.csv", "old\n")
	d.copy(0, "ids.csv", "out/ids.csv", "--replace").neverSays("WARN")
	d.expectText("out/ids.csv", d.textOf("ids.csv"))
	if left := d.files("out"); len(left) != 1 {
		t.Errorf("out holds %v", left)
	}
}

func TestCopyFollowsAcrossKillsAndStops(t *testing.T) {
	t.Parallel()
	for name, open := range map[string]func(*testing.T) *dbtest.DB{
		"postgres": func(t *testing.T) *dbtest.DB {
			server, err := logicalServer()
			if err != nil {
				t.Fatal(err)
			}
			return dbtest.On(t, server)
		},
		"mysql": func(t *testing.T) *dbtest.DB { return dbtest.MySQL(t) },
	} {
		t.Run(name, func(t *testing.T) {
			d, from, to := newDesk(t), open(t), dbtest.Postgres(t)
			from.Exec(copyShop + "; CREATE TABLE later (id INT PRIMARY KEY); INSERT INTO later VALUES (5)")
			args := []string{"copy", copyURL(from), copyURL(to), "--follow", "--table", "orders"}
			mirrors := func(table string) func() bool {
				query := "SELECT * FROM " + table + " ORDER BY id"
				want := from.Query(query)
				return func() bool { got, _ := to.Text(query); return got == want }
			}
			d.start(args...).await(mirrors("orders")).kill()

			from.Exec("UPDATE orders SET note = 'b' WHERE id = 1; DELETE FROM orders WHERE id = 2; ALTER TABLE orders ADD qty INT; INSERT INTO orders VALUES (4, 4.25, 'd', 7)")
			p := d.start(args...).await(mirrors("orders"))
			d.run(1, args...).says("stop it first")
			p.signal(syscall.SIGINT)
			p.wait(0).says("Going on", "The same command").neverSays(dbtest.Password)

			from.Exec("DELETE FROM orders WHERE id = 3")
			d.start(append(args, "--table", "later")...).await(mirrors("orders")).await(mirrors("later")).kill()
			d.run(1, append(args, "--restart")...).says("holds rows", "--replace")
			to.Exec("UPDATE orders SET note = 'stray'; INSERT INTO orders (id) VALUES (99)")
			d.start(append(args, "--resnapshot", "orders")...).awaitLog("Going on").await(mirrors("orders")).kill()
			to.Exec("INSERT INTO orders (id) VALUES (99)")
			p = d.start(append(args, "--restart", "--replace")...).await(mirrors("orders")).neverSays("Going on")
			p.kill()
			d.run(0, append(args, "--unfollow")...).says("no longer follows")
			if name == "postgres" {
				from.Expect("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0")
			}
			d.run(1, args...).says("holds rows", "--replace")
		})
	}
}

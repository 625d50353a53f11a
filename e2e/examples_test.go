//go:build unix

package e2e

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
	"github.com/culvert-sync/culvert/internal/testkit/kafkatest"
)

// example is a desk with a copy of the examples, one of which is on trial.
type example struct {
	*desk
	job  string
	env  []string
	runs []*process
}

// launch starts the job, with variables as name=value.
func (e *example) launch(variables ...string) *process {
	args := []string{"run", e.job}
	for _, v := range variables {
		args = append(args, "-i", v)
	}
	p := e.command(binary, args...)
	p.cmd.Env = append(p.cmd.Env, e.env...)
	e.runs = append(e.runs, p)
	return p.start()
}

// between returns the variables of a job from one database to another.
func between(from, to *dbtest.DB) []string {
	return append(loginTo("to", to), "from="+from.URL, "database="+from.Name)
}

func loginTo(variable string, db *dbtest.DB) []string {
	return []string{variable + "=" + db.URL, "username=" + db.User, "password=" + db.Password}
}

func (p *process) awaitAnswer(db *dbtest.DB, query, want string) *process {
	p.Helper()
	return p.await(func() bool {
		time.Sleep(50 * time.Millisecond)
		got, _ := db.Text(query)
		return got == want
	})
}

func (e *example) expectInSQLite(file, query, want string) {
	e.Helper()
	db, err := dbtest.OpenSQLite(e.path(file))
	e.check(err)
	got, err := db.Text(query)
	if e.check(db.SQL.Close()); got != want {
		e.Errorf("%s\ngave %s (%v)\nwant %s", query, got, err, want)
	}
}

const shopTables = `CREATE TABLE orders (id int PRIMARY KEY, total decimal(8, 2)); INSERT INTO orders VALUES (1, 9.50), (2, 20);
	CREATE TABLE customers (id int PRIMARY KEY, name varchar(20)); INSERT INTO customers VALUES (1, 'Ann')`

func (e *example) mirrorsShop(from *dbtest.DB) {
	to := dbtest.Postgres(e)
	from.Exec(shopTables)
	const query = "SELECT o.*, c.name FROM shop.orders o, shop.customers c ORDER BY 1"
	p := e.launch(between(from, to)...).awaitAnswer(to, query, "1|9.50|Ann\n2|20.00|Ann")
	from.Exec("DELETE FROM orders WHERE id = 1; UPDATE customers SET name = 'Bea'")
	p.awaitAnswer(to, query, "2|20.00|Bea").terminate()
}

var exampleTrials = map[string]func(*example){
	"quickstart.conf": func(e *example) {
		for range 2 {
			e.launch().wait(0).says("São Paulo")
		}
		e.expectSame("'out/orders/*.parquet'", "'examples/data/orders.csv'")
		e.run(0, "verify", e.job).says("Sink[1]-Jdbc")
	},
	"files-to-parquet.conf": func(e *example) {
		e.launch().wait(0)
		e.expect("SELECT placed_on, sum(amount) FROM 'out/orders-by-day/*/*.parquet' GROUP BY 1 ORDER BY 1", "2026-03-01|291.49\n2026-03-02|103.35")
	},
	"watch-folder.conf": func(e *example) {
		e.command("sh", "-c", "mkdir -p out/inbox && cp examples/data/orders.csv out/inbox/").start().wait(0)
		e.launch().await(func() bool { time.Sleep(50 * time.Millisecond); return len(e.files("out/done")) == 1 }).terminate()
		e.expectInSQLite("out/inbox.db", "SELECT count(*), max(id) FROM orders", "5|1005")
	},
	"transforms.conf": func(e *example) {
		e.launch().wait(0)
		e.expectInSQLite("out/clean.db", "SELECT (SELECT min(day) FROM orders), original_data ->> 'city' FROM to_review", "2026-03-01|Osaka")
	},
	"gifts.sql": func(e *example) { e.launch().wait(0).says("1002, SÃO PAULO").neverSays("LYON") },
	"bad-rows.conf": func(e *example) {
		e.launch().wait(0)
		e.expectInSQLite("out/shop.db", "SELECT sku FROM stock ORDER BY id", "bolt\nwasher")
		e.expect("SELECT column_name FROM 'out/bad/*.json'", "qty")
	},
	"resume.conf": func(e *example) {
		e.launch("rate=0").wait(0)
		e.expect("SELECT count(*), count(DISTINCT id) FROM 'out/readings/*.json'", "1000000|1000000")
	},
	"database-copy.conf": func(e *example) {
		from, to := dbtest.MySQL(e), dbtest.Postgres(e)
		from.Exec(shopTables)
		for range 2 {
			e.launch(between(from, to)...).wait(0)
		}
		to.Expect("SELECT o.*, c.name FROM stage.orders o, stage.customers c ORDER BY 1", "1|9.50|Ann\n2|20.00|Ann")
	},
	"incremental.conf": func(e *example) {
		from := dbtest.Postgres(e)
		from.Exec("CREATE TABLE orders (id int PRIMARY KEY, n int, changed_at timestamp); INSERT INTO orders VALUES (1, 1, '2026-01-01'), (2, 2, '2026-02-01')")
		e.launch(loginTo("from", from)...).wait(0)
		from.Exec("UPDATE orders SET n = 0; UPDATE orders SET changed_at = '2026-03-01' WHERE id = 2")
		e.launch(loginTo("from", from)...).wait(0)
		e.expectInSQLite("out/orders.db", "SELECT id, n FROM orders ORDER BY id", "1|1\n2|0")
	},
	"postgres-cdc.conf": func(e *example) { e.mirrorsShop(e.logicalDatabase()) },
	"mysql-cdc.conf":    func(e *example) { e.mirrorsShop(dbtest.Shared(e, binlogConfig(dbtest.KindMySQL, true))) },
	"edge/job.conf": func(e *example) {
		to, port := dbtest.Postgres(e), e.freePort()
		e.keepEdgeOnLoopback(port)
		e.write("app.log", "service started\n")
		e.command(agentBinary, "-c", "examples/edge/agent.yaml").start()
		e.launch(loginTo("url", to)...).awaitAnswer(to, "SELECT payload FROM log_lines", "service started").terminate()
	},
	"kafka-to-postgres.conf": func(e *example) {
		k, to := kafkatest.New(e), dbtest.Postgres(e)
		topic := k.Topic(1)
		k.Send(topic, 0, `{"op":"c","after":{"id":1,"status":"new"}}`, `{"op":"c","after":{"id":2,"status":"new"}}`,
			`{"op":"u","before":{"id":2},"after":{"id":2,"status":"paid","total":9.5}}`, `{"op":"d","before":{"id":1}}`)
		e.launch(append(loginTo("to", to), "brokers="+k.Servers, "topic="+topic)...).awaitAnswer(to, "SELECT id, status, total FROM orders", "2|paid|9.50").terminate()
	},
	"nats-to-parquet.conf": func(e *example) {
		n := &natsDesk{desk: e.desk, server: dbtest.NATS(e)}
		n.dial()
		n.addStream(nats.StreamConfig{})
		n.publish("s.web", `{"id":1,"kind":"click","happened_at":"2026-03-01T08:30:00"}`)
		e.launch("server=nats://"+n.server.Address(), "subject=s.>", "interval=100").await(func() bool { return len(e.visible()) > 0 }).terminate()
		e.expect("FROM 'out/events/*.parquet'", "1|click|2026-03-01 08:30:00")
	},
	"http.conf": func(e *example) {
		url, _ := orderPages(e.desk, 25)
		e.launch("api="+url, "token=open-sesame").wait(0)
		e.expectIDs("out/api-orders/*.parquet", 25)
	},
	"s3.conf": func(e *example) {
		b := dbtest.SharedMinIO(e)
		e.env = []string{"AWS_ENDPOINT_URL_S3=http://" + b.Server.Address(), "AWS_ACCESS_KEY_ID=" + dbtest.User, "AWS_SECRET_ACCESS_KEY=" + dbtest.Password}
		e.launch("bucket=" + b.Name).wait(0)
		back := e.command(binary, "copy", "s3://"+b.Name+"/culvert-example/orders/", "back.parquet")
		back.cmd.Env = append(back.cmd.Env, e.env...)
		back.start().wait(0)
		e.expectSame("'back.parquet'", "(SELECT id, placed_at, city, amount FROM 'examples/data/orders.csv')")
	},
}

func TestEveryExampleIsListedAndRunsToItsResult(t *testing.T) {
	t.Parallel()
	index, err := os.ReadFile("../examples/README.md")
	if err != nil {
		t.Fatal(err)
	}
	jobs := slices.DeleteFunc((&desk{t, ".."}).files("examples"), func(name string) bool {
		return !slices.Contains([]string{".conf", ".sql", ".json"}, filepath.Ext(name)) || strings.Contains(name, "data/")
	})
	if len(jobs) != len(exampleTrials) {
		t.Errorf("there are %d examples and %d trials", len(jobs), len(exampleTrials))
	}
	for _, name := range jobs {
		t.Run(name, func(t *testing.T) {
			e := &example{desk: newDesk(t), job: "examples/" + name}
			if !strings.Contains(string(index), "]("+name+")") {
				t.Error("examples/README.md does not list it")
			}
			e.check(os.CopyFS(e.path("examples"), os.DirFS("../examples")))
			if trial := exampleTrials[name]; trial != nil {
				trial(e)
			}
			if len(e.runs) == 0 {
				t.Error("no trial runs it")
			}
			for _, p := range e.runs {
				p.neverSays("warning[") // about the job file
			}
		})
	}
}

// logicalDatabase is one whose changes can be captured.
func (d *desk) logicalDatabase() *dbtest.DB {
	server, err := logicalServer()
	d.check(err)
	return dbtest.On(d, server)
}

// keepEdgeOnLoopback moves the desk's copy of the edge example to another port, which only this machine reaches.
func (d *desk) keepEdgeOnLoopback(port string) {
	for _, name := range []string{"examples/edge/job.conf", "examples/edge/agent.yaml"} {
		d.rewrite(name, "localhost:9876", "127.0.0.1:"+port, "9876", port, "EdgeSocket {", `EdgeSocket { bind_address = "127.0.0.1"`)
	}
}

// rewrite replaces texts in a file, given in pairs of old and new.
func (d *desk) rewrite(name string, pairs ...string) {
	text, err := os.ReadFile(d.path(name))
	d.check(err)
	d.write(name, strings.NewReplacer(pairs...).Replace(string(text)))
}

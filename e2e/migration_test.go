//go:build unix

package e2e

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func TestCheckJudgesEachOfSeveralJobs(t *testing.T) {
	d := newDesk(t)
	for name, blocks := range map[string]string{
		"dated": `source { FakeSource { schema { fields { id = int } } } }, sink { LocalFile { path = "out/${day}" } }`,
		"cdc":   `source { MySQL-CDC { catalog { factory = MySQL }, base-url = "jdbc:mysql://127.0.0.1:1/a", table-names = [a.b] } }, sink { Console {} }`,
		"odd":   `source { FakeSource { schema { fields { id = int } } } }, sink { Console { shade = red } }`,
		"hive":  `source { Hive {} }, sink { Console {} }`,
	} {
		d.write(name+".conf", "env {}\n"+blocks)
	}
	d.run(0, "check", "--strict", "dated.conf", "cdc.conf", "-i", "day=1").says("cdc.conf: valid\n", "2 of 2").neverSays("UNUSED_VARIABLE")
	d.run(1, "check", "hive.conf", "absent.conf", "odd.conf").
		says("the Hive source is not supported", "hive.conf: not valid", "absent.conf: not valid", "odd.conf: valid, with 1 warning", "1 of 3")
	d.run(2, "check", "dated.conf", "-i", "a=1", "day=1").says("its own -i")
}

func TestPostgresCaptureTakesOverTheSlotAndPublicationThatSeaTunnelLeft(t *testing.T) {
	const orders = "CREATE TABLE orders (id int PRIMARY KEY); INSERT INTO orders VALUES (1), (2);"
	d := newDesk(t)
	from, to := d.logicalDatabase(), dbtest.Postgres(t)
	to.Exec(orders)
	from.Exec(orders + "ALTER TABLE orders REPLICA IDENTITY FULL; CREATE PUBLICATION dbz_publication FOR ALL TABLES")
	from.Exec(fmt.Sprintf("SELECT pg_create_logical_replication_slot('%s', 'pgoutput')", from.Name))
	from.Exec("DELETE FROM orders WHERE id = 1; INSERT INTO orders VALUES (3)")
	d.job("job.mode = STREAMING",
		fmt.Sprintf("Postgres-CDC {\n%stable-names = [%q], slot.name = %s, startup.mode = committed-offset }", from.Options(), from.Path("orders"), from.Name),
		fmt.Sprintf("Jdbc {\n%s table = orders }", to.Options()))
	d.start("run", "job.conf").awaitAnswer(to, "SELECT id FROM orders ORDER BY id", "2\n3").terminate()
}

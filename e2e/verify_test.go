//go:build unix

package e2e

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func ordersCSV(rows int) string {
	var text strings.Builder
	for id := 1; id <= rows; id++ {
		fmt.Fprintf(&text, "%d,2025-03-0%d,%d.50,%t,2025-03-01 08:30:00.12,note %d\n", id, 1+id%3, id, id%2 == 0, id)
	}
	return text.String()
}

const keyedOrders = `LocalFile {
  plugin_output = orders, path = orders.csv, file_format_type = csv
  schema {
    table = orders
    fields { id = bigint, day = date, amount = "decimal(10, 2)", gift = boolean, placed = timestamp, note = string }
    primaryKey { name = pk, columnNames = [id] }
  }
}`

func TestVerifyNamesTheRowsOfFilesThatDiffer(t *testing.T) {
	d := newDesk(t)
	orders := ordersCSV(5000)
	d.write("orders.csv", orders)
	d.job("", keyedOrders, `LocalFile { plugin_input = orders, path = ${out}, file_format_type = parquet, partition_by = [day] }
		Console { plugin_input = orders, log.print.data = false }`)
	verify := []string{"verify", "job.conf", "-i", "out=out"}
	d.run(1, verify...).says("5,000 rows missing", "and 4,980 more rows")
	for _, name := range []string{"out", "state"} {
		if _, err := os.Stat(d.path(name)); err == nil {
			t.Errorf("verify made %s", name)
		}
	}
	d.run(0, "run", "job.conf", "-i", "out=out")
	d.run(0, verify...).says("equal", "Sink[1]-Console", "not verified")

	d.write("orders.csv", strings.NewReplacer(",note 4321\n", ",note\n", "\n7,", "\nseven,").Replace(orders))
	d.run(1, verify...).says("changed  id = 4321", "extra    id = 7", "orders.csv:7", `"seven"`, "Range from", "TARGET_DIFFERS")
	var report struct {
		Equal          bool
		UnreadableRows int
		Tables         []struct {
			Changed, Extra int
			Differences    []struct{ Kind, Key string }
		}
		Errors []struct{ Code string }
	}
	d.check(json.Unmarshal([]byte(d.run(1, append(verify, "--json", "--limit", "1")...).stdout.String()), &report))
	if got := fmt.Sprint(report); got != "{false 1 [{1 1 [{extra id = 7}]}] [{TARGET_DIFFERS}]}" {
		t.Errorf("got %s", got)
	}
	d.run(1, append(verify, "--limit", "0")...).neverSays("id = ")
	d.run(2, append(verify, "--limit", "-1")...)
}

func TestVerifyRefusesAJobWithNothingToReadBack(t *testing.T) {
	d := newDesk(t)
	d.write("orders.csv", ordersCSV(1))
	d.job("", keyedOrders, "Console { plugin_input = orders }")
	d.run(1, "verify", "job.conf").says("CANNOT_VERIFY", "Sink[0]-Console")
}

func TestVerifyFindsOneAlteredCellInEachDatabase(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		d.write("orders.csv", ordersCSV(300)+"1,,,,,a second version\n")
		d.job("", keyedOrders, "Jdbc {\n"+db.Options()+"generate_sink_sql = true, database = "+db.Name+", table = orders, plugin_input = orders }")
		d.run(0, "run", "job.conf")
		d.run(0, "verify", "job.conf").says("equal")
		db.Exec("UPDATE orders SET note = 'NOTE 77' WHERE id = 77; DELETE FROM orders WHERE id = 200; INSERT INTO orders (id) VALUES (999)")
		d.run(1, "verify", "job.conf").says("changed  id = 77", "missing  id = 200", "extra    id = 999", "1 row missing, 1 extra, 1 changed").
			neverSays(dbtest.Password)
	})
}

func TestVerifyAllowsForWhatATargetColumnNormalizes(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		document := map[dbtest.Kind]string{dbtest.KindPostgres: "jsonb", dbtest.KindMySQL: "json"}[db.Kind]
		db.Exec("CREATE TABLE t (code char(6), doc " + cmp.Or(document, "text") + ", amount decimal(12, 4))")
		d.write("t.csv", "ab;{\"b\":1e2,\"a\":[1.50]};1.5\n")
		d.job("", `LocalFile { path = t.csv, file_format_type = text, field_delimiter = ";", schema { fields { code = string, doc = string, amount = string } } }`,
			"Jdbc {\n"+db.Options()+"generate_sink_sql = true, database = "+db.Name+", table = t }")
		d.run(0, "run", "job.conf")
		d.run(0, "verify", "job.conf")
		db.Exec(`UPDATE t SET doc = '{"a": [1.5], "b": 101}'`)
		d.run(1, "verify", "job.conf").says("has no key", "1 row missing, 1 extra")
	})
}

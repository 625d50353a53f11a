//go:build unix

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const stockSource = `LocalFile { path = stock.csv, file_format_type = csv, schema { table = stock, fields { id = int, qty = int, sku = string } } }`

// writeStock makes 1,000 rows, of which the source cannot read row 501 and the
// table cannot hold row 700.
func (d *desk) writeStock(db *dbtest.DB) {
	var csv strings.Builder
	for id := 1; id <= 1000; id++ {
		qty, sku := fmt.Sprint(id%9), "bolt"
		switch id {
		case 501:
			qty = "abc"
		case 700:
			sku = "much-too-long"
		}
		fmt.Fprintf(&csv, "%d,%s,%s\n", id, qty, sku)
	}
	d.write("stock.csv", csv.String())
	db.Exec("CREATE TABLE stock (id INT, qty INT, sku VARCHAR(8) CHECK (length(sku) <= 8))")
}

func TestBadRowFailsTheJobByNameOrIsSetAsideAndReplayed(t *testing.T) {
	t.Parallel()
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		d := newDesk(t)
		d.writeStock(db)
		sink := fmt.Sprintf("Jdbc { %s }", db.Options())
		d.job("", stockSource, sink)
		d.run(1, "run", "job.conf", "--job-id", "1").says("table stock", "stock.csv:501", `column "qty"`, `"abc"`)
		db.Expect("SELECT count(*) FROM stock", "0")

		letters := sink + "\nLocalFile { dead_letter = true, path = bad, file_format_type = json }"
		d.job("bad_rows.limit = 1", stockSource, letters)
		d.run(1, "run", "job.conf", "--job-id", "1").says("TOO_MANY_BAD_ROWS", "id = 700")
		d.run(1, "replay", "job.conf", "--job-id", "1").says("has not ended")
		d.job("bad_rows.limit = 2", stockSource, letters)
		s := d.run(0, "run", "job.conf", "--job-id", "1", "--json").says(`"rowsRejected":2`, "replay job.conf").summary()
		if db.Expect("SELECT count(*) FROM stock", "998"); s.RowsWritten != 998 {
			t.Errorf("got %+v", s)
		}
		d.expect("SELECT plugin, table_id, row_data FROM 'bad/*.json' ORDER BY 1",
			`Sink[0]-Jdbc|stock|{"id":700,"qty":7,"sku":"much-too-long"}`+"\n"+`Source[0]-LocalFile|stock|{"id":501,"qty":"abc","sku":"bolt"}`)

		// Neither finding nothing nor a row that is still bad uses the replay up.
		d.check(os.Rename(d.path("bad"), d.path("away")))
		d.run(1, "replay", "job.conf", "--job-id", "1").says("holds no row of job 1")
		d.check(os.Rename(d.path("away"), d.path("bad")))
		d.run(1, "replay", "job.conf", "--job-id", "1")
		for _, name := range d.files("bad") {
			text, err := os.ReadFile(d.path("bad/" + name))
			d.check(err)
			d.write("bad/"+name, strings.NewReplacer(`\"abc\"`, "6", "much-too-long", "nut").Replace(string(text)))
		}
		for range 2 {
			d.run(0, "replay", "job.conf", "--job-id", "1")
			db.Expect("SELECT count(*), count(DISTINCT id) FROM stock", "1000|1000")
		}
		db.Expect("SELECT qty, sku FROM stock WHERE id IN (501, 700) ORDER BY id", "6|bolt\n7|nut")
	})
}

func TestReplayGoesOnlyToTheSinkThatRefusedTheRow(t *testing.T) {
	d, db, office := newDesk(t), dbtest.Postgres(t), dbtest.SQLite(t)
	db.Exec("CREATE TABLE stock (id INT PRIMARY KEY, qty INT CONSTRAINT small CHECK (qty < 5), sku TEXT)")
	d.write("stock.csv", "1,1,a\n2,9,b\n3,2,c\n")
	d.job("bad_rows.limit = -1", strings.Replace(stockSource, "{", "{ plugin_output = s,", 1), fmt.Sprintf(`
		Jdbc { plugin_input = s, primary_keys = [id], data_save_mode = DROP_DATA, %s }
		LocalFile { plugin_input = s, path = out, file_format_type = json, data_save_mode = DROP_DATA }
		Jdbc { dead_letter = true, %s }`, db.Options(), office.Options()))
	d.run(0, "run", "job.conf", "--job-id", "1").says("1 set aside as bad")
	office.Expect("SELECT job_id, place, code FROM bad_rows", "1|id = 2|ROW_REFUSED")

	db.Exec("ALTER TABLE stock DROP CONSTRAINT small")
	d.run(0, "replay", "job.conf", "--job-id", "1")
	db.Expect("SELECT sum(qty) FROM stock", "12")
	d.expectIDs("out/*.json", 3)
}

func TestBadRowsAreKeptOnceThroughKills(t *testing.T) {
	const rows = 6000
	d, db := newDesk(t), dbtest.Postgres(t)
	db.Exec("CREATE TABLE t (id BIGINT CHECK (id % 100 <> 0), text TEXT)")
	d.job("bad_rows.limit = 60, parallelism = 2, checkpoint.interval = 50, read_limit.rows_per_second = 1500", numbered(rows/2),
		fmt.Sprintf("Jdbc { table = t, primary_keys = [], %s }\nLocalFile { dead_letter = true, path = out, file_format_type = json }", db.Options()))
	for range 4 {
		before := len(d.visible())
		p := d.start("run", "job.conf", "--job-id", "1")
		p.until(func() bool { return len(d.visible()) > before })
		p.kill()
	}
	d.run(0, "run", "job.conf", "--job-id", "1").says("60 set aside")
	db.Expect("SELECT count(*), count(DISTINCT id) FROM t", "5940|5940")
	d.expect("SELECT count(*), count(DISTINCT row_data) FROM 'out/*.json'", "60|60")
}

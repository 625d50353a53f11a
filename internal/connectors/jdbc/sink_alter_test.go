//go:build unix

package jdbc_test

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func add(name string) table.Step  { return table.Step{Action: table.AddColumn, To: name} }
func drop(name string) table.Step { return table.Step{Action: table.DropColumn, From: name} }
func retype(name string) table.Step {
	return table.Step{Action: table.RetypeColumn, From: name, To: name}
}
func rename(from, to string) table.Step {
	return table.Step{Action: table.RenameColumn, From: from, To: to}
}

func (m *mirror) tryChange(before, after *table.Table, steps ...table.Step) error {
	m.Helper()
	m.commit()
	return m.writer.(connector.Changer).Change(m.Context(), &table.Change{Before: before, After: after, Steps: steps})
}

// change makes a change, and then again as recovery would.
func (m *mirror) change(before, after *table.Table, steps ...table.Step) {
	m.Helper()
	m.must(m.tryChange(before, after, steps...))
	m.reopen()
	m.must(m.tryChange(before, after, steps...))
}

func TestAStoppedJobCatchesUpThroughChangesOfColumns(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		v1 := keyed("Bins", "Id int", "Qty int !", "Old text4 !")
		v1.Constraints = []table.Key{{Kind: table.IndexKey, Columns: []table.KeyColumn{{Name: "Old"}}}, {Kind: table.IndexKey, Columns: []table.KeyColumn{{Name: "Qty"}}}}
		v2 := keyed("Bins", "Id int", "Zone text4 ! =it's", "Qty int !", "Old text4 !", "Note text =n", "Since date =2020-02-03", "Cost money ! =1.25")
		v3 := keyed("Bins", "No int", "Zone text4 !", "Amount int !", "Note text", "Since date", "Cost money !")
		v4 := keyed("Bins", "No bigint", "Zone text9 !", "Amount text", "Note text", "Since date", "Cost money !")
		m := newMirror(t, db, "field_ide = LOWERCASE", v1)
		m.plan([]*table.Table{v4})
		m.reopen()

		m.write(v1, "+I 1 5 a")
		m.change(v1, v2, add("Zone"), add("Note"), add("Since"), add("Cost"))
		m.write(v2, "+I 2 east 6 b NULL NULL 2.75")
		m.change(v2, v3, rename("Id", "No"), rename("Qty", "Amount"), drop("Old"))
		m.write(v3, "+U 2 west 7 NULL NULL 2.75")
		m.change(v3, v4, retype("No"), retype("Zone"), retype("Amount"))
		m.write(v4, "+I 5000000000 northwest NULL x NULL 3.25", "+I 3 s many x NULL 3.25")
		m.expect("SELECT no, zone, amount, note, since, cost FROM bins ORDER BY no",
			"1|it's|5|n|2020-02-03|1.25\n2|west|7|NULL|NULL|2.75\n3|s|many|x|NULL|3.25\n5000000000|northwest|NULL|x|NULL|3.25")
		if _, err := db.Text("SELECT old FROM bins"); err == nil {
			t.Error("the dropped column is still there")
		}

		m.change(v4, v4, table.Step{Action: table.Truncate})
		m.write(v4, "+I 9 s 1 x NULL 1")
		m.expect("SELECT no FROM bins", "9")
	})
}

func TestATableOfTheUsersKeepsItsOwnColumnsAndSpelling(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		db.Exec(fmt.Sprintf("CREATE TABLE t (%s INT PRIMARY KEY, %s INT NOT NULL, extra INT DEFAULT 7, early VARCHAR(9))", db.Quote("ID"), db.Quote("V")))
		v1, v2 := keyed("t", "id int", "v int !"), keyed("t", "id bigint", "v int", "early text9 =set", "late bool ! =true")
		m := newMirror(t, db, "", v1)
		m.write(v1, "+I 1 5")
		m.change(v1, v2, retype("id"), add("early"), add("late"))
		m.write(v2, "+I 5000000000 NULL x true")
		m.expect(fmt.Sprintf("SELECT %s, %s, extra, early FROM t WHERE late ORDER BY 1", db.Quote("ID"), db.Quote("V")), "1|5|7|set\n5000000000|NULL|7|x")
	})
}

func TestNamesThatPassBetweenColumnsDoSoOnce(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		v1, v2 := keyed("t", "id int", "a text", "b text"), keyed("t", "id int", "b text", "a text")
		v3, v4 := keyed("t", "id int", "b text", "c text", "a text =new"), keyed("t", "id int", "c text", "a text", "b int =4")
		m := newMirror(t, db, "", v1)
		m.write(v1, "+I 1 first second")
		m.change(v1, v2, rename("a", "b"), rename("b", "a"))
		db.Expect("SELECT a, b FROM t", "second|first")
		m.change(v2, v3, rename("a", "c"), add("a"))
		m.change(v3, v4, drop("b"), add("b"))
		db.Expect("SELECT a, b, c FROM t", "new|4|second")
	})
}

func TestALogMayStartBeforeTheColumnsThatItsTargetWasCreatedWith(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		old, newest := keyed("t", "id int", "qty int !", "gone text"), keyed("t", "id int", "amount int !", "zone text9 ! =north")
		m := newMirror(t, db, "", newest)
		m.write(old, "+I 1 5 x")
		m.change(old, newest, rename("qty", "amount"), drop("gone"), add("zone"))
		m.write(newest, "+I 2 6 south")
		m.expect("SELECT * FROM t ORDER BY id", "1|5|north\n2|6|south")
	})
}

func TestATargetThatTablesShareLosesNothingToOneOfThem(t *testing.T) {
	dbtest.Each(t, func(t *testing.T, db *dbtest.DB) {
		east, west := keyed("east", "id int", "v text9 !", "n int !"), keyed("west", "id int", "v text9 !", "n int !")
		m := newMirror(t, db, "table = both_sides", east, west)
		m.write(west, "+I 1 westwards 1")
		east2 := keyed("east", "id bigint", "v text4 !", "zone text4 ! =up")
		m.change(east, east2, retype("id"), retype("v"), drop("n"), add("zone"))
		m.write(east2, "+I 5000000000 e down")
		m.write(west, "+I 2 westwards 2")
		m.expect("SELECT id, v, n, zone FROM both_sides ORDER BY id", "1|westwards|1|up\n2|westwards|2|up\n5000000000|e|NULL|down")

		says(t, m.tryChange(west, west, table.Step{Action: table.Truncate}), "other tables share its target")
		m.reopen()
		says(t, m.tryChange(west, keyed("west", "id int", "w text9 !", "n int !"), rename("v", "w")), "may still write the column")
		m.reopen()
		db.Expect("SELECT count(v) FROM both_sides", "3")
	})
}

func TestPostgresConvertsRetypedValuesAndNeverCutsThem(t *testing.T) {
	v1, v2 := keyed("t", "id int", "n text", "flag bool", "s text"), keyed("t", "id int", "n int", "flag bigint", "s text")
	m := newMirror(t, dbtest.Postgres(t), "", v1)
	m.write(v1, "+I 1 42 true longer")
	m.change(v1, v2, retype("n"), retype("flag"))
	m.db.Expect("SELECT n + flag FROM t", "43")
	says(t, m.tryChange(v2, keyed("t", "id int", "n int", "flag bigint", "s text4"), retype("s")), "too long")
}

func TestAReplacedWriterChangesNothing(t *testing.T) {
	v1 := keyed("t", "id int", "v text")
	m := newMirror(t, dbtest.SQLite(t), "", v1)
	m.write(v1, "+I 1 a")
	m.commit()
	old := m.writer.(connector.Changer)
	m.writer = nil
	m.reopen()
	if err := old.Change(t.Context(), &table.Change{Before: v1, After: v1, Steps: []table.Step{{Action: table.Truncate}}}); err == nil || diag.From(err, nil).Code != diag.Fenced {
		t.Errorf("got %v", err)
	}
	m.db.Expect("SELECT count(*) FROM t", "1")
}

func TestASinkWithItsOwnQueryRefusesAChange(t *testing.T) {
	v1 := keyed("t", "id int")
	m := newMirror(t, dbtest.SQLite(t), `query = "INSERT INTO t VALUES (?)"`, v1)
	says(t, m.tryChange(v1, keyed("t", "id int", "v text"), add("v")), "(add column v), and a sink with a `query`")
}

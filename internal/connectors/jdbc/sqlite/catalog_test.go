package sqlite

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestDescribeFindsKeysAndPlainIndexes(t *testing.T) {
	s := database(t, dialect.Settings{}, `
		CREATE TABLE t (id INTEGER PRIMARY KEY AUTOINCREMENT, code VARCHAR(8) UNIQUE, n INT DEFAULT 1, twice INT AS (n * 2), note VARCHAR(5));
		CREATE INDEX by_n ON t (n DESC, code); CREATE UNIQUE INDEX some ON t (n) WHERE n > 5; CREATE INDEX computed ON t (n, lower(code));
		CREATE TABLE pairs (a TEXT, b INT, PRIMARY KEY (b, a)) WITHOUT ROWID;
		CREATE VIEW v AS SELECT n, n + 0.5 AS more FROM t; CREATE VIRTUAL TABLE words USING fts5(word);
		INSERT INTO t (code) VALUES ('a'), ('b')`)
	equal(t, fmt.Sprint(must(s.Tables(t.Context(), table.ID{}))), "[main.pairs main.t main.v main.words]")
	d := s.describe("T")
	equal(t, fmt.Sprint(d.ID, d.PrimaryKey.Names(), d.Constraints), "main.t [id] [{by_n INDEX_KEY [{n true} {code false}] false} { UNIQUE_KEY [{code false}] true}]")
	equal(t, fmt.Sprint(d.Rows, d.Generated, d.Filled, d.Columns[1].Length, d.Columns[4].Length), "2 [twice] [n id] 8 0")
	equal(t, fmt.Sprint(s.describe("pairs").PrimaryKey.Names(), s.describe("pairs").Constraints), "[b a] []")
	equal(t, typeText(s.describe("v").Columns[1]), "double")
	equal(t, fmt.Sprint(s.describe("words").Names()), "[word]")
	equal(t, s.describe("later"), nil)
	connect(t, s.path, writing).do("CREATE TABLE later (a)")
	equal(t, len(s.describe("later").Columns), 1)
}

func TestSlicesCoverEachRowOnceUntilAVacuum(t *testing.T) {
	for _, rowids := range []string{"(1)", "(1), (2), (3)", "(-9223372036854775808), (0), (9223372036854775807)"} {
		s := database(t, dialect.Settings{}, "CREATE TABLE t (rowid TEXT); INSERT INTO t (_rowid_) VALUES "+rowids)
		conditions, layout, err := s.Slices(t.Context(), table.ID{Name: "t"}, 5)
		s.ok(err)
		sum := "0"
		for _, condition := range conditions {
			sum += " + (" + condition + ")"
		}
		s.expect("SELECT DISTINCT "+sum+" FROM t", "1")
		s.do("VACUUM")
		if _, after, _ := s.Slices(t.Context(), table.ID{Name: "t"}, 5); after == layout {
			t.Errorf("the layout is still %q", layout)
		}
	}
}

func TestCreateKeepsKeysAndGivesIndexesFreeNames(t *testing.T) {
	s := database(t, writing, "CREATE TABLE t_by_day (a)")
	day := []table.KeyColumn{{Name: "day"}}
	shape := &table.Table{ID: table.ID{Name: "t"}, Comment: "it's */ here", PrimaryKey: &table.Key{Columns: []table.KeyColumn{{Name: "a`b"}, {Name: "day"}}},
		Columns: []table.Column{
			{Name: "a`b", Type: table.Of(table.Int), NotNull: true}, {Name: "day", Type: table.Of(table.Date)},
			{Name: "narrow", Type: table.DecimalOf(15, 2)}, {Name: "wide", Type: table.Of(table.String), Nominal: new(table.DecimalOf(16, 2))},
		},
		Constraints: []table.Key{{Name: "by_day", Kind: table.IndexKey, Columns: day}, {Kind: table.UniqueKey, Columns: day}, {Kind: table.ForeignKey, Columns: day}},
	}
	const indexes = `SELECT name, "unique" FROM pragma_index_list('t') WHERE origin = 'c' ORDER BY 1`
	s.ok(s.Create(t.Context(), true, shape))
	s.expect(`SELECT type, "notnull", pk FROM pragma_table_info('t')`, "INTEGER|1|1; DATE|0|2; DECIMAL(15,2)|0|0; DECIMAL_TEXT(16,2)|0|0")
	s.expect(indexes, "")
	for range 2 {
		s.ok(s.Complete(t.Context(), shape))
		s.expect(indexes, "t_by_day_2|0; t_day_idx|1")
	}
	shape.Columns[2].Name = "DAY"
	wantCode(t, s.CheckCreate(t.Context(), shape), diag.TableMismatch, `"day" and "DAY"`)
}

func TestEmptyingATableNeverCascades(t *testing.T) {
	s := database(t, writing, `CREATE TABLE p (id INTEGER PRIMARY KEY); CREATE TABLE c (p REFERENCES p ON DELETE CASCADE); CREATE TABLE aside (id);
		INSERT INTO p VALUES (1); INSERT INTO c VALUES (1); INSERT INTO aside VALUES (1), (2)`)
	s = connect(t, s.path+"?foreign_keys=on", writing)
	parent := table.ID{Name: "p"}
	wantCode(t, s.Truncate(t.Context(), []table.ID{parent}), diag.StatementFailed, `"c"`)
	wantCode(t, s.Drop(t.Context(), []table.ID{parent}), diag.StatementFailed, `"c"`)
	s.ok(s.Swap(t.Context(), []dialect.Reload{{Target: parent, Aside: table.ID{Name: "aside"}, Columns: []string{"id"}}}))
	s.expect("SELECT (SELECT count(*) FROM p), (SELECT count(*) FROM c), foreign_keys FROM pragma_foreign_keys", "2|1|1")
	s.ok(s.Drop(t.Context(), []table.ID{parent, {Name: "c"}, {Name: "absent"}}))
}

func TestSwapIsAllOrNothingAndKeepsViews(t *testing.T) {
	s := database(t, writing, `CREATE TABLE t (a); CREATE VIEW v AS SELECT a FROM t; CREATE TABLE aside (a, b);
		INSERT INTO t VALUES ('old'); INSERT INTO aside VALUES ('new', 1)`)
	reload := dialect.Reload{Target: table.ID{Name: "t"}, Aside: table.ID{Name: "aside"}}
	wantCode(t, s.Swap(t.Context(), []dialect.Reload{reload, {Target: table.ID{Name: "u"}, Aside: table.ID{Name: "gone"}}}), diag.NoSuchTable, "gone")
	s.expect("SELECT * FROM v", "old")
	s.ok(s.Swap(t.Context(), []dialect.Reload{reload}))
	s.expect("SELECT * FROM v", "new")
}

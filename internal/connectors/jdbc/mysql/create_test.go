package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

func key(name string, kind table.ConstraintKind, columns ...string) table.Key {
	k := table.Key{Name: name, Kind: kind}
	for _, c := range columns {
		k.Columns = append(k.Columns, table.KeyColumn{Name: c})
	}
	return k
}

func (b bench) natives(c dialect.Conn, name string) string {
	text := joinMapped(b.describe(c, name).Columns, func(c table.Column) string { return c.Native })
	return strings.ReplaceAll(text, " character set utf8mb4 collate "+c.(*conn).binaryCollation(), "")
}

func TestForeignTablesGetTypesThatHoldTheirValues(t *testing.T) {
	onBoth(t, func(b bench) {
		text := table.Of(table.String)
		shape := &table.Table{ID: b.id("t"), Catalog: "Postgres", Comment: `it's \ 😀`, PrimaryKey: new(key("", "", "k", "raw", "at")), Columns: []table.Column{
			{Name: "k", Type: text, Native: "text"}, {Name: "raw", Type: table.Of(table.Bytes)}, {Name: "at", Type: table.Of(table.TimestampTZ)},
			{Name: "body", Type: text}, {Name: "short", Type: text, Length: 9}, {Name: "long", Type: text, Length: 20000},
			{Name: "n", Type: text, Nominal: new(table.DecimalOf(38, 18))}, {Name: "huge", Type: table.DecimalOf(76, 2)},
			{Name: "clock", Type: table.Of(table.Time), Scale: new(3)}, {Name: "list", Type: table.ArrayOf(text)},
		}, Constraints: []table.Key{key("primary", table.IndexKey, "body", "long"), key("x", table.UniqueKey, "short"), key("X", table.IndexKey, "n")}}
		c := b.connect("", writing)
		b.check(c.Create(b.Context(), true, shape))
		b.same(b.natives(c, "t"), "varchar(383), varbinary(1532), datetime(6), longtext, varchar(9), mediumtext, decimal(38,18), varchar(79), time(3), longtext")
		b.same(b.describe(c, "t").Comment, "it's \\ \uFFFD")
		indexes := "SELECT DISTINCT INDEX_NAME FROM information_schema.STATISTICS WHERE TABLE_SCHEMA = DATABASE() ORDER BY 1"
		b.Expect(indexes, "PRIMARY\nx")
		for range 2 {
			b.check(c.Complete(b.Context(), shape))
			b.Expect(indexes, "PRIMARY\nprimary_2\nx\nX_2")
		}
		b.Exec("INSERT INTO t (k, raw, at) VALUES ('a', '', 20240101), ('A', '', 20240101), ('a ', '', 20240101), ('á', '', 20240101)")
	})
}

func TestWideTablesCanBeCreatedAndFilled(t *testing.T) {
	onBoth(t, func(b bench) {
		c := b.connect("", writing)
		for _, size := range []struct{ columns, length int }{{30, 1000}, {100, 50}, {400, 0}} {
			shape, values := &table.Table{ID: b.id(fmt.Sprint("t", size.columns))}, []string{}
			for i := range size.columns {
				shape.Columns = append(shape.Columns, table.Column{Name: fmt.Sprint("c", i), Type: table.Of(table.String), Length: int64(size.length)})
				values = append(values, `"`+strings.Repeat("😀", max(size.length, 1))+`"`)
			}
			b.check(c.Create(b.Context(), false, shape))
			b.check(c.Insert(b.Context(), b.batch(shape, values)))
			b.Expect("SELECT CHAR_LENGTH(c29) FROM "+shape.ID.Name, fmt.Sprint(max(size.length, 1)))
		}
	})
}

func TestTypesCrossBetweenTheTwoServers(t *testing.T) {
	t.Parallel()
	my, maria := bench{t, dbtest.MySQL(t)}, bench{t, dbtest.MariaDB(t)}
	my.Exec(`CREATE TABLE t (a varchar(3) COLLATE utf8mb4_0900_ai_ci, b text COLLATE utf8mb4_0900_bin, c point SRID 0, d geomcollection,
		e enum('it''s','a\\b','x,\ny') CHARACTER SET latin1, f enum('😀','😎'), g json)`)
	maria.Exec(`CREATE TABLE u (a uuid, b inet6, c json, d decimal(50,38), e char(2) COLLATE latin1_swedish_nopad_ci, f varchar(3) COLLATE utf8mb4_uca1400_as_cs)`)
	cross := func(from, to bench, name string) string {
		shape, c := from.describe(from.connect("", copying), name), to.connect("sessionVariables=sql_mode=NO_BACKSLASH_ESCAPES", writing)
		shape.ID = to.id(name)
		to.check(c.Create(t.Context(), false, shape))
		return to.natives(c, name)
	}
	my.same(cross(my, maria, "t"), "varchar(3) character set utf8mb4 collate utf8mb4_uca1400_nopad_ai_ci, text, point, geometrycollection, "+
		"enum('it''s','a\\\\b','x,\ny') character set latin1 collate latin1_swedish_ci, varchar(1), json character set utf8mb4 collate utf8mb4_bin")
	my.same(cross(maria, my, "u"), "varchar(36), varchar(45), longtext character set utf8mb4 collate utf8mb4_bin, varchar(53), char(2), "+
		"varchar(3) character set utf8mb4 collate utf8mb4_0900_as_cs")
}

func TestNamesThatTheServerRefusesAreReportedFirst(t *testing.T) {
	onBoth(t, func(b bench) {
		c := b.connect("", writing)
		for want, name := range map[string]string{"longer than": strings.Repeat("é", 65), "ignores their case": "ID", "space": "a ", "character": "😀"} {
			shape := &table.Table{ID: b.id("t"), Columns: []table.Column{{Name: "id"}, {Name: name}}}
			b.fails(c.CheckCreate(b.Context(), shape), diag.TableMismatch, false, want)
		}
	})
}

const family = `CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int, FOREIGN KEY (id) REFERENCES parent (id) ON DELETE CASCADE);
	INSERT INTO parent VALUES (1); INSERT INTO child VALUES (1);`

func TestRemovingRowsNeverCascades(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec(family + "CREATE TABLE aside LIKE parent")
		c, parent := b.connect("", writing), []table.ID{b.id("parent")}
		b.fails(c.Truncate(b.Context(), parent), diag.StatementFailed, false, "child")
		b.fails(c.Drop(b.Context(), parent), diag.StatementFailed, false, "child")
		b.fails(c.Swap(b.Context(), []dialect.Reload{{Target: parent[0], Aside: b.id("aside"), Columns: []string{"id"}}}), diag.StatementFailed, false, "child")
		b.Expect("SELECT * FROM parent, child", "1|1")

		all := []table.ID{b.id("parent"), b.id("absent"), b.id("child")}
		b.check(c.Truncate(b.Context(), all))
		b.Expect("SELECT * FROM parent UNION SELECT * FROM child", "")
		b.refusesRow(c.Insert(b.Context(), b.batch(b.describe(c, "child"), row("1"))), "", "foreign key")
		b.check(c.Drop(b.Context(), all))
		b.Expect("SHOW TABLES", "aside")
	})
}

func TestSwapTakesAllReloadsOrNone(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec(family + "CREATE TABLE old (a int); CREATE TABLE a1 SELECT 2 AS id; CREATE TABLE a2 SELECT 2 AS id UNION ALL SELECT 2; CREATE TABLE a3 SELECT 3 AS b; CREATE TABLE a4 SELECT 4 AS c")
		c, id := b.connect("", writing), []string{"id"}
		reloads := []dialect.Reload{{Target: b.id("child"), Aside: b.id("a1"), Columns: id}, {Target: b.id("parent"), Aside: b.id("a2"), Columns: id},
			{Target: b.id("old"), Aside: b.id("a3")}, {Target: b.id("new"), Aside: b.id("a4")}}
		b.fails(c.Swap(b.Context(), reloads), diag.StatementFailed, false, "Duplicate")
		b.Expect("SELECT * FROM parent, child", "1|1")
		b.Exec("DELETE FROM a2 LIMIT 1")
		b.check(c.Swap(b.Context(), reloads))
		b.Expect("SELECT * FROM parent, child, old, new", "2|2|3|4")
		b.Expect("SHOW TABLES", "child\nnew\nold\nparent")
	})
}

package mysql

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestWritesAreExactInEverySQLMode(t *testing.T) {
	onBoth(t, func(b bench) {
		for i, mode := range []string{"", "NO_BACKSLASH_ESCAPES", "ANSI,PAD_CHAR_TO_FULL_LENGTH", "TRADITIONAL"} {
			c, name := b.connect("sessionVariables=sql_mode='"+mode+"';character_set_client=latin1,autocommit=0", writing), fmt.Sprint("a`\"?", i)
			b.Exec("CREATE TABLE " + quoteName(name) + " (id int AUTO_INCREMENT PRIMARY KEY, `unit price?` varchar(20), c char(4), raw blob)")
			described := b.describe(c, name)
			b.check(c.Insert(b.Context(), b.batch(described, row("0", `"\\'\u0000\"😀\\"`, `"x"`, `"8Cdc/w=="`), row("1", `""`, "null", `""`))))
			b.Expect("SELECT id, HEX(`unit price?`), HEX(raw) FROM "+quoteName(name), "0|5C270022F09F98805C|F0275CFF\n1||")
			b.same(b.read(c, described.Select([]int{2}), "SELECT c FROM "+quoteName(name)), "\"x\"\nnull")
			b.refusesRow(c.Insert(b.Context(), b.batch(described, row("2", "null", `"too long"`, "null"))), "c", "too long")
		}
	})
}

func TestUpsertAndDeleteFindEveryKindOfKey(t *testing.T) {
	onBoth(t, func(b bench) {
		c := b.connect("", writing)
		for declared, keys := range map[string][2]string{
			"bigint unsigned": {"18446744073709551615", "18446744073709551614"}, "float": {"0.1", "0.2"}, "bit(12)": {`"Crw="`, `"ADE="`},
			"binary(2)": {`"/wA="`, `"/wE="`}, "enum('2','1')": {`"1"`, `"2"`}, "year": {"0", "2000"}, "varchar(3) character set latin1": {`"é"`, `"'"`},
			"timestamp(6)": {`"2024-01-01T00:00:00.000001Z"`, `"2024-01-01T00:00:00Z"`}, "time": {`"-10:00:00"`, `"100:00:00"`}, "bit(1)": {"true", "false"},
		} {
			b.Exec("DROP TABLE IF EXISTS t; CREATE TABLE t (k " + declared + " PRIMARY KEY, v int)")
			described := b.describe(c, "t")
			b.check(c.Upsert(b.Context(), b.batch(described, row(keys[0], "1"), row(keys[1], "2"))))
			b.check(c.Upsert(b.Context(), b.batch(described, row(keys[0], "null"), row(keys[1], "3"))))
			b.same(b.read(c, described, "SELECT * FROM t ORDER BY v"), keys[0]+" null\n"+keys[1]+" 3")
			b.check(c.Delete(b.Context(), b.batch(described, row(keys[0], "null"), row(keys[1], "4"))))
			b.Expect("SELECT v FROM t", "3")
			b.check(c.Delete(b.Context(), b.batch(described.Select([]int{0}), row(keys[0]), row(keys[1]))))
			b.Expect("SELECT COUNT(*) FROM t", "0")
		}
	})
}

func TestUpsertNeverOverwritesAnotherKeysRow(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (id int PRIMARY KEY, email varchar(9) UNIQUE); INSERT INTO t VALUES (1, 'a')")
		c := b.connect("", writing)
		b.refusesRow(c.Upsert(b.Context(), b.batch(b.describe(c, "t"), row("2", `"a"`))), "", "unique index")
		b.Expect("SELECT * FROM t", "1|a")
	})
}

func TestRefusalsAndWarningsNameTheColumn(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec(`CREATE TABLE t (n tinyint unsigned NOT NULL CHECK (n <> 7), l varchar(2) character set latin1, j json, UNIQUE (n)); INSERT INTO t VALUES (1, '', '1')`)
		c := b.connect("", writing)
		described := b.describe(c, "t")
		insert := func(values ...string) error { return c.Insert(b.Context(), b.batch(described, values)) }
		b.refusesRow(insert("-1", "null", "null"), "n", "Out of range")
		b.refusesRow(insert("null", "null", "null"), "n", "cannot be null")
		b.refusesRow(insert("2", `"上"`, "null"), "l", "Incorrect string")
		b.refusesRow(insert("3", `"a    "`, "null"), "l", "truncated") // only a note
		b.refusesRow(insert("1", "null", "null"), "", "Duplicate")
		b.refusesRow(insert("7", "null", "null"), "", "")
		b.refusesRow(insert("4", "null", `"{"`), map[bool]string{true: "j"}[!c.(*conn).mariaDB], "")
	})
}

func TestGuardRefusesWhatTheServerWouldAlter(t *testing.T) {
	onBoth(t, func(b bench) {
		c := b.connect("", writing)
		cases := [][3]string{ // type, good, bad
			{"double", "1e308", `"NaN"`}, {"float", "0.1", `"-Infinity"`}, {"float(7,2)", "1.14", "1.145"}, {"double(7,2)", "1.14", "1.141"},
			{"char(4)", `" a"`, `"a "`}, {"binary(2)", `"AAA="`, `"AA=="`}, {"bit(9)", `"Af8="`, `"AgA="`}, {"year", "0", "69"},
			{"enum('a','b')", `"b"`, `"2"`}, {"enum('a','b')", `"a"`, `"A"`}, {"set('a','b')", `"a,b"`, `"3"`},
			{"timestamp null", `"1970-01-01T00:00:01Z"`, `"1970-01-01T00:00:00Z"`}, {"datetime", `"9999-12-31T23:59:59"`, `"infinity"`},
			{"date", `"0001-01-01"`, `"-infinity"`}, {"time(1)", `"-100:00:00.50"`, `"10:00:00.55"`},
		}
		if !c.(*conn).mariaDB {
			cases = append(cases, [3]string{"json", `"[0.30000000000000004, 18446744073709551615, \"1234567890123456789012\"]"`, `"[0.12345678901234567890]"`})
		}
		for i, test := range cases {
			b.Exec(fmt.Sprintf("CREATE TABLE t%d (v %s)", i, test[0]))
			described := b.describe(c, fmt.Sprint("t", i))
			rows, guard := b.batch(described, row(test[1]), row("null"), row(test[2])), c.Guard(described.Columns[0])
			if a := rows.Columns[0]; guard(a, 0) != nil || guard(a, 1) != nil || guard(a, 2) == nil {
				b.Errorf("%v gave %v and %v", test, guard(a, 0), guard(a, 2))
			}
			b.check(c.Insert(b.Context(), rows.Slice(0, 2)))
		}
	})
}

// inserts counts the session's INSERT statements.
func (b bench) inserts(c dialect.Conn) string {
	r, err := c.(*conn).one(b.Context(), "SHOW SESSION STATUS LIKE 'Com_insert'")
	b.check(err)
	return r["Value"]
}

func TestStatementsStayUnderThePacketLimit(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (v text)")
		c := b.connect("", writing)
		c.(*conn).maxPacket = 4096
		described, rows := b.describe(c, "t"), make([][]string, 9)
		for i := range rows {
			rows[i] = row(strconv.Quote(strings.Repeat("'", 600)))
		}
		b.check(c.Insert(b.Context(), b.batch(described, rows...)))
		b.Expect("SELECT COUNT(*), SUM(LENGTH(v)) FROM t", "9|5400")
		b.same(b.inserts(c), "3")
		b.refusesRow(c.Insert(b.Context(), b.batch(described, row(strconv.Quote(strings.Repeat("x", 4096))))), "", "max_allowed_packet")
	})
}

func TestEachRunsTheUsersStatementInBulk(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (id int PRIMARY KEY, v text, d decimal(4,1))")
		c := b.connect("", writing)
		given := &table.Table{Columns: []table.Column{{Name: "a", Type: table.ArrayOf(table.Of(table.String))}, {Name: "b", Type: table.Of(table.Int)}}}
		rows := b.batch(given, row(`["it's"]`, "-1"), row("null", "2"))
		b.check(c.Each(b.Context(), "/* ? */ INSERT INTO t (v, id) VALUES (CONCAT(?, ')?'), 0-?) ON DUPLICATE KEY UPDATE v = VALUES(v); -- ?", rows))
		b.Expect("SELECT id, v FROM t ORDER BY id", "-2|NULL\n1|[\"it's\"])?")
		b.same(b.inserts(c), "1")
		b.check(c.Each(b.Context(), "UPDATE t SET v = IFNULL(?, 'none') WHERE id = -? # each", rows))
		b.check(c.Each(b.Context(), "INSERT IGNORE INTO t (v, id) VALUES (?, -?)", rows))
		b.Expect("SELECT id, v FROM t ORDER BY id", "-2|none\n1|[\"it's\"]")
		b.refusesRow(c.Each(b.Context(), "UPDATE t SET v = ?, d = 0.25 WHERE id = -? AND id = 1", rows), "d", "truncated")

		given = &table.Table{Columns: []table.Column{{Name: "at", Type: table.Of(table.Timestamp)}}}
		b.refusesRow(c.Each(b.Context(), "UPDATE t SET v = ?", b.batch(given, row(`"2024-01-01T00:00:00.0000001"`))), "at", "fraction digits")
	})
}

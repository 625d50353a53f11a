package mysql

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestTypesReadAlikeByTableAndByQuery(t *testing.T) {
	nines := strings.Repeat("9", 35) + "." + strings.Repeat("9", 30)
	cases := []struct{ declared, literal, kind, value string }{
		{"tinyint(1)", "1", "boolean", "true"},
		{"bit(1)", "1", "boolean", "true"},
		{"bit(12)", "2748", "bytes/2", `"Crw="`},
		{"tinyint", "-128", "tinyint", "-128"},
		{"tinyint unsigned", "255", "smallint", "255"},
		{"smallint unsigned", "65535", "int", "65535"},
		{"mediumint unsigned", "16777215", "int", "16777215"},
		{"int unsigned", "4294967295", "bigint", "4294967295"},
		{"bigint unsigned zerofill", "18446744073709551615", "decimal(20, 0)", "18446744073709551615"},
		{"year", "2155", "int", "2155"},
		{"float", "16777215", "float", "1.6777215E7"},
		{"double", "0.30000000000000004", "double", "0.30000000000000004"},
		{"decimal(65,30)", nines, "decimal(65, 30)", nines},
		{"decimal(6,2)", "-1.5", "decimal(6, 2)", "-1.50"},
		{"varchar(7) character set latin1", "'Köln '", "string/7", `"Köln "`},
		{"enum('new','packed')", "'packed'", "string/6", `"packed"`},
		{"set('a','b')", "'b,a'", "string/3", `"a,b"`},
		{"mediumtext", `'a\0😀'`, "string", `"a\u0000😀"`},
		{"json", `'[1]'`, "string", `"[1]"`},
		{"varbinary(3)", "x'ff00'", "bytes/3", `"/wA="`},
		{"point", "POINT(0,0)", "bytes", `"AAAAAAEBAAAAAAAAAAAAAAAAAAAAAAAAAA=="`},
		{"date", "'0001-01-01'", "date", `"0001-01-01"`},
		{"time(3)", "'23:59:59.125'", "time.3", `"23:59:59.125"`},
		{"datetime(6)", "'1955-03-04 05:06:07.654321'", "timestamp.6", `"1955-03-04T05:06:07.654321"`},
		{"timestamp null", "'2038-01-19 03:14:07'", "timestamp_tz.0", `"2038-01-19T03:14:07Z"`},
	}
	onBoth(t, func(b bench) {
		c := b.connect("", reading)
		for i, test := range cases {
			name := fmt.Sprint("t", i)
			b.Exec(fmt.Sprintf("CREATE TABLE %s (v %s); INSERT INTO %[1]s VALUES (%[3]s), (NULL)", name, test.declared, test.literal))
			for _, described := range []*table.Table{b.describe(c, name), b.describeQuery(c, "SELECT v FROM "+name+" -- all")} {
				column := described.Columns[0]
				kind := column.Type.String()
				if column.Length > 0 {
					kind += fmt.Sprint("/", column.Length)
				}
				if column.Scale != nil {
					kind += fmt.Sprint(".", *column.Scale)
				}
				b.same(kind+" "+b.read(c, described, "SELECT v FROM "+name).String(), test.kind+" "+test.value+"\nnull")
			}
		}
	})
}

func TestDescribingAQueryDoesNotRunIt(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (v bigint unsigned); INSERT INTO t VALUES (1), (2)")
		c := b.connect("", reading)
		for _, sql := range []string{ // each overflows if it runs
			"SELECT MAX(v - 9) AS v FROM t", "SELECT v - 9 AS v FROM t ORDER BY 1 LIMIT 1", "(SELECT v FROM t) UNION (SELECT v - 9 FROM t) ORDER BY 1",
			"WITH w AS (SELECT v FROM t) SELECT SUM(v - 9) AS v FROM w",
		} {
			b.same(b.describeQuery(c, sql).Names(), "[v]")
		}
	})
}

func TestFixedPlacesDoubleReadsAsItsDigits(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (v double(10,2)); INSERT INTO t VALUES (1.14)")
		c := b.connect("", reading)
		b.same(b.read(c, b.describe(c, "t"), "SELECT v FROM t"), "1.14")
	})
}

func TestValuesBeyondTheirKindAreRefusedOrKeptAsText(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec("CREATE TABLE t (n tinyint(1), d time); INSERT INTO t VALUES (5, '01:00:00'), (1, '-838:59:59'), (0, '00:00:00')")
		const all = "SELECT * FROM t"
		c := b.connect("", reading)
		for _, described := range []*table.Table{b.describe(c, "t"), b.describeQuery(c, all)} {
			r := b.read(c, described, all)
			if b.same(r, `false "00:00:00"`); len(r.bad) != 2 {
				b.Fatal(r.bad)
			}
			b.fails(r.bad[0].Err, diag.BadValue, false, "int_type_narrowing")
			b.fails(r.bad[1].Err, diag.BadValue, false, "-838:59:59")
		}
		c = b.connect("", copying)
		b.same(b.read(c, b.describe(c, "t"), all), "\"5\" \"01:00:00\"\n\"1\" \"-838:59:59\"\n\"0\" \"00:00:00\"")
		c = b.connect("tinyInt1isBit=false", reading)
		b.same(b.read(c, b.describeQuery(c, "SELECT n FROM t"), "SELECT n FROM t"), "5\n1\n0")
	})
}

func TestZeroDatesFollowTheURL(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec(`CREATE TABLE t (d date NOT NULL, at timestamp NULL); SET sql_mode = 'ALLOW_INVALID_DATES';
			INSERT INTO t VALUES ('2024-02-29', 0), ('2024-00-10', NULL), ('2023-02-29', NULL), (0, NULL); SET sql_mode = DEFAULT`)
		c := b.connect("", reading)
		r := b.read(c, b.describe(c, "t"), "SELECT * FROM t")
		b.same(len(r.bad), "4")
		for _, bad := range r.bad {
			b.fails(bad.Err, diag.BadValue, false, "zeroDateTimeBehavior=CONVERT_TO_NULL")
		}
		c = b.connect("zeroDateTimeBehavior=convertToNull", reading)
		described := b.describe(c, "t")
		r = b.read(c, described, "SELECT * FROM t")
		b.same(fmt.Sprint(r, r.replaced, described.Columns[0].NotNull), "\"2024-02-29\" null\nnull null\nnull null\nnull null 4 false")
		c = b.connect("zeroDateTimeBehavior=ROUND", reading)
		b.same(b.read(c, described.Select([]int{0}), "SELECT d FROM t"), "\"2024-02-29\"\n\"2024-01-10\"\n\"2023-03-01\"\n\"0001-01-01\"")
	})
}

func TestInstantsAreExactInTheHourThatRepeats(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec(`CREATE TABLE t (at timestamp NULL, wall datetime);
			INSERT INTO t VALUES ('2024-11-03 05:30:00', '2024-03-10 02:30:00'), ('2024-11-03 06:30:00', NULL); CREATE TABLE u LIKE t`)
		c := b.connect("serverTimezone=America/New_York&sessionVariables=time_zone='%2B08:00'", reading)
		r := b.read(c, b.describe(c, "t"), "SELECT * FROM t")
		b.same(r, "\"2024-11-03T01:30:00-04:00\" \"2024-03-10T02:30:00\"\n\"2024-11-03T01:30:00-05:00\" null")
		// A user's own statement still runs in the server's zone.
		const hour = "SELECT HOUR(MIN(at)) FROM t"
		b.same(b.read(c, b.describeQuery(c, hour), hour), "13")

		w := b.connect("serverTimezone=Europe/Paris", writing)
		r.batches[0].Table = b.describe(w, "u")
		b.check(w.Insert(b.Context(), r.batches[0]))
		b.Expect("SELECT * FROM u", b.Query("SELECT * FROM t"))
	})
}

func TestEachValueIsAnExactBound(t *testing.T) {
	onBoth(t, func(b bench) {
		c := b.connect("sessionVariables=time_zone='-07:00'", copying)
		for declared, values := range map[string]string{
			"bigint unsigned":                       "(1), (18446744073709551614), (18446744073709551615)",
			"bigint":                                "(-9223372036854775808), (9007199254740992), (9007199254740993)",
			"decimal(40,20) zerofill":               "(0.5), (1.00000000000000000001), (1.00000000000000000002)",
			"double":                                "(-1e300), (0.3), (0.30000000000000004)",
			"varchar(9) collate utf8mb4_general_ci": `('07x'), ('Berry?'), ('o''neil\\')`,
			"varchar(9) character set latin1":       "('a'), ('é'), ('Z')",
			"varbinary(4)":                          "(''), (x'00'), (x'ff27')",
			"date":                                  "(0), ('2024-00-00'), ('9999-12-31')",
			"datetime(6)":                           "(0), ('2024-01-01 00:00:00.000001'), ('2024-01-01 00:00:00.000002')",
			"timestamp(6) NOT NULL DEFAULT 20240101000000": "(0), ('1970-01-01 00:00:01'), ('2024-01-01 00:00:00.000002')",
			"time(1)": "('-100:00:00'), ('09:00:00.5'), ('100:00:00')",
		} {
			b.Exec("DROP TABLE IF EXISTS t; SET sql_mode = ''; CREATE TABLE t (k " + declared + " PRIMARY KEY); INSERT INTO t VALUES " + values + "; SET sql_mode = DEFAULT")
			columns := b.describe(c, "t").Columns
			keys, err := c.Values(b.Context(), dialect.Query{SQL: "SELECT k FROM t ORDER BY k"}, columns)
			if b.check(err); len(keys) != 3 || !(syntax{}).Orderable(columns[0]) {
				b.Fatalf("%s has %d keys, or no order", declared, len(keys))
			}
			for i, key := range keys {
				for operator, want := range map[string]int{"<=": i + 1, ">": 2 - i, "=": 1} {
					for _, index := range []string{"FORCE", "IGNORE"} {
						sql := fmt.Sprintf("SELECT k FROM t %s INDEX (PRIMARY) WHERE k %s %s", index, operator, syntax{}.Bound(1, columns[0]))
						rows, err := c.Values(b.Context(), dialect.Query{SQL: sql, Params: []dialect.Param{{Text: *key[0], Of: &columns[0]}}}, columns)
						if err != nil || len(rows) != want {
							b.Errorf("%s: %s with %q gave %d rows, want %d: %v", declared, sql, *key[0], len(rows), want, err)
						}
					}
				}
			}
			if columns[0].Type.Kind == table.TimestampTZ {
				b.same(*keys[2][0], "2024-01-01 00:00:00.000002")
			}
		}
	})
}

func TestDescribeGivesKeysCommentsAndTraits(t *testing.T) {
	onBoth(t, func(b bench) {
		b.Exec(`CREATE TABLE t (id int AUTO_INCREMENT, day date NOT NULL COMMENT 'it''s', body text, kind enum('a'), twice int AS (day IS NULL) STORED,
				PRIMARY KEY (id, day), UNIQUE KEY one (day, kind), KEY back (day DESC), KEY part (body(5)), FULLTEXT KEY words (body)) COMMENT 'all';
			CREATE TABLE loose (a int) ENGINE=MyISAM; CREATE VIEW v AS SELECT id FROM t`)
		c := b.connect("", reading)
		d, err := c.Describe(b.Context(), b.id("t"))
		b.check(err)
		b.same(fmt.Sprint(d.PrimaryKey.Names(), d.Constraints, d.Generated, d.Filled, d.Atomic, " ", d.Comment, d.Columns[1].Comment),
			"[id day] [{back INDEX_KEY [{day true}] false} {one UNIQUE_KEY [{day false} {kind false}] true}] [twice] [id] true allit's")
		b.same(syntax{}.Orderable(d.Columns[2]) || syntax{}.Orderable(d.Columns[3]), "false")
		d, err = c.Describe(b.Context(), b.id("loose"))
		b.check(err)
		b.same(d.Atomic, "false")
		d, err = c.Describe(b.Context(), b.id("v"))
		b.check(err)
		b.same(fmt.Sprint(d.Rows, d.Comment), "-1")
		for _, absent := range []table.ID{b.id("T"), b.id("😀"), {Database: "absent", Name: "t"}} {
			if d, err = c.Describe(b.Context(), absent); d != nil || err != nil {
				b.Errorf("%s gave %v, %v", absent, d, err)
			}
		}
		names, err := c.Tables(b.Context(), b.id(""))
		b.check(err)
		b.same(names, fmt.Sprint([]table.ID{b.id("loose"), b.id("t"), b.id("v")}))
	})
}

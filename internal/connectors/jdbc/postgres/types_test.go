//go:build unix

package postgres

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit/dbtest"
)

const userTypes = `CREATE TYPE mood AS ENUM ('calm', 'o''dd'); CREATE TYPE pair AS (n int, s text); CREATE DOMAIN code AS varchar(3);
	CREATE DOMAIN short_code AS code; CREATE DOMAIN ids AS int[]; CREATE DOMAIN amount AS numeric; CREATE DOMAIN price AS money;`

// samples has the extremes of each type.
var samples = map[string][]string{
	"boolean": {"t", "f"}, "smallint": {"-32768"}, "integer": {"2147483647"}, "bigint": {"-9223372036854775808"},
	"real": {"NaN", "-0", "1e-45", "3.4028235e38", "0.1"}, "double precision": {"-Infinity", "5e-324", "0.1", "1e300"},
	"numeric(38,17)": {"1e-17", "-0.09999999999999999", "0.1", "-184.46744073709551616", "0"}, "numeric(20,0)": {"-9223372036854775808", "18446744073709551615", "10000"},
	"numeric(17,2)": {"88888888888888.99", "-0.01", "0"}, "numeric(76,40)": {"-1e-40", "123456789012345678901234567890123456.5"},
	"numeric": {"NaN", "1e200", "1.500", "-0.00001", "10000", "1e-2000"}, "numeric(200,3)": {"1e190"}, "money": {"-92233720368547758.08", "1.5"},
	"text": {"", `\N`, "a\tb\r\n\\.\n😀"}, "character varying(3)": {"上海 "}, "character(4)": {"ab"}, "name": {"x"}, `"char"`: {"x"}, "bytea": {"", `\x00ff5c`},
	"date":                           {"infinity", "-infinity", "4713-01-01 BC", "0001-01-01 BC", "5874897-12-31", "1999-12-31"},
	"time without time zone":         {"24:00:00", "00:00:00.000001"},
	"timestamp without time zone":    {"infinity", "-infinity", "0044-03-15 12:00:00.5 BC", "294276-12-31 23:59:59.999999", "1969-12-31 23:59:59.999999"},
	"timestamp(3) with time zone":    {"-infinity", "1883-01-01 00:00:00.123+05:53:28", "0044-03-15 12:00:00+02 BC"},
	"time with time zone":            {"01:02:03.4-09:30"},
	"interval":                       {"-1 year 2 mons -3 days 04:05:06.000007"},
	"interval day to minute":         {"3 days 04:05"},
	"uuid":                           {"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
	"json":                           {`{"b": 1,  "b": "\u0000"}`, "null"},
	"jsonb":                          {`{"a": [1.50, "é\n"]}`, `[1]`},
	"integer[]":                      {"{}", "{1,NULL}", "{{1,2},{3,4}}", "[0:1]={5,6}", "[-2:-2][3:4]={{7,8}}"},
	"text[]":                         {`{"",NULL,"NULL","a,\"b\\","{}"," x","[1]"}`, "{\"\n\t\"}", "{{a},{b}}"},
	"double precision[]":             {"{NaN,-Infinity,1e300,-0}"},
	"boolean[]":                      {"{t,f,NULL}"},
	"character varying(2)[]":         {"{ab}"},
	"numeric(5,2)[]":                 {"{1.50,NaN}"},
	"timestamp with time zone[]":     {`{"2025-01-02 03:04:05+06",infinity}`},
	"timestamp(0) without time zone": {"2025-01-02 03:04:05"},

	"xml": {"<a>b</a>text"}, "inet": {"10.0.0.1/8", "::1"}, "cidr": {"10.0.0.0/8"}, "macaddr": {"08:00:2b:01:02:03"}, "bit(3)": {"101"}, "bit varying": {""},
	"int4range": {"empty", "[1,5)"}, "tstzrange": {"[2025-01-01 00:00+02,)"}, "point": {"(0.1,1e300)"}, "box[]": {"{(1,1),(0,0);(2,2),(1,1)}"},
	"tsvector": {"a:1 'b c':2"}, "oid": {"4294967295"}, "pg_lsn": {"16/B374D848"}, "bytea[]": {`{"\\x00"}`}, "jsonb[]": {`{"{\"a\": 1}","[1]"}`},
	"mood": {"o'dd"}, "mood[]": {"{calm}"}, "pair": {`(1,"a b")`, "(,)"}, "short_code": {"abc"}, "ids": {"{1}", "{{1}}"}, "amount": {"1e50"}, "price": {"2"},
}

func TestEveryTypeSurvivesEveryWayOfWriting(t *testing.T) {
	r := newRig(t)
	r.db.Exec(userTypes)
	for native, values := range samples {
		r.do("DROP TABLE IF EXISTS a, b; CREATE TABLE a (id serial PRIMARY KEY, v " + native + "); INSERT INTO a (v) VALUES (NULL)")
		for _, v := range values {
			r.do("INSERT INTO a (v) VALUES (" + literal(v) + ")")
		}
		r.do(fmt.Sprintf("INSERT INTO a (v) SELECT NULL FROM generate_series(1, %d)", stagedRows))
		shape := *r.table("a")
		shape.ID.Name = "b"
		r.check(r.Create(t.Context(), false, &shape))
		if got := r.table("b").Columns; !cmp.Equal(got, shape.Columns) || got[1].Native != native {
			t.Errorf("%s became %+v", native, got[1])
		}
		b := r.rows("b", "SELECT * FROM a ORDER BY id")
		few := b.Slice(0, len(values)+1)
		if guard := r.Guard(b.Table.Columns[1]); guard != nil {
			for row := 1; row < few.Rows; row++ {
				r.check(guard(b.Columns[1], row))
			}
		}
		const text = "SELECT string_agg(id || ':' || t::text, ' ' ORDER BY id) FROM %s t WHERE id <= %d"
		want := r.value(fmt.Sprintf(text, "a", few.Rows))
		for way, write := range map[string]func() error{
			"COPY":      func() error { return r.Insert(t.Context(), b) },
			"stage":     func() error { return r.Upsert(t.Context(), b) },
			"statement": func() error { return r.Upsert(t.Context(), few) },
			"own":       func() error { return r.Each(t.Context(), "INSERT INTO b VALUES ($1, $2)", few) },
		} {
			r.do("DELETE FROM b")
			if err := write(); err != nil {
				t.Errorf("%s by %s: %v", native, way, err)
			} else if got := r.value(fmt.Sprintf(text, "b", few.Rows)); got != want {
				t.Errorf("%s by %s gave %.200s, want %.200s", native, way, got, want)
			}
		}
		r.do("DELETE FROM b; INSERT INTO b SELECT * FROM a")
		if err := r.Delete(t.Context(), b); err != nil || r.value("SELECT count(*) FROM b") != "0" {
			t.Errorf("%s: deleting gave %v", native, err)
		}
	}
}

func TestEngineTypesRoundTripInBinaryAndInText(t *testing.T) {
	t.Parallel()
	r := open(t, dbtest.Postgres(t), "", dialect.Settings{})
	all := tabletest.AllTypes()
	all.ID = r.id("all")
	r.check(r.Create(t.Context(), false, all))
	var natives []string
	var scalars []int
	described := r.table("all")
	for i, c := range described.Columns {
		if natives = append(natives, c.Native); c.Type.Equal(all.Columns[i].Type) && !c.Type.Kind.Nested() {
			scalars = append(scalars, i)
		}
	}
	const want = "text|text|boolean|smallint|smallint|integer|bigint|real|double precision|bytea|date|time without time zone|timestamp without time zone|" +
		"timestamp with time zone|numeric(9,2)|numeric(18,0)|numeric(38,18)|numeric(65,30)|integer[]|jsonb|jsonb|jsonb"
	if got := strings.Join(natives, "|"); got != want {
		t.Errorf("created %s", got)
	}
	for _, columns := range [][]int{scalars, append(slices.Clone(scalars), described.Index("c_array"))} {
		part, generator := described.Select(columns), tabletest.NewGenerator(1)
		generator.Plain = true
		b := generator.Batch(part, 300)
		r.do(`TRUNCATE "all"`)
		r.check(r.Insert(t.Context(), b))
		got, _ := r.read(part, "SELECT "+quoteAll(part.Names())+` FROM "all"`)
		if diff := cmp.Diff(slices.Sorted(slices.Values(tabletest.Rows(b))), slices.Sorted(slices.Values(tabletest.Rows(got)))); diff != "" {
			t.Error(diff)
		}
	}
}

func TestWhatTheEngineCannotHoldIsRefusedByColumn(t *testing.T) {
	t.Parallel()
	r := open(t, dbtest.Postgres(t), "", dialect.Settings{})
	const sql = `SELECT a::numeric(5,2), b::numeric, c::int[] FROM (VALUES ('1.5', '2.5', '{1,NULL}'), ('NaN', '1', '{}'), ('1', '1e20', '{}'),
		('1', '1e-19', '{}'), ('1', '1', '{{1}}'), ('1', '1', '[0:0]={1}')) v(a, b, c)`
	columns, err := r.DescribeQuery(t.Context(), sql)
	r.check(err)
	shape := &table.Table{Columns: columns}
	b, refused := r.read(shape, sql)
	var blamed string
	for _, bad := range refused {
		blamed += bad.Column
	}
	if got := shape.RowType().String(); got != "{a = decimal(5, 2), b = decimal(38, 18), c = array<int>}" || b.Rows != 1 || blamed != "abbcc" {
		t.Errorf("%s gave %q, and refused %v", got, tabletest.Rows(b), refused)
	}
}

func TestOtherSystemsGetArraysAsJSON(t *testing.T) {
	r := newRig(t)
	const sql = `SELECT '{1.5,NaN,NULL}'::real[] a, ARRAY['x"', E'\n'] b, '{t,f}'::bool[] c`
	columns, err := r.DescribeQuery(t.Context(), sql)
	r.check(err)
	b, _ := r.read(&table.Table{Columns: columns}, sql)
	for i, want := range []string{`[1.5,"NaN",null]`, `["x\"","\u000a"]`, `[true,false]`} {
		if got := b.Columns[i].ValueStr(0); got != want || columns[i].Nominal.Kind != table.Array {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestATypeThatTheTargetLacksGivesWayToOneThatHoldsItsValues(t *testing.T) {
	from := newRig(t)
	to := open(t, dbtest.Postgres(t), "", dialect.Settings{Native: true})
	from.db.Exec(userTypes + "CREATE TABLE t (a mood, b mood[], c pair, d short_code, e ids, f amount)")
	to.check(to.Create(t.Context(), false, from.table("t")))
	to.db.Expect("SELECT string_agg(format_type(atttypid, atttypmod), ', ' ORDER BY attnum) FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0",
		"text, text[], text, character varying(3), integer[], numeric")
}

func TestAColumnThatChangedTypeIsNotTakenAsBinary(t *testing.T) {
	r := newRig(t)
	r.do("CREATE TABLE t (n bigint)")
	b := r.rows("t", "SELECT 7::bigint")
	r.do("ALTER TABLE t ALTER n TYPE double precision")
	r.check(r.Insert(t.Context(), b))
	r.db.Expect("SELECT n FROM t", "7")
	if got, _ := r.read(b.Table, "SELECT n FROM t"); !slices.Equal(tabletest.Rows(got), tabletest.Rows(b)) {
		t.Errorf("read %q", tabletest.Rows(got))
	}
}

func TestReadingAllocatesNothingForARow(t *testing.T) {
	r := open(t, dbtest.Postgres(t), "", dialect.Settings{Native: true})
	const sql = "SELECT i, i::text t, i::numeric(12,2) n, now() z, ARRAY[i] a FROM generate_series(1, 20000) i"
	columns, err := r.DescribeQuery(t.Context(), sql)
	r.check(err)
	into := dialect.NewReceiver(&table.Table{Columns: columns}, 10000, table.BatchSize, func(*table.Batch, []connector.BadRow) error { return nil })
	if n := testing.AllocsPerRun(1, func() { r.check(r.Read(t.Context(), dialect.Query{SQL: sql}, into)) }); n > 1000 {
		t.Errorf("20000 rows took %v allocations", n)
	}
}

func TestValuesServeAsExactBounds(t *testing.T) {
	t.Parallel()
	r := open(t, dbtest.Postgres(t), "?options=-c%20TimeZone=Asia/Kolkata", dialect.Settings{Native: true})
	r.db.Exec(userTypes)
	for native, values := range samples {
		r.do("DROP TABLE IF EXISTS a; CREATE TABLE a (v " + native + ")")
		columns := r.table("a").Columns
		if !r.server.Orderable(columns[0]) {
			continue
		}
		for _, v := range values {
			r.do("INSERT INTO a VALUES (" + literal(v) + ")")
		}
		rows, err := r.Values(t.Context(), dialect.Query{SQL: "SELECT v FROM a ORDER BY v"}, columns)
		r.check(err)
		for i, row := range rows {
			n, err := r.Exec(t.Context(), dialect.Query{SQL: "SELECT FROM a WHERE v <= " + r.server.Bound(1, columns[0]), Params: []dialect.Param{{Text: *row[0], Of: &columns[0]}}})
			if err != nil || n != int64(i+1) {
				t.Errorf("%s: %d rows are up to %.40s, %v", native, n, *row[0], err)
			}
		}
	}
	rows, err := r.Values(t.Context(), dialect.Query{SQL: "SELECT '2025-01-01 10:00:00.123456'::timestamptz"}, []table.Column{{Type: table.Of(table.TimestampTZ)}})
	if r.check(err); *rows[0][0] != "2025-01-01 04:30:00.123456" {
		t.Errorf("the instant is %s", *rows[0][0])
	}
}

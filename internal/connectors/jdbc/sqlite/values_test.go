package sqlite

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/dialect"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

// readAll returns the first column's values as text, with ! for each that is refused.
func (s session) readAll(name string) (cells []string) {
	t := s.describe(name).Table
	format := cast.NewFormatter(t.Columns[0].Type)
	into := dialect.NewReceiver(t, 100, table.BatchSize, func(b *table.Batch, bad []connector.BadRow) error {
		for row := range b.Rows {
			cells = append(cells, string(format(nil, b.Columns[0], row)))
		}
		for range bad {
			cells = append(cells, "!")
		}
		return nil
	})
	s.ok(s.Read(s.t.Context(), dialect.Query{SQL: "SELECT * FROM " + name}, into))
	s.ok(into.Flush())
	return cells
}

func typeText(c table.Column) string {
	if c.Nominal != nil {
		return c.Type.String() + " as " + c.Nominal.String()
	}
	return c.Type.String()
}

func TestValuesAreReadExactlyOrRefused(t *testing.T) {
	for _, c := range []struct {
		declared, values string
		native           bool
		typ, want        string
	}{
		{"INTEGER", "9223372036854775807, 'abc', 1.5, x'31', ''", false, "bigint", "9223372036854775807 ! ! ! !"},
		{"unsigned big int", "1", false, "bigint", "1"},
		{"FLOAT", "0.1, 1e300, 'n/a'", false, "double", "0.1 1.0E300 !"},
		{"NUMERIC(10, 2)", "0.99, 3, 0.1 + 0.2, 123456789, 'x'", false, "decimal(10, 2)", "0.99 3.00 ! ! !"},
		{"DECIMAL_TEXT(30,2)", "'1234567890123456789012.50'", false, "decimal(30, 2)", "1234567890123456789012.50"},
		{"NUMERIC", "1, 2", false, "bigint", "1 2"},
		{"NUMERIC", "1, 2.5", false, "double", "1.0 2.5"},
		{"NUMERIC", "9007199254740993, 2.5", false, "string", "9007199254740993 2.5"},
		{"BOOLEAN", "0, 1, 2, -1, 'true'", false, "boolean", "false true ! ! true"},
		{"VARCHAR(2)", "'longer', 7, CAST(x'ff' AS TEXT), x'41', 'a' || char(0) || 'b'", false, "string", "longer 7 ! ! a\x00b"},
		{"BLOB", "x'4142', 'text', 1", false, "bytes", "AB text !"},
		{"DATETIME", "'2024-01-02T03:04:05.600', 1700000000", false, "string", "2024-01-02T03:04:05.600 1700000000"},
		{"DATETIME", "'2024-01-02', 'never'", true, "string as timestamp", "2024-01-02 never"},
		{"DATETIME", "1700000000", true, "string as bigint", "1700000000"},
		{"TIMESTAMP", "'2024-01-02T03:04:05+02:00'", true, "string as timestamp_tz", "2024-01-02T03:04:05+02:00"},
		{"DATE", "'2024-01-02'", true, "string as date", "2024-01-02"},
		{"DATE", "'2024-01-02', '2024-01-02T10:00'", true, "string as timestamp", "2024-01-02 2024-01-02T10:00"},
		{"DATE", "'1/2/2024'", true, "string", "1/2/2024"},
		{"TIME", "'10:30'", true, "string as time", "10:30"},
		{"POINT", "'(1,2)'", false, "string", "(1,2)"},
		{"", "x'41'", false, "bytes", "A"},
		{"", "1, '1', 1.0, x'41'", false, "string", "1 1 1.0 !"},
		{"", "1, '1', 1.0, x'41', 'a'", true, "string", "1 '1' 1.0 X'41' a"},
		{"", "1, 2.5", true, "string as double", "1 2.5"},
	} {
		t.Run(c.declared+" "+c.values, func(t *testing.T) {
			s := database(t, dialect.Settings{Native: c.native}, fmt.Sprintf("BEGIN; CREATE TABLE t (a %s); INSERT INTO t VALUES (%s)", c.declared, strings.ReplaceAll(c.values, ", ", "), (")))
			equal(t, typeText(s.describe("t").Columns[0]), c.typ)
			equal(t, strings.Join(s.readAll("t"), " "), c.want)
		})
	}
}

func TestExpressionsTakeTheTypeOfTheirValues(t *testing.T) {
	s := database(t, dialect.Settings{}, "CREATE TABLE t (a DECIMAL(5,1)); INSERT INTO t VALUES (1.5)")
	var got []string
	for _, c := range must(s.DescribeQuery(t.Context(), "SELECT a, count(*) n, avg(a) mean, a || '' word, NULL none FROM t -- all")) {
		got = append(got, c.Name+" "+typeText(c))
	}
	equal(t, strings.Join(got, "; "), "a decimal(5, 1); n bigint; mean double; word string; none string")
	_, err := s.DescribeQuery(t.Context(), "DELETE FROM t")
	wantCode(t, err, diag.StatementFailed, "SELECT")
}

// batchOf returns a batch of one column, from the text of its values.
func batchOf(t *table.Table, texts ...string) *table.Batch {
	b := table.NewBuilder(t)
	for _, text := range texts {
		if err := scalar.NewParser(t.Columns[0].Type, scalar.Formats{})(b.Columns[0], []byte(text)); err != nil {
			panic(err)
		}
		b.EndRow()
	}
	return b.Finish()
}

func TestAffinityNeverAltersAValueInSilence(t *testing.T) {
	text, wide := table.Of(table.String), table.DecimalOf(38, 18)
	for _, c := range []struct {
		declared string
		from     table.Type
		values   string
		want     string
	}{
		{"NUMERIC", text, "007|+1|1e3| 1|12.50|5.0|abc|0.12345678901234567891", "!; !; !; !; 12.5; 5; 'abc'; !"},
		{"DATETIME", text, "2024-01-02|0102|20240102|1.50|1e-5|10:30", "'2024-01-02'; !; 20240102; !; !; '10:30'"},
		{"", text, "007|1", "'007'; '1'"},
		{"", table.Of(table.Int), "7", "7"},
		{"BLOB", table.Of(table.Date), "2024-01-02", "'2024-01-02'"},
		{"DECIMAL(38,18)", wide, "0.1|9007199254740993|1.000000000000000001|100|0", "0.1; 9007199254740993; !; 100; 0"},
		{"NUMERIC", wide, "12345678901234567891", "!"},
		{"DECIMAL_TEXT(38,18)", wide, "1.000000000000000001", "'1.000000000000000001'"},
		{"REAL", table.Of(table.Double), "NaN|1.5", "!; 1.5"},
	} {
		t.Run(c.declared+" "+c.values, func(t *testing.T) {
			s := database(t, writing, "BEGIN; CREATE TABLE t (a "+c.declared+")")
			into := s.describe("t").Table
			into.Columns[0] = s.Adapt(into.Columns[0], table.Column{Type: c.from})
			guard := s.Guard(into.Columns[0])
			for value := range strings.SplitSeq(c.values, "|") {
				if b := batchOf(into, value); guard != nil && guard(b.Columns[0], 0) != nil {
					s.do("INSERT INTO t VALUES (NULL)")
				} else {
					s.ok(s.Insert(t.Context(), b))
				}
			}
			s.expect("SELECT iif(a IS NULL, '!', quote(a)) FROM t", c.want)
		})
	}
}

func TestTextThatPassesTheGuardReadsBackTheSame(t *testing.T) {
	s := database(t, writing, "BEGIN; CREATE TABLE t (a JSON)")
	into := s.describe("t").Table
	guard, r := s.Guard(into.Columns[0]), rand.New(rand.NewPCG(1, 2))
	pieces := []string{"0", "1", "7", "2024", "9007199254740993", ".", "-", "+", "e", ":", " ", "\t", "\v", "\x00", "x", "Infinity"}
	var passed []string
	for range 20000 {
		var text string
		for range 1 + r.IntN(6) {
			text += pieces[r.IntN(len(pieces))]
		}
		if guard(batchOf(into, text).Columns[0], 0) == nil {
			passed = append(passed, text)
		}
	}
	passed = append(passed, "", strings.Repeat("long", arenaSize))
	s.ok(s.Insert(t.Context(), batchOf(into, passed...)))
	got := s.readAll("t")
	equal(t, len(got), len(passed))
	for i := range got {
		equal(t, got[i], passed[i])
	}
}

func FuzzMixedValuesKeepTheirClass(f *testing.F) {
	for _, text := range []string{"1", "'1'", "''1.0''", "X'0A'", "X''", "'", "-Infinity", "1e+21"} {
		f.Add([]byte(text), int64(1)<<53+1, 1e20)
	}
	f.Fuzz(func(t *testing.T, text []byte, n int64, x float64) {
		declare(string(text))
		parseDecimal(text)
		for _, v := range []value{textValue(text), {class: blobClass, bytes: text}, integerValue(n), realValue(x)} {
			got := parseMixed(v.appendMixed(nil))
			if !math.IsNaN(v.real) && (got.class != v.class || got.integer != v.integer || got.real != v.real || !bytes.Equal(got.bytes, v.bytes)) {
				t.Errorf("%+v came back as %+v", v, got)
			}
		}
	})
}

func TestBoundsFindTheRowsThatTheyCameFrom(t *testing.T) {
	for declared, values := range map[string]string{
		"": "(1), (20)", "REAL": "(0.1), (1e-300), (1.2345678901234568e18), (1e300), (9e999)", "BLOB": "(x''), (x'00ff')",
		"TEXT": "('1'), ('o''neil')", "DATETIME": "(17), ('2024-01-02')", "DECIMAL(18,2)": "(0.1), (9007199254740993)",
	} {
		s := database(t, dialect.Settings{}, "BEGIN; CREATE TABLE t (a "+declared+"); INSERT INTO t VALUES "+values)
		columns := s.describe("t").Columns
		for _, row := range must(s.Values(t.Context(), dialect.Query{SQL: "SELECT a FROM t"}, columns)) {
			q := dialect.Query{SQL: "SELECT a FROM t WHERE a = ?", Params: []dialect.Param{{Text: *row[0], Of: &columns[0]}}}
			if found := must(s.Values(t.Context(), q, columns)); len(found) != 1 {
				t.Errorf("%s %s finds %d rows", declared, *row[0], len(found))
			}
		}
	}
}

func TestARefusedRowIsToldFromALostTransaction(t *testing.T) {
	s := database(t, writing, "CREATE TABLE t (a TEXT UNIQUE); CREATE TABLE u (a TEXT UNIQUE ON CONFLICT ROLLBACK); BEGIN")
	refused, _ := errors.AsType[*dialect.RowError](s.Insert(t.Context(), batchOf(s.describe("t").Table, "x", "x")))
	if refused == nil || refused.Column != "a" {
		t.Errorf("got %+v", refused)
	}
	err := s.Insert(t.Context(), batchOf(s.describe("u").Table, "x", "x"))
	if _, ok := errors.AsType[*dialect.RowError](err); ok || err == nil {
		t.Errorf("got %#v", err)
	}
}

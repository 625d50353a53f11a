package fake_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func oneColumn(options, column string) string {
	return fmt.Sprintf("row.num = 1000\n%s\nschema { columns = [{ name = c, %s }] }", options, column)
}

func TestRandomValuesHaveTheirShape(t *testing.T) {
	for _, c := range []struct{ options, column, pattern string }{
		{"", `type = string`, `"[A-Za-z]{5}"`},
		{"string.length = 2", `type = string`, `"[A-Za-z]{2}"`},
		{"string.length = 2", `type = string, columnLength = 9`, `"[A-Za-z]{9}"`},
		{"bytes.length = 3", `type = bytes`, `"[A-Za-z]{3}"`},
		{"", `type = tinyint`, `\d{1,3}`},
		{"", `type = bigint`, `\d{1,19}`},
		{"bigint.min = -9223372036854775808", `type = bigint`, `-?\d{1,19}`},
		{"", `type = float`, `[\d.]+e\+3\d`},
		{"double.min = -1.7e308", `type = double`, `-?[\d.]+e\+\d{3}`},
		{"double.max = 9", `type = double, columnScale = 2`, `\d(\.\d\d?)?`},
		{"", `type = "decimal(5, 2)"`, `\d{5}`},
		{"", `type = "decimal(18, 0)"`, `\d{18}`},
		{"", `type = "decimal(38, 18)"`, `\d{38}`},
		{"", `type = "decimal(76, 0)"`, `\d{76}`},
		{"", `type = timestamp`, `\d{4}-\d\d-([01]\d|2[0-8])T\d\d:\d\d:\d\dZ`},
		{"array.size = 2", `type = array<int>`, `\[\d+, \d+\]`},
		{"map.size = 2", `type = "map<string, {a = boolean}>"`, `\[(\["\w{5}", \[(true|false)\]\](, )?){2}\]`},
		{"vector.float.min = 2, vector.float.max = 3", `type = float_vector`, `\[2[.\d]*(, 2[.\d]*){3}\]`},
		{"vector.float.max = 1", `type = sparse_float_vector, columnScale = 1`, `\[\[\d+, [-.e\d]+\]\]`},
	} {
		t.Run(c.options+" "+c.column, func(t *testing.T) {
			rows, pattern := tabletest.Rows(run(t, oneColumn(c.options, c.column), 1)...), regexp.MustCompile("^"+c.pattern+"$")
			for _, row := range rows {
				if !pattern.MatchString(row) {
					t.Fatalf("%s does not match %s", row, pattern)
				}
			}
			if n := len(distinct(rows)); n < 100 {
				t.Errorf("only %d distinct values", n)
			}
		})
	}
}

func TestRangesAndTemplatesGiveExactlyTheirValues(t *testing.T) {
	const dotted = "date.year.template = [2024], date.month.template = [2], date.day.template = [3, 31]\n" +
		"time.hour.template = [7], time.minute.template = [8], time.second.template = [9]"
	for _, c := range []struct {
		options, column string
		want            []string
	}{
		{"", `type = "null"`, []string{"NULL"}},
		{"", `type = boolean`, []string{"false", "true"}},
		{"int.min = -1, int.max = 2", `type = int`, []string{"-1", "0", "1"}},
		{"smallint.min = 7, smallint.max = 7", `type = smallint`, []string{"7"}},
		{"bigint.min = 9223372036854775805", `type = bigint`, []string{"9223372036854775805", "9223372036854775806"}},
		{"float.min = 1, float.max = 1.0000001", `type = float`, []string{"1"}},
		{"double.min = 0.1, double.max = 0.1", `type = double`, []string{"0.1"}},
		{"float.min = -0.1, float.max = 0.1", `type = float, columnScale = 1`, []string{"-0.1", "0", "0.1"}},
		{"tinyint.template = [4, 9], tinyint.max = 2", `type = tinyint`, []string{"4", "9"}},
		{`string.fake.mode = TEMPLATE, string.template = "a, b"`, `type = string, columnLength = 9`, []string{`"a"`, `"b"`}},
		{"string.template = [x, x], double.template = [1.5], array.size = 2", `type { m = "map<string, array<double>>" }`, []string{`[[["x", [1.5, 1.5]]]]`}},
		{"int.max = 0, string.length = 0", `type = "map<int, string>"`, []string{`[[0, ""]]`}},
		{dotted, `type = date`, []string{"2024-02-03", "2024-02-29"}},
		{dotted, `type = timestamp`, []string{"2024-02-03T07:08:09Z", "2024-02-29T07:08:09Z"}},
		{"int.template = [1]", `type = int, defaultValue = 42`, []string{"42"}},
		{"", `type = array<int>, defaultValue = [1, 2]`, []string{"[1, 2]"}},
		{"", `type = string, defaultValue = CURRENT_DATE`, []string{`"CURRENT_DATE"`}},
		{"vector.float.min = 1, vector.float.max = 1", `type = float16_vector, columnScale = 2`, []string{`"<\x00<\x00"`}},
		{"vector.float.min = 2, vector.float.max = 2, vector.dimension = 1", `type = bfloat16_vector`, []string{`"@\x00"`}},
	} {
		if diff := cmp.Diff(c.want, distinct(tabletest.Rows(run(t, oneColumn(c.options, c.column), 1)...))); diff != "" {
			t.Errorf("%s, %s:\n%s", c.options, c.column, diff)
		}
	}
}

func TestBinaryVectorsCountBits(t *testing.T) {
	for column, want := range map[string]int{"type = binary_vector": 2, "type = binary_vector, columnScale = 32": 4} {
		if got := run(t, oneColumn("binary.vector.dimension = 16", column), 1)[0].Columns[0].(*array.Binary).ValueLen(0); got != want {
			t.Errorf("%s: %d bytes, want %d", column, got, want)
		}
	}
}

func TestFixedRowsAreSentByEverySplit(t *testing.T) {
	batches := run(t, `
		split.num = 2
		schema { fields { id = int, name = string, tags = array<string> } }
		rows = [
			{ kind = INSERT, fields = [1, a, [x, null]] }
			{ kind = UPDATE_BEFORE, fields = ["2"] }
			{ kind = UPDATE_AFTER, fields { name = c, id = 3 } }
			{ kind = DELETE, fields = [null, 4] }
		]`, 3)
	if len(batches) != 6 {
		t.Fatalf("%d batches, want one for each of 2 splits in 3 lanes", len(batches))
	}
	for _, b := range batches {
		want := []string{`1 | "a" | ["x", NULL]`, "2 | NULL | NULL", `3 | "c" | NULL`, `NULL | "4" | NULL`}
		if diff := cmp.Diff(want, tabletest.Rows(b)); diff != "" {
			t.Error(diff)
		}
		if !slices.Equal(b.Kinds, []table.RowKind{table.Insert, table.UpdateBefore, table.UpdateAfter, table.Delete}) {
			t.Errorf("kinds are %v", b.Kinds)
		}
	}
}

func TestTheClockStandsAtTheFirstStart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		src := plan(t, `
			tables_configs = [
				{ row.num = 1, schema { table = a, columns = [{ name = at, type = timestamp, defaultValue = CURRENT_TIMESTAMP }] } }
				{ schema { table = b, fields { on = date } }, rows = [{ kind = INSERT, fields = [current_date] }] }
				{ row.num = 1, date.month.template = [5], date.day.template = [6], schema { table = c, fields { on = date } } }
			]`, 1)
		splits := enumerate(t, src, new(connectortest.Pool))
		time.Sleep(1000 * 24 * time.Hour)
		want := []string{start.Format("2006-01-02T15:04:05") + "Z", start.Format(time.DateOnly), start.Format("2006") + "-05-06"}
		if diff := cmp.Diff(want, rowsOf(read(t, open(t, src, 10, 1000), splits...))); diff != "" {
			t.Error(diff)
		}
	})
}

func TestProblemsAreReportedAtTheirLine(t *testing.T) {
	const ints = "schema { fields { n = int } }\n"
	const keyed = "auto.increment.enabled = true, schema { fields { n = tinyint }, primaryKey { name = k, columnNames = [n] } }\n"
	for _, c := range []struct {
		block   string
		code    *diag.Code
		warning bool
		line    int
		says    string
	}{
		{"row.num = 1", diag.MissingOption, false, 1, "needs a schema"},
		{"\nschema {}", diag.MissingOption, false, 2, "at least one column"},
		{ints + "rows = [\n{ kind = INSERT, fields = [1] }\n{ kind = INSERT, fields = [one] }]", diag.BadValue, false, 4, `column "n"`},
		{ints + "rows = [{ fields = [1] }]", diag.MissingOption, false, 2, "kind"},
		{ints + "rows = [{ kind = INSERT, fields = [1,\n2] }]", diag.IgnoredOption, true, 3, "2 values for 1 columns"},
		{ints + "rows = [{ kind = INSERT, fields { N = 1 } }]", diag.IgnoredOption, true, 2, `no column "N"`},
		{ints + "row.num = 0, rows = [{ kind = INSERT, fields = [1] }]", diag.IgnoredOption, true, 2, "makes no split"},
		{"schema { columns = [{ name = n, type = int,\ndefaultValue = x }] }", diag.BadValue, false, 2, `column "n"`},
		{ints + "int.min = 5\nint.max = 4", diag.BadOption, false, 3, "below int.min"},
		{ints + "tinyint.max = 128", diag.BadOption, false, 2, "too large"},
		{ints + "tinyint.template = [1,\n300]", diag.BadValue, false, 3, "300"},
		{ints + "int.template = [null]", diag.BadOption, false, 2, "null"},
		{ints + "int.fake.mode = template", diag.MissingOption, false, 2, "int.template"},
		{ints + "date.month.template = [13]", diag.BadOption, false, 2, "13 is out of range"},
		{ints + "row.num = -1", diag.BadOption, false, 2, "too small"},
		{ints + "row.num = 1e9, split.num = 60000", diag.BadOption, false, 2, "100000 splits"},
		{"array.size = 2e9\nschema { fields { a = array<array<string>> } }", diag.BadOption, false, 2, "64 MiB"},
		{keyed + "row.num = 64", diag.BadOption, false, 1, "keys from 1 to 128"},
		{keyed + "auto.increment.start = -129", diag.BadOption, false, 2, "do not fit"},
		{ints + "auto.increment.enabled = true", diag.IgnoredOption, true, 2, "primary key"},
		{"tables_configs = []", diag.BadOption, false, 1, "empty"},
		{"tables_configs = [{" + ints + "}, {" + ints + "}]", diag.BadSchema, false, 2, "two tables"},
		{"tables_configs = [{" + ints + "}]\n" + ints, diag.BadOption, false, 3, "both"},
		{"tables_configs = [{" + ints + "}]\nrow.num = 9", diag.IgnoredOption, true, 3, "row.num has no effect"},
	} {
		_, problems := tryPlan(t, c.block, connector.Env{Lanes: 2})
		if len(problems) != 1 {
			t.Errorf("%s\ngave %v", c.block, problems)
			continue
		}
		if p := problems[0]; p.Code != c.code || p.Warning != c.warning || p.Pos.Line != c.line || !strings.Contains(p.Message(), c.says) {
			t.Errorf("%s\ngave %s %v, want %s on line %d saying %q", c.block, p.Code.ID, p, c.code.ID, c.line, c.says)
		}
	}
}

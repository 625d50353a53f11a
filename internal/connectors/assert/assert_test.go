package assert_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connectors/assert"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func parse(t *testing.T, text string) *hocon.Value {
	t.Helper()
	problems := new(diag.List)
	root := hocon.Parse("job.conf", []byte(text), hocon.Options{}, problems).Root
	if problems.Errors() > 0 {
		t.Fatal(problems.All())
	}
	return root
}

func tableOf(t *testing.T, block string) *table.Table {
	t.Helper()
	c, problems := new(schema.Config), new(diag.List)
	if !option.Decode(parse(t, block), option.Scope{Problems: problems}, c) {
		t.Fatal(problems.All())
	}
	return c.Table(table.ID{Name: "t"}, "Test")
}

// batchOf makes rows of a table that has one column.
func batchOf(t *testing.T, tab *table.Table, values string) *table.Batch {
	t.Helper()
	b := table.NewBuilder(tab)
	for _, v := range parse(t, "values = ["+values+"]").Get("values").Items {
		if problem := schema.AppendLiteral(b.Columns[0], v); problem != nil {
			t.Fatal(problem)
		}
		b.EndRow()
	}
	return b.Finish()
}

func plan(t *testing.T, rules string, tables ...*table.Table) (connector.Sink, *diag.List) {
	t.Helper()
	problems := new(diag.List)
	sink, err := assert.Sink().Plan(t.Context(), connector.SinkEnv{Tables: tables, Decode: func(_ *table.Table, into option.Declarer) bool {
		return option.Decode(parse(t, "rules {"+rules+"}"), option.Scope{Problems: problems}, into)
	}})
	if err != nil {
		t.Fatal(err)
	}
	return sink, problems
}

func open(t *testing.T, rules string, tables ...*table.Table) connector.Writer {
	t.Helper()
	sink, problems := plan(t, rules, tables...)
	if problems.Errors() > 0 {
		t.Fatal(problems.All())
	}
	w, err := sink.Open(t.Context(), connector.Lane{})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func failed(err error) bool {
	return err != nil && diag.From(err, nil).Code == diag.Lookup("ASSERTION_FAILED") && !diag.IsTransient(err)
}

func TestFieldRulesTellGoodValuesFromBad(t *testing.T) {
	is := func(rule string) string { return "field_value = [{ " + rule + " }]" }
	bound := func(kind, value string) string { return is("rule_type = " + kind + ", rule_value = " + value) }
	for _, c := range []struct{ typ, rule, good, bad string }{
		{"int", is("rule_type = NOT_NULL"), "0", "null"},
		{"string", is("rule_type = NULL"), "null", `""`},
		{`"null"`, is("rule_type = NOT_NULL"), "", "null"},

		{"tinyint", bound("MIN", "-1.5"), "-1, 127", "-2, null"},
		{"smallint", bound("MAX", "-1.5"), "-2", "-1"},
		{"int", bound("MIN", "1.5"), "2", "1"},
		{"int", bound("MAX", "1e300"), "2147483647", ""},
		{"int", bound("MIN", "1e300"), "", "2147483647"},
		{"int", bound("MIN", "-1e300"), "-2147483648", ""},
		{"bigint", bound("MAX", "9007199254740992"), "9007199254740992", "9007199254740993"},
		{`"decimal(38, 20)"`, bound("MIN", `"0.10000000000000000001"`), "0.10000000000000000001", "0.1, -5"},
		{`"decimal(60, 30)"`, bound("MAX", "0.1"), "0.1, -5", "0.100000000000000000000000000001"},
		{"float", bound("MAX", "0.1"), "0.1", "0.10000001, NaN"},
		{"double", bound("MIN", "0.1"), "0.1, Infinity", "0.09, NaN"},
		{"string", bound("MIN", "0"), "", `"1"`},

		{"string", bound("MAX_LENGTH", "2"), `"上海", "😀", null`, `"😀a", abc`},
		{"string", bound("MIN_LENGTH", "1"), "a", `"", null`},
		{"double", bound("MAX_LENGTH", "3"), "3", "10"},
		{`"map<string, int>"`, bound("MAX_LENGTH", "5"), "{ k = 1 }", "{ k = 10 }"},
		{"array<int>", bound("MAX_LENGTH", "6"), "[1, 2]", "[1, 2, 3, 4]"},

		{"string", is("equals_to = 1"), `"1", null`, `"01"`},
		{"string", is("rule_type = NOT_NULL, equals_to = a"), "a", "A, null"},
		{"int", is("equals_to = x"), "null", "0"},
		{"boolean", is("equals_to = false"), "false", "true"},
		{"float", is("equals_to = 3.1"), "3.1", "3.1000001"},
		{"double", is("equals_to = NaN"), "NaN", "0"},
		{`"decimal(5, 2)"`, is("equals_to = 1.5"), "1.50", "1.51"},
		{`"decimal(5, 2)"`, is("equals_to = 1.501"), "", "1.50"},
		{"timestamp", is(`equals_to = "2021-04-08 13:34:45.2"`), `"2021-04-08T13:34:45.200"`, `"2021-04-08T13:34:45.200000001"`},
		{"bytes", is(`equals_to = "YQ=="`), `"YQ=="`, `"Yg=="`},
		{"array<int>", is("equals_to = [1, null]"), "[1, null]", "[null, 1], [1], [1, 0], [1, null, 2]"},
		{`"map<string, int>"`, is("equals_to { a = 1, b = 2 }"), "{ b = 2, a = 1 }", "{ a = 2, b = 1 }, { a = 1 }, { a = 1, c = 2 }"},
		{"{ a = int, b = string }", is("equals_to = [1, x]"), "{ b = x, a = 1 }", "[1, y], [1, null]"},

		{"int", "field_type = INT", "1, null", ""},
		{"int", "field_type = bigint", "null", "1"},
		{"string", `field_type = "null"`, "null", "a"},
		{`"decimal(10, 2)"`, `field_type = "decimal(3, 2)"`, "9.99, -9.99", "10, -10"},
		{`"decimal(10, 2)"`, `field_type = "decimal(10, 3)"`, "", "1"},
		{"array<int>", "field_type = array<string>", "[], [null]", "[null, 1]"},
		{"array<float>", "field_type = float_vector", "", "[1]"},
		{`"map<string, int>"`, `field_type = "map<string, date>"`, "{ a = null }", "{ a = 1 }"},
		{`"map<string, int>"`, `field_type = "map<int, int>"`, "{}", "{ a = 1 }"},
		{"{ a = int, b = int }", "field_type { x = int, y = string }", "[1, null]", "[1, 2]"},
		{"{ a = int, b = int }", "field_type { a = int }", "", "[1, null]"},
	} {
		t.Run(c.typ+" "+c.rule, func(t *testing.T) {
			tab := tableOf(t, "fields { c = "+c.typ+" }")
			w := open(t, "field_rules = [{ field_name = c, "+c.rule+" }]", tab)
			if err := w.Write(t.Context(), batchOf(t, tab, c.good)); err != nil {
				t.Error(err)
			}
			bad := batchOf(t, tab, c.bad)
			for i := range bad.Rows {
				if err := w.Write(t.Context(), bad.Slice(i, i+1)); !failed(err) {
					t.Errorf("%s gave %v", tabletest.Cell(bad.Columns[0], i), err)
				}
			}
		})
	}
}

func TestAValueOfAnyTypeEqualsOnlyItself(t *testing.T) {
	const rows = 12
	tab := tabletest.AllTypes()
	b := tabletest.NewGenerator(7).Batch(tab, rows)
	for c, column := range tab.Columns {
		a := b.Columns[c]
		for i := range rows {
			if table.IsNull(a, i) {
				continue
			}
			literal := jsonl.AppendValue(nil, column.Type, a, i)
			w := open(t, fmt.Sprintf("field_rules = [{ field_name = %s, field_value = [{ equals_to = %s }] }]", column.Name, literal), tab)
			for j := range rows {
				same := table.IsNull(a, j) || tabletest.Cell(a, i) == tabletest.Cell(a, j)
				if err := w.Write(t.Context(), b.Slice(j, j+1)); (err == nil) != same {
					t.Errorf("%s: %s against %s gave %v", column.Name, tabletest.Cell(a, j), literal, err)
				}
			}
		}
	}
}

func TestAFailureNamesTableFieldValueAndRule(t *testing.T) {
	tab := tableOf(t, `table = "db.scores", fields { score = int }`)
	w := open(t, "field_rules = [{ field_name = score, field_value = [\n{ rule_type = MAX, rule_value = 100 }] }]", tab)
	b := batchOf(t, tab, "100, 200")
	b.Kinds = []table.RowKind{table.Insert, table.Delete}
	const want = `job.conf:2:15: table db.scores, field "score": the value 200 breaks the rule MAX 100`
	if err := w.Write(t.Context(), b); !failed(err) || err.Error() != want {
		t.Errorf("got %v", err)
	}
}

func TestAnUnknownFieldFailsOnlyOnARow(t *testing.T) {
	tab := tableOf(t, "fields { score = int }")
	w := open(t, "field_rules = [{ field_name = Score }]", tab)
	if err := w.Write(t.Context(), batchOf(t, tab, "")); err != nil {
		t.Error(err)
	}
	if err := w.Write(t.Context(), batchOf(t, tab, "null")); !failed(err) || diag.From(err, nil).Hint != `did you mean "score"?` {
		t.Errorf("got %v", err)
	}
}

func TestAnUnchangedCellIsNotANull(t *testing.T) {
	b := table.NewBuilder(tableOf(t, "fields { c = string }"))
	b.AppendUnchanged(0)
	b.EndRowAs(table.UpdateAfter)
	if err := open(t, "field_rules = [{ field_name = c, field_value = [{ rule_type = NOT_NULL }] }]", b.Table).Write(t.Context(), b.Finish()); err != nil {
		t.Error(err)
	}
}

func TestRulesFollowASchemaChange(t *testing.T) {
	before, after := tableOf(t, "fields { c = int }"), tableOf(t, "fields { c = double }")
	w := open(t, "field_rules = [{ field_name = c, field_value = [{ rule_type = MAX, rule_value = 1 }] }]", before)
	if err := w.Write(t.Context(), batchOf(t, before, "1")); err != nil {
		t.Fatal(err)
	}
	if err := w.(connector.Changer).Change(t.Context(), &table.Change{Before: before, After: after}); err != nil {
		t.Fatal(err)
	}
	if err := w.Write(t.Context(), batchOf(t, after, "1, 1.5")); !failed(err) || !strings.Contains(err.Error(), "1.5") {
		t.Errorf("got %v", err)
	}
}

func TestAnEntrysFieldRulesHitOnlyItsTable(t *testing.T) {
	a, b := tableOf(t, "table = a, fields { c = int }"), tableOf(t, "table = b, fields { c = int }")
	w := open(t, "tables_configs = [{ table_path = a, field_rules = [{ field_name = c, field_value = [{ equals_to = 1 }] }] }]", a, b)
	if err := w.Write(t.Context(), batchOf(t, b, "2")); err != nil {
		t.Error(err)
	}
	if err := w.Write(t.Context(), batchOf(t, a, "2")); !failed(err) {
		t.Errorf("got %v", err)
	}
}

func TestTotalsAreJudgedForEachTable(t *testing.T) {
	type rows = map[string]int64
	const twoToThree = "row_rules = [{ rule_type = MIN_ROW, rule_value = 2 }, { rule_type = MAX_ROW, rule_value = 3 }]"
	for _, c := range []struct {
		rules string
		rows  rows
		says  string
	}{
		{twoToThree, rows{"a": 2, "b": 3}, ""},
		{twoToThree, rows{"a": 2, "b": 4}, "table b: the row count 4 breaks the rule MAX_ROW 3"},
		{twoToThree, rows{"b": 2}, "table a: the row count 0 breaks the rule MIN_ROW 2"},
		{twoToThree, rows{"a": 2, "b": 2, "late": 1}, "table late"},
		{"row_rules = [{ rule_type = MAX, rule_value = 0 }]", rows{"a": 1}, ""},
		{"tables_configs = [{ table_path = a, " + twoToThree + " }]\nrow_rules = [{ rule_type = MAX_ROW, rule_value = 0 }]", rows{"a": 2, "b": 9}, ""},
		{"tables_configs = [{ table_path = absent, " + twoToThree + " }]", rows{"a": 2}, "table absent: the row count 0"},
		{"table-names = [b, a]", rows{"a": 1, "b": 1}, ""},
		{"table-names = [a]", rows{"a": 1, "b": 0}, ""},
		{"table-names = [a]", rows{"a": 1, "b": 1}, `from the tables ["a" "b"]`},
		{"table-names = [a, b]", rows{"a": 1}, `from the tables ["a"]`},
	} {
		sink, _ := plan(t, c.rules, tableOf(t, "table = a"), tableOf(t, "table = b"))
		err := sink.(connector.Verifier).Verify(t.Context(), c.rows)
		if c.says == "" && err != nil || c.says != "" && (!failed(err) || !strings.Contains(err.Error(), c.says)) {
			t.Errorf("%s with %v gave %v, want %q", c.rules, c.rows, err, c.says)
		}
	}
}

func TestTheCatalogRuleNoticesEachDifference(t *testing.T) {
	tab := tableOf(t, `table = "db.t"
		columns = [{ name = id, type = bigint, nullable = false }, { name = note, type = string, columnLength = 9, defaultValue = x, comment = Hi }]
		primaryKey { name = pk, columnNames = [id, note] }
		constraintKeys = [
			{ constraintName = u, constraintType = UNIQUE_KEY, constraintColumns = [{ columnName = id }] }
			{ constraintName = i, constraintType = INDEX_KEY, constraintColumns = [{ columnName = note, sortType = DESC }] }]`)
	const rules = `catalog_table_rule { table_path = anything
		table_identifier_rule { catalog_name = Test, table = "db.t" }
		primary_key_rule { primary_key_name = pk, primary_key_columns = [note, id] }
		constraint_key_rule = [
			{ constraint_key_name = i, constraint_key_type = INDEX_KEY, constraint_key_columns = [{ constraint_key_column_name = note, constraint_key_sort_type = DESC }] }
			{ constraint_key_name = u, constraint_key_type = UNIQUE_KEY, constraint_key_columns = [{ constraint_key_column_name = id }] }]
		column_rule = [{ name = id, type = bigint, nullable = false }, { name = note, type = string, column_length = 9, default_value = x, comment = Hi }] }`
	if _, problems := plan(t, rules, tab); len(problems.All()) > 0 {
		t.Fatal(problems.All())
	}
	for old, changed := range map[string]string{
		"= Test": "= Other", "db.t": "t", "= pk": "= key", "[note, id]": "[id]", "= DESC": "= ASC", "UNIQUE_KEY": "FOREIGN_KEY", "name = u": "name = v",
		"{ name = id": "{ name = ID", "bigint": "int", ", nullable = false": "", "column_length = 9,": "", "default_value = x,": "", "= Hi": "= Ho",
		"{ name = id, type = bigint, nullable = false },": "",
	} {
		_, problems := plan(t, strings.Replace(rules, old, changed, 1), tab)
		if all := problems.All(); len(all) != 1 || !failed(all[0]) {
			t.Errorf("with %q for %q: %v", changed, old, all)
		}
	}
	if _, problems := plan(t, "catalog_table_rule { primary_key_rule { primary_key_name = pk } }", tableOf(t, "")); problems.Errors() != 1 {
		t.Errorf("a table without a key gave %v", problems.All())
	}
}

func TestRulesThatCannotWorkAreReported(t *testing.T) {
	const sound = "table-names = [t]\n"
	value := func(rule string) string {
		return "field_rules = [{ field_name = c, field_value = [{ " + rule + " }] }]"
	}
	for rules, want := range map[string]string{
		"":                                              "error MISSING_OPTION rules holds no rule",
		"tables_configs = [{ table_path = t }]":         "error MISSING_OPTION rules holds no rule",
		"row_rules = [{ rule_type = MIN_ROW }]":         "error MISSING_OPTION MIN_ROW needs a rule_value",
		"row_rules = [{ rule_type = NULL }]":            "warning IGNORED_OPTION NULL has no effect",
		sound + "rule_ruls = []":                        "warning UNKNOWN_OPTION",
		sound + "tables_configs = [{ table_path = T }]": `warning IGNORED_OPTION no table "T"`,
		sound + "tables_configs = [{ table_path = t }], row_rules = []": "warning IGNORED_OPTION row_rules has no effect",
		"field_rules = [{ field_name = c, field_type = text }]":         "error BAD_TYPE",
		value("rule_type = NOTNULL"):                                    "error BAD_OPTION",
		value("rule_type = MIN, rule_value = few"):                      "error BAD_OPTION",
		value("rule_type = MIN, rule_value = NaN"):                      "error BAD_OPTION",
		value("rule_type = MIN, rule_value = 1e999999999"):              "error BAD_OPTION",
		value("rule_type = MIN_ROW, rule_value = 1"):                    "warning IGNORED_OPTION",
		value("equals_to = null"):                                       "warning IGNORED_OPTION the rule checks nothing",
	} {
		_, problems := plan(t, rules, tableOf(t, ""))
		var got []string
		for _, p := range problems.All() {
			got = append(got, fmt.Sprintf("%s %s %s", map[bool]string{true: "warning", false: "error"}[p.Warning], p.Code.ID, p.Message()))
		}
		if len(got) != 1 || !strings.HasPrefix(got[0], want) {
			t.Errorf("%s gave %q, want %q", rules, got, want)
		}
	}
}

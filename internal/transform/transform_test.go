package transform

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestEachTransformGivesItsRows(t *testing.T) {
	const abc = "d.t: id* int, a, b"
	changes := []string{`1|"x"|"y"`, `-U 1|"x"|"y"`, `+U 1|?|"z"`, `-D 1|?|?`}
	for _, c := range []struct {
		block, in string
		rows      []string
		out, want string
	}{
		{`Filter { fields = [b, id] }`, abc, changes, "d.t: b, id* int", `"y"|1 / -U "y"|1 / +U "z"|1 / -D ?|1`},
		{`Filter { exclude_fields = [id] }`, abc, changes[:1], "d.t: a, b", `"x"|"y"`},
		{`FieldMapper { field_mapper { b = c, id = key } }`, abc, changes[:1], "d.t: c, key int", `"y"|1`},
		{`Copy { fields { a = b, b = a, n = id } }`, abc, changes[2:3], abc + ", n int", `+U 1|"z"|?|1`},
		{`Copy { src_field = id, dest_field = a }`, abc, changes[:1], "d.t: id* int, a int, b", `1|1|"y"`},
		{`FilterRowKind { exclude_kinds = [UPDATE_BEFORE, INSERT] }`, abc, changes, abc, `+U 1|?|"z" / -D 1|?|?`},
		{`FilterRowKind { include_kinds = [INSERT], exclude_kinds = [INSERT] }`, abc, changes, abc, `1|"x"|"y"`},
		{`RowKindExtractor { }`, abc, changes[:2], abc + ", row_kind", `1|"x"|"y"|"+I" / 1|"x"|"y"|"-U"`},
		{`RowKindExtractor { custom_field_name = op, transform_type = FULL }`, abc, changes[1:2], abc + ", op", `1|"x"|"y"|"UPDATE_BEFORE"`},
		{`Metadata { metadata_fields { Table = t, Database = d, RowKind = k, Delay = ms } }`, abc, changes[3:], abc + ", t, d, k, ms bigint", `-D 1|?|?|"t"|"d"|"-D"|null`},
		{`FieldRename { convert_case = UPPER, prefix = " x_", specific = [{ field_name = b, target_name = c }]
			replacements_with_regex = [{ replace_from = id, replace_to = no }, { replace_from = "us.r", replace_to = "$1" }, { replace_from = r, replace_to = no, is_regex = false }] }`,
			"d.t: user_id* int, straße, b", nil, "d.t: x_$1_ID* int, x_STRASSE, c", ""},
		{`TableRename { convert_case = UPPER, suffix = _s, replacements_with_regex = [{ replace_from = "\\d", replace_to = n }] }`, "d.s.t1t2: a", []string{`"x"`}, "D.S.TnTn_s: a", `"x"`},
		{`Split { split_field = a, separator = ",", output_fields = [p, q, r] }`, "t: a", []string{`"1,,3,4"`, `"1"`, `""`, `null`, `+U ?`}, "t: a, p, q, r",
			`"1,,3,4"|"1"|""|"3,4" / "1"|"1"|null|null / ""|""|null|null / null|null|null|null / +U ?|?|?|?`},
		{`Split { split_field = n, separator = "\\.", output_fields = [n, f] }`, "t: n double", []string{`1e7`}, "t: n, f", `"1"|"0E7"`},
		{`Replace { replace_field = a, pattern = ".", replacement = "$1", replace_first = true }`, "t: a", []string{`"a.b."`, `null`}, "t: a", `"a$1b$1" / null`},
		{`Replace { replace_field = a, pattern = "(?<d>\\d)", replacement = "<${d}>", is_regex = true }`, "t: a", []string{`"1a2"`}, "t: a", `"<1>a<2>"`},
		{`Replace { replace_field = a, pattern = "\\d", replacement = "", is_regex = true, replace_first = true }`, "t: a", []string{`"1a2"`}, "t: a", `"a2"`},
		{`Replace { replace_field = n, pattern = 1, replacement = 99 }`, "t: n tinyint", []string{`1`, `12`, `2`}, "t: n tinyint", `!BAD_VALUE n at n = 12 / 99 / 2`},
		{`RegexExtract { source_field = a, regex_pattern = "(\\d+)(x)?", output_fields = [n, x], default_values = [none, null] }`, "t: a", []string{`"a12 3x"`, `"b"`, `null`, `+U ?`},
			"t: a, n, x", `"a12 3x"|"12"|null / "b"|"none"|null / null|"none"|null / +U ?|?|?`},
		{`JsonPath { columns = [{ src_field = j, path = ["$.a", "$.b[*]"], dest_field = [j, b], dest_type = [string, "array<bigint>"] }] }`, "t: id* int, j",
			[]string{`1|"{\"a\": {\"z\": 1.50, \"y\": 2}, \"b\": [9007199254740993]}"`, `2|"{\"a\": null, \"b\": []}"`, `3|null`, `4|"{}"`, `5|"{"`, `6|"{\"a\": 1, \"b\": [true]}"`},
			"t: id* int, j, b array<bigint>",
			`!PATH_NOT_FOUND j at id = 4 / !BAD_RECORD j at id = 5 / !BAD_VALUE j at id = 6 / 1|"{\"z\":1.50,\"y\":2}"|[9007199254740993] / 2|null|[] / 3|null|null`},
		{`JsonPath { row_error_handle_way = SKIP, columns = [{ src_field = m, path = a, dest_field = a, column_error_handle_way = SKIP }, { src_field = m, path = b, dest_field = b, dest_type = int }] }`,
			"t: m map<string,int>", []string{`{"a":1}`, `{"b":2}`}, "t: m map<string,int>, a, b int", `{"b":2}|null|2`},
		{`DataValidator { field_rules = [{ field_name = n, rule_type = RANGE, min_value = 1, max_value = 9007199254740992, min_inclusive = false }] }`, "t: n bigint",
			[]string{`1`, `10`, `9007199254740992`, `9007199254740993`, `null`}, "t: n bigint", `!ROW_INVALID n at n = 1 / !ROW_INVALID n at n = 9007199254740993 / 10 / 9007199254740992 / null`},
		{`DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = d, rule_type = RANGE, max_value = "2025-03-01" }] }`, "t: d date",
			[]string{`"2025-03-01"`, `"2025-03-02"`}, "t: d date", `"2025-03-01"`},
		{`DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = a, rules = [{ rule_type = NOT_NULL }, { rule_type = LENGTH, max_length = 3 }, { rule_type = REGEX, pattern = "a.*", case_sensitive = false }] }] }`,
			"t: a", []string{`"A😀"`, `"ab😀"`, `"ba"`, `null`, `+U ?`}, "t: a", `"A😀" / +U ?`},
		{`DataValidator { row_error_handle_way = SKIP, field_rules = [{ field_name = a, rule_type = UDF, function_name = EMAIL }] }`,
			"t: a", []string{`"a.b@c.org"`, `"a..b@c.org"`, `"a@c"`}, "t: a", `"a.b@c.org"`},
	} {
		in := tableOf(c.in)
		tr := mustPlan(t, c.block, in)
		if _, lines := pass(tr, batchOf(in, c.rows...)); spell(tr.Tables()...) != c.out || strings.Join(lines, " / ") != c.want {
			t.Errorf("%s\n got %s: %s\nwant %s: %s", c.block, spell(tr.Tables()...), strings.Join(lines, " / "), c.out, c.want)
		}
	}
}

func TestMistakesAreRefusedWhilePlanning(t *testing.T) {
	for block, want := range map[string]string{
		`TableFilter { table_pattern = x }`:                                                                     "drops every table",
		`Filter { }`:                                                                                            "MISSING_OPTION",
		`Filter { fields = [a], exclude_fields = [b] }`:                                                         "both",
		`Filter { exclude_fields = [A] }`:                                                                       `NO_INPUT_COLUMN the table d.t has no column "A"`,
		`Filter { exclude_fields = [id, a, b] }`:                                                                "no column of d.t would be left",
		`FieldMapper { field_mapper { a = x, b = x } }`:                                                         "COLUMN_CLASH",
		`FieldRename { specific = [{ field_name = a, target_name = b }] }`:                                      "COLUMN_CLASH",
		`Copy { src_field = a }`:                                                                                "MISSING_OPTION",
		`FilterRowKind { include_kinds = [] }`:                                                                  "MISSING_OPTION",
		`FilterRowKind { include_kinds = [UPDATE] }`:                                                            "not a row kind",
		`RowKindExtractor { custom_field_name = a }`:                                                            "COLUMN_CLASH",
		`Metadata { metadata_fields { Table = a } }`:                                                            "COLUMN_CLASH",
		`Metadata { metadata_fields { table = x } }`:                                                            `no metadata called "table"`,
		`Split { split_field = a, separator = "(", output_fields = [x] }`:                                       "BAD_REGEX",
		`Split { split_field = a, separator = "|", output_fields = [x] }`:                                       "splits at every character",
		`Replace { replace_field = a, pattern = a, replacement = "${x}" }`:                                      "UNSET_VARIABLE",
		`RegexExtract { source_field = a, regex_pattern = a, output_fields = [x] }`:                             "1 names, and regex_pattern has 0 groups",
		`JsonPath { columns = [{ src_field = a, path = "$[", dest_field = x }] }`:                               "not a JSON path",
		`JsonPath { columns = [{ src_field = id, path = "$", dest_field = x }] }`:                               "holds no JSON",
		`DefineSinkType { columns = [{ column = a, type = "int); DROP TABLE t" }] }`:                            "not the name of a type",
		`DataValidator { field_rules = [{ field_name = x, rule_type = NOTNULL }] }`:                             "its rules test nothing",
		`Filter { table_transform = [{ table_path = d.t }] }`:                                                   "MISSING_OPTION",
		`Filter { fields = [a], table_match_regex = t }`:                                                        "matches no table",
		`Filter { table_transform = [{ table_path = d.t, fields = [a] }, { table_path = d.t, fields = [b] }] }`: "twice",
	} {
		if _, problems := tryPlan(t, block, tableOf("d.t: id* int, a, b")); !strings.Contains(problems, want) {
			t.Errorf("%s\ngave %q, want %q", block, problems, want)
		}
	}
}

func TestEachTableGetsItsOwnRule(t *testing.T) {
	input := []*table.Table{tableOf("d.t1: a, b"), tableOf("d.t2: a, b"), tableOf("e.u: a, b")}
	const twice = `table_transform = [{ table_path = e.u, prefix = x }, { table_path = e.u, prefix = y }]`
	for block, want := range map[string]string{
		`Filter { table_match_regex = "d\\.t.", fields = [a], table_transform = [{ table_path = d.t2, exclude_fields = [a] }] }`: "d.t1: a; d.t2: b; e.u: a, b",
		`Filter { table_transform = [{ table_path = e.u, fields = [b] }] }`:                                                      "d.t1: a, b; d.t2: a, b; e.u: b",
		`RowKindExtractor { table_match_regex = "d.t1", table_transform = [{ table_path = e.u, custom_field_name = k }] }`:       "d.t1: a, b, row_kind; d.t2: a, b; e.u: a, b, k",
		`FieldRename { rule_match_mode = FIRST_MATCH, ` + twice + ` }`:                                                           "d.t1: a, b; d.t2: a, b; e.u: xa, xb",
		`TableRename { rule_match_mode = ALL_MATCH, ` + twice + ` }`:                                                             "d.t1: a, b; d.t2: a, b; e.yxu: a, b",
		`TableMerge { table_match_regex = "d.*", database = m, table = all }`:                                                    "m.all: a, b; e.u: a, b",
		`TableFilter { database_pattern = d, table_pattern = ".2" }`:                                                             "d.t2: a, b",
		`TableFilter { database_pattern = d, table_pattern = ".2", pattern_mode = EXCLUDE }`:                                     "d.t1: a, b; e.u: a, b",
	} {
		tr := mustPlan(t, block, input...)
		if got := spell(tr.Tables()...); got != want {
			t.Errorf("%s\n got %s\nwant %s", block, got, want)
		}
		out, _ := pass(tr, batchOf(input[0], `"1"|"2"`), batchOf(input[1], `"1"|"2"`), batchOf(input[2], `"1"|"2"`))
		var seen []*table.Table
		for _, e := range out {
			seen = append(seen, e.(*table.Batch).Table)
		}
		if !slices.Equal(slices.Compact(seen), tr.Tables()) {
			t.Errorf("%s: the batches are of %s", block, spell(seen...))
		}
	}
}

func TestMergedTablesMustAgreeAndGetRoomForBoth(t *testing.T) {
	const block = `TableMerge { table = all }`
	if _, problems := tryPlan(t, block, tableOf("a: n int"), tableOf("b: n bigint")); !strings.Contains(problems, "TABLES_DIFFER") {
		t.Errorf("got %q", problems)
	}
	a, b := tableOf("a: s*"), tableOf("b: s")
	a.Columns[0].Length, a.Columns[0].NotNull, b.Columns[0].Length = 5, true, 9
	out := mustPlan(t, block, a, b).Tables()[0]
	if c := out.Columns[0]; c.Length != 9 || c.NotNull || out.PrimaryKey.Enforced || !a.PrimaryKey.Enforced {
		t.Errorf("got %+v with the key %+v", c, out.PrimaryKey)
	}
}

func TestInvalidRowsGoToTheErrorTableWithAllTheirFailures(t *testing.T) {
	a, b := tableOf("d.a: n int, s"), tableOf("d.b: n int, s")
	tr := mustPlan(t, `DataValidator { row_error_handle_way = ROUTE_TO_TABLE, row_error_handle_way.error_table = bad, field_rules = [
		{ field_name = n, rule_type = NOT_NULL, custom_message = "no \"n\"" }, { field_name = s, rule_type = LENGTH, exact_length = 2 }] }`, a, b)
	out, lines := pass(tr, batchOf(b, `1|"ok"`, `-D null|"x"`))
	want := `"d.b"|"d.b"|"{\"n\":null,\"s\":\"x\"}"|"[{\"field_name\":\"n\",\"error_message\":\"no \\\"n\\\"\"},{\"field_name\":\"s\",\"error_message\":\"the length must be 2\"}]"|"2`
	if len(lines) != 2 || lines[0] != `1|"ok"` || !strings.HasPrefix(lines[1], want) {
		t.Fatalf("got %s", lines)
	}
	if side := out[1].(*table.Batch).Table; len(tr.Tables()) != 3 || side != tr.Tables()[1] || side.ID.String() != "d.bad" {
		t.Errorf("the tables are %s", spell(tr.Tables()...))
	}
}

func TestChoosingAndRenamingCopiesNoData(t *testing.T) {
	in := tabletest.AllTypes()
	batch, first := tabletest.NewGenerator(1).Batch(in, 50), in.Columns[0].Name
	for _, block := range []string{
		`Filter { exclude_fields = [` + first + `] }`, `FieldMapper { field_mapper { ` + first + ` = x } }`, `Copy { fields { x = ` + first + ` } }`,
		`FieldRename { prefix = x }`, `TableRename { prefix = x }`, `TableMerge { table = x }`, `TableFilter { table_pattern = ".*" }`,
		`DefineSinkType { columns = [{ column = ` + first + `, type = "enum('a', 'b')" }] }`, `FilterRowKind { include_kinds = [INSERT] }`,
	} {
		out, _ := pass(mustPlan(t, block, in), batch)
		for _, column := range out[0].(*table.Batch).Columns {
			if !slices.ContainsFunc(batch.Columns, func(a arrow.Array) bool { return a == column }) {
				t.Errorf("%s copied a column", block)
			}
		}
	}
}

func TestMetadataStaysWithItsRowWhenOthersAreDropped(t *testing.T) {
	in := tableOf("t: j")
	batch := batchOf(in, `"{}"`, `"[1]"`)
	batch.Meta = table.Meta{table.EventTime: batchOf(tableOf("t: n bigint"), "10", "20").Columns[0]}
	first := mustPlan(t, `JsonPath { row_error_handle_way = SKIP, columns = [{ src_field = j, path = "$[0]", dest_field = j }] }`, in)
	_, lines := pass(chain{first.(*stage), mustPlan(t, `Metadata { metadata_fields { EventTime = at } }`, first.Tables()...)}, batch)
	if !slices.Equal(lines, []string{`"1"|20`}) {
		t.Errorf("got %s", lines)
	}
}

func TestPlainWorkAllocatesNothingForEachRow(t *testing.T) {
	const rows = 2000
	in := formattest.Table(table.Of(table.String), table.Of(table.Double))
	batch := batchOf(in, slices.Repeat([]string{`"{\"k\": [1, 2], \"s\": \"x\"}"|1.5`}, rows)...)
	for _, block := range []string{
		`Split { split_field = a, separator = ",", output_fields = [x, y] }`,
		`Replace { replace_field = a, pattern = k, replacement = key }`,
		`JsonPath { columns = [{ src_field = a, path = "$.k[1]", dest_field = x, dest_type = int }, { src_field = a, path = "$.none", dest_field = y, column_error_handle_way = SKIP }] }`,
		`DataValidator { field_rules = [{ field_name = b, rule_type = RANGE, min_value = 1 }, { field_name = a, rule_type = LENGTH, min_length = 1 }] }`,
	} {
		apply := mustPlan(t, block, in).Open(nil)
		if allocs := testing.AllocsPerRun(3, func() { _ = apply(batch, func(table.Event) error { return nil }) }); allocs > rows/20 {
			t.Errorf("%s: %v allocations", block, allocs)
		}
	}
}

func TestTheExampleInEachNoteHasSoundOptions(t *testing.T) {
	for _, plugin := range Plugins() {
		_, example, _ := strings.Cut(plugin.Notes, "transform {")
		example, _, _ = strings.Cut(example, "}\n```")
		mustPlan(t, example)
	}
}

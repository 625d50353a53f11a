package transform

import (
	"fmt"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/table"
)

var other = tableOf("other: id* int, a, b")

func TestSchemaChangesComeOutAsTheOutputSeesThem(t *testing.T) {
	type change struct {
		after string
		steps []table.Step
	}
	var (
		add      = change{"t: id* int, a, b, c", []table.Step{{Action: table.AddColumn, To: "c"}}}
		drop     = change{"t: id* int, b", []table.Step{{Action: table.DropColumn, From: "a"}}}
		rename   = change{"t: id* int, z, b", []table.Step{{Action: table.RenameColumn, From: "a", To: "z"}}}
		retype   = change{"t: id* int, a int, b", []table.Step{{Action: table.RetypeColumn, From: "a", To: "a"}}}
		renew    = change{"t: id* int, b, a", []table.Step{{Action: table.DropColumn, From: "a"}, {Action: table.AddColumn, To: "a"}}}
		swap     = change{"t: id* int, b, a", []table.Step{{Action: table.RenameColumn, From: "a", To: "b"}, {Action: table.RenameColumn, From: "b", To: "a"}}}
		truncate = change{"t: id* int, a, b", []table.Step{{Action: table.Truncate}}}
	)
	const upper, withoutA, splitA = `FieldRename { convert_case = UPPER }`, `Filter { exclude_fields = [a] }`, `Split { split_field = a, separator = x, output_fields = [p] }`
	for _, c := range []struct {
		block string
		change
		want string
	}{
		{upper, add, "[{add column  C}]"},
		{upper, drop, "[{drop column A }]"},
		{upper, rename, "[{rename column A Z}]"},
		{upper, retype, "[{retype column A A}]"},
		{upper, renew, "[{drop column A } {add column  A}]"},
		{upper, swap, "[{rename column A B} {rename column B A}]"},
		{upper, truncate, "[{truncate  }]"},
		{withoutA, drop, ""},
		{withoutA, retype, ""},
		{withoutA, add, "[{add column  c}]"},
		{withoutA, rename, `SCHEMA_CHANGE_REFUSED the column "a" of t, which the transform leaves out, was renamed to "z" and would now get through`},
		{`Filter { fields = [id, b] }`, rename, ""},
		{`Copy { fields { x = a } }`, retype, "[{retype column a a} {retype column x x}]"},
		{`Copy { fields { c = a } }`, add, ""},
		{splitA, retype, "[{retype column a a}]"},
		{splitA, add, "[{add column  c}]"},
		{splitA, drop, `SCHEMA_CHANGE_REFUSED job.conf:1:34: the table t changed, and the transform no longer fits it: the table t has no column "a"`},
		{`DataValidator { field_rules = [{ field_name = a, rule_type = NOT_NULL }] }`, rename, `SCHEMA_CHANGE_REFUSED the table t no longer has the column "a", which the transform tests`},
		{`TableFilter { table_pattern = other }`, add, ""},
		{`RowKindExtractor { }`, truncate, ""},
		{`FilterRowKind { exclude_kinds = [DELETE] }`, truncate, ""},
	} {
		before := tableOf("t: id* int, a, b")
		_, lines := pass(mustPlan(t, c.block, before, other), &table.Change{Before: before, After: tableOf(c.after), Steps: c.steps})
		if got := strings.Join(lines, " / "); got != c.want {
			t.Errorf("%s, %v\n got %s\nwant %s", c.block, c.steps, got, c.want)
		}
	}
}

func TestEachVersionOfTheOutputKeepsOnePointer(t *testing.T) {
	v1, v2, v3 := tableOf("t: a, b"), tableOf("t: b"), tableOf("t: c, b")
	tr := mustPlan(t, `Filter { exclude_fields = [a] }`, v1)
	out, lines := pass(tr, batchOf(v1, `"a"|"1"`), batchOf(v2, `"2"`),
		&table.Change{Before: v2, After: v3, Steps: []table.Step{{Action: table.AddColumn, To: "c"}}}, batchOf(v3, `"c"|"3"`))
	if got := strings.Join(lines, " "); got != `"1" "2" [{add column  c}] "c"|"3"` {
		t.Fatal(got)
	}
	change, planned := out[2].(*table.Change), tr.Tables()[0]
	if out[0].(*table.Batch).Table != planned || out[1].(*table.Batch).Table != planned || change.Before != planned || out[3].(*table.Batch).Table != change.After {
		t.Error("one version has two pointers")
	}
}

func TestOneOfSeveralMergedTablesCannotTruncateThemAll(t *testing.T) {
	a, b := tableOf("a: n"), tableOf("b: n")
	out, lines := pass(mustPlan(t, `TableMerge { table = all }`, a, b), &table.Change{Before: a, After: a, Steps: []table.Step{{Action: table.Truncate}}})
	if len(out) != 0 || len(lines) != 1 || !strings.Contains(lines[0], "also holds the rows of other tables") {
		t.Errorf("got %s", lines)
	}
}

func TestOnlyWhatIsUsedIsAskedOfTheSource(t *testing.T) {
	const read, whole = connector.Read, connector.Whole
	type needs = map[string]connector.Need
	const pick = `JsonPath { columns = [{ src_field = a, path = k, dest_field = x, column_error_handle_way = `
	for _, c := range []struct {
		block     string
		out, want needs
	}{
		{`FieldMapper { field_mapper { id = key, a = x, b = y } }`, needs{"key": whole, "x": read}, needs{"id": whole, "a": read}},
		{`Split { split_field = a, separator = x, output_fields = [x] }`, needs{"b": read}, needs{"b": read}},
		{`Split { split_field = a, separator = x, output_fields = [x] }`, needs{"x": whole}, needs{"a": whole}},
		{pick + `FAIL }] }`, needs{"b": read}, needs{"a": read, "b": read}},
		{pick + `SKIP_ROW }] }`, needs{"b": read}, needs{"a": whole, "b": read | connector.New}},
		{`RowKindExtractor { }`, needs{"a": read, "row_kind": read}, needs{"a": whole}},
		{`FilterRowKind { include_kinds = [INSERT] }`, needs{"a": whole}, needs{"a": read}},
		{`FilterRowKind { include_kinds = [INSERT, UPDATE_AFTER] }`, needs{"a": whole}, needs{"a": read | connector.New}},
		{`DataValidator { field_rules = [{ field_name = a, rule_type = NOT_NULL }] }`, needs{"b": read}, needs{"a": read, "b": read}},
		{`TableFilter { table_pattern = other }`, needs{"a": whole}, nil},
	} {
		in := tableOf("t: id* int, a, b")
		got := mustPlan(t, c.block, in, other).Uses(connector.Uses{in.ID: {Columns: c.out}})[in.ID].Columns
		if fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%s: got %v, want %v", c.block, got, c.want)
		}
	}
	in := tableOf("t: a")
	uses := mustPlan(t, `Metadata { metadata_fields { Table = t, Gtid = g } }`, in).Uses(connector.Uses{in.ID: {Meta: []table.MetaKey{table.Delay}}})
	if got := fmt.Sprint(uses[in.ID].Meta); got != "[Delay Gtid]" {
		t.Errorf("the metadata used is %s", got)
	}
}

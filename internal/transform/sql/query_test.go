package sql_test

import (
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
)

var people = tableOf(`id = int, city = string, note = string, n = int`)

func TestColumnsAreNamedByAliasOrLastPartOrNormalForm(t *testing.T) {
	out := must(plan("select i*2, concat(s,'_'), addr.city, dual.d, i `a b`, i as \"q\", i as end, -i, cast(i as string), "+
		"case when i in (1,2) or s not like 'a' then null end, current_date from dual", caseTable)).Tables()[0]
	expect(t, out.Names(), "i * 2", "concat(s, '_')", "city", "d", "a b", `"q"`, "end", "-i", "CAST(i AS string)",
		"CASE WHEN i IN (1, 2) OR s NOT LIKE 'a' THEN NULL END", "current_date")
}

func TestMistakeIsShownWithACaret(t *testing.T) {
	_, err := plan("select id,\n\t'东京' || citi, n\nfrom dual", people)
	expect(t, strings.Split(advised(err), "\n"),
		"the table t has no column citi", "    '东京' || citi, n", `              ^; did you mean "city"?`)
}

func TestWhatTakesSeveralRowsIsRefusedWithAdvice(t *testing.T) {
	for query, what := range map[string]string{
		"select * from a join b on a.id = b.id": "JOIN", "select * from a x left join b y on 1 = 1": "JOIN", "select * from a, b": "JOIN",
		"select city from a group by city": "GROUP BY", "select count(*) from a": "COUNT", "select distinct city from a": "DISTINCT",
		"select * from a where n > 1 order by id": "ORDER BY", "select * from a limit 1": "LIMIT", "select * from a having n > 1": "HAVING",
		"select * from (select * from a)": "subquery", "select * from a where id in (select id from b)": "subquery",
		"select * from a union select * from b": "UNION", "select * from db.a": "qualified", "select * from a as b": "alias",
	} {
		_, err := plan(query, people)
		if e, ok := errors.AsType[*diag.Error](err); !ok || e.Code != diag.SQLUnsupported || e.Hint == "" || !strings.Contains(strings.Split(e.Message(), "\n")[0], what) {
			t.Errorf("%s: got %v", query, err)
		}
	}
}

func TestPlainColumnKeepsItsDataAndItsDescription(t *testing.T) {
	in := tableOf(`id = int, city = string`)
	in.Columns[1].Length, in.Columns[1].NotNull, in.Columns[1].Native = 30, true, "varchar(30)"
	b := batchOf(in, `1, "Oslo"`)
	b.Meta = table.Meta{table.BinlogRow: b.Columns[0]}
	out := apply("select city as town, upper(city), * from dual where id > 0", b).batches[0]
	if out.Columns[0] != b.Columns[1] || out.Columns[2] != b.Columns[0] || out.Meta[table.BinlogRow] != b.Columns[0] {
		t.Error("a column was copied")
	}
	if c := out.Table.Columns; c[0].Length != 30 || !c[0].NotNull || c[0].Native == "" || c[1].Length != 0 || c[1].NotNull {
		t.Errorf("got %+v", c)
	}
}

func TestDirtyTextFailsCastByNameAndIsNullForTryCast(t *testing.T) {
	in := batchOf(tableOf(`id = int, raw = string`), `1, "12"`, `2, ""`, `3, "3.5"`, `4, "n/a"`, `5, "7"`)
	expect(t, apply("select try_cast(raw as int), NULL AS memo from dual", in).rows(), "12, null", "null, null", "null, null", "null, null", "7, null")

	out := apply("select cast(raw as int) as n, cast(raw as bigint) from dual where id != 3", in)
	expect(t, out.rows(), "12, 12", "7, 7")
	var got []string
	for _, bad := range out.bad {
		got = append(got, fmt.Sprint(bad.Where, "|", bad.Column, "|", bad.Row, "|", bad.Err))
	}
	expect(t, got,
		`id = 2|raw|{"id":2,"raw":""}|CAST(raw AS int) fails for raw = "": the value is not a whole number of type int`,
		`id = 4|raw|{"id":4,"raw":"n/a"}|CAST(raw AS int) fails for raw = "n/a": the value is not a whole number of type int`)
}

func TestRowThatFailsInWhereIsRejectedAndARefusalEndsTheBatch(t *testing.T) {
	in := batchOf(people, `1, "a", "", 0`, `2, "b", "", 5`)
	out := apply("select id from dual where 10 / n is null or id = 2", in)
	if expect(t, out.rows(), "2"); len(out.bad) != 1 {
		t.Errorf("got %v", out.bad)
	}
	operator := must(plan("select 10 / n from dual", people)).Open(func(row connector.BadRow) error { return row.Err })
	if err := operator(in, func(table.Event) error { return errors.New("emitted") }); diag.From(err, nil).Code != diag.SQLValue {
		t.Errorf("got %v", err)
	}
}

func TestKeyOfACipherIsInNoMessage(t *testing.T) {
	_, err := plan("select aes_encrypt(city, 'hunter2', 'short') from dual", people)
	out := apply("select aes_decrypt(city, 'hunter2'), 1 from dual", batchOf(people, `1, "a", "", 0`))
	named := must(plan("select des_encrypt('hunter2hunter2', city) from dual", people)).Tables()[0].Names()[0]
	if all := advised(err) + advised(out.bad[0].Err) + named; strings.Contains(all, "hunter") {
		t.Error(all)
	}
}

func TestChangeRowsKeepTheirKindAndTheKeyGoesWithItsColumn(t *testing.T) {
	in := batchOf(people, `DELETE 1, "Oslo", "", 1`, `UPDATE_BEFORE 2, "Rome", "", 1`, `UPDATE_AFTER 2, "Rome", "", 0`,
		`UPDATE_BEFORE 3, "Bern", "", 0`, `UPDATE_AFTER 3, "Bern", "", 1`)
	in.Meta = table.Meta{table.BinlogRow: in.Columns[0]}
	out := apply("select id, upper(city) as city from dual where n > 0", in)
	expect(t, out.rows(), `DELETE 1, "OSLO"`, `UPDATE_BEFORE 2, "ROME"`, `UPDATE_AFTER 3, "BERN"`)
	if b := out.batches[0]; !array.Equal(b.Meta[table.BinlogRow], b.Columns[0]) || !b.Table.PrimaryKey.Enforced {
		t.Errorf("got %v, %+v", b.Meta, b.Table.PrimaryKey)
	}
	for _, query := range []string{"select city from dual", "select id as key from dual", "select * from dual lateral view explode(array(1, 2)) as x"} {
		if key := must(plan(query, people)).Tables()[0].PrimaryKey; key != nil {
			t.Errorf("%s keeps the key", query)
		}
	}
}

func TestCellMadeOfAnUnchangedOneIsUnchangedAndNotComputed(t *testing.T) {
	in := batchOf(people, `UPDATE_AFTER 0, "x", "x", 0`, `UPDATE_AFTER 1, "Oslo", "=", 1`, `UPDATE_AFTER 2, "Rome", "b", 1`)
	const query = "select note, ascii(coalesce(note, '')), city || note, upper(city) from dual"
	out := apply(query+" where id > 0", in)
	expect(t, out.rows(), `UPDATE_AFTER "=", "=", "=", "OSLO"`, `UPDATE_AFTER "b", 98, "Romeb", "ROME"`)
	if undecided := apply(query+" where note is null", in); out.bad != nil || len(undecided.bad) != 1 || undecided.batches != nil {
		t.Errorf("got %v and %v", out.bad, undecided)
	}
}

func TestNeedsFollowTheExpressions(t *testing.T) {
	const read, old, fresh, whole = connector.Read, connector.Old, connector.New, connector.Whole
	type needs = map[string]connector.Need
	for query, want := range map[string]needs{
		"select id, upper(city) as x, lower(note) as unused from dual":              {"id": read | old, "city": read},
		"select id, city || note as x from dual":                                    {"id": read | old, "city": read | fresh, "note": read | fresh},
		"select id, 1 as x, 1 / n as unused from dual":                              {"id": read | old, "n": read},
		"select id, city as x from dual where n > 0":                                {"id": whole, "city": read | fresh, "n": whole},
		"select id from dual lateral view explode(split(note, ',')) as x":           {"id": whole, "note": whole},
		"select id, 1 / n as x from dual lateral view explode(array(1, 2, 3)) as x": {"id": read | old, "n": read},
	} {
		got := must(plan(query, people)).Uses(connector.Uses{people.ID: {Columns: needs{"id": read | old, "x": read}}})[people.ID].Columns
		if !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", query, got, want)
		}
	}
}

func TestViewsExplodeArraysInTurn(t *testing.T) {
	in := batchOf(tableOf(`id = int, tags = "array<string>", csv = string`), `1, ["a", null, "b"], "x,y"`, `DELETE 2, [], "z"`, `3, null, null`)
	expect(t, apply("select id, tags from t lateral view explode(tags) as tags", in).rows(), `1, "a"`, `1, "b"`)
	expect(t, apply("select id from t lateral view outer explode(tags) v as tag", in).rows(),
		`1, "a"`, `1, null`, `1, "b"`, `DELETE 2, null`, `3, null`)
	expect(t, apply("select id, upper(csv) as csv from t lateral view explode(split(csv, ',')) as c lateral view explode(array(c, id)) as csv where id < 3", in).rows(),
		`1, "X", "X"`, `1, "1", "X"`, `1, "Y", "Y"`, `1, "1", "Y"`, `DELETE 2, "Z", "Z"`, `DELETE 2, "2", "Z"`)
	if _, err := plan("select id, tag from t lateral view explode(tags) as tag", in.Table); !strings.Contains(advised(err), "comes after") {
		t.Error(err)
	}
}

func TestLongArrayComesOutInBoundedBatchesOrIsRejectedWhole(t *testing.T) {
	const elements = 3000
	long := strings.Repeat("1,", elements)
	in := batchOf(people, `1, "", "`+long+`x", 0`, `2, "", "`+long+`", 0`)
	out := apply("select id, note from t lateral view explode(split(note, ',')) as piece lateral view explode(array(cast(piece as int))) as n", in)
	rows := 0
	for _, b := range out.batches {
		if rows += b.Rows; b.Size() > 2*table.BatchSize || cellText(b, 0, 0) != "2" {
			t.Fatalf("a batch of %d bytes starts with row %s", b.Size(), cellText(b, 0, 0))
		}
	}
	if rows != elements || len(out.bad) != 1 || out.bad[0].Where != "id = 1" {
		t.Errorf("got %d rows and %d bad ones", rows, len(out.bad))
	}
}

func TestRowsThatMakeMuchTextAreTakenAFewAtATime(t *testing.T) {
	var rows []string
	for id := range 40 {
		rows = append(rows, fmt.Sprintf(`%d, "%s", "", 1000`, id, strings.Repeat("x", 1000)))
	}
	out, total := apply("select 1 / id, repeat(city, n) from t", batchOf(people, rows...)), 0
	for _, b := range out.batches {
		total += b.Rows
	}
	if len(out.batches) < 2 || total != 39 || len(out.bad) != 1 {
		t.Errorf("got %d rows in %d batches, and %d bad ones", total, len(out.batches), len(out.bad))
	}
}

func TestOperandThatIsUsedTwiceIsComputedOnce(t *testing.T) {
	nested := strings.Repeat("abs(nullif(coalesce(", 60) + "n" + strings.Repeat(", 5), 3))", 60)
	expect(t, apply("select "+nested+" from t", batchOf(people, `1, "", "", -1`, `2, "", "", null`, `3, "", "", 3`)).rows(), "1", "5", "5")
}

func TestQueryFollowsASchemaChange(t *testing.T) {
	wider := tableOf(`extra = string, id = bigint`)
	before := tableOf(`id = int`)
	out := pass(must(plan("select *, id + 1 as next from t", before)), batchOf(before, "1"), batchOf(wider, `"a", 4000000000`))
	expect(t, out.rows(), "1, 2", `"a", 4000000000, 4000000001`)
}

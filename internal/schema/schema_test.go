package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/option"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

type source struct{ schema *schema.Config }

func (c *source) Declare(s *option.Set) { option.Object(s, &c.schema, "schema", "") }

func parse(t *testing.T, text string) *hocon.Value {
	t.Helper()
	problems := new(diag.List)
	root := hocon.Parse("job.conf", []byte(text), hocon.Options{}, problems).Root
	if problems.Errors() > 0 {
		t.Fatal(problems.All())
	}
	return root
}

func decode(t *testing.T, text string) *table.Table {
	t.Helper()
	c, problems := new(source), new(diag.List)
	if option.Decode(parse(t, text), option.Scope{Problems: problems}, c); len(problems.All()) > 0 {
		t.Fatal(problems.All())
	}
	return c.schema.Table(table.ID{Name: "out"}, "Test")
}

func TestFieldsKeepTheirOrderAndNames(t *testing.T) {
	got := decode(t, `schema { fields { z = int, x.y = "array<date>", Row { b = long, a = "{ c = bytes }" } } }`)
	if want := "{z = int, x.y = array<date>, Row = {b = bigint, a = {c = bytes}}}"; got.RowType().String() != want {
		t.Errorf("got %s, want %s", got.RowType(), want)
	}
}

func TestTheLongFormCarriesMetadataAndKeys(t *testing.T) {
	got := decode(t, `schema {
		table = "shop.sales.orders", comment = "All orders"
		columns = [
			{ name = id, type = bigint, nullable = false, comment = Key }
			{ name = note, type = string, columnLength = 40, defaultValue = "" }
			{ name = at, type { x = float }, columnScale = 0, defaultValue = [1.50] }
		]
		primaryKey { name = pk, columnNames = "note, id" }
		constraintKeys = [{ constraintName = u, constraintType = UNIQUE_KEY, constraintColumns = [{ columnName = id, sortType = DESC }, { columnName = at }] }]
	}`)
	want := &table.Table{
		ID: table.ID{Database: "shop", Schema: "sales", Name: "orders"}, Catalog: "Test", Comment: "All orders",
		Columns: []table.Column{
			{Name: "id", Type: table.Of(table.BigInt), NotNull: true, Comment: "Key"},
			{Name: "note", Type: table.Of(table.String), Length: 40, Default: new("")},
			{Name: "at", Type: table.RowOf(table.Field{Name: "x", Type: table.Of(table.Float)}), Scale: new(0), Default: new("[1.50]")},
		},
		PrimaryKey:  &table.Key{Name: "pk", Columns: []table.KeyColumn{{Name: "note"}, {Name: "id"}}},
		Constraints: []table.Key{{Name: "u", Kind: table.UniqueKey, Columns: []table.KeyColumn{{Name: "id", Descending: true}, {Name: "at"}}}},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestASchemaMayOnlyNameItsTable(t *testing.T) {
	for text, want := range map[string]table.ID{
		"":                         {Name: "out"},
		"schema {}":                {Name: "out"},
		`schema { table = "a.b" }`: {Database: "a", Name: "b"},
		`schema { table = "a.b", schema_first = true }`:           {Schema: "a", Name: "b"},
		`schema { primaryKey { name = pk, columnNames = [id] } }`: {Name: "out"},
	} {
		if got := decode(t, text); got.ID != want || got.Columns != nil {
			t.Errorf("%s gave %+v", text, got)
		}
	}
}

func TestAllProblemsComeAtOnceEachAtItsLine(t *testing.T) {
	for text, want := range map[string][]string{
		`schema { fields {
			name = varchar
			inner { ok = int
			  n = integer }
			tags = [string]
		}
		table = "a.b.c.d"
		primaryKey { name = pk, columnNames = [name,
			Inner,
			name] } }`: {
			`2 BAD_TYPE column "name": "varchar" is not a type; use string`,
			`4 BAD_TYPE column "inner.n": "integer" is not a type; use int`,
			`5 BAD_TYPE column "tags": a list`,
			`7 BAD_SCHEMA "a.b.c.d" is not a table id`,
			`9 BAD_SCHEMA the key names the column "Inner", which the schema lacks; did you mean "inner"?`,
			`10 BAD_SCHEMA the key names the column "name" twice`,
		},
		"schema { columns = [{ name = a, type = datetime }\n{ name = b }\n{ name = c, type = decimal }] }": {
			`1 BAD_TYPE "datetime"`, `2 MISSING_OPTION`, `3 BAD_TYPE "decimal" needs both`,
		},
		`schema { columns = [{ name = a, type = int }
			{ name = a, type = int }]
			primaryKey { name = pk, columnNames = [] }
			constraintKeys = [{ constraintName = i, constraintType = INDEX_KEY, constraintColumns = [{ columnName = zip }] }] }`: {
			`2 BAD_SCHEMA the column "a" is declared twice`, `3 BAD_SCHEMA the key has no columns`, `4 BAD_SCHEMA the key names the column "zip"`,
		},
		"schema { fields { a = int }\ncolumns = [] }": {"2 BAD_SCHEMA the schema has both"},
		"schema { fields = [a, b] }":                  {"1 BAD_OPTION fields: expected an object"},
	} {
		problems := new(diag.List)
		if option.Decode(parse(t, text), option.Scope{Problems: problems}, new(source)) || len(problems.All()) != len(want) {
			t.Errorf("%s\ngave %v", text, problems.All())
			continue
		}
		for i, p := range problems.All() {
			if got := fmt.Sprintf("%d %s %s; %s", p.Pos.Line, p.Code.ID, p.Message(), p.Hint); !strings.HasPrefix(got, want[i]) {
				t.Errorf("got  %s\nwant %s", got, want[i])
			}
		}
	}
}

func TestALiteralThatDoesNotConvertAppendsNothing(t *testing.T) {
	values := parse(t, "bad = [1, x]\ngood = [\"2\", 007]")
	b := table.NewColumnBuilder(table.ArrayOf(table.Of(table.Int)))
	if p := schema.AppendLiteral(b, values.Get("bad")); p == nil || p.Code != diag.BadValue || p.Pos.Line != 1 {
		t.Errorf("the bad value gave %v", p)
	}
	if p := schema.AppendLiteral(b, values.Get("good")); p != nil {
		t.Fatal(p)
	}
	if got := b.Finish(); got.Len() != 1 || tabletest.Cell(got, 0) != "[2, 7]" {
		t.Errorf("got %v", got)
	}
}

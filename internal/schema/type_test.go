package schema_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func parseType(text string) (table.Type, error) {
	return schema.ParseType(&hocon.Value{Kind: hocon.String, Text: text, Pos: diag.Pos{File: "job.conf", Line: 7}})
}

func TestEveryTypeReadsBackFromItsName(t *testing.T) {
	types := []table.Type{table.VectorOf(table.BinaryVector), table.VectorOf(table.FloatVector), table.VectorOf(table.Float16Vector),
		table.VectorOf(table.BFloat16Vector), table.VectorOf(table.SparseFloatVector)}
	for _, c := range tabletest.AllTypes().Columns {
		types = append(types, c.Type)
	}
	for _, want := range types {
		if got, err := parseType(want.String()); err != nil || !got.Equal(want) {
			t.Errorf("%s read as %s, %v", want, got, err)
		}
	}
}

func TestTypesHaveManySpellings(t *testing.T) {
	for text, want := range map[string]string{
		" Big Int ":                               "bigint",
		"BYTE":                                    "tinyint",
		"array < Short >":                         "array<smallint>",
		"MAP<Decimal( 10 , 2 ),long>":             "map<decimal(10, 2), bigint>",
		"map<string, map<int, array<date>>>":      "map<string, map<int, array<date>>>",
		"map<string, {Z=int\na=string}>":          "map<string, {Z = int, a = string}>",
		`array<{"a>b,":"decimal(3,1)",c{d=int}}>`: "array<{a>b, = decimal(3, 1), c = {d = int}}>",
		"{ x.y = int, nothing = null }":           "{x.y = int, nothing = null}",
	} {
		if got, err := parseType(text); err != nil || got.String() != want {
			t.Errorf("%q read as %s, %v; want %s", text, got, err, want)
		}
	}
}

func TestBadTypesComeWithTheLikelyFix(t *testing.T) {
	for text, fix := range map[string]string{
		"VARCHAR(255)":            "use string",
		"integer":                 "use int",
		"array<datetime>":         "use timestamp",
		"int(11)":                 "use int",
		"strng":                   `"string"`,
		"":                        "BAD_TYPE",
		"decimal":                 "in quotes",
		"decimal(10":              "in quotes",
		"decimal(10)":             "in quotes",
		"decimal(77, 0)":          "1 to 76",
		"decimal(2, 3)":           "0 to 2",
		"array":                   "array<T>",
		"array<int":               "array<T>",
		"map<string":              "in quotes",
		"map<map<int, int>, int>": "plain type",
		"map<null, int>":          "plain type",
		"row<a int>":              "an object",
		"{}":                      "name = type",
		"{ a = decimal(1, 0) }":   "quotes of its own",
	} {
		_, err := parseType(text)
		if p, ok := errors.AsType[*diag.Error](err); !ok || p.Code != diag.BadType || p.Pos.Line != 7 || !strings.Contains(p.Hint, fix) {
			t.Errorf("%q gave %#v, want a fix with %q", text, p, fix)
		}
	}
}

func TestNestingStopsAtTheLimit(t *testing.T) {
	for opening, closing := range map[string]string{"array<": ">", "map<int,": ">", "{a=": "}"} {
		for levels, allowed := range map[int]bool{table.MaxNesting: true, table.MaxNesting + 1: false, 100_000: false} {
			if _, err := parseType(strings.Repeat(opening, levels) + "int" + strings.Repeat(closing, levels)); (err == nil) != allowed {
				t.Errorf("%d levels of %s: %v", levels, opening, err)
			}
		}
	}
}

func FuzzParseType(f *testing.F) {
	for _, seed := range []string{"int", "decimal(38, 18)", "map<date, array<float_vector>>", `map<string, {a = int, b { c = "decimal(3,1)" }}>`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		typ, err := parseType(text)
		if err != nil {
			if diag.From(err, nil).Code != diag.BadType {
				t.Fatalf("no code on %v", err)
			}
			return
		}
		b := table.NewColumnBuilder(typ)
		if b.AppendNull(); !table.IsNull(b.Finish(), 0) {
			t.Fatalf("%s cannot hold a null", typ)
		}
		// The name of a row type does not quote its fields.
		if again, err := parseType(typ.String()); !strings.Contains(text, "{") && (err != nil || !again.Equal(typ)) {
			t.Fatalf("%s read back as %s, %v", typ, again, err)
		}
	})
}

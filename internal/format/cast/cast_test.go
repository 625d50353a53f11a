package cast_test

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/culvert-sync/culvert/internal/format/cast"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func typeOf(t *testing.T, text string) table.Type {
	t.Helper()
	typ, err := schema.ParseType(&hocon.Value{Kind: hocon.String, Text: text})
	if err != nil {
		t.Fatal(err)
	}
	return typ
}

func cell(t *testing.T, typ table.Type, json string) arrow.Array {
	t.Helper()
	b := table.NewColumnBuilder(typ)
	if err := jsonl.AppendLiteral(b, []byte(json)); err != nil {
		t.Fatal(err)
	}
	return b.Finish()
}

// outcome returns the result as JSON, "never", or ! and the error.
func outcome(t *testing.T, from, to table.Type, json string) string {
	t.Helper()
	convert, err := cast.New(from, to)
	if err != nil {
		return "never"
	}
	into := table.NewColumnBuilder(to)
	empty := into.Size()
	if err := convert(into, cell(t, from, json), 0); err != nil {
		if formattest.Code(err) != "BAD_VALUE" || into.Len() != 0 || into.Size() != empty {
			t.Errorf("%s left %d bytes behind", formattest.Describe(err), into.Size()-empty)
		}
		return "!" + err.Error()
	}
	return string(jsonl.AppendValue(nil, to, into.Finish(), 0))
}

func TestValuesArriveExactlyOrAreRefused(t *testing.T) {
	for _, c := range [][4]string{
		{"bigint", "tinyint", "-128", "-128"},
		{"bigint", "tinyint", "128", "!128 does not fit tinyint"},
		{"bigint", "double", "9007199254740993", "!9007199254740993"},
		{"bigint", "double", "9223372036854775807", "!9223372036854775807"},
		{"int", "float", "16777217", "!16777217"},
		{"int", "decimal(5, 2)", "-999", "-999.00"},
		{"int", "decimal(5, 2)", "1000", "!1000"},
		{"int", "decimal(2, 2)", "0", "0.00"},
		{"int", "decimal(2, 2)", "1", "!1"},
		{"boolean", "decimal(50, 1)", "true", "1.0"},
		{"int", "boolean", "1", "true"},
		{"int", "boolean", "2", "!2"},
		{"decimal(5, 2)", "boolean", "1.00", "true"},
		{"decimal(5, 2)", "boolean", "0", "false"},
		{"decimal(5, 2)", "boolean", "10", "!10.00"},
		{"decimal(5, 2)", "decimal(4, 1)", "12.50", "12.5"},
		{"decimal(5, 2)", "decimal(4, 1)", "12.55", "!12.55"},
		{"decimal(5, 2)", "decimal(5, 3)", "-100", "!-100.00"},
		{"decimal(5, 2)", "decimal(60, 3)", "-100", "-100.000"},
		{"decimal(20, 0)", "bigint", "18446744073709551615", "!18446744073709551615"},
		{"decimal(30, 20)", "double", "0.1", "0.1"},
		{"decimal(30, 20)", "double", "0.10000000000000000001", "!0.10000000000000000001"},
		{"decimal(9, 2)", "float", "100", "100.0"},
		{"double", "decimal(5, 2)", "0.1", "0.10"},
		{"float", "decimal(5, 2)", "0.1", "0.10"},
		{"double", "decimal(5, 2)", "0.30000000000000004", "!0.30000000000000004"},
		{"double", "decimal(5, 2)", `"NaN"`, "!NaN"},
		{"double", "bigint", "1e18", "1000000000000000000"},
		{"double", "bigint", "9223372036854775808", "!9223372036854776000"},
		{"double", "int", `"-Infinity"`, "!-Infinity"},
		{"double", "float", "0.1", "0.1"},
		{"double", "float", "0.10000000149011612", "0.1"},
		{"double", "float", "0.123456789", "!0.123456789"},
		{"double", "float", "1e300", "!1.0E300"},
		{"double", "string", "12345678", `"12345678.0"`},
		{"decimal(12, 10)", "string", "1e-9", `"0.0000000010"`},
		{"timestamp", "string", `"2025-03-01T08:30:00.12"`, `"2025-03-01 08:30:00.12"`},
		{"timestamp_tz", "string", `"2025-03-01T08:30:00Z"`, `"2025-03-01 08:30:00+00:00"`},
		{"map<string, int>", "string", `{"a": 1}`, `"{\"a\":1}"`},
		{"bytes", "string", `"w6k="`, `"é"`},
		{"bytes", "string", `"/w=="`, `!"\xff"`},
		{"string", "int", `" 12 "`, "12"},
		{"string", "int", `""`, `!""`},
		{"string", "array<int>", `"[1, null]"`, "[1,null]"},
		{"string", "array<int>", `"[1,"`, `!"[1,"`},
		{"string", "timestamp", `"2025-03-01 08:30:00+02"`, `"2025-03-01T06:30:00"`},
		{"string", "timestamp_tz", `"2025-03-01 08:30:00"`, `"2025-03-01T08:30:00Z"`},
		{"string", "date", `"2025-03-01T00:00:00Z"`, `"2025-03-01"`},
		{"string", "date", `"2025-03-01T08:30:00Z"`, `!"2025-03-01T08:30:00Z"`},
		{"date", "timestamp_tz", `"1969-12-31"`, `"1969-12-31T00:00:00Z"`},
		{"date", "timestamp", `"-infinity"`, `"-infinity"`},
		{"timestamp", "date", `"infinity"`, `"infinity"`},
		{"timestamp", "date", `"1969-12-31 00:00:00"`, `"1969-12-31"`},
		{"timestamp", "date", `"1969-12-31 00:00:00.001"`, "!1969-12-31 00:00:00.001"},
		{"timestamp_tz", "timestamp", `"2025-03-01T08:30:00+02:00"`, `"2025-03-01T06:30:00"`},
		{"array<bigint>", "array<tinyint>", "[1, 300]", "!300"},
		{"map<int, array<int>>", "map<string, array<double>>", `{"1": [2, null]}`, `{"1":[2.0,null]}`},
		{"null", "array<int>", "null", "null"},
		{"int", "null", "1", "!1"},
		{"int", "date", "1", "never"},
		{"time", "timestamp", `"08:30:00"`, "never"},
		{"array<date>", "array<int>", "[]", "never"},
	} {
		got, want := outcome(t, typeOf(t, c[0]), typeOf(t, c[1]), c[2]), c[3]
		if got != want && (want[0] != '!' || !strings.HasPrefix(got, want)) {
			t.Errorf("%s %s as %s: got %s, want %s", c[0], c[2], c[1], got, want)
		}
	}
}

func TestRowsConvertByNameOrElseByPlace(t *testing.T) {
	row := func(kind table.Kind, a, b string) table.Type {
		return table.RowOf(table.Field{Name: a, Type: table.Of(kind)}, table.Field{Name: b, Type: table.Of(kind)})
	}
	for want, to := range map[string]table.Type{
		`{"b":2,"a":1}`:           row(table.Int, "b", "a"),
		`{"x":1,"y":2}`:           row(table.Int, "x", "y"),
		"!2 does not fit boolean": row(table.Boolean, "a", "b"),
	} {
		if got := outcome(t, row(table.BigInt, "a", "b"), to, "[1, 2]"); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestWhatArrivesConvertsBackToTheSameValue(t *testing.T) {
	b := tabletest.NewGenerator(1).Batch(tabletest.AllTypes(), 200)
	trips := 0
	for i, from := range b.Table.Columns {
		for _, to := range b.Table.Columns {
			there, err := cast.New(from.Type, to.Type)
			back, errBack := cast.New(to.Type, from.Type)
			// Text has many spellings of one value, and a float comes back from a double with more digits.
			if err != nil || errBack != nil || from.Type.Kind == table.String || from.Type.Kind == table.Double && to.Type.Kind == table.Float {
				continue
			}
			for row := range b.Rows {
				middle, end := table.NewColumnBuilder(to.Type), table.NewColumnBuilder(from.Type)
				if there(middle, b.Columns[i], row) != nil {
					continue
				}
				want := tabletest.Cell(b.Columns[i], row)
				if err := back(end, middle.Finish(), 0); err != nil {
					t.Fatalf("%s %s through %s: %v", from.Type, want, to.Type, err)
				}
				if got := tabletest.Cell(end.Finish(), 0); got != want && want != "-0" {
					t.Fatalf("%s %s through %s came back as %s", from.Type, want, to.Type, got)
				}
				trips++
			}
		}
	}
	if trips < 10000 {
		t.Errorf("only %d values arrived", trips)
	}
}

func TestCommonPairsDoNotAllocate(t *testing.T) {
	for _, c := range [][3]string{
		{"int", "bigint", "7"}, {"bigint", "decimal(20, 2)", "7"}, {"decimal(9, 2)", "decimal(20, 4)", "7.5"},
		{"decimal(9, 2)", "double", "7.5"}, {"double", "decimal(9, 2)", "7.5"}, {"double", "float", "0.1"},
		{"decimal(9, 2)", "string", "7.5"}, {"string", "bigint", `"7"`}, {"boolean", "tinyint", "true"},
		{"timestamp", "string", `"2025-03-01 08:30:00"`}, {"string", "timestamp", `"2025-03-01 08:30:00"`},
		{"timestamp", "timestamp_tz", `"2025-03-01 08:30:00"`},
	} {
		from, to := typeOf(t, c[0]), typeOf(t, c[1])
		convert, _ := cast.New(from, to)
		value, into := cell(t, from, c[2]), table.NewColumnBuilder(to)
		if n := testing.AllocsPerRun(10, func() {
			if into.Truncate(0); convert(into, value, 0) != nil {
				t.Errorf("%v was refused", c)
			}
		}); n > 0 {
			t.Errorf("%v allocates %v times", c, n)
		}
	}
}

package sql_test

import (
	"os"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/transform/sql/expr"
)

var caseTable = tableOf(`i = int, zero = int, no_int = int, tiny = tinyint, big = bigint, f = float, d = double
	price = "decimal(12, 2)", wide = "decimal(50, 8)", s = string, no_text = string, flag = boolean
	day = date, forever = date, clock = time, ts = timestamp, tz = timestamp_tz
	tags = "array<string>", vec = "array<float>", attrs = "map<string, string>", no_map = "map<string, string>"
	addr { city = string, s = string, geo { lat = double }, gone { lat = double } }`)

const caseRow = `7, 0, null, -128, 9007199254740993, 1.23, 2.5,
	10, "2924137191386439303744.39292216", "Joy Ding", null, true,
	"2024-02-29", "infinity", "23:30:00", "2024-01-31T13:34:45.235", "2024-01-31T13:34:45+02:00",
	["a", null, "b"], [3, 4], {"color": "red"}, null,
	{"city": "Oslo", "s": "inner", "geo": {"lat": 59.9}, "gone": null}`

type exampleCase struct{ expression, want string }

func readCases(files ...string) (cases []exampleCase) {
	for _, file := range files {
		for line := range strings.Lines(string(must(os.ReadFile("testdata/" + file)))) {
			if expression, want, ok := strings.Cut(strings.TrimSpace(line), " => "); ok {
				cases = append(cases, exampleCase{expression, want})
			}
		}
	}
	return cases
}

func TestExpressionsGiveTheirDocumentedResults(t *testing.T) {
	in := batchOf(caseTable, caseRow, caseRow, caseRow).Slice(1, 3) // so that the arrays have an offset
	for _, c := range readCases("operators.txt", "functions.txt") {
		var got string
		transform, err := plan("select "+c.expression+" from dual", caseTable)
		if err != nil {
			got = "refused: " + advised(err)
		} else if out := pass(transform, in); out.bad != nil {
			got = "fails: " + advised(out.bad[1].Err)
		} else {
			got = transform.Tables()[0].Columns[0].Type.String() + " " + out.rows()[1]
		}
		how, reason, _ := strings.Cut(c.want, ": ")
		if got != c.want && (!strings.HasPrefix(got, how+": ") || !strings.Contains(got, reason)) {
			t.Errorf("%s\n got %s\nwant %s", c.expression, got, c.want)
		}
	}
}

func TestEveryFunctionHasACaseAndIsInTheReference(t *testing.T) {
	cases, reference := must(os.ReadFile("testdata/functions.txt")), expr.Reference()
	for _, name := range expr.Functions() {
		if !regexp.MustCompile(`(?i)\b` + name + `\b`).Match(cases) {
			t.Errorf("%s has no case", name)
		}
		if !strings.Contains(reference, "`"+name+"(") && !strings.Contains(reference, "`"+name+"`") {
			t.Errorf("%s is not in the reference", name)
		}
	}
}

// survives runs a query, if it is accepted, and checks what holds for any query.
func survives(t *testing.T, query string, in *table.Batch) {
	defer func() {
		if caught := recover(); caught != nil {
			t.Fatalf("%s: %v", query, caught)
		}
	}()
	transform, err := plan(query, in.Table)
	if err != nil {
		return
	}
	for _, b := range pass(transform, in).batches {
		for i, c := range b.Table.Columns {
			if a := b.Columns[i]; a.Len() != b.Rows || a.DataType().Fingerprint() != c.Type.Arrow().Fingerprint() {
				t.Fatalf("%s: %d values of %s in %d rows of %s", query, a.Len(), a.DataType(), b.Rows, c.Type)
			}
			for row := 0; row < b.Rows && c.Type.Kind == table.String; row++ {
				if !utf8.ValidString(b.Columns[i].ValueStr(row)) {
					t.Fatalf("%s: row %d is not UTF-8", query, row)
				}
			}
		}
	}
}

func TestEveryFunctionSurvivesArgumentsOfEveryType(t *testing.T) {
	g := tabletest.NewGenerator(1)
	in := g.Batch(tabletest.AllTypes(), 6)
	operands := append(in.Table.Names(), "NULL", "NULL", "0", "-1", "2", "-9223372036854775808", "1e300", "''", "'DAY'", "'yyyy mm'", "1 / 0")
	operand := func() string { return operands[g.Rand.IntN(len(operands))] }
	for _, name := range expr.Functions() {
		// Arguments that are accepted are kept and added to, since few lists of random ones would be.
		prefixes := []string{""}
		for range 4 {
			var accepted []string
			for range 40 {
				args := prefixes[g.Rand.IntN(len(prefixes))] + operand()
				for _, rest := range []string{"", ", NULL", ", NULL, NULL", ", NULL, NULL, NULL"} {
					if query := "select " + name + "(" + args + rest + ") from dual"; isAccepted(query, in.Table) {
						survives(t, query, in)
						accepted = append(accepted, args+", ")
						break
					}
				}
			}
			if prefixes = accepted; accepted == nil {
				break
			}
		}
	}
	for _, x := range operands {
		for _, target := range strings.Fields("string boolean byte bigint float double decimal(5,2) bytes date time timestamp timestamp_tz") {
			survives(t, "select cast("+x+" as "+target+") from dual", in)
		}
		for _, y := range operands {
			for _, op := range []string{"*", "%", "<", "!=", "||", "like", "at time zone"} {
				survives(t, "select "+x+" "+op+" "+y+" from dual", in)
			}
		}
	}
}

func isAccepted(query string, in *table.Table) bool {
	_, err := plan(query, in)
	return err == nil
}

func FuzzQuery(f *testing.F) {
	for i, c := range readCases("operators.txt", "functions.txt") {
		if i%10 == 0 {
			f.Add("select " + c.expression + " from dual")
		}
	}
	f.Add("select *, i j from t lateral view outer explode(tags) as tag lateral view explode(split(tag, 'a')) as s where flag")
	in := batchOf(caseTable, caseRow, strings.Repeat("null, ", len(caseTable.Columns)-1)+"null")
	f.Fuzz(func(t *testing.T, query string) { survives(t, query, in) })
}

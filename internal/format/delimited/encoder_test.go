package delimited_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
	"github.com/culvert-sync/culvert/internal/testkit"
)

func encoder(t testing.TB, o options, shape *table.Table) *delimited.Encoder {
	t.Helper()
	e, err := delimited.NewEncoder(dialect(t, o), shape)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// rows makes a batch from one JSON array for each row.
func rows(t *testing.T, shape *table.Table, lines ...string) *table.Batch {
	t.Helper()
	b := table.NewBuilder(shape)
	if _, err := jsonl.NewDecoder(shape, scalar.Formats{}).Decode([]byte(strings.Join(lines, "\n")), true, b, len(lines)); err != nil {
		t.Fatal(err)
	}
	return b.Finish()
}

func write(t *testing.T, o options, b *table.Batch) string {
	t.Helper()
	e := encoder(t, o, b.Table)
	data, err := e.AppendBatch(e.AppendHeader(nil), b)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func TestValuesAreQuotedWhereNeeded(t *testing.T) {
	numbers := formattest.Table(table.DecimalOf(9, 2), of(table.Double), of(table.Timestamp))
	nested := formattest.Table(integer, table.ArrayOf(text), table.MapOf(text, integer))
	for _, c := range []struct {
		options
		shape     *table.Table
		row, want string
	}{
		{plainCSV, three, `["a b", "", null]`, `a b,"",`},
		{plainCSV, three, `["#a", "b ", "6\" nail"]`, `"#a","b ","6"" nail"`},
		{plainCSV, single, `[null]`, ``},
		{backslash, pair, `[1, "a\"\\"]`, `1,"a\"\\"`},
		{options{CSV: true, NullFormat: marker}, three, `["\\N", null, ""]`, `"\N",\N,""`},
		{options{CSV: true, NullFormat: new("0")}, pair, `[0, null]`, `"0",0`},
		{options{CSV: true, QuoteMode: delimited.QuoteAll}, pair, `[1, "a"]`, `1,"a"`},
		{options{CSV: true, QuoteMode: delimited.QuoteNone}, pair, `[1, "6\" nail "]`, `1,6" nail `},
		{plainCSV, numbers, `[12.5, 1e7, "2025-03-01T08:30"]`, `12.5,1.0E7,2025-03-01 08:30:00`},
		{options{FieldDelimiter: `\t`}, numbers, `[12.5, 1, null]`, "12.50\t1.0\t"},
		{options{CSV: true, FieldDelimiter: " "}, numbers, `[100, 1, "2025-03-01T08:30"]`, `100 1.0 "2025-03-01 08:30:00"`},
		{plainCSV, nested, `[7, ["a", "b"], {"x": 1, "y": 2}]`, "7,a\x02b,x\x031\x02y\x032"},
		{plainCSV, nested, `[7, ["a,", "\""], {}]`, "7,\"a,\x02\"\"\",\"\""},
	} {
		batch := rows(t, c.shape, c.row)
		if got := write(t, c.options, batch); got != c.want+"\n" {
			t.Errorf("%s: got %q, want %q", c.row, got, c.want)
		}
		expectRows(t, c.options, c.shape, c.want+"\n", tabletest.Rows(batch)...)
	}
}

func TestWhatCannotReadBackIsRefused(t *testing.T) {
	for _, c := range []struct {
		options
		typ         table.Type
		value, want string
	}{
		{options{FieldDelimiter: ","}, text, `"a,b"`, "another field_delimiter"},
		{options{}, text, `"a\rb"`, "a line break"},
		{options{RowDelimiter: ";"}, text, `"a;b"`, "another row_delimiter"},
		{options{FieldDelimiter: "||"}, text, `"a|"`, "runs together"},
		{options{FieldDelimiter: "-"}, integer, `-1`, "another field_delimiter"},
		{options{NullFormat: marker}, text, `"\\N"`, "set null_format"},
		{options{CSV: true, QuoteMode: delimited.QuoteNone}, text, `"\"a"`, "csv_string_quote_mode"},
		{plainCSV, table.ArrayOf(text), `["a\u0002b"]`, "json or parquet"},
		{plainCSV, table.MapOf(text, text), `{"a\u0003":"b"}`, "json or parquet"},
		{plainCSV, of(table.Bytes), `"/w=="`, "json or parquet"},
	} {
		batch := rows(t, formattest.Table(c.typ, integer), "[null,1]", "["+c.value+",2]")
		data, err := encoder(t, c.options, batch.Table).AppendBatch(nil, batch)
		got := formattest.Describe(err)
		if !strings.HasPrefix(got, `UNWRITABLE_VALUE: column "a"`) || !strings.Contains(got, c.want) || string(data) != write(t, c.options, batch.Slice(0, 1)) {
			t.Errorf("%s: got %q and %s, want %q in it", c.value, data, got, c.want)
		}
	}
	comma := &table.Table{Columns: []table.Column{{Name: "a,b", Type: text}}}
	if _, err := delimited.NewEncoder(dialect(t, options{FieldDelimiter: ",", Header: true}), comma); formattest.Code(err) != "UNWRITABLE_VALUE" {
		t.Errorf("a name with the delimiter: got %v", err)
	}
}

// checkRoundTrip writes rows one at a time. Each must be refused, or be counted
// as emptied, or read back the same.
func checkRoundTrip(t *testing.T, o options, batch *table.Batch) (exact int) {
	t.Helper()
	e := encoder(t, o, batch.Table)
	var data []byte
	var want []string
	for i := range batch.Rows {
		row, emptied := batch.Slice(i, i+1), e.Emptied()
		more, err := e.AppendBatch(data, row)
		if err != nil && formattest.Code(err) != "UNWRITABLE_VALUE" {
			t.Fatal(err)
		}
		if err == nil && e.Emptied() == emptied {
			data, want = more, append(want, tabletest.Rows(row)...)
		}
	}
	got, errs := formattest.Decode(decoder(t, o, batch.Table), batch.Table, string(data), 97)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Fatalf("%+v: %v\n%s", o, errs, diff)
	}
	return len(want)
}

// writable leaves out the dialects that are only for reading.
var writable = dialects[:len(dialects)-2]

func TestAllTypesRoundTrip(t *testing.T) {
	for seed, o := range writable {
		g := tabletest.NewGenerator(uint64(seed))
		g.Nanos, g.Plain = true, true
		if exact := checkRoundTrip(t, o, g.Batch(tabletest.AllTypes(), 60)); exact != 60 {
			t.Errorf("%+v: only %d of 60 plain rows were written", o, exact)
		}
		g.Plain = false
		for column := range tabletest.AllTypes().Columns {
			checkRoundTrip(t, o, g.Batch(tabletest.AllTypes().Select([]int{column}), 60))
		}
	}
}

func stringRows(values ...string) *table.Batch {
	b := table.NewBuilder(three)
	for row := range slices.Chunk(values, 3) {
		for i, v := range row {
			b.Columns[i].AppendString(v)
		}
		b.EndRow()
	}
	return b.Finish()
}

func TestAwkwardStringsRoundTrip(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	values := make([]string, 3*1000)
	for i := range values {
		for range r.IntN(4) {
			values[i] += syntax[r.IntN(len(syntax))]
		}
	}
	for _, o := range writable {
		if exact := checkRoundTrip(t, o, stringRows(values...)); o.CSV && o.QuoteMode != delimited.QuoteNone && exact != 1000 {
			t.Errorf("%+v: only %d of 1000 rows were written", o, exact)
		}
	}
}

func FuzzRoundTrip(f *testing.F) {
	f.Add("a|", "\"\\", "\r", "||", "\n", true)
	f.Add("a", "b~", "", "~|~", "~\n", false)
	f.Fuzz(func(t *testing.T, a, b, c, field, row string, csv bool) {
		o := options{CSV: csv, FieldDelimiter: field, RowDelimiter: row}
		if _, err := delimited.NewDialect(o); err != nil || !csv && strings.ContainsAny(field, `|+*?[(\{`) && field != "~|~" {
			return // a true expression is written as it stands
		}
		valid := func(s string) string { return strings.ToValidUTF8(s, "") }
		checkRoundTrip(t, o, stringRows(valid(a), valid(b), valid(c), valid(c), valid(a), valid(b)))
	})
}

func TestDuckDBReadsWhatIsWritten(t *testing.T) {
	shape := formattest.Table(integer, text)
	shape.Columns[1].Name = "note, long"
	for _, c := range []struct {
		options
		batch          *table.Batch
		settings, want string
	}{
		{
			options{CSV: true, Header: true, NullFormat: marker},
			rows(t, shape, `[1,"red, ripe"]`, `[2,"6\" nail"]`, `[3,"a\nb"]`, `[4,""]`, `[5,null]`, `[6,"\\N"]`),
			`, nullstr = '\N'`, `"red, ripe" "6\" nail" "a\nb" "" null "\\N"`,
		},
		{options{CSV: true, Header: true}, rows(t, shape.Select([]int{1}), `["a"]`, `[null]`, `[""]`, `[null]`), "", `"a" null "" null`},
	} {
		path := filepath.Join(t.TempDir(), "out.csv")
		if err := os.WriteFile(path, []byte(write(t, c.options, c.batch)), 0o600); err != nil {
			t.Fatal(err)
		}
		got := testkit.DuckDB(t, fmt.Sprintf(`SELECT coalesce(to_json("note, long")::VARCHAR, 'null')
			FROM read_csv('%s', header = true, allow_quoted_nulls = false%s)`, path, c.settings))
		if got = strings.ReplaceAll(got, "\n", " "); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func TestRowsDoNotAllocate(t *testing.T) {
	batch := formattest.Orders(5000)
	if n := formattest.AllocsPerRow(t, batch, encoder(t, plainCSV, batch.Table), decoder(t, plainCSV, batch.Table)); n > 0.05 {
		t.Errorf("%.2f allocations for each row", n)
	}
}

func BenchmarkCSV(b *testing.B) {
	for _, w := range formattest.Workloads() {
		formattest.Benchmark(b, w, encoder(b, plainCSV, w.Batch.Table), decoder(b, plainCSV, w.Batch.Table))
	}
}

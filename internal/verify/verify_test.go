package verify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/hocon"
	"github.com/culvert-sync/culvert/internal/job"
	"github.com/culvert-sync/culvert/internal/schema"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// memory is a source of fixed rows, and a sink that holds them.
type memory struct {
	batches   []*table.Batch
	bad       []connector.BadRow
	unbounded bool
	as        map[table.ID]table.ID
}

func (m *memory) Tables() (tables []*table.Table) {
	for _, b := range m.batches {
		tables = append(tables, b.Table)
	}
	return tables
}

func (m *memory) Traits() connector.SourceTraits {
	return connector.SourceTraits{Unbounded: m.unbounded}
}

func (m *memory) Enumerate(ctx context.Context, pool connector.Pool) error {
	return pool.Add(ctx, nil, connector.Split{ID: "all"})
}

func (m *memory) Open(context.Context, connector.ReaderEnv) (connector.Reader, error) { return m, nil }

func (m *memory) Read(_ context.Context, _ connector.Split, send connector.Send) error {
	chunk := connector.Chunk{Bad: m.bad}
	for _, b := range m.batches {
		chunk.Events = append(chunk.Events, b)
	}
	return send(chunk)
}

func (m *memory) Close() error { return nil }

type memorySink struct {
	connector.Sink
	held *memory
}

func (s memorySink) Reread(context.Context) (connector.Source, map[table.ID]table.ID, error) {
	as := map[table.ID]table.ID{}
	for _, t := range s.held.Tables() {
		as[t.ID] = t.ID
	}
	for from, to := range s.held.as {
		as[from] = to
	}
	return s.held, as, nil
}

func planOf(from *memory, sinks ...connector.Sink) *job.Plan {
	source := &job.Source{Vertex: job.Vertex{Role: job.SourceRole}, Impl: from, Out: &job.Stream{Tables: from.Tables()}}
	for i, impl := range sinks {
		sink := &job.Sink{Vertex: job.Vertex{Role: job.SinkRole, Index: i, Plugin: "Memory"}, Impl: impl, Tables: from.Tables()}
		source.Sinks, source.Out.Edges = append(source.Sinks, sink), append(source.Out.Edges, job.Edge{Sink: sink})
	}
	return &job.Plan{Sources: []*job.Source{source}, Sinks: source.Sinks}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if diff := gocmp.Diff(want, got); diff != "" {
		t.Fatalf("(-want +got)\n%.3000s", diff)
	}
}

// tableOf takes columns as "name type", with a star in front of those of the key.
func tableOf(t *testing.T, columns ...string) *table.Table {
	out := &table.Table{ID: table.ID{Name: "t"}}
	for _, c := range columns {
		c, isKey := strings.CutPrefix(c, "*")
		name, text, _ := strings.Cut(c, " ")
		typ, err := schema.ParseType(&hocon.Value{Kind: hocon.String, Text: text})
		must(t, err)
		if out.Columns = append(out.Columns, table.Column{Name: name, Type: typ}); isKey {
			out.PrimaryKey = &table.Key{Columns: append(cmp.Or(out.PrimaryKey, &table.Key{}).Columns, table.KeyColumn{Name: name})}
		}
	}
	return out
}

// rowsOf takes JSON arrays without their brackets. In front, < and > mark the halves of an update and ! a delete.
func rowsOf(t *testing.T, of *table.Table, rows ...string) *table.Batch {
	b, decoder := table.NewBuilder(of), jsonl.NewDecoder(of, scalar.Formats{})
	var kinds []table.RowKind
	for _, row := range rows {
		kinds = append(kinds, table.RowKind(strings.IndexByte("<>!", row[0])+1))
		must(t, decoder.DecodeDocument([]byte("["+strings.TrimLeft(row, "<>!")+"]"), b))
	}
	batch := b.Finish()
	batch.Kinds = kinds
	return batch
}

// compare sorts in so little memory that any test merges several runs.
func compare(t *testing.T, from, held *memory, limit int) *Report {
	t.Helper()
	c := &comparison{Options: Options{Limit: limit, Log: slog.Default()}, sortMemory: 500}
	report, err := c.run(t.Context(), planOf(from, memorySink{held: held}))
	must(t, err)
	return report
}

func of(batches ...*table.Batch) *memory { return &memory{batches: batches} }

func listed(r *Report) (lines []string) {
	for _, t := range r.Tables {
		for _, d := range t.Differences {
			lines = append(lines, fmt.Sprintf("%d %s %s", d.Rows, d.Kind, d.Key))
		}
	}
	return lines
}

func differ(t *testing.T, from, held *table.Batch, want ...string) {
	t.Helper()
	r := compare(t, of(from), of(held), 20)
	equal(t, listed(r), want)
	equal(t, r.Equal, want == nil)
}

func TestKeysAreListedInOrderAsMissingExtraOrChanged(t *testing.T) {
	keyed := tableOf(t, "note string", "*depot string", "*id int")
	differ(t, rowsOf(t, keyed, `"a", "n", 10`, `"b", "n", 9`, `"", "n", -1`, `"d", "N", 1`, `"e", "s", 1`),
		rowsOf(t, keyed, `"e", "s", 1`, `"e", "s", 1`, `null, "n", -1`, `"a", "n", 10`, `"x", "n", 11`, `"d", "N", 1`),
		`1 changed depot = "n", id = -1`, `1 missing depot = "n", id = 9`, `1 extra depot = "n", id = 11`, `1 extra depot = "s", id = 1`)
}

func TestAnyAlteredCellIsFound(t *testing.T) {
	g := tabletest.NewGenerator(1)
	b, other := g.Batch(tabletest.AllTypes(), 30), g.Batch(tabletest.AllTypes(), 30)
	differ(t, b, b)
	for c := range b.Columns {
		for row := range b.Rows {
			from, held := b.Slice(row, row+1), b.Slice(row, row+1)
			held.Columns[c] = other.Slice(row, row+1).Columns[c]
			same := slices.Equal(tabletest.Rows(from), tabletest.Rows(held))
			if compare(t, of(from), of(held), 0).Equal != same {
				t.Fatalf("%s against %s", tabletest.Cell(from.Columns[c], 0), tabletest.Cell(held.Columns[c], 0))
			}
		}
	}
	two := tableOf(t, "*id int", "a string", "b string")
	differ(t, rowsOf(t, two, `1, "ab", "c"`, `2, "x", "y"`), rowsOf(t, two, `1, "a", "bc"`, `2, "y", "x"`), "1 changed id = 1", "1 changed id = 2")
}

func TestTableWithoutAKeyIsAMultiset(t *testing.T) {
	bare := tableOf(t, "a int", "b int", "c string", "d int")
	long := strings.Repeat("é", 500)
	differ(t, rowsOf(t, bare, `1, null, "x", 1`, `1, null, "x", 1`, `1, null, "x", 1`, `2, 2, "`+long+`", 2`),
		rowsOf(t, bare, `2, 2, "`+long+`", 3`, `1, null, "x", 1`),
		`2 missing a = 1, b = null, c = "x"`, `1 missing a = 2, b = 2, c = "`+long[:98]+"…", `1 extra a = 2, b = 2, c = "`+long[:98]+"…")
}

func TestTargetThatAppendsMustHoldEveryVersion(t *testing.T) {
	differ(t, rowsOf(t, tableOf(t, "*id int", "v int"), "1, 1", "1, 2", "2, 1", "!2, 1", "3, 1"),
		rowsOf(t, tableOf(t, "id int", "v int"), "1, 2", "2, 1", "2, 1", "3, 2"), "1 missing id = 1", "1 changed id = 3")
}

func TestTargetThatUpsertsHoldsOneVersionOrTheLastState(t *testing.T) {
	keyed := tableOf(t, "*id int", "v int")
	from := rowsOf(t, keyed, "1, 1", "1, 2", "2, 1", "<2, 1", ">2, 2", "3, 1", "!3, 1", "4, 1", "!4, 1", "4, 2", "null, 1", "null, 2")
	differ(t, from, rowsOf(t, keyed, "1, 1", "2, 2", "4, 2", "null, 2", "null, 1"))
	differ(t, from, rowsOf(t, keyed, "1, 3", "2, 1", "3, 1", "4, 1", "null, 2"),
		"1 missing id = null", "1 changed id = 1", "1 changed id = 2", "1 extra id = 3", "1 changed id = 4")
}

func TestValuesAreComparedAsTheTargetHoldsThem(t *testing.T) {
	for _, c := range []struct{ from, held, native, value, same, other string }{
		{"int", "decimal(9, 2)", "", "7", "7.00", "7.01"},
		{"decimal(9, 3)", "decimal(9, 2)", "", "7.005", "", "7.01"},
		{"date", "int", "", `"1970-01-02"`, "", "1"},
		{"boolean", "bigint", "", "true", "1", "2"},
		{"double", "double", "", "-0.0", "0.0", "5e-324"},
		{"timestamp", "string", "text", `"2025-03-01T08:30:00"`, `"2025-03-01 08:30:00"`, `"2025-03-01 08:30:01"`},
		{"timestamp_tz", "timestamp_tz", "", `"2025-03-01T08:30:00+02:00"`, `"2025-03-01T06:30:00Z"`, `"2025-03-01T08:30:00Z"`},
		{"map<string, int>", "map<string, int>", "", `{"a": 1, "b": 2}`, `{"b": 2, "a": 1}`, `{"a": 2, "b": 1}`},
		{"string", "string", "jsonb", `"{\"b\":1e2,\"a\":0,\"a\":[\"\\u00e9\"]}"`, `"{\"a\": [\"é\"], \"b\": 100.0}"`, `"{\"a\": [\"é\"], \"b\": 10}"`},
		{"map<string, int>", "string", "JSON", `{"b": 1, "a": null}`, `"{\"a\": null, \"b\": 1}"`, `"{\"b\": 1}"`},
		{"string", "string", "character(4)", `"ab"`, `"ab  "`, `" ab "`},
		{"string", "string", "character varying(4)", `"ab"`, `"ab"`, `"ab  "`},
		{"string", "string", "uuid", `"A0EEBC999C0B4EF8BB6D6BB9BD380A11"`, `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"`, `"a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a12"`},
		{"double", "string", "numeric", "1.5", `"1.50"`, `"1.51"`},
		{"double", "string", "numeric", `"NaN"`, `"NaN"`, `"Infinity"`},
	} {
		t.Run(c.from+" in "+c.held+" "+c.native, func(t *testing.T) {
			from, held := rowsOf(t, tableOf(t, "*id int", "v "+c.from, "unwritten int"), "1, "+c.value+", 5"), tableOf(t, "v "+c.held, "*id bigint")
			if held.Columns[0].Native = c.native; c.native == "numeric" {
				held.Columns[0].Nominal = new(table.DecimalOf(38, 18))
			}
			if c.same != "" {
				differ(t, from, rowsOf(t, held, c.same+", 1"))
			}
			differ(t, from, rowsOf(t, held, c.other+", 1"), "1 changed id = 1")
			differ(t, from, rowsOf(t, held, "null, 1"), "1 changed id = 1")
		})
	}
}

func TestColumnsOfOneNativeTypeAreComparedRaw(t *testing.T) {
	both := tableOf(t, "*id int", "v string")
	both.Columns[1].Native = "json"
	differ(t, rowsOf(t, both, `1, "[1, 2]"`), rowsOf(t, both, `1, "[1,2]"`), "1 changed id = 1")
}

func TestOnlyTheRangesThatDifferAreReported(t *testing.T) {
	t.Setenv("TMPDIR", t.TempDir())
	keyed, random := tableOf(t, "*id int", "v int"), rand.New(rand.NewPCG(1, 0))
	var from, held []string
	for _, id := range random.Perm(20000) {
		from = append(from, fmt.Sprintf("%d, 0", id))
		if id < 15000 || id >= 15030 {
			held = append(held, fmt.Sprintf("%d, %d", id, 1-min(1, max(id-7, 7-id))))
		}
	}
	slices.Reverse(held)
	r := compare(t, of(rowsOf(t, keyed, from...)), of(rowsOf(t, keyed, held...)), 3)
	got := r.Tables[0]
	equal(t, listed(r), []string{"1 changed id = 7", "1 missing id = 15000", "1 missing id = 15001"})
	equal(t, []int64{got.SourceRows, got.TargetRows, got.Missing, got.Extra, got.Changed}, []int64{20000, 19970, 30, 0, 1})
	if first := got.Ranges[0]; got.DifferingRanges > 3 || first.From != "" || first.SourceRows > 2000 || first.SourceRows != first.TargetRows ||
		first.Before != fmt.Sprint("id = ", first.SourceRows) {
		t.Errorf("%d ranges: %+v", got.DifferingRanges, got.Ranges)
	}
	if left, _ := os.ReadDir(os.TempDir()); len(left) > 0 {
		t.Errorf("%v was left behind", left)
	}
}

func TestManyTablesAndSharedTargetsAreKeptApart(t *testing.T) {
	from, held := of(), &memory{as: map[table.ID]table.ID{{Name: "shard"}: {Name: "5"}}}
	named := func(name any, rows ...string) *table.Batch {
		keyed := tableOf(t, "*id int")
		keyed.ID.Name = fmt.Sprint(name)
		return rowsOf(t, keyed, rows...)
	}
	for i := range 2000 {
		from.batches, held.batches = append(from.batches, named(i, "1")), append(held.batches, named(i, "1"))
	}
	from.batches = append(from.batches, named("shard", "2", "3"))
	held.batches[5], held.batches[1999] = named(5, "1", "2"), named(1999)
	r := compare(t, from, held, 20)
	equal(t, listed(r), []string{"1 missing id = 3", "1 missing id = 1"})
	equal(t, []bool{r.Tables[4].Equal, r.Tables[5].Equal, r.Tables[1999].Equal}, []bool{true, false, false})
}

func TestUnreadableRowsAreDifferences(t *testing.T) {
	b := rowsOf(t, tableOf(t, "*id int"), "1")
	bad := connector.BadRow{Table: b.Table, Where: "a.csv:2", Column: "id", Err: diag.BadValue.Errorf("no number")}
	r := compare(t, &memory{batches: []*table.Batch{b}, bad: []connector.BadRow{bad, bad}}, of(b), 1)
	equal(t, r.Unreadable, []Unreadable{{"source", "t", "a.csv:2", "id", "BAD_VALUE", "no number"}})
	if r.Equal || r.UnreadableRows != 2 {
		t.Errorf("%+v", r)
	}
}

func TestWhatCannotBeVerifiedIsNamed(t *testing.T) {
	rows, opts := of(rowsOf(t, tableOf(t, "id int"), "1")), Options{Log: slog.Default()}
	opaque := struct{ connector.Sink }{}
	plan := planOf(rows, opaque, memorySink{held: rows}, memorySink{held: of()})
	plan.Sinks[2].DeadLetter = true
	r, err := Run(t.Context(), plan, opts)
	must(t, err)
	if !r.Equal || len(r.Tables) != 1 || len(r.Skipped) != 1 || r.Skipped[0].Sink != "Sink[0]-Memory" {
		t.Errorf("%+v", r)
	}
	for _, plan := range []*job.Plan{planOf(rows, opaque), planOf(&memory{unbounded: true}, memorySink{held: rows})} {
		_, err := Run(t.Context(), plan, opts)
		if problem, ok := errors.AsType[*diag.Error](err); !ok || problem.Code != diag.CannotVerify {
			t.Errorf("got %v", err)
		}
	}
}

func TestKeysSortAsTheirValuesDo(t *testing.T) {
	for typ, ascending := range map[string][]string{
		"string":         {"null", `""`, `"a"`, `"a\u0000"`, `"a\u0001"`, `"b"`},
		"double":         {`"-Infinity"`, "-2", "-1", "0", "1e-300", `"Infinity"`, `"NaN"`},
		"decimal(60, 2)": {"-1e50", "-0.01", "0", "1e20", "1e50"},
		"timestamp":      {`"-infinity"`, `"1969-12-31 23:59:59.5"`, `"1970-01-01 00:00:00"`, `"infinity"`},
		"array<int>":     {"[]", "[null]", "[-1]", "[-1, 0]", "[0]"},
	} {
		b := rowsOf(t, tableOf(t, "v "+typ), ascending...)
		for i := 1; i < b.Rows; i++ {
			if bytes.Compare(appendCell(nil, b.Columns[0], i-1), appendCell(nil, b.Columns[0], i)) >= 0 {
				t.Errorf("%s does not sort before %s", ascending[i-1], ascending[i])
			}
		}
	}
}

func FuzzCanonicalJSON(f *testing.F) {
	f.Add(`{"a": [1.50e+1, -0, null], "b": {"": "\ud800"}}`)
	f.Fuzz(func(t *testing.T, text string) {
		if plain := appendCanonicalJSON(nil, text); plain[0] != '!' && !bytes.Equal(plain, appendCanonicalJSON(nil, " "+text+"\n")) {
			t.Errorf("blanks around %q matter", text)
		}
	})
}

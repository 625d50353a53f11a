package excel

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/xuri/excelize/v2"

	"github.com/culvert-sync/culvert/internal/compress"
	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// write leaves out the batches that are refused.
func write(t *testing.T, o Options, batches ...*table.Batch) (file string, refusals error) {
	var out strings.Builder
	e, err := NewEncoder(batches[0].Table, o)
	must(t, err)
	w, err := e.NewWriter(&out, new(compress.Packer))
	must(t, err)
	for _, b := range batches {
		refusals = errors.Join(refusals, w.Write(b))
	}
	must(t, w.Close())
	return out.String(), refusals
}

func readBack(t *testing.T, file string, of *table.Table, o Options) *table.Batch {
	var places []int
	for i := range of.Columns {
		places = append(places, i)
	}
	d, into := NewDecoder(of, places, o.Options), table.NewBuilder(of)
	must(t, walk(file, "", func(rows *Rows) {
		if rows.Number > 1 {
			if bad := d.Append(into, rows.Cells); bad != nil {
				t.Fatal(bad)
			}
		}
	}))
	return into.Finish()
}

func batchOf(t *testing.T, typ table.Type, texts ...string) *table.Batch {
	b := table.NewBuilder(formattest.Table(typ))
	for _, text := range texts {
		must(t, scalar.NewParser(typ, scalar.Formats{})(b.Columns[0], []byte(text)))
		b.EndRow()
	}
	return b.Finish()
}

func independent(t *testing.T, file string) *excelize.File {
	f, err := excelize.OpenReader(strings.NewReader(file))
	must(t, err)
	return f
}

func TestAllValuesReadBackAcrossSheets(t *testing.T) {
	g := tabletest.NewGenerator(1)
	g.Nanos = true
	millis, random := table.NewBuilder(formattest.Table(table.Of(table.Timestamp), table.Of(table.Time))), rand.New(rand.NewPCG(1, 0))
	for range 5000 {
		millis.Columns[0].AppendDateTime(table.DateTime{Seconds: random.Int64N(253402300800>>random.IntN(8)) - 2.3e9, Nanos: random.Int32N(1000) * 1e6})
		millis.Columns[1].AppendInt64(random.Int64N(86400e3) * 1e6)
		millis.EndRow()
	}
	var patterned Options
	patterned.Formats.Date, _ = scalar.CompilePattern("dd/MM/yyyy")
	patterned.Formats.DateTime, _ = scalar.CompilePattern("dd/MM/yyyy HH:mm")
	patterned.Formats.Time, _ = scalar.CompilePattern("hh.mm a")
	joined := Options{MaxRows: 70}
	joined.Delimiter = ","
	for _, b := range []*table.Batch{g.Batch(tabletest.AllTypes(), 400), g.Batch(formattest.Table(table.Of(table.String)), 200), millis.Finish()} {
		for _, o := range []Options{joined, patterned} {
			file, err := write(t, o, b.Slice(0, 69), b.Slice(69, b.Rows))
			must(t, err)
			if diff := cmp.Diff(tabletest.Rows(b), tabletest.Rows(readBack(t, file, b.Table, o))); diff != "" {
				t.Fatalf("%.2000s", diff)
			}
		}
	}
}

func TestAnotherReaderSeesEveryDigitAndNoFormula(t *testing.T) {
	for _, c := range []struct {
		typ            table.Type
		numbers, texts []string
	}{
		{table.Of(table.String), nil, []string{"=1+1", "@SUM(A1)", "-2", "007", " a\r\n\tb ", "\x00\x1b\uffff", "_x0041_", "_x0041\x01", "</t>&amp;"}},
		{table.Of(table.BigInt), []string{"-999999999999999"}, []string{"9007199254740993", "-9223372036854775808"}},
		{table.DecimalOf(30, 2), []string{"12.50"}, []string{"1234567890123456789012345678.90"}},
		{table.Of(table.Double), []string{"0.1"}, []string{"NaN", "-Infinity", "5.0E-324"}},
		{table.Of(table.Date), []string{"1900-03-01", "2024-02-29"}, []string{"1900-02-28", "0001-01-01", "infinity"}},
		{table.Of(table.Time), []string{"08:30:00"}, []string{"08:30:00.000001", "838:59:59"}},
		{table.Of(table.Timestamp), []string{"2025-03-01 08:30:00"}, []string{"2025-03-01 08:30:00.123456"}},
		{table.Of(table.TimestampTZ), nil, []string{"2025-03-01T08:30:00+02:00"}},
	} {
		values := slices.Concat(c.numbers, c.texts)
		b := batchOf(t, c.typ, values...)
		file, err := write(t, Options{}, b)
		must(t, err)
		if diff := cmp.Diff(tabletest.Rows(b), tabletest.Rows(readBack(t, file, b.Table, Options{}))); diff != "" {
			t.Error(diff)
		}
		f := independent(t, file)
		for i, want := range values {
			at, _ := excelize.CoordinatesToCellName(1, i+2)
			shown, _ := f.GetCellValue("Sheet1", at)
			formula, _ := f.GetCellFormula("Sheet1", at)
			if stored, _ := f.GetCellType("Sheet1", at); shown != want || formula != "" || (stored == excelize.CellTypeInlineString) != (i >= len(c.numbers)) {
				t.Errorf("%q shows as %q, of the type %d, with the formula %q", want, shown, stored, formula)
			}
		}
	}
}

func TestAFullSheetIsContinuedUnderItsHeader(t *testing.T) {
	const name = "A name of thirty-one characters"
	text := table.Of(table.String)
	file, err := write(t, Options{Sheet: name, MaxRows: 3}, batchOf(t, text, "1"), batchOf(t, text, "x", "x", strings.Repeat("😀", MaxText/2+1)), batchOf(t, text, "2", "3", "4"))
	if bad, ok := errors.AsType[*format.RecordError](err); !ok || bad.Column != "a" {
		t.Errorf("a text over the limit gave %v", err)
	}
	f, got := independent(t, file), map[string][][]string{}
	for _, sheet := range f.GetSheetList() {
		got[sheet], _ = f.GetRows(sheet)
	}
	if diff := cmp.Diff(map[string][][]string{name: {{"a"}, {"1"}, {"2"}}, name[:27] + " (2)": {{"a"}, {"3"}, {"4"}}}, got); diff != "" {
		t.Error(diff)
	}
}

func TestASheetThatWasAddedByHandContinuesNothing(t *testing.T) {
	file, err := write(t, Options{Sheet: "Data", MaxRows: 2}, batchOf(t, table.Of(table.String), "1", "2"))
	must(t, err)
	f := independent(t, file)
	must(t, f.SetSheetName("Data (2)", "Notes"))
	edited, err := f.WriteToBuffer()
	must(t, err)
	for text, want := range map[string]int{file: 2, edited.String(): 1} {
		book, err := Open(strings.NewReader(text), int64(len(text)), 0)
		must(t, err)
		if book.Continued != want {
			t.Errorf("%d sheets count as one table, want %d", book.Continued, want)
		}
		must(t, book.Close())
	}
}

func TestRowsCostNoAllocation(t *testing.T) {
	b := formattest.Orders(10_000)
	if allocs := testing.AllocsPerRun(1, func() {
		file, _ := write(t, Options{}, b)
		readBack(t, file, b.Table, Options{})
	}); allocs > float64(b.Rows)/5 {
		t.Errorf("%v allocations", allocs)
	}
}

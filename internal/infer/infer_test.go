package infer

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/xuri/excelize/v2"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

func inferText(t *testing.T, text string, o Options) (*Result, error) {
	o.Named = func(string) (string, string) { return "", "" }
	return Infer(t.Context(), func(visit func(connector.Content) error) error {
		return visit(connector.Content{ReaderAt: strings.NewReader(text), Size: int64(len(text)), Name: "in"})
	}, o)
}

func expectTypes(t *testing.T, text string, o Options, want string) {
	t.Helper()
	found, err := inferText(t, text, o)
	if err != nil {
		t.Errorf("%.60q: %v", text, err)
	} else if got := table.RowOf(found.Fields...).String(); got != want {
		t.Errorf("%.60q gave %s, want %s", text, got, want)
	}
}

func TestAColumnGetsATypeThatChangesNoValue(t *testing.T) {
	for values, want := range map[string]string{
		"1|-2|| 3 ": "bigint", "9223372036854775807": "bigint", "9223372036854775808": "string", "1|007": "string", "+4930123": "string", "20250301": "bigint",
		"1|.25|0.5": "decimal(15, 2)", "0.1234567890123456789": "decimal(38, 19)", "00.5": "string", "0." + strings.Repeat("1", 40): "string",
		"1e-5|0.30000000000000004": "double", "1e300|9007199254740993": "string", "1.5|NaN": "double", "1e999": "string", "NaN": "string",
		"1234|12E3": "string", "1E5|12.5e3|12e+3": "double",
		"1,5|2": "decimal(15, 1)", "555 123 456|555 123 457": "string", "1.2.3": "string", "1|NA": "string",
		"TRUE": "boolean", "yes|No": "boolean", "NO|NO": "string", "F": "string", "0|1": "bigint", "y|f": "string",
		"2025-03-01": "date", "2025-02-30": "string", "2025-03-01|20250302": "string", "31/01/2025|03/04/2025": "date", "31/01/2025|01/31/2025": "string",
		"2025-03-01|2025-03-01 00:00:00": "timestamp", "2025-03-01T10:00:00Z": "timestamp_tz", "2025-03-01T10:00:00Z|2025-03-01 10:00:00": "string",
		"2025-03-01 10:00:00.1234567": "string", "08:30:00": "time", "3:45": "string", "30:00:00": "string", "|": "string",
	} {
		text := "k\tv\nx\t" + strings.ReplaceAll(values, "|", "\nx\t") + "\n"
		expectTypes(t, text, Options{}, "{k = string, v = "+want+"}")
	}
}

func TestAColumnThatIsEmptyInOneWorkbookKeepsItsType(t *testing.T) {
	found, err := Infer(t.Context(), func(visit func(connector.Content) error) error {
		for _, filled := range []bool{false, true} {
			f := excelize.NewFile()
			err := errors.Join(f.SetSheetRow("Sheet1", "A1", &[]string{"a", "b", "c"}), f.SetCellInt("Sheet1", "A2", 1), f.SetCellInt("Sheet1", "C2", 3))
			if filled {
				err = errors.Join(err, f.SetCellInt("Sheet1", "B2", 2))
			}
			var file bytes.Buffer
			if err = errors.Join(err, f.Write(&file)); err == nil {
				err = visit(connector.Content{ReaderAt: bytes.NewReader(file.Bytes()), Size: int64(file.Len()), Name: "in.xlsx"})
			}
			if err != nil {
				return err
			}
		}
		return nil
	}, Options{Named: func(string) (string, string) { return "excel", "" }})
	if err != nil {
		t.Fatal(err)
	}
	if got := table.RowOf(found.Fields...).String(); got != "{a = bigint, b = bigint, c = bigint}" {
		t.Errorf("got %s", got)
	}
}

func TestEveryBlockOfALargeFileCounts(t *testing.T) {
	const rows = 100_000
	for _, at := range []int{0, rows / 3, rows} {
		around := func(usual, odd string) string {
			return strings.Repeat(usual, at) + odd + strings.Repeat(usual, rows-at)
		}
		expectTypes(t, "a,b,c\n"+around("1,\"x\ny\",03/04/2025\n", "1.25,z,01/31/2025\n"), Options{}, "{a = decimal(15, 2), b = string, c = date}")
		expectTypes(t, "["+around(`{"a":1},`, `{"a":2,"b":[true]},`)+"{}]", Options{}, "{a = bigint, b = array<boolean>}")
		_, err := inferText(t, "a,b\n"+around("1,2\n", "1,2,3\n"), Options{})
		if want := fmt.Sprintf("in:%d: the row has 3 fields", at+2); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestJSONThatNoTypeDescribesStaysText(t *testing.T) {
	var keys strings.Builder
	for i := range maxMembers + 1 {
		fmt.Fprintf(&keys, `{"m":{"k%d":1}}`+"\n", i)
	}
	expectTypes(t, keys.String(), Options{}, "{m = string}")
	expectTypes(t, `{"a":1,"b":{},"c":[],"d":"12","e":"2025-03-01"}`+"\n"+`{"a":"x","e":""}`, Options{}, "{a = string, b = string, c = array<string>, d = string, e = string}")
	expectTypes(t, `{"a":{"b":1}}`, Options{Flat: true}, "{a = string}")
}

func TestWhatIsInDoubtIsRefused(t *testing.T) {
	for text, flag := range map[string]string{"a,b\n1,\"2,3\"\n": "--decimal-mark", "a,b\n1,2,3\n4,5,6\n": "--skip", "<a><r><b><c/></b></r><r><b/></r></a>": "--row-tag"} {
		if _, err := inferText(t, text, Options{}); err == nil || !strings.Contains(diag.From(err, diag.Internal).Hint, flag) {
			t.Errorf("%q gave %v, want a fix with %s", text, err, flag)
		}
	}
	if found, err := inferText(t, "a,,c\nx,y,z\nu,v,w\n", Options{}); err == nil && found.Fields[0].Name != "a" {
		t.Errorf("a header that lacks a name was taken for a title: %v", found.Fields)
	}
	expectTypes(t, "a,,c\nx,y,z\n", Options{Skip: new(0)}, "{a = string, column_2 = string, c = string}")
	expectTypes(t, "price\n1,5\n2,25\n", Options{}, "{price = decimal(15, 2)}")
}

func TestWhatMaySurpriseGetsANote(t *testing.T) {
	for text, want := range map[string]string{
		"a,b\nx,(5)\ny,6\n": "negative",
		`{"n":1,"data":[` + strings.Repeat(`{"a":1},`, 50_000) + `{}]}`: "one object",
	} {
		if found, err := inferText(t, text, Options{}); err != nil || len(found.Notes) != 1 || !strings.Contains(found.Notes[0].Message(), want) {
			t.Errorf("%.40q gave %v, %v; want a note with %q", text, found, err, want)
		}
	}
}

// Whatever type a column of csv gets, its decoder reads every value as that.
func FuzzInferredTypesFit(f *testing.F) {
	for _, seed := range []string{"a,b\n1,2025-03-01\n", "a;b\n1.234,5;31.01.2025 10:00\n(5);\n", "a\tb\n1e3\tyes\n-.5\tno\n", `{"a":[{"b":1}]}`, "<a><r b='1'/></a>"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		found, err := inferText(t, text, Options{Header: new(false), Skip: new(0)})
		if err != nil && diag.From(err, diag.Internal).Code == diag.Internal {
			t.Fatal(err)
		}
		if err != nil || found.Format != CSV || found.Skip > 0 || found.Encoding != "" || strings.HasPrefix(text, "\ufeff") {
			return
		}
		columns := &table.Table{}
		for _, field := range found.Fields {
			columns.Columns = append(columns.Columns, table.Column{Name: field.Name, Type: field.Type})
		}
		found.Spelling.Lenient = true
		dialect, _ := delimited.NewDialect(delimited.Options{CSV: true, FieldDelimiter: found.Delimiter, Formats: scalar.Formats{Spelling: found.Spelling}})
		decoder, _ := delimited.NewDecoder(dialect, columns, nil)
		if _, err := decoder.Decode([]byte(text), true, table.NewBuilder(columns), len(text)+1); err != nil && diag.From(err, diag.Internal).Code == diag.BadValue {
			t.Fatalf("%s: %v", columns.RowType(), err)
		}
	})
}

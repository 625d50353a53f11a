package jsonl_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

var (
	of      = table.Of
	text    = of(table.String)
	integer = of(table.Int)
	point   = table.RowOf(table.Field{Name: "x", Type: integer}, table.Field{Name: "y", Type: text})
	pair    = formattest.Table(integer, text)
)

func decode(t *table.Table, data string, block int) ([]string, []error) {
	return formattest.Decode(jsonl.NewDecoder(t, scalar.Formats{}), t, data, block)
}

func TestLinesBecomeRows(t *testing.T) {
	for name, c := range map[string]struct {
		data string
		want []string
	}{
		"any key order":   {`{"a":1,"b":"x"}` + "\n" + `{"b":"y","a":2}` + "\n" + `{ "a" : 3 , "b" : "z" }`, []string{`1 | "x"`, `2 | "y"`, `3 | "z"`}},
		"missing keys":    {"{}\n{\"A\":1,\"b\":null}\n", []string{"NULL | NULL", "NULL | NULL"}},
		"unknown keys":    {`{"z":{"a":[1,"}",{"b":NaN}]},"a":1,"ab":2}`, []string{"1 | NULL"}},
		"escaped key":     {`{"\u0061":1}` + "\n" + `{"a":2}`, []string{"1 | NULL", "2 | NULL"}},
		"last key wins":   {`{"a":1,"b":"x","a":null,"b":"y"}` + "\n" + `{"a":1,"a":2}`, []string{`NULL | "y"`, "2 | NULL"}},
		"as people save":  {"\ufeff{\"a\":1}\r\n\r\n  \n\t{\"a\":2} \r\n\n", []string{"1 | NULL", "2 | NULL"}},
		"by position":     {"[1,\"x\"]\n[2]\n[3,{\"k\": 1}]", []string{`1 | "x"`, "2 | NULL", `3 | "{\"k\":1}"`}},
		"bad rows vanish": {"{\"b\":\"x\",\"a\":1.5}\n{\"a\":\n{\"a\":2}\n", []string{"!BAD_VALUE", "!BAD_RECORD", "2 | NULL"}},
	} {
		for _, block := range []int{1, 5, 1 << 20} {
			if got, _ := decode(pair, c.data, block); !slices.Equal(got, c.want) {
				t.Errorf("%s, blocks of %d: got %q, want %q", name, block, got, c.want)
			}
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	nested := formattest.Table(table.ArrayOf(point))
	for _, c := range []struct {
		table      *table.Table
		data, want string
	}{
		{pair, "{\n  \"a\": 1\n}\n", "pretty-printed"},
		{pair, "[\n  {\"a\": 1}\n]\n", "jq -c '.[]'"},
		{pair, "[{\"a\":1},\n{\"a\":2}]\n", "jq -c '.[]'"},
		{formattest.Table(text, text), `[{"a":"x"},{"a":"y"}]`, "array of objects"},
		{formattest.Table(text, text), `[{"a":"x"},null]`, "array of objects"},
		{formattest.Table(point), `[{"a":{}},{"a":{}}]`, "array of objects"},
		{pair, `[]`, "array of objects"},
		{pair, `[1,"x",3]`, "more items"},
		{pair, `{"a":1}{"a":2}`, "second JSON document"},
		{pair, "{\"a\":1}\r{\"a\":2}\r", "second JSON document"},
		{pair, `{"a":1},`, "a comma follows"},
		{pair, `{"a":1} x`, `character 9: expected nothing more, found "x"`},
		{pair, `{"z":[1,],"a":1}`, "expected a value"},
		{pair, `{"z":"\q"}`, "an escape"},
		{pair, `{'a':1}`, "double quotes"},
		{pair, `{"a":01}`, "BAD_RECORD"},
		{pair, `null`, "not a JSON object"},
		{pair, "a,b\n", "file_format_type"},
		{pair, "{\"b\":\"caf\xe9\"}", "BAD_ENCODING"},
		{pair, "{\"caf\xe9\":1}", "BAD_ENCODING"},
		{pair, "{\x00\"\x00a\x00", "UTF-16"},
		{pair, `{"b":"\ud83d"}`, "surrogate"},
		{pair, `{"z":` + strings.Repeat("[", 1e5), "RECORD_TOO_LARGE"},
		{nested, `{"a":[{"x":"one"}]}`, `column "a.x": "one" is not a number`},
		{nested, `{"a":5}`, "cannot be read as array<"},
	} {
		_, errs := decode(c.table, c.data, 1<<20)
		if len(errs) == 0 || !strings.Contains(formattest.Describe(errs[0]), c.want) {
			t.Errorf("%.40q: got %v, want %q in the first", c.data, errs, c.want)
		}
	}
}

func TestAnEndlessLineIsRefused(t *testing.T) {
	line := bytes.Repeat([]byte("[1,2,34,"), format.MaxRecord/8+1)
	_, err := jsonl.NewDecoder(pair, scalar.Formats{}).Decode(line, false, table.NewBuilder(pair), 1)
	if bad, _ := errors.AsType[*format.RecordError](err); bad == nil || bad.Length != 0 || !strings.Contains(formattest.Describe(err), "one array") {
		t.Errorf("got %s", formattest.Describe(err))
	}
}

func TestADocumentMaySpanLines(t *testing.T) {
	b := table.NewBuilder(pair)
	err := jsonl.NewDecoder(pair, scalar.Formats{}).DecodeDocument([]byte("{\n  \"a\": 1,\n  \"b\": \"x\"\n}\n"), b)
	if got := tabletest.Rows(b.Finish()); err != nil || !slices.Equal(got, []string{`1 | "x"`}) {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestEverChangingKeysAreIgnored(t *testing.T) {
	var data strings.Builder
	var want []string
	for i := range 5000 {
		fmt.Fprintf(&data, "{\"k%d\":0,\"a\":%d}\n", i, i)
		want = append(want, fmt.Sprint(i, " | NULL"))
	}
	if got, _ := decode(pair, data.String(), 256); !slices.Equal(got, want) {
		t.Error("the rows differ")
	}
}

func TestLiteralsAreConverted(t *testing.T) {
	for _, c := range []struct {
		typ        table.Type
		json, want string // want is JSON too, or "" for an error
	}{
		{integer, `"12"`, `12`},
		{integer, ` 3.0 `, `3`},
		{integer, `3.5`, ``},
		{integer, `true`, ``},
		{integer, `[1]`, ``},
		{integer, `1 2`, ``},
		{integer, ``, ``},
		{of(table.Boolean), `"TRUE"`, `true`},
		{of(table.Double), `1e7`, `1.0E7`},
		{of(table.Double), `-Infinity`, `"-Infinity"`},
		{of(table.Float), `"NaN"`, `"NaN"`},
		{table.DecimalOf(38, 18), `12345678901234567890.5`, `12345678901234567890.500000000000000000`},
		{text, `1.50`, `"1.50"`},
		{text, `{ "k" : [1, "a b"] }`, `"{\"k\":[1,\"a b\"]}"`},
		{text, "\"\\u00e9\\ud83d\\ude00\\/\x01\t\"", `"é😀/\u0001\t"`},
		{of(table.Bytes), `"YQ"`, `"YQ=="`},
		{of(table.Bytes), `"a b"`, ``},
		{of(table.Bytes), `1234`, ``},
		{of(table.Date), `20250301`, `"2025-03-01"`},
		{of(table.Time), `"08:30"`, `"08:30:00"`},
		{of(table.Timestamp), `"2025/3/1 08:30:00.120"`, `"2025-03-01T08:30:00.12"`},
		{table.ArrayOf(integer), `[1,null,"3"]`, `[1,null,3]`},
		{table.ArrayOf(integer), `[1,"x"]`, ``},
		{table.ArrayOf(integer), `"[1]"`, ``},
		{table.MapOf(integer, text), `{"1":"a","2":"b","01":"c"}`, `{"2":"b","1":"c"}`},
		{table.MapOf(text, text), `[]`, ``},
		{point, `[1,"a"]`, `{"x":1,"y":"a"}`},
		{point, `{"y":"a","y":"b"}`, `{"x":null,"y":"b"}`},
		{point, `null`, `null`},
		{point, `7`, ``},
	} {
		b := table.NewColumnBuilder(c.typ)
		err := jsonl.AppendLiteral(b, []byte(c.json))
		if c.want == "" {
			if formattest.Code(err) == "" || b.Size() != table.NewColumnBuilder(c.typ).Size() {
				t.Errorf("%s %s: got error %v, and %d bytes kept", c.typ, c.json, err, b.Size())
			}
		} else if err != nil {
			t.Errorf("%s %s: %v", c.typ, c.json, err)
		} else if got := string(jsonl.AppendValue(nil, c.typ, b.Finish(), 0)); got != c.want {
			t.Errorf("%s %s: got %s, want %s", c.typ, c.json, got, c.want)
		}
	}
}

func TestAllTypesRoundTripAtAnyBlockSize(t *testing.T) {
	for seed := range uint64(10) {
		g := tabletest.NewGenerator(seed)
		g.Nanos = true
		batch := g.Batch(tabletest.AllTypes(), 100).Slice(7, 90)
		data, _ := jsonl.NewEncoder(batch.Table, []string{"", "\r\n"}[seed%2]).AppendBatch(nil, batch)
		for line := range bytes.Lines(data) {
			if !json.Valid(line) {
				t.Fatalf("not JSON: %s", line)
			}
		}
		got, errs := decode(batch.Table, string(data), 1+g.Rand.IntN(3000))
		if diff := cmp.Diff(tabletest.Rows(batch), got); diff != "" {
			t.Fatalf("seed %d: %v\n%s", seed, errs, diff)
		}
	}
}

func TestNonNumbersStayValidJSON(t *testing.T) {
	b := table.NewBuilder(formattest.Table(of(table.Double)))
	for _, v := range []float64{math.NaN(), math.Inf(1), math.Inf(-1)} {
		b.Columns[0].AppendFloat64(v)
		b.EndRow()
	}
	batch := b.Finish()
	data, _ := jsonl.NewEncoder(batch.Table, "").AppendBatch(nil, batch)
	got, _ := decode(batch.Table, string(data), 100)
	if string(data) != "{\"a\":\"NaN\"}\n{\"a\":\"Infinity\"}\n{\"a\":\"-Infinity\"}\n" || !slices.Equal(got, tabletest.Rows(batch)) {
		t.Errorf("wrote %s, read %q", data, got)
	}
}

func TestRowsDoNotAllocate(t *testing.T) {
	batch := formattest.Orders(5000)
	if n := formattest.AllocsPerRow(t, batch, jsonl.NewEncoder(batch.Table, ""), jsonl.NewDecoder(batch.Table, scalar.Formats{})); n > 0.05 {
		t.Errorf("%.2f allocations for each row", n)
	}
}

func TestStringsAreUnescapedWhereverTheirEscapesFall(t *testing.T) {
	pieces := []string{`"`, "a", "bc", "é", "¢", "\u0722", "a run of plain text", `\`, "\n", "\x01"}
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var want string
		for kinds, n := 1+random.IntN(len(pieces)), random.IntN(40); n > 0; n-- {
			want += pieces[random.IntN(kinds)]
		}
		doc, _ := json.Marshal(want)
		b := table.NewColumnBuilder(text)
		err := jsonl.AppendLiteral(b, append(doc, strings.Repeat(" ", random.IntN(12))...))
		if err != nil || b.Finish().ValueStr(0) != want {
			t.Fatalf("%s was misread: %v", doc, err)
		}
		var back string
		if written := jsonl.AppendString(nil, []byte(want)); json.Unmarshal(written, &back) != nil || back != want {
			t.Fatalf("%q was written as %s", want, written)
		}
	}
}

// FuzzAgainstEncodingJSON reads any value as a string, which takes all of JSON.
func FuzzAgainstEncodingJSON(f *testing.F) {
	for _, seed := range []string{
		`"a\"\\\/\b\f\n\r\t\u00e9\ud83d\ude00 and a long tail"`, `{"a": [1, -0.5e+3, true, false, null, {}], "b": "x y"}`,
		`[1,]`, `{"a" 1}`, `-`, `1.e3`, `"\u12"`, `[[]`, `tru`, `{"a":1,}`, `"\`,
		`"{\"id\":1,\"a\":\"\",\"\"\"\"\"\"\"\":\"say \\\"hi\\\"\n\"}"`, `["\"234567\"2345\"1", "more than a word"]`, `"\"23456\"2345678\\"        `,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, doc []byte) {
		lenient := bytes.Contains(doc, []byte("NaN")) || bytes.Contains(doc, []byte("Infinity")) ||
			bytes.ContainsFunc(doc, func(r rune) bool { return r < ' ' })
		b := table.NewColumnBuilder(text)
		err := jsonl.AppendLiteral(b, doc)
		if !json.Valid(doc) {
			if err == nil && !lenient {
				t.Fatal("accepted invalid JSON")
			}
			return
		}
		var compact bytes.Buffer
		_ = json.Compact(&compact, doc)
		want := compact.String()
		if want[0] == '"' {
			_ = json.Unmarshal(doc, &want)
		}
		if err != nil {
			if utf8.Valid(doc) && !strings.ContainsRune(want, utf8.RuneError) && len(doc) < jsonl.MaxDepth {
				t.Fatalf("refused valid JSON: %v", err)
			}
			return
		}
		if a := b.Finish(); !a.IsNull(0) {
			var back string
			if err := json.Unmarshal(jsonl.AppendValue(nil, text, a, 0), &back); err != nil || back != want {
				t.Fatalf("got %q and %v, want %q", back, err, want)
			}
		}
	})
}

func FuzzDecoder(f *testing.F) {
	shape := formattest.Table(integer, text, table.MapOf(integer, table.ArrayOf(point)), point, of(table.Bytes))
	f.Add(`{"a":1,"b":"x","c":{"1":[{"x":1},[2,"y"]],"1":[]},"d":{"x":1},"d":null,"e":"YQ=="}`+"\n[1,{}]\r\n{\"z\":[]}", 3)
	f.Fuzz(func(t *testing.T, data string, block int) {
		whole, _ := decode(shape, data, len(data))
		if got, _ := decode(shape, data, 1+block&63); !slices.Equal(got, whole) || slices.Contains(got, "!") {
			t.Fatalf("in blocks: %q, whole: %q", got, whole)
		}
		// What a decoder has learned of the keys must not change what it reads.
		var alone []string
		for line := range strings.Lines(data) {
			rows, _ := decode(shape, line, len(line))
			alone = append(alone, rows...)
		}
		if !slices.Equal(alone, whole) {
			t.Fatalf("line by line: %q, whole: %q", alone, whole)
		}
	})
}

func BenchmarkJSON(b *testing.B) {
	for _, w := range formattest.Workloads() {
		formattest.Benchmark(b, w, jsonl.NewEncoder(w.Batch.Table, ""), jsonl.NewDecoder(w.Batch.Table, scalar.Formats{}))
	}
}

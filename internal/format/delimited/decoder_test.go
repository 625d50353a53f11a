package delimited_test

import (
	"bytes"
	"encoding/csv"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/table"
)

type options = delimited.Options

var (
	of        = table.Of
	text      = of(table.String)
	integer   = of(table.Int)
	pair      = formattest.Table(integer, text)
	three     = formattest.Table(text, text, text)
	single    = formattest.Table(text)
	plainCSV  = options{CSV: true}
	backslash = options{CSV: true, Escape: `\`}
	marker    = new(`\N`)
)

func dialect(t testing.TB, o options) *delimited.Dialect {
	t.Helper()
	d, err := delimited.NewDialect(o)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func decoder(t testing.TB, o options, shape *table.Table, columns ...int) *delimited.Decoder {
	t.Helper()
	d, err := delimited.NewDecoder(dialect(t, o), shape, columns)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func expectRows(t *testing.T, o options, shape *table.Table, data string, want ...string) {
	t.Helper()
	for _, block := range []int{1, 2, 7, len(data)} {
		if got, errs := formattest.Decode(decoder(t, o, shape), shape, data, block); !slices.Equal(got, want) {
			t.Errorf("%q in blocks of %d: got %q %v, want %q", data, block, got, errs, want)
			return
		}
	}
}

func TestQuotedFieldsKeepTheirCharacters(t *testing.T) {
	expectRows(t, plainCSV, pair, "1,\"a, \"\"b\"\"\r\nc\"\n\"2\",6\" nail\n3,\"x\" \n", `1 | "a, \"b\"\r\nc"`, `2 | "6\" nail"`, `3 | "x"`)
	expectRows(t, backslash, pair, `1,"a \"b\", ""c""\\"`+"\n"+`2,x\,y\`+"\nz\n"+`3,C:\temp\`, `1 | "a \"b\", \"c\"\\"`, `2 | "x,y\nz"`, `3 | "C:\\temp\\"`)
	expectRows(t, options{CSV: true, Quote: "'", Escape: "'"}, pair, `1,'it''s, "ok"'`, `1 | "it's, \"ok\""`)
	expectRows(t, options{FieldDelimiter: ","}, pair, `1,"a`+"\n"+`2,b"`, `1 | "\"a"`, `2 | "b\""`)
}

func TestOnlyTheMarkerIsNull(t *testing.T) {
	shape := formattest.Table(integer, text, text)
	expectRows(t, options{FieldDelimiter: ",", NullFormat: marker}, shape, "1,\\N,x\n2,,x\n3,y,\n,\\N ,\\N",
		`1 | NULL | "x"`, `2 | "" | "x"`, `3 | "y" | ""`, `NULL | "\\N " | NULL`)
	expectRows(t, options{CSV: true, Escape: `\`, NullFormat: marker}, shape, `"\N","\N",\N`+"\n"+`\N,\\N,`, `NULL | "\\N" | NULL`, `NULL | "\\N" | ""`)
	expectRows(t, plainCSV, shape, "\"\",\"\",\n , ,x\n", `NULL | "" | NULL`, `NULL | " " | "x"`)
}

func TestLineEndingsAndBlankLines(t *testing.T) {
	expectRows(t, plainCSV, pair, "\n1,a\r\n\r\n2,b\r3,c\n  \n,\n4,d\r", `1 | "a"`, `2 | "b"`, `3 | "c"`, "NULL | NULL", `4 | "d"`)
	expectRows(t, plainCSV, single, "a\r\n\r\nb\n", `"a"`, "NULL", `"b"`)
	expectRows(t, options{CSV: true, WholeLines: true}, single, "a,\"b\n\x01c\"\r\n", `"a,\"b"`, `"\x01c\""`)
	expectRows(t, options{FieldDelimiter: "|", RowDelimiter: "|\n"}, pair, "1|a\nb|\n2|c|\n", `1 | "a\nb"`, `2 | "c"`)
	expectRows(t, options{FieldDelimiter: ",", RowDelimiter: ";"}, pair, "1,a;2,b\n", `1 | "a"`, `2 | "b"`)
	expectRows(t, options{RowDelimiter: ";"}, single, "a;b;\n", `"a"`, `"b"`)
}

func TestDelimitersMayBeSpelledAsExpressions(t *testing.T) {
	for spelling, delimiter := range map[string]string{
		"": "\x01", `\|`: "|", "|": "|", "[|]": "|", `\t`: "\t", `\001`: "\x01", `\u0001`: "\x01", `\x1f`: "\x1f", `\|\|`: "||", "||": "||",
		".": ".", "*": "*", "$$": "$$", "^A": "^A", "~|~": "~|~", "|+|": "|+|", `\`: `\`, `\\`: `\`, "§": "§", "::": "::",
		`\s+`: " \t ", "[,;]": ";", ",|;": ",", `\s*,\s*`: " , ",
	} {
		expectRows(t, options{FieldDelimiter: spelling}, three, "x"+delimiter+"y"+delimiter+"z\n", `"x" | "y" | "z"`)
	}
	expectRows(t, options{CSV: true, FieldDelimiter: "||"}, three, `"a||b"||c|d|||"e`, `"a||b" | "c|d" | "|\"e"`)
}

func TestBadOptionsAreRefusedByName(t *testing.T) {
	for want, o := range map[string]options{
		"quote_char must be one": {CSV: true, Quote: "«"},
		"escape_char \",\" is":   {CSV: true, Escape: ","},
		"end of a row":           {FieldDelimiter: "\n"},
		"null_format":            {CSV: true, NullFormat: new("a,b")},
		"looks ahead":            {FieldDelimiter: `,(?=x)`},
	} {
		if _, err := delimited.NewDialect(o); !strings.Contains(formattest.Describe(err), want) {
			t.Errorf("got %v, want %q in it", err, want)
		}
	}
	deep := integer
	for range 7 {
		deep = table.ArrayOf(deep)
	}
	if _, err := delimited.NewDecoder(dialect(t, plainCSV), formattest.Table(deep), nil); formattest.Code(err) != "NOT_SUPPORTED" {
		t.Errorf("seven levels: got %v", err)
	}
}

func TestNestedValuesAreSplitByLevel(t *testing.T) {
	counts := table.MapOf(text, integer)
	row := table.RowOf(table.Field{Name: "m", Type: counts}, table.Field{Name: "l", Type: table.ArrayOf(integer)})
	expectRows(t, plainCSV, formattest.Table(table.ArrayOf(text), counts, row, table.MapOf(text, table.ArrayOf(integer))),
		"a\x02b,x\x031\x02y\x02x\x032,k\x041\x03l\x042\x027\x038,k\x031\x032\n\"\",\"\",\x02,\n,,\x02\x02x,",
		`["a", "b"] | [["y", NULL], ["x", 2]] | [[["k", 1], ["l", 2]], [7, 8]] | [["k", [1, 2]]]`,
		"[] | [] | [NULL, NULL] | NULL", "!BAD_VALUE")
}

func TestRaggedRecordsAreCounted(t *testing.T) {
	d := decoder(t, plainCSV, pair)
	got, _ := formattest.Decode(d, pair, "1\n2,b\n3,c,extra,\"more\nof it\"\nx\n", 4)
	if want := []string{"1 | NULL", `2 | "b"`, `3 | "c"`, "!BAD_VALUE"}; !slices.Equal(got, want) || d.Ragged() != 2 {
		t.Errorf("got %q with %d ragged", got, d.Ragged())
	}
}

func TestHeadersMapFieldsToColumns(t *testing.T) {
	shape := formattest.Table(text, integer, text)
	for data, want := range map[string]string{
		"a,b\nx,1\n":                      `"x" | 1 | NULL`,
		"\r\nb,\"no,te\",a\r\n2,\xff,y\n": `"y" | 2 | NULL`,
	} {
		names, used, err := dialect(t, plainCSV).ReadHeader([]byte(data), false)
		if err != nil {
			t.Fatal(err)
		}
		var columns []int
		for _, name := range names {
			columns = append(columns, shape.Index(name))
		}
		if got, _ := formattest.Decode(decoder(t, plainCSV, shape, columns...), shape, data[used:], 3); !slices.Equal(got, []string{want}) {
			t.Errorf("%q: got %q", data, got)
		}
	}
	if names, used, err := dialect(t, plainCSV).ReadHeader([]byte("a,\"b\nc"), false); names != nil || used != 0 || err != nil {
		t.Errorf("half a header: got %q, %d, %v", names, used, err)
	}
	if _, err := delimited.NewDecoder(dialect(t, plainCSV), pair, []int{0, 0}); formattest.Code(err) != "BAD_RECORD" {
		t.Errorf("a repeated name: got %v", err)
	}
}

func TestSkipLineIgnoresQuotes(t *testing.T) {
	for data, want := range map[string]int{"\"a\r\nb\"": 4, "\nx": 1, "abc": 0, "a\r": 0} {
		if got, err := dialect(t, plainCSV).SkipLine([]byte(data), false); got != want || err != nil {
			t.Errorf("%q: got %d, %v", data, got, err)
		}
	}
}

func TestErrorsNameTheCause(t *testing.T) {
	for data, want := range map[string]string{
		"1,\"open\n2,b\n":  "never closed",
		`1,"a"b`:           "double each quote",
		`1,"a \"b\""`:      "escape_char",
		`"1";"a"`:          `field_delimiter = ";"`,
		"1\ta\n":           `field_delimiter = "\t"`,
		"A,b\n1,x\n":       "skip_header_row_number",
		"1,caf\xe9\n":      "BAD_ENCODING",
		"99999999999,a\n":  `column "a": "99999999999" is out of range`,
		"1\x00,\x00a\x00.": "UTF-16",
	} {
		_, errs := formattest.Decode(decoder(t, plainCSV, pair), pair, data, 100)
		if len(errs) == 0 || !strings.Contains(formattest.Describe(errs[0]), want) {
			t.Errorf("%q: got %v, want %q in the first", data, errs, want)
		}
	}
}

func TestReadingGoesOnAfterABadRecord(t *testing.T) {
	expectRows(t, plainCSV, formattest.Table(text, integer), "a,x\r\n\"b\"c,\"1\n\"\nd,4\n", "!BAD_VALUE", "!BAD_RECORD", `"d" | 4`)
}

func TestAnEndlessRecordIsRefused(t *testing.T) {
	data := bytes.Repeat([]byte("1,a\n"), format.MaxRecord/4+2)
	data[4] = '"'
	used, err := decoder(t, plainCSV, pair).Decode(data, false, table.NewBuilder(pair), 10)
	if bad, _ := errors.AsType[*format.RecordError](err); used != 4 || bad == nil || bad.Length != 0 || formattest.Code(err) != "RECORD_TOO_LARGE" {
		t.Errorf("got %d, %v", used, err)
	}
}

// noise returns text that is dense with whatever matters to some dialect.
func noise(r *rand.Rand, pieces ...string) string {
	var s strings.Builder
	for range r.IntN(80) {
		s.WriteString(pieces[r.IntN(len(pieces))])
	}
	return s.String()
}

func TestAgreesWithEncodingCSV(t *testing.T) {
	r, compared := rand.New(rand.NewPCG(1, 0)), 0
	for range 3000 {
		data := noise(r, "a", "-", "é", "some longer text", ",", ",", ",\"x,\n\"\"y\",", ",\"\",", "\n", "\r\n")
		reader := csv.NewReader(strings.NewReader(data))
		reader.FieldsPerRecord = -1
		records, err := reader.ReadAll()
		if err != nil {
			t.Fatal(err)
		}
		var want []string
		for _, record := range records {
			cells := []string{"NULL", "NULL", "NULL"}
			for i, field := range record[:min(3, len(record))] {
				cells[i] = strconv.Quote(field)
			}
			want = append(want, strings.Join(cells, " | "))
		}
		got, errs := formattest.Decode(decoder(t, options{CSV: true, NullFormat: marker}, three), three, data, 1+r.IntN(200))
		if compared += len(want); !slices.Equal(got, want) {
			t.Fatalf("%q: got %q %v, want %q", data, got, errs, want)
		}
	}
	if compared < 10000 {
		t.Errorf("only %d records were compared", compared)
	}
}

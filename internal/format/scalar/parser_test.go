package scalar_test

import (
	"fmt"
	"math"
	"math/big"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

var of = table.Of

func parse(t table.Type, formats scalar.Formats, text string) (arrow.Array, error) {
	b := table.NewColumnBuilder(t)
	err := scalar.NewParser(t, formats)(b, []byte(text))
	return b.Finish(), err
}

// check parses text. want is the value's text form, or "!" and part of the error.
func check(t *testing.T, typ table.Type, formats scalar.Formats, text, want string) {
	t.Helper()
	a, err := parse(typ, formats, text)
	switch part, bad := strings.CutPrefix(want, "!"); {
	case bad && (err == nil || a.Len() != 0 || !strings.Contains(formattest.Describe(err), part)):
		t.Errorf("%s %q: got %v and error %s, want an error with %q", typ, text, a, formattest.Describe(err), part)
	case !bad && err != nil:
		t.Errorf("%s %q: %v", typ, text, err)
	case !bad:
		if got := string(scalar.AppendText(nil, typ, a, 0)); got != want {
			t.Errorf("%s %q: got %s, want %s", typ, text, got, want)
		}
	}
}

func TestValuesAreReadExactlyOrRefused(t *testing.T) {
	nines := strings.Repeat("9", 76)
	for _, group := range []struct {
		typ   table.Type
		cases map[string]string
	}{
		{of(table.String), map[string]string{"  a  ": "  a  ", "": "", "上海": "上海", "caf\xe9": "!BAD_ENCODING"}},
		{of(table.Boolean), map[string]string{
			"true": "true", "  TRUE  ": "true", "Y": "true", "1": "true", "t": "true", "yes": "true",
			"False": "false", "0": "false", "no": "false", "2": "!BAD_VALUE", "": "!BAD_VALUE", "falsey": "!not a boolean",
		}},
		{of(table.TinyInt), map[string]string{"127": "127", "-128": "-128", "128": "!out of range", "-129": "!out of range"}},
		{of(table.SmallInt), map[string]string{"-32768": "-32768", "32768": "!out of range"}},
		{of(table.Int), map[string]string{
			"  +7\t": "7", "007": "7", "3.0": "3", "3.": "3", "1e3": "1000", "-0": "0", "1200e-2": "12", "0e999999999999": "0",
			"3.5": "!has a fraction", "2147483648": "!bigint", "-": "!not a number", ".": "!not a number", "1,000": "!not a number",
			"1e": "!not a number", "1e999999999999": "!out of range", "1\x002\x00": "!UTF-16", "\xff1": "!BAD_ENCODING",
		}},
		{of(table.BigInt), map[string]string{
			"9223372036854775807": "9223372036854775807", "-9223372036854775808": "-9223372036854775808",
			"9223372036854775808": "!decimal(38, 0)", "18446744073709551617": "!out of range",
		}},
		{of(table.Float), map[string]string{"0.1": "0.1", "3.4028235E38": "3.4028235E38", "3.5e38": "!out of range", "1e-50": "!out of range"}},
		{of(table.Double), map[string]string{
			"3": "3.0", "-0.0": "-0.0", "1e7": "1.0E7", "9999999.5": "9999999.5", ".001": "0.001", "0.00015": "1.5E-4", "1.5f": "1.5",
			"NaN": "NaN", "-Infinity": "-Infinity", "inf": "Infinity", "0e-999": "0.0",
			"1e309": "!out of range", "1e-400": "!out of range", "1_0": "!not a number", "1,5": "!not a number",
		}},
		{table.DecimalOf(5, 2), map[string]string{
			"12.5": "12.50", "-.5": "-0.50", "999.99": "999.99", "1.2300000000000000000000": "1.23", "1.234E2": "123.40", "0E-18": "0.00",
			"1.234": "!2 fraction digits", "1000": "!3 whole digits", "NaN": "!not a number", "1.2.3": "!not a number",
		}},
		{table.DecimalOf(38, 18), map[string]string{"0": "0E-18", "0.00000012": "1.20000000000E-7", "0.000001": "0.000001000000000000"}},
		{table.DecimalOf(76, 0), map[string]string{"-" + nines: "-" + nines, nines + "0": "!76 whole digits"}},
		{of(table.Date), map[string]string{
			"2024-02-29": "2024-02-29", "2025/3/1": "2025-03-01", "2025.03.01": "2025-03-01", "20250301": "2025-03-01",
			"2025年03月01日": "2025-03-01", "2025-03-01T08:30:00.000Z": "2025-03-01", "2025-03-01 00:00:00": "2025-03-01",
			"0001-01-01": "0001-01-01", "9999-12-31": "9999-12-31", "2025-03-01 08:30:00": "!declare the column as timestamp",
			"2025-02-29": "!exists", "1900-02-29": "!exists", "0000-00-00": "!exists", "01/03/2025": "!set date_format",
			"2025-03/01": "!BAD_VALUE", "20000": "!is a number",
		}},
		{of(table.Time), map[string]string{
			"09:05:00": "09:05", "9:05": "09:05", "09:05:07.1": "09:05:07.100", "23:59:59.999999999": "23:59:59.999999999",
			"09:05:07.0001000000": "09:05:07.000100", "09:05:07.0000000001": "!BAD_VALUE", "24:00": "!exists", "23:60:00": "!exists", "09:05:07+02": "!offset",
		}},
		{of(table.Timestamp), map[string]string{
			"2025-03-01 08:30:00": "2025-03-01T08:30", "2025-03-01T08:30:01.123456789": "2025-03-01T08:30:01.123456789",
			"2025.03.01 08:30:01": "2025-03-01T08:30:01", "2025/3/1 08:30": "2025-03-01T08:30", "20250301083001": "2025-03-01T08:30:01",
			"2025年03月01日 08时30分01秒": "2025-03-01T08:30:01", "2025-03-01": "2025-03-01T00:00", "1969-12-31 23:59:59.5": "1969-12-31T23:59:59.500",
			"2025-03-01T08:30:00Z": "!timestamp_tz", "2025-03-01 08:30:00+02": "!timestamp_tz", "2025-03-01 08:30:60": "!exists",
			"1740817800": "!is a number", "1740817800000": "!is a number", "03/01/2025 08:30": "!set datetime_format",
		}},
		{of(table.TimestampTZ), map[string]string{
			"2025-03-01T08:30:00Z": "2025-03-01T08:30Z", "2025-03-01 08:30:00+02": "2025-03-01T08:30+02:00",
			"2025-03-01 08:30:00.5 -0330": "2025-03-01T08:30:00.500-03:30", "1890-03-01T08:30-00:09:21": "1890-03-01T08:30-00:09:21",
			"2025-03-01 08:30:00": "!has no offset", "2025-03-01T08:30:00+19:00": "!BAD_VALUE",
		}},
	} {
		for text, want := range group.cases {
			check(t, group.typ, scalar.Formats{}, text, want)
		}
	}
}

func TestEveryDayAgreesWithTheStandardLibrary(t *testing.T) {
	b, read := table.NewColumnBuilder(of(table.Date)), scalar.NewParser(of(table.Date), scalar.Formats{})
	var want []arrow.Date32
	for day := time.Date(1, 1, 1, 0, 0, 0, 0, time.UTC); day.Year() <= 9999; day = day.AddDate(0, 0, 13) {
		if err := read(b, day.AppendFormat(nil, time.DateOnly)); err != nil {
			t.Fatal(err)
		}
		want = append(want, arrow.Date32(day.Unix()/86400))
	}
	if !slices.Equal(b.Finish().(*array.Date32).Date32Values(), want) {
		t.Error("the days differ")
	}
}

func TestWhatIsFormattedReadsBack(t *testing.T) {
	g := tabletest.NewGenerator(1)
	g.Nanos = true
	batch := g.Batch(tabletest.AllTypes(), 500)
	for c, column := range batch.Table.Columns {
		if column.Type.Kind.Nested() {
			continue
		}
		a, writers := batch.Columns[c], []scalar.Formatter{
			scalar.NewFormatter(column.Type, scalar.Style{}),
			scalar.NewFormatter(column.Type, scalar.Style{T: true, TrimZeros: true}),
		}
		if column.Type.Kind != table.Bytes {
			writers = append(writers, func(dst []byte, a arrow.Array, i int) []byte { return scalar.AppendText(dst, column.Type, a, i) })
		}
		for i := range batch.Rows {
			for _, write := range writers {
				if table.IsNull(a, i) {
					continue
				}
				text := string(write([]byte("10"), a, i)[2:])
				if back, err := parse(column.Type, scalar.Formats{}, text); err != nil || tabletest.Cell(back, 0) != tabletest.Cell(a, i) {
					t.Fatalf("%s: %s became %q, and then %v, %v", column.Name, tabletest.Cell(a, i), text, back, err)
				}
			}
		}
	}
}

var plainNumber = regexp.MustCompile(`^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?$`)

// checkNumber compares each numeric parser with strconv or math/big.
func checkNumber(t *testing.T, text string) {
	t.Helper()
	value, _ := new(big.Rat).SetString(text)
	for _, typ := range []table.Type{table.DecimalOf(9, 2), table.DecimalOf(18, 18), table.DecimalOf(38, 10), table.DecimalOf(76, 30)} {
		power := func(n int) *big.Int { return new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(n)), nil) }
		want := new(big.Rat).Mul(value, new(big.Rat).SetInt(power(typ.Scale)))
		fits := want.IsInt() && want.Num().CmpAbs(power(typ.Precision)) < 0
		if a, err := parse(typ, scalar.Formats{}, text); fits != (err == nil) || fits && table.Unscaled(a, 0).Cmp(want.Num()) != 0 {
			t.Fatalf("%s %q: got %v, %v", typ, text, a, err)
		}
	}
	fits := value.IsInt() && value.Num().IsInt64()
	if a, err := parse(of(table.BigInt), scalar.Formats{}, text); fits != (err == nil) || fits && a.ValueStr(0) != value.Num().String() {
		t.Fatalf("bigint %q: got %v, %v", text, a, err)
	}
	for kind, bits := range map[table.Kind]int{table.Float: 32, table.Double: 64} {
		want, err := strconv.ParseFloat(text, bits)
		fits := err == nil && (want != 0 || value.Sign() == 0)
		a, err := parse(of(kind), scalar.Formats{}, text)
		if fits != (err == nil) {
			t.Fatalf("%s %q: got %v", kind, text, err)
		}
		if fits {
			if got, _ := strconv.ParseFloat(a.ValueStr(0), bits); math.Float64bits(got) != math.Float64bits(want) {
				t.Fatalf("%s %q: got %v, want %v", kind, text, got, want)
			}
		}
	}
}

func TestNumbersAgreeWithTheStandardLibrary(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	digits := func() (s string) {
		for range 1 + r.IntN(1+r.IntN(1+r.IntN(45))) {
			s += string("000123456789"[r.IntN(12)])
		}
		return s
	}
	for range 10000 {
		text := []string{"", "", "-", "+"}[r.IntN(4)] + digits()
		if r.IntN(3) > 0 {
			text += "." + digits()
		}
		if r.IntN(4) == 0 {
			text += fmt.Sprint("e", r.IntN(100)-50)
		}
		checkNumber(t, text)
	}
}

func TestABadByteIsFoundAnywhereInAString(t *testing.T) {
	for length := 1; length <= 33; length++ {
		for at := range length {
			check(t, of(table.String), scalar.Formats{}, strings.Repeat("a", at)+"\x80"+strings.Repeat("a", length-at-1), "!`encoding`")
		}
	}
}

func TestTheLastOfEqualMapKeysWins(t *testing.T) {
	keys := scalar.NewMapKeys(of(table.Int), scalar.NewParser(of(table.Int), scalar.Formats{}))
	for _, fillers := range []int{0, 30} {
		keys.Reset()
		texts := []string{"1", "2", "01", "-0", "0"}
		want := []int{1, 2, 4}
		for i := range fillers {
			texts, want = append(texts, strconv.Itoa(100+i)), append(want, len(texts))
		}
		for _, text := range texts {
			if err := keys.Add([]byte(text)); err != nil {
				t.Fatal(err)
			}
		}
		if got := keys.Winners(); !slices.Equal(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestNestedValuesHaveATextForm(t *testing.T) {
	typ := table.RowOf(
		table.Field{Name: "m", Type: table.MapOf(of(table.String), table.ArrayOf(of(table.Double)))},
		table.Field{Name: "b", Type: of(table.Bytes)})
	b := table.NewColumnBuilder(typ)
	m := b.Child(0)
	m.Child(0).AppendString("k")
	m.Child(1).Child(0).AppendFloat64(1)
	m.Child(1).Child(0).AppendNull()
	m.Child(1).EndNested()
	m.Child(0).AppendString("l")
	m.Child(1).EndNested()
	m.EndNested()
	b.Child(1).AppendBytes([]byte{1, 255})
	b.EndNested()
	if got, want := string(scalar.AppendText(nil, typ, b.Finish(), 0)), "[{k=[1.0, null], l=[]}, [1, -1]]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestQuoteShortensAndEscapes(t *testing.T) {
	got := scalar.Quote([]byte("\x1b[2J" + strings.Repeat("é", 500)))
	if !strings.HasPrefix(got, `"\x1b[2Jé`) || !strings.HasSuffix(got, `é"... (1004 bytes)`) {
		t.Errorf("got %s", got)
	}
}

func FuzzParsers(f *testing.F) {
	for _, seed := range []string{"-12.50e3", "2025-03-01T08:30:00.5+02:00", "2025年3月1日 8时3分1秒", "08:30:00", "Yes", "20250301083001"} {
		f.Add(seed)
	}
	columns := tabletest.AllTypes().Columns
	f.Fuzz(func(t *testing.T, text string) {
		if plainNumber.MatchString(text) {
			checkNumber(t, text)
		}
		for _, c := range columns {
			if c.Type.Kind.Nested() || c.Type.Kind == table.Null {
				continue
			}
			a, err := parse(c.Type, scalar.Formats{}, text)
			if err != nil {
				if formattest.Code(err) == "" || a.Len() != 0 || !utf8.ValidString(err.Error()) {
					t.Fatalf("%s: unsound error %v", c.Name, err)
				}
				continue
			}
			written := string(scalar.NewFormatter(c.Type, scalar.Style{})(nil, a, 0))
			if back, err := parse(c.Type, scalar.Formats{}, written); err != nil || tabletest.Cell(back, 0) != tabletest.Cell(a, 0) {
				t.Fatalf("%s: %q became %q, and then %v, %v", c.Name, text, written, back, err)
			}
		}
	})
}

package scalar

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

var runTypes = []table.Type{
	table.Of(table.String), table.Of(table.Boolean), table.Of(table.TinyInt), table.Of(table.SmallInt), table.Of(table.Int), table.Of(table.BigInt),
	table.Of(table.Float), table.Of(table.Double), table.Of(table.Date), table.Of(table.Timestamp), table.Of(table.TimestampTZ),
	table.DecimalOf(5, 2), table.DecimalOf(3, 3), table.DecimalOf(18, 0), table.DecimalOf(38, 10), table.DecimalOf(38, 20),
}

var runSpellings = []Spelling{{}, {Lenient: true}, {Lenient: true, Decimal: DecimalComma}, {Lenient: true, Decimal: UnknownMark}}

// checkBlock reads the values between bars in blocks and one by one. An empty one is null.
func checkBlock(t *testing.T, typ table.Type, spelling Spelling, text string) {
	t.Helper()
	shape, formats := &table.Table{Columns: []table.Column{{Name: "a", Type: typ}}}, Formats{Spelling: spelling}
	parse, got, want := NewParser(typ, formats), table.NewBuilder(shape), table.NewBuilder(shape)
	var all []Cell
	var bad, refused []int
	for value := range strings.SplitSeq(text, "|") {
		start := 0
		if len(all) > 0 {
			start = all[len(all)-1].End + 1
		}
		if all = append(all, Cell{Start: start, End: start + len(value)}); value == "" {
			want.Columns[0].AppendNull()
		} else if parse(want.Columns[0], []byte(value)) != nil {
			bad = append(bad, len(all)-1)
			continue
		}
		want.EndRow()
	}

	b, data := NewBlock(1), []byte(text)
	b.Bind(0, 0, NewRun(typ, formats), func(into *table.ColumnBuilder, text []byte, c *Cell) error { return parse(into, text[c.Start:c.End]) })
	for done := 0; done < len(all); {
		for _, cell := range all[done:] {
			b.Row()[0] = cell
			b.EndRow()
		}
		rows, err := b.Convert(got, data)
		if done += rows; err != nil {
			refused, done = append(refused, done), done+1
		}
	}
	if got, want := tabletest.Rows(got.Finish()), tabletest.Rows(want.Finish()); !slices.Equal(got, want) || !slices.Equal(refused, bad) {
		t.Fatalf("%s %+v, %q:\ngot  %q, refusing %v\nwant %q, refusing %v", typ, spelling, text, got, refused, want, bad)
	}
}

var edgeValues = strings.Split("|-|.|-.|0|-0|-0.0|.5|5.|-.5|1.2.3|127|128|-128|-129|32767|32768|2147483647|2147483648|-2147483648|999.99|1000|0.999|1.000|"+
	"9223372036854775807|9223372036854775808|-9223372036854775808|9999999999999999999|999999999999999999|16777217|9007199254740993|1234567.12345678|"+
	"true|false|truee|fals|2024-02-29|2023-02-29|2025-03-01 23:59:59|2025-03-01T24:00:00|2025-03-01T08:30:00.123456789|2025-03-01T08:30:00Z|"+
	"2025-03-01 08:30:00.5-03:30|0001-01-01T00:00:00+18:00|2025-03-01T08:30:00+18:01|é|\xc3|\xa9|上海|"+strings.Repeat("long é ", 9), "|")

func TestBlocksReadAsParsersDo(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	value := func() []byte {
		v := []byte(edgeValues[r.IntN(len(edgeValues))])
		if r.IntN(2) == 0 {
			v = []byte("-"[:r.IntN(2)])
			for n := r.IntN(1 + r.IntN(22)); n >= 0; n-- {
				v = append(v, "01234567890."[r.IntN(12)])
			}
		}
		if len(v) > 0 && r.IntN(4) == 0 {
			v[r.IntN(len(v))] = "09.-/:e, \x80\xae\xb9"[r.IntN(12)]
		}
		return v
	}
	for i := range 8000 {
		var text []byte
		for n := r.IntN(8); n >= 0; n-- {
			text = append(append(text, value()...), "|||||"[:1+r.IntN(5)]...)
		}
		checkBlock(t, runTypes[i%len(runTypes)], runSpellings[r.IntN(len(runSpellings))], string(text))
	}
}

// Blanks around a timestamp keep it off the quick path.
func TestQuickTimestampsAreThoseThatAreDetected(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 0))
	for _, kind := range []table.Kind{table.Timestamp, table.TimestampTZ} {
		parse, into := NewParser(table.Of(kind), Formats{}), table.NewColumnBuilder(table.Of(kind))
		for range 10000 {
			text := []byte(" 2024-02-29T18:30:00" + []string{"", ".25"}[r.IntN(2)] + []string{"", "Z", "+17:30", "-00:59"}[r.IntN(4)])
			text[1+r.IntN(len(text)-1)] = "0189+-:Z \x00"[r.IntN(10)]
			slow, quick := parse(into, text), parse(into, text[1:])
			if v := table.DateTimes(into.Finish()); (slow == nil) != (quick == nil) || slow == nil && v[0] != v[1] {
				t.Fatalf("%s %q: %v, with errors %v and %v", kind, text, v, slow, quick)
			}
		}
	}
}

func FuzzBlock(f *testing.F) {
	for i := range runTypes {
		f.Add(strings.Join(edgeValues, "||||"), uint8(i), uint8(i))
	}
	f.Add("\xc3|\xa9|a|b|c|d|e", uint8(0), uint8(0))
	f.Fuzz(func(t *testing.T, text string, typ, spelling uint8) {
		text = text[:min(len(text), 2000)]
		checkBlock(t, runTypes[int(typ)%len(runTypes)], runSpellings[int(spelling)%len(runSpellings)], text)
		if validUTF8([]byte(text)) != utf8.ValidString(text) {
			t.Fatalf("%q: the check of UTF-8 is wrong", text)
		}
	})
}

func TestUTF8IsCheckedAsGoChecksIt(t *testing.T) {
	tails := []byte{0x7f, 0x80, 0xbf, 0xc0}
	text := make([]byte, 100)
	for i := range 1 << 20 {
		at, size := i%37, 1+i%41%4
		clear(text)
		copy(text[at:], []byte{byte(i >> 12), byte(i >> 4), tails[i>>2&3], tails[i&3]}[:size])
		if part := text[:at+size+i%3*29]; validUTF8(part) != utf8.Valid(part) {
			t.Fatalf("%q: got %v", part, validUTF8(part))
		}
	}
}

func TestDigitsAreWrittenAsStrconvWritesThem(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for i := range 100000 {
		v, width := int64(r.Uint64())>>r.IntN(64), r.IntN(22)
		if i < 3*len(powersOfTen) {
			v = int64(powersOfTen[i/3]) - int64(i%3)
		} else if i%1000 == 0 {
			v = math.MinInt64
		}
		if got, want := string(appendPadded(appendInt(nil, v), uint64(v), width)), fmt.Sprintf("%d%0*d", v, width, uint64(v)); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
}

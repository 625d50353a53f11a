package delimited_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/delimited"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/table"
)

var dialects = []options{
	plainCSV,
	backslash,
	{CSV: true, NullFormat: marker, QuoteMode: delimited.QuoteAll, RowDelimiter: "\r\n"},
	{CSV: true, FieldDelimiter: "||"},
	{CSV: true, FieldDelimiter: ".", Quote: "'", NullFormat: new("0")},
	{CSV: true, FieldDelimiter: "|", RowDelimiter: "|\n"},
	{CSV: true, RowDelimiter: "|", Escape: `\`, NullFormat: marker},
	{CSV: true, QuoteMode: delimited.QuoteNone},
	{},
	{FieldDelimiter: "||", RowDelimiter: ",,", NullFormat: marker},
	{FieldDelimiter: "[,|]+"},
	{CSV: true, WholeLines: true},
}

var syntax = []string{"a", "a run of ordinary text", ",", ",", "|", "||", `"`, `"`, `""`, "'", ".", `\`, "\n", "\n", "\r", "\r\n", " "}

// recordStarts asks the decoder. With one column every record is a row or an error.
// If it gives up, the starts are known only up to there.
func recordStarts(t *testing.T, o options, data []byte) (starts []int64, known int64) {
	d := decoder(t, o, single)
	for pos := 0; ; {
		used, err := d.Decode(data[pos:], true, table.NewBuilder(single), 1)
		if bad, ok := errors.AsType[*format.RecordError](err); ok {
			if used += bad.Length; bad.Length == 0 && !strings.Contains(err.Error(), "never closed") {
				return starts, int64(pos)
			}
		}
		if pos += used; used == 0 || pos == len(data) {
			return starts, int64(len(data))
		}
		starts = append(starts, int64(pos))
	}
}

func checkCuts(t *testing.T, o options, data []byte, spacing int64, block int) {
	t.Helper()
	var got, want []int64
	last := int64(0)
	starts, known := recordStarts(t, o, data)
	for _, start := range starts {
		if start >= last+spacing {
			want, last = append(want, start), start
		}
	}
	s := delimited.NewScanner(dialect(t, o), spacing)
	for part := range slices.Chunk(data, block) {
		got = s.Scan(got, part)
	}
	if got = slices.DeleteFunc(got, func(cut int64) bool { return cut > known }); !slices.Equal(got, want) {
		t.Fatalf("%+v, %q in blocks of %d: cuts %v, want %v", o, data, block, got, want)
	}
}

func checkBlocks(t *testing.T, o options, shape *table.Table, data string, block int) {
	t.Helper()
	whole, _ := formattest.Decode(decoder(t, o, shape), shape, data, len(data))
	if got, _ := formattest.Decode(decoder(t, o, shape), shape, data, block); !slices.Equal(got, whole) || slices.Contains(got, "!") {
		t.Fatalf("%+v, %q: in blocks of %d %q, whole %q", o, data, block, got, whole)
	}
}

func TestScannerAgreesWithTheDecoder(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	for i := range 12000 {
		checkCuts(t, dialects[i%len(dialects)], []byte(noise(r, syntax...)), 1+r.Int64N(1+r.Int64N(60)), 1+r.IntN(1+r.IntN(200)))
	}
}

func TestBlockSizeChangesNothing(t *testing.T) {
	r := rand.New(rand.NewPCG(2, 0))
	for i := range 2400 {
		checkBlocks(t, dialects[i%len(dialects)], three, noise(r, syntax...), 1+r.IntN(20))
	}
}

func FuzzDecoder(f *testing.F) {
	row := table.RowOf(table.Field{Name: "l", Type: table.ArrayOf(integer)}, table.Field{Name: "s", Type: text})
	shape := formattest.Table(text, integer, table.MapOf(integer, row))
	for i := range dialects {
		f.Add("\"a\"\"\r\n\",1,1\x032\x043\x03x\x022\r\nb\\,||\\N|\n", uint8(i), uint8(i))
	}
	f.Fuzz(func(t *testing.T, data string, which, block uint8) {
		o := dialects[int(which)%len(dialects)]
		checkBlocks(t, o, shape, data, 1+int(block))
		checkSteps(t, o, shape, []byte(strings.Repeat(data, 1+int(block%16))))
		checkCuts(t, o, []byte(data), 1+int64(block%3), 1+int(block))
		if names, used, _ := dialect(t, o).ReadHeader([]byte(data), true); used > len(data) || names != nil && used == 0 {
			t.Fatalf("the header %q used %d bytes", names, used)
		}
	})
}

func BenchmarkScanner(b *testing.B) {
	for _, w := range formattest.Workloads()[:3] {
		for name, o := range map[string]options{"plain": plainCSV, "escapes": backslash} {
			data, _ := encoder(b, o, w.Batch.Table).AppendBatch(nil, w.Batch)
			b.Run(name+"/"+w.Name, func(b *testing.B) {
				b.SetBytes(int64(len(data)))
				s := delimited.NewScanner(dialect(b, o), 16<<20)
				for b.Loop() {
					s.Scan(nil, data)
				}
			})
		}
	}
}

package jsonl_test

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/format"
	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/format/jsonl"
	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// byDocument reads each line as a message is read, which takes no quick path.
type byDocument struct{ *jsonl.Decoder }

func (d byDocument) Decode(data []byte, _ bool, into *table.Builder, _ int) (used int, _ error) {
	for line := range bytes.Lines(data) {
		if bad, ok := errors.AsType[*format.RecordError](d.DecodeDocument(line, into)); ok {
			return used, bad
		}
		used += len(line)
	}
	return used, nil
}

func checkAgainstDocuments(t *testing.T, declared, wanted *table.Table, spelling scalar.Spelling, data []byte) {
	t.Helper()
	formats := scalar.Formats{Spelling: spelling}
	want := formattest.DecodeWhole(byDocument{jsonl.NewPartialDecoder(declared, wanted, formats)}, wanted, data, 1)
	if got := formattest.DecodeWhole(jsonl.NewPartialDecoder(declared, wanted, formats), wanted, data, 50); !slices.Equal(got, want) {
		t.Fatalf("%q:\n%s", data, cmp.Diff(want, got))
	}
}

// shuffled returns lines whose keys come in any order, or not at all, or twice.
func shuffled(r *rand.Rand, data []byte) (out []byte) {
	for line := range bytes.Lines(data) {
		var members []string
		for key, value := range jsonl.Members(bytes.TrimSpace(line)) {
			if value[0] > '"' && value[0] < 'A' && r.IntN(4) == 0 {
				value = []byte(`"` + string(value) + `"`)
			}
			for range []int{0, 1, 1, 1 + r.IntN(20)/19}[r.IntN(4)] {
				members = append(members, string(key)+[]string{":", ": ", " :  "}[r.IntN(3)]+string(value))
			}
		}
		r.Shuffle(len(members), func(i, j int) { members[i], members[j] = members[j], members[i] })
		out = append(out, "{"+strings.Join(members, ", ")+"}\r\n"...)
	}
	return out
}

func TestManyLinesReadAsEachDoesAlone(t *testing.T) {
	r, g := rand.New(rand.NewPCG(3, 0)), tabletest.NewGenerator(3)
	for _, batch := range []*table.Batch{formattest.Orders(80), g.Batch(tabletest.AllTypes(), 40)} {
		tidy, _ := jsonl.NewEncoder(batch.Table, "").AppendBatch(nil, batch)
		for i := range 120 {
			data, wanted := tidy, batch.Table
			if i%2 == 0 {
				data = shuffled(r, tidy)
			}
			if i%3 == 0 {
				wanted = &table.Table{Columns: wanted.Columns[r.IntN(4):][:r.IntN(6)]}
			}
			spelling := scalar.Spelling{Lenient: true, Decimal: scalar.DecimalMark(r.IntN(4))}
			data = formattest.Damaged(r, data, "", "0", "e", "\xc3", ",", " ", "\n", `"`, `\`, `\"`, `\ud83d`, ".", "-", "}")
			checkAgainstDocuments(t, batch.Table, wanted, spelling, data)
		}
	}
}

func TestManyItemsOfAnArrayReadAsEachDoesAlone(t *testing.T) {
	r, batch := rand.New(rand.NewPCG(4, 0)), formattest.Orders(80)
	items, _ := jsonl.NewEncoder(batch.Table, ",\n  ").AppendBatch([]byte("["), batch)
	for range 60 {
		data := formattest.Damaged(r, append(items, "{}]"...), "7", "\xc3", "77")
		read := func(step int) []string {
			return formattest.DecodeWhole(jsonl.NewStream(jsonl.NewDecoder(batch.Table, scalar.Formats{}), jsonl.Array), batch.Table, data, step)
		}
		if diff := cmp.Diff(read(1), read(50)); diff != "" {
			t.Fatalf("%q:\n%s", data, diff)
		}
	}
}

func TestAnObjectDoesNotGoOnIntoTheNextLine(t *testing.T) {
	const line = `{"a":1,"b":"\t","c":"x"}` + "\n"
	shape := formattest.Table(integer, text, text)
	for at := range len(line) {
		data := strings.Repeat(line, 3) + line[:at] + "\n" + line[at:] + strings.Repeat(line, 5)
		checkAgainstDocuments(t, shape, shape, scalar.Spelling{}, []byte(data))
	}
}

func FuzzBlocks(f *testing.F) {
	shape := formattest.Table(integer, text, table.ArrayOf(point), of(table.Double), of(table.Bytes), of(table.Boolean))
	f.Add(`{"a":10,"b":"x\"\u00e9","c":[{"x":1}],"d":0.25,"e":"YQ==","f":true,"a rather long key":-1e3}`+"\n", `{"b":{"a": 1},"d":"1.500","a":null}`+"\n", uint8(0))
	f.Fuzz(func(t *testing.T, usual, odd string, mark uint8) {
		data := strings.Repeat(usual, 10) + odd + strings.Repeat(usual, 4) + odd
		checkAgainstDocuments(t, shape, shape, scalar.Spelling{Lenient: true, Decimal: scalar.DecimalMark(mark % 4)}, []byte(data))
	})
}

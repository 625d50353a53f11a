package jsonl

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/format/scalar"
	"github.com/culvert-sync/culvert/internal/table"
)

const taught = `{"a":1,"a key that fills the vector": 2,"unknown":3,"b":4,"a":5}`

// checkTwins compares the search that this machine uses with the portable one, from each key.
func checkTwins(t *testing.T, text []byte) {
	t.Helper()
	shape := &table.Table{}
	for _, name := range []string{"b", "a key that fills the vector", "a"} {
		shape.Columns = append(shape.Columns, table.Column{Name: name, Type: table.Of(table.String)})
	}
	d := NewDecoder(shape, scalar.Formats{})
	if err := d.DecodeDocument([]byte(taught), table.NewBuilder(shape)); err != nil {
		t.Fatal(err)
	}
	d.row.values[0].quotesMatter = true
	for pos := range text {
		for _, previous := range d.row.keys {
			var got, want [3]scalar.Cell
			next, last := plainMembers(text, pos, previous, got[:])
			if wantNext, wantLast := plainMembersPortably(text, pos, previous, want[:]); next != wantNext || last != wantLast || got != want {
				t.Fatalf("%q from %d: %d and %v, portably %d and %v", text, pos, next, got, wantNext, want)
			}
		}
	}
}

func TestMembersAreFoundAlikeOnEveryMachine(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 0))
	values := []string{"0", "-0.5", "1e3", "01", "1.", "-", "null", "true", "false", `""`, "[]"}
	for range 1500 {
		text := []byte(taught + strings.Repeat(" ", r.IntN(100)))
		for _, c := range []byte("54321") {
			digits := strings.Repeat("7", 1+r.IntN(1+r.IntN(40)))
			value := []string{values[r.IntN(len(values))], digits, "-" + digits + ".7", `"` + digits + digits + `é"`}[r.IntN(4)]
			at := slices.Index(text, c)
			text = slices.Replace(text, at, at+1, []byte(value)...)
		}
		for range r.IntN(3) {
			text = slices.Insert(text, r.IntN(len(text)), "\n\\\" ,}.-\x8a"[r.IntN(9)])
		}
		checkTwins(t, text)
	}
}

func FuzzPlainMembers(f *testing.F) {
	f.Add([]byte(taught + `{"a":-1.5, "a key that fills the vector": "x","unknown":null,"b":false}` + strings.Repeat(" ", reach)))
	f.Fuzz(checkTwins)
}

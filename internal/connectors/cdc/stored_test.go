package cdc

import (
	"bytes"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/table"
)

// The fixture has a line each for a state, a chunk, its end, the log and its position.
func TestReadsWhatVersionOneStored(t *testing.T) {
	text, err := os.ReadFile("testdata/stored-v1.jsonl")
	if err != nil {
		t.Fatal(err)
	}
	lines := bytes.Split(text, []byte("\n"))
	st, err := decode[state]("state", lines[0])
	if p := st.Pending["shop.public.t"]; err != nil || p.Round != 2 || p.Cutter.After[0] != "100" || p.Version.Table.Columns[0].Type.Kind != table.Int {
		t.Errorf("state: %+v, %v", st, err)
	}
	chunk, err := decodeChunk(lines[1])
	if err != nil || chunk.Range.UpTo[0] != "100" || chunk.Table.PrimaryKey.Names()[0] != "id" {
		t.Errorf("chunk: %+v, %v", chunk, err)
	}
	if end, err := decode[chunkEnd]("position", lines[2]); err != nil || end.View != "7:9:8 0/A0" {
		t.Errorf("end: %+v, %v", end, err)
	}
	spec, at, err := decodeLog(lines[3], lines[4])
	if err != nil || at.At != "0/B0" || at.Passed["shop.public.t"] != 3 {
		t.Fatalf("position: %+v, %v", at, err)
	}
	if got := spec.Tables["shop.public.t"]; len(got.Parts) != 2 || !got.Emptied || !slices.Equal(got.Version.Identity, []string{"id"}) {
		t.Errorf("log: %+v", got)
	}
	if _, _, err := decodeLog([]byte(`{"v":2}`), nil); err == nil || !strings.Contains(err.Error(), "version 2") {
		t.Errorf("a newer version gave %v", err)
	}
}

func TestWholeNumbersAreOrderedByValue(t *testing.T) {
	ordered := []split.Value{"-100", "-20", "-3", "0", "9", "10", "18446744073709551615"}
	for i, a := range ordered {
		for j, b := range ordered {
			if got := compareKeys([]split.Value{"1", a}, []split.Value{"1", b}); (got < 0) != (i < j) || (got > 0) != (i > j) {
				t.Errorf("%s and %s gave %d", a, b, got)
			}
		}
	}
}

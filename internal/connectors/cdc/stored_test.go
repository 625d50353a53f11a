package cdc

import (
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/connectors/jdbc/split"
	"github.com/culvert-sync/culvert/internal/table"
)

func TestStoredFormatsKeepOpening(t *testing.T) {
	if p := connectortest.Stored(t, storedState)[0].Pending["shop.public.t"]; p.Cutter.After[0] != "100" || p.Version.Table.Columns[0].Type.Kind != table.Int {
		t.Errorf("state: %+v", p)
	}
	connectortest.Stored(t, storedChunk)
	connectortest.Stored(t, storedChunkEnd)
	spec, _, err := decodeLog(storedLog.Encode(connectortest.Stored(t, storedLog)[0]), storedLogPosition.Encode(connectortest.Stored(t, storedLogPosition)[0]))
	if got := spec.Tables["shop.public.t"]; err != nil || len(got.Parts) != 2 || !got.Emptied {
		t.Errorf("log: %+v, %v", got, err)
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

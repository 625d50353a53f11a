package mysql

import (
	"os"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/connectors/cdc"
)

func TestStoredPositionsStillOpen(t *testing.T) {
	stored, err := os.ReadFile("testdata/positions.v1.txt")
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"binlog.000012:4410", "binlog.000012:4410 (3e11fa47-71ca-11e1-9e33-c80aa9429562:1-5:8)", "mariadb-bin.000002:5000000000 (0-1-77,3-2-9)"}
	for i, line := range strings.Split(strings.TrimSpace(strings.ReplaceAll(string(stored), "\r", "")), "\n") {
		p, err := decodePosition(cdc.Position(line))
		if err != nil || show(p.Position) != want[i] || string(p.encode()) != line {
			t.Fatalf("line %d opens as %s: %v", i+1, show(p.Position), err)
		}
		m, err := decodeMemory(p.memory)
		if err != nil || m.Job != 3000000000 || m.Shadows[0].ID.Name != "_t_gho" || m.Shadows[0].Columns[0].Was != "id" || m.Gone[0].Name != "t" || m.Early[0].Place != 9 {
			t.Errorf("line %d remembers %+v: %v", i+1, m, err)
		}
	}
}

func TestAPositionOfAnotherVersionIsRefused(t *testing.T) {
	if _, err := decodePosition("2\t1\tbinlog.000001\t4\t0\t\t"); err == nil {
		t.Error("it was read")
	}
}

func FuzzPosition(f *testing.F) {
	f.Add("1\t1\tbinlog.000001\t4\t0\t=0-1-2\tAA")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := decodePosition(cdc.Position(text))
		if err != nil {
			return
		}
		_, _ = decodeMemory(p.memory)
		if again, err := decodePosition(p.encode()); err != nil || again.Place() != p.Place() {
			t.Errorf("it reads back as %v: %v", again, err)
		}
	})
}

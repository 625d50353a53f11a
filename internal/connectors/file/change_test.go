package file

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/table"
)

func TestOtherColumnsStartAnotherFile(t *testing.T) {
	r := newRig(t)
	old, planned := r.table("t", "id = int, qty = int"), r.table("t", "id = int, zone = string, amount = int")
	batches := []*table.Batch{r.batch(old, "1,5"), r.batch(planned, `2,"north",6`)}
	s := r.sink(plainOut+"enable_header_write = true", planned)
	r.publish(s, r.stage(s, r.lane(0, 1), 1, batches...))
	files := slices.DeleteFunc(slices.Sorted(maps.Values(r.tree("out"))), func(text string) bool { return !strings.HasPrefix(text, "id") })
	equal(t, files, []string{"id,qty\n1,5\n", "id,zone,amount\n2,north,6\n"})

	_, err := r.tryStage(r.sink(plainOut+"sink_columns = [zone]", planned), r.lane(0, 2), 1, batches...)
	if err == nil || !strings.Contains(err.Error(), `no column "zone"`) {
		t.Errorf("a chosen column is missing, and the error is %v", err)
	}
	if err := (&writer{lane: r.lane(0, 3)}).Change(t.Context(), &table.Change{Before: old, After: old, Steps: []table.Step{{Action: table.Truncate}}}); err == nil {
		t.Error("a truncate passed")
	}
}

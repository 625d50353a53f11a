package table_test

import (
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestJoinKeepsValuesKindsAndMarks(t *testing.T) {
	all, g := tabletest.AllTypes(), tabletest.NewGenerator(1)
	update := table.NewBuilder(all)
	for i := range all.Columns {
		update.AppendUnchanged(i)
	}
	update.EndRowAs(table.UpdateAfter)
	parts := []*table.Batch{g.Batch(all, 30).Slice(3, 14), update.Finish(), g.Batch(all, 5).Slice(2, 2), g.Batch(all, 70)}
	joined := table.Join(parts)
	if got, want := tabletest.Rows(joined), tabletest.Rows(parts...); !slices.Equal(got, want) {
		t.Errorf("got %v\nwant %v", got, want)
	}
	for row := range joined.Rows {
		if joined.IsUnchanged(1, row) != (row == 11) || (joined.Kind(row) == table.UpdateAfter) != (row == 11) {
			t.Errorf("row %d is %s", row, joined.Kind(row))
		}
	}
}

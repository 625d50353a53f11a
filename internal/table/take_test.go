package table_test

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

func TestTakenRowsEqualTheirOriginals(t *testing.T) {
	g := tabletest.NewGenerator(3)
	b := g.Batch(tabletest.AllTypes(), 300).Slice(13, 290)
	all := tabletest.Rows(b)
	for _, n := range []int{0, 1, 7, 600} {
		rows, want := make([]int32, n), []string{}
		for i := range rows {
			rows[i] = g.Rand.Int32N(int32(b.Rows))
			want = append(want, all[rows[i]])
		}
		if diff := cmp.Diff(want, append([]string{}, tabletest.Rows(b.Take(rows))...)); diff != "" {
			t.Fatalf("%d rows:\n%s", n, diff)
		}
	}
}

func TestNullColumnsOfEveryTypeAndLengthAreNull(t *testing.T) {
	for _, c := range tabletest.AllTypes().Columns {
		for _, n := range []int{1, 9, 300_000} {
			a := table.Nulls(c.Type, n)
			if a.Len() != n || a.NullN() != n || !table.IsNull(a, n-1) || !arrow.TypeEqual(a.DataType(), c.Type.Arrow()) {
				t.Errorf("%d nulls of %s have %d rows, %d null, and the type %s", n, c.Type, a.Len(), a.NullN(), a.DataType())
			}
		}
	}
}

package delimited_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/format/formattest"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

// checkSteps compares reading in blocks with reading one row at a time, which converts value by value.
func checkSteps(t *testing.T, o options, shape *table.Table, data []byte, columns ...int) {
	t.Helper()
	one, many := decoder(t, o, shape, columns...), decoder(t, o, shape, columns...)
	if want, got := formattest.DecodeWhole(one, shape, data, 1), formattest.DecodeWhole(many, shape, data, 1000); !slices.Equal(got, want) {
		t.Fatalf("%+v, %q:\n%s", o, data, cmp.Diff(want, got))
	}
	if one.Ragged() != many.Ragged() || one.Empty() != many.Empty() {
		t.Fatalf("%+v, %q: %d ragged and %d empty, want %d and %d", o, data, many.Ragged(), many.Empty(), one.Ragged(), one.Empty())
	}
}

func TestManyRowsReadAsEachDoesAlone(t *testing.T) {
	r, g := rand.New(rand.NewPCG(3, 0)), tabletest.NewGenerator(3)
	g.Plain = true
	batches := []*table.Batch{formattest.Orders(80), g.Batch(tabletest.AllTypes(), 40)}
	for _, o := range dialects[:7] {
		for _, batch := range batches {
			data, err := encoder(t, o, batch.Table).AppendBatch(nil, batch)
			if err != nil {
				t.Fatal(err)
			}
			for i := range 12 {
				columns := [][]int{nil, nil, {0, -1, 2, 3, 4, -1, 6, 7, 8, -1}}[i%3]
				checkSteps(t, o, batch.Table, formattest.Damaged(r, data, "", "x", "\xc3", ",", " ", "\n", "\n,,\n", `\N`, ".", "-"), columns...)
			}
		}
	}
}

package fake_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/table"
	"github.com/culvert-sync/culvert/internal/table/tabletest"
)

const ints = "schema { fields { n = int } }\n"

func TestEachLanesRowsAreCutIntoSplits(t *testing.T) {
	for options, want := range map[string][]int64{
		"":                            {5, 5},
		"row.num = 0":                 nil,
		"row.num = 10, split.num = 3": {4, 4, 4, 4, 2, 2},
		"row.num = 2, split.num = 9":  {1, 1, 1, 1},
		"row.num = 5000000000":        {5e9, 5e9},
	} {
		var sizes []int64
		for _, split := range enumerate(t, plan(t, ints+options, 2), new(connectortest.Pool)) {
			sizes = append(sizes, split.Size)
		}
		if !slices.Equal(sizes, want) {
			t.Errorf("%s: splits of %v, want %v", options, sizes, want)
		}
	}
}

func TestEachEntryIsATableOfItsOwn(t *testing.T) {
	got := map[string]int{}
	for _, b := range run(t, `tables_configs = [
		{ row.num = 3, schema { table = "db.a", fields { n = int } } }
		{ row.num = 1, result_table_name = b, comment = Bees, schema { fields { n = int } } }
		{ schema { fields { n = int } } }
	]`, 2) {
		got[fmt.Sprintf("%s %s %s", b.Table.Catalog, b.Table.ID, b.Table.Comment)] += b.Rows
	}
	if diff := cmp.Diff(map[string]int{"FakeSource db.a ": 6, "FakeSource b Bees": 2, "FakeSource default.default.default ": 10}, got); diff != "" {
		t.Error(diff)
	}
}

func TestARestoreAddsOnlyNewTables(t *testing.T) {
	const a, b = "{ schema { table = a, fields { n = int } } }", "{ schema { table = b, fields { n = int } } }"
	p := new(connectortest.Pool)
	enumerate(t, plan(t, "tables_configs = ["+a+"]", 2), p)
	enumerate(t, plan(t, "tables_configs = ["+a+"]", 5), p)
	var ids []string
	for _, split := range enumerate(t, plan(t, "tables_configs = ["+b+","+a+"]", 1), p) {
		ids = append(ids, split.ID)
	}
	if diff := cmp.Diff([]string{"a/0", "a/1", "b/0"}, ids); diff != "" {
		t.Error(diff)
	}
}

func TestResumingAnywhereGivesTheSameRows(t *testing.T) {
	for _, block := range []string{
		"row.num = 40, schema { fields { s = string, b = bytes, d = \"decimal(50, 3)\", z = timestamp_tz, t = time, v = float16_vector\n" +
			`r { m = "map<boolean, array<double>>", n = "null" } } }`,
		ints + "rows = [{ kind = INSERT, fields = [1] }, { kind = INSERT, fields = [2] }, { kind = INSERT, fields = [3] }]",
	} {
		src := plan(t, block, 1)
		split := enumerate(t, src, new(connectortest.Pool))[0]
		chunks := read(t, open(t, src, 1, table.BatchSize), split)
		all := rowsOf(chunks)
		if len(distinct(all)) != int(split.Size) {
			t.Fatalf("%d distinct rows of %d", len(distinct(all)), split.Size)
		}
		for i, c := range chunks {
			split.Position = c.Position
			rest := read(t, open(t, plan(t, block, 3), 7, table.BatchSize), split)
			if !slices.Equal(rowsOf(rest), all[i+1:]) || c.Progress != int64(i+1) {
				t.Fatalf("after row %d (progress %d): %v", i, c.Progress, rowsOf(rest))
			}
			for _, b := range batchesOf(rest) {
				for _, column := range b.Columns {
					if err := array.ValidateFull(column); err != nil {
						t.Fatal(err)
					}
				}
			}
		}
	}
}

func TestTwoJobsAndTwoLanesGiveOtherRows(t *testing.T) {
	const block = "schema { fields { n = bigint } }"
	if rows := distinct(tabletest.Rows(append(run(t, block, 2), run(t, block, 2)...)...)); len(rows) != 20 {
		t.Errorf("%d distinct rows of 20", len(rows))
	}
}

func TestKeysCountUpOverAllSplitsAndLanes(t *testing.T) {
	var want []string
	for key := range 300 {
		want = append(want, strconv.Itoa(1000+key))
	}
	got := tabletest.Rows(run(t, `
		row.num = 100, split.num = 7, auto.increment.enabled = true, auto.increment.start = 1000
		schema { fields { id = bigint }, primaryKey { name = pk, columnNames = [id] } }`, 3)...)
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestBatchesEndAtTheByteLimit(t *testing.T) {
	src := plan(t, "row.num = 95, string.length = 996, schema { fields { s = string } }", 1)
	var sizes []int
	for _, b := range batchesOf(read(t, open(t, src, 1000, 30_000), enumerate(t, src, new(connectortest.Pool))...)) {
		sizes = append(sizes, b.Rows)
	}
	if want := []int{30, 30, 30, 5}; !slices.Equal(sizes, want) {
		t.Errorf("batches of %v rows, want %v", sizes, want)
	}
}

func TestAHugeSplitStopsWhenToldTo(t *testing.T) {
	src := plan(t, ints+"row.num = 1e12", 1)
	split := enumerate(t, src, new(connectortest.Pool))[0]
	ctx, cancel := context.WithCancel(t.Context())
	err := open(t, src, 10, 1000).Read(ctx, split, func(connector.Chunk) error {
		cancel()
		return nil
	})
	if !errors.Is(err, context.Canceled) {
		t.Errorf("after cancelling: %v", err)
	}
	refused := errors.New("refused")
	if err := open(t, src, 10, 1000).Read(t.Context(), split, func(connector.Chunk) error { return refused }); !errors.Is(err, refused) {
		t.Errorf("after a failed send: %v", err)
	}
}

func TestSplitsAreSpacedAndNothingElseWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		start := time.Now()
		run(t, ints+"row.num = 3, split.num = 3, split.read-interval = 500", 1)
		if took := time.Since(start); took != time.Second {
			t.Errorf("three splits took %v", took)
		}
	})
}

func TestAStreamingJobIdlesAfterItsRows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		src, _ := tryPlan(t, ints, connector.Env{Lanes: 1, Streaming: true})
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()
		p := new(connectortest.Pool)
		if err := src.Enumerate(ctx, p); !errors.Is(err, context.DeadlineExceeded) || len(p.Splits) != 1 {
			t.Errorf("ended with %v and %d splits", err, len(p.Splits))
		}
	})
}

const specFixture = `{"v":1,"data":{"table":"out","seed":"18446744073709551000","first":10,"rows":3,"now":"2025-03-01T09:05:00+02:00"}}`

func TestStoredStateKeepsOpening(t *testing.T) {
	src := plan(t, "schema { fields { n = int, s = string, at = timestamp_tz } }", 1)
	if splits := enumerate(t, src, &connectortest.Pool{Stored: []byte(`{"v":1,"data":{"tables":["out"]}}`)}); splits != nil {
		t.Errorf("added %v again", splits)
	}
	got := rowsOf(read(t, open(t, src, 10, 1000), connector.Split{Spec: []byte(specFixture), Position: []byte(`{"v":1,"data":{"row":2}}`)}))
	if diff := cmp.Diff([]string{`1191310556 | "ccrom" | 2025-12-27T03:27:57+02:00`}, got); diff != "" {
		t.Error(diff)
	}
}

func TestStoredStateThatDoesNotFitIsRefused(t *testing.T) {
	src := plan(t, ints+"rows = [{ kind = INSERT, fields = [1] }]", 1)
	for _, c := range []struct {
		spec, position string
		want           *diag.Code
	}{
		{`{"v":2,"table":[]}`, "", diag.StateTooNew},
		{specFixture, `{"v":2}`, diag.StateTooNew},
		{specFixture, `{"v":1,"data":{"row":-1}}`, diag.StateDamaged},
		{`{"v":1`, "", diag.StateDamaged},
		{`{"v":1,"data":{"table":"gone","rows":1}}`, "", diag.JobChanged},
		{`{"v":1,"data":{"table":"out","fixed":true,"rows":2}}`, "", diag.JobChanged},
		{specFixture, "", diag.JobChanged},
	} {
		err := open(t, src, 10, 1000).Read(t.Context(), connector.Split{Spec: []byte(c.spec), Position: []byte(c.position)}, nil)
		if err == nil || diag.From(err, nil).Code != c.want {
			t.Errorf("%s at %s: %v, want %s", c.spec, c.position, err, c.want.ID)
		}
	}
	if err := src.Enumerate(t.Context(), &connectortest.Pool{Stored: []byte(`{"v":2}`)}); err == nil || diag.From(err, nil).Code != diag.StateTooNew {
		t.Errorf("a newer state gave %v", err)
	}
}

func BenchmarkRandomRows(b *testing.B) {
	const rows = 1_000_000
	src := plan(b, fmt.Sprintf(`row.num = %d, schema { fields { id = bigint, s = string, x = double, d = "decimal(10, 2)", at = timestamp } }`, rows), 1)
	r, split := open(b, src, 1<<16, table.BatchSize), enumerate(b, src, new(connectortest.Pool))[0]
	b.ReportAllocs()
	for b.Loop() {
		if err := r.Read(b.Context(), split, func(connector.Chunk) error { return nil }); err != nil {
			b.Fatal(err)
		}
	}
	b.ReportMetric(float64(b.N*rows)/b.Elapsed().Seconds(), "rows/s")
}

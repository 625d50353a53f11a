package ledger

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
)

func TestImportHoldsAllThatWasExportedAndShutsOutWhatItReplaces(t *testing.T) {
	onBoth(t, func(t *testing.T, fresh func() *Ledger) {
		ctx, from, to := t.Context(), fresh(), fresh()
		earlier := begin(t, from, 9)
		must(must(earlier.RegisterEnumerator(ctx, 1, 1)).Add(ctx, []byte("cursor"), nil))
		check(t, earlier.Close(ctx, Finished, 1))

		run := begin(t, from, 1)
		check(t, run.NoteInitialized(ctx, 0, []string{"orders"}))
		must(must(run.RegisterEnumerator(ctx, 0, 1)).Add(ctx, []byte("state"), splits(3)))
		lane := must(run.RegisterLane(ctx, LaneID{}, 1))
		_, _, err := lane.Claim(ctx, 1, false)
		check(t, err)
		check(t, lane.Inbox().Append(ctx, 4, []byte("parcel")))
		check(t, lane.Record(ctx, &Record{
			Checkpoint: 1, Positions: []Position{{Split: "0", At: []byte("end"), Progress: 10, Finished: true}},
			Tokens: []Token{{Next: Hold, Data: []byte("token")}}, Counts: []Count{{Side: Staged, Table: "orders", Rows: 10}},
		}))
		check(t, lane.Settle(ctx))
		sent := must(from.Export(ctx, 1))
		sizes := []int{len(sent.Initialized), len(sent.Enumerators), len(sent.Memories), len(sent.Splits), len(sent.Lanes), len(sent.Held), len(sent.Inbox), len(sent.Counts)}
		if slices.Contains(sizes, 0) {
			t.Fatalf("something was not exported: %+v", sent)
		}

		replaced := must(must(begin(t, to, 2).Stop(ctx, Failing)).Begin(ctx))
		stale := must(replaced.RegisterLane(ctx, LaneID{}, 1))
		must(must(replaced.RegisterEnumerator(ctx, 0, 1)).Add(ctx, nil, splits(5)))
		check(t, to.Import(ctx, sent, 2))
		got := must(to.Export(ctx, 2))
		if diff := cmp.Diff([]connector.Life{sent.Life}, got.Ancestors); diff != "" || got.Generation <= replaced.Generation {
			t.Errorf("the generation is %d; %s", got.Generation, diff)
		}
		if got.Stamp = sent.Stamp; !cmp.Equal(sent, got) {
			t.Error(cmp.Diff(sent, got))
		}
		if stale.Record(ctx, &Record{Checkpoint: 1}) == nil {
			t.Error("a lane of the replaced state could still write")
		}
	})
}

func TestSnapshotCoversEveryWorkTable(t *testing.T) {
	if !slices.Equal(workTables, []string{"initialized", "enumerators", "splits", "lanes", "held", "inbox"}) {
		t.Error("a new table needs its place in Snapshot, and a new version of the savepoint file")
	}
}

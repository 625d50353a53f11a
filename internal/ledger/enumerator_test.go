package ledger

import (
	"slices"
	"testing"
)

func TestARemovedSplitStaysGoneWhenItsLaneSettles(t *testing.T) {
	onBoth(t, func(t *testing.T, fresh func() *Ledger) {
		ctx, run := t.Context(), begin(t, fresh(), 1)
		lane, enumerator := must(run.RegisterLane(ctx, LaneID{}, 1)), must(run.RegisterEnumerator(ctx, 0, 1))
		must(enumerator.Add(ctx, nil, splits(3)))
		claimed, _, err := lane.Claim(ctx, 1, false)
		check(t, err)
		check(t, enumerator.Remove(ctx, []string{claimed.ID, "unknown"}))
		check(t, lane.Record(ctx, &Record{Checkpoint: 1, Positions: []Position{{Split: claimed.ID, Finished: true}}}))
		check(t, lane.Settle(ctx))
		must(enumerator.Add(ctx, nil, splits(4)[3:]))

		successor := must(run.RegisterEnumerator(ctx, 0, 2))
		if enumerator.Remove(ctx, []string{"1"}) == nil {
			t.Error("an earlier attempt removed a split")
		}
		if ids := must(successor.IDs(ctx)); !slices.Equal(ids, []string{"1", "2", "3"}) {
			t.Errorf("the splits are %q", ids)
		}
	})
}

package ledger

import (
	"fmt"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
)

func parcelsOf(t *testing.T, inbox Inbox) (all string) {
	t.Helper()
	for after := int64(0); ; {
		number, parcel, err := inbox.Next(t.Context(), after)
		if check(t, err); number == 0 {
			return all
		}
		all, after = fmt.Sprintf("%s%d=%s ", all, number, parcel), number
	}
}

func TestInboxOutlivesItsLaneAndShutsOutAnOlderOne(t *testing.T) {
	onBoth(t, func(t *testing.T, fresh func() *Ledger) {
		ctx, l := t.Context(), fresh()
		run := begin(t, l, 1)
		old := must(run.RegisterLane(ctx, LaneID{}, 1)).Inbox()
		for number, parcel := range []string{"a", "b", "c"} {
			check(t, old.Append(ctx, int64(number+1), []byte(parcel)))
		}
		check(t, old.Forget(ctx, 1))
		inbox := must(run.RegisterLane(ctx, LaneID{}, 2)).Inbox()
		if old.Append(ctx, 4, []byte("late")) == nil || old.Forget(ctx, 3) == nil {
			t.Error("an older attempt changed the inbox")
		}
		if got := parcelsOf(t, inbox); got != "2=b 3=c " || !must(l.HasParcels(ctx, 1)) {
			t.Errorf("got %s", got)
		}
		if check(t, run.Close(ctx, Canceled)); must(l.HasParcels(ctx, 1)) {
			t.Error("a closed job kept its parcels")
		}
	})
}

func TestStagedLogWaitsForItsEnumeratorInEveryRun(t *testing.T) {
	onBoth(t, func(t *testing.T, fresh func() *Ledger) {
		ctx, l := t.Context(), fresh()
		run := begin(t, l, 1)
		log := connector.Split{ID: "log", Unbounded: true, Position: []byte("start")}
		for _, spec := range []string{"first", "second"} {
			enumerator, lane := must(run.RegisterEnumerator(ctx, 0, 1)), must(run.RegisterLane(ctx, LaneID{}, 1))
			must(enumerator.Add(ctx, nil, []connector.Split{log}))
			if split, more, err := lane.Claim(ctx, 1, true); split != nil || !more || err != nil {
				t.Fatalf("before the seal: %v, %v, %v", split, more, err)
			}
			amended := *must(enumerator.Find(ctx, "log"))
			amended.Spec = []byte(spec)
			check(t, enumerator.Amend(ctx, nil, amended))
			check(t, enumerator.Seal(ctx))
			split, _, err := lane.Claim(ctx, 1, true)
			if check(t, err); split == nil || string(split.Spec) != spec || string(split.Position) != "start" {
				t.Fatalf("after the seal: %+v", split)
			}
			if enumerator.Amend(ctx, nil, log) == nil {
				t.Error("a split was amended while it was read")
			}
			run = must(must(l.Start(ctx, 1, Outline{})).Begin(ctx))
		}
	})
}

func TestVersion3OpensWhole(t *testing.T) {
	ctx, dir := t.Context(), t.TempDir()
	restoreDump(t, dir, "testdata/v3.sql")
	l := open(t, dir)
	lane := must(must(l.Start(ctx, 7, Outline{})).RegisterLane(ctx, LaneID{}, 1))
	if got := fmt.Sprint(parcelsOf(t, lane.Inbox()), must(l.Counts(ctx, 7))); got != "4=parcel [{read 0 t 5 40} {unfit 0 t 1 0}]" {
		t.Errorf("got %s", got)
	}
}

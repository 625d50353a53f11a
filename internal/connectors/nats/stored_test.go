package nats

import (
	"math/rand/v2"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/nats-io/nats.go"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
)

func TestStoredFormatsKeepOpening(t *testing.T) {
	got := []any{connectortest.Stored(t, storedSpec)[0], connectortest.Stored(t, storedPosition)[0], connectortest.Stored(t, storedToken)[0]}
	want := []any{
		spec{Stream: "ORDERS", Subject: "orders.>", Consumer: "copy", Start: position{Next: 3, Time: 17e17, Taken: spans{{0, 2}}}, End: 90},
		position{Next: 42, Time: 17e17 + 1e9, Taken: spans{{0, 7}, {20, 41}}},
		sent{"shop.orders": 12},
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

// A stream drops a replay only if a later release gives it the id that an earlier one did.
func TestMessageIDsStayTheSame(t *testing.T) {
	ids, err := newIDs(2, connector.Lane{Job: connector.Job{Incarnation: "aaaaaaaaaa"}, Source: 1, Index: 3})
	message := &nats.Msg{Subject: "orders.new", Header: nats.Header{"k": {"v"}}, Data: []byte(`{"id":1}`)}
	if got := ids.of("shop.orders", 12, message); err != nil || got != "aaaaaaaaaa-2-1-3-12-79yxfjc2rvp1" {
		t.Errorf("it is %s (%v)", got, err)
	}
}

func TestSpansHoldExactlyWhatWasAdded(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	for range 200 {
		var s spans
		var model [70]bool
		for range 12 {
			first := random.Uint64N(60)
			last := first + random.Uint64N(6)
			for s = s.with(first, last); first <= last; first++ {
				model[first] = true
			}
		}
		runs := 0
		for n, want := range model {
			if want && (n == 0 || !model[n-1]) {
				runs++
			}
			if s.has(uint64(n)) != want {
				t.Fatalf("%v is wrong about %d", s, n)
			}
		}
		if runs != len(s) {
			t.Fatalf("%v is not the shortest", s)
		}
	}
}

package redis

import (
	"slices"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/connector/connectortest"
)

func TestStoredFormatsKeepOpening(t *testing.T) {
	if p := connectortest.Stored(t, storedPosition)[0]; !p.Pass.Keys.seen(digestOf("a")) || p.Pass.Slots.has(8) {
		t.Errorf("the position is %v", p)
	}
	if s := connectortest.Stored(t, storedSpec)[0]; s.Table != "users" || !s.Slots.has(9) {
		t.Errorf("the split is %v", s)
	}
	if d := connectortest.Stored(t, storedState)[0]; len(d.Parts) != 2 {
		t.Errorf("the state is %v", d)
	}
}

// A later release finds an earlier one's stages and connections by these names.
func TestNamesInRedisStayTheSame(t *testing.T) {
	lane := connector.Lane{Job: connector.Job{Incarnation: "00000000ab"}, Index: 1, Epoch: connector.Epoch{Generation: 2, Attempt: 1}}
	got := []string{connectortest.Stored(t, storedToken)[0].key(0), laneName(lane, 0) + epochText(lane.Epoch), indexKey(lane.Job.Life(), 0)}
	want := []string{"culvert:lane:00000000ab:0:0.1:2.1:7:{3560}", "culvert:lane:00000000ab:0:0.1:2.1", "culvert:lane:00000000ab:0:stages"}
	if !slices.Equal(got, want) {
		t.Errorf("the names are %q", got)
	}
}

func FuzzStoredFormats(f *testing.F) {
	f.Add([]byte(`{"v":1,"data":{"slots":[[0,9]],"pass":{"slots":[[0,7]],"keys":{"page":1,"seen":"qW+vcFrxaDTmxjK2HpZOHw=="}}}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		if p, err := storedPosition.Decode(data); err == nil {
			if _, err := storedPosition.Decode(storedPosition.Encode(p)); err != nil {
				t.Error(err)
			}
		}
		if token, err := storedToken.Decode(data); err == nil {
			for _, slot := range token.Slots {
				token.key(slot)
			}
		}
	})
}

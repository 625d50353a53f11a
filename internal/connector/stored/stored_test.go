package stored

import (
	"testing"

	"github.com/culvert-sync/culvert/internal/diag"
)

type position struct {
	Row int `json:"row"`
}

var positions = Format[position]{Name: "position", Version: 2, Sound: func(p position) bool { return p.Row >= 0 }}

func TestThisVersionAndEarlierOnesAreRead(t *testing.T) {
	if got := string(positions.Encode(position{7})); got != `{"v":2,"data":{"row":7}}` {
		t.Errorf("stored as %s", got)
	}
	for raw, want := range map[string]int{`{"v":2,"data":{"row":7}}`: 7, `{"v":1,"data":{"row":3}}`: 3, `{"v":2,"data":{}}`: 0, ``: 99} {
		if got, err := positions.DecodeOr([]byte(raw), position{99}); err != nil || got.Row != want {
			t.Errorf("%s gave %v, %v", raw, got, err)
		}
	}
}

func TestANewerVersionIsToldFromDamage(t *testing.T) {
	for want, values := range map[*diag.Code][]string{
		diag.StateTooNew:  {`{"v":3,"data":{"row":7}}`, `{"v":3,"data":[]}`, `{"v":3}`},
		diag.StateDamaged: {`{"v":2,"data":{"row":-1}}`, `{"v":2,"data":[]}`, `{"v":2,"row":7}`, `{"data":{}}`, `{"v":2`, `null`, `7`, "\x00"},
	} {
		for _, raw := range values {
			if _, err := positions.Decode([]byte(raw)); err == nil || diag.From(err, nil).Code != want {
				t.Errorf("%s gave %v, want %s", raw, err, want.ID)
			}
		}
	}
}

func FuzzWhatIsReadCanBeStoredAgain(f *testing.F) {
	f.Add([]byte(`{"v":1,"data":{"row":3}}`))
	f.Fuzz(func(t *testing.T, raw []byte) {
		if p, err := positions.Decode(raw); err == nil {
			if again, err := positions.Decode(positions.Encode(p)); err != nil || again != p {
				t.Errorf("%v became %v, %v", p, again, err)
			}
		}
	})
}

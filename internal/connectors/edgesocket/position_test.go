package edgesocket

import (
	"bytes"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"testing"

	"github.com/culvert-sync/culvert/internal/connector/connectortest"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

func TestStateOfVersionOneOpensAndALaterOneIsRefused(t *testing.T) {
	equal(t, connectortest.Stored(t, storedPosition)[0].WALs["w"].Last, wire.Mark{Number: 5, Checksum: 6})

	parcel, err := os.ReadFile("testdata/parcel-v1.bin")
	check(t, err)
	records, err := parseParcel(parcel)
	check(t, err)
	equal(t, fmt.Sprintf("%s %d %s", records[0].client, records[0].id, records[0].event), "::1 7 event")

	_, later := parseParcel([]byte{2})
	equal(t, diag.From(later, diag.Internal).Code, diag.StateTooNew)
	_, short := parseParcel(parcel[:len(parcel)-1])
	equal(t, diag.From(short, diag.Internal).Code, diag.StateDamaged)
}

func TestPositionStaysBoundedAndForgetsTheQuietest(t *testing.T) {
	p, _ := parsePosition(nil)
	for i := range int64(maxWALs + 2) {
		p.passEvents(fmt.Sprint(i), wire.Mark{Number: 1}, 1, true)
		p.passEvents("0", wire.Mark{Number: i + 1}, 1, true)
		p.passParcel(i, []record{{client: fmt.Sprint(i), id: 1}, {client: "gappy", id: 2*i + 1}})
	}
	p, err := parsePosition(p.encode())
	check(t, err)
	gappy := p.Clients["gappy"].IDs
	equal(t, [3]int{len(p.WALs), len(p.Clients), len(gappy)}, [3]int{maxWALs, maxClients, maxSpans})
	equal(t, [3]bool{p.WALs["0"].Seen > 0, p.WALs["2"].Seen > 0, p.WALs["3"].Seen > 0}, [3]bool{true, false, true})
	equal(t, gappy.runEnd(2*maxWALs+3), 2*maxWALs+3)
	equal(t, gappy.with(1).runEnd(1), 1) // a client that starts over is still answered
}

func TestSpansHoldExactlyTheirIds(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, base := range []int64{1, math.MaxInt64 - 99} {
		var s spans
		var has [101]bool
		for range 300 {
			n := random.Int64N(100)
			s, has[n] = s.with(base+n), true
			for i, end := int64(99), int64(0); i >= 0; i-- {
				if !has[i] {
					end = 0
				} else if !has[i+1] {
					end = base + i
				}
				equal(t, s.runEnd(base+i), end)
			}
		}
	}
}

func FuzzParcels(f *testing.F) {
	f.Add(encodeParcel([]record{{client: "::1", id: 1, event: []byte("a")}, {id: 2}}))
	f.Fuzz(func(t *testing.T, parcel []byte) {
		if records, err := parseParcel(parcel); err == nil && !bytes.Equal(encodeParcel(records), parcel) {
			t.Errorf("got %+v", records)
		}
	})
}

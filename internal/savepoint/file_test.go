//go:build unix

package savepoint

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"os"
	"regexp"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/culvert-sync/culvert/internal/connector"
	"github.com/culvert-sync/culvert/internal/diag"
	"github.com/culvert-sync/culvert/internal/ledger"
)

const fixture = "testdata/v1/7/00000001-0123456789-g5.savepoint"

// expectNowhere also looks inside the file's binary values.
func expectNowhere(t *testing.T, place string, secrets ...string) {
	t.Helper()
	text := must(os.ReadFile(place))
	for _, quoted := range regexp.MustCompile(`"([A-Za-z0-9+/=]+)"`).FindAllSubmatch(text, -1) {
		text, _ = base64.StdEncoding.AppendDecode(text, quoted[1])
	}
	for _, secret := range secrets {
		if bytes.Contains(text, []byte(secret)) {
			t.Errorf("%s holds %q", place, secret)
		}
	}
}

func TestFileOfVersion1Restores(t *testing.T) {
	ctx, m := t.Context(), newMachine(t, Config{DefaultDir: "testdata/v1"})
	check(t, m.restore(7, 7))
	j := must(m.ledger.Job(ctx, 7))
	run := must(must(m.ledger.Start(ctx, 7, j.Outline)).Begin(ctx))
	lane := must(run.RegisterLane(ctx, ledger.LaneID{Index: 1}, 1))
	split, _, err := lane.Claim(ctx, 2, false)
	check(t, err)
	number, parcel, err := lane.Inbox().Next(ctx, 0)
	check(t, err)
	for _, c := range []struct{ got, want any }{
		{j.Name, "orders"},
		{j.Outline, ledger.Outline{Shape: "shape", Digest: "digest", Footing: map[string]string{"table": "target"}}},
		{j.Ancestors, []connector.Life{{ID: 6, Incarnation: "abcdefabcd", Generation: 2, Checkpoints: 1}, {ID: 7, Incarnation: "0123456789", Generation: 5, Checkpoints: 3}}},
		{lane.Epoch.Generation > 5, true},
		{lane.Checkpoint, int64(3)},
		{lane.Settled, map[int]connector.Token{0: []byte("settled")}},
		{*split, ledger.Split{Split: connector.Split{ID: "caf\xe9", Spec: []byte("spec"), Size: 10, Position: []byte("at")}, Progress: 4}},
		{must(run.RegisterEnumerator(ctx, 0, 1)).State, []byte("state")},
		{must(run.RegisterEnumerator(ctx, 1, 1)).Previous, []byte("cursor")},
		{must(run.Held(ctx, 0)), []connector.Token{[]byte("held")}},
		{must(run.Initialized(ctx, 0)), []string{"shop.orders"}},
		{fmt.Sprint(number, " ", string(parcel)), "9 parcel"},
		{must(m.ledger.Counts(ctx, 7)), []ledger.Count{{Side: ledger.Read, Table: "shop.orders", Rows: 14, Bytes: 140}}},
	} {
		if diff := cmp.Diff(c.want, c.got); diff != "" {
			t.Error(diff)
		}
	}
	data := must(os.ReadFile(fixture))
	if !bytes.Equal(must(encode(must(decode(data, 7, fixture)))), data) {
		t.Error("what is written has changed, so it needs a new version")
	}
}

// The fuzzer could never hit a checksum, so each input is also tried with the right one.
func FuzzDecode(f *testing.F) {
	data := must(os.ReadFile(fixture))
	_, body, _ := bytes.Cut(data, []byte("\n"))
	f.Add(data)
	f.Add(body)
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, data := range [][]byte{input, fmt.Appendf(nil, "culvert-savepoint 1 %s\n%s", checksum(input), input)} {
			s, err := decode(data, 7, "file")
			if err == nil {
				_, err = decode(must(encode(s)), 7, "file")
				check(t, err)
			} else if code := diag.From(err, nil).Code; code != diag.SavepointDamaged && code != diag.SavepointTooNew {
				t.Fatal(err)
			}
		}
	})
}

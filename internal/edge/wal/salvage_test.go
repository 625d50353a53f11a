package wal

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/culvert-sync/culvert/internal/edge/tail"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

func (b *bench) bytes() []byte {
	b.Helper()
	content, err := os.ReadFile(b.options.Path)
	b.check(err)
	return content
}

func (b *bench) replace(content []byte) {
	b.Helper()
	b.close()
	b.check(os.WriteFile(b.options.Path, content, 0o600))
	b.reopen()
}

const waiting = 30

// backlog makes a file with a batch of one event for each of waiting, and the free pages of settled ones.
func backlog(t *testing.T) (*bench, []byte) {
	b := newBench(t, 8<<20)
	for i := range waiting + 10 {
		b.check(b.Append(noise(100+i*i*20), []tail.Position{{Key: fmt.Sprint(i % 3), Value: []byte{byte(i)}}}, 0))
	}
	b.Settle(wire.Mark{Number: 10})
	b.check(b.Sync(t.Context()))
	b.close()
	return b, b.bytes()
}

func TestDamageCostsOnlyTheRowsThatItTouches(t *testing.T) {
	b, sound := backlog(t)
	inBatch := bytes.Index(sound, noise(100 + 20*20*20)[0][:30]) + 20
	for _, c := range []struct {
		name   string
		damage func(file []byte) []byte
		kept   int
		says   string
	}{
		{"a torn end", func(f []byte) []byte { return f[:len(f)-pageSize-100] }, waiting - 1, "lost 1 events in 1 batches"},
		{"a flipped byte", func(f []byte) []byte { f[inBatch]++; return f }, waiting - 1, "lost 1 events in 1 batches"},
		{"no header or schema", func(f []byte) []byte { clear(f[:pageSize]); return f }, waiting, "lost nothing"},
		{"no root of the batches", func(f []byte) []byte { clear(f[5*pageSize : 6*pageSize]); return f }, waiting, "lost nothing"},
		{"no state", func(f []byte) []byte { clear(f[2*pageSize : 3*pageSize]); return f }, waiting, "lost its state"},
		{"no positions", func(f []byte) []byte { clear(f[3*pageSize : 4*pageSize]); return f }, waiting, "3 file positions"},
		{"an empty file", func([]byte) []byte { return nil }, 0, "lost its state"},
		{"garbage", func([]byte) []byte { return bytes.Repeat([]byte("\rgarbage"), 9000) }, 0, "lost its state"},
	} {
		b.replace(c.damage(slices.Clone(sound)))
		reread := strings.Contains(c.says, "state") || strings.Contains(c.says, "positions")
		if kept := len(b.unsettled()); kept != c.kept || !strings.Contains(b.log.String(), c.says) || b.State().Reread != reread {
			t.Errorf("%s: kept %d batches, want %d and %q\n%s", c.name, kept, c.kept, c.says, &b.log)
		}
		b.add("more")
		if b.reopen(); b.log.Len() > 0 {
			t.Errorf("%s: the repair did not last: %s", c.name, &b.log)
		}
	}

	b.replace(sound)
	b.sql("DELETE FROM agent_batch WHERE number IN (15, 16)")
	if b.reopen(); b.State().Lost != 2 || len(b.unsettled()) != waiting-2 {
		t.Errorf("two deleted rows gave %+v\n%s", b.State(), &b.log)
	}
}

func TestNoDamageGoesUnnoticedOrStopsTheWAL(t *testing.T) {
	b, sound := backlog(t)
	random := rand.New(rand.NewPCG(7, 7))
	for range 120 {
		// The bytes that matter most lie at the two ends of the first pages.
		file, page := slices.Clone(sound), random.IntN(len(sound)/pageSize)>>random.IntN(6)
		at := page*pageSize + []int{random.IntN(110), pageSize - 1 - random.IntN(600), random.IntN(pageSize)}[random.IntN(3)]
		file[at] ^= 1 << random.IntN(8)
		b.replace(file)
		state, kept := b.State(), len(b.unsettled())
		if int64(kept)+state.Lost != waiting || kept < waiting && b.log.Len() == 0 {
			t.Fatalf("a flip at %d left %d batches, and %d counted as lost\n%s", at, kept, state.Lost, &b.log)
		}
		if err := b.Append(noise(30_000), nil, 0); errors.Is(err, ErrDamaged) {
			t.Fatalf("a flip at %d was not repaired: %v", at, err)
		}
	}
}

func TestStopDuringARepairLeavesTheFileForTheNextStart(t *testing.T) {
	b, file := backlog(t)
	clear(file[:100])
	b.check(os.WriteFile(b.options.Path, file, 0o600))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if err := salvage(stopped, b.options.Path, ErrDamaged, b.options.Log); !errors.Is(err, context.Canceled) || !bytes.Equal(b.bytes(), file) {
		t.Fatalf("got %v, want no change", err)
	}
	if b.reopen(); len(b.unsettled()) != waiting {
		t.Errorf("%d batches are left", len(b.unsettled()))
	}
}

func FuzzPages(f *testing.F) {
	fixture, err := os.ReadFile("testdata/v1.db")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(uint16(5*pageSize), []byte{tableLeaf, 0, 0, 0, 9})
	f.Add(uint16(6*pageSize-60), []byte{0xff, 0xff, 0x7f, 1, 9})
	f.Fuzz(func(t *testing.T, at uint16, patch []byte) {
		file := slices.Clone(fixture)
		copy(file[int(at)%len(file):], patch)
		found, err := search(t.Context(), newPageFile(bytes.NewReader(file), int64(len(file))))
		if err != nil || len(found.batches) > 3 {
			t.Errorf("%v, %+v", err, found)
		}
	})
}

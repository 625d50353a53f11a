package ship

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/culvert-sync/culvert/internal/edge/config"
	"github.com/culvert-sync/culvert/internal/edge/wal"
	"github.com/culvert-sync/culvert/internal/edge/wire"
)

func TestBackoffDoublesUpToItsCapWithJitter(t *testing.T) {
	for failures, most := range map[int]time.Duration{0: time.Second, 3: 8 * time.Second, 6: time.Minute, 1 << 30: time.Minute} {
		seen := map[time.Duration]bool{}
		for range 100 {
			pause := backoff(failures, time.Second, time.Minute)
			if seen[pause] = true; pause < most/2 || pause > most {
				t.Fatalf("after %d failures it waits %s, want half to all of %s", failures, pause, most)
			}
		}
		if len(seen) < 50 {
			t.Errorf("after %d failures there are only %d different pauses", failures, len(seen))
		}
	}
}

func TestBatchThatIsTooLargeGivesUpItsLargestEvents(t *testing.T) {
	b := wal.Batch{Blob: wire.AppendBlob(nil, []byte("a\nbbbbb\nc\ndddddddd\n"))}
	b.Info, _ = b.Blob.Check()
	if got, err := largest(b, 4); err != nil || !slices.Equal(got, []int{3, 1}) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestOnlyTheEndOfABacklogAsksForACheckpoint(t *testing.T) {
	var b burst
	for _, full := range []int{0, 10, 10, 100} {
		for range full {
			b.add(wire.BlobTarget)
		}
		early := b.over
		if b.add(100); early || b.over != (full == 100) {
			t.Errorf("after %d full batches: %v, and after a short one: %v", full, early, b.over)
		}
	}
}

func TestHostIsLookedUpAtEveryConnect(t *testing.T) {
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()
	w, err := wal.Open(ctx, wal.Options{MaxSize: 1 << 20})
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close() //nolint:errcheck // in memory
	s := &Shipper{WAL: w, Log: slog.New(slog.DiscardHandler), Counters: &Counters{}, Config: &config.Config{
		Output: config.Output{Endpoints: []string{"hub.invalid:1"}, Backoff: time.Millisecond, MaxBackoff: time.Millisecond},
	}}

	var lookedUpAgain atomic.Bool
	defer func(usual *net.Resolver) { net.DefaultResolver = usual }(net.DefaultResolver)
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		if s.Counters.Failures.Load() >= 3 {
			lookedUpAgain.Store(true)
			stop()
		}
		return nil, errors.New("no name server")
	}}
	if err := s.Run(ctx); err != nil || !lookedUpAgain.Load() {
		t.Errorf("%v, with no look-up after %d failures", err, s.Counters.Failures.Load())
	}
}

package gcpace

import (
	"runtime"
	"runtime/metrics"
	"testing"
	"time"
)

func awaitPercent(t *testing.T, want uint64) {
	t.Helper()
	got := []metrics.Sample{{Name: "/gc/gogc:percent"}}
	for range 1000 {
		runtime.GC()
		time.Sleep(10 * time.Millisecond)
		if metrics.Read(got); got[0].Value.Uint64() == want {
			return
		}
	}
	t.Fatalf("the collector waits for %d%%, want %d%%", got[0].Value.Uint64(), want)
}

func TestThePaceFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	Start()
	buffers := make([]byte, 100<<20)
	awaitPercent(t, 33)
	runtime.KeepAlive(buffers)
	awaitPercent(t, 200)
}

func TestAHeapOfPointersIsPacedAsGoPacesIt(t *testing.T) {
	if got := percent(1<<30, 1<<30); got != 100 {
		t.Errorf("got %d%%", got)
	}
}

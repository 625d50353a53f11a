// Package gcpace sets how much garbage the process makes between two collections.
//
// Go's rule, as much as is live, suits heaps of pointers. Ours is mostly buffers, which cost
// nothing to collect: a small job would collect far too often, and a large one would hold
// twice the memory that it needs.
package gcpace

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const leastGarbage = 24 << 20

// Start paces the collector from now on, unless GOGC does. A memory limit still holds.
func Start() {
	runtime.MemProfileRate = 0 // nothing reads the profile, and nearly every buffer would be sampled
	if os.Getenv("GOGC") == "" {
		pace()
	}
}

func pace() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/total:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(percent(heap[0].Value.Uint64(), heap[1].Value.Uint64()))
	// An object that nothing points to is cleaned up after the next collection.
	runtime.AddCleanup(new(*byte), func(struct{}) { pace() }, struct{}{})
}

// percent allows garbage in proportion to the bytes that a collection must scan.
func percent(live, scanned uint64) int {
	// A pace may outlast the collection after it, so it must not be wild for a heap that has grown by then.
	const least, most = 33, 200
	return int(min(max(100*max(leastGarbage, scanned)/max(live, 1), least), most))
}

package memory

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"sync"
)

// The garbage allowed between collections: this much, or a share of a larger heap.
const (
	minGarbage     = 32 << 20
	garbagePercent = 15
)

// PaceCollector fits Go's collector, for the rest of the process, to a heap that is
// mostly large buffers with no pointers. Such a heap is cheap to mark, so it need not
// double between collections; and a small one need not be collected every few megabytes.
var PaceCollector = sync.OnceFunc(func() { pace(struct{}{}) })

func pace(struct{}) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	const smallestHeap = 4 << 20 // which Go scales by the percentage too
	debug.SetGCPercent(max(int(100*minGarbage/max(live[0].Value.Uint64(), smallestHeap)), garbagePercent))
	runtime.AddCleanup(new(*byte), pace, struct{}{}) // runs after the next collection
}

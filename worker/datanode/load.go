package datanode

import (
	"runtime"
	"sync"
	"time"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/worker"
)

const (
	// lowDiskBytes is the room for spills below which a heartbeat gives the reason DiskFull.
	lowDiskBytes = 64 << 20
	// leastWindow keeps heartbeats that come close together from measuring noise.
	leastWindow = 400 * time.Millisecond
)

// A loadSampler measures the use of the machine from one sample to the next.
type loadSampler struct {
	mu    sync.Mutex
	taken time.Time
	cpu   time.Duration
	rate  float64
}

// sample gives the share of the processors used since the last sample, the share of
// their memory that queries hold, and the state of the disk that they spill to.
func (l *loadSampler) sample(w *worker.Worker) *idl.TLoadSample {
	sample := &idl.TLoadSample{MemoryUsageRate: min(100*float64(w.Memory().Used())/float64(w.Budget().Queries), 100)}
	if free, total := durable.Space(w.SpillDir()); total > 0 {
		sample.FreeDiskSpace, sample.DiskUsageRate = free, 1-free/total
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if now := time.Now(); now.Sub(l.taken) >= leastWindow {
		cpu := processCPU()
		if !l.taken.IsZero() {
			l.rate = min(100*float64(cpu-l.cpu)/float64(now.Sub(l.taken))/float64(runtime.NumCPU()), 100)
		}
		l.taken, l.cpu = now, cpu
	}
	sample.CpuUsageRate = l.rate
	return sample
}

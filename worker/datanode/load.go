package datanode

import (
	"runtime"
	"sync"
	"time"

	idl "github.com/querndb/quern/idl/datanode"
	"github.com/querndb/quern/worker"
)

// A loadSampler measures the use of the machine from one sample to the next.
type loadSampler struct {
	mu    sync.Mutex
	taken time.Time
	cpu   time.Duration
}

// sample gives the share of the processors used since the last sample, the share of
// their memory that queries hold, and the state of the disk that they spill to.
func (l *loadSampler) sample(w *worker.Worker) *idl.TLoadSample {
	sample := &idl.TLoadSample{MemoryUsageRate: min(100*float64(w.Memory().Used())/float64(w.Budget().Queries), 100)}
	if free, total := diskSpace(w.SpillDir()); total > 0 {
		sample.FreeDiskSpace, sample.DiskUsageRate = free, 1-free/total
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now, cpu := time.Now(), processCPU()
	if elapsed := now.Sub(l.taken); !l.taken.IsZero() && elapsed > 0 {
		sample.CpuUsageRate = min(100*float64(cpu-l.cpu)/float64(elapsed)/float64(runtime.NumCPU()), 100)
	}
	l.taken, l.cpu = now, cpu
	return sample
}

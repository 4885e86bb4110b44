package worker

import (
	"os"
	"runtime"
	"runtime/debug"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// MinMemory is the least that a worker needs beside its cache.
	MinMemory = 16 << 20
	// fallbackMemory stands in for the size of a machine that does not tell.
	fallbackMemory = 4 << 30
	maxPoolBytes   = 512 << 20
	maxRowBytes    = 1 << 30

	defaultMemoryPercent = 80 // of the machine
	defaultCachePercent  = 25 // of the total
	// These are of what the cache leaves. The rest is for the collector, RPC buffers,
	// and state that overdraws its account because it cannot spill.
	queriesPercent = 60
	poolPercent    = 10
	rowsPercent    = 10
)

// A Budget is a division of a worker's memory, in bytes.
type Budget struct {
	Total int64
	// Cache keeps column data between queries.
	Cache int64
	// Queries is the limit of the tree of accounts.
	Queries int64
	// Pool keeps freed buffers for reuse.
	Pool int64
	// Rows bounds the recent rows of native tables, which wait for a flush.
	Rows int64
}

func divide(total, cache int64) (Budget, error) {
	if total == 0 {
		total = machineMemory() / 100 * defaultMemoryPercent
	}
	if cache < 0 {
		cache = min(total/100*defaultCachePercent, max(total-MinMemory, 0))
	}
	rest := total - cache
	if rest < MinMemory {
		return Budget{}, sqlerr.New(sqlerr.InvalidParameterValue,
			"a worker needs %d MiB beside its cache, and has %d MiB with a cache of %d MiB", MinMemory>>20, total>>20, cache>>20).
			WithHint("Raise --memory, or lower --cache.")
	}
	return Budget{
		Total: total, Cache: cache, Queries: rest / 100 * queriesPercent,
		Pool: min(rest/100*poolPercent, maxPoolBytes), Rows: min(rest/100*rowsPercent, maxRowBytes),
	}, nil
}

// tuneRuntime fits the process to a worker, except where Go's own variables are set.
func tuneRuntime(budget Budget, threads int) {
	memory.SetPoolLimit(budget.Pool)
	if os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(budget.Total)
	}
	if os.Getenv("GOGC") == "" {
		memory.PaceCollector()
	}
	// With every processor busy, Go looks at the network only every 10 ms.
	if os.Getenv("GOMAXPROCS") == "" && runtime.GOMAXPROCS(0) <= threads {
		runtime.GOMAXPROCS(threads + 1)
	}
}

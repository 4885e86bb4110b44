// Package readahead lets drivers scan remote files without waiting for them. It is not
// a supported API.
//
// A Window goes ahead of a scan's drivers. For each coming split it asks the format
// which extents will be read, joins those that lie close, and fetches them in parallel
// on the I/O pool. Each driver's reader runs as a coroutine: when it wants bytes that
// have not come, it is suspended where it stands, and the driver gets a *wait.Blocked.
// So the decoders are the same as for local files, and know nothing of all this.
package readahead

import (
	"context"
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// How far a Window reaches past the splits that are being read. It starts short, so
// that a scan which ends early wastes little, and grows as splits are finished.
const (
	firstReach = 3 << 20
	maxReach   = 64 << 20
	// leastWeight is what even a tiny split counts for, as it costs requests.
	leastWeight = 256 << 10
	// memoryShare is the part of the limit that the reach, and so also one split, may take.
	memoryShare = 16
)

// Config describes a scan.
type Config struct {
	Files  files.System
	Splits []plan.Split
	// Needs says what a split's reader will want. It may read the file through
	// files.OpenVersion, and its failure only means that nothing is fetched ahead.
	Needs func(context.Context, plan.Split) (format.Needs, error)
	// Run calls a function that blocks, and does not wait for it.
	Run func(func())
	// Memory is charged for the bytes that are fetched and not yet read.
	Memory *memory.Account
}

// A Window is safe for concurrent use.
type Window struct {
	Config
	ctx   context.Context
	limit int64 // on reach
	meter files.Meter
	// maybeUse says whether the latest split that had Maybe extents read any.
	maybeUse atomic.Int32

	mu          sync.Mutex
	next        int // the first split that ahead has not come to
	ahead       map[splitKey]*buffer
	taken       map[splitKey]bool // by a reader, before ahead came to them
	held, reach int64             // weights
}

// The values of maybeUse.
const (
	useUnknown int32 = iota
	useSome
	useNone
)

type splitKey struct {
	file  *plan.File
	begin int64
}

func keyOf(split plan.Split) splitKey { return splitKey{split.File, split.Begin} }

func weightOf(split plan.Split) int64 { return max(split.Bytes, leastWeight) }

// NewWindow starts on the first splits. The window must be closed.
func NewWindow(ctx context.Context, config Config) *Window {
	w := &Window{Config: config, limit: maxReach, ahead: make(map[splitKey]*buffer), taken: make(map[splitKey]bool)}
	if limit := config.Memory.Limit(); limit > 0 {
		w.limit = min(maxReach, limit/memoryShare)
	}
	w.ctx, w.reach = files.WithMeter(ctx, &w.meter), min(firstReach, w.limit)
	w.advance()
	return w
}

// advance starts on the splits within reach. The caller holds w.mu.
func (w *Window) advance() {
	for ; w.next < len(w.Splits) && w.held < w.reach; w.next++ {
		split := w.Splits[w.next]
		key := keyOf(split)
		if !w.taken[key] && w.ahead[key] == nil && split.File != nil && files.IsRemote(split.File.Path) {
			w.ahead[key] = newBuffer(w, split)
			w.held += weightOf(split)
		}
		delete(w.taken, key)
	}
}

// take returns the buffer of a remote split, for the caller to pass to finish.
func (w *Window) take(split plan.Split) *buffer {
	w.mu.Lock()
	defer w.mu.Unlock()
	key := keyOf(split)
	b := w.ahead[key]
	if b == nil {
		b, w.taken[key] = newBuffer(w, split), true
	} else {
		delete(w.ahead, key)
		w.held -= weightOf(split)
	}
	w.advance()
	return b
}

// finish frees a buffer. whole says that its split was read to the end.
func (w *Window) finish(b *buffer, whole bool) {
	if use := b.close(); !whole {
		return
	} else if use != useUnknown {
		w.maybeUse.Store(use)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.reach = min(w.reach+4*weightOf(b.split), w.limit)
	w.advance()
}

// expectsMaybe reports whether Maybe extents are worth fetching before a row has passed.
func (w *Window) expectsMaybe(sure, maybe int64) bool {
	const cheap = 8 // times the bytes that are fetched anyway
	use := w.maybeUse.Load()
	return use == useSome || use == useUnknown && maybe <= cheap*sure
}

// Close stops fetching, and releases the memory.
func (w *Window) Close() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, b := range w.ahead {
		b.close()
	}
	clear(w.ahead)
	w.next = len(w.Splits)
}

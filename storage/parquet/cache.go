package parquet

import (
	"encoding/binary"
	"hash/maphash"
	"sync"

	"github.com/dgraph-io/ristretto/v2"
)

const (
	footerBudget = 32 << 20
	// A large cache gives this share of its budget to footers and page indexes as well.
	indexShare, largeCache = 8, 256 << 20
	// No chunk may take more than this share of the budget.
	maxChunkShare = 8
	// ristretto wants ten counters for each entry that it may hold.
	footerCounters       = 64 << 10
	bytesPerChunkCounter = 8 << 10
	bytesPerIndexCounter = 512
	minChunkCounters     = 4 << 10
	maxChunkCounters     = 4 << 20
	missSlots            = 16 << 10
)

// A cache keeps footers and decoded chunks by file version, under a budget each,
// so that columns never push footers out.
type cache struct {
	footers *ristretto.Cache[string, any]           // and page indexes
	chunks  *ristretto.Cache[string, *decodedChunk] // nil if there is no budget
	budget  int64
	// clearing is shared by every use of the stores, which must not overlap their Clear.
	clearing sync.RWMutex

	mu     sync.Mutex
	seed   maphash.Seed
	missed int64  // bytes of all the chunks ever looked for in vain
	misses []miss // the latest of them, by hash
}

// A miss records when a chunk was last wanted, as the value of cache.missed.
type miss struct {
	hash uint64
	at   int64
}

func newCache(budget int64) *cache {
	var extra int64
	if budget >= largeCache {
		extra = budget / indexShare
	}
	c := &cache{footers: newStore[any](footerBudget+extra, min(footerCounters+extra/bytesPerIndexCounter, maxChunkCounters))}
	budget -= extra
	if budget > 0 {
		counters := min(max(budget/bytesPerChunkCounter, minChunkCounters), maxChunkCounters)
		c.chunks = newStore[*decodedChunk](budget, counters)
		c.budget, c.seed, c.misses = budget, maphash.MakeSeed(), make([]miss, missSlots)
	}
	return c
}

func newStore[V any](budget, counters int64) *ristretto.Cache[string, V] {
	store, err := ristretto.NewCache(&ristretto.Config[string, V]{NumCounters: counters, MaxCost: budget, BufferItems: 64})
	if err != nil {
		panic(err) // only a size of zero is refused
	}
	return store
}

func (c *cache) close() {
	c.footers.Close()
	c.chunks.Close()
}

func (c *cache) clear() {
	c.clearing.Lock()
	defer c.clearing.Unlock()
	c.footers.Clear()
	c.chunks.Clear()
}

func fileKey(path, version string) string { return path + "\x00" + version }

// footer returns nil if that version is not cached.
func (c *cache) footer(path, version string) *footer {
	f, _ := c.metadata(fileKey(path, version)).(*footer)
	return f
}

func (c *cache) metadata(key string) any {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	value, _ := c.footers.Get(key)
	return value
}

// putIndex keeps part of a page index, soon.
func (c *cache) putIndex(key string, index any, cost int) {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	c.footers.Set(key, index, int64(cost))
}

func (c *cache) putFooter(f *footer) {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	if f.version != "" {
		c.footers.Set(fileKey(f.path, f.version), f, f.cost)
		c.footers.Wait()
	}
}

// forget drops a footer, and the chunks and page indexes of its file.
func (c *cache) forget(f *footer) {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	c.footers.Del(fileKey(f.path, f.version))
	for _, field := range f.fields {
		for group := 0; group < len(f.groups) && field.unreadable == nil; group++ {
			key := chunkKey(f, group, field)
			c.chunks.Del(key)
			for part := range indexParts {
				c.footers.Del(part.key(key))
			}
		}
	}
}

// chunkKey names a field's values in one row group.
func chunkKey(f *footer, group int, field *field) string {
	place := binary.LittleEndian.AppendUint64(make([]byte, 0, 8), uint64(group)<<32|uint64(field.leaves[0].index))
	return string(place) + fileKey(f.path, f.version)
}

// chunk returns nil if the chunk is not cached.
func (c *cache) chunk(key string) *decodedChunk {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	chunk, _ := c.chunks.Get(key)
	return chunk
}

func (c *cache) putChunk(key string, chunk *decodedChunk) {
	c.clearing.RLock()
	defer c.clearing.RUnlock()
	c.chunks.Set(key, chunk, chunk.size())
}

// admits reports whether a missing chunk of about this size is worth decoding
// whole and keeping. Free room is used at once. To evict others, the chunk must
// have been wanted so recently that it would still be here had it been kept; a
// scan larger than the cache never meets that, so it cannot thrash.
func (c *cache) admits(key string, size int64) bool {
	if size > c.budget/maxChunkShare {
		return false
	}
	hash := maphash.String(c.seed, key)
	c.mu.Lock()
	slot := &c.misses[hash%missSlots]
	recent := slot.hash == hash && c.missed-slot.at < c.budget/2
	c.missed += size
	*slot = miss{hash, c.missed}
	c.mu.Unlock()
	return recent || c.chunks.RemainingCost() >= size
}

package exchange

import (
	"sync/atomic"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/vector"
)

// blockOverhead is added to a block's size, so that credit bounds their number too.
const blockOverhead = 512

// A block is some rows on their way, in one of three forms. It is immutable, and its
// memory is recycled when the last holder releases it.
type block struct {
	batch    *vector.Batch  // for a receiver in this process
	encoded  *tsblock.Block // for one in another
	received []byte         // from another

	size    int64
	holders atomic.Int32
	free    func() // may be nil
}

// held returns b with its maker as the one holder.
func (b *block) held() *block {
	b.holders.Store(1)
	return b
}

func (b *block) hold() { b.holders.Add(1) }

func (b *block) release() {
	if b.holders.Add(-1) == 0 && b.free != nil {
		b.free()
	}
}

func releaseAll(blocks []*block) {
	for _, b := range blocks {
		b.release()
	}
}

package quotas

import (
	"math"
	"math/bits"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
)

// A bucket is what has been used of a rate. It leaks at that rate, exactly, and refuses while
// it is full. Bytes are known only afterwards, so they can overfill it.
type bucket struct {
	limit catalog.Limit
	used  int64
	// carry is what had leaked of the next unit at the time at, in parts of limit.Period.
	carry   uint64
	at      time.Time
	refused int64
}

func (b *bucket) leak(now time.Time) {
	elapsed := now.Sub(b.at)
	if elapsed <= 0 {
		return
	}
	b.at = now
	high, low := bits.Mul64(uint64(elapsed), uint64(b.limit.Amount))
	low, over := bits.Add64(low, b.carry, 0)
	if high += over; high < uint64(b.limit.Period) {
		if leaked, rest := bits.Div64(high, low, uint64(b.limit.Period)); leaked < uint64(b.used) {
			b.used, b.carry = b.used-int64(leaked), rest
			return
		}
	}
	b.used, b.carry = 0, 0
}

func (b *bucket) full() bool { return b.used >= b.limit.Amount }

// wait returns how long a full bucket stays so, rounded up to a millisecond.
func (b *bucket) wait() time.Duration {
	nanos := (float64(b.used-b.limit.Amount+1)*float64(b.limit.Period) - float64(b.carry)) / float64(b.limit.Amount)
	return time.Duration(math.Ceil(min(nanos, math.MaxInt64/2)/float64(time.Millisecond))) * time.Millisecond
}

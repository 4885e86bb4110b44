package ledger

import (
	"context"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/querndb/quern/internal/plan"
)

func TestLocksAreGivenInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks
		first := must(locks.Acquire(t.Context(), 1, 1))
		var order []int
		var waiters sync.WaitGroup
		for i := range 5 {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			waiters.Go(func() {
				if lock, err := locks.Acquire(ctx, 1); err == nil {
					order = append(order, i)
					lock.Release()
				}
			})
			if synctest.Wait(); i == 2 {
				cancel()
			}
		}
		if !first.AwaitRival(t.Context()) || locks.Waiting() != 4 {
			t.Errorf("%d wait", locks.Waiting())
		}
		first.Release()
		first.Release()
		if waiters.Wait(); !slices.Equal(order, []int{0, 1, 3, 4}) {
			t.Errorf("the order was %v", order)
		}
	})
}

func TestLocksExcludeAndNeverDeadlock(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var locks Locks
		var holders [4]int
		var all sync.WaitGroup
		for seed := range 16 {
			all.Go(func() {
				random := rand.New(rand.NewPCG(uint64(seed), 0))
				for range 50 {
					a, b := plan.TableID(random.IntN(4)), plan.TableID(random.IntN(4))
					ctx, cancel := context.WithTimeout(t.Context(), time.Duration(random.IntN(40))*time.Second)
					if lock, err := locks.Acquire(ctx, a, b); err == nil {
						holders[a], holders[b] = seed, seed
						if time.Sleep(time.Second); holders[a] != seed || holders[b] != seed {
							t.Error("two held one table")
						}
						lock.Release()
					}
					cancel()
				}
			})
		}
		if all.Wait(); len(locks.queues) > 0 || locks.Waiting() != 0 {
			t.Errorf("%d tables stay locked, and %d wait", len(locks.queues), locks.Waiting())
		}
	})
}

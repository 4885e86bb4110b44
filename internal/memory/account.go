// Package memory accounts for the bytes that queries hold, and recycles the
// large buffers they hold them in.
package memory

import (
	"sync"
	"sync/atomic"

	"github.com/querndb/quern/internal/sqlerr"
)

// An Account is a node in the tree of reservations: process, query, instance,
// operator. Bytes reserved in one count in all its ancestors. It is safe for
// concurrent use, and a nil *Account grants everything and records nothing.
type Account struct {
	name   string
	parent *Account
	limit  int64 // 0 if only the ancestors limit it
	// refusal is what Reserve returns at the limit of an account that is not the root.
	refusal error

	used, peak atomic.Int64
	pressure   atomic.Pointer[func()]

	mu       sync.Mutex
	children map[*Account]struct{}
}

// NewRoot returns the top of a tree. A limit of 0 means none.
func NewRoot(limit int64) *Account { return &Account{name: "process", limit: limit} }

// Child opens an account under a. It must be closed.
func (a *Account) Child(name string) *Account {
	if a == nil {
		return nil
	}
	child := &Account{name: name, parent: a}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.children == nil {
		a.children = make(map[*Account]struct{})
	}
	a.children[child] = struct{}{}
	return child
}

// ChildWithin is Child for an account with a limit of its own, past which Reserve returns refusal.
func (a *Account) ChildWithin(name string, limit int64, refusal error) *Account {
	child := a.Child(name)
	child.limit, child.refusal = limit, refusal
	return child
}

// TryReserve reserves n bytes if they fit under the limit. A caller that is
// refused spills, or does with less.
func (a *Account) TryReserve(n int64) bool {
	if a == nil {
		return true
	}
	for above := a; above != nil && n > 0; above = above.parent {
		if above.limit > 0 && above.used.Load()+n > above.limit {
			if notify := above.pressure.Load(); notify != nil {
				(*notify)()
			}
			return false
		}
	}
	a.Force(n)
	return true
}

// Reserve is for state that cannot spill. It may overdraw the limit by a
// quarter, which drivers that can spill then win back; past that it fails.
func (a *Account) Reserve(n int64) error {
	if a.TryReserve(n) {
		return nil
	}
	for above := a; above != nil; above = above.parent {
		switch {
		case above.limit == 0 || above.used.Load()+n <= above.limit+above.limit/4:
		case above.refusal != nil:
			return above.refusal
		default:
			return sqlerr.New(sqlerr.OutOfMemory, "out of memory: %s needs %d MiB more, and queries already hold %d of their %d MiB",
				a.name, n>>20+1, above.used.Load()>>20, above.limit>>20).WithHint("Raise --memory.")
		}
	}
	a.Force(n)
	return nil
}

// Force reserves n bytes whatever the limit. It is for the small, bounded amount
// without which a driver could make no progress.
func (a *Account) Force(n int64) {
	for ; a != nil; a = a.parent {
		used := a.used.Add(n)
		for peak := a.peak.Load(); used > peak && !a.peak.CompareAndSwap(peak, used); {
			peak = a.peak.Load()
		}
	}
}

// Release returns n reserved bytes.
func (a *Account) Release(n int64) { a.Force(-n) }

// Close releases all that a and its descendants hold, and leaves the tree.
// Nothing may use them afterwards, except to close them again.
func (a *Account) Close() {
	if a == nil {
		return
	}
	a.mu.Lock()
	children := a.children
	a.children = nil
	a.mu.Unlock()
	for child := range children {
		child.Close()
	}
	held := a.used.Swap(0)
	if a.parent != nil {
		a.parent.Release(held)
		a.parent.mu.Lock()
		delete(a.parent.children, a)
		a.parent.mu.Unlock()
	}
}

// OnPressure has notify called whenever the root's limit refuses a reservation.
// It runs on the refused goroutine and must not block.
func (a *Account) OnPressure(notify func()) { a.root().pressure.Store(&notify) }

// Used returns the bytes reserved in a and below.
func (a *Account) Used() int64 {
	if a == nil {
		return 0
	}
	return a.used.Load()
}

// Peak returns the most that Used has been.
func (a *Account) Peak() int64 {
	if a == nil {
		return 0
	}
	return a.peak.Load()
}

// Limit returns the least limit of a and its ancestors, or 0 if none has one.
func (a *Account) Limit() (least int64) {
	for ; a != nil; a = a.parent {
		if least == 0 || a.limit > 0 && a.limit < least {
			least = a.limit
		}
	}
	return least
}

// Children returns the number of open accounts directly under a.
func (a *Account) Children() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return len(a.children)
}

func (a *Account) root() *Account {
	for a.parent != nil {
		a = a.parent
	}
	return a
}

// A Reservation follows the size of one growing and shrinking structure, for one
// goroutine at a time. It visits the shared tree only in steps.
type Reservation struct {
	Account *Account
	held    int64
}

const reservationStep = 256 << 10

// TryResize makes the reservation cover size bytes, and reports whether they fit
// under the limit. The bytes exist already, so they are recorded either way; on
// false the caller spills and resizes again.
func (r *Reservation) TryResize(size int64) bool {
	want := (size + reservationStep - 1) / reservationStep * reservationStep
	grow := want - r.held
	r.held = want
	if grow == 0 || r.Account.TryReserve(grow) {
		return true
	}
	r.Account.Force(grow)
	return false
}

// Resize is TryResize for state that cannot spill; see Account.Reserve.
func (r *Reservation) Resize(size int64) error {
	want := (size + reservationStep - 1) / reservationStep * reservationStep
	if want == r.held {
		return nil
	}
	if err := r.Account.Reserve(want - r.held); err != nil {
		return err
	}
	r.held = want
	return nil
}

// Held returns the bytes reserved.
func (r *Reservation) Held() int64 { return r.held }

// Release returns everything.
func (r *Reservation) Release() { r.TryResize(0) }

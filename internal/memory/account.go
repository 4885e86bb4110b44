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

// TryReserve reserves n bytes if they fit under the limit. A caller that is
// refused spills, or does with less.
func (a *Account) TryReserve(n int64) bool {
	if a == nil {
		return true
	}
	root := a.root()
	if root.limit > 0 && n > 0 && root.used.Load()+n > root.limit {
		if notify := root.pressure.Load(); notify != nil {
			(*notify)()
		}
		return false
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
	if root := a.root(); root.used.Load()+n > root.limit+root.limit/4 {
		return sqlerr.New(sqlerr.OutOfMemory, "out of memory: %s needs %d MiB more, and queries already hold %d of their %d MiB",
			a.name, n>>20+1, root.used.Load()>>20, root.limit>>20).WithHint("Raise --memory.")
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

// OnPressure has notify called whenever a reservation in the tree is refused.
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

// Limit returns the tree's limit, or 0 if it has none.
func (a *Account) Limit() int64 {
	if a == nil {
		return 0
	}
	return a.root().limit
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

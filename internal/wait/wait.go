// Package wait lets a driver give up its thread instead of blocking it.
//
// A call that cannot go on returns a *Blocked as its error, much as a socket
// returns EAGAIN. The scheduler parks the driver, and the same call is made
// again after the wake-up. Wake-ups may be spurious.
package wait

import (
	"context"
	"errors"
	"sync"
)

// Reason names what a driver waits for, so that a profile can explain idle time.
type Reason uint8

// The reasons.
const (
	Input  Reason = iota // blocks from another fragment
	Credit               // a consumer to take our blocks
	Peers                // other drivers of the same instance
	Filter               // a runtime filter
	IO                   // a file or a remote call
	Memory               // admission
	Thread               // runnable, but every thread is taken

	NumReasons = int(iota)
)

func (r Reason) String() string {
	return [...]string{"input", "credit", "peers", "filter", "io", "memory", "thread"}[r]
}

// ErrYield is returned by a call that made progress but has no result yet. The
// caller checks for cancellation and its time slice, then calls again.
var ErrYield = errors.New("yield")

// A Signal wakes the drivers that wait for some state to change. The zero value
// is ready to use.
type Signal struct {
	mu      sync.Mutex
	epoch   uint64
	waiters []func()
}

// Wait returns a Blocked that ends at the next Notify. To lose no wake-up, call
// it under the lock that guards the state, or before looking at the state.
func (s *Signal) Wait(reason Reason) *Blocked {
	s.mu.Lock()
	defer s.mu.Unlock()
	return &Blocked{Reason: reason, signal: s, epoch: s.epoch}
}

// Notify ends every wait begun so far. Call it after changing the state.
func (s *Signal) Notify() {
	s.mu.Lock()
	s.epoch++
	waiters := s.waiters
	s.waiters = nil
	s.mu.Unlock()
	for _, wake := range waiters {
		wake()
	}
}

// Blocked is the error of a call that must be repeated later.
type Blocked struct {
	Reason Reason

	signal *Signal
	epoch  uint64
}

func (b *Blocked) Error() string { return "waiting for " + b.Reason.String() }

// OnReady calls wake once, when the wait ends; at once if it already has. wake
// may run under the notifier's locks, so it must do no more than enqueue.
func (b *Blocked) OnReady(wake func()) {
	s := b.signal
	s.mu.Lock()
	if s.epoch == b.epoch {
		s.waiters = append(s.waiters, wake)
		s.mu.Unlock()
		return
	}
	s.mu.Unlock()
	wake()
}

// Ready returns a channel that closes when the wait ends, for ordinary goroutines.
func (b *Blocked) Ready() <-chan struct{} {
	ready := make(chan struct{})
	b.OnReady(func() { close(ready) })
	return ready
}

// IsRetry reports whether err asks for the call to be repeated, rather than
// reporting a failure.
func IsRetry(err error) bool {
	_, blocked := errors.AsType[*Blocked](err)
	return blocked || errors.Is(err, ErrYield)
}

// Until repeats call for as long as it asks for that, blocking the goroutine between tries.
func Until(ctx context.Context, call func() error) error {
	for {
		err := call()
		if !IsRetry(err) {
			return err
		}
		if blocked, ok := errors.AsType[*Blocked](err); ok {
			select {
			case <-blocked.Ready():
			case <-ctx.Done():
			}
		}
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
	}
}

// Package sleep waits for a time to pass, for as long as a context lasts. It blocks its
// goroutine, so it is not for drivers: see package wait.
package sleep

import (
	"context"
	"time"
)

// For waits for d, and reports whether it did so before ctx ended.
func For(ctx context.Context, d time.Duration) bool { return Unless(ctx, d, nil) }

// Unless is For, but also ends early if it can receive from wake.
func Unless(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
		return true
	case <-wake:
	case <-ctx.Done():
	}
	return false
}

// Wake leaves a token in wake, a channel with room for one, unless one is there. Whoever
// next waits on it, as in Unless, returns at once.
func Wake(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// A Backoff is the pauses between the tries of something that keeps failing. Each is twice
// the one before, up to Longest.
type Backoff struct{ First, Longest time.Duration }

// Pause returns the pause after a failure that follows so many others in a row.
func (b Backoff) Pause(earlier int) time.Duration {
	if b.First > b.Longest>>earlier {
		return b.Longest
	}
	return b.First << earlier
}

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

package task

import "time"

// A Clock is the time by which rows expire and continuous queries fall due.
type Clock interface {
	Now() time.Time
	// After is time.After, but may fire early.
	After(time.Duration) <-chan time.Time
}

// SystemClock is the machine's.
type SystemClock struct{}

// Now implements Clock.
func (SystemClock) Now() time.Time { return time.Now() }

// After implements Clock.
func (SystemClock) After(d time.Duration) <-chan time.Time { return time.After(d) }

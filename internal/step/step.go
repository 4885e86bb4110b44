// Package step names the points between which a crash matters, so that a test can stop a
// process at one of them. Nothing but a test watches. It is not a supported API.
package step

import "sync/atomic"

var watcher atomic.Pointer[func(name string)]

// Reach says that the caller has come to a step, which is named "area.what-is-done".
func Reach(name string) {
	if watch := watcher.Load(); watch != nil {
		(*watch)(name)
	}
}

// Watch has every later Reach in the process call watch, on the goroutine that reached
// the step, which may hold locks.
func Watch(watch func(name string)) { watcher.Store(&watch) }

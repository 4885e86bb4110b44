package mpc

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/memory"
)

// Send sends values in as many messages as they need, which may be none. T holds
// no pointers, and travels in the little-endian layout of memory.
func Send[T any](link Link, values []T) error {
	for msg := range slices.Chunk(memory.Cast[byte](values), MaxMessage) {
		if err := link.Send(msg); err != nil {
			return err
		}
	}
	return nil
}

// Recv fills values from a Send of as many. Any other length is an error.
func Recv[T any](link Link, values []T) error {
	for dst := range slices.Chunk(memory.Cast[byte](values), MaxMessage) {
		msg, err := link.Recv()
		if err != nil {
			return err
		}
		if len(msg) != len(dst) {
			return fmt.Errorf("%w: it has %d bytes, not %d", ErrProtocol, len(msg), len(dst))
		}
		copy(dst, msg)
	}
	return nil
}

// InParallel has the host call work on ranges of at most step that cover [0, n).
func InParallel(host Host, n, step int, work func(from, to int)) error {
	if n == 0 {
		return nil
	}
	return host.Compute((n+step-1)/step, func(task int) { work(task*step, min(n, (task+1)*step)) })
}

// InOrder is InParallel for work that must take one range after another.
func InOrder(host Host, n, step int, work func(from, to int)) error {
	for from := 0; from < n; from += step {
		if err := host.Compute(1, func(int) { work(from, min(n, from+step)) }); err != nil {
			return err
		}
	}
	return nil
}

// Attempt has the host run work that can fail.
func Attempt(host Host, work func() error) (err error) {
	if refused := host.Compute(1, func(int) { err = work() }); refused != nil {
		return refused
	}
	return err
}

// Package pipeline is the frame that operators plug into: the three roles, the
// graph of pipelines that a fragment becomes, and the driver that moves batches
// along one. It is not a supported API.
//
// State comes in three kinds. The plan is immutable. What an operator's drivers
// share is made once, when the graph is built. Each driver then gets a Source,
// Operators and a Sink of its own, whose methods need no locks.
//
// Source.Next, Operator.Next, Sink.Finish and Throttle.Ready may return
// wait.ErrYield or a *wait.Blocked, and are then called again. No call should run
// for more than a few milliseconds: cancellation and fairness act between calls.
package pipeline

import (
	"errors"

	"github.com/querndb/quern/internal/vector"
)

// ErrEnough is returned by an Operator or a Sink that will never want another row,
// from any driver. The driver goes straight to its sink's Finish.
var ErrEnough = errors.New("no more rows are wanted")

// A Source starts a pipeline.
type Source interface {
	// Next returns 1 to vector.MaxRows rows, lent until the next call, or nil at the end.
	Next() (*vector.Batch, error)
	Close()
}

// An Operator turns each batch into any number of batches.
type Operator interface {
	// Push hands over a batch, which stays valid until Next returns nil.
	Push(b *vector.Batch) error
	// Next returns 1 to vector.MaxRows rows, lent until the next call, or nil once
	// the pushed batch is used up.
	Next() (*vector.Batch, error)
	Close()
}

// A Sink ends a pipeline.
type Sink interface {
	// Consume absorbs b. Anything kept must be copied.
	Consume(b *vector.Batch) error
	// Finish hands this driver's partial result to the shared state. It is not
	// called after a failure.
	Finish() error
	// Close frees what Finish did not hand over. It is always called.
	Close()
}

// A Throttle is a Sink that can be full.
type Throttle interface {
	// Ready is asked before each Consume.
	Ready() error
	// Stalled is called before the driver parks for want of input, so that rows held
	// for a fuller block are not held for long.
	Stalled() error
}

// A Spiller is a Sink that the scheduler can ask for memory.
type Spiller interface {
	// Spillable returns the bytes that Spill would free.
	Spillable() int64
	Spill() error
}

// NoClose is embedded by stages that hold nothing.
type NoClose struct{}

// Close does nothing.
func (NoClose) Close() {}

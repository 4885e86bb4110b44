package cluster

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
)

// An Exchange is one instance's ends of the edges between fragments.
type Exchange interface {
	// Outlet is the end for a Send or a FilterSource of the instance's fragment.
	Outlet(id plan.ExchangeID) Outlet
	// Inlet is the end for a Receive or a FilterTarget of the instance's fragment.
	Inlet(id plan.ExchangeID) Inlet
}

// An Outlet is the sending end of an edge. It is safe for concurrent use.
type Outlet interface {
	// Receivers returns the number of instances that the outlet feeds.
	Receivers() int
	// NewWriter returns a writer for one driver.
	NewWriter() BlockWriter
	// Abandoned reports whether every consumer has closed its channel.
	Abandoned() bool
	// Finish marks the end of the data, after every writer's Flush. It never blocks.
	Finish()
	// BytesSent returns the size of the blocks handed over so far.
	BytesSent() int64
}

// A BlockWriter gathers one driver's rows into blocks.
type BlockWriter interface {
	// Write copies and routes the rows of b; keys are a shuffle's. It always accepts.
	Write(b *vector.Batch, keys []*vector.Vector) error
	// Ready returns a *wait.Blocked while the outlet is out of credit. It is asked
	// before each Write.
	Ready() error
	// Flush hands over partly filled blocks, and never blocks. It is also called
	// when a driver's input stalls.
	Flush() error
}

// An Inlet is the receiving end of an edge. It is safe for concurrent use.
type Inlet interface {
	// Senders returns the number of instances that feed the inlet.
	Senders() int
	// NewReader returns a reader, for one driver, of one sender's rows in the order
	// sent, or of any sender's if sender is AnySender.
	NewReader(sender int) BlockReader
	// Close tells the senders that no more is wanted.
	Close()
	// BytesReceived returns the size of the blocks that have arrived so far.
	BytesReceived() int64
}

// AnySender asks Inlet.NewReader for rows in the order of their arrival.
const AnySender = -1

// A BlockReader turns blocks into batches.
type BlockReader interface {
	// Next lends 1 to vector.MaxRows rows. It returns nil at the end, and a
	// *wait.Blocked if no block has come yet.
	Next() (*vector.Batch, error)
}

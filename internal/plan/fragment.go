package plan

import "github.com/querndb/quern/internal/expr"

// A Fragment is a part of a query that runs without crossing the exchange. A worker
// runs an instance of it.
type Fragment struct {
	// ID is the fragment's index in its query. Fragment 0 makes the result.
	ID int32
	// Roots are Sends. There are several only when they read the same Spools.
	Roots  []*Node
	Spools []Spool
	// Single asks for exactly one instance, rather than one on each worker.
	Single bool
}

// Walk calls visit on every node of the fragment.
func (f *Fragment) Walk(visit func(*Node)) {
	for _, spool := range f.Spools {
		spool.Root.Walk(visit)
	}
	for _, root := range f.Roots {
		root.Walk(visit)
	}
}

// ExchangeID names, from 1, an edge from every instance of one fragment to every
// instance of another. It joins a Send to a Receive, or a FilterSource to a
// FilterTarget; the latter broadcasts rows of one bytea column. A Skew and a Scatter have more.
type ExchangeID int32

// ResultExchange is the edge from fragment 0 to the coordinator. If that fragment
// is Single, the rows arrive in the order sent.
const ResultExchange ExchangeID = 1

// Routing says which receivers get a row. The numbers travel in plans.
type Routing uint8

// The routings.
const (
	Gather     Routing = iota // the only receiver
	Broadcast                 // every receiver
	Shuffle                   // the receiver that the hash of Keys names
	RoundRobin                // any one receiver
)

// Send passes its input to the exchange.
type Send struct {
	sameColumns
	Exchange ExchangeID
	Routing  Routing
	Keys     []*expr.Expr
	// Skew, if set, lets a Shuffle spread the hot keys of the join that it feeds.
	Skew *Skew
	// Scatters is set on the Shuffle of the right input of a join with a Scatter, and Copies
	// on that of the left.
	Scatters, Copies *Scatter
}

// Receive emits what the Sends of an exchange route to this instance.
type Receive struct {
	Exchange ExchangeID
	// Out are the Send's columns.
	Out []Column
	// Order, if set, is the order of each sender's rows, and of their merge.
	Order []SortKey
}

func (r *Receive) columns([]*Node) []Column { return r.Out }

// Settings are the session's choices that reach a worker. The zero value is the
// default; those from BatchRows on exist to test that answers do not depend on them.
type Settings struct {
	// TimeZone is an IANA name; "" means UTC.
	TimeZone string
	// Now is the start of the statement, as a timestamptz.
	Now int64
	// Statement is what every Modify stages under.
	Statement StatementID
	// Background has the instance give way to all others, as compaction does.
	Background bool
	// Quota is zero unless the user has one on memory or threads.
	Quota Quota
	// BatchRows caps the batches that sources emit, below vector.MaxRows.
	BatchRows int
	// BlockBytes caps an exchange block.
	BlockBytes int
	// ForceSpill has every operator that can spill do so.
	ForceSpill bool
	// ZeroHashes makes every key collide in the hash tables.
	ZeroHashes bool
}

// A Quota bounds what all the instances of a user hold at once on one worker. 0 means no limit.
type Quota struct {
	User    string
	Memory  int64
	Threads int
}

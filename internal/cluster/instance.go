package cluster

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// QueryID names one attempt at a query. It is never used again, even after the
// coordinator restarts.
type QueryID string

// InstanceID names one of the instances of a fragment.
type InstanceID struct {
	Query    QueryID
	Fragment int32
	// Index counts from 0 within the fragment.
	Index int32
}

// ResultFragment is the Fragment in the id of the coordinator's end of a query.
const ResultFragment = -1

func (id InstanceID) String() string { return fmt.Sprintf("%s.%d.%d", id.Query, id.Fragment, id.Index) }

// An Instance is all that a worker needs to run its share of a fragment. It is
// immutable once started.
type Instance struct {
	ID InstanceID
	// Count is the number of instances of the fragment.
	Count    int
	Fragment *plan.Fragment
	// Splits are this instance's share of each Scan.
	Splits   map[plan.NodeID][]plan.Split
	Settings plan.Settings
	// Trace is the W3C traceparent of the query's span, or "".
	Trace string
	// Owner is the coordinator that wants the result. The worker cancels the instance
	// when it finds another in its place. It may be "".
	Owner Incarnation

	// Address is the exchange address at which peers reach this instance. Peers with
	// the same address share its process; embedded, every address is "".
	Address string
	// Outputs are the receivers of each edge that leaves the fragment, and Inputs the
	// senders of each that enters it, both in the order of their Index.
	Outputs, Inputs map[plan.ExchangeID][]Peer
}

// A Peer is the instance at the other end of a channel.
type Peer struct {
	ID      InstanceID
	Address string
	// Channel numbers the channel among all those of its sender.
	Channel int32
	// Eager says that a receiver takes small blocks inside their announcement.
	Eager bool
}

// Edges returns the exchanges that leave f and those that enter it.
func Edges(f *plan.Fragment) (out, in []plan.ExchangeID) {
	f.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Send:
			out = append(out, op.Exchange)
			if s := op.Skew; s != nil {
				out, in = append(out, s.Asks, s.Hot), append(in, s.Grants)
			}
			if s := op.Scatters; s != nil {
				out = append(out, s.Scattered, s.Notice)
			}
			if s := op.Copies; s != nil {
				out, in = append(out, s.Copied), append(in, s.Notice)
			}
		case *plan.Receive:
			in = append(in, op.Exchange)
		case *plan.Join:
			for _, source := range op.RuntimeFilters {
				out = append(out, source.Exchanges...)
			}
			if s := op.Skew; s != nil {
				out, in = append(out, s.Grants, s.Lent), append(in, s.Asks, s.Lent, s.Hot)
			}
			if s := op.Scatter; s != nil {
				in = append(in, s.Scattered, s.Copied)
			}
		case *plan.Scan:
			for _, target := range op.RuntimeFilters {
				if target.Exchange != 0 {
					in = append(in, target.Exchange)
				}
			}
		}
	})
	return out, in
}

// CheckPeers checks that Outputs and Inputs cover the fragment's edges, and only those,
// and that no channel is named twice.
func (in *Instance) CheckPeers() error {
	outputs, inputs := Edges(in.Fragment)
	if !sameEdges(outputs, in.Outputs) || !sameEdges(inputs, in.Inputs) {
		return sqlerr.New(sqlerr.ProtocolViolation, "instance %s needs peers on each of its exchanges, %v out and %v in, and on no other", in.ID, outputs, inputs)
	}
	channels := map[int32]bool{}
	for _, receivers := range in.Outputs {
		for _, peer := range receivers {
			if channels[peer.Channel] {
				return sqlerr.New(sqlerr.ProtocolViolation, "instance %s has two channels numbered %d", in.ID, peer.Channel)
			}
			channels[peer.Channel] = true
		}
	}
	for id, senders := range in.Inputs {
		seen := map[InstanceID]bool{}
		for _, peer := range senders {
			if seen[peer.ID] {
				return sqlerr.New(sqlerr.ProtocolViolation, "instance %s has two channels from %s on exchange %d", in.ID, peer.ID, id)
			}
			seen[peer.ID] = true
		}
	}
	return nil
}

func sameEdges(ids []plan.ExchangeID, peers map[plan.ExchangeID][]Peer) bool {
	for id, ends := range peers {
		if len(ends) == 0 || !slices.Contains(ids, id) {
			return false
		}
	}
	return len(ids) == len(peers)
}

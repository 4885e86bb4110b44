// Package distribute cuts a plan into fragments. It is not a supported API.
package distribute

import "github.com/querndb/quern/internal/plan"

// The values of Options.JoinDistribution.
const (
	Auto      = "auto"
	Broadcast = "broadcast"
	Shuffle   = "shuffle"
)

// Options guide Fragments.
type Options struct {
	// Workers is the number of instances of a fragment that is not Single.
	Workers int
	// JoinDistribution chooses how a join's inputs meet where both ways are valid;
	// "" means Auto.
	JoinDistribution string
}

// Fragments cuts q, which it consumes, into fragments.
func Fragments(q *plan.Query, options Options) ([]*plan.Fragment, error) {
	root := plan.New(&plan.Send{Exchange: plan.ResultExchange}, q.Root)
	f := &plan.Fragment{Roots: []*plan.Node{root}, Spools: q.Spools, Single: true}
	var id plan.NodeID
	f.Walk(func(n *plan.Node) { id++; n.ID = id })
	return []*plan.Fragment{f}, nil
}

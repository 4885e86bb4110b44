// Package distribute cuts a plan into fragments. It is not a supported API.
//
// It plans each node after its inputs, knowing where their rows are: in one instance,
// spread at random, or spread by the hash of some columns. Where a node needs them
// elsewhere, the input becomes a fragment that sends them there.
package distribute

import (
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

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
	// "" means Auto. Only Auto keeps small inputs in one instance.
	JoinDistribution string
	// Scattered says that no worker holds every region that the query reads, so that a
	// scan of a native table needs every worker, however small it is.
	Scattered bool
}

type distributor struct {
	Options
	namer *plan.Namer
	// fragments are those cut so far, each after the ones that feed it.
	fragments    []*plan.Fragment
	lastExchange plan.ExchangeID
	// spools have been planned but not yet given to a fragment.
	spools []pendingSpool
	// shuffled describes the Receives that a join could spread.
	shuffled map[*plan.Node]shuffled
}

// Fragments cuts q, which it consumes, into fragments. q's nodes have their Rows set.
func Fragments(q *plan.Query, options Options) ([]*plan.Fragment, error) {
	switch options.JoinDistribution {
	case "":
		options.JoinDistribution = Auto
	case Auto, Broadcast, Shuffle:
	default:
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "join_distribution must be auto, broadcast or shuffle, not %q", options.JoinDistribution)
	}
	d := &distributor{Options: options, namer: q.Namer, lastExchange: plan.ResultExchange, shuffled: map[*plan.Node]shuffled{}}
	result := &plan.Send{Exchange: plan.ResultExchange}
	if options.Workers <= 1 {
		d.fragments = []*plan.Fragment{{Roots: []*plan.Node{over(result, q.Root)}, Spools: q.Spools, Single: true}}
	} else {
		for _, spool := range q.Spools {
			planned := d.plan(spool.Root)
			d.spools = append(d.spools, pendingSpool{spool.ID, planned})
		}
		root := d.plan(q.Root)
		d.fragments = append(d.fragments, &plan.Fragment{Roots: []*plan.Node{over(result, root.node)}, Single: root.single})
		slices.Reverse(d.fragments)
		d.placeSpools()
		d.linkRuntimeFilters()
		d.watchForSkew()
	}
	var last plan.NodeID
	for i, f := range d.fragments {
		f.ID = int32(i)
		f.Walk(func(n *plan.Node) {
			last++
			n.ID = last
		})
	}
	return d.fragments, nil
}

// over returns a node that is expected to emit as many rows as its input.
func over(op plan.Op, input *plan.Node) *plan.Node {
	return &plan.Node{Op: op, Inputs: []*plan.Node{input}, Rows: input.Rows}
}

// linkRuntimeFilters gives an exchange to each join filter whose scan ended up in
// another fragment, and drops such filters of a TopN.
//
// A filter that stays in one fragment is valid however the join's inputs are spread: the
// scan's rows reach no other instance's join, and this one holds all that they match.
func (d *distributor) linkRuntimeFilters() {
	type origin struct {
		fragment *plan.Fragment
		source   *plan.FilterSource
		top      *plan.TopN
	}
	origins := map[plan.FilterID]origin{}
	d.walk(func(f *plan.Fragment, n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Join:
			for i := range op.RuntimeFilters {
				origins[op.RuntimeFilters[i].ID] = origin{fragment: f, source: &op.RuntimeFilters[i]}
			}
		case *plan.TopN:
			origins[op.Filter] = origin{fragment: f, top: op}
		}
	})
	d.walk(func(f *plan.Fragment, n *plan.Node) {
		scan, ok := n.Op.(*plan.Scan)
		if !ok {
			return
		}
		var kept []plan.FilterTarget
		for _, target := range scan.RuntimeFilters {
			switch from := origins[target.ID]; {
			case from.fragment == f:
			case from.top != nil:
				from.top.Filter = 0
				continue
			default:
				target.Exchange = d.newExchange()
				from.source.Exchanges = append(from.source.Exchanges, target.Exchange)
			}
			kept = append(kept, target)
		}
		scan.RuntimeFilters = kept
	})
}

func (d *distributor) walk(visit func(*plan.Fragment, *plan.Node)) {
	for _, f := range d.fragments {
		f.Walk(func(n *plan.Node) { visit(f, n) })
	}
}

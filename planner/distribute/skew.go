package distribute

import "github.com/querndb/quern/internal/plan"

// minSkewRows is the least that a join must expect of an input to watch for hot keys
// in it. Below that the further edges cost about what they could save.
const minSkewRows = 500_000

// A shuffled input is one that is sent to a join, for that join alone.
type shuffled struct {
	send *plan.Send
	keys []int // of the join
}

// noteShuffle returns moved, and remembers its Send if that has just been made of input.
func (d *distributor) noteShuffle(input, moved stream, keys []int) stream {
	if moved.node != input.node {
		d.shuffled[moved.node] = shuffled{d.fragments[len(d.fragments)-1].Roots[0].Op.(*plan.Send), keys}
	}
	return moved
}

// watchForSkew lets the shuffle joins spread their hot keys, except those whose rows
// a later node expects to find where the shuffle put them.
func (d *distributor) watchForSkew() {
	broadcast := map[plan.ExchangeID]bool{}
	d.walk(func(_ *plan.Fragment, n *plan.Node) {
		if send, ok := n.Op.(*plan.Send); ok {
			broadcast[send.Exchange] = send.Routing == plan.Broadcast
		}
	})
	isBroadcast := func(n *plan.Node) bool {
		receive, ok := n.Op.(*plan.Receive)
		return ok && broadcast[receive.Exchange]
	}
	// free visits the nodes whose rows may come out in any instance.
	var free func(*plan.Node)
	free = func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Join:
			if isBroadcast(n.Inputs[1]) {
				free(n.Inputs[0])
			} else if isBroadcast(n.Inputs[0]) {
				free(n.Inputs[1])
			}
			d.addSkew(op, n.Inputs[0], n.Inputs[1])
		case *plan.Aggregate:
			if op.Phase == plan.Partial {
				free(n.Inputs[0])
			}
		case *plan.Send, *plan.Filter, *plan.Project, *plan.Expand, *plan.Unnest, *plan.Union, *plan.Sort, *plan.TopN, *plan.Limit, *plan.Write, *plan.Modify:
			for _, input := range n.Inputs {
				free(input)
			}
		}
	}
	for _, f := range d.fragments {
		for _, root := range f.Roots {
			free(root)
		}
	}
}

func (d *distributor) addSkew(j *plan.Join, left, right *plan.Node) {
	large := func(n *plan.Node) bool { return d.JoinDistribution != Auto || n.Rows >= minSkewRows }
	probe, ok := d.shuffled[left]
	if !ok {
		return
	}
	if large(left) {
		j.Skew = &plan.Skew{Keys: probe.keys, Asks: d.newExchange(), Grants: d.newExchange(), Lent: d.newExchange(), Hot: d.newExchange()}
		probe.send.Skew = j.Skew
	}
	if build, ok := d.shuffled[right]; ok && large(right) && j.Kind.CanCopyLeft() {
		j.Scatter = &plan.Scatter{Scattered: d.newExchange(), Copied: d.newExchange(), Notice: d.newExchange()}
		build.send.Scatters, probe.send.Copies = j.Scatter, j.Scatter
	}
}

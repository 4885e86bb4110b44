package distribute

import "github.com/querndb/quern/internal/plan"

// minSkewRows is the least that a join must expect of its left input to watch for hot
// keys. Below it the four more edges cost about what they could save.
const minSkewRows = 500_000

// A shuffled input is the left one of a join, sent to it for that join alone.
type shuffled struct {
	send *plan.Send
	keys []int // of the join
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
			d.addSkew(op, n.Inputs[0])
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

func (d *distributor) addSkew(j *plan.Join, left *plan.Node) {
	input, ok := d.shuffled[left]
	if !ok || !j.Kind.CanCopyRight() || d.JoinDistribution == Auto && left.Rows < minSkewRows {
		return
	}
	j.Skew = &plan.Skew{Keys: input.keys, Asks: d.newExchange(), Grants: d.newExchange(), Lent: d.newExchange(), Hot: d.newExchange()}
	input.send.Skew = j.Skew
}

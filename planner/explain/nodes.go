package explain

import (
	"slices"

	"github.com/querndb/quern/internal/plan"
)

// A Node is one line of Text, for those who draw the plan themselves.
type Node struct {
	*plan.Node
	Fragment int32
	Title    string
	Details  []string
	// Sources are where its rows come from: its inputs, the Send of a Receive, or the
	// root of a spool.
	Sources []plan.NodeID
}

// Nodes describes every node of the fragments.
func Nodes(fragments []*plan.Fragment) (nodes []Node) {
	sends := map[plan.ExchangeID]plan.NodeID{}
	for _, f := range fragments {
		for _, root := range f.Roots {
			if send, ok := root.Op.(*plan.Send); ok {
				sends[send.Exchange] = root.ID
			}
		}
	}
	p := newPrinter(fragments)
	for _, f := range fragments {
		f.Walk(func(n *plan.Node) {
			title, details := p.describe(n)
			details = slices.DeleteFunc(details, func(line string) bool { return line == "" })
			nodes = append(nodes, Node{Node: n, Fragment: f.ID, Title: title, Details: details, Sources: sources(n, f, sends)})
		})
	}
	return nodes
}

func sources(n *plan.Node, f *plan.Fragment, sends map[plan.ExchangeID]plan.NodeID) (ids []plan.NodeID) {
	for _, input := range n.Inputs {
		ids = append(ids, input.ID)
	}
	switch op := n.Op.(type) {
	case *plan.Receive:
		ids = append(ids, sends[op.Exchange])
	case *plan.SpoolScan:
		for _, spool := range f.Spools {
			if spool.ID == op.Spool {
				ids = append(ids, spool.Root.ID)
			}
		}
	}
	return ids
}

package rewrite

import (
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

const (
	// minShareReduction is how many rows a join must read for each that it yields, for
	// storing them to be cheaper than joining again.
	minShareReduction = 10
	// maxFusedGrowth bounds the rows that fused aggregations read, over the sum of
	// what they would have read apart.
	maxFusedGrowth = 4
	// maxShareAttempts bounds the search for subplans to share.
	maxShareAttempts = 500
)

// shareSubplans computes once, in a spool, the aggregations and joins that a query
// repeats. Aggregations without keys are shared even if they filter their input
// differently: the differences become the filters of their calls.
func (o *optimizer) shareSubplans() {
	for attempts := maxShareAttempts; o.shareOne(&attempts); {
	}
	o.sortSpools()
}

// shareOne shares the largest subplan that it can, and reports whether there was one.
func (o *optimizer) shareOne(attempts *int) bool {
	for _, alike := range o.alikeSubplans() {
		for i, first := range alike {
			fused, users := first, []*plan.Node{first}
			renamings := []renaming{nil}
			for _, other := range alike[i+1:] {
				if *attempts--; *attempts < 0 {
					break
				}
				f := fuser{renaming{}}
				if both, ok := f.fuse(fused, other); ok && both.isExact() {
					fused, users, renamings = both.node, append(users, other), append(renamings, f.renamed)
				}
			}
			if len(users) > 1 && o.worthSharing(fused, users) {
				o.spool(fused, users, renamings)
				return true
			}
		}
	}
	return false
}

// alikeSubplans returns the groups of candidates that have the same shape, the largest
// shapes first.
func (o *optimizer) alikeSubplans() [][]*plan.Node {
	groups := map[string][]*plan.Node{}
	var shapes []string
	var visit func(n *plan.Node, underJoin bool) string
	visit = func(n *plan.Node, underJoin bool) string {
		if is[*plan.Recursive](n) {
			return "recursive"
		}
		isJoin := is[*plan.Join](n)
		inputs := mapped(n.Inputs, func(input *plan.Node) string { return visit(input, isJoin || underJoin && is[*plan.Filter](n)) })
		shape := fmt.Sprintf("%T(%s)", n.Op, strings.Join(inputs, ","))
		if scan, ok := n.Op.(*plan.Scan); ok {
			shape = scan.Table.Name
		}
		if is[*plan.Aggregate](n) || isJoin && !underJoin {
			if groups[shape] = append(groups[shape], n); len(groups[shape]) == 2 {
				shapes = append(shapes, shape)
			}
		}
		return shape
	}
	o.eachTree(func(root *plan.Node) *plan.Node {
		visit(root, false)
		return root
	})
	slices.SortStableFunc(shapes, func(a, b string) int { return len(b) - len(a) })
	return mapped(shapes, func(shape string) []*plan.Node { return groups[shape] })
}

func (o *optimizer) worthSharing(fused *plan.Node, users []*plan.Node) bool {
	estimates := estimate.New(o.Query)
	scanned := 0.0
	fused.Walk(func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.Scan); ok {
			scanned += scan.Table.Rows
		}
	})
	if is[*plan.Join](fused) {
		return estimates.Rows(fused)*minShareReduction <= scanned
	}
	apart := 0.0
	for _, user := range users {
		apart += estimates.Rows(user.Inputs[0])
	}
	return estimates.Rows(fused.Inputs[0]) <= max(apart*maxFusedGrowth, scanned/minShareReduction)
}

// spool makes fused a spool, and has each user read it through its renaming.
func (o *optimizer) spool(fused *plan.Node, users []*plan.Node, renamings []renaming) {
	root, copied := o.clone(fused)
	id := o.Namer.Spool()
	o.Spools = append(o.Spools, plan.Spool{ID: id, Root: root})
	for i, user := range users {
		out := columnsIn(user, outputs(user))
		*user = *plan.New(&plan.SpoolScan{Spool: id, Out: out, From: copied.ids(renamings[i].ids(plan.IDs(out)))})
	}
}

package distribute

import (
	"cmp"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// Costs are in bytes sent.
const (
	// exchangeCost is the fixed cost of one more fragment.
	exchangeCost = 64 << 10
	// rowCost is the work of handling a row, whatever its width.
	rowCost = 8
)

// A meeting is one way to bring the matching rows of a join's inputs together.
type meeting struct {
	// mode is the JoinDistribution that asks for it, or Auto.
	mode  string
	cost  float64
	apply func() (left, right stream)
}

func (d *distributor) join(n *plan.Node, j *plan.Join) stream {
	left, right := d.plan(n.Inputs[0]), d.plan(n.Inputs[1])
	var leftKeys, rightKeys []*expr.Expr
	for _, key := range j.Keys {
		leftKeys, rightKeys = append(leftKeys, key.Left), append(rightKeys, key.Right)
	}
	if !left.single || !right.single {
		meetings := d.meetings(j.Kind, left, right)
		if len(j.Keys) > 0 {
			meetings = append(meetings, d.shuffles(left, right, leftKeys, rightKeys)...)
		}
		asked := slices.DeleteFunc(slices.Clone(meetings), func(m meeting) bool { return m.mode != d.JoinDistribution })
		if d.JoinDistribution != Auto && len(asked) > 0 {
			meetings = asked
		}
		left, right = slices.MinFunc(meetings, func(a, b meeting) int { return cmp.Compare(a.cost, b.cost) }).apply()
	}
	n.Inputs = []*plan.Node{left.node, right.node}

	// The side whose rows are never extended with NULLs stays partitioned as it was.
	out := stream{node: n, single: left.single}
	switch j.Kind {
	case plan.InnerJoin:
		if out.partitioning = left.partitioning.with(leftKeys, rightKeys); out.partitioning == nil {
			out.partitioning = right.partitioning.with(rightKeys, leftKeys)
		}
	case plan.RightJoin, plan.RightSemiJoin, plan.RightAntiJoin:
		out.partitioning = right.partitioning
	case plan.FullJoin:
	default:
		out.partitioning = left.partitioning
	}
	return out
}

func size(s stream) float64 { return s.node.Rows * (rowCost + estimate.Width(s.node.Columns())) }

// meetings returns the ways that need no keys. An input can be copied to every instance
// only if the join says nothing of its rows but their matches, since no instance knows
// whether a row has a match in another.
func (d *distributor) meetings(kind plan.JoinKind, left, right stream) []meeting {
	workers := float64(d.Workers)
	// In one instance the work takes as long as if every instance did all of it.
	gathering := meeting{Auto, (size(left) + 2*size(right)) * workers, func() (stream, stream) { return d.gather(left), d.gather(right) }}
	for _, s := range []stream{left, right} {
		if !s.single {
			gathering.cost += exchangeCost
		}
	}
	meetings := []meeting{gathering}
	if !left.single && kind.CanCopyRight() {
		meetings = append(meetings, meeting{Broadcast, exchangeCost + 2*size(right)*workers, func() (stream, stream) {
			return left, d.send(right, plan.Broadcast, nil)
		}})
	}
	if !right.single && kind.CanCopyLeft() {
		meetings = append(meetings, meeting{Broadcast, exchangeCost + 2*size(left)*workers + size(right), func() (stream, stream) {
			return d.send(left, plan.Broadcast, nil), right
		}})
	}
	return meetings
}

// shuffles returns the ways to partition both inputs alike: by all the keys, or by
// those on which one input is partitioned already.
func (d *distributor) shuffles(left, right stream, leftKeys, rightKeys []*expr.Expr) []meeting {
	all := make([]int, len(leftKeys))
	for i := range all {
		all[i] = i
	}
	var meetings []meeting
	for _, indexes := range [][]int{left.partitioning.within(leftKeys), right.partitioning.within(rightKeys), all} {
		if indexes == nil {
			continue
		}
		leftCost, moveLeft := d.partition(left, pick(leftKeys, indexes))
		rightCost, moveRight := d.partition(right, pick(rightKeys, indexes))
		meetings = append(meetings, meeting{Shuffle, leftCost + rightCost + size(right), func() (stream, stream) {
			return d.noteShuffle(left, moveLeft(), indexes), d.noteShuffle(right, moveRight(), indexes)
		}})
	}
	return meetings
}

// partition returns the cost of having s partitioned by exactly keys, and what does it.
func (d *distributor) partition(s stream, keys []*expr.Expr) (float64, func() stream) {
	same := func(equal []expr.ColumnID, key *expr.Expr) bool { return slices.Contains(equal, key.Column) }
	if slices.EqualFunc(s.partitioning, keys, same) {
		return 0, func() stream { return s }
	}
	return exchangeCost + size(s), func() stream { return d.send(s, plan.Shuffle, keys) }
}

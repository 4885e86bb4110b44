package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
)

// maxFilterPassRate is the most of a scan's rows that a join's filter may be expected
// to let through and still be made.
const maxFilterPassRate = 0.85

// placeRuntimeFilters lets joins and top-n operators tell the scans below them which
// values they will drop. Every filter is local until the plan is cut into fragments.
func (o *optimizer) placeRuntimeFilters() {
	estimates := estimate.New(o.Query)
	var place func(*plan.Node) *plan.Node
	place = func(n *plan.Node) *plan.Node {
		if is[*plan.Recursive](n) {
			return n
		}
		for _, input := range n.Inputs {
			place(input)
		}
		switch op := n.Op.(type) {
		case *plan.Join:
			o.filterProbeSide(n, op, estimates)
		case *plan.TopN:
			o.filterByThreshold(n, op)
		}
		return n
	}
	o.eachTree(place)
}

func (o *optimizer) filterProbeSide(n *plan.Node, j *plan.Join, estimates *estimate.Estimator) {
	dropsUnmatched := []plan.JoinKind{plan.InnerJoin, plan.SemiJoin, plan.RightJoin, plan.RightSemiJoin, plan.RightAntiJoin}
	if !slices.Contains(dropsUnmatched, j.Kind) {
		return
	}
	build := estimates.Of(n.Inputs[1])
	for k, key := range j.Keys {
		if key.NullsEqual {
			continue
		}
		id, values := o.lastFilter+1, build.Describe(key.Right)
		traceToScans(n.Inputs[0], key.Left.BareColumn(), func(node *plan.Node, scan *plan.Scan, c plan.Column) {
			comparable := c.Type.Equal(key.Right.Type) || c.Type.IsInteger() && key.Right.Type.IsInteger()
			scanned := estimates.Of(node)
			selective := values.Distinct <= scanned.Rows && estimate.Matched(scanned.Describe(c.Ref()), values) <= maxFilterPassRate
			if comparable && (selective || build.Rows <= 1) {
				scan.RuntimeFilters = append(scan.RuntimeFilters, plan.FilterTarget{ID: id, Column: c.ID})
				o.lastFilter = id
			}
		})
		if o.lastFilter == id {
			j.RuntimeFilters = append(j.RuntimeFilters, plan.FilterSource{ID: id, Key: k})
		}
	}
}

// traceToScans finds the scanned columns whose rows can be dropped, for having some
// value, if the rows of n that have that value or NULL in column id are not wanted.
func traceToScans(n *plan.Node, id expr.ColumnID, found func(*plan.Node, *plan.Scan, plan.Column)) {
	switch op := n.Op.(type) {
	case *plan.Scan:
		if i := slices.Index(plan.IDs(op.Read), id); i >= 0 {
			found(n, op, op.Read[i])
		}
	case *plan.Union:
		if c := slices.Index(plan.IDs(op.Out), id); c >= 0 {
			for i, input := range n.Inputs {
				traceToScans(input, op.From[i][c], found)
			}
		}
	case *plan.Join:
		for side, input := range n.Inputs {
			if !outputs(input)[id] {
				continue
			}
			traceToScans(input, id, found)
			// A row of the other input with that value could only match an unwanted row.
			for _, key := range op.Keys {
				if sides := [2]*expr.Expr{key.Left, key.Right}; sides[side].BareColumn() == id {
					traceToScans(n.Inputs[1-side], sides[1-side].BareColumn(), found)
					break
				}
			}
		}
	default:
		if e := definitions(transparentColumns(n))[id]; e != nil {
			traceToScans(n.Inputs[0], e.BareColumn(), found)
		}
	}
}

// filterByThreshold links a TopN to the scan that streams its first key to it.
func (o *optimizer) filterByThreshold(n *plan.Node, top *plan.TopN) {
	id := top.Keys[0].Expr.Column
	for n = n.Inputs[0]; ; n = n.Inputs[0] {
		switch op := n.Op.(type) {
		case *plan.Scan:
			if outputs(n)[id] {
				o.lastFilter++
				top.Filter = o.lastFilter
				op.RuntimeFilters = append(op.RuntimeFilters, plan.FilterTarget{ID: top.Filter, Column: id})
			}
			return
		case *plan.Filter, *plan.Project:
		case *plan.Join:
			if !slices.Contains([]plan.JoinKind{plan.InnerJoin, plan.LeftJoin, plan.SemiJoin, plan.AntiJoin, plan.MarkJoin}, op.Kind) {
				return
			}
		default:
			return
		}
	}
}

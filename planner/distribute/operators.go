package distribute

import (
	"math"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/internal/traits"
)

// An input within both limits takes less time to process than to spread.
const (
	smallRows  = 10_000
	smallBytes = 4 << 20
)

func (d *distributor) isSmall(rows float64) bool {
	return d.JoinDistribution == Auto && rows <= smallRows
}

// plan returns the stream of n's rows.
func (d *distributor) plan(n *plan.Node) stream {
	switch op := n.Op.(type) {
	case *plan.Scan:
		if native := op.Table.Native; native != nil {
			return stream{node: n, single: native.Only != nil || !d.Scattered && d.isSmall(op.Table.Rows)}
		}
		var bytes int64
		for _, file := range op.Table.Files {
			bytes += file.Size
		}
		return stream{node: n, single: d.isSmall(op.Table.Rows) && bytes <= smallBytes}
	case *plan.Series:
		return stream{node: n, single: d.isSmall(n.Rows)}
	case *plan.Values:
		return stream{node: n, single: true}
	case *plan.SpoolScan:
		return d.spoolScan(n, op)
	case *plan.Join:
		return d.join(n, op)
	case *plan.Union:
		return d.union(n)
	case *plan.Recursive:
		return d.recursive(n)
	}
	in := d.plan(n.Inputs[0])
	switch op := n.Op.(type) {
	case *plan.Aggregate:
		return d.aggregate(n, op, in)
	case *plan.Window:
		return d.regroup(in, op.PartitionBy).then(n)
	case *plan.Sort:
		return d.sort(n, op, in)
	case *plan.TopN:
		return d.twice(n, &plan.TopN{Keys: op.Keys, Count: op.Count}, in)
	case *plan.Limit:
		return d.limit(n, op, in)
	case *plan.Write:
		if op.OneFile {
			in = d.gather(in)
		}
	case *plan.Modify:
		if op.Replaces != nil {
			in = d.gather(in)
		}
		in.partitioning = nil
	}
	return in.then(n)
}

// twice applies n in every instance and final to what they yield.
func (d *distributor) twice(n *plan.Node, final plan.Op, in stream) stream {
	if in.single || traits.IsVolatile(n.Op) {
		return d.gather(in).then(n)
	}
	return d.gather(in.then(n)).then(&plan.Node{Op: final, Rows: n.Rows})
}

func (d *distributor) limit(n *plan.Node, limit *plan.Limit, in stream) stream {
	if in.single || limit.Count == plan.NoLimit || limit.Count > math.MaxInt64-limit.Offset {
		return d.gather(in).then(n)
	}
	return d.twice(&plan.Node{Op: &plan.Limit{Count: limit.Offset + limit.Count}, Rows: n.Rows}, limit, in)
}

// sort has each instance sort its own rows, and merges them.
func (d *distributor) sort(n *plan.Node, sort *plan.Sort, in stream) stream {
	if in.single || traits.IsVolatile(n.Op) {
		return d.gather(in).then(n)
	}
	merged := d.gather(in.then(n))
	merged.node.Op.(*plan.Receive).Order = sort.Keys
	return merged
}

func (d *distributor) aggregate(n *plan.Node, a *plan.Aggregate, in stream) stream {
	keys := make([]*expr.Expr, len(a.Keys))
	for i, key := range a.Keys {
		keys[i] = key.Expr
	}
	collects := func(c plan.AggregateCall) bool {
		s, err := c.Signature()
		return err != nil || s.Collects
	}
	switch {
	case a.Phase == plan.Partial, in.groups(keys):
	case a.Phase == plan.Final, slices.ContainsFunc(a.Calls, collects):
		in = d.regroup(narrowedFor(a, in), keys)
	default:
		partial, final := a.Split(d.namer)
		in = in.then(&plan.Node{Op: partial, Rows: min(in.node.Rows, n.Rows*float64(d.Workers))})
		n.Op, keys = final, refs(plan.Assigned(a.Keys))
		in = d.regroup(in, keys)
	}
	in.partitioning = in.partitioning.with(keys, refs(plan.Assigned(a.Keys)))
	return in.then(n)
}

// narrowedFor drops the columns of in that the aggregation does not read.
func narrowedFor(a *plan.Aggregate, in stream) stream {
	read := plan.ColumnSet{}
	plan.Visitor{
		Expr:   func(e **expr.Expr) { read.AddRead(*e) },
		Source: func(id *expr.ColumnID) { read[*id] = true },
	}.Visit(a)
	all := in.node.Columns()
	columns := slices.DeleteFunc(slices.Clone(all), func(c plan.Column) bool { return !read[c.ID] })
	if len(columns) == len(all) {
		return in
	}
	return in.then(&plan.Node{Op: &plan.Project{Out: plan.Pass(columns...)}, Rows: in.node.Rows})
}

func (d *distributor) union(n *plan.Node) stream {
	branches := make([]stream, len(n.Inputs))
	single := true
	for i, input := range n.Inputs {
		branches[i] = d.plan(input)
		single = single && branches[i].single
	}
	// If the branches that are spread yield little, bringing them together costs less.
	single = single || d.isSmall(n.Rows) && slices.ContainsFunc(branches, func(s stream) bool { return s.single && !spreads(s.node) })
	for i, branch := range branches {
		if single {
			branch = d.gather(branch)
		} else if branch.single && !spreads(branch.node) {
			branch = d.send(branch, plan.RoundRobin, nil)
		}
		n.Inputs[i] = branch.node
	}
	return stream{node: n, single: single}
}

// spreads reports whether n gives the same answer on any number of instances.
func spreads(n *plan.Node) bool {
	switch op := n.Op.(type) {
	case *plan.Scan, *plan.Series, *plan.Values, *plan.Filter, *plan.Project, *plan.Expand, *plan.Unnest, *plan.Union:
	case *plan.Aggregate:
		if op.Phase != plan.Partial {
			return false
		}
	default:
		return false
	}
	return !slices.ContainsFunc(n.Inputs, func(input *plan.Node) bool { return !spreads(input) })
}

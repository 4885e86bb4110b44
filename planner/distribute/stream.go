package distribute

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// A stream is the top of a fragment that is still growing, and where its rows are.
type stream struct {
	node *plan.Node
	// single says that all rows are in one instance.
	single bool
	// partitioning, if not nil, says that the rows are where a Shuffle would have put them.
	partitioning partitioning
}

// A partitioning has, for each key of a Shuffle, the columns that are equal to it.
type partitioning [][]expr.ColumnID

func partitioningOf(keys []*expr.Expr) partitioning {
	p := make(partitioning, len(keys))
	for i, key := range keys {
		if key.Op == expr.OpColumn {
			p[i] = []expr.ColumnID{key.Column}
		}
	}
	return p
}

// within returns, for each key of p, the index of an expression that is equal to it, or
// nil if some key has none. Rows that agree on all the expressions are then together.
func (p partitioning) within(exprs []*expr.Expr) []int {
	var indexes []int
	for _, equal := range p {
		i := slices.IndexFunc(exprs, func(e *expr.Expr) bool { return e.Op == expr.OpColumn && slices.Contains(equal, e.Column) })
		if i < 0 {
			return nil
		}
		indexes = append(indexes, i)
	}
	return indexes
}

// with returns p knowing that each of the expressions to equals its peer in from.
func (p partitioning) with(from, to []*expr.Expr) partitioning {
	p = slices.Clone(p)
	for k, equal := range p {
		for i, e := range from {
			if e.Op == expr.OpColumn && to[i].Op == expr.OpColumn && slices.Contains(equal, e.Column) {
				p[k] = append(slices.Clip(p[k]), to[i].Column)
			}
		}
	}
	return p
}

func pick(exprs []*expr.Expr, indexes []int) []*expr.Expr {
	picked := make([]*expr.Expr, len(indexes))
	for i, index := range indexes {
		picked[i] = exprs[index]
	}
	return picked
}

func refs(columns []plan.Column) []*expr.Expr {
	exprs := make([]*expr.Expr, len(columns))
	for i, c := range columns {
		exprs[i] = c.Ref()
	}
	return exprs
}

// then makes s the input of n, which leaves rows where they are.
func (s stream) then(n *plan.Node) stream {
	n.Inputs = []*plan.Node{s.node}
	s.node = n
	return s
}

// groups reports whether the rows that agree on keys are in one instance.
func (s stream) groups(keys []*expr.Expr) bool {
	return s.single || s.partitioning.within(keys) != nil
}

func (d *distributor) newExchange() plan.ExchangeID {
	d.lastExchange++
	return d.lastExchange
}

// exchange returns the two ends of a new exchange that carries n's rows.
func (d *distributor) exchange(n *plan.Node, routing plan.Routing, keys []*expr.Expr) (send, receive *plan.Node) {
	id := d.newExchange()
	send = over(&plan.Send{Exchange: id, Routing: routing, Keys: keys}, n)
	return send, &plan.Node{Op: &plan.Receive{Exchange: id, Out: slices.Clone(n.Columns())}, Rows: n.Rows}
}

// send ends s's fragment, and starts another with what it sends.
func (d *distributor) send(s stream, routing plan.Routing, keys []*expr.Expr) stream {
	send, receive := d.exchange(s.node, routing, keys)
	d.fragments = append(d.fragments, &plan.Fragment{Roots: []*plan.Node{send}, Single: s.single})
	out := stream{node: receive, single: routing == plan.Gather}
	if routing == plan.Shuffle {
		out.partitioning = partitioningOf(keys)
	}
	return out
}

// gather brings all rows to one instance.
func (d *distributor) gather(s stream) stream {
	if s.single {
		return s
	}
	return d.send(s, plan.Gather, nil)
}

// regroup brings together the rows that agree on keys, of which there may be none.
func (d *distributor) regroup(s stream, keys []*expr.Expr) stream {
	switch {
	case s.groups(keys):
		return s
	case len(keys) == 0, slices.ContainsFunc(keys, (*expr.Expr).IsVolatile), d.isSmall(s.node.Rows):
		return d.gather(s)
	}
	return d.send(s, plan.Shuffle, keys)
}

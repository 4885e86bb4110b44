package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// pruneColumns removes every column, call, join and spool whose values go unused.
func (o *optimizer) pruneColumns() { o.prune(false) }

// pruneAndNarrow is pruneColumns that also drops the columns that have served their
// purpose before any operator that stores rows.
func (o *optimizer) pruneAndNarrow() { o.prune(true) }

func (o *optimizer) prune(narrow bool) {
	p := pruner{narrow: narrow, used: plan.ColumnSet{}, read: map[plan.SpoolID]plan.ColumnSet{}}
	for _, a := range o.result {
		p.used.AddRead(a.Expr)
	}
	o.Root = p.prune(o.Root)
	for i := len(o.Spools) - 1; i >= 0; i-- {
		spool := &o.Spools[i]
		if p.used = p.read[spool.ID]; p.used == nil {
			o.Spools = slices.Delete(o.Spools, i, i+1)
			continue
		}
		spool.Root = p.pruneStored(spool.Root)
	}
}

// A pruner walks down a tree. Ids are unique, so the columns wanted of a node are
// those of its outputs that any node visited before it reads.
type pruner struct {
	narrow bool
	used   plan.ColumnSet
	// read holds the columns wanted of each spool.
	read map[plan.SpoolID]plan.ColumnSet
}

func (p *pruner) wanted(c plan.Column) bool { return p.used[c.ID] }

func (p *pruner) wantedAssignment(a plan.Assignment) bool { return p.used[a.Column.ID] }

func (p *pruner) use(ids []expr.ColumnID) {
	for _, id := range ids {
		p.used[id] = true
	}
}

// pruneStored prunes a node whose every column costs memory.
func (p *pruner) pruneStored(n *plan.Node) *plan.Node {
	if !p.narrow {
		return p.prune(n)
	}
	wanted, _ := partition(n.Columns(), p.wanted)
	n = p.prune(n)
	if len(wanted) == len(n.Columns()) {
		return n
	}
	return project(n, plan.Pass(wanted...))
}

func (p *pruner) prune(n *plan.Node) *plan.Node {
	if replacement := p.trim(n); replacement != nil {
		return p.prune(replacement)
	}
	n.EachExpr(func(e **expr.Expr) { p.used.AddRead(*e) })
	for i, input := range n.Inputs {
		switch n.Op.(type) {
		case *plan.Join, *plan.Sort, *plan.TopN, *plan.Limit, *plan.Window, *plan.Unnest:
			n.Inputs[i] = p.pruneStored(input)
		default:
			n.Inputs[i] = p.prune(input)
		}
	}
	return n
}

// trim removes the unwanted outputs of n. It returns the node that replaces n if
// nothing is left for n to do.
func (p *pruner) trim(n *plan.Node) *plan.Node {
	switch op := n.Op.(type) {
	case *plan.Scan:
		p.trimScan(op)
	case *plan.Values:
		op.Out, op.Rows = trimRows(p, op.Out, op.Rows)
	case *plan.Expand:
		op.Out, op.Rows = trimRows(p, op.Out, op.Rows)
	case *plan.Union:
		op.Out, op.From = trimRows(p, op.Out, op.From)
		p.use(slices.Concat(op.From...))
	case *plan.Recursive:
		p.use(slices.Concat(op.From...))
	case *plan.SpoolScan:
		p.trimSpoolScan(op)
	case *plan.Project:
		if op.Out, _ = partition(op.Out, p.wantedAssignment); !slices.ContainsFunc(op.Out, computes) {
			return n.Inputs[0]
		}
	case *plan.Window:
		if op.Calls, _ = partition(op.Calls, func(c plan.WindowCall) bool { return p.wanted(c.Out) }); len(op.Calls) == 0 {
			return n.Inputs[0]
		}
	case *plan.Aggregate:
		if p.trimAggregate(op); len(op.Keys)+len(op.Calls) == 0 && op.Sets == nil && !modifies(n) {
			return oneRow()
		}
	case *plan.Join:
		if p.isIdle(n, op) && !modifies(n.Inputs[1]) {
			return n.Inputs[0]
		}
	}
	return nil
}

// isIdle reports whether a join keeps every left row once and adds nothing wanted.
func (p *pruner) isIdle(n *plan.Node, j *plan.Join) bool {
	switch j.Kind {
	case plan.MarkJoin:
		return !p.wanted(j.Mark)
	case plan.LeftJoin, plan.SingleJoin:
		return !slices.ContainsFunc(n.Inputs[1].Columns(), p.wanted) && matchesOnce(j, n.Inputs[1])
	}
	return false
}

// trimRows keeps the wanted columns, and their entries in each row.
func trimRows[T any](p *pruner, columns []plan.Column, rows [][]T) ([]plan.Column, [][]T) {
	var kept []plan.Column
	trimmed := make([][]T, len(rows))
	for i, c := range columns {
		if !p.wanted(c) || slices.Contains(plan.IDs(kept), c.ID) {
			continue
		}
		kept = append(kept, c)
		for r, row := range rows {
			trimmed[r] = append(trimmed[r], row[i])
		}
	}
	return kept, trimmed
}

func (p *pruner) trimSpoolScan(s *plan.SpoolScan) {
	var from [][]expr.ColumnID
	s.Out, from = trimRows(p, s.Out, [][]expr.ColumnID{s.From})
	s.From = from[0]
	if p.read[s.Spool] == nil {
		p.read[s.Spool] = plan.ColumnSet{}
	}
	for _, id := range s.From {
		p.read[s.Spool][id] = true
	}
}

func (p *pruner) trimScan(s *plan.Scan) {
	filtered := plan.ColumnSet{}
	for _, f := range s.Filters {
		filtered.AddRead(f)
	}
	var output, filterOnly []int
	for i, c := range s.Read {
		if p.wanted(c) {
			output = append(output, i)
		} else if filtered[c.ID] {
			filterOnly = append(filterOnly, i)
		}
	}
	kept := slices.Concat(output, filterOnly)
	s.Read = mapped(kept, func(i int) plan.Column { return s.Read[i] })
	s.Fields = mapped(kept, func(i int) int { return s.Fields[i] })
	s.FilterOnly = len(filterOnly)
}

func (p *pruner) trimAggregate(a *plan.Aggregate) {
	a.Calls, _ = partition(a.Calls, func(c plan.AggregateCall) bool {
		if a.Phase == plan.Partial {
			return slices.ContainsFunc(c.State, p.wanted)
		}
		return p.wanted(c.Out)
	})
	if a.Phase == plan.Final {
		for _, c := range a.Calls {
			p.use(plan.IDs(c.State))
		}
	}
}

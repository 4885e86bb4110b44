package rewrite

import (
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// A fusion is one plan that yields the rows and columns of two, a and b.
type fusion struct {
	node *plan.Node
	// onlyA and onlyB pick out the rows of each.
	onlyA, onlyB []*expr.Expr
}

func (f fusion) isExact() bool { return len(f.onlyA)+len(f.onlyB) == 0 }

// A fuser fuses two plans, neither of which it changes. The result has a's column ids,
// and b's for what a lacks.
type fuser struct {
	// renamed maps b's columns to those of a that stand for them.
	renamed renaming
}

func (f fuser) fuse(a, b *plan.Node) (fusion, bool) {
	if len(a.Inputs) != len(b.Inputs) || isVolatile(a) || isVolatile(b) {
		return fusion{}, false
	}
	out := fusion{node: plan.New(plan.CopyOp(a.Op))}
	inputs := make([]fusion, len(a.Inputs))
	for i := range inputs {
		var ok bool
		if inputs[i], ok = f.fuse(a.Inputs[i], b.Inputs[i]); !ok {
			return fusion{}, false
		}
		out.node.Inputs = append(out.node.Inputs, inputs[i].node)
		out.onlyA, out.onlyB = append(out.onlyA, inputs[i].onlyA...), append(out.onlyB, inputs[i].onlyB...)
	}
	if !out.isExact() && (evaluates(a, needsGuard) || evaluates(b, needsGuard)) {
		return fusion{}, false
	}
	peer := plan.New(plan.CopyOp(b.Op))
	f.renamed.apply(peer)
	ok := f.merge(&out, peer.Op, inputs)
	return out, ok
}

// merge adds to the operator of out what peer, which reads the same inputs, has besides.
func (f fuser) merge(out *fusion, peer plan.Op, inputs []fusion) bool {
	switch op := out.node.Op.(type) {
	case *plan.Scan:
		other, ok := peer.(*plan.Scan)
		return ok && f.mergeScans(out, op, other)
	case *plan.SpoolScan:
		other, ok := peer.(*plan.SpoolScan)
		if ok = ok && op.Spool == other.Spool; ok {
			op.Out, op.From = mergeColumns(f, op.Out, op.From, other.Out, other.From)
		}
		return ok
	case *plan.Filter:
		other, ok := peer.(*plan.Filter)
		return ok && op.Condition.Equal(other.Condition)
	case *plan.Project:
		other, ok := peer.(*plan.Project)
		if ok {
			all := plan.Pass(out.node.Inputs[0].Columns()...) // The rows' filters read these.
			computed, _ := partition(op.Out, computes)
			op.Out = f.mergeAssignments(append(all, computed...), other.Out)
		}
		return ok
	case *plan.Join:
		other, ok := peer.(*plan.Join)
		return ok && f.mergeJoins(op, other, inputs)
	case *plan.Aggregate:
		other, ok := peer.(*plan.Aggregate)
		return ok && f.mergeAggregates(out, op, other)
	}
	return false
}

// mergeColumns adds to columns, which come from sources, those of another list.
func mergeColumns[T comparable](f fuser, columns []plan.Column, sources []T, others []plan.Column, otherSources []T) ([]plan.Column, []T) {
	for i, c := range others {
		if k := slices.Index(sources, otherSources[i]); k >= 0 {
			f.renamed[c.ID] = columns[k].ID
		} else {
			columns, sources = append(columns, c), append(sources, otherSources[i])
		}
	}
	return columns, sources
}

func (f fuser) mergeScans(out *fusion, a, b *plan.Scan) bool {
	if !sameTable(a.Table, b.Table) {
		return false
	}
	a.Read, a.Fields = mergeColumns(f, a.Read, a.Fields, b.Read, b.Fields)
	a.FilterOnly = 0
	others := mapped(b.Filters, f.renamed.expr)
	a.Filters, out.onlyA = partition(a.Filters, func(e *expr.Expr) bool { return hasTerm(others, e) })
	_, out.onlyB = partition(others, func(e *expr.Expr) bool { return hasTerm(a.Filters, e) })
	if len(out.onlyA) > 0 && len(out.onlyB) > 0 {
		a.Filters = append(a.Filters, expr.Or(expr.And(out.onlyA...), expr.And(out.onlyB...)))
	}
	return true
}

func sameTable(a, b *plan.Table) bool {
	if x, y := a.Native, b.Native; x != nil && y != nil {
		return x.ID == y.ID && x.At == y.At && x.Changes == y.Changes && x.Since == y.Since && x.Only == y.Only && slices.Equal(x.Fields, y.Fields)
	}
	sameFile := func(a, b plan.File) bool {
		return a.Path == b.Path && a.Version == b.Version && maps.Equal(a.Options, b.Options) && slices.Equal(a.PathValues, b.PathValues)
	}
	return a == b || a.Format == b.Format && maps.Equal(a.Options, b.Options) && slices.EqualFunc(a.Files, b.Files, sameFile) &&
		len(a.Files) > 0 && a.PathFields == b.PathFields && slices.EqualFunc(a.Fields, b.Fields, func(a, b types.Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) })
}

func (f fuser) mergeAssignments(assignments, others []plan.Assignment) []plan.Assignment {
	for _, other := range others {
		if i := slices.IndexFunc(assignments, func(a plan.Assignment) bool { return a.Expr.Equal(other.Expr) }); i < 0 {
			assignments = append(assignments, other)
		} else if id := assignments[i].Column.ID; id != other.Column.ID {
			f.renamed[other.Column.ID] = id
		}
	}
	return assignments
}

func (f fuser) mergeJoins(a, b *plan.Join, inputs []fusion) bool {
	// Extra rows on the side that may lack a match would change which rows have one.
	if a.Kind != b.Kind || a.Kind != plan.InnerJoin && !inputs[1].isExact() {
		return false
	}
	if (a.Kind == plan.FullJoin || a.Kind == plan.SingleJoin) && !inputs[0].isExact() {
		return false
	}
	if a.Kind == plan.MarkJoin {
		f.renamed[b.Mark.ID] = a.Mark.ID
	}
	terms, others := joinTerms(a), joinTerms(b)
	return a.Test.Equal(b.Test) && len(terms) == len(others) && len(addTerms(terms, others...)) == len(others)
}

func (f fuser) mergeAggregates(out *fusion, a, b *plan.Aggregate) bool {
	if a.Phase != plan.Complete || b.Phase != plan.Complete || len(a.Keys) > 0 && !out.isExact() {
		return false
	}
	covers := func(a, b []plan.Assignment) bool {
		return len(fuser{renaming{}}.mergeAssignments(slices.Clip(a), b)) == len(a)
	}
	if !covers(a.Keys, b.Keys) || !covers(b.Keys, a.Keys) {
		return false
	}
	f.mergeAssignments(a.Keys, b.Keys)
	for i := range a.Calls {
		a.Calls[i].Filter = restricted(a.Calls[i].Filter, out.onlyA)
	}
	for _, call := range b.Calls {
		call.Filter = restricted(call.Filter, out.onlyB)
		if i := slices.IndexFunc(a.Calls, func(c plan.AggregateCall) bool { return sameCall(c, call) }); i >= 0 {
			f.renamed[call.Out.ID] = a.Calls[i].Out.ID
		} else {
			a.Calls = append(a.Calls, call)
		}
	}
	out.onlyA, out.onlyB = nil, nil
	return true
}

// restricted returns a call's filter, which may be nil, with the terms that it does not
// already ensure.
func restricted(condition *expr.Expr, terms []*expr.Expr) *expr.Expr {
	known := condition.Conjuncts()
	var ensured func(*expr.Expr) bool
	ensured = func(e *expr.Expr) bool {
		switch e.Op {
		case expr.OpOr:
			return hasTerm(known, e) || slices.ContainsFunc(e.Args, ensured)
		case expr.OpAnd:
			return !slices.ContainsFunc(e.Args, func(e *expr.Expr) bool { return !ensured(e) })
		}
		return hasTerm(known, e)
	}
	if _, more := partition(terms, ensured); len(more) > 0 {
		return expr.And(append(more, known...)...)
	}
	return condition
}

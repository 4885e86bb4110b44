package decorrelate

import (
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// A puller moves what reads the outer columns to the top of a subplan. It changes
// nothing that it is given, so that an attempt may fail.
type puller struct {
	*decorrelator
	outer plan.ColumnSet
}

// pulled stands for a correlated subplan: the rows of node for which the
// predicates hold, with the deferred columns computed on them. Node reads no outer
// column, and may have more columns than the subplan had.
type pulled struct {
	node       *plan.Node
	predicates []*expr.Expr
	deferred   map[expr.ColumnID]*expr.Expr
}

// pull returns nil if n needs a domain.
func (p puller) pull(n *plan.Node) *pulled {
	if !traits.PlanReads(n, p.outer) {
		return &pulled{node: n, deferred: map[expr.ColumnID]*expr.Expr{}}
	}
	switch op := n.Op.(type) {
	case *plan.Filter:
		return p.filter(op, p.pull(n.Inputs[0]))
	case *plan.Project:
		return p.project(op, p.pull(n.Inputs[0]))
	case *plan.Sort:
		return p.pull(n.Inputs[0])
	case *plan.Limit:
		input, order := limited(n)
		return p.limit(op, order, p.pull(input))
	case *plan.Aggregate:
		if len(op.Keys) > 0 {
			return p.aggregate(op, p.pull(n.Inputs[0]))
		}
	case *plan.Window:
		return p.window(op, p.pull(n.Inputs[0]))
	case *plan.Unnest:
		if in := p.pull(n.Inputs[0]); p.isLocal(op, in) {
			in.node = plan.New(op, in.node)
			return in
		}
	case *plan.Join:
		return p.join(op, n.Inputs[0], n.Inputs[1])
	}
	return nil
}

// needsOuterRow reports whether e must wait until in's rows have met an outer row:
// because it reads one, or because it may reject a row that none would match.
func (p puller) needsOuterRow(e *expr.Expr, in *pulled) bool {
	if e.Op == expr.OpColumn {
		return p.outer[e.Column] || in.deferred[e.Column] != nil
	}
	return len(in.predicates) > 0 && isPartial(e) ||
		slices.ContainsFunc(e.Args, func(arg *expr.Expr) bool { return p.needsOuterRow(arg, in) })
}

// isPartial reports whether the top of e fails on everyday values, which a query
// may rely on its predicates to keep away. Overflow does not count.
func isPartial(e *expr.Expr) bool {
	if e.Op == expr.OpCast {
		from := e.Args[0].Type.Kind
		return (from == types.KindText || from == types.KindJSON) && len(e.Columns()) > 0
	}
	switch e.Name {
	case "/", "%", "div", "mod":
		return len(e.Args[1].Columns()) > 0
	case "sqrt", "ln", "log", "log10", "asin", "acos", "asind", "acosd", "acosh", "atanh", "chr",
		"to_date", "to_timestamp", "to_number", "make_date", "make_time", "make_timestamp", "make_timestamptz", "numeric", "jsonb":
		return e.CanFail()
	}
	return false
}

// isLocal reports whether op can run on in's node as it is. A volatile one cannot, since
// the outer rows would share its results.
func (p puller) isLocal(op plan.Op, in *pulled) bool {
	return in != nil && !traits.IsVolatile(op) && !traits.Evaluates(op, func(e *expr.Expr) bool { return p.needsOuterRow(e, in) })
}

func (p puller) filter(op *plan.Filter, in *pulled) *pulled {
	if in == nil {
		return nil
	}
	var local []*expr.Expr
	for _, term := range op.Condition.Conjuncts() {
		if term = term.Substitute(in.deferred); p.needsOuterRow(term, in) || term.IsVolatile() {
			in.predicates = append(in.predicates, term)
		} else {
			local = append(local, term)
		}
	}
	in.node = filter(in.node, local...)
	return in
}

func (p puller) project(op *plan.Project, in *pulled) *pulled {
	if in == nil {
		return nil
	}
	var out []plan.Assignment
	deferred := map[expr.ColumnID]*expr.Expr{}
	for _, a := range op.Out {
		switch {
		case a.Expr.IsVolatile():
			return nil
		case p.needsOuterRow(a.Expr, in):
			deferred[a.Column.ID] = a.Expr.Substitute(in.deferred)
		default:
			out = append(out, a)
		}
	}
	kept, wanted := plan.SetOf(plan.Assigned(out)), plan.ColumnSet{}
	for _, e := range slices.AppendSeq(slices.Clone(in.predicates), maps.Values(deferred)) {
		for _, id := range e.Columns() {
			wanted[id] = true
		}
	}
	for _, c := range in.node.Columns() {
		if wanted[c.ID] && !kept[c.ID] {
			out = append(out, plan.Pass(c)...)
		}
	}
	return &pulled{plan.New(&plan.Project{Out: out}, in.node), in.predicates, deferred}
}

// equality returns which argument of a predicate is the inner side, if it equates
// an inner expression with an outer one.
func (p puller) equality(e *expr.Expr) (inner int, ok bool) {
	if (e.IsCall(expr.Equal) || e.IsCall(expr.NotDistinct)) && !e.IsVolatile() {
		for inner := range 2 {
			if !traits.Reads(e.Args[inner], p.outer) && p.outer.Covers(e.Args[1-inner]) {
				return inner, true
			}
		}
	}
	return 0, false
}

// partition returns expressions that cut in's rows into parts, such that an outer
// row matches the whole of one part or nothing.
func (p puller) partition(in *pulled) (keys []*expr.Expr, ok bool) {
	for _, predicate := range in.predicates {
		if inner, ok := p.equality(predicate); ok {
			keys = append(keys, predicate.Args[inner])
		} else if !p.outer.Covers(predicate) || predicate.IsVolatile() {
			return nil, false
		}
	}
	return keys, true
}

func (p puller) limit(op *plan.Limit, order []plan.SortKey, in *pulled) *pulled {
	if !p.isLocal(&plan.Sort{Keys: order}, in) {
		return nil
	}
	keys, ok := p.partition(in)
	if !ok {
		return nil
	}
	in.node = p.limitEach(in.node, op, keys, order)
	return in
}

func (p puller) window(op *plan.Window, in *pulled) *pulled {
	if !p.isLocal(op, in) {
		return nil
	}
	keys, ok := p.partition(in)
	if !ok {
		return nil
	}
	in.node = plan.New(&plan.Window{PartitionBy: append(keys, op.PartitionBy...), OrderBy: op.OrderBy, Calls: op.Calls}, in.node)
	return in
}

// aggregate groups also by the inner side of each predicate. It does not make the
// row that an aggregate without keys emits for no input.
func (p puller) aggregate(op *plan.Aggregate, in *pulled) *pulled {
	if op.Sets != nil || !p.isLocal(op, in) {
		return nil
	}
	if _, ok := p.partition(in); !ok {
		return nil
	}
	grouped := &plan.Aggregate{Keys: slices.Clone(op.Keys), Calls: op.Calls}
	for i, predicate := range in.predicates {
		inner, ok := p.equality(predicate)
		if !ok {
			continue
		}
		args := slices.Clone(predicate.Args)
		args[inner] = p.groupBy(grouped, args[inner], in.node).Ref()
		in.predicates[i] = expr.Predicate(predicate.Name, args...)
	}
	return &pulled{plan.New(grouped, in.node), in.predicates, map[expr.ColumnID]*expr.Expr{}}
}

// groupBy makes e a key of op, and returns the key's column.
func (p puller) groupBy(op *plan.Aggregate, e *expr.Expr, input *plan.Node) plan.Column {
	for _, key := range op.Keys {
		if key.Expr.Equal(e) {
			return key.Column
		}
	}
	for _, c := range input.Columns() {
		if e.Op == expr.OpColumn && e.Column == c.ID {
			op.Keys = append(op.Keys, plan.Pass(c)...)
			return c
		}
	}
	key := plan.Assignment{Column: p.namer.Column("key", e.Type), Expr: e}
	op.Keys = append(op.Keys, key)
	return key.Column
}

func (p puller) join(op *plan.Join, left, right *plan.Node) *pulled {
	in := p.pull(left)
	if in == nil {
		return nil
	}
	if op.Kind == plan.InnerJoin && !op.Lateral {
		other := p.pull(right)
		if other == nil {
			return nil
		}
		in.node = plan.New(&plan.Join{}, in.node, other.node)
		in.predicates = append(in.predicates, other.predicates...)
		maps.Copy(in.deferred, other.deferred)
		return p.filter(&plan.Filter{Condition: op.Condition}, in)
	}
	// A single join must not see the rows that the predicates are yet to drop.
	if op.Kind == plan.RightJoin || op.Kind == plan.FullJoin || op.Kind == plan.SingleJoin && len(in.predicates) > 0 {
		return nil
	}
	unavailable := maps.Clone(p.outer)
	for id := range in.deferred {
		unavailable[id] = true
	}
	if !p.isLocal(op, in) || traits.PlanReads(right, unavailable) {
		return nil
	}
	in.node = plan.New(op, in.node, right)
	return in
}

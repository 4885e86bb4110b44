package cover

import (
	"cmp"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// groups describe a view that has a row for each group of a block.
type groups struct {
	input *block
	keys  []*expr.Expr
	// Each of these has an entry for every column of the view, which is nil unless that is
	// the same in all the rows of a group, or is a key of a loose type, or is a call.
	values, loose []*expr.Expr
	calls         []*plan.AggregateCall
}

// groupsOf returns nil unless b is an aggregate that drops groups by their keys at most.
func groupsOf(b *block, columns []*expr.Expr) *groups {
	l := b.leaves[0]
	if len(b.leaves) > 1 || l.grouping == nil || l.grouping.Sets != nil || l.grouping.input.order != nil {
		return nil
	}
	input := *l.grouping.input
	g := &groups{input: &input}
	exact, loose, calls := map[string]*expr.Expr{}, map[string]*expr.Expr{}, map[string]*plan.AggregateCall{}
	for _, key := range l.grouping.Keys {
		if g.keys = append(g.keys, key.Expr); traits.MayBeLoose(key.Expr.Type) {
			loose[l.out[key.Column.ID].Name] = key.Expr
		} else {
			exact[l.out[key.Column.ID].Name] = key.Expr
		}
	}
	for i, c := range l.grouping.Calls {
		calls[l.out[c.Out.ID].Name] = &l.grouping.Calls[i]
	}
	fromKeys := func(e *expr.Expr) *expr.Expr {
		return rebuilt(e, func(x *expr.Expr) *expr.Expr { return exact[atomName(x)] })
	}
	if input.terms = slices.Concat(input.terms, mapped(b.terms, fromKeys)); slices.Contains(input.terms, nil) {
		return nil
	}
	if len(g.keys) == 0 && len(b.terms) > 0 {
		return nil // HAVING has dropped the one group, which WHERE would not
	}
	for _, column := range columns {
		g.values, g.loose, g.calls = append(g.values, fromKeys(column)), append(g.loose, loose[atomName(column)]), append(g.calls, calls[atomName(column)])
	}
	return g
}

func atomName(e *expr.Expr) string {
	if e.Op != expr.OpColumn {
		return ""
	}
	return e.Name
}

// A rollUp makes a query's groups out of a view's.
type rollUp struct {
	supply
	namer *plan.Namer
	// stored has the view's calls, by name.
	stored map[string]*expr.Expr
	// upper is nil if each of the view's groups is one of the query's.
	upper *plan.Aggregate
	// total says that the view has no keys, and so a row even if its tables have none.
	total bool
}

// rollUp answers an aggregate. Each row of the view stands for all those of its group, which
// pass the same terms and are joined to the same rows of the other leaves.
func (m *match) rollUp(have *groups, want *grouping, wanted plan.ColumnSet) *answer {
	if len(have.keys) == 0 && len(want.Keys)+len(m.others) > 0 {
		return nil // the view's one row may stand for none
	}
	a := m.rows(have.values)
	if a == nil {
		return nil
	}
	r := rollUp{supply: m.supply(m.after, have.values), namer: m.namer, stored: map[string]*expr.Expr{}, total: len(have.keys) == 0}
	loose := map[string]*expr.Expr{}
	for i, column := range m.scan.Read {
		if have.calls[i] != nil {
			r.stored[r.ofCall(*have.calls[i])] = column.Ref()
		} else if have.loose[i] != nil {
			loose[r.of(have.loose[i])] = column.Ref()
		}
	}
	if !m.hasSameGroups(have, want) {
		r.upper = &plan.Aggregate{Sets: want.Sets}
		if a.node = plan.New(r.upper, a.node); want.Sets != nil {
			r.upper.SetIndex = m.namer.Column(want.SetIndex.Name, want.SetIndex.Type)
			a.columns[want.SetIndex.ID] = r.upper.SetIndex.Ref()
		}
	}
	for _, key := range want.Keys {
		value := cmp.Or(loose[r.of(key.Expr)], r.derive(key.Expr))
		switch {
		case value == nil && (r.upper != nil || wanted[key.Column.ID]):
			return nil
		case r.upper != nil:
			column := m.namer.Column(key.Column.Name, key.Column.Type)
			r.upper.Keys, value = append(r.upper.Keys, plan.Assignment{Column: column, Expr: value}), column.Ref()
		}
		a.columns[key.Column.ID] = value
	}
	for _, c := range want.Calls {
		if !wanted[c.Out.ID] {
			continue
		}
		if a.columns[c.Out.ID] = r.result(c); a.columns[c.Out.ID] == nil {
			return nil
		}
	}
	return a
}

// hasSameGroups reports whether the view's rows that pass are the query's groups, one for one.
func (m *match) hasSameGroups(have *groups, want *grouping) bool {
	if len(m.others) > 0 || want.Sets != nil || len(want.Keys) == 0 && len(have.keys)+len(m.residue) > 0 {
		return false
	}
	keys := map[string]bool{}
	for _, key := range want.Keys {
		keys[m.after.of(key.Expr)] = true
	}
	fixed := maps.Clone(keys)
	for _, term := range m.queryTerms {
		if t, ok := asTest(term); ok && t.isConstant() {
			fixed[m.after.of(t.subject)] = true
		}
	}
	viewKeys := m.after.all(have.keys)
	isKnown := func(key plan.Assignment) bool {
		return slices.Contains(viewKeys, m.after.of(key.Expr)) || m.supply(m.after, have.values).derive(key.Expr) != nil
	}
	return all(viewKeys, func(key string) bool { return fixed[key] }) && all(want.Keys, isKnown)
}

// result returns the value of a call, or nil if the view lacks what that takes.
func (r *rollUp) result(c plan.AggregateCall) *expr.Expr {
	if stored := r.stored[r.ofCall(c)]; stored != nil && r.upper == nil {
		return stored
	}
	var result *expr.Expr
	switch isReal := len(c.Args) > 0 && c.Args[0].Type.Kind == types.KindFloat32; {
	case traits.IgnoresRepeats(c.Name):
		result = r.combined(c, c.Name)
	case c.Name == "avg" && !isReal: // a stored sum of reals is rounded
		result = r.mean(c)
	case c.Distinct:
	case c.Name == "count":
		result = r.count(c)
	case c.Name == "sum" && !isReal, c.Name == "bit_xor":
		result = r.combined(c, c.Name)
	}
	if result == nil && (c.Distinct || traits.IgnoresRepeats(c.Name)) {
		result = r.overKeys(c)
	}
	if result == nil {
		return nil
	}
	result, _ = expr.Cast(result, c.Out.Type) // nil if it fails
	return result
}

// combined applies the named aggregate to what the view has for c. A filter that the view
// does not have can be applied to its rows, if it reads only their keys.
func (r *rollUp) combined(c plan.AggregateCall, name string) *expr.Expr {
	stored := r.stored[r.ofCall(c)]
	var filter *expr.Expr
	if stored == nil && c.Filter != nil {
		if filter, c.Filter = r.derive(c.Filter), nil; filter != nil {
			stored = r.stored[r.ofCall(c)]
		}
	}
	switch {
	case stored == nil:
		return nil
	case r.upper == nil:
		return when(filter, stored)
	}
	return r.add(plan.AggregateCall{Name: name, Args: []*expr.Expr{stored}, Filter: filter})
}

func (r *rollUp) add(c plan.AggregateCall) *expr.Expr {
	signature, err := c.Signature()
	if err != nil {
		return nil
	}
	c.Out = r.namer.Column(c.Name, signature.Result)
	r.upper.Calls = append(r.upper.Calls, c)
	return c.Out.Ref()
}

func (r *rollUp) count(c plan.AggregateCall) *expr.Expr {
	sum := r.combined(c, "sum")
	if sum == nil && len(c.Args) == 1 && c.Filter == nil && !c.Distinct {
		sum = r.combined(plan.AggregateCall{Name: "count", Filter: expr.Predicate(expr.IsNotNull, c.Args[0])}, "sum")
	}
	if sum == nil {
		return nil
	}
	count, err := expr.Cast(sum, types.Int64)
	if err != nil {
		return nil
	}
	return &expr.Expr{Op: expr.OpCoalesce, Type: types.Int64, Args: []*expr.Expr{count, expr.Constant(types.Int64, types.IntValue(0))}}
}

// mean computes avg from the sum and the count.
func (r *rollUp) mean(c plan.AggregateCall) *expr.Expr {
	if c.Distinct && r.upper != nil {
		return nil
	}
	sumCall, countCall := c, c
	sumCall.Name, countCall.Name = "sum", "count"
	sum, count := r.combined(sumCall, "sum"), r.count(countCall)
	if sum == nil || count == nil {
		return nil
	}
	return plan.Mean(sum, count, c.Out.Type)
}

// overKeys computes a call that takes no notice of repeats, from the keys of the view's rows.
func (r *rollUp) overKeys(c plan.AggregateCall) *expr.Expr {
	restated := plan.CopyOp(&plan.Aggregate{Calls: []plan.AggregateCall{c}}).(*plan.Aggregate)
	if r.upper == nil || r.total || !r.deriveAll(restated) {
		return nil
	}
	return r.add(restated.Calls[0])
}

func null(t types.Type) *expr.Expr { return expr.Constant(t, types.Null) }

// when is e if the condition is true or nil, and otherwise NULL.
func when(condition, e *expr.Expr) *expr.Expr {
	if condition == nil {
		return e
	}
	return &expr.Expr{Op: expr.OpCase, Type: e.Type, Args: []*expr.Expr{condition, e, null(e.Type)}}
}

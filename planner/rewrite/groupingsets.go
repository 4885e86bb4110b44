package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// lowerGroupingSets repeats each row once per set, with the keys outside the set made
// NULL, and groups by all keys and the set's index.
func (o *optimizer) lowerGroupingSets() {
	o.bottomUp(func(n *plan.Node) *plan.Node {
		a, ok := n.Op.(*plan.Aggregate)
		if !ok || a.Sets == nil {
			return n
		}
		if slices.ContainsFunc(a.Calls, func(c plan.AggregateCall) bool { return c.Distinct || collects(&c) }) {
			return o.expandRows(a, n.Inputs[0])
		}
		return o.expandStates(a, n.Inputs[0])
	})
}

// expandStates aggregates by all the keys first, so that only the groups are repeated.
func (o *optimizer) expandStates(a *plan.Aggregate, input *plan.Node) *plan.Node {
	partial, final := a.Split(o.Namer)
	partial.Keys = nil
	keys := o.nameKeys(a, &partial.Keys)
	rows := o.expandSets(a, plan.New(partial, input), keys, states(partial))
	if hasEmptySet(a) {
		// An empty set has a row even without input: add the states of no rows to it.
		initial, _ := a.Split(o.Namer)
		initial.Keys = nil
		for i, c := range initial.Calls {
			initial.Calls[i].Args, initial.Calls[i].Filter = mapped(c.Args, nullUnlessConstant), nil
		}
		none := o.expandSets(a, plan.New(initial, plan.New(&plan.Values{})), nil, states(initial))
		rows = union(o.fresh(rows.Columns()), rows, none)
	}
	columns := rows.Columns()
	final.Keys, columns = setKeys(a, columns), columns[len(a.Keys)+1:]
	for i := range final.Calls {
		width := len(final.Calls[i].State)
		final.Calls[i].State, columns = slices.Clone(columns[:width]), columns[width:]
	}
	return plan.New(final, rows)
}

func nullUnlessConstant(e *expr.Expr) *expr.Expr {
	if e.Op == expr.OpConstant {
		return e
	}
	return null(e.Type)
}

// expandRows repeats the input itself, for calls that need to see every value.
func (o *optimizer) expandRows(a *plan.Aggregate, input *plan.Node) *plan.Node {
	carried := columnsIn(input, callReads(a.Calls))
	computed := plan.Pass(carried...)
	keys := o.nameKeys(a, &computed)
	present := o.name("present", expr.Bool(true))
	if hasEmptySet(a) {
		computed, carried = append(computed, present), append(carried, present.Column)
	}
	rows := o.expandSets(a, project(input, computed), keys, carried)
	grouped := plan.New(plan.CopyOp(&plan.Aggregate{Calls: a.Calls}), rows)
	if hasEmptySet(a) {
		// An empty set has a row even without input: add one that no call looks at.
		absent := project(oneRow(), nulls(o.fresh(carried)))
		rows = union(o.fresh(rows.Columns()), rows, o.expandSets(a, absent, nil, absent.Columns()))
		renamed := renaming{}
		for i, c := range rows.Columns()[len(a.Keys)+1:] {
			renamed[carried[i].ID] = c.ID
		}
		for i := range a.Calls {
			call := &grouped.Op.(*plan.Aggregate).Calls[i]
			call.Filter = expr.And(present.Column.Ref(), call.Filter)
		}
		renamed.apply(grouped)
	}
	grouped.Op.(*plan.Aggregate).Keys, grouped.Inputs[0] = setKeys(a, rows.Columns()), rows
	return grouped
}

// nameKeys adds to assignments what computes a's keys, and returns each key's column.
func (o *optimizer) nameKeys(a *plan.Aggregate, assignments *[]plan.Assignment) []plan.Column {
	return mapped(a.Keys, func(key plan.Assignment) plan.Column { return o.intern(assignments, key.Column.Name, key.Expr) })
}

// intern returns the column that assignments give e, adding one if there is none.
func (o *optimizer) intern(assignments *[]plan.Assignment, label string, e *expr.Expr) plan.Column {
	i := slices.IndexFunc(*assignments, func(a plan.Assignment) bool { return a.Expr.Equal(e) })
	if i < 0 {
		i, *assignments = len(*assignments), append(*assignments, o.name(label, e))
	}
	return (*assignments)[i].Column
}

// expandSets emits, for each row of input and each set, the keys, the set's index and
// the carried columns. Without keys it does so only for the empty sets.
func (o *optimizer) expandSets(a *plan.Aggregate, input *plan.Node, keys, carried []plan.Column) *plan.Node {
	x := &plan.Expand{Out: slices.Concat(o.fresh(plan.Assigned(a.Keys)), o.fresh([]plan.Column{a.SetIndex}), carried)}
	for index, set := range a.Sets {
		if len(keys) == 0 && len(set) > 0 {
			continue
		}
		row := mapped(a.Keys, func(key plan.Assignment) *expr.Expr { return null(key.Column.Type) })
		for _, k := range set {
			row[k] = keys[k].Ref()
		}
		row = append(row, expr.Constant(a.SetIndex.Type, types.IntValue(int64(index))))
		x.Rows = append(x.Rows, append(row, mapped(carried, plan.Column.Ref)...))
	}
	return plan.New(x, input)
}

// setKeys returns the keys that group expanded rows into a's columns.
func setKeys(a *plan.Aggregate, expanded []plan.Column) []plan.Assignment {
	return supplied(append(plan.Assigned(a.Keys), a.SetIndex), plan.IDs(expanded))
}

func hasEmptySet(a *plan.Aggregate) bool {
	return slices.ContainsFunc(a.Sets, func(set []int) bool { return len(set) == 0 })
}

func states(a *plan.Aggregate) []plan.Column {
	var columns []plan.Column
	for _, c := range a.Calls {
		columns = append(columns, c.State...)
	}
	return columns
}

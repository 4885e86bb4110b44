package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// isPlainValues reports whether n, which may be nil, inserts a bare VALUES. Each of its
// values is converted alone, and may be DEFAULT.
func isPlainValues(n *pg.InsertStmt) bool {
	q := n.GetSelectStmt().GetSelectStmt()
	return len(q.GetValuesLists()) > 0 && q.WithClause == nil && len(q.SortClause)+len(q.LockingClause) == 0 &&
		q.LimitCount == nil && q.LimitOffset == nil
}

func (b *binder) insert(n *pg.InsertStmt) *Change {
	if n.OnConflictClause != nil {
		err := sqlerr.Unsupported("ON CONFLICT").WithHint("A table has no unique keys. Insert WHERE NOT EXISTS instead.")
		raise(n.OnConflictClause.Location, err)
	}
	refuseReturning(n.ReturningList)
	d := b.destination(n.Relation, "INSERT")
	listed, q := d.listed(n.Cols), n.SelectStmt.GetSelectStmt()
	switch {
	case q == nil:
		return b.insertRows(d, nil, b.forEachParameterRow(oneRow()), nil)
	case isPlainValues(n):
		listed = fitColumns(n, listed, len(q.ValuesLists[0].GetList().Items))
		r := b.insertedValues(d, listed, n)
		return b.insertRows(d, listed, r.node, r.values())
	}
	r := b.query(q, b.with(n.WithClause, nil))
	listed, values := fitColumns(n, listed, len(r.columns)), r.values()
	for i, index := range listed {
		at := nowhere
		if len(q.TargetList) == len(listed) {
			at = locate(q.TargetList[i])
		}
		values[i] = b.assign(values[i], d.slots[index], at)
	}
	return b.insertRows(d, listed, b.forEachParameterRow(r.node), values)
}

// fitColumns returns the columns that take a row of the given width.
func fitColumns(n *pg.InsertStmt, listed []int, width int) []int {
	if width > len(listed) {
		fail(n.Relation.Location, sqlerr.SyntaxError, "INSERT has more expressions than target columns")
	}
	if width < len(n.Cols) {
		fail(locate(n.Cols[width]), sqlerr.SyntaxError, "INSERT has more target columns than expressions")
	}
	return listed[:width]
}

// insertRows stores values in the listed columns, and defaults in the others.
func (b *binder) insertRows(d *destination, listed []int, node *plan.Node, values []*expr.Expr) *Change {
	row := make([]*expr.Expr, len(d.slots))
	for i, index := range listed {
		if row[index] = values[i]; d.barred[index] != nil {
			raise(nowhere, d.barred[index])
		}
	}
	for i, s := range d.slots {
		if row[i] == nil {
			row[i] = b.defaultOf(s)
		}
	}
	return b.change(d, node, row)
}

// insertedValues binds the VALUES of n, once for each row of parameters.
func (b *binder) insertedValues(d *destination, listed []int, n *pg.InsertStmt) *relation {
	lists, runs := n.SelectStmt.GetSelectStmt().ValuesLists, b.session.ParameterRows
	values := &plan.Values{Rows: make([][]*expr.Expr, 0, len(lists)*max(len(runs), 1))}
	for _, index := range listed {
		values.Out = append(values.Out, b.namer.Column(d.slots[index].Name, d.slots[index].Type))
	}
	run := 0
	if len(runs) == 0 {
		runs = [][]Parameter{b.session.Parameters}
	} else {
		defer func() { amend(recover(), prefix("row %d of the parameters", run+1)) }()
	}
	for ; run < len(runs); run++ {
		b.setParameters(runs[run])
		s := &scope{parent: b.with(n.WithClause, nil), block: &block{clause: clause{name: "VALUES"}}}
		for i, list := range lists {
			b.checkBudget()
			items := list.GetList().Items
			if len(items) != len(listed) {
				fail(locate(items[0]), sqlerr.SyntaxError, "VALUES lists must all be the same length")
			}
			values.Rows = append(values.Rows, b.insertedRow(s, d, listed, items, i))
		}
	}
	return b.valuesRelation(values)
}

func (b *binder) insertedRow(s *scope, d *destination, listed []int, items []*pg.Node, number int) []*expr.Expr {
	row := make([]*expr.Expr, 0, len(items))
	defer func() {
		if recovered := recover(); recovered != nil {
			amend(recovered, prefix("VALUES row %d, column %q", number+1, d.slots[listed[len(row)]].Name))
		}
	}()
	for i, item := range items {
		slot, at := d.slots[listed[i]], locate(item)
		row = append(row, b.settle(b.assigned(s, item, slot), slot, d.name.Name, at))
	}
	return row
}

// assigned binds an expression, or DEFAULT, as the value of a column.
func (b *binder) assigned(s *scope, n *pg.Node, to *slot) *expr.Expr {
	if n.GetSetToDefault() != nil {
		return b.defaultOf(to)
	}
	return b.assign(b.expr(s, n), to, locate(n))
}

// valuesRelation returns the rows of values, some of which may wait for subqueries.
func (b *binder) valuesRelation(values *plan.Values) *relation {
	waits := func(row []*expr.Expr) bool { return slices.ContainsFunc(row, b.waits) }
	if !slices.ContainsFunc(values.Rows, waits) {
		return &relation{node: plan.New(values), columns: slices.Clone(values.Out)}
	}
	// A subquery needs an operator to be joined to, so each row becomes a SELECT.
	selects := make([]*relation, len(values.Rows))
	for i, row := range values.Rows {
		o := &output{}
		for j, e := range row {
			o.targets = append(o.targets, variable{values.Out[j].Name, e})
		}
		selects[i] = b.project(oneRow(), o)
	}
	if len(selects) == 1 {
		return selects[0]
	}
	return b.unionAll(false, selects...)
}

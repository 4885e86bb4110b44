package task

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// NativeNodes returns each node of a logical plan that scans a native table, and each that modifies one.
func NativeNodes(q *plan.Query) (scans, modifies []*plan.Node) {
	seen := map[*plan.Node]bool{}
	whole := plan.Fragment{Roots: []*plan.Node{q.Root}, Spools: q.Spools}
	whole.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Scan:
			if op.Table.Native != nil && !seen[n] {
				scans, seen[n] = append(scans, n), true
			}
		case *plan.Modify:
			modifies = append(modifies, n)
		}
	})
	return scans, modifies
}

// Scan returns a node that reads every field of table.
func Scan(namer *plan.Namer, table *plan.Table) *plan.Node {
	scan := &plan.Scan{Table: table}
	for i, field := range table.Fields {
		scan.Read, scan.Fields = append(scan.Read, namer.Column(field.Name, field.Type)), append(scan.Fields, i)
	}
	return plan.New(scan)
}

// Modify returns a node that does op to the rows of input. It gives op its Out.
func Modify(namer *plan.Namer, op plan.Modify, input *plan.Node) *plan.Node {
	op.Out = namer.ModifyColumns()
	return plan.New(&op, input)
}

// FieldIndex returns the place of a field in a native table, or -1.
func FieldIndex(table *plan.Table, id plan.FieldID) int {
	return slices.IndexFunc(table.Native.Fields, func(f plan.NativeField) bool { return f.ID == id })
}

// Restrict makes n, a scan of a native table, emit only the rows for which a condition on
// one field holds. current is the table as it now is: a view's scan lacks the later fields.
func Restrict(namer *plan.Namer, n *plan.Node, current *plan.Table, id plan.FieldID, condition func(*expr.Expr) *expr.Expr) {
	scan, emitted := *n.Op.(*plan.Scan), plan.Pass(n.Columns()...)
	if FieldIndex(scan.Table, id) < 0 {
		i, table := FieldIndex(current, id), scan.Table.At(scan.Table.Native.At)
		table.Fields, table.Native.Fields = append(slices.Clip(table.Fields), current.Fields[i]), append(slices.Clip(table.Native.Fields), current.Native.Fields[i])
		scan.Table = table
	}
	field := FieldIndex(scan.Table, id)
	if !slices.Contains(scan.Fields, field) {
		column := namer.Column(scan.Table.Fields[field].Name, scan.Table.Fields[field].Type)
		scan.Read, scan.Fields = append(slices.Clip(scan.Read), column), append(slices.Clip(scan.Fields), field)
	}
	*n = *plan.New(&plan.Filter{Condition: condition(scan.Read[slices.Index(scan.Fields, field)].Ref())}, plan.New(&scan))
	if len(scan.Read) > len(emitted) {
		*n = *plan.New(&plan.Project{Out: emitted}, new(*n))
	}
}

// CompareTime compares a timestamp with a constant of its type.
func CompareTime(moment *expr.Expr, operator string, micros int64) *expr.Expr {
	return expr.Predicate(operator, moment, expr.Constant(moment.Type, types.IntValue(micros)))
}

// Delete returns the plan that deletes the rows of a native table for which a condition on
// one field holds. They are read at a commit, which may be plan.Latest.
func Delete(table *plan.Table, at plan.Commit, id plan.FieldID, condition func(*expr.Expr) *expr.Expr) *plan.Query {
	namer := new(plan.Namer)
	rows := Scan(namer, table.At(at).With(plan.RowIDField))
	rowID := rows.Columns()[len(table.Fields)]
	Restrict(namer, rows, table, id, condition)
	return &plan.Query{Root: Modify(namer, plan.Modify{Table: table, Delete: true}, plan.New(&plan.Project{Out: plan.Pass(rowID)}, rows)), Namer: namer}
}

package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A workingTable is the rows that the last round of a recursive query added.
type workingTable struct {
	*relation
	id    plan.SpoolID
	reads int
}

// growingScale is the scale of a numeric column to which every round adds digits.
const growingScale = 16

// recursiveUnion binds the UNION q of a WITH RECURSIVE, which may not recurse after all.
func (b *binder) recursiveUnion(c *cte, q *pg.SelectStmt) *relation {
	s, at := b.with(q.WithClause, c.scope), c.def.Location
	anchor := b.query(q.Larg, s)
	anchor.rename("WITH query", c.def.Ctename, names(c.def.Aliascolnames), at)
	columns := b.fresh(anchor.columns)
	for i, column := range columns {
		if column.Type.Kind == types.KindDecimal {
			columns[i].Type = types.Decimal(types.MaxPrecision, int(column.Type.Scale))
		}
	}
	defer func() { c.working = nil }()
	// A numeric column takes the scale that the recursive term gives it, which is
	// known only by binding that term.
	var step *relation
	for round, widened := 0, true; widened; round++ {
		c.working = &workingTable{relation: &relation{columns: columns}, id: b.namer.Spool()}
		if step = b.query(q.Rarg, s); c.working.reads == 0 {
			return b.sortAndLimit(q, b.setOperation(q, anchor, step), s)
		}
		common := commonTypes("UNION", c.working.relation, step)
		widened = round < 2 && widenScales(columns, common, round*growingScale)
		checkRecursiveTypes(c, columns, common)
	}
	if len(q.SortClause) > 0 || q.LimitCount != nil || q.LimitOffset != nil {
		refuse(at, "ORDER BY, OFFSET or LIMIT in a recursive query")
	}
	c.checkRecursiveTerm(step.node, "")
	if c.working.reads > 1 {
		fail(at, sqlerr.InvalidRecursion, "recursive reference to query %q must not appear more than once", c.def.Ctename)
	}
	anchor, step = b.convert(anchor, plan.Types(columns)), b.convert(step, plan.Types(columns))
	op := &plan.Recursive{
		Spool: c.working.id, Out: columns, Distinct: !q.All,
		From: [][]expr.ColumnID{plan.IDs(anchor.columns), plan.IDs(step.columns)},
	}
	return &relation{node: plan.New(op, anchor.node, step.node), columns: slices.Clone(columns)}
}

// widenScales raises each numeric column whose scale is below that of wanted to that
// scale, or to least if that is more. It reports whether there was one.
func widenScales(columns []plan.Column, wanted []types.Type, least int) bool {
	widened := false
	for i, c := range columns {
		if t := wanted[i]; c.Type.Kind == types.KindDecimal && t.Scale > c.Type.Scale && c.Type.Scale < growingScale {
			columns[i].Type, widened = types.Decimal(types.MaxPrecision, min(max(int(t.Scale), least), growingScale)), true
		}
	}
	return widened
}

func checkRecursiveTypes(c *cte, columns []plan.Column, common []types.Type) {
	for i, column := range columns {
		have, want := column.Type, common[i]
		if have.Kind == types.KindList && want.Kind == types.KindList {
			have, want = have.Elem(), want.Elem()
		}
		if have.Kind != want.Kind {
			err := sqlerr.New(sqlerr.DatatypeMismatch, "recursive query %q column %d has type %s in non-recursive term but type %s overall",
				c.def.Ctename, i+1, column.Type, common[i])
			raise(c.def.Location, err.WithHint("Cast the output of the non-recursive term to the correct type."))
		}
	}
}

// checkRecursiveTerm rejects a read of the working table under an operator that could
// retract a row in a later round. Within names the nearest such operator above n.
func (c *cte) checkRecursiveTerm(n *plan.Node, within string) {
	if scan, ok := n.Op.(*plan.SpoolScan); ok && scan.Spool == c.working.id && within != "" {
		fail(c.def.Location, sqlerr.InvalidRecursion, "recursive reference to query %q must not appear within %s", c.def.Ctename, within)
	}
	for i, input := range n.Inputs {
		inner := within
		switch op := n.Op.(type) {
		case *plan.Aggregate:
			if len(op.Calls) > 0 {
				inner = "an aggregate"
			}
		case *plan.Join:
			switch {
			case op.Kind == plan.FullJoin, op.Kind == plan.LeftJoin && i == 1, op.Kind == plan.RightJoin && i == 0:
				inner = "an outer join"
			case op.Kind > plan.FullJoin && i == 1:
				inner = "a subquery"
			}
		}
		c.checkRecursiveTerm(input, inner)
	}
}

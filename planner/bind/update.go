package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// A search finds the rows that an UPDATE or a DELETE changes.
type search struct {
	*destination
	at    location
	scope *scope
	// old is the table as its expressions see it, and id tells its rows apart.
	old *table
	id  plan.Column
	// node emits the rows that match; joined says that it may emit one twice.
	node   *plan.Node
	joined bool
	// mayRead is set once the user is known to have the SELECT privilege.
	mayRead bool
}

func (b *binder) search(n *pg.RangeVar, privilege string, with *pg.WithClause, from []*pg.Node, where *pg.Node) *search {
	f := &search{destination: b.destination(n, privilege), at: n.Location, scope: &scope{parent: b.with(with, nil), block: &block{}}}
	rows := b.scan(f.table.With(plan.RowIDField))
	f.id, rows.columns = rows.columns[len(f.slots)], rows.columns[:len(f.slots)]
	b.noteBarred(rows.columns, f.barred)
	target := aliased(rows, n.Relname, n.Alias)
	f.old, f.node = target.tables[0], target.node

	// The other items are bound first, since they may not refer to the table.
	if f.joined = len(from) > 0 || b.parameterTable != nil; f.joined {
		f.node = plan.New(&plan.Join{}, f.node, b.forEachParameterRow(b.from(f.scope, from)))
	}
	f.scope.namespace = target.plus(f.scope.namespace)
	if where != nil {
		condition := b.condition(f.scope, clause{name: "WHERE"}, where)
		b.checkReading(f, condition)
		f.node = b.filter(f.node, condition)
	}
	return f
}

// checkReading requires the SELECT privilege if e reads the old row.
func (b *binder) checkReading(f *search, e *expr.Expr) {
	if f.mayRead || !b.readsThroughSubqueries(e, plan.SetOf(f.old.node.Columns())) {
		return
	}
	if _, err := b.catalog.Relation(b.ctx, f.name); err != nil {
		raise(f.at, err)
	}
	f.mayRead = true
}

func (b *binder) delete(n *pg.DeleteStmt) *Change {
	refuseReturning(n.ReturningList)
	f := b.search(n.Relation, "DELETE", n.WithClause, n.UsingClause, n.WhereClause)
	if f.joined {
		f.node = distinct(f.node, []plan.Column{f.id})
	}
	return b.change(f.destination, f.node, []*expr.Expr{f.id.Ref()})
}

func (b *binder) update(n *pg.UpdateStmt) *Change {
	refuseReturning(n.ReturningList)
	f := b.search(n.Relation, "UPDATE", n.WithClause, n.FromClause, n.WhereClause)
	row := b.assignments(f, n.TargetList)
	for _, refusal := range f.barred { // every column is written anew
		raise(f.at, refusal)
	}
	for i, e := range row {
		if e == nil {
			row[i] = f.old.columns[i].value
		} else {
			b.checkReading(f, e)
		}
	}
	if f.joined {
		f.node = b.firstMatches(f)
	}
	change := b.change(f.destination, f.node, append(row, f.id.Ref()))
	if !f.mayRead {
		_, err := b.catalog.Relation(b.ctx, f.name)
		change.Unreadable = err != nil
	}
	return change
}

// assignments binds a SET clause. It returns each column's new value, or nil.
func (b *binder) assignments(f *search, list []*pg.Node) []*expr.Expr {
	defer f.scope.block.enter(clause{name: "UPDATE"})()
	row := make([]*expr.Expr, len(f.slots))
	var several []*expr.Expr // of the latest (a, b) = …
	for _, n := range list {
		target := n.GetResTarget()
		i := f.find(wholeColumn(target), target.Location)
		if row[i] != nil {
			fail(target.Location, sqlerr.SyntaxError, "multiple assignments to same column %q", target.Name)
		}
		part := target.Val.GetMultiAssignRef()
		if part == nil {
			row[i] = b.assigned(f.scope, target.Val, f.slots[i])
			continue
		}
		if part.Colno == 1 {
			several = b.assignedRow(f.scope, part.Source)
		}
		if len(several) != int(part.Ncolumns) {
			fail(locate(part.Source), sqlerr.SyntaxError, "number of columns does not match number of values")
		}
		if e := several[part.Colno-1]; e == nil {
			row[i] = b.defaultOf(f.slots[i])
		} else {
			row[i] = b.assign(e, f.slots[i], locate(part.Source))
		}
	}
	return row
}

// assignedRow binds the source of (a, b) = …, in which DEFAULT is nil.
func (b *binder) assignedRow(s *scope, source *pg.Node) (values []*expr.Expr) {
	if link := source.GetSubLink(); link.GetSubLinkType() == pg.SubLinkType_EXPR_SUBLINK {
		return b.rowSubquery(b.query(link.Subselect.GetSelectStmt(), s))
	}
	if source.GetRowExpr() == nil {
		fail(locate(source), sqlerr.FeatureNotSupported, "source for a multiple-column UPDATE item must be a sub-SELECT or ROW() expression")
	}
	for _, arg := range source.GetRowExpr().Args {
		if expanded, ok := b.expandStar(s, arg); ok {
			for _, v := range expanded {
				values = append(values, v.value)
			}
		} else if arg.GetSetToDefault() != nil {
			values = append(values, nil)
		} else {
			values = append(values, b.expr(s, arg))
		}
	}
	return values
}

// firstMatches keeps one match of each row of the table. Two rows of parameters may not
// match the same, since the second would have to see what the first wrote.
func (b *binder) firstMatches(f *search) *plan.Node {
	byRow := []*expr.Expr{f.id.Ref()}
	if b.parameterTable == nil {
		node, number := b.number("row_number", f.node, byRow, nil)
		return filtered(node, expr.Predicate(expr.LessEqual, number, bigint(1)))
	}
	node, number := b.number("row_number", f.node, byRow, []plan.SortKey{{Expr: b.parameterTable.number.Ref()}})
	rank := plan.WindowCall{Name: "rank", Frame: defaultFrame, Out: b.namer.Column("rank", types.Int64)}
	window := node.Op.(*plan.Window)
	window.Calls = append(window.Calls, rank)
	twice := b.call(nowhere, "cardinality_violation", text("two rows of parameters update the same row"))
	return filtered(node, when(expr.Predicate(expr.Greater, rank.Out.Ref(), bigint(1)), twice, expr.Predicate(expr.LessEqual, number, bigint(1))))
}

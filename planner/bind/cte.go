package bind

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner/internal/traits"
)

// A cte is a query named by WITH.
type cte struct {
	def *pg.CommonTableExpr
	// scope is what its query sees.
	scope     *scope
	recursive bool

	started bool
	// body is nil until the query is bound.
	body *relation
	// spool holds the body; 0 if it is correlated, and so is copied into each use.
	spool plan.SpoolID
	// working is the table that it reads itself through, while its recursive term is bound.
	working *workingTable
}

// A spool is a CTE's plan, which may yet be inlined.
type spool struct {
	plan.Spool
	hint pg.CTEMaterialize
}

// with binds a WITH clause, which may be nil, and returns the scope that has its names.
func (b *binder) with(clause *pg.WithClause, outer *scope) *scope {
	if clause == nil {
		return outer
	}
	s := &scope{parent: outer}
	for _, n := range clause.Ctes {
		def := n.GetCommonTableExpr()
		switch {
		case slices.ContainsFunc(s.ctes, func(c *cte) bool { return c.def.Ctename == def.Ctename }):
			fail(def.Location, sqlerr.DuplicateAlias, "WITH query name %q specified more than once", def.Ctename)
		case def.Ctequery.GetSelectStmt() == nil:
			refuse(def.Location, "a data-modifying statement in WITH")
		case def.SearchClause != nil:
			refuse(def.SearchClause.Location, "SEARCH in a recursive query")
		case def.CycleClause != nil:
			refuse(def.CycleClause.Location, "CYCLE in a recursive query")
		}
		c := &cte{def: def, scope: s, recursive: clause.Recursive}
		if !c.recursive {
			c.scope = &scope{parent: outer, ctes: slices.Clip(s.ctes)}
		}
		s.ctes = append(s.ctes, c)
	}
	for _, c := range s.ctes {
		if !c.started {
			b.define(c)
		}
	}
	return s
}

func (b *binder) define(c *cte) {
	c.started = true
	if q := c.def.Ctequery.GetSelectStmt(); c.recursive && q.Op == pg.SetOperation_SETOP_UNION {
		c.body = b.recursiveUnion(c, q)
	} else {
		c.body = b.query(q, c.scope)
	}
	c.body.rename("WITH query", c.def.Ctename, names(c.def.Aliascolnames), c.def.Location)
	if !b.isCorrelated(c.body.node) {
		c.spool = b.namer.Spool()
		b.spools = append(b.spools, spool{plan.Spool{ID: c.spool, Root: c.body.node}, c.def.Ctematerialized})
	}
}

// isCorrelated reports whether n reads a column or a working table that it does not define.
func (b *binder) isCorrelated(n *plan.Node) bool {
	defined, tables, correlated := plan.ColumnSet{}, map[plan.SpoolID]bool{}, false
	for _, s := range b.spools {
		tables[s.ID] = true
	}
	define := plan.Visitor{Column: func(c *plan.Column) { defined[c.ID] = true }}
	n.Walk(func(n *plan.Node) {
		define.Visit(n.Op)
		switch op := n.Op.(type) {
		case *plan.Recursive:
			tables[op.Spool] = true
		case *plan.SpoolScan:
			correlated = correlated || !tables[op.Spool]
		}
	})
	rewriteExprs(n, func(e *expr.Expr) *expr.Expr {
		e.Walk(func(x *expr.Expr) { correlated = correlated || x.Op == expr.OpColumn && !defined[x.Column] })
		return e
	})
	return correlated
}

func (b *binder) readCTE(c *cte, at location) *relation {
	if !c.started {
		b.define(c)
	}
	switch {
	case c.working != nil:
		c.working.reads++
		return b.readSpool(c.working.id, c.working.relation, c.working.columns)
	case c.body == nil:
		fail(at, sqlerr.InvalidRecursion, "query %q may refer to itself only directly, in the last term of a UNION", c.def.Ctename)
	case c.spool == 0:
		return c.body.renamed(b.clone(c.body.node))
	}
	return b.readSpool(c.spool, c.body, c.body.node.Columns())
}

// readSpool returns r as a scan of the spool that holds it, which has the given columns.
func (b *binder) readSpool(id plan.SpoolID, r *relation, columns []plan.Column) *relation {
	scan := &plan.SpoolScan{Spool: id, Out: b.fresh(columns), From: plan.IDs(columns)}
	renamed := make(map[expr.ColumnID]*expr.Expr, len(columns))
	for i, c := range columns {
		renamed[c.ID] = scan.Out[i].Ref()
	}
	return r.renamed(plan.New(scan), renamed)
}

// settleSpools inlines the CTEs that gain nothing from being shared, and returns the rest.
func (b *binder) settleSpools(root *plan.Node) []plan.Spool {
	if len(b.spools) == 0 {
		return nil
	}
	readers := map[plan.SpoolID][]*plan.Node{}
	noteReader := func(n *plan.Node) {
		if scan, ok := n.Op.(*plan.SpoolScan); ok {
			readers[scan.Spool] = append(readers[scan.Spool], n)
		}
	}
	root.Walk(noteReader)
	var kept []plan.Spool
	for _, s := range slices.Backward(b.spools) {
		scans := readers[s.ID]
		// Even a lone reader may come to run many times, in a subquery or a recursive term.
		if len(scans) > 0 && traits.HoldsVolatile(s.Root) || len(scans) > 1 && !s.worthCopying() {
			kept = append(kept, s.Spool)
			s.Root.Walk(noteReader)
			continue
		}
		for _, reader := range scans {
			b.checkBudget()
			body, copies := b.clone(s.Root)
			body.Walk(noteReader)
			scan := reader.Op.(*plan.SpoolScan)
			out := make([]plan.Assignment, len(scan.Out))
			for i, c := range scan.Out {
				out[i] = plan.Assignment{Column: c, Expr: copies[scan.From[i]]}
			}
			*reader = *plan.New(&plan.Project{Out: out}, body)
		}
	}
	slices.Reverse(kept)
	return kept
}

// worthCopying reports whether each reader should compute the spool for itself. A
// mere scan is better read again, with each reader's filters inside it.
func (s spool) worthCopying() bool {
	trivial := true
	s.Root.Walk(func(n *plan.Node) {
		switch n.Op.(type) {
		case *plan.Scan, *plan.SpoolScan, *plan.Series, *plan.Project:
		default:
			trivial = false
		}
	})
	return s.hint == pg.CTEMaterialize_CTEMaterializeNever || trivial && s.hint != pg.CTEMaterialize_CTEMaterializeAlways
}

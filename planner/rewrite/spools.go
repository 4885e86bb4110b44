package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner/estimate"
	"github.com/querndb/quern/planner/internal/traits"
)

// maxInlinedNodes bounds the nodes that inlining one spool may add. A chain of spools
// that each read the last twice would otherwise double the plan at every link.
const maxInlinedNodes = 100

// A reader is a SpoolScan with the terms that are applied to its rows at once.
type reader struct {
	node  *plan.Node
	terms []*expr.Expr
	// repeated says that it is read in every round of a Recursive.
	repeated bool
}

func (o *optimizer) readers(id plan.SpoolID) []reader {
	var found []reader
	var visit func(n *plan.Node, terms []*expr.Expr, repeated bool)
	visit = func(n *plan.Node, terms []*expr.Expr, repeated bool) {
		if scan, ok := n.Op.(*plan.SpoolScan); ok && scan.Spool == id {
			found = append(found, reader{n, terms, repeated})
		}
		terms = nil
		if f, ok := n.Op.(*plan.Filter); ok {
			terms = f.Condition.Conjuncts()
		}
		for i, input := range n.Inputs {
			visit(input, terms, repeated || i == 1 && is[*plan.Recursive](n))
		}
	}
	o.eachTree(func(root *plan.Node) *plan.Node {
		visit(root, nil, false)
		return root
	})
	return found
}

// inlineLoneSpools puts a spool that has one reader in that reader's place.
func (o *optimizer) inlineLoneSpools() {
	for i := len(o.Spools) - 1; i >= 0; i-- {
		if readers := o.readers(o.Spools[i].ID); len(readers) == 0 || len(readers) == 1 && !readers[0].repeated {
			o.inline(i, readers)
		}
	}
}

// inline gives each reader its own copy of spool i, and removes the spool.
func (o *optimizer) inline(i int, readers []reader) {
	spool := o.Spools[i]
	for r, reader := range slices.Backward(readers) {
		root, renamed := spool.Root, renaming{}
		if r > 0 {
			root, renamed = o.clone(root)
		}
		scan := reader.node.Op.(*plan.SpoolScan)
		*reader.node = *plan.New(&plan.Project{Out: supplied(scan.Out, renamed.ids(scan.From))}, root)
	}
	o.Spools = slices.Delete(o.Spools, i, i+1)
}

// planSpools inlines the spools that are cheaper to compute again, for the filters of
// each reader, than to store. The others keep only the rows that some reader wants.
func (o *optimizer) planSpools() {
	for i := len(o.Spools) - 1; i >= 0; i-- {
		spool := &o.Spools[i]
		readers := o.readers(spool.ID)
		if !slices.ContainsFunc(readers, func(r reader) bool { return r.repeated }) && o.betterInlined(spool.Root, len(readers)) {
			o.inline(i, readers)
			o.dropRenames()
			o.pushFilters()
		} else if terms := o.wantedByAny(readers); len(terms) > 0 {
			spool.Root = o.push(spool.Root, terms)
		}
	}
}

func (o *optimizer) betterInlined(root *plan.Node, readers int) bool {
	if readers <= 1 {
		return true
	}
	nodes, joins, reduces, scanned := 0, false, false, 0.0
	estimates := estimate.New(o.Query)
	root.Walk(func(n *plan.Node) {
		nodes++
		switch op := n.Op.(type) {
		case *plan.Scan:
			// Parsing text twice costs more than storing it.
			scanned, reduces = scanned+op.Table.Rows, reduces || op.Table.Format != plan.Parquet && op.Table.Native == nil
		case *plan.SpoolScan, *plan.Series:
			scanned += estimates.Rows(n)
		case *plan.Join:
			joins = true
		case *plan.Values, *plan.Filter, *plan.Project, *plan.Union:
		default:
			reduces = true
		}
	})
	return !reduces && nodes*readers <= maxInlinedNodes && !traits.HoldsVolatile(root) && (!joins || estimates.Rows(root) >= scanned)
}

// wantedByAny returns terms, over a spool's columns, that hold of every row that some
// reader keeps.
func (o *optimizer) wantedByAny(readers []reader) []*expr.Expr {
	var branches []*expr.Expr
	for _, r := range readers {
		scan := r.node.Op.(*plan.SpoolScan)
		terms, _ := partition(r.terms, movable)
		if len(terms) == 0 {
			return nil
		}
		branches = append(branches, expr.And(terms...).Substitute(definitions(supplied(scan.Out, scan.From))))
	}
	return conjuncts(expr.Or(branches...))
}

// sortSpools puts every spool before those that read it, and drops the unread.
func (o *optimizer) sortSpools() {
	unplaced := map[plan.SpoolID]plan.Spool{}
	for _, spool := range o.Spools {
		unplaced[spool.ID] = spool
	}
	o.Spools = nil
	var place func(*plan.Node)
	place = func(n *plan.Node) {
		scan, ok := n.Op.(*plan.SpoolScan)
		if !ok {
			return
		}
		if spool, ok := unplaced[scan.Spool]; ok {
			delete(unplaced, spool.ID)
			spool.Root.Walk(place)
			o.Spools = append(o.Spools, spool)
		}
	}
	o.Root.Walk(place)
}

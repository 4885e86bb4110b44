package rewrite

import (
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
)

// pushIntoJoin is push for a join. Each input gets what concerns it alone, of the
// terms above and of the join's own, as far as the kind of join allows.
func (o *optimizer) pushIntoJoin(n *plan.Node, j *plan.Join, terms []*expr.Expr) *plan.Node {
	if j.Kind == plan.RightJoin {
		flip(n, j)
	}
	if simpler := o.simplifyJoin(n, j, terms); simpler != nil {
		return simpler
	}
	left, right := outputs(n.Inputs[0]), outputs(n.Inputs[1])
	own := joinTerms(j)
	var toLeft, toRight []*expr.Expr
	if j.Kind == plan.InnerJoin {
		own, terms = addTerms(own, terms...), nil
	} else if j.Kind != plan.FullJoin {
		toLeft, terms = takeTerms(terms, left)
	}
	if j.Kind == plan.InnerJoin || j.Kind == plan.SemiJoin {
		var more []*expr.Expr
		more, own = takeTerms(own, left)
		toLeft = addTerms(more, toLeft...)
		dropNullExtension(n.Inputs[0], own)
	}
	if j.Kind != plan.FullJoin {
		toRight, own = takeTerms(own, right)
		dropNullExtension(n.Inputs[1], own)
	}
	if j.Kind == plan.InnerJoin {
		// What stays and does not compare the two sides is a filter on the result.
		own, terms = partition(own, func(e *expr.Expr) bool {
			_, isKey := asKey(e, left, right)
			return movable(e) || isKey && !e.IsVolatile()
		})
	}
	setJoinTerms(j, own, left, right)

	n.Inputs[0] = o.push(n.Inputs[0], toLeft)
	if j.Kind != plan.FullJoin {
		toRight = addTerms(toRight, carryOver(n, j, 0)...)
	}
	n.Inputs[1] = o.push(n.Inputs[1], toRight)
	if j.Kind == plan.InnerJoin || j.Kind == plan.SemiJoin {
		if more := carryOver(n, j, 1); len(more) > 0 {
			n.Inputs[0] = o.push(n.Inputs[0], more)
		}
	}
	return filter(n, terms)
}

// takeTerms splits off what can be applied to a relation with the given columns.
func takeTerms(terms []*expr.Expr, columns plan.ColumnSet) (taken, rest []*expr.Expr) {
	taken, rest = partition(terms, func(e *expr.Expr) bool { return columns.Covers(e) && movable(e) })
	for _, term := range rest {
		if !columns.Covers(term) {
			taken = addTerms(taken, implied(term, columns)...)
		}
	}
	return taken, rest
}

// carryOver returns what is known of the keys of one input, and not yet of the other's,
// restated for the other.
func carryOver(n *plan.Node, j *plan.Join, from int) []*expr.Expr {
	var terms []*expr.Expr
	for _, key := range j.Keys {
		sides := [2]*expr.Expr{key.Left, key.Right}
		source, target := sides[from], sides[1-from]
		if source.Op != expr.OpColumn || target.Op != expr.OpColumn || !source.Type.Equal(target.Type) {
			continue
		}
		for _, fact := range factsAbout(n.Inputs[from], source.Column) {
			fact = renaming{source.Column: target.Column}.expr(fact)
			if !hasTerm(factsAbout(n.Inputs[1-from], target.Column), fact) {
				terms = addTerms(terms, fact)
			}
		}
	}
	return terms
}

// factsAbout returns comparisons of a column with constants that are true of every
// row of n, if n has that column.
func factsAbout(n *plan.Node, id expr.ColumnID) []*expr.Expr {
	var terms []*expr.Expr
	inputs := n.Inputs
	switch op := n.Op.(type) {
	case *plan.Scan:
		terms = op.Filters
	case *plan.Filter:
		terms = op.Condition.Conjuncts()
	case *plan.Join:
		if op.Kind == plan.FullJoin || op.Kind == plan.RightJoin {
			return nil
		} else if op.Kind != plan.InnerJoin {
			inputs = inputs[:1]
		}
	case *plan.Union, *plan.Recursive:
		return nil
	}
	var facts []*expr.Expr
	for _, term := range terms {
		if isSimple(term) && (term.Args[0].Column == id || term.Args[1].Column == id) {
			facts = append(facts, term)
		}
	}
	for _, input := range inputs {
		facts = append(facts, factsAbout(input, id)...)
	}
	return facts
}

// simplifyJoin gives a join a cheaper kind where its input or the terms above allow.
// If that changes its columns, it returns the whole result of push; otherwise nil.
func (o *optimizer) simplifyJoin(n *plan.Node, j *plan.Join, terms []*expr.Expr) *plan.Node {
	if j.Kind == plan.SingleJoin {
		setJoinTerms(j, joinTerms(j), outputs(n.Inputs[0]), outputs(n.Inputs[1]))
		if matchesOnce(j, n.Inputs[1]) {
			j.Kind = plan.LeftJoin
		}
	}
	if j.Kind == plan.LeftJoin && len(joinTerms(j)) == 0 && neverEmpty(n.Inputs[1]) {
		j.Kind = plan.InnerJoin
	}
	narrowOuterJoin(n, j, terms)
	switch j.Kind {
	case plan.MarkJoin:
		return o.markToSemi(n, j, terms)
	case plan.LeftJoin:
		return o.leftToAnti(n, j, terms)
	}
	return nil
}

// markToSemi handles a term that asks for the mark to be true, or to be false where it
// cannot be NULL.
func (o *optimizer) markToSemi(n *plan.Node, j *plan.Join, terms []*expr.Expr) *plan.Node {
	mark := j.Mark
	switch {
	case hasTerm(terms, mark.Ref()):
		j.Kind = plan.SemiJoin
	case j.Test == nil && hasTerm(terms, not(mark.Ref())):
		j.Kind = plan.AntiJoin
	default:
		return nil
	}
	j.Condition, j.Test, j.Mark = expr.And(j.Condition, j.Test), nil, plan.Column{}
	return o.push(extend(n, plan.Assignment{Column: mark, Expr: expr.Bool(j.Kind == plan.SemiJoin)}), terms)
}

// leftToAnti handles a term that asks for NULL where no match can have one.
func (o *optimizer) leftToAnti(n *plan.Node, j *plan.Join, terms []*expr.Expr) *plan.Node {
	right := n.Inputs[1].Columns()
	wantsNoMatch := func(term *expr.Expr) bool {
		if !term.IsCall(expr.IsNull) || !slices.Contains(plan.IDs(right), term.Args[0].Column) {
			return false
		}
		return rejectsNulls(expr.And(joinTerms(j)...), plan.ColumnSet{term.Args[0].Column: true})
	}
	if !slices.ContainsFunc(terms, wantsNoMatch) {
		return nil
	}
	// The right input's ids now belong to the NULLs above the join.
	var renamed renaming
	n.Inputs[1], renamed = o.clone(n.Inputs[1])
	renamed.apply(n)
	j.Kind = plan.AntiJoin
	return o.push(extend(n, nulls(right)...), terms)
}

// narrowOuterJoin stops a join from making the NULL-extended rows that terms drop.
func narrowOuterJoin(n *plan.Node, j *plan.Join, terms []*expr.Expr) {
	if len(terms) == 0 || j.Kind != plan.LeftJoin && j.Kind != plan.RightJoin && j.Kind != plan.FullJoin {
		return
	}
	all := expr.And(terms...)
	keepLeft := j.Kind != plan.RightJoin && !rejectsNulls(all, outputs(n.Inputs[1]))
	keepRight := j.Kind != plan.LeftJoin && !rejectsNulls(all, outputs(n.Inputs[0]))
	switch {
	case keepLeft && keepRight:
	case keepLeft:
		j.Kind = plan.LeftJoin
	case keepRight:
		j.Kind = plan.RightJoin
		flip(n, j)
	default:
		j.Kind = plan.InnerJoin
	}
}

// dropNullExtension narrows the outer joins in n, whose rows count only where the
// terms of a join above are true.
func dropNullExtension(n *plan.Node, terms []*expr.Expr) {
	if len(terms) == 0 {
		return
	}
	switch op := n.Op.(type) {
	case *plan.Filter, *plan.Project:
		dropNullExtension(n.Inputs[0], terms)
	case *plan.Join:
		narrowOuterJoin(n, op, terms)
		dropNullExtension(n.Inputs[0], terms)
		if op.Kind == plan.InnerJoin {
			dropNullExtension(n.Inputs[1], terms)
		}
	}
}

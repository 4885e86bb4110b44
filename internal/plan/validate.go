package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// Validate checks that q is well formed: every column that is read is produced
// below, in the type that it is read as, and none is defined twice.
func (q *Query) Validate() error {
	return newValidator(false).plan(q.Spools, []*Node{q.Root})
}

// Validate checks f as Query.Validate does, and that it holds nothing that only the
// planner knows. It does not change f, which may have come from anywhere.
func (f *Fragment) Validate() error {
	isSend := func(n *Node) bool {
		if n == nil {
			return false
		}
		_, ok := n.Op.(*Send)
		return ok
	}
	if len(f.Roots) == 0 || slices.ContainsFunc(f.Roots, func(n *Node) bool { return !isSend(n) }) {
		return invalid(errors.New("a fragment must end in a Send"))
	}
	return newValidator(true).plan(f.Spools, f.Roots)
}

func invalid(err error) error { return sqlerr.New(sqlerr.Internal, "invalid plan: %v", err) }

// A scope is the columns that an expression may read.
type scope map[expr.ColumnID]types.Type

func scopeOf(lists ...[]Column) scope {
	s := scope{}
	for _, columns := range lists {
		for _, c := range columns {
			s[c.ID] = c.Type
		}
	}
	return s
}

// provides checks that s has the column, in that type.
func (s scope) provides(id expr.ColumnID, t types.Type) error {
	switch produced, ok := s[id]; {
	case !ok:
		return fmt.Errorf("column %d is not produced by the input", id)
	case !produced.Equal(t):
		return fmt.Errorf("column %d is %s but is read as %s", id, produced, t)
	}
	return nil
}

// supplies checks that the columns from, in s, can stand for out.
func (s scope) supplies(from []expr.ColumnID, out []Column) error {
	if len(from) != len(out) {
		return fmt.Errorf("%d columns supply %d", len(from), len(out))
	}
	for i, id := range from {
		if err := s.provides(id, out[i].Type); err != nil {
			return err
		}
	}
	return nil
}

func (s scope) check(e *expr.Expr) error {
	if e == nil {
		return errors.New("an expression is missing")
	}
	if e.Op == expr.OpColumn {
		return s.provides(e.Column, e.Type)
	}
	for _, arg := range e.Args {
		if err := s.check(arg); err != nil {
			return err
		}
	}
	return nil
}

type validator struct {
	// runnable refuses what must be lowered before a worker sees it.
	runnable bool
	defined  ColumnSet
	spools   map[SpoolID]scope
}

func newValidator(runnable bool) *validator {
	return &validator{runnable: runnable, defined: ColumnSet{}, spools: map[SpoolID]scope{}}
}

func (v *validator) plan(spools []Spool, roots []*Node) error {
	for _, spool := range spools {
		if err := v.tree(spool.Root); err != nil {
			return invalid(err)
		}
		if v.spools[spool.ID] != nil {
			return invalid(fmt.Errorf("spool %d is defined twice", spool.ID))
		}
		v.spools[spool.ID] = scopeOf(spool.Root.Columns())
	}
	for _, root := range roots {
		if err := v.tree(root); err != nil {
			return invalid(err)
		}
	}
	return nil
}

func (v *validator) tree(n *Node) error {
	if n == nil || n.Op == nil {
		return errors.New("a node is missing")
	}
	if !hasItsInputs(n) {
		return fmt.Errorf("%T cannot have %d inputs", n.Op, len(n.Inputs))
	}
	inputs := make([][]Column, len(n.Inputs))
	for i, input := range n.Inputs {
		if r, ok := n.Op.(*Recursive); ok && i == 1 {
			v.spools[r.Spool] = scopeOf(r.Out)
		}
		if err := v.tree(input); err != nil {
			return err
		}
		inputs[i] = input.Columns()
	}
	if r, ok := n.Op.(*Recursive); ok {
		delete(v.spools, r.Spool)
	}
	if err := v.node(n, inputs); err != nil {
		return fmt.Errorf("%T: %w", n.Op, err)
	}
	return nil
}

func hasItsInputs(n *Node) bool {
	switch n.Op.(type) {
	case *Scan, *Values, *Series, *SpoolScan, *Receive:
		return len(n.Inputs) == 0
	case *Join, *Recursive:
		return len(n.Inputs) == 2
	case *Union:
		return len(n.Inputs) > 0
	default:
		return len(n.Inputs) == 1
	}
}

func (v *validator) node(n *Node, inputs [][]Column) error {
	visible := scopeOf(inputs...)
	switch op := n.Op.(type) {
	case *Scan:
		visible = scopeOf(op.Read)
	case *Receive:
		visible = scopeOf(op.Out)
	}
	var err error
	n.EachExpr(func(e **expr.Expr) {
		if err == nil {
			err = visible.check(*e)
		}
	})
	if err != nil {
		return err
	}
	if err := v.operator(n.Op, inputs, visible); err != nil {
		return err
	}
	passed := passedUp(n.Op)
	n.EachOutput(func(c *Column) {
		if c.ID <= 0 || v.defined[c.ID] && !passed(c.ID) {
			err = fmt.Errorf("column %d (%s) does not have an id of its own", c.ID, c.Name)
		}
		v.defined[c.ID] = true
	})
	return err
}

// passedUp returns the test for the outputs that op lists without defining them.
func passedUp(op Op) func(expr.ColumnID) bool {
	var assignments []Assignment
	switch op := op.(type) {
	case *Project:
		assignments = op.Out
	case *Aggregate:
		assignments = op.Keys
	case *Expand:
		return op.Passes
	}
	return func(id expr.ColumnID) bool {
		return slices.ContainsFunc(assignments, func(a Assignment) bool { return a.Column.ID == id && a.Passes() })
	}
}

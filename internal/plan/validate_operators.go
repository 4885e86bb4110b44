package plan

import (
	"errors"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/types"
)

// operator checks what is particular to op, whose expressions are known to read
// only the visible columns.
func (v *validator) operator(op Op, inputs [][]Column, visible scope) error {
	switch op := op.(type) {
	case *Scan:
		return checkScan(op, visible)
	case *Values:
		return checkRows(op.Out, op.Rows)
	case *Expand:
		return checkRows(op.Out, op.Rows)
	case *Series:
		return require(op.Step != 0 && op.Out.Type.IsInteger(), "a series needs integers and a step")
	case *SpoolScan:
		if v.spools[op.Spool] == nil {
			return fmt.Errorf("spool %d is not defined before it is read", op.Spool)
		}
		return v.spools[op.Spool].supplies(op.From, op.Out)
	case *Filter:
		return checkConditions(op.Condition)
	case *Project:
		return checkAssignments(op.Out)
	case *TopN:
		return require(op.Count >= 0 && len(op.Keys) > 0, "a count and a key are needed")
	case *Limit:
		return require(op.Offset >= 0 && op.Count >= NoLimit, "a limit is negative")
	case *Union:
		return checkBranches(op.From, op.Out, inputs)
	case *Recursive:
		return checkBranches(op.From, op.Out, inputs)
	case *Unnest:
		return checkUnnest(op)
	case *Join:
		if s := op.Skew; s != nil && slices.ContainsFunc(s.Keys, func(i int) bool { return i < 0 || i >= len(op.Keys) }) ||
			op.Scatter != nil && !op.Kind.CanCopyLeft() {
			return errors.New("it cannot spread these keys")
		}
		return checkJoin(op, scopeOf(inputs[0]), scopeOf(inputs[1]))
	case *Aggregate:
		return v.aggregate(op, visible)
	case *Write:
		outside := func(i int) bool { return i < 0 || i >= len(op.Names) }
		return require(len(op.Names) == len(inputs[0]) && !slices.ContainsFunc(op.PartitionBy, outside), "the names do not match the input")
	case *Modify:
		return checkModify(op, inputs[0])
	case *Send:
		plain := op.Skew == nil && op.Scatters == nil && op.Copies == nil
		return require(op.Routing <= RoundRobin && (op.Routing == Shuffle) == (len(op.Keys) > 0) && (plain || op.Routing == Shuffle),
			"the routing does not match the keys")
	}
	return nil
}

func require(ok bool, complaint string) error {
	if ok {
		return nil
	}
	return errors.New(complaint)
}

// checkConditions checks the conditions that are present.
func checkConditions(conditions ...*expr.Expr) error {
	for _, c := range conditions {
		if c != nil && c.Type.Kind != types.KindBool {
			return fmt.Errorf("a condition is %s", c.Type)
		}
	}
	return nil
}

func checkAssignments(assignments []Assignment) error {
	for _, a := range assignments {
		if !a.Column.Type.Equal(a.Expr.Type) {
			return fmt.Errorf("column %d is %s but is given %s", a.Column.ID, a.Column.Type, a.Expr.Type)
		}
	}
	return nil
}

func checkRows(out []Column, rows [][]*expr.Expr) error {
	for _, row := range rows {
		if !slices.EqualFunc(out, row, func(c Column, e *expr.Expr) bool { return c.Type.Equal(e.Type) }) {
			return errors.New("a row does not match the columns")
		}
	}
	return nil
}

func checkBranches(from [][]expr.ColumnID, out []Column, inputs [][]Column) error {
	if len(from) != len(inputs) {
		return fmt.Errorf("%d column lists for %d inputs", len(from), len(inputs))
	}
	for i, input := range inputs {
		if err := scopeOf(input).supplies(from[i], out); err != nil {
			return err
		}
	}
	return nil
}

func checkScan(s *Scan, read scope) error {
	if s.Table == nil || len(s.Fields) != len(s.Read) || s.FilterOnly < 0 || s.FilterOnly > len(s.Read) {
		return errors.New("the table, fields and columns do not match")
	}
	if s.Table.Native != nil {
		if err := checkNative(s.Table); err != nil {
			return err
		}
	}
	for i, field := range s.Fields {
		if field < 0 || field >= len(s.Table.Fields) || !s.Table.Fields[field].Type.Equal(s.Read[i].Type) {
			return fmt.Errorf("the table has no field %d of type %s", field, s.Read[i].Type)
		}
	}
	for _, target := range s.RuntimeFilters {
		if _, ok := read[target.Column]; !ok {
			return fmt.Errorf("runtime filter %d is on a column that is not read", target.ID)
		}
	}
	return checkConditions(s.Filters...)
}

func checkUnnest(u *Unnest) error {
	for _, a := range u.Lists {
		if t := a.Expr.Type; t.Kind != types.KindList || !t.Elem().Equal(a.Column.Type) {
			return fmt.Errorf("%s has no elements of type %s", t, a.Column.Type)
		}
	}
	return nil
}

func checkJoin(j *Join, left, right scope) error {
	if j.Kind > SingleJoin || j.Lateral {
		return errors.New("not a kind of join that can run")
	}
	for _, key := range j.Keys {
		if err := errors.Join(left.check(key.Left), right.check(key.Right)); err != nil {
			return err
		}
		if l, r := key.Left.Type, key.Right.Type; l.Layout() != r.Layout() || l.Scale != r.Scale {
			return fmt.Errorf("a key compares %s with %s", l, r)
		}
	}
	for _, source := range j.RuntimeFilters {
		if source.Key < 0 || source.Key >= len(j.Keys) || j.Keys[source.Key].NullsEqual {
			return fmt.Errorf("runtime filter %d has no usable key", source.ID)
		}
	}
	return checkConditions(j.Condition, j.Test)
}

func (v *validator) aggregate(a *Aggregate, input scope) error {
	if a.Phase > Final || v.runnable && a.Sets != nil {
		return errors.New("not an aggregation that can run")
	}
	for i := range a.Calls {
		if err := v.aggregateCall(&a.Calls[i], a.Phase, input); err != nil {
			return fmt.Errorf("%s: %w", a.Calls[i].Name, err)
		}
	}
	return checkAssignments(a.Keys)
}

func (v *validator) aggregateCall(call *AggregateCall, phase Phase, input scope) error {
	if slices.Contains(call.Args, nil) || slices.ContainsFunc(call.OrderBy, func(k SortKey) bool { return k.Expr == nil }) {
		return errors.New("an expression is missing")
	}
	s, err := call.Signature()
	switch {
	case err != nil:
		return err
	case v.runnable && call.Distinct && !s.Collects:
		return errors.New("DISTINCT is not lowered")
	case phase != Partial && !s.Result.Equal(call.Out.Type):
		return fmt.Errorf("the result is %s, not %s", s.Result, call.Out.Type)
	case phase != Complete && !slices.EqualFunc(s.State, Types(call.State), types.Type.Equal):
		return errors.New("the state columns have the wrong types")
	case phase == Final:
		return input.supplies(IDs(call.State), call.State)
	}
	return checkConditions(call.Filter)
}

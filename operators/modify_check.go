package operators

// This file refuses the bad rows of a Modify, and says which they are.

import (
	"fmt"
	"slices"
	"sort"
	"strings"
	"sync/atomic"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators/pipeline"
)

// A rowNamer describes one of the new rows that pass an operator.
type rowNamer struct {
	op  *plan.Modify
	env expr.Env
	// ordered says that the rows are the statement's own, on one worker. If only one of the
	// drivers has begun, it has then seen all before a row.
	ordered bool
	drivers *atomic.Int64
	// seen counts the rows of earlier batches.
	seen int64
}

func (c *compiler) newRowNamer(op *plan.Modify, drivers *atomic.Int64) rowNamer {
	drivers.Add(1)
	return rowNamer{op: op, env: c.g.Env, ordered: !op.Delete && c.instance.Count == 1, drivers: drivers}
}

// name returns the end of a message about a row of this batch. value returns its value in a
// field, or false if it has none.
func (n *rowNamer) name(row int, value func(field int) (types.Value, bool)) string {
	const shownValues, shownBytes = 32, 64
	if !n.op.ShowsRows {
		return ""
	}
	var values []string
	for i, field := range n.op.Table.Fields {
		if i == shownValues {
			values = append(values, "...")
			break
		}
		text := "null"
		if v, ok := value(i); !ok {
			text = "?"
		} else if !v.IsNull() {
			text = types.Format(field.Type, v, n.env.Zone)
		}
		if len(text) > shownBytes {
			text = strings.ToValidUTF8(text[:shownBytes], "") + "..."
		}
		values = append(values, text)
	}
	which := "the failing row"
	if n.ordered && n.drivers.Load() == 1 {
		which = fmt.Sprint("row ", n.seen+int64(row)+1)
	}
	return fmt.Sprintf(": %s is (%s)", which, strings.Join(values, ", "))
}

// check fails on the first row of b that has a NULL where it may not, or a time out of range.
func (a *admitter) check(b *vector.Batch) error {
	table, first := a.op.Table, b.Rows
	var refusal *sqlerr.Error
	for i, f := range table.Native.Fields {
		if !f.NotNull || !b.Columns[i].MayHaveNulls() {
			continue
		}
		valid := b.Columns[i].Dense().Validity()
		for row := 0; row < first && valid != nil; row++ {
			if valid.Bit(row) == 0 {
				first = row
				refusal = sqlerr.New(sqlerr.NotNullViolation, "null value in column %q of relation %q violates not-null constraint", table.Fields[i].Name, table.Name)
			}
		}
	}
	for _, r := range a.op.Times {
		column := b.Columns[r.Field].Dense()
		for row, time := range vector.Values[int64](column)[:first] {
			if (time < r.Least || time > r.Most) && !column.IsNull(row) {
				first = row
				refusal = sqlerr.New(sqlerr.CheckViolation, "the time %s %s", types.Format(column.Type(), types.IntValue(time), a.g.Env.Zone), r.Complaint)
				break
			}
		}
	}
	if refusal == nil {
		return nil
	}
	a.rows.ordered = a.rows.ordered && len(a.op.Triggers) == 0 // which may have dropped rows
	refusal.Message += a.rows.name(first, func(field int) (types.Value, bool) { return b.Columns[field].Peek(first), true })
	return refusal
}

// modifyComputed is modify for a node whose input is a Project.
func (c *compiler) modifyComputed(node *plan.Node, op *plan.Modify) (*pipeline.Stream, error) {
	computing := node.Inputs[0]
	c.noteReads(computing)
	input, err := c.stream(computing.Inputs[0])
	if err != nil {
		return nil, err
	}
	exprs, drivers := exprsOf(computing.Op.(*plan.Project)), new(atomic.Int64)
	return c.modify(node, op, input.Then(c.g.Part(computing, "project"), computing.Columns(), func() (pipeline.Operator, error) {
		evaluator, err := expr.NewEvaluator(exprs, input.IDs(), c.g.Env)
		if err != nil {
			return nil, err
		}
		return &rowMaker{projector: projector{evaluators: []*expr.Evaluator{evaluator}}, exprs: exprs, ids: input.IDs(), rows: c.newRowNamer(op, drivers)}, nil
	}))
}

// A rowMaker is the projector of new rows. It says where it met a bad value.
type rowMaker struct {
	projector
	exprs []*expr.Expr
	ids   []expr.ColumnID
	rows  rowNamer
}

func (m *rowMaker) Next() (*vector.Batch, error) {
	out, err := m.projector.Next()
	if err != nil {
		return nil, m.locate(err)
	} else if out != nil {
		m.rows.seen += int64(out.Rows)
	}
	return out, nil
}

// locate computes the batch again, to find a column that fails and its first row that does.
// It returns cause if that is not the fault of a value, or does not recur.
func (m *rowMaker) locate(cause error) error {
	const dataException = "22"
	if !strings.HasPrefix(string(sqlerr.CodeOf(cause)), dataException) {
		return cause
	}
	table := m.rows.op.Table
	for field := range table.Fields {
		failure := func(from, rows int) error {
			_, err := m.compute(field, from, rows)
			return err
		}
		if !repeatable(m.exprs[field]) || failure(0, m.input.Rows) == nil {
			continue
		}
		row := sort.Search(m.input.Rows-1, func(last int) bool { return failure(0, last+1) != nil })
		err := failure(row, 1)
		if err == nil {
			break
		}
		located := *sqlerr.From(err)
		located.Message += fmt.Sprintf(", in column %q of relation %q", table.Fields[field].Name, table.Name)
		located.Message += m.rows.name(row, func(field int) (types.Value, bool) {
			if !repeatable(m.exprs[field]) {
				return types.Null, false
			}
			value, err := m.compute(field, row, 1)
			return value, err == nil
		})
		return &located
	}
	return cause
}

// compute evaluates a field for some rows of the batch, and returns its first value.
func (m *rowMaker) compute(field, from, rows int) (types.Value, error) {
	read := m.exprs[field].Columns()
	evaluator, err := expr.NewEvaluator(m.exprs[field:field+1], read, m.rows.env)
	if err != nil {
		return types.Null, err
	}
	whole := &vector.Batch{Rows: m.input.Rows}
	for _, id := range read {
		whole.Columns = append(whole.Columns, m.input.Columns[slices.Index(m.ids, id)])
	}
	part := vector.NewBatch(whole.Types())
	defer part.Release()
	part.Select(whole, vector.AllRows(from + rows)[from:])
	values, err := evaluator.Eval(part)
	if err != nil {
		return types.Null, err
	}
	return values[0].Value(0), nil
}

// repeatable reports whether e gives the same again, and without running a user's code.
func repeatable(e *expr.Expr) bool {
	extern := false
	e.Walk(func(part *expr.Expr) {
		extern = extern || part.Op == expr.OpCall && function.ExternOf(part.Name) != nil
	})
	return !extern && !e.IsVolatile()
}

package window

import (
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/vector"
)

// An argument reads an expression's value by position, for one driver. What it returns
// is lent until its next call.
type argument interface {
	Range(from, n int) (*vector.Vector, error)
	At(positions []int) (*vector.Vector, error)
	Close()
}

// prepareArguments has the sort keep the values of exprs, and returns the maker of
// their readers.
func (w *window) prepareArguments(exprs ...*expr.Expr) func() arguments {
	columns := make([]int, len(exprs))
	for i, e := range exprs {
		if e.Op != expr.OpConstant {
			columns[i] = w.schema.Add(e)
		}
	}
	return func() arguments {
		args := make(arguments, len(exprs))
		for i, e := range exprs {
			if e.Op == expr.OpConstant {
				args[i] = &constant{e, vector.New(e.Type)}
			} else {
				args[i] = w.rows.NewReader(columns[i])
			}
		}
		return args
	}
}

type arguments []argument

// read appends to values each argument's Range.
func (args arguments) read(values []*vector.Vector, from, n int) ([]*vector.Vector, error) {
	for _, arg := range args {
		v, err := arg.Range(from, n)
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

func (args arguments) close() {
	for _, arg := range args {
		arg.Close()
	}
}

type constant struct {
	*expr.Expr
	out *vector.Vector
}

func (c *constant) Range(_, n int) (*vector.Vector, error) {
	c.out.SetConstant(c.Value, n)
	return c.out, nil
}

func (c *constant) At(positions []int) (*vector.Vector, error) { return c.Range(0, len(positions)) }

func (c *constant) Close() { c.out.Release() }

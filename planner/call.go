package planner

import (
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner/bind"
)

// Call is CALL. The caller knows the procedures, and matches the arguments to one.
type Call struct {
	Name      Name
	Arguments []Argument
	// Parameters are the types of $1, $2 and so on, given or inferred.
	Parameters []types.Type
}

// An Argument is a value given to a procedure.
type Argument struct {
	// Name is "" for one given by position. Those come first.
	Name  string
	Type  types.Type
	Value types.Value
}

func (*Call) command() {}

func (b statementBinder) call(n *pg.FuncCall) (Command, error) {
	if len(n.Funcname) > 2 || n.AggStar || n.AggDistinct || n.FuncVariadic || len(n.AggOrder) > 0 {
		return nil, b.refuse("this form of CALL")
	}
	call := &Call{}
	for _, part := range n.Funcname {
		call.Name = Name{Schema: call.Name.Name, Name: part.GetString_().GetSval()}
	}
	list := &pg.SelectStmt{Op: pg.SetOperation_SETOP_NONE}
	for i, arg := range n.Args {
		var name string
		if named := arg.GetNamedArgExpr(); named != nil {
			name, arg = named.Name, named.Arg
		} else if i > 0 && call.Arguments[i-1].Name != "" {
			return nil, sqlerr.New(sqlerr.SyntaxError, "positional argument cannot follow named argument")
		}
		call.Arguments = append(call.Arguments, Argument{Name: name})
		list.TargetList = append(list.TargetList, pg.MakeResTargetNodeWithVal(arg, n.Location))
	}
	bound, err := bind.Query(b.ctx, list, b.catalog, b.session)
	if err != nil {
		return nil, err
	}
	if len(bound.Columns) != len(call.Arguments) {
		return nil, b.refuse("* in the arguments of CALL")
	}
	row, err := b.onlyRow(bound.Plan.Root)
	if err != nil {
		return nil, err
	}
	for i, column := range row.Columns {
		call.Arguments[i].Type, call.Arguments[i].Value = bound.Columns[i].Type, column.Value(0)
	}
	call.Parameters = bound.Parameters
	return call, nil
}

// onlyRow computes a SELECT that has nothing but a list of expressions.
func (b statementBinder) onlyRow(n *plan.Node) (*vector.Batch, error) {
	switch op := n.Op.(type) {
	case *plan.Values:
		if len(op.Out) == 0 && len(op.Rows) == 1 {
			return &vector.Batch{Rows: 1}, nil
		}
	case *plan.Project:
		input, err := b.onlyRow(n.Inputs[0])
		if err != nil {
			return nil, err
		}
		var exprs []*expr.Expr
		for _, assignment := range op.Out {
			exprs = append(exprs, assignment.Expr)
		}
		evaluator, err := expr.NewEvaluator(exprs, plan.IDs(n.Inputs[0].Columns()), b.session.Env)
		if err != nil {
			return nil, err
		}
		columns, err := evaluator.Eval(input)
		return &vector.Batch{Rows: 1, Columns: slices.Clone(columns)}, err
	}
	return nil, b.refuse("a subquery, an aggregate or a set in the arguments of CALL")
}

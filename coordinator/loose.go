package coordinator

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// PrepareLoosely is PrepareParsed for clients whose only integer is a bigint. Where a
// function or an operator takes none, as in date + $1, the bigints that fit become integers.
func (s *Session) PrepareLoosely(ctx context.Context, parsed planner.Statement, binding Binding) (*Statement, error) {
	statement, err := s.PrepareParsed(ctx, parsed, binding)
	if sqlerr.CodeOf(err) != sqlerr.UndefinedFunction {
		return statement, err
	}
	narrowed := false
	narrow := func(parameters []planner.Parameter) []planner.Parameter {
		parameters = slices.Clone(parameters)
		for i, p := range parameters {
			if n := p.Value.Int(); p.Type.Kind == types.KindInt64 && n == int64(int32(n)) {
				parameters[i].Type, narrowed = types.Int32, true
			}
		}
		return parameters
	}
	binding.Parameters, binding.Rows = narrow(binding.Parameters), slices.Clone(binding.Rows)
	for i, row := range binding.Rows {
		binding.Rows[i] = narrow(row)
	}
	if !narrowed {
		return nil, err
	}
	return s.PrepareParsed(ctx, parsed, binding)
}

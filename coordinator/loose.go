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

package bind

import (
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// setParameters gives values to the parameters, and forgets what was inferred of them.
func (b *binder) setParameters(values []Parameter) {
	b.session.Parameters, b.parameters = values, b.parameters[:0]
	clear(b.untyped)
	for _, p := range values {
		b.parameters = append(b.parameters, p.Type)
	}
}

// parameter binds $n as a constant. One with no type takes the type of its first use.
func (b *binder) parameter(n *pg.ParamRef) *expr.Expr {
	i := int(n.Number) - 1
	if b.inMacro {
		return b.macroArgs[i]
	}
	given := Parameter{Value: types.Null}
	switch {
	case b.parameterTable != nil && i >= 0 && len(b.views) == 0:
		return b.parameterTable.values[i].Ref()
	case i < 0, i >= MaxParameters, len(b.views) > 0, i >= len(b.session.Parameters) && !b.session.Describe:
		fail(n.Location, sqlerr.UndefinedParameter, "there is no parameter $%d", n.Number)
	case i < len(b.session.Parameters):
		given = b.session.Parameters[i]
	}
	for len(b.parameters) <= i {
		b.parameters = append(b.parameters, types.Unknown)
	}
	e := expr.Constant(given.Type, given.Value)
	if given.Type.Kind != types.KindUnknown {
		return e
	}
	if inferred := b.parameters[i]; inferred.Kind != types.KindUnknown && inferred.Kind != types.KindDecimal {
		return b.cast(e, inferred, n.Location)
	}
	b.untyped[e] = i
	return e
}

// inferParameter notes that e, if it is a parameter with no type, was used as a t.
func (b *binder) inferParameter(e *expr.Expr, t types.Type) {
	if i, ok := b.untyped[e]; ok && b.parameters[i].Kind == types.KindUnknown {
		b.parameters[i] = t
	}
}

// inferParameters notes the types that args were given in making result.
func (b *binder) inferParameters(args []*expr.Expr, result *expr.Expr) {
	if len(b.untyped) == 0 {
		return
	}
	for result.IsCall(expr.Not) && len(args) > 1 {
		result = result.Args[0]
	}
	for i, arg := range args {
		switch {
		case result.Op == expr.OpIn, result.Op == expr.OpOr:
			b.inferParameter(arg, args[0].Type)
		case i < len(result.Args):
			b.inferParameter(arg, result.Args[i].Type)
		}
	}
}

// parameterTypes returns the type of each parameter; text if nothing decided it.
func (b *binder) parameterTypes() []types.Type {
	for i, t := range b.parameters {
		if t.Kind == types.KindUnknown {
			b.parameters[i] = types.Text
		}
	}
	return b.parameters
}

package expr

import (
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// MaxDepth is how deeply an expression may nest.
const MaxDepth = 4096

func malformed(format string, args ...any) error {
	return sqlerr.New(sqlerr.Internal, "malformed expression: "+format, args...)
}

// validate checks the shape of a tree, which may have come from another process.
// Compiling it checks the types.
func validate(e *Expr, depth int) error {
	switch {
	case e == nil:
		return malformed("an argument is missing")
	case depth > MaxDepth:
		return sqlerr.New(sqlerr.StatementTooComplex, "an expression nests more than %d deep", MaxDepth)
	case !isWellFormed(e.Type):
		return malformed("bad type of kind %s", e.Type.Kind)
	}
	for _, arg := range e.Args {
		if err := validate(arg, depth+1); err != nil {
			return err
		}
	}
	n, ok := len(e.Args), false
	switch e.Op {
	case OpColumn, OpConstant:
		ok = n == 0
	case OpCall:
		ok = true
	case OpCast:
		ok = n == 1
	case OpAnd, OpOr:
		ok = n > 0 && e.Type.Kind == types.KindBool
	case OpCase:
		ok = n%2 == 1
	case OpCoalesce:
		ok = n > 0
	case OpIn:
		ok = n > 0 && e.Type.Kind == types.KindBool && !slices.Contains(constantsOf(e.Args[1:]), nil)
	}
	if !ok {
		return malformed("bad arguments for form %d", e.Op)
	}
	return nil
}

func isWellFormed(t types.Type) bool {
	switch t.Kind {
	case types.KindDecimal:
		return t.Scale <= t.Precision && t.Precision <= types.MaxPrecision
	case types.KindList:
		return len(t.Fields()) == 1 && isWellFormed(t.Elem())
	default:
		return t.Kind <= types.KindStruct && !slices.ContainsFunc(t.Fields(), func(f types.Field) bool { return !isWellFormed(f.Type) })
	}
}

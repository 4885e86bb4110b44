package function

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// The costs of passing an argument. The cheapest overload wins, and of equals the
// first. They follow PostgreSQL: exact matches count most, then preferred types.
const (
	costUntyped = 10
	costGeneric = 50
	costWidened = 100
	noMatch     = 1 << 20
)

// Resolve chooses the overload of a function for arguments of the given types.
// constants holds the value of each argument that has just one, or else nil.
func Resolve(name string, args []types.Type, constants []*types.Value) (*Call, error) {
	var best *overload
	least, overloads := noMatch, lookup(name).overloads
	for i := range overloads {
		if cost := overloads[i].cost(name, args); cost < least {
			best, least = &overloads[i], cost
		}
	}
	if best == nil {
		return nil, undefined(name, args)
	}
	c := &Call{Args: slices.Clone(args), name: name, constants: constants, def: best.def}
	if err := best.settle(c); err != nil {
		return nil, err
	}
	if c.def.refine != nil {
		if err := c.def.refine(c); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func undefined(name string, args []types.Type) error {
	names := make([]string, len(args))
	for i, t := range args {
		names[i] = typeName(t)
	}
	if symbol := map[string]string{"like": "~~", "ilike": "~~*", "is_not_distinct_from": "="}[name]; symbol != "" {
		name = symbol
	}
	if n := len(args); IsOperator(name) && n > 0 {
		return sqlerr.New(sqlerr.UndefinedFunction, "operator does not exist: %s", strings.Join(slices.Insert(names, n-1, name), " ")).
			WithHint("You might need to add explicit type casts.")
	}
	return sqlerr.New(sqlerr.UndefinedFunction, "function %s(%s) does not exist", Shown(name), strings.Join(names, ", "))
}

// typeName leaves out precisions and members.
func typeName(t types.Type) string {
	if t.Kind == types.KindList {
		return typeName(t.Elem()) + "[]"
	}
	return t.Kind.String()
}

func (o *overload) param(i int) parameter { return o.params[min(i, len(o.params)-1)] }

func (o *overload) cost(name string, args []types.Type) int {
	if len(args) < o.required || len(args) > len(o.params) && !o.variadic {
		return noMatch
	}
	total, common := 0, types.Unknown
	for i, t := range args {
		p := o.param(i)
		if t.Kind == types.KindUnknown && len(args) == 2 && IsOperator(name) && p.cost(args[1-i]) == 0 {
			continue // a literal is first taken for the type of the other operand
		}
		if total += p.cost(t); total >= noMatch {
			return noMatch
		}
		if element, ok := p.element(t); ok {
			if common, ok = types.Common(common, element); !ok {
				return noMatch
			}
		}
	}
	return total
}

// element returns what an argument of type t says of T.
func (p parameter) element(t types.Type) (types.Type, bool) {
	if p.class == classList && t.Kind == types.KindList {
		return t.Elem(), true
	}
	return t, p.class == classSame
}

func (p parameter) cost(t types.Type) int {
	switch {
	case t.Kind == types.KindUnknown && p.class == classFixed:
		return costUntyped + max(3-slices.Index([]types.Kind{types.KindTimestampTZ, types.KindFloat64, types.KindText}, p.typ.Kind), 0)
	case t.Kind == types.KindUnknown:
		return 2 * costUntyped
	case p.class == classFixed:
		return wideningCost(t, p.typ)
	case p.class == classNumeric && t.Kind == types.KindDecimal:
		return 0
	case p.class == classNumeric && t.IsInteger():
		return costWidened + 4
	case p.class == classSame, p.class == classAny, p.class == classList && t.Kind == types.KindList,
		p.class == classScalar && t.Kind != types.KindList, p.class == classRecord && t.Kind == types.KindStruct:
		return costGeneric
	}
	return noMatch
}

func wideningCost(from, to types.Type) int {
	switch {
	case from.Kind == types.KindList && to.Kind == types.KindList:
		return wideningCost(from.Elem(), to.Elem())
	case from.Kind == to.Kind:
		return 0
	case from.IsInteger() && to.IsInteger() && from.Kind < to.Kind:
		return costWidened + int(to.Kind-from.Kind)
	case from.IsNumber() && to.Kind == types.KindFloat64:
		return costWidened + 3
	case from.IsDateOrTimestamp() && to.IsDateOrTimestamp() && from.Kind < to.Kind:
		return costWidened + int(types.KindTimestampTZ-to.Kind)
	case from.Kind == types.KindTime && to.Kind == types.KindInterval:
		return costWidened
	}
	return noMatch
}

// settle replaces the call's types by those that the signature gives.
func (o *overload) settle(c *Call) error {
	var elements []types.Type
	var constants []*types.Value
	for i, t := range c.Args {
		if element, ok := o.param(i).element(t); ok {
			elements, constants = append(elements, element), append(constants, nil)
			if o.param(i).class == classSame {
				constants[len(constants)-1] = c.constants[i]
			}
		}
	}
	common, err := Common(elements, constants)
	for i, t := range c.Args {
		if p := o.param(i); p.class == classNumeric {
			c.Args[i] = decimalFor(t, c.constants[i])
		} else {
			c.Args[i] = p.settle(t, common)
		}
	}
	if c.Result = o.result.settle(types.Numeric, common); o.result.class == classNumeric && len(c.Args) > 0 {
		c.Result = c.Args[0]
	}
	return err
}

func (p parameter) settle(t, common types.Type) types.Type {
	switch {
	case p.class == classFixed:
		return p.typ
	case p.class == classSame:
		return common
	case p.class == classList:
		return types.List(common)
	case t.Kind == types.KindUnknown:
		return types.Text
	}
	return t
}

// decimalFor returns the least decimal type for an integer, decimal or literal.
func decimalFor(t types.Type, constant *types.Value) types.Type {
	switch {
	case t.Kind == types.KindDecimal:
		return t
	case constant != nil && constant.IsNull():
		return types.Decimal(1, 0)
	case constant != nil && t.IsInteger():
		return types.Decimal(max(constant.Int128().Digits(), 1), 0)
	case constant != nil:
		own, _, _ := types.ParseNumeric(constant.Str()) // the cast reports a bad literal
		return own
	case t.IsInteger():
		return t.AsDecimal()
	}
	return types.Numeric
}

// Common returns the type to which all of ts widen, or text if none has a type.
// Literals that become decimals count for the digits that they have.
func Common(ts []types.Type, constants []*types.Value) (types.Type, error) {
	common := types.Unknown
	for _, t := range ts {
		wider, ok := types.Common(common, t)
		if !ok {
			return common, sqlerr.New(sqlerr.DatatypeMismatch, "types %s and %s cannot be matched", typeName(common), typeName(t))
		}
		common = wider
	}
	switch common.Kind {
	case types.KindUnknown:
		return types.Text, nil
	case types.KindDecimal:
		common = types.Unknown
		for i, t := range ts {
			common, _ = types.Common(common, decimalFor(t, constants[i]))
		}
	default:
	}
	return common, nil
}

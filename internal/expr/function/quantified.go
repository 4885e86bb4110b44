package function

import (
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// orderings gives, for each comparison, whether it holds when the left side is less, equal and greater.
var orderings = map[string][3]bool{
	"=": {false, true, false}, "<>": {true, false, true}, "!=": {true, false, true},
	"<": {true, false, false}, "<=": {true, true, false}, ">": {false, false, true}, ">=": {false, true, true},
}

var patternOperators = map[string]func(string) (matcher, error){
	"like": compileLike, "~~": compileLike, "ilike": compileILike, "~~*": compileILike, "~": regexpMatcher(""), "~*": regexpMatcher("i"),
}

func typeQuantified(c *Call) error {
	op, _ := c.constant(2)
	if _, ok := orderings[op.Str()]; ok || patternOperators[strings.TrimPrefix(op.Str(), "!")] != nil && isText(c.Args[0]) {
		return nil
	}
	return sqlerr.Unsupported("the operator %s with ANY or ALL over %s", op.Str(), typeName(c.Args[1]))
}

// quantified is x op ANY (array) and x op ALL (array).
func quantified(c *Call) Kernel {
	op, negated := c.constants[2].Str(), false
	ordering, isOrdering := orderings[op]
	op, negated = strings.CutPrefix(op, "!")
	last := c.matchers(patternOperators[op])
	holds := func(x, element types.Value) (bool, error) {
		if isOrdering {
			return ordering[types.Compare(c.Args[0], x, element)+1], nil
		}
		m, err := last.get(element.Str())
		return err == nil && m.match(x.Str()) != negated, err
	}
	decisive := c.name == "any_op"
	return perRow(func(c *Call, a row) (types.Value, error) {
		unknown := a[1].IsNull()
		for element := range types.Elements(c.Args[1], a.str(1)) {
			if a[0].IsNull() || element.IsNull() {
				unknown = true
			} else if result, err := holds(a[0], element); err != nil || result == decisive {
				return types.BoolValue(decisive), err
			}
		}
		if unknown {
			return types.Null, nil
		}
		return boolean(!decisive)
	})(c)
}

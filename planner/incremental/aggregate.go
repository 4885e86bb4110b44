package incremental

import (
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/internal/traits"
)

// An aggregation turns aggregate calls into the accumulators of a grouping.
type aggregation struct {
	keys []*expr.Expr
	// args are the grouping's input columns after the keys.
	args         []argument
	accumulators []accumulator
}

// An argument is a value of each row, or if distinct each value of a group once.
type argument struct {
	value    *expr.Expr
	distinct bool
}

// aggregate emits the keys and then the calls, all of which are over the input.
func (c *circuit) aggregate(input relation, keys []*expr.Expr, calls []plan.AggregateCall) (relation, error) {
	a := &aggregation{keys: keys}
	results := positions(expr.TypesOf(keys))
	for i, key := range keys {
		// The group must show a key that one of its rows still has.
		if traits.IsLoose(key.Type) {
			results[i] = a.extreme("min", key)
		}
	}
	for _, call := range calls {
		result, err := a.lower(call)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	rows, err := a.input(c, input)
	if err != nil {
		return nil, err
	}
	return c.project(c.group(rows, len(keys), a.accumulators, len(keys) == 0), results), nil
}

// input returns the grouping's input: the rows, and for each distinct argument its values,
// in which the other arguments are NULL.
func (a *aggregation) input(c *circuit, rows relation) (relation, error) {
	// branch has the arguments that pick gives a value for.
	branch := func(from relation, keys []*expr.Expr, pick func(int) *expr.Expr) relation {
		columns := slices.Clone(keys)
		for i, arg := range a.args {
			if columns = append(columns, pick(i)); pick(i) == nil {
				columns[len(columns)-1] = null(arg.value.Type)
			}
		}
		return c.project(from, columns)
	}
	branches := []relation{branch(rows, a.keys, func(i int) *expr.Expr {
		if a.args[i].distinct {
			return nil
		}
		return a.args[i].value
	})}
	for i, arg := range a.args {
		if !arg.distinct {
			continue
		}
		values, err := c.aggregate(c.filter(rows, notNull(arg.value)), plus(a.keys, arg.value), nil)
		if err != nil {
			return nil, err
		}
		columns := columnsOf(values)
		branches = append(branches, branch(values, columns[:len(a.keys)], func(j int) *expr.Expr {
			if j != i {
				return nil
			}
			return columns[len(a.keys)]
		}))
	}
	return c.concatenate(branches...), nil
}

// accumulate returns the grouping's column for an accumulator, which it adds if it must.
func (a *aggregation) accumulate(name string, arg argument) *expr.Expr {
	i := slices.IndexFunc(a.args, func(b argument) bool { return b.distinct == arg.distinct && b.value.Equal(arg.value) })
	if i < 0 {
		i, a.args = len(a.args), append(a.args, arg)
	}
	wanted := accumulator{name, expr.Column(expr.ColumnID(len(a.keys)+i+1), arg.value.Type)}
	i = slices.IndexFunc(a.accumulators, func(b accumulator) bool { return b.name == name && b.arg.Equal(wanted.arg) })
	if i < 0 {
		i, a.accumulators = len(a.accumulators), append(a.accumulators, wanted)
	}
	return expr.Column(expr.ColumnID(len(a.keys)+i+1), wanted.term(wanted.arg, bigint(1)).Type)
}

func (a *aggregation) extreme(name string, value *expr.Expr) *expr.Expr {
	return fromExact(a.accumulate(name, argument{value: traits.Exact(value)}), value.Type)
}

// lower returns the result of a call, over the grouping's columns.
func (a *aggregation) lower(c plan.AggregateCall) (*expr.Expr, error) {
	value := expr.Bool(true)
	if len(c.Args) > 0 {
		value = c.Args[0]
	}
	arg := argument{when(c.Filter, value), c.Distinct}
	switch c.Name {
	case "count":
		return orZero(a.accumulate("count", arg)), nil
	case "min", "bool_and", "any_value":
		return a.extreme("min", arg.value), nil
	case "max", "bool_or":
		return a.extreme("max", arg.value), nil
	case "sum", "avg":
		count := a.accumulate("count", arg)
		return when(positive(count), cast(a.sumOrMean(c, arg, count), c.Out.Type)), nil
	}
	return nil, unmaintainable(fmt.Sprintf("it has the aggregate %s()", c.Name))
}

func (a *aggregation) sumOrMean(c plan.AggregateCall, arg argument, count *expr.Expr) *expr.Expr {
	if arg.value.Type.IsFloat() {
		sum := call("exact_value", a.accumulate("exact_sum", arg))
		if c.Name == "avg" {
			return call("/", sum, cast(count, types.Float64))
		}
		return sum
	}
	switch sum := a.accumulate("sum", arg); {
	case c.Name == "sum":
		return sum
	case sum.Type.Kind == types.KindInterval:
		return call("mean_of", sum, count)
	default:
		return call("mean_of", sum, count, expr.Constant(c.Out.Type, types.IntValue(0)))
	}
}

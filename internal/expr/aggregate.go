package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// An AggregateSignature is an aggregate function at particular argument types.
// Resolving again with Args gives the same signature.
type AggregateSignature struct {
	// Name is the function that operators know: aliases are resolved.
	Name string
	// Args are the types to which the caller casts the arguments.
	Args   []types.Type
	Result types.Type
	// State are the columns that carry one group's partial result.
	State []types.Type
	// Collects marks an aggregate that keeps its inputs. Only these heed an ORDER
	// BY and handle DISTINCT themselves, and a partial phase gains them nothing.
	Collects bool
	// OrderedSet marks an aggregate written with WITHIN GROUP. Its first argument
	// is the ordered expression, and the direct arguments follow.
	OrderedSet bool
	// Extern is set for a user's aggregate.
	Extern *function.Extern
}

// An aggregateRule fills in a signature whose Args hold the caller's types, and
// reports whether they are acceptable.
type aggregateRule struct {
	usage, doc string
	resolve    func(s *AggregateSignature) bool
}

var aggregateAliases = map[string]string{"every": "bool_and", "stddev": "stddev_samp", "variance": "var_samp"}

var aggregates = map[string]aggregateRule{
	"count":                 {"count(* | x)", "The number of rows, or of values that are not NULL.", resolveCount},
	"sum":                   {"sum(number | interval)", "The sum; exact for integers and numerics.", resolveSum},
	"avg":                   {"avg(number | interval)", "The mean.", resolveAvg},
	"min":                   {"min(x)", "The least value.", resolvePick},
	"max":                   {"max(x)", "The greatest value.", resolvePick},
	"any_value":             {"any_value(x)", "Some value that is not NULL.", resolvePick},
	"first":                 {"first(x, time)", "The value, not NULL, at the earliest time; the least of several there.", resolveByTime},
	"last":                  {"last(x, time)", "The value, not NULL, at the latest time; the greatest of several there.", resolveByTime},
	"bool_and":              {"bool_and(boolean), every(boolean)", "Whether all values are true.", resolveLogical},
	"bool_or":               {"bool_or(boolean)", "Whether any value is true.", resolveLogical},
	"bit_and":               {"bit_and(integer)", "The bitwise AND.", resolveBitwise},
	"bit_or":                {"bit_or(integer)", "The bitwise OR.", resolveBitwise},
	"bit_xor":               {"bit_xor(integer)", "The bitwise exclusive OR.", resolveBitwise},
	"var_samp":              {"var_samp(number), variance(number)", "The sample variance.", moments(1)},
	"var_pop":               {"var_pop(number)", "The population variance.", moments(1)},
	"stddev_samp":           {"stddev_samp(number), stddev(number)", "The sample standard deviation.", moments(1)},
	"stddev_pop":            {"stddev_pop(number)", "The population standard deviation.", moments(1)},
	"covar_samp":            {"covar_samp(y, x)", "The sample covariance.", moments(2)},
	"covar_pop":             {"covar_pop(y, x)", "The population covariance.", moments(2)},
	"corr":                  {"corr(y, x)", "The correlation coefficient.", moments(2)},
	"regr_count":            {"regr_count(y, x)", "The number of rows with both values.", moments(2)},
	"regr_avgx":             {"regr_avgx(y, x)", "The mean of x.", moments(2)},
	"regr_avgy":             {"regr_avgy(y, x)", "The mean of y.", moments(2)},
	"regr_slope":            {"regr_slope(y, x)", "The slope of the least-squares line.", moments(2)},
	"regr_intercept":        {"regr_intercept(y, x)", "Its intercept.", moments(2)},
	"regr_r2":               {"regr_r2(y, x)", "The square of the correlation coefficient.", moments(2)},
	"regr_sxx":              {"regr_sxx(y, x)", "The sum of squared deviations of x.", moments(2)},
	"regr_syy":              {"regr_syy(y, x)", "The sum of squared deviations of y.", moments(2)},
	"regr_sxy":              {"regr_sxy(y, x)", "The sum of products of deviations.", moments(2)},
	"array_agg":             {"array_agg(x)", "All values, NULLs included, as an array.", resolveArrayAgg},
	"string_agg":            {"string_agg(text, separator)", "The values joined by the separator.", resolveStringAgg},
	"mode":                  {"mode() WITHIN GROUP (ORDER BY x)", "The most frequent value; the first of equals.", resolveMode},
	"percentile_disc":       {"percentile_disc(fraction | fractions) WITHIN GROUP (ORDER BY x)", "The first value at or past the fraction.", resolvePercentile},
	"percentile_cont":       {"percentile_cont(fraction | fractions) WITHIN GROUP (ORDER BY number)", "The value at the fraction, interpolated.", resolvePercentile},
	"median":                {"median(number)", "The same as percentile_cont(0.5).", resolveMedian},
	"approx_count_distinct": {"approx_count_distinct(x)", "The number of distinct values, with a standard error of 1.6%.", resolveApproxCount},
	"approx_quantile":       {"approx_quantile(number, fraction)", "The value at the fraction, to within 1% of that value.", resolveApproxQuantile},

	// Only the planner calls those without a usage.
	"exact_sum": {resolve: resolveExactSum},
}

// IsAggregate reports whether name is an aggregate function.
func IsAggregate(name string) bool {
	if f := function.ExternOf(name); f != nil {
		return f.Aggregate
	}
	return aggregates[name].usage != "" || aggregateAliases[name] != ""
}

// Aggregates yields the usage and description of each aggregate, by name.
func Aggregates(yield func(usage, doc string) bool) {
	for _, name := range slices.Sorted(maps.Keys(aggregates)) {
		if rule := aggregates[name]; rule.usage != "" && !yield(rule.usage, rule.doc) {
			return
		}
	}
}

// ResolveAggregate finds the named aggregate for the given argument types.
// count(*) has none.
func ResolveAggregate(name string, args []types.Type) (AggregateSignature, error) {
	s := AggregateSignature{Name: name, Args: slices.Clone(args)}
	if target := aggregateAliases[name]; target != "" {
		s.Name = target
	}
	if s.Extern = function.ExternOf(name); s.Extern != nil && s.Extern.Aggregate &&
		slices.EqualFunc(args, s.Extern.Params, func(t types.Type, k types.Kind) bool { return t.Kind == k }) {
		s.Result, s.State = types.Type{Kind: s.Extern.Result}, []types.Type{types.Bytes}
		return s, nil
	}
	if rule, ok := aggregates[s.Name]; ok && rule.resolve(&s) {
		if s.Collects {
			s.State = []types.Type{types.Bytes}
		}
		return s, nil
	}
	names := make([]string, len(args))
	for i, t := range args {
		names[i] = t.Kind.String()
	}
	return s, sqlerr.New(sqlerr.UndefinedFunction, "function %s(%s) does not exist", function.Shown(name), strings.Join(names, ", "))
}

// takes checks the number of arguments, and gives untyped ones a type.
func (s *AggregateSignature) takes(n int, untyped types.Type) bool {
	for i, t := range s.Args {
		if t.Kind == types.KindUnknown {
			s.Args[i] = untyped
		}
	}
	return len(s.Args) == n
}

// takesFloats is takes for functions of double precision.
func (s *AggregateSignature) takesFloats(n int) bool {
	ok := s.takes(n, types.Float64)
	for i, t := range s.Args {
		ok = ok && t.IsNumber()
		s.Args[i] = types.Float64
	}
	s.Result = types.Float64
	return ok
}

func resolveCount(s *AggregateSignature) bool {
	s.Result, s.State = types.Int64, []types.Type{types.Int64}
	return s.takes(0, types.Text) || s.takes(1, types.Text)
}

func resolveSum(s *AggregateSignature) bool {
	if !s.takes(1, types.Float64) {
		return false
	}
	switch t := s.Args[0]; t.Kind {
	case types.KindInt16, types.KindInt32:
		s.Result = types.Int64
	case types.KindInt64, types.KindDecimal:
		s.Result = types.Decimal(types.MaxPrecision, int(t.Scale))
	case types.KindFloat32, types.KindFloat64, types.KindInterval:
		s.Result = t
	default:
		return false
	}
	s.State = []types.Type{s.Result}
	if s.Result.IsFloat() {
		s.State[0] = types.Float64
	}
	return true
}

func resolveAvg(s *AggregateSignature) bool {
	if !resolveSum(s) {
		return false
	}
	s.State = append(s.State, types.Int64)
	switch t := s.Args[0]; {
	case t.IsFloat():
		s.Result = types.Float64
	case t.IsNumber():
		whole := int(t.Precision - t.Scale)
		if t.IsInteger() {
			whole = 19
		}
		s.Result = types.Decimal(types.MaxPrecision, max(min(16, types.MaxPrecision-whole), 6, int(t.Scale)))
	}
	return true
}

func resolvePick(s *AggregateSignature) bool {
	if !s.takes(1, types.Text) {
		return false
	}
	s.Result, s.State = s.Args[0], s.Args
	return true
}

func resolveExactSum(s *AggregateSignature) bool {
	return resolvePick(s) && s.Args[0].Kind == types.KindBytes
}

func resolveByTime(s *AggregateSignature) bool {
	if !s.takes(2, types.Text) {
		return false
	}
	switch time := &s.Args[1]; {
	case time.IsInteger():
		*time = types.Int64
	case time.Kind == types.KindDate:
		*time = types.Timestamp
	case !time.IsDateOrTimestamp():
		return false
	}
	s.Result, s.State = s.Args[0], s.Args
	return true
}

func resolveLogical(s *AggregateSignature) bool {
	return s.takes(1, types.Bool) && s.Args[0].Kind == types.KindBool && resolvePick(s)
}

func resolveBitwise(s *AggregateSignature) bool {
	return s.takes(1, types.Int32) && s.Args[0].IsInteger() && resolvePick(s)
}

func moments(args int) func(*AggregateSignature) bool {
	return func(s *AggregateSignature) bool {
		// The count, then each mean and sum of squares, then for two the sum of products.
		s.State = slices.Repeat([]types.Type{types.Float64}, 3*args)
		ok := s.takesFloats(args)
		if s.Name == "regr_count" {
			s.Result = types.Int64
		}
		return ok
	}
}

func resolveArrayAgg(s *AggregateSignature) bool {
	if !s.takes(1, types.Text) {
		return false
	}
	s.Result, s.Collects = types.List(s.Args[0]), true
	return true
}

func resolveStringAgg(s *AggregateSignature) bool {
	s.Result, s.Collects = types.Text, true
	return s.takes(2, types.Text) && s.Args[0].Kind == types.KindText && s.Args[1].Kind == types.KindText
}

func resolveMode(s *AggregateSignature) bool {
	s.Collects, s.OrderedSet = true, true
	return resolvePick(s)
}

func resolvePercentile(s *AggregateSignature) bool {
	if !s.takes(2, types.Float64) {
		return false
	}
	s.Collects, s.OrderedSet = true, true
	if s.Name == "percentile_cont" && s.Args[0].Kind != types.KindInterval {
		if !s.Args[0].IsNumber() {
			return false
		}
		s.Args[0] = types.Float64
	}
	fraction := s.Args[1]
	s.Result, s.Args[1] = s.Args[0], types.Float64
	if fraction.Kind == types.KindList {
		fraction = fraction.Elem()
		s.Result, s.Args[1] = types.List(s.Result), types.List(types.Float64)
	}
	return fraction.IsNumber()
}

func resolveMedian(s *AggregateSignature) bool {
	s.Collects = true
	return s.takesFloats(1)
}

func resolveApproxCount(s *AggregateSignature) bool {
	s.Result, s.State = types.Int64, []types.Type{types.Bytes}
	return s.takes(1, types.Text)
}

func resolveApproxQuantile(s *AggregateSignature) bool {
	s.State = []types.Type{types.Bytes}
	return s.takesFloats(2)
}

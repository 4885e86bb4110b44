package expr

import (
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// The columns of the random tables, with the values that they draw on.
var randomColumns = []struct {
	name   string
	typ    types.Type
	values string
}{
	{"i", types.Int32, "0|1|-1|2|7|100|2147483647"},
	{"j", types.Int64, "0|1|-3|7|5000000000|9223372036854775807"},
	{"d", types.Decimal(9, 2), "0|0.05|-1.50|7|9999999.99"},
	{"w", types.Decimal(38, 3), "0|1.5|-7|9000000000000000|12345678901234567890123.456"},
	{"f", types.Float64, "0|-0|1.5|7|NaN|-Infinity"},
	{"s", types.Text, "|a|7|ab|über|a string that is long|a string that is longer"},
	{"b", types.Bool, "t|f"},
}

// grammar gives the ways to write a Number, a Text and a Condition; the first six are leaves.
var grammar = map[string][]string{
	"N": {"i", "j", "d", "w", "7", "1.5", "0", "(N + N)", "(N - N)", "(N * N)", "(N / N)", "(- N)", "length(T)", "N::int8", "N::numeric(20,1)",
		"case when C then N else N end", "case when C then N when C then 1 end", "coalesce(N, N, N)", "nullif(N, N)", "greatest(N, N)", "s::int"},
	"T": {"s", "s", "s", "'a'::text", "null::text", "'a string that is long'::text", "(T || T)", "upper(T)", "substr(T, 2, i)", "N::text",
		"case when C then 'x' else 'y' end", "case when C then T else T end", "coalesce(T, T)"},
	"C": {"b", "(i < 2)", "(f >= 1.5)", "(d <> 7)", "(s = 'ab')", "(w > 1.4999)", "(N = N)", "(N < N)", "(N >= N)", "(f <= N)", "(T = T)", "(T > T)",
		"(C and C)", "(C and C and C)", "(C or C)", "(not C)", "(N is null)", "(C is null)", "(N is distinct from N)", "(i > 0 and i <= 7)",
		"(w >= 0 and w < 8)", "(N in (1, 7, 100))", "(N in (0, 5000000000, null))", "(T in ('a', 'a string that is long'))", "(T like '%r%g')", "(T like 'a_%')",
		"(j in (1,2,3,4,5,6,7,8,9,5000000000))", "(s in ('1','2','3','4','5','6','7','8','über'))", "(C = C)"},
}

var placeholder = regexp.MustCompile(`\b[NTC]\b`)

func randomSQL(r *rand.Rand, symbol string, depth int) string {
	forms := grammar[symbol]
	if depth == 0 {
		forms = forms[:6]
	}
	return placeholder.ReplaceAllStringFunc(forms[r.IntN(len(forms))], func(s string) string { return randomSQL(r, s, depth-1) })
}

// randomVector returns n rows in a random encoding. entries is the column's frozen dictionary.
func randomVector(r *rand.Rand, entries *vector.Vector, n int) *vector.Vector {
	codes, choices := make([]uint32, n), 1+r.IntN(entries.Len())
	for i := range codes {
		codes[i] = uint32(r.IntN(choices))
	}
	v := vector.New(entries.Type())
	switch r.IntN(8) {
	case 0:
		v.SetConstant(entries.Value(choices-1), n)
	case 1, 2, 3:
		v.SetDictionary(entries, codes)
	default:
		v.ResetNarrow(0)
		if v.Type().Kind != types.KindDecimal {
			v.Reset(0)
		}
		for _, code := range codes {
			v.AppendValue(entries.Value(int(code)))
		}
	}
	return v
}

// interpret is the plain meaning of e for one row, with only calls left to the kernels.
func interpret(e *Expr, b *vector.Batch, row int) (types.Value, error) {
	switch e.Op {
	case OpColumn:
		return b.Columns[e.Column-1].Value(row), nil
	case OpConstant:
		return e.Value, nil
	default:
	}
	known, unknown := *e, false
	known.Args = nil
	for i := 0; i < len(e.Args); i++ {
		v, err := interpret(e.Args[i], b, row)
		switch last := i == len(e.Args)-1; {
		case err != nil, e.Op == OpCase && (last || i%2 == 1), e.Op == OpCoalesce && (last || !v.IsNull()),
			e.Op == OpOr && v.Bool(), e.Op == OpAnd && !v.IsNull() && !v.Bool():
			return v, err
		case e.Op == OpCase && !v.Bool():
			i++
		}
		known.Args, unknown = append(known.Args, Constant(e.Args[min(i, len(e.Args)-1)].Type, v)), unknown || v.IsNull()
	}
	switch {
	case (e.Op == OpAnd || e.Op == OpOr) && unknown:
		return types.Null, nil
	case e.Op == OpAnd || e.Op == OpOr:
		return types.BoolValue(e.Op == OpAnd), nil
	}
	result, err := must(newCompiler(nil, Env{}).branch(&known)).eval(&vector.Batch{Rows: 1})
	if err != nil {
		return types.Null, err
	}
	return result.Value(0), nil
}

func TestBatchesAgreeWithRows(t *testing.T) {
	var input []ColumnID
	var dictionaries []*vector.Vector
	columns := map[string]*Expr{}
	for i, c := range randomColumns {
		var values []types.Value
		for text := range strings.SplitSeq(c.values, "|") {
			values = append(values, must(types.Parse(c.typ, text, nil)))
		}
		input, columns[c.name] = append(input, ColumnID(i+1)), Column(ColumnID(i+1), c.typ)
		dictionaries = append(dictionaries, vector.Of(c.typ, slices.Insert(values, 2, types.Null)...).Freeze())
	}
	r := rand.New(rand.NewPCG(1, 1))
	for range 600 {
		sql := randomSQL(r, []string{"N", "T", "C", "C"}[r.IntN(4)], 1+r.IntN(3))
		e := must(parse(sql, columns))
		ev := must(NewEvaluator([]*Expr{e}, input, Env{}))
		filter, _ := NewFilter(e, input, Env{})
		for _, n := range []int{3, 70, 1, 20} {
			b := &vector.Batch{Rows: n}
			for _, entries := range dictionaries {
				b.Columns = append(b.Columns, randomVector(r, entries, n))
			}
			checkBatch(t, sql, e, ev, filter, b)
		}
	}
}

func checkBatch(t *testing.T, sql string, e *Expr, ev *Evaluator, filter *Filter, b *vector.Batch) {
	t.Helper()
	results, evalErr := ev.Eval(b)
	var passing []uint32
	for row := range b.Rows {
		want, err := interpret(e, b, row)
		switch {
		case err != nil && !e.CanFail():
			t.Fatalf("%s is said not to fail, but: %v", sql, err)
		case err != nil:
			return
		case evalErr == nil && types.Compare(e.Type, results[0].Value(row), want) != 0:
			t.Fatalf("%s: row %d is %s, want %s", sql, row, formatConstant(e.Type, results[0].Value(row)), formatConstant(e.Type, want))
		case filter != nil && want.Bool():
			passing = append(passing, uint32(row))
			if !MayHold(Fold(e, Env{}), func(id ColumnID) Bounds {
				v := b.Columns[id-1].Value(row)
				return Bounds{Min: v, Max: v, HasNulls: v.IsNull(), AllNull: v.IsNull()}
			}) {
				t.Fatalf("%s: row %d passes, but its bounds rule it out", sql, row)
			}
		}
	}
	if evalErr != nil {
		t.Fatalf("%s: no row fails, but the batch does: %v", sql, evalErr)
	}
	if filter != nil {
		if got, err := filter.Select(b); err != nil || !slices.Equal(got, passing) {
			t.Fatalf("%s: selected %v (%v), want %v", sql, got, err, passing)
		}
	}
}

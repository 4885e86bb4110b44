package expr

import (
	"math/rand/v2"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/querndb/quern/internal/expr/function"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// edgeValues gives awkward arguments for each type that signatures name.
var edgeValues = map[string]string{
	"boolean":     "true; false",
	"integer":     "0; 1; -1; 3; 2147483647; -2147483648",
	"bigint":      "0::int8; 2::int8; -1::int8; 9223372036854775807; -9223372036854775808",
	"numeric":     "0.0; -1.5; 999.99; 99999999999999999999999999999999999999; 0.00000000000000000000000000000000000001",
	"double":      "float8 '0'; float8 '-1.5'; float8 '1e308'; float8 'nan'; float8 '-inf'",
	"text":        `text ''; text 'é'; text 'a,b'; text '%\'; text '(a)|'; text 'year'; text 'epoch'; text 'UTC+3'; text 'hex'; text '9V9S'; text 'DDD Mon'; text '%1$*s'`,
	"bytea":       `bytea ''; bytea '\x00ff'`,
	"date":        "date '2024-02-29'; date 'infinity'; date '4714-11-24 BC'; date '5874897-12-31'",
	"time":        "time '00:00'; time '24:00'",
	"timestamp":   "timestamp '2024-01-31 01:02:03.5'; timestamp '-infinity'; timestamp '4714-11-24 BC'; timestamp '294246-12-31'",
	"timestamptz": "timestamptz '2024-11-03 05:30Z'; timestamptz 'infinity'",
	"interval":    "interval '0'; interval '-1 mon'; interval '2147483647 mons 2147483647 days'; interval '-9223372036854775807 us'",
	"json":        `json '1'; json '"a"'; json '[]'; json '[1, [null]]'; json '{"é": {"a,b": 1}}'`,
	"integer[]":   "'{}'::int[]; array[1, null]; array[2]",
	"text[]":      "'{}'::text[]; array['é', 'a,b']; array['-9', null]",
	"record":      "row(); row(1, null)",
}

var sweptAs = map[string][]string{
	"anyint": {"integer", "bigint"}, "anyfloat": {"double"}, "anystring": {"text", "bytea"}, "anytimestamp": {"timestamp", "timestamptz"},
	"T[]": {"integer[]"}, "T": {"integer"}, "scalar": {"date"}, "any": {"text", "numeric", "double", "timestamptz", "json", "text[]", "record"},
}

func edgeArguments(r *rand.Rand, params string) (args []*Expr, written []string) {
	member := r.Int()
	for param := range strings.FieldsSeq(params) {
		if strings.Contains(param, "?") && r.IntN(3) == 0 {
			break
		}
		if param = strings.TrimRight(param, "?.,"); sweptAs[param] != nil {
			param = sweptAs[param][member%len(sweptAs[param])]
		}
		choices := strings.Split(edgeValues[param]+"; null", "; ")
		written = append(written, choices[r.IntN(len(choices))])
		args = append(args, must(parse(written[len(written)-1], nil)))
	}
	return args, written
}

// TestEveryFunctionAtItsEdges looks for panics, malformed results, and errors
// from calls that are said not to fail.
func TestEveryFunctionAtItsEdges(t *testing.T) {
	r, env := rand.New(rand.NewPCG(1, 2)), Env{Zone: must(types.LoadZone("America/New_York"))}
	for d := range function.Descriptions() {
		for _, name := range d.Names {
			for range 40 {
				args, written := edgeArguments(r, d.Params)
				e, err := Call(name, args...)
				if err != nil || name == "generate_series" && !args[0].Type.IsNumber() { // a series of times is slow to reach its limit
					continue
				}
				results, err := must(NewEvaluator([]*Expr{e}, nil, env)).Eval(&vector.Batch{Rows: 2})
				if err != nil {
					if !e.CanFail() {
						t.Errorf("%s%q is said not to fail, but: %v", name, written, err)
					}
					continue
				}
				v := results[0].Value(1)
				if !utf8.ValidString(types.Format(e.Type, v, nil)) || e.Type.Kind == types.KindDecimal && !v.Int128().FitsPrecision(int(e.Type.Precision)) {
					t.Errorf("%s%q gave %s as %s", name, written, formatConstant(e.Type, v), e.Type)
				}
			}
		}
	}
}

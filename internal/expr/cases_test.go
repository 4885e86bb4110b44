package expr

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// TestCases runs testdata/*.txt, whose lines are "expression => answer", or "zone
// NAME" to set the time zone. An answer is PostgreSQL 18's, except under a comment
// that says otherwise, and is in double quotes if its ends would be unclear.
func TestCases(t *testing.T) {
	for _, path := range must(filepath.Glob("testdata/*.txt")) {
		env := Env{Now: 1_700_000_000_000_000}
		for i, line := range strings.Split(string(must(os.ReadFile(path))), "\n") {
			if zone, ok := strings.CutPrefix(line, "zone "); ok {
				env.Zone = must(types.LoadZone(zone))
			} else if sql, want, _ := strings.Cut(line, " => "); line != "" && line[0] != '#' {
				if got, ok := runCase(sql, strings.TrimSuffix(want, "\n"), env); !ok {
					t.Errorf("%s:%d: %s\n got %s\nwant %s", path, i+1, sql, got, want)
				}
			}
		}
	}
}

// runCase evaluates sql as it is, and again with its literals in columns.
func runCase(sql, want string, env Env) (got string, ok bool) {
	if strings.HasPrefix(want, `"`) {
		want = want[1 : len(want)-1]
	}
	e, err := parse(sql, nil)
	if err != nil {
		return describe(err), strings.HasPrefix(describe(err), want+":")
	}
	if got := evalRow(e, nil, &vector.Batch{Rows: 1}, env); !agrees(e.Type, got, want) {
		return got, false
	}
	var input []ColumnID
	b := &vector.Batch{Rows: 2}
	e = e.Rewrite(func(x *Expr) *Expr {
		if x.Op == OpConstant || x.Op == OpIn || len(x.Args) == 0 {
			return x
		}
		varied := *x
		varied.Args = append([]*Expr(nil), x.Args...)
		for i, arg := range x.Args {
			if arg.Op == OpConstant && (i == 0 || !needsConstant[x.Name]) {
				second := types.Null
				if x.seesNulls() {
					second = arg.Value
				}
				input, b.Columns = append(input, ColumnID(len(input)+1)), append(b.Columns, vector.Of(arg.Type, arg.Value, second))
				varied.Args[i] = Column(ColumnID(len(input)), arg.Type)
			}
		}
		return &varied
	})
	got = evalRow(e, input, b, env)
	return got + " (from columns)", agrees(e.Type, got, want)
}

// needsConstant lists the functions whose later arguments settle their type.
var needsConstant = map[string]bool{
	"saturating_rescale": true, "field": true, "any_op": true, "all_op": true, "round": true, "trunc": true, "to_number": true,
}

func describe(err error) string { return "error " + string(sqlerr.CodeOf(err)) + ": " + err.Error() }

func evalRow(e *Expr, input []ColumnID, b *vector.Batch, env Env) string {
	ev, err := NewEvaluator([]*Expr{e}, input, env)
	if err != nil {
		return describe(err)
	}
	results, err := ev.Eval(b)
	switch {
	case err != nil:
		return describe(err)
	case results[0].IsNull(0):
		return "NULL"
	}
	return strings.ReplaceAll(types.Format(e.Type, results[0].Value(0), env.Zone), "\n", `\n`)
}

// agrees allows floats to differ in their last digits, and a decimal to have
// another scale than PostgreSQL's if the two agree as far as both go.
func agrees(t types.Type, got, want string) bool {
	if got == want || strings.HasPrefix(got, want+": ") {
		return true
	}
	a, errA := strconv.ParseFloat(got, 64)
	b, errB := strconv.ParseFloat(want, 64)
	switch {
	case errA != nil || errB != nil:
		return false
	case t.IsFloat():
		return a != 0 && math.Abs(a-b) <= 1e-14*math.Abs(b)
	}
	_, decimals, _ := strings.Cut(want, ".")
	scale := min(len(decimals), int(t.Scale))
	return t.Kind == types.KindDecimal && (len(decimals) != int(t.Scale) || scale == 16) &&
		(a == b || scale >= 6 && math.Abs(a-b) <= math.Pow10(-scale)+1e-15*math.Abs(b))
}

package expr

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

func randomJSON(r *rand.Rand, depth int) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	if depth == 0 || r.IntN(6) == 0 {
		return pick("null", "true", "1e2", "-0.50", `"é"`, `"\u00e9\n\"\\ and a long tail"`, `"null"`)
	}
	items, marks := make([]string, r.IntN(5)), pick("{}", "{}", "[]")
	for i := range items {
		if items[i] = randomJSON(r, depth-1); marks == "{}" {
			items[i] = pick(`"a"`, `"\u0061"`, `"é"`, `"0"`) + pick(":", " : ") + items[i]
		}
	}
	return marks[:1] + strings.Join(items, pick(",", " ,\n")) + marks[1:]
}

func TestExtractingBeforeSpellingGivesTheSame(t *testing.T) {
	r, found := rand.New(rand.NewPCG(1, 2)), 0
	columns := map[string]*Expr{"doc": Column(1, types.JSON)}
	eval := func(sql string, doc *vector.Vector) *vector.Vector {
		ev := must(NewEvaluator([]*Expr{must(parse(sql, columns))}, []ColumnID{1}, Env{}))
		return must(ev.Eval(&vector.Batch{Columns: []*vector.Vector{doc}, Rows: doc.Len()}))[0]
	}
	docs := vector.Of(types.JSON, types.Null)
	for range 500 {
		docs.AppendValue(types.StringValue(randomJSON(r, 3)))
	}
	spelled := eval("jsonb(doc)", docs)
	for _, form := range []string{"%s -> 'a'", "%s ->> 'é'", "%s ->> 0", "%s -> 'a' ->> 'a'", "%s -> (-1) -> 'é'", "%s #> '{a,0}'", "%s -> 'a' #>> '{0}'", "%s #>> '{}'"} {
		sql := fmt.Sprintf(form, "jsonb(doc)")
		if extractFirst(must(parse(sql, columns))) == nil {
			t.Errorf("%s is not rewritten", sql)
		}
		got, want := eval(sql, docs), eval(fmt.Sprintf(form, "doc"), spelled)
		for i := range docs.Len() {
			if got.Value(i) != want.Value(i) {
				t.Fatalf("%s of %s is %q, want %q", sql, docs.Value(i).Str(), got.Value(i).Str(), want.Value(i).Str())
			}
			found += min(len(got.Value(i).Str()), 1)
		}
	}
	if found < 500 {
		t.Errorf("only %d parts were found", found)
	}
}

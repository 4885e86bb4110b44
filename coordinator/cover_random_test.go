package coordinator_test

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/viewtest"
)

// A sketch is a query that can be spelled in many ways, and varied. Its tables are @0, @1 and @2.
type sketch struct {
	tables []string
	// outer, if set, is the condition of a left join of the last table.
	outer                    string
	terms, keys, calls, have []string
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func shuffled(r *rand.Rand, items []string) []string {
	items = slices.Clone(items)
	r.Shuffle(len(items), func(i, j int) { items[i], items[j] = items[j], items[i] })
	return items
}

func (s sketch) column(r *rand.Rand, names ...string) string {
	return fmt.Sprintf("@%d.%s", r.IntN(len(s.tables)), oneOf(r, names...))
}

func (s sketch) key(r *rand.Rand) string {
	return s.column(r, "k", "k", "v", "v", "s", "f") // the same few, so that they are often the view's
}

// testOf returns a condition on a column.
func testOf(r *rand.Rand, column string) string {
	switch column[len(column)-1] {
	case 's':
		return column + oneOf(r, " = 'a'", " > ''", " IS NULL", " IS NOT NULL", " IN ('a', '')")
	case 'f':
		return column + oneOf(r, " > 0", " = 0", "::text <> '-0'", " < 'NaN'")
	}
	n := fmt.Sprint(r.IntN(4))
	return oneOf(r, column+oneOf(r, " < ", " <= ", " = ", " <> ", " >= ", " > ")+n, n+" < "+column, column+" IN (1, "+n+")",
		column+" IS NOT NULL", "("+column+" IS NULL OR "+column+" > "+n+")", "("+column+" = 1 OR "+column+" > "+n+")")
}

func (s sketch) call(r *rand.Rand) string {
	x := s.column(r, "v", "v", "k")
	return oneOf(r, "count(*)", "count(*)", "count("+x+")", "sum("+x+")", "avg("+x+")", "min("+x+")", "max("+x+")", "count(DISTINCT "+x+")",
		"sum(DISTINCT "+x+")", "avg(DISTINCT "+x+")", "sum(@0.f)", "avg(@0.f)", "max(@0.s)")
}

func randomSketch(r *rand.Rand) (s sketch) {
	for i := range 1 + r.IntN(3) {
		s.tables = append(s.tables, oneOf(r, "a", "b", "c"))
		if i > 0 {
			s.terms = append(s.terms, fmt.Sprintf(oneOf(r, "@%d.k = @%d.k", "@%d.k = @%d.v", "@%d.s = @%d.s", "@%d.f = @%d.f", "@%d.v < @%d.v"), r.IntN(i), i))
		}
	}
	if last := len(s.terms) - 1; last >= 0 && r.IntN(4) == 0 {
		s.outer, s.terms = s.terms[last], s.terms[:last]
	}
	for range r.IntN(3) / 2 {
		s.terms = append(s.terms, testOf(r, s.key(r)))
	}
	for range r.IntN(5) {
		s.keys = append(s.keys, s.key(r))
	}
	if len(s.keys) > 0 && r.IntN(4) == 0 {
		return s
	}
	s.calls = []string{"count(*)", "sum(@0.v)", "count(@0.v)", "count(@0.f)", s.call(r), s.call(r), s.call(r)}
	if r.IntN(6) == 0 {
		s.have = []string{"count(*) > 1"}
	}
	return s
}

// varied returns a query that s may or may not cover.
func (s sketch) varied(r *rand.Rand) sketch {
	v := s
	v.terms, v.keys, v.calls = slices.Clone(s.terms), shuffled(r, s.keys), shuffled(r, s.calls)[:min(len(s.calls), 2)]
	someKey := func() string { return oneOf(r, slices.Concat(s.keys, s.keys, []string{s.key(r)})...) }
	for range r.IntN(4) {
		switch r.IntN(12) {
		case 0, 1, 2:
			v.terms = append(v.terms, testOf(r, someKey()))
		case 3, 4, 5:
			v.keys = v.keys[:r.IntN(len(v.keys)+1)]
		case 6:
			v.calls = append(v.calls, oneOf(r, s.call(r), "avg(@0.v)", "count("+someKey()+")", "count(DISTINCT "+someKey()+")", "max("+someKey()+")"))
		case 7:
			v.calls = append(v.calls, oneOf(r, "count(*)", "sum(@0.v)", "avg(@0.v)")+" FILTER (WHERE "+testOf(r, someKey())+")")
		case 8:
			v.keys = append(v.keys, oneOf(r, someKey(), "("+someKey()+" IS NULL)"))
		case 9:
			v.terms = v.terms[:max(len(v.terms)-1, 0)]
		case 10:
			v.have = oneOf(r, nil, []string{"count(*) > 2"}, []string{"count(*) > 0"})
		default:
			if key := someKey(); len(v.tables) < 3 && v.outer == "" {
				v.terms, v.tables = append(v.terms, fmt.Sprintf("%s = @%d%s", key, len(v.tables), key[2:])), append(slices.Clone(v.tables), "a")
			}
		}
	}
	if len(v.keys)+len(v.calls) == 0 || v.have != nil && len(v.calls) == 0 {
		v.calls = []string{"count(*)"}
	}
	return v
}

func (s sketch) spelled(r *rand.Rand) string {
	var tables, selected []string
	for i, table := range s.tables {
		tables = append(tables, fmt.Sprintf("%s @%d", oneOf(r, table, table, "(TABLE "+table+")"), i))
	}
	from := strings.Join(shuffled(r, tables), ", ")
	if last := len(tables) - 1; s.outer != "" {
		from = strings.Join(shuffled(r, tables[:last]), " CROSS JOIN ") + " LEFT JOIN " + tables[last] + " ON " + s.outer
	}
	for i, value := range slices.Concat(s.keys, s.calls) {
		selected = append(selected, fmt.Sprint(value, " AS c", i))
	}
	sql := "SELECT " + strings.Join(selected, ", ") + " FROM " + from
	clause := func(word, separator string, items []string) {
		if len(items) > 0 {
			sql += word + strings.Join(shuffled(r, items), separator)
		}
	}
	if clause(" WHERE ", " AND ", s.terms); len(s.calls) > 0 {
		clause(" GROUP BY ", ", ", s.keys)
		clause(" HAVING ", " AND ", s.have)
	}
	aliases := shuffled(r, []string{"x", "y", "z"})
	return strings.NewReplacer("@0", aliases[0], "@1", aliases[1], "@2", aliases[2]).Replace(sql)
}

func TestRandomQueriesGetTheSameAnswersFromViews(t *testing.T) {
	seeds := uint64(30)
	if os.Getenv("QUERN_SOAK") != "" {
		seeds = 600
	}
	p := newPool(t, 0, coordinator.Config{})
	s, plain := p.session(), p.session("SET use_materialized_views = off")
	asked, answered := 0, 0
	for seed := range seeds {
		r := rand.New(rand.NewPCG(seed, 10))
		for _, table := range []string{"a", "b", "c"} {
			if seed%10 != 0 {
				break
			}
			rows := make([]string, oneOf(r, 1, 12, 20, 30))
			for i := range rows {
				rows[i] = viewtest.Row(r)
			}
			runAll(t, s, "DROP TABLE IF EXISTS "+table, "CREATE TABLE "+table+" ("+viewtest.Columns+")", "INSERT INTO "+table+" VALUES "+strings.Join(rows, ", "))
		}
		view := randomSketch(r)
		definition, nested := view.spelled(r), viewtest.Query(r, 1+int(seed%2), "a", "b", "c")
		runAll(t, s, "CREATE MATERIALIZED VIEW v AS "+definition, "CREATE MATERIALIZED VIEW nested AS "+nested)
		t.Log(seed, definition, "\n", nested)
		for _, same := range []string{view.spelled(r), nested, "SELECT k, count(v) FROM (" + nested + ") x WHERE " + viewtest.Condition(r) + " GROUP BY 1"} {
			// A view cannot give an order whose key it lacks, or tell apart the sides of a symmetric join under HAVING.
			mayMiss := seed%2 == 1 && strings.Contains(same, "ORDER BY") || view.have != nil && len(view.tables) > 1 && !strings.Contains(same, nested)
			if checkAgainstTables(t, s, plain, same) == "" && !mayMiss {
				t.Errorf("no view answers %s", same)
			}
		}
		for range 15 {
			if asked++; checkAgainstTables(t, s, plain, view.varied(r).spelled(r)) != "" {
				answered++
			}
		}
		checkAgainstTables(t, s, plain, viewtest.Query(r, 1, "a", "b", "c"))
		runAll(t, s, "DROP MATERIALIZED VIEW v, nested")
	}
	if t.Logf("views answered %d of %d queries", answered, asked); answered < asked/2 || answered == asked {
		t.Error("that is too few, or too many")
	}
}

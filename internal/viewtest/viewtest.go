// Package viewtest makes random views and rows, for the tests of their maintenance.
//
// Every table and every query has the same Columns, so queries nest freely. Values are
// few, so that rows repeat and match. Sums of the floats are exact in any order, and the
// only freedom that a query leaves is whether a zero has a sign.
package viewtest

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// Columns defines a table.
const Columns = "k integer, v integer, s text, f double precision"

func pick(r *rand.Rand, choices ...string) string { return choices[r.IntN(len(choices))] }

// Row returns a row of a VALUES list.
func Row(r *rand.Rand) string {
	return fmt.Sprintf("(%s::integer, %s::integer, %s::text, %s::float8)",
		pick(r, "NULL", "0", "1", "1", "2", "3"), pick(r, "NULL", "0", "1", "2", "3", "5"),
		pick(r, "NULL", "''", "'a'", "'a'", "'longer than twelve bytes'"),
		pick(r, "NULL", "0", "'-0'", "1.5", "1.5", "-2.25", "8", "8", "'NaN'", "'Infinity'"))
}

// Condition returns a test of a row.
func Condition(r *rand.Rand) string {
	return pick(r, "k = 1", "k > 1", "v IS NULL", "v <= 1", "s = 'a'", "k IS NULL OR v = 5", "f > 2", "k <> v")
}

// Query returns a query over some tables that can be maintained incrementally. It nests
// operators up to a depth.
func Query(r *rand.Rand, depth int, tables ...string) string {
	from := func() string {
		if depth <= 1 || r.IntN(4) == 0 {
			return pick(r, tables...)
		}
		return "(" + Query(r, depth-1, tables...) + ")"
	}
	match := pick(r, "a.k = b.k", "a.k = b.k", "a.s = b.s", "a.k = b.v AND a.s = b.s", "a.k + 1 = b.k", "a.f = b.f",
		"a.k IS NOT DISTINCT FROM b.k", "a.k = b.k AND a.v < b.v", "a.s = b.s AND abs(a.f)::text <> b.s AND a.v > 1", "a.k > b.v + 1")
	switch r.IntN(15) {
	case 0:
		return "SELECT v % 3 AS k, k AS v, upper(s) AS s, -f AS f FROM " + from() + " a WHERE " + Condition(r)
	case 1, 2, 3:
		return "SELECT coalesce(a.k, b.k) AS k, b.v, a.s, b.f FROM " + from() + " a " +
			pick(r, "JOIN", "JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN") + " " + from() + " b ON " + match
	case 4:
		return "SELECT * FROM " + from() + " a WHERE " + pick(r, "", "NOT ", "v = 1 OR ") + "EXISTS (SELECT FROM " + from() + " b WHERE " + match + ")"
	case 5:
		return "SELECT * FROM " + from() + " a WHERE " + pick(r, "v IN (SELECT k", "v NOT IN (SELECT k", "(k, s) NOT IN (SELECT v, s", "v > ALL (SELECT k") +
			" FROM " + from() + " b WHERE " + pick(r, match, Condition(r)) + ")"
	case 6, 7, 8:
		return grouped(r, from())
	case 9:
		return "SELECT DISTINCT k, v / 2 AS v, s, f FROM " + from() + " a"
	case 10:
		return "SELECT * FROM " + from() + " a " + pick(r, "UNION ALL", "UNION ALL", "UNION", "EXCEPT", "INTERSECT ALL") + " SELECT * FROM " + from() + " b"
	case 11:
		return "SELECT * FROM " + from() + " a ORDER BY " + pick(r, "v DESC", "s", "f DESC NULLS LAST", "k + v") +
			", k, v, s, f LIMIT " + pick(r, "1", "3", "4 OFFSET 2")
	case 12:
		return "SELECT k, (SELECT " + pick(r, "count(*)::integer", "max(b.v)") + " FROM " + from() + " b WHERE " + match + ") AS v, s, f FROM " + from() + " a"
	case 13:
		return ranked(r, from())
	default:
		return "SELECT a.k, b.v, c.s, a.f FROM " + from() + " a, " + pick(r, tables...) + " c, " + from() + " b WHERE b.v = c.v AND b.s = c.s AND " + match
	}
}

// ranked returns the first rows of each group.
func ranked(r *rand.Rand, from string) string {
	by := pick(r, "k", "s", "f", "k % 2, s")
	if r.IntN(3) == 0 {
		return "SELECT DISTINCT ON (" + by + ") * FROM " + from + " a ORDER BY " + by + ", v DESC, k, s, f"
	}
	function := pick(r, "rank() OVER (@ v DESC)", "dense_rank() OVER (@ f)", "row_number() OVER (@ v, k, s, f)")
	return "SELECT k, n::integer AS v, s, f FROM (SELECT *, " + strings.Replace(function, "@", "PARTITION BY "+by+" ORDER BY", 1) + " AS n FROM " + from + " a) r WHERE n <= 2"
}

func grouped(r *rand.Rand, from string) string {
	number := func() string {
		return "(" + pick(r, "count(*)", "count(v)", "sum(v)", "min(v)", "max(v)", "avg(v)", "count(DISTINCT s)", "sum(DISTINCT v)", "count(DISTINCT f)") +
			pick(r, "", "", " FILTER (WHERE "+Condition(r)+")") + " % 7)::integer"
	}
	k, s, f := number(), pick(r, "min(s)", "max(s)"), pick(r, "sum(f)", "min(f)", "max(f)", "sum(DISTINCT f)")
	by := pick(r, "", "k", "k", "s", "k, s", "f")
	for key := range strings.SplitSeq(by, ", ") {
		if column := map[string]*string{"k": &k, "s": &s, "f": &f}[key]; column != nil {
			*column = key
		}
	}
	if by != "" {
		by = " GROUP BY " + by
	}
	return fmt.Sprintf("SELECT %s AS k, %s AS v, %s AS s, %s AS f FROM %s a%s%s", k, number(), s, f, from, by, pick(r, "", "", " HAVING count(*) > 1"))
}

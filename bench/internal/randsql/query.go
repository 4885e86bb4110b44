// Package randsql generates random queries over random tables and compares an
// engine's answers with DuckDB's.
//
// The queries keep to SQL that PostgreSQL and DuckDB read alike and that has one
// right answer: a limit follows a total order, nothing divides by zero, and an
// inexact number appears only as a column of the final result.
package randsql

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// The most that one query may hold.
const (
	maxTables    = 6
	maxNesting   = 3
	maxExprDepth = 2
)

// A Query is a generated statement.
type Query struct {
	SQL string
	// Ordered says that the statement fixes the order of its rows.
	Ordered bool
}

// Generate returns the query of a seed.
func Generate(seed uint64) Query {
	q, _ := record(seed)
	return q
}

func record(seed uint64) (Query, *choice) {
	root := new(choice)
	g := &generator{chooser: &chooser{random: rand.New(rand.NewPCG(seed, 1)), at: root}} //nolint:gosec // must repeat
	return g.statement(), root
}

func replay(root *choice) Query { return (&generator{chooser: &chooser{at: root}}).statement() }

type generator struct {
	*chooser
	ctes                     []relation
	aliases, tables, nesting int
}

// A column is an expression that is in scope.
type column struct {
	sql   string
	class class
}

// A relation is a FROM item.
type relation struct {
	sql     string
	columns []column
	key     []string // columns that tell all its rows apart, if known
}

// A scope is what an expression may use.
type scope struct {
	local, outer []column
	// flat forbids subqueries, where either engine restricts them.
	flat bool
	// aggregated is the input of aggregates, where they are allowed.
	aggregated []column
}

func (s scope) visible() []column { return slices.Concat(s.local, s.outer) }

func (g *generator) alias(prefix string) string {
	g.aliases++
	return fmt.Sprint(prefix, g.aliases)
}

func (g *generator) canNest() bool { return g.nesting < maxNesting && g.tables < maxTables }

// shape decides on the classes of a query's columns.
func (g *generator) shape() []class {
	defer g.enter()()
	shape := make([]class, 1+g.intn(4))
	for i := range shape {
		shape[i] = pick(g.chooser, classes)
	}
	return shape
}

func (g *generator) statement() Query {
	with := g.with()
	if g.chance(6) {
		return Query{SQL: with + g.statistics()}
	}
	shape := g.shape()
	q := Query{SQL: with + g.body(shape, nil), Ordered: g.chance(35)}
	if q.Ordered {
		q.SQL += g.orderAndLimit(len(shape), g.chance(60))
	}
	return q
}

func (g *generator) with() string {
	defer g.enter()()
	var definitions []string
	for len(definitions) < 2 && g.chance(15) {
		name, shape := g.alias("w"), g.shape()
		definitions = append(definitions, name+" AS ("+g.subquery(shape, nil)+")")
		g.ctes = append(g.ctes, relation{sql: name, columns: outputs(shape)})
	}
	if definitions == nil {
		return ""
	}
	return "WITH " + list(definitions) + " "
}

// outputs names the columns of a query.
func outputs(shape []class) (columns []column) {
	for i, c := range shape {
		columns = append(columns, column{fmt.Sprint("c", i+1), c})
	}
	return columns
}

// orderAndLimit orders by every column, so that rows that tie are the same.
func (g *generator) orderAndLimit(width int, limit bool) string {
	defer g.enter()()
	keys, first := make([]string, width), g.intn(width)
	for i := range keys {
		keys[i] = fmt.Sprint((first+i)%width+1) + g.direction()
	}
	sql := " ORDER BY " + list(keys)
	if limit {
		sql += " LIMIT " + g.oneOf("3", "1", "2", "5", "10", "25", "100", "0") + g.oneOf("", "", "", " OFFSET 1", " OFFSET 4")
	}
	return sql
}

func (g *generator) direction() string {
	return g.oneOf("", "", " DESC", " DESC", " NULLS FIRST", " DESC NULLS LAST")
}

// subquery is a query within another, which may refer to the outer columns.
func (g *generator) subquery(shape []class, outer []column) string {
	defer g.enter()()
	g.nesting++
	defer func() { g.nesting-- }()
	sql := g.body(shape, outer)
	if g.chance(12) {
		sql += g.orderAndLimit(len(shape), true)
	}
	return sql
}

// body is a SELECT or a set operation.
func (g *generator) body(shape []class, outer []column) string {
	defer g.enter()()
	if !g.chance(12) || !g.canNest() {
		return g.selectFrom(shape, outer)
	}
	operator := g.oneOf("UNION ALL", "UNION ALL", "UNION", "INTERSECT", "EXCEPT", "INTERSECT ALL", "EXCEPT ALL")
	return "(" + g.subquery(shape, outer) + ") " + operator + " (" + g.subquery(shape, outer) + ")"
}

func (g *generator) selectFrom(shape []class, outer []column) string {
	defer g.enter()()
	from := g.from()
	s := scope{local: from.columns, outer: outer}
	tail := " FROM " + from.sql + g.where(s)
	windowed := g.chance(18)
	if g.chance(30) {
		var clauses string
		s, from.key, clauses = g.groupBy(from.columns, outer != nil)
		tail += clauses
		windowed = windowed && len(s.local) > 0
	}
	items := make([]string, len(shape))
	for i, c := range outputs(shape) {
		switch {
		case windowed && g.chance(60):
			items[i] = g.window(c.class, s, from.key)
		case s.aggregated != nil && len(s.local) == 0 && i == 0:
			items[i] = g.aggregate(c.class, s.aggregated) // or the query might not aggregate at all
		default:
			items[i] = g.expr(c.class, s, g.intn(maxExprDepth+1))
		}
		items[i] += " AS " + c.sql
	}
	// DISTINCT makes DuckDB lose the one row of a correlated aggregate of nothing.
	if g.intn(8) == 7 && (outer == nil || len(s.local) > 0) {
		return "SELECT DISTINCT " + list(items) + tail
	}
	return "SELECT " + list(items) + tail
}

// where usually correlates a subquery with its outer query.
func (g *generator) where(s scope) string {
	defer g.enter()()
	var terms []string
	if len(s.outer) > 0 && g.chance(80) {
		terms = append(terms, g.link(s.local, s.outer, g.oneOf("=", "=", "=", "=", "<", ">=", "<>", "IS NOT DISTINCT FROM")))
	}
	if g.chance(20) && g.canNest() {
		terms = append(terms, g.subqueryTest(s))
	}
	if g.chance(40) {
		terms = append(terms, g.expr(boolean, s, 1+g.intn(maxExprDepth)))
	}
	if terms == nil {
		return ""
	}
	return " WHERE " + strings.Join(terms, g.oneOf(" AND ", " AND ", " AND ", " OR "))
}

// groupBy returns the scope after aggregation, its key if any, and the GROUP BY
// and HAVING clauses.
func (g *generator) groupBy(input []column, correlated bool) (s scope, key []string, sql string) {
	defer g.enter()()
	s = scope{aggregated: input, flat: true}
	form := g.intn(10)
	for range g.intn(4) {
		c := pick(g.chooser, input)
		if form == 1 && c.class == integer {
			c.sql = "(" + c.sql + " % 3)"
		}
		if !slices.Contains(s.local, c) {
			s.local, key = append(s.local, c), append(key, c.sql)
		}
	}
	switch {
	case key == nil:
	case form < 7 || correlated: // DuckDB loses the empty grouping set of a correlated subquery
		sql, s.flat = " GROUP BY "+list(key), form == 1
	default:
		sql = " GROUP BY " + g.oneOf("ROLLUP ("+list(key)+")", "CUBE ("+list(key)+")",
			"GROUPING SETS (("+key[0]+"), ("+list(key[1:])+"), ("+key[len(key)-1]+"))")
		s.local, key = append(s.local, column{"grouping(" + list(key) + ")", integer}), nil
	}
	if g.chance(20) {
		sql += " HAVING " + g.aggregate(integer, input) + " " + g.comparison() + " " + g.leaf(integer, s)
	}
	return s, key, sql
}

// statistics is a query of inexact aggregates, which nothing may build on.
func (g *generator) statistics() string {
	defer g.enter()()
	from := g.from()
	s := scope{local: from.columns, flat: true}
	key := pick(g.chooser, from.columns).sql
	value := g.expr(pick(g.chooser, []class{decimal, double}), s, 1)
	return fmt.Sprintf("SELECT %s, %s(%s), sum(%s) / 7.0 FROM %s%s GROUP BY 1", key,
		g.oneOf("avg", "avg", "stddev_samp", "var_pop"), value, g.leaf(decimal, s), from.sql, g.where(s))
}

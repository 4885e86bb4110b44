package randsql

import (
	"regexp"
	"slices"
	"strings"
)

// forms holds the operators and functions that give each class. In a form,
// {i}, {t} and so on stand for an expression of a class, {T} for one of a class
// chosen once for the form, {<} for a comparison, and {x|y} for x or y.
//
// Casts pin the type where the engines infer different ones, and remainders keep
// values small enough for the narrowest type.
var forms = map[class][]string{
	integer: {
		"({i} {+|-} {i})", "({i} % 100 * {2|3|(-1)})", "({i} {/|%} {2|3|(-4)})", "({i} {/|%} nullif({i}, 0))",
		"abs({i})", "(- {i})", "length({t})", "strpos({t}, {t})", "({d} - {d})", "CAST({m} AS bigint)", "CAST({b} AS integer)",
		"CAST(extract({year|month|day|dow|doy|quarter} FROM {d}) AS integer)", "CAST(extract({hour|minute|year} FROM {s}) AS integer)",
	},
	text: {
		"({t} || {t})", "concat({t}, {t})", "{upper|lower|trim|ltrim|rtrim|reverse}({t})", "substr({t}, {1|2|5}, {1|0|3|13})",
		"{left|right}({t}, {1|2|13|-1})", "replace({t}, {'a'|'b'|'e b'}, {t})", "split_part({t}, {' '|'b'}, {1|2})",
		"{lpad|rpad}({t}, {2|14}, 'xy')", "CAST({i} AS text)", "CAST({d} AS text)", "regexp_replace({t}, '[ab]+', 'x'{|, 'g'})",
	},
	decimal: {
		"({m} {+|-} {m})", "({m} {+|-} {i} % 1000)", "CAST(CAST({m} AS decimal(19, 2)) * {m} AS decimal(24, 3))", "({m} * {2|0.5|(-1.5)})",
		"{abs|floor|ceil|round}({m})", "round({m}, 1)", "(- {m})", "CAST({i} AS decimal(18, 2))", "CAST({m} AS decimal(20, 1))",
	},
	date: {
		"({d} {+|-} {1|30|365})", "({d} + CAST({i} % 50 AS integer))", "CAST({s} AS date)",
		"CAST({d} {+|-} INTERVAL '1 {month|year}' AS date)",
	},
	boolean: {
		"({T} {<} {T})", "({T} {<} {T})", "({T} {<} {T})", "({i} {<} {m})", "({i} {<} {f})", "({d} {<} {s})",
		"({b} AND {b})", "({b} OR {b})", "({b} OR {b})", "(NOT {b})", "({T} IS {|NOT }NULL)", "({T} IS {|NOT }DISTINCT FROM {T})",
		"({b} IS {|NOT }{TRUE|FALSE})", "({T} {|NOT }BETWEEN {T} AND {T})", "({T} {|NOT }IN ({T}, {T}, {T}))",
		"({i} {|NOT }IN (1, 2, 5{|, NULL}))", "({t} {|NOT }IN ('a', 'ab', 'twelve bytes+'))", "starts_with({t}, {t})",
		"({t} {|NOT }{LIKE|LIKE|ILIKE} '{a%|%b|%b%|_|_b%|%e%b%s%|twelve bytes%|%|a|___}')",
	},
	double:    {"({f} {+|-} {f})", "({f} {*|/} {2|4})", "{abs|floor|ceil}({f})", "CAST({i} % 1000 AS double precision)"},
	timestamp: {"({s} {+|-} INTERVAL '{1 hour|90 minutes|1 day|1 month}')", "date_trunc('{hour|day|month|year}', {s})", "CAST({d} AS timestamp)"},
}

// conditionals give any class, for which {T} then stands.
var conditionals = []string{
	"coalesce({T}, {T})", "CASE WHEN {b} THEN {T} ELSE {T} END", "CASE WHEN {b} THEN {T} WHEN {b} THEN {T} END",
	"CASE {i} WHEN 1 THEN {T} WHEN {i} THEN {T} ELSE {T} END", "nullif({T}, {T})", "{greatest|least}({T}, {T})",
}

var (
	hole        = regexp.MustCompile(`\{[^}]*\}`)
	holeClasses = map[string]class{"i": integer, "t": text, "m": decimal, "d": date, "b": boolean, "f": double, "s": timestamp}
)

// fill completes a form, taking the expressions from operand.
func (g *generator) fill(form string, generic class, operand func(class) string) string {
	return hole.ReplaceAllStringFunc(form, func(h string) string {
		h = h[1 : len(h)-1]
		if c, ok := holeClasses[h]; ok {
			return operand(c)
		}
		switch h {
		case "T":
			return operand(generic)
		case "<":
			return g.comparison()
		}
		return g.oneOf(strings.Split(h, "|")...)
	})
}

func (g *generator) comparison() string { return g.oneOf("=", "<>", "<", "<=", ">", ">=") }

// expr is an expression of class c, at most depth operators deep.
func (g *generator) expr(c class, s scope, depth int) string {
	defer g.enter()()
	operand := func(c class) string { return g.expr(c, s, depth-1) }
	nest := !s.flat && g.canNest()
	switch roll := g.intn(100); {
	case depth <= 0 || roll < 10:
		return g.leaf(c, s)
	case roll >= 94 && nest:
		return g.scalarSubquery(c, s)
	case roll >= 82 && nest && c == boolean:
		return g.subqueryTest(s)
	case roll < 28:
		return g.fill(pick(g.chooser, conditionals), c, operand)
	}
	return g.fill(pick(g.chooser, forms[c]), pick(g.chooser, classes), operand)
}

// leaf is a column, an aggregate or a literal.
func (g *generator) leaf(c class, s scope) string {
	defer g.enter()()
	columns := ofClass(s.local, c)
	if outer := ofClass(s.outer, c); g.chance(12) && len(outer) > 0 {
		columns = outer
	}
	switch roll := g.intn(100); {
	case roll >= 98:
		return "CAST(NULL AS " + typeNames[c] + ")"
	case roll < 82 && s.aggregated != nil && (roll >= 35 || len(columns) == 0):
		return g.aggregate(c, s.aggregated)
	case roll < 82 && len(columns) > 0:
		return pick(g.chooser, columns).sql
	case c == text:
		return pick(g.chooser, literals[c]) + "::text"
	}
	return pick(g.chooser, literals[c])
}

// scalarSubquery returns at most one row.
func (g *generator) scalarSubquery(c class, s scope) string {
	defer g.enter()()
	g.nesting++
	defer func() { g.nesting-- }()
	from := g.from()
	inner := scope{local: from.columns, outer: s.visible()}
	tail := " FROM " + from.sql + g.where(inner)
	if g.chance(25) {
		return "(SELECT " + g.expr(c, inner, 1) + " AS c1" + tail + " ORDER BY 1" + g.direction() + " LIMIT 1)"
	}
	return "(SELECT " + g.aggregate(c, from.columns) + tail + ")"
}

// subqueryTest is EXISTS, IN or a quantified comparison.
func (g *generator) subqueryTest(s scope) string {
	defer g.enter()()
	c := pick(g.chooser, classes)
	var outer []column
	if g.chance(70) {
		outer = s.visible()
	}
	test := g.fill(g.oneOf("{|NOT }EXISTS", "{T} {|NOT }IN", "{|NOT }EXISTS", "{T} {|NOT }IN", "{T} {<} {ANY|ALL}"), c,
		func(c class) string { return g.leaf(c, s) })
	return "(" + test + " (" + g.subquery([]class{c}, outer) + "))"
}

// aggregates holds the functions that give each class, as forms.
var aggregates = map[class][]string{
	integer: {"count(*)", "count({|DISTINCT }{T})", "sum({||DISTINCT }{i})", "{min|max}({i})"},
	decimal: {"sum({||DISTINCT }{m})", "{min|max}({m})"},
	double:  {"{sum|min|max}({f})"},
	boolean: {"{bool_and|bool_or}({b})"},
	text:    {"{min|max}({t})"}, date: {"{min|max}({d})"}, timestamp: {"{min|max}({s})"},
}

// aggregate uses only the input's columns: over outer ones alone, it would
// belong to the outer query.
func (g *generator) aggregate(c class, input []column) string {
	defer g.enter()()
	s := scope{local: input, flat: true}
	if g.chance(20) && c == text {
		return strings.ReplaceAll("string_agg(@, ';' ORDER BY @"+g.direction()+")", "@", g.leaf(text, s))
	}
	return g.call(pick(g.chooser, aggregates[c]), c, s, "")
}

// call completes an aggregate's form, with the window if there is one.
func (g *generator) call(form string, c class, s scope, over string) string {
	sql := g.fill(form, pick(g.chooser, classes), func(c class) string { return g.expr(c, s, g.intn(2)) })
	if g.chance(15) && s.aggregated == nil { // PostgreSQL allows no aggregate in FILTER
		sql += " FILTER (WHERE " + g.expr(boolean, s, 1) + ")"
	}
	switch sum := strings.HasPrefix(form, "sum"); {
	case sum && c == integer: // it may be numeric, which divides differently
		return "CAST(" + sql + over + " AS bigint)"
	case sum && c == decimal: // at 38 digits DuckDB rounds to make types agree
		return "CAST(" + sql + over + " AS decimal(24, 3))"
	}
	return sql + over
}

// window is a call of a window function. One that tells peers apart needs key
// to make its order total.
func (g *generator) window(c class, s scope, key []string) string {
	defer g.enter()()
	s.flat, s.outer = true, nil
	var clauses, order []string
	if g.chance(65) {
		clauses = append(clauses, "PARTITION BY "+pick(g.chooser, s.local).sql)
	}
	first := pick(g.chooser, s.local)
	if g.chance(85) {
		order = append(order, first.sql+g.direction())
	}
	total := g.chance(55) && key != nil
	if total {
		order = slices.Concat(order, key)
	}
	if order != nil {
		clauses = append(clauses, "ORDER BY "+list(order))
	}
	over := func(frame ...string) string { return " OVER (" + strings.Join(append(clauses, frame...), " ") + ")" }
	operand := func(c class) string { return g.leaf(c, s) }
	units := []string{"RANGE", "GROUPS"}
	if total {
		units = []string{"ROWS", "ROWS", "ROWS", "RANGE", "GROUPS"}
	}
	var frame []string
	if g.chance(60) && order != nil {
		unit := pick(g.chooser, units)
		frame = append(frame, g.frame(unit, unit != "RANGE" || (!total && (first.class == integer || first.class == decimal))))
	}
	switch roll := g.intn(100); {
	case roll >= 75 && total:
		return g.fill(g.oneOf("{lag|lead}({T}{|, 2|, 0})", "{lag|lead}({T}, 1, NULL)"), c, operand) + over()
	case roll >= 55 && total:
		return g.fill(g.oneOf("{first_value|last_value}({T})", "nth_value({T}, {2|3})"), c, operand) + over(frame...)
	case roll < 25 && c == integer && total:
		return g.oneOf("row_number()", "ntile(3)") + over()
	case roll < 35 && c == integer:
		return g.oneOf("rank()", "dense_rank()") + over()
	}
	return g.call(strings.ReplaceAll(pick(g.chooser, aggregates[c]), "DISTINCT ", ""), c, s, over(frame...))
}

func (g *generator) frame(unit string, offsets bool) string {
	bounds := []string{"UNBOUNDED PRECEDING", "CURRENT ROW", "UNBOUNDED FOLLOWING"}
	if offsets {
		bounds = []string{"UNBOUNDED PRECEDING", "3 PRECEDING", "1 PRECEDING", "CURRENT ROW", "1 FOLLOWING", "2 FOLLOWING", "UNBOUNDED FOLLOWING"}
	}
	start := g.intn(len(bounds) - 1)
	end := pick(g.chooser, bounds[max(start, 1):])
	return unit + " BETWEEN " + bounds[start] + " AND " + end +
		g.oneOf("", "", "", "", "", "", " EXCLUDE CURRENT ROW", " EXCLUDE GROUP", " EXCLUDE TIES")
}

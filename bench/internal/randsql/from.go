package randsql

import (
	"fmt"
	"slices"
)

// from is a chain of joins.
func (g *generator) from() relation {
	defer g.enter()()
	r := g.relation()
	for joins := 0; joins < 2 && g.chance(40-15*g.nesting) && g.tables < maxTables; joins++ {
		r = g.join(r)
	}
	return r
}

func (g *generator) join(left relation) relation {
	defer g.enter()()
	kind := g.oneOf("JOIN", "JOIN", "JOIN", "LEFT JOIN", "LEFT JOIN", "LEFT JOIN", "RIGHT JOIN", "FULL JOIN")
	var right relation
	var condition string
	switch {
	case g.chance(4):
		kind, right = "CROSS JOIN", g.relation()
	case g.chance(8) && g.canNest():
		kind, right, condition = g.oneOf("JOIN LATERAL", "LEFT JOIN LATERAL"), g.derived(left.columns), " ON true"
	default:
		right = g.relation()
		condition = " ON " + g.joinCondition(kind, left, right)
	}
	joined := relation{sql: left.sql + " " + kind + " " + right.sql + condition, columns: slices.Concat(left.columns, right.columns)}
	if left.key != nil && right.key != nil {
		joined.key = slices.Concat(left.key, right.key)
	}
	return joined
}

func (g *generator) joinCondition(kind string, left, right relation) string {
	defer g.enter()()
	s := scope{local: slices.Concat(left.columns, right.columns), flat: true}
	// PostgreSQL wants an equality in a full join.
	if g.chance(12) && kind != "FULL JOIN" {
		return g.link(left.columns, right.columns, g.oneOf("<", ">=", "IS NOT DISTINCT FROM")) +
			g.oneOf(" AND ", " AND ", " OR ") + g.expr(boolean, s, 1)
	}
	sql := g.link(left.columns, right.columns, "=")
	if g.chance(15) {
		sql += " AND " + g.link(left.columns, right.columns, g.comparison())
	}
	if g.chance(25) {
		sql += " AND " + g.expr(boolean, s, 1)
	}
	return sql
}

// link compares a column of each side.
func (g *generator) link(left, right []column, operator string) string {
	defer g.enter()()
	var pairs []string
	for _, l := range left {
		for _, r := range ofClass(right, l.class) {
			pairs = append(pairs, "("+l.sql+" "+operator+" "+r.sql+")")
		}
	}
	if pairs == nil {
		return fmt.Sprintf("((%s IS NULL) %s (%s IS NULL))", left[0].sql, operator, right[0].sql)
	}
	return pick(g.chooser, pairs)
}

// relation is a table, a CTE or a subquery.
func (g *generator) relation() relation {
	defer g.enter()()
	if g.chance(18) && g.canNest() {
		return g.derived(nil)
	}
	g.tables++
	if g.chance(60) && len(g.ctes) > 0 {
		return g.aliased(pick(g.chooser, g.ctes))
	}
	r := relation{sql: tables[pick(g.chooser, tableWeights)].name, columns: []column{{"id", integer}}}
	for _, c := range tableColumns {
		r.columns = append(r.columns, column{c.name, c.class})
	}
	r = g.aliased(r)
	r.key = []string{r.columns[0].sql}
	return r
}

func (g *generator) derived(outer []column) relation {
	shape := g.shape()
	return g.aliased(relation{sql: "(" + g.subquery(shape, outer) + ")", columns: outputs(shape)})
}

func (g *generator) aliased(r relation) relation {
	name := g.alias("r")
	aliased := relation{sql: r.sql + " " + name}
	for _, c := range r.columns {
		aliased.columns = append(aliased.columns, column{name + "." + c.sql, c.class})
	}
	return aliased
}

func ofClass(columns []column, c class) []column {
	return slices.DeleteFunc(slices.Clone(columns), func(col column) bool { return col.class != c })
}

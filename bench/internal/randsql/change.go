package randsql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"

	"github.com/querndb/quern/bench/internal/duck"
)

// A table that has grown past this many rows is cut back, so that joins stay quick.
const maxChangedRows = 3 * DefaultRows

// Store makes the engine copy the tables in dir into its own storage, some with a sort key.
// It must not have been given them as files.
func (t *Tester) Store(ctx context.Context, dir string) error {
	for i, table := range tables {
		options := []string{"", "WITH (sort_key = 'a, s')", "WITH (sort_key = 'ts', page_rows = 4)"}[i%3]
		files := duck.Quote(filepath.Join(dir, table.name, "*.parquet"))
		if _, err := t.session.Query(ctx, fmt.Sprintf("CREATE TABLE %s %s AS SELECT * FROM read_parquet(%s)", table.name, options, files)); err != nil {
			return err
		}
	}
	// A write cannot be tried again without the optimizer, which has faults.
	return t.db.Exec(ctx, "PRAGMA disable_optimizer")
}

// TryChange runs the INSERT, UPDATE or DELETE of a seed on both engines, after Store, and
// compares the table's rows. Now and then the engine then flushes or compacts the table.
// The engines' tables differ after an error.
func (t *Tester) TryChange(ctx context.Context, seed uint64) error {
	g := &generator{chooser: &chooser{random: rand.New(rand.NewPCG(seed, 2)), at: new(choice)}} //nolint:gosec // must repeat
	table := tables[g.intn(len(tables))].name
	all := Query{SQL: "SELECT * FROM " + table}
	before, err := t.db.Query(ctx, all.SQL)
	if err != nil {
		return err
	}
	statement := g.change(table, len(before.Rows), seed)
	if t.db.Exec(ctx, statement) != nil { // a value may outgrow its column
		t.Tally.Skipped++
		return nil
	}
	steps := []string{statement}
	if g.chance(40) {
		steps = append(steps, fmt.Sprintf("CALL %s('%s')", g.oneOf("flush", "flush", "compact"), table))
	}
	filtered := Query{SQL: all.SQL + " WHERE " + g.expr(boolean, scope{local: ownColumns(table), flat: true}, 1)}
	for _, step := range steps {
		if _, err := t.session.Query(ctx, step); err != nil {
			return fmt.Errorf("%s: %w", step, err)
		}
		for _, q := range []Query{all, filtered} {
			if outcome, err := t.compare(ctx, q); outcome != agreed && outcome != skipped {
				return fmt.Errorf("%s, after %s: %w", q.SQL, strings.Join(steps, "; "), err)
			}
		}
	}
	t.Tally.Agreed++
	return nil
}

// ownColumns returns the columns of a table that has no alias.
func ownColumns(table string) []column {
	columns := []column{{table + ".id", integer}}
	for _, c := range tableColumns {
		columns = append(columns, column{table + "." + c.name, c.class})
	}
	return columns
}

// change returns a statement that writes to a table of so many rows. Ids stay unique, as
// long as no seed comes twice.
func (g *generator) change(table string, rows int, seed uint64) string {
	own, firstID := scope{local: ownColumns(table)}, 1000*(seed+1)
	condition := func() string { return " WHERE " + g.expr(boolean, own, 1+g.intn(maxExprDepth)) }
	switch roll := g.intn(100); {
	case rows > maxChangedRows:
		return fmt.Sprintf("DELETE FROM %s WHERE id %% 3 <> %d", table, g.intn(3))
	case roll < 2:
		return "TRUNCATE " + table
	case roll < 20 || rows == 0:
		values := make([]string, 1+g.intn(12))
		for i := range values {
			values[i] = randomRow(g.random, int(firstID)+i, 25) //nolint:gosec // seeds are small
		}
		return "INSERT INTO " + table + " VALUES " + list(values)
	case roll < 38:
		source := tables[pick(g.chooser, tableWeights)].name
		from := scope{local: ownColumns(source)}
		names, values := g.assignments(from, 8)
		return fmt.Sprintf("INSERT INTO %s (id, %s) SELECT %d + row_number() OVER (ORDER BY id), %s FROM %s%s",
			table, list(names), firstID, list(values), source, g.where(from))
	case roll < 65:
		return "UPDATE " + table + g.set(own) + condition()
	case roll < 78: // a row has at most one match
		other := g.aliased(relation{sql: "t1", columns: unqualified(ownColumns("t1"))})
		both := scope{local: slices.Concat(own.local, other.columns), flat: true}
		return fmt.Sprintf("UPDATE %s%s FROM %s WHERE %s = %s", table, g.set(both), other.sql, other.columns[0].sql, g.leaf(integer, own))
	case roll < 90:
		return "DELETE FROM " + table + condition() + " AND id % 2 = " + g.oneOf("0", "1")
	}
	other := g.relation()
	return fmt.Sprintf("DELETE FROM %s USING %s WHERE %s AND %[1]s.id %% 3 = 0", table, other.sql, g.link(own.local, other.columns, "="))
}

func unqualified(columns []column) []column {
	for i := range columns {
		_, columns[i].sql, _ = strings.Cut(columns[i].sql, ".")
	}
	return columns
}

// assignments returns up to most columns, and a value for each.
func (g *generator) assignments(s scope, most int) (names, values []string) {
	for _, i := range g.random.Perm(len(tableColumns))[:1+g.intn(most)] {
		c, depth := tableColumns[i], g.intn(3)
		if c.class == double {
			depth = 0 // sums stay exact only among small fractions
		}
		names, values = append(names, c.name), append(values, g.expr(c.class, s, depth))
	}
	return names, values
}

func (g *generator) set(s scope) string {
	names, values := g.assignments(s, 3)
	for i := range names {
		names[i] += " = " + values[i]
	}
	return " SET " + list(names)
}

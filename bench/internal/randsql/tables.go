package randsql

import (
	"context"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"strings"

	"github.com/querndb/quern/bench/internal/duck"
)

// DefaultRows is a size of the largest table at which a query takes milliseconds.
const DefaultRows = 40

// A class is a family of SQL types that mix freely in both engines.
type class int

const (
	integer class = iota
	text
	decimal
	date
	boolean
	double // only small binary fractions, so that sums are exact in any order
	timestamp
)

// classes is weighted towards the commonest ones.
var classes = []class{integer, integer, integer, integer, text, text, decimal, decimal, date, boolean, double, timestamp}

var typeNames = map[class]string{
	integer: "integer", text: "text", decimal: "decimal(18, 2)", date: "date",
	boolean: "boolean", double: "double precision", timestamp: "timestamp",
}

// literals holds the values of both tables and queries, so that they often meet.
var literals = map[class][]string{
	integer: {"1", "0", "2", "3", "4", "5", "7", "10", "(-1)", "(-3)"},
	text: {
		"'a'", "''", "'b'", "'ab'", "'Ab'", "'abc'", "' a '", "'b,\"c'", "'100%'", "'日本€'",
		"'twelve bytes'", "'twelve bytes+'", "'twelve bytes and many more'", "'twelve bytes and many less'",
	},
	decimal: {"1.00", "0.00", "2.50", "0.05", "3.00", "12.34", "99.99", "(-1.00)", "(-2.55)"},
	date: {
		"DATE '2020-01-01'", "DATE '2020-01-02'", "DATE '2020-01-31'", "DATE '2020-02-29'", "DATE '2019-12-31'",
		"DATE '2021-06-15'", "DATE '1969-12-31'",
	},
	boolean: {"true", "false"},
	double:  {"1::float8", "0::float8", "0.5::float8", "2.25::float8", "3::float8", "100::float8", "(-1.75)::float8"},
	timestamp: {
		"TIMESTAMP '2020-01-01 00:00:00'", "TIMESTAMP '2020-01-01 12:30:00.5'", "TIMESTAMP '2020-02-29 23:59:59'",
		"TIMESTAMP '2021-06-15 08:00:00'", "TIMESTAMP '1969-12-31 23:00:00'",
	},
}

// Every table has a unique id, and then these columns.
var tableColumns = []struct {
	name, sqlType string
	class         class
}{
	{"a", "integer", integer}, {"b", "integer", integer}, {"big", "bigint", integer},
	{"s", "text", text}, {"u", "text", text},
	{"m", "decimal(9, 2)", decimal}, {"wide", "decimal(24, 3)", decimal},
	{"d", "date", date}, {"flag", "boolean", boolean}, {"f", "double", double}, {"ts", "timestamp", timestamp},
}

var tables = []struct {
	name        string
	share       float64 // of the rows of the largest
	files       int
	nullPercent int
}{
	{"t1", 1, 4, 20}, {"t2", 0.6, 3, 35}, {"t3", 0.3, 2, 0}, {"t4", 0.1, 2, 50}, {"t0", 0, 1, 0},
}

// tableWeights indexes tables, and makes the empty one rare.
var tableWeights = []int{0, 0, 0, 0, 0, 0, 0, 1, 1, 1, 1, 1, 1, 2, 2, 2, 2, 3, 3, 4}

// writeTables writes each table as a folder of Parquet files under dir.
func writeTables(ctx context.Context, db *duck.DB, dir string, seed uint64, rows int) error {
	random := rand.New(rand.NewPCG(seed, 0)) //nolint:gosec // must repeat
	casts, names := []string{"id::integer AS id"}, []string{"id"}
	for _, c := range tableColumns {
		casts, names = append(casts, fmt.Sprintf("%s::%s AS %[1]s", c.name, c.sqlType)), append(names, c.name)
	}
	for _, t := range tables {
		n := int(t.share * float64(rows))
		values := make([]string, n+1) // VALUES cannot be empty, so the last row is spare
		for id := range values {
			values[id] = randomRow(random, id, t.nullPercent)
		}
		for file := range t.files {
			query := fmt.Sprintf("SELECT %s FROM (VALUES %s) v(%s) WHERE id >= %d AND id < %d",
				list(casts), list(values), list(names), n*file/t.files, n*(file+1)/t.files)
			if err := db.WriteParquet(ctx, query, filepath.Join(dir, t.name, fmt.Sprintf("part-%d.parquet", file))); err != nil {
				return err
			}
		}
	}
	return nil
}

func randomRow(random *rand.Rand, id, nullPercent int) string {
	row := []string{fmt.Sprint(id)}
	for _, c := range tableColumns {
		value := literals[c.class][random.IntN(len(literals[c.class]))]
		switch {
		case random.IntN(100) < nullPercent:
			value = "NULL"
		case c.name == "big" && random.IntN(5) == 0:
			value += " * 5000000000"
		}
		row = append(row, value)
	}
	return "(" + list(row) + ")"
}

func list(items []string) string { return strings.Join(items, ", ") }

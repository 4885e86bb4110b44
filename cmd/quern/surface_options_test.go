//go:build unix

package main

import (
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/querndb/quern/internal/expr"
)

const unrecognized = "is not recognized"

// optionPlaces are the statements that take options, and how each refuses one that it does not know.
// The value is wrong for most, but is the only one by which COPY TO STDOUT knows its encoding.
var optionPlaces = []struct{ name, sql, refusal string }{
	{"table", "CREATE TABLE t (n int) WITH (%s = 'utf8')", "unrecognized"},
	{"table of files", "DROP TABLE IF EXISTS f; CREATE TABLE f () WITH (location = 'a.parquet', %s = 'utf8')", unrecognized},
	{"materialized view", "CREATE MATERIALIZED VIEW v WITH (%s = 'utf8') AS TABLE loaded", "unrecognized"},
	{"function", "CREATE FUNCTION f(int) RETURNS int LANGUAGE wasm SET %s = 'utf8' AS 'a.csv'", "setting other than"},
	{"read_csv", "SELECT * FROM read_csv('a.csv', %s => 'utf8')", unrecognized},
	{"read_json", "SELECT * FROM read_json('a.json', %s => 'utf8')", unrecognized},
	{"read_parquet", "SELECT * FROM read_parquet('a.parquet', %s => 'utf8')", unrecognized},
	{"time_grid", "SELECT 1 FROM loaded GROUP BY time_grid(%s => 'utf8')", "no parameter named"},
	{"copy to csv", "COPY loaded TO 'b.csv' (%s 'utf8')", unrecognized},
	{"copy to json", "COPY loaded TO 'b.json' (%s 'utf8')", unrecognized},
	{"copy to parquet", "COPY loaded TO 'b.parquet' (%s 'utf8')", unrecognized},
	{"copy to stdout", "COPY loaded TO STDOUT (format csv, %s 'utf8')", "COPY option"},
	{"copy from .csv", "COPY loaded FROM 'a.csv' (%s 'utf8')", unrecognized},
	{"copy from csv", "COPY loaded FROM 'a.csv' (format csv, %s 'utf8')", unrecognized},
	{"copy from text", "COPY loaded FROM 'a.csv' (format text, %s 'utf8')", unrecognized},
	{"copy from json", "COPY loaded FROM 'a.json' (%s 'utf8')", unrecognized},
	{"copy from parquet", "COPY loaded FROM 'a.parquet' (%s 'utf8')", unrecognized},
}

// optionSurface lists the options and named arguments. Each reader and writer asks for its own,
// under several spellings, so each place is offered the words of its own hint and of optionWords.
func optionSurface(t *testing.T) (lines []string) {
	for _, function := range expr.FunctionNames() {
		for _, name := range expr.Parameters(function) {
			lines = append(lines, "option "+function+": "+name)
		}
	}
	dir := t.TempDir()
	c := startCluster(t, dir, "--workers=1", "--allow=.", "--data-dir", t.TempDir(), "--log-level=error")
	conn := must(pgconn.Connect(t.Context(), "postgres://quern@"+c.Coordinator.Postgres+"/quern?sslmode=disable"))
	defer conn.Close(t.Context())
	must(0, conn.Exec(t.Context(), "CREATE TABLE loaded (n int)").Close())
	for _, format := range []string{"csv", "json", "parquet"} {
		must(0, conn.Exec(t.Context(), "COPY (SELECT 1 AS n) TO 'a."+format+"'").Close())
	}
	words := optionWords()
	for _, place := range optionPlaces {
		offer := func(word string) (refusal *pgconn.PgError) {
			err := conn.Exec(t.Context(), fmt.Sprintf(place.sql, `"`+word+`"`)).Close()
			if errors.As(err, &refusal) && strings.Contains(refusal.Message, place.refusal) {
				return refusal
			}
			return nil
		}
		refusal := offer("nonsense")
		if refusal == nil {
			t.Fatalf("%s does not refuse an unknown option with %q", place.name, place.refusal)
		}
		listed := regexp.MustCompile(`\w+`).FindAllString(refusal.Hint, -1)
		for _, word := range slices.Concat(words, listed) {
			if offer(word) == nil {
				lines = append(lines, "option "+place.name+": "+word)
			}
		}
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// optionWords returns the quoted words on the lines of code that handle options.
func optionWords() []string {
	handles := regexp.MustCompile(`(?i)option|given\.|parameters =|name [=!]=|characters :=`)
	quotedWord, words := regexp.MustCompile(`"([a-z_]+)"`), map[string]bool{}
	for _, pattern := range []string{"storage/*.go", "storage/*/*.go", "planner/*.go", "planner/bind/grid.go", "coordinator/pgwire/copy*.go"} {
		for _, path := range must(filepath.Glob(filepath.Join(repository, pattern))) {
			for line := range strings.Lines(readText(path)) {
				if handles.MatchString(line) && !strings.HasSuffix(path, "_test.go") {
					for _, found := range quotedWord.FindAllStringSubmatch(line, -1) {
						words[found[1]] = true
					}
				}
			}
		}
	}
	return slices.Sorted(maps.Keys(words))
}

package suite

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/querndb/quern/bench/internal/duck"
)

var (
	//go:embed web_table.sql
	webTable string
	//go:embed web_queries.sql
	webQueries string
)

// Generate makes the suite that dir is named after, unless dir exists:
// tpch-SCALE, tpcds-SCALE, or web-MILLIONS or series-MILLIONS of rows. The folder
// appears only once its tables and queries are complete.
func Generate(ctx context.Context, dir string, opts duck.Options) error {
	if _, err := os.Stat(dir); err == nil {
		return nil
	}
	family, size, _ := strings.Cut(filepath.Base(dir), "-")
	generate := map[string]func(context.Context, *duck.DB, string, float64) error{
		"tpch":   tpc{generator: "dbgen", queries: "tpch_queries"}.generate,
		"tpcds":  tpc{generator: "dsdgen", queries: "tpcds_queries"}.generate,
		"web":    generateWeb,
		"series": generateSeries,
	}[family]
	scale, _ := strconv.ParseFloat(size, 64)
	if generate == nil || !(scale > 0) {
		return fmt.Errorf("unknown suite %q: want tpch-SCALE, tpcds-SCALE, web-MILLIONS or series-MILLIONS", filepath.Base(dir))
	}
	opts.OnDisk = scale > 1
	db, err := duck.Open(ctx, opts)
	if err != nil {
		return err
	}
	defer db.Close()
	partial := fmt.Sprintf("%s.partial-%d", dir, os.Getpid())
	defer func() { _ = os.RemoveAll(partial) }()
	if err := generate(ctx, db, partial, scale); err != nil {
		return fmt.Errorf("generate %s: %w", dir, err)
	}
	return os.Rename(partial, dir)
}

// tpc names the two DuckDB functions that give a TPC benchmark.
type tpc struct{ generator, queries string }

func (t tpc) generate(ctx context.Context, db *duck.DB, dir string, scale float64) error {
	if err := db.Exec(ctx, fmt.Sprintf("CALL %s(sf = %g)", t.generator, scale)); err != nil {
		return err
	}
	tables, err := db.Query(ctx, "SHOW TABLES")
	if err != nil {
		return err
	}
	for _, table := range tables.Rows {
		if err := db.WriteParquet(ctx, "FROM "+table[0], filepath.Join(dir, "tables", table[0]+".parquet")); err != nil {
			return err
		}
	}
	result, err := db.Query(ctx, "SELECT query FROM "+t.queries+"() ORDER BY query_nr")
	if err != nil {
		return err
	}
	var queries []string
	for _, row := range result.Rows {
		queries = append(queries, row[0])
	}
	return writeQueries(dir, queries)
}

func generateWeb(ctx context.Context, db *duck.DB, dir string, millions float64) error {
	if err := db.Exec(ctx, fmt.Sprintf("CREATE MACRO row_count() AS %.0f::bigint", millions*1e6), webTable); err != nil {
		return err
	}
	if err := db.WriteParquet(ctx, "FROM events", filepath.Join(dir, "tables", "events.parquet")); err != nil {
		return err
	}
	return writeQueries(dir, strings.Split(webQueries, "\n\n"))
}

func writeQueries(dir string, queries []string) error {
	for i, text := range queries {
		path := filepath.Join(dir, "queries", queryName(i+1)+".sql")
		if err := writeFile(path, []byte(strings.TrimSpace(text)+"\n")); err != nil {
			return err
		}
	}
	return nil
}

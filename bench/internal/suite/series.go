package suite

import (
	"context"
	_ "embed"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/querndb/quern/bench/internal/duck"
)

var (
	//go:embed series_tables.sql
	seriesTables string
	//go:embed series_queries.sql
	seriesQueries string
)

func generateSeries(ctx context.Context, db *duck.DB, dir string, millions float64) error {
	if err := WriteSeries(ctx, db, filepath.Join(dir, "tables"), int64(millions*1e6), 1); err != nil {
		return err
	}
	return writeQueries(dir, strings.Split(seriesQueries, "\n\n"))
}

// WriteSeries writes the tables readings and events to dir, and leaves them as views in db.
func WriteSeries(ctx context.Context, db *duck.DB, dir string, readings int64, seed uint64) error {
	err := db.Exec(ctx, fmt.Sprintf("CREATE MACRO row_count() AS %d::bigint", readings), fmt.Sprint("CREATE MACRO seed() AS ", seed), seriesTables)
	for _, table := range []string{"readings", "events"} {
		if err == nil {
			err = db.WriteParquet(ctx, "FROM "+table, filepath.Join(dir, table+".parquet"))
		}
	}
	return err
}

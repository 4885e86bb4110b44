// Package duck runs DuckDB, set to PostgreSQL's rules, as the generator of
// data, the oracle of answers and the peer in timings.
package duck

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	_ "github.com/duckdb/duckdb-go/v2" // the database/sql driver
)

// Options configure a DB. The zero value takes DuckDB's defaults.
type Options struct {
	Threads int
	Memory  string // such as "2GiB"
	OnDisk  bool   // keep tables in a temporary database file, not in memory
}

// A DB is one session of a temporary database. It is not for concurrent use.
type DB struct {
	pool    *sql.DB
	conn    *sql.Conn
	scratch string
}

// Open starts an empty database.
func Open(ctx context.Context, opts Options) (*DB, error) {
	scratch, err := os.MkdirTemp("", "qbench-duckdb-")
	if err != nil {
		return nil, err
	}
	db := &DB{scratch: scratch}
	if err := db.connect(ctx, opts); err != nil {
		db.Close()
		return nil, fmt.Errorf("open DuckDB: %w", err)
	}
	return db, nil
}

func (db *DB) connect(ctx context.Context, opts Options) (err error) {
	path := ""
	if opts.OnDisk {
		path = filepath.Join(db.scratch, "tables.duckdb")
	}
	if db.pool, err = sql.Open("duckdb", path); err != nil {
		return err
	}
	if db.conn, err = db.pool.Conn(ctx); err != nil {
		return err
	}
	settings := []string{
		"SET autoinstall_known_extensions = false",
		"SET integer_division = true",
		"SET default_null_order = 'nulls_last_on_asc_first_on_desc'",
		"SET TimeZone = 'UTC'",
		"SET temp_directory = " + Quote(filepath.Join(db.scratch, "spill")),
	}
	if opts.Threads > 0 {
		settings = append(settings, fmt.Sprint("SET threads = ", opts.Threads))
	}
	if opts.Memory != "" {
		settings = append(settings, "SET memory_limit = "+Quote(opts.Memory))
	}
	return db.Exec(ctx, settings...)
}

// Close discards the database.
func (db *DB) Close() {
	if db.conn != nil {
		_ = db.conn.Close()
	}
	if db.pool != nil {
		_ = db.pool.Close()
	}
	_ = os.RemoveAll(db.scratch)
}

// Exec runs statements in order, up to the first error.
func (db *DB) Exec(ctx context.Context, statements ...string) error {
	for _, s := range statements {
		if _, err := db.conn.ExecContext(ctx, s); err != nil {
			return err
		}
	}
	return nil
}

// Mount makes a view of each Parquet file, and each folder of them, in dir.
func (db *DB) Mount(ctx context.Context, dir string) error { return db.define(ctx, "VIEW", dir) }

// Load is like Mount, but copies the rows into DuckDB's own storage.
func (db *DB) Load(ctx context.Context, dir string) error {
	return errors.Join(db.define(ctx, "TABLE", dir), db.Exec(ctx, "CHECKPOINT"))
}

func (db *DB) define(ctx context.Context, kind, dir string) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name, isParquet := strings.CutSuffix(entry.Name(), ".parquet")
		path := filepath.Join(dir, entry.Name())
		if entry.IsDir() {
			path = filepath.Join(path, "*.parquet")
		} else if !isParquet {
			continue
		}
		if err := db.Exec(ctx, fmt.Sprintf("CREATE %s %q AS FROM read_parquet(%s)", kind, name, Quote(path))); err != nil {
			return err
		}
	}
	return nil
}

// WriteParquet writes the result of query to path with DuckDB's defaults.
func (db *DB) WriteParquet(ctx context.Context, query, path string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return db.Exec(ctx, fmt.Sprintf("COPY (%s) TO %s (FORMAT parquet)", query, Quote(path)))
}

// Quote returns s as a SQL string literal.
func Quote(s string) string { return "'" + strings.ReplaceAll(s, "'", "''") + "'" }

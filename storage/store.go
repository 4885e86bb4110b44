// Package storage presents files as tables. It finds a table's files, merges their
// columns, cuts them into splits, and adapts each file to the table as it is read.
// The formats are in the packages below it. It is not a supported API.
package storage

import (
	"context"
	"io"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// Config sets up a Store.
type Config struct {
	// Files is nil for files.New(), the process's own access.
	Files files.System
	// CacheBytes bounds the column data kept between queries; 0 keeps none.
	CacheBytes int64
}

// A Store reads and writes tables of files. It is safe for concurrent use.
type Store struct {
	files files.System
}

// New returns a Store, which must be closed.
func New(config Config) *Store {
	if config.Files == nil {
		config.Files = files.New()
	}
	return &Store{files: config.Files}
}

// Files returns the file system that the Store uses.
func (s *Store) Files() files.System { return s.files }

// Close frees the caches.
func (s *Store) Close() {}

// A Spec says which files make a table.
type Spec struct {
	// Name is for plans and messages; "" takes it from Paths.
	Name string
	// Format is "" to go by the files' extensions.
	Format plan.Format
	// Paths are files, folders or globs; local ones may be relative.
	Paths []string
	// Options are the named arguments of read_csv and its like, under lower-case
	// names, as PostgreSQL would print them: a list is {a,b}. Unknown ones are refused.
	Options map[string]string
}

// Table describes the files of spec as they are now. Call it for every query.
func (s *Store) Table(context.Context, Spec) (*plan.Table, error) {
	return nil, sqlerr.Unsupported("reading files")
}

// Discover returns a Spec for each data file or folder in dir, without opening any.
func (s *Store) Discover(context.Context, string) ([]Spec, error) {
	return nil, sqlerr.Unsupported("reading files")
}

// Splits cuts a scan's files into splits, leaving out those its filters rule out.
func (s *Store) Splits(context.Context, *plan.Scan, expr.Env) ([]plan.Split, error) {
	return nil, sqlerr.Unsupported("reading files")
}

// NewReader returns a reader of the splits of request.Scan.
func (s *Store) NewReader(format.Request) (format.Reader, error) {
	return nil, sqlerr.Unsupported("reading files")
}

// NewWriter returns a writer of one file to w. The options are those of plan.Write.
func (s *Store) NewWriter(plan.Format, io.Writer, []types.Field, map[string]string, expr.Env) (format.Writer, error) {
	return nil, sqlerr.Unsupported("writing files")
}

// Package storage presents files as tables. It finds a table's files, merges their
// columns, cuts them into splits, and adapts each file to the table as it is read.
// The formats are in the packages below it. It is not a supported API.
package storage

import (
	"context"
	"io"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/csv"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/mount"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/json"
	"github.com/querndb/quern/storage/parquet"
	"github.com/querndb/quern/storage/pgcopy"
)

// Config sets up a Store.
type Config struct {
	// Files is nil for mount.Default(), the process's own access.
	Files files.System
	// CacheBytes bounds the column data kept between queries; 0 keeps none.
	CacheBytes int64
}

// A Store reads and writes tables of files. It is safe for concurrent use.
type Store struct {
	files   files.System
	mounted *mount.Table // nil unless files is the Store's own
	parquet *parquet.Format
	csv     *csv.Format
	codecs  map[plan.Format]codec
	loaders map[plan.Format]loader
}

// A scanner reads a format. The scans that it is given read only what the file has, and
// have filters only if the format is Parquet.
type scanner interface {
	Splits(ctx context.Context, file *plan.File, scan *plan.Scan) ([]plan.Split, error)
	NewReader(request format.Request) (format.Reader, error)
}

// A codec is a format that says what its columns are, and can be written.
type codec interface {
	scanner
	// Describe fills in a table that has only its Files, and refuses unknown options.
	Describe(ctx context.Context, table *plan.Table, options *format.Options) error
	NewWriter(w io.Writer, fields []types.Field, options *format.Options, env expr.Env) (format.Writer, error)
	ClearCache()
}

// New returns a Store, which must be closed.
func New(config Config) *Store {
	var mounted *mount.Table
	if config.Files == nil {
		mounted = mount.Default()
		config.Files = mounted
	}
	s := &Store{files: config.Files, mounted: mounted, parquet: parquet.New(config.Files, config.CacheBytes)}
	columns, records, lines := parquetCodec{s.parquet}, json.New(config.Files), pgcopy.New(config.Files)
	s.csv = csv.New(config.Files)
	s.codecs = map[plan.Format]codec{plan.Parquet: columns, plan.JSON: records, plan.CSV: s.csv}
	s.loaders = map[plan.Format]loader{plan.Parquet: columns, plan.JSON: records, plan.CSV: s.csv, plan.CopyText: lines, plan.CopyCSV: lines}
	return s
}

// Files returns the file system that the Store uses.
func (s *Store) Files() files.System { return s.files }

// Parquet returns the reader of Parquet files, whose cache native tables share.
func (s *Store) Parquet() *parquet.Format { return s.parquet }

// ClearCache forgets all that is kept of files between queries.
func (s *Store) ClearCache() {
	for _, codec := range s.codecs {
		codec.ClearCache()
	}
}

// Close frees the caches.
func (s *Store) Close() {
	if s.parquet.Close(); s.mounted != nil {
		s.mounted.Close()
	}
}

func (s *Store) codec(name plan.Format) (codec, error) {
	if c := s.codecs[name]; c != nil {
		return c, nil
	}
	return nil, sqlerr.Unsupported("the file format %q", name).WithHint("The formats are parquet, csv and json.")
}

func (s *Store) scanner(name plan.Format) (scanner, error) {
	if l := s.loaders[name]; l != nil {
		return l, nil
	}
	return s.codec(name)
}

// Splits cuts a scan's files into splits, leaving out those its filters rule out.
func (s *Store) Splits(ctx context.Context, scan *plan.Scan, env expr.Env) ([]plan.Split, error) {
	codec, err := s.scanner(scan.Table.Format)
	if err != nil {
		return nil, err
	}
	kept, err := pruneByPath(scan, env)
	if err != nil {
		return nil, err
	}
	// Files that share a layout share one narrowed scan.
	narrowed := make(map[string]*plan.Scan)
	for _, file := range kept {
		if layout := file.Options[layoutOption]; narrowed[layout] == nil {
			fit, err := s.fit(ctx, scan, file)
			if err != nil {
				return nil, err
			}
			narrowed[layout] = fit.scan
		}
	}
	if len(kept) == 0 {
		return nil, nil
	}
	splits := make([][]plan.Split, len(kept))
	err = files.Each(ctx, kept[0].Path, len(kept), func(i int) (err error) {
		splits[i], err = codec.Splits(ctx, kept[i], narrowed[kept[i].Options[layoutOption]])
		return err
	})
	return slices.Concat(splits...), err
}

// NewReader returns a reader of the splits of request.Scan.
func (s *Store) NewReader(request format.Request) (format.Reader, error) {
	codec, err := s.scanner(request.Scan.Table.Format)
	if err != nil {
		return nil, err
	}
	checker, err := newRowChecker(request.Scan)
	if err != nil {
		return nil, err
	}
	return &reader{store: s, codec: codec, request: request, checker: checker, counters: make(map[string]int64)}, nil
}

// NewWriter returns a writer of one file to w. The options are those of plan.Write.
func (s *Store) NewWriter(name plan.Format, w io.Writer, fields []types.Field, options map[string]string, env expr.Env) (format.Writer, error) {
	codec, err := s.codec(name)
	if err != nil {
		return nil, err
	}
	given := format.NewOptions(options)
	given.Bool(false, overwriteOption)
	return codec.NewWriter(w, fields, given, env)
}

// Package parquet reads and writes Parquet files. It is not a supported API.
//
// A reader works through a row group in spans of rows. It runs the scan's filters
// on a span one column at a time, and decodes the other columns only for the rows
// that are left. Columns are lazy, so a page that nobody asks for is never
// decompressed, and a chunk that nobody asks for is never read.
//
//	reader ── filterChain ── source ─┬─ cachedColumn
//	                                 ├─ flatColumn ───┬─ valueReader ── pager ── file
//	                                 └─ nestedColumn ─┘
package parquet

import (
	"context"

	"golang.org/x/sync/singleflight"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
)

// Row groups share a split until it has this many rows, so that a file of tiny
// groups does not drown the scheduler.
const minSplitRows = 32 << 10

// A Format reads the Parquet files of one file system, through one cache. It is
// safe for concurrent use.
type Format struct {
	files files.System
	cache *cache
	// loading lets the splits of a remote file share one request for its footer.
	loading singleflight.Group
}

// New returns a Format that keeps up to cacheBytes of decoded columns. Footers
// are kept in any case. It must be closed.
func New(system files.System, cacheBytes int64) *Format {
	return &Format{files: system, cache: newCache(cacheBytes)}
}

// Close frees the cache. No reader may be in use.
func (f *Format) Close() { f.cache.close() }

// ClearCache forgets every footer and chunk. Readers may be in use.
func (f *Format) ClearCache() { f.cache.clear() }

// Forget drops from the cache a version of a file that will not be read again.
func (f *Format) Forget(path, version string) {
	if footer := f.cache.footer(path, version); footer != nil {
		f.cache.forget(footer)
	}
}

// Splits divides a file among drivers, leaving out the row groups whose
// statistics show that no row passes the scan's filters.
func (f *Format) Splits(ctx context.Context, file *plan.File, scan *plan.Scan) ([]plan.Split, error) {
	footer, err := f.footer(ctx, file)
	if err != nil {
		return nil, err
	}
	fields, err := footer.resolve(scan)
	if err != nil {
		return nil, err
	}
	var splits []plan.Split
	var rows int64 // in the last split
	for i := range footer.groups {
		group := &footer.groups[i]
		if group.Rows == 0 || !mayHold(scan.Filters, groupBounds(scan.Read, fields, group)) {
			continue
		}
		if len(splits) == 0 || rows >= minSplitRows || splits[len(splits)-1].End != int64(i) {
			splits, rows = append(splits, plan.Split{File: file, Begin: int64(i), Bytes: 1}), 0
		}
		last := &splits[len(splits)-1]
		last.End, rows = int64(i+1), rows+group.Rows
		for _, field := range fields {
			for _, column := range field.leaves {
				last.Bytes += min(max(group.Chunks[column.index].Compressed, 0), footer.size)
			}
		}
	}
	return splits, nil
}

// RowsBefore returns the number of rows in a split's file before it.
func (f *Format) RowsBefore(ctx context.Context, split plan.Split) (rows int64, err error) {
	footer, err := f.footer(ctx, split.File)
	for i := 0; err == nil && i < min(int(split.Begin), len(footer.groups)); i++ {
		rows += footer.groups[i].Rows
	}
	return rows, err
}

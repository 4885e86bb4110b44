package storage

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/readahead"
)

// A Scan makes the readers of the drivers that share some splits. Their calls never
// wait for a remote file: they return a *wait.Blocked.
type Scan struct {
	store   *Store
	request format.Request
	window  *readahead.Window // nil if every file is local
}

// NewScan returns a Scan of splits, which its readers are to open in about that order.
// Remote ones are fetched ahead, from now on, by calls that run makes off the drivers'
// threads. It must be closed after its readers.
func (s *Store) NewScan(ctx context.Context, request format.Request, splits []plan.Split, run func(func())) *Scan {
	scan := &Scan{store: s, request: request}
	if slices.ContainsFunc(splits, func(split plan.Split) bool { return split.File != nil && files.IsRemote(split.File.Path) }) {
		scan.window = readahead.NewWindow(ctx, readahead.Config{
			Files: s.files, Splits: splits, Needs: scan.needs, Run: run, Memory: request.Memory,
		})
	}
	return scan
}

// NewReader returns the reader of one driver.
func (s *Scan) NewReader() (format.Reader, error) {
	reader, err := s.store.NewReader(s.request)
	if err != nil || s.window == nil {
		return reader, err
	}
	return s.window.NewReader(reader), nil
}

// Close drops what was fetched and not read.
func (s *Scan) Close() {
	if s.window != nil {
		s.window.Close()
	}
}

func (s *Scan) needs(ctx context.Context, split plan.Split) (format.Needs, error) {
	if s.request.Scan.Table.Format != plan.Parquet {
		return format.Needs{Sure: []format.Extent{{Begin: split.Begin, End: split.End}}}, nil
	}
	fit, err := s.store.fit(ctx, s.request.Scan, split.File)
	if err != nil {
		return format.Needs{}, err
	}
	return s.store.parquet.Needs(ctx, fit.narrow(s.request), split)
}

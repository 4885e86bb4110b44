package storage

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/internal/scantest"
)

// readWhole writes a file, and reads it as a table.
func readWhole(t *testing.T, s *Store, path, text string) (scantest.Result, error) {
	t.Helper()
	writeText(t, path, text)
	table, err := s.Table(t.Context(), Spec{Paths: []string{path}})
	if err != nil {
		return scantest.Result{}, err
	}
	scan := scantest.All(table)
	splits, err := s.Splits(t.Context(), scan, expr.Env{})
	if err != nil {
		return scantest.Result{}, err
	}
	reader, err := s.NewReader(format.Request{Scan: scan})
	if err != nil {
		return scantest.Result{}, err
	}
	return scantest.Drain(t.Context(), reader, scan, splits)
}

// A hangingUp store serves the start of a file, and fails the other reads.
type hangingUp struct {
	files.Local
	failure error
}

func (s hangingUp) Reopen(_ context.Context, info files.Info) (files.File, error) {
	text, err := os.ReadFile(info.Path)
	return files.ByRanges(info, func(p []byte, offset int64) error {
		if copy(p, text[offset:]); offset > 0 {
			return s.failure
		}
		return nil
	}), err
}

// HDFS's client reports a connection that ends in the middle of a read as io.EOF.
func TestAStoreThatHangsUpDoesNotEndAFile(t *testing.T) {
	for _, name := range []string{"t.csv", "t.jsonl"} {
		for _, failure := range []error{io.EOF, files.Failure("read", name, io.EOF)} {
			s := New(Config{Files: hangingUp{failure: failure}})
			defer s.Close()
			got, err := readWhole(t, s, filepath.Join(t.TempDir(), name), strings.Repeat("1234567\n", 70_000))
			if sqlerr.CodeOf(err) != sqlerr.IOError {
				t.Errorf("%s, cut off by %q, gave %d rows and %v", name, failure, len(got.Rows), err)
			}
		}
	}
}

// An unversioned store is like an S3 proxy that drops ETags.
type unversioned struct{ files.Local }

func (s unversioned) Stat(ctx context.Context, path string) (files.Info, error) {
	info, err := s.Local.Stat(ctx, path)
	info.Version = ""
	return info, err
}

func TestNothingIsRememberedOfAFileWithNoVersion(t *testing.T) {
	s, path := New(Config{Files: unversioned{}}), filepath.Join(t.TempDir(), "t.csv")
	defer s.Close()
	for _, c := range [][2]string{{"amount\n12\n", "amount bigint\n12"}, {"n\n12345678\n", "n bigint\n12345678"}} {
		if got, err := readWhole(t, s, path, c[0]); err != nil || got.String() != c[1] {
			t.Errorf("%q gave %q, %v", c[0], got, err)
		}
	}
}

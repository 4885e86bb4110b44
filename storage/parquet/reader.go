package parquet

import (
	"io"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
)

type decodedChunk struct{}

// NewReader returns a reader for one driver.
func (f *Format) NewReader(format.Request) (format.Reader, error) {
	return nil, sqlerr.Unsupported("reading Parquet pages")
}

// NewWriter returns a writer of one file.
func NewWriter(io.Writer, []types.Field, map[string]string) (format.Writer, error) {
	return nil, sqlerr.Unsupported("writing Parquet")
}

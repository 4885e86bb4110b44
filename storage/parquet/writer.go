package parquet

import (
	"io"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
)

// NewWriter returns a writer of one file.
func NewWriter(io.Writer, []types.Field, map[string]string) (format.Writer, error) {
	return nil, sqlerr.Unsupported("writing Parquet")
}

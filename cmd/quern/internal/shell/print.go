package shell

import (
	"time"

	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// Print prints rows that no statement returned, in the shell's format.
func (s *Shell) Print(columns []types.Field, rows *vector.Batch) error {
	out := &output{shell: s, hideProgress: func() {}}
	err := out.Begin(columns, time.UTC)
	if err != nil {
		return err
	}
	part := vector.NewBatch(rows.Types())
	for from := 0; from < rows.Rows && err == nil; from += vector.MaxRows {
		part.Slice(rows, from, min(vector.MaxRows, rows.Rows-from))
		err = out.Write(part)
	}
	return out.end(err)
}

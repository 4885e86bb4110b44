// Package format is the contract between a scan and the readers and writers of
// file formats. It is not a supported API.
package format

import (
	"context"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
)

// A Request says what one driver wants of a table.
type Request struct {
	Scan *plan.Scan
	Env  expr.Env
	// Dynamic filters are optional: a reader drops one that rejects too little.
	Dynamic []DynamicFilter
	// BatchRows, if not 0, asks for batches of fewer rows than vector.MaxRows.
	BatchRows int
	// Memory is charged for the reader's buffers.
	Memory *memory.Account
}

// MaxRows returns the most rows that a batch may have.
func (r Request) MaxRows() int {
	if r.BatchRows <= 0 {
		return vector.MaxRows
	}
	return min(r.BatchRows, vector.MaxRows)
}

// A DynamicFilter tests one column against values that the running query found.
type DynamicFilter struct {
	// Column indexes Scan.Read.
	Column int
	// Current returns the filter as it stands, or nil while there is none. It is
	// cheap. A later filter is a different value, and keeps no more than an earlier.
	Current func() KeyFilter
	// Prefers is 1 for a top-n that keeps the greatest values, and -1 for the least. The
	// sooner it sees those, the more its filter drops. It is 0 for a join.
	Prefers int
}

// A KeyFilter is an immutable test that may keep too much, never too little.
type KeyFilter interface {
	// MayMatch reports whether a value in [low, high] could pass. Neither is NULL.
	MayMatch(low, high types.Value) bool
	// KeepsNulls reports whether NULL passes.
	KeepsNulls() bool
	// Select writes to rows, which has room for all of v, the numbers of the rows
	// that pass, in order, and returns that prefix. v has any encoding and length.
	Select(v *vector.Vector, rows []uint32) []uint32
}

// MayPass reports false only if keys passes no row within the bounds.
func MayPass(keys KeyFilter, b expr.Bounds) bool {
	if b.HasNulls && keys.KeepsNulls() {
		return true
	}
	return !b.AllNull && (b.Min.IsNull() || b.Max.IsNull() || keys.MayMatch(b.Min, b.Max))
}

// A Reader turns splits into batches, for one driver.
type Reader interface {
	// Open starts on a split, leaving any earlier one.
	Open(ctx context.Context, split plan.Split) error
	// Next returns the scan's output columns for some rows that pass its filters,
	// or nil at the end of the split. A batch has at least one row, and is lent until
	// the next call. Next may return wait.ErrYield or a *wait.Blocked.
	Next() (*vector.Batch, error)
	// Close frees everything, and adds what the reader counted to counters.
	Close(counters map[string]int64)
}

// An Extent is the bytes of a file from Begin, and before End.
type Extent struct{ Begin, End int64 }

// Needs are the extents that a reader is expected to want for a split. It goes through
// each from start to end, and through several side by side.
type Needs struct {
	Sure []Extent
	// Maybe are wanted only if some row passes the filters.
	Maybe []Extent
}

// A Writer encodes batches into one file, for one driver at a time.
type Writer interface {
	Write(b *vector.Batch) error
	// Buffered returns the bytes held in memory.
	Buffered() int64
	// Close writes what remains. It does not close the underlying file.
	Close() error
}

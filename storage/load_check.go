package storage

import (
	"fmt"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
)

// A rowChecker enforces the rules of a Parquet file that COPY FROM reads, and tells in
// which row a fault is. The readers of text do both for themselves.
type rowChecker struct {
	scan  *plan.Scan
	rules []format.Rule
	file  *plan.File
	// row counts the file's rows before the batch in hand.
	row int64
}

// newRowChecker returns nil for a scan that needs none.
func newRowChecker(scan *plan.Scan) (*rowChecker, error) {
	if scan.Table.Format != plan.Parquet {
		return nil, nil
	}
	rules, err := format.RulesOf(scan.Table)
	if rules == nil {
		return nil, err
	}
	return &rowChecker{scan: scan, rules: rules}, nil
}

// check is given a batch as the file has it, and the adapter that it may need.
func (c *rowChecker) check(batch *vector.Batch, a *adapter) (out *vector.Batch, err error) {
	defer func() { c.row += int64(batch.Rows) }()
	if out = batch; a != nil {
		if out, err = a.adapt(batch); err != nil {
			return nil, c.placeCast(batch, a, err)
		}
	}
	for i, column := range out.Columns {
		if row, err := c.rules[c.scan.Fields[i]].Check(column); err != nil {
			return nil, c.place(row, i, err)
		}
	}
	return out, nil
}

// placeCast casts each row alone, to find the one that caused err.
func (c *rowChecker) placeCast(batch *vector.Batch, a *adapter, err error) error {
	one := vector.NewBatch(batch.Types())
	defer one.Release()
	for row := 0; row < batch.Rows && len(c.scan.Filters) == 0; row++ {
		one.Slice(batch, row, 1)
		for i := range a.source {
			if _, err := a.column(i, one); err != nil {
				return c.place(row, i, err)
			}
		}
	}
	return err
}

func (c *rowChecker) place(row, column int, cause error) error {
	if len(c.scan.Filters) > 0 { // rows have gone uncounted
		return fmt.Errorf("file %q, column %q: %w", c.file.Path, c.scan.Read[column].Name, cause)
	}
	return fmt.Errorf("file %q, row %d, column %q: %w", c.file.Path, c.row+int64(row)+1, c.scan.Read[column].Name, cause)
}

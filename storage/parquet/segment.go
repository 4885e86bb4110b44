package parquet

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/parquet/meta"
)

const (
	// A row group is sparse if no more than one row in this many may be wanted.
	sparseShare = 4
	// Wanted rows that are further apart than this are read apart.
	maxGapRows = 256
)

// A Segment is a file from NewSegmentWriter, and what a scan wants of it.
type Segment struct {
	File *plan.File
	Rows int64
	// Missing has, for each column that the scan reads, its value if the file lacks it.
	Missing []types.Value
	// Numbered is the column, or -1, that counts on from its missing value, row by row.
	Numbered int
	// Omit, if set, has a bit for each row, set for those to leave out. Only, if set, has
	// the only rows wanted, in order.
	Omit []uint64
	Only []int64
}

// On returns a Format that reads another file system through f's cache, which only f closes.
// The two must have no path and version in common.
func (f *Format) On(system files.System) *Format {
	return &Format{files: system, cache: f.cache}
}

// Groups returns the first row of each of a segment's row groups. The caller must not
// change them.
func (f *Format) Groups(ctx context.Context, s *Segment) ([]int64, error) {
	footer, err := f.footer(ctx, s.File)
	if err != nil {
		return nil, err
	}
	if footer.rows != s.Rows {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "segment %q has %d rows, and should have %d", s.File.Path, footer.rows, s.Rows)
	}
	return footer.starts, nil
}

// A SegmentReader reads row groups of segments, for one driver.
type SegmentReader struct{ reader *reader }

// NewSegmentReader returns a reader that finds the scan's fields in each segment by name.
func (f *Format) NewSegmentReader(request format.Request) (SegmentReader, error) {
	r, err := f.newReader(request)
	return SegmentReader{r}, err
}

// Open starts on one of a segment's Groups.
func (r SegmentReader) Open(ctx context.Context, s *Segment, group int) error {
	if r.reader.segment != s {
		r.reader.segment, r.reader.group.footer = s, nil
	}
	return r.reader.Open(ctx, plan.Split{File: s.File, Begin: int64(group), End: int64(group + 1)})
}

// Next is that of a format.Reader.
func (r SegmentReader) Next() (*vector.Batch, error) { return r.reader.Next() }

// Close is that of a format.Reader.
func (r SegmentReader) Close(counters map[string]int64) { r.reader.Close(counters) }

// resolve returns the field behind each column that a scan reads.
func (s *Segment) resolve(f *footer, scan *plan.Scan) ([]*field, error) {
	fields := make([]*field, len(scan.Read))
	for i, column := range scan.Read {
		name := scan.Table.Fields[scan.Fields[i]].Name
		if stored := f.byName[name]; stored == nil {
			fields[i] = &field{name: name, typ: column.Type, supplied: &supplied{s.Missing[i], i == s.Numbered}}
		} else if fields[i] = stored.as(column.Type); fields[i] == nil {
			return nil, sqlerr.New(sqlerr.DataCorrupted, "column %q of segment %q is not of type %s", name, f.path, column.Type)
		}
	}
	return fields, nil
}

// as returns a segment's field in the type from which it was written, or nil if it was not.
func (f *field) as(t types.Type) *field {
	if f.isNested() || f.unreadable != nil {
		return nil
	}
	l := *f.leaves[0]
	switch {
	case t.Kind == types.KindInterval && l.Physical == meta.FixedLenByteArray && l.width == t.Layout().Width():
		l.convert, l.trust = nil, trustNone
	case t.Layout() == types.LayoutString && l.Physical == meta.ByteArray:
		l.checked = true
	case !l.typ.Equal(t):
		return nil
	}
	l.typ = t
	return &field{name: f.name, typ: t, leaves: []*leaf{&l}, defined: f.defined}
}

// only returns the part of s.Only among n rows from first on.
func (s *Segment) only(first, n int64) []int64 {
	from, _ := slices.BinarySearch(s.Only, first)
	to, _ := slices.BinarySearch(s.Only, first+n)
	return s.Only[from:to]
}

// ranges returns ranges, counted from first, that cover the wanted ones of n rows. s may be nil.
func (s *Segment) ranges(first, n int64) (ranges []rowRange) {
	if s == nil || s.Only == nil {
		return []rowRange{{0, n}}[:min(n, 1)]
	}
	for _, row := range s.only(first, n) {
		if row -= first; len(ranges) > 0 && row-ranges[len(ranges)-1].end < maxGapRows {
			ranges[len(ranges)-1].end = row + 1
		} else {
			ranges = append(ranges, rowRange{row, row + 1})
		}
	}
	return ranges
}

// wanted returns the offsets of the wanted ones of n rows, perhaps in *store. s may be nil.
func (s *Segment) wanted(store *[]uint32, first int64, n int) []uint32 {
	switch {
	case s != nil && s.Only != nil:
		rows := scratch(store, n)[:0]
		for _, row := range s.only(first, int64(n)) {
			rows = append(rows, uint32(row-first))
		}
		return rows
	case s == nil || s.Omit == nil || !slices.ContainsFunc(s.Omit[first>>6:(first+int64(n)+63)>>6], func(word uint64) bool { return word != 0 }):
		return allRows(n)
	}
	rows, kept := scratch(store, n), 0
	for i := range n {
		row := first + int64(i)
		rows[kept] = uint32(i)
		kept += int(^s.Omit[row>>6] >> (row & 63) & 1)
	}
	return rows[:kept]
}

// A supplied field has one value or, if it counts, that plus the row's number.
type supplied struct {
	value  types.Value
	counts bool
}

func (s *supplied) bounds() expr.Bounds {
	if s.counts {
		return expr.Bounds{Min: s.value, Max: types.Null}
	}
	return expr.Bounds{Min: s.value, Max: s.value, HasNulls: s.value.IsNull(), AllNull: s.value.IsNull()}
}

// A suppliedColumn is the source of a supplied field.
type suppliedColumn struct {
	*supplied
	group *rowGroup
	out   *vector.Vector
}

func (c *suppliedColumn) dictionaryAt(int64) (*dictionary, int64, error) {
	return nil, c.group.Rows, nil
}

func (c *suppliedColumn) read(first int64, n int, rows []uint32) (*vector.Vector, error) {
	if rows == nil {
		rows = allRows(n)
	}
	if !c.counts {
		c.out.SetConstant(c.value, len(rows))
		return c.out, nil
	}
	c.out.Reset(len(rows))
	numbers, base := vector.Values[int64](c.out), c.value.Int()+c.group.first+first
	for i, row := range rows {
		numbers[i] = base + int64(row)
	}
	return c.out, nil
}

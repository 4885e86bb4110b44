package parquet

import (
	"context"
	"errors"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

const (
	// A span grows to this many batches' worth of rows, as filters keep less.
	maxSpanBatches = 16
	maxSpanRows    = maxSpanBatches * vector.MaxRows
	// Next yields after this many spans or row groups in which nothing passed.
	fruitlessSteps = 8
)

var identity = func() (rows [maxSpanRows]uint32) {
	for i := range rows {
		rows[i] = uint32(i)
	}
	return rows
}()

// allRows returns the selection 0, 1, … n-1, which must not be changed.
func allRows(n int) []uint32 { return identity[:n:n] }

// A span is the rows of a group that are filtered together.
type span struct {
	first int64
	n     int
	rows  []uint32 // the offsets of those that have passed so far
}

// A reader is the format.Reader of one driver.
type reader struct {
	format    *Format
	scan      *plan.Scan
	batchRows int
	session   session
	columns   []column
	fields    []*field
	filters   *filterChain
	// segment is nil for a file of the user's.
	segment *Segment
	// segmentRows are those of segments that no statistics or dictionary ruled out.
	segmentRows int64

	group               rowGroup
	nextGroup, endGroup int
	ranges              []rowRange // what is left of the group

	span            span
	spanRows        int
	emitted         int // of span.rows
	rebased, wanted []uint32
	out             vector.Batch
}

// NewReader returns a reader for one driver. The scan's fields are found in each
// file by name, and must have exactly the scan's types.
func (f *Format) NewReader(request format.Request) (format.Reader, error) {
	r, err := f.newReader(request)
	if err != nil {
		return nil, err
	}
	return r, nil
}

func (f *Format) newReader(request format.Request) (*reader, error) {
	scan := request.Scan
	r := &reader{format: f, scan: scan, batchRows: request.MaxRows(), columns: make([]column, len(scan.Read))}
	r.spanRows = r.batchRows
	r.session.file.system, r.session.cache, r.session.reservation.Account = f.files, f.cache, request.Memory
	r.out.Columns = make([]*vector.Vector, len(scan.Read)-scan.FilterOnly)
	for i, c := range scan.Read {
		r.columns[i] = column{
			Column: c, session: &r.session, group: &r.group,
			cached: newCachedColumn(c.Type), picker: newPicker(c.Type),
		}
	}
	var err error
	if r.filters, err = newFilterChain(request, r.columns); err != nil {
		return nil, err
	}
	return r, nil
}

func (r *reader) Open(ctx context.Context, split plan.Split) error {
	r.endSplit()
	r.nextGroup, r.endGroup, r.ranges, r.span, r.emitted = 0, 0, nil, span{}, 0
	if f := r.group.footer; f == nil || f.path != split.File.Path || f.version != split.File.Version {
		if err := r.openFile(ctx, split.File); err != nil {
			return err
		}
	}
	if groups := int64(len(r.group.footer.groups)); split.Begin < 0 || split.Begin > split.End || split.End > groups {
		return sqlerr.New(sqlerr.InvalidParameterValue, "Parquet file %q has no row groups %d to %d", split.File.Path, split.Begin, split.End)
	}
	r.session.file.ctx = ctx
	r.nextGroup, r.endGroup = int(split.Begin), int(split.End)
	return nil
}

// endSplit closes the file, unless it is a segment, whose next row group is likely to follow.
func (r *reader) endSplit() {
	if r.segment == nil {
		r.session.file.close()
	}
}

func (r *reader) openFile(ctx context.Context, file *plan.File) error {
	r.session.file.close()
	footer, err := r.format.footer(ctx, file)
	if err != nil {
		return err
	}
	resolve := footer.resolve
	if r.segment != nil {
		resolve = func(scan *plan.Scan) ([]*field, error) { return r.segment.resolve(footer, scan) }
	}
	fields, err := resolve(r.scan)
	if err != nil {
		return err
	}
	for i, f := range fields {
		r.columns[i].setField(f)
	}
	r.fields, r.session.file.footer, r.group = fields, footer, rowGroup{footer: footer, isRemote: files.IsRemote(file.Path)}
	if cache := r.format.cache; cache.chunks != nil && footer.version != "" {
		var size float64
		for i := range footer.groups {
			for _, f := range fields {
				size += float64(decodedSize(f, &footer.groups[i]))
			}
		}
		r.group.cache, r.group.fill = cache, size <= 2*float64(cache.budget)
	}
	return nil
}

func (r *reader) Next() (*vector.Batch, error) {
	batch, err := r.next()
	if err != nil && !errors.Is(err, wait.ErrYield) {
		return nil, r.explain(err)
	}
	return batch, err
}

// explain blames a change to the file, if there was one, for what looks like damage.
// Reads of a remote file notice that themselves.
func (r *reader) explain(err error) error {
	file := &r.session.file
	if sqlerr.CodeOf(err) != sqlerr.DataCorrupted || files.IsRemote(file.footer.path) {
		return err
	}
	if info, statErr := file.system.Stat(file.ctx, file.footer.path); statErr == nil && info.Version != file.footer.version {
		return files.Changed(file.footer.path)
	}
	return err
}

func (r *reader) next() (*vector.Batch, error) {
	for steps := 0; r.emitted == len(r.span.rows); steps++ {
		var err error
		switch {
		case steps > fruitlessSteps:
			err = wait.ErrYield
		case len(r.ranges) > 0:
			err = r.nextSpan()
		case r.nextGroup < r.endGroup:
			err = r.startGroup()
		default:
			r.endSplit()
			return nil, nil
		}
		if err != nil {
			return nil, err
		}
	}
	return r.emit()
}

func (r *reader) startGroup() (err error) {
	r.group.index, r.group.RowGroup = r.nextGroup, &r.group.footer.groups[r.nextGroup]
	r.group.first = r.group.footer.starts[r.nextGroup]
	r.nextGroup++
	for i := range r.columns {
		r.columns[i].startGroup()
	}
	r.session.groups++
	r.ranges, err = r.filters.startGroup(&r.group, r.segment.ranges(r.group.first, r.group.Rows), groupBounds(r.scan.Read, r.fields, r.group.RowGroup))
	if len(r.ranges) == 0 {
		r.session.groupsPruned++
		return err
	}
	rows := rowsIn(r.ranges)
	r.session.rowsPruned += r.group.Rows - rows
	r.group.sparse = r.segment != nil && rows*sparseShare <= r.group.Rows
	return err
}

// nextSpan filters the next rows of the group.
func (r *reader) nextSpan() error {
	for i := range r.columns {
		r.columns[i].span = nil
	}
	left := &r.ranges[0]
	hopeless, err := r.filters.rejectedUntil(left.begin)
	if err != nil {
		return err
	}
	if hopeless > left.begin {
		r.moveTo(hopeless)
		return nil
	}
	n := int(min(left.end-left.begin, int64(r.spanRows)))
	r.span, r.emitted = span{first: left.begin, n: n, rows: r.segment.wanted(&r.wanted, r.group.first+left.begin, n)}, 0
	if r.moveTo(left.begin + int64(n)); r.segment != nil {
		r.segmentRows += int64(n)
	}
	if err := r.filters.apply(&r.span); err != nil {
		r.span.rows = nil
		return err
	}
	// Aim a little under one full batch, and grow gradually.
	batches := n * 7 / (8 * max(len(r.span.rows), 1))
	r.spanRows = min(min(max(batches, 1), maxSpanBatches)*r.batchRows, 4*r.spanRows)
	return nil
}

// moveTo drops the group's rows before the given one.
func (r *reader) moveTo(row int64) {
	for len(r.ranges) > 0 && r.ranges[0].end <= row {
		r.ranges = r.ranges[1:]
	}
	if len(r.ranges) > 0 {
		r.ranges[0].begin = max(r.ranges[0].begin, row)
	}
}

// emit returns the next of the span's rows that passed, in batches of even size.
func (r *reader) emit() (*vector.Batch, error) {
	rows := r.span.rows[r.emitted:]
	batches := (len(rows) + r.batchRows - 1) / r.batchRows
	rows = rows[:(len(rows)+batches-1)/batches]
	var origin uint32
	if r.emitted > 0 {
		origin = rows[0]
	}
	r.emitted += len(rows)

	n := int(rows[len(rows)-1]-origin) + 1
	var offsets []uint32
	if len(rows) < n {
		offsets = rebase(&r.rebased, rows, origin)
	}
	for i := range r.out.Columns {
		var err error
		if c := &r.columns[i]; c.span != nil {
			r.out.Columns[i] = c.picker.pick(c.span, rows)
		} else if r.out.Columns[i], err = c.read(r.span.first+int64(origin), n, offsets); err != nil {
			return nil, err
		}
	}
	r.out.Rows = len(rows)
	return &r.out, nil
}

func (r *reader) Close(counters map[string]int64) {
	s := &r.session
	s.file.close()
	for i := range r.columns {
		r.columns[i].release()
	}
	r.filters.release()
	memory.Free(r.rebased)
	memory.Free(r.wanted)
	s.reservation.Release()
	for name, count := range map[string]int64{
		"row_groups": s.groups, "row_groups_pruned": s.groupsPruned, "rows_pruned_by_page_index": s.rowsPruned,
		"bytes_read": s.bytesRead, "pages": s.pages, "pages_skipped": s.pagesSkipped, "cached_chunks": s.cacheHits,
		"segment_rows": r.segmentRows,
	} {
		if count != 0 && counters != nil {
			counters[name] += count
		}
	}
	*r = reader{filters: new(filterChain)}
}

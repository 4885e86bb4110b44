package native

import (
	"context"
	"math"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/parquet"
	"github.com/querndb/quern/storage/region"
)

// Pieces in memory share a morsel until it has this many rows.
const memoryMorselRows = 16 << 10

// A Scan shares out the rows of some regions among its Readers. A morsel is a row group of
// a segment, or some pieces in memory.
type Scan struct {
	ctx      context.Context
	node     Node
	segments *parquet.Format
	// request calls the table's fields as segments do.
	request format.Request
	native  *plan.Native
	splits  []plan.Split

	mu    sync.Mutex
	views []*region.View // of the first splits
	// runs are what is left of the last split that was begun.
	begun int
	runs  []region.Run
	// rest is what is left of a segment, whose row groups begin at starts.
	rest   morsel
	starts []int64
	// done is the rows handed out or passed over, of the total in the split.
	done, total    int64
	reported       int64
	segmentsPruned int64
}

// A morsel has either runs or a segment.
type morsel struct {
	region  plan.RegionID
	runs    []region.Run
	segment *parquet.Segment
	group   int
}

// NewScan returns a Scan of a native table, which keeps decoded columns in cache. It must be
// closed after its readers.
func NewScan(ctx context.Context, node Node, cache *parquet.Format, request format.Request, splits []plan.Split) *Scan {
	scan, table := *request.Scan, *request.Scan.Table
	table.Fields = slices.Clone(table.Fields)
	for _, field := range scan.Fields {
		table.Fields[field].Name = columnName(table.Native.Fields[field].ID)
	}
	scan.Table, request.Scan = &table, &scan
	return &Scan{ctx: ctx, node: node, segments: cache.On(node.Containers.Files()), request: request, native: table.Native, splits: splits}
}

// Morsels returns about how many readers could be kept busy, and at least one.
func (s *Scan) Morsels() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	var rows, morsels int64
	for i := range s.splits {
		view, err := s.view(i)
		if err != nil {
			return math.MaxInt // a reader will wait, or meet the error again
		}
		for _, run := range view.Runs {
			if run.Segment == nil {
				rows += run.Count
			} else if run.Count >= memoryMorselRows {
				morsels += (run.Count + parquet.GroupRows - 1) / parquet.GroupRows
			}
		}
	}
	return int(max(morsels+rows/memoryMorselRows, 1))
}

// view returns the runs of a split, after those of the ones before it.
func (s *Scan) view(split int) (*region.View, error) {
	if split == len(s.views) {
		if !slices.Contains(s.native.Regions, s.splits[split].Region) {
			return nil, sqlerr.New(sqlerr.Internal, "region %d holds no part of the table %q", s.splits[split].Region, s.request.Scan.Table.Name)
		}
		view, err := s.node.Regions.Read(s.native, s.splits[split])
		if err != nil {
			return nil, err
		}
		s.views = append(s.views, view)
	}
	return s.views[split], nil
}

// claim returns the next morsel, and the share of the splits' Bytes that has been handed
// out since the last. The morsel is empty at the end.
func (s *Scan) claim() (m morsel, work int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for err == nil && m.runs == nil && m.segment == nil {
		switch {
		case s.rest.group < len(s.starts):
			m = s.nextGroup()
		case len(s.runs) > 0 && s.runs[0].Segment == nil:
			m = s.nextPieces()
		case len(s.runs) > 0:
			err = s.beginSegment()
		case s.begun < len(s.splits):
			work += s.progress()
			err = s.beginSplit()
		default:
			return m, work + s.progress(), nil
		}
	}
	return m, work + s.progress(), err
}

func (s *Scan) progress() int64 {
	if s.begun == 0 {
		return 0
	}
	before := s.reported
	s.reported = int64(float64(s.splits[s.begun-1].Bytes) * float64(s.done+1) / float64(s.total+1))
	return s.reported - before
}

func (s *Scan) beginSplit() error {
	view, err := s.view(s.begun)
	if err != nil {
		return err
	}
	s.rest, s.starts = morsel{region: s.splits[s.begun].Region}, nil
	s.begun, s.runs, s.done, s.total, s.reported = s.begun+1, view.Runs, 0, 0, 0
	for i := range s.runs {
		s.total += s.runs[i].Count
	}
	return s.orderRuns()
}

func (s *Scan) nextPieces() morsel {
	var n int
	var rows int64
	for ; n < len(s.runs) && s.runs[n].Segment == nil && rows < memoryMorselRows; n++ {
		rows += s.runs[n].Count
	}
	m := morsel{region: s.rest.region, runs: s.runs[:n]}
	s.runs, s.done = s.runs[n:], s.done+rows
	return m
}

// nextGroup returns an empty morsel for a group in which no row is wanted.
func (s *Scan) nextGroup() morsel {
	m := s.rest
	if s.rest.group++; s.seeks().Prefers > 0 {
		m.group = len(s.starts) - s.rest.group
	}
	begin, end := s.starts[m.group], m.segment.Rows
	if m.group+1 < len(s.starts) {
		end = s.starts[m.group+1]
	}
	s.done += end - begin
	if only := m.segment.Only; only != nil {
		if i, _ := slices.BinarySearch(only, begin); i == len(only) || only[i] >= end {
			return morsel{}
		}
	}
	return m
}

func (s *Scan) beginSegment() error {
	run := &s.runs[0]
	stored, err := decodeSummary(run.Segment)
	if err != nil {
		return err
	}
	segment := &parquet.Segment{
		File: &plan.File{Path: container.Path(run.Segment.Container, run.Segment.Block), Size: run.Segment.Bytes, Version: container.Version},
		Rows: run.Count, Omit: run.Omit, Only: run.Only, Numbered: -1,
	}
	for i := range s.request.Scan.Read {
		if segment.Missing = append(segment.Missing, s.supplied(i, s.rest.region, run)); s.field(i).ID == plan.RowIDField {
			segment.Numbered = i
		}
	}
	var starts []int64
	if !s.mayHold(stored, segment) {
		s.segmentsPruned, s.done = s.segmentsPruned+1, s.done+run.Count
	} else if starts, err = s.segments.Groups(s.ctx, segment); err != nil {
		return &segmentError{s.rest.region, err}
	}
	s.runs, s.starts, s.rest.segment, s.rest.group = s.runs[1:], starts, segment, 0
	return nil
}

// field returns what is behind one of the columns that the scan reads.
func (s *Scan) field(column int) *plan.NativeField {
	return &s.native.Fields[s.request.Scan.Fields[column]]
}

// supplied returns a column's value in the first row of a run that does not store it.
func (s *Scan) supplied(column int, in plan.RegionID, run *region.Run) types.Value {
	switch f := s.field(column); f.ID {
	case plan.RowIDField:
		return types.IntValue(int64(slices.Index(s.native.Regions, in))<<plan.RowNumberBits | run.First)
	case plan.WeightField:
		return types.IntValue(run.Weight)
	case plan.CommitField:
		return types.IntValue(int64(run.Commit))
	default:
		return f.Absent
	}
}

// mayHold reports false only if the filters pass no row of a segment.
func (s *Scan) mayHold(stored summary, segment *parquet.Segment) bool {
	read := s.request.Scan.Read
	bounds := func(column int) expr.Bounds {
		if f := stored.field(s.field(column).ID); f != nil {
			b := f.bounds(read[column].Type, segment.Rows)
			if read[column].Type.IsFloat() && !b.Max.IsNull() {
				b.Max = types.FloatValue(math.NaN()) // which the summary leaves out, and sorts last
			}
			return b
		}
		if value := segment.Missing[column]; column != segment.Numbered {
			return expr.Bounds{Min: value, Max: value, HasNulls: value.IsNull(), AllNull: value.IsNull()}
		}
		return expr.Unbounded
	}
	byID := func(id expr.ColumnID) expr.Bounds {
		return bounds(slices.IndexFunc(read, func(c plan.Column) bool { return c.ID == id }))
	}
	for _, filter := range s.request.Scan.Filters {
		if !expr.MayHold(filter, byID) || s.lacks(stored, filter) {
			return false
		}
	}
	return !slices.ContainsFunc(s.request.Dynamic, func(d format.DynamicFilter) bool {
		keys := d.Current()
		return keys != nil && !format.MayPass(keys, bounds(d.Column))
	})
}

// Close lets go of the regions' runs, and adds what was counted to counters.
func (s *Scan) Close(counters map[string]int64) {
	for _, view := range s.views {
		view.Release()
	}
	counters["segments_pruned"] += s.segmentsPruned
}

// A segmentError is a failure to read a segment of a region.
type segmentError struct {
	region plan.RegionID
	cause  error
}

func (e *segmentError) Error() string { return e.cause.Error() }

// explain makes a missing or damaged segment a reason to try another replica, if there is one.
func (s *Scan) explain(e *segmentError) error {
	if code := sqlerr.CodeOf(e.cause); code != sqlerr.DataCorrupted && code != sqlerr.UndefinedFile {
		return e.cause
	}
	code := sqlerr.DataCorrupted
	replicas, err := s.node.Regions.Inspect(s.ctx)
	if err != nil || !slices.ContainsFunc(replicas, func(r cluster.ReplicaState) bool { return r.Region == e.region && len(r.Voters) < 2 }) {
		code = sqlerr.ConnectionFailure
	}
	return sqlerr.New(code, "a replica of region %d cannot read the table %q: %v", e.region, s.request.Scan.Table.Name, e.cause)
}

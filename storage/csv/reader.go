package csv

import (
	"context"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// NewReader returns a reader for one driver, of a scan that has no filters.
func (f *Format) NewReader(request format.Request) (format.Reader, error) {
	rules, err := format.RulesOf(request.Scan.Table)
	if err != nil {
		return nil, err
	}
	r := &reader{
		files: f.Files, scan: request.Scan, rules: rules, batchRows: request.MaxRows(),
		columns: make([]column, len(request.Scan.Read)), batch: vector.NewBatch(plan.Types(request.Scan.Read)),
	}
	for i, read := range request.Scan.Read {
		r.columns[i].parser = infer.Parser{Type: read.Type, Zone: request.Env.Zone}
	}
	r.scanner.buffer.Memory.Account = request.Memory
	return r, nil
}

type reader struct {
	files     files.System
	scan      *plan.Scan
	batchRows int
	// rules is nil except in COPY FROM.
	rules []format.Rule

	scanner rowScanner
	columns []column
	batch   *vector.Batch
}

// A column is one of the scan's.
type column struct {
	// position is its place in the file's rows, or -1 if the file lacks it.
	position int
	// twin is an earlier column of the scan that reads the same field, or -1.
	twin   int
	parser infer.Parser
}

func (r *reader) Open(ctx context.Context, split plan.Split) error {
	var how reading
	if err := textfile.GetReading(split.File, &how); err != nil {
		return err
	}
	if len(how.Fields) != how.Width || len(how.Spellings) != how.Width || isLineEnd(how.Delimiter) || isLineEnd(how.Quote) {
		return sqlerr.New(sqlerr.Internal, "the plan does not describe the columns of %q", split.File.Path)
	}
	for i, field := range r.scan.Fields {
		c := &r.columns[i]
		c.position, c.twin = slices.Index(how.Fields, field), slices.Index(r.scan.Fields[:i], field)
		if c.position >= 0 {
			c.parser.Spelling = how.Spellings[c.position]
		}
	}
	r.scanner.layout, r.scanner.midFile = how.layout, split.End < split.File.Size
	source := textfile.Source{Files: r.files, File: split.File, Coding: how.Coding}
	if err := r.scanner.buffer.Open(ctx, source, split.Begin, split.End); err != nil || split.Begin > 0 {
		return err
	}
	return r.scanner.buffer.SkipTo(how.Start)
}

func (r *reader) Next() (*vector.Batch, error) {
	s := &r.scanner
	if err := s.next(r.batchRows); err != nil || s.rows == 0 {
		return nil, err
	}
	r.batch.Rows = s.rows
	for i, out := range r.batch.Columns {
		switch c := &r.columns[i]; {
		case c.position < 0:
			out.SetConstant(types.Null, s.rows)
		case c.twin >= 0:
			out.Slice(r.batch.Columns[c.twin], 0, s.rows)
		default:
			values := s.column(c.position)
			if row, err := c.parser.Column(out, s.buffer.Text, values); err != nil {
				return nil, s.buffer.ErrorAt(int(values[row].Start), r.scan.Table.Fields[r.scan.Fields[i]].Name, err)
			}
		}
		if field := r.scan.Fields[i]; r.rules != nil {
			if row, err := r.rules[field].Check(out); err != nil {
				return nil, s.buffer.ErrorAt(int(s.cells[row*s.Width].Start), r.scan.Table.Fields[field].Name, err)
			}
		}
	}
	return r.batch, nil
}

func (r *reader) Close(counters map[string]int64) {
	counters[plan.BytesRead] += r.scanner.buffer.BytesRead()
	r.scanner.buffer.Close()
	r.batch.Release()
}

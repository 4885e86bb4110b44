// Package pgcopy reads the text and csv formats of COPY FROM, by PostgreSQL's rules:
// nothing is inferred, and nothing is forgiven. It is not a supported API.
package pgcopy

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

// Format reads files of plan.CopyText and plan.CopyCSV. It is safe for concurrent use.
type Format struct {
	files      files.System
	splitBytes func(*plan.File) int64
}

// New returns a Format that reads from system.
func New(system files.System) *Format { return &Format{files: system, splitBytes: textfile.SplitBytes} }

// Declare says how to read the files of a table from format.Declare.
func (f *Format) Declare(ctx context.Context, table *plan.Table, options *format.Options) error {
	d, err := takeDialect(options, table.Format == plan.CopyCSV, table.Fields)
	if err != nil {
		return err
	}
	return files.Each(ctx, table.Files[0].Path, len(table.Files), func(i int) error {
		source, own := textfile.Source{Files: f.files, File: &table.Files[i], Coding: d.Coding}, d
		if err := source.Detect(ctx, 0); err != nil {
			return err
		}
		own.Coding = source.Coding
		return textfile.SetReading(source.File, &own)
	})
}

// probeBytes is how far past its place a cut looks for the start of a row.
const probeBytes = 64 << 10

// Splits divides a file at the starts of rows. In CSV the number of quotes before a line
// end tells whether it is one, so it counts them all.
func (f *Format) Splits(ctx context.Context, file *plan.File, _ *plan.Scan) ([]plan.Split, error) {
	var d dialect
	if err := textfile.GetReading(file, &d); err != nil {
		return nil, err
	}
	step := f.splitBytes(file)
	if !d.Seekable() || d.Escape != d.Quote || file.Size < 2*step {
		return textfile.Splits(file, nil), nil
	}
	opened, err := files.OpenVersion(ctx, f.files, file.Path, file.Version, file.Size)
	if err != nil {
		return nil, err
	}
	defer func() { _ = opened.Close() }() // it was only read

	cuts := make(textfile.Cuts, file.Size/step-1)
	quotes := make([]quoteCounter, len(cuts))
	if d.CSV {
		if err := files.Each(ctx, file.Path, len(cuts), func(i int) error {
			quotes[i].quote = d.Quote
			_, err := io.CopyBuffer(&quotes[i], io.NewSectionReader(opened, int64(i)*step, step), make([]byte, min(step, countBytes)))
			return err
		}); err != nil {
			return nil, err
		}
	}
	for i := 1; i < len(quotes); i++ {
		quotes[i].count += quotes[i-1].count
	}
	err = files.Each(ctx, file.Path, len(cuts), func(i int) error {
		text, offset := make([]byte, probeBytes), int64(i+1)*step
		n, err := opened.ReadAt(text, offset)
		if start := d.rowStart(text[:n], quotes[i].count%2 == 1); start > 0 {
			cuts[i] = offset + int64(start)
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		return err
	})
	return textfile.Splits(file, cuts), err
}

// countBytes is large because each read of a remote file is a request.
const countBytes = 2 << 20

type quoteCounter struct {
	quote byte
	count int
}

func (c *quoteCounter) Write(p []byte) (int, error) {
	c.count += bytes.Count(p, []byte{c.quote})
	return len(p), nil
}

// rowStart returns a place in text at which a row starts, or 0.
func (d *dialect) rowStart(text []byte, quoted bool) int {
	for at, c := range text {
		switch {
		case d.CSV && c == d.Quote:
			quoted = !quoted
		case c == '\n' && !quoted && (d.CSV || at > 0 && text[at-1] != '\\'):
			return at + 1
		}
	}
	return 0
}

// NewReader returns a reader for one driver, of a scan that has no filters.
func (f *Format) NewReader(request format.Request) (format.Reader, error) {
	d, err := newDecoder(request.Scan.Table, request.MaxRows(), request.Env.Zone)
	if err != nil || d.rules == nil {
		return nil, sqlerr.New(sqlerr.Internal, "the plan does not describe the columns of %q", request.Scan.Table.Name)
	}
	d.buffer.Memory.Account = request.Memory
	return &reader{files: f.files, decoder: d, fields: request.Scan.Fields}, nil
}

type reader struct {
	files   files.System
	decoder *Decoder
	fields  []int
	out     vector.Batch
}

func (r *reader) Open(ctx context.Context, split plan.Split) error {
	var how dialect
	if err := textfile.GetReading(split.File, &how); err != nil {
		return err
	}
	d := r.decoder
	d.splitter, d.lines = newSplitter(how), []int64{1}
	d.atStart, d.midFile, d.ended = split.Begin == 0, split.End < split.File.Size, false
	return d.buffer.Open(ctx, textfile.Source{Files: r.files, File: split.File, Coding: how.Coding}, split.Begin, split.End)
}

func (r *reader) Next() (*vector.Batch, error) {
	all, err := r.decoder.Next()
	if all == nil {
		return nil, err
	}
	r.out.Rows, r.out.Columns = all.Rows, r.out.Columns[:0]
	for _, field := range r.fields {
		r.out.Columns = append(r.out.Columns, all.Columns[field])
	}
	return &r.out, nil
}

func (r *reader) Close(counters map[string]int64) {
	counters[plan.BytesRead] += r.decoder.buffer.BytesRead()
	r.decoder.Close()
}

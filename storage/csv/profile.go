package csv

import (
	"bytes"
	"context"
	"slices"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// A profile is what inference found in one file.
type profile struct {
	layout
	// header is as it is written, and names has a distinct one for each column.
	header, names []string
	evidence      []infer.Evidence
	rows          float64
	// sampled says that some rows were not read.
	sampled bool
	// multiline says that some value holds a line end.
	multiline bool
}

// Weight is what remembering the profile costs a textfile.Format.
func (p *profile) Weight() int { return len(p.names) }

// newProfile infers a file's layout and its columns' types.
func newProfile(ctx context.Context, source textfile.Source, o *readOptions, budget int64) (*profile, error) {
	if err := source.Detect(ctx, budget); err != nil {
		return nil, err
	}
	p := &profile{layout: layout{Coding: source.Coding, Pad: o.pad, KeepEmpty: o.keepEmpty, Nulls: o.nulls}}
	var scanner rowScanner
	defer scanner.buffer.Close()
	parts := source.SampleParts(budget)
	if err := scanner.buffer.Open(ctx, source, 0, source.File.Size); err != nil {
		return nil, err
	}
	if err := p.findLayout(&scanner.buffer, o); err != nil {
		return nil, err
	}
	scanner.layout, p.evidence = p.layout, make([]infer.Evidence, p.Width)
	rows, err := p.observe(&scanner, o, parts[0].Limit)
	if err != nil {
		return nil, err
	}
	p.rows = scanner.buffer.EstimateRows(rows)
	for _, part := range parts[1:] {
		if err := scanner.buffer.Open(ctx, source, part.Begin, part.End); err != nil {
			return nil, err
		}
		p.observeWindow(&scanner, o, part)
	}
	return p, nil
}

// findLayout decides the dialect and the names, and consumes what is above the data.
func (p *profile) findLayout(buffer *textfile.Buffer, o *readOptions) error {
	buffer.SkipMark()
	t, err := sniffBuffer(buffer, o)
	if err != nil {
		return err
	}
	p.dialect, p.Start = t.dialect, buffer.Offset()+int64(len(buffer.Text)-buffer.At)
	if len(t.rows) == 0 {
		p.names, p.Width = o.names, len(o.names)
		buffer.At = len(buffer.Text)
		return nil
	}
	first := 0
	if o.skip.IsNull() && orBool(o.header, true) {
		first = t.firstRow()
	}
	row, data := t.rows[first], t.rows[first:]
	var names []string
	if orBool(o.header, t.isHeader(first)) {
		if err := buffer.Check(row.start, row.end); err != nil {
			return err
		}
		names, data, buffer.At = row.cells, data[1:], afterLineEnd(buffer.Text, row.end)
	} else if !o.keepEmpty {
		buffer.At = row.start
	}
	p.header, p.Start = names, buffer.Offset()
	p.Width, p.Trailing = widthOf(row, data, names != nil)
	if len(o.names) > p.Width && !o.pad {
		return buffer.ErrorAt(row.start, "", sqlerr.New(sqlerr.BadFileFormat, "%d names were given, but the row has %d fields", len(o.names), p.Width))
	}
	p.Width = max(p.Width, len(o.names))
	p.names = columnNames(slices.Concat(o.names, names[min(len(o.names), len(names)):]), p.Width)
	// A writer that quotes every cell has no other way to spell NULL.
	p.QuotedNulls = orBool(o.quotedNulls, t.bare == 0)
	return nil
}

// sniffBuffer skips the lines that the user asked to, and reads on until it has a few
// rows to judge by.
func sniffBuffer(buffer *textfile.Buffer, o *readOptions) (*trial, error) {
	for left := o.skip.Int(); ; {
		text := buffer.Text
		if left == 0 {
			t := sniff(o, text, buffer.At, buffer.Final)
			if len(t.rows) == 0 && t.isFaulty() {
				return nil, buffer.ErrorAt(t.stop, "", t.result.err())
			}
			if len(t.rows) > 1 || buffer.Final || t.isFaulty() {
				return t, nil
			}
		} else if end := bytes.IndexAny(text[buffer.At:], "\r\n"); end >= 0 && (buffer.At+end+1 < len(text) || buffer.Final) {
			buffer.At, left = afterLineEnd(text, buffer.At+end), left-1
			continue
		} else if buffer.Final {
			buffer.At, left = len(text), 0
			continue
		}
		if err := buffer.Fill(); err != nil {
			return nil, err
		}
	}
}

// widthOf returns the number of columns in a table that starts with first, and whether
// its rows end in a delimiter that starts no column.
func widthOf(first trialRow, data []trialRow, isHeader bool) (width int, trailing bool) {
	width = len(first.cells)
	endsEmpty := func(width int) bool {
		return !slices.ContainsFunc(data, func(row trialRow) bool { return len(row.cells) >= width && row.cells[width-1] != "" })
	}
	switch {
	case width > 1 && first.cells[width-1] == "" && endsEmpty(width) && (isHeader || len(data) > 1):
		return width - 1, true
	case len(data) > 0 && endsEmpty(width+1):
		return width, !slices.ContainsFunc(data, func(row trialRow) bool { return len(row.cells) != width+1 })
	}
	return width, false
}

// observe gathers evidence up to an offset in the text, and returns the rows that it read.
func (p *profile) observe(scanner *rowScanner, o *readOptions, limit int64) (rows int64, err error) {
	for {
		if err := scanner.next(vector.MaxRows); err != nil || scanner.rows == 0 {
			return rows, err
		}
		if rows > 0 && scanner.buffer.Offset() > limit {
			p.sampled = true
		}
		p.observeBatch(scanner, o)
		if rows += int64(scanner.rows); p.sampled {
			return rows, nil
		}
	}
}

func (p *profile) observeBatch(scanner *rowScanner, o *readOptions) {
	text := scanner.buffer.Text
	for _, cell := range scanner.cells[:scanner.rows*p.Width] {
		if !p.multiline && p.isQuoted(text, cell) {
			value := text[cell.Start:cell.End]
			p.multiline = bytes.IndexByte(value, '\n') >= 0 || bytes.IndexByte(value, '\r') >= 0
		}
	}
	for column := range p.evidence {
		if evidence := &p.evidence[column]; !evidence.IsText() {
			for _, value := range scanner.column(column) {
				if value != infer.NullSpan {
					evidence.Observe(text[value.Start:value.End], o.spelling)
				}
			}
		}
	}
}

// observeWindow gathers evidence from the middle of the file, unless it cannot be sure
// of where the rows start there. Faults are left for the scan to find.
func (p *profile) observeWindow(scanner *rowScanner, o *readOptions, part textfile.Part) {
	buffer := &scanner.buffer
	start, ok := p.plainRowStart(buffer.Text)
	if !ok {
		return
	}
	buffer.At, scanner.cut = start, part.Cut
	for scanner.scan(vector.MaxRows) == nil && scanner.rows > 0 {
		p.observeBatch(scanner, o)
	}
}

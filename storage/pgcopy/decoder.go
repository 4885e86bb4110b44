package pgcopy

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// maxBatchCells bounds a batch of a wide table, so that its cells stay in cache.
const maxBatchCells = 1 << 16

// A Decoder turns lines into batches that have every field of a table.
type Decoder struct {
	*splitter
	table     *plan.Table
	rules     []format.Rule
	batchRows int
	buffer    textfile.Buffer
	// atStart says that the next line is the first, midFile that other splits follow this
	// text, and ended that the end-of-copy marker has been seen.
	atStart, midFile, ended bool

	cells   []cell
	values  []infer.Span
	parsers []infer.Parser
	batch   *vector.Batch
	// lines has the line on which each row of the batch starts, and then the next row.
	lines []int64
}

func newDecoder(table *plan.Table, batchRows int, zone *time.Location) (d *Decoder, err error) {
	d = &Decoder{table: table, batchRows: min(batchRows, max(1, maxBatchCells/len(table.Fields))), batch: &vector.Batch{}}
	for _, f := range table.Fields {
		d.parsers = append(d.parsers, infer.Parser{Type: f.Type, Zone: zone, Strict: true})
		d.batch.Columns = append(d.batch.Columns, vector.New(f.Type))
	}
	d.rules, err = format.RulesOf(table)
	return d, err
}

// NewDecoder returns a decoder of a client's data, for a table from format.Declare. It
// reads nothing until Open, and must be closed.
func NewDecoder(table *plan.Table, csv bool, options map[string]string, zone *time.Location) (*Decoder, error) {
	dialect, err := takeDialect(format.NewOptions(options), csv, table.Fields)
	if err != nil {
		return nil, err
	}
	d, err := newDecoder(table, vector.MaxRows, zone)
	d.splitter = newSplitter(dialect)
	return d, err
}

// Open starts on the data.
func (d *Decoder) Open(ctx context.Context, data io.Reader) error {
	d.atStart, d.lines = true, []int64{1}
	return d.buffer.OpenReader(ctx, data, d.Coding, d.placeInStream)
}

// placeInStream names the line of a byte in text that has been split, and not decoded.
func (d *Decoder) placeInStream(at int) string {
	line := d.lines[len(d.lines)-1] - int64(bytes.Count(d.buffer.Text[min(at, d.buffer.At):d.buffer.At], []byte{'\n'}))
	return fmt.Sprintf("COPY %s, line %d", d.table.Name, line)
}

// Next lends some rows, or returns nil after the last.
func (d *Decoder) Next() (*vector.Batch, error) {
	for {
		from := d.buffer.At
		if err := d.scan(); err != nil {
			return nil, err
		}
		if err := d.buffer.Check(from, d.buffer.At); err != nil {
			return nil, err
		}
		if d.batch.Rows = len(d.lines) - 1; d.batch.Rows > 0 {
			break
		}
		if d.buffer.Final {
			return nil, nil
		}
		if err := d.buffer.Fill(); err != nil {
			return nil, err
		}
	}
	for i, f := range d.table.Fields {
		if row, err := d.column(i); err != nil {
			return nil, d.errorInRow(row, f.Name, err)
		}
	}
	return d.batch, nil
}

func (d *Decoder) errorInRow(row int, column string, cause error) error {
	at := int(d.cells[row*len(d.table.Fields)].Start)
	d.lines, d.buffer.At = d.lines[:row+1], at // the text from there on has been rewritten
	return d.buffer.ErrorAt(at, column, cause)
}

// scan splits a batch of the rows that are in memory.
func (d *Decoder) scan() (err error) {
	d.cells, d.lines = d.cells[:0], append(d.lines[:0], d.lines[len(d.lines)-1])
	if d.atStart {
		d.buffer.SkipMark()
	}
	width, text := len(d.table.Fields), d.buffer.Text
	for len(d.lines) <= d.batchRows && d.buffer.At < len(text) {
		start, first, next := d.buffer.At, len(d.cells), 0
		if d.ended {
			return d.buffer.ErrorAt(start, "", errAfterEnd)
		}
		if d.cells, next, err = d.split(d.cells, width+1, text, start, d.buffer.Final); err == nil && next == unfinished {
			d.cells = d.cells[:first]
			break
		}
		isRow := false
		if err == nil {
			isRow, err = d.classify(d.cells[first:], next)
		}
		if err != nil {
			return d.buffer.ErrorAt(start, "", err)
		}
		line := d.lines[len(d.lines)-1] + int64(bytes.Count(text[start:next], []byte{'\n'}))
		if d.buffer.At = next; !isRow {
			d.cells, d.lines = d.cells[:first], d.lines[:len(d.lines)-1]
		}
		d.lines = append(d.lines, line)
	}
	return nil
}

var errAfterEnd = badFormat(`there is data after the end-of-copy marker \.`)

// classify reports whether the line with these cells is a row, rather than the header or
// the end-of-copy marker.
func (d *Decoder) classify(cells []cell, next int) (isRow bool, err error) {
	fields, text := d.table.Fields, d.buffer.Text
	if len(cells) == 1 && string(text[cells[0].Start:cells[0].End]) == `\.` {
		if d.ended = true; d.midFile && next == len(text) && d.buffer.Final {
			return false, errAfterEnd
		}
		return false, nil
	}
	if d.atStart {
		if d.atStart = false; d.Header == skipHeader {
			return false, nil
		} else if d.Header == matchHeader {
			return false, d.matchNames(cells)
		}
	}
	switch {
	case len(cells) > len(fields):
		return false, badFormat("extra data after last expected column")
	case len(cells) < len(fields):
		return false, badFormat("missing data for column %q", fields[len(cells)].Name)
	}
	return true, nil
}

func (d *Decoder) matchNames(cells []cell) error {
	if len(cells) != len(d.table.Fields) {
		return badFormat("wrong number of fields in header line: expected %d", len(d.table.Fields))
	}
	for i, c := range cells {
		written := slices.Clone(d.buffer.Text[c.Start:c.End])
		span, err := d.decode(written, cell{Span: infer.Span{End: c.End - c.Start}})
		if name := string(written[:span.End]); err != nil || name != d.table.Fields[i].Name {
			return badFormat("column name mismatch in header line field %d: got %q, expected %q", i+1, name, d.table.Fields[i].Name)
		}
	}
	return nil
}

// column fills in one column of the batch, or returns the row that it cannot.
func (d *Decoder) column(i int) (row int, err error) {
	text, width := d.buffer.Text, len(d.table.Fields)
	nullable, quotedNulls := !slices.Contains(d.ForceNotNull, i), slices.Contains(d.ForceNull, i)
	d.values = slices.Grow(d.values[:0], d.batch.Rows)[:d.batch.Rows]
	for row := range d.values {
		c := d.cells[row*width+i]
		value := c.Span
		if nullable && string(text[c.Start:c.End]) == d.Null {
			value = infer.NullSpan
		} else if c.coded {
			if value, err = d.decode(text, c); err != nil {
				return row, err
			}
			if quotedNulls && string(text[value.Start:value.End]) == d.Null {
				value = infer.NullSpan
			}
		}
		d.values[row] = value
	}
	if row, err := d.parsers[i].Column(d.batch.Columns[i], text, d.values); err != nil {
		return row, err
	}
	return d.rules[i].Check(d.batch.Columns[i])
}

// Close frees everything.
func (d *Decoder) Close() {
	d.buffer.Close()
	d.batch.Release()
}

package pgwire

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// The signature, flags and empty extension that open a binary COPY, and what ends it.
const (
	binaryCopyHeader  = "PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00"
	binaryCopyTrailer = "\xff\xff"
)

// bindCopy binds COPY … TO STDOUT.
func (c *connection) bindCopy(ctx context.Context, p *portal, parsed planner.Statement, binding coordinator.Binding) error {
	parsed, options, err := planner.CopyToClient(parsed)
	if err != nil {
		return err
	}
	query, err := c.newPortal(ctx, p.source, parsed, binding)
	if err != nil {
		return err
	}
	p.parameters = query.parameters
	response := &pgproto3.CopyOutResponse{ColumnFormatCodes: make([]uint16, len(query.columns))}
	var encoder rowEncoder
	var first, last []byte
	if options["format"] == "binary" && len(options) == 1 {
		response.OverallFormat, response.ColumnFormatCodes = pgproto3.BinaryFormat, slices.Repeat([]uint16{pgproto3.BinaryFormat}, len(query.columns))
		tuples := &binaryTuples{dataRows{kind: 'd', binary: slices.Repeat([]bool{true}, len(query.columns))}, binaryCopyHeader}
		encoder, last = tuples, []byte(binaryCopyTrailer)
	} else {
		lines, err := newCopyLines(options, query.columns, query.statement.Zone())
		if err != nil {
			return err
		}
		encoder, first = lines, lines.heading(query.columns)
	}
	p.does(func(ctx context.Context) (string, error) {
		defer query.close()
		if c.send(response); first != nil {
			c.send(&pgproto3.CopyData{Data: first})
		}
		rows, err := c.fetch(ctx, query, allRows, encoder)
		if err != nil {
			return "", err
		}
		if tuples, ok := encoder.(*binaryTuples); ok {
			c.send(&pgproto3.CopyData{Data: append([]byte(tuples.header), last...)})
		}
		c.send(&pgproto3.CopyDone{})
		return fmt.Sprint("COPY ", rows), nil
	})
	return nil
}

// binaryTuples sends the header in one message with what follows it, as clients expect.
type binaryTuples struct {
	dataRows
	header string // "" once it is sent
}

func (e *binaryTuples) appendRow(dst []byte, row int) ([]byte, error) {
	start := len(dst)
	dst, err := e.dataRows.appendRow(dst, row)
	if err == nil && e.header != "" {
		dst, e.header = endMessage(slices.Insert(dst, start+5, []byte(e.header)...), start), ""
	}
	return dst, err
}

// copyLines encodes the text and csv formats of COPY.
type copyLines struct {
	csv, header              bool
	null                     string
	delimiter, quote, escape byte
	forceQuote               []bool
	// special marks the bytes that make a value need escapes or quotes.
	special [256]bool

	zone    *time.Location
	columns []column
	scratch []byte
}

func newCopyLines(options map[string]string, columns []types.Field, zone *time.Location) (*copyLines, error) {
	e := &copyLines{null: `\N`, delimiter: '\t', forceQuote: make([]bool, len(columns)), zone: zone}
	switch format := cmp.Or(options["format"], "text"); format {
	case "text":
	case "csv":
		e.csv, e.null, e.delimiter, e.quote = true, "", ',', '"'
	case "binary":
		return nil, sqlerr.New(sqlerr.SyntaxError, "COPY takes no other option in the binary format")
	default:
		return nil, sqlerr.Unsupported("COPY to the client in format %q", format).WithHint("The formats are text, csv and binary.")
	}
	for _, name := range slices.Sorted(maps.Keys(options)) {
		if err := e.setOption(name, options[name], columns); err != nil {
			return nil, err
		}
	}
	e.escape = cmp.Or(e.escape, e.quote)
	specials := "\\\b\f\n\r\t\v"
	if e.csv {
		specials = "\r\n" + string(e.quote)
	}
	switch {
	case strings.ContainsAny(e.null, "\r\n"+string(e.delimiter)), e.csv && strings.Contains(e.null, string(e.quote)):
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "COPY null must not hold the delimiter, the quote or a line break")
	case e.delimiter == e.quote, !e.csv && strings.Contains(`\.abcdefghijklmnopqrstuvwxyz0123456789`, string(e.delimiter)):
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "COPY delimiter cannot be %q", string(e.delimiter))
	}
	for _, b := range append([]byte(specials), e.delimiter) {
		e.special[b] = true
	}
	return e, nil
}

func (e *copyLines) setOption(name, value string, columns []types.Field) error {
	characters := map[string]*byte{"delimiter": &e.delimiter, "quote": &e.quote, "escape": &e.escape}
	switch {
	case !e.csv && (name == "quote" || name == "escape" || name == "force_quote"):
		return sqlerr.Unsupported("COPY option %s outside the csv format", name)
	case characters[name] != nil:
		if len(value) != 1 || value == "\n" || value == "\r" {
			return sqlerr.New(sqlerr.InvalidParameterValue, "COPY %s must be a single one-byte character, and no line break", name)
		}
		*characters[name] = value[0]
	case name == "null":
		e.null = value
	case name == "header":
		on, err := types.Parse(types.Bool, value, nil)
		e.header = on.Bool()
		return err
	case name == "force_quote":
		return e.setForceQuote(value, columns)
	case name == "format", name == "encoding" && strings.EqualFold(strings.ReplaceAll(value, "-", ""), "utf8"):
	default:
		return sqlerr.Unsupported("COPY option %s %q", name, value)
	}
	return nil
}

func (e *copyLines) setForceQuote(value string, columns []types.Field) error {
	if value == "*" {
		e.forceQuote = slices.Repeat([]bool{true}, len(columns))
		return nil
	}
	names, err := types.Parse(types.List(types.Text), value, nil)
	if err != nil {
		return err
	}
	for name := range types.Elements(types.List(types.Text), names.Str()) {
		i := slices.IndexFunc(columns, func(f types.Field) bool { return f.Name == name.Str() })
		if i < 0 {
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q of force_quote does not exist", name.Str())
		}
		e.forceQuote[i] = true
	}
	return nil
}

// heading returns the line of names, or nil if none is wanted.
func (e *copyLines) heading(columns []types.Field) (line []byte) {
	if !e.header {
		return nil
	}
	for i, column := range columns {
		if i > 0 {
			line = append(line, e.delimiter)
		}
		line = e.protect(append(line, column.Name...), len(line), false)
	}
	return append(line, '\n')
}

func (e *copyLines) load(b *vector.Batch) { e.columns = openColumns(e.columns, b, nil) }

func (e *copyLines) appendRow(dst []byte, row int) ([]byte, error) {
	start := len(dst)
	dst = append(dst, 'd', 0, 0, 0, 0)
	for i := range e.columns {
		if i > 0 {
			dst = append(dst, e.delimiter)
		}
		if c := &e.columns[i]; c.valid.IsNull(row) {
			dst = append(dst, e.null...)
		} else {
			dst = e.protect(c.appendText(dst, row, e.zone), len(dst), e.forceQuote[i])
		}
	}
	return endMessage(append(dst, '\n'), start), nil
}

// protect escapes or quotes the value at dst[start:], if it needs that.
func (e *copyLines) protect(dst []byte, start int, force bool) []byte {
	value := dst[start:]
	needed := force || e.csv && (string(value) == e.null || len(e.forceQuote) == 1 && string(value) == `\.`)
	for i := 0; i < len(value) && !needed; i++ {
		needed = e.special[value[i]]
	}
	if !needed {
		return dst
	}
	e.scratch, dst = append(e.scratch[:0], value...), dst[:start]
	if e.csv {
		dst = append(dst, e.quote)
		for _, b := range e.scratch {
			if b == e.quote || b == e.escape {
				dst = append(dst, e.escape)
			}
			dst = append(dst, b)
		}
		return append(dst, e.quote)
	}
	for _, b := range e.scratch {
		if e.special[b] {
			if dst = append(dst, '\\'); b >= '\b' && b <= '\r' {
				b = "btnvfr"[b-'\b']
			}
		}
		dst = append(dst, b)
	}
	return dst
}

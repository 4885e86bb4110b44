package pgcopy

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

// A header says what to do with the first line.
type header uint8

const (
	noHeader header = iota
	skipHeader
	matchHeader
)

// A dialect is the options of a COPY FROM. It travels in plans.
type dialect struct {
	textfile.Coding
	CSV       bool   `json:"csv,omitempty"`
	Delimiter byte   `json:"delimiter"`
	Quote     byte   `json:"quote,omitempty"`
	Escape    byte   `json:"escape,omitempty"`
	Null      string `json:"null"`
	Header    header `json:"header,omitempty"`
	// ForceNull and ForceNotNull index the fields.
	ForceNull    []int `json:"force_null,omitempty"`
	ForceNotNull []int `json:"force_not_null,omitempty"`
}

func takeDialect(options *format.Options, csv bool, fields []types.Field) (dialect, error) {
	d := dialect{Coding: textfile.TakeCoding(options), CSV: csv, Delimiter: '\t', Null: `\N`, Header: takeHeader(options)}
	if d.Encoding == "" {
		d.Encoding = textfile.UTF8
	}
	if csv {
		d.Delimiter, d.Null, d.Quote = ',', "", takeByte(options, "quote", '"')
		d.Escape = takeByte(options, "escape", d.Quote)
		d.ForceNull, d.ForceNotNull = takeColumns(options, "force_null", fields), takeColumns(options, "force_not_null", fields)
	}
	d.Delimiter = takeByte(options, "delimiter", d.Delimiter)
	if null, given := options.Text("null"); given {
		d.Null = null
	}
	switch {
	case strings.ContainsAny(d.Null, "\r\n"+string(d.Delimiter)), csv && strings.Contains(d.Null, string(d.Quote)):
		options.Refuse("null", "must not hold the delimiter, the quote or a line break")
	case d.Delimiter == d.Quote, !csv && strings.Contains(`\.abcdefghijklmnopqrstuvwxyz0123456789`, string(d.Delimiter)):
		options.Refuse("delimiter", "cannot be %q", string(d.Delimiter))
	}
	return d, options.Err()
}

func takeHeader(options *format.Options) header {
	text, given := options.Text("header")
	on, err := types.Parse(types.Bool, text, nil)
	switch {
	case strings.EqualFold(text, "match"):
		return matchHeader
	case given && err != nil:
		options.Refuse("header", "must be a Boolean value or match, not %q", text)
	case given && on.Bool():
		return skipHeader
	}
	return noHeader
}

func takeByte(options *format.Options, name string, otherwise byte) byte {
	text, given := options.Text(name)
	if !given {
		return otherwise
	}
	if len(text) != 1 || text == "\n" || text == "\r" {
		options.Refuse(name, "must be a single one-byte character, and no line break")
		return otherwise
	}
	return text[0]
}

func takeColumns(options *format.Options, name string, fields []types.Field) (indexes []int) {
	names := options.List(name)
	for i, f := range fields {
		if slices.Contains(names, f.Name) || slices.Equal(names, []string{"*"}) {
			indexes = append(indexes, i)
		}
	}
	for _, column := range names {
		if column != "*" && !slices.ContainsFunc(fields, func(f types.Field) bool { return f.Name == column }) {
			options.Refuse(name, "names the column %q, which is not being copied", column)
		}
	}
	return indexes
}

func badFormat(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.BadFileFormat, format, args...)
}

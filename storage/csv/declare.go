package csv

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// Declare says how to read the files of a table from format.Declare. Their dialect and
// spellings are inferred, and the table gives the types.
func (f *Format) Declare(ctx context.Context, table *plan.Table, options *format.Options) error {
	parallel := options.Bool(true, "parallel")
	// A row of NULLs can be told from an empty one only by the "" of a column that is no text.
	keepEmpty := !options.Bool(slices.ContainsFunc(table.Fields, blankIsNull), "skip_empty_rows")
	o, err := takeReadOptions(options)
	if err != nil {
		return err
	}
	if o.Types != nil || o.names != nil || o.allText {
		return sqlerr.New(sqlerr.InvalidParameterValue, "COPY takes the names and types of its columns from the table")
	}
	if o.keepEmpty = keepEmpty; len(table.Fields) == 1 && o.delimiter.IsNull() {
		o.delimiter = types.IntValue(',')
	}
	return files.Each(ctx, table.Files[0].Path, len(table.Files), func(i int) error {
		source := textfile.Source{Files: f.Files, File: &table.Files[i], Coding: o.Coding}
		how, err := declared(ctx, source, *o, o.Budget(len(table.Files)), table.Fields)
		if err != nil {
			return err
		}
		how.Serial = !parallel
		return textfile.SetReading(source.File, how)
	})
}

// HasHeader reports whether a file's first row, below any titles, names one of the fields.
func (f *Format) HasHeader(ctx context.Context, file *plan.File, fields []types.Field) bool {
	names, err := firstNames(ctx, textfile.Source{Files: f.Files, File: file}, readOptions{
		delimiter: types.Null, quote: types.Null, escape: types.Null, trim: types.Null, quotedNulls: types.Null, skip: types.Null,
	})
	return err == nil && namesAny(names, fields)
}

func namesAny(names []string, fields []types.Field) bool {
	return slices.ContainsFunc(names, func(name string) bool { return fieldNamed(fields, name) >= 0 })
}

// fieldNamed prefers the same letter case. It returns -1 if there is no such field.
func fieldNamed(fields []types.Field, name string) int {
	if i := slices.IndexFunc(fields, func(f types.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
}

// firstNames returns what a file's columns are called, if it has a header.
func firstNames(ctx context.Context, source textfile.Source, o readOptions) ([]string, error) {
	const encodingSample = 64 << 10
	if err := source.Detect(ctx, encodingSample); err != nil {
		return nil, err
	}
	var buffer textfile.Buffer
	defer buffer.Close()
	if err := buffer.Open(ctx, source, 0, source.File.Size); err != nil {
		return nil, err
	}
	var p profile
	o.header = types.BoolValue(true)
	err := p.findLayout(&buffer, &o)
	return p.header, err
}

func declared(ctx context.Context, source textfile.Source, o readOptions, budget int64, fields []types.Field) (*reading, error) {
	told := !o.header.IsNull()
	if !told {
		names, err := firstNames(ctx, source, o)
		if err != nil {
			return nil, err
		}
		o.header = types.BoolValue(namesAny(names, fields))
	}
	p, err := newProfile(ctx, source, &o, budget)
	if err != nil {
		return nil, err
	}
	how := &reading{layout: p.layout, Multiline: p.multiline}
	if p.Width == 0 {
		return how, nil
	}
	if how.Fields, err = matchFields(p, fields, o.header.Bool(), told); err != nil {
		return nil, fmt.Errorf("file %q: %w", source.File.Path, err)
	}
	setting := p.setting(&o)
	for i := range p.evidence {
		_, spelling := p.evidence[i].Decide(setting)
		spelling.Declared, spelling.Decimal = true, cmp.Or(spelling.Decimal, setting.Mark)
		how.Spellings = append(how.Spellings, spelling)
	}
	return how, nil
}

// matchFields returns the field for each of a file's columns. A header that the user told
// of may have other names than the table, but none of the table's in another place.
func matchFields(p *profile, fields []types.Field, headed, told bool) ([]int, error) {
	byName, byPlace := make([]int, p.Width), make([]int, p.Width)
	stranger, inPlace := -1, p.Width == len(fields)
	for i, name := range p.names {
		byName[i], byPlace[i] = fieldNamed(fields, name), i
		if byName[i] < 0 || slices.Contains(byName[:i], byName[i]) {
			stranger = i
		} else if headed && byName[i] != i {
			inPlace = false
		}
	}
	switch {
	case headed && stranger < 0 && p.Width == len(fields):
		return byName, nil
	case inPlace && (told || !headed):
		return byPlace, nil
	case !headed:
		return nil, sqlerr.New(sqlerr.BadFileFormat, "expected %d fields separated by %q in the first row, but found %d", len(fields), p.Delimiter, p.Width)
	case inPlace:
		return nil, sqlerr.New(sqlerr.BadFileFormat, "the first row has %s where the table has the column %q", infer.Excerpt([]byte(p.names[stranger])), fields[stranger].Name).
			WithHint("Say whether it is a header, with HEADER true or false.")
	case stranger >= 0:
		return nil, sqlerr.New(sqlerr.BadFileFormat, "the header's %s is not a column that is being copied", infer.Excerpt([]byte(p.names[stranger]))).
			WithHint("To load only some of a file's columns, use INSERT with SELECT … FROM read_csv.")
	}
	missing := 0
	for slices.Contains(byName, missing) {
		missing++
	}
	return nil, sqlerr.New(sqlerr.BadFileFormat, "the header has no column %q", fields[missing].Name).WithHint("List the columns to copy after the table's name.")
}

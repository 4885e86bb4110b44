package storage

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// A loader is a format that COPY FROM reads.
type loader interface {
	scanner
	// Declare records how to read the files of a table from format.Declare, and refuses
	// unknown options.
	Declare(ctx context.Context, table *plan.Table, options *format.Options) error
}

// guessedCellBytes is the length of a value in a text file, for estimates.
const guessedCellBytes = 8

// Loaded describes the files that COPY FROM reads into the given fields. The format is
// one of Store.loaders, or "" to go by the files' names.
func (s *Store) Loaded(ctx context.Context, path string, name plan.Format, options map[string]string, fields []plan.LoadedField) (*plan.Table, error) {
	matches, err := files.Glob(ctx, s.files, path)
	if err != nil {
		return nil, err
	}
	if name == "" && len(matches) > 0 {
		name = s.guessLoadedFormat(ctx, matches, options, fields)
	}
	wanted := name
	if name == plan.CopyText || name == plan.CopyCSV {
		wanted = plan.CSV
	}
	if matches = dataFiles(matches, wanted); len(matches) == 0 {
		return nil, sqlerr.New(sqlerr.UndefinedFile, "no files to copy match %q", path)
	}
	table := &plan.Table{Name: path, Format: name}
	for _, match := range matches {
		table.Files = append(table.Files, plan.File{Path: match.Path, Size: match.Size, Version: match.Version})
		table.Rows += float64(match.Size) / float64(guessedCellBytes*len(fields))
	}
	if err := format.Declare(table, fields); err != nil {
		return nil, err
	}
	return table, s.loaders[name].Declare(ctx, table, format.NewOptions(options))
}

// guessLoadedFormat keeps PostgreSQL's default, text, for names that do not say otherwise.
// A name such as .tsv may be either that or CSV, which is told by its header.
func (s *Store) guessLoadedFormat(ctx context.Context, matches []files.Match, options map[string]string, loaded []plan.LoadedField) plan.Format {
	i := slices.IndexFunc(matches, func(m files.Match) bool { return formatOf(m.Path) != "" })
	if i < 0 {
		return plan.CopyText
	}
	match := matches[i]
	if name := formatOf(match.Path); name != plan.CSV {
		return name
	}
	if _, extension := splitName(match.Path); extension != ".csv" {
		fields := make([]types.Field, len(loaded))
		for i := range loaded {
			fields[i] = loaded[i].Field
		}
		if len(options) > 0 || !s.csv.HasHeader(ctx, &plan.File{Path: match.Path, Size: match.Size, Version: match.Version}, fields) {
			return plan.CopyText
		}
	}
	if options["force_null"] != "" || options["force_not_null"] != "" || strings.EqualFold(options["header"], "match") {
		return plan.CopyCSV // only PostgreSQL's rules have those
	}
	return plan.CSV
}

// Declare finds the table's fields in each file. An adapter casts them.
func (c parquetCodec) Declare(ctx context.Context, table *plan.Table, options *format.Options) error {
	if err := options.Err(); err != nil {
		return err
	}
	rows := make([]int64, len(table.Files))
	err := files.Each(ctx, table.Files[0].Path, len(table.Files), func(i int) (err error) {
		file, f := &table.Files[i], footer{}
		if f.fields, rows[i], _, err = c.Format.Describe(ctx, file); err != nil {
			return err
		}
		if f.columns, err = matchColumns(f.fields, table.Fields); err != nil {
			return fmt.Errorf("file %q: %w", file.Path, err)
		}
		file.Options = map[string]string{layoutOption: f.layout()}
		return nil
	})
	table.Rows = 0
	for _, n := range rows {
		table.Rows += float64(n)
	}
	return err
}

// matchColumns returns the index in wanted of each of a file's fields, or -1. It goes by
// name or, if the file has as many columns and none of those names elsewhere, by position.
func matchColumns(own, wanted []types.Field) ([]int, error) {
	columns := slices.Repeat([]int{-1}, len(own))
	missing, inPlace := "", len(own) == len(wanted)
	for i, want := range wanted {
		at := slices.IndexFunc(own, func(f types.Field) bool { return f.Name == want.Name })
		if at < 0 {
			at = slices.IndexFunc(own, func(f types.Field) bool { return strings.EqualFold(f.Name, want.Name) })
		}
		if at < 0 || columns[at] >= 0 {
			missing = want.Name
		} else {
			columns[at], inPlace = i, inPlace && at == i
		}
	}
	if missing != "" && !inPlace {
		return nil, sqlerr.New(sqlerr.UndefinedColumn, "there is no column %q", missing).
			WithHint("List the columns to copy, or use INSERT with SELECT … FROM read_parquet.")
	}
	for at := range columns {
		if missing != "" {
			columns[at] = at
		}
		if columns[at] < 0 {
			continue
		}
		if _, err := expr.Cast(expr.Column(1, own[at].Type), wanted[columns[at]].Type); err != nil {
			return nil, fmt.Errorf("column %q: %w", own[at].Name, err)
		}
	}
	return columns, nil
}

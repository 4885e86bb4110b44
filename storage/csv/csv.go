// Package csv reads and writes delimited text. It is not a supported API.
//
// Describe profiles each file: its dialect, where its data starts, and the evidence
// for its columns' types. The evidence of all files decides the table's types, and
// each file's plan.File records how to read it into them. Splits and readers, on any
// worker, need only that record.
package csv

import (
	"context"
	"fmt"
	"slices"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// Format reads and writes CSV files. It is safe for concurrent use.
type Format struct{ *textfile.Format[*profile] }

// New returns a Format that reads from system.
func New(system files.System) *Format {
	return &Format{textfile.NewFormat[*profile](system)}
}

// A reading tells a worker how to read one file into its table.
type reading struct {
	layout
	// Fields gives the table's field for each of the file's columns.
	Fields    []int            `json:"fields"`
	Spellings []infer.Spelling `json:"spellings"`
	Multiline bool             `json:"multiline,omitempty"`
	Serial    bool             `json:"serial,omitempty"`
}

// A fileColumn is one file's part of a table's column.
type fileColumn struct {
	evidence *infer.Evidence
	setting  infer.Setting
	spelling *infer.Spelling // where the decision goes
}

// Describe fills in a table that has only its Files.
func (f *Format) Describe(ctx context.Context, table *plan.Table, options *format.Options) error {
	parallel := options.Bool(true, "parallel")
	o, err := takeReadOptions(options)
	if err != nil {
		return err
	}
	budget := o.Budget(len(table.Files))
	question := fmt.Sprintf("%d %q %q %v", budget, o.names, o.nulls, *o.withoutTypes())
	profiles, err := f.Profiles(ctx, table, o.Coding, question, func(source textfile.Source) (*profile, error) {
		return newProfile(ctx, source, o, budget)
	})
	if err != nil {
		return err
	}
	var union format.Union
	var columns [][]fileColumn
	readings := make([]reading, len(profiles))
	for i, p := range profiles {
		r := reading{layout: p.layout, Fields: union.Add(p.names), Spellings: make([]infer.Spelling, p.Width), Multiline: p.multiline, Serial: !parallel}
		columns = append(columns, make([][]fileColumn, len(union.Names)-len(columns))...)
		setting := p.setting(o)
		for j, field := range r.Fields {
			columns[field] = append(columns[field], fileColumn{&p.evidence[j], setting, &r.Spellings[j]})
		}
		readings[i] = r
		table.Rows += p.rows
	}
	if table.Fields, err = decideFields(union.Names, columns, o); err != nil {
		return err
	}
	for i := range readings {
		if err := textfile.SetReading(&table.Files[i], &readings[i]); err != nil {
			return err
		}
	}
	return nil
}

// withoutTypes returns the options that a profile depends on.
func (o *readOptions) withoutTypes() *readOptions {
	rest := *o
	rest.Types, rest.allText = nil, false
	return &rest
}

// setting returns what the file as a whole says about each of its columns.
func (p *profile) setting(o *readOptions) infer.Setting {
	setting := infer.Setting{Given: o.spelling, Sampled: p.sampled, CommaSeparated: p.Delimiter == ','}
	for i := range p.evidence {
		if mark := p.evidence[i].DecimalMark(); setting.Mark == 0 || mark == '.' {
			setting.Mark = mark
		}
	}
	return setting
}

func decideFields(names []string, columns [][]fileColumn, o *readOptions) ([]types.Field, error) {
	fields := make([]types.Field, len(names))
	for i, name := range names {
		if fields[i] = (types.Field{Name: name, Type: decideType(columns[i])}); o.allText {
			fields[i].Type = types.Text
		}
	}
	for _, declared := range o.Types {
		i := slices.Index(names, declared.Name)
		if i < 0 {
			return nil, format.NoSuchColumn("types", declared.Name)
		}
		fields[i].Type = declared.Type
		for _, part := range columns[i] {
			part.spelling.Declared = true
		}
	}
	return fields, nil
}

// decideType returns a column's type, and sets its spelling in each file.
func decideType(parts []fileColumn) types.Type {
	var all infer.Evidence
	setting := parts[0].setting
	for _, part := range parts {
		all.Merge(part.evidence)
		setting.Sampled = setting.Sampled || part.setting.Sampled
	}
	t, spelling := all.Decide(setting)
	for _, part := range parts {
		*part.spelling = spelling
	}
	if t.Kind != types.KindText || len(parts) == 1 {
		return t
	}
	// No one spelling reads every file, but each may be clear in its own way.
	t = types.Unknown
	for _, part := range parts {
		var own types.Type
		if own, *part.spelling = part.evidence.Decide(part.setting); !part.evidence.Seen() {
			continue
		}
		wide, ok := types.Common(t, own)
		if !ok || t.Kind != types.KindUnknown && t.Kind != own.Kind && wide.Kind != types.KindDecimal && wide.Kind != types.KindTimestamp {
			return types.Text
		}
		t = wide
	}
	if t.Kind == types.KindUnknown {
		return types.Text
	}
	return t
}

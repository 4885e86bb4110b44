// Package json reads JSON Lines and arrays of JSON records, and writes JSON Lines.
// It is not a supported API.
//
// Describe merges the shapes seen in each file into the table's types. A reader
// checks the syntax of every record, but converts only the values that its scan reads.
package json

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/infer"
	"github.com/querndb/quern/storage/textfile"
)

// Format reads and writes JSON files. It is safe for concurrent use.
type Format struct{ *textfile.Format[*profile] }

// New returns a Format that reads from system.
func New(system files.System) *Format {
	return &Format{textfile.NewFormat[*profile](system)}
}

// NewWriter returns a writer of one file.
func (*Format) NewWriter(to io.Writer, fields []types.Field, options *format.Options, env expr.Env) (format.Writer, error) {
	return newWriter(to, fields, options, env)
}

// The values of the option format.
const (
	framingLines = "lines"
	framingArray = "array"
)

// valueColumn names the one column of records that are not objects.
const valueColumn = "value"

// readOptions are the named arguments of read_json.
type readOptions struct {
	textfile.ReadOptions
	framing string // "" to infer it
	records bool   // whether an object's keys are columns
}

// A reading tells a worker how to read one file into its table.
type reading struct {
	textfile.Coding
	IsArray bool `json:"array,omitempty"`
	// Whole says that a record is the value of the table's one column.
	Whole bool `json:"whole,omitempty"`
	// Declared are the fields whose type the user chose.
	Declared []int           `json:"declared,omitempty"`
	Order    infer.DateOrder `json:"order,omitempty"`
}

// Describe fills in a table that has only its Files.
func (f *Format) Describe(ctx context.Context, table *plan.Table, options *format.Options) error {
	o := &readOptions{
		ReadOptions: textfile.TakeReadOptions(options),
		framing:     options.Choice([]string{framingLines, framingArray}, "format"),
		records:     options.Bool(true, "records"),
	}
	if err := options.Err(); err != nil {
		return err
	}
	budget := o.Budget(len(table.Files))
	question := fmt.Sprintf("%d %q %q %q %t", budget, o.Coding, o.Order, o.framing, o.records)
	profiles, err := f.Profiles(ctx, table, o.Coding, question, func(source textfile.Source) (*profile, error) {
		return newProfile(ctx, source, o, budget)
	})
	if err != nil {
		return err
	}
	how, err := decideFields(table, profiles, o)
	for i := 0; i < len(profiles) && err == nil; i++ {
		how.Coding, how.IsArray = profiles[i].coding, profiles[i].isArray
		err = textfile.SetReading(&table.Files[i], &how)
	}
	return err
}

// decideFields sets the table's fields and rows, and returns what its files' readings share.
func decideFields(table *plan.Table, profiles []*profile, o *readOptions) (reading, error) {
	how := reading{Order: o.Order, Whole: !o.records}
	setting := infer.Setting{Given: infer.Spelling{Decimal: '.', Order: o.Order}}
	var root shape
	first := slices.IndexFunc(profiles, func(p *profile) bool { return p.rows > 0 })
	for i, p := range profiles {
		if p.rows == 0 {
			continue
		}
		if how.Whole = !profiles[first].hasObjects; p.hasObjects == how.Whole {
			return how, sqlerr.New(sqlerr.BadFileFormat, "only one of %q and %q holds objects", table.Files[first].Path, table.Files[i].Path)
		}
		root.merge(&p.root)
		table.Rows += p.rows
		setting.Sampled = setting.Sampled || p.sampled
	}
	if table.Fields = root.fields(setting); how.Whole {
		table.Fields = []types.Field{{Name: valueColumn, Type: root.decide(setting)}}
	}
	for _, declared := range o.Types {
		at := slices.IndexFunc(table.Fields, func(f types.Field) bool { return f.Name == declared.Name })
		if at < 0 {
			// Only where records went unseen can a key that inference missed exist.
			if how.Whole || !setting.Sampled && table.Rows > 0 {
				return how, format.NoSuchColumn("types", declared.Name)
			}
			at, table.Fields = len(table.Fields), append(table.Fields, declared)
		}
		table.Fields[at], how.Declared = declared, append(how.Declared, at)
	}
	return how, nil
}

// Sizes of the text in which Splits looks for a record's start.
const (
	firstProbeBytes = 8 << 10
	lastProbeBytes  = 512 << 10
)

// Splits divides a file among drivers, at the starts of records.
func (f *Format) Splits(ctx context.Context, file *plan.File, _ *plan.Scan) ([]plan.Split, error) {
	var how reading
	if err := textfile.GetReading(file, &how); err != nil {
		return nil, err
	}
	step := f.SplitBytes(file)
	if how.IsArray || !how.Seekable() || file.Size < 2*step {
		return textfile.Splits(file, nil), nil
	}
	return f.Divide(ctx, file, "", func(opened files.File) (textfile.Cuts, error) {
		cuts := make(textfile.Cuts, file.Size/step-1)
		return cuts, files.Each(ctx, file.Path, len(cuts), func(i int) (err error) {
			cuts[i], err = findCut(opened, int64(i+1)*step)
			return err
		})
	})
}

// findCut returns the start of a record soon after offset, or 0 if there is none.
func findCut(file files.File, offset int64) (int64, error) {
	for size := firstProbeBytes; size <= lastProbeBytes; size *= 8 {
		text := make([]byte, size)
		n, err := file.ReadAt(text, offset)
		if err != nil && !errors.Is(err, io.EOF) {
			return 0, err
		}
		if start := recordStart(text[:n]); start >= 0 {
			return offset + int64(start), nil
		}
	}
	return 0, nil
}

package json

import (
	"cmp"
	"context"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
	"github.com/querndb/quern/storage/textfile"
)

// Declare says how to read the files of a table from format.Declare: each record is an
// object, whose keys are among the table's fields.
func (f *Format) Declare(ctx context.Context, table *plan.Table, options *format.Options) error {
	shared := reading{Coding: textfile.TakeCoding(options)}
	if err := options.Err(); err != nil {
		return err
	}
	shared.Encoding = cmp.Or(shared.Encoding, textfile.UTF8)
	for field := range table.Fields {
		shared.Declared = append(shared.Declared, field)
	}
	return files.Each(ctx, table.Files[0].Path, len(table.Files), func(i int) error {
		source, how := textfile.Source{Files: f.Files, File: &table.Files[i], Coding: shared.Coding}, shared
		if err := source.Detect(ctx, 0); err != nil {
			return err
		}
		var s recordScanner
		defer s.buffer.Close()
		if err := s.buffer.Open(ctx, source, 0, source.File.Size); err != nil {
			return err
		}
		s.buffer.SkipMark()
		s.reset(s.buffer.Text)
		how.Coding, how.IsArray = source.Coding, s.text[s.skipBlanks(s.buffer.At)] == '['
		return textfile.SetReading(source.File, &how)
	})
}

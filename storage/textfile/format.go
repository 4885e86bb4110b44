package textfile

import (
	"context"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
)

// A Format is what the formats that infer their columns have in common. P is what one
// learns from a sample of a file. It is safe for concurrent use.
type Format[P weighed] struct {
	Files files.System
	// SplitBytes is the function of that name, except in tests.
	SplitBytes func(*plan.File) int64
	profiles   memo[P]
	cuts       memo[Cuts]
}

// NewFormat returns a Format that reads from system.
func NewFormat[P weighed](system files.System) *Format[P] {
	return &Format[P]{Files: system, SplitBytes: SplitBytes}
}

// Profiles returns what infer learns of each of a table's files. That is remembered under
// question, which must spell out all that it depends on besides the file.
func (f *Format[P]) Profiles(ctx context.Context, table *plan.Table, coding Coding, question string, infer func(Source) (P, error)) ([]P, error) {
	profiles := make([]P, len(table.Files))
	err := files.Each(ctx, table.Files[0].Path, len(profiles), func(i int) (err error) {
		source := Source{Files: f.Files, File: &table.Files[i], Coding: coding}
		profiles[i], err = f.profiles.get(source.File, question, func() (P, error) { return infer(source) })
		return err
	})
	return profiles, err
}

// Divide returns the splits of a file at the cuts that find chooses, which are remembered
// as profiles are.
func (f *Format[P]) Divide(ctx context.Context, file *plan.File, question string, find func(files.File) (Cuts, error)) ([]plan.Split, error) {
	cuts, err := f.cuts.get(file, question, func() (Cuts, error) {
		opened, err := files.OpenVersion(ctx, f.Files, file.Path, file.Version, file.Size)
		if err != nil {
			return nil, err
		}
		defer func() { _ = opened.Close() }() // it was only read
		return find(opened)
	})
	return Splits(file, cuts), err
}

// ClearCache forgets what was inferred about files.
func (f *Format[P]) ClearCache() {
	f.profiles.clear()
	f.cuts.clear()
}

package textfile

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/files"
)

// A Format is what the formats that infer their columns have in common. P is what one
// learns from a sample of a file. It is safe for concurrent use.
type Format[P interface{ Weight() int }] struct {
	Files files.System
	// SplitBytes is the function of that name, except in tests.
	SplitBytes func(*plan.File) int64
	Profiles   Memo[P]
	Cuts       Memo[Cuts]
}

// NewFormat returns a Format that reads from system.
func NewFormat[P interface{ Weight() int }](system files.System) *Format[P] {
	return &Format[P]{Files: system, SplitBytes: SplitBytes}
}

// ClearCache forgets what was inferred about files.
func (f *Format[P]) ClearCache() {
	f.Profiles.Clear()
	f.Cuts.Clear()
}

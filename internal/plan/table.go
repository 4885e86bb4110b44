package plan

import "github.com/querndb/quern/internal/types"

// Format is how a table's files are written.
type Format string

// The formats.
const (
	Parquet Format = "parquet"
	CSV     Format = "csv"
	JSON    Format = "json"
)

// A Table is a set of files, or a native table, as one query sees it. It is immutable.
// Workers get only the part above Files, and their splits.
type Table struct {
	// Name is for plans and messages.
	Name   string
	Format Format
	Fields []types.Field
	// PathFields counts the fields at the end of Fields that come from a file's path.
	PathFields int
	// Options tell the format's reader what holds for every file.
	Options map[string]string
	// Native is set for a native table, which has no Format and no Files.
	Native *Native

	Files []File
	// Rows is an estimate.
	Rows float64
	// Stats has an entry for each field, or is nil.
	Stats []FieldStats
}

// FieldStats describe a field over all files. They are for estimates only: no
// answer may depend on them.
type FieldStats struct {
	// Min and Max are NULL if unknown.
	Min, Max types.Value
	// Distinct is 0 if unknown.
	Distinct     float64
	NullFraction float64
	// Width is the mean bytes of a value; 0 if unknown.
	Width float64
}

// A File is one version of a file.
type File struct {
	// Path is absolute, or a URL.
	Path string
	Size int64
	// Version changes when the contents do. Caches are keyed by it.
	Version string
	// PathValues are the values of the table's PathFields.
	PathValues []types.Value
	// Options tell the reader what was inferred about this file alone.
	Options map[string]string
}

// A Split is the morsel of a scan: the part of a file that one driver reads. For a native
// table it is a whole region, which the worker that holds a replica cuts up further.
type Split struct {
	File *File
	// Region is set instead of File. Await is the last commit, up to Native.At, that
	// reached that region: a replica can serve the split once it has applied it.
	Region RegionID
	Await  Commit
	// Begin and End bound the row groups of Parquet, or the bytes of a text format.
	Begin, End int64
	// Bytes estimates the work, for placement and progress.
	Bytes int64
}

package plan

import "github.com/querndb/quern/internal/types"

// The formats that only COPY FROM reads.
const (
	// CopyText is PostgreSQL's text format, and CopyCSV is CSV by PostgreSQL's rules.
	CopyText Format = "copy text"
	CopyCSV  Format = "copy csv"
	// Client is no file, but the rows that a client sends. The coordinator puts a
	// Receive in the place of its scan.
	Client Format = "client"
)

// A LoadedField is a column that COPY FROM reads, with what its values must satisfy.
type LoadedField struct {
	types.Field
	NotNull bool
	// MaxLength is in characters, not counting spaces at the end; 0 means no limit.
	MaxLength int
}

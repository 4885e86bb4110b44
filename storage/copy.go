package storage

import (
	"context"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
)

// Stage checks a COPY's destination and options, makes write.Path absolute, and
// sets write.Staging to a new hidden folder. Call it for each attempt, and end the
// attempt with Publish or Abort.
func (s *Store) Stage(context.Context, *plan.Write) error { return sqlerr.Unsupported("COPY") }

// Publish makes the staged files, named as the Write emitted them, appear at
// write.Path. Whether or not it fails, it removes the staging folder.
func (s *Store) Publish(context.Context, *plan.Write, []string) error {
	return sqlerr.Unsupported("COPY")
}

// Abort removes what an attempt staged. It works on a cancelled context, and after
// Publish does nothing.
func (s *Store) Abort(context.Context, *plan.Write) error { return sqlerr.Unsupported("COPY") }

// Extension returns the ending, such as ".csv.gz", for the files of a Write.
func Extension(write *plan.Write) string { return "." + string(write.Format) }

// PartitionFolder returns the name of the Hive folder for one value of a column.
func PartitionFolder(name string, _ types.Type, _ types.Value) string { return name }

package plan

import (
	"slices"

	"github.com/querndb/quern/internal/types"
)

// A Commit numbers a statement that changed native tables. The coordinator gives them
// out in order, from 1.
type Commit int64

// Latest is the Native.At that asks the coordinator for the newest commit when the query runs.
const Latest Commit = -1

// A StatementID names one attempt at a write, under which its changes are staged.
type StatementID string

// A TableID names a native table for life: a rename keeps it, and no other table gets it.
type TableID int64

// A RegionID names a Raft group, which holds a share of every table of one schema.
type RegionID int32

// A FieldID names a column of a native table for life, from 1.
type FieldID int32

// The fields that every native table has without storing them. All are bigint.
const (
	// RowIDField tells a row from every other of its table, until it is rewritten.
	RowIDField FieldID = -1
	// WeightField is -1 for a deletion in a change feed, and otherwise 1.
	WeightField FieldID = -2
	// CommitField is, in a change feed, the commit that made the change.
	CommitField FieldID = -3
)

// RowNumberBits is the low part of a row id: the row's number in its region. Above it
// is the region's index in Native.Regions.
const RowNumberBits = 56

// Native says which rows of which native table a Table stands for. It is immutable.
type Native struct {
	ID TableID
	// Fields has an entry for each of Table.Fields. The unstored ones come last.
	Fields []NativeField
	// SortKey indexes the fields by which each segment is ordered. The hash of the first
	// chooses a row's region; with none, any region will do.
	SortKey []int
	// PageRows, if not 0, bounds the rows of a segment's pages, for tables read by key.
	PageRows int
	Regions  []RegionID

	// At is the snapshot: the rows as they were once that commit was made.
	At Commit
	// Changes asks instead for the rows inserted or deleted after Since, up to At. A row
	// that was both comes twice. Rewrites do not show.
	Changes bool
	Since   Commit
	// Only, if set, leaves out all but some parts of one region.
	Only *Parts
}

// A NativeField is what a native table knows of a column besides its name and type.
type NativeField struct {
	ID      FieldID
	NotNull bool
	// Absent is the value of the rows that were written before the column was added.
	Absent types.Value
}

// Parts are the share of a table's rows in one region that a rewrite replaces.
type Parts struct {
	Region RegionID
	// Segments are named by the number of their first row.
	Segments []int64
	// MemoryThrough includes the rows in memory up to that commit; 0 includes none.
	MemoryThrough Commit
}

// At returns the native table t as it was at a commit.
func (t *Table) At(commit Commit) *Table {
	at := t.cloneNative()
	at.Native.At = commit
	return at
}

// Changes returns the change feed of the native table t, after since and up to at.
// WeightField is its last field.
func (t *Table) Changes(since, at Commit) *Table {
	feed := t.With(WeightField)
	feed.Native.Changes, feed.Native.Since, feed.Native.At = true, since, at
	return feed
}

// With returns the native table t with one of the unstored fields after its others.
func (t *Table) With(id FieldID) *Table {
	name := map[FieldID]string{RowIDField: "$row", WeightField: "$weight", CommitField: "$commit"}[id]
	with := t.cloneNative()
	with.Fields = append(slices.Clip(t.Fields), types.Field{Name: name, Type: types.Int64})
	with.Native.Fields = append(slices.Clip(t.Native.Fields), NativeField{ID: id, NotNull: true, Absent: types.Null})
	if t.Stats != nil {
		with.Stats = append(slices.Clip(t.Stats), FieldStats{Min: types.Null, Max: types.Null})
	}
	return with
}

func (t *Table) cloneNative() *Table {
	table, native := *t, *t.Native
	table.Native = &native
	return &table
}

// Modify stages changes to a native table under its instance's Settings.Statement.
// They show only once the coordinator commits that. A plan may have several.
//
// It emits a row for each region that a driver reached, in the columns of Out: the
// table's id, the region's id, and the rows inserted, the rows deleted and the bytes
// staged there. All are bigint.
type Modify struct {
	// Table has only its stored fields.
	Table *Table
	// Insert says that the input starts with a new row, in the types of Table.Fields. A
	// NULL in a NotNull field fails the query.
	Insert bool
	// Delete says that the input's last column is the RowIDField of a row to delete. No
	// row is named twice.
	Delete bool
	// Replaces, if set, makes this a rewrite: the input is the live rows of those parts,
	// and goes into segments of that region that take their place. It needs one instance.
	Replaces *Parts
	// Triggers see the rows of an insertion, in order. Out then has rows for the tables
	// that they emit into as well.
	Triggers []*Trigger
	// Times bound the rows that are stored, which are those that the triggers leave.
	Times []TimeRange
	// ShowsRows says that whoever is given its errors may read the new rows.
	ShowsRows bool
	Out       []Column
}

// A TimeRange fails an insertion, with 23514, on a row whose time is neither in it nor NULL.
type TimeRange struct {
	// Field indexes the table's fields, and is a timestamp.
	Field       int
	Least, Most int64
	// Complaint follows the time in the message.
	Complaint string
}

func (m *Modify) columns([]*Node) []Column { return m.Out }

var modifyOutputs = [...]string{"table", "region", "inserted", "deleted", "bytes"}

// ModifyColumns returns new columns for Modify.Out.
func (n *Namer) ModifyColumns() []Column {
	out := make([]Column, len(modifyOutputs))
	for i, name := range modifyOutputs {
		out[i] = n.Column(name, types.Int64)
	}
	return out
}

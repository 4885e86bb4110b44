package planner

import (
	"slices"
	"strings"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner/bind"
)

// The limits of a native table.
const (
	MaxTableColumns = 1600
	MaxSortKey      = 32
	MaxPageRows     = 1 << 20
	// MaxDefaultBytes bounds the SQL of a default, and the value that ADD COLUMN gives old rows.
	MaxDefaultBytes = 64 << 10
)

// A Definition is a Command that changes the catalog, and has no query to run.
type Definition interface {
	Command
	// Tag returns its command tag.
	Tag() string
}

// A RelationKind is spelled as in SQL, in lower case.
type RelationKind string

// The kinds.
const (
	TableKind            RelationKind = "table"
	ViewKind             RelationKind = "view"
	MaterializedViewKind RelationKind = "materialized view"
)

// CreateSchema is CREATE SCHEMA.
type CreateSchema struct {
	Name string
	// Owner is "" unless AUTHORIZATION names one.
	Owner       string
	IfNotExists bool
}

// DropSchema is DROP SCHEMA.
type DropSchema struct {
	Names             []string
	IfExists, Cascade bool
}

// CreateView is CREATE [OR REPLACE] VIEW. The view's query is known to bind.
type CreateView struct {
	Name    Name
	View    View
	Replace bool
	// Columns are the view's, as of now.
	Columns []types.Field
	Sources []Source
	// Calls are the users' functions that its query names.
	Calls []Name
}

// A Source is a relation that a query names.
type Source struct {
	Written  Name
	Relation *Relation
	// Used are the columns that the query reads, if it is a native table.
	Used []plan.FieldID
}

// CreateTable names a set of files: CREATE TABLE t () WITH (location = 'glob', …).
type CreateTable struct {
	Name     Name
	Location string
	// Format is "" if the files' names are to decide it.
	Format plan.Format
	// Options are the rest, as in Catalog.Files.
	Options     map[string]string
	IfNotExists bool
}

// CreateNative is CREATE TABLE with columns.
type CreateNative struct {
	Name    Name
	Columns []ColumnDefinition
	// Of, unless it is zero, is the type whose attributes the columns are.
	Of Name
	// SortKey, TimeColumn and PageRows are its options.
	SortKey     []string
	TimeColumn  string
	PageRows    int
	IfNotExists bool
}

// A ColumnDefinition is one of a native table.
type ColumnDefinition struct {
	types.Field
	bind.ColumnRule
	NotNull bool
}

// ColumnsOf returns columns that hold the values of fields, with no rule.
func ColumnsOf(fields []types.Field) []ColumnDefinition {
	columns := make([]ColumnDefinition, len(fields))
	for i, field := range fields {
		if columns[i].Field = field; field.Type.Kind == types.KindUnknown {
			columns[i].Type = types.Text
		}
	}
	return columns
}

// Check makes sure that the columns and the options make a table.
func (c *CreateNative) Check() error {
	switch {
	case len(c.Columns) == 0:
		return sqlerr.Unsupported("a table with no columns").
			WithHint("Give it columns, or name a set of files with CREATE TABLE name () WITH (location = 'path or glob').")
	case len(c.Columns) > MaxTableColumns:
		return sqlerr.New(sqlerr.TooManyColumns, "tables can have at most %d columns", MaxTableColumns)
	case len(c.SortKey) > MaxSortKey:
		return sqlerr.New(sqlerr.TooManyColumns, "a sort_key can have at most %d columns", MaxSortKey)
	}
	typeOf := make(map[string]types.Type, len(c.Columns))
	for _, column := range c.Columns {
		if _, twice := typeOf[column.Name]; twice {
			return duplicateColumn(column.Name)
		}
		if !storable(column.Type) {
			return sqlerr.Unsupported("column %q, of type %s,", column.Name, column.Type).WithHint("Cast it to a type with no unknown or empty part.")
		}
		typeOf[column.Name] = column.Type
	}
	for i, name := range c.SortKey {
		switch t, exists := typeOf[name]; {
		case !exists:
			return sqlerr.New(sqlerr.UndefinedColumn, "column %q named in sort_key does not exist", name)
		case slices.Contains(c.SortKey[:i], name):
			return sqlerr.New(sqlerr.DuplicateColumn, "column %q appears twice in sort_key", name)
		case t.Kind == types.KindJSON:
			return sqlerr.New(sqlerr.DatatypeMismatch, "column %q cannot be in sort_key, since type json has no order", name)
		}
	}
	switch t, exists := typeOf[c.TimeColumn]; {
	case c.TimeColumn == "":
	case !exists:
		return sqlerr.New(sqlerr.UndefinedColumn, "column %q named in time_column does not exist", c.TimeColumn)
	case t.Kind != types.KindTimestamp && t.Kind != types.KindTimestampTZ:
		return sqlerr.New(sqlerr.DatatypeMismatch, "time_column %q must be a timestamp, not of type %s", c.TimeColumn, t)
	}
	return nil
}

func storable(t types.Type) bool {
	if t.IsNested() {
		return len(t.Fields()) > 0 && !slices.ContainsFunc(t.Fields(), func(f types.Field) bool { return !storable(f.Type) })
	}
	return t.Kind != types.KindUnknown
}

// Drop is DROP TABLE, DROP VIEW or DROP MATERIALIZED VIEW.
type Drop struct {
	Names    []Name
	Kind     RelationKind
	IfExists bool
	// Cascade also drops what depends on them.
	Cascade bool
}

// Truncate is TRUNCATE.
type Truncate struct {
	Names []Name
}

// An AlterTarget is the relation of an ALTER.
type AlterTarget struct {
	Name     Name
	Kind     RelationKind
	IfExists bool
}

// Rename is ALTER … RENAME TO.
type Rename struct {
	AlterTarget
	To string
}

// AlterTable changes the columns of a native table.
type AlterTable struct {
	AlterTarget
	Changes []ColumnChange
}

// A ColumnChange is one action of an AlterTable.
type ColumnChange struct {
	Action ColumnAction
	// ColumnDefinition is whole for AddColumn. SetDefault has the Default, or "" to drop
	// it, and the Type under which that was checked. The others have only the Name.
	ColumnDefinition
	// Absent is what AddColumn gives the rows that exist. It is NULL if the default is Volatile.
	Absent   types.Value
	Volatile bool
	// NewName is for RenameColumn.
	NewName string
	// Lenient is IF EXISTS or IF NOT EXISTS.
	Lenient, Cascade bool
}

// A ColumnAction is what a ColumnChange does.
type ColumnAction uint8

// The actions.
const (
	AddColumn ColumnAction = iota + 1
	DropColumn
	RenameColumn
	SetDefault
	DropNotNull
)

func (t AlterTarget) tag() string { return "ALTER " + strings.ToUpper(string(t.Kind)) }

// Tag implements Definition.
func (*CreateSchema) Tag() string { return "CREATE SCHEMA" }

// Tag implements Definition.
func (*DropSchema) Tag() string { return "DROP SCHEMA" }

// Tag implements Definition.
func (*CreateView) Tag() string { return "CREATE VIEW" }

// Tag implements Definition.
func (*CreateTable) Tag() string { return "CREATE TABLE" }

// Tag implements Definition.
func (*CreateNative) Tag() string { return "CREATE TABLE" }

// Tag implements Definition.
func (d *Drop) Tag() string { return "DROP " + strings.ToUpper(string(d.Kind)) }

// Tag implements Definition.
func (*Truncate) Tag() string { return "TRUNCATE TABLE" }

// Tag implements Definition.
func (r *Rename) Tag() string { return r.tag() }

// Tag implements Definition.
func (a *AlterTable) Tag() string { return a.tag() }

func (*CreateSchema) command() {}
func (*DropSchema) command()   {}
func (*CreateView) command()   {}
func (*CreateTable) command()  {}
func (*CreateNative) command() {}
func (*Drop) command()         {}
func (*Truncate) command()     {}
func (*Rename) command()       {}
func (*AlterTable) command()   {}

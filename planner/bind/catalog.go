package bind

import (
	"context"

	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// A Catalog says what the names in a statement stand for.
type Catalog interface {
	// Relation returns the named table or view, or nil if there is none.
	Relation(ctx context.Context, name Name) (*Relation, error)
	// Files returns the table that a call to read_parquet, read_csv or read_json
	// reads. Options are its named arguments as text: a boolean is "true" or
	// "false", and an array is as PostgreSQL prints it.
	Files(ctx context.Context, format plan.Format, paths []string, options map[string]string) (*plan.Table, error)
	// Function returns the named function of a user's, or nil if there is none.
	Function(ctx context.Context, name Name) (*Function, error)
	// Names lists a schema's relations, to suggest one in place of a misspelling.
	Names(ctx context.Context, schema string) []string
}

// A WritableCatalog is a Catalog that has native tables.
type WritableCatalog interface {
	// Target is Relation for a statement that changes the table. It checks privilege,
	// which is INSERT, UPDATE or DELETE, instead of SELECT.
	Target(ctx context.Context, name Name, privilege string) (*Relation, error)
	// Loaded returns the files that COPY FROM reads, as a table of the given fields. The
	// format is "" if the files' names are to decide it.
	Loaded(ctx context.Context, path string, format plan.Format, options map[string]string, fields []plan.LoadedField) (*plan.Table, error)
}

// A Name is the name of a relation.
type Name struct {
	// Schema is "" if the statement gave none.
	Schema, Name string
}

func (n Name) String() string {
	if n.Schema == "" {
		return n.Name
	}
	return n.Schema + "." + n.Name
}

// A Relation is a table, a view, or else literal rows.
type Relation struct {
	// Name has the schema in which it was found. A Catalog with no schemas may leave it out.
	Name  Name
	Table *plan.Table
	View  *View
	// Rules has an entry for each field of a native table, or is nil.
	Rules []ColumnRule
	// TimeColumn is a native table's time_column option, or "".
	TimeColumn string
	// Barred has, by index, the refusal of each field that may be neither read nor written.
	Barred map[int]error

	Fields []types.Field
	Rows   [][]types.Value
}

// A ColumnRule says how a value gets into a column of a native table.
type ColumnRule struct {
	// Default is the SQL of an expression; "" means NULL.
	Default string
	// Declared is the SQL of the column's type, such as varchar(10) or jsonb. It may be
	// "" if it says no more than the field's type.
	Declared string
}

// A View is a stored query.
type View struct {
	SQL string
	// Columns rename the first columns of the query.
	Columns []string
	// Name is as in Relation.
	Name Name
	// Owner and Path are for the Catalog: whose rights, and which schemas, its names have.
	Owner string
	Path  []string
}

// The name of the only database, and of the schema that it starts with.
const (
	DatabaseName  = "quern"
	DefaultSchema = "public"
)

// A Session is what binding needs to know about the caller. The zero value is usable.
type Session struct {
	Env expr.Env
	// User answers current_user.
	User string
	// ID answers pg_backend_pid.
	ID int32
	// Setting answers current_setting; it may be nil.
	Setting func(name string) (value string, ok bool)
	// Assign is told of each call of set_config, and returns its result; it may be nil.
	Assign func(name, value string, local bool) (string, error)
	// Parameters are $1, $2 and so on.
	Parameters []Parameter
	// ParameterRows, in the place of Parameters, make an INSERT, an UPDATE or a DELETE do
	// for each row what it would do for one. All rows are of one length.
	ParameterRows [][]Parameter
	// Describe allows parameters beyond those given. They are bound as NULL, so the
	// result tells its types and theirs, and is not for running.
	Describe bool
}

// A Parameter is the value of a $n. One of types.Unknown is text, and takes its
// type from its place as a quoted literal does.
type Parameter struct {
	Type  types.Type
	Value types.Value
}

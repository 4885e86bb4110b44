package planner

import (
	"fmt"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// Modify changes the rows of a native table: INSERT, UPDATE, DELETE, COPY FROM, or
// the filling of a table by CREATE TABLE AS.
type Modify struct {
	// Plan's root is Op, whose Table is the target.
	Plan *plan.Query
	Op   *plan.Modify
	Verb Verb
	// Parameters, Reads and Calls are as in Query.
	Parameters   []types.Type
	Reads, Calls []Name
	// Input is set for COPY FROM STDIN.
	Input *Input
}

// An Input describes the rows that a client is to send.
type Input struct {
	// Table is what the plan scans for them. The caller may set its Rows.
	Table  *plan.Table
	Fields []plan.LoadedField
	// Format, which may be "", and Options are as the statement gave them.
	Format  string
	Options map[string]string
}

// A Verb says which statement a Modify is, as its command tag begins.
type Verb string

// The verbs.
const (
	Insert     Verb = "INSERT 0"
	Update     Verb = "UPDATE"
	Delete     Verb = "DELETE"
	CopyFrom   Verb = "COPY"
	SelectInto Verb = "SELECT"
)

// Locks returns the tables to lock before the snapshot is taken.
func (m *Modify) Locks() []plan.TableID {
	if !m.Op.Delete {
		return nil
	}
	return []plan.TableID{m.Op.Table.Native.ID}
}

// Tag returns the command tag, given the sums of what Op emitted.
func (m *Modify) Tag(inserted, deleted int64) string {
	return fmt.Sprintf("%s %d", m.Verb, max(inserted, deleted))
}

// CreateTableAs is CREATE TABLE AS or SELECT INTO. The caller gives the table its id
// and regions, runs Fill unless NoData is set, and commits the table with its rows.
type CreateTableAs struct {
	// Create is what CREATE TABLE with the query's columns would be bound to.
	Create Command
	Query  *Query
	NoData bool
}

// Fill consumes the query, and returns the command that inserts its rows into table.
func (c *CreateTableAs) Fill(table *plan.Table) *Modify {
	return newModify(SelectInto, c.Query, &plan.Modify{Table: table, Insert: true, ShowsRows: true})
}

// newModify puts op on top of the query that computes its input.
func newModify(verb Verb, input *Query, op *plan.Modify) *Modify {
	op.Out = input.Plan.Namer.ModifyColumns()
	input.Plan.Root = plan.New(op, input.Plan.Root)
	return &Modify{Plan: input.Plan, Op: op, Verb: verb, Parameters: input.Parameters, Reads: input.Reads, Calls: input.Calls}
}

func (*Modify) command()        {}
func (*CreateTableAs) command() {}

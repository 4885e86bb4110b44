package planner

import (
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
)

// A Command is a bound statement: a pointer to one of the structs in this package.
type Command interface{ command() }

// Query returns rows.
type Query struct {
	// Plan holds no lateral join. Its root's columns have distinct ids.
	Plan *plan.Query
	// Columns name and type the result.
	Columns []types.Field
	// Parameters are the types of $1, $2 and so on, given or inferred.
	Parameters []types.Type
	// Reads are the tables and views that the statement itself names.
	Reads []Name
	// Calls are the users' functions that it names, with their schemas.
	Calls []Name
}

// Explain shows the plan of a *Query, a *Modify or a *CreateTableAs.
type Explain struct {
	Command Command
	// Analyze runs it too.
	Analyze bool
}

// Copy is COPY … TO.
type Copy struct {
	// Plan's root is Write, whose Staging is left for the caller to fill in.
	Plan  *plan.Query
	Write *plan.Write
}

// Set is SET or RESET. The caller checks the name and the value.
type Set struct {
	// Name is in lower case; SET TIME ZONE has "timezone". It is "" for RESET ALL.
	Name  string
	Value string
	// Reset asks for the default instead of Value.
	Reset bool
	// Local lasts until the transaction ends.
	Local bool
}

// SetModes is SET TRANSACTION or SET SESSION CHARACTERISTICS.
type SetModes struct {
	Modes []Set
}

// Show is SHOW.
type Show struct {
	// Name is in lower case. It is "" for SHOW ALL.
	Name string
}

// Transaction is BEGIN, COMMIT, ROLLBACK, or a statement about a savepoint.
type Transaction struct {
	Action TransactionAction
	// Modes are the settings that a BEGIN asks for.
	Modes []Set
	// Savepoint is the one to make, release or roll back to; "" if there is none.
	Savepoint string
}

// TransactionAction is what a Transaction does, spelled as its command tag.
type TransactionAction string

// The actions.
const (
	Begin     TransactionAction = "BEGIN"
	Commit    TransactionAction = "COMMIT"
	Rollback  TransactionAction = "ROLLBACK"
	Savepoint TransactionAction = "SAVEPOINT"
	Release   TransactionAction = "RELEASE"
)

func (*Query) command()       {}
func (*Explain) command()     {}
func (*Copy) command()        {}
func (*Set) command()         {}
func (*SetModes) command()    {}
func (*Show) command()        {}
func (*Transaction) command() {}

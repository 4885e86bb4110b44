// Package task has the words in which the features that are built on native tables, such
// as compaction and backup, ask the coordinator to run their plans. Each declares an
// interface of those methods of coordinator.Coordinator that it needs: they are in
// coordinator/tasks.go. It is not a supported API.
package task

import (
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
)

// Options say how a task's statement runs.
type Options struct {
	// Role is whose statement it is; "" is the administrator. It need not be able to log in.
	Role string
	// Background has it give way to all other queries.
	Background bool
	// Settings are applied as by SET.
	Settings map[string]string
}

// A Query is a logical plan to run as a statement of its own. It is admitted, retried,
// traced and kept in the history as any other, but no privilege is checked.
//
// Native tables that it reads at plan.Latest share one snapshot, taken when it runs. Those
// that it reads at an earlier commit, or as a feed, must be under a ledger.Hold.
type Query struct {
	Options
	// Label stands for its text in the history.
	Label string
	// Plan is consumed.
	Plan *plan.Query
	// Now, unless it is zero, stands for the statement's start in its expressions.
	Now time.Time
	// Verbatim applies only the rewrites that the plan cannot run without.
	Verbatim bool
	// Routine leaves it out of the history once it has ended, unless it failed or was slow.
	Routine bool
}

// Receive is lent each batch of a result, once the whole of it is safe from a retry.
type Receive func(*vector.Batch) error

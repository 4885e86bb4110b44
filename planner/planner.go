// Package planner turns SQL text into commands, and queries into logical plans.
// The packages below it carry a plan on from there: rewrite improves it, and
// distribute cuts it into fragments. It does no I/O, and is not a supported API.
package planner

import (
	"context"

	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/syntax"
)

// The words that callers share with the parser and the binder.
type (
	// A Statement is one parsed statement.
	Statement = syntax.Statement
	// A Catalog says what the names in a statement stand for.
	Catalog = bind.Catalog
	// A Name is the name of a relation.
	Name = bind.Name
	// A Relation is a table over files, a view, or literal rows.
	Relation = bind.Relation
	// A View is a stored query.
	View = bind.View
	// A Function is one that a user has defined.
	Function = bind.Function
	// A Session is what binding needs to know about the caller.
	Session = bind.Session
	// A Parameter is the value of a $n.
	Parameter = bind.Parameter
)

// Parse parses any number of statements. Positions in its errors, and in those of
// Bind, count from the start of sql.
func Parse(sql string) ([]Statement, error) { return syntax.Parse(sql) }

// Bind resolves a statement against the catalog, which it does not change.
func Bind(ctx context.Context, s Statement, catalog Catalog, session Session) (Command, error) {
	b := statementBinder{ctx, s, catalog, session}
	command, err := b.bind(s.Tree)
	if err != nil {
		return nil, err
	}
	return command, nil
}

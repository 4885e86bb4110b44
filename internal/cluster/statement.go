package cluster

import (
	"context"

	"github.com/querndb/quern/internal/types"
)

// An Executor runs the SQL that a worker was handed. A coordinator is one.
type Executor interface {
	// Execute runs a statement in a session of its own, and returns its command tag. Unlike
	// the other calls it is never repeated. receive, which may be nil, gets the result.
	Execute(ctx context.Context, statement Statement, receive func(Page) error) (tag string, err error)
}

// A Statement is SQL, and the session in which to run it.
type Statement struct {
	SQL string
	// Parameters are $1, $2 and so on, as text. Each takes its type from its place.
	Parameters []string
	// User is a role; "" is the first superuser. Nodes trust each other, so it needs no password.
	User string
	// Settings are assigned as by SET.
	Settings map[string]string
}

// A Page is part of a result. The first has only Columns, and the others only a Block.
type Page struct {
	Columns []types.Field
	// Block is a TsBlock, which the receiver may keep.
	Block []byte
}

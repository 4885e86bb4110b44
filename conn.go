package quern

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"strconv"
	"strings"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// A conn is a session. It is also its own open transaction.
type conn struct {
	session *coordinator.Session
	owned   *engine // nil unless it ends with the connection
}

func (c *conn) Close() error {
	if c.session.Close(); c.owned != nil {
		return c.owned.Close()
	}
	return nil
}

// IsValid keeps out of the pool a connection that was left in a transaction by a bare BEGIN.
func (c *conn) IsValid() bool { return !c.session.InTransaction() }

// Prepare only parses: a statement is bound each time that it runs.
func (c *conn) Prepare(query string) (driver.Stmt, error) {
	parsed, err := planner.Parse(query)
	if err != nil {
		return nil, publish(err)
	}
	return &stmt{c.session, parsed}, nil
}

func (c *conn) Begin() (driver.Tx, error) { return c.BeginTx(context.Background(), driver.TxOptions{}) }

func (c *conn) BeginTx(ctx context.Context, options driver.TxOptions) (driver.Tx, error) {
	if level := sql.IsolationLevel(options.Isolation); level > sql.LevelReadCommitted {
		return nil, publish(sqlerr.Unsupported("the isolation level %s", level))
	}
	if options.ReadOnly {
		return c, c.run(ctx, "BEGIN READ ONLY")
	}
	return c, c.run(ctx, "BEGIN")
}

func (c *conn) Commit() error { return c.run(context.Background(), "COMMIT") }

func (c *conn) Rollback() error { return c.run(context.Background(), "ROLLBACK") }

func (c *conn) run(ctx context.Context, command string) error {
	_, err := c.session.Execute(ctx, command, nil)
	return publish(err)
}

// A stmt is any number of statements. Only one alone can have parameters, or be queried.
type stmt struct {
	session *coordinator.Session
	parsed  []planner.Statement
}

func (*stmt) Close() error { return nil }

func (*stmt) NumInput() int { return -1 }

// CheckNamedValue makes an argument a planner.Parameter.
func (*stmt) CheckNamedValue(argument *driver.NamedValue) (err error) {
	if argument.Name != "" {
		return publish(sqlerr.Unsupported("a named parameter").WithHint("Write $1, $2 and so on."))
	}
	argument.Value, err = parameterOf(argument.Value)
	return publish(err)
}

func (s *stmt) bind(ctx context.Context, parsed planner.Statement, arguments []driver.NamedValue) (*coordinator.Statement, error) {
	parameters := make([]planner.Parameter, len(arguments))
	for i, argument := range arguments {
		parameters[i] = argument.Value.(planner.Parameter)
	}
	return s.session.PrepareLoosely(ctx, parsed, coordinator.Binding{Parameters: parameters})
}

// ExecContext counts the rows in the last statement's tag.
func (s *stmt) ExecContext(ctx context.Context, arguments []driver.NamedValue) (driver.Result, error) {
	if len(s.parsed) > 1 && len(arguments) > 0 {
		return nil, publish(sqlerr.New(sqlerr.SyntaxError, "cannot give parameters to %d statements at once", len(s.parsed)))
	}
	var tag string
	for _, parsed := range s.parsed {
		statement, err := s.bind(ctx, parsed, arguments)
		if err == nil {
			tag, err = statement.Run(ctx, func(context.Context, *vector.Batch) error { return nil })
		}
		if err != nil {
			return nil, publish(err)
		}
	}
	rows, _ := strconv.ParseInt(tag[strings.LastIndexByte(tag, ' ')+1:], 10, 64) // 0 if it has no count
	return driver.RowsAffected(rows), nil
}

// QueryContext waits for the first rows, so that it reports most failures itself.
func (s *stmt) QueryContext(ctx context.Context, arguments []driver.NamedValue) (driver.Rows, error) {
	if len(s.parsed) != 1 {
		return nil, publish(sqlerr.New(sqlerr.SyntaxError, "a query must be one statement, not %d", len(s.parsed)))
	}
	statement, err := s.bind(ctx, s.parsed[0], arguments)
	if err != nil {
		return nil, publish(err)
	}
	r := &rows{columns: statement.Columns, zone: statement.Zone(), cursor: statement.Open(ctx)}
	if r.batch, err = r.cursor.Next(); err != nil {
		r.cursor.Close()
		return nil, publish(err)
	}
	return r, nil
}

// Package sql calls the methods that take a context instead of these.

func (*stmt) Exec([]driver.Value) (driver.Result, error) { return nil, driver.ErrSkip }

func (*stmt) Query([]driver.Value) (driver.Rows, error) { return nil, driver.ErrSkip }

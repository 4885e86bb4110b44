package coordinator

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A Statement is bound to the catalog and the settings as Prepare found them. It
// runs once, and holds nothing that needs releasing if it never does.
type Statement struct {
	// ReturnsRows is true even of a query with no columns.
	ReturnsRows bool
	Columns     []types.Field
	// Parameters are the types of a query's $1, $2 and so on, given or inferred.
	Parameters []types.Type

	session *Session
	sql     string
	// caller is the traceparent under which the statement was prepared, or "".
	caller  string
	command planner.Command // nil for an empty statement
	// parsed and binding are kept to bind it again.
	parsed  planner.Statement
	binding Binding
	query   *query
	start   time.Time
	ran     atomic.Bool
	// assignments are the query's calls of set_config.
	assignments []planner.Set
}

// Prepare parses and binds one statement. It changes nothing.
func (s *Session) Prepare(ctx context.Context, sql string, parameters ...planner.Parameter) (*Statement, error) {
	return s.prepare(ctx, sql, func() (planner.Statement, error) { return ParseOne(sql) }, Binding{Parameters: parameters})
}

// A Binding gives a statement its parameters.
type Binding struct {
	Parameters []planner.Parameter
	// Rows, in their place, run an INSERT, an UPDATE or a DELETE for each, as one statement.
	Rows [][]planner.Parameter
	// Describe allows parameters beyond those given, and infers their types. The
	// statement is then not for running.
	Describe bool
}

// PrepareParsed is Prepare for a statement that is already parsed.
func (s *Session) PrepareParsed(ctx context.Context, parsed planner.Statement, binding Binding) (*Statement, error) {
	return s.prepare(ctx, parsed.Text, func() (planner.Statement, error) { return parsed, nil }, binding)
}

// ParseOne parses at most one statement. If there is none, the result has no Tree.
func ParseOne(sql string) (planner.Statement, error) {
	parsed, err := planner.Parse(sql)
	switch {
	case err != nil || len(parsed) == 0:
		return planner.Statement{}, err
	case len(parsed) > 1:
		return planner.Statement{}, sqlerr.New(sqlerr.SyntaxError, "cannot run %d statements at once", len(parsed)).WithHint("Send them one by one.")
	}
	return parsed[0], nil
}

func (s *Session) newStatement(ctx context.Context, sql string) *Statement {
	s.mu.Lock()
	q := &query{c: s.c, settings: s.settings}
	s.mu.Unlock()
	statement := &Statement{session: s, sql: sql, caller: telemetry.Parent(ctx), query: q, start: time.Now()}
	q.env = expr.Env{Zone: q.settings.zone, Now: statement.start.UnixMicro()}
	return statement
}

func (s *Session) prepare(ctx context.Context, sql string, parse func() (planner.Statement, error), binding Binding) (*Statement, error) {
	statement := s.newStatement(ctx, sql)
	if err := statement.guard(ctx, func(ctx context.Context) error {
		parsed, err := parse()
		if err == nil {
			if err := s.checkThrottle(parsed); err != nil {
				return err // it is not recorded, or a flood would push others out of the history
			}
			err = statement.bind(ctx, parsed, binding)
		}
		return statement.recordFailure(ctx, err)
	}); err != nil {
		return nil, err
	}
	return statement, nil
}

func (s *Statement) bind(ctx context.Context, parsed planner.Statement, binding Binding) error {
	if parsed.Tree == nil {
		return nil
	}
	q := s.query
	s.parsed, s.binding = parsed, binding
	session := planner.Session{Env: q.env, User: s.session.user.Name, Parameters: binding.Parameters, ParameterRows: binding.Rows, Describe: binding.Describe, Assign: s.deferSet, ID: s.session.id}
	session.Setting = func(name string) (string, bool) {
		value, err := q.settings.show(name)
		return value, err == nil
	}
	names, err := q.c.catalog.Snapshot(s.session.user, q.settings.schemas, q.c.systemTables(&q.settings, s.session.viewer(), s.session.user.Name))
	if err != nil {
		return err
	}
	if s.command, err = planner.Bind(ctx, parsed, names, session); err != nil {
		return err
	}
	s.Parameters, q.coverable = parametersOf(s.command), !names.Borrowed()
	switch command := s.command.(type) {
	case *planner.Query:
		s.ReturnsRows, s.Columns = true, command.Columns
	case *planner.Explain:
		s.ReturnsRows, s.Columns = true, catalog.TextFields("QUERY PLAN")
	case *planner.Copy:
		err = catalog.CheckFiles(names.Rights(), access.WriteFiles)
	case *planner.Call:
		err = s.bindCall(command)
	case *planner.Show:
		s.ReturnsRows = true
		s.Columns, _, err = q.settings.relation(command.Name)
	}
	return err
}

func parametersOf(command planner.Command) []types.Type {
	switch command := command.(type) {
	case *planner.Query:
		return command.Parameters
	case *planner.Modify:
		return command.Parameters
	case *planner.CreateTableAs:
		return command.Query.Parameters
	case *planner.Explain:
		return parametersOf(command.Command)
	}
	return nil
}

// rebind binds the statement to the catalog as it is now, for another run.
func (s *Statement) rebind(ctx context.Context) error {
	fresh := &Statement{session: s.session, query: s.query}
	if err := fresh.bind(ctx, s.parsed, s.binding); err != nil {
		return err
	}
	if !slices.EqualFunc(fresh.Columns, s.Columns, func(a, b types.Field) bool { return a.Name == b.Name && a.Type.Equal(b.Type) }) {
		return sqlerr.New(sqlerr.SerializationFailure, "the statement's columns changed before it could run").WithHint("Run it again.")
	}
	s.command, s.assignments = fresh.command, fresh.assignments
	return nil
}

// Zone returns the time zone in which the statement's values are to be shown.
func (s *Statement) Zone() *time.Location { return s.query.env.Location() }

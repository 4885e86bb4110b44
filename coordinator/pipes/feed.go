package pipes

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// The names under which a statement of this package finds what is in no schema.
const (
	rowsName, targetName, pluginName = "$rows", "$target", "$plugin"
	commitName, weightName           = "$commit", "$weight"
)

// A step is what a target takes at once: the changes after one commit and through
// another, or a snapshot as of that one.
type step struct {
	after, through plan.Commit
	snapshot       bool
	// saved says that the changes are in the backlog.
	saved bool
}

// A scope is a role's view of the catalog, with some tables and a function of its own.
type scope struct {
	*catalog.Snapshot
	tables map[string]*plan.Table
	plugin *bind.Function
	// of is the pipe whose step is being planned, if any.
	of pipe
}

func (m *Manager) newScope(role string, path []string) (*scope, error) {
	user, err := m.state().Policy().UserOf(role)
	if err != nil {
		return nil, err
	}
	snapshot, err := m.Host.Catalog().Snapshot(user, path, nil)
	return &scope{Snapshot: snapshot, tables: map[string]*plan.Table{}}, err
}

var errSubquery = sqlerr.New(sqlerr.InvalidParameterValue, "it must be one condition on the table's columns, with no subquery")

func (s *scope) Relation(_ context.Context, name planner.Name) (*planner.Relation, error) {
	if table := s.tables[name.String()]; table != nil {
		return &planner.Relation{Table: table}, nil
	}
	return nil, errSubquery
}

func (s *scope) Function(ctx context.Context, name planner.Name) (*bind.Function, error) {
	if name.String() == pluginName {
		return s.plugin, nil
	}
	// A filter keeps its function, though another comes earlier on its path.
	needs := s.State().Ties(s.of.ref()).Needs
	for _, schema := range s.of.Path {
		kept := planner.Name{Schema: schema, Name: name.Name}
		if name.Schema == "" && slices.ContainsFunc(needs, func(need catalog.Dependency) bool { return need.On == catalog.FunctionRef(kept) }) {
			name = kept
		}
	}
	return s.Snapshot.Function(ctx, name)
}

func (s *scope) bind(ctx context.Context, sql string) (planner.Command, error) {
	statements, err := planner.Parse(sql)
	if err == nil && len(statements) != 1 {
		err = errSubquery
	}
	var command planner.Command
	if err == nil {
		command, err = planner.Bind(ctx, statements[0], s, planner.Session{
			Env: expr.Env{Zone: time.UTC, Now: cmp.Or(s.of.Created, time.Now()).UnixMicro(), Done: ctx.Done()}, User: s.Rights().Name,
			Setting: func(string) (string, bool) { return "", false },
		})
	}
	if err != nil {
		unplaced := *sqlerr.From(err) // the user has not seen this statement
		unplaced.Position = 0
		return nil, &unplaced
	}
	return command, nil
}

func (s *scope) query(ctx context.Context, sql string) (*planner.Query, error) {
	command, err := s.bind(ctx, sql)
	if err != nil {
		return nil, err
	}
	return command.(*planner.Query), nil
}

// asTask returns a plan as a statement of a role's, which reads times as bind does.
func asTask(role, label string, logical *plan.Query) task.Query {
	return task.Query{Options: task.Options{Role: role, Settings: map[string]string{"timezone": "UTC"}}, Label: "-- " + label, Plan: logical}
}

// sending returns the plan of a step as a statement of the owner's.
func (p pipe) sending(logical *plan.Query) task.Query {
	query := asTask(p.owner, "pipe "+p.name, logical)
	query.Now = p.Created
	return query
}

// listOf joins what each of some things is as SQL.
func listOf[T any](things []T, separator string, spell func(int, T) string) string {
	parts := make([]string, len(things))
	for i, thing := range things {
		parts[i] = spell(i, thing)
	}
	return strings.Join(parts, separator)
}

func quoted(_ int, c catalog.Column) string { return sqltext.Name(c.Name) }

// holds reports whether t is of a kind, or has a part that is.
func holds(t types.Type, kind types.Kind) bool {
	return t.Kind == kind || slices.ContainsFunc(t.Fields(), func(f types.Field) bool { return holds(f.Type, kind) })
}

// source returns the pipe's table, with the names that the pipe has for its columns.
func (p pipe) source(state *catalog.State) (*plan.Table, error) {
	table := state.Table(p.Table)
	if table == nil {
		return nil, errDropped
	}
	source := table.Plan()
	for i, field := range source.Native.Fields {
		source.Fields[i].Name = fmt.Sprint("$added", i)
		if j := slices.IndexFunc(p.Columns, func(c catalog.Column) bool { return c.ID == field.ID }); j >= 0 {
			source.Fields[i].Name = p.Columns[j].Name
		}
	}
	return source, nil
}

// read has the scope find the rows of a step, and returns their query: the pipe's columns,
// the commit and the weight.
func (p pipe) read(s *scope, of step) (sql string, err error) {
	table, err := p.source(s.State())
	if err != nil {
		return "", err
	}
	tail := fmt.Sprintf("%q, %q FROM %q", commitName, weightName, rowsName)
	switch backlog := s.State().Table(p.Backlog); {
	case of.snapshot:
		table, tail = table.At(of.through), fmt.Sprintf("%d::bigint AS %q, 1::bigint AS %q FROM %q", of.through, commitName, weightName, rowsName)
	case !of.saved:
		table = table.With(plan.CommitField).Changes(of.after, of.through)
	case backlog == nil:
		return "", errDropped
	default:
		table, tail = backlog.Plan(), fmt.Sprintf("%s WHERE %q > %d", tail, commitName, of.after)
	}
	s.tables[rowsName] = table
	return "SELECT " + listOf(p.Columns, ", ", quoted) + ", " + tail, nil
}

// filtered returns what passes the filter of a table or subquery. The line ends any comment.
func (p pipe) filtered(from string) string {
	return fmt.Sprintf("SELECT * FROM %s AS %s WHERE (%s\n)", from, sqltext.Name(p.Alias), p.Filter)
}

// checkFilter makes sure that the filter is a function of one row alone, since a row's
// deletion must pass it just if its insertion did. It returns the users' functions in it.
func (p pipe) checkFilter(ctx context.Context, s *scope) (calls []planner.Name, err error) {
	if s.tables[rowsName], err = p.source(s.State()); err != nil {
		return nil, err
	}
	query, err := s.query(ctx, p.filtered(sqltext.Name(rowsName)))
	if err != nil {
		return nil, err
	}
	query.Plan.Root.Walk(func(n *plan.Node) {
		switch n.Op.(type) {
		case *plan.Scan, *plan.Filter, *plan.Project:
		default:
			err = errSubquery
		}
		n.EachExpr(func(root **expr.Expr) {
			(*root).Walk(func(e *expr.Expr) {
				if e.ReadsClock() || e.IsVolatile() {
					err = sqlerr.Unsupported("a function whose result changes by itself").WithHint("Every function in it must be IMMUTABLE.")
				}
			})
		})
	})
	return query.Calls, err
}

// plan returns that of a step. shape is given the query of what passes the filter and the
// plugin, in the columns of read, and returns the one to run.
func (m *Manager) plan(ctx context.Context, p pipe, of step, shape func(rows string) string) (*plan.Query, error) {
	s, err := m.newScope(p.owner, p.Path)
	if err != nil {
		return nil, err
	}
	s.of = p
	sql, err := p.read(s, of)
	if err != nil {
		return nil, err
	}
	if p.Filter != "" {
		sql = p.filtered("(" + sql + ")")
	}
	if p.Plugin != "" {
		if s.plugin, err = pluginNamed(s.State(), p.Plugin); err != nil {
			return nil, err
		}
		sql = throughPlugin(p.Columns, sql)
	}
	query, err := s.query(ctx, shape(sql))
	if err != nil {
		return nil, err
	}
	return query.Plan, nil
}

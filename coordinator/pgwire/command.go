package pgwire

import (
	"context"
	"fmt"
	"slices"

	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

// The bits of DeclareCursorStmt.Options.
const (
	cursorBinary = 1 << 0
	cursorScroll = 1 << 1
	cursorHold   = 1 << 5
)

// bindCommand fills in p if the statement is about what the connection holds: its
// cursors, its prepared statements, or its stream of COPY data.
func (c *connection) bindCommand(ctx context.Context, p *portal, parsed planner.Statement, binding coordinator.Binding) error {
	switch n := parsed.Tree.GetNode().(type) {
	case *pg.Node_DeclareCursorStmt:
		return c.bindDeclare(ctx, p, parsed, binding)
	case *pg.Node_FetchStmt:
		return c.bindFetch(p, n.FetchStmt)
	case *pg.Node_ClosePortalStmt:
		p.does(func(context.Context) (string, error) { return c.closeCursor(n.ClosePortalStmt.Portalname) })
	case *pg.Node_PrepareStmt:
		p.does(func(ctx context.Context) (string, error) { return "PREPARE", c.prepare(ctx, p.source, parsed) })
	case *pg.Node_ExecuteStmt:
		return c.bindExecute(ctx, p, parsed, binding)
	case *pg.Node_DeallocateStmt:
		p.does(func(context.Context) (string, error) { return c.deallocate(n.DeallocateStmt.Name) })
	case *pg.Node_DiscardStmt:
		p.does(func(context.Context) (string, error) { return c.discard(n.DiscardStmt.Target) })
	case *pg.Node_UnlistenStmt: // pools send it, and nothing can be listened to
		p.does(func(context.Context) (string, error) { return "UNLISTEN", nil })
	case *pg.Node_CopyStmt:
		if n.CopyStmt.Filename == "" && !n.CopyStmt.IsFrom {
			return c.bindCopy(ctx, p, parsed, binding)
		}
	}
	return nil
}

func (p *portal) does(command func(context.Context) (tag string, err error)) {
	p.command = func(ctx context.Context, _ int64) (string, error) { return command(ctx) }
}

func (c *connection) bindDeclare(ctx context.Context, p *portal, parsed planner.Statement, binding coordinator.Binding) error {
	n := parsed.Tree.GetDeclareCursorStmt()
	if n.Options&cursorScroll != 0 {
		return sqlerr.Unsupported("a SCROLL cursor")
	}
	parsed.Tree = n.Query
	cursor, err := c.newPortal(ctx, p.source, parsed, binding)
	if err != nil {
		return err
	}
	cursor.binary = slices.Repeat([]bool{n.Options&cursorBinary != 0}, len(cursor.columns))
	p.parameters = cursor.parameters
	p.does(func(context.Context) (string, error) {
		if cursor.held, cursor.pending = n.Options&cursorHold != 0, c.session.InTransaction(); !cursor.held && !cursor.pending {
			return "", sqlerr.New(sqlerr.NoActiveTransaction, "DECLARE CURSOR can only be used in transaction blocks").WithHint("BEGIN first, or declare it WITH HOLD.")
		}
		return "DECLARE CURSOR", c.addPortal(n.Portalname, cursor)
	})
	return nil
}

func (c *connection) bindFetch(p *portal, n *pg.FetchStmt) error {
	cursor, err := c.portal(n.Portalname)
	if err != nil {
		return err
	}
	skip, count := int64(0), n.HowMany
	switch {
	case cursor.statement == nil || !cursor.returnsRows:
		return sqlerr.New(sqlerr.WrongState, "portal %q is not a query", n.Portalname)
	case n.Direction == pg.FetchDirection_FETCH_ABSOLUTE:
		return sqlerr.Unsupported("fetching at an absolute position")
	case n.Direction == pg.FetchDirection_FETCH_BACKWARD, count < 0, count == 0 && !n.Ismove:
		return sqlerr.New(sqlerr.WrongState, "cursor can only scan forward")
	case n.Direction == pg.FetchDirection_FETCH_RELATIVE && count > 0:
		skip, count = count-1, 1
	}
	if !n.Ismove {
		p.returnsRows, p.columns, p.binary = true, cursor.columns, cursor.binary
	}
	var fetched int64
	p.command = func(ctx context.Context, limit int64) (string, error) {
		if _, err := c.fetch(ctx, cursor, skip, nil); err != nil {
			return "", err
		}
		if skip = 0; n.Ismove {
			moved, err := c.fetch(ctx, cursor, count, nil)
			return fmt.Sprint("MOVE ", moved), err
		}
		rows, err := c.fetch(ctx, cursor, min(limit, count-fetched), newDataRows(p.binary, cursor.statement.Zone()))
		if fetched += rows; rows == limit {
			return "", err
		}
		return fmt.Sprint("FETCH ", rows), err
	}
	return nil
}

func (c *connection) closeCursor(name string) (tag string, err error) {
	if name == "" {
		c.closePortals(func(*portal) bool { return true })
		return "CLOSE CURSOR ALL", nil
	}
	_, err = c.portal(name)
	c.closePortal(name)
	return "CLOSE CURSOR", err
}

// prepare runs PREPARE name (types) AS query.
func (c *connection) prepare(ctx context.Context, source string, parsed planner.Statement) error {
	n := parsed.Tree.GetPrepareStmt()
	s := &prepared{source: source, parsed: parsed}
	s.parsed.Tree = n.Query
	var nulls []*pg.Node
	for _, name := range n.Argtypes {
		nulls = append(nulls, cast(&pg.Node{Node: &pg.Node_AConst{AConst: &pg.A_Const{Isnull: true}}}, name.GetTypeName()))
	}
	declared, err := c.session.PrepareParsed(ctx, selectList(parsed, nulls), coordinator.Binding{Describe: true})
	if err != nil {
		return err
	}
	for _, column := range declared.Columns {
		oid, _, _ := catalog.DescribeType(column.Type)
		s.parameters = append(s.parameters, oid)
	}
	if err := c.infer(ctx, s); err != nil {
		return err
	}
	return c.remember(n.Name, s)
}

// bindExecute makes p the portal of the statement that EXECUTE names.
func (c *connection) bindExecute(ctx context.Context, p *portal, parsed planner.Statement, binding coordinator.Binding) error {
	n := parsed.Tree.GetExecuteStmt()
	s, err := c.statement(n.Name)
	switch {
	case err != nil:
		return err
	case s.parsed.Tree.GetSelectStmt() == nil && !planner.ChangesRows(s.parsed):
		return sqlerr.Unsupported("EXECUTE of this statement")
	case len(n.Params) != len(s.parameters):
		return sqlerr.New(sqlerr.SyntaxError, "prepared statement %q takes %d parameters, not %d", n.Name, len(s.parameters), len(n.Params))
	}
	var parameters []planner.Parameter
	if len(n.Params) > 0 {
		if parameters, err = c.evaluate(ctx, parsed, s.parameters, binding); err != nil {
			return err
		}
	}
	named, err := c.instantiate(ctx, s, parameters)
	if err == nil {
		*p = *named
		p.parameters = nil
	}
	return err
}

// evaluate computes the arguments of an EXECUTE, as the types of oids.
func (c *connection) evaluate(ctx context.Context, parsed planner.Statement, oids []uint32, binding coordinator.Binding) (values []planner.Parameter, err error) {
	arguments := slices.Clone(parsed.Tree.GetExecuteStmt().Params)
	for i, oid := range oids {
		known, _ := catalog.FindType(oid) // the statement was described with it
		name := &pg.TypeName{Names: []*pg.Node{pg.MakeStrNode(known.Name)}, Location: -1}
		if oid == known.ArrayOID {
			name.ArrayBounds = []*pg.Node{pg.MakeIntNode(-1)}
		}
		arguments[i] = cast(arguments[i], name)
	}
	statement, err := c.session.PrepareParsed(ctx, selectList(parsed, arguments), coordinator.Binding{Parameters: binding.Parameters})
	if err != nil {
		return nil, err
	}
	tag, err := statement.Run(ctx, func(_ context.Context, b *vector.Batch) error {
		if b.Rows == 1 && values == nil {
			for _, column := range b.Columns {
				values = append(values, planner.Parameter{Type: column.Type(), Value: column.Value(0)})
			}
		}
		return nil
	})
	if err == nil && tag != "SELECT 1" {
		err = sqlerr.Unsupported("a set-returning function among the parameters of EXECUTE")
	}
	return values, err
}

func cast(value *pg.Node, to *pg.TypeName) *pg.Node {
	return &pg.Node{Node: &pg.Node_TypeCast{TypeCast: &pg.TypeCast{Arg: value, TypeName: to, Location: -1}}}
}

// selectList returns a query, in the place of another statement, that selects values.
func selectList(in planner.Statement, values []*pg.Node) planner.Statement {
	query := &pg.SelectStmt{}
	for _, value := range values {
		query.TargetList = append(query.TargetList, pg.MakeResTargetNodeWithVal(value, -1))
	}
	in.Tree = &pg.Node{Node: &pg.Node_SelectStmt{SelectStmt: query}}
	return in
}

func (c *connection) deallocate(name string) (tag string, err error) {
	if name == "" {
		clear(c.statements)
		c.statementBytes = 0
		return "DEALLOCATE ALL", nil
	}
	_, err = c.statement(name)
	c.forget(name)
	return "DEALLOCATE", err
}

// discard has work only for ALL: there are no sequences, temporary tables or kept plans.
func (c *connection) discard(target pg.DiscardMode) (tag string, err error) {
	if target == pg.DiscardMode_DISCARD_ALL {
		if c.session.InTransaction() {
			return "", sqlerr.New(sqlerr.ActiveTransaction, "DISCARD ALL cannot run inside a transaction block")
		}
		c.closePortals(func(*portal) bool { return true })
		c.session.Reset()
		_, err = c.deallocate("")
	}
	return "DISCARD " + target.String()[len("DISCARD_"):], err
}

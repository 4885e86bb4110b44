package pgwire

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	pg "github.com/pganalyze/pg_query_go/v6"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
)

const allRows = math.MaxInt64

// A portal is a statement with its parameters, ready to run or part-way through.
type portal struct {
	source      string
	tree        *pg.Node // nil for an empty statement
	parameters  []types.Type
	returnsRows bool
	columns     []types.Field
	// binary is by column; nil means all text.
	binary []bool
	// held lets it outlive its transaction, and pending says that this is still open.
	held, pending bool

	// Either the coordinator runs statement, or the connection runs command.
	statement *coordinator.Statement
	command   func(ctx context.Context, limit int64) (tag string, err error)

	cursor *coordinator.Cursor // nil until the first fetch
	// batch is the cursor's latest, of which the rows before next have been fetched.
	batch *vector.Batch
	next  int
	// fault is why it cannot go on.
	fault error
}

// query handles a simple query. Each of its statements is atomic alone.
func (c *connection) query(ctx context.Context, sql string) error {
	c.forget("")
	c.closePortal("")
	c.source = sql
	statements, err := planner.Parse(sql)
	if err == nil && len(statements) == 0 {
		c.send(&pgproto3.EmptyQueryResponse{})
	}
	for i := 0; err == nil && i < len(statements); i++ {
		var p *portal
		if p, err = c.newPortal(ctx, sql, statements[i], coordinator.Binding{}); err != nil {
			break
		}
		if p.returnsRows {
			c.describeRows(p)
		}
		err = c.execute(ctx, p, 0)
		p.close()
	}
	return err
}

// newPortal binds a statement. The portal holds nothing until it is fetched from.
func (c *connection) newPortal(ctx context.Context, source string, parsed planner.Statement, binding coordinator.Binding) (*portal, error) {
	c.source = source
	p := &portal{source: source, tree: parsed.Tree}
	if err := c.checkUsable(p); err != nil {
		return nil, err
	}
	if err := c.bindCommand(ctx, p, parsed, binding); err != nil || p.command != nil || p.statement != nil {
		return p, err
	}
	statement, err := c.session.PrepareParsed(ctx, parsed, binding)
	if err != nil {
		return nil, err
	}
	p.statement, p.parameters, p.returnsRows, p.columns = statement, statement.Parameters, statement.ReturnsRows, statement.Columns
	return p, nil
}

// checkUsable allows a failed transaction only the statements that end the failure.
func (c *connection) checkUsable(p *portal) error {
	switch p.tree.GetTransactionStmt().GetKind() {
	case pg.TransactionStmtKind_TRANS_STMT_COMMIT, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK, pg.TransactionStmtKind_TRANS_STMT_ROLLBACK_TO:
	default:
		if c.failed && p.tree != nil {
			return sqlerr.New(sqlerr.InFailedTransaction, "current transaction is aborted, commands ignored until end of transaction block")
		}
	}
	return nil
}

// execute runs p, and sends at most limit rows if that is above 0.
func (c *connection) execute(ctx context.Context, p *portal, limit int64) (err error) {
	if c.source = p.source; limit <= 0 {
		limit = allRows
	}
	var tag string
	switch err = c.checkUsable(p); {
	case err != nil:
	case p.tree == nil:
		c.send(&pgproto3.EmptyQueryResponse{})
		return nil
	case p.fault != nil:
		err = p.fault
	case p.command != nil:
		tag, err = p.command(ctx, limit)
	case p.statement.Input() != nil:
		tag, err = c.copyIn(ctx, p.statement)
	case p.returnsRows:
		tag, err = c.sendRows(ctx, p, limit)
	default:
		tag, err = c.runSilent(ctx, p)
	}
	switch {
	case err != nil:
	case tag == "":
		c.send(&pgproto3.PortalSuspended{})
	default:
		c.send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
		if !p.returnsRows {
			p.fault = sqlerr.New(sqlerr.WrongState, "the portal has already run")
		}
	}
	return err
}

// sendRows returns no tag if it stopped at the limit.
func (c *connection) sendRows(ctx context.Context, p *portal, limit int64) (tag string, err error) {
	rows, err := c.fetch(ctx, p, limit, newDataRows(p.binary, p.statement.Zone()))
	if err != nil || rows == limit {
		return "", err
	}
	if tag = p.cursor.Tag(); strings.HasPrefix(tag, "SELECT") {
		tag = fmt.Sprint("SELECT ", rows)
	}
	return tag, nil
}

// runSilent runs a statement that returns no rows, and may end a transaction.
func (c *connection) runSilent(ctx context.Context, p *portal) (tag string, err error) {
	statement, control := p.statement, p.tree.GetTransactionStmt()
	if c.failed && control.GetKind() == pg.TransactionStmtKind_TRANS_STMT_COMMIT {
		if statement, err = c.session.Prepare(ctx, "ROLLBACK"); err != nil {
			return "", err
		}
	}
	was := c.session.InTransaction()
	if tag, err = statement.Run(ctx, nil); err == nil && control != nil {
		c.failed = false
	}
	if was && !c.session.InTransaction() {
		c.closePortals(func(other *portal) bool {
			undone := other.pending && tag != string(planner.Commit)
			other.pending = false
			return !other.held || undone
		})
	}
	return tag, err
}

// A rowEncoder appends rows of a batch to dst, as messages.
type rowEncoder interface {
	// load is lent the batch until it is next called.
	load(*vector.Batch)
	appendRow(dst []byte, row int) ([]byte, error)
}

// fetch sends p's next rows, or skips them if encoder is nil. It returns fewer than
// limit only at the end.
func (c *connection) fetch(ctx context.Context, p *portal, limit int64, encoder rowEncoder) (rows int64, err error) {
	if c.source = p.source; p.fault != nil {
		return 0, p.fault
	}
	if p.cursor == nil {
		p.cursor = p.statement.Open(c.alive)
	}
	cursor := p.cursor
	defer context.AfterFunc(ctx, func() { cursor.Cancel(context.Cause(ctx)) })()
	for rows < limit && err == nil {
		if p.batch == nil || p.next == p.batch.Rows {
			p.next = 0
			if p.batch, err = cursor.Next(); p.batch == nil {
				break
			}
		}
		n := int(min(int64(p.batch.Rows-p.next), limit-rows))
		if encoder != nil {
			err = c.encodeRows(encoder, p.batch, p.next, p.next+n)
		}
		p.next, rows = p.next+n, rows+int64(n)
	}
	if err != nil {
		p.close()
	}
	return rows, err
}

func (c *connection) encodeRows(encoder rowEncoder, b *vector.Batch, from, to int) error {
	encoder.load(b)
	for row := from; row < to; row++ {
		out, err := encoder.appendRow(c.out, row)
		if err != nil {
			return err
		}
		if c.out = out; len(out) >= flushBytes {
			if err := c.flush(); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *portal) close() {
	if p.cursor != nil {
		p.cursor.Close()
	}
	p.cursor, p.batch, p.fault = nil, nil, errPortalClosed
}

var errPortalClosed = sqlerr.New(sqlerr.WrongState, "the portal has failed or is closed, and cannot be run")

func (c *connection) portal(name string) (*portal, error) {
	if p := c.portals[name]; p != nil {
		return p, nil
	}
	return nil, sqlerr.New(sqlerr.InvalidCursorName, "cursor or portal %q does not exist", name)
}

func (c *connection) addPortal(name string, p *portal) error {
	switch {
	case c.portals[name] != nil:
		return sqlerr.New(sqlerr.DuplicateCursor, "cursor or portal %q already exists", name)
	case name != "" && len(c.portals) >= MaxPortals:
		return sqlerr.New(sqlerr.ConfigurationLimit, "a session may have %d open cursors and portals", MaxPortals).WithHint("Close some.")
	}
	c.portals[name] = p
	return nil
}

func (c *connection) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		delete(c.portals, name)
	}
}

func (c *connection) closePortals(which func(*portal) bool) {
	for name, p := range c.portals {
		if which(p) {
			c.closePortal(name)
		}
	}
}

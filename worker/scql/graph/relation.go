package graph

import (
	"context"
	"strings"
	"sync"

	"github.com/querndb/quern/exchange/tsblock"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqltext"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
)

// relationRows is the guess at a relation's size, which only orders joins.
const relationRows = 100_000

// A relation is a table or view of the coordinator's catalog that a party offers.
type relation struct {
	Table
	executor cluster.Executor
}

func (r relation) selecting(columns, rest string) cluster.Statement {
	from := sqltext.Name(r.Relation.Name)
	if r.Relation.Schema != "" {
		from = sqltext.Name(r.Relation.Schema) + "." + from
	}
	return cluster.Statement{SQL: "SELECT " + columns + " FROM " + from + rest, User: r.User}
}

// describe returns a table that has the relation's columns, and no files.
func (r relation) describe(ctx context.Context) (*plan.Table, error) {
	table := &plan.Table{Name: r.Name, Rows: relationRows}
	_, err := r.executor.Execute(ctx, r.selecting("*", " LIMIT 0"), func(page cluster.Page) error {
		table.Fields = append(table.Fields, page.Columns...)
		return nil
	})
	return table, err
}

// replace turns n, a scan of the table that describe returned, into a read of a new inlet
// of edges. The rows stop coming when ctx ends.
func (r relation) replace(ctx context.Context, n *plan.Node, edges *edges) {
	scan := n.Op.(*plan.Scan)
	var columns []string
	for i, field := range scan.Fields {
		column := sqltext.Name(scan.Table.Fields[field].Name)
		if t := scan.Read[i].Type; !t.IsNested() { // in case it has changed since describe
			column += "::" + t.String()
		}
		columns = append(columns, column)
	}
	stream := &pageStream{reader: tsblock.NewReader(plan.Types(scan.Read)), pages: make(chan []byte, 2)}
	ctx, stream.stop = context.WithCancel(ctx)
	stream.start = sync.OnceFunc(func() { go stream.fetch(ctx, r.executor, r.selecting(strings.Join(columns, ", "), "")) })
	edges.inlets = append(edges.inlets, stream)

	rows := plan.New(&plan.Receive{Exchange: plan.ExchangeID(len(edges.inlets) - 1), Out: scan.Read})
	rows.ID = n.ID
	if len(scan.Filters) > 0 {
		rows = plan.New(&plan.Filter{Condition: expr.And(scan.Filters...)}, rows)
		rows.ID = n.ID
	}
	n.Op, n.Inputs = &plan.Project{Out: plan.Pass(n.Columns()...)}, []*plan.Node{rows}
}

// A pageStream is an inlet, for one driver, of the result of a query at the coordinator. That
// starts only when its rows are first wanted.
type pageStream struct {
	start   func()
	stop    context.CancelFunc
	reader  *tsblock.Reader
	open    bool
	pages   chan []byte // closed after err is set
	err     error
	changed wait.Signal
}

func (s *pageStream) fetch(ctx context.Context, executor cluster.Executor, query cluster.Statement) {
	_, s.err = executor.Execute(ctx, query, func(page cluster.Page) error {
		if page.Block == nil {
			return nil
		}
		select {
		case s.pages <- page.Block:
			s.changed.Notify()
			return nil
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	})
	close(s.pages)
	s.changed.Notify()
}

func (*pageStream) Senders() int                        { return 1 }
func (s *pageStream) NewReader(int) cluster.BlockReader { return s }
func (s *pageStream) Close()                            { s.stop() }
func (*pageStream) BytesReceived() int64                { return 0 }

func (s *pageStream) Next() (*vector.Batch, error) {
	if s.open {
		if b := s.reader.Next(); b != nil {
			return b, nil
		}
		s.open = false
	}
	s.start()
	blocked := s.changed.Wait(wait.Input)
	select {
	case page, more := <-s.pages:
		if !more {
			return nil, s.err
		}
		if err := s.reader.Open(page); err != nil {
			return nil, err
		}
		s.open = true
		return nil, wait.ErrYield
	default:
		return nil, blocked
	}
}

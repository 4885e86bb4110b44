package graph

import (
	"context"
	"sync"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
	"github.com/querndb/quern/planner/distribute"
	"github.com/querndb/quern/planner/rewrite"
)

// query runs a SELECT over a catalog. It converts column i to want[i], or if want is nil to
// the class that is nearest its type. place replaces each scan with what is to run.
func (s *step) query(sql string, catalog planner.Catalog, want []pb.PrimitiveDataType, edges *edges, place func(*plan.Node)) ([]*value, error) {
	ctx, env := s.Job.Context(), expr.Env{Now: s.began.UnixMicro()}
	logical, err := bindQuery(ctx, sql, catalog, env)
	if err != nil {
		return nil, err
	}
	values, err := convertResult(logical, want)
	if err != nil {
		return nil, err
	}
	if err := rewrite.Optimize(logical, rewrite.Options{Env: env, Minimal: len(edges.inlets) > 0}); err != nil {
		return nil, err
	}
	fragments, err := distribute.Fragments(logical, distribute.Options{Workers: 1})
	if err != nil {
		return nil, err
	}
	splits := map[plan.NodeID][]plan.Split{}
	fragments[0].Walk(func(n *plan.Node) {
		if _, ok := n.Op.(*plan.Scan); ok {
			place(n)
		}
		if scan, ok := n.Op.(*plan.Scan); ok && err == nil {
			splits[n.ID], err = s.Job.Store().Splits(ctx, scan, env)
		}
	})
	if err != nil {
		return nil, err
	}
	edges.held.Account = s.scratch
	for _, v := range values {
		edges.result.Columns = append(edges.result.Columns, v.column)
	}
	profile, err := s.Job.Execute(fragments[0], splits, plan.Settings{Now: env.Now}, edges)
	if err == nil {
		telemetry.RecordInstance(s.span.Parent(), cluster.Report{State: cluster.Finished, Profile: profile})
	}
	return values, err
}

func parseQuery(sql string) (planner.Statement, error) {
	statements, err := planner.Parse(sql)
	if err != nil {
		return planner.Statement{}, err
	} else if len(statements) != 1 || statements[0].Tree.GetSelectStmt() == nil {
		return planner.Statement{}, sqlerr.New(sqlerr.InsufficientPrivilege, "its SQL must be one SELECT")
	}
	return statements[0], nil
}

func bindQuery(ctx context.Context, sql string, catalog planner.Catalog, env expr.Env) (*plan.Query, error) {
	statement, err := parseQuery(sql)
	if err != nil {
		return nil, err
	}
	command, err := planner.Bind(ctx, statement, catalog, planner.Session{Env: env})
	if err != nil {
		return nil, err
	}
	return command.(*planner.Query).Plan, nil
}

// convertResult tops a plan with the conversions of its columns, and returns empty values for them.
func convertResult(q *plan.Query, want []pb.PrimitiveDataType) (values []*value, err error) {
	columns := q.Root.Columns()
	if want != nil && len(want) != len(columns) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "its SQL gives %d columns for %d outputs", len(columns), len(want))
	}
	top := &plan.Project{}
	for i, column := range columns {
		elem := nearestClass(column.Type).widest()
		if want != nil {
			elem = want[i]
		}
		converted, err := convert(column.Ref(), elem)
		if err != nil {
			return nil, err
		}
		top.Out = append(top.Out, plan.Assignment{Column: q.Namer.Column(column.Name, converted.Type), Expr: converted})
		values = append(values, &value{elem: elem, column: vector.New(converted.Type)})
	}
	q.Root = plan.New(top, q.Root)
	return values, nil
}

func nearestClass(t types.Type) class {
	switch {
	case t.Kind == types.KindBool:
		return booleans
	case t.IsInteger(), t.Kind == types.KindDecimal && t.Scale == 0:
		return integers
	case t.IsNumber():
		return floats
	}
	return texts
}

// convert casts as SCQL does: fractions are cut off, and a time becomes seconds.
func convert(e *expr.Expr, to pb.PrimitiveDataType) (_ *expr.Expr, err error) {
	cast := func(t types.Type) {
		if err == nil {
			e, err = expr.Cast(e, t)
		}
	}
	call := func(name string, first ...*expr.Expr) {
		if err == nil {
			e, err = expr.Call(name, append(first, e)...)
		}
	}
	switch from, class := e.Type, classOf(to); {
	case class == texts:
	case from.IsDateOrTimestamp(), isTime(to) && nearestClass(from) == texts:
		cast(types.Timestamp)
		call("extract", expr.Constant(types.Text, types.StringValue("epoch")))
		call("floor")
	case class == integers && nearestClass(from) == floats:
		call("trunc")
	case class == booleans && from.IsNumber():
		call(expr.NotEqual, expr.Constant(types.Int32, types.IntValue(0)))
	case from.Kind == types.KindBool && class == floats:
		cast(types.Int32)
	case to == pb.PrimitiveDataType_FLOAT32:
		cast(types.Float32)
	}
	cast(classOf(to).sqlType())
	return e, err
}

// compute runs a query over the table t, whose columns are the given plain values as c0, c1
// and so on, and n, the number of each row. The query has no WHERE, JOIN or LIMIT.
func (s *step) compute(sql string, want []pb.PrimitiveDataType, in ...*value) ([]*value, error) {
	if err := sameRows(in...); err != nil {
		return nil, err
	}
	table := &plan.Table{Name: "t", Rows: float64(in[0].rows())}
	var columns []*vector.Vector
	for i, v := range in {
		if v.isHashes() {
			return nil, errHashes
		}
		table.Fields, columns = append(table.Fields, types.Field{Name: ref(i), Type: v.column.Type()}), append(columns, v.column)
	}
	table.Fields, columns = append(table.Fields, types.Field{Name: "n", Type: types.Int64}), append(columns, nil)
	input := &feed{rows: in[0].rows()}
	return s.query(sql, oneTable{table: table}, want, &edges{inlets: []cluster.Inlet{input}}, func(n *plan.Node) {
		scan := n.Op.(*plan.Scan)
		for i, field := range scan.Fields {
			input.columns = append(input.columns, columns[field])
			input.batch.Columns = append(input.batch.Columns, vector.New(scan.Read[i].Type))
		}
		n.Op, n.Rows = &plan.Receive{Out: scan.Read}, 0 // so few rows get one driver, which keeps their order
	})
}

var errHashes = sqlerr.Unsupported("computing on a secret string that was made public")

// computeOne is compute for a query of one column. want may be undefined.
func (s *step) computeOne(sql string, want pb.PrimitiveDataType, in ...*value) (*value, error) {
	var wanted []pb.PrimitiveDataType
	if classOf(want) != noClass {
		wanted = append(wanted, want)
	}
	values, err := s.compute(sql, wanted, in...)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

type oneTable struct {
	noFiles
	table *plan.Table
}

func (c oneTable) Relation(context.Context, planner.Name) (*planner.Relation, error) {
	return &planner.Relation{Table: c.table}, nil
}

// noFiles is the part of a catalog that gives nothing away.
type noFiles struct{}

func (noFiles) Files(context.Context, plan.Format, []string, map[string]string) (*plan.Table, error) {
	return nil, sqlerr.New(sqlerr.InsufficientPrivilege, "a plan may read only the tables that this party offers")
}

func (noFiles) Function(context.Context, planner.Name) (*bind.Function, error) { return nil, nil }

func (noFiles) Names(context.Context, string) []string { return nil }

// edges are the exchange of a query that reads from and writes to memory.
type edges struct {
	inlets []cluster.Inlet // by exchange id, from 0; none if it reads only files

	mu     sync.Mutex
	result vector.Batch
	held   memory.Reservation
}

func (e *edges) Outlet(plan.ExchangeID) cluster.Outlet  { return e }
func (e *edges) Inlet(id plan.ExchangeID) cluster.Inlet { return e.inlets[id] }
func (e *edges) NewWriter() cluster.BlockWriter         { return e }
func (*edges) Receivers() int                           { return 1 }
func (*edges) Abandoned() bool                          { return false }
func (*edges) Finish()                                  {}
func (*edges) BytesSent() int64                         { return 0 }
func (*edges) Ready() error                             { return nil }
func (*edges) Flush() error                             { return nil }

func (e *edges) Write(b *vector.Batch, _ []*vector.Vector) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if err := checkRows(e.result.Rows + b.Rows); err != nil {
		return err
	}
	e.result.Append(b)
	return e.held.Resize(e.result.Size())
}

// A feed lends whole columns to one driver, a batch at a time. A nil column numbers the rows.
type feed struct {
	columns  []*vector.Vector
	rows, at int
	batch    vector.Batch
}

func (*feed) Senders() int                        { return 1 }
func (f *feed) NewReader(int) cluster.BlockReader { return f }
func (*feed) Close()                              {}
func (*feed) BytesReceived() int64                { return 0 }

func (f *feed) Next() (*vector.Batch, error) {
	if f.batch.Rows = min(vector.MaxRows, f.rows-f.at); f.batch.Rows == 0 {
		return nil, nil
	}
	for i, column := range f.columns {
		out := f.batch.Columns[i]
		if column != nil {
			out.Slice(column, f.at, f.batch.Rows)
			continue
		}
		out.Reset(f.batch.Rows)
		for row, numbers := 0, vector.Values[int64](out); row < len(numbers); row++ {
			numbers[row] = int64(f.at + row)
		}
	}
	f.at += f.batch.Rows
	return &f.batch, nil
}

package incremental_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/operators"
	"github.com/querndb/quern/operators/spill"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/distribute"
	"github.com/querndb/quern/planner/incremental"
	"github.com/querndb/quern/planner/rewrite"
	"github.com/querndb/quern/scheduler"
)

type row = []types.Value

// A world runs plans on the real operators, over tables that are slices.
type world struct {
	planner.Catalog
	t         *testing.T
	scheduler *scheduler.Scheduler
	tables    map[string]*plan.Table
	// feeds are the changes since the last epoch, each with its weight.
	rows, feeds map[plan.TableID][]row
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newWorld(t *testing.T) *world {
	w := &world{t: t, scheduler: must(scheduler.New(scheduler.Config{Threads: 1})), tables: map[string]*plan.Table{},
		rows: map[plan.TableID][]row{}, feeds: map[plan.TableID][]row{}}
	t.Cleanup(w.scheduler.Close)
	return w
}

func (w *world) Relation(_ context.Context, name planner.Name) (*planner.Relation, error) {
	return &planner.Relation{Table: w.tables[name.Name]}, nil
}

func (w *world) Function(context.Context, planner.Name) (*planner.Function, error) { return nil, nil }

func (w *world) newTable(fields []types.Field) *plan.Table {
	table := &plan.Table{Fields: fields, Native: &plan.Native{ID: plan.TableID(len(w.rows) + 1)}}
	for i := range fields {
		table.Native.Fields = append(table.Native.Fields, plan.NativeField{ID: plan.FieldID(i + 1), Absent: types.Null})
	}
	w.rows[table.Native.ID] = nil
	return table
}

// create makes an empty table with the columns of a query.
func (w *world) create(name, like string) { w.tables[name] = w.newTable(w.bind(like).Columns) }

func (w *world) bind(sql string) *planner.Query {
	return must(planner.Bind(w.t.Context(), must(planner.Parse(sql))[0], w, planner.Session{})).(*planner.Query)
}

func (w *world) query(sql string) []row {
	return must(w.run(w.bind(sql).Plan, false))[0]
}

func (w *world) insert(table string, rows ...row) {
	id := w.tables[table].Native.ID
	for _, r := range rows {
		w.rows[id], w.feeds[id] = append(w.rows[id], r), append(w.feeds[id], append(slices.Clip(r), types.IntValue(1)))
	}
}

// remove deletes the row at a place.
func (w *world) remove(table string, i int) {
	id := w.tables[table].Native.ID
	w.feeds[id] = append(w.feeds[id], append(slices.Clip(w.rows[id][i]), types.IntValue(-1)))
	w.rows[id] = slices.Delete(w.rows[id], i, i+1)
}

func (w *world) size(table string) int { return len(w.rows[w.tables[table].Native.ID]) }

// run returns a query's rows, or applies the writes of a plan that has some.
func (w *world) run(q *plan.Query, minimal bool) ([][]row, error) {
	if err := q.Validate(); err != nil {
		return nil, err
	}
	if err := rewrite.Optimize(q, rewrite.Options{Minimal: minimal}); err != nil {
		return nil, err
	}
	fragment := must(distribute.Fragments(q, distribute.Options{}))[0]
	if err := fragment.Validate(); err != nil {
		return nil, err
	}
	var (
		writes []*plan.Modify
		sends  []*plan.Node
	)
	fragment.Walk(func(n *plan.Node) {
		switch op := n.Op.(type) {
		case *plan.Scan:
			*n = *w.literal(op)
		case *plan.Modify:
			writes, sends = append(writes, op), append(sends, plan.New(&plan.Send{Exchange: plan.ExchangeID(len(sends) + 1)}, n.Inputs[0]))
		}
	})
	if len(writes) > 0 {
		fragment.Roots = sends
	}
	results := &results{rows: make([][]row, len(fragment.Roots))}
	execution, err := operators.Start(w.t.Context(), operators.Instance{
		Fragment: fragment, Count: 1, Memory: memory.NewRoot(1 << 30), Scheduler: w.scheduler, Spill: spill.NewSpace("", 0), Exchange: results,
	})
	if err != nil {
		return nil, err
	}
	if <-execution.Done(); execution.Err() == nil {
		w.commit(writes, results.rows)
	}
	return results.rows, execution.Err()
}

// literal returns the rows of a scan as a Values. A row's id is its place.
func (w *world) literal(scan *plan.Scan) *plan.Node {
	native := scan.Table.Native
	rows := w.rows[native.ID]
	if native.Changes {
		rows = w.feeds[native.ID]
	}
	values := &plan.Values{Out: scan.Read}
	for id, r := range rows {
		var exprs []*expr.Expr
		for i, field := range scan.Fields {
			exprs = append(exprs, expr.Constant(scan.Read[i].Type, append(slices.Clip(r), types.IntValue(int64(id)))[field]))
		}
		values.Rows = append(values.Rows, exprs)
	}
	passed := plan.New(&plan.Filter{Condition: expr.And(scan.Filters...)}, plan.New(values))
	return plan.New(&plan.Project{Out: plan.Pass(plan.New(scan).Columns()...)}, passed)
}

func (w *world) commit(writes []*plan.Modify, inputs [][]row) {
	for i, m := range writes {
		for id := m.Table.Native.ID; len(inputs[i]) > 0; inputs[i] = inputs[i][1:] {
			r, weight := inputs[i][0], types.IntValue(1)
			if m.Insert {
				w.rows[id] = append(w.rows[id], r)
			} else if place := &w.rows[id][r[0].Int()]; *place == nil {
				w.t.Fatal("a row is deleted twice")
			} else {
				r, *place, weight = *place, nil, types.IntValue(-1)
			}
			w.feeds[id] = append(w.feeds[id], append(slices.Clip(r), weight))
		}
	}
	for id, rows := range w.rows {
		w.rows[id] = slices.DeleteFunc(rows, func(r row) bool { return r == nil })
	}
}

// results is an exchange that keeps what is sent.
type results struct {
	cluster.Exchange
	mu   sync.Mutex
	rows [][]row
}

type outlet struct {
	*results
	index int
}

func (r *results) Outlet(id plan.ExchangeID) cluster.Outlet { return outlet{r, int(id) - 1} }
func (outlet) Receivers() int                               { return 1 }
func (o outlet) NewWriter() cluster.BlockWriter             { return o }
func (outlet) Abandoned() bool                              { return false }
func (outlet) Finish()                                      {}
func (outlet) BytesSent() int64                             { return 0 }
func (outlet) Ready() error                                 { return nil }
func (outlet) Flush() error                                 { return nil }

func (o outlet) Write(b *vector.Batch, _ []*vector.Vector) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	for i := range b.Rows {
		r := row{}
		for _, column := range b.Columns {
			r = append(r, column.Value(i))
		}
		o.rows[o.index] = append(o.rows[o.index], r)
	}
	return nil
}

// A view is one that a world maintains.
type view struct {
	*incremental.View
	w      *world
	sql    string
	tables []*plan.Table
}

func (w *world) plan(sql string) *incremental.View {
	return must(incremental.Plan(w.bind(sql).Plan, expr.Env{}))
}

func (w *world) build(sql string) *view {
	v := &view{View: w.plan(sql), w: w, sql: sql}
	for _, layout := range v.Tables {
		v.tables = append(v.tables, w.newTable(layout.Fields))
	}
	must(w.run(v.Build(v.Sources, v.tables), v.Reason == ""))
	clear(w.feeds)
	return v
}

// plan returns that of an epoch over the feeds.
func (v *view) plan() *plan.Query {
	changes := make([]*plan.Table, len(v.Sources))
	for i, source := range v.Sources {
		if len(v.w.feeds[source.Native.ID]) > 0 {
			changes[i] = source.Changes(0, 0)
		}
	}
	return v.Epoch(changes, v.tables)
}

func (v *view) advance() (err error) {
	if q := v.plan(); q != nil {
		_, err = v.w.run(q, true)
	}
	if err == nil {
		clear(v.w.feeds)
	}
	return err
}

// text returns rows like the view's as sorted lines.
func (v *view) text(rows []row) string {
	fields := v.Tables[0].Fields
	var lines []string
	for _, r := range rows {
		var line string
		for i, field := range fields[:len(fields)-1] {
			if r[i].IsNull() {
				line += "NULL|"
			} else {
				line += types.Format(field.Type, r[i], nil) + "|"
			}
		}
		lines = append(lines, line)
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

func (v *view) contents() string { return v.text(v.w.rows[v.tables[0].Native.ID]) }

func (v *view) recomputed() string { return v.text(v.w.query(v.sql)) }

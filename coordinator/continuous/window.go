package continuous

import (
	"context"
	"fmt"
	"slices"
	"time"

	pg "github.com/pganalyze/pg_query_go/v6"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// A window is one run of a query.
type window struct {
	// id is that of its record, or "" if it has none.
	id              string
	name, sql, role string
	path            []string
	zone            *time.Location
	start, end      time.Time
	// source is that of its record.
	source plan.TableID
}

// An insertion is the plan of a window's new rows.
type insertion struct {
	plan   *plan.Query
	target *catalog.Table
	time   catalog.Column
	// source is the table that is filtered to the window, or 0.
	source plan.TableID
	// reads and calls are the relations and the functions that it names.
	reads, calls []planner.Name
}

func (w *window) options() task.Options {
	return task.Options{Role: w.role, Settings: map[string]string{"timezone": w.zone.String(), "search_path": planner.FormatNames(w.path...)}}
}

// bounds returns the window's start and end as values of a timestamp type.
func (w *window) bounds(t types.Type) (start, end int64) {
	on := func(at time.Time) int64 {
		if _, offset := at.In(w.zone).Zone(); t.Kind == types.KindTimestamp {
			return at.UnixMicro() + int64(offset)*types.MicrosPerSecond
		}
		return at.UnixMicro()
	}
	return on(w.start), on(w.end)
}

func (w *window) holds(time *expr.Expr) *expr.Expr {
	start, end := w.bounds(time.Type)
	return expr.And(task.CompareTime(time, expr.GreaterEqual, start), task.CompareTime(time, expr.Less, end))
}

func misdefined(format string, args ...any) *sqlerr.Error {
	return sqlerr.New(sqlerr.InvalidObjectDefinition, format, args...)
}

// bind checks a window's query, and the rights of its role.
func (m *Manager) bind(ctx context.Context, w *window) (*insertion, error) {
	statements, err := planner.Parse(w.sql)
	if err == nil && (len(statements) != 1 || statements[0].Tree.GetInsertStmt() == nil) {
		err = misdefined("a continuous query must be one INSERT").WithHint("Write INSERT INTO target SELECT ... FROM source GROUP BY time_bucket(width).")
	}
	var command planner.Command
	if err == nil {
		command, err = m.host.Bind(ctx, w.options(), w.sql,
			planner.Parameter{Type: types.TimestampTZ, Value: timestamp(w.start)}, planner.Parameter{Type: types.TimestampTZ, Value: timestamp(w.end)})
	}
	if err != nil {
		unplaced := *sqlerr.From(err) // its place is not in the text of the CALL
		unplaced.Position = 0
		return nil, &unplaced
	}
	insert, state := command.(*planner.Modify), m.state()
	in, timed := &insertion{plan: insert.Plan, reads: insert.Reads, calls: insert.Calls, target: state.Table(insert.Op.Table.Native.ID)}, false
	if in.target != nil {
		in.time, timed = in.target.Time()
	}
	switch {
	case !timed || task.FieldIndex(insert.Op.Table, in.time.ID) < 0:
		return nil, misdefined("table %q has no timestamp column to tell the rows of one window from another's", insert.Op.Table.Name)
	case !state.MayDeleteWhere(state.Policy().Rights(w.role), in.target):
		return nil, access.Denied("for table %s", in.target.Name).WithHint("A continuous query replaces rows, and so needs SELECT and DELETE too.")
	}
	return in, in.restrict(w, state, usesParameters(statements[0]))
}

func usesParameters(statement planner.Statement) (uses bool) {
	_ = protorange.Range(statement.Tree.ProtoReflect(), func(path protopath.Values) error { // this returns no error
		if message, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok && !uses {
			_, uses = message.Interface().(*pg.ParamRef)
		}
		return nil
	})
	return uses
}

// restrict has the query read only its window, unless it sees to that itself.
func (in *insertion) restrict(w *window, state *catalog.State, itself bool) error {
	scans, _ := task.NativeNodes(in.plan)
	timed := map[plan.TableID]bool{}
	for _, n := range scans {
		table := state.Table(tableOf(n))
		switch {
		case table == nil:
			return sqlerr.New(sqlerr.SerializationFailure, "a table was dropped before the query could run")
		case table.ID == in.target.ID:
			return misdefined("a continuous query cannot read its target, %q", table.Name)
		}
		if _, ok := table.Time(); ok {
			timed[table.ID], in.source = true, table.ID
		}
	}
	switch {
	case itself:
		in.source = 0
		return nil
	case timed[w.source]: // any other has gained its time column since
		in.source = w.source
	case len(timed) != 1:
		return misdefined("a continuous query must read one native table that has a time column, not %d", len(timed)).
			WithHint("Or filter the rows yourself: $1 is the start of the window, and $2 its end.")
	}
	source := state.Table(in.source)
	column, _ := source.Time()
	for _, n := range slices.DeleteFunc(scans, func(n *plan.Node) bool { return tableOf(n) != source.ID }) {
		task.Restrict(in.plan.Namer, n, source.Plan(), column.ID, w.holds)
	}
	return nil
}

func tableOf(scan *plan.Node) plan.TableID { return scan.Op.(*plan.Scan).Table.Native.ID }

// write replaces the target's rows in a window, and counts the new ones.
func (m *Manager) write(ctx context.Context, w *window) (rows int64, err error) {
	in, err := m.bind(ctx, w)
	if err == nil && w.id != "" {
		err = m.checkUnshadowed(ctx, w, in)
	}
	if err != nil {
		return 0, err
	}
	lock, err := m.host.Ledger().Acquire(ctx, in.target.ID)
	if err != nil {
		return 0, err
	}
	defer lock.Release()
	step.Reach("continuous.begun")
	deletion := task.Delete(in.plan.Root.Op.(*plan.Modify).Table, plan.Latest, in.time.ID, w.holds)
	m.confine(w, in)
	label := fmt.Sprintf("-- continuous query %q from %s", w.name, types.Format(types.TimestampTZ, timestamp(w.start), w.zone))
	inserted, err := m.host.Stage(ctx, task.Query{Options: w.options(), Label: label, Plan: in.plan})
	if err != nil {
		return 0, err
	}
	defer m.host.Ledger().Rollback(inserted)
	step.Reach("continuous.inserted")
	deleted, err := m.host.Stage(ctx, task.Query{Options: w.options(), Label: label + ": its earlier rows", Plan: deletion})
	if err != nil {
		return 0, err
	}
	defer m.host.Ledger().Rollback(deleted)
	step.Reach("continuous.staged")
	rows, _ = inserted.RowsOf(in.target.ID) // its triggers may write others
	_, err = m.host.Commit(ctx, func(d *catalog.Draft) error {
		if r, _ := records.Get(d.State, w.name); w.id != "" && r.ID != w.id {
			return droppedWhileRunning(w.name)
		}
		return nil
	}, deleted, inserted)
	return rows, err
}

func droppedWhileRunning(name string) error {
	return sqlerr.New(sqlerr.UndefinedObject, "continuous query %q was dropped while it ran", name)
}

// confine refuses the new rows that a second run would not replace. It leaves out those that
// the target has no more use for, so that a query can catch up from before its retention.
func (m *Manager) confine(w *window, in *insertion) {
	root := in.plan.Root
	op := root.Op.(*plan.Modify)
	field := task.FieldIndex(op.Table, in.time.ID)
	if r, ok := m.state().Retention(in.target); ok {
		time := root.Inputs[0].Columns()[field].Ref()
		wanted := expr.Or(task.CompareTime(time, expr.GreaterEqual, r.Cutoff(m.clock.Now())), expr.Predicate(expr.IsNull, time))
		root.Inputs[0] = plan.New(&plan.Filter{Condition: wanted}, root.Inputs[0])
	}
	op.Table = op.Table.At(plan.Latest)
	op.Table.Native.Fields = slices.Clone(op.Table.Native.Fields)
	op.Table.Native.Fields[field].NotNull = true
	start, end := w.bounds(in.time.Type)
	text := func(micros int64) string { return types.Format(in.time.Type, types.IntValue(micros), w.zone) }
	op.Times = append(op.Times, plan.TimeRange{
		Field: field, Least: start, Most: end - 1,
		Complaint: fmt.Sprintf("is outside the window of the continuous query, from %s to %s, in which its groups must start", text(start), text(end)),
	})
}

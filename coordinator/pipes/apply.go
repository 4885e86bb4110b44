package pipes

import (
	"context"
	"fmt"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/procedure"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/sqltext"
	steps "github.com/querndb/quern/internal/step"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// netRows is the query of what a step does in all to each distinct row. One that comes and
// goes within the step must never reach the table, as its deletion would not find it.
var netRows = fmt.Sprintf("SELECT cells, sum(weight)::bigint AS n FROM %q GROUP BY cells", rowsName)

// commitDelivery applies the inbox, and moves the offset in the same commit. It takes the
// table, the token, the new offset, and the old one, which is NULL if the rows are a snapshot.
func (m *Manager) commitDelivery(ctx context.Context, call procedure.Call) error {
	r, err := m.admit(ctx, call)
	if err != nil {
		return err
	}
	through, snapshot := plan.Commit(call.Args[2].Int()), call.Args[3].IsNull()
	if through <= r.Offset || !snapshot && (r.Offset == nowhere || plan.Commit(call.Args[3].Int()) != r.Offset) || snapshot && r.Deletes {
		return sqlerr.New(sqlerr.InvalidParameterValue, "the step through commit %d does not follow offset %d, or is a snapshot with deletions", through, r.Offset)
	}
	if snapshot || r.Deletes {
		lock, err := m.Host.Ledger().Acquire(ctx, r.table.ID)
		if err != nil {
			return err
		}
		defer lock.Release()
	}
	parts := m.state().Usage(r.Inbox).Changed
	plans, err := m.planStep(ctx, r)
	if err != nil {
		return err
	}
	var writes []*ledger.Write
	for _, logical := range plans {
		write, err := m.Host.Stage(ctx, asTask(r.user.Name, "step of a pipe into "+r.table.Name, logical))
		if err != nil {
			return err
		}
		defer m.Host.Ledger().Rollback(write)
		writes = append(writes, write)
	}
	defer steps.Reach("pipe.applied")
	return m.commit(ctx, r.update(func(d *catalog.Draft, in *inlet) (err error) {
		switch {
		case d.Usage(in.Inbox).Changed != parts || in.Deletes != r.Deletes:
			err = sqlerr.New(sqlerr.ObjectInUse, "rows arrived while their step was being applied")
		case in.Offset == nowhere:
			err = checkVacant(d.State, r.table)
		case snapshot:
			err = emptied(d, r.table.ID)
		}
		if in.Offset, in.Deletes = through, false; err != nil {
			return err
		}
		return emptied(d, in.Inbox)
	}), writes...)
}

// planStep returns the plans that change the table as the inbox says.
func (m *Manager) planStep(ctx context.Context, r receipt) ([]*plan.Query, error) {
	s, err := m.newScope(r.user.Name, nil)
	if err != nil {
		return nil, err
	}
	table, inbox := s.State().Table(r.table.ID), s.State().Table(r.Inbox)
	if table == nil || inbox == nil {
		return nil, errSuperseded
	}
	columns, err := match(table, r.Columns)
	if err != nil || s.State().Usage(r.Inbox).Rows == 0 {
		return nil, err
	}
	s.tables[rowsName], s.tables[targetName] = inbox.Plan(), table.Plan().With(plan.RowIDField)
	from := sqltext.Name(rowsName)
	if r.Deletes {
		from = "(" + netRows + ") d, generate_series(1, d.n)"
	}
	insert, err := s.bind(ctx, fmt.Sprintf("INSERT INTO %s.%s (%s) SELECT %s FROM %s",
		sqltext.Name(table.Schema), sqltext.Name(table.Name), listOf(columns, ", ", quoted), listOf(columns, ", ", cell), from))
	if err != nil {
		return nil, err
	}
	if !r.Deletes {
		return []*plan.Query{insert.(*planner.Modify).Plan}, nil
	}
	// Of equal rows, only as many go as the step deleted.
	doomed, err := s.query(ctx, fmt.Sprintf(`SELECT id FROM (SELECT t."$row" AS id, d.n, row_number() OVER (PARTITION BY d.cells) AS k
		FROM %q t JOIN (%s) d ON d.n < 0 AND %s) m WHERE k <= -n`, targetName, netRows, listOf(columns, " AND ", equalsCell)))
	if err != nil {
		return nil, err
	}
	doomed.Plan.Root = task.Modify(doomed.Plan.Namer, plan.Modify{Table: table.Plan(), Delete: true}, doomed.Plan.Root)
	return []*plan.Query{doomed.Plan, insert.(*planner.Modify).Plan}, nil
}

func cell(i int, c catalog.Column) string { return fmt.Sprintf("cells[%d]::%s", i+1, c.Type) }

// equalsCell compares by their text the types that have equal values which are not the same:
// 0 and -0, or a day and 24 hours.
func equalsCell(i int, c catalog.Column) string {
	mine, theirs := "t."+quoted(i, c), "d."+cell(i, c)
	switch c.Type.Kind {
	case types.KindFloat32, types.KindFloat64, types.KindInterval, types.KindJSON, types.KindList:
		mine, theirs = mine+"::text", theirs+"::text"
	}
	return mine + " IS NOT DISTINCT FROM " + theirs
}

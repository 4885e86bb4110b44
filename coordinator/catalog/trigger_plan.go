package catalog

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
	"github.com/querndb/quern/planner/bind"
)

// maxStatementTriggers bounds those that one insertion sets off, in all tables.
const maxStatementTriggers = 64

// PlanTriggers gives an insertion the enabled triggers that its table has in state. It returns
// the insertions of the rows that those emit, and that theirs do.
func (c *Catalog) PlanTriggers(ctx context.Context, state *State, insert *plan.Modify, session planner.Session) (emitted []*plan.Modify, err error) {
	queue, count := []*plan.Modify{insert}, 0
	for i := 0; i < len(queue); i++ {
		m := queue[i]
		m.Triggers = nil
		for _, t := range state.Triggers(m.Table.Native.ID) {
			if t.Disabled {
				continue
			}
			if count++; count > maxStatementTriggers {
				return nil, sqlerr.New(sqlerr.StatementTooComplex, "an insert into %s would fire over %d triggers", insert.Table.Name, maxStatementTriggers)
			}
			planned, err := state.planTrigger(ctx, t, m.Table, session)
			if err == nil && t.Into != 0 {
				planned.Into = &plan.Modify{Table: state.Table(t.Into).Plan(), Insert: true, Out: insert.Out}
				planned.Row, err = c.emittedRow(ctx, state, t, session)
				queue = append(queue, planned.Into)
			}
			if err != nil {
				return nil, err
			}
			m.Triggers = append(m.Triggers, planned)
		}
	}
	return queue[1:], nil
}

// planTrigger fits t to its table as the statement has that.
func (s *State) planTrigger(ctx context.Context, t *Trigger, bound *plan.Table, session planner.Session) (*plan.Trigger, error) {
	instance, _ := s.Instance(t)
	table, planned := s.Table(t.Table), &plan.Trigger{Name: instance.Name, Revision: instance.Revision}
	for i, id := range t.Columns {
		field := slices.IndexFunc(bound.Native.Fields, func(f plan.NativeField) bool { return f.ID == id })
		if field < 0 {
			return nil, TriggerChanged(instance.Name)
		}
		column := table.Columns[table.position(id)]
		in, out, err := bind.Carry(ctx, expr.ColumnID(i+1), column.Field, column.ColumnRule, session)
		if err != nil {
			return nil, err
		}
		if planned.Fields, planned.Args = append(planned.Fields, field), append(planned.Args, in); !t.After {
			planned.Changed = append(planned.Changed, out)
		}
	}
	return planned, nil
}

// emittedRow binds a row of the table that t emits into, with the rights of t's owner.
func (c *Catalog) emittedRow(ctx context.Context, state *State, t *Trigger, session planner.Session) ([]*expr.Expr, error) {
	into, owner := state.Table(t.Into), state.Ties(t.ref()).Owner
	if !state.May(state.Policy().Rights(owner), access.Insert, objectOf(into.QualifiedName())) {
		return nil, access.Denied("for table %s to %s, who owns %s", into.Name, owner, state.describe(t.ref()))
	}
	user, err := state.Policy().UserOf(owner)
	if err != nil {
		return nil, err
	}
	names, err := c.Snapshot(user, []string{into.Schema, bind.DefaultSchema}, nil)
	row := make([]*expr.Expr, len(into.Columns))
	for i := 0; err == nil && i < len(row); i++ {
		column := into.Columns[i]
		if at := slices.Index(t.IntoColumns, column.ID); at >= 0 {
			_, row[i], err = bind.Carry(ctx, expr.ColumnID(at+1), column.Field, column.ColumnRule, session)
		} else {
			row[i], err = bind.Default(ctx, column.Field, column.ColumnRule, names, session)
		}
	}
	return row, err
}

// CheckFired refuses the commit of an insertion that lacks a trigger which its table has now.
func (s *State) CheckFired(insert *plan.Modify) error {
	for _, t := range s.Triggers(insert.Table.Native.ID) {
		instance, _ := s.Instance(t)
		if !t.Disabled && !slices.ContainsFunc(insert.Triggers, func(fired *plan.Trigger) bool { return fired.Revision == instance.Revision }) {
			return TriggerChanged(instance.Name)
		}
	}
	return nil
}

// TriggerChanged is the sqlerr.SerializationFailure of a statement that a change to a trigger overtook.
func TriggerChanged(name string) error {
	return sqlerr.New(sqlerr.SerializationFailure, "trigger %s was changed while the statement ran", name).WithHint("Run the statement again.")
}

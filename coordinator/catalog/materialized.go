package catalog

import (
	"context"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// definitionName is that of the view that defines a materialized one. It is in no schema,
// so no statement finds it.
func definitionName(table plan.TableID) planner.Name { return planner.Name{Name: tableKey(table)} }

// Definition returns the query of a materialized view, or nil. Bound as a view, with any
// Snapshot, its names mean what they meant when it was created.
func (s *State) Definition(table plan.TableID) *planner.View {
	r := s.relation(definitionName(table))
	if r == nil {
		return nil
	}
	return &planner.View{Name: definitionName(table), SQL: r.SQL, Columns: r.Columns, Owner: s.Ties(TableRef(table)).Owner, Path: r.Path}
}

// shown returns t as SQL sees it. The last column of a materialized view is the key by
// which its rows are found, and is left out.
func (t *Table) shown() *Table {
	if t == nil || !t.Materialized {
		return t
	}
	shown := *t
	shown.Columns, shown.SortKey, shown.PageRows = t.Columns[:len(t.Columns)-1], nil, 0
	return &shown
}

func (t *Table) checkPopulated() error {
	if t.Unpopulated {
		return sqlerr.New(sqlerr.WrongState, "materialized view %q has not been populated", t.Name).WithHint("Use REFRESH MATERIALIZED VIEW.")
	}
	return nil
}

// Repopulate takes all the rows of a materialized view away, and says whether it may be
// read with those that the commit inserts.
func (d *Draft) Repopulate(id plan.TableID, populated bool) error {
	if err := d.Clear(id); err != nil {
		return err
	}
	if table := *d.Table(id); table.Unpopulated == populated {
		table.Unpopulated = !populated
		tables.Put(d, tableKey(id), &table)
	}
	return nil
}

// CheckMaterialized is Check for a materialized view, which starts unpopulated. layout
// describes its table. The change has no Table if IF NOT EXISTS has found the name taken.
func (c *Catalog) CheckMaterialized(ctx context.Context, user access.User, path []string, definition *planner.CreateView, layout *planner.CreateNative) (*Change, error) {
	change := &Change{catalog: c}
	create := change.createNative(layout)
	edit, err := c.As(ctx, user, path, func(e *Editor) error {
		if err := create(e); err != nil || change.Table == nil || e.Table(change.Table.ID) == nil {
			return err
		}
		view := &relation{SQL: definition.View.SQL, Columns: definition.View.Columns, Path: e.path, Defines: change.Table.ID, Calls: FunctionNeeds(definition.Calls)}
		for _, source := range definition.Sources {
			view.Reads = append(view.Reads, newRead(source))
		}
		return e.putRelation(definitionName(change.Table.ID), view, "")
	})
	if err == nil {
		err = edit(c.State().draft())
	}
	if err != nil {
		return nil, err
	}
	if change.Edit = edit; change.Table != nil {
		change.Table.Materialized, change.Table.Unpopulated, change.Table.Query = true, true, definition.View.SQL
	}
	return change, nil
}

// Materialized finds a materialized view that a user owns. It returns nil if IF EXISTS
// passes over it.
func (c *Catalog) Materialized(ctx context.Context, user access.User, path []string, target planner.AlterTarget) (table *Table, err error) {
	err = c.Inspect(ctx, user, path, func(e *Editor) error {
		name, ok, err := e.alterable(target)
		if ok {
			table = e.TableNamed(name)
		}
		return err
	})
	return table, err
}

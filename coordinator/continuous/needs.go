package continuous

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/planner"
)

// needs returns what the names in a window's query now stand for. Its text is bound at each
// run, so none of that may be renamed.
func (m *Manager) needs(ctx context.Context, w *window, in *insertion) ([]catalog.Dependency, error) {
	user, err := m.state().Policy().UserOf(w.role)
	if err != nil {
		return nil, err
	}
	target := catalog.Dependency{On: catalog.TableRef(in.target.ID)}
	for _, column := range in.target.Columns {
		target.Columns = append(target.Columns, column.ID)
	}
	used := map[plan.TableID][]plan.FieldID{}
	for table, fields := range planner.UsedFields(in.plan) {
		used[table.Native.ID] = append(used[table.Native.ID], fields...)
	}
	needs := append(catalog.FunctionNeeds(in.calls), target)
	err = m.host.Catalog().Inspect(ctx, user, w.path, func(e *catalog.Editor) error {
		for _, written := range in.reads {
			name, err := e.Find(written, "relation")
			if err != nil {
				continue // it was bound, so it is built in
			}
			if table := e.TableNamed(name); table != nil {
				needs = append(needs, catalog.Dependency{On: catalog.TableRef(table.ID), Columns: slices.Compact(slices.Sorted(slices.Values(used[table.ID])))})
			} else {
				needs = append(needs, catalog.Dependency{On: catalog.RelationRef(name), Timed: in.source != 0})
			}
		}
		return nil
	})
	return needs, err
}

// checkUnshadowed refuses a run of a stored query in which a name has come to mean something
// else. Whoever can create a table on the search path would otherwise be given its rows.
func (m *Manager) checkUnshadowed(ctx context.Context, w *window, in *insertion) error {
	needs, err := m.needs(ctx, w, in)
	if err != nil {
		return err
	}
	state := m.state()
	r, _ := records.Get(state, w.name)
	if r.ID != w.id {
		return droppedWhileRunning(w.name)
	}
	stored := state.Ties(records.Ref(w.name)).Needs
	isNew := func(need catalog.Dependency) bool {
		return !slices.ContainsFunc(stored, func(old catalog.Dependency) bool { return old.On == need.On })
	}
	if in.target.ID != r.Target || slices.ContainsFunc(needs, isNew) {
		return misdefined("a name in continuous query %q now stands for something earlier on its search path", w.name).
			WithHint("Drop that, or create the query again with the schemas in its names.")
	}
	return nil
}

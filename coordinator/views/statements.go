package views

import (
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/access"
	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/planner"
)

// MaxViews bounds the materialized views of a catalog.
const MaxViews = 1000

// A Caller is the session of a statement.
type Caller struct {
	User access.User
	Path []string
	// Zone is the setting of that name.
	Zone string
	// Settings are for the epochs that the statement runs.
	Settings map[string]string
}

// A Change is what a statement is to commit. Its zero value changes nothing.
type Change struct {
	Edit catalog.Edit
	// Write, if set, is committed with Edit or else rolled back. Hold is released after that.
	Write *ledger.Write
	Hold  *ledger.Hold
}

// Create stages a new view and its first rows.
func (m *Manager) Create(ctx context.Context, caller Caller, command *planner.CreateMaterialized) (_ Change, err error) {
	r := Record{Zone: caller.Zone, Created: time.Now()}
	if r.Options, err = r.with(command.Options, nil); err != nil {
		return Change{}, err
	}
	written := command.Definition
	d, err := m.bind(ctx, &planner.View{SQL: written.View.SQL, Columns: written.View.Columns, Owner: caller.User.Name, Path: caller.Path}, r)
	if err != nil {
		return Change{}, err
	}
	layout := tableDefinition(written.Name, d.Tables[0])
	layout.IfNotExists = command.IfNotExists
	creation, err := m.host.Catalog().CheckMaterialized(ctx, caller.User, caller.Path, written, layout)
	if err != nil || creation.Table == nil {
		return Change{}, err
	}
	if err := checkRoom(m.state()); err != nil {
		return Change{}, err
	}
	table := creation.Table
	if table.Regions, err = m.host.Regions(ctx, table.Schema); err != nil {
		return Change{}, err
	}
	r.Table, r.Reason, r.Offsets = table.ID, d.Reason, map[plan.TableID]plan.Commit{}
	for _, source := range d.nativeSources() {
		r.Offsets[source] = 0
	}
	define := func(draft *catalog.Draft) error {
		if err := checkRoom(draft.State); err != nil {
			return err
		}
		if err := creation.Edit(draft); err != nil {
			return err
		} else if draft.Table(table.ID) == nil {
			return sqlerr.New(sqlerr.SerializationFailure, "relation %q was created by another statement while this one ran", table.Name)
		}
		records.Put(draft, key(r.Table), r)
		return draft.Tie(r.ref(), catalog.Ties{Needs: []catalog.Dependency{{On: catalog.TableRef(r.Table), Bond: catalog.PartOf, ByID: true}}})
	}
	if command.NoData {
		return Change{Edit: define}, nil
	}
	s, write, err := m.fill(ctx, caller, r, d, table)
	if err != nil {
		return Change{}, err
	}
	return Change{Write: write, Hold: s.hold, Edit: func(draft *catalog.Draft) error {
		if err := define(draft); err != nil {
			return err
		}
		return s.Edit(draft)
	}}, nil
}

func checkRoom(state *catalog.State) error {
	if len(Records(state)) >= MaxViews {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "there can be at most %d materialized views", MaxViews)
	}
	return nil
}

// fill stages the first build of a view that is not yet in the catalog.
func (m *Manager) fill(ctx context.Context, caller Caller, r Record, d *definition, table *catalog.Table) (s *step, write *ledger.Write, err error) {
	if err := m.deleteExpired(ctx, r.sources()); err != nil {
		return nil, nil, err
	}
	_, err = m.round(ctx, request{views: r.sources(), then: func(through plan.Commit) (err error) {
		s, err = m.newStep(r, d, table, through)
		return err
	}})
	if err != nil {
		return nil, nil, err
	}
	s.findInputs(m.host.Ledger())
	if err = s.plan(m.host.Catalog(), caller.Settings); err == nil {
		write, err = m.host.Stage(ctx, s.Query)
	}
	if err != nil {
		s.hold.Release()
		return nil, nil, err
	}
	return s, write, nil
}

// Alter returns the change of a view's options.
func (m *Manager) Alter(ctx context.Context, caller Caller, command *planner.SetViewOptions) (Change, error) {
	if _, err := (Options{}).with(command.Set, command.Reset); err != nil {
		return Change{}, err
	}
	table, err := m.host.Catalog().Materialized(ctx, caller.User, caller.Path, command.AlterTarget)
	if table == nil {
		return Change{}, err
	}
	return Change{Edit: func(d *catalog.Draft) (err error) {
		r, found := RecordOf(d.State, table.ID)
		if !found {
			return errDropped
		}
		if r.Options, err = r.with(command.Set, command.Reset); err == nil {
			records.Put(d, key(r.Table), r)
		}
		return err
	}}, nil
}

// Refresh returns once a view, and every view that it reads, has all that was committed
// before. Its epochs commit as they go.
func (m *Manager) Refresh(ctx context.Context, caller Caller, command *planner.Refresh) error {
	table, err := m.host.Catalog().Materialized(ctx, caller.User, caller.Path, planner.AlterTarget{Name: command.Name, Kind: planner.MaterializedViewKind})
	if err != nil {
		return err
	}
	if command.NoData {
		return m.depopulate(ctx, table.ID)
	}
	if err := m.deleteExpired(ctx, []plan.TableID{table.ID}); err != nil {
		return err
	}
	for wanted := m.state().Commit(); ; {
		through, err := m.round(ctx, request{views: []plan.TableID{table.ID}, forced: true, asker: caller})
		if err != nil || through >= wanted {
			return err
		}
	}
}

// deleteExpired applies retention to some tables, and to all that those which are views read.
func (m *Manager) deleteExpired(ctx context.Context, tables []plan.TableID) error {
	for _, r := range withSources(m.state(), tables) {
		tables = append(tables, r.sources()...)
	}
	slices.Sort(tables)
	return m.host.DeleteExpired(ctx, slices.Compact(tables)...)
}

func (m *Manager) depopulate(ctx context.Context, view plan.TableID) error {
	turn, err := m.turns.Acquire(ctx, tablesOf(relatives(m.state(), []plan.TableID{view}))...)
	if err != nil {
		return err
	}
	defer turn.Release()
	before, _ := RecordOf(m.state(), view)
	lock, err := m.host.Ledger().Acquire(ctx, before.tables()...)
	if err != nil {
		return err
	}
	defer lock.Release()
	_, err = m.host.Commit(ctx, func(d *catalog.Draft) error {
		r, found := RecordOf(d.State, view)
		if !found || !slices.Equal(r.State, before.State) {
			return errDropped
		}
		if err := empty(d, r, false); err != nil {
			return err
		}
		r.Format, r.State = "", nil
		records.Put(d, key(view), r)
		return nil
	})
	if err == nil {
		m.track(before, func(t *tracker) { t.succeed(before, outcome{}) })
	}
	return err
}

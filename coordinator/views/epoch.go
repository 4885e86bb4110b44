package views

import (
	"context"
	"fmt"
	"maps"
	"runtime/debug"
	"slices"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

// An outcome describes an attempt at an epoch. It is zero if there was nothing to do.
type outcome struct {
	built bool
	rows  int64
	took  time.Duration
}

// A step is an epoch while it is prepared.
type step struct {
	Epoch
	*definition
	table *catalog.Table
	hold  *ledger.Hold
	// inputs has, for each source, its changes or nil; or for a build, its snapshot.
	inputs []*plan.Table
	rows   int64
	// files are what the view will have consumed, or nil if that is no news.
	files fileVersions
	// created are the tables of state that a build adds.
	created []*catalog.Table
}

// advance commits one epoch of a view, if anything has changed. The caller has its turn.
func (m *Manager) advance(ctx context.Context, r Record, through plan.Commit, place *seat, settings map[string]string) (done outcome, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			m.log.Error("the maintenance of a view panicked", "cause", cause, "stack", string(debug.Stack()))
			err = sqlerr.New(sqlerr.Internal, "internal error: %v", cause)
		}
	}()
	d, err := m.bindStored(ctx, r)
	if err != nil {
		return done, err
	}
	s, err := m.newStep(r, d, m.state().Table(r.Table), through)
	if err != nil {
		return done, err
	}
	defer s.hold.Release()
	if s.findInputs(m.host.Ledger()); !s.Build && !slices.ContainsFunc(s.inputs, isSet) {
		return done, nil
	}

	slots := m.epochs
	if s.Build {
		slots = m.builds
	}
	if err := place.take(ctx, slots); err != nil {
		return done, err
	}
	lock, err := m.host.Ledger().Acquire(ctx, r.tables()...)
	if err != nil {
		return done, err
	}
	defer lock.Release()
	start := time.Now()
	switch err = s.plan(m.host.Catalog(), settings); {
	case err != nil:
	case s.Query.Plan == nil:
		_, err = m.host.Commit(ctx, s.Edit)
	default:
		s.Query.Routine = m.isRoutine(s, start)
		err = m.host.RunEpoch(ctx, &s.Epoch)
	}
	return outcome{s.Build, s.rows, time.Since(start)}, err
}

// isRoutine holds for all but a sample of the epochs, which would crowd the queries out of the history.
func (m *Manager) isRoutine(s *step, start time.Time) (routine bool) {
	m.track(s.Before, func(t *tracker) {
		if routine = start.Sub(t.sampled) < sampleInterval && (!s.Build || s.Reason != ""); !routine {
			t.sampled = start
		}
	})
	return routine
}

func isSet(t *plan.Table) bool { return t != nil }

// newStep holds a view's sources: other views as they are, and tables as of a commit.
func (m *Manager) newStep(r Record, d *definition, table *catalog.Table, through plan.Commit) (*step, error) {
	if table == nil {
		return nil, errDropped
	}
	if !slices.EqualFunc(table.Plan().Fields, d.Tables[0].Fields, func(a, b types.Field) bool { return a.Type.Equal(b.Type) }) {
		return nil, sqlerr.New(sqlerr.DatatypeMismatch, "the query of materialized view %q no longer has the view's columns", table.Name).
			WithHint("Files or a view that it reads have changed. Drop it and create it again.")
	}
	start, state, offsets := time.Now(), m.state(), map[plan.TableID]plan.Commit{}
	for _, source := range d.nativeSources() {
		if _, isView := RecordOf(state, source); isView {
			offsets[source] = plan.Latest
		} else {
			offsets[source] = through
		}
	}
	hold, err := m.host.Ledger().Hold(offsets)
	if sqlerr.CodeOf(err) == sqlerr.SnapshotTooOld && through != plan.Latest {
		return m.newStep(r, d, table, plan.Latest) // a source is new to it, or its history is gone
	} else if err != nil {
		return nil, err
	}
	for source, at := range offsets {
		if at == plan.Latest {
			offsets[source] = hold.State.Commit()
		}
	}
	if through == plan.Latest {
		through = hold.State.Commit()
	}
	s := &step{definition: d, table: table, hold: hold, Epoch: Epoch{Before: r, Name: table.QualifiedName()}}
	s.Next = Progress{
		Epoch: r.Epoch + 1, Refreshed: time.Now(), Through: through, Offsets: offsets, Polled: d.polled,
		Reason: d.Reason, Format: d.format, State: r.State, Built: r.Built,
	}
	if s.Next.Complete = r.Complete; s.Next.lacksNothing(hold.State) {
		s.Next.Complete = start
	}
	s.Edit = s.record
	return s, nil
}

// findInputs works out what has changed, and whether the view must be built again.
func (s *step) findInputs(history *ledger.Ledger) {
	state, r := s.hold.State, s.Before
	before, _ := consumed.Get(state, key(r.Table))
	s.Build, s.inputs = r.Format != s.format || r.restored(state), make([]*plan.Table, len(s.Sources))
	for i, source := range s.Sources {
		if source.Native == nil {
			var replaced bool
			s.inputs[i], replaced = newFiles(source, before.of(i))
			s.Build = s.Build || replaced
			continue
		}
		id := source.Native.ID
		since, at := r.Offsets[id], s.Next.Offsets[id]
		if kept, ok := ledger.Kept(state, r.ref(), id); s.Reason == "" && (!ok || kept > since) {
			s.Build = true
		} else if state.Usage(id).Changed > since && at > since {
			s.inputs[i] = source.Changes(since, at)
			s.inputs[i].Rows = changedRows(history, id, since, at)
		}
	}
	s.Build = s.Build || s.Reason != "" && slices.ContainsFunc(s.inputs, isSet)
	for i, source := range s.Sources {
		if s.Build {
			if s.inputs[i] = source; source.Native != nil {
				s.inputs[i] = source.At(s.Next.Offsets[source.Native.ID])
				s.inputs[i].Rows = float64(state.Usage(source.Native.ID).Rows)
			}
		}
		if input := s.inputs[i]; input != nil {
			if s.rows += int64(input.Rows); input.Native == nil && s.files == nil {
				s.files = versionsOf(s.Sources)
			}
		}
	}
}

// changedRows estimates the size of a change feed.
func changedRows(history *ledger.Ledger, table plan.TableID, since, at plan.Commit) (rows float64) {
	changes, known := history.Changes(table, since)
	if !known {
		return DefaultMaxScanRows
	}
	for _, change := range changes {
		if change.First <= at {
			rows += float64(change.Inserted + change.Deleted)
		}
	}
	return rows
}

// plan sets the epoch's Query, whose Plan is nil if no row can change.
func (s *step) plan(c *catalog.Catalog, settings map[string]string) error {
	state, tables := c.State(), []*plan.Table{s.table.Plan()}
	s.Query = task.Query{
		Options:  task.Options{Role: s.owner, Settings: map[string]string{"timezone": s.Before.Zone}},
		Label:    fmt.Sprintf("-- epoch %d of materialized view %q", s.Next.Epoch, s.table.Plan().Name),
		Now:      s.Before.Created,
		Verbatim: s.Reason == "",
	}
	maps.Copy(s.Query.Settings, settings)
	if s.Build {
		s.Next.Built, s.Query.Label = s.Next.Refreshed, s.Query.Label+", built in full"
		if err := s.createState(c); err != nil {
			return err
		}
		for _, table := range s.created {
			tables = append(tables, table.Plan())
		}
		s.Query.Plan = s.View.Build(s.inputs, tables)
		return nil
	}
	for _, id := range s.Before.State {
		if state.Table(id) == nil {
			return errDropped
		}
		tables = append(tables, state.Table(id).Plan())
	}
	for _, table := range tables {
		// What counts is the few rows that are looked up, and no statistics are worth fetching.
		table.Rows = float64(min(state.Usage(table.Native.ID).Rows, s.rows))
		table.Stats = slices.Repeat([]plan.FieldStats{{Min: types.Null, Max: types.Null}}, len(table.Fields))
	}
	s.Query.Plan = s.View.Epoch(s.inputs, tables)
	return nil
}

func (s *step) createState(c *catalog.Catalog) error {
	s.Next.State = nil
	for i, layout := range s.Tables[1:] {
		table, err := c.NewTable(tableDefinition(planner.Name{Schema: s.table.Schema, Name: fmt.Sprintf("%s$%d", s.table.Name, i+1)}, layout))
		if err != nil {
			return err
		}
		table.Hidden, table.Regions = true, s.table.Regions
		s.created, s.Next.State = append(s.created, table), append(s.Next.State, table.ID)
	}
	return nil
}

// record is the epoch's edit.
func (s *step) record(d *catalog.Draft) error {
	r, found := RecordOf(d.State, s.table.ID)
	switch {
	case !found:
		return errDropped
	case r.Epoch != s.Before.Epoch:
		return sqlerr.New(sqlerr.SerializationFailure, "epoch %d of materialized view %q has been committed already", s.Next.Epoch, s.table.Name)
	}
	if s.Build {
		if err := empty(d, r, true); err != nil {
			return err
		}
	}
	partOfView := catalog.Ties{Needs: []catalog.Dependency{{On: r.ref(), Bond: catalog.PartOf}}}
	if s.Build {
		builtHere.Put(d, key(r.Table), struct{}{})
		if err := d.Tie(builtHere.Ref(key(r.Table)), partOfView); err != nil {
			return err
		}
	}
	for _, table := range s.created {
		if err := d.CreateTable(table, partOfView); err != nil {
			return err
		}
	}
	withdrawn := r.Offer
	r.Progress = s.Next
	r.Offer = offerName(r, s.covers)
	if records.Put(d, key(r.Table), r); s.files != nil {
		consumed.Put(d, key(r.Table), s.files)
		if err := d.Tie(consumed.Ref(key(r.Table)), partOfView); err != nil {
			return err
		}
	}
	if err := putOffer(d, r, s.covers, withdrawn); err != nil || s.Reason != "" {
		return err
	}
	return s.hold.Keep(d, r.ref())
}

// empty takes away a view's rows, its state, and its claims on its sources.
func empty(d *catalog.Draft, r Record, populated bool) error {
	parts := []catalog.Ref{consumed.Ref(key(r.Table))}
	for _, table := range r.State {
		parts = append(parts, catalog.TableRef(table))
	}
	for source := range r.Offsets {
		if err := ledger.Unkeep(d, r.ref(), source); err != nil {
			return err
		}
	}
	if err := d.Drop(false, parts...); err != nil {
		return err
	}
	return d.Repopulate(r.Table, populated)
}

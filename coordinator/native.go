package coordinator

import (
	"context"
	"slices"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/coordinator/ledger"
	"github.com/querndb/quern/coordinator/task"
	"github.com/querndb/quern/coordinator/views"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/telemetry"
	"github.com/querndb/quern/internal/vector"
)

// nativePart is what a query has if it reads or writes native tables.
type nativePart struct {
	// hold is the snapshot, which every attempt reads.
	hold     *ledger.Hold
	modifies []*plan.Modify
	// staged is the latest attempt's write.
	staged  *ledger.Write
	readers readers
}

// pin gives the native tables of a plan their snapshot and their statistics. It fails with
// sqlerr.SerializationFailure if they are no longer as they were bound.
func (q *query) pin(ctx context.Context, logical *plan.Query) error {
	reads, modifies := nativeNodes(logical)
	offers := q.offers(ctx, logical, modifies)
	if len(reads)+len(modifies)+len(offers) == 0 {
		return nil
	}
	hold, err := q.c.ledger.Hold(oldestReads(reads, offers))
	if err != nil {
		return err
	}
	q.native = &nativePart{hold: hold, modifies: modifies}
	if len(offers) > 0 {
		q.useViews(ctx, logical, offers)
		if reads, _ = nativeNodes(logical); len(reads)+len(modifies) == 0 {
			q.unpin() // it reads only files, and no view of them was of use
			return nil
		}
	}

	pinned := make(map[*plan.Table]*plan.Table) // the planner tells equal scans by their table
	for _, scan := range reads {
		if pinned[scan.Table] == nil {
			if pinned[scan.Table], err = q.c.pinTable(ctx, scan.Table, hold.State); err != nil {
				return err
			}
		}
		scan.Table = pinned[scan.Table]
	}
	return q.planTriggers(ctx)
}

// oldestReads returns the first commit that is needed of each table that may be read.
func oldestReads(reads []*plan.Scan, offers []views.Offer) map[plan.TableID]plan.Commit {
	from := make(map[plan.TableID]plan.Commit)
	for _, offer := range offers {
		from[offer.Table] = plan.Latest
	}
	for _, scan := range reads {
		native := scan.Table.Native
		at := native.At
		if native.Changes {
			at = native.Since
		}
		if other, found := from[native.ID]; !found || other == plan.Latest || at != plan.Latest && at < other {
			from[native.ID] = at
		}
	}
	return from
}

// nativeNodes returns the operators of task.NativeNodes. A scan that several nodes share is
// listed once, since pin changes it in place.
func nativeNodes(logical *plan.Query) (reads []*plan.Scan, modifies []*plan.Modify) {
	scanning, modifying := task.NativeNodes(logical)
	for _, n := range scanning {
		if scan := n.Op.(*plan.Scan); !slices.Contains(reads, scan) {
			reads = append(reads, scan)
		}
	}
	for _, n := range modifying {
		modifies = append(modifies, n.Op.(*plan.Modify))
	}
	return reads, modifies
}

func (c *Coordinator) pinTable(ctx context.Context, bound *plan.Table, state *catalog.State) (*plan.Table, error) {
	native := bound.Native
	table := bound.At(native.At)
	if native.At == plan.Latest {
		// A column that has been dropped may already have been purged.
		now := state.Table(native.ID)
		if now == nil || slices.ContainsFunc(native.Fields, func(f plan.NativeField) bool { return now.HasDropped(f.ID) }) {
			return nil, sqlerr.New(sqlerr.SerializationFailure, "relation %q was altered or dropped before the statement could run", bound.Name).
				WithHint("Run the statement again.")
		}
		table.Native.At = state.Commit()
	} else if native.At > state.Commit() {
		return nil, sqlerr.New(sqlerr.InvalidParameterValue, "commit %d has not been made: the newest is %d", native.At, state.Commit())
	}
	if !native.Changes && native.Only == nil && table.Stats == nil {
		table.Rows = float64(state.Usage(native.ID).Rows)
		table.Stats = c.statistics.of(ctx, state, table)
	}
	return table, nil
}

// unpin lets go of the snapshot, if there is one. The query may then be planned anew.
func (q *query) unpin() {
	if q.native != nil {
		q.native.hold.Release()
		q.native = nil
	}
}

// splitsOf cuts up a scan: a native table's into its regions.
func (q *query) splitsOf(ctx context.Context, scan *plan.Scan) (splits []plan.Split, err error) {
	native := scan.Table.Native
	if native == nil {
		return q.c.config.Store.Splits(ctx, scan, q.env)
	}
	regions := regionsToScan(scan)
	if native.Only != nil {
		regions = []plan.RegionID{native.Only.Region}
	}
	bytes := q.native.hold.State.Usage(native.ID).Bytes / int64(len(native.Regions))
	for _, region := range regions {
		splits = append(splits, plan.Split{Region: region, Await: q.c.ledger.Await(region, native.ID, native.At), Bytes: bytes})
	}
	return splits, nil
}

// modifies reports whether the query changes native tables.
func (q *query) modifies() bool { return q.native != nil && len(q.native.modifies) > 0 }

// replaces returns the parts that the query rewrites, or nil if it is no rewrite.
func (q *query) replaces() *plan.Parts {
	if !q.modifies() {
		return nil
	}
	return q.native.modifies[0].Replaces
}

// stage runs a plan whose result is that of its Modify nodes. The caller must commit the
// write, or roll it back.
func (q *query) stage(ctx context.Context, logical *plan.Query) (_ *ledger.Write, err error) {
	span := telemetry.StartStep(ctx, "stage")
	defer func() { span.End(err) }()
	if err := q.plan(ctx, logical); err != nil {
		return nil, err
	}
	if !q.modifies() {
		return nil, sqlerr.New(sqlerr.Internal, "the plan of a write changes no table")
	}
	var effects []ledger.Effect
	complete := false
	defer func() {
		if !complete {
			q.c.ledger.Rollback(q.native.staged)
		}
	}()
	err = q.run(ctx, holdAll, func(_ context.Context, b *vector.Batch) error {
		for i := range b.Rows {
			at := func(column int) int64 { return b.Columns[column].Value(i).Int() }
			effects = append(effects, ledger.Effect{Table: plan.TableID(at(0)), Region: plan.RegionID(at(1)), Inserted: at(2), Deleted: at(3), Bytes: at(4)})
		}
		return nil
	})
	if err == nil {
		q.native.staged.Effects, err = q.native.checkEffects(effects)
	}
	if err != nil {
		return nil, err
	}
	complete, q.native.staged.Check = true, q.native.checkFired
	meterWrite(ctx, q.native.staged)
	return q.native.staged, nil
}

// checkEffects marks those of rewrites. A rewrite has one even if it left no row.
func (n *nativePart) checkEffects(effects []ledger.Effect) ([]ledger.Effect, error) {
	for i, effect := range effects {
		by := slices.IndexFunc(n.modifies, func(m *plan.Modify) bool { return m.Table.Native.ID == effect.Table })
		if by < 0 || !slices.Contains(n.modifies[by].Table.Native.Regions, effect.Region) {
			return nil, sqlerr.New(sqlerr.Internal, "a worker reported a write to table %d in region %d, which the plan does not have", effect.Table, effect.Region)
		}
		effects[i].Rewrite = n.modifies[by].Replaces != nil
	}
	for _, m := range n.modifies {
		if m.Replaces != nil {
			effects = append(effects, ledger.Effect{Table: m.Table.Native.ID, Region: m.Replaces.Region, Rewrite: true})
		}
	}
	return effects, nil
}

// beginWrite gives up what the last attempt staged, and opens a write for the next.
func (q *query) beginWrite(ctx context.Context) (err error) {
	n := q.native
	q.c.ledger.Rollback(n.staged)
	tables := make([]*plan.Table, len(n.modifies))
	for i, m := range n.modifies {
		tables[i] = m.Table
		for _, region := range m.Table.Native.Regions {
			if err := q.c.regions.AwaitQuorum(ctx, region); err != nil {
				return err
			}
		}
	}
	n.staged, err = q.c.ledger.Begin(ctx, n.hold.State.Commit(), tables...)
	return err
}

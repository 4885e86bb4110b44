package ledger

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/querndb/quern/coordinator/catalog"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/planner"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A model is a region as the ledger's contract describes it. It fails its test if a commit
// finds its pieces gone, or if history that was let go is asked for again.
type model struct {
	t  *testing.T
	mu sync.Mutex
	// down refuses verdicts, and mute takes them without saying so.
	down, mute bool
	calls      int
	staged     map[plan.StatementID]bool
	committed  map[plan.StatementID]bool
	applied    plan.Commit
	floor      plan.StatementID
	horizon    plan.Commit
	held       map[plan.TableID]plan.Commit
}

func (m *model) stage(id plan.StatementID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if id >= m.floor {
		m.staged[id] = true
	}
}

func (m *model) set(down, mute bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.down, m.mute = down, mute
}

func (m *model) oldest(table plan.TableID) plan.Commit {
	if at, held := m.held[table]; held {
		return at
	}
	return m.horizon
}

func (m *model) decide(v *cluster.Verdicts) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.down {
		return errors.New("down")
	}
	m.calls++
	for _, commit := range v.Commits {
		if commit.Commit <= m.applied {
			continue
		}
		if !m.staged[commit.Statement] && commit.Statement != "" {
			m.t.Errorf("commit %d came after its statement was swept", commit.Commit)
		}
		delete(m.staged, commit.Statement)
		m.committed[commit.Statement], m.applied = true, commit.Commit
	}
	m.floor = max(m.floor, v.Floor)
	maps.DeleteFunc(m.staged, func(id plan.StatementID, _ bool) bool { return id < m.floor || slices.Contains(v.Rollbacks, id) })
	if v.Horizon >= m.horizon {
		for table, at := range v.Held {
			if at < m.oldest(table) {
				m.t.Errorf("the horizon of table %d moved back from %d to %d", table, m.oldest(table), at)
			}
		}
		m.horizon, m.held = v.Horizon, v.Held
	}
	if m.mute {
		return errors.New("the answer was lost")
	}
	return nil
}

// A rig is a ledger over a real catalog with two tables, in two regions.
type rig struct {
	*Ledger
	t       *testing.T
	dir     string
	catalog *catalog.Catalog
	regions map[plan.RegionID]*model
	a, b    *plan.Table
	limit   int
}

func newRig(t *testing.T, dir string, limit int) *rig {
	r := &rig{t: t, dir: dir, limit: limit, regions: map[plan.RegionID]*model{}}
	for id := range plan.RegionID(2) {
		r.regions[id+1] = &model{t: t, staged: map[plan.StatementID]bool{}, committed: map[plan.StatementID]bool{}}
	}
	r.open()
	r.a, r.b = r.create("a"), r.create("b")
	t.Cleanup(r.crash)
	return r
}

func (r *rig) open() {
	r.catalog = must(catalog.Open(catalog.Config{DataDir: r.dir}))
	r.Ledger = New(Config{
		Catalog: r.catalog, Patience: time.Second, MaxUndelivered: r.limit, Log: slog.New(slog.DiscardHandler),
		Decide: func(ctx context.Context, v *cluster.Verdicts) error {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			return r.regions[v.Region].decide(v)
		},
	})
	r.Resume(1, 2)
}

func (r *rig) crash() {
	r.stop()
	r.Close(0)
	if err := r.catalog.Close(); err != nil {
		r.t.Error(err)
	}
}

func (r *rig) create(name string) *plan.Table {
	columns := []planner.ColumnDefinition{{Field: types.Field{Name: "n", Type: types.Int64}}}
	table := must(r.catalog.NewTable(&planner.CreateNative{Name: planner.Name{Schema: "public", Name: name}, Columns: columns}))
	table.Regions = []plan.RegionID{1, 2}
	must(r.Commit(r.t.Context(), func(d *catalog.Draft) error { return d.CreateTable(table, catalog.Ties{}) }))
	return table.Plan()
}

// stage begins a write that has an effect in each of some regions.
func (r *rig) stage(table *plan.Table, effect Effect, regions ...plan.RegionID) *Write {
	w := must(r.Begin(r.t.Context(), r.state().Commit(), table))
	for _, region := range regions {
		r.regions[region].stage(w.ID)
		effect.Table, effect.Region = table.Native.ID, region
		w.Effects = append(w.Effects, effect)
	}
	return w
}

var oneRow = Effect{Inserted: 1, Bytes: 10}

func (r *rig) insert(table *plan.Table) plan.Commit {
	return must(r.Commit(r.t.Context(), nil, r.stage(table, oneRow, 1, 2))).Commit
}

func (r *rig) hold(table *plan.Table, at plan.Commit) (*Hold, error) {
	return r.Hold(map[plan.TableID]plan.Commit{table.Native.ID: at})
}

func idle() {
	time.Sleep(5 * time.Second)
	synctest.Wait()
}

func (r *rig) expectOldest(table *plan.Table, want plan.Commit) {
	r.t.Helper()
	idle()
	if got := r.regions[1].oldest(table.Native.ID); got != want {
		r.t.Fatalf("the region keeps table %s from commit %d, want %d", table.Name, got, want)
	}
}

func expectCode(t *testing.T, err error, want sqlerr.Code) {
	t.Helper()
	if sqlerr.CodeOf(err) != want {
		t.Fatalf("got %v, want SQLSTATE %s", err, want)
	}
}

func TestEveryCommitArrivesAndAllElseIsSwept(t *testing.T) {
	for seed := range uint64(8) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { simulate(t, rand.New(rand.NewPCG(seed, 0))) })
		})
	}
}

func simulate(t *testing.T, random *rand.Rand) {
	r := newRig(t, t.TempDir(), 0)
	var open, acknowledged, rolledBack []*Write
	var holds []*Hold
	take := func() (w *Write) {
		i := random.IntN(len(open))
		w = open[i]
		open = slices.Delete(open, i, i+1)
		return w
	}
	for range 200 {
		switch step, region := random.IntN(20), plan.RegionID(1+random.IntN(2)); {
		case step < 7 || len(open) == 0:
			open = append(open, r.stage(r.a, oneRow, []plan.RegionID{region, 3 - region}[:1+random.IntN(2)]...))
		case step < 11:
			w := take()
			must(r.Commit(t.Context(), nil, w))
			acknowledged = append(acknowledged, w)
		case step < 13:
			rolledBack = append(rolledBack, take())
			r.Rollback(rolledBack[len(rolledBack)-1])
		case step == 13 && len(rolledBack) > 0: // a piece that was long on its way
			r.regions[region].stage(rolledBack[len(rolledBack)-1].ID)
		case step == 14:
			r.regions[region].set(random.IntN(3) == 0, random.IntN(3) == 0)
		case step == 15:
			holds = append(holds, must(r.hold(r.a, plan.Latest)))
		case step == 16 && len(holds) > 0:
			holds[random.IntN(len(holds))].Release()
		case step == 17 && random.IntN(3) == 0:
			r.crash()
			open, holds = nil, nil
			r.open()
		default:
			time.Sleep(time.Duration(random.IntN(700)) * time.Millisecond)
		}
	}
	for _, w := range open {
		r.Rollback(w)
	}
	for _, hold := range holds {
		hold.Release()
	}
	for _, region := range r.regions {
		region.set(false, false)
	}
	idle()
	for id, region := range r.regions {
		want := map[plan.StatementID]bool{}
		for _, w := range acknowledged {
			if slices.ContainsFunc(w.Effects, func(e Effect) bool { return e.Region == id }) {
				want[w.ID] = true
			}
		}
		if !maps.Equal(region.committed, want) || len(region.staged) > 0 || region.oldest(r.a.Native.ID) != region.applied {
			t.Errorf("region %d has %d of %d commits and %d statements staged, and keeps %d of %d",
				id, len(region.committed), len(want), len(region.staged), region.oldest(r.a.Native.ID), region.applied)
		}
	}
	if len(r.couriers)+len(r.tables)+len(r.Ledger.open) > 0 {
		t.Errorf("an idle ledger has %d couriers and %d histories", len(r.couriers), len(r.tables))
	}
}

func TestTheFloorWaitsForACommitInALaterBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "", 0)
		r.regions[1].set(true, false)
		first := r.stage(r.a, oneRow, 1)
		for range maxBatch + 5 {
			r.insert(r.a)
		}
		must(r.Commit(t.Context(), nil, first))
		r.regions[1].set(false, false)
		if idle(); !r.regions[1].committed[first.ID] {
			t.Error("the commit did not arrive")
		}
	})
}

func TestVerdictsGatherUnlessAReaderWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "", 0)
		idle()
		region, before := r.regions[1], r.regions[1].calls
		var last plan.Commit
		for range 50 {
			last = r.insert(r.a)
		}
		if got := r.Await(1, r.b.Native.ID, last); got != 0 {
			t.Errorf("a reader of another table waits for commit %d", got)
		}
		if synctest.Wait(); region.calls != before {
			t.Error("verdicts left at once")
		}
		await := r.Await(1, r.a.Native.ID, last)
		if synctest.Wait(); await != last || region.applied != last || region.calls != before+1 {
			t.Errorf("a reader waits for %d of %d; the region has %d after %d calls", await, last, region.applied, region.calls-before)
		}
	})
}

func TestARegionThatIsBehindHoldsUpWrites(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "", 3)
		r.regions[2].set(true, false)
		for range 3 {
			r.insert(r.a)
		}
		_, err := r.Begin(t.Context(), 0, r.a)
		expectCode(t, err, sqlerr.InsufficientResources)
		r.regions[2].set(false, false)
		r.insert(r.a)
	})
}

func TestHoldsAndKeeps(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, t.TempDir(), 0)
		first := r.insert(r.a)
		hold := must(r.hold(r.a, plan.Latest))
		r.insert(r.a)
		last := r.insert(r.b)
		r.expectOldest(r.a, first)
		r.expectOldest(r.b, last)
		_, err := r.hold(r.b, first)
		expectCode(t, err, sqlerr.SnapshotTooOld)

		owner := catalog.TableRef(r.b.Native.ID)
		must(r.Commit(t.Context(), func(d *catalog.Draft) error { return hold.Keep(d, owner) }))
		hold.Release()
		if changes, known := r.Changes(r.a.Native.ID, first); !known || len(changes) != 1 || changes[0].Inserted != 2 {
			t.Errorf("the changes are %v, %v", changes, known)
		}
		r.crash()
		r.open()
		r.expectOldest(r.a, first)
		must(r.hold(r.a, first)).Release()
		if _, known := r.Changes(r.a.Native.ID, first); known {
			t.Error("the changes of an earlier run are known")
		}

		limits := KeepLimits{Age: time.Hour, Bytes: 1 << 20}
		for _, wait := range []time.Duration{0, time.Hour} {
			if expired := must(r.Expire(t.Context(), limits, time.Now().Add(wait))); len(expired) > 0 {
				t.Fatalf("it expired after %v", wait)
			}
		}
		must(r.Expire(t.Context(), limits, time.Now().Add(2*time.Hour)))
		if _, kept := Kept(r.state(), owner, r.a.Native.ID); kept {
			t.Error("it is still kept")
		}
		r.expectOldest(r.a, last)
	})
}

func TestAKeepEndsWithItsOwnerOrPastItsBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "", 0)
		owner := catalog.TableRef(r.b.Native.ID)
		for _, end := range []func(){
			func() { must(r.Expire(t.Context(), KeepLimits{Age: time.Hour, Bytes: 100}, time.Now())) },
			func() { must(r.Commit(t.Context(), func(d *catalog.Draft) error { return d.Drop(false, owner) })) },
		} {
			hold := must(r.hold(r.a, plan.Latest))
			must(r.Commit(t.Context(), func(d *catalog.Draft) error { return hold.Keep(d, owner) }))
			hold.Release()
			r.insert(r.a)
			r.expectOldest(r.a, hold.State.Commit())
			end()
			r.expectOldest(r.a, r.state().Commit())
		}
	})
}

func TestChangesStayBoundedAndComplete(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, "", 0)
		defer must(r.hold(r.a, plan.Latest)).Release()
		const commits = maxChanges + 100
		for range commits {
			r.insert(r.a)
		}
		changes, _ := r.Changes(r.a.Native.ID, 0)
		var sum Change
		for _, change := range changes {
			if change.First != sum.Last+1 {
				t.Fatalf("commit %d follows %d", change.First, sum.Last)
			}
			sum = sum.plus(change)
		}
		if len(changes) > maxChanges || sum.Inserted != 2*commits || must(r.AwaitCommit(t.Context(), 0)) != commits {
			t.Errorf("%d changes have %d rows", len(changes), sum.Inserted)
		}
	})
}

func TestRowsThatMovedOrWentAreAConflict(t *testing.T) {
	deletion, rewrite := Effect{Deleted: 1}, Effect{Inserted: 1, Rewrite: true}
	for _, c := range []struct {
		first, second Effect
		want          sqlerr.Code
	}{
		{deletion, rewrite, sqlerr.SerializationFailure}, {rewrite, deletion, sqlerr.SerializationFailure}, {deletion, deletion, sqlerr.SerializationFailure},
		{rewrite, rewrite, ""}, {oneRow, rewrite, ""}, {deletion, oneRow, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, "", 0)
			first, second := r.stage(r.a, c.first, 1), r.stage(r.a, c.second, 1)
			must(r.Commit(t.Context(), nil, first))
			_, err := r.Commit(t.Context(), nil, second)
			expectCode(t, err, c.want)
			if idle(); len(r.regions[1].staged) > 0 {
				t.Error("a statement is left staged")
			}
		})
	}
}

func TestACommitInDoubtStaysStaged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, t.TempDir(), 0)
		w := r.stage(r.a, oneRow, 1)
		_, err := r.Commit(t.Context(), func(*catalog.Draft) error { return sqlerr.New(sqlerr.TransactionResolutionUnknown, "no sync") }, w)
		expectCode(t, err, sqlerr.TransactionResolutionUnknown)
		r.Rollback(w)
		r.Rollback(r.stage(r.a, oneRow, 1))
		if idle(); !r.regions[1].staged[w.ID] {
			t.Fatal("it was swept before its outcome was known")
		}
		r.crash()
		r.open()
		if idle(); len(r.regions[1].staged) > 0 {
			t.Error("the next run did not sweep it")
		}
	})
}

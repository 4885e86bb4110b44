package regions

import (
	"cmp"
	"context"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

// ErrGone is the error for a region that was deleted with its schema.
var ErrGone error = sqlerr.New(sqlerr.UndefinedTable, "the table's schema has been dropped")

// betweenRounds spaces AtLeader's rounds of a region's replicas.
var betweenRounds = sleep.Backoff{First: time.Millisecond, Longest: 100 * time.Millisecond}

// DataRegions returns the routes of all data regions, in order of id.
func (m *Manager) DataRegions() []cluster.Route {
	return slices.DeleteFunc(m.routes(), func(r cluster.Route) bool { return r.Kind != cluster.DataRegion })
}

// Of returns a schema's schema region and its data regions, or 0 and none.
func (m *Manager) Of(schema string) (plan.RegionID, []plan.RegionID) {
	l := m.current()
	if i := slices.IndexFunc(l.Regions, func(r region) bool { return r.Schema == schema && r.Kind == cluster.SchemaRegion }); i >= 0 {
		return l.Regions[i].ID, l.dataRegions(schema)
	}
	return 0, nil
}

// Together reports whether some regions are all on the same nodes, and are to stay there.
func (m *Manager) Together(ids []plan.RegionID) bool {
	l := m.current()
	var first *region
	for _, id := range ids {
		r := l.find(id)
		if first = cmp.Or(first, r); r == first || r == nil {
			continue
		}
		if r.moving() || first.moving() || len(r.Replicas) != len(first.Replicas) || slices.ContainsFunc(r.Replicas, func(node cluster.NodeID) bool { return !first.has(node) }) {
			return false
		}
	}
	return true
}

func (m *Manager) routes() []cluster.Route {
	m.mu.Lock()
	defer m.mu.Unlock()
	routes := make([]cluster.Route, len(m.layout.Regions))
	for i, r := range m.layout.Regions {
		routes[i] = m.route(r)
	}
	return routes
}

func (m *Manager) routeOf(r region) cluster.Route {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.route(r)
}

// route gives a member that is not live no addresses. The caller holds mu.
func (m *Manager) route(r region) cluster.Route {
	route := cluster.Route{Region: r.ID, Kind: r.Kind, Schema: r.Schema}
	for _, id := range r.members() {
		node, at := cluster.Node{ID: id}, len(route.Replicas)
		if w := m.nodes[id]; w != nil {
			node = w.node
		}
		if id == m.leaders[r.ID] {
			at = 0
		}
		route.Replicas = slices.Insert(route.Replicas, at, node)
	}
	return route
}

// sendRoutes brings every node up to date. One that fails is tried at the next pass.
func (m *Manager) sendRoutes(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, m.config.CallTimeout)
	defer cancel()
	each(m.live(), func(w *Worker) error {
		if err := w.talking.enter(ctx); err != nil {
			return err
		}
		defer w.talking.leave()
		routes := m.routes()
		changed := !reflect.DeepEqual(routes, w.sent)
		m.mu.Lock()
		if changed && w.version < math.MaxInt64 {
			w.version++
		}
		version, due := w.version, changed || w.stale
		w.stale = false
		m.mu.Unlock()
		if !due {
			return nil
		}
		err := w.holder.SetRoutes(ctx, version, routes)
		m.mu.Lock()
		defer m.mu.Unlock()
		if w.sent, w.stale = routes, w.stale || err != nil; err != nil {
			w.refusal = err
		} else if !w.admitted {
			w.admitted = true
			m.announce()
		}
		return err
	})
}

// Nodes returns the live nodes that take writes, once there is one.
func (m *Manager) Nodes(ctx context.Context) ([]cluster.Node, error) {
	workers, err := m.awaitWorkers(ctx, func(*Worker) bool { return true })
	nodes := make([]cluster.Node, len(workers))
	for i, w := range workers {
		nodes[i] = w.node
	}
	return nodes, err
}

// awaitWorkers returns the writable nodes that suit, once there is one. suits is called under mu.
func (m *Manager) awaitWorkers(ctx context.Context, suits func(*Worker) bool) (workers []*Worker, err error) {
	m.prepare(ctx)
	waiting, cancel := context.WithTimeout(ctx, m.config.Patience)
	defer cancel()
	var why error
	err = m.await(waiting, func() (bool, error) {
		workers = slices.DeleteFunc(m.sorted(), func(w *Worker) bool { return !w.admitted || !w.writable() || !suits(w) })
		if len(workers) > 0 {
			return true, nil
		}
		if why = m.whyNoNode(); m.config.Complete || sqlerr.CodeOf(why) == sqlerr.ReadOnlyTransaction {
			return false, why
		}
		return false, nil
	})
	if err != nil && ctx.Err() == nil {
		return nil, why
	}
	return workers, err
}

// whyNoNode is called under mu.
func (m *Manager) whyNoNode() error {
	for _, w := range m.workers {
		switch {
		case !w.admitted && w.refusal != nil:
			return w.refusal
		case w.mode == cluster.ModeReadOnly:
			return sqlerr.New(sqlerr.ReadOnlyTransaction, "every worker that holds native tables is read-only").
				WithHint("A worker whose disk is full takes writes again once it has room.")
		}
	}
	return sqlerr.New(sqlerr.InsufficientResources, "no running worker can hold native tables").
		WithHint("Start one with \"quern worker --data-dir DIR\".")
}

// Replicas returns a region's live replicas, the leader first and those that are
// shutting down last. It waits a while if there is none.
func (m *Manager) Replicas(ctx context.Context, id plan.RegionID) ([]cluster.Node, error) {
	workers, err := m.replicas(ctx, id)
	nodes := make([]cluster.Node, len(workers))
	for i, w := range workers {
		nodes[i] = w.node
	}
	return nodes, err
}

func (m *Manager) replicas(ctx context.Context, id plan.RegionID) (workers []*Worker, err error) {
	m.prepare(ctx)
	var why error
	look := func() (bool, error) {
		r := m.layout.find(id)
		if r == nil {
			return false, ErrGone
		}
		workers = m.serving(*r)
		if why = m.checkQuorum(*r); why != nil && (m.config.Complete || time.Since(m.started) > m.config.Patience) {
			return false, why
		}
		if why == nil && len(workers) == 0 {
			why = sqlerr.New(sqlerr.InsufficientResources, "no replica of region %d of schema %q is running", id, r.Schema).
				WithHint("Start the workers that hold it: system.regions lists them.")
		}
		return why == nil, nil
	}
	waiting, cancel := context.WithTimeout(ctx, m.config.Patience)
	defer cancel()
	if err = m.await(waiting, look); err != nil && ctx.Err() == nil && waiting.Err() != nil {
		err = cmp.Or(why, err)
	}
	return workers, err
}

// AwaitQuorum returns once most of a region's replicas are running, as a write needs. It
// gives up after Config.Patience, and at once if they have not been since the start.
func (m *Manager) AwaitQuorum(ctx context.Context, id plan.RegionID) error {
	if _, err := m.replicas(ctx, id); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, m.config.Patience)
	defer cancel()
	var why error
	err := m.await(waiting, func() (bool, error) {
		r := m.layout.find(id)
		if r == nil {
			return false, ErrGone
		}
		// During a move only the replicas know who votes, so a write may as well try.
		running := len(m.serving(*r))
		if running > len(r.Replicas)/2 || r.moving() {
			return true, nil
		}
		why = sqlerr.New(sqlerr.InsufficientResources, "region %d of schema %q cannot take writes with %d of its %d replicas running", id, r.Schema, running, len(r.Replicas)).
			WithHint("Start the workers that hold it: system.regions lists them.")
		return false, nil
	})
	if err != nil && ctx.Err() == nil && waiting.Err() != nil {
		return why
	}
	return err
}

// serving is called under mu.
func (m *Manager) serving(r region) (workers []*Worker) {
	for _, id := range r.Replicas {
		if w := m.nodes[id]; w != nil && w.admitted {
			workers = append(workers, w)
		}
	}
	rank := func(w *Worker) int {
		switch {
		case w.mode == cluster.ModeRemoving:
			return 3
		case w.node.ID == r.Leaving:
			return 2
		case w.node.ID != m.leaders[r.ID]:
			return 1
		}
		return 0
	}
	slices.SortStableFunc(workers, func(a, b *Worker) int { return rank(a) - rank(b) })
	return workers
}

// checkQuorum fails if too few of a region's voters have run since the start for it ever
// to have had a leader. The caller holds mu.
func (m *Manager) checkQuorum(r region) error {
	voters := r.Replicas
	var newest uint64
	for _, id := range r.Replicas {
		// The replicas know better than the layout whether a move had got as far as a vote.
		if w := m.nodes[id]; w != nil && r.moving() {
			if state := w.replicas[r.ID]; len(state.Voters) > 0 && state.LogIndex >= newest {
				voters, newest = state.Voters, state.LogIndex
			}
		}
	}
	started := 0
	for _, id := range voters {
		if _, seen := m.lastSeen[id]; seen {
			started++
		}
	}
	if started > len(voters)/2 {
		return nil
	}
	for _, w := range m.workers {
		if !w.admitted && w.refusal != nil {
			return w.refusal
		}
	}
	return sqlerr.New(sqlerr.WrongState,
		"region %d of schema %q needs %d of its %d replicas, and the workers that were started hold %d", r.ID, r.Schema, len(voters)/2+1, len(voters), started).
		WithHint("Start as many workers as last used this data directory, as with --workers 3. To go on with fewer, CALL drain_worker for the others first.")
}

// AtLeader calls do with one replica after another, until one neither refuses with
// sqlerr.NotLeader nor is lost. After Config.Patience it fails with 08006.
func (m *Manager) AtLeader(ctx context.Context, id plan.RegionID, do func(cluster.Regions) error) error {
	deadline := time.Now().Add(m.config.Patience)
	for round := 0; ; round++ {
		workers, err := m.replicas(ctx, id)
		if err != nil {
			return err
		}
		for _, w := range workers {
			if err = do(w.holder); sqlerr.CodeOf(err) != sqlerr.NotLeader && !cluster.IsLoss(err) {
				return err
			}
		}
		if time.Now().After(deadline) {
			return sqlerr.New(sqlerr.ConnectionFailure, "region %d has had no leader for %v: %v", id, m.config.Patience, err).
				WithHint("Most of its replicas must be running: system.regions lists them.")
		}
		m.Review()
		if !sleep.For(ctx, betweenRounds.Pause(round)) {
			return context.Cause(ctx)
		}
	}
}

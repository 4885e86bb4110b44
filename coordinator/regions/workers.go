package regions

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A Worker is one run of a worker that has a node directory. It is admitted when the
// directory is first needed: that gives it its id and the routes.
type Worker struct {
	holder cluster.Holder
	run    cluster.Incarnation
	// talking is held while it is admitted or sent routes, and guards sent. node is
	// written under both it and Manager.mu.
	talking gate
	sent    []cluster.Route
	node    cluster.Node

	// Guarded by Manager.mu.
	mode           cluster.Mode
	disabled, lost bool
	// admitted is set once it has routes; until then, refusal may say why it has none.
	admitted bool
	refusal  error
	// version is that of its routes, which are to be sent again if stale.
	version int64
	stale   bool
	// replicas is its latest answer to Inspect, which is replaced and never changed.
	replicas map[plan.RegionID]cluster.ReplicaState
}

// Check refuses a worker whose directory is another cluster's.
func (m *Manager) Check(r cluster.Registration) error {
	if r.Cluster == "" || r.Cluster == m.current().Cluster {
		return nil
	}
	return sqlerr.New(sqlerr.ForeignDirectory, "the data directory of worker %s belongs to another cluster than the coordinator's: "+
		"start the coordinator with the --data-dir that it had, or give the worker an empty one", r.DataNode)
}

// Join adds a worker, without calling it.
func (m *Manager) Join(holder cluster.Holder, r cluster.Registration) *Worker {
	w := &Worker{
		holder: holder, run: r.Incarnation, talking: newGate(), mode: r.Mode, disabled: r.Disabled, version: r.Routes,
		node: cluster.Node{DataNode: r.DataNode, Exchange: r.Exchange, Raft: r.Raft, Container: r.Container},
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.workers = append(m.workers, w)
	if m.config.Lasting && !m.config.Complete || r.DataNode != "" && m.layout.LastRegion > 0 {
		m.wake()
	}
	m.announce()
	m.Review()
	return w
}

// Hear takes a worker's later registrations.
func (m *Manager) Hear(w *Worker, r cluster.Registration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	stale := w.admitted && r.Routes != w.version
	if stale || w.disabled != r.Disabled {
		w.stale, w.disabled, w.version = w.stale || stale, r.Disabled, max(w.version, r.Routes)
		m.Review()
	}
}

// SetMode notes what work a worker takes.
func (m *Manager) SetMode(w *Worker, mode cluster.Mode) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.mode, m.unbalanced = mode, true
	m.announce()
	m.Review()
}

// Lose drops a worker. Its replicas stay its own for Config.ReplaceAfter.
func (m *Manager) Lose(w *Worker) {
	m.mu.Lock()
	defer m.mu.Unlock()
	w.lost = true
	m.workers = slices.DeleteFunc(m.workers, func(other *Worker) bool { return other == w })
	if id := w.node.ID; m.nodes[id] == w {
		delete(m.nodes, id)
		m.lastSeen[id] = time.Now()
	}
	m.announce()
	m.Review()
}

// Share returns a worker's node, which is 0 until it is admitted, and counts its replicas
// and the regions that it leads.
func (m *Manager) Share(w *Worker) (node cluster.NodeID, replicas, leads int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, state := range w.replicas {
		if state.Leader == w.node.ID {
			leads++
		}
	}
	return w.node.ID, len(w.replicas), leads
}

// Settle admits the workers that have joined, if the manager is awake.
func (m *Manager) Settle(ctx context.Context) {
	select {
	case <-m.awake:
		m.admitAll(ctx, false)
	default:
	}
}

// prepare admits the workers that have joined, but leaves those that were refused to the loop.
func (m *Manager) prepare(ctx context.Context) {
	m.wake()
	m.admitAll(ctx, false)
}

func (m *Manager) admitAll(ctx context.Context, again bool) {
	var waiting []*Worker
	m.mu.Lock()
	for _, w := range m.workers {
		if !w.admitted && (again || w.refusal == nil) {
			waiting = append(waiting, w)
		}
	}
	m.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	errs := each(waiting, func(w *Worker) error { return m.enroll(ctx, w) })
	m.sendRoutes(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	for i, w := range waiting {
		if err := errs[i]; err != nil && ctx.Err() == nil {
			if w.refusal == nil && !w.lost {
				m.config.Log.Error("a worker cannot hold regions", "worker", w.node.DataNode, "error", err)
			}
			w.refusal = err
		}
	}
}

// enroll opens a worker's directory, and learns or chooses its node.
func (m *Manager) enroll(ctx context.Context, w *Worker) error {
	if err := w.talking.enter(ctx); err != nil {
		return err
	}
	defer w.talking.leave()
	if w.node.ID != 0 {
		return nil
	}
	name := m.current().Cluster
	id, err := w.holder.Enroll(ctx, name, 0)
	if err == nil && id == 0 {
		// The cluster's name and the id are durable here before they are there.
		if err = m.change(func(l *layout) error { l.LastNode++; id = l.LastNode; return nil }); err == nil {
			id, err = w.holder.Enroll(ctx, name, id)
		}
	}
	if err != nil {
		return err
	}
	if err := m.checkUnique(ctx, id); err != nil {
		return err
	}
	if err := cmp.Or(m.noteRun(id, w.run), m.inspect(ctx, w)); err != nil {
		return err
	}
	if err := m.checkCommits(w, id); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !w.lost {
		w.node.ID, w.refusal, m.nodes[id], m.lastSeen[id], m.unbalanced = id, nil, w, time.Time{}, true
	}
	return nil
}

// checkUnique tells a worker that restarted before it was missed from a copy of its directory.
func (m *Manager) checkUnique(ctx context.Context, id cluster.NodeID) error {
	m.mu.Lock()
	earlier, name := m.nodes[id], m.layout.Cluster
	m.mu.Unlock()
	if earlier == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, m.config.CallTimeout)
	defer cancel()
	if still, err := earlier.holder.Enroll(ctx, name, 0); err == nil && still == id {
		return sqlerr.New(sqlerr.ForeignDirectory, "its data directory is a copy of that of worker %s, which is node %d", earlier.node.DataNode, id)
	}
	m.Lose(earlier)
	return nil
}

// checkCommits refuses a node that has applied a commit which the catalog lacks. The catalog
// would give out that number again, and the node would skip the write as a repeat.
func (m *Manager) checkCommits(w *Worker, id cluster.NodeID) error {
	if m.config.Newest == nil {
		return nil
	}
	newest := m.config.Newest()
	m.mu.Lock()
	defer m.mu.Unlock()
	for region, state := range w.replicas {
		if r := m.layout.find(region); r != nil && r.Kind == cluster.DataRegion && state.Applied > newest {
			return sqlerr.New(sqlerr.DataCorrupted, "node %d has commit %d in region %d, and the catalog ends at commit %d: catalog.db is damaged, or is an old copy", id, state.Applied, region, newest).
				WithHint("Put the newest catalog.db back, or restore a backup into a new data directory.")
		}
	}
	return nil
}

// noteRun ends the drain of a node that has restarted empty.
func (m *Manager) noteRun(id cluster.NodeID, run cluster.Incarnation) error {
	if last, draining := m.current().Draining[id]; !draining || last == run {
		return nil
	}
	return m.change(func(l *layout) error {
		if l.Draining[id] = run; l.burdens()[id] == 0 {
			delete(l.Draining, id)
		}
		return nil
	})
}

// inspect asks a worker what it holds.
func (m *Manager) inspect(ctx context.Context, w *Worker) error {
	_, err := m.replicasAt(ctx, w)
	return err
}

func (m *Manager) replicasAt(ctx context.Context, w *Worker) (map[plan.RegionID]cluster.ReplicaState, error) {
	ctx, cancel := context.WithTimeout(ctx, m.config.CallTimeout)
	defer cancel()
	states, err := w.holder.Inspect(ctx)
	if err != nil {
		return nil, err
	}
	replicas := make(map[plan.RegionID]cluster.ReplicaState, len(states))
	for _, state := range states {
		replicas[state.Region] = state
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	w.replicas = replicas
	return replicas, nil
}

// live returns the workers that have a node, in order of it.
func (m *Manager) live() []*Worker {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.sorted()
}

func (m *Manager) sorted() []*Worker {
	return slices.SortedFunc(maps.Values(m.nodes), func(a, b *Worker) int { return cmp.Compare(a.node.ID, b.node.ID) })
}

// writable reports whether w takes new rows. The caller holds mu.
func (w *Worker) writable() bool {
	return w.mode != cluster.ModeRemoving && w.mode != cluster.ModeReadOnly
}

// draining reports whether a node is to give up its replicas. The caller holds mu.
func (m *Manager) draining(id cluster.NodeID) bool {
	_, draining := m.layout.Draining[id]
	return draining || m.nodes[id] != nil && m.nodes[id].disabled
}

package regions

import (
	"context"
	"slices"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
)

// The time between passes: at least, while something is under way, and when nothing is.
const (
	leastInterval = 10 * time.Millisecond
	busyInterval  = 100 * time.Millisecond
	idleInterval  = time.Second
)

func (m *Manager) run() {
	select {
	case <-m.awake:
	case <-m.alive.Done():
	}
	for m.alive.Err() == nil {
		interval := idleInterval
		if busy := m.pass(m.alive); busy {
			interval = busyInterval
		}
		sleep.For(m.alive, leastInterval)
		sleep.Unless(m.alive, interval-leastInterval, m.kick)
	}
}

// A view is what one pass knows. Its layout is older than its reports, so a replica
// that the layout names and a node does not report is truly missing.
type view struct {
	*layout
	// settled is the last id that is not that of a region being made.
	settled plan.RegionID
	// nodes are those that answered.
	nodes   map[cluster.NodeID]*sighting
	leaders map[plan.RegionID]*sighting
	// unwanted are the nodes that are draining, and absent those lost for too long.
	unwanted, absent map[cluster.NodeID]bool
	burdens          map[cluster.NodeID]int
}

// A sighting is a node as it answered in one pass.
type sighting struct {
	cluster.Node
	cluster.Holder
	writable bool
	replicas map[plan.RegionID]cluster.ReplicaState
}

// pass takes a step for each region, and reports whether another is soon due.
func (m *Manager) pass(ctx context.Context) (busy bool) {
	m.admitAll(ctx, true)
	if err := m.dropUnneeded(); err != nil {
		m.config.Log.Warn("cannot drop regions", "error", err)
	}
	v := m.observe(ctx)
	m.sendRoutes(ctx)

	var steps []step
	for _, r := range v.Regions {
		if s := m.nextStep(v, r); s != nil {
			steps = append(steps, step{r.ID, s})
		}
	}
	steps = slices.Concat(steps, m.balance(v, steps), v.strays())
	limited, cancel := context.WithTimeout(ctx, m.config.CallTimeout)
	defer cancel()
	errs := each(steps, func(s step) error { return s.take(limited) })

	m.mu.Lock()
	defer m.mu.Unlock()
	troubles := map[plan.RegionID]string{}
	for i, s := range steps {
		if err := errs[i]; err != nil && ctx.Err() == nil {
			if troubles[s.region] = err.Error(); troubles[s.region] != m.troubles[s.region] {
				m.config.Log.Warn("a change to a region failed, and will be tried again", "region", s.region, "error", err)
			}
		}
	}
	m.troubles = troubles
	m.announce()
	return len(steps) > 0 || len(v.nodes) > 1 && len(v.leaders) < len(v.Regions)
}

// observe asks every node what it holds, and notes who leads.
func (m *Manager) observe(ctx context.Context) *view {
	m.mu.Lock()
	v := &view{
		layout: m.layout, settled: m.layout.LastRegion, burdens: m.layout.burdens(),
		nodes: map[cluster.NodeID]*sighting{}, leaders: map[plan.RegionID]*sighting{},
		unwanted: map[cluster.NodeID]bool{}, absent: map[cluster.NodeID]bool{},
	}
	if m.unsettled != 0 {
		v.settled = m.unsettled - 1
	}
	workers := m.sorted()
	m.mu.Unlock()
	each(workers, func(w *Worker) error {
		replicas, err := m.replicasAt(ctx, w)
		m.mu.Lock()
		defer m.mu.Unlock()
		if err == nil && w.admitted {
			v.add(&sighting{Node: w.node, Holder: w.holder, writable: w.writable(), replicas: replicas})
		}
		return err
	})

	m.mu.Lock()
	defer m.mu.Unlock()
	for id := cluster.NodeID(1); id <= v.LastNode; id++ {
		lostAt, seen := m.lastSeen[id]
		if !seen {
			lostAt = m.started
		}
		v.unwanted[id], v.absent[id] = m.draining(id), m.nodes[id] == nil && time.Since(lostAt) >= m.config.ReplaceAfter
	}
	clear(m.leaders)
	for id, leader := range v.leaders {
		m.leaders[id] = leader.ID
	}
	return v
}

func (v *view) add(node *sighting) {
	v.nodes[node.ID] = node
	for id, state := range node.replicas {
		// A deposed leader may not know it yet, but has the shorter log.
		if rival := v.leaders[id]; state.Leader == node.ID && v.find(id) != nil && (rival == nil || rival.replicas[id].LogIndex < state.LogIndex) {
			v.leaders[id] = node
		}
	}
}

// strays returns the steps that delete replicas which the layout does not name. The
// regions of outside clients are left alone.
func (v *view) strays() (steps []step) {
	for _, node := range v.nodes {
		for id := range node.replicas {
			if id < 1 || id > v.settled || slices.Contains(v.Foreign, id) {
				continue
			}
			if r := v.find(id); r != nil {
				leader := v.leaders[id]
				if r.has(node.ID) || leader == nil || slices.Contains(membersOf(leader.replicas[id]), node.ID) {
					continue
				}
			}
			steps = append(steps, step{id, func(ctx context.Context) error { return node.DeleteRegion(ctx, id) }})
		}
	}
	return steps
}

func membersOf(state cluster.ReplicaState) []cluster.NodeID {
	return slices.Concat(state.Voters, state.Learners)
}

package regions

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// An action may fail or be cut short at any point: the next pass sees how far it got.
type action func(context.Context) error

type step struct {
	region plan.RegionID
	take   action
}

// nextStep returns what brings a region closer to its layout, or nil.
func (m *Manager) nextStep(v *view, r region) action {
	leader := v.leaders[r.ID]
	if leader == nil {
		return nil
	}
	for _, member := range membersOf(leader.replicas[r.ID]) {
		if !r.has(member) { // its joining was given up
			return v.expel(r, member)
		}
	}
	if heir := v.heir(r); !leader.writable && heir != nil {
		return v.moveLead(r, heir)
	}
	switch {
	case r.Joining != 0:
		return m.fill(v, r)
	case r.Leaving != 0:
		return m.retire(v, r)
	}
	return m.beginMove(v, r)
}

// beginMove finds a replica to replace, or room for one more.
func (m *Manager) beginMove(v *view, r region) action {
	next, voters := r, v.leaders[r.ID].replicas[r.ID].Voters
	for _, id := range r.Replicas {
		// A voter that has lost its copy has forgotten its promises too, so it must leave
		// the group before it is filled again.
		if node := v.nodes[id]; !slices.Contains(voters, id) || node != nil && !node.holds(r.ID) {
			next.Leaving = id
			return m.record(r, next, "a replica is gone")
		}
	}
	next.Joining = v.spare(r)
	for _, id := range r.Replicas {
		if v.unwanted[id] && (next.Joining != 0 || v.canDoWithout(r, id)) || v.absent[id] && next.Joining != 0 {
			next.Leaving = id
			break
		}
	}
	if next.Leaving == 0 && (next.Joining == 0 || len(r.Replicas) >= Replication) {
		return nil
	}
	v.burdens[next.Joining]++
	return m.record(r, next, "changing a region's replicas")
}

// fill brings the joining replica to a vote.
func (m *Manager) fill(v *view, r region) action {
	leader, node, next := v.leaders[r.ID], v.nodes[r.Joining], r
	voter := slices.Contains(leader.replicas[r.ID].Voters, r.Joining)
	switch {
	case v.absent[r.Joining] || v.unwanted[r.Joining] || node != nil && (node.replicas[r.ID].Broken || voter && !node.holds(r.ID)):
		next.Joining, next.Leaving = 0, 0
		return m.record(r, next, "gave up a new replica")
	case node == nil:
		return nil
	case voter && node.replicas[r.ID].Missing == 0:
		next.Replicas, next.Joining = r.members(), 0
		return m.record(r, next, "a new replica has caught up")
	}
	return func(ctx context.Context) error {
		if !node.holds(r.ID) {
			if err := node.CreatePeer(ctx, m.routeOf(r)); err != nil {
				return err
			}
		}
		return leader.AddPeer(ctx, r.ID, node.Node)
	}
}

// retire takes the leaving replica out of the group. Its copy is then a stray.
func (m *Manager) retire(v *view, r region) action {
	if !v.canDoWithout(r, r.Leaving) {
		return nil
	}
	expel, next := v.expel(r, r.Leaving), r
	if v.leaders[r.ID].ID == r.Leaving {
		return expel
	}
	next.Replicas, next.Leaving = slices.DeleteFunc(slices.Clone(r.Replicas), func(id cluster.NodeID) bool { return id == r.Leaving }), 0
	return func(ctx context.Context) error {
		if err := expel(ctx); err != nil {
			return err
		}
		return m.record(r, next, "an old replica has left")(ctx)
	}
}

// expel drops a member, or if it leads, first has it hand over.
func (v *view) expel(r region, member cluster.NodeID) action {
	leader := v.leaders[r.ID]
	if leader.ID != member {
		return func(ctx context.Context) error { return leader.RemovePeer(ctx, r.ID, member) }
	}
	if heir := v.heir(r); heir != nil {
		return v.moveLead(r, heir)
	}
	return nil
}

func (v *view) moveLead(r region, to *sighting) action {
	leader := v.leaders[r.ID]
	return func(ctx context.Context) error { return leader.MoveLead(ctx, r.ID, to.Node) }
}

// record stores a region's next state, unless it has changed since the pass began.
func (m *Manager) record(was, next region, what string) action {
	return func(context.Context) error {
		defer m.Review()
		return m.change(func(l *layout) error {
			if r := l.find(was.ID); r != nil && r.Joining == was.Joining && r.Leaving == was.Leaving {
				*r = next
				m.config.Log.Info(what, "region", r.ID, "replicas", r.Replicas, "joining", r.Joining, "leaving", r.Leaving)
			}
			return nil
		})
	}
}

func (s *sighting) holds(id plan.RegionID) bool {
	state, held := s.replicas[id]
	return held && !state.Broken
}

// sound returns the replicas that answered, and have all their containers.
func (v *view) sound(r region) (nodes []*sighting) {
	for _, id := range r.Replicas {
		if node := v.nodes[id]; node != nil && node.holds(r.ID) && node.replicas[r.ID].Missing == 0 {
			nodes = append(nodes, node)
		}
	}
	return nodes
}

// canDoWithout reports whether the other replicas would have a sound quorum.
func (v *view) canDoWithout(r region, id cluster.NodeID) bool {
	others := slices.DeleteFunc(v.sound(r), func(node *sighting) bool { return node.ID == id })
	return len(others) > (len(r.Replicas)-1)/2
}

// heirs returns the followers that are fit to lead.
func (v *view) heirs(r region) []*sighting {
	return slices.DeleteFunc(v.sound(r), func(node *sighting) bool {
		state := node.replicas[r.ID]
		return node == v.leaders[r.ID] || node.ID == r.Leaving || !node.writable || state.Problem != "" || state.Leader == 0
	})
}

// heir returns the one of heirs with the longest log, or nil.
func (v *view) heir(r region) *sighting {
	heirs := v.heirs(r)
	if len(heirs) == 0 {
		return nil
	}
	return slices.MaxFunc(heirs, func(a, b *sighting) int { return cmp.Compare(a.replicas[r.ID].LogIndex, b.replicas[r.ID].LogIndex) })
}

// spare returns the least burdened node that could take a replica of r, or 0.
func (v *view) spare(r region) (best cluster.NodeID) {
	for _, id := range slices.Sorted(maps.Keys(v.nodes)) {
		node := v.nodes[id]
		_, stray := node.replicas[r.ID]
		if node.writable && !v.unwanted[id] && !r.has(id) && !stray && (best == 0 || v.burdens[id] < v.burdens[best]) {
			best = id
		}
	}
	return best
}

// balance spreads the leaders of each schema's data regions, since scans run at them.
func (m *Manager) balance(v *view, others []step) (steps []step) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.unbalanced || len(others) > 0 || v.layout != m.layout {
		return nil
	}
	type share struct {
		schema string
		node   cluster.NodeID
	}
	leads, calm := map[share]int{}, len(v.nodes) == len(m.nodes)
	var led []region
	for _, r := range v.Regions {
		if leader := v.leaders[r.ID]; leader == nil {
			calm = false
		} else if r.Kind == cluster.DataRegion {
			leads[share{r.Schema, leader.ID}]++
			led = append(led, r)
		}
	}
	for _, r := range led {
		from := share{r.Schema, v.leaders[r.ID].ID}
		calm = calm && !slices.ContainsFunc(r.Replicas, func(id cluster.NodeID) bool {
			node := v.nodes[id] // which may be fit to lead in a moment
			return node != nil && (node.replicas[r.ID].Leader == 0 || node.replicas[r.ID].Missing > 0)
		})
		for _, heir := range v.heirs(r) {
			if to := (share{r.Schema, heir.ID}); leads[from] > leads[to]+1 {
				leads[from]--
				leads[to]++
				steps = append(steps, step{r.ID, v.moveLead(r, heir)})
				break
			}
		}
	}
	m.unbalanced = len(steps) > 0 || !calm
	return steps
}

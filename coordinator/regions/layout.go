package regions

import (
	"crypto/rand"
	"encoding/json"
	"maps"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

const layoutVersion = 1

// A Store keeps the layout.
type Store interface {
	// Load returns what was last saved, or nil.
	Load() ([]byte, error)
	// Save returns once the layout is durable. gone are the regions that it no longer has.
	Save(layout []byte, gone []plan.RegionID) error
}

// A layout is all that is stored. Once it is the manager's it is immutable.
type layout struct {
	Version int `json:"version"`
	// Cluster is written in each node directory.
	Cluster    string         `json:"cluster"`
	LastNode   cluster.NodeID `json:"last_node"`
	LastRegion plan.RegionID  `json:"last_region"`
	// Foreign are ids up to LastRegion that an outside client had taken.
	Foreign []plan.RegionID `json:"foreign,omitempty"`
	// Draining has the nodes that are to hold nothing, and the latest run of each. One that
	// restarts once it is empty is used again.
	Draining map[cluster.NodeID]cluster.Incarnation `json:"draining,omitempty"`
	// Regions are in order of id.
	Regions []region `json:"regions"`
}

// A region is where one should be.
type region struct {
	ID     plan.RegionID      `json:"id"`
	Kind   cluster.RegionKind `json:"kind"`
	Schema string             `json:"schema"`
	// Replicas have all caught up at some time.
	Replicas []cluster.NodeID `json:"replicas"`
	// Joining is being filled. Leaving, one of Replicas, goes once none is.
	Joining cluster.NodeID `json:"joining,omitempty"`
	Leaving cluster.NodeID `json:"leaving,omitempty"`
}

func (r region) members() []cluster.NodeID {
	if r.Joining == 0 {
		return r.Replicas
	}
	return append(slices.Clip(r.Replicas), r.Joining)
}

func (r region) has(node cluster.NodeID) bool {
	return r.Joining == node || slices.Contains(r.Replicas, node)
}

func (r region) moving() bool { return r.Joining != 0 || r.Leaving != 0 }

func loadLayout(store Store) (*layout, error) {
	data, err := store.Load()
	if err != nil {
		return nil, err
	}
	if data == nil {
		return &layout{Version: layoutVersion, Cluster: rand.Text()}, nil
	}
	l := new(layout)
	if err := json.Unmarshal(data, l); err != nil {
		return nil, sqlerr.New(sqlerr.DataCorrupted, "the catalog's record of regions is damaged: %w", err)
	}
	if l.Version != layoutVersion {
		return nil, sqlerr.New(sqlerr.FeatureNotSupported, "the catalog's record of regions has format %d, and this release reads %d", l.Version, layoutVersion)
	}
	return l, nil
}

// find returns nil if there is no such region.
func (l *layout) find(id plan.RegionID) *region {
	i, found := slices.BinarySearchFunc(l.Regions, id, func(r region, id plan.RegionID) int { return int(r.ID) - int(id) })
	if !found {
		return nil
	}
	return &l.Regions[i]
}

func (l *layout) dataRegions(schema string) (ids []plan.RegionID) {
	for _, r := range l.Regions {
		if r.Schema == schema && r.Kind == cluster.DataRegion {
			ids = append(ids, r.ID)
		}
	}
	return ids
}

// burdens counts the replicas of each node.
func (l *layout) burdens() map[cluster.NodeID]int {
	counts := map[cluster.NodeID]int{}
	for _, r := range l.Regions {
		for _, node := range r.members() {
			counts[node]++
		}
	}
	return counts
}

func (m *Manager) current() *layout {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.layout
}

// change stores an edited copy of the layout, and then uses it. The copy shares its
// slices of ids, which edit must replace and not write to.
func (m *Manager) change(edit func(*layout) error) error {
	m.saving.Lock()
	defer m.saving.Unlock()
	next := *m.current()
	draining := map[cluster.NodeID]cluster.Incarnation{}
	maps.Copy(draining, next.Draining)
	next.Regions, next.Draining = slices.Clone(next.Regions), draining
	if err := edit(&next); err != nil {
		return err
	}
	data, err := json.Marshal(&next)
	if err != nil {
		return err
	}
	var gone []plan.RegionID
	for _, r := range m.current().Regions {
		if next.find(r.ID) == nil {
			gone = append(gone, r.ID)
		}
	}
	if err := m.config.Store.Save(data, gone); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.layout = &next
	return nil
}

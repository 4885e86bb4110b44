package regions

import (
	"cmp"
	"context"
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// Ensure returns the data regions of a schema, in order of id, and makes them and its
// schema region if it has none.
//
// Regions are stored only once all their replicas exist. If a node or the coordinator
// fails before that, their ids are given up, and the loop deletes what was made.
func (m *Manager) Ensure(ctx context.Context, schema string) ([]plan.RegionID, error) {
	if err := m.forming.enter(ctx); err != nil {
		return nil, err
	}
	defer m.forming.leave()
	if ids := m.current().dataRegions(schema); ids != nil {
		return ids, nil
	}
	failed := map[*Worker]error{}
	for {
		workers, err := m.awaitWorkers(ctx, func(w *Worker) bool { return !m.draining(w.node.ID) })
		if err != nil {
			return nil, err
		}
		first := failed[workers[0]]
		if workers = slices.DeleteFunc(workers, func(w *Worker) bool { return failed[w] != nil }); len(workers) == 0 {
			return nil, first
		}
		if made, err := m.form(ctx, schema, workers, failed); err != nil {
			return nil, err
		} else if made {
			return m.current().dataRegions(schema), nil
		}
	}
}

// Reserve is Ensure for a schema that is about to be made. Its regions are kept until release.
func (m *Manager) Reserve(ctx context.Context, schema string) (ids []plan.RegionID, release func(), err error) {
	count := func(more int) {
		m.mu.Lock()
		defer m.mu.Unlock()
		if m.reserved == nil {
			m.reserved = make(map[string]int)
		}
		if m.reserved[schema] += more; m.reserved[schema] == 0 {
			delete(m.reserved, schema)
			m.Review()
		}
	}
	count(1)
	if ids, err = m.Ensure(ctx, schema); err != nil {
		count(-1)
		return nil, nil, err
	}
	return ids, func() { count(-1) }, nil
}

func (m *Manager) isReserved(schema string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.reserved[schema] > 0
}

// form makes a schema's regions on some workers, or adds to failed those that could not.
func (m *Manager) form(ctx context.Context, schema string, workers []*Worker, failed map[*Worker]error) (made bool, err error) {
	ids, err := m.takeIDs(ctx, min(len(workers), MaxDataRegions)+1)
	defer func() {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsettled = 0
		m.Review()
	}()
	if err != nil {
		return false, err
	}
	fresh := place(schema, ids, workers, m.current().burdens())
	// A region's first replica stands for election at once, so it is made last.
	for _, first := range []bool{false, true} {
		errs := each(workers, func(w *Worker) error {
			return cmp.Or(each(fresh, func(r region) error {
				if !r.has(w.node.ID) || first != (r.Replicas[0] == w.node.ID) {
					return nil
				}
				return w.holder.CreateRegion(ctx, m.routeOf(r))
			})...)
		})
		if cmp.Or(errs...) != nil {
			for i, w := range workers {
				failed[w] = errs[i]
			}
			return false, context.Cause(ctx)
		}
	}
	if err := m.change(func(l *layout) error { l.Regions = append(l.Regions, fresh...); return nil }); err != nil {
		return false, err
	}
	m.mu.Lock()
	m.unbalanced = true
	m.mu.Unlock()
	m.sendRoutes(ctx)
	m.config.Log.Info("made a schema's regions", "schema", schema, "regions", ids)
	return true, nil
}

// takeIDs takes n ids for good, and keeps the loop from deleting their replicas.
func (m *Manager) takeIDs(ctx context.Context, n int) (ids []plan.RegionID, err error) {
	each(m.live(), func(w *Worker) error { return m.inspect(ctx, w) }) // one that fails here fails again later
	err = m.change(func(l *layout) error {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.unsettled = l.LastRegion + 1
		for len(ids) < n {
			l.LastRegion++
			if slices.ContainsFunc(m.workers, func(w *Worker) bool { _, taken := w.replicas[l.LastRegion]; return taken }) {
				l.Foreign = append(slices.Clip(l.Foreign), l.LastRegion)
			} else {
				ids = append(ids, l.LastRegion)
			}
		}
		return nil
	})
	return ids, err
}

// place deals regions round the workers, from the least burdened. The last id is the
// schema region's.
func place(schema string, ids []plan.RegionID, workers []*Worker, burdens map[cluster.NodeID]int) []region {
	workers = slices.Clone(workers)
	slices.SortStableFunc(workers, func(a, b *Worker) int { return burdens[a.node.ID] - burdens[b.node.ID] })
	fresh := make([]region, len(ids))
	for i, id := range ids {
		fresh[i] = region{ID: id, Kind: cluster.DataRegion, Schema: schema}
		for j := range min(Replication, len(workers)) {
			fresh[i].Replicas = append(fresh[i].Replicas, workers[(i+j)%len(workers)].node.ID)
		}
	}
	fresh[len(fresh)-1].Kind = cluster.SchemaRegion
	return fresh
}

// dropUnneeded takes the regions of dropped schemas out of the layout. Their replicas
// are then strays.
func (m *Manager) dropUnneeded() error {
	select {
	case m.forming <- struct{}{}:
		defer m.forming.leave()
	default:
		return nil // until the next pass
	}
	data := map[string][]plan.RegionID{}
	for _, r := range m.current().Regions {
		if r.Kind == cluster.DataRegion {
			data[r.Schema] = append(data[r.Schema], r.ID)
		}
	}
	for schema, ids := range data {
		if m.isReserved(schema) || m.config.Needed(schema, ids) {
			continue
		}
		if err := m.change(func(l *layout) error {
			l.Regions = slices.DeleteFunc(l.Regions, func(r region) bool { return r.Schema == schema })
			return nil
		}); err != nil {
			return err
		}
		m.config.Log.Info("deleting the regions of a dropped schema", "schema", schema)
	}
	return nil
}

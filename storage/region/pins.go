package region

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/storage/container"
)

// pins is the one place where a host deletes containers. It waits until no view, copy or
// write uses them.
type pins struct {
	store   *container.Store
	deleted func(id int64) // may be nil
	due     bell
	// sweeping is held through a round of deletion.
	sweeping sync.Mutex

	mu     sync.Mutex
	counts map[int64]int
	// doomed has the containers to delete once they are unpinned, and their regions.
	doomed map[int64]plan.RegionID
	// going has those that the round under way is deleting.
	going map[int64]bool
}

func newPins(store *container.Store, deleted func(int64)) *pins {
	return &pins{store: store, deleted: deleted, due: newBell(), counts: map[int64]int{}, doomed: map[int64]plan.RegionID{}, going: map[int64]bool{}}
}

// pin keeps containers from being deleted. Unless the state machine names them while it
// is called, that may have begun already: see deleting.
func (p *pins) pin(ids ...int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		p.counts[id]++
	}
}

func (p *pins) unpin(ids ...int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		if p.counts[id]--; p.counts[id] == 0 {
			delete(p.counts, id)
			if _, doomed := p.doomed[id]; doomed {
				p.due.ring()
			}
		}
	}
}

func (p *pins) deleting(id int64) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.going[id]
}

// doom has containers deleted, unless their region needs them again by then.
func (p *pins) doom(region plan.RegionID, ids ...int64) {
	if p.store == nil || len(ids) == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, id := range ids {
		p.doomed[id] = region
	}
	p.due.ring()
}

func (p *pins) deleteDoomed(ctx context.Context, needs func(plan.RegionID, int64) bool) {
	for {
		select {
		case <-p.due:
			p.deleteNow(needs)
		case <-ctx.Done():
			return
		}
	}
}

// deleteNow deletes the doomed containers that are neither pinned nor needed. It asks
// needs after it has marked them as going, so a Stage either sees the mark, or has ended
// and left its container named.
func (p *pins) deleteNow(needs func(plan.RegionID, int64) bool) {
	p.sweeping.Lock()
	defer p.sweeping.Unlock()
	p.mu.Lock()
	free := maps.Clone(p.doomed)
	for id := range free {
		if p.counts[id] > 0 {
			delete(free, id)
		} else {
			delete(p.doomed, id)
			p.going[id] = true
		}
	}
	p.mu.Unlock()

	maps.DeleteFunc(free, func(id int64, region plan.RegionID) bool { return needs(region, id) })
	// A read may have pinned one that was named then, and is not now.
	p.mu.Lock()
	for id, region := range free {
		if p.counts[id] > 0 {
			delete(free, id)
			p.doomed[id] = region
		}
	}
	p.mu.Unlock()
	if len(free) > 0 {
		if err := p.store.Delete(slices.Collect(maps.Keys(free))...); err != nil {
			slog.Warn("containers could not be deleted, and are left as orphans", "error", err)
		}
	}
	for id := range free {
		if p.deleted != nil && !p.store.Has(id) {
			p.deleted(id)
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	clear(p.going)
}

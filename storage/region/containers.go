package region

import (
	"context"
	"log/slog"
	"slices"
	"time"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/storage/container"
)

// fetchTimeout bounds the copy of one container.
const fetchTimeout = 5 * time.Minute

// fetchBackoff's first pause gives the leader's own copy of a new container time to arrive.
var fetchBackoff = sleep.Backoff{First: 20 * time.Millisecond, Longest: time.Second}

// keepContainers runs for the replica's life. It fetches the containers that the log names
// and the node lacks, and has those deleted that it names no longer.
func (r *replica) keepContainers() {
	var wanted []int64
	var retry <-chan time.Time
	attempts := 0
	for {
		select {
		case <-r.data.moved:
		case <-retry:
			r.fetch(wanted)
			retry, attempts = nil, attempts+1
		case <-r.ctx.Done():
			return
		}
		wanted = append(wanted, r.doomFreed()...)
		if r.missed.Swap(false) {
			wanted = r.data.containers()
		}
		if wanted = r.missing(wanted); len(wanted) == 0 || r.host.config.Peers == nil {
			wanted, retry, attempts = nil, nil, 0
		} else if retry == nil {
			retry = time.After(fetchBackoff.Pause(attempts))
		}
	}
}

// doomFreed returns the containers that have been named since the last call.
func (r *replica) doomFreed() (named []int64) {
	named, freed := r.data.takeMoves()
	r.host.pins.doom(r.Region, freed...)
	return named
}

// recheck has the replica look for all its containers again.
func (r *replica) recheck() {
	r.missed.Store(true)
	r.data.moved.ring()
}

// missing filters ids, in place, down to those that are needed and not whole here.
func (r *replica) missing(ids []int64) []int64 {
	store := r.host.config.Containers
	return slices.DeleteFunc(ids, func(id int64) bool { return store != nil && store.Healthy(id) || !r.data.names(id) })
}

func (r *replica) fetch(ids []int64) {
	h := r.host
	sources := h.ContainerPeers(r.Region)
	for _, id := range ids {
		for i, address := range sources {
			if r.ctx.Err() != nil || len(r.missing([]int64{id})) == 0 {
				break
			}
			ctx, cancel := context.WithTimeout(r.ctx, fetchTimeout)
			err := h.config.Peers.Pull(ctx, address, id)
			cancel()
			if err == nil {
				sources[0], sources[i] = sources[i], sources[0] // so that a dead node delays only the first
				break
			}
			slog.Debug("a container was not fetched", "region", r.Region, "container", id, "from", address, "error", err)
		}
	}
}

// needs reports whether the node must keep a container of a region. What a broken replica
// needs is not known.
func (h *Host) needs(region plan.RegionID, id int64) bool {
	h.mu.RLock()
	r, broken := h.replicas[region], h.broken[region] != nil
	h.mu.RUnlock()
	return broken || r != nil && (r.Err() != nil || r.data != nil && r.data.names(id))
}

func (h *Host) tableContainers() []container.Entry {
	if h.config.Containers == nil {
		return nil
	}
	return slices.DeleteFunc(h.config.Containers.List(), func(e container.Entry) bool { return e.Owner == 0 })
}

// discardLeftovers deletes at start what crashed writers left. It need not wait, when no
// other node can be sending a container and the whole log has been applied.
func (h *Host) discardLeftovers() {
	for _, entry := range h.tableContainers() {
		if r, err := h.replica(entry.Owner, anyKind); err == nil && r.Alone() && !h.needs(entry.Owner, entry.ID) {
			h.pins.doom(entry.Owner, entry.ID)
		}
	}
}

// sweepOrphans deletes the containers that were written or sent here and never named. A
// container comes before the entry that names it, so it must stay unnamed for longer than
// any Submit takes, on a replica that has by then caught up.
func (h *Host) sweepOrphans() {
	unnamed := map[int64]time.Time{}
	for sleep.For(h.ctx, h.config.OrphanAge/4) {
		since, old := map[int64]time.Time{}, map[plan.RegionID][]int64{}
		for _, entry := range h.tableContainers() {
			if h.needs(entry.Owner, entry.ID) {
				continue
			}
			first, seen := unnamed[entry.ID]
			if !seen {
				first = time.Now()
			}
			if since[entry.ID] = first; time.Since(first) >= h.config.OrphanAge {
				old[entry.Owner] = append(old[entry.Owner], entry.ID)
			}
		}
		unnamed = since
		for region, ids := range old {
			if h.current(region) {
				h.pins.doom(region, ids...)
			}
		}
	}
}

// current reports whether the node knows all that a region has named so far, or rightly
// has no replica of it.
func (h *Host) current(region plan.RegionID) bool {
	if !h.holds(region) {
		return h.routes.excludes(region, h.config.Node)
	}
	r, err := h.replica(region, anyKind)
	if err != nil {
		return false
	}
	if r.Leads() {
		return r.Barrier(h.ctx) == nil
	}
	leader, ok := r.ask(h.ctx, r.Leader())
	sleep.For(h.ctx, promotionPause)
	return ok && leader.LogIndex > 0 && r.Applied() >= leader.LogIndex
}

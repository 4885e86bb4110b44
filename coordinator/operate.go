package coordinator

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/querndb/quern/internal/cluster"
)

// A WorkerInfo is a worker as of its latest heartbeat.
type WorkerInfo struct {
	Name string
	cluster.Registration
	cluster.Levels
	Load cluster.Load
	// Replicas and Leads count its regions, and those that it leads.
	Replicas, Leads int
}

// Workers lists the pool, by name.
func (c *Coordinator) Workers() []WorkerInfo {
	m := c.members
	m.mu.Lock()
	defer m.mu.Unlock()
	var workers []WorkerInfo
	for _, w := range m.sorted() {
		info := WorkerInfo{Name: w.name(), Registration: w.registration, Levels: w.levels, Load: w.load}
		info.Mode, info.Jobs = w.mode, w.jobs
		if w.node != nil {
			info.Node, info.Replicas, info.Leads = c.regions.Share(w.node)
		}
		workers = append(workers, info)
	}
	return workers
}

// Ready returns why clients should not be sent here, or nil.
func (c *Coordinator) Ready() error {
	if c.draining.Load() || c.alive.Err() != nil {
		return errors.New("the coordinator is stopping")
	}
	if workers, _ := c.members.current(false); len(workers) == 0 {
		return errors.New("no worker takes queries")
	}
	return nil
}

// Drain makes the coordinator not Ready, and returns once no statement runs or ctx has
// ended. Clients that are connected may still start statements.
func (c *Coordinator) Drain(ctx context.Context) {
	c.draining.Store(true)
	for ctx.Err() == nil {
		records := c.journal.records()
		i := slices.IndexFunc(records, func(r *record) bool { return !r.ended() && !r.statement.query.settings.worker.Background })
		if i < 0 {
			return
		}
		select {
		case <-records[i].filed:
		case <-ctx.Done():
		}
	}
}

// Reconfigure applies the parts of config that can change while the coordinator runs:
// MaxRunning, MaxQueued, SpillLimit, History and SlowQuery. No query is ended to meet them.
func (c *Coordinator) Reconfigure(config Config) {
	c.journal.store.Retain(config.History)
	c.journal.slow.Store(int64(config.SlowQuery))
	c.spill.SetLimit(config.SpillLimit)
	c.admission.setBounds(cmp.Or(config.MaxRunning, DefaultMaxRunning), cmp.Or(config.MaxQueued, DefaultMaxQueued))
}

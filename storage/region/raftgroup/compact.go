package raftgroup

import (
	"time"

	"github.com/querndb/quern/internal/sleep"
)

const (
	// trailingBytes is about how much of the log outlives a snapshot, so that a follower
	// that is a little behind does not need the whole state.
	trailingBytes = 1 << 20
	// A large state is written less often, but the log stays within maxLogBytes.
	maxLogBytes     = 64 << 20
	bytesForAnEntry = 4 << 10
	snapshotPause   = time.Second
)

// due reports whether the log has grown enough since the last snapshot to take another,
// or that one has gone bad.
func (g *Group) due() bool {
	index, size := g.snapshots.latest()
	g.entries.mu.RLock()
	entries, bytes, before := g.entries.between(index, g.Applied())
	g.entries.mu.RUnlock()
	limits := g.folder.limits
	return g.snapshots.damaged.Load() || entries >= max(limits.Entries, size/bytesForAnEntry) || bytes >= max(limits.Bytes, min(max(size, before), maxLogBytes))
}

func (g *Group) noteGrowth() {
	if g.due() {
		select {
		case g.grown <- struct{}{}:
		default:
		}
	}
}

func (g *Group) compactWhenDue() {
	ctx := g.transport.lane.ctx
	for {
		select {
		case <-g.grown:
		case <-ctx.Done():
			return
		}
		if !g.due() {
			continue
		}
		if err := g.compact(); err != nil {
			g.log.Debug("a snapshot is put off", "error", err)
			sleep.For(ctx, snapshotPause)
			g.noteGrowth()
		}
	}
}

// compact takes a snapshot, and drops the entries that it covers.
func (g *Group) compact() error {
	config := g.raft.ReloadableConfig()
	config.TrailingLogs = 1 // by which the loss of the snapshot would be noticed
	if voters, learners := g.Members(); len(voters)+len(learners) > 1 {
		// A follower must still find the entries of a call that the leader repeats.
		g.entries.mu.RLock()
		config.TrailingLogs = max(g.entries.lastWithin(trailingBytes, g.folder.limits.Entries/4), batchEntries+1)
		g.entries.mu.RUnlock()
	}
	if err := g.raft.ReloadConfig(config); err != nil {
		return err
	}
	return g.raft.Snapshot().Error()
}

package region

import (
	"context"
	"log/slog"

	"github.com/querndb/quern/internal/cluster"
)

// promptLeader runs for the replica's life. Raft tells a follower of a commit with the next
// entry, or else only after a pause. So when a read waits here, the follower has its leader
// log verdicts that say nothing.
func (r *replica) promptLeader() {
	for {
		select {
		case <-r.data.wanted:
		case <-r.ctx.Done():
			return
		}
		leader := r.Leader()
		if leader == 0 || leader == r.host.config.Node || !r.data.isAwaited() {
			continue
		}
		peer, err := r.host.dial(r.host.routes.node(leader))
		if err == nil {
			ctx, cancel := context.WithTimeout(r.ctx, inspectTimeout)
			err = peer.Decide(ctx, &cluster.Verdicts{Region: r.Region})
			cancel()
		}
		if err != nil {
			slog.Debug("a follower could not prompt its leader", "region", r.Region, "node", leader, "error", err)
		}
	}
}

// isAwaited reports whether a read may be waiting for a commit.
func (m *dataMachine) isAwaited() bool {
	m.waitMu.Lock()
	defer m.waitMu.Unlock()
	return len(m.awaited) > 0
}

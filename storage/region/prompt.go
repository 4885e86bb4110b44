package region

import (
	"context"
	"log/slog"
	"time"

	"github.com/querndb/quern/internal/cluster"
)

// A prompt may overtake the verdicts that are awaited, so it is repeated after pauses
// that double. After the longest, Raft's own is as good.
const firstPromptPause, longestPromptPause = time.Millisecond, 32 * time.Millisecond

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
		for delay := firstPromptPause; delay <= longestPromptPause && r.data.isAwaited() && r.prompt(); delay *= 2 {
			select {
			case <-time.After(delay):
			case <-r.data.wanted:
				delay = firstPromptPause / 2
			}
		}
	}
}

// prompt reports whether another node leads, and has logged an entry.
func (r *replica) prompt() bool {
	leader := r.Leader()
	if leader == 0 || leader == r.host.config.Node {
		return false
	}
	peer, err := r.host.dial(r.host.routes.node(leader))
	if err == nil {
		ctx, cancel := context.WithTimeout(r.ctx, inspectTimeout)
		defer cancel()
		err = peer.Decide(ctx, &cluster.Verdicts{Region: r.Region})
	}
	if err != nil {
		slog.Debug("a follower could not prompt its leader", "region", r.Region, "node", leader, "error", err)
	}
	return err == nil
}

// isAwaited reports whether a read may be waiting for a commit.
func (m *dataMachine) isAwaited() bool {
	m.waitMu.Lock()
	defer m.waitMu.Unlock()
	return len(m.awaited) > 0
}

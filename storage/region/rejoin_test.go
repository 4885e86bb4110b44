package region

import (
	"context"
	"testing"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable/durabletest"
)

// The log that fills a node again begins with the members of long ago.
func TestAReplicaThatIsFilledAgainDoesNotReliveItsLead(t *testing.T) {
	t.Parallel()
	disk := durabletest.New(1)
	b := newBench(t, func(c *Config) {
		if c.Patience = 300 * time.Millisecond; c.Node == 1 {
			c.Disk = disk
		}
	}).found(1)
	for range 40 { // more entries than one call carries
		b.insert(1)
	}
	b.start(2)
	b.addPeer(2)
	b.eventually("it has a vote", func() bool { return len(b.state(2).Voters) == 2 })
	b.atLeader(func(h *Host) error { return h.MoveLead(t.Context(), theRegion, b.nodes[2]) })
	b.eventually("the first leaves", func() bool { return b.host(2).RemovePeer(t.Context(), theRegion, 1) == nil })
	must(t, b.host(1).DeleteRegion(t.Context(), theRegion))

	must(t, b.host(1).CreatePeer(t.Context(), b.route()))
	disk.CutAfter(2) // one frame, and its sync
	must(t, b.host(2).AddPeer(t.Context(), theRegion, b.nodes[1]))
	b.eventually("it has the start of the log", func() bool { return b.state(1).Applied > 0 })
	b.kill(2)
	b.kill(1)
	disk = disk.PowerCut()
	b.start(1)
	for range 5 { // through an election
		piece, _ := b.piece()
		wantCode(t, b.host(1).Submit(t.Context(), piece), sqlerr.ConnectionFailure)
	}

	b.start(2)
	b.eventually("it has a vote again", func() bool { return len(b.state(2).Voters) == 2 })
	b.insert(1)
	b.verify(1, 2)
	b.atLeader(func(h *Host) error { return h.MoveLead(t.Context(), theRegion, b.nodes[1]) })
	b.eventually("it leads", func() bool { return b.state(2).Leader == 1 })
}

// A hung node takes calls, and answers none.
type hungNode struct{ cluster.Regions }

func (hungNode) Stage(ctx context.Context, _ *cluster.Piece) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func (n hungNode) Inspect(ctx context.Context) ([]cluster.ReplicaState, error) {
	return nil, n.Stage(ctx, nil)
}

func TestAWriteGetsPastAHungNode(t *testing.T) {
	t.Parallel()
	b := newBench(t, func(c *Config) {
		dial := c.Dial
		c.Patience, c.Dial = time.Hour, func(address string) cluster.Regions {
			if address == "1" {
				return hungNode{}
			}
			return dial(address)
		}
	}).found(1, 2, 3)
	b.kill(1)
	b.start(4)
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	piece, _ := b.segmentPiece(b.host(4))
	must(t, b.host(4).Submit(ctx, piece))
}

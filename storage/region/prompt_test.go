package region

import (
	"context"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/wait"
)

func (c caller) Decide(ctx context.Context, verdicts *cluster.Verdicts) error {
	h, err := c.b.reach(c.address)
	if err != nil {
		return err
	}
	return h.Decide(ctx, verdicts)
}

func TestAReadThatWaitsAtAFollowerPromptsItsLeader(t *testing.T) {
	t.Parallel()
	b := newBench(t, smallLog).found(1, 2, 3)
	leader := b.insert(1)
	b.verify(1, 2, 3)
	logged, next := b.state(leader).LogIndex, b.commit+1
	if _, err := b.host(other(leader)).Read(&plan.Native{ID: theTable, At: next}, plan.Split{Region: theRegion, Await: next}); !wait.IsRetry(err) {
		t.Fatalf("a read of the next commit gave %v", err)
	}
	b.eventually("the leader logs an entry", func() bool { return b.state(leader).LogIndex > logged })
	b.insert(leader)
	b.verify(1, 2, 3)
}

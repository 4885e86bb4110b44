package regions_test

import (
	"context"
	"errors"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

const never = time.Hour

var errInjected = sqlerr.New(sqlerr.IOError, "injected")

func TestRegionsGrowToThreeReplicasAndShareTheLead(t *testing.T) {
	p := newPool(t, 1, never)
	small := must(p.Ensure(t.Context(), "small"))
	if len(small) != 1 {
		t.Fatalf("one node got the data regions %v", small)
	}
	p.write(small[0])
	p.start()
	p.start()
	p.awaitMembers(small[0], 1, 2, 3)
	p.awaitWhole(small[0])

	wide := must(p.Ensure(t.Context(), "wide"))
	if again := must(p.Ensure(t.Context(), "wide")); len(wide) != 3 || !slices.Equal(again, wide) {
		t.Fatalf("three nodes got the data regions %v, and then %v", wide, again)
	}
	p.kill(p.nodes[0])
	for _, region := range wide {
		p.write(region)
	}
	p.start()
	p.awaitOwnLeaders(wide)
	p.awaitWhole(wide[0])
}

func (p *pool) awaitOwnLeaders(ids []plan.RegionID) {
	p.t.Helper()
	p.eventually("each node leads one region", func() bool {
		leaders := map[cluster.NodeID]bool{}
		for _, region := range ids {
			leaders[must(p.Replicas(p.t.Context(), region))[0].ID] = true
		}
		return len(leaders) == len(ids)
	})
}

// fetching is a holder that lacks a container until it has given some reports in which
// every replica knows its leader.
type fetching struct {
	cluster.Holder
	reports *atomic.Int32
}

func (f fetching) Inspect(ctx context.Context) ([]cluster.ReplicaState, error) {
	states, err := f.Holder.Inspect(ctx)
	if slices.ContainsFunc(states, func(s cluster.ReplicaState) bool { return s.Leader == 0 }) || f.reports.Add(-1) > 0 {
		for i := range states {
			states[i].Missing = 1
		}
	}
	return states, err
}

func TestANodeThatComesBackLeadsOnceItHasItsContainers(t *testing.T) {
	p := newPool(t, 3, never)
	ids := must(p.Ensure(t.Context(), "s"))
	p.kill(p.nodes[0])
	for _, region := range ids {
		p.write(region)
	}
	var reports atomic.Int32
	reports.Store(10)
	p.wrap = func(h cluster.Holder) cluster.Holder { return fetching{h, &reports} }
	p.start()
	p.eventually("it has its containers", func() bool { return reports.Load() < 0 })
	p.awaitOwnLeaders(ids)
}

func TestASchemaIsMadeWithoutAWorkerThatHasJustDied(t *testing.T) {
	p := newPool(t, 3, never)
	must(p.Nodes(t.Context()))
	p.nodes[2].stop() // and nobody has noticed
	ids := must(p.Ensure(t.Context(), "s"))
	p.write(ids[0])
	p.eventually("what the first try made is deleted", func() bool { return len(p.nodes[0].holds()) == len(ids)+1 })
	p.kill(p.nodes[2])
	p.start()
	p.awaitMembers(ids[0], 1, 2, 3)
	p.awaitWhole(ids[0])
}

func TestRegionsThatWereNeverStoredAreDeleted(t *testing.T) {
	p := newPool(t, 1, never)
	var made atomic.Bool
	p.rule.Store(new(func(_ context.Context, step string) error {
		if step == "CreateRegion" {
			made.Store(true)
		} else if made.Load() {
			return errInjected
		}
		return nil
	}))
	if _, err := p.Ensure(t.Context(), "s"); !errors.Is(err, errInjected) || len(p.nodes[0].holds()) != 2 {
		t.Fatalf("got %v, and the replicas %v", err, p.nodes[0].holds())
	}
	p.rule.Store(nil)
	p.restart()
	ids := must(p.Ensure(t.Context(), "s"))
	p.eventually("only the second try's replicas are left", func() bool {
		return slices.Equal(slices.Sorted(slices.Values(p.nodes[0].holds())), []plan.RegionID{ids[0], ids[0] + 1})
	})
}

func TestADroppedSchemasRegionsGoAndAnOutsidersStay(t *testing.T) {
	p := newPool(t, 1, never)
	self := must(p.Nodes(t.Context()))[0]
	outsider := cluster.Route{Region: 2, Kind: cluster.DataRegion, Replicas: []cluster.Node{self}}
	if err := p.nodes[0].worker.Holder().CreateRegion(t.Context(), outsider); err != nil {
		t.Fatal(err)
	}
	ids := must(p.Ensure(t.Context(), "s"))
	p.write(ids[0])
	p.dropped.Store("s", true)
	p.eventually("only the outsider's region is left", func() bool { return slices.Equal(p.nodes[0].holds(), []plan.RegionID{2}) })
	p.eventually("the containers are gone", func() bool { return len(must(p.nodes[0].worker.Holder().Containers(t.Context()))) == 0 })
	if _, err := p.Replicas(t.Context(), ids[0]); !errors.Is(err, regions.ErrGone) {
		t.Fatalf("got %v", err)
	}
}

// onThree returns a region that nodes 1 to 3 hold, and a fourth node.
func onThree(p *pool) (plan.RegionID, *node) {
	region := must(p.Ensure(p.t.Context(), "s"))[0]
	p.write(region)
	spare := p.start()
	must(p.Nodes(p.t.Context()))
	return region, spare
}

func others(than cluster.NodeID) []cluster.NodeID {
	return slices.DeleteFunc([]cluster.NodeID{1, 2, 3, 4}, func(id cluster.NodeID) bool { return id == than })
}

func TestALostNodeIsReplacedAndEmptiedWhenItReturns(t *testing.T) {
	p := newPool(t, 3, 200*time.Millisecond)
	region, _ := onThree(p)
	lost := must(p.Replicas(t.Context(), region))[0].ID
	p.kill(p.node(lost))
	p.write(region)
	p.awaitMembers(region, others(lost)...)
	p.awaitWhole(region)

	back := p.start()
	p.eventually("its stale replica is deleted", func() bool { return back.id() == lost && !slices.Contains(back.holds(), region) })
	p.awaitMembers(region, others(lost)...)
}

func TestAReplicaThatVanishesIsFilledAgain(t *testing.T) {
	p := newPool(t, 3, never)
	region := must(p.Ensure(t.Context(), "s"))[0]
	p.write(region)
	p.awaitWhole(region)
	if err := p.nodes[1].worker.Holder().DeleteRegion(t.Context(), region); err != nil {
		t.Fatal(err)
	}
	p.awaitMembers(region, 1, 2, 3)
	p.write(region)
	p.awaitWhole(region)
}

func TestDrain(t *testing.T) {
	p := newPool(t, 3, never)
	region, _ := onThree(p)
	for _, step := range []struct {
		node cluster.NodeID
		left []cluster.NodeID
	}{{1, others(1)}, {2, []cluster.NodeID{3, 4}}, {3, []cluster.NodeID{4}}} {
		if err := p.Drain(t.Context(), step.node); err != nil || len(p.node(step.node).holds()) > 0 {
			t.Fatalf("node %d: %v, and it holds %v", step.node, err, p.node(step.node).holds())
		}
		p.awaitMembers(region, step.left...)
		p.write(region)
		p.awaitWhole(region)
	}
	if err := p.Drain(t.Context(), 4); sqlerr.CodeOf(err) != sqlerr.WrongState {
		t.Fatalf("draining the last node gave %v", err)
	}
	p.restart()
	p.kill(p.node(1))
	back := p.start() // restarted and empty, it is used again
	must(p.Nodes(t.Context()))
	p.awaitMembers(region, back.id(), 4)
}

func TestEachStepOfAMoveFailsInTurn(t *testing.T) {
	p := newPool(t, 3, never)
	region, _ := onThree(p)
	from := must(p.Replicas(t.Context(), region))[0].ID
	p.eventually("there is a leader", func() bool { return p.MoveLead(t.Context(), region, from) == nil })

	var failing atomic.Value
	var failures atomic.Int32
	steps := []string{"CreatePeer", "AddPeer", "Save", "MoveLead", "RemovePeer", "DeleteRegion", ""}
	failing.Store(steps[0])
	p.rule.Store(new(func(_ context.Context, step string) error {
		if failing.Load() != step {
			return nil
		}
		failures.Add(1)
		return errInjected
	}))
	moved := make(chan error, 1)
	go func() { moved <- p.MoveReplica(t.Context(), region, from, 4) }()
	for i, step := range steps[:len(steps)-1] {
		p.eventually(step+" fails twice", func() bool { return failures.Load() >= 2 })
		if !slices.Contains(p.node(from).holds(), region) {
			t.Fatalf("the old replica is gone while %s fails", step)
		}
		p.write(region)
		p.awaitWhole(region)
		failing.Store(steps[i+1])
		failures.Store(0)
	}
	if err := <-moved; err != nil || slices.Contains(p.node(from).holds(), region) {
		t.Fatalf("got %v, and the old node holds %v", err, p.node(from).holds())
	}
	p.awaitMembers(region, others(from)...)
	p.awaitWhole(region)
}

func TestAStalledCopyNeverServesAndSurvivesARestart(t *testing.T) {
	p := newPool(t, 3, never)
	region, spare := onThree(p)
	// A file in the place of its containers' folder lets the log through, and no segment.
	obstacle := p.dataDir + "/nodes/4/containers"
	if err := os.WriteFile(obstacle, nil, 0o600); err != nil {
		t.Fatal(err)
	}
	ctx, giveUp := context.WithCancel(t.Context())
	moved := make(chan error, 1)
	go func() { moved <- p.MoveReplica(ctx, region, 1, 4) }()
	stalled := func() bool {
		return slices.ContainsFunc(p.Describe(t.Context()), func(r regions.Replica) bool { return r.Role == "joining" && r.Missing > 0 })
	}
	p.eventually("the copy stalls", stalled)
	giveUp()
	if err := <-moved; err == nil {
		t.Fatal("the move ended without its copy")
	}
	p.restart()
	p.write(region)
	p.eventually("the copy is still stalled", stalled)
	serving := must(p.Replicas(t.Context(), region))
	if len(serving) != 3 || slices.ContainsFunc(serving, func(n cluster.Node) bool { return n.ID == spare.id() }) {
		t.Fatalf("these serve: %v", serving)
	}
	p.awaitWhole(region)

	if err := errors.Join(os.Remove(obstacle), os.Mkdir(obstacle, 0o700)); err != nil {
		t.Fatal(err)
	}
	p.awaitMembers(region, 2, 3, 4)
	p.awaitWhole(region)
}

func TestWritesGoOnWhileARemovalTimesOutAndTheLeadMoves(t *testing.T) {
	p := newPool(t, 3, never)
	region, _ := onThree(p)
	var stuck atomic.Bool
	p.rule.Store(new(func(ctx context.Context, step string) error {
		if step == "RemovePeer" && !stuck.Swap(true) {
			<-ctx.Done()
		}
		return ctx.Err()
	}))
	moved := make(chan error, 1)
	go func() { moved <- p.MoveReplica(t.Context(), region, 1, 4) }()
	p.eventually("the removal is stuck", stuck.Load)
	if err := p.MoveLead(t.Context(), region, 4); err != nil {
		t.Fatal(err)
	}
	p.write(region)
	if err := <-moved; err != nil {
		t.Fatal(err)
	}
	p.write(region)
	p.awaitMembers(region, 2, 3, 4)
	p.awaitWhole(region)
}

func TestTooFewWorkersAreToldSo(t *testing.T) {
	p := newPool(t, 3, never)
	region := must(p.Ensure(t.Context(), "s"))[0]
	p.kill(p.nodes[1])
	p.kill(p.nodes[2])
	p.config.Complete = true
	p.restart()
	_, err := p.Replicas(t.Context(), region)
	if sqlerr.CodeOf(err) != sqlerr.WrongState || !strings.Contains(err.Error(), "needs 2 of its 3 replicas") {
		t.Fatalf("got %v", err)
	}
}

func TestACopiedDirectoryIsRefused(t *testing.T) {
	p := newPool(t, 1, never)
	original := must(p.Nodes(t.Context()))
	copied := t.TempDir()
	if err := os.CopyFS(copied, os.DirFS(p.dataDir)); err != nil {
		t.Fatal(err)
	}
	p.startIn(copied)
	if nodes := must(p.Nodes(t.Context())); !slices.Equal(nodes, original) {
		t.Fatalf("the nodes are %v, and were %v", nodes, original)
	}
}

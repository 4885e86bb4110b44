package region

import (
	"fmt"
	"log/slog"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/querndb/quern/internal/certs"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
)

func smallLog(c *Config) { c.Log.Entries = 20 }

func other(than cluster.NodeID) cluster.NodeID { return than%3 + 1 }

func TestThreeNodesOutliveTheirLeaderAndTheirPorts(t *testing.T) {
	t.Parallel()
	b := newBench(t, smallLog).found(1, 2, 3)
	b.load(2)
	leader := b.insert(3)
	b.verify(1, 2, 3)

	b.kill(leader)
	survivor := other(leader)
	late := b.load(survivor)
	for range 60 { // enough that the log no longer reaches back
		b.insert(survivor)
	}
	b.verify(survivor, other(survivor))
	b.start(leader)
	b.verify(leader)
	if !b.has(leader, late) {
		t.Error("the node serves without its container")
	}

	for id := range b.nodes {
		b.kill(id)
	}
	b.start(1)
	b.start(2)
	b.start(3)
	b.insert(1)
	b.verify(1, 2, 3)
}

func TestAWriteNeedsAQuorum(t *testing.T) {
	t.Parallel()
	b := newBench(t, func(c *Config) { c.Patience = 300 * time.Millisecond }).found(1, 2, 3)
	leader := b.decide(cluster.Verdicts{})
	b.stall(other(leader), true)
	b.stall(other(other(leader)), true)
	piece, _ := b.segmentPiece(b.host(leader))
	wantCode(t, b.host(leader).Submit(t.Context(), piece), sqlerr.ConnectionFailure)
	b.decide(b.verdict(piece.Statement))
	b.verify(leader) // so the log never named the container

	b.kill(other(leader))
	b.kill(other(other(leader)))
	piece, _ = b.piece()
	wantCode(t, b.host(leader).Submit(t.Context(), piece), sqlerr.ConnectionFailure)
	b.verify(leader)
}

func TestANodeWithNoReplicaSubmits(t *testing.T) {
	t.Parallel()
	b := newBench(t, func(c *Config) {
		if c.Node == 4 {
			c.Dir = ""
		}
	}).found(1, 2, 3)
	b.start(4)
	b.insert(4)
	id := b.load(4)
	if copies := len(slices.DeleteFunc([]cluster.NodeID{1, 2, 3}, func(n cluster.NodeID) bool { return !b.has(n, id) })); copies < 2 {
		t.Errorf("a committed container has %d copies", copies)
	}
	b.verify(1, 2, 3)
	b.eventually("the writer deletes its copy", func() bool { return !b.has(4, id) })
	_, err := b.view(4)
	wantCode(t, err, sqlerr.ConnectionFailure)
	wantCode(t, b.host(4).CreatePeer(t.Context(), b.route()), sqlerr.WrongState)
}

func (b *bench) addPeer(id cluster.NodeID) {
	b.Helper()
	if !slices.Contains(b.members, id) {
		b.members = append(b.members, id)
	}
	b.announce()
	must(b, b.host(id).CreatePeer(b.Context(), b.route()))
	b.atLeader(func(h *Host) error { return h.AddPeer(b.Context(), theRegion, b.nodes[id]) })
}

func TestAMoveKeepsTheOldReplicaUntilTheNewIsWhole(t *testing.T) {
	t.Parallel()
	b := newBench(t, smallLog).found(1)
	first := b.load(1)
	for range 30 {
		b.insert(1)
	}
	b.start(2)
	b.stall(2, true)
	b.addPeer(2)
	b.eventually("the learner has the log", func() bool { return b.state(2).Applied == b.commit })

	// The copy stalls, and both nodes restart meanwhile.
	b.kill(1)
	b.kill(2)
	b.start(1)
	b.start(2)
	b.insert(2)
	b.eventually("the learner has the log again", func() bool { return b.state(2).Applied == b.commit })
	time.Sleep(3 * promotionPause)
	if s := b.state(2); s.Missing != 1 || !slices.Equal(s.Learners, []cluster.NodeID{2}) {
		t.Fatalf("the half-filled replica is %+v", s)
	}
	_, err := b.view(2)
	wantCode(t, err, sqlerr.ConnectionFailure)
	wantCode(t, b.host(1).RemovePeer(t.Context(), theRegion, 1), sqlerr.WrongState)
	wantCode(t, b.host(1).MoveLead(t.Context(), theRegion, b.nodes[2]), sqlerr.WrongState)
	b.verify(1)

	b.stall(2, false)
	b.eventually("it has a vote", func() bool { return len(b.state(2).Voters) == 2 })
	b.atLeader(func(h *Host) error { return h.MoveLead(t.Context(), theRegion, b.nodes[2]) })

	// A voter may lack a container too, and the other then has to stay.
	b.stall(2, true)
	must(t, b.host(2).config.Containers.Delete(first))
	b.eventually("the removal is refused", func() bool {
		err := b.host(2).RemovePeer(t.Context(), theRegion, 1)
		if !elsewhere(err) {
			wantCode(t, err, sqlerr.ObjectInUse)
		}
		return !elsewhere(err)
	})
	b.stall(2, false)
	b.verify(2)

	b.atLeader(func(h *Host) error { return h.RemovePeer(t.Context(), theRegion, 1) })
	must(t, b.host(1).DeleteRegion(t.Context(), theRegion))
	if states, _ := b.host(1).Inspect(t.Context()); len(states) > 0 || b.has(1, first) {
		t.Error("the old replica left something")
	}
	b.insert(1)
	b.verify(2)
}

func TestTheLeadStaysUsableAfterAMoveToADeadNode(t *testing.T) {
	t.Parallel()
	b := newBench(t, nil).found(1, 2, 3)
	leader := b.insert(1)
	b.kill(other(leader))
	b.insert(leader)
	if b.host(leader).MoveLead(t.Context(), theRegion, b.nodes[other(leader)]) == nil {
		t.Error("the lead moved to a dead node")
	}
	b.insert(leader)
	b.atLeader(func(h *Host) error { return h.RemovePeer(t.Context(), theRegion, other(leader)) })
	b.load(leader)
	b.verify(leader, other(other(leader)))
}

func flipByte(t *testing.T, path string, at func(size int) int) {
	t.Helper()
	file, err := os.ReadFile(path)
	must(t, err)
	file[at(len(file))] ^= 0x10
	must(t, os.WriteFile(path, file, 0o600))
}

func middle(size int) int { return size / 2 }

func TestABrokenReplicaIsReportedAndReplaced(t *testing.T) {
	t.Parallel()
	b := newBench(t, nil).found(1, 2, 3)
	b.load(1)
	victim := other(b.insert(1))
	b.verify(victim)
	b.kill(victim)
	flipByte(t, b.path(victim, "regions", "7.log"), middle)
	b.start(victim)
	if s := b.state(victim); !s.Broken || s.Problem == "" {
		t.Fatalf("the damaged replica is %+v", s)
	}
	_, err := b.view(victim)
	wantCode(t, err, sqlerr.ConnectionFailure)
	b.insert(victim)

	b.atLeader(func(h *Host) error { return h.RemovePeer(t.Context(), theRegion, victim) })
	must(t, b.host(victim).DeleteRegion(t.Context(), theRegion))
	b.addPeer(victim)
	b.verify(victim)
}

func TestALeaderReplacesItsDamagedSnapshot(t *testing.T) {
	t.Parallel()
	b := newBench(t, smallLog).found(1)
	for range 12 {
		b.insert(1)
	}
	snapshot := b.path(1, "regions", "7.snapshot")
	b.eventually("there is a snapshot", func() bool { _, err := os.Stat(snapshot); return err == nil })
	flipByte(t, snapshot, middle)
	b.start(2)
	b.addPeer(2)
	b.verify(2)
}

func TestOrphansGoAndNamedContainersStay(t *testing.T) {
	t.Parallel()
	b := newBench(t, func(c *Config) { c.OrphanAge = 600 * time.Millisecond }).found(1, 2, 3)
	b.start(4)
	committed := b.load(1)
	staged, _ := b.segmentPiece(b.host(2))
	must(t, b.host(2).Submit(t.Context(), staged))
	orphan, born := b.host(1).config.Containers.NewTableID(), time.Now()
	for _, h := range b.live() {
		must(t, writeContainer(h, orphan))
	}
	b.eventually("one orphan goes", func() bool { return !b.has(1, orphan) })
	if age := time.Since(born); age < 600*time.Millisecond {
		t.Errorf("a container was deleted at the age of %v", age)
	}
	b.eventually("the others go", func() bool { return !b.has(2, orphan) && !b.has(3, orphan) && !b.has(4, orphan) })
	for _, id := range b.members {
		b.eventually("the named ones are there", func() bool { return b.has(id, committed) && b.has(id, staged.Segment.Container) })
	}
}

func TestRaftOverTLSKeepsOtherClustersOut(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	must(t, certs.Make(dir, nil, time.Hour))
	set, err := certs.Load(dir, slog.Default())
	must(t, err)
	b := newBench(t, func(c *Config) {
		c.ServerTLS, c.ClientTLS = set.Node(), set.Node()
		if c.Node == 3 {
			c.Cluster = "another"
		}
	}).found(1, 2, 3)
	b.insert(1)
	b.verify(1, 2)
	if s := b.state(3); s.Leader != 0 || s.Applied != 0 {
		t.Errorf("a node of another cluster has heard from this one: %+v", s)
	}
}

// TestChaos kills, restarts and unseats nodes at random, between and during writes.
func TestChaos(t *testing.T) {
	t.Parallel()
	for seed := range seeds(1) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 3))
			b := newBench(t, smallLog).found(1, 2, 3)
			for range 5 {
				victim := cluster.NodeID(1 + random.IntN(3))
				h, delay, restart := b.host(victim), time.Duration(random.IntN(30))*time.Millisecond, random.IntN(3) > 0
				successor := b.nodes[other(victim)]
				var upset sync.WaitGroup
				upset.Go(func() {
					if time.Sleep(delay); restart {
						b.kill(victim)
					} else {
						_ = h.MoveLead(t.Context(), theRegion, successor) // it may not be the leader
					}
				})
				for range random.IntN(50) {
					if random.IntN(6) == 0 {
						b.load(other(victim))
					} else {
						b.insert(other(victim))
					}
				}
				if upset.Wait(); restart {
					b.start(victim)
				}
				b.verify(1, 2, 3)
			}
		})
	}
}

package region

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/durable/durabletest"
)

// writeUntilFailure returns the verdict that may not have been taken, if that is what failed.
func (b *bench) writeUntilFailure(ctx context.Context, h *Host, random *rand.Rand) *cluster.Verdicts {
	for {
		piece, value := b.piece()
		if random.IntN(8) == 0 {
			id := h.config.Containers.NewTableID()
			piece.Rows, piece.Segment = nil, &cluster.Segment{Container: id, Rows: 1, Summary: pack(value)}
			if writeContainer(h, id) != nil {
				return nil
			}
		}
		if h.Stage(ctx, piece) != nil {
			return nil
		}
		// From here on the write is acknowledged, as it is by the coordinator.
		b.values = append(b.values, value)
		if v := b.verdict(piece.Statement); h.Decide(ctx, &v) != nil {
			return &v
		}
	}
}

func TestPowerCutsLoseNoAcknowledgedWrite(t *testing.T) {
	for seed := range seeds(10) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, disk := rand.New(rand.NewPCG(seed, 1)), durabletest.New(seed)
			b := embed(t, func(c *Config) { c.Disk, c.Log.Entries = disk, 6 })
			for range 8 {
				disk.CutAfter(random.IntN(100))
				undelivered := b.writeUntilFailure(t.Context(), b.host(1), random)
				disk = disk.PowerCut()
				b.kill(1)

				// The power fails again while it recovers.
				disk.CutAfter(random.IntN(8))
				_, _ = b.open(1) // it fails or not, by when that happens
				disk = disk.PowerCut()
				b.kill(1)

				b.start(1)
				if undelivered != nil {
					b.decide(*undelivered)
				}
				b.verify(1)
			}
		})
	}
}

func TestThreeNodesLosePowerTogether(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	disks := map[cluster.NodeID]*durabletest.Disk{1: durabletest.New(1), 2: durabletest.New(2), 3: durabletest.New(3)}
	b := newBench(t, func(c *Config) { c.Disk, c.Log.Entries = disks[c.Node], 10 }).found(1, 2, 3)
	for range seeds(2) {
		leader := b.insert(1)
		for _, id := range b.members {
			disks[id].CutAfter(50 + random.IntN(500))
		}
		ctx, cancel := context.WithTimeout(t.Context(), 500*time.Millisecond)
		undelivered := b.writeUntilFailure(ctx, b.host(leader), random)
		cancel()
		var killing sync.WaitGroup
		for _, id := range b.members {
			disks[id] = disks[id].PowerCut()
			killing.Go(func() { b.kill(id) })
		}
		killing.Wait()
		// The two that come back first must have everything between them.
		b.start(other(leader))
		b.start(other(other(leader)))
		if undelivered != nil {
			b.decide(*undelivered)
		}
		b.verify(other(leader), other(other(leader)))
		b.start(leader)
		b.verify(leader)
	}
}

// A refundingDisk gives back the space of the reserve when that is removed.
type refundingDisk struct{ *durabletest.Disk }

func (d refundingDisk) Remove(path string) error {
	if info, err := os.Stat(path); err == nil && filepath.Base(path) == "reserve" && info.Size() == 256<<10 {
		d.SetFree(info.Size())
	}
	return d.Disk.Remove(path)
}

func TestAFullDiskRefusesRowsButTakesVerdicts(t *testing.T) {
	t.Parallel()
	disk := durabletest.New(1)
	b := embed(t, func(c *Config) { c.Disk = refundingDisk{disk} })
	h := b.host(1)
	staged, value := b.piece()
	must(t, h.Submit(t.Context(), staged))
	disk.SetFree(10)
	for range 2 {
		piece, _ := b.piece()
		wantCode(t, h.Submit(t.Context(), piece), sqlerr.DiskFull)
	}
	if b.state(1).Problem == "" {
		t.Error("the replica shows no problem")
	}
	b.values = append(b.values, value)
	b.decide(b.verdict(staged.Statement))
	b.verify(1)

	// With not a byte left, it still starts and serves.
	b.kill(1)
	disk.SetFree(0)
	h = b.start(1)
	b.verify(1)
	piece, _ := b.piece()
	wantCode(t, h.Submit(t.Context(), piece), sqlerr.DiskFull)

	disk.SetFree(-1)
	b.eventually("it recovers", func() bool { return b.state(1).Problem == "" })
	b.insert(1)
	b.kill(1)
	b.start(1)
	b.verify(1)
}

func TestAFollowerWithAFullDiskCatchesUp(t *testing.T) {
	t.Parallel()
	disks := map[cluster.NodeID]*durabletest.Disk{1: durabletest.New(1), 2: durabletest.New(2), 3: durabletest.New(3)}
	b := newBench(t, func(c *Config) { c.Disk = disks[c.Node] }).found(1, 2, 3)
	leader := b.insert(1)
	full := other(leader)
	b.verify(full)
	disks[full].SetFree(0)
	b.load(leader)
	b.eventually("it shows the problem", func() bool { return b.state(full).Problem != "" })
	b.kill(leader) // a new term, which it cannot store
	b.start(leader)
	b.insert(leader)
	disks[full].SetFree(-1)
	b.verify(1, 2, 3)
}

func TestDamageAnywhereIsReportedOrHarmless(t *testing.T) {
	t.Parallel()
	b := embed(t, func(c *Config) { c.Disk, c.Log.Entries = durabletest.New(1), 6 })
	for range 4 {
		b.insert(1)
	}
	b.eventually("there is a snapshot", func() bool { _, err := os.Stat(b.path(1, "regions", "7.snapshot")); return err == nil })
	b.insert(1)
	b.kill(1)
	sound := map[string][]byte{}
	for _, name := range []string{"7.log", "7.snapshot"} {
		file, err := os.ReadFile(b.path(1, "regions", name))
		must(t, err)
		sound[b.path(1, "regions", name)] = file
	}
	try := func(damage func()) (broken bool) {
		for path, file := range sound {
			must(t, os.WriteFile(path, file, 0o600))
		}
		damage()
		b.start(1)
		defer b.kill(1)
		if broken = b.state(1).Broken; broken {
			_, err := b.view(1)
			wantCode(t, err, sqlerr.DataCorrupted)
		} else {
			b.verify(1)
		}
		return broken
	}
	for path, file := range sound {
		for at := 0; at < len(file); at += 5 {
			lastFrame := filepath.Ext(path) == ".log" && at >= len(file)-12
			if broken := try(func() { flipByte(t, path, func(int) int { return at }) }); broken == lastFrame {
				t.Fatalf("byte %d of %d in %s: broken is %v", at, len(file), path, broken)
			}
		}
		if !try(func() { must(t, os.Remove(path)) }) {
			t.Errorf("the loss of %s went unnoticed", path)
		}
	}
}

// A slowDisk counts syncs, and takes as long over each as a real one might.
type slowDisk struct {
	durable.Disk
	syncs *atomic.Int64
}

type slowFile struct {
	durable.File
	syncs *atomic.Int64
}

func (d slowDisk) Open(path string, flag int) (durable.File, error) {
	file, err := d.Disk.Open(path, flag)
	return slowFile{file, d.syncs}, err
}

func (f slowFile) Sync() error {
	f.syncs.Add(1)
	time.Sleep(5 * time.Millisecond)
	return nil
}

func TestConcurrentPiecesShareSyncs(t *testing.T) {
	const writers, each = 32, 10
	syncs := new(atomic.Int64)
	b := embed(t, func(c *Config) { c.Disk = slowDisk{durable.OS{}, syncs} })
	var writing sync.WaitGroup
	for w := range writers {
		writing.Go(func() {
			for i := range each {
				n := w*each + i
				if err := b.host(1).Submit(t.Context(), &cluster.Piece{Statement: "s", ID: uint64(n), Region: theRegion, Table: theTable, Rows: rowsWith(int64(n))}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writing.Wait()
	if n := syncs.Load(); n > writers*each/4 {
		t.Errorf("%d pieces took %d syncs", writers*each, n)
	}
	for n := range int64(writers * each) {
		b.values = append(b.values, n)
	}
	b.decide(b.verdict("s"))
	b.verify(1)
}

// A node that has just started has yet to hear that its regions have other replicas.
func TestABrokenReplicaWithNoRoutesSendsItsCallerElsewhere(t *testing.T) {
	t.Parallel()
	b := newBench(t, nil).found(1, 2, 3)
	b.insert(1)
	b.kill(3)
	must(t, os.WriteFile(b.path(3, "regions", "7.log"), []byte("no log, though long enough for one"), 0o600))
	must(t, b.start(3).SetRoutes(t.Context(), 1<<40, nil))
	_, err := b.view(3)
	wantCode(t, err, sqlerr.ConnectionFailure)
}

func TestALostSnapshotIsNoticedThoughNothingFollowedIt(t *testing.T) {
	t.Parallel()
	// Some of these stop at the very entry that brings on a snapshot.
	for inserts := 1; inserts <= 4; inserts++ {
		b := embed(t, func(c *Config) { c.Log.Entries = 2 })
		for range inserts {
			b.insert(1)
		}
		snapshot := b.path(1, "regions", "7.snapshot")
		b.eventually("there is a snapshot", func() bool { _, err := os.Stat(snapshot); return err == nil })
		b.kill(1)
		must(t, os.Remove(snapshot))
		if b.start(1); !b.state(1).Broken {
			t.Errorf("after %d inserts, the loss went unnoticed", inserts)
		}
	}
}

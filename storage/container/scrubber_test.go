package container

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/querndb/quern/storage/durable/durabletest"
)

func TestThePatrolKeepsItsPaceAndItsVerdictLasts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s, disk := newStore(t)
		must(t, writeTable(s, tableID, noise(1, 3*tableChunkBytes)))
		flip(t, tableFile(s, "1.block"), 5)
		scrubber := NewScrubber(s, ScrubConfig{Every: time.Hour, Rate: tableChunkBytes})
		time.Sleep(time.Hour + 2*time.Second)
		if !s.Healthy(tableID) {
			t.Error("the scan was early, or too fast")
		}
		time.Sleep(2 * time.Second)
		scrubber.Close()
		info, err := open(t, disk.PowerCut(), s.dir).Describe(tableID)
		if err != nil || info.State != StateUnhealthy || time.Since(info.Scrubbed) != time.Second {
			t.Errorf("%+v, %v", info, err)
		}
	})
}

func TestAScrubMendsADescriptorThatItStillKnows(t *testing.T) {
	s, disk := newStore(t)
	must(t, writeTable(s, tableID, []byte("rows")))
	flip(t, tableFile(s, descriptorName), 30)
	scrubber := NewScrubber(s, ScrubConfig{})
	defer scrubber.Close()
	if report, err := scrubber.Scrub(t.Context()); err != nil || report != (Report{Containers: 1, Bytes: 4}) {
		t.Errorf("%+v, %v", report, err)
	}
	expectTable(t, open(t, disk, s.dir), tableID, []byte("rows"))
}

// A neighbour is another store as a Replica.
type neighbour struct {
	*Store
	fetched []int64
	lies    bool
}

func (n *neighbour) Tree(ctx context.Context) (Tree, error) { return n.Store.Tree(ctx, tableID) }

func (n *neighbour) Read(_ context.Context, block, offset, length int64) ([]byte, error) {
	if n.fetched = append(n.fetched, offset/tableChunkBytes); n.lies {
		return make([]byte, length), nil
	}
	return n.Store.Read(BlockID{Container: tableID, Block: block}, offset, length)
}

func TestRepairFetchesOnlyWhatIsDamagedHereAndWholeThere(t *testing.T) {
	data := noise(1, 4*tableChunkBytes)
	replica := func(damaged ...int64) *neighbour {
		s, _ := newStore(t)
		must(t, writeTable(s, tableID, data))
		for _, chunk := range damaged {
			flip(t, tableFile(s, "1.block"), chunk*tableChunkBytes+9)
		}
		_, err := s.scan(t.Context(), tableID, nil)
		must(t, err)
		return &neighbour{Store: s}
	}
	ours, liar, second, third := replica(1, 3), replica(), replica(0, 1), replica(3)
	liar.lies = true
	for _, from := range []*neighbour{liar, second} {
		if err := ours.Repair(t.Context(), tableID, from); err == nil || ours.Healthy(tableID) {
			t.Fatal("repaired with no whole copy of chunk 1")
		}
	}
	must(t, ours.Repair(t.Context(), tableID, third))
	if len(second.fetched) != 1 || second.fetched[0] != 3 || len(third.fetched) != 1 || third.fetched[0] != 1 {
		t.Errorf("fetched chunks %v and %v", second.fetched, third.fetched)
	}
	s := open(t, ours.disk.(*durabletest.Disk).PowerCut(), ours.dir)
	if expectTable(t, s, tableID, data); !s.Healthy(tableID) {
		t.Error("it is still unhealthy")
	}
}

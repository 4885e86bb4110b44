package container

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable/durabletest"
)

func chunkOf(algorithm Algorithm, offset int64, data []byte) Chunk {
	return Chunk{Offset: offset, Len: int64(len(data)), Checksums: Sum(algorithm, 16, data)}
}

// add appends data to a block of container 1, and commits it.
func add(s *Store, block, offset int64, data []byte) error {
	id, chunk := BlockID{Container: 1, Block: block}, chunkOf(CRC32, offset, data)
	err := s.WriteChunk(id, chunk, data)
	if err == nil {
		_, err = s.Commit(id, Block{Chunks: []Chunk{chunk}}, true)
	}
	return err
}

func TestTheTreeHasOzonesValues(t *testing.T) {
	s, _ := newStore(t)
	must(t, add(s, 1, 0, []byte("123456789")))
	_, err := s.Seal(1)
	must(t, err)
	tree, err := s.Tree(t.Context(), 1)
	must(t, err)
	if b := tree.Blocks[0]; tree.Checksum != 0x9D043FCA || b.Checksum != 0x211F685A || b.Chunks[0].Checksum != 0xAE99C2A4 {
		t.Errorf("%+v", tree)
	}
	must(t, s.DeleteBlock(BlockID{Container: 1, Block: 1}))
	if tree, err = s.Tree(t.Context(), 1); err != nil || tree.Checksum != 0x9D043FCA || !tree.Blocks[0].Deleted {
		t.Errorf("after a deletion: %v, %v", tree, err)
	}
}

func TestCommitsSurvivePowerCutsAndFullDisks(t *testing.T) {
	for seed := range uint64(40) {
		random, disk := rand.New(rand.NewPCG(seed, 0)), durabletest.New(seed)
		s, acknowledged := open(t, disk, t.TempDir()), map[int64][]byte{}
		fill := func() {
			for {
				block, data := random.Int64N(3), noise(byte(random.Int()), 40)
				if err := add(s, block, int64(len(acknowledged[block])), data); err != nil {
					if !errors.Is(err, durabletest.ErrNoPower) && sqlerr.CodeOf(err) != sqlerr.DiskFull {
						t.Fatalf("seed %d: %v", seed, err)
					}
					return
				}
				acknowledged[block] = append(acknowledged[block], data...)
			}
		}
		for range 3 {
			disk.SetFree(random.Int64N(1500))
			fill()
			disk.SetFree(-1)
			disk.CutAfter(random.IntN(40))
			fill()
			disk = disk.PowerCut()
			s = open(t, disk, s.dir)
			for block, want := range acknowledged {
				if _, got, err := s.ReadWhole(BlockID{Container: 1, Block: block}); err != nil || !bytes.HasPrefix(got, want) {
					t.Fatalf("seed %d: block %d has %d bytes of %d: %v", seed, block, len(got), len(want), err)
				}
			}
			if tree, err := s.scan(t.Context(), 1, nil); s.Has(1) && (err != nil || !tree.isWhole()) {
				t.Fatalf("seed %d: %v, %v", seed, tree, err)
			}
		}
	}
}

func TestNothingThatAClientDoesLooksLikeDamage(t *testing.T) {
	for seed := range uint64(30) {
		s, disk := newStore(t)
		must(t, s.Create(1, StateOpen, 0, nil))
		random, succeeded := rand.New(rand.NewPCG(seed, 0)), 0
		sent := []Chunk{chunkOf(MD5, 0, nil)}
		for range 150 {
			id := BlockID{Container: 1, Block: random.Int64N(2)}
			offset, data := 10*random.Int64N(4), noise(byte(random.IntN(2)), 10*random.IntN(4))
			var err error
			switch random.IntN(12) {
			case 0:
				err = s.DeleteChunk(id, offset, int64(len(data)))
			case 1:
				err = s.DeleteBlock(id)
			case 2, 3:
				_, err = s.Read(id, offset, int64(len(data)))
			case 4, 5, 6, 7:
				_, err = s.Commit(id, Block{Chunks: sent[max(0, len(sent)-1-random.IntN(2)):]}, random.IntN(2) == 0)
			default:
				sent = append(sent, chunkOf(NoChecksum+Algorithm(random.IntN(5)), offset, data))
				err = s.WriteChunk(id, sent[len(sent)-1], data)
			}
			if err == nil {
				succeeded++
			} else if sqlerr.CodeOf(err) != sqlerr.InvalidParameterValue {
				t.Fatalf("seed %d: %v", seed, err)
			}
		}
		s = open(t, disk, s.dir)
		if tree, err := s.scan(t.Context(), 1, nil); err != nil || !tree.isWhole() || succeeded < 20 || disk.OpenFiles() != 0 {
			t.Fatalf("seed %d: %v, %v, after %d successes", seed, tree, err, succeeded)
		}
	}
}

func TestARecoveringContainerThatIsDeletedStaysSo(t *testing.T) {
	s, disk := newStore(t)
	must(t, s.Create(1, StateRecovering, 2, nil))
	must(t, add(s, 1, 0, []byte("first")))
	must(t, s.Drop(1, true))
	for range 2 {
		if err := add(s, 2, 0, []byte("second")); !errors.Is(err, ErrLost) || s.Has(1) {
			t.Fatalf("the second write gives %v", err)
		}
		disk = disk.PowerCut()
		s = open(t, disk, s.dir)
	}
	must(t, s.Create(1, StateRecovering, 2, nil))
	must(t, add(s, 1, 0, []byte("again")))
}

func TestTheDescriptorDoesNotGrowWithRepeatedCommits(t *testing.T) {
	s, _ := newStore(t)
	for range 1500 {
		must(t, add(s, 1, 0, []byte("same")))
	}
	stat, err := os.Stat(filepath.Join(s.dir, "1", descriptorName))
	if err != nil || stat.Size() > 70_000 {
		t.Errorf("%v, %v", stat, err)
	}
}

func TestAnEmptyChunkPastTheEndIsNotDamage(t *testing.T) {
	s, _ := newStore(t)
	must(t, add(s, 1, 0, []byte("data")))
	must(t, add(s, 1, 100, nil))
	if _, err := s.Read(BlockID{Container: 1, Block: 1}, 50, 10); !errors.Is(err, ErrNoChunk) || !s.Healthy(1) {
		t.Error(err)
	}
}

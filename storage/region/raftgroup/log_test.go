package raftgroup

import (
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/hashicorp/raft"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/durable/durabletest"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newFolder(t testing.TB, disk durable.Disk) *Folder {
	folder, _, err := OpenFolder(disk, t.TempDir(), Limits{})
	must(t, err)
	must(t, folder.Create(Identity{Region: 1, Kind: cluster.DataRegion}, []cluster.NodeID{1}))
	return folder
}

func openStore(folder *Folder) (*logStore, error) {
	snapshots, err := openSnapshots(folder, 1, func() {})
	if err != nil {
		return nil, err
	}
	return openLog(folder, 1, snapshots)
}

func store(t testing.TB, folder *Folder) *logStore {
	t.Helper()
	s, err := openStore(folder)
	must(t, err)
	t.Cleanup(func() { _ = s.close() }) // it may be closed already
	return s
}

func batch(term uint64, indexes ...uint64) (logs []*raft.Log) {
	for _, index := range indexes {
		logs = append(logs, &raft.Log{Index: index, Term: term, Data: []byte("a command")})
	}
	return logs
}

func wantTerms(t *testing.T, s *logStore, first uint64, want ...uint64) {
	t.Helper()
	var got []uint64
	for _, log := range s.all() {
		got = append(got, log.Term)
	}
	if index, _ := s.FirstIndex(); index != first || !slices.Equal(got, want) {
		t.Fatalf("the log has terms %v from %d, and should have %v from %d", got, index, want, first)
	}
}

func storeSnapshot(t testing.TB, s *snapshotStore, index, term uint64) {
	sink, err := s.Create(raft.SnapshotVersionMax, index, term, configurationOf([]int32{1}, []int32{2}), 1, nil)
	must(t, err)
	_, err = sink.Write([]byte("the state"))
	must(t, errors.Join(err, sink.Close()))
}

func TestEveryTornTailIsCutOff(t *testing.T) {
	folder := newFolder(t, durabletest.New(1))
	s := store(t, folder)
	must(t, s.StoreLogs(batch(2, 2)))
	sound := s.bytes.Load()
	// A row may hold a copy of a log, whose frames must not pass for later ones.
	earlier, err := os.ReadFile(s.path)
	must(t, err)
	must(t, s.StoreLog(&raft.Log{Index: 3, Term: 3, Data: earlier}))
	file, err := os.ReadFile(s.path)
	must(t, err)
	for end := int(sound); end < len(file); end++ {
		for _, zeros := range []int{0, 4096} {
			must(t, os.WriteFile(s.path, append(slices.Clone(file[:end]), make([]byte, zeros)...), 0o600))
			torn := store(t, folder)
			wantTerms(t, torn, 1, 1, 2)
			must(t, errors.Join(torn.StoreLogs(batch(4, 3)), torn.close()))
			again := store(t, folder)
			wantTerms(t, again, 1, 1, 2, 4)
			must(t, again.close())
		}
	}
}

func TestConflictsAreReplacedWholeOrNotAtAll(t *testing.T) {
	disk := durabletest.New(1)
	folder := newFolder(t, disk)
	s := store(t, folder)
	must(t, s.StoreLogs(batch(2, 2, 3, 4)))
	disk.SetFree(5)
	must(t, s.DeleteRange(3, 4))
	if err := s.StoreLogs(batch(3, 3)); sqlerr.CodeOf(err) != sqlerr.DiskFull {
		t.Fatalf("got %v", err)
	}
	wantTerms(t, s, 1, 1, 2, 2, 2)
	disk.SetFree(-1)
	must(t, errors.Join(s.DeleteRange(3, 4), s.StoreLogs(batch(3, 3))))
	wantTerms(t, store(t, folder), 1, 1, 2, 3)
}

func TestASnapshotTakesThePlaceOfEntries(t *testing.T) {
	folder := newFolder(t, durabletest.New(1))
	s := store(t, folder)
	must(t, s.StoreLogs(batch(2, 2, 3, 4)))
	storeSnapshot(t, s.snapshots, 3, 2)
	must(t, errors.Join(s.DeleteRange(1, 2), s.StoreLogs(batch(3, 5))))
	wantTerms(t, store(t, folder), 3, 2, 2, 3)
	storeSnapshot(t, s.snapshots, 9, 4)
	must(t, s.StoreLogs(batch(4, 10)))
	wantTerms(t, store(t, folder), 10, 4)
}

func TestAVoteCountsOnlyOnceItIsStored(t *testing.T) {
	disk := durabletest.New(1)
	folder := newFolder(t, disk)
	s := store(t, folder)
	vote := func(term uint64, candidate string) error {
		must(t, errors.Join(s.SetUint64([]byte(currentTermKey), term), s.SetUint64([]byte(voteTermKey), term)))
		return s.Set([]byte("LastVoteCand"), []byte(candidate))
	}
	must(t, vote(2, "a"))
	disk.SetFree(0)
	if vote(3, "b") == nil {
		t.Fatal("a vote was stored on a full disk")
	}
	disk.SetFree(-1)
	must(t, s.StoreLogs(batch(3, 2)))
	folder.disk = disk.PowerCut()
	for _, s := range []*logStore{s, store(t, folder)} {
		current, _ := s.GetUint64([]byte(currentTermKey))
		term, _ := s.GetUint64([]byte(voteTermKey))
		if candidate, _ := s.Get(nil); current != 3 || term != 2 || string(candidate) != "a" {
			t.Errorf("in term %d, it has voted for %s in term %d", current, candidate, term)
		}
	}
}

func TestANewerFormatIsRefused(t *testing.T) {
	for suffix, magic := range map[string]string{logSuffix: logMagic, snapshotSuffix: snapshotMagic} {
		folder := newFolder(t, durabletest.New(1))
		must(t, os.WriteFile(folder.path(1, suffix), preamble(magic, formatVersion+1), 0o600))
		if _, err := openStore(folder); !errors.Is(err, errNewer) || sqlerr.CodeOf(err) != sqlerr.FeatureNotSupported {
			t.Errorf("%s: got %v", suffix, err)
		}
	}
}

// FuzzFiles gives the decoders raw bytes, and the same behind sound checksums.
func FuzzFiles(f *testing.F) {
	s := store(f, newFolder(f, durabletest.New(1)))
	must(f, s.StoreLogs(batch(2, 2, 3)))
	storeSnapshot(f, s.snapshots, 2, 2)
	for _, path := range []string{s.path, s.snapshots.path} {
		file, err := os.ReadFile(path)
		must(f, err)
		payload, _, _ := frameAt(file, preambleBytes)
		f.Add(file)
		f.Add(payload)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		files := [][]byte{data}
		for _, magic := range []string{logMagic, snapshotMagic} {
			file, err := appendFrame(preamble(magic, formatVersion), 0, data)
			must(t, err)
			file, err = appendMessage(file, 0, new(pb.LogFrame))
			must(t, err)
			files = append(files, file)
		}
		for _, file := range files {
			if meta, state, err := decodeSnapshot(file); err == nil && meta.Size != int64(len(state)) {
				t.Fatal("a snapshot's size is wrong")
			}
			c, _, err := decodeLog(file)
			if err != nil {
				continue
			}
			encoded, err := c.encode()
			must(t, err)
			if again, sound, err := decodeLog(encoded); err != nil || sound != len(encoded) || len(again.entries) != len(c.entries) {
				t.Fatalf("a log that was written anew differs: %v", err)
			}
		}
	})
}

// A leader that was cut off has entries that were never committed, and then gets a
// snapshot that ends among them. It must accept what follows, and pass none of them on.
func TestASnapshotDisownsEntriesThatContradictIt(t *testing.T) {
	folder := newFolder(t, durabletest.New(1))
	s := store(t, folder)
	must(t, s.StoreLogs(batch(2, 2, 3, 4)))
	storeSnapshot(t, s.snapshots, 3, 5)
	wantTerms(t, s, 3, 5, 2)
	wantTerms(t, store(t, folder), 3, 5, 2)
	must(t, s.StoreLogs(batch(5, 4, 5)))
	storeSnapshot(t, s.snapshots, 5, 5)
	wantTerms(t, store(t, folder), 3, 5, 5, 5)
}

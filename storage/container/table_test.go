package container

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
	"github.com/querndb/quern/storage/durable/durabletest"
	"github.com/querndb/quern/storage/files"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(seed byte, size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return data
}

func open(t testing.TB, disk durable.Disk, dir string) *Store {
	t.Helper()
	s, err := Open(disk, dir)
	must(t, err)
	return s
}

func newStore(t testing.TB) (*Store, *durabletest.Disk) {
	disk := durabletest.New(1)
	return open(t, disk, filepath.Join(t.TempDir(), "containers")), disk
}

const (
	tableID = firstTableID + 7
	owner   = 3
)

func writeTable(s *Store, id int64, data []byte) error {
	w, err := s.CreateTable(id, owner)
	if err != nil {
		return err
	}
	defer w.Abort()
	for size := 1000; len(data) > 0; size *= 50 {
		n, err := w.Write(data[:min(size, len(data))])
		if err != nil {
			return err
		}
		data = data[n:]
	}
	return w.Close()
}

func readTable(s *Store, id int64) ([]byte, error) {
	file, err := s.Files().Open(context.Background(), Path(id, TableBlock))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data := make([]byte, file.Size())
	_, err = file.ReadAt(data, 0)
	return data, err
}

func expectTable(t *testing.T, s *Store, id int64, want []byte) {
	t.Helper()
	if got, err := readTable(s, id); err != nil || !bytes.Equal(got, want) {
		t.Fatalf("read %d bytes that are not the %d written: %v", len(got), len(want), err)
	}
}

func tableFile(s *Store, name string) string {
	return filepath.Join(s.dir, Entry{tableID, owner}.Folder(), name)
}

func flip(t testing.TB, path string, offset int64) {
	t.Helper()
	data, err := os.ReadFile(path)
	must(t, err)
	data[offset] ^= 0x10
	must(t, os.WriteFile(path, data, 0o600))
}

func expectEmpty(t *testing.T, s *Store) {
	t.Helper()
	if left, _ := os.ReadDir(s.dir); len(left) > 0 || len(s.List()) > 0 {
		t.Fatalf("left behind: %v, %v", left, s.List())
	}
}

func TestAnyRangeOfATableReadsBack(t *testing.T) {
	s, disk := newStore(t)
	data := noise(1, 3*tableChunkBytes+12345)
	must(t, writeTable(s, tableID, data))
	s = open(t, disk.PowerCut(), s.dir)
	if list := s.List(); len(list) != 1 || list[0] != (Entry{tableID, owner}) {
		t.Fatalf("listed %v", list)
	}
	file, err := s.Files().Reopen(t.Context(), files.Info{Path: Path(tableID, TableBlock), Version: Version})
	must(t, err)
	defer file.Close()
	must(t, s.Delete(tableID, tableID+1))
	expectEmpty(t, s)
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		offset, p := random.IntN(len(data)+10), make([]byte, random.IntN(1<<random.IntN(22)))
		if random.IntN(3) == 0 {
			offset -= offset % tableSpan
		}
		n, err := file.ReadAt(p, int64(offset))
		want := data[min(offset, len(data)):min(offset+len(p), len(data))]
		if !bytes.Equal(p[:n], want) || (n < len(p)) != errors.Is(err, io.EOF) {
			t.Fatalf("%d bytes at %d: read %d, %v", len(p), offset, n, err)
		}
	}
	if _, err := readTable(s, tableID); sqlerr.CodeOf(err) != sqlerr.UndefinedFile {
		t.Errorf("a deleted container gives %v", err)
	}
}

func TestOpeningReadsNoContainer(t *testing.T) {
	s, disk := newStore(t)
	if _, err := os.Stat(s.dir); err == nil {
		t.Error("opening made the folder")
	}
	must(t, writeTable(s, tableID, noise(1, 10)))
	before := disk.Syncs()
	must(t, writeTable(s, tableID+1, noise(1, 5*tableChunkBytes)))
	if syncs := disk.Syncs() - before; syncs != 4 {
		t.Errorf("a container took %d syncs", syncs)
	}
	if s = open(t, namesOnly{disk}, s.dir); !s.Healthy(tableID) || len(s.List()) != 2 {
		t.Errorf("listed %v", s.List())
	}
}

type namesOnly struct{ durable.Disk }

func (namesOnly) Open(path string, _ int) (durable.File, error) { panic("opened " + path) }

func TestDamageIsNeverReturned(t *testing.T) {
	data := noise(1, tableChunkBytes+100)
	for name, damage := range map[string]func(*Store){
		"a flipped byte": func(s *Store) { flip(t, tableFile(s, "1.block"), tableChunkBytes+99) },
		"a short file":   func(s *Store) { must(t, os.Truncate(tableFile(s, "1.block"), 5000)) },
		"no block":       func(s *Store) { must(t, os.Remove(tableFile(s, "1.block"))) },
		"no descriptor":  func(s *Store) { must(t, os.Remove(tableFile(s, descriptorName))) },
	} {
		s, disk := newStore(t)
		must(t, writeTable(s, tableID, data))
		damage(s)
		s = open(t, disk, s.dir)
		_, err := readTable(s, tableID)
		info, _ := s.Describe(tableID)
		if sqlerr.CodeOf(err) != sqlerr.DataCorrupted || s.Healthy(tableID) || info.State != StateUnhealthy || disk.OpenFiles() != 0 {
			t.Errorf("%s: %v, and the container is %v", name, err, info.State)
		}
		if err := s.Export(tableID, io.Discard); sqlerr.CodeOf(err) != sqlerr.DataCorrupted {
			t.Errorf("%s: exporting gives %v", name, err)
		}
	}
}

func TestASmallReadChecksItsWholeSpanAndNoOther(t *testing.T) {
	s, _ := newStore(t)
	must(t, writeTable(s, tableID, noise(1, 3*tableSpan)))
	flip(t, tableFile(s, "1.block"), tableSpan+5)
	file, err := s.Files().Open(t.Context(), Path(tableID, TableBlock))
	must(t, err)
	defer file.Close()
	for offset, fails := range map[int64]bool{tableSpan - 2: false, tableSpan - 1: true, 2*tableSpan - 1: true, 2 * tableSpan: false} {
		if _, err := file.ReadAt(make([]byte, 2), offset); (err != nil) != fails {
			t.Errorf("at %d: %v", offset, err)
		}
	}
}

func TestATableSurvivesAPowerCutWholeOrNotAtAll(t *testing.T) {
	data := noise(1, tableChunkBytes+100)
	for step, deleted := 0, false; !deleted; step++ {
		disk := durabletest.New(uint64(step))
		s := open(t, disk, filepath.Join(t.TempDir(), "node", "containers"))
		disk.CutAfter(step)
		written := writeTable(s, tableID, data) == nil
		rebooted := disk.PowerCut()
		if s = open(t, rebooted, s.dir); !written {
			expectEmpty(t, s)
			continue
		}
		expectTable(t, s, tableID, data)
		for step := 0; !deleted; step++ {
			rebooted.CutAfter(step)
			deleted = s.Delete(tableID) == nil
			rebooted = rebooted.PowerCut()
			if s = open(t, rebooted, s.dir); s.Has(tableID) {
				expectTable(t, s, tableID, data)
			}
		}
		expectEmpty(t, s)
	}
}

func TestAFullDiskFailsTheWriteAndRecovers(t *testing.T) {
	data := noise(1, tableChunkBytes+100)
	for _, free := range []int{0, 1, tableChunkBytes, len(data), len(data) + 20} {
		s, disk := newStore(t)
		disk.SetFree(int64(free))
		if err := writeTable(s, tableID, data); sqlerr.CodeOf(err) != sqlerr.DiskFull || disk.OpenFiles() != 0 {
			t.Fatalf("with %d bytes free: %v, and %d files open", free, err, disk.OpenFiles())
		}
		expectEmpty(t, s)
		disk.SetFree(-1)
		must(t, writeTable(s, tableID, data))
		disk.SetFree(0)
		expectTable(t, s, tableID, data)
		must(t, s.Delete(tableID))
	}
}

// BenchmarkRead compares verified reads with those of the same file as it lies.
func BenchmarkRead(b *testing.B) {
	s := open(b, durable.OS{}, b.TempDir())
	const size = 32 << 20
	must(b, writeTable(s, tableID, noise(1, size)))
	verified, err := s.Files().Open(b.Context(), Path(tableID, TableBlock))
	must(b, err)
	defer verified.Close()
	plain, err := files.Local{}.Open(b.Context(), tableFile(s, "1.block"))
	must(b, err)
	defer plain.Close()
	for name, file := range map[string]files.File{"verified": verified, "plain": plain} {
		b.Run(name, func(b *testing.B) {
			p := make([]byte, 500_000)
			b.SetBytes(int64(len(p)))
			for offset := 0; b.Loop(); offset = (offset + len(p)) % (size - len(p)) {
				_, err := file.ReadAt(p, int64(offset))
				must(b, err)
			}
		})
	}
}

package container

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable/durabletest"
)

// sample returns the descriptor of an open container with two commits, and its archive
// once it is closed.
func sample(t testing.TB) (descriptor, archive []byte) {
	s, _ := newStore(t)
	must(t, add(s, 1, 0, noise(1, 40)))
	must(t, add(s, 2, 0, noise(2, 5)))
	descriptor, err := os.ReadFile(filepath.Join(s.dir, "1", descriptorName))
	must(t, err)
	_, err = s.Seal(1)
	must(t, err)
	var out bytes.Buffer
	must(t, s.Export(1, &out))
	return descriptor, out.Bytes()
}

func TestOnlyTheLastCommitOfADescriptorMayBeTorn(t *testing.T) {
	data, _ := sample(t)
	last := bytes.Index(data, []byte(`{"id":2`)) - recordHeaderBytes
	for i := range data {
		flipped := bytes.Clone(data)
		flipped[i] ^= 1
		d, err := decodeDescriptor(flipped)
		if i < last && (err == nil || sqlerr.CodeOf(err) == sqlerr.FeatureNotSupported) || i >= last && (err != nil || len(d.blocks) != 1) {
			t.Errorf("byte %d flipped, with the last record at %d: %v", i, last, err)
		}
		if d, err = decodeDescriptor(data[:i]); i >= last && (err != nil || len(d.blocks) != 1) {
			t.Errorf("cut at %d: %v", i, err)
		}
	}
}

func TestALaterFormatIsRefusedAndLeftAlone(t *testing.T) {
	s, disk := newStore(t)
	must(t, writeTable(s, tableID, []byte("x")))
	must(t, os.WriteFile(tableFile(s, descriptorName), appendVersion(nil, descriptorMagic, descriptorVersion+1), 0o600))
	s = open(t, disk, s.dir)
	if _, err := readTable(s, tableID); sqlerr.CodeOf(err) != sqlerr.FeatureNotSupported || !s.Healthy(tableID) {
		t.Error(err)
	}
}

// testdata/v1 holds what the first release wrote. It must never be written again.
func TestVersion1Opens(t *testing.T) {
	s, disk := newStore(t)
	must(t, os.CopyFS(s.dir, os.DirFS("testdata/v1/containers")))
	s = open(t, disk, s.dir)
	expectTable(t, s, tableID, []byte("a segment"))
	archive, err := os.ReadFile("testdata/v1/archive")
	must(t, err)
	must(t, s.Import(1, bytes.NewReader(archive)))
	if _, data, err := s.ReadWhole(BlockID{Container: 1, Block: 1}); err != nil || !bytes.Equal(data, noise(1, 40)) {
		t.Errorf("%x, %v", data, err)
	}
}

func TestABadArchiveLeavesNothing(t *testing.T) {
	_, archive := sample(t)
	s, _ := newStore(t)
	bad := [][]byte{append(bytes.Clone(archive), 0)}
	for i := range archive {
		flipped := bytes.Clone(archive)
		flipped[i] ^= 1
		bad = append(bad, flipped, archive[:i])
	}
	for i, data := range bad {
		if err := s.Import(1, bytes.NewReader(data)); !errors.Is(err, ErrMalformed) && !errors.Is(err, ErrChecksum) {
			t.Fatalf("case %d: %v", i, err)
		}
	}
	if err := s.Import(2, bytes.NewReader(archive)); !errors.Is(err, ErrMalformed) {
		t.Errorf("under another id: %v", err)
	}
	expectEmpty(t, s)
}

func FuzzDescriptor(f *testing.F) {
	seed, _ := sample(f)
	f.Add(seed)
	f.Fuzz(func(t *testing.T, data []byte) {
		d, err := decodeDescriptor(data)
		if err != nil {
			return
		}
		encoded, err := d.encode()
		must(t, err)
		again, err := decodeDescriptor(encoded)
		if must(t, err); again.tree().Checksum != d.tree().Checksum {
			t.Error("the tree changed")
		}
	})
}

// FuzzArchive also wraps its input in right checksums, to reach what lies behind them.
func FuzzArchive(f *testing.F) {
	_, seed := sample(f)
	f.Add(seed, []byte(`{"id":1,"chunks":[{"offset":3,"len":2,"algorithm":1}]}`), []byte("ab"))
	f.Fuzz(func(t *testing.T, raw, block, data []byte) {
		wrapped := appendVersion(appendVersion(nil, archiveMagic, archiveVersion), descriptorMagic, descriptorVersion)
		wrapped, _ = appendRecord(wrapped, head{ID: 1, State: StateClosed, Blocks: 1})
		wrapped, _ = appendRecord(wrapped, json.RawMessage(block))
		wrapped = append(wrapped, data...)
		for _, archive := range [][]byte{raw, binary.BigEndian.AppendUint32(wrapped, crc32c(0, wrapped))} {
			s := open(t, durabletest.New(1), t.TempDir()) // which waits for no disk
			if s.Import(1, bytes.NewReader(archive)) != nil {
				expectEmpty(t, s)
			} else if tree, err := s.scan(t.Context(), 1, nil); err != nil || !tree.isWhole() {
				t.Errorf("imported %v: %v", tree, err)
			}
		}
	})
}

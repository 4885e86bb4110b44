package raftgroup

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// A snapshotStore keeps a replica's one snapshot, in a file that is replaced whole.
type snapshotStore struct {
	folder *Folder
	path   string
	// mu is held while the file is read or replaced.
	mu sync.Mutex
	// meta is nil while there is no snapshot.
	meta atomic.Pointer[raft.SnapshotMeta]
	// damaged says that the file has gone bad since it was written.
	damaged atomic.Bool
	// noticed is called when damaged is set, and stored when the snapshot is replaced.
	noticed, stored func()
}

func openSnapshots(folder *Folder, region plan.RegionID, noticed func()) (*snapshotStore, error) {
	s := &snapshotStore{folder: folder, path: folder.path(region, snapshotSuffix), noticed: noticed}
	meta, _, err := s.read()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	s.meta.Store(meta)
	return s, nil
}

func (s *snapshotStore) read() (*raft.SnapshotMeta, []byte, error) {
	file, err := s.folder.read(s.path)
	if err != nil {
		return nil, nil, err
	}
	meta, state, err := decodeSnapshot(file)
	if err != nil {
		return nil, nil, errUnreadable(s.path, err)
	}
	return meta, state, nil
}

func errUnreadable(path string, cause error) error {
	code := sqlerr.DataCorrupted
	if errors.Is(cause, errNewer) {
		code = sqlerr.FeatureNotSupported
	}
	return sqlerr.New(code, "%s cannot be read: %w", path, cause)
}

func decodeSnapshot(file []byte) (*raft.SnapshotMeta, []byte, error) {
	if err := checkPreamble(file, snapshotMagic); err != nil {
		return nil, nil, err
	}
	payload, next, ok := frameAt(file, preambleBytes)
	var header pb.SnapshotHeader
	if !ok || proto.Unmarshal(payload, &header) != nil {
		return nil, nil, errors.New("its header is damaged")
	}
	state, end, ok := frameAt(file, next)
	if !ok || end != len(file) {
		return nil, nil, errors.New("its state is damaged")
	}
	return describeSnapshot(&header, len(state)), state, nil
}

func describeSnapshot(header *pb.SnapshotHeader, size int) *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version: raft.SnapshotVersionMax, ID: snapshotID(header), Index: header.Index, Term: header.Term, Size: int64(size),
		Configuration: configurationOf(header.Voters, header.Learners), ConfigurationIndex: header.MembersIndex,
	}
}

func snapshotID(header *pb.SnapshotHeader) string { return strconv.FormatUint(header.Index, 10) }

// latest returns the index and the size of the snapshot, or zeros.
func (s *snapshotStore) latest() (index uint64, size int64) {
	if meta := s.meta.Load(); meta != nil {
		return meta.Index, meta.Size
	}
	return 0, 0
}

func (s *snapshotStore) List() ([]*raft.SnapshotMeta, error) {
	if meta := s.meta.Load(); meta != nil {
		return []*raft.SnapshotMeta{meta}, nil
	}
	return nil, nil
}

// Open checks the whole file before it gives out a byte.
func (s *snapshotStore) Open(id string) (*raft.SnapshotMeta, io.ReadCloser, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	meta, state, err := s.read()
	if err != nil {
		s.damaged.Store(true)
		s.noticed()
		return nil, nil, err
	}
	if meta.ID != id {
		return nil, nil, fmt.Errorf("snapshot %s has been replaced", id)
	}
	return meta, io.NopCloser(bytes.NewReader(state)), nil
}

func (s *snapshotStore) Create(_ raft.SnapshotVersion, index, term uint64, members raft.Configuration, membersIndex uint64, _ raft.Transport) (raft.SnapshotSink, error) {
	voters, learners := membersOf(members)
	header := &pb.SnapshotHeader{Index: index, Term: term, Voters: nodeNumbers(voters), Learners: nodeNumbers(learners), MembersIndex: membersIndex}
	return &snapshotSink{store: s, header: header}, nil
}

func nodeNumbers(nodes []cluster.NodeID) (numbers []int32) {
	for _, node := range nodes {
		numbers = append(numbers, int32(node))
	}
	return numbers
}

// A snapshotSink gathers a snapshot in memory, where its state is anyway.
type snapshotSink struct {
	bytes.Buffer
	store  *snapshotStore
	header *pb.SnapshotHeader
}

func (k *snapshotSink) ID() string { return snapshotID(k.header) }

func (k *snapshotSink) Cancel() error { return nil }

func (k *snapshotSink) Close() error {
	file, err := appendMessage(preamble(snapshotMagic, formatVersion), 0, k.header)
	if err != nil {
		return err
	}
	if file, err = appendFrame(file, 0, k.Bytes()); err != nil {
		return err
	}
	s := k.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if index, _ := s.latest(); index > k.header.Index {
		return errors.New("a later snapshot has been stored meanwhile")
	}
	if err := s.folder.replace(s.path, file); err != nil {
		return err
	}
	s.meta.Store(describeSnapshot(k.header, k.Len()))
	s.damaged.Store(false)
	s.stored()
	return nil
}

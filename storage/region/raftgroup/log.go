package raftgroup

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/durable"
)

// A logStore is a replica's raft.LogStore and raft.StableStore: one file, to which each
// write appends a frame and syncs once. Snapshots keep it short, so all of it is in memory.
type logStore struct {
	folder    *Folder
	path      string
	snapshots *snapshotStore

	// term is stored with the next vote or entries, the only acts that depend on it. Raft
	// panics if it cannot set the term, which must not happen on a full disk.
	term atomic.Uint64
	// voteTerm waits for its candidate, to be stored with it.
	voteTerm atomic.Uint64
	// bytes is the sound length of the file.
	bytes atomic.Int64

	// writing guards the file. To change contents takes both locks.
	writing sync.Mutex
	// file is nil when it has to be opened again.
	file durable.File
	// torn says that the file may have more than bytes, or have them unsynced.
	torn bool
	// unsealed says that the last frame is not an empty one.
	unsealed bool
	// outdated says that the file has entries that reconcile has dropped.
	outdated bool
	// heard is the term and the commit index of the last call to a replica that is joining.
	heard logPlace

	mu sync.RWMutex
	contents
}

func openLog(folder *Folder, region plan.RegionID, snapshots *snapshotStore) (*logStore, error) {
	s := &logStore{folder: folder, path: folder.path(region, logSuffix), snapshots: snapshots}
	file, err := folder.read(s.path)
	if err != nil {
		return nil, err
	}
	var sound int
	if s.contents, sound, err = decodeLog(file); err != nil {
		return nil, errUnreadable(s.path, err)
	}
	if s.identity.Region != region {
		return nil, errUnreadable(s.path, fmt.Errorf("it is the log of region %d", s.identity.Region))
	}
	if index, _ := snapshots.latest(); len(s.entries) > 0 && s.entries[0].Index > index+1 {
		return nil, errUnreadable(s.path, fmt.Errorf("it starts at entry %d, and its snapshot is missing or ends at %d", s.entries[0].Index, index))
	}
	s.term.Store(s.vote.GetCurrentTerm())
	s.reconcile()
	snapshots.stored = s.reconcile
	if err := s.reopen(); err != nil {
		return nil, err
	}
	// A process that was killed may have left frames that are not yet on the disk.
	s.bytes.Store(int64(sound))
	s.torn = true
	if err := s.mend(); err != nil && sqlerr.CodeOf(err) != sqlerr.DiskFull {
		return nil, errors.Join(err, s.close())
	}
	return s, nil
}

// reconcile drops the entries up to the snapshot if they are not those that it was made
// from. Raft would keep them, refuse what follows the snapshot, and as leader pass them on.
// An empty entry stands in for the last, so that its term can be checked; having no
// predecessor, it is never sent.
func (s *logStore) reconcile() {
	s.writing.Lock()
	defer s.writing.Unlock()
	s.mu.Lock()
	defer s.mu.Unlock()
	meta := s.snapshots.meta.Load()
	if meta == nil {
		return
	}
	if e := s.find(meta.Index); e != nil && e.Term != meta.Term {
		e.LogFrame_Entry = &pb.LogFrame_Entry{Index: meta.Index, Term: meta.Term, Type: uint32(raft.LogNoop)}
		s.entries, s.outdated = s.entries[s.position(meta.Index):], true
	}
}

func (s *logStore) reopen() error {
	if err := s.folder.disk.SyncFolder(s.folder.dir); err != nil {
		return err
	}
	file, err := s.folder.disk.Open(s.path, os.O_RDWR)
	if err != nil {
		return err
	}
	size, err := file.Size()
	if err != nil {
		return errors.Join(err, file.Close())
	}
	s.file = file
	s.bytes.Store(size)
	return nil
}

// mend makes the file ready for a frame, after whatever failed before.
func (s *logStore) mend() error {
	if s.file == nil {
		return s.reopen()
	}
	if !s.torn {
		return nil
	}
	err := s.file.Truncate(s.bytes.Load())
	if err == nil {
		err = s.file.Sync()
	}
	s.torn = err != nil
	return err
}

// append makes a frame last. The caller holds writing.
func (s *logStore) append(frame *pb.LogFrame) error {
	if s.outdated {
		if err := s.rewrite(s.entries); err != nil {
			return err
		}
	}
	if err := s.mend(); err != nil {
		return err
	}
	encoded, err := appendMessage(nil, s.bytes.Load(), frame)
	if err != nil {
		return err
	}
	if _, err = s.file.WriteAt(encoded, s.bytes.Load()); err == nil {
		err = s.file.Sync()
	}
	if err != nil {
		s.torn = true
		_ = s.mend() // gives back the space now; the next write tries again
		return err
	}
	s.bytes.Add(int64(len(encoded)))
	s.unsealed = true
	s.mu.Lock()
	defer s.mu.Unlock()
	s.apply(frame)
	return nil
}

func (s *logStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

func (s *logStore) StoreLogs(logs []*raft.Log) error {
	frame := new(pb.LogFrame)
	for _, log := range logs {
		frame.Entries = append(frame.Entries, &pb.LogFrame_Entry{Index: log.Index, Term: log.Term, Type: uint32(log.Type), Data: log.Data})
	}
	if slices.ContainsFunc(frame.Entries, strange) {
		return errors.New("an entry is of an unknown type")
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	if term := s.term.Load(); term != s.vote.GetCurrentTerm() {
		frame.Vote = &pb.LogFrame_Vote{CurrentTerm: term, Term: s.vote.GetTerm(), Candidate: s.vote.GetCandidate()}
	}
	return s.folder.note(s.append(frame))
}

// DeleteRange drops entries that the snapshot covers, by writing the file anew. Raft also
// calls it for entries that conflict with the leader's, just before it stores those. That
// is left to StoreLogs, because Raft loses its place if only the deletion succeeds.
func (s *logStore) DeleteRange(_, through uint64) error {
	if index, _ := s.snapshots.latest(); through > index {
		return nil
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.rewrite(s.entries[s.position(through+1):])
}

// rewrite replaces the file with one that has only some entries. The caller holds writing.
func (s *logStore) rewrite(entries []entry) error {
	if err := s.mend(); err != nil {
		return err
	}
	kept := s.contents
	kept.entries = slices.Clone(entries)
	file, err := kept.encode()
	if err != nil {
		return err
	}
	// If this fails, either file may be in place, and either will do.
	err = errors.Join(s.file.Close(), s.folder.replace(s.path, file))
	s.file = nil
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.entries, s.unsealed, s.outdated = kept.entries, false, false
	s.mu.Unlock()
	return s.reopen()
}

func (s *logStore) FirstIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.entries) == 0 {
		return 0, nil
	}
	return s.entries[0].Index, nil
}

func (s *logStore) LastIndex() (uint64, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.entries) == 0 {
		return 0, nil
	}
	return s.entries[len(s.entries)-1].Index, nil
}

func (s *logStore) GetLog(index uint64, log *raft.Log) error {
	s.mu.RLock()
	defer s.mu.RUnlock()
	e := s.find(index)
	if e == nil {
		return raft.ErrLogNotFound
	}
	*log = e.log()
	return nil
}

// agreesBefore reports whether the replica is known to have all that the leader has before a
// call's entries: its snapshot ends there, or its log starts with the first of them.
func (s *logStore) agreesBefore(call *raft.AppendEntriesRequest) bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if len(s.entries) == 0 || s.entries[0].Index != call.PrevLogEntry+1 {
		return false // Raft can tell
	}
	meta := s.snapshots.meta.Load()
	return meta != nil && meta.Index == call.PrevLogEntry && meta.Term == call.PrevLogTerm ||
		len(call.Entries) > 0 && call.Entries[0].Term == s.entries[0].Term
}

func (s *logStore) all() []raft.Log {
	s.mu.RLock()
	defer s.mu.RUnlock()
	logs := make([]raft.Log, len(s.entries))
	for i, e := range s.entries {
		logs[i] = e.log()
	}
	return logs
}

// close ends the file with an empty frame, so that later damage to the last entries is
// not taken for a torn write. Nothing is lost without it, so it is not synced.
func (s *logStore) close() error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if s.file == nil {
		return nil
	}
	if seal, err := appendFrame(nil, s.bytes.Load(), nil); err == nil && s.unsealed && !s.torn {
		_, _ = s.file.WriteAt(seal, s.bytes.Load())
	}
	return s.file.Close()
}

package raftgroup

import (
	"fmt"

	pb "github.com/querndb/quern/idl/quernpb"
)

// The keys under which Raft keeps its term and its vote.
const (
	currentTermKey = "CurrentTerm"
	voteTermKey    = "LastVoteTerm"
)

func (s *logStore) SetUint64(key []byte, value uint64) error {
	switch string(key) {
	case currentTermKey:
		s.term.Store(value)
	case voteTermKey:
		s.voteTerm.Store(value)
	default:
		return fmt.Errorf("the log has no place for %q", key)
	}
	return nil
}

func (s *logStore) GetUint64(key []byte) (uint64, error) {
	if string(key) == currentTermKey {
		return s.term.Load(), nil
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.vote.GetTerm(), nil
}

// Set stores a vote. Raft has no other key whose value is bytes.
func (s *logStore) Set(_, candidate []byte) error {
	if s.joining() {
		return errJoining
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	vote := &pb.LogFrame_Vote{CurrentTerm: s.term.Load(), Term: s.voteTerm.Load(), Candidate: candidate}
	return s.folder.note(s.append(&pb.LogFrame{Vote: vote}))
}

func (s *logStore) Get([]byte) ([]byte, error) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.vote.GetCandidate(), nil
}

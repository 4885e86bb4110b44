package raftgroup

import (
	"errors"

	"github.com/hashicorp/raft"

	pb "github.com/querndb/quern/idl/quernpb"
)

// A replica that is made empty is filled from old entries, or an old snapshot. If its node
// was a member before, those may name it as a voter, even the only one, and Raft would act on
// that. So it stores no vote, for itself or another, until its log is past its own removal.

// joiningMark stands for the candidate in the vote of such a replica. No node has that name.
const joiningMark = "joining"

var errJoining = errors.New("the replica votes only once it has caught up")

func (s *logStore) joining() bool {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return string(s.vote.GetCandidate()) == joiningMark
}

// A logPlace is a position in a log.
type logPlace struct{ term, index uint64 }

// end returns the position of the last entry, or of the snapshot if that is later.
func (s *logStore) end() (last logPlace) {
	if meta := s.snapshots.meta.Load(); meta != nil {
		last = logPlace{meta.Term, meta.Index}
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	if n := len(s.entries); n > 0 && s.entries[n-1].Index > last.index {
		last = logPlace{s.entries[n-1].Term, s.entries[n-1].Index}
	}
	return last
}

// hear takes note of each call that brings entries, or would if there were any. The log is
// past any removal once it has an entry of the leader's term, and all that the leader had
// committed one call earlier: either that leader logged the removal, or one before it did.
func (s *logStore) hear(call *raft.AppendEntriesRequest) {
	if isHeartbeat(call) || !s.joining() {
		return
	}
	s.writing.Lock()
	defer s.writing.Unlock()
	last, goal := s.end(), s.heard
	s.heard = logPlace{call.Term, call.LeaderCommitIndex}
	if goal.term == call.Term && last.term == goal.term && last.index >= goal.index {
		// If this fails, the next call tries again.
		_ = s.folder.note(s.append(&pb.LogFrame{Vote: &pb.LogFrame_Vote{CurrentTerm: max(s.term.Load(), call.Term)}}))
	}
}

// Joining reports whether the replica was made empty, and has yet to catch up once.
func (g *Group) Joining() bool { return g.entries.joining() }

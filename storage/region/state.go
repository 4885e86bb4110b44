package region

import (
	"slices"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

// dataState is what the commands of a data region have made. Every replica reaches the
// same one. It has no lock of its own.
type dataState struct {
	applied plan.Commit
	floor   plan.StatementID
	horizon plan.Commit
	held    map[plan.TableID]plan.Commit
	// tables keeps an entry for a table with no rows left, to know what was reclaimed.
	tables map[plan.TableID]*table
	staged map[plan.StatementID]*statement

	// The rest follows from the above.

	// aging has, in order, the commits that gave a table history and are after the horizon.
	aging []age
	// detained are the tables whose holds keep history that the horizon has passed.
	detained map[plan.TableID]*table
	// containers counts the runs and staged pieces that name each container.
	containers map[int64]int
	// named and freed are the containers that came and went since they were last taken.
	named, freed []int64
	usage        usage
}

type age struct {
	commit plan.Commit
	table  plan.TableID
}

// usage counts bytes.
type usage struct {
	// rows are all pieces of rows: staged, live and retired. unflushed are the live ones.
	rows, unflushed int64
	deletions       int64
	// segments are on disk.
	segments int64
}

// A statement is the pieces staged under one id.
type statement struct {
	pieces []stagedPiece
	ids    map[uint64]bool
}

// A stagedPiece has a smaller form in place of its Deleted.
type stagedPiece struct {
	cluster.Piece
	deleted rowSet
}

func newDataState() *dataState {
	return &dataState{
		tables:     map[plan.TableID]*table{},
		staged:     map[plan.StatementID]*statement{},
		detained:   map[plan.TableID]*table{},
		containers: map[int64]int{},
	}
}

// stage keeps a piece until its statement's verdict. A repeat that comes after the
// verdict is kept too, harmlessly, until the floor passes it.
func (s *dataState) stage(piece *cluster.Piece) error {
	if piece.Statement < s.floor {
		return sqlerr.New(sqlerr.QueryCanceled, "statement %s has ended, and region %d takes no more of it", piece.Statement, piece.Region)
	}
	st := s.staged[piece.Statement]
	if st == nil {
		st = &statement{ids: map[uint64]bool{}}
		s.staged[piece.Statement] = st
	}
	if !st.ids[piece.ID] {
		st.ids[piece.ID] = true
		staged := stagedPiece{*piece, newRowSet(slices.Values(piece.Deleted))}
		staged.Deleted = nil
		st.pieces = append(st.pieces, staged)
		s.retain(piece.Rows, piece.Segment)
		s.usage.deletions += staged.deleted.bytes()
	}
	return nil
}

func (s *dataState) unstage(id plan.StatementID) {
	if st := s.staged[id]; st != nil {
		for _, piece := range st.pieces {
			s.release(piece.Rows, piece.Segment)
			s.usage.deletions -= piece.deleted.bytes()
		}
		delete(s.staged, id)
	}
}

func (s *dataState) retain(rows *cluster.Rows, segment *cluster.Segment) {
	s.usage.rows += memoryOf(rows)
	if segment != nil {
		s.usage.segments += segment.Bytes
		if s.containers[segment.Container]++; s.containers[segment.Container] == 1 {
			s.named = append(s.named, segment.Container)
		}
	}
}

func (s *dataState) release(rows *cluster.Rows, segment *cluster.Segment) {
	s.usage.rows -= memoryOf(rows)
	if segment != nil {
		s.usage.segments -= segment.Bytes
		if s.containers[segment.Container]--; s.containers[segment.Container] == 0 {
			delete(s.containers, segment.Container)
			s.freed = append(s.freed, segment.Container)
		}
	}
}

func (s *dataState) decide(v *cluster.Verdicts) {
	for _, verdict := range v.Commits {
		if verdict.Commit > s.applied {
			s.commit(verdict)
		}
	}
	for _, id := range v.Rollbacks {
		s.unstage(id)
	}
	if v.Floor > s.floor {
		s.floor = v.Floor
		for id := range s.staged {
			if id < s.floor {
				s.unstage(id)
			}
		}
	}
	if v.Horizon >= s.horizon {
		s.horizon, s.held = v.Horizon, v.Held
	}
	s.reclaim()
}

func (s *dataState) commit(v cluster.Verdict) {
	s.applied = v.Commit
	for _, id := range v.Cleared {
		if s.tables[id] != nil {
			s.change(id, s.clear)
		}
	}
	st := s.staged[v.Statement]
	if st == nil {
		return
	}
	byTable := map[plan.TableID][]stagedPiece{}
	for _, piece := range st.pieces {
		byTable[piece.Table] = append(byTable[piece.Table], piece)
	}
	for id, pieces := range byTable {
		s.change(id, func(t *table) { s.write(t, pieces) })
	}
	s.unstage(v.Statement)
}

// change edits a table, and accounts for the history that this leaves.
func (s *dataState) change(id plan.TableID, edit func(*table)) {
	t := s.tables[id]
	if t == nil {
		t = new(table)
		s.tables[id] = t
	}
	before := len(t.history)
	edit(t)
	for _, c := range t.history[before:] {
		s.usage.deletions += c.offsets.bytes()
		if c.retires() {
			s.usage.unflushed -= memoryOf(c.run.rows)
		}
	}
	if len(t.history) > before {
		s.aging = append(s.aging, age{s.applied, id})
	}
}

func (s *dataState) clear(t *table) {
	for _, r := range t.runs {
		if r.live() {
			t.retire(r, s.applied, true)
		}
	}
}

// write applies one statement's pieces of one table.
func (s *dataState) write(t *table, pieces []stagedPiece) {
	var deleted []rowSet
	var replaces *plan.Parts
	var added int64
	for _, piece := range pieces {
		deleted = append(deleted, piece.deleted)
		added += rowsOf(piece.Rows, piece.Segment)
		if piece.Replaces != nil {
			replaces = piece.Replaces
		}
	}
	t.delete(deleted, s.applied)
	if replaces != nil && !s.replace(t, replaces, added) {
		return
	}
	for _, piece := range pieces {
		if piece.Rows != nil || piece.Segment != nil {
			t.add(&piece.Piece, s.applied, replaces != nil)
			s.retain(piece.Rows, piece.Segment)
			s.usage.unflushed += memoryOf(piece.Rows)
		}
	}
}

// replace retires the parts of a rewrite, unless they are no longer the rows that it
// read. A rewrite changes no answer, so to drop one is always safe.
func (s *dataState) replace(t *table, parts *plan.Parts, rows int64) bool {
	runs, whole := chooseParts(t.runs, parts, (*run).live)
	for _, r := range runs {
		rows -= r.count - r.fate.Load().count
	}
	if !whole || rows != 0 {
		return false
	}
	for _, r := range runs {
		t.retire(r, s.applied, false)
	}
	return true
}

// reclaim visits only the tables that have history behind the horizon.
func (s *dataState) reclaim() {
	for len(s.aging) > 0 && s.aging[0].commit <= s.horizon {
		id := s.aging[0].table
		s.aging, s.detained[id] = s.aging[1:], s.tables[id]
	}
	for id, t := range s.detained {
		horizon := s.horizon
		if hold, ok := s.held[id]; ok {
			horizon = min(horizon, hold)
		}
		dropped, folded := t.reclaim(horizon)
		for _, r := range dropped {
			s.release(r.rows, r.segment)
		}
		s.usage.deletions -= folded
		if len(t.history) == 0 || t.history[0].commit > s.horizon {
			delete(s.detained, id)
		}
	}
}

func (s *dataState) survey(id plan.TableID) cluster.TableState {
	state := cluster.TableState{Table: id, Applied: s.applied}
	if s.tables[id] == nil {
		return state
	}
	for _, r := range s.tables[id].runs {
		switch f := r.fate.Load(); {
		case f.retired != 0:
		case r.segment != nil:
			state.Segments = append(state.Segments, cluster.SegmentState{Segment: *r.segment, First: r.first, Deleted: f.count})
		default:
			state.MemoryPieces++
			state.MemoryRows += r.count - f.count
			state.MemoryBytes += memoryOf(r.rows)
		}
	}
	return state
}

package region

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
)

// encode returns the state as a message that shares its immutable rows and bitmaps, and
// so can be marshaled while the state moves on.
func (s *dataState) encode() *pb.DataSnapshot {
	m := &pb.DataSnapshot{
		Version: codec.RegionVersion, Applied: int64(s.applied), Floor: string(s.floor),
		Horizon: int64(s.horizon), Held: codec.ConvertHolds[int64, int64](s.held),
	}
	for _, id := range slices.Sorted(maps.Keys(s.tables)) {
		t := s.tables[id]
		encoded := &pb.DataSnapshot_Table{Id: int64(id), NextRow: t.nextRow, Reclaimed: int64(t.reclaimed)}
		for _, r := range t.runs {
			encoded.Runs = append(encoded.Runs, r.encode())
		}
		m.Tables = append(m.Tables, encoded)
	}
	for _, id := range slices.Sorted(maps.Keys(s.staged)) {
		for _, piece := range s.staged[id].pieces {
			piece.Deleted = slices.Collect(piece.deleted.all)
			encoded, _ := proto.Marshal(codec.EncodePiece(&piece.Piece)) // it came from such a message
			m.Staged = append(m.Staged, encoded)
		}
	}
	return m
}

func (r *run) encode() *pb.DataSnapshot_Run {
	f := r.fate.Load()
	m := &pb.DataSnapshot_Run{First: r.first, Born: int64(r.born), Rewritten: r.rewritten, Deleted: f.deleted, Retired: int64(f.retired), Cleared: f.cleared}
	if r.rows != nil {
		m.Content = &pb.DataSnapshot_Run_Rows{Rows: codec.EncodeRows(r.rows)}
	} else {
		m.Content = &pb.DataSnapshot_Run_Segment{Segment: codec.EncodeSegment(r.segment)}
	}
	for _, d := range f.recent {
		m.Recent = append(m.Recent, &pb.DataSnapshot_Deletion{Commit: int64(d.commit), Rows: &pb.DataSnapshot_Steps{Steps: d.offsets.steps()}})
	}
	return m
}

func decodeDataState(data []byte) (*dataState, error) {
	var m pb.DataSnapshot
	if err := proto.Unmarshal(data, &m); err != nil {
		return nil, err
	}
	if err := codec.CheckRegionVersion(m.Version); err != nil {
		return nil, err
	}
	s := newDataState()
	s.applied, s.floor, s.horizon = plan.Commit(m.Applied), plan.StatementID(m.Floor), plan.Commit(m.Horizon)
	s.held = codec.ConvertHolds[plan.TableID, plan.Commit](m.Held)
	for _, encoded := range m.Tables {
		if err := s.decodeTable(encoded); err != nil {
			return nil, fmt.Errorf("table %d: %w", encoded.Id, err)
		}
	}
	slices.SortFunc(s.aging, func(a, b age) int { return cmp.Compare(a.commit, b.commit) })
	for _, encoded := range m.Staged {
		piece, err := codec.UnmarshalPiece(encoded)
		if err != nil {
			return nil, err
		}
		if err := s.stage(piece); err != nil {
			return nil, err
		}
	}
	return s, nil
}

func (s *dataState) decodeTable(m *pb.DataSnapshot_Table) error {
	id := plan.TableID(m.Id)
	if s.tables[id] != nil || m.NextRow < 0 || m.NextRow >= 1<<plan.RowNumberBits {
		return errors.New("it comes twice, or its next row is out of range")
	}
	t := &table{nextRow: m.NextRow, reclaimed: plan.Commit(m.Reclaimed)}
	s.tables[id] = t
	last := new(run)
	for _, encoded := range m.Runs {
		r, err := decodeRun(encoded, s.applied)
		if err != nil {
			return err
		}
		if r.first < last.first+last.count || r.born < last.born || r.first > t.nextRow-r.count {
			return errors.New("its runs are out of order")
		}
		t.runs, last = append(t.runs, r), r
		s.retain(r.rows, r.segment)
		f := r.fate.Load()
		for _, d := range f.recent {
			t.history = append(t.history, change{r, d})
			s.usage.deletions += d.offsets.bytes()
		}
		if f.retired == 0 {
			s.usage.unflushed += memoryOf(r.rows)
		} else {
			t.history = append(t.history, change{r, deletion{commit: f.retired}})
		}
	}
	slices.SortStableFunc(t.history, func(a, b change) int { return cmp.Compare(a.commit, b.commit) })
	for i, c := range t.history {
		if i == 0 || c.commit != t.history[i-1].commit {
			s.aging = append(s.aging, age{c.commit, id})
		}
	}
	return nil
}

func decodeRun(m *pb.DataSnapshot_Run, applied plan.Commit) (*run, error) {
	r := &run{first: m.First, born: plan.Commit(m.Born), rewritten: m.Rewritten, rows: codec.DecodeRows(m.GetRows()), segment: codec.DecodeSegment(m.GetSegment())}
	r.count = rowsOf(r.rows, r.segment)
	if r.count <= 0 || r.count > codec.MaxRunRows || len(m.Deleted) != 0 && len(m.Deleted) != bitmapWords(r.count) {
		return nil, errors.New("a run's size is wrong")
	}
	if n := len(m.Deleted); n > 0 && m.Deleted[n-1]&^(^uint64(0)>>(-r.count&63)) != 0 {
		return nil, errors.New("a run has deletions past its end")
	}
	f := untouched
	if len(m.Deleted) > 0 || len(m.Recent) > 0 || m.Retired != 0 {
		f = &fate{deleted: m.Deleted, count: Bitmap(m.Deleted).Count(), retired: plan.Commit(m.Retired), cleared: m.Cleared}
	}
	last := r.born
	for _, encoded := range m.Recent {
		offsets, ok := decodeSteps(encoded.Rows.GetSteps(), f.deleted)
		d := deletion{plan.Commit(encoded.Commit), offsets}
		if !ok || d.commit <= last {
			return nil, errors.New("a run's deletions do not agree")
		}
		f.recent, last = append(f.recent, d), d.commit
	}
	if max(last, f.retired) > applied || f.retired != 0 && f.retired < last {
		return nil, errors.New("a run's commits are out of order")
	}
	r.fate.Store(f)
	return r, nil
}

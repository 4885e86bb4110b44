package operators

import (
	"cmp"
	"slices"
	"sort"

	"golang.org/x/sync/errgroup"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/storage/native"
)

const (
	rowNumberBytes = cluster.DeletionBytes
	// A row group of at least this size ends early when memory is short.
	minGroupBytes = 4 << 20
)

// A modifySink stages one driver's share of a Modify. Consume only gathers rows, and
// leaves chores for Ready, which can yield while it encodes and park while the disk works.
type modifySink struct {
	*modify
	io          offload
	reservation memory.Reservation
	// chores are done in order. One that returns wait.ErrYield or a *wait.Blocked is repeated.
	chores   []func() error
	finished bool

	// New rows for region are held until they outgrow a piece, and then go in a segment.
	region      plan.RegionID
	slice, held *vector.Batch
	heldBytes   int
	segment     *native.SegmentWriter
	// unsealed are the segments that a failure must discard.
	unsealed []*native.SegmentWriter

	// deleted has the row numbers in each of the table's regions.
	deleted [][]int64
	// small are pieces of rows and deletions, which are submitted together.
	small []*cluster.Piece
}

func (m *modify) newSink() *modifySink {
	columns := make([]types.Type, len(m.op.Table.Fields))
	for i, f := range m.op.Table.Fields {
		columns[i] = f.Type
	}
	s := &modifySink{modify: m, io: offload{scheduler: m.g.Scheduler}, reservation: memory.Reservation{Account: m.part.Memory}}
	if m.op.Insert {
		s.slice, s.held = vector.NewBatch(columns), vector.NewBatch(columns)
	}
	if m.op.Delete {
		s.deleted = make([][]int64, len(m.regions))
	}
	return s
}

func (s *modifySink) Consume(b *vector.Batch) error {
	if s.op.Delete {
		column := len(b.Columns) - 1
		if s.routed {
			column--
		}
		if err := s.delete(b.Columns[column].Flat()); err != nil {
			return err
		}
	}
	for from := 0; s.op.Insert && from < b.Rows; from += s.slice.Rows {
		n := b.Rows - from
		if s.routed {
			indexes := vector.Values[int32](b.Columns[len(b.Columns)-1].Flat())[from:]
			n = sort.Search(n, func(i int) bool { return indexes[i] != indexes[0] })
			if region := s.regions[indexes[0]]; region != s.region {
				s.endRows()
				s.region = region
			}
		}
		s.slice.Slice(b, from, n)
		if err := s.insert(s.slice); err != nil {
			return err
		}
	}
	s.account()
	return nil
}

// account charges for what is held, and ends the row group if it is full or in the way.
func (s *modifySink) account() {
	var size int64
	if s.held != nil {
		size = s.held.Size()
	}
	for _, rows := range s.deleted {
		size += rowNumberBytes * int64(cap(rows))
	}
	for _, segment := range s.unsealed {
		size += segment.Buffered()
	}
	fits := s.reservation.TryResize(size)
	if segment := s.segment; segment != nil && (segment.GroupFull() || !fits && segment.GroupBytes() >= minGroupBytes) {
		s.chores = append(s.chores, segment.Flush, func() error {
			if err := s.io.poll(); err != nil {
				return err
			}
			if s.io.start(segment.Store()); segment.Full() {
				s.endRows()
			}
			return nil
		})
	}
}

func (s *modifySink) insert(b *vector.Batch) (err error) {
	if s.segment == nil {
		if s.held.Rows == 0 && !s.routed {
			s.region = s.regions[s.turn.Add(1)%uint64(len(s.regions))]
		}
		size := s.heldBytes + native.RowsSize(b)
		if s.op.Replaces == nil && size <= cluster.MaxPieceBytes && s.held.Rows+b.Rows <= native.MaxPieceRows {
			s.held.Append(b)
			s.heldBytes = size
			return nil
		}
		if s.segment, err = native.NewSegmentWriter(s.holder.Containers, s.op.Table, s.region); err != nil {
			return err
		}
		s.unsealed = append(s.unsealed, s.segment)
		s.segment.Add(s.held)
		s.dropHeld()
	}
	s.segment.Add(b)
	return nil
}

func (s *modifySink) dropHeld() {
	s.held.Release()
	s.heldBytes = 0
}

// endRows has the new rows so far staged.
func (s *modifySink) endRows() {
	switch segment := s.segment; {
	case segment != nil:
		piece := s.newPiece(s.region)
		s.segment, s.chores = nil, append(s.chores, segment.Flush, func() error { return s.seal(segment, piece) })
	case s.held != nil && s.held.Rows > 0:
		piece := s.newPiece(s.region)
		piece.Rows = native.EncodeRows(s.op.Table.Native.Fields, s.held)
		s.small = append(s.small, piece)
		s.dropHeld()
	}
}

func (s *modifySink) seal(segment *native.SegmentWriter, piece *cluster.Piece) (err error) {
	if err := s.io.poll(); err != nil {
		return err
	}
	var store func() error
	if piece.Segment, store, err = segment.Seal(); err != nil {
		return err
	}
	s.unsealed = slices.DeleteFunc(s.unsealed, func(w *native.SegmentWriter) bool { return w == segment })
	s.io.start(func() error {
		if err := store(); err != nil {
			segment.Abort()
			return err
		}
		return s.submit(piece) // which takes over the container, even if it fails
	})
	return nil
}

func (s *modifySink) delete(ids *vector.Vector) error {
	for row, id := range vector.Values[int64](ids) {
		index := id >> plan.RowNumberBits
		if ids.Validity().IsNull(row) || id < 0 || index >= int64(len(s.deleted)) {
			return sqlerr.New(sqlerr.Internal, "%d is not the id of a row of the table %q", id, s.op.Table.Name)
		}
		s.deleted[index] = append(s.deleted[index], id&(1<<plan.RowNumberBits-1))
		if len(s.deleted[index]) == cluster.MaxPieceBytes/rowNumberBytes {
			s.endDeletions(int(index))
		}
	}
	return nil
}

func (s *modifySink) endDeletions(index int) {
	if rows := s.deleted[index]; len(rows) > 0 {
		slices.Sort(rows)
		piece := s.newPiece(s.regions[index])
		piece.Deleted, s.deleted[index] = rows, nil
		s.small = append(s.small, piece)
	}
}

// Ready implements pipeline.Throttle.
func (s *modifySink) Ready() error {
	for len(s.chores) > 0 {
		if err := s.chores[0](); err != nil {
			return err
		}
		s.chores = slices.Delete(s.chores, 0, 1)
	}
	if len(s.small) == 0 {
		return nil
	}
	if err := s.io.poll(); err != nil {
		return err
	}
	pieces := s.small
	s.small = nil
	s.io.start(func() error { return s.submitAll(pieces) })
	return nil
}

// submitAll submits pieces at once, so that their regions' disks work side by side.
func (m *modify) submitAll(pieces []*cluster.Piece) error {
	var others errgroup.Group
	for _, piece := range pieces[1:] {
		others.Go(func() error { return m.submit(piece) })
	}
	return cmp.Or(m.submit(pieces[0]), others.Wait())
}

// Stalled implements pipeline.Throttle.
func (s *modifySink) Stalled() error { return nil }

func (s *modifySink) Finish() error {
	if !s.finished {
		if err := s.Ready(); err != nil {
			return err
		}
		s.finished = true
		s.endRows()
		for index := range s.deleted {
			s.endDeletions(index)
		}
	}
	if err := s.Ready(); err != nil {
		return err
	}
	return s.io.poll()
}

func (s *modifySink) Close() {
	s.io.join()
	for _, segment := range s.unsealed {
		segment.Abort()
	}
	if s.held != nil {
		s.held.Release()
		s.slice.Release()
	}
	s.reservation.Release()
}

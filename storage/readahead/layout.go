package readahead

import (
	"cmp"
	"slices"

	"github.com/querndb/quern/storage/format"
)

const (
	// pieceBytes is the most that one request fetches ahead.
	pieceBytes = 4 << 20
	// maxGap is the most unwanted bytes that are fetched to save a request.
	maxGap = 64 << 10
)

// A run is a stretch of the file that is read from start to end: one long extent in
// several pieces, or some short ones that share a piece.
type run struct {
	format.Extent
	pieces []*piece
	maybe  bool
}

// A piece is the bytes of one request. Its buffer's lock guards it.
type piece struct {
	format.Extent
	state state
	bytes []byte
	err   error
}

type state uint8

const (
	planned state = iota
	fetching
	arrived // perhaps with an error
	dropped
)

func length(e format.Extent) int64 { return e.End - e.Begin }

func holds(outer, inner format.Extent) bool {
	return outer.Begin <= inner.Begin && inner.End <= outer.End
}

// layOut turns extents into runs, in the order of the file, and returns their bytes.
// Extents come from the file itself, so any may lie outside it.
func layOut(extents []format.Extent, fileSize int64, maybe bool) (runs []*run, total int64) {
	slices.SortFunc(extents, func(a, b format.Extent) int { return cmp.Compare(a.Begin, b.Begin) })
	for _, e := range extents {
		if e.End = min(e.End, fileSize); e.Begin < 0 || e.Begin >= e.End {
			continue
		}
		if n := len(runs); n > 0 && e.Begin-runs[n-1].End <= maxGap && max(e.End, runs[n-1].End)-runs[n-1].Begin <= pieceBytes {
			runs[n-1].End = max(runs[n-1].End, e.End)
		} else {
			runs = append(runs, &run{Extent: e, maybe: maybe})
		}
	}
	// No honest file's extents overlap by much, so more than this is not worth planning.
	for i, r := range runs {
		if total += length(r.Extent); total/2 > fileSize {
			return runs[:i], total
		}
		count := (length(r.Extent) + pieceBytes - 1) / pieceBytes
		step := (length(r.Extent) + count - 1) / count
		for at := r.Begin; at < r.End; at += step {
			r.pieces = append(r.pieces, &piece{Extent: format.Extent{Begin: at, End: min(at+step, r.End)}})
		}
	}
	return runs, total
}

// pieceAt returns the index of the piece that holds offset, which is within the run.
func (r *run) pieceAt(offset int64) int { return int((offset - r.Begin) / length(r.pieces[0].Extent)) }

package native

import (
	"errors"

	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/parquet"
)

// A Reader reads the morsels that one driver claims.
type Reader struct {
	scan   *Scan
	morsel morsel
	// Each is made when it is first needed.
	segments *parquet.SegmentReader
	pieces   *pieceReader
}

// NewReader returns a reader that has no morsel yet.
func (s *Scan) NewReader() *Reader { return &Reader{scan: s} }

// Claim moves to the next morsel, if one is left. work is the share of the splits' Bytes
// that the scan has got through since any reader's last Claim. It may return a *wait.Blocked.
func (r *Reader) Claim() (claimed bool, work int64, err error) {
	s := r.scan
	r.morsel, work, err = s.claim()
	if failure, ok := errors.AsType[*segmentError](err); ok {
		err = s.explain(failure)
	}
	switch {
	case err != nil:
	case r.morsel.segment != nil:
		claimed, err = true, r.openSegment()
	case r.morsel.runs != nil:
		claimed, err = true, r.openPieces()
	}
	return claimed, work, err
}

func (r *Reader) openSegment() error {
	if r.segments == nil {
		segments, err := r.scan.segments.NewSegmentReader(r.scan.request)
		if err != nil {
			return err
		}
		r.segments = &segments
	}
	return r.explain(r.segments.Open(r.scan.ctx, r.morsel.segment, r.morsel.group))
}

func (r *Reader) openPieces() (err error) {
	if r.pieces == nil {
		if r.pieces, err = newPieceReader(r.scan); err != nil {
			return err
		}
	}
	return r.pieces.open(r.morsel)
}

// Next is that of a format.Reader, for the morsel.
func (r *Reader) Next() (*vector.Batch, error) {
	switch {
	case r.morsel.segment != nil:
		b, err := r.segments.Next()
		return b, r.explain(err)
	case r.morsel.runs != nil:
		return r.pieces.next()
	}
	return nil, nil
}

func (r *Reader) explain(err error) error {
	if err == nil || wait.IsRetry(err) {
		return err
	}
	return r.scan.explain(&segmentError{r.morsel.region, err})
}

// Close frees everything, and adds what the reader counted to counters.
func (r *Reader) Close(counters map[string]int64) {
	if r.segments != nil {
		r.segments.Close(counters)
	}
	if r.pieces != nil {
		r.pieces.close(counters)
	}
}

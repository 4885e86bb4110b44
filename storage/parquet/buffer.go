package parquet

import (
	"github.com/querndb/quern/internal/memory"
)

// padding is the spare capacity after a page, which lets decoders load whole words.
const padding = 64

// A session is what the columns of one reader share: its file, its memory and its
// counts.
type session struct {
	file        lazyFile
	cache       *cache
	reservation memory.Reservation
	held        int64

	groups, groupsPruned, rowsPruned int64
	bytesRead, pages, pagesSkipped   int64
	cacheHits                        int64
}

// track accounts for something that now takes size bytes, and was charged for *charged.
func (s *session) track(charged *int64, size int64) error {
	if err := s.reservation.Resize(s.held + size - *charged); err != nil {
		return err
	}
	s.held += size - *charged
	*charged = size
	return nil
}

func (s *session) untrack(charged *int64) {
	s.held -= *charged
	*charged = 0
}

// A buffer is recycled memory whose size a file chooses.
type buffer struct {
	session *session
	bytes   []byte
	charged int64
}

// resize returns n arbitrary bytes, with padding, in place of the last.
func (b *buffer) resize(n int) ([]byte, error) {
	if n > maxPageBytes {
		return nil, tooLarge("a page", int64(n), maxPageBytes)
	}
	if size := n + padding; size > cap(b.bytes) {
		if err := b.session.track(&b.charged, int64(size)); err != nil {
			return nil, err
		}
		memory.Free(b.bytes)
		b.bytes = memory.Alloc[byte](size)
	}
	return b.bytes[:n], nil
}

func (b *buffer) release() {
	b.session.untrack(&b.charged)
	memory.Free(b.bytes)
	b.bytes = nil
}

// scratch returns n arbitrary values in the storage of *s, which it grows if it must.
func scratch[T any](s *[]T, n int) []T {
	*s = memory.Grow((*s)[:0], n)
	return *s
}

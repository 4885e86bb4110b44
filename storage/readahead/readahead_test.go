package readahead

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/files/filestest"
	"github.com/querndb/quern/storage/format"
)

var content = filestest.Noise(6*pieceBytes + 123)

// A store is a remote file that answers once its gate is closed.
type store struct {
	files.System
	files.File
	gate         chan struct{}
	reads, bytes atomic.Int64
}

func (s *store) Reopen(context.Context, files.Info) (files.File, error) { return s, nil }
func (s *store) Close() error                                           { return nil }

func (s *store) ReadAt(p []byte, offset int64) (int, error) {
	s.reads.Add(1)
	s.bytes.Add(int64(len(p)))
	<-s.gate
	return copy(p, content[offset:]), nil
}

// A script is a format's reader that reads some extents, one for each batch.
type script struct {
	reads []format.Extent
	file  files.File
}

func (s *script) Close(map[string]int64) {}

func (s *script) Open(ctx context.Context, split plan.Split) (err error) {
	s.file, err = files.OpenVersion(ctx, nil, split.File.Path, split.File.Version, split.File.Size)
	return err
}

func (s *script) Next() (*vector.Batch, error) {
	if len(s.reads) == 0 {
		return nil, nil
	}
	e := s.reads[0]
	s.reads = s.reads[1:]
	got := make([]byte, length(e))
	if _, err := s.file.ReadAt(got, e.Begin); err != nil {
		return nil, err
	}
	if !bytes.Equal(got, content[e.Begin:e.End]) {
		return nil, errors.New("wrong bytes")
	}
	return &vector.Batch{Rows: 1}, nil
}

// begin opens a scan of one split. end checks that it leaves nothing behind.
func begin(t *testing.T, limit int64, needs format.Needs, reads []format.Extent) (s *store, r format.Reader, end func() (peak int64)) {
	s = &store{gate: make(chan struct{})}
	var pool sync.WaitGroup
	account := memory.NewRoot(limit)
	split := plan.Split{File: &plan.File{Path: "s3://b/f", Version: "v", Size: int64(len(content))}}
	w := NewWindow(t.Context(), Config{
		Files: s, Splits: []plan.Split{split}, Run: pool.Go, Memory: account,
		Needs: func(context.Context, plan.Split) (format.Needs, error) { return needs, nil },
	})
	r = w.NewReader(&script{reads: reads})
	if err := r.Open(t.Context(), split); err != nil {
		t.Fatal(err)
	}
	return s, r, func() int64 {
		r.Close(nil)
		w.Close()
		if account.Used() != 0 {
			t.Errorf("%d bytes are still reserved", account.Used())
		}
		t.Cleanup(pool.Wait)
		return account.Peak()
	}
}

func drain(t *testing.T, r format.Reader) (batches int) {
	for {
		batch, err := r.Next()
		if blocked, ok := errors.AsType[*wait.Blocked](err); ok {
			<-blocked.Ready()
		} else if err != nil {
			t.Fatal(err)
		} else if batch == nil {
			return batches
		} else {
			batches++
		}
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func extent(begin, end int64) format.Extent { return format.Extent{Begin: begin, End: end} }

func TestAReaderNeverWaitsAndCanBeLeftWaiting(t *testing.T) {
	wanted := []format.Extent{extent(0, 100)}
	s, r, end := begin(t, 0, format.Needs{Sure: wanted}, wanted)
	for range 100 {
		_, err := r.Next()
		if blocked, ok := errors.AsType[*wait.Blocked](err); !ok || blocked.Reason != wait.IO {
			t.Fatalf("got %v", err)
		}
	}
	end()
	close(s.gate)
}

func TestNeighboursShareARequestAndUnusedColumnsCostNone(t *testing.T) {
	sure := []format.Extent{extent(5000, 6000), extent(0, 1000), extent(900, 2000), extent(1<<20, 1<<20+10)}
	s, r, end := begin(t, 0, format.Needs{Sure: slices.Clone(sure), Maybe: []format.Extent{extent(2<<20, 9<<20)}}, sure)
	close(s.gate)
	if drain(t, r); s.reads.Load() != 2 || s.bytes.Load() != 6010 {
		t.Errorf("%d requests for %d bytes", s.reads.Load(), s.bytes.Load())
	}
	end()
}

func TestALongExtentIsStreamedWithinTheLimit(t *testing.T) {
	size := int64(len(content))
	var reads []format.Extent
	for at := int64(0); at < size; at += 500_000 {
		reads = append(reads, extent(at, min(at+500_000, size)))
	}
	s, r, end := begin(t, memoryShare<<20, format.Needs{Sure: []format.Extent{extent(0, size)}}, reads)
	close(s.gate)
	drain(t, r)
	if peak := end(); s.bytes.Load() != size || peak > 2*pieceBytes {
		t.Errorf("fetched %d of %d bytes, and held %d", s.bytes.Load(), size, peak)
	}
}

func TestAnyReadIsRightWhateverWasForeseen(t *testing.T) {
	random, size := rand.New(rand.NewPCG(1, 1)), int64(len(content))
	some := func(n int, overhang int64) (extents []format.Extent) {
		for range n {
			at := random.Int64N(size+overhang) - overhang/2
			extents = append(extents, extent(at, min(at+1+random.Int64N(1<<random.IntN(25)), size+overhang)))
		}
		return extents
	}
	for range 10 {
		s, r, end := begin(t, 0, format.Needs{Sure: some(8, size), Maybe: append(some(8, size), extent(0, size))}, some(30, 0))
		if close(s.gate); drain(t, r) != 30 {
			t.Error("reads are missing")
		}
		end()
	}
}

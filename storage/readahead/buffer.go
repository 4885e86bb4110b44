package readahead

import (
	"context"
	"slices"
	"sync"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

const (
	// depth is how many pieces of a run are fetched or held at once.
	depth = 4
	// A read that no run foresaw, as of an index, fetches at least leastStray bytes.
	// The latest keptStrays are kept if they are small, since Needs and then the reader
	// both make it.
	leastStray   = 8 << 10
	keptStrays   = 16
	maxKeptStray = 256 << 10
)

// A buffer holds what is fetched for one split. One goroutine at a time reads from it:
// first that of Config.Needs, then the reader's.
type buffer struct {
	window *Window
	split  plan.Split
	ctx    context.Context
	cancel context.CancelFunc
	open   func() (files.File, error)
	signal wait.Signal

	mu       sync.Mutex
	file     files.File // nil until open has succeeded
	calls    int        // on the I/O pool
	planned  bool
	closed   bool
	runs     []*run
	strays   []*piece
	held     int64
	maybeUse int32
}

func newBuffer(w *Window, split plan.Split) *buffer {
	b := &buffer{window: w, split: split}
	b.ctx, b.cancel = context.WithCancel(w.ctx)
	b.open = sync.OnceValues(func() (files.File, error) {
		file, err := files.OpenVersion(b.ctx, w.Files, split.File.Path, split.File.Version, split.File.Size)
		b.mu.Lock()
		defer b.mu.Unlock()
		b.file = file
		return file, err
	})
	var needs format.Needs
	b.mu.Lock()
	defer b.mu.Unlock()
	b.call(func() (err error) {
		needs, err = w.Needs(b.lend(b.ctx, b.block), split)
		return err
	}, func(error) { b.plan(needs) })
	return b
}

// call runs work on the I/O pool, and then done under b.mu, which the caller holds.
func (b *buffer) call(work func() error, done func(error)) {
	b.calls++
	b.window.Run(func() {
		err := guarded(work)
		b.mu.Lock()
		done(err)
		b.calls--
		b.closeFile()
		b.mu.Unlock()
		b.signal.Notify()
	})
}

// guarded turns a panic into an error: the query's own recovery cannot see it here.
func guarded(work func() error) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = sqlerr.New(sqlerr.Internal, "internal error while fetching a file: %v", cause)
		}
	}()
	return work()
}

func (b *buffer) plan(needs format.Needs) {
	if b.planned = true; b.closed {
		return
	}
	sure, sureBytes := layOut(needs.Sure, b.split.File.Size, false)
	maybe, maybeBytes := layOut(needs.Maybe, b.split.File.Size, true)
	if len(maybe) > 0 {
		b.maybeUse = useNone
	}
	b.runs = append(sure, maybe...)
	if b.window.expectsMaybe(sureBytes, maybeBytes) {
		b.startRuns(b.runs)
	} else {
		b.startRuns(sure)
	}
}

// startRuns fetches the first pieces of each run, as far as memory allows.
func (b *buffer) startRuns(runs []*run) {
	for i := range depth {
		for _, r := range runs {
			if i < len(r.pieces) {
				b.fetchAhead(r.pieces[i])
			}
		}
	}
}

func (b *buffer) fetchAhead(p *piece) {
	if p.state == planned && b.held < b.window.limit && b.window.Memory.TryReserve(length(p.Extent)) {
		b.fetch(p)
	}
}

// fetchNow is for a piece that the reader cannot go on without.
func (b *buffer) fetchNow(p *piece) {
	if p.state == planned {
		b.window.Memory.Force(length(p.Extent))
		b.fetch(p)
	}
}

// fetch starts the request for a piece, whose memory is reserved.
func (b *buffer) fetch(p *piece) {
	p.state = fetching
	b.held += length(p.Extent)
	var bytes []byte
	b.call(func() error {
		file, err := b.open()
		if err == nil {
			bytes = memory.Alloc[byte](int(length(p.Extent)))
			_, err = file.ReadAt(bytes, p.Begin)
		}
		return err
	}, func(err error) {
		if p.state == dropped {
			memory.Free(bytes)
		} else {
			p.state, p.bytes, p.err = arrived, bytes, err
		}
	})
}

func (b *buffer) drop(p *piece) {
	if p.state == fetching || p.state == arrived {
		b.held -= length(p.Extent)
		b.window.Memory.Release(length(p.Extent))
		memory.Free(p.bytes)
	}
	p.state, p.bytes = dropped, nil
}

// ready returns a wait until the runs are known, or nil.
func (b *buffer) ready() *wait.Blocked {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.planned {
		return nil
	}
	return b.signal.Wait(wait.IO)
}

// read fills dst, which lies within the file, or returns a *wait.Blocked.
func (b *buffer) read(dst []byte, offset int64) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return context.Canceled
	}
	want := format.Extent{Begin: offset, End: offset + int64(len(dst))}
	pieces := b.fromRun(want)
	if pieces == nil {
		pieces = []*piece{b.stray(want)}
	}
	for _, p := range pieces {
		if p.state != arrived {
			return b.signal.Wait(wait.IO)
		} else if p.err != nil {
			return p.err
		}
	}
	for _, p := range pieces {
		from := max(offset, p.Begin)
		copy(dst[from-offset:], p.bytes[from-p.Begin:])
	}
	return nil
}

// fromRun returns the pieces that hold want, started, or nil if no run still has them.
// It moves that run on: earlier pieces are dropped, and later ones fetched.
func (b *buffer) fromRun(want format.Extent) []*piece {
	at := slices.IndexFunc(b.runs, func(r *run) bool {
		return holds(r.Extent, want) && r.pieces[r.pieceAt(want.Begin)].state != dropped
	})
	if at < 0 {
		return nil
	}
	r := b.runs[at]
	first, last := r.pieceAt(want.Begin), r.pieceAt(want.End-1)
	for i := first - 1; i >= 0 && r.pieces[i].state != dropped; i-- {
		b.drop(r.pieces[i])
	}
	for _, p := range r.pieces[first : last+1] {
		b.fetchNow(p)
	}
	if r.maybe && b.maybeUse != useSome {
		b.maybeUse = useSome
		b.startRuns(b.runs) // a row has passed, so its other columns are wanted too
	}
	for _, p := range r.pieces[last+1 : min(last+depth, len(r.pieces))] {
		b.fetchAhead(p)
	}
	return r.pieces[first : last+1]
}

// stray returns a piece outside the runs that holds want, started.
func (b *buffer) stray(want format.Extent) *piece {
	if at := slices.IndexFunc(b.strays, func(p *piece) bool { return holds(p.Extent, want) }); at >= 0 {
		return b.strays[at]
	}
	stale := len(b.strays) + 1 - keptStrays
	b.strays = slices.DeleteFunc(b.strays, func(p *piece) bool {
		if stale--; stale >= 0 || length(p.Extent) > maxKeptStray {
			b.drop(p)
		}
		return p.state == dropped
	})
	want.End = max(want.End, min(want.Begin+leastStray, b.split.File.Size))
	p := &piece{Extent: want}
	b.strays = append(b.strays, p)
	b.fetchNow(p)
	return p
}

// close frees everything without waiting, and returns what became of the Maybe extents.
func (b *buffer) close() (maybeUse int32) {
	b.cancel()
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, r := range b.runs {
		for _, p := range r.pieces {
			b.drop(p)
		}
	}
	for _, p := range b.strays {
		b.drop(p)
	}
	b.closed, b.runs, b.strays = true, nil, nil
	b.closeFile()
	return b.maybeUse
}

// closeFile closes the file once nothing can use it. That too may be a remote call.
func (b *buffer) closeFile() {
	if file := b.file; file != nil && b.closed && b.calls == 0 {
		b.file = nil
		b.window.Run(func() { _ = file.Close() }) // it was only read
	}
}

package readahead

import (
	"context"
	"errors"
	"iter"

	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/files"
	"github.com/querndb/quern/storage/format"
)

// The counters that a remote scan adds to a profile.
const (
	CounterRequests = "remote_requests"
	CounterRetries  = "remote_retries"
	CounterBytes    = "remote_bytes"
)

// A pause returns once a wait may have ended, or reports false if the read is given up.
type pause func(*wait.Blocked) bool

// A view is a buffer as the file that a format reads.
type view struct {
	buffer *buffer
	pause  pause
}

// lend returns a context under which the split's file is read from b.
func (b *buffer) lend(ctx context.Context, pause pause) context.Context {
	return files.Lend(ctx, b.split.File.Path, view{b, pause})
}

// block is the pause of a goroutine that is no driver.
func (b *buffer) block(blocked *wait.Blocked) bool {
	<-blocked.Ready() // a request is under way, and closing the buffer ends it
	return true
}

func (v view) Size() int64     { return v.buffer.split.File.Size }
func (v view) Version() string { return v.buffer.split.File.Version }
func (v view) Close() error    { return nil }

func (v view) ReadAt(p []byte, offset int64) (int, error) {
	return files.ReadWithin(files.Info{Path: v.buffer.split.File.Path, Size: v.Size()}, p, offset, func(p []byte) error {
		for {
			err := v.buffer.read(p, offset)
			blocked, ok := errors.AsType[*wait.Blocked](err)
			if !ok {
				return err
			}
			if !v.pause(blocked) {
				return context.Canceled
			}
		}
	})
}

// A reader runs the format's reader as a coroutine for each remote split.
type reader struct {
	window *Window
	inner  format.Reader

	// These are nil unless a remote split is open.
	buffer *buffer
	resume func() (*vector.Batch, error, bool)
	stop   func()
}

// NewReader returns inner as a reader of the window's splits that never blocks.
func (w *Window) NewReader(inner format.Reader) format.Reader {
	return &reader{window: w, inner: inner}
}

func (r *reader) Open(ctx context.Context, split plan.Split) error {
	r.leave(false)
	if split.File == nil || !files.IsRemote(split.File.Path) {
		return r.inner.Open(ctx, split)
	}
	r.buffer = r.window.take(split)
	r.resume, r.stop = iter.Pull2(func(yield func(*vector.Batch, error) bool) { r.scan(ctx, split, yield) })
	return nil
}

// scan is the coroutine. It yields what Next is to return, and ends with the split.
func (r *reader) scan(ctx context.Context, split plan.Split, yield func(*vector.Batch, error) bool) {
	suspend := func(blocked *wait.Blocked) bool { return yield(nil, blocked) }
	for blocked := r.buffer.ready(); blocked != nil; blocked = r.buffer.ready() {
		if !suspend(blocked) {
			return
		}
	}
	if err := r.inner.Open(r.buffer.lend(ctx, suspend), split); err != nil {
		yield(nil, err)
		return
	}
	for {
		if batch, err := r.inner.Next(); batch == nil && err == nil || !yield(batch, err) {
			return
		}
	}
}

func (r *reader) Next() (*vector.Batch, error) {
	if r.buffer == nil {
		return r.inner.Next()
	}
	batch, err, more := r.resume()
	if !more {
		r.leave(true)
	}
	return batch, err
}

// leave unwinds the coroutine, whose pending read fails, and frees its buffer.
func (r *reader) leave(whole bool) {
	if r.buffer != nil {
		r.stop()
		r.window.finish(r.buffer, whole)
		r.buffer, r.resume, r.stop = nil, nil, nil
	}
}

func (r *reader) Close(counters map[string]int64) {
	r.leave(false)
	r.inner.Close(counters)
	if m := &r.window.meter; counters != nil {
		counters[CounterRequests] += m.Requests.Swap(0)
		counters[CounterRetries] += m.Retries.Swap(0)
		counters[CounterBytes] += m.Bytes.Swap(0)
	}
}

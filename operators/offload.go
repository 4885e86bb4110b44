package operators

import (
	"sync"

	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/internal/vector"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/operators/pipeline"
	"github.com/querndb/quern/scheduler"
)

// An offload makes one driver's blocking calls on the I/O pool, one at a time.
type offload struct {
	scheduler *scheduler.Scheduler
	calledFor bool // by once

	running sync.WaitGroup
	signal  wait.Signal
	mu      sync.Mutex
	busy    bool
	err     error
}

// start begins a call. The one before must have ended.
func (o *offload) start(call func() error) {
	o.busy = true
	o.running.Add(1)
	o.scheduler.IO(func() {
		var err error
		defer func() {
			if cause := recover(); cause != nil {
				err = sqlerr.New(sqlerr.Internal, "internal error while writing: %v", cause)
			}
			o.mu.Lock()
			o.busy, o.err = false, err
			o.mu.Unlock()
			o.signal.Notify()
			o.running.Done()
		}()
		err = call()
	})
}

// poll returns a *wait.Blocked while a call runs, and then what it returned.
func (o *offload) poll() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.busy {
		return o.signal.Wait(wait.IO)
	}
	return o.err
}

// once makes a last call, however often it is repeated, and is otherwise poll.
func (o *offload) once(call func() error) error {
	if err := o.poll(); err != nil || o.calledFor {
		return err
	}
	o.calledFor = true
	o.start(call)
	return o.poll()
}

// join waits for a call that is still running, as one may be after a cancel.
func (o *offload) join() { o.running.Wait() }

// An offloadedSink feeds a sink that blocks, such as the writer of a remote file.
type offloadedSink struct {
	offload
	inner pipeline.Sink
	batch *vector.Batch
}

func newOffloadedSink(s *scheduler.Scheduler, inner pipeline.Sink, columns []types.Type) *offloadedSink {
	return &offloadedSink{offload: offload{scheduler: s}, inner: inner, batch: vector.NewBatch(columns)}
}

func (s *offloadedSink) Ready() error   { return s.poll() }
func (s *offloadedSink) Stalled() error { return nil }
func (s *offloadedSink) Finish() error  { return s.once(s.inner.Finish) }

func (s *offloadedSink) Consume(b *vector.Batch) error {
	s.batch.Reset(0)
	s.batch.Append(b)
	s.start(func() error { return s.inner.Consume(s.batch) })
	return nil
}

func (s *offloadedSink) Close() {
	s.join()
	s.inner.Close()
	s.batch.Release()
}

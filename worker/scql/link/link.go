package link

import (
	"context"
	"errors"
	"sync"
	"time"

	pb "github.com/querndb/quern/idl/scql"
	"github.com/querndb/quern/internal/sleep"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// MaxMessageBytes bounds one message.
	MaxMessageBytes = 1 << 30
	frameBytes      = 512 << 10
	// beatInterval is how often a link shows that it lives: well within the least timeout.
	beatInterval = 250 * time.Millisecond
	// partingTime is how long the last frames get to arrive.
	partingTime = time.Second
)

// ErrPeerFailed is in the error of a job that failed only because another party's did.
var ErrPeerFailed = errors.New("the job failed at another party")

// A link is the stream to one peer. One goroutine always reads it, so that neither end's
// sending waits on the other's job, and another sends the heartbeats.
type link struct {
	mesh    *Mesh
	rank    int
	code    string
	stream  *stream
	sending sync.Mutex

	closing chan struct{} // closed by close
	read    chan struct{} // closed when the reader has ended
	beaten  chan struct{} // closed when the heartbeats have
	arrival chan struct{} // holds one notice

	mu    sync.Mutex
	queue [][]byte
	done  bool
}

func newLink(m *Mesh, rank int, s *stream) *link {
	l := &link{
		mesh: m, rank: rank, code: m.config.Parties[rank].Code, stream: s,
		closing: make(chan struct{}), read: make(chan struct{}), beaten: make(chan struct{}), arrival: make(chan struct{}, 1),
	}
	go func() {
		defer close(l.read)
		if err := l.readFrames(); err != nil {
			m.config.Fail(err)
		}
	}()
	go l.beat()
	return l
}

func (l *link) write(frame *pb.Frame) error {
	l.sending.Lock()
	defer l.sending.Unlock()
	return l.stream.frames.Send(frame)
}

// send reports a broken stream by the reason that its reader finds.
func (l *link) send(frame *pb.Frame) error {
	ctx := l.mesh.ctx
	if ctx.Err() == nil && l.write(frame) != nil {
		<-l.read
		l.mesh.config.Fail(l.lost())
	}
	return context.Cause(ctx)
}

func (l *link) lost() error {
	return sqlerr.New(sqlerr.ConnectionFailure, "the link to party %q was lost", l.code)
}

// beat also sends the last frame, and hangs up on a peer that does not take it.
func (l *link) beat() {
	defer close(l.beaten)
	ctx := l.mesh.ctx
	defer context.AfterFunc(ctx, func() { time.AfterFunc(partingTime, l.stream.hangUp) })()
	ticker := time.NewTicker(beatInterval)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
			_ = l.write(&pb.Frame{}) // the reader finds a broken stream
		case <-l.closing:
			if ctx.Err() != nil {
				_ = l.write(&pb.Frame{Failed: true})
			}
			return
		}
	}
}

func (l *link) readFrames() error {
	config := &l.mesh.config
	silence := time.AfterFunc(config.Timeout, func() {
		config.Fail(sqlerr.New(sqlerr.ConnectionFailure, "party %q has been silent for %v", l.code, config.Timeout))
		l.stream.hangUp()
	})
	defer silence.Stop()
	var message assembly
	for done := false; ; {
		frame, err := l.stream.frames.Recv()
		switch {
		case err != nil && done:
			return nil
		case err != nil:
			return l.lost()
		case frame.Failed:
			return sqlerr.New(sqlerr.ConnectionFailure, "%w, %q", ErrPeerFailed, l.code)
		case frame.Done:
			done = true
			silence.Stop()
			l.change(func() { l.done = true })
		case !done:
			silence.Reset(config.Timeout)
			if err := l.assemble(&message, frame); err != nil {
				return err
			}
		}
	}
}

// An assembly is a message of which some frames have come.
type assembly struct {
	data    []byte
	missing int
}

func (l *link) assemble(m *assembly, frame *pb.Frame) error {
	config := &l.mesh.config
	switch {
	case frame.Size == nil && len(frame.Data) == 0:
		return nil
	case frame.Size != nil && (m.missing > 0 || *frame.Size > MaxMessageBytes):
		return l.violation("began a message out of turn, or one that is too long")
	case frame.Size != nil:
		m.missing = int(*frame.Size)
		if err := config.Memory.Reserve(int64(m.missing)); err != nil {
			return err
		}
	}
	switch {
	case len(frame.Data) > m.missing:
		return l.violation("sent more than it announced")
	case frame.Size == nil:
		m.data = append(m.data, frame.Data...)
	case len(frame.Data) == m.missing:
		m.data = frame.Data
	default:
		m.data = append(make([]byte, 0, m.missing), frame.Data...)
	}
	if m.missing -= len(frame.Data); m.missing == 0 {
		config.Traffic.Received.Add(1)
		config.Traffic.ReceivedBytes.Add(uint64(len(m.data)))
		if config.Observe != nil {
			config.Observe(l.rank, m.data)
		}
		l.change(func() { l.queue = append(l.queue, m.data) })
		m.data = nil
	}
	return nil
}

func (l *link) violation(what string) error {
	return sqlerr.New(sqlerr.ProtocolViolation, "party %q %s", l.code, what)
}

func (l *link) change(apply func()) {
	l.mu.Lock()
	apply()
	l.mu.Unlock()
	sleep.Wake(l.arrival)
}

// take waits for a message, or with ok false for the peer's end. What came before the job
// failed is still given out, so that each party can find a disagreement for itself.
func (l *link) take() (message []byte, ok bool, err error) {
	for {
		failure := context.Cause(l.mesh.ctx)
		l.mu.Lock()
		if ok = len(l.queue) > 0; ok {
			message, l.queue[0] = l.queue[0], nil
			l.queue = l.queue[1:]
		}
		done := l.done
		l.mu.Unlock()
		if ok {
			l.mesh.config.Memory.Release(int64(len(message)))
			return message, true, nil
		} else if done || failure != nil {
			return nil, false, failure
		}
		select {
		case <-l.arrival:
		case <-l.mesh.ctx.Done():
		}
	}
}

func (l *link) next() ([]byte, error) {
	message, ok, err := l.take()
	if !ok && err == nil {
		err = l.violation("finished while this party still expected a message")
	}
	return message, err
}

func (l *link) awaitDone() error {
	_, ok, err := l.take()
	if ok {
		return l.violation("sent a message that this party did not expect")
	}
	return err
}

// close lets the last frame arrive. A caller's hanging up would drop it, so the caller waits
// for the other end to hang up, which sends all that was written first.
func (l *link) close() {
	defer time.AfterFunc(partingTime, l.stream.hangUp).Stop()
	close(l.closing)
	<-l.beaten
	if l.rank < l.mesh.config.Self {
		<-l.read
	}
	l.stream.hangUp()
	<-l.read
}

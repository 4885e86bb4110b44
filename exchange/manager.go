// Package exchange moves rows between the instances of a query. It is not a
// supported API.
//
// Each sender has a channel to each receiver. It numbers its blocks and announces
// their sizes. The receiver reserves memory for as many as it can take, which is the
// credit, then fetches and acknowledges them, and only then may the sender free them.
// A sender with too much unacknowledged parks its drivers. Every step is safe to
// repeat, and may come before its instance has started or after it has ended.
//
// Between processes the steps are the calls of IoTDB's MPPDataExchangeService, and a
// block is a TsBlock. Within one they are function calls, and a block is a batch.
package exchange

import (
	"crypto/tls"
	"net"
	"sync"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/retain"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/sqlerr"
)

// maxEarlyBytes bounds the events kept for instances that have not started.
const maxEarlyBytes = 256 << 20

// Config sets up a Manager.
type Config struct {
	// TLS, if set, secures the connections that the manager makes and accepts.
	TLS *tls.Config
	// Now is the clock by which ended instances are forgotten; nil means time.Now.
	Now func() time.Time
}

// A Manager holds the ends of channels in one process. It is safe for concurrent use.
type Manager struct {
	config Config
	remote remoteLink

	mu         sync.Mutex
	closed     bool
	server     *rpc.Server
	open       map[cluster.InstanceID]*Endpoint
	early      *retain.Map[cluster.InstanceID, []event]
	earlyBytes int64
	ended      *retain.Map[cluster.InstanceID, *sqlerr.Error] // nil if it ended well
	calls      sync.WaitGroup
}

// An event is a step that can wait for its instance to start.
type event interface {
	apply(*Endpoint) error
	// footprint is about the bytes that keeping it takes.
	footprint() int64
}

// New returns a manager, which must be closed. It opens no socket until it needs one.
func New(config Config) *Manager {
	if config.Now == nil {
		config.Now = time.Now
	}
	m := &Manager{
		config: config,
		open:   map[cluster.InstanceID]*Endpoint{},
		early:  retain.New[cluster.InstanceID, []event](cluster.Retention),
		ended:  retain.New[cluster.InstanceID, *sqlerr.Error](cluster.Retention),
	}
	m.remote = remoteLink{manager: m, control: rpc.NewClient(config.TLS), data: rpc.NewClient(config.TLS)}
	return m
}

// Serve starts to answer other processes on listener, until Close. Call it once.
func (m *Manager) Serve(listener net.Listener) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.server = rpc.Serve(listener, m.service(), m.config.TLS)
}

// Close stops serving, ends the calls in progress and waits for them.
func (m *Manager) Close() {
	m.mu.Lock()
	m.closed = true
	server := m.server
	m.mu.Unlock()
	if server != nil {
		server.Close()
	}
	m.remote.control.Close()
	m.remote.data.Close()
	m.calls.Wait()
}

// Connections returns the number of open connections, made and accepted.
func (m *Manager) Connections() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	n := m.remote.control.Connections() + m.remote.data.Connections()
	if m.server != nil {
		n += m.server.Connections()
	}
	return n
}

// Sweep forgets what is older than cluster.Retention, and returns the number of
// instances that the manager still knows of.
func (m *Manager) Sweep() int {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	return len(m.open) + m.early.Len() + m.ended.Len()
}

// Refuse drops the events for an instance that will never start, later ones too.
func (m *Manager) Refuse(id cluster.InstanceID, cause error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.open[id] == nil {
		m.takeEarly(id)
		m.ended.Put(id, sqlerr.From(cause), m.config.Now())
	}
}

// expire runs under the lock. An instance whose events are dropped would wait for them
// for ever, so it may no longer start.
func (m *Manager) expire() {
	now := m.config.Now()
	m.ended.Expire(now, nil)
	m.early.Expire(now, func(id cluster.InstanceID, events []event) {
		m.earlyBytes -= footprint(events)
		m.ended.Put(id, sqlerr.New(sqlerr.ConnectionFailure, "instance %s started too long after its peers", id), now)
	})
}

// register makes e reachable, and returns the events that waited for it.
func (m *Manager) register(e *Endpoint) ([]event, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.expire()
	cause, ended := m.ended.Get(e.id)
	switch {
	case cause != nil:
		return nil, cause
	case ended || m.open[e.id] != nil:
		return nil, sqlerr.New(sqlerr.Internal, "instance %s was started before", e.id)
	}
	m.open[e.id] = e
	return m.takeEarly(e.id), nil
}

func (m *Manager) unregister(id cluster.InstanceID, cause *sqlerr.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.open, id)
	m.ended.Put(id, cause, m.config.Now())
}

func (m *Manager) takeEarly(id cluster.InstanceID) []event {
	events, _ := m.early.Get(id)
	m.early.Delete(id)
	m.earlyBytes -= footprint(events)
	return events
}

func footprint(events []event) (bytes int64) {
	for _, e := range events {
		bytes += e.footprint()
	}
	return bytes
}

// deliver applies ev to an instance, keeps it if that has not started, or drops it
// if that has ended.
func (m *Manager) deliver(to cluster.InstanceID, ev event) error {
	m.mu.Lock()
	if e := m.open[to]; e != nil {
		m.mu.Unlock()
		return ev.apply(e)
	}
	defer m.mu.Unlock()
	m.expire()
	if _, ended := m.ended.Get(to); ended {
		return nil
	}
	if m.earlyBytes+ev.footprint() > maxEarlyBytes {
		return sqlerr.New(sqlerr.InsufficientResources, "too many blocks are waiting for instances that have not started")
	}
	m.earlyBytes += ev.footprint()
	events, _ := m.early.Get(to)
	m.early.Put(to, append(events, ev), m.config.Now())
	return nil
}

// find returns an open instance, or else what stopped it if that is known.
func (m *Manager) find(id cluster.InstanceID) (*Endpoint, *sqlerr.Error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	cause, _ := m.ended.Get(id)
	return m.open[id], cause
}

// spawn runs call on a goroutine that Close waits for, or not at all after Close.
func (m *Manager) spawn(call func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.closed {
		m.calls.Go(call)
	}
}

package rpc

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/internal/memory"
	"github.com/querndb/quern/internal/sqlerr"
)

const (
	// MaxConnections is the most that a Client holds to one address.
	MaxConnections = 4
	// idleTimeout is how long a connection outlives its last call. It is longer than the
	// time between heartbeats, and short enough that a query leaves nothing for a second.
	idleTimeout = 700 * time.Millisecond
)

// retryPauses precede the second and later attempts at a call. The first is short
// because the usual cause is an idle connection that the peer had closed.
var retryPauses = [...]time.Duration{0, 50 * time.Millisecond}

var errClientClosed = sqlerr.New(sqlerr.AdminShutdown, "the process is shutting down")

// A Client makes calls over a bounded pool of connections to each address, one call
// at a time on each. Calls that must not queue behind one another, such as control
// and data, use separate clients. It is safe for concurrent use.
type Client struct {
	tls     *tls.Config
	dialect dialect
	width   int
	// patient leaves it to a call's context to end the wait for its reply.
	patient bool
	// life ends with Close, and with it every dial.
	life context.Context
	end  context.CancelFunc

	mu    sync.Mutex
	peers map[string]*peer
	conns map[*conn]struct{}
}

// A peer is the pool for one address. The Client's lock guards all but slots.
type peer struct {
	slots   chan struct{}
	idle    []idleConn // the one used last comes last, and is used next
	callers int
	expiry  *time.Timer
}

type idleConn struct {
	*conn
	since time.Time
}

// NewClient returns a client, which must be closed. config may be nil.
func NewClient(config *tls.Config) *Client { return NewWideClient(config, MaxConnections) }

// NewWideClient is NewClient with another bound on the connections to an address, for
// calls that spend their time waiting together.
func NewWideClient(config *tls.Config, connections int) *Client {
	c := &Client{tls: config, width: connections, peers: map[string]*peer{}, conns: map[*conn]struct{}{}}
	c.life, c.end = context.WithCancel(context.Background())
	return c
}

// NewPatientClient is NewClient for calls that may take any time.
func NewPatientClient(config *tls.Config) *Client {
	c := NewClient(config)
	c.patient = true
	return c
}

// Call calls a method that is safe to repeat. arg is nil if it has no argument, and
// result if it is void. A peer that cannot be reached in a few attempts gives SQLSTATE
// 08006, one that refuses the call 08P01, and the end of ctx its cause.
func (c *Client) Call(ctx context.Context, address, method string, arg Message, result thrift.TStruct) error {
	_, err := c.CallPooled(ctx, address, method, arg, result)
	return err
}

// CallPooled is Call, and returns the buffer in which the result's binary fields lie,
// for the caller to pass to memory.Free when it has done with them.
func (c *Client) CallPooled(ctx context.Context, address, method string, arg Message, result thrift.TStruct) ([]byte, error) {
	p := c.enter(address)
	defer c.leave(p)
	select {
	case p.slots <- struct{}{}:
		defer func() { <-p.slots }()
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for attempt := 0; ; attempt++ {
		frame, err := c.attempt(ctx, p, address, method, arg, result)
		if _, final := errors.AsType[*sqlerr.Error](err); err == nil || final {
			return frame, err
		}
		switch {
		case ctx.Err() != nil:
			return nil, context.Cause(ctx)
		case c.life.Err() != nil:
			return nil, errClientClosed
		case attempt == len(retryPauses):
			return nil, sqlerr.New(sqlerr.ConnectionFailure, "lost the connection to %s in %s: %w", address, method, err)
		}
		c.mu.Lock()
		c.closeIdle(p)
		c.mu.Unlock()
		time.Sleep(retryPauses[attempt])
	}
}

// attempt makes a call once. An error without a SQLSTATE is the connection's.
func (c *Client) attempt(ctx context.Context, p *peer, address, method string, arg Message, result thrift.TStruct) ([]byte, error) {
	link, err := c.take(ctx, p, address)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = link.SetDeadline(time.Unix(1, 0)) })
	frame, err := link.call(ctx, method, arg, result)
	reusable := stop() && err == nil

	c.mu.Lock()
	defer c.mu.Unlock()
	if reusable && c.life.Err() == nil {
		p.idle = append(p.idle, idleConn{link, time.Now()})
	} else {
		c.discard(link)
	}
	return frame, err
}

// take returns an idle or a new connection, with its deadline set.
func (c *Client) take(ctx context.Context, p *peer, address string) (link *conn, err error) {
	if err := errors.Join(ctx.Err(), c.life.Err()); err != nil {
		return nil, err
	}
	c.mu.Lock()
	if last := len(p.idle) - 1; last >= 0 {
		link, p.idle = p.idle[last].conn, p.idle[:last]
	}
	c.mu.Unlock()
	if link == nil {
		if link, err = c.dial(ctx, address); err != nil {
			return nil, err
		}
	}
	var deadline time.Time
	if !c.patient {
		deadline = time.Now().Add(Timeout)
	}
	_ = link.SetDeadline(deadline) // if it is closed, the call will say so
	return link, nil
}

func (c *Client) dial(ctx context.Context, address string) (*conn, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	dial := new(net.Dialer).DialContext
	if c.tls != nil {
		dial = (&tls.Dialer{Config: c.tls}).DialContext
	}
	socket, err := dial(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	link := newConn(socket, c.dialect)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.conns[link] = struct{}{}
	if c.life.Err() != nil {
		c.discard(link)
	}
	return link, nil
}

func (c *conn) call(ctx context.Context, method string, arg Message, result thrift.TStruct) ([]byte, error) {
	request, err := c.out.encode(ctx, method, thrift.CALL, 1, c.in.argumentField(), arg)
	if err != nil {
		return nil, sqlerr.New(sqlerr.ProgramLimitExceeded, "cannot send %s: %w", method, err)
	}
	if err := c.send(request); err != nil {
		return nil, err
	}
	frame, err := c.receive()
	if err != nil {
		return nil, err
	}
	defer c.in.load(nil)
	if err := c.in.readReply(ctx, method, result); err != nil {
		memory.Free(frame)
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "%s at %s failed: %w", method, c.RemoteAddr(), err)
	}
	return frame, nil
}

func (d *decoder) readReply(ctx context.Context, method string, result thrift.TStruct) error {
	name, kind, _, err := d.ReadMessageBegin(ctx)
	switch {
	case err != nil:
		return err
	case kind == thrift.EXCEPTION:
		exception := thrift.NewTApplicationException(thrift.UNKNOWN_APPLICATION_EXCEPTION, "")
		return errors.Join(exception.Read(ctx, d), exception)
	case kind != thrift.REPLY || name != method:
		return errors.New("the reply is to another call")
	case result == nil:
		return nil
	}
	found, err := d.readField(ctx, resultField, thrift.STRUCT, func() error { return result.Read(ctx, d) })
	if err == nil && !found {
		return errors.New("the reply has no result")
	}
	return err
}

func (c *Client) enter(address string) *peer {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.peers[address]
	if p == nil {
		p = &peer{slots: make(chan struct{}, c.width)}
		p.expiry = time.AfterFunc(idleTimeout, func() { c.expire(address, p) })
		c.peers[address] = p
	}
	p.callers++
	return p
}

func (c *Client) leave(p *peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p.callers--
}

// expire closes the connections that have been idle for idleTimeout, and forgets a peer
// that has no others.
func (c *Client) expire(address string, p *peer) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(p.idle) > 0 && time.Since(p.idle[0].since) >= idleTimeout {
		c.discard(p.idle[0].conn)
		p.idle = slices.Delete(p.idle, 0, 1)
	}
	switch {
	case len(p.idle) > 0:
		p.expiry.Reset(idleTimeout - time.Since(p.idle[0].since))
	case p.callers > 0:
		p.expiry.Reset(idleTimeout)
	default:
		delete(c.peers, address)
	}
}

func (c *Client) closeIdle(p *peer) {
	for _, link := range p.idle {
		c.discard(link.conn)
	}
	p.idle = nil
}

func (c *Client) discard(link *conn) {
	socket := link.Conn
	if secure, ok := socket.(*tls.Conn); ok {
		socket = secure.NetConn() // a TLS goodbye could block
	}
	_ = socket.Close()
	delete(c.conns, link)
}

// Connections returns the number of open connections.
func (c *Client) Connections() int {
	c.mu.Lock()
	defer c.mu.Unlock()
	return len(c.conns)
}

// Close closes every connection. Calls in progress, and later ones, fail with 57P01.
func (c *Client) Close() {
	c.end()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, p := range c.peers {
		p.expiry.Stop()
		p.idle = nil
	}
	for link := range c.conns {
		c.discard(link)
	}
}

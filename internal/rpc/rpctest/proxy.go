// Package rpctest injects faults into Thrift calls, for tests.
package rpctest

import (
	"encoding/binary"
	"io"
	"net"
	"sync"
	"testing"
)

// A Fault is what a Proxy does to one call.
type Fault int

// The faults.
const (
	Pass        Fault = iota
	DropRequest       // the connection breaks before the server has the call
	DropReply         // it breaks after the server has answered
	Repeat            // the server gets the call twice
)

// A Rule chooses the fault for a call, given its method and its whole frame. It delays
// the call by blocking, and runs concurrently for calls on different connections.
type Rule func(method string, frame []byte) Fault

// A Proxy forwards calls on loopback.
type Proxy struct {
	// Address is where to call.
	Address string

	target  string
	rule    Rule
	running sync.WaitGroup

	mu    sync.Mutex
	conns []net.Conn
}

// Listen returns a listener on a free port of loopback.
func Listen(t testing.TB) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	return listener
}

// NewProxy returns a proxy to target, which stops when the test ends.
func NewProxy(t testing.TB, target string, rule Rule) *Proxy {
	listener := Listen(t)
	p := &Proxy{Address: listener.Addr().String(), target: target, rule: rule}
	accepting := make(chan struct{})
	go func() {
		defer close(accepting)
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			p.mu.Lock()
			p.conns = append(p.conns, client)
			p.mu.Unlock()
			p.running.Go(func() { p.forward(client) })
		}
	}()
	t.Cleanup(func() {
		_ = listener.Close()
		<-accepting
		for _, client := range p.conns {
			_ = client.Close()
		}
		p.running.Wait()
	})
	return p
}

// Accepted returns the number of connections that were ever made to p.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.conns)
}

func (p *Proxy) forward(client net.Conn) {
	defer func() { _ = client.Close() }()
	server, err := net.Dial("tcp", p.target)
	if err != nil {
		return
	}
	defer func() { _ = server.Close() }()
	for {
		request := readFrame(client)
		if request == nil {
			return
		}
		const nameAt = 12 // after the frame's length, the version and the name's length
		fault := p.rule(string(request[nameAt:nameAt+binary.BigEndian.Uint32(request[nameAt-4:])]), request)
		if fault == DropRequest {
			return
		}
		reply := roundTrip(server, request)
		if fault == Repeat {
			reply = roundTrip(server, request)
		}
		if fault == DropReply || reply == nil {
			return
		}
		if _, err := client.Write(reply); err != nil {
			return
		}
	}
}

func roundTrip(server net.Conn, request []byte) []byte {
	if _, err := server.Write(request); err != nil {
		return nil
	}
	return readFrame(server)
}

// readFrame returns a frame with its length, or nil if the connection has ended.
func readFrame(conn net.Conn) []byte {
	frame := make([]byte, 4)
	if _, err := io.ReadFull(conn, frame); err != nil {
		return nil
	}
	frame = append(frame, make([]byte, binary.BigEndian.Uint32(frame))...)
	if _, err := io.ReadFull(conn, frame[4:]); err != nil {
		return nil
	}
	return frame
}

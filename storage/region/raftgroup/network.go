package raftgroup

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

// A connection opens with a greeting: "QRFT", a byte of version, the first 16 bytes of
// the SHA-256 of the cluster's id, and the ids of the node that is wanted and of the
// region, as big-endian 32-bit integers. One byte answers it, and then Raft speaks.
const (
	greetingMagic = "QRFT\x01"
	clusterBytes  = 16
	nodeOffset    = len(greetingMagic) + clusterBytes
	regionOffset  = nodeOffset + 4
	greetingBytes = regionOffset + 4

	greetingTimeout = 5 * time.Second
	acceptPause     = 50 * time.Millisecond
)

// The answers to a greeting.
const (
	welcome byte = iota
	wrongProtocol
	wrongCluster
	wrongNode
	noReplica
)

var refusals = map[byte]string{
	wrongProtocol: "it speaks another version of the protocol",
	wrongCluster:  "it belongs to another cluster",
	wrongNode:     "another node has its address",
	noReplica:     "it has no replica of the region",
}

// NetworkConfig sets up a Network.
type NetworkConfig struct {
	Node    cluster.NodeID
	Cluster string
	// ServerTLS and ClientTLS may be nil.
	ServerTLS, ClientTLS *tls.Config
	// Resolve returns the HOST:PORT of a node's listener, or "" if it is not known.
	Resolve func(cluster.NodeID) string
}

// A Network carries all the groups of one node over one listener.
type Network struct {
	config  NetworkConfig
	cluster [sha256.Size]byte
	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
	// listener is nil until Serve.
	listener net.Listener

	mu    sync.Mutex
	lanes map[plan.RegionID]*lane
}

// NewNetwork returns a network that can call other nodes. None can call it before Serve.
func NewNetwork(config NetworkConfig) *Network {
	n := &Network{config: config, cluster: sha256.Sum256([]byte(config.Cluster)), lanes: map[plan.RegionID]*lane{}}
	n.ctx, n.stop = context.WithCancel(context.Background())
	return n
}

// Serve takes over a listener, and starts to accept connections. Call it once, before Close.
func (n *Network) Serve(listener net.Listener) {
	n.listener = listener
	n.running.Go(n.accept)
}

// Close closes the listener. Close the groups first.
func (n *Network) Close() {
	n.stop()
	if n.listener != nil {
		_ = n.listener.Close() // closing twice is the only failure
	}
	n.running.Wait()
}

func (n *Network) accept() {
	for {
		conn, err := n.listener.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			return
		case err != nil:
			time.Sleep(acceptPause)
		default:
			n.running.Go(func() {
				if !n.admit(conn) {
					_ = conn.Close()
				}
			})
		}
	}
}

// admit reads a greeting, and reports whether a group took the connection.
func (n *Network) admit(socket net.Conn) bool {
	defer context.AfterFunc(n.ctx, func() { _ = socket.Close() })()
	conn := socket
	if n.config.ServerTLS != nil {
		conn = tls.Server(socket, n.config.ServerTLS)
	}
	var greeting [greetingBytes]byte
	if conn.SetDeadline(time.Now().Add(greetingTimeout)) != nil {
		return false
	}
	if _, err := io.ReadFull(conn, greeting[:]); err != nil {
		return false
	}
	l, answer := n.route(greeting)
	if _, err := conn.Write([]byte{answer}); err != nil || answer != welcome || conn.SetDeadline(time.Time{}) != nil {
		return false
	}
	select {
	case l.accepted <- l.own(conn, socket):
		return true
	case <-l.ctx.Done():
		return false
	}
}

func (n *Network) route(greeting [greetingBytes]byte) (*lane, byte) {
	region := plan.RegionID(binary.BigEndian.Uint32(greeting[regionOffset:]))
	n.mu.Lock()
	defer n.mu.Unlock()
	switch {
	case string(greeting[:len(greetingMagic)]) != greetingMagic:
		return nil, wrongProtocol
	case string(greeting[len(greetingMagic):nodeOffset]) != string(n.cluster[:clusterBytes]):
		return nil, wrongCluster
	case cluster.NodeID(binary.BigEndian.Uint32(greeting[nodeOffset:])) != n.config.Node:
		return nil, wrongNode
	case n.lanes[region] == nil:
		return nil, noReplica
	}
	return n.lanes[region], welcome
}

// A lane is one group's share of the network. It is a raft.StreamLayer, in which a node's
// address is its id.
type lane struct {
	network  *Network
	region   plan.RegionID
	accepted chan net.Conn
	ctx      context.Context
	stop     context.CancelFunc
}

func (n *Network) open(region plan.RegionID) *lane {
	l := &lane{network: n, region: region, accepted: make(chan net.Conn)}
	l.ctx, l.stop = context.WithCancel(n.ctx)
	n.mu.Lock()
	defer n.mu.Unlock()
	n.lanes[region] = l
	return l
}

func (l *lane) Accept() (net.Conn, error) {
	select {
	case conn := <-l.accepted:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// Close also closes the lane's connections, which Raft's transport would leave open.
func (l *lane) Close() error {
	l.stop()
	l.network.mu.Lock()
	defer l.network.mu.Unlock()
	if l.network.lanes[l.region] == l {
		delete(l.network.lanes, l.region)
	}
	return nil
}

func (l *lane) Addr() net.Addr { return nodeAddr(l.network.config.Node) }

func (l *lane) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	n, node := l.network, nodeOf(raft.ServerID(address))
	at := n.config.Resolve(node)
	if at == "" {
		return nil, fmt.Errorf("the address of node %d is not known", node)
	}
	ctx, cancel := context.WithTimeout(l.ctx, min(timeout, greetingTimeout))
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", at)
	if err != nil {
		return nil, err
	}
	conn := socket
	if n.config.ClientTLS != nil {
		conn = tls.Client(socket, withServerName(n.config.ClientTLS, at))
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	if err := l.greet(conn, node); !keep() || err != nil {
		_ = socket.Close()
		return nil, fmt.Errorf("node %d at %s: %w", node, at, errors.Join(err, ctx.Err()))
	}
	return l.own(conn, socket), nil
}

func withServerName(config *tls.Config, address string) *tls.Config {
	if host, _, err := net.SplitHostPort(address); err == nil && config.ServerName == "" {
		config = config.Clone()
		config.ServerName = host
	}
	return config
}

func (l *lane) greet(conn net.Conn, node cluster.NodeID) error {
	greeting := append([]byte(greetingMagic), l.network.cluster[:clusterBytes]...)
	greeting = binary.BigEndian.AppendUint32(greeting, uint32(node))
	greeting = binary.BigEndian.AppendUint32(greeting, uint32(l.region))
	if _, err := conn.Write(greeting); err != nil {
		return err
	}
	var answer [1]byte
	if _, err := io.ReadFull(conn, answer[:]); err != nil {
		return err
	}
	if answer[0] != welcome {
		return fmt.Errorf("refused with code %d: %s", answer[0], refusals[answer[0]])
	}
	return nil
}

// own ties a connection's life to the lane's. socket is conn, or what lies under its TLS.
func (l *lane) own(conn, socket net.Conn) net.Conn {
	return &laneConn{conn, context.AfterFunc(l.ctx, func() { _ = socket.Close() })}
}

type laneConn struct {
	net.Conn
	disown func() bool
}

func (c *laneConn) Close() error {
	c.disown()
	return c.Conn.Close()
}

type nodeAddr cluster.NodeID

func (nodeAddr) Network() string  { return "node" }
func (a nodeAddr) String() string { return strconv.Itoa(int(a)) }

func serverOf(node cluster.NodeID, suffrage raft.ServerSuffrage) raft.Server {
	name := nodeAddr(node).String()
	return raft.Server{Suffrage: suffrage, ID: raft.ServerID(name), Address: raft.ServerAddress(name)}
}

// nodeOf returns 0, which is no node's id, for "" or a name that is not a number.
func nodeOf(id raft.ServerID) cluster.NodeID {
	node, err := strconv.ParseInt(string(id), 10, 32)
	if err != nil {
		return 0
	}
	return cluster.NodeID(node)
}

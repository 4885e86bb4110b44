package region

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
	"github.com/querndb/quern/storage/container"
	"github.com/querndb/quern/storage/durable"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

const (
	theRegion plan.RegionID = 7
	theTable  plan.TableID  = 1
)

// A bench is some nodes, whose Raft runs over loopback, and a stand-in for their
// coordinator. The other calls between nodes are direct.
type bench struct {
	testing.TB
	dir       string
	embedded  bool
	configure func(*Config)

	mu      sync.Mutex
	hosts   map[cluster.NodeID]*Host
	nodes   map[cluster.NodeID]cluster.Node
	members []cluster.NodeID
	version int64
	// stalled nodes take in no containers.
	stalled map[cluster.NodeID]bool

	serial int
	commit plan.Commit
	// values are those of theTable that have been committed, in order.
	values []int64
}

func newBench(t testing.TB, configure func(*Config)) *bench {
	b := &bench{
		TB: t, dir: t.TempDir(), configure: configure,
		hosts: map[cluster.NodeID]*Host{}, nodes: map[cluster.NodeID]cluster.Node{}, stalled: map[cluster.NodeID]bool{},
	}
	t.Cleanup(func() {
		for id := range b.nodes {
			b.kill(id)
		}
	})
	return b
}

// embed returns a bench whose one node has theRegion, and no socket.
func embed(t testing.TB, configure func(*Config)) *bench {
	b := newBench(t, configure)
	b.embedded = true
	b.found(1)
	return b
}

// found starts nodes, and makes theRegion on them.
func (b *bench) found(ids ...cluster.NodeID) *bench {
	b.members = ids
	for _, id := range ids {
		b.start(id)
	}
	for _, id := range slices.Backward(ids) {
		must(b, b.host(id).CreateRegion(b.Context(), b.route()))
	}
	return b
}

func (b *bench) path(id cluster.NodeID, names ...string) string {
	return filepath.Join(b.dir, fmt.Sprint(id), filepath.Join(names...))
}

func (b *bench) start(id cluster.NodeID) *Host {
	b.Helper()
	h, err := b.open(id)
	must(b, err)
	return h
}

// open starts a node, on a new port each time.
func (b *bench) open(id cluster.NodeID) (h *Host, err error) {
	config := Config{Dir: b.path(id, "regions"), Disk: durable.OS{}, Node: id, Cluster: "test"}
	node := cluster.Node{ID: id}
	if !b.embedded {
		config.Listener, err = net.Listen("tcp", "127.0.0.1:0")
		must(b, err)
		node.DataNode, node.Container, node.Raft = fmt.Sprint(id), fmt.Sprint(id), config.Listener.Addr().String()
		config.Peers, config.Dial = copier{b, id}, func(address string) cluster.Regions { return caller{b: b, address: address} }
	}
	if b.configure != nil {
		b.configure(&config)
	}
	if config.Containers, err = container.Open(config.Disk, b.path(id, "containers")); err != nil {
		return nil, err
	}
	if h, err = Open(config); err != nil {
		return nil, err
	}
	b.mu.Lock()
	b.hosts[id], b.nodes[id] = h, node
	b.mu.Unlock()
	b.announce()
	return h, nil
}

func (b *bench) kill(id cluster.NodeID) {
	b.mu.Lock()
	h := b.hosts[id]
	delete(b.hosts, id)
	b.mu.Unlock()
	if h != nil {
		_ = h.Close() // its disk may have been cut off
	}
}

func (b *bench) host(id cluster.NodeID) *Host {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.hosts[id]
}

func (b *bench) live() (hosts []*Host) {
	for id := range cluster.NodeID(10) {
		if h := b.host(id); h != nil {
			hosts = append(hosts, h)
		}
	}
	return hosts
}

func (b *bench) route() cluster.Route {
	route := cluster.Route{Region: theRegion, Kind: cluster.DataRegion, Schema: "public"}
	for _, id := range b.members {
		node := b.nodes[id]
		node.ID = id
		route.Replicas = append(route.Replicas, node)
	}
	return route
}

func (b *bench) announce() {
	b.version++
	for _, h := range b.live() {
		must(b, h.SetRoutes(b.Context(), b.version, []cluster.Route{b.route()}))
	}
}

func (b *bench) reach(address string) (*Host, error) {
	id, _ := strconv.Atoi(address)
	if h := b.host(cluster.NodeID(id)); h != nil {
		return h, nil
	}
	return nil, sqlerr.New(sqlerr.ConnectionFailure, "node %s is down", address)
}

// A caller makes the calls that hosts make of each other.
type caller struct {
	cluster.Regions
	b       *bench
	address string
}

func (c caller) Stage(ctx context.Context, piece *cluster.Piece) error {
	h, err := c.b.reach(c.address)
	if err == nil {
		err = h.Stage(ctx, piece)
	}
	if err != nil {
		return sqlerr.New(sqlerr.CodeOf(err), "%v", err) // a cause does not cross the wire
	}
	return nil
}

func (c caller) Inspect(ctx context.Context) ([]cluster.ReplicaState, error) {
	h, err := c.b.reach(c.address)
	if err != nil {
		return nil, err
	}
	return h.Inspect(ctx)
}

// A copier is a node's container.Peers.
type copier struct {
	b  *bench
	id cluster.NodeID
}

func (c copier) Push(_ context.Context, address string, id int64) error {
	return c.b.copy(fmt.Sprint(c.id), address, id)
}

func (c copier) Pull(_ context.Context, address string, id int64) error {
	return c.b.copy(address, fmt.Sprint(c.id), id)
}

func (c copier) Repair(ctx context.Context, address string, id int64) error {
	return c.Pull(ctx, address, id)
}

func (b *bench) copy(from, to string, id int64) error {
	source, err := b.reach(from)
	if err != nil {
		return err
	}
	target, err := b.reach(to)
	if err != nil {
		return err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	switch {
	case b.stalled[target.config.Node]:
		return sqlerr.New(sqlerr.ConnectionFailure, "the copy has stalled")
	case !source.config.Containers.Has(id):
		return sqlerr.New(sqlerr.UndefinedFile, "no container %d", id)
	case target.config.Containers.Has(id):
		return nil
	}
	return writeContainer(target, id)
}

func (b *bench) stall(id cluster.NodeID, stalled bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.stalled[id] = stalled
}

// writeContainer writes bytes that nobody reads: a test's rows are in Segment.Summary.
func writeContainer(h *Host, id int64) error {
	w, err := h.config.Containers.CreateTable(id, theRegion)
	if err != nil {
		return err
	}
	_, err = io.WriteString(w, "a segment")
	return errors.Join(err, w.Close())
}

func (b *bench) eventually(what string, done func() bool) {
	b.Helper()
	for deadline := time.Now().Add(30 * time.Second); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			b.Fatalf("gave up waiting until %s", what)
		}
	}
}

// atLeader makes a call of each node until one takes it, and returns that node.
func (b *bench) atLeader(call func(*Host) error) (leader cluster.NodeID) {
	b.Helper()
	b.eventually("a leader takes the call", func() bool {
		for _, h := range b.live() {
			if err := call(h); !elsewhere(err) {
				must(b, err)
				leader = h.config.Node
				return true
			}
		}
		return false
	})
	return leader
}

func (b *bench) decide(v cluster.Verdicts) (leader cluster.NodeID) {
	b.Helper()
	v.Region = theRegion
	return b.atLeader(func(h *Host) error { return h.Decide(b.Context(), &v) })
}

// piece returns the only piece of a new statement, with one new row.
func (b *bench) piece() (*cluster.Piece, int64) {
	b.serial++
	return &cluster.Piece{Statement: statementID(b.serial), Region: theRegion, Table: theTable, Rows: rowsWith(int64(b.serial))}, int64(b.serial)
}

func (b *bench) segmentPiece(on *Host) (*cluster.Piece, int64) {
	piece, value := b.piece()
	piece.Rows, piece.Segment = nil, &cluster.Segment{Container: on.config.Containers.NewTableID(), Block: container.TableBlock, Rows: 1, Bytes: 9, Summary: pack(value)}
	must(b, writeContainer(on, piece.Segment.Container))
	return piece, value
}

func (b *bench) verdict(statement plan.StatementID, cleared ...plan.TableID) cluster.Verdicts {
	b.commit++
	return cluster.Verdicts{Region: theRegion, Commits: []cluster.Verdict{{Commit: b.commit, Statement: statement, Cleared: cleared}}}
}

// insert commits a row through a node, and returns the leader.
func (b *bench) insert(via cluster.NodeID) cluster.NodeID {
	b.Helper()
	piece, value := b.piece()
	return b.write(via, piece, value)
}

// load commits a segment through a node, and returns its container.
func (b *bench) load(via cluster.NodeID) int64 {
	b.Helper()
	piece, value := b.segmentPiece(b.host(via))
	b.write(via, piece, value)
	return piece.Segment.Container
}

func (b *bench) write(via cluster.NodeID, piece *cluster.Piece, value int64) cluster.NodeID {
	b.Helper()
	must(b, b.host(via).Submit(b.Context(), piece))
	b.values = append(b.values, value)
	return b.decide(b.verdict(piece.Statement))
}

func (b *bench) view(id cluster.NodeID) (*View, error) {
	for {
		view, err := b.host(id).Read(&plan.Native{ID: theTable, At: b.commit}, plan.Split{Region: theRegion, Await: b.commit})
		blocked, ok := errors.AsType[*wait.Blocked](err)
		if !ok {
			return view, err
		}
		<-blocked.Ready()
	}
}

// verify waits until nodes serve, and checks that they have every committed row.
func (b *bench) verify(ids ...cluster.NodeID) {
	b.Helper()
	for _, id := range ids {
		b.eventually(fmt.Sprintf("node %d serves", id), func() bool {
			view, err := b.view(id)
			if sqlerr.CodeOf(err) == sqlerr.ConnectionFailure {
				return false
			}
			must(b, err)
			defer view.Release()
			if got := valuesOf(rowsIn(view)); !slices.Equal(got, b.values) {
				b.Fatalf("node %d has %v, and should have %v", id, got, b.values)
			}
			return true
		})
	}
}

func (b *bench) state(id cluster.NodeID) cluster.ReplicaState {
	b.Helper()
	states, err := b.host(id).Inspect(b.Context())
	if must(b, err); len(states) != 1 {
		b.Fatalf("node %d has %d replicas", id, len(states))
	}
	return states[0]
}

func (b *bench) has(node cluster.NodeID, id int64) bool {
	return b.host(node).config.Containers.Has(id)
}

func wantCode(t testing.TB, err error, code sqlerr.Code) {
	t.Helper()
	if sqlerr.CodeOf(err) != code {
		t.Fatalf("got %v (%s), and want SQLSTATE %s", err, sqlerr.CodeOf(err), code)
	}
}

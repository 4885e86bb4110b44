package regions_test

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/coordinator/regions"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/datanode"
	"github.com/querndb/quern/worker/holder"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A pool is a manager, and real workers on loopback whose registrations the test plays.
type pool struct {
	*regions.Manager
	t       *testing.T
	config  regions.Config
	dataDir string
	client  *remote.Holders
	nodes   []*node
	commits map[plan.RegionID]plan.Commit

	// wrap, if set, changes how the manager sees the workers that join from then on.
	wrap func(cluster.Holder) cluster.Holder

	stored  atomic.Pointer[[]byte]
	dropped sync.Map // of schemas
	// rule, if set, comes before each of the manager's steps, and may fail it.
	rule atomic.Pointer[func(ctx context.Context, step string) error]
}

type node struct {
	cluster.Registration
	worker *worker.Worker
	joined *regions.Worker // nil once it is stopped
	stop   func()
}

func (n *node) id() cluster.NodeID {
	_, id := n.worker.Directory().Identity()
	return id
}

func newPool(t *testing.T, workers int, replaceAfter time.Duration) *pool {
	t.Parallel()
	p := &pool{t: t, dataDir: t.TempDir(), client: remote.NewHolders(nil), commits: map[plan.RegionID]plan.Commit{}}
	p.stored.Store(new([]byte))
	p.config = regions.Config{
		Store: p, ReplaceAfter: replaceAfter, Patience: rpctest.Deadline, CallTimeout: 2 * time.Second, Log: slog.Default(),
		Needed: func(schema string, _ []plan.RegionID) bool {
			_, dropped := p.dropped.Load(schema)
			return !dropped
		},
	}
	p.Manager = must(regions.New(p.config))
	t.Cleanup(func() {
		p.Close()
		for _, n := range p.nodes {
			n.stop()
		}
		p.client.Close()
	})
	for range workers {
		p.start()
	}
	return p
}

func (p *pool) Load() ([]byte, error) { return *p.stored.Load(), nil }

func (p *pool) Save(layout []byte, _ []plan.RegionID) error {
	if err := p.before(context.Background(), "Save"); err != nil {
		return err
	}
	p.stored.Store(&layout)
	return nil
}

func (p *pool) before(ctx context.Context, step string) error {
	if rule := p.rule.Load(); rule != nil {
		return (*rule)(ctx, step)
	}
	return nil
}

// start runs a worker on new ports, in the first free node directory.
func (p *pool) start() *node { return p.startIn(p.dataDir) }

func (p *pool) startIn(dataDir string) *node {
	w := must(worker.New(worker.Config{Threads: 1, Memory: 64 << 20, Node: holder.Config{DataDir: dataDir}}))
	must(w.Directory().Claim())
	config := datanode.Config{DataNode: rpctest.Listen(p.t), Exchange: rpctest.Listen(p.t), Raft: rpctest.Listen(p.t), Container: rpctest.Listen(p.t)}
	n := &node{worker: w, Registration: cluster.Registration{
		Incarnation: must(w.Heartbeat(p.t.Context())).Incarnation, Mode: cluster.ModeRunning, DataNode: config.DataNode.Addr().String(),
		Exchange: config.Exchange.Addr().String(), Raft: config.Raft.Addr().String(), Container: config.Container.Addr().String(),
	}}
	ctx, cancel := context.WithCancel(context.Background())
	var serving sync.WaitGroup
	serving.Go(func() {
		if err := datanode.Serve(ctx, w, config); err != nil {
			p.t.Error(err)
		}
	})
	n.stop = func() { cancel(); serving.Wait() }
	p.nodes = append(p.nodes, n)
	p.join(n)
	return n
}

func (p *pool) join(n *node) {
	n.Routes = n.worker.Directory().RoutesVersion()
	var seen cluster.Holder = ruled{p.client.At(n.DataNode), p}
	if p.wrap != nil {
		seen = p.wrap(seen)
	}
	n.joined = p.Join(seen, n.Registration)
}

func (p *pool) kill(n *node) {
	n.stop()
	p.Lose(n.joined)
	n.joined = nil
}

// restart replaces the manager with one that has only what was stored.
func (p *pool) restart() {
	p.Close()
	p.Manager = must(regions.New(p.config))
	for _, n := range p.nodes {
		if n.joined != nil {
			p.join(n)
		}
	}
}

func (p *pool) node(id cluster.NodeID) *node {
	return p.nodes[slices.IndexFunc(p.nodes, func(n *node) bool { return n.joined != nil && n.id() == id })]
}

const table plan.TableID = 1

// write commits one row, and a segment of one more.
func (p *pool) write(region plan.RegionID) {
	p.t.Helper()
	ctx := p.t.Context()
	p.commits[region]++
	statement := plan.StatementID(fmt.Sprintf("%08d", p.commits[region]))
	at := p.node(must(p.Replicas(ctx, region))[0].ID).worker.Directory().Running()
	id := at.Containers.NewTableID()
	file := must(at.Containers.CreateTable(id, region))
	must(file.Write([]byte("rows")))
	for _, err := range []error{
		file.Close(),
		at.Submit(ctx, &cluster.Piece{Statement: statement, ID: 1, Region: region, Table: table, Segment: &cluster.Segment{Container: id, Block: 1, Rows: 1, Bytes: 4}}),
		at.Submit(ctx, &cluster.Piece{Statement: statement, ID: 2, Region: region, Table: table, Rows: &cluster.Rows{Count: 1, Data: []byte{1}}}),
		p.AtLeader(ctx, region, func(leader cluster.Regions) error {
			return leader.Decide(ctx, &cluster.Verdicts{Region: region, Commits: []cluster.Verdict{{Commit: p.commits[region], Statement: statement}}})
		}),
	} {
		if err != nil {
			p.t.Fatal(err)
		}
	}
}

// awaitWhole waits until every replica that would be asked to serve has every row.
func (p *pool) awaitWhole(region plan.RegionID) {
	p.t.Helper()
	for _, replica := range must(p.Replicas(p.t.Context(), region)) {
		store := p.node(replica.ID).worker.Directory().Running().Containers
		rpctest.Eventually(p.t, fmt.Sprintf("node %d has every row", replica.ID), func() bool {
			tables, _ := p.client.At(replica.DataNode).Survey(p.t.Context(), region, table)
			want := int(p.commits[region])
			return len(tables) == 1 && tables[0].MemoryRows == int64(want) && len(tables[0].Segments) == want &&
				!slices.ContainsFunc(tables[0].Segments, func(s cluster.SegmentState) bool { return !store.Healthy(s.Container) })
		})
	}
}

// members spells a region as "1 2 3", with the role of a member that has not settled.
func (p *pool) members(region plan.RegionID) string {
	var parts []string
	for _, r := range p.Describe(p.t.Context()) {
		if r.Region == region && (r.Role == "leader" || r.Role == "follower") {
			parts = append(parts, fmt.Sprint(r.Node.ID))
		} else if r.Region == region {
			parts = append(parts, fmt.Sprint(r.Node.ID, ":", r.Role))
		}
	}
	return strings.Join(parts, " ")
}

func (p *pool) awaitMembers(region plan.RegionID, ids ...cluster.NodeID) {
	p.t.Helper()
	slices.Sort(ids)
	want := strings.Trim(fmt.Sprint(ids), "[]")
	p.eventually(fmt.Sprintf("region %d is on %s", region, want), func() bool { return p.members(region) == want })
}

func (p *pool) eventually(what string, holds func() bool) {
	p.t.Helper()
	for deadline := time.Now().Add(rpctest.Deadline); !holds(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("gave up waiting until %s: %+v", what, p.Describe(p.t.Context()))
		}
		p.Review()
	}
}

func (n *node) holds() (ids []plan.RegionID) {
	for _, state := range must(n.worker.Holder().Inspect(context.Background())) {
		ids = append(ids, state.Region)
	}
	return ids
}

// ruled is a holder whose changes follow the pool's rule.
type ruled struct {
	cluster.Holder
	pool *pool
}

func (r ruled) try(ctx context.Context, step string, do func() error) error {
	if err := r.pool.before(ctx, step); err != nil {
		return err
	}
	return do()
}

func (r ruled) CreateRegion(ctx context.Context, route cluster.Route) error {
	return r.try(ctx, "CreateRegion", func() error { return r.Holder.CreateRegion(ctx, route) })
}

func (r ruled) CreatePeer(ctx context.Context, route cluster.Route) error {
	return r.try(ctx, "CreatePeer", func() error { return r.Holder.CreatePeer(ctx, route) })
}

func (r ruled) AddPeer(ctx context.Context, region plan.RegionID, node cluster.Node) error {
	return r.try(ctx, "AddPeer", func() error { return r.Holder.AddPeer(ctx, region, node) })
}

func (r ruled) MoveLead(ctx context.Context, region plan.RegionID, to cluster.Node) error {
	return r.try(ctx, "MoveLead", func() error { return r.Holder.MoveLead(ctx, region, to) })
}

func (r ruled) RemovePeer(ctx context.Context, region plan.RegionID, node cluster.NodeID) error {
	return r.try(ctx, "RemovePeer", func() error { return r.Holder.RemovePeer(ctx, region, node) })
}

func (r ruled) DeleteRegion(ctx context.Context, region plan.RegionID) error {
	return r.try(ctx, "DeleteRegion", func() error { return r.Holder.DeleteRegion(ctx, region) })
}

package exchange

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
)

// A mesh is one edge whose instances are dealt out over some nodes.
type mesh struct {
	nodes              []*node
	senders, receivers []*cluster.Instance
}

func newMesh(nodes []*node, routing plan.Routing, blockBytes, senders, receivers int) mesh {
	addresses := func(n int) (list []string) {
		for i := range n {
			list = append(list, nodes[i%len(nodes)].address)
		}
		return list
	}
	m := mesh{nodes: nodes}
	m.senders, m.receivers = layEdge(routing, rowTypes, blockBytes, addresses(senders), addresses(receivers))
	return m
}

func (m mesh) sender(t testing.TB, i int) end { return m.nodes[i%len(m.nodes)].start(t, m.senders[i]) }

func (m mesh) receiver(t testing.TB, i int) end {
	return m.nodes[i%len(m.nodes)].start(t, m.receivers[i])
}

// run starts every instance at once, and returns what each receiver got.
func (m mesh) run(t *testing.T, rowsEach int64) [][]int64 {
	var all sync.WaitGroup
	got := make([][]int64, len(m.receivers))
	for i := range m.senders {
		all.Go(func() { must(t, m.sender(t, i).produce(int64(i)*rowsEach, int64(i+1)*rowsEach)) })
	}
	for i := range m.receivers {
		all.Go(func() {
			var err error
			got[i], err = m.receiver(t, i).consume()
			must(t, err)
		})
	}
	all.Wait()
	return got
}

func newNodes(t *testing.T, n int, limit int64, rule rpctest.Rule) (nodes []*node) {
	for range n {
		nodes = append(nodes, newNode(t, limit, rule))
	}
	return nodes
}

func TestEveryRouting(t *testing.T) {
	nodes := newNodes(t, 2, 0, nil)
	for _, size := range []struct{ rows, blockBytes int }{{0, 0}, {5, 0}, {20, 1}, {5000, 4 << 10}, {20000, 0}} {
		for _, routing := range []plan.Routing{plan.Gather, plan.Broadcast, plan.Shuffle, plan.RoundRobin} {
			receivers := 4
			if routing == plan.Gather {
				receivers = 1
			}
			got := newMesh(nodes, routing, size.blockBytes, 3, receivers).run(t, int64(size.rows))
			for i, rows := range got {
				if routing == plan.Broadcast {
					checkOnce(t, 3*size.rows, rows)
				}
				if routing == plan.Shuffle && len(rows) > 0 {
					last := numbered(rows[len(rows)-1], rows[len(rows)-1]+1)
					if want := Partition(new(Hasher).Hash(last.Columns[:1], 1)[0], receivers); want != i {
						t.Errorf("a row of partition %d went to receiver %d", want, i)
					}
				}
			}
			if routing != plan.Broadcast {
				checkOnce(t, 3*size.rows, got...)
			}
		}
	}
}

func TestManyDriversAtEachEnd(t *testing.T) {
	const drivers, rows = 4, 5000
	m := newMesh(newNodes(t, 2, 0, nil), plan.Gather, 8<<10, 2, 1)
	var all sync.WaitGroup
	for i := range int64(2) {
		all.Go(func() {
			var writers sync.WaitGroup
			sender := m.sender(t, int(i))
			for d := range int64(drivers) {
				writers.Go(func() { must(t, sender.write((i*drivers+d)*rows, (i*drivers+d+1)*rows)) })
			}
			writers.Wait()
			must(t, sender.Drain(sender.ctx))
		})
	}
	receiver, got := m.receiver(t, 0), make([][]int64, drivers)
	for d := range got {
		all.Go(func() { got[d], _ = receiver.read(cluster.AnySender) })
	}
	all.Wait()
	checkOnce(t, 2*drivers*rows, got...)
}

func TestLostAndRepeatedCalls(t *testing.T) {
	var faulted sync.Map // no call fails twice, so three attempts are enough
	var faults atomic.Int32
	nodes := newNodes(t, 3, 0, func(method string, frame []byte) rpctest.Fault {
		if _, again := faulted.LoadOrStore(string(frame), true); again {
			return rpctest.Pass
		}
		faults.Add(1)
		return rpctest.Fault(crc32.ChecksumIEEE(frame) % 4)
	})
	for _, rows := range []int{0, 10, 6000} {
		checkOnce(t, 3*rows, newMesh(nodes, plan.Shuffle, 4<<10, 3, 3).run(t, int64(rows))...)
	}
	if faults.Load() == 0 {
		t.Error("no call met a fault")
	}
}

func TestAPausedConsumerBoundsMemory(t *testing.T) {
	const limit, rows = 2 << 20, 100_000 // the rows take several times the limit
	m := newMesh(newNodes(t, 4, limit, nil), plan.Shuffle, 0, 2, 4)
	var all sync.WaitGroup
	senders := []end{m.sender(t, 0), m.sender(t, 1)}
	for i, sender := range senders {
		all.Go(func() { must(t, sender.produce(int64(i)*rows, int64(i+1)*rows)) })
	}
	got, resume := make([][]int64, 4), make(chan struct{})
	for i := range got {
		receiver := m.receiver(t, i)
		all.Go(func() {
			if i == 1 { // fed by one local and one remote channel
				<-resume
			}
			got[i], _ = receiver.consume()
		})
	}
	for range 20 { // time for any leak of credit to show
		rpctest.Eventually(t, "the senders are parked", func() bool { return senders[0].stalled() && senders[1].stalled() })
		time.Sleep(5 * time.Millisecond)
	}
	if sent := senders[0].Outlet(edge).BytesSent(); sent > limit {
		t.Errorf("%d bytes were sent during the pause", sent)
	}
	close(resume)
	all.Wait()
	checkOnce(t, 2*rows, got...)
	for i, n := range m.nodes {
		if peak := n.memory.Peak(); peak == 0 || peak > limit/2 {
			t.Errorf("node %d held %d bytes", i, peak)
		}
	}
}

// A merge reads one sender while the others have filled all the memory there is.
func TestAMergeAlwaysHasCredit(t *testing.T) {
	const senders, rows = 4, 10_000
	m := newMesh(newNodes(t, 2, 32<<10, nil), plan.Gather, 0, senders, 1)
	var all sync.WaitGroup
	receiver := m.receiver(t, 0)
	for i := range int64(senders) {
		sender := m.sender(t, int(i))
		all.Go(func() { must(t, sender.produce(i*rows, (i+1)*rows)) })
		rpctest.Eventually(t, "the sender is parked", sender.stalled)
	}
	for i := senders - 1; i >= 0; i-- {
		got, err := receiver.read(i)
		if err != nil || len(got) != rows || got[0] != int64(i*rows) || !slices.IsSorted(got) {
			t.Errorf("sender %d: %d rows, or out of order: %v", i, len(got), err)
		}
	}
	all.Wait()
}

func TestOutputForFinishedReadersIsDropped(t *testing.T) {
	const rows = 50_000
	m := newMesh(newNodes(t, 2, 0, nil), plan.Shuffle, 4<<10, 2, 16)
	for i := 1; i < 16; i++ {
		m.receiver(t, i).Close(nil)
	}
	var all sync.WaitGroup
	for i := range int64(2) {
		all.Go(func() { must(t, m.sender(t, int(i)).produce(i*rows, (i+1)*rows)) })
	}
	got, err := m.receiver(t, 0).consume()
	all.Wait()
	want, everything := 0, numbered(0, 2*rows)
	for _, hash := range new(Hasher).Hash(everything.Columns[:1], everything.Rows) {
		if Partition(hash, 16) == 0 {
			want++
		}
	}
	if err != nil || len(got) != want {
		t.Errorf("got %d rows, want %d: %v", len(got), want, err)
	}
}

func TestConnectionsAreBounded(t *testing.T) {
	nodes := newNodes(t, 2, 0, nil)
	for range 3 {
		checkOnce(t, 2*3000, newMesh(nodes, plan.Shuffle, 256, 2, 256).run(t, 3000)...)
		if n := nodes[0].Connections(); n > 4*rpc.MaxConnections {
			t.Errorf("%d connections to one peer", n)
		}
	}
}

func TestAStalledStreamHoldsUpNoOther(t *testing.T) {
	var victim atomic.Pointer[[]byte]
	stalled, resume := make(chan struct{}, 1), make(chan struct{})
	nodes := newNodes(t, 2, 0, func(method string, frame []byte) rpctest.Fault {
		if method == methodFetch && bytes.Contains(frame, *victim.Load()) {
			select {
			case stalled <- struct{}{}:
			default:
			}
			<-resume
		}
		return rpctest.Pass
	})
	slow := newMesh(nodes, plan.Gather, 4<<10, 2, 1)
	victim.Store(new([]byte(slow.senders[0].ID.Query + "\x08")))
	done := make(chan [][]int64)
	go func() { done <- slow.run(t, 3000) }()
	<-stalled
	checkOnce(t, 2*3000, newMesh(nodes, plan.Shuffle, 4<<10, 2, 8).run(t, 3000)...)
	close(resume)
	checkOnce(t, 2*3000, <-done...)
}

func TestALimitEndsEverySender(t *testing.T) {
	m := newMesh(newNodes(t, 2, 0, nil), plan.Gather, 0, 4, 1)
	var all sync.WaitGroup
	for i := range 3 {
		all.Go(func() { must(t, m.sender(t, i).produce(0, 1<<60)) })
	}
	receiver := m.receiver(t, 0)
	if more, err := receiver.next(receiver.Inlet(edge).NewReader(1), new([]int64)); !more {
		t.Error(err)
	}
	receiver.Inlet(edge).Close()
	all.Wait()
	late := m.sender(t, 3)
	if <-late.ctx.Done(); !errors.Is(context.Cause(late.ctx), ErrAbandoned) {
		t.Errorf("a late sender got %v", context.Cause(late.ctx))
	}
}

func TestCloseAndCancelAtAnyPoint(t *testing.T) {
	nodes := newNodes(t, 2, 0, nil)
	for round := range 150 {
		r := rand.New(rand.NewPCG(uint64(round), 0))
		m := newMesh(nodes, plan.Shuffle, 2<<10, 2, 2)
		ends := []end{m.sender(t, 0), m.sender(t, 1), m.receiver(t, 0), m.receiver(t, 1)}
		var all sync.WaitGroup
		for _, e := range ends[:2] {
			all.Go(func() { _ = e.produce(0, 600) })
		}
		for _, e := range ends[2:] {
			batches := r.IntN(12)
			all.Go(func() {
				reader := e.Inlet(edge).NewReader(cluster.AnySender)
				for range batches {
					// A sender that is cancelled first is, to its receiver, lost.
					_, err := e.next(reader, new([]int64))
					if err != nil && (round%2 != 0 || sqlerr.CodeOf(err) != sqlerr.QueryCanceled && !cluster.IsLoss(err)) {
						t.Errorf("round %d: %v", round, err)
					}
				}
				e.Inlet(edge).Close()
			})
		}
		if round%2 == 0 {
			time.Sleep(time.Duration(r.IntN(300)) * time.Microsecond)
			for _, i := range r.Perm(len(ends)) {
				ends[i].Close(context.Canceled)
			}
		}
		all.Wait()
		for _, e := range ends {
			if errors.Is(e.ctx.Err(), context.DeadlineExceeded) {
				t.Fatalf("round %d hung", round)
			}
		}
	}
}

func TestALostPeerFailsTheInstance(t *testing.T) {
	for _, lost := range []string{methodAnnounce, methodFetch, methodAcknowledge} {
		m := newMesh(newNodes(t, 2, 0, func(method string, _ []byte) rpctest.Fault {
			if method == lost {
				return rpctest.DropRequest
			}
			return rpctest.Pass
		}), plan.Gather, 4<<10, 2, 1)
		sender, receiver := m.sender(t, 1), m.receiver(t, 0)
		errs := make(chan error, 2)
		go func() { errs <- sender.produce(0, 1<<60) }()
		go func() { _, err := receiver.read(1); errs <- err }()
		if err := <-errs; sqlerr.CodeOf(err) != sqlerr.ConnectionFailure {
			t.Errorf("losing %s gave %v", lost, err)
		}
		sender.Close(context.Canceled)
		receiver.Close(context.Canceled)
		if <-errs == nil {
			t.Errorf("losing %s let the other end finish", lost)
		}
	}
}

func TestAFetchFromAFailedSenderGivesItsError(t *testing.T) {
	m := newMesh(newNodes(t, 2, 0, nil), plan.Gather, 4<<10, 2, 1)
	for i := range 2 { // local, then remote
		sender := m.sender(t, i)
		must(t, sender.write(0, 2000))
		if i == 1 {
			rpctest.Eventually(t, "the blocks are announced", func() bool {
				sender.mu.Lock()
				defer sender.mu.Unlock()
				return !sender.channels[0].announcing
			})
		}
		sender.Close(sqlerr.New(sqlerr.DivisionByZero, "division by zero").At(7))
	}
	_, err := m.receiver(t, 0).consume()
	if e := sqlerr.From(fmt.Errorf("%w", err)); e.Code != sqlerr.DivisionByZero || e.Position != 7 {
		t.Errorf("got %v", err)
	}
}

// Otherwise the cancel of one attempt would pass for a reason not to make the next.
func TestAFetchFromACancelledSenderIsALoss(t *testing.T) {
	m := newMesh(newNodes(t, 1, 0, nil), plan.Gather, 4<<10, 1, 1)
	sender := m.sender(t, 0)
	must(t, sender.write(0, 2000))
	sender.Close(context.Canceled)
	if _, err := m.receiver(t, 0).consume(); !cluster.IsLoss(err) {
		t.Errorf("got %v", err)
	}
}

func TestEarlyAndLateEventsAreForgotten(t *testing.T) {
	now := time.Now()
	n := &node{Manager: New(Config{Now: func() time.Time { return now }})}
	defer n.Close()
	m := newMesh([]*node{n}, plan.Gather, 0, 1, 1)
	sender := m.sender(t, 0)
	must(t, sender.write(0, 10))
	sender.Close(context.Canceled)
	if now = now.Add(cluster.Retention); n.Sweep() != 1 || n.earlyBytes != 0 {
		t.Errorf("%d entries and %d bytes are left", n.Sweep(), n.earlyBytes)
	}
	if _, err := n.Open(m.receivers[0], nil, func(error) {}); !cluster.IsLoss(err) {
		t.Errorf("a receiver whose events were dropped started: %v", err)
	}
	if now = now.Add(cluster.Retention); n.Sweep() != 0 {
		t.Errorf("%d entries are left", n.Sweep())
	}
}

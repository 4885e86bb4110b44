package region

import (
	"context"
	"errors"
	"maps"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/storage/region/raftgroup"
)

// A replica is a Raft group, its state machine, and the goroutines that look after them.
type replica struct {
	*raftgroup.Group
	host *Host
	// One of data and schema is set.
	data   *dataMachine
	schema *schemaMachine
	// missed is set when a container may be lacking that the log named long ago.
	missed atomic.Bool

	ctx     context.Context
	stop    context.CancelFunc
	running sync.WaitGroup
}

func (h *Host) openReplica(region plan.RegionID) (*replica, error) {
	r := &replica{host: h}
	var err error
	r.Group, err = raftgroup.Open(h.folder, h.network, region, func(id raftgroup.Identity) raftgroup.Machine {
		if id.Kind == cluster.SchemaRegion {
			r.schema = new(schemaMachine)
			return r.schema
		}
		r.data = newDataMachine(h.pins, &h.decided)
		return r.data
	})
	if err != nil {
		return nil, err
	}
	r.ctx, r.stop = context.WithCancel(h.ctx)
	h.mu.Lock()
	h.replicas[region] = r
	h.mu.Unlock()
	r.running.Go(r.promoteLearners)
	if r.data != nil {
		r.running.Go(r.promptLeader)
	}
	if r.data != nil && h.config.Containers != nil {
		r.running.Go(r.keepContainers)
	}
	return r, nil
}

func (r *replica) close() error {
	r.stop()
	err := r.Close()
	r.running.Wait()
	if r.data != nil {
		r.doomFreed()
		r.data.endVigils(math.MaxInt64)
	}
	return err
}

func (r *replica) propose(ctx context.Context, command proto.Message) error {
	encoded, err := proto.Marshal(command)
	if err != nil {
		return sqlerr.New(sqlerr.ProtocolViolation, "a command to region %d cannot be encoded: %v", r.Region, err)
	}
	if len(encoded) > codec.MaxRegionBytes {
		return sqlerr.New(sqlerr.ProgramLimitExceeded, "a command to region %d takes %d bytes, and the limit is %d", r.Region, len(encoded), codec.MaxRegionBytes)
	}
	return r.Propose(ctx, encoded)
}

// Read returns the runs of a split, or a *wait.Blocked until the replica has applied
// split.Await. It never blocks. It fails with 08006 if another replica might do better.
func (h *Host) Read(native *plan.Native, split plan.Split) (*View, error) {
	if native.At < 0 || native.Only != nil && (native.Changes || native.Only.Region != split.Region) {
		return nil, sqlerr.New(sqlerr.ProtocolViolation, "a read of table %d has no commit, or parts that do not suit it", native.ID)
	}
	r, err := h.serving(split.Region, cluster.DataRegion)
	if err != nil {
		return nil, err
	}
	if err := r.data.await(split.Await, h.config.Patience); errors.Is(err, errBehind) {
		return nil, sqlerr.New(sqlerr.ConnectionFailure, "node %d has waited %v for commit %d of region %d, and has %d", h.config.Node, h.config.Patience, split.Await, r.Region, r.data.applied())
	} else if err != nil {
		return nil, err
	}
	view, err := r.data.read(native)
	if err != nil {
		return nil, err
	}
	if err := r.checkContainers(view); err != nil {
		view.Release()
		return nil, err
	}
	return view, nil
}

// checkContainers sends a read elsewhere if a container is not whole here. With nowhere
// to go, it may try a damaged one: the scan verifies the parts that it reads.
func (r *replica) checkContainers(view *View) error {
	store := r.host.config.Containers
	for i := range view.Runs {
		segment := view.Runs[i].Segment
		if segment == nil || store != nil && store.Healthy(segment.Container) {
			continue
		}
		code := sqlerr.ConnectionFailure
		if r.Alone() {
			if store != nil && store.Has(segment.Container) {
				continue
			}
			code = sqlerr.DataCorrupted
		}
		r.recheck()
		return sqlerr.New(code, "container %d of region %d is missing or damaged on node %d", segment.Container, r.Region, r.host.config.Node)
	}
	return nil
}

// Survey implements cluster.Regions. Given no tables, it leaves out those with no runs.
func (h *Host) Survey(_ context.Context, region plan.RegionID, tables ...plan.TableID) ([]cluster.TableState, error) {
	r, err := h.serving(region, cluster.DataRegion)
	if err != nil {
		return nil, err
	}
	return r.data.survey(tables), nil
}

// Inspect implements cluster.Regions. The Kind of a Broken replica may be 0.
func (h *Host) Inspect(context.Context) ([]cluster.ReplicaState, error) {
	if h.ctx.Err() != nil {
		return nil, errClosed
	}
	h.mu.RLock()
	replicas, broken := slices.Collect(maps.Values(h.replicas)), maps.Clone(h.broken)
	h.mu.RUnlock()
	var states []cluster.ReplicaState
	for _, r := range replicas {
		states = append(states, r.inspect())
	}
	for region, damage := range broken {
		states = append(states, cluster.ReplicaState{Region: region, Problem: damage.Error(), Broken: true})
	}
	slices.SortFunc(states, func(a, b cluster.ReplicaState) int { return int(a.Region - b.Region) })
	return states, nil
}

func (r *replica) inspect() cluster.ReplicaState {
	// The index is read first, so that the rest accounts for all up to it.
	state := cluster.ReplicaState{Region: r.Region, Kind: r.Kind, LogIndex: r.Applied(), Leader: r.Leader(), DiskBytes: r.Bytes()}
	if state.Voters, state.Learners = r.Members(); r.Joining() {
		state.LogIndex = 0 // so that it is not promoted while it would not vote
	}
	if err := r.Err(); err != nil {
		state.Problem, state.Broken = err.Error(), true
	} else if err := r.host.folder.Problem(); err != nil {
		state.Problem = err.Error()
	}
	if r.schema != nil {
		state.Applied = r.schema.applied()
		return state
	}
	used := r.data.usage()
	state.Applied, state.MemoryBytes = r.data.applied(), used.rows+used.deletions
	state.DiskBytes += used.segments
	if state.Missing = len(r.missing(r.data.containers())); state.Missing > 0 {
		r.recheck()
	}
	return state
}

// A bell wakes one goroutine. Rings that it has not yet heard count as one.
type bell chan struct{}

func newBell() bell { return make(bell, 1) }

func (b bell) ring() {
	select {
	case b <- struct{}{}:
	default:
	}
}

package region

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

// errBehind ends a read that has waited too long for its commit.
var errBehind = errors.New("the replica is behind")

// A dataMachine is the state machine of a data region: a dataState behind a lock.
type dataMachine struct {
	pins *pins
	// decided is notified when commits are applied or memory is freed.
	decided *wait.Signal
	// moved is rung when containers come or go.
	moved bell
	// wanted is rung when a read is the first to wait for a commit.
	wanted bell

	mu    sync.RWMutex
	state *dataState

	waitMu sync.Mutex
	// awaited has an entry for each commit that a read is waiting for.
	awaited map[plan.Commit]*vigil
}

// A vigil is the wait of some reads for one commit.
type vigil struct {
	over  wait.Signal
	timer *time.Timer
	// expired is when patience ran out, or zero.
	expired time.Time
}

// vigilMemory is how long an expired vigil fails reads at once. That gives those it woke
// time to look again.
const vigilMemory = 2 * time.Second

func newDataMachine(pins *pins, decided *wait.Signal) *dataMachine {
	return &dataMachine{pins: pins, decided: decided, moved: newBell(), wanted: newBell(), state: newDataState(), awaited: map[plan.Commit]*vigil{}}
}

func stageCommand(piece *cluster.Piece) *pb.DataCommand {
	return &pb.DataCommand{Version: codec.RegionVersion, Command: &pb.DataCommand_Piece{Piece: codec.EncodePiece(piece)}}
}

func decideCommand(verdicts *cluster.Verdicts) *pb.DataCommand {
	return &pb.DataCommand{Version: codec.RegionVersion, Command: &pb.DataCommand_Verdicts{Verdicts: codec.EncodeVerdicts(verdicts)}}
}

// Apply implements raftgroup.Machine.
func (m *dataMachine) Apply(command []byte) (refusal, unreadable error) {
	var c pb.DataCommand
	if err := proto.Unmarshal(command, &c); err != nil {
		return nil, err
	}
	if err := codec.CheckRegionVersion(c.Version); err != nil {
		return nil, err
	}
	if c.GetPiece() != nil {
		piece, err := codec.DecodePiece(c.GetPiece())
		if err != nil {
			return nil, err
		}
		m.edit(func() { refusal = m.state.stage(piece) })
		return refusal, nil
	}
	verdicts, err := codec.DecodeVerdicts(c.GetVerdicts())
	if err != nil {
		return nil, err
	}
	m.edit(func() { m.state.decide(verdicts) })
	m.wake()
	return nil, nil
}

// Snapshot implements raftgroup.Machine.
func (m *dataMachine) Snapshot() proto.Message {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.encode()
}

// Restore implements raftgroup.Machine.
func (m *dataMachine) Restore(snapshot []byte) error {
	state, err := decodeDataState(snapshot)
	if err != nil {
		return err
	}
	m.edit(func() {
		state.freed = slices.AppendSeq(m.state.freed, maps.Keys(m.state.containers))
		m.state = state
	})
	m.wake()
	return nil
}

func (m *dataMachine) edit(change func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	change()
	if len(m.state.named) > 0 || len(m.state.freed) > 0 {
		m.moved.ring()
	}
}

// wake ends the waits for commits that have been applied.
func (m *dataMachine) wake() {
	m.decided.Notify()
	m.endVigils(m.applied())
}

func (m *dataMachine) endVigils(through plan.Commit) {
	m.waitMu.Lock()
	defer m.waitMu.Unlock()
	for commit, v := range m.awaited {
		if commit <= through {
			v.timer.Stop()
			v.over.Notify()
			delete(m.awaited, commit)
		}
	}
}

// await returns nil if a commit has been applied, and otherwise a *wait.Blocked or, once
// patience has run out, errBehind.
func (m *dataMachine) await(commit plan.Commit, patience time.Duration) error {
	if m.applied() >= commit {
		return nil
	}
	m.waitMu.Lock()
	defer m.waitMu.Unlock()
	if m.applied() >= commit {
		return nil
	}
	maps.DeleteFunc(m.awaited, func(_ plan.Commit, v *vigil) bool { return !v.expired.IsZero() && time.Since(v.expired) > vigilMemory })
	v := m.awaited[commit]
	if v == nil {
		v = new(vigil)
		v.timer = time.AfterFunc(patience, func() {
			m.waitMu.Lock()
			defer m.waitMu.Unlock()
			v.expired = time.Now()
			v.over.Notify()
		})
		m.awaited[commit] = v
		m.wanted.ring()
	}
	if !v.expired.IsZero() {
		return errBehind
	}
	return v.over.Wait(wait.IO)
}

// read returns a view with its containers pinned. It holds the lock only to copy the
// table's slice headers and, after the scan, to see that nothing it used has gone.
func (m *dataMachine) read(native *plan.Native) (*View, error) {
	for {
		m.mu.RLock()
		state, copied := m.state, table{}
		t := state.tables[native.ID]
		if t != nil {
			copied = *t
		}
		m.mu.RUnlock()
		if t == nil {
			return new(View), nil
		}

		runs, err := copied.scan(native)
		var containers []int64
		for i := range runs {
			if segment := runs[i].Segment; segment != nil {
				containers = append(containers, segment.Container)
			}
		}

		m.mu.RLock()
		restored := m.state != state
		if t.reclaimed > oldest(native) {
			err = sqlerr.New(sqlerr.SnapshotTooOld, "snapshot too old: table %d is needed as of commit %d, and is kept only from commit %d", native.ID, oldest(native), t.reclaimed)
		}
		if !restored && err == nil {
			m.pins.pin(containers...)
		}
		m.mu.RUnlock()
		switch {
		case restored:
		case err != nil:
			return nil, err
		default:
			return &View{Runs: runs, release: func() { m.pins.unpin(containers...) }}, nil
		}
	}
}

// survey describes some tables or, given none, all that have live rows.
func (m *dataMachine) survey(tables []plan.TableID) []cluster.TableState {
	m.mu.RLock()
	defer m.mu.RUnlock()
	all := len(tables) == 0
	if all {
		tables = slices.Sorted(maps.Keys(m.state.tables))
	}
	var states []cluster.TableState
	for _, id := range tables {
		if state := m.state.survey(id); !all || state.MemoryPieces > 0 || len(state.Segments) > 0 {
			states = append(states, state)
		}
	}
	return states
}

func (m *dataMachine) applied() plan.Commit {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.applied
}

func (m *dataMachine) usage() usage {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.usage
}

func (m *dataMachine) names(container int64) bool {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return m.state.containers[container] > 0
}

func (m *dataMachine) containers() []int64 {
	m.mu.RLock()
	defer m.mu.RUnlock()
	return slices.Collect(maps.Keys(m.state.containers))
}

// takeMoves returns the containers that came and went since the last call. One may be in both.
func (m *dataMachine) takeMoves() (named, freed []int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	named, freed = m.state.named, m.state.freed
	m.state.named, m.state.freed = nil, nil
	return named, freed
}

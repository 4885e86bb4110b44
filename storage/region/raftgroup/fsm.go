package raftgroup

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/sqlerr"
)

// A Machine is the replicated state of a group. Its methods are called one at a time, and
// must do the same on every replica.
type Machine interface {
	// Apply carries out a command. A refusal goes to whoever proposed it. A command that is
	// unreadable stops the replica, which would otherwise differ from the others.
	Apply(command []byte) (refusal, unreadable error)
	// Snapshot returns the state, as a message that later commands do not change.
	Snapshot() proto.Message
	// Restore replaces the state with a marshaled snapshot.
	Restore(snapshot []byte) error
}

// An fsm adapts a Machine to Raft.
type fsm struct {
	machine   Machine
	snapshots *snapshotStore
	log       *slog.Logger
	// progress is called after each batch of entries.
	progress func()

	mu sync.Mutex
	// offered is the last entry that Raft has passed. It is behind applied after replay.
	offered uint64
	applied atomic.Uint64
	failure atomic.Pointer[sqlerr.Error]
}

func (f *fsm) Apply(entry *raft.Log) any { return f.ApplyBatch([]*raft.Log{entry})[0] }

func (f *fsm) ApplyBatch(entries []*raft.Log) []any {
	defer f.progress()
	f.mu.Lock()
	defer f.mu.Unlock()
	results := make([]any, len(entries))
	for i, entry := range entries {
		results[i], f.offered = f.apply(entry), entry.Index
	}
	return results
}

// replay applies entries that are known to be committed before Raft says so.
func (f *fsm) replay(entries []raft.Log) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, entry := range entries {
		if entry.Type == raft.LogCommand || entry.Type == raft.LogConfiguration {
			_ = f.apply(&entry) // a refusal has nobody to go to, and a failure is kept
		}
	}
	return f.err()
}

func (f *fsm) apply(entry *raft.Log) (refusal error) {
	if err := f.err(); err != nil || entry.Index <= f.applied.Load() {
		return err
	}
	if entry.Type == raft.LogCommand {
		var unreadable error
		if refusal, unreadable = f.machine.Apply(entry.Data); unreadable != nil {
			return f.fail(fmt.Errorf("entry %d of its log cannot be read: %w", entry.Index, unreadable))
		}
	}
	f.applied.Store(entry.Index)
	return refusal
}

func (f *fsm) fail(cause error) error {
	f.log.Error("a replica has stopped", "error", cause)
	f.failure.CompareAndSwap(nil, sqlerr.New(sqlerr.DataCorrupted, "%w", cause))
	return f.err()
}

func (f *fsm) err() error {
	if err := f.failure.Load(); err != nil {
		return err
	}
	return nil
}

func (f *fsm) Snapshot() (raft.FSMSnapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.err(); err != nil {
		return nil, err
	}
	if f.offered < f.applied.Load() {
		return nil, errors.New("the state is ahead of the index that the snapshot would have")
	}
	return capture{f.machine.Snapshot()}, nil
}

func (f *fsm) Restore(snapshot io.ReadCloser) error {
	state, err := io.ReadAll(snapshot)
	if err != nil {
		return err
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	if err := f.machine.Restore(state); err != nil {
		return f.fail(fmt.Errorf("its snapshot cannot be read: %w", err))
	}
	// Raft restores only the snapshot that it has just stored, or found at start.
	f.offered, _ = f.snapshots.latest()
	f.applied.Store(f.offered)
	return nil
}

type capture struct{ state proto.Message }

func (c capture) Persist(sink raft.SnapshotSink) error {
	state, err := proto.Marshal(c.state)
	if err != nil {
		return err
	}
	_, err = sink.Write(state)
	return err
}

func (capture) Release() {}

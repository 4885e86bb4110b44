package region

import (
	"context"
	"strings"
	"sync"

	"github.com/google/btree"
	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
)

// EditSchema has the leader of a schema region log and apply an edit. It is safe to repeat.
func (h *Host) EditSchema(ctx context.Context, region plan.RegionID, edit cluster.SchemaEdit) error {
	r, err := h.leading(ctx, region, cluster.SchemaRegion)
	if err != nil {
		return err
	}
	return r.propose(ctx, codec.SchemaCommand(edit))
}

// ReadSchema returns in order the entries whose keys have a prefix, as this node's replica
// has them, and the revision that it has reached. That is also its ReplicaState.Applied.
func (h *Host) ReadSchema(region plan.RegionID, prefix string) ([]cluster.SchemaEntry, int64, error) {
	r, err := h.serving(region, cluster.SchemaRegion)
	if err != nil {
		return nil, 0, err
	}
	entries, revision := r.schema.read(prefix)
	return entries, revision, nil
}

// AwaitSchema returns once this node's replica has reached a revision.
func (h *Host) AwaitSchema(ctx context.Context, region plan.RegionID, revision int64) error {
	r, err := h.serving(region, cluster.SchemaRegion)
	if err != nil {
		return err
	}
	for next := r.schema.behind(revision); next != nil; next = r.schema.behind(revision) {
		select {
		case <-next:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// A schemaMachine is the state machine of a schema region.
type schemaMachine struct {
	mu       sync.Mutex
	revision int64
	entries  *btree.BTreeG[cluster.SchemaEntry] // nil before the first edit
	edited   chan struct{}                      // nil unless someone waits for it to close
}

// Apply implements raftgroup.Machine.
func (m *schemaMachine) Apply(command []byte) (refusal, unreadable error) {
	return nil, m.edit(command, false)
}

// Restore implements raftgroup.Machine.
func (m *schemaMachine) Restore(snapshot []byte) error { return m.edit(snapshot, true) }

// Snapshot implements raftgroup.Machine.
func (m *schemaMachine) Snapshot() proto.Message {
	entries, revision := m.read("")
	return codec.SchemaCommand(cluster.SchemaEdit{Revision: revision, Replace: true, Puts: entries})
}

func (m *schemaMachine) edit(command []byte, force bool) error {
	edit, err := codec.UnmarshalSchemaEdit(command)
	if err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if edit.Revision <= m.revision && !force {
		return nil
	}
	m.revision = edit.Revision
	if edit.Replace || m.entries == nil {
		const degree = 32
		m.entries = btree.NewG(degree, func(a, b cluster.SchemaEntry) bool { return a.Key < b.Key })
	}
	for _, key := range edit.Deletes {
		m.entries.Delete(cluster.SchemaEntry{Key: key})
	}
	for _, entry := range edit.Puts {
		m.entries.ReplaceOrInsert(entry)
	}
	if m.edited != nil {
		close(m.edited)
		m.edited = nil
	}
	return nil
}

// behind returns nil if the machine has reached a revision, and else what its next edit closes.
func (m *schemaMachine) behind(revision int64) <-chan struct{} {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.revision >= revision {
		return nil
	}
	if m.edited == nil {
		m.edited = make(chan struct{})
	}
	return m.edited
}

func (m *schemaMachine) read(prefix string) (entries []cluster.SchemaEntry, revision int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.entries != nil {
		m.entries.AscendGreaterOrEqual(cluster.SchemaEntry{Key: prefix}, func(entry cluster.SchemaEntry) bool {
			within := strings.HasPrefix(entry.Key, prefix)
			if within {
				entries = append(entries, entry)
			}
			return within
		})
	}
	return entries, m.revision
}

func (m *schemaMachine) applied() plan.Commit {
	m.mu.Lock()
	defer m.mu.Unlock()
	return plan.Commit(m.revision)
}

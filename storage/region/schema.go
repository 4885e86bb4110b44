package region

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
)

// A SchemaEdit changes the keys of a schema region, all at once.
type SchemaEdit struct {
	// Revision orders edits: one is skipped unless it is above the region's.
	Revision int64
	// Replace drops every key first. Deletes come next, and then Puts.
	Replace bool
	Deletes []string
	Puts    []SchemaEntry
}

// A SchemaEntry is a key of a schema region, and its value, which nobody may change.
type SchemaEntry struct {
	Key   string
	Value []byte
}

// EditSchema has the leader of a schema region log and apply an edit. It is safe to repeat.
func (h *Host) EditSchema(ctx context.Context, region plan.RegionID, edit SchemaEdit) error {
	r, err := h.leading(ctx, region, cluster.SchemaRegion)
	if err != nil {
		return err
	}
	return r.propose(ctx, edit.encode())
}

// ReadSchema returns in order the entries whose keys have a prefix, as this node's replica
// has them, and the revision that it has reached. That is also its ReplicaState.Applied.
func (h *Host) ReadSchema(region plan.RegionID, prefix string) ([]SchemaEntry, int64, error) {
	r, err := h.serving(region, cluster.SchemaRegion)
	if err != nil {
		return nil, 0, err
	}
	entries, revision := r.schema.read(prefix)
	return entries, revision, nil
}

func (e SchemaEdit) encode() *pb.SchemaCommand {
	c := &pb.SchemaCommand{Version: codec.RegionVersion, Revision: e.Revision, Replace: e.Replace}
	for _, key := range e.Deletes {
		c.Deletes = append(c.Deletes, []byte(key))
	}
	for _, entry := range e.Puts {
		c.Puts = append(c.Puts, &pb.SchemaCommand_Put{Key: []byte(entry.Key), Value: entry.Value})
	}
	return c
}

// A schemaMachine is the state machine of a schema region.
type schemaMachine struct {
	mu       sync.Mutex
	revision int64
	values   map[string][]byte
	// keys are those of values in order, or nil if one has come or gone since the last read.
	keys []string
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
	return SchemaEdit{Revision: revision, Replace: true, Puts: entries}.encode()
}

func (m *schemaMachine) edit(command []byte, force bool) error {
	var c pb.SchemaCommand
	if err := proto.Unmarshal(command, &c); err != nil {
		return err
	}
	if err := codec.CheckRegionVersion(c.Version); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if c.Revision <= m.revision && !force {
		return nil
	}
	m.revision = c.Revision
	if c.Replace || m.values == nil {
		m.values, m.keys = map[string][]byte{}, nil
	}
	for _, key := range c.Deletes {
		delete(m.values, string(key))
		m.keys = nil
	}
	for _, put := range c.Puts {
		if _, known := m.values[string(put.Key)]; !known {
			m.keys = nil
		}
		m.values[string(put.Key)] = put.Value
	}
	return nil
}

func (m *schemaMachine) read(prefix string) (entries []SchemaEntry, revision int64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.keys == nil {
		m.keys = slices.Sorted(maps.Keys(m.values))
	}
	first, _ := slices.BinarySearch(m.keys, prefix)
	for _, key := range m.keys[first:] {
		if !strings.HasPrefix(key, prefix) {
			break
		}
		entries = append(entries, SchemaEntry{key, m.values[key]})
	}
	return entries, m.revision
}

func (m *schemaMachine) applied() plan.Commit {
	m.mu.Lock()
	defer m.mu.Unlock()
	return plan.Commit(m.revision)
}

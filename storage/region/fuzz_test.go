package region

import (
	"slices"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
)

// maxFuzzRows keeps the fuzzer from runs whose bitmaps are only slow to make.
const maxFuzzRows = 1 << 20

func FuzzSnapshotAndCommand(f *testing.F) {
	m := newMachine()
	for i, piece := range []cluster.Piece{
		{Rows: rowsWith(1, 2, 3)},
		{Segment: &cluster.Segment{Container: 4, Rows: 70}},
		{Deleted: []int64{1, 5, 70}},
		{Replaces: &plan.Parts{Segments: []int64{3}, MemoryThrough: 1}},
	} {
		piece.Statement, piece.Table = statementID(i), theTable
		verdicts := &cluster.Verdicts{Commits: []cluster.Verdict{{Commit: plan.Commit(i + 1), Statement: piece.Statement}}, Horizon: 1, Held: map[plan.TableID]plan.Commit{2: 1}}
		f.Add(marshal(f, m.Snapshot()), marshal(f, stageCommand(&piece)))
		must(f, apply(f, m, stageCommand(&piece)))
		f.Add(marshal(f, m.Snapshot()), marshal(f, decideCommand(verdicts)))
		must(f, apply(f, m, decideCommand(verdicts)))
	}
	f.Add([]byte(nil), marshal(f, codec.SchemaCommand(cluster.SchemaEdit{Revision: 1, Deletes: []string{"a"}, Puts: []cluster.SchemaEntry{{Key: "b", Value: nil}}})))
	f.Fuzz(func(t *testing.T, snapshot, command []byte) {
		schema := new(schemaMachine)
		if _, unreadable := schema.Apply(command); unreadable == nil {
			must(t, new(schemaMachine).Restore(marshal(t, schema.Snapshot())))
		}
		m := newMachine()
		if m.Restore(snapshot) != nil {
			return
		}
		for _, table := range m.state.tables {
			if table.nextRow > maxFuzzRows {
				return
			}
		}
		if _, unreadable := m.Apply(command); unreadable != nil {
			return
		}
		for id := range m.state.tables {
			for _, native := range []plan.Native{{ID: id, At: 2}, {ID: id, At: m.applied()}, {ID: id, Changes: true, Since: 1, At: m.applied()}} {
				if view, err := m.read(&native); err == nil {
					view.Release()
				}
			}
		}
		again, encoded := newMachine(), marshal(t, m.Snapshot())
		if must(t, again.Restore(encoded)); !slices.Equal(marshal(t, again.Snapshot()), encoded) {
			t.Fatal("a restored snapshot differs")
		}
	})
}

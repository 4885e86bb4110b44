package region

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
)

func TestDeletingMostRowsTakesABitForEach(t *testing.T) {
	const rows, pieceRows = 1<<20 + 7, 1 << 16
	m := newMachine()
	commit := func(n int) {
		must(t, apply(t, m, decideCommand(&cluster.Verdicts{Commits: []cluster.Verdict{{Commit: plan.Commit(n), Statement: statementID(n)}}})))
	}
	check := func(when string) {
		again := newMachine()
		must(t, again.Restore(marshal(t, m.Snapshot())))
		if used := m.usage().deletions; used == 0 || used > rows/7 || again.usage() != m.usage() {
			t.Errorf("%s, deletions take %d bytes, and %d once restored", when, used, again.usage().deletions)
		}
	}
	must(t, apply(t, m, stageCommand(&cluster.Piece{Statement: statementID(1), Table: theTable, Segment: &cluster.Segment{Container: 1, Rows: rows}})))
	commit(1)
	var deleted []int64
	for row := int64(100); row < rows; row += 1 + row%2 {
		deleted = append(deleted, row)
	}
	for part := range slices.Chunk(deleted, pieceRows) {
		must(t, apply(t, m, stageCommand(&cluster.Piece{Statement: statementID(2), ID: uint64(part[0]), Table: theTable, Deleted: part})))
	}
	check("staged")
	commit(2)
	check("committed")
	view, err := m.read(&plan.Native{ID: theTable, Changes: true, Since: 1, At: 2})
	must(t, err)
	defer view.Release()
	if len(view.Runs) != 1 || view.Runs[0].Wanted() != int64(len(deleted)) || slices.ContainsFunc(deleted, view.Runs[0].Omit.Has) {
		t.Error("the change feed does not have the deleted rows")
	}
}

func TestStepsAreStoredAsARegionDeletion(t *testing.T) {
	rows := []int64{0, 1, 2, 300, 301, 70000}
	var stored pb.DataSnapshot_Steps
	must(t, proto.Unmarshal(marshal(t, codec.EncodeDeletion(rows)), &stored))
	within := make(Bitmap, bitmapWords(70001))
	for _, row := range rows {
		within.flip(row)
	}
	if s, ok := decodeSteps(stored.Steps, within); !ok || !slices.Equal(slices.Collect(s.all), rows) || !slices.Equal(s.steps(), stored.Steps) {
		t.Errorf("decoded %v, %v", slices.Collect(s.all), ok)
	}
	for _, steps := range [][]byte{nil, {1, 0}, {3}, {1, 0x80}, {1, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 1}} {
		if _, ok := decodeSteps(steps, within); ok {
			t.Errorf("took the steps %v", steps)
		}
	}
}

package region

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

func TestARestartKeepsRowsAndStagedPiecesAndDropsLeftovers(t *testing.T) {
	t.Parallel()
	b := embed(t, smallLog)
	kept := b.load(1)
	for range 200 {
		b.insert(1)
	}
	staged, value := b.segmentPiece(b.host(1))
	must(t, b.host(1).Submit(t.Context(), staged))
	leftover, _ := b.segmentPiece(b.host(1))
	b.eventually("the log is cut short", func() bool { return b.state(1).DiskBytes < 10_000 })
	b.kill(1)

	b.start(1)
	view, err := b.host(1).Read(&plan.Native{ID: theTable, At: b.commit}, plan.Split{Region: theRegion, Await: b.commit})
	if must(t, err); len(rowsIn(view)) != 201 {
		t.Errorf("%d rows can be read at once", len(rowsIn(view)))
	}
	view.Release()
	b.values = append(b.values, value)
	b.decide(b.verdict(staged.Statement))
	b.verify(1)
	b.eventually("the leftover goes", func() bool { return !b.has(1, leftover.Segment.Container) })
	if !b.has(1, kept) {
		t.Error("a named container was deleted")
	}
}

func TestAReadWaitsForItsCommitButNotForever(t *testing.T) {
	t.Parallel()
	b := embed(t, func(c *Config) { c.Patience = 200 * time.Millisecond })
	_, err := b.host(1).Read(&plan.Native{ID: theTable, At: 1}, plan.Split{Region: theRegion, Await: 1})
	blocked, ok := errors.AsType[*wait.Blocked](err)
	if !ok {
		t.Fatalf("got %v", err)
	}
	b.insert(1)
	<-blocked.Ready()
	b.verify(1)
	b.commit++
	_, err = b.view(1)
	wantCode(t, err, sqlerr.ConnectionFailure)
	b.insert(1)
	b.verify(1)
}

func TestAViewKeepsItsContainers(t *testing.T) {
	var told sync.Map
	b := embed(t, func(c *Config) { c.Deleted = func(id int64) { told.Store(id, true) } })
	pinned := b.load(1)
	view, err := b.view(1)
	must(t, err)
	free := b.load(1)
	truncate := b.verdict("", theTable)
	truncate.Horizon = b.commit
	b.decide(truncate)
	b.eventually("the other container goes", func() bool { return !b.has(1, free) })
	_, err = b.host(1).Read(&plan.Native{ID: theTable, At: 1}, plan.Split{Region: theRegion})
	wantCode(t, err, sqlerr.SnapshotTooOld)
	must(t, b.host(1).DeleteRegion(t.Context(), theRegion))
	if !b.has(1, pinned) {
		t.Fatal("a pinned container was deleted")
	}
	view.Release()
	view.Release()
	b.eventually("the pinned one goes", func() bool { return !b.has(1, pinned) })
	b.eventually("its deletion is told", func() bool { _, ok := told.Load(pinned); return ok })
}

func TestALostContainerIsAnError(t *testing.T) {
	b := embed(t, nil)
	must(t, b.host(1).config.Containers.Delete(b.load(1)))
	_, err := b.view(1)
	wantCode(t, err, sqlerr.DataCorrupted)
	if s := b.state(1); s.Missing != 1 {
		t.Errorf("the replica is %+v", s)
	}
}

func TestRowsWaitForAFlushWhichDoesNotWait(t *testing.T) {
	t.Parallel()
	b := embed(t, func(c *Config) { c.MemoryBytes, c.Patience = 3*runOverhead, 300*time.Millisecond })
	h := b.host(1)
	for range 3 {
		b.insert(1)
	}
	refused, _ := b.piece()
	wantCode(t, h.Submit(t.Context(), refused), sqlerr.OutOfMemory)

	deletion := &cluster.Piece{Statement: "deletion", Region: theRegion, Table: theTable, Deleted: []int64{0}}
	must(t, h.Submit(t.Context(), deletion))
	b.decide(b.verdict(deletion.Statement))
	b.values = b.values[1:]
	flush, _ := b.segmentPiece(h)
	flush.Segment.Rows, flush.Segment.Summary = 2, pack(b.values...)
	must(t, h.Submit(t.Context(), flush))
	must(t, h.Submit(t.Context(), &cluster.Piece{Statement: flush.Statement, ID: 1, Region: theRegion, Table: theTable, Replaces: &plan.Parts{Region: theRegion, MemoryThrough: b.commit}}))

	admitted := make(chan error)
	go func() { admitted <- h.Submit(t.Context(), refused) }()
	b.decide(b.verdict(flush.Statement))
	must(t, <-admitted)
	b.verify(1)
	states, err := h.Survey(t.Context(), theRegion)
	want := []cluster.TableState{{Table: theTable, Applied: b.commit, Segments: []cluster.SegmentState{{Segment: *flush.Segment, First: 3}}}}
	if must(t, err); !reflect.DeepEqual(states, want) {
		t.Errorf("got %+v, and want %+v", states, want)
	}
}

func TestBadCallsAreRefusedBeforeTheLog(t *testing.T) {
	b := embed(t, nil)
	h := b.host(1)
	b.decide(cluster.Verdicts{Floor: "m"})
	schema := cluster.Route{Region: 8, Kind: cluster.SchemaRegion, Replicas: []cluster.Node{{ID: 1}}}
	must(t, h.CreateRegion(t.Context(), schema))
	foreign := h.config.Containers.NewTableID()
	w, err := h.config.Containers.CreateTable(foreign, 99)
	must(t, err)
	must(t, w.Close())
	for _, c := range []struct {
		piece cluster.Piece
		code  sqlerr.Code
	}{
		{cluster.Piece{Statement: "z", Region: theRegion}, sqlerr.ProtocolViolation},
		{cluster.Piece{Statement: "z", Region: theRegion, Deleted: []int64{2, 2}}, sqlerr.ProtocolViolation},
		{cluster.Piece{Statement: "z\xff", Region: theRegion, Rows: rowsWith(1)}, sqlerr.ProtocolViolation},
		{cluster.Piece{Statement: "z", Region: theRegion, Rows: &cluster.Rows{Count: 1, Data: make([]byte, cluster.MaxPieceBytes+1)}}, sqlerr.ProtocolViolation},
		{cluster.Piece{Statement: "z", Region: theRegion, Segment: &cluster.Segment{Container: 5, Rows: 1}}, sqlerr.UndefinedFile},
		{cluster.Piece{Statement: "z", Region: theRegion, Segment: &cluster.Segment{Container: foreign, Rows: 1}}, sqlerr.InvalidParameterValue},
		{cluster.Piece{Statement: "a", Region: theRegion, Rows: rowsWith(1)}, sqlerr.QueryCanceled},
		{cluster.Piece{Statement: "z", Region: 8, Rows: rowsWith(1)}, sqlerr.WrongObjectType},
		{cluster.Piece{Statement: "z", Region: 9, Rows: rowsWith(1)}, sqlerr.ConnectionFailure},
	} {
		wantCode(t, h.Stage(t.Context(), &c.piece), c.code)
	}
	wantCode(t, h.Decide(t.Context(), &cluster.Verdicts{Region: theRegion, Commits: []cluster.Verdict{{Commit: 2}, {Commit: 1}}}), sqlerr.ProtocolViolation)
	wantCode(t, h.CreateRegion(t.Context(), cluster.Route{Region: 9, Kind: cluster.DataRegion}), sqlerr.InvalidParameterValue)
	wantCode(t, h.SetRoutes(t.Context(), 0, nil), sqlerr.WrongState)
	must(t, h.CreateRegion(t.Context(), b.route()))
	must(t, h.DeleteRegion(t.Context(), 9))
	b.decide(b.verdict("z"))
	b.verify(1)
}

func TestASchemaRegionIsAnOrderedMap(t *testing.T) {
	t.Parallel()
	b := newBench(t, smallLog)
	b.embedded = true
	h := b.start(1)
	must(t, h.CreateRegion(t.Context(), cluster.Route{Region: 8, Kind: cluster.SchemaRegion, Replicas: []cluster.Node{{ID: 1}}}))
	edit := func(e cluster.SchemaEdit) { must(t, h.EditSchema(t.Context(), 8, e)) }
	check := func(prefix string, revision int64, want ...cluster.SchemaEntry) {
		t.Helper()
		got, at, err := h.ReadSchema(8, prefix)
		if must(t, err); at != revision || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %q at %d, and want %q at %d", got, at, want, revision)
		}
	}
	for i := range int64(50) {
		edit(cluster.SchemaEdit{Revision: i + 1, Deletes: []string{fmt.Sprint("t/", i-2)}, Puts: []cluster.SchemaEntry{{Key: fmt.Sprint("t/", i), Value: []byte("x")}, {Key: "u", Value: []byte{byte(i)}}}})
	}
	edit(cluster.SchemaEdit{Revision: 50, Replace: true})
	b.kill(1)
	h = b.start(1)
	check("t/", 50, cluster.SchemaEntry{Key: "t/48", Value: []byte("x")}, cluster.SchemaEntry{Key: "t/49", Value: []byte("x")})
	check("u", 50, cluster.SchemaEntry{Key: "u", Value: []byte{49}})
	edit(cluster.SchemaEdit{Revision: 60, Replace: true, Puts: []cluster.SchemaEntry{{Key: "\xff", Value: []byte("y")}}})
	check("", 60, cluster.SchemaEntry{Key: "\xff", Value: []byte("y")})
}

// Each commit replaces the table's one row by its number, and at once reclaims the last.
func TestReadsRaceWithCommitsAndRestores(t *testing.T) {
	m := newMachine()
	stop := make(chan struct{})
	var readers sync.WaitGroup
	for range 2 {
		readers.Go(func() {
			for {
				select {
				case <-stop:
					return
				default:
				}
				at := m.applied()
				view, err := m.read(&plan.Native{ID: theTable, At: at})
				if sqlerr.CodeOf(err) == sqlerr.SnapshotTooOld {
					continue
				}
				if err != nil || at > 0 && !slices.Equal(valuesOf(rowsIn(view)), []int64{int64(at)}) {
					t.Errorf("at commit %d: %v, %v", at, view, err)
					return
				}
			}
		})
	}
	for commit := plan.Commit(1); commit <= 2000; commit++ {
		id := statementID(int(commit))
		must(t, apply(t, m, stageCommand(&cluster.Piece{Statement: id, Table: theTable, Rows: rowsWith(int64(commit))})))
		verdict := cluster.Verdict{Commit: commit, Statement: id}
		if commit%5 == 1 {
			verdict.Cleared = []plan.TableID{theTable}
			must(t, m.Restore(marshal(t, m.Snapshot())))
		} else {
			must(t, apply(t, m, stageCommand(&cluster.Piece{Statement: id, ID: 1, Table: theTable, Deleted: []int64{int64(commit) - 2}})))
		}
		must(t, apply(t, m, decideCommand(&cluster.Verdicts{Commits: []cluster.Verdict{verdict}, Horizon: commit})))
	}
	close(stop)
	readers.Wait()
}

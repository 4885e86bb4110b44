package catalog

import (
	"errors"
	"fmt"
	"reflect"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"

	"go.etcd.io/bbolt"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
)

func TestCommitsAndVerdictsSurviveARestart(t *testing.T) {
	f := open(t, t.TempDir())
	first, err := f.Start(t.Context())
	f.check(errors.Join(err, f.run("CREATE TABLE t (a int)")))
	table, before := f.table("t"), f.State()
	f.check(f.edit(nil, insert(table, "a", 3), insert(table, "b", 4)))
	<-before.Replaced()
	f.Delivered(1, 1)
	f.check(f.run("TRUNCATE t"))
	f.check(f.edit(nil, insert(table, "c", 5)))

	f = f.reopen()
	s, cleared := f.State(), cluster.Verdict{Commit: 3, Cleared: []plan.TableID{table.ID}}
	got := []any{s.Undelivered(1, 0), s.Undelivered(2, 0), s.Reached(1), s.Reached(2), s.Usage(table.ID), before.Commit()}
	want := []any{
		[]cluster.Verdict{{Commit: 2, Statement: "b"}, cleared, {Commit: 4, Statement: "c"}}, []cluster.Verdict{cleared},
		plan.Commit(4), plan.Commit(3), Usage{Rows: 5, Bytes: 50, Changed: 4, Deleted: 3}, plan.Commit(0),
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if second, err := f.Start(t.Context()); err != nil || first.Cluster == "" || second != (Identity{first.Cluster, 2}) {
		t.Errorf("started as %v, then as %v: %v", first, second, err)
	}
}

func TestConcurrentCommitsShareAWriteAndFailAlone(t *testing.T) {
	const writers = 32
	f := open(t, t.TempDir())
	f.check(f.run("CREATE TABLE t (a int)"))
	transactions := 0
	f.file.commit = func(tx *bbolt.Tx) error {
		transactions++
		return tx.Commit()
	}
	edits := map[int]Edit{
		3: func(d *Draft) error { return errors.Join(d.Drop(true, SchemaRef("public")), errors.New("refused")) },
		7: func(*Draft) error { panic("bug") },
	}
	f.turn <- struct{}{} // as if a write were under way
	var running sync.WaitGroup
	for i := range writers {
		running.Go(func() {
			if err := f.edit(edits[i], insert(f.table("t"), plan.StatementID(fmt.Sprint(i)), 1)); (err != nil) != (edits[i] != nil) {
				t.Errorf("writer %d: %v", i, err)
			}
		})
	}
	for queued := 0; queued < writers; runtime.Gosched() {
		f.queue.mu.Lock()
		queued = len(f.queue.waiting)
		f.queue.mu.Unlock()
	}
	<-f.turn
	running.Wait()
	f = f.reopen()
	if rows := f.State().Usage(f.table("t").ID).Rows; transactions != 1 || rows != writers-2 || f.State().Commit() != writers-2 {
		t.Errorf("%d transactions left %d rows at commit %d", transactions, rows, f.State().Commit())
	}
}

func TestAWriteIsRecheckedAgainstItsTable(t *testing.T) {
	f := open(t, "")
	f.check(f.run("CREATE TABLE t (a int)"))
	stale := insert(f.table("t"), "a", 1)
	update := insert(f.table("t"), "b", 1)
	update.Tables[0].Deleted = 1
	f.check(f.run("ALTER TABLE t ADD b int NOT NULL"))
	f.expect(sqlerr.SerializationFailure, f.edit(nil, stale))
	f.check(f.run("ALTER TABLE t DROP b, ADD c int DEFAULT 1"))
	f.check(f.edit(nil, stale))
	f.expect(sqlerr.SerializationFailure, f.edit(nil, update))
	f.check(f.run("DROP TABLE t; CREATE TABLE t (a int)"))
	f.expect(sqlerr.UndefinedTable, f.edit(nil, stale))
}

func TestAFullDiskIsRecoverable(t *testing.T) {
	f := open(t, t.TempDir())
	f.check(f.run("CREATE TABLE t (a int)"))
	large := func(d *Draft) error {
		notes.Put(d, "large", strings.Repeat("x", 1<<20))
		return nil
	}
	f.file.db.MaxSize = 1 << 18
	f.expect(sqlerr.DiskFull, f.edit(large, insert(f.table("t"), "lost", 1)))
	f.file.db.MaxSize = 0
	f.check(f.edit(large, insert(f.table("t"), "kept", 1)))
	if got := f.reopen().State().Undelivered(1, 0); !reflect.DeepEqual(got, []cluster.Verdict{{Commit: 1, Statement: "kept"}}) {
		t.Errorf("got %v", got)
	}
}

func TestAFailedLastSyncIsInDoubt(t *testing.T) {
	f := open(t, t.TempDir())
	f.check(f.run("CREATE TABLE t (a int)"))
	f.file.commit = func(tx *bbolt.Tx) error { return errors.Join(tx.Commit(), syscall.ENOSPC) }
	f.expect(sqlerr.TransactionResolutionUnknown, f.edit(nil, insert(f.table("t"), "a", 1)))
	f.expect(sqlerr.IOError, f.edit(nil, insert(f.table("t"), "b", 1)))
	if before, after := f.State().Commit(), f.reopen().State().Commit(); before != 0 || after != 1 {
		t.Errorf("at commit %d before the restart, and %d after", before, after)
	}
}

func BenchmarkCreateTables(b *testing.B) {
	for _, count := range []int{1000, 10000} {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				f := open(b, b.TempDir())
				f.file.db.NoSync = true
				for i := range count {
					f.check(f.run(fmt.Sprintf("CREATE TABLE t%d (a int, b text); GRANT SELECT ON t%[1]d TO PUBLIC", i)))
				}
			}
		})
	}
}

package region

import (
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
)

func commitRow(s *dataState, table plan.TableID) error {
	err := s.stage(&cluster.Piece{Statement: "s", Table: table, Rows: rowsWith(1)})
	s.decide(&cluster.Verdicts{Commits: []cluster.Verdict{{Commit: s.applied + 1, Statement: "s"}}, Horizon: s.applied})
	return err
}

func BenchmarkCommit(b *testing.B) {
	for _, tables := range []plan.TableID{1, 10_000} {
		b.Run(fmt.Sprint("tables=", tables), func(b *testing.B) {
			s := newDataState()
			for table := range tables {
				must(b, commitRow(s, table))
			}
			for b.Loop() {
				if err := commitRow(s, 0); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkReadOf100000Pieces(b *testing.B) {
	m := newMachine()
	for range 100_000 {
		must(b, commitRow(m.state, theTable))
	}
	for name, native := range map[string]plan.Native{"all": {}, "last change": {Changes: true, Since: m.applied() - 1}} {
		native.ID, native.At = theTable, m.applied()
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if _, err := m.read(&native); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func BenchmarkStage(b *testing.B) {
	for _, writers := range []int{1, 32} {
		b.Run(fmt.Sprint("writers=", writers), func(b *testing.B) {
			h := embed(b, nil).host(1)
			var next atomic.Int64
			var writing sync.WaitGroup
			b.ResetTimer()
			for range writers {
				writing.Go(func() {
					for id := next.Add(1); id <= int64(b.N); id = next.Add(1) {
						if err := h.Submit(b.Context(), &cluster.Piece{Statement: "s", ID: uint64(id), Region: theRegion, Rows: rowsWith(id)}); err != nil {
							b.Error(err)
						}
					}
				})
			}
			writing.Wait()
		})
	}
}

// BenchmarkRestart times a close, an open and a first write.
func BenchmarkRestart(b *testing.B) {
	for _, commits := range []int{0, 1_900, 19_000} {
		b.Run(fmt.Sprint("commits=", commits), func(b *testing.B) {
			bench := embed(b, nil)
			for range commits {
				piece, _ := bench.piece()
				must(b, bench.host(1).Submit(b.Context(), piece))
				verdicts := bench.verdict(piece.Statement, theTable)
				verdicts.Horizon = bench.commit
				bench.decide(verdicts)
			}
			for b.Loop() {
				bench.kill(1)
				bench.start(1)
				bench.insert(1)
			}
		})
	}
}

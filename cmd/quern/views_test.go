//go:build linux

package main

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/querndb/quern/internal/viewtest"
)

// The steps of an epoch, in the coordinator and in a worker. A worker is told START_MAINTENANCE
// if the job is new to it, and then COMMIT_EPOCH.
var (
	coordinatorEpochSteps = []string{"epoch.planned", "epoch.sent", "epoch.reported", "commit.staged", "commit.recorded", "epoch.committed", "commit.delivered"}
	workerEpochSteps      = []string{"epoch.told", "epoch.launched", "disk.written", "epoch.ended"}
)

// randomViews are manual views of three tables and of one another, so that each REFRESH
// is one epoch of each.
type randomViews struct {
	*rig
	random      *rand.Rand
	definitions []string
}

var viewSources = []string{"a", "b", "c"}

func (v *randomViews) insert(table string) string {
	rows := make([]string, 2+v.random.IntN(8))
	for i := range rows {
		rows[i] = viewtest.Row(v.random)
	}
	return "INSERT INTO " + table + " VALUES " + strings.Join(rows, ", ")
}

func createRandomViews(r *rig, random *rand.Rand) *randomViews {
	v, sources := &randomViews{rig: r, random: random}, slices.Clone(viewSources)
	for _, table := range viewSources {
		v.do("CREATE TABLE " + table + " (" + viewtest.Columns + ")")
		v.do(v.insert(table))
	}
	// The first shows any change that is lost, or applied twice.
	v.definitions = []string{"SELECT k, count(*)::integer AS v, min(s) AS s, sum(f) AS f FROM (TABLE a UNION ALL TABLE b UNION ALL TABLE c) x GROUP BY k"}
	for i := range 3 {
		if sources = append(sources, fmt.Sprint("v", i)); i > 0 {
			v.definitions = append(v.definitions, viewtest.Query(random, i, sources[:len(sources)-1]...))
		}
		v.do(fmt.Sprintf("CREATE MATERIALIZED VIEW v%d WITH (refresh = 'manual') AS %s", i, v.definitions[i]))
	}
	return v
}

func (v *randomViews) do(sql string) {
	v.t.Helper()
	if _, err := v.try(v.t.Context(), sql); err != nil {
		v.t.Fatalf("%s: %v", sql, err)
	}
}

// read waits for the regions to have leaders, if need be.
func (v *randomViews) read(sql string) (rows string) {
	v.t.Helper()
	eventually(v.t, sql+" runs", func() bool {
		var err error
		rows, err = v.try(v.t.Context(), sql)
		return err == nil
	})
	return rows
}

func (v *randomViews) contents() (all []string) {
	for i := range v.definitions {
		all = append(all, v.read(fmt.Sprintf("SELECT k, v, s, f + 0 FROM v%d ORDER BY 1, 2, 3, 4", i)))
	}
	return all
}

func (v *randomViews) change() {
	for _, table := range viewSources {
		where := " WHERE " + viewtest.Condition(v.random)
		v.do([]string{"DELETE FROM " + table + where, "UPDATE " + table + " SET k = v, v = k" + where}[v.random.IntN(2)])
		v.do(v.insert(table))
	}
}

// survive kills a process at a step of an epoch. Each view must then be as before it or as
// after it, and after the next REFRESH equal its query.
func (v *randomViews) survive(victim *puppet, step string, count int) {
	v.t.Helper()
	const builds = "SELECT name, last_build_at FROM system.materialized_views ORDER BY 1"
	before, built := v.contents(), v.read(builds)
	v.note("killing %d at %s %d", victim.PID, step, count)
	for round := 0; !victim.struck(); round++ {
		if round == 20 {
			v.t.Fatalf("no epoch came to %s", step)
		}
		before = v.contents()
		v.change()
		// Left alone, so small an epoch would run on one worker.
		session := v.connect("SET join_distribution = " + []string{"shuffle", "broadcast", "auto"}[v.random.IntN(3)])
		victim.signalAt(step, count, syscall.SIGKILL)
		done := make(chan struct{})
		go func() {
			defer close(done)
			for i := range v.definitions {
				_, _ = session.try(v.t.Context(), fmt.Sprint("REFRESH MATERIALIZED VIEW v", i)) // it may fail, and may still have committed
			}
		}()
		finished := func() bool {
			select {
			case <-done:
				return true
			default:
				return victim.struck()
			}
		}
		eventually(v.t, "the epochs end, or the process", finished)
		if victim.signalAt("", 0, 0); victim.struck() {
			eventually(v.t, "it dies", victim.ended)
			v.heal()
			<-done
			break
		}
		<-done
	}
	between := v.contents()
	for i := range v.definitions {
		v.read(fmt.Sprint("REFRESH MATERIALIZED VIEW v", i))
	}
	oracle := v.connect("SET debug.rewrites = off") // which also keeps the views from answering
	for i, after := range v.contents() {
		want := must(oracle.try(v.t.Context(), "SELECT k, v, s, f + 0 FROM ("+v.definitions[i]+") x ORDER BY 1, 2, 3, 4"))
		if after != want || between[i] != before[i] && between[i] != want {
			v.t.Fatalf("%s\nkilled at %s, it went from\n%s\nto\n%s\nand then\n%s\nwant\n%s", v.definitions[i], step, before[i], between[i], after, want)
		}
	}
	if now := v.read(builds); now != built {
		v.t.Fatalf("a kill at %s had a view built again:\n%s\nwas\n%s", step, now, built)
	}
}

func TestViewsSurviveAKillAtAnyStepOfAnEpoch(t *testing.T) {
	for _, workers := range []int{1, 3} {
		t.Run(fmt.Sprint(workers, " workers"), func(t *testing.T) {
			t.Parallel()
			soak, r := os.Getenv("QUERN_SOAK") != "", startRig(t, workers, nil)
			for seed := range uint64(2) {
				random := rand.New(rand.NewPCG(seed, uint64(workers)))
				v, steps := createRandomViews(r, random), slices.Concat(coordinatorEpochSteps, workerEpochSteps)
				if !soak {
					steps = map[int][]string{1: {"commit.recorded", "epoch.ended"}, 3: {"epoch.reported", "epoch.launched"}}[workers]
				}
				for _, step := range steps {
					victim := r.coordinator
					if slices.Contains(workerEpochSteps, step) {
						victim = r.workers[random.IntN(workers)]
					}
					v.survive(victim, step, 1+int(seed))
				}
				if !soak {
					return
				}
				v.do("DROP TABLE a, b, c CASCADE")
			}
		})
	}
}

func TestNoRowIsAppliedTwiceAcrossRestarts(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	sql := func(script string) string {
		t.Helper()
		got := run(t, dir, "sql", "--data-dir=data", "--workers=1", "--threads=1", "--format=csv", "-c", script)
		if got.status != 0 {
			t.Fatalf("%s: %+v", script, got)
		}
		return got.stdout
	}
	built := sql(`CREATE TABLE t (n integer); CREATE MATERIALIZED VIEW v WITH (refresh = 'manual') AS SELECT count(*), sum(n) FROM t;
		INSERT INTO t VALUES (1); SELECT last_build_at FROM system.materialized_views`)
	for epoch := 1; epoch <= 5; epoch++ {
		got := sql(fmt.Sprintf(`REFRESH MATERIALIZED VIEW v; INSERT INTO t VALUES (%d);
			SELECT count, sum, last_epoch FROM v, system.materialized_views; SELECT last_build_at FROM system.materialized_views`, epoch+1))
		if want := fmt.Sprintf("count,sum,last_epoch\n%d,%d,%d\n", epoch, epoch*(epoch+1)/2, epoch+1); !strings.HasPrefix(got, want) || !strings.HasSuffix(got, built) {
			t.Fatalf("got\n%s\nwant\n%s%s", got, want, built)
		}
	}
}

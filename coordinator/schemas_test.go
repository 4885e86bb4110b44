package coordinator_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/coordinator"
	idl "github.com/querndb/quern/idl/datanode"
	pb "github.com/querndb/quern/idl/quernpb"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/remote"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/seriespath"
)

// fetchSchema returns, in order, the path and the type of each series that a worker finds.
func fetchSchema(t testing.TB, n *node, pattern string) (series []string) {
	t.Helper()
	client := rpc.NewClient(nil)
	defer client.Close()
	var reply idl.TSchemaFetchResponse
	request := &idl.TSchemaFetchRequest{SerializedPathPatternTree: must(proto.Marshal(&pb.PathPatterns{Version: 1, Patterns: []string{pattern}}))}
	if err := client.Call(t.Context(), n.address, "fetchSchema", request, &reply); err != nil {
		t.Fatal(err)
	}
	var tree pb.SchemaTree
	must(0, proto.Unmarshal(reply.SerializedSchemaTree, &tree))
	for _, d := range tree.Devices {
		for _, s := range d.Series {
			series = append(series, seriespath.Format(d.Schema, d.Name, s.Name)+"|"+s.Type)
		}
	}
	slices.Sort(series)
	return series
}

// A stepWatcher notes the steps with which a coordinator edits schema regions.
type stepWatcher struct {
	coordinator.RemoteWorker
	steps *sync.Map
}

type stepWatchingHolder struct {
	cluster.Holder
	steps *sync.Map
}

func (w stepWatcher) Holder() cluster.Holder {
	return stepWatchingHolder{w.RemoteWorker.Holder(), w.steps}
}

func (h stepWatchingHolder) EditSchema(ctx context.Context, region plan.RegionID, step cluster.SchemaStep, edit cluster.SchemaEdit) error {
	err := h.Holder.EditSchema(ctx, region, step, edit)
	if err == nil {
		h.steps.Store(step, true)
	}
	return err
}

func TestSchemaRegionsFollowTheCatalog(t *testing.T) {
	t.Parallel()
	var steps sync.Map
	p := newPool(t, 1, coordinator.Config{Dial: func(address string) coordinator.RemoteWorker {
		return stepWatcher{remote.NewWorker(address, nil), &steps}
	}})
	s := p.session("CREATE SCHEMA s", "CREATE TABLE s.base (a int)", "CREATE TYPE s.ty AS (at timestamp, a int, b text)")
	agree := func(after string) {
		t.Helper()
		want := must(query(t.Context(), s, "SELECT path, data_type FROM match_series('root.**')"))
		if slices.Sort(want); !slices.Equal(fetchSchema(t, p.workers[0], "root.**"), want) {
			t.Fatalf("after %s, the region has %q and the catalog %q", after, fetchSchema(t, p.workers[0], "root.**"), want)
		}
	}
	for _, create := range []string{"TABLE s.x (a int)", "TABLE s.x OF s.ty", "VIEW s.x AS SELECT 1 a"} {
		kind, _, _ := strings.Cut(create, " ")
		for _, sql := range []string{"CREATE " + create, "CALL begin_drop('root.s.x')", "CALL cancel_drop('root.s.x')", "ALTER TABLE s.x OWNER TO quern", "DROP " + kind + " s.x"} {
			must(query(t.Context(), s, sql))
			agree(sql)
		}
	}
	eventually(t, "every step has been taken", func() bool {
		for step := range cluster.DeleteViews + 1 {
			if _, taken := steps.Load(step); !taken {
				return false
			}
		}
		return true
	})

	random, made := rand.New(rand.NewPCG(11, 11)), 0
	statements := []string{
		"CREATE TABLE s.t# (at timestamp, a int, b text)", "CREATE TABLE s.t# OF s.ty", "CREATE OR REPLACE VIEW s.t# AS SELECT a, 1 c# FROM s.base",
		"DROP TABLE s.t#", "DROP VIEW s.t#", "ALTER TABLE s.t# RENAME TO t#", "ALTER TABLE s.t# ADD c# real", "ALTER TABLE s.t# DROP c#",
		"ALTER TABLE s.t# NOT OF", "ALTER TYPE s.ty ADD ATTRIBUTE c# date CASCADE", "ALTER TYPE s.ty DROP ATTRIBUTE c# CASCADE",
		"CALL begin_drop('root.s.t#.b')", "CALL begin_drop('root.s.t#')", "CALL cancel_drop('root.**')", "CALL finish_drop('root.s.t#')",
	}
	for range 300 {
		sql := statements[random.IntN(len(statements))]
		for strings.Contains(sql, "#") {
			sql = strings.Replace(sql, "#", fmt.Sprint(random.IntN(3)), 1)
		}
		if _, err := query(t.Context(), s, sql); err == nil {
			made++
		} else if strings.HasPrefix(outcome(nil, err), "error XX") {
			t.Fatalf("%s: %v", sql, err)
		}
		if random.IntN(4) == 0 {
			agree(sql)
		}
	}
	if made < 100 {
		t.Fatalf("only %d statements succeeded", made)
	}
	for _, sql := range []string{"DROP SCHEMA s CASCADE", "CREATE SCHEMA s", "CREATE VIEW s.alone AS SELECT 1 a"} {
		must(query(t.Context(), s, sql))
	}
	agree("the schema was made anew")
}

func TestTypesAndPathsHonourGrants(t *testing.T) {
	t.Parallel()
	p := newPool(t, 0, coordinator.Config{})
	p.session("CREATE ROLE ann", "CREATE SCHEMA open", "CREATE SCHEMA shut", "GRANT ALL ON SCHEMA open TO ann", "CREATE TYPE shut.ty AS (a int)",
		"CREATE TYPE open.ty AS (a int)", "CREATE TABLE open.hidden (a int)", "CREATE TABLE open.lent (a int)", "GRANT SELECT ON open.lent TO ann")
	ann := p.NewSessionAs(must(p.Catalog().Policy().UserOf("ann")))
	defer ann.Close()
	for _, c := range [][2]string{
		{"CREATE TABLE open.own OF shut.ty", "error 42501"},
		{"CREATE TABLE open.own OF open.ty", ""},
		{"ALTER TYPE open.ty ADD ATTRIBUTE b int CASCADE", "error 42501"},
		{"DROP TYPE open.ty CASCADE", "error 42501"},
		{"SELECT count(*) FROM pg_type WHERE typtype = 'c'", "1"},
		{"SELECT string_agg(table_name, ' ' ORDER BY table_name) FROM match_series('root.**')", "lent own"},
		{"CALL begin_drop('root.**')", "error 42501"},
		{"CALL begin_drop('root.open.hidden, root.open.own')", "1"},
		{"CALL sync_schema()", "error 42501"},
	} {
		expect(t, ann, c[0], c[1])
	}
	expect(t, p.session(), "DROP ROLE ann", "error 2BP01")
}

// BenchmarkDevices creates devices from one template, writes to each, and matches them by
// pattern. It reports the time for 10,000 as a multiple of that for 1,000.
func BenchmarkDevices(b *testing.B) {
	for _, workers := range []int{0, 3} {
		b.Run(fmt.Sprintf("workers=%d", workers), func(b *testing.B) {
			var times, processor [2]time.Duration
			for b.Loop() {
				for i, devices := range []int{1000, 10_000} {
					elapsed, used := tendDevices(b, workers, devices)
					times[i], processor[i] = times[i]+elapsed, processor[i]+used
				}
			}
			b.ReportMetric(float64(processor[1])/float64(processor[0]), "cpu-ratio")
			b.ReportMetric(times[0].Seconds()/float64(b.N), "s/1000")
			b.ReportMetric(times[1].Seconds()/float64(b.N), "s/10000")
			b.ReportMetric(float64(times[1])/float64(times[0]), "ratio")
		})
	}
}

// A scope is a testing.TB whose clean-ups run when it is ended.
type scope struct {
	testing.TB
	cleanups []func()
}

func (s *scope) Cleanup(f func()) { s.cleanups = append(s.cleanups, f) }

func (s *scope) end() {
	for _, cleanup := range slices.Backward(s.cleanups) {
		cleanup()
	}
}

func processorTime() time.Duration {
	var usage syscall.Rusage
	must(0, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func tendDevices(b *testing.B, workers, devices int) (elapsed, used time.Duration) {
	const clients = 8
	run := &scope{TB: b}
	defer run.end()
	p := newPool(run, workers, coordinator.Config{DataDir: b.TempDir()})
	s := p.session("CREATE SCHEMA plant", "CREATE TYPE plant.sensor AS (at timestamptz, temp float8, speed int)", "CREATE TABLE plant.first (a int)")
	start, before := time.Now(), processorTime()
	for _, sql := range []string{
		"CREATE TABLE plant.d%d OF plant.sensor",
		"INSERT INTO plant.d%d VALUES (now(), 20.5, 3), (now() + interval '1 second', 21, 4)",
		"SELECT path FROM match_series('root.plant.d%d.*')",
	} {
		var next atomic.Int64
		var all sync.WaitGroup
		for range clients {
			client := p.session()
			all.Go(func() {
				for i := next.Add(1); i <= int64(devices); i = next.Add(1) {
					must(query(b.Context(), client, fmt.Sprintf(sql, i)))
				}
			})
		}
		all.Wait()
	}
	expect(b, s, "SELECT count(*) FROM match_series('root.**.temp')", fmt.Sprint(devices))
	expect(b, s, "SELECT sum(reltuples) FROM pg_class WHERE reloftype <> 0 AND NOT pg_table_is_visible(oid)", fmt.Sprint(2*devices))
	if workers > 0 && len(fetchSchema(b, p.workers[0], "root.*.d*.temp")) != devices {
		b.Fatal("fetchSchema missed some")
	}
	return time.Since(start), processorTime() - before
}

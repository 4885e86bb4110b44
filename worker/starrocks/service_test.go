package starrocks

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/apache/thrift/lib/go/thrift"

	"github.com/querndb/quern/idl/maintenance"
	idl "github.com/querndb/quern/idl/starrocks"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/cluster/codec"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/workertest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A served worker is reached by Thrift's own client.
type served struct {
	*worker.Worker
	t       *testing.T
	reports *workertest.Coordinator
	client  *maintenance.QuernViewServiceClient
}

func serve(t *testing.T) served {
	s := served{Worker: must(worker.New(worker.Config{Threads: 1, Memory: 64 << 20})), t: t, reports: new(workertest.Coordinator)}
	s.Attach(s.reports)
	listener := rpctest.Listen(t)
	t.Cleanup(func() { s.Close() })
	t.Cleanup(rpc.Serve(listener, Service(s.Worker), nil).Close)
	s.client = maintenance.NewQuernViewServiceClient(rpctest.StockClient(t, listener.Addr().String()))
	return s
}

func (s served) submit(task *maintenance.TMVMaintenanceTasks) idl.TStatusCode {
	return must(s.client.SubmitMVMaintenanceTask(s.t.Context(), task)).Status.StatusCode
}

func (s served) expect(task *maintenance.TMVMaintenanceTasks, want idl.TStatusCode) {
	s.t.Helper()
	if got := must(s.client.SubmitMVMaintenanceTask(s.t.Context(), task)).Status; got.StatusCode != want {
		s.t.Fatalf("got %s %q, want %s", got.StatusCode, got.ErrorMsgs, want)
	}
}

func task(kind cluster.ViewTaskKind, job, transaction int64, instances ...*cluster.Instance) *maintenance.TMVMaintenanceTasks {
	header := cluster.ViewHeader{Job: cluster.MaintenanceID{Hi: job}, Epoch: cluster.Epoch{Transaction: transaction}}
	return must(codec.EncodeViewTask(&cluster.ViewTask{Kind: kind, ViewHeader: header, Instances: instances, Reached: map[plan.TableID]plan.Commit{9: 5}}))
}

// unread returns instances that wait for their result to be read, and so end only if cancelled.
func unread() []*cluster.Instance {
	return workertest.Share(workertest.Series(cluster.Instance{}, 1, ""), 0)
}

// feed returns an instance that reads the changes of table 9 after a commit, up to commit 8.
func feed(since plan.Commit) *cluster.Instance {
	in := unread()[1]
	column := in.Fragment.Roots[0].Inputs[0].Columns()[0]
	in.Fragment.Roots[0].Inputs[0] = plan.New(&plan.Scan{Read: []plan.Column{column}, Fields: []int{0}, Table: (&plan.Table{
		Name: "t", Fields: []types.Field{{Name: "n", Type: types.Int64}},
		Native: &plan.Native{ID: 9, Regions: []plan.RegionID{3, 4}, Fields: []plan.NativeField{{ID: 1, Absent: types.Null}}},
	}).Changes(since, 8)})
	in.Fragment.Roots[0].Inputs[0].ID = 7
	in.Splits[7] = []plan.Split{{Region: 3}, {Region: 4}}
	return in
}

func rangesOf(start *maintenance.TMVMaintenanceTasks) (ranges []*idl.TBinlogScanRange) {
	for _, scans := range start.StartEpoch.PerNodeScanRanges {
		for _, each := range scans[7] {
			ranges = append(ranges, each.BinlogScanRange)
		}
	}
	return ranges
}

func TestTasksInAnyOrderRunOnlyTheNewestAttempt(t *testing.T) {
	s := serve(t)
	for job := range int64(60) {
		random, before := rand.New(rand.NewPCG(uint64(job), 1)), len(s.reports.Epochs())
		tasks := []*maintenance.TMVMaintenanceTasks{task(cluster.StartMaintenance, job, 0), task(cluster.AbortEpoch, job, 1+random.Int64N(4))}
		for transaction := range int64(4) {
			tasks = append(tasks, task(cluster.StartEpoch, job, transaction+1, unread()...))
		}
		tasks = slices.Repeat(tasks, 3)
		random.Shuffle(len(tasks), func(i, j int) { tasks[i], tasks[j] = tasks[j], tasks[i] })

		var open, running bool
		var newest int64
		var started []int64
		for _, m := range tasks {
			want := idl.TStatusCode_OK
			switch {
			case m.StartMaintenance != nil:
				open = true
			case !open:
				want = idl.TStatusCode_NOT_FOUND
			case m.AbortEpoch != nil:
				if aborted := int64(*m.AbortEpoch.Epoch.TxnID); aborted >= newest {
					newest, running = aborted, false
				}
			case int64(*m.StartEpoch.Epoch.TxnID) > newest:
				newest, running = int64(*m.StartEpoch.Epoch.TxnID), true
				started = append(started, newest)
			case int64(*m.StartEpoch.Epoch.TxnID) < newest || !running:
				want = idl.TStatusCode_ABORTED
			}
			s.expect(m, want)
		}
		rpctest.Eventually(t, "only the newest runs", func() bool { return len(s.Queries()) == map[bool]int{true: 1}[running] })
		s.expect(task(cluster.StopMaintenance, job, 0), idl.TStatusCode_OK)
		for _, late := range tasks[:4] {
			s.expect(late, idl.TStatusCode_ABORTED)
		}
		workertest.AwaitIdle(t, s)
		rpctest.Eventually(t, "all are reported", func() bool { return len(s.reports.Epochs()) >= before+len(started) })
		var reported []int64
		for _, r := range s.reports.Epochs()[before:] {
			if reported = append(reported, r.Epoch.Transaction); r.Finished() || len(r.Instances) != 2 {
				t.Errorf("a cancelled attempt gave %+v", r)
			}
		}
		if slices.Sort(reported); !slices.Equal(reported, started) || s.ViewJobs() != 0 {
			t.Fatalf("seed %d: reported %v of %v, and has %d jobs", job, reported, started, s.ViewJobs())
		}
	}
}

func TestACommitKeepsChangesFromBeingReadAgain(t *testing.T) {
	s := serve(t)
	s.expect(task(cluster.StartMaintenance, 1, 0), idl.TStatusCode_OK)
	s.expect(task(cluster.StartEpoch, 1, 1, unread()...), idl.TStatusCode_OK)
	s.expect(task(cluster.CommitEpoch, 1, 1), idl.TStatusCode_ILLEGAL_STATE)
	s.expect(task(cluster.AbortEpoch, 1, 1), idl.TStatusCode_OK)
	s.expect(task(cluster.CommitEpoch, 1, 1), idl.TStatusCode_ILLEGAL_STATE)
	s.expect(task(cluster.CommitEpoch, 1, 2), idl.TStatusCode_OK)

	start := task(cluster.StartEpoch, 1, 3, feed(4))
	s.expect(start, idl.TStatusCode_ILLEGAL_STATE)
	for _, r := range rangesOf(start) {
		*r.Offset.Version = 6
	}
	if s.submit(start) == idl.TStatusCode_ILLEGAL_STATE { // it then fails, as the worker holds no regions
		t.Fatal("the offsets did not move the feed")
	}
	rpctest.Eventually(t, "it is reported", func() bool {
		return slices.ContainsFunc(s.reports.Epochs(), func(r *cluster.EpochReport) bool { return r.Epoch.Transaction == 3 && r.Offsets == nil })
	})
}

func TestBadTasksAreRefused(t *testing.T) {
	s := serve(t)
	s.expect(task(cluster.StartMaintenance, 1, 0), idl.TStatusCode_OK)
	for name, spoil := range map[string]func(*maintenance.TMVMaintenanceTasks){
		"no type":    func(m *maintenance.TMVMaintenanceTasks) { m.TaskType = nil },
		"a report":   func(m *maintenance.TMVMaintenanceTasks) { *m.TaskType = maintenance.MVTaskType_REPORT_EPOCH },
		"no job":     func(m *maintenance.TMVMaintenanceTasks) { m.QueryID = nil },
		"no epoch":   func(m *maintenance.TMVMaintenanceTasks) { m.StartEpoch.Epoch = nil },
		"no plan":    func(m *maintenance.TMVMaintenanceTasks) { m.StartEpoch.Instances = nil },
		"a bad plan": func(m *maintenance.TMVMaintenanceTasks) { m.StartEpoch.Instances[0] = []byte("plan") },
		"a plan twice": func(m *maintenance.TMVMaintenanceTasks) {
			m.StartEpoch.Instances = slices.Repeat(m.StartEpoch.Instances, 2)
		},
		"another tablet":  func(m *maintenance.TMVMaintenanceTasks) { *rangesOf(m)[0].TabletID = 5 },
		"another table":   func(m *maintenance.TMVMaintenanceTasks) { *rangesOf(m)[0].TableID = 5 },
		"two versions":    func(m *maintenance.TMVMaintenanceTasks) { *rangesOf(m)[1].Offset.Version = 7 },
		"inside a commit": func(m *maintenance.TMVMaintenanceTasks) { *rangesOf(m)[0].Offset.Lsn = 1 },
		"no offset":       func(m *maintenance.TMVMaintenanceTasks) { rangesOf(m)[0].Offset = nil },
		"past the end": func(m *maintenance.TMVMaintenanceTasks) {
			*rangesOf(m)[0].Offset.Version, *rangesOf(m)[1].Offset.Version = 10, 10
		},
	} {
		m := task(cluster.StartEpoch, 1, 1, feed(5))
		must(codec.DecodeViewTask(m))
		if spoil(m); s.submit(m) != idl.TStatusCode_INVALID_ARGUMENT {
			t.Errorf("%s was not refused", name)
		}
	}
	for job := range int64(worker.MaxViewJobs) {
		must(0, s.Maintain(t.Context(), &cluster.ViewTask{ViewHeader: cluster.ViewHeader{Job: cluster.MaintenanceID{Hi: job}}}))
	}
	s.expect(task(cluster.StartMaintenance, -1, 0), idl.TStatusCode_INTERNAL_ERROR)
}

func FuzzTasksAndReports(f *testing.F) {
	ctx, instances := context.Background(), []*cluster.Instance{feed(5)}
	for kind := range cluster.AbortEpoch + 1 {
		f.Add(must(thrift.NewTSerializer().Write(ctx, task(kind, 1, 1, instances...))))
	}
	f.Add(must(codec.MarshalEpochReport(ctx, &cluster.EpochReport{
		ViewHeader: cluster.ViewHeader{Epoch: cluster.Epoch{Transaction: 1}}, Instances: []cluster.Report{{State: cluster.Finished}},
		Offsets: cluster.EndOffsets(instances), Regions: []plan.RegionID{3},
	})))
	f.Fuzz(func(t *testing.T, body []byte) {
		if report, err := codec.UnmarshalEpochReport(ctx, body); err == nil {
			if again := must(codec.UnmarshalEpochReport(ctx, must(codec.MarshalEpochReport(ctx, report)))); len(again.Offsets) != len(report.Offsets) {
				t.Errorf("%+v became %+v", report, again)
			}
		}
		m, buffer := new(maintenance.TMVMaintenanceTasks), thrift.NewTMemoryBuffer()
		must(buffer.Write(body))
		if m.Read(ctx, thrift.NewTBinaryProtocolConf(buffer, &thrift.TConfiguration{MaxMessageSize: int32(len(body) + 1)})) != nil {
			return
		}
		if decoded, err := codec.DecodeViewTask(m); err == nil {
			must(codec.DecodeViewTask(must(codec.EncodeViewTask(decoded))))
		}
	})
}

package worker

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"time"

	"go.uber.org/goleak"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/expr"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/types"
	"github.com/querndb/quern/worker/workertest"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m, goleak.IgnoreCurrent()) // ants starts a default pool
}

// A rig is an embedded worker with a clock that only the test moves.
type rig struct {
	*Worker
	*testing.T
	coordinator workertest.Coordinator
	clock       atomic.Int64
}

func newRig(t *testing.T) *rig {
	r := &rig{T: t}
	var err error
	if r.Worker, err = New(Config{Threads: 3, Memory: 64 << 20, Now: func() time.Time { return time.Unix(1, r.clock.Load()) }}); err != nil {
		t.Fatal(err)
	}
	r.Attach(&r.coordinator)
	t.Cleanup(func() {
		r.Close()
		r.clock.Add(int64(cluster.Retention))
		r.Sweep() // which leaves a note of each instance whose early events it drops
		r.clock.Add(int64(cluster.Retention))
		if left := r.Sweep(); left != 0 || r.memory.Used() != 0 || r.memory.Children() != 0 {
			t.Errorf("%d entries, and %d bytes in %d accounts, are left", left, r.memory.Used(), r.memory.Children())
		}
	})
	return r
}

// series lays out a query, and lists its two instances of fragment 0 and its two of 1.
func series(n int64) (*cluster.Layout, []*cluster.Instance) {
	layout := workertest.Series(cluster.Instance{}, n, "", "")
	return layout, append(layout.Instances[0], layout.Instances[1]...)
}

func (r *rig) start(instances ...*cluster.Instance) {
	r.Helper()
	if err := r.Start(r.Context(), instances...); err != nil {
		r.Fatal(err)
	}
}

func (r *rig) state(in *cluster.Instance) cluster.State {
	status, _ := r.Status(r.Context(), in.ID)
	return status.State
}

// expect waits for the instances to be reported.
func (r *rig) expect(state cluster.State, code sqlerr.Code, instances ...*cluster.Instance) {
	r.Helper()
	for _, in := range instances {
		report := r.coordinator.AwaitReport(r, in.ID)
		if report.State != state || r.state(in) != state || (report.Err == nil) != (code == "") || code != "" && report.Err.Code != code {
			r.Errorf("%s was reported %s with %v, and is %s; want %s with %q", in.ID, report.State, report.Err, r.state(in), state, code)
		}
	}
}

func (r *rig) checkSum(layout *cluster.Layout, n int64) {
	r.Helper()
	if sum, err := workertest.Sum(r.Context(), r.Exchange(), layout); err != nil || sum != n*(n+1)/2 {
		r.Errorf("the sum is %d: %v", sum, err)
	}
}

// divideByZero makes a sender of a series fail at the row numbered at.
func divideByZero(in *cluster.Instance, at int64) {
	root := *in.Fragment.Roots[0]
	number := func(n int64) *expr.Expr { return expr.Constant(types.Int64, types.IntValue(n)) }
	difference, _ := expr.Call("-", root.Columns()[0].Ref(), number(at))
	quotient, _ := expr.Call("/", number(1), difference)
	root.Inputs = []*plan.Node{plan.New(&plan.Filter{Condition: expr.Predicate(expr.Less, quotient, number(2))}, root.Inputs[0])}
	in.Fragment, in.Count = &plan.Fragment{ID: in.Fragment.ID, Roots: []*plan.Node{&root}}, 1
}

func TestTheLifeOfAnInstance(t *testing.T) {
	r := newRig(t)
	layout, all := series(100)
	if state := r.state(all[0]); state != cluster.NoSuchInstance {
		t.Errorf("before its start it is %s", state)
	}
	r.start(all[2:]...)
	r.start(all[0], all[2], all[0]) // repeats start nothing
	rpctest.Eventually(t, "a sender flushes", func() bool { return r.state(all[2]) == cluster.Flushing })
	r.start(all...)
	r.checkSum(layout, 100)
	r.expect(cluster.Finished, "", all...)
	if profile := r.coordinator.AwaitReport(t, all[2].ID).Profile; profile == nil || len(profile.Pipelines) == 0 {
		t.Errorf("the profile is %v", profile)
	}

	r.clock.Add(int64(cluster.Retention) - 1)
	r.start(all...)
	r.CancelScope(InstanceScope(all[0].ID), true)
	r.expect(cluster.Finished, "", all...)
	if r.clock.Add(1); r.state(all[0]) != cluster.NoSuchInstance {
		t.Errorf("after the retention it is %s", r.state(all[0]))
	}
}

func TestCancels(t *testing.T) {
	r := newRig(t)
	_, all := series(workertest.Endless)
	query := all[0].ID.Query
	r.start(all[2])
	r.CancelScope(FragmentScope(query, 1), true)
	r.CancelScope(QueryScope(query), false) // too late for fragment 1
	r.expect(cluster.Cancelled, sqlerr.QueryCanceled, all[2])
	if r.coordinator.AwaitReport(t, all[2].ID).Profile == nil {
		t.Error("a cancelled instance has no profile")
	}
	r.start(all[:2]...) // a late dispatch
	r.expect(cluster.Finished, "", all[:2]...)
}

func TestALimitEndsEveryInstance(t *testing.T) {
	r := newRig(t)
	layout, all := series(workertest.Endless)
	r.start(all[:3]...)
	result, err := r.Exchange().OpenResult(layout.Result, nil)
	if err == nil {
		_, err = result.Next(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	result.Close()
	r.expect(cluster.Finished, "", all[:3]...)
	r.start(all[3]) // never read
	r.expect(cluster.Finished, "", all[3])
}

func TestFailures(t *testing.T) {
	r := newRig(t)
	_, all := series(10)
	divideByZero(all[2], 5)
	r.start(all[2])
	r.expect(cluster.Failed, sqlerr.DivisionByZero, all[2])

	all[3].Outputs = nil
	if err := r.Start(t.Context(), all[3]); sqlerr.CodeOf(err) != sqlerr.ProtocolViolation {
		t.Errorf("an instance with no peers gave %v", err)
	}
	r.expect(cluster.Failed, sqlerr.ProtocolViolation, all[3])

	r.execute = func(*instance) (execution, error) { panic("a bug") }
	if err := r.Start(t.Context(), all[0]); sqlerr.CodeOf(err) != sqlerr.Internal {
		t.Errorf("a panic gave %v", err)
	}
	r.expect(cluster.Failed, sqlerr.Internal, all[0])
}

// stubborn is an execution that ignores its context, and ends with err when told to.
type stubborn struct {
	done chan struct{}
	err  func() error
}

func (s stubborn) Done() <-chan struct{} { return s.done }
func (s stubborn) Err() error            { return s.err() }
func (stubborn) Profile() *plan.Profile  { return nil }
func (stubborn) Progress() float64       { return 0 }

// One channel fails, and then every one that can is closed before the drivers notice.
func TestAFailedChannelIsNeverFinished(t *testing.T) {
	r := newRig(t)
	dead := rpctest.Listen(t)
	dead.Close()
	for _, driversNotice := range []bool{false, true} {
		_, all := series(10)
		sender, done := all[2], make(chan struct{})
		sender.Outputs[2][1].Address = dead.Addr().String()
		r.execute = func(in *instance) (execution, error) {
			in.endpoint.Outlet(2).Finish()
			<-in.ctx.Done()
			return stubborn{done, func() error {
				if driversNotice {
					return context.Cause(in.ctx)
				}
				return nil
			}}, nil
		}
		r.start(sender)
		for _, receiver := range all[:2] {
			e, err := r.Exchange().Open(receiver, nil, func(error) {})
			if err != nil {
				t.Fatal(err)
			}
			e.Close(nil)
		}
		r.CancelScope(InstanceScope(sender.ID), false)
		close(done)
		r.expect(cluster.Failed, sqlerr.ConnectionFailure, sender)
	}
}

func TestEndingsRace(t *testing.T) {
	r := newRig(t)
	wanted := map[cluster.State]sqlerr.Code{
		cluster.Cancelled: sqlerr.QueryCanceled, cluster.Aborted: sqlerr.ConnectionFailure, cluster.Failed: sqlerr.DivisionByZero,
	}
	for round := range 2000 {
		_, all := series(workertest.Endless)
		in := all[2]
		in.Owner = "old"
		divideByZero(in, int64(1+round%5*3000))
		var racers sync.WaitGroup
		r.start(in)
		racers.Go(func() { time.Sleep(time.Duration(round%7) * 20 * time.Microsecond); r.AbortOrphans("new") })
		racers.Go(func() {
			time.Sleep(time.Duration(round%11) * 20 * time.Microsecond)
			r.CancelScope(QueryScope(in.ID.Query), true)
		})
		racers.Wait()
		<-r.whenSettled()
		state := r.state(in)
		r.expect(state, wanted[state], in)
		if state == cluster.Finished {
			t.Fatalf("round %d finished", round)
		}
	}
}

func TestModes(t *testing.T) {
	r := newRig(t)
	r.SetMode(cluster.ModeReadOnly)
	_, writers := series(10)
	root := writers[2].Fragment.Roots[0]
	root.Inputs[0] = plan.New(&plan.Write{}, root.Inputs[0])
	if err := r.Start(t.Context(), writers...); sqlerr.CodeOf(err) != sqlerr.InsufficientPrivilege || len(r.Queries()) != 0 {
		t.Errorf("a write when read-only gave %v", err)
	}

	layout, running := series(50_000)
	r.start(running[0])
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if r.Drain(stopped) == nil {
		t.Error("the worker drained with a query running")
	}
	_, fresh := series(10)
	if err := r.Start(t.Context(), fresh...); !cluster.IsLoss(err) {
		t.Errorf("a new query when draining gave %v", err)
	}
	r.start(running[1:]...)
	r.checkSum(layout, 50_000)
	if err := r.Drain(t.Context()); err != nil {
		t.Error(err)
	}

	r.SetMode(cluster.ModeRunning)
	r.start(fresh[0])
	r.Close()
	r.expect(cluster.Aborted, sqlerr.AdminShutdown, fresh[0])
}

func TestBudget(t *testing.T) {
	for _, total := range []int64{0, MinMemory, 64 << 20, 1 << 40} {
		b, err := divide(total, DefaultCache)
		if err != nil || b.Queries <= 0 || b.Cache+b.Pool+b.Queries+b.Queries/4 >= b.Total {
			t.Errorf("%d is divided as %+v: %v", total, b, err)
		}
	}
	for _, sizes := range [][2]int64{{-1, 0}, {1 << 20, DefaultCache}, {1 << 30, 1 << 30}} {
		if _, err := divide(sizes[0], sizes[1]); sqlerr.CodeOf(err) != sqlerr.InvalidParameterValue {
			t.Errorf("%v gave %v", sizes, err)
		}
	}
}

func TestMachineMemory(t *testing.T) {
	for want, files := range map[int64]map[string]string{
		8 << 20: {"proc/self/cgroup": "0::/\n", "sys/fs/cgroup/memory.max": "max\n"},
		1000:    {"proc/self/cgroup": "0::/a/b\n", "sys/fs/cgroup/a/b/memory.max": "5000\n", "sys/fs/cgroup/a/memory.max": "1000\n"},
		2000:    {"proc/self/cgroup": "5:cpu:/x\n4:memory:/x\n", "sys/fs/cgroup/memory/memory.limit_in_bytes": "2000\n"},
	} {
		root := fstest.MapFS{"proc/meminfo": {Data: []byte("MemTotal:  8192 kB\nMemFree: 1 kB\n")}}
		for name, text := range files {
			root[name] = &fstest.MapFile{Data: []byte(text)}
		}
		if got := memoryOf(root); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
}

package coordinator_test

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/querndb/quern/coordinator"
	"github.com/querndb/quern/coordinator/history"
	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/worker"
	"github.com/querndb/quern/worker/datanode"
)

var everyQuery = history.Viewer{User: "quern", Admin: true}

// awaitState returns the id of the newest statement, once it is in a state.
func (p *pool) awaitState(state history.State) (id string) {
	p.t.Helper()
	eventually(p.t, "a statement is "+string(state), func() bool {
		queries := p.Queries(p.t.Context(), everyQuery)
		if len(queries) > 0 && queries[0].State == state {
			id = queries[0].ID
		}
		return id != ""
	})
	return id
}

func TestTheHistoryOutlivesTheProcess(t *testing.T) {
	const grouped = "SELECT count(*) FROM (SELECT DISTINCT n % 1000 FROM generate_series(1, 300000) g(n)) d"
	config := coordinator.Config{DataDir: t.TempDir()}
	t.Run("before", func(t *testing.T) {
		p := newPool(t, 2, config)
		s := p.session("SET application_name = 'report'", "SET debug.force_spill = on", "CREATE USER ann PASSWORD 'hidden'")
		expect(t, s, grouped+" /*traceparent='00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01'*/", "1000")
		expect(t, s, "SELECT nope", "error 42703")
		expect(t, s, "SELECT 1 / (n - 5) FROM generate_series(1, 9) g(n)", "error 22012")
		wait := inBackground(t.Context(), s, endless)
		id := p.awaitState(history.Running)
		if err := p.CancelQuery(everyQuery, id); err != nil || wait() != "error 57014" {
			t.Fatalf("cancelling gave %v", err)
		}
		if err := p.CancelQuery(everyQuery, id); sqlerr.CodeOf(err) != sqlerr.UndefinedObject {
			t.Errorf("cancelling again gave %v", err)
		}
	})

	s := newPool(t, 0, config).session()
	expect(t, s, `SELECT state, sqlstate, result_rows, workers, attempts, bytes_spilled > 0, trace_id, left(query, 28)
		FROM system.queries WHERE application_name = 'report' AND user_name = 'quern' ORDER BY started_at`,
		`finished|NULL|0|0|0|f|NULL|CREATE USER ann PASSWORD ***
finished|NULL|1|2|1|t|4bf92f3577b34da6a3ce929d0e0e4736|SELECT count(*) FROM (SELECT
failed|42703|0|0|0|f|NULL|SELECT nope
failed|22012|0|2|1|f|NULL|SELECT 1 / (n - 5) FROM gene
cancelled|57014|0|2|1|f|NULL|SELECT max(n % 977) FROM gen`)
	expect(t, s, `SELECT output_rows, instances, o.cpu_ms <= q.cpu_ms FROM system.operators o JOIN system.queries q USING (query_id)
		WHERE operator = 'Series' AND trace_id IS NOT NULL`, "300000|2|t")
}

func TestOthersQueriesAreHidden(t *testing.T) {
	p, ann := newPool(t, 0, coordinator.Config{}), history.Viewer{User: "ann"}
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	wait := inBackground(ctx, p.session(), endless)
	id := p.awaitState(history.Running)
	for range 2 { // while it runs, and after
		_, _, err := p.Profile(t.Context(), ann, id)
		if sqlerr.CodeOf(err) != sqlerr.UndefinedObject || p.CancelQuery(ann, id) == nil || len(p.Queries(t.Context(), ann)) > 0 {
			t.Errorf("another user saw the query: %v", err)
		}
		if _, profile, err := p.Profile(t.Context(), history.Viewer{User: "quern"}, id); err != nil || len(profile.Nodes) == 0 {
			t.Errorf("its own user got %v, %v", profile, err)
		}
		cancel()
		p.awaitState(history.Cancelled)
	}
	wait()
}

func TestNewLimitsAdmitTheQueueAndADrainWaits(t *testing.T) {
	p := newPool(t, 0, coordinator.Config{MaxRunning: 1})
	first := inBackground(t.Context(), p.session(), endless)
	id := p.awaitState(history.Running)
	second := inBackground(t.Context(), p.session(), "SELECT sum(n) FROM generate_series(1, 4) g(n)")
	p.awaitState(history.Queued)
	eventually(t, "it is in the queue", func() bool { return p.Levels().Queued == 1 })
	p.Reconfigure(coordinator.Config{MaxRunning: 2})
	if got := second(); got != "10" || p.Ready() != nil {
		t.Fatalf("got %s, %v", got, p.Ready())
	}

	left := make(chan int)
	go func() {
		p.Drain(t.Context())
		left <- p.Levels().Running
	}()
	eventually(t, "the coordinator is not ready", func() bool { return p.Ready() != nil })
	if err := p.CancelQuery(everyQuery, id); err != nil || first() != "error 57014" || <-left != 0 {
		t.Errorf("the drain did not wait for the query: %v", err)
	}
}

func TestAWorkersJobsAndLoadReachTheCoordinator(t *testing.T) {
	p := newPool(t, 1, coordinator.Config{})
	job := cluster.Job{ID: "j", Kind: "scql", State: "running", Start: time.UnixMilli(5), Progress: 0.5}
	var started atomic.Bool
	config := datanode.Config{DataNode: listen(), Exchange: listen(), Coordinator: p.control, HTTP: "host:1", Jobs: func() []cluster.Job {
		if !started.Swap(true) {
			return nil // so that the job comes with a later registration
		}
		return []cluster.Job{job}
	}}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error)
	go func() {
		done <- datanode.Serve(ctx, must(worker.New(worker.Config{Threads: 1, Memory: 64 << 20})), config)
	}()
	eventually(t, "the job is listed", func() bool {
		return slices.ContainsFunc(p.Workers(), func(w coordinator.WorkerInfo) bool {
			return w.HTTP == "host:1" && slices.Equal(w.Jobs, []cluster.Job{job}) && (w.Load.FreeDiskBytes > 0 || runtime.GOOS != "linux")
		})
	})
	cancel()
	if err := <-done; err != nil {
		t.Error(err)
	}
}

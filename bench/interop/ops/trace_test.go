//go:build unix

package ops

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/confmap"
	"go.opentelemetry.io/collector/consumer/consumertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/receiver/otlpreceiver"
	"go.opentelemetry.io/collector/receiver/receivertest"
)

const (
	callerSpan = "00f067aa0ba902b7"
	shuffled   = "SELECT count(*) FROM (SELECT DISTINCT n % 5000 FROM generate_series(1, 1000000) g(n)) d"
)

// startReceiver runs the Collector's own OTLP receiver on loopback.
func startReceiver(t *testing.T, protocol string) (address string, sink *consumertest.TracesSink) {
	factory, sink := otlpreceiver.NewFactory(), new(consumertest.TracesSink)
	var err error
	for range 5 { // the free port may be taken before the receiver binds it
		free := must(net.Listen("tcp", "127.0.0.1:0"))
		address = free.Addr().String()
		free.Close()
		config := factory.CreateDefaultConfig()
		check(t, confmap.NewFromStringMap(object{"protocols": object{protocol: object{"endpoint": address}}}).Unmarshal(config))
		receiver := must(factory.CreateTraces(t.Context(), receivertest.NewNopSettings(factory.Type()), config, sink))
		if err = receiver.Start(t.Context(), componenttest.NewNopHost()); err == nil {
			t.Cleanup(func() { check(t, receiver.Shutdown(context.Background())) })
			return address, sink
		}
	}
	t.Fatal(err)
	return "", nil
}

type span struct {
	ptrace.Span
	pid int
}

func spansOf(sink *consumertest.TracesSink, traceID string) map[string]span {
	spans := map[string]span{}
	for _, batch := range sink.AllTraces() {
		for _, process := range batch.ResourceSpans().All() {
			pid, _ := process.Resource().Attributes().Get("process.pid")
			for _, scope := range process.ScopeSpans().All() {
				for _, s := range scope.Spans().All() {
					if s.TraceID().String() == traceID {
						spans[s.SpanID().String()] = span{s, int(pid.Int())}
					}
				}
			}
		}
	}
	return spans
}

// doors are the ways to send a query under a traceparent.
var doors = map[string]func(t *testing.T, c *cluster, parent string){
	"Flight SQL's header": func(t *testing.T, c *cluster, parent string) { c.sql(t, shuffled, "TRACEPARENT="+parent) },
	"a comment":           func(t *testing.T, c *cluster, parent string) { c.sql(t, shuffled+" /*traceparent='"+parent+"'*/") },
	"a setting":           func(t *testing.T, c *cluster, parent string) { c.sql(t, "SET traceparent = '"+parent+"'; "+shuffled) },
	"psql": func(t *testing.T, c *cluster, parent string) {
		if _, err := exec.LookPath("psql"); err != nil {
			t.Skip(err)
		}
		run(t, "", nil, "psql", "-X", "postgres://quern@"+c.Coordinator.Postgres+"/quern", "-c", shuffled+" /*traceparent='"+parent+"'*/;")
	},
	"HTTP's header": func(t *testing.T, c *cluster, parent string) {
		request := must(http.NewRequest(http.MethodPost, "http://"+c.Coordinator.HTTP+"/api/sql", strings.NewReader(fmt.Sprintf(`{"sql": %q}`, shuffled))))
		request.Header = http.Header{"Content-Type": {"application/json"}, "Traceparent": {parent}}
		must(http.DefaultClient.Do(request)).Body.Close()
	},
}

func TestATraceIsWholeAcrossThreeProcesses(t *testing.T) {
	for receiver, exporter := range map[string]string{"http": "http/protobuf", "grpc": "grpc"} {
		t.Run(receiver, func(t *testing.T) {
			address, sink := startReceiver(t, receiver)
			var c cluster
			s := serve(t, &c, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=http://" + address, "OTEL_EXPORTER_OTLP_PROTOCOL=" + exporter, "OTEL_BSP_SCHEDULE_DELAY=50"},
				"cluster", "--workers=2", "--threads=1", "--log-level=debug", "--log-format=json")
			var traceIDs []string
			for door, send := range doors {
				traceID := fmt.Sprintf("%032x", len(traceIDs)+1)
				t.Run(door, func(t *testing.T) {
					send(t, &c, "00-"+traceID+"-"+callerSpan+"-01")
					traceIDs = append(traceIDs, traceID)
					checkTrace(t, &c, sink, traceID)
				})
			}
			s.stop()
			for _, traceID := range traceIDs {
				logged := map[string]bool{}
				for line := range strings.Lines(s.log.String()) {
					if _, rest, _ := strings.Cut(line, `"pid":`); strings.Contains(line, `"trace_id":"`+traceID+`"`) {
						pid, _, _ := strings.Cut(rest, ",")
						logged[pid] = true
					}
				}
				if len(logged) != 3 {
					t.Errorf("trace %s is in the logs of %v, and not of three processes", traceID, logged)
				}
			}
		})
	}
}

// checkTrace holds a trace against what the history says of its query.
func checkTrace(t *testing.T, c *cluster, sink *consumertest.TracesSink, traceID string) {
	var instances, nodes int
	must(fmt.Sscanf(c.sql(t, `SELECT sum(instances), sum(nodes) FROM (
		SELECT max(instances) AS instances, count(*) AS nodes FROM system.operators JOIN system.queries USING (query_id)
		WHERE trace_id = '`+traceID+`' GROUP BY fragment) f`), "%d,%d", &instances, &nodes))

	var spans map[string]span
	named := func(name string) (n int) {
		for _, s := range spans {
			if s.Name() == name {
				n++
			}
		}
		return n
	}
	// A span is exported after its children.
	eventually(t, "every instance's span has come", func() bool {
		spans = spansOf(sink, traceID)
		return named("query") == 1 && named("fragment instance") == instances
	})
	processes, seenNodes := map[int]bool{}, map[int64]bool{}
	for _, s := range spans {
		processes[s.pid] = true
		if node, ok := s.Attributes().Get("quern.node"); ok {
			seenNodes[node.Int()] = true
		}
		_, hasParent := spans[s.ParentSpanID().String()]
		if s.Name() == "query" {
			hasParent = s.ParentSpanID().String() == callerSpan && s.pid == c.Coordinator.PID
		}
		if !hasParent {
			t.Errorf("the span %q of process %d is not under its parent", s.Name(), s.pid)
		}
	}
	if len(seenNodes) != nodes || len(processes) != 3 || !processes[c.Workers[0].PID] || !processes[c.Workers[1].PID] {
		t.Errorf("the trace has %d of %d operators, from the processes %v", len(seenNodes), nodes, processes)
	}
	t.Logf("%d spans from %d processes", len(spans), len(processes))
}

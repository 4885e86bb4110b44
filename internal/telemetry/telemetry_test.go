package telemetry

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/trace/noop"
	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	otlp "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/protobuf/proto"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/rpc/rpctest"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

// A receiver is an OTLP collector.
type receiver struct {
	collector.UnimplementedTraceServiceServer
	requests chan *collector.ExportTraceServiceRequest
}

func (r receiver) Export(_ context.Context, request *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	r.requests <- request
	return new(collector.ExportTraceServiceResponse), nil
}

func (r receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, _ := io.ReadAll(request.Body)
	var message collector.ExportTraceServiceRequest
	if proto.Unmarshal(body, &message) == nil {
		r.requests <- &message
	}
}

func (r receiver) listen(t *testing.T, protocol string) (endpoint string) {
	if protocol != "grpc" {
		server := httptest.NewServer(r)
		t.Cleanup(server.Close)
		return server.URL
	}
	server, listener := grpc.NewServer(), rpctest.Listen(t)
	collector.RegisterTraceServiceServer(server, r)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return "http://" + listener.Addr().String()
}

func clearEnvironment(t *testing.T) {
	for _, setting := range os.Environ() {
		if name, _, _ := strings.Cut(setting, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	otel.SetTracerProvider(noop.NewTracerProvider())
}

// asProcess runs work between the start and the shutdown of a service.
func asProcess(t *testing.T, service string, work func()) {
	shutdown, err := Start(t.Context(), service)
	if err != nil {
		t.Fatal(err)
	}
	work()
	if err := shutdown(t.Context()); err != nil {
		t.Fatal(err)
	}
}

func TestOneTraceAcrossProcesses(t *testing.T) {
	start, end := time.Unix(100, 0), time.Unix(101, 0)
	scan := plan.OperatorProfile{Name: "scan", Rows: 42, Counters: map[string]int64{plan.BytesRead: 7}}
	scan.Waits[wait.IO] = 5
	report := cluster.Report{State: cluster.Failed, Err: sqlerr.New(sqlerr.DivisionByZero, "secret"), Profile: &plan.Profile{
		Start: start, End: end, Pipelines: []plan.PipelineProfile{{Start: start, End: end, Operators: []plan.OperatorProfile{scan}}},
	}}
	for _, protocol := range []string{"", "grpc"} {
		r := receiver{requests: make(chan *collector.ExportTraceServiceRequest, 10)}
		clearEnvironment(t)
		t.Setenv("OTEL_EXPORTER_OTLP_ENDPOINT", r.listen(t, protocol))
		t.Setenv("OTEL_EXPORTER_OTLP_PROTOCOL", protocol)
		var parent string
		asProcess(t, "coordinator", func() {
			_, span := StartQuery(t.Context(), "q")
			parent = span.Parent()
			span.End(report.Err)
		})
		asProcess(t, "worker", func() { RecordInstance(parent, report) })

		spans := map[string]*otlp.Span{}
		for len(r.requests) > 0 {
			for _, span := range (<-r.requests).ResourceSpans[0].ScopeSpans[0].Spans {
				spans[span.Name] = span
			}
		}
		var above []byte
		for _, name := range []string{"query", "fragment instance", "pipeline", "scan"} {
			span := spans[name]
			if span == nil || !strings.Contains(parent, hex.EncodeToString(span.TraceId)) || string(span.ParentSpanId) != string(above) || strings.Contains(span.String(), "secret") {
				t.Fatalf("protocol %q: the %s span is %v", protocol, name, span)
			}
			above = span.SpanId
		}
		got := map[string]int64{}
		for _, attribute := range spans["scan"].Attributes {
			got[attribute.Key] = attribute.Value.GetIntValue()
		}
		if got["quern.rows"] != 42 || got["quern.bytes_read"] != 7 || got["quern.wait.io_ns"] != 5 || spans["scan"].EndTimeUnixNano != 101e9 {
			t.Errorf("protocol %q: the operator's span is %v", protocol, spans["scan"])
		}
	}
}

func TestOffUnlessAskedFor(t *testing.T) {
	clearEnvironment(t)
	asProcess(t, "quiet", func() {
		if _, span := StartQuery(t.Context(), "q"); span.Parent() != "" {
			t.Errorf("a query is traced as %s", span.Parent())
		}
	})
	t.Setenv("OTEL_TRACES_EXPORTER", "zipkin")
	if _, err := Start(t.Context(), "refused"); sqlerr.CodeOf(err) != sqlerr.FeatureNotSupported {
		t.Errorf("an unknown exporter gave %v", err)
	}
}

package telemetry

import (
	"cmp"
	"context"
	"time"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	"go.opentelemetry.io/otel/trace"

	"github.com/querndb/quern/internal/cluster"
	"github.com/querndb/quern/internal/plan"
	"github.com/querndb/quern/internal/sqlerr"
	"github.com/querndb/quern/internal/wait"
)

// ParentHeader names the W3C header, in HTTP and in gRPC.
const ParentHeader = "traceparent"

func tracer() trace.Tracer { return otel.Tracer("github.com/querndb/quern") }

// A Span is the span of a query.
type Span struct{ span trace.Span }

// StartQuery starts the span of a query, under the span in ctx if there is one.
func StartQuery(ctx context.Context, queryID string) (context.Context, Span) {
	ctx, span := tracer().Start(ctx, "query", trace.WithAttributes(attribute.String("quern.query.id", queryID)))
	return ctx, Span{span}
}

// StartStep starts the span of one step of a write, such as its commit, under the span in ctx.
func StartStep(ctx context.Context, name string) Span {
	_, span := tracer().Start(ctx, name)
	return Span{span}
}

// Parent returns the Trace of the query's instances; "" if it is in no trace. If spans are
// not exported here, it is the caller's own, so that logs still name the trace.
func (s Span) Parent() string { return Parent(trace.ContextWithSpan(context.Background(), s.span)) }

// End ends the span, with the query's error or nil.
func (s Span) End(err error) {
	markFailed(s.span, sqlerr.CodeOf(err))
	s.span.End()
}

// markFailed records only the SQLSTATE, because a message may quote the user's data.
func markFailed(span trace.Span, code sqlerr.Code) {
	if code != "" {
		span.SetAttributes(attribute.String("db.response.status_code", string(code)))
		span.SetStatus(codes.Error, "SQLSTATE "+string(code))
	}
}

// RecordInstance makes the spans of an instance that has ended, under parent.
func RecordInstance(parent string, report cluster.Report) {
	if parent == "" {
		return
	}
	now := time.Now()
	profile := cmp.Or(report.Profile, &plan.Profile{Start: now, End: now})
	ctx, span := tracer().Start(Join(context.Background(), parent), "fragment instance", trace.WithTimestamp(profile.Start), trace.WithAttributes(
		attribute.String("quern.query.id", string(report.ID.Query)),
		attribute.Int("quern.fragment", int(report.ID.Fragment)),
		attribute.Int("quern.instance", int(report.ID.Index)),
		attribute.String("quern.state", string(report.State)),
		attribute.Int64("quern.peak_memory", profile.PeakMemory),
	))
	if report.Err != nil {
		markFailed(span, report.Err.Code)
	}
	for i, pipeline := range profile.Pipelines {
		if span.IsRecording() && !pipeline.Start.IsZero() {
			recordPipeline(ctx, i, pipeline)
		}
	}
	span.End(trace.WithTimestamp(profile.End))
}

// recordPipeline gives each operator the whole time of its pipeline, since they take
// turns batch by batch. Its own share is in its attributes.
func recordPipeline(ctx context.Context, index int, pipeline plan.PipelineProfile) {
	start, end := trace.WithTimestamp(pipeline.Start), trace.WithTimestamp(pipeline.End)
	ctx, span := tracer().Start(ctx, "pipeline", start,
		trace.WithAttributes(attribute.Int("quern.pipeline", index), attribute.Int("quern.drivers", pipeline.Drivers)))
	for _, operator := range pipeline.Operators {
		_, child := tracer().Start(ctx, operator.Name, start, trace.WithAttributes(figures(operator)...))
		child.End(end)
	}
	span.End(end)
}

func figures(operator plan.OperatorProfile) []attribute.KeyValue {
	list := []attribute.KeyValue{
		attribute.Int("quern.node", int(operator.Node)),
		attribute.Int64("quern.rows", operator.Rows),
		attribute.Int64("quern.cpu_ns", int64(operator.CPU)),
		attribute.Int64("quern.peak_memory", operator.PeakMemory),
	}
	for reason, waited := range operator.Waits {
		if waited > 0 {
			list = append(list, attribute.Int64("quern.wait."+wait.Reason(reason).String()+"_ns", int64(waited)))
		}
	}
	for name, count := range operator.Counters {
		list = append(list, attribute.Int64("quern."+name, count))
	}
	return list
}

package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/trace"
)

// StartJob starts the span of one party's part in a joint query.
func StartJob(ctx context.Context, jobID, party string) (context.Context, Span) {
	ctx, span := tracer().Start(ctx, "scql job", trace.WithAttributes(
		attribute.String("quern.job.id", jobID), attribute.String("quern.party", party)))
	return ctx, Span{span}
}

// StartStage starts the span of one node of a job, under the span in ctx.
func StartStage(ctx context.Context, operator, node string) Span {
	_, span := tracer().Start(ctx, operator, trace.WithAttributes(attribute.String("quern.stage", node)))
	return Span{span}
}

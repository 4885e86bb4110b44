package telemetry

import (
	"context"
	"log/slog"
	"strings"

	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/trace"
)

// Join returns ctx under the caller's span that a W3C traceparent names. As the
// standard asks, one that is malformed is ignored.
func Join(ctx context.Context, traceparent string) context.Context {
	if traceparent == "" {
		return ctx
	}
	return propagation.TraceContext{}.Extract(ctx, propagation.MapCarrier{ParentHeader: traceparent})
}

// Parent returns the traceparent of the span in ctx, or "".
func Parent(ctx context.Context) string {
	if !trace.SpanContextFromContext(ctx).IsValid() {
		return ""
	}
	carrier := propagation.MapCarrier{}
	propagation.TraceContext{}.Inject(ctx, carrier)
	return carrier[ParentHeader]
}

// TraceID returns the id of the trace that a traceparent is in; "" if it is malformed.
func TraceID(traceparent string) string {
	if span := trace.SpanContextFromContext(Join(context.Background(), traceparent)); span.IsValid() {
		return span.TraceID().String()
	}
	return ""
}

// ParentInComment returns the traceparent in a comment that opens or ends a statement,
// in sqlcommenter's form, /*traceparent='00-…'*/. It returns "" if there is none.
func ParentInComment(sql string) string {
	sql = strings.TrimRight(strings.TrimSpace(sql), "; \t\r\n")
	var comments string
	if strings.HasPrefix(sql, "/*") {
		comments, _, _ = strings.Cut(sql, "*/")
	}
	if strings.HasSuffix(sql, "*/") {
		comments += sql[max(0, strings.LastIndex(sql, "/*")):]
	}
	_, rest, _ := strings.Cut(comments, ParentHeader+"='")
	if value, _, _ := strings.Cut(rest, "'"); TraceID(value) != "" {
		return value
	}
	return ""
}

// WithTraceIDs adds trace_id to each record whose context is in a trace.
func WithTraceIDs(handler slog.Handler) slog.Handler { return traceIDs{handler} }

type traceIDs struct{ slog.Handler }

func (h traceIDs) Handle(ctx context.Context, record slog.Record) error {
	if span := trace.SpanContextFromContext(ctx); span.IsValid() {
		record = record.Clone()
		record.AddAttrs(slog.String("trace_id", span.TraceID().String()))
	}
	return h.Handler.Handle(ctx, record)
}

func (h traceIDs) WithAttrs(attrs []slog.Attr) slog.Handler {
	return traceIDs{h.Handler.WithAttrs(attrs)}
}

func (h traceIDs) WithGroup(name string) slog.Handler { return traceIDs{h.Handler.WithGroup(name)} }

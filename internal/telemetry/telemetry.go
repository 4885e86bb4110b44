// Package telemetry exports a trace of each query, across all the processes that ran
// it: the query, its instances, their pipelines and their operators.
//
// It is set up from OpenTelemetry's standard OTEL_* variables, and does nothing unless
// they name an exporter. Spans below the query are made from profiles, after the
// instance has ended, so tracing costs the drivers nothing.
package telemetry

import (
	"cmp"
	"context"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	"go.opentelemetry.io/otel/sdk/resource"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"

	"github.com/querndb/quern/internal/sqlerr"
)

// Start installs the exporter that the environment asks for, if any, without waiting
// for a connection. service is the default of OTEL_SERVICE_NAME. The caller calls
// shutdown to send the last spans.
func Start(ctx context.Context, service string) (shutdown func(context.Context) error, err error) {
	exporter, err := newExporter(ctx)
	if exporter == nil || err != nil {
		return func(context.Context) error { return nil }, err
	}
	process, err := resource.New(ctx, resource.WithAttributes(attribute.String("service.name", service)),
		resource.WithProcessPID(), resource.WithHost(), resource.WithFromEnv())
	if err != nil {
		otel.Handle(err) // the attributes that could be read are still there
	}
	provider := sdktrace.NewTracerProvider(sdktrace.WithBatcher(exporter), sdktrace.WithResource(process))
	otel.SetTracerProvider(provider)
	return provider.Shutdown, nil
}

// newExporter returns nil if tracing is off.
func newExporter(ctx context.Context) (sdktrace.SpanExporter, error) {
	switch kind := os.Getenv("OTEL_TRACES_EXPORTER"); {
	case strings.EqualFold(os.Getenv("OTEL_SDK_DISABLED"), "true"), kind == "none", kind == "" && otlpSetting("ENDPOINT") == "":
		return nil, nil
	case kind != "" && kind != "otlp":
		return nil, sqlerr.Unsupported("OTEL_TRACES_EXPORTER=%s", kind).WithHint("Use otlp or none.")
	}
	switch protocol := otlpSetting("PROTOCOL"); protocol {
	case "grpc":
		return otlptracegrpc.New(ctx)
	case "", "http/protobuf":
		return otlptracehttp.New(ctx)
	default:
		return nil, sqlerr.Unsupported("the OTLP protocol %s", protocol).WithHint("Use http/protobuf or grpc.")
	}
}

func otlpSetting(name string) string {
	return cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_TRACES_"+name), os.Getenv("OTEL_EXPORTER_OTLP_"+name))
}

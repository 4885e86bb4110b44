package httpd

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	"go.opentelemetry.io/otel/metric"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"
)

// Metrics are the instruments of a process, in Prometheus's format, with those of the
// Go runtime. They are read when they are scraped, and hold nothing to release.
type Metrics struct {
	metric.Meter
	handler http.Handler
}

// NewMetrics returns a meter with no instrument of ours but the release's version.
func NewMetrics(version string) (*Metrics, error) {
	registry := prometheus.NewRegistry()
	build := prometheus.NewGauge(prometheus.GaugeOpts{
		Name: "quern_build_info", Help: "Always 1; the label is the release.", ConstLabels: prometheus.Labels{"version": version},
	})
	build.Set(1)
	registry.MustRegister(build, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, err
	}
	const mostScrapes = 8
	return &Metrics{
		Meter:   sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)).Meter("github.com/querndb/quern"),
		handler: promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostScrapes}),
	}, nil
}
